use std::fmt;

use imminent::Value;
use imminent::observe::report_discarded;
use imminent::prelude::*;
use imminent_config::catalog::BlockType;

use crate::bag::{downcast, visit_sorted};
use crate::persist::persist_fields;

/// Reports its last message, and the number of messages received.
#[derive(Clone, Ports)]
#[input(input: T)]
#[checkpoint(custom)]
pub struct Display<T> {
    last: Option<T>,
    count: u64,
    /// The smallest number in the bag of `last`, if the messages are numbers.
    last_bag_min: f64,
}

impl<T: Message> Display<T> {
    /// Creates a display that has received no message.
    pub fn new() -> Self {
        Display { last: None, count: 0, last_bag_min: 0.0 }
    }

    /// Returns the last message received.
    pub fn last(&self) -> Option<&T> {
        self.last.as_ref()
    }

    pub(crate) fn block_type() -> BlockType {
        BlockType::new("display", |_| Ok(Display::<T>::new()))
            .about("Reports its last message, and the number of messages received. It ignores the warm-up.")
            .result("last", "The last message")
            .result("count", "The number of messages received")
    }
}

impl<T: Message> Default for Display<T> {
    fn default() -> Self {
        Display::new()
    }
}

impl<T: Message> Atomic for Display<T> {
    fn time_advance(&self) -> Time {
        Time::INFINITY
    }

    fn external(&mut self, _: Time, x: &Inputs<Self>) {
        let (mut first, mut last) = (None, None);
        visit_sorted(&x.input, |message| (first, last) = (first.or(Some(message)), Some(message)));
        self.last_bag_min = first.and_then(|first| downcast(first)).copied().unwrap_or_default();
        self.last = last.cloned();
        self.count += x.input.len() as u64;
    }

    fn results(&self, _: Time, out: &mut Results) {
        // Only the last bag determines a result, so numbers in earlier bags do not count as discarded.
        if let Some(&last) = self.last.as_ref().and_then(|last| downcast(last)) {
            report_discarded(None, last, self.last_bag_min);
        }
        // JSON has no infinity, so a number is not converted through JSON.
        let value = |last: &T| downcast::<f64>(last).map_or_else(|| Value::of(last), |&it| it.into());
        out.report("last", self.last.as_ref().map(value));
        out.report("count", self.count);
    }
}

impl<T: fmt::Debug> fmt::Debug for Display<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Display").field("last", &self.last).field("count", &self.count).finish()
    }
}

persist_fields! {
    impl<T> for Display<T> as "display", version 1;
    fields { last, count, last_bag_min }
}
