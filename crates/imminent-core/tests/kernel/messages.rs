//! Messages of every size and type arrive intact and are dropped once. Run these under valgrind after a change to
//! the arena.

use std::cell::Cell;
use std::sync::Arc;

use imminent::Summable;
use imminent::prelude::*;
use serde::{Deserialize, Serialize};

use crate::models::*;

/// Sends three copies of a message directly, with a delay and through a mapping function, among messages of other types.
fn assert_arrives_intact<T: Message + PartialEq>(message: T) {
    let mut model = Coupled::new();
    let other_source = model.add("other_source", send_once(1.0, [[1_u8; 19]; 3]));
    let source = model.add("source", send_once(1.0, vec![message.clone(); 3]));
    let (sink, counter) = (model.add("sink", create_log::<T>()), model.add("counter", Counter::default()));
    model.connect(source.output, sink.input);
    model.connect_with(source.output, sink.input, T::clone);
    model.connect_delayed(source.output, sink.input, Time::whole(1));
    model.connect(source.output, counter.input);
    model.connect(other_source.output, counter.input);
    let mut simulation = Simulation::new(model).unwrap();
    simulation.run().unwrap();
    let expected = [(Time::whole(1), vec![message.clone(); 6]), (Time::whole(2), vec![message; 3])];
    assert_eq!(simulation.state(sink).0, expected);
    assert_eq!(simulation.state(counter).count, 6);
}

#[test]
fn messages_of_any_size_and_alignment_arrive_intact() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    #[repr(align(256))]
    struct Aligned(u8);

    assert_arrives_intact(());
    assert_arrives_intact(7_u8);
    assert_arrives_intact((1_u8, u64::MAX));
    assert_arrives_intact(u128::MAX - 1);
    assert_arrives_intact(Aligned(3));
    assert_arrives_intact(Box::new(5_u32));
    assert_arrives_intact(String::from("owned"));
    assert_arrives_intact([[9_u64; 32]; 16]);
}

thread_local! {
    static CLONE_COUNT: Cell<usize> = const { Cell::new(0) };
}

#[derive(Debug, Default, Serialize, Deserialize)]
struct Tracked(#[serde(skip)] Arc<()>, u8);

impl Clone for Tracked {
    fn clone(&self) -> Tracked {
        CLONE_COUNT.set(CLONE_COUNT.get() + 1);
        Tracked(self.0.clone(), self.1)
    }
}

#[test]
fn a_message_is_cloned_only_to_outlive_its_step_and_is_always_dropped() {
    for (delay, until, kernel_clone_count) in [(0, 9, 0), (5, 9, 1), (5, 2, 1)] {
        let reference_counter = Arc::new(());
        let mut model = Coupled::new();
        let source = model.add("source", send_once(1.0, [Tracked(reference_counter.clone(), 0)]));
        let sinks = model.add_many("sink", 100, |_| Counter::default());
        model.connect_each_delayed(0..100, Time::whole(delay), move |i| [(source.output, sinks.at(i).input)]);
        CLONE_COUNT.set(0);
        let mut simulation = Simulation::new(model).unwrap();
        simulation.run_until(Time::whole(until)).unwrap();
        assert_eq!(CLONE_COUNT.get(), 1 + kernel_clone_count, "the sender makes one of the clones");
        drop(simulation);
        assert_eq!(Arc::strong_count(&reference_counter), 1);
    }
}

#[test]
fn a_sum_is_the_same_in_any_order() {
    let mut terms = [1e16, 0.1, -1e16, 3.0, 1e-3, 0.7, -0.25];
    for iteration in 0..50 {
        terms.swap(iteration % 7, iteration * iteration % 5);
        let total = f64::total(terms.into_iter());
        assert_eq!(total, f64::total([-0.25, 0.7, 1e-3, 3.0, -1e16, 0.1, 1e16].into_iter()));
        assert!((total - 3.551).abs() < 1e-12);
    }
    assert_eq!(f64::total([0.1; 10].into_iter()), 1.0);
    assert_eq!(f64::total([f64::MAX, f64::MAX, -f64::MAX].into_iter()), f64::MAX);
    assert_eq!(f64::total([5e-324; 3].into_iter()), 1.5e-323);
    assert_eq!(f64::total([1.0, f64::INFINITY, 2.0].into_iter()), f64::INFINITY);
    assert_eq!(i8::total([100, 100, -90].into_iter()), 110);
}
