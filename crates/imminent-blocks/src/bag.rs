//! Reads a bag so that no result depends on the order of its messages.

use std::any::Any;
use std::cmp::Ordering;

use imminent::dynamic::PortId;
use imminent::observe::report_discarded;
use imminent::{Bag, Bags, Message, Messages};
use imminent_config::values::Job;

/// Returns the largest number in `bag`, for an input that uses only one. `check` reports it if the numbers differ.
#[inline]
pub fn select_max(bag: &Bag<'_, f64>) -> Option<f64> {
    bag.iter().copied().reduce(|a, b| select_larger(bag.port(), a, b))
}

/// Sets `values[index]` to the largest number on each element `index` of a port array that received any.
#[inline]
pub fn select_max_per_element(bags: &Bags<'_, f64>, values: &mut [f64]) {
    bags.iter().for_each(|(index, &value)| values[index] = value);
    for (index, &value) in bags.iter() {
        if value.to_bits() != values[index].to_bits() {
            values[index] = select_larger(bags.at(index).port(), values[index], value);
        }
    }
}

fn select_larger(port: PortId, a: f64, b: f64) -> f64 {
    let (used, discarded) = if a.total_cmp(&b).is_ge() { (a, b) } else { (b, a) };
    report_discarded(Some(port), used, discarded);
    used
}

/// Visits messages in an order that depends on their values alone. One message, the usual case, needs no sorting.
#[inline(always)]
pub fn visit_sorted<'step, T: Message>(bag: &Bag<'step, T>, mut visit: impl FnMut(&'step T)) {
    let mut messages = bag.iter();
    let Some(mut message) = messages.next() else { return };
    let mut later = Vec::new();
    if messages.next().is_some() {
        later = sort_in_reverse(bag.iter());
        message = later.pop().unwrap_or(message);
    }
    // With only one call of `visit`, the compiler inlines it.
    loop {
        visit(message);
        let Some(next) = later.pop() else { return };
        message = next;
    }
}

#[inline(never)]
fn sort_in_reverse<'step, T: Message>(messages: Messages<'step, T>) -> Vec<&'step T> {
    let mut messages = Vec::from_iter(messages);
    messages.sort_by(|a, b| compare_messages(*a, *b));
    messages.reverse();
    messages
}

fn compare_messages<T: Message>(a: &T, b: &T) -> Ordering {
    if let (Some(a), Some(b)) = (downcast::<f64>(a), downcast(b)) {
        a.total_cmp(b)
    } else if let (Some(a), Some(b)) = (downcast::<Job>(a), downcast::<Job>(b)) {
        a.compare_simultaneous(b)
    } else {
        format!("{a:?}").cmp(&format!("{b:?}"))
    }
}

/// Returns `message` if it is a `T`. In a generic block, the test is resolved at compile time.
#[inline]
pub fn downcast<T: 'static>(message: &dyn Any) -> Option<&T> {
    message.downcast_ref()
}
