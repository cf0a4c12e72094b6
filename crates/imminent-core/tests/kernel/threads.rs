//! The profiler's decision to use threads, under a mock clock.

use std::collections::HashSet;
use std::thread::{self, ThreadId};
use std::time::Duration;

use imminent::prelude::*;

use crate::hashing_model::mix;

/// Sends its hash after each time unit, mixes its input into it, and records the threads that do so.
#[derive(Debug, Ports)]
#[input(input: u64)]
#[output(output: u64)]
struct ThreadRecorder {
    hash: u64,
    thread_ids: HashSet<ThreadId>,
}

impl Atomic for ThreadRecorder {
    fn time_advance(&self) -> Time {
        Time::whole(1)
    }

    fn output(&self, y: &mut Outputs<Self>) {
        y.output.send(self.hash);
    }

    fn confluent(&mut self, x: &Inputs<Self>) {
        self.hash = x.input.iter().fold(self.hash, |hash, &value| mix(hash) ^ value);
        self.thread_ids.insert(thread::current().id());
    }
}

/// Runs a ring of 16 recorders and then `idle_count` passive components, with a clock that advances by `get_increment`
/// of the number of its earlier readings. `inspect` is called after each 100 units of time. Returns the final hashes and
/// the number of threads that executed transitions.
fn run_ring_with_clock(
    max_threads: usize,
    idle_count: usize,
    get_increment: impl Fn(u32) -> Duration + Send + 'static,
    mut inspect: impl FnMut(&Simulation),
) -> (Vec<u64>, usize) {
    let mut model = Coupled::new();
    let ring = model.add_many("ring", 16, |i| ThreadRecorder { hash: i as u64, thread_ids: HashSet::new() });
    model.add_many("idle", idle_count, |_| Starter { delay: Time::INFINITY });
    model.connect_each(0..16, move |i| [(ring.at(i).output, ring.at((i + 1) % 16).input)]);
    let mut simulation = Simulation::new(model).unwrap();
    let (mut elapsed, mut reading_count) = (Duration::ZERO, 0);
    simulation.use_threads_with_clock(max_threads, move || {
        elapsed += get_increment(reading_count);
        reading_count += 1;
        elapsed
    });
    for end in 1..=30 {
        simulation.run_until(Time::whole(100 * end)).unwrap();
        inspect(&simulation);
    }
    let states = Vec::from_iter(ring.iter().map(|handle| simulation.state(handle)));
    let thread_ids: HashSet<_> = states.iter().flat_map(|state| &state.thread_ids).collect();
    (states.iter().map(|state| state.hash).collect(), thread_ids.len())
}

/// Runs the ring with a clock that advances by `increment` at each reading.
fn run_ring(max_threads: usize, increment: Duration) -> (Vec<u64>, usize) {
    run_ring_with_clock(max_threads, 0, move |_| increment, |_| {})
}

#[test]
fn expensive_steps_run_on_two_threads_with_the_sequential_results() {
    let (expected, _) = run_ring(1, Duration::ZERO);
    // The worker pool has at most one thread for each core.
    let core_count = thread::available_parallelism().map_or(1, usize::from);
    // Each new partitioning has new threads.
    let (hashes, thread_count) = run_ring(2, Duration::from_millis(10));
    assert_eq!((hashes, thread_count > 1), (expected, core_count > 1));
}

#[test]
fn cheap_steps_stay_on_one_thread() {
    let (expected, _) = run_ring(1, Duration::ZERO);
    for increment in [Duration::from_nanos(100), Duration::from_micros(10)] {
        assert_eq!(run_ring(2, increment), (expected.clone(), 1));
    }
}

#[test]
fn one_expensive_instant_does_not_decide() {
    // The first four readings enclose one slice and one sampled step.
    let get_increment = |reading_count| Duration::from_micros(if reading_count < 4 { 500_000 } else { 1 });
    assert_eq!(run_ring_with_clock(2, 0, get_increment, |_| {}).1, 1);
}

#[test]
fn a_run_goes_back_to_one_thread_where_that_is_faster() {
    // Each round then seems to take longer than all earlier steps together.
    let get_increment = |reading_count| {
        Duration::from_millis(if reading_count < 9 {
            100
        } else if reading_count < 11 {
            100_000
        } else {
            0
        })
    };
    let mut step_counts = Vec::new();
    let record = |simulation: &Simulation| {
        step_counts.push(simulation.partition_report().map(|report| report.step_count))
    };
    let (hashes, _) = run_ring_with_clock(2, 0, get_increment, record);
    assert_eq!((hashes, step_counts), (run_ring(1, Duration::ZERO).0, vec![Some(1); 30]));
}

#[test]
fn partitions_are_balanced_by_work_and_not_by_size() {
    let get_increment = |reading_count| Duration::from_millis(if reading_count < 9 { 100 } else { 0 });
    let mut sizes = Vec::new();
    let record = |simulation: &Simulation| {
        sizes =
            simulation.partition_report().unwrap().partitions.iter().map(|it| it.component_count).collect();
    };
    let (hashes, _) = run_ring_with_clock(2, 984, get_increment, record);
    assert_eq!((hashes, sizes), (run_ring(1, Duration::ZERO).0, vec![8, 992]));
}

/// Sends one message, at time 100.
#[derive(Debug, Ports)]
#[output(output: u64)]
struct Starter {
    delay: Time,
}

impl Atomic for Starter {
    fn time_advance(&self) -> Time {
        self.delay
    }

    fn output(&self, y: &mut Outputs<Self>) {
        y.output.send(77);
    }

    fn internal(&mut self) {
        self.delay = Time::INFINITY;
    }
}

#[test]
fn source_limits_the_lookahead_only_at_its_own_events() {
    let run = |partition_count| {
        let mut model = Coupled::new();
        let starter = model.add("starter", Starter { delay: Time::whole(100) });
        let workers =
            model.add_many("worker", 8, |i| ThreadRecorder { hash: i as u64, thread_ids: HashSet::new() });
        model.connect_each(0..8, move |i| [(starter.output, workers.at(i).input)]);
        let mut simulation = Simulation::new(model).unwrap();
        simulation.divide(&imminent::parts::Division::Even(partition_count)).unwrap();
        simulation.run_until(Time::whole(1000)).unwrap();
        let hashes = Vec::from_iter(workers.iter().map(|handle| simulation.state(handle).hash));
        (hashes, simulation.partition_report().unwrap().step_count)
    };
    let expected = Vec::from_iter((0..8).map(|i| mix(i) ^ 77));
    assert_eq!(run(2), (expected, 1));
}
