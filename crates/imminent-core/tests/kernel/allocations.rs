//! Performance regression tests that count allocations instead of measuring time.

use allocation_counter::measure;
use imminent::prelude::*;

use crate::hashing_model::mix;
use crate::models::*;

/// Warms up until time 1000, and returns the number of allocations from then until time 5000.
fn count_allocations_after_warm_up(model: Coupled) -> u64 {
    let mut simulation = Simulation::new(model).unwrap();
    simulation.run_until(Time::whole(1000)).unwrap();
    let warm_up_transition_count = simulation.transitions();
    let usage =
        measure(|| assert_eq!(simulation.run_until(Time::whole(5000)), Ok(StopReason::EndTimeReached)));
    assert!(simulation.transitions() > 3 * warm_up_transition_count);
    usage.count_total
}

/// Builds `count` tickers, each coupled to its own counter.
fn build_pairs<T: Message>(count: usize, period: fn(usize) -> Time, delay: Time, message: T) -> Coupled {
    let mut model = Coupled::new();
    let tickers = model.add_many("ticker", count, move |i| Ticker(period(i), message.clone()));
    let counters = model.add_many("counter", count, |_| Counter::default());
    model.connect_each_delayed(0..count, delay, move |i| [(tickers.at(i).output, counters.at(i).input)]);
    model
}

#[test]
fn a_step_allocates_nothing_after_warm_up() {
    let fixed_period = |_| Time::whole(1);
    let random_period = |i| Time::from_ticks(1_000_000_000 + mix(i as u64) % 9_000_000_000);
    assert_eq!(count_allocations_after_warm_up(build_pairs(2, random_period, Time::ZERO, 1_u8)), 0);
    assert_eq!(count_allocations_after_warm_up(build_pairs(300, random_period, Time::ZERO, 1_u8)), 0);
    assert_eq!(count_allocations_after_warm_up(build_pairs(300, fixed_period, Time::ZERO, [1_u64; 32])), 0);
    assert_eq!(count_allocations_after_warm_up(build_pairs(30, fixed_period, Time::new(2.5), 1.0)), 0);
}

#[test]
fn a_timeout_that_is_reset_repeatedly_uses_bounded_memory() {
    #[derive(Debug, Ports)]
    #[input(reset: Anything)]
    struct Timeout;

    impl Atomic for Timeout {
        fn time_advance(&self) -> Time {
            Time::whole(1_000_000)
        }
    }

    let mut model = Coupled::new();
    let clock = model.add("clock", Ticker(Time::new(0.1), ()));
    let timeouts = model.add_many("timeout", 20, |_| Timeout);
    model.connect_each(0..20, move |i| [(clock.output, timeouts.at(i).reset)]);
    let mut simulation = Simulation::new(model).unwrap();
    let usage =
        measure(|| assert_eq!(simulation.run_until(Time::whole(10_000)), Ok(StopReason::EndTimeReached)));
    assert!(usage.bytes_max < 200_000, "two million resets took {} bytes", usage.bytes_max);
}

#[test]
fn senders_and_receivers_coupled_through_one_port_share_its_routes() {
    const COMPONENT_COUNT: usize = 10_000;
    let mut group = Coupled::with_ports(Pipe);
    let (group_input, receivers) =
        (group.ports().input, group.add_many("receiver", COMPONENT_COUNT, |_| Counter::default()));
    group.connect_each(0..COMPONENT_COUNT, move |i| [(group_input, receivers.at(i).input)]);
    let mut model = Coupled::new();
    let senders = model.add_many("sender", COMPONENT_COUNT, |i| send_once(i as f64, [1_u32]));
    let group = model.add("group", group);
    model.connect_each(0..COMPONENT_COUNT, move |i| [(senders.at(i).output, group.input)]);

    let usage = measure(|| {
        let mut simulation = Simulation::new(model).unwrap();
        simulation.run_until(Time::whole(2)).unwrap();
        assert_eq!(simulation.state(receivers.at(COMPONENT_COUNT - 1)).count, 3);
    });
    assert!(usage.bytes_max < 400 * 2 * COMPONENT_COUNT as u64, "the peak was {} bytes", usage.bytes_max);
}

#[test]
fn an_array_is_built_without_an_allocation_for_each_component() {
    let usage = measure(|| {
        drop(Simulation::new(build_pairs(100_000, |_| Time::whole(1), Time::ZERO, 1_u8)).unwrap())
    });
    // Most of them read the memory usage, once for several thousand components.
    assert!(usage.count_total < 1000, "the build made {} allocations", usage.count_total);
}
