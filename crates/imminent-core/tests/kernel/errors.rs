//! Errors at run time.

use imminent::prelude::*;
use imminent::{Error, Limits, ModelFunction, fail_with};

use crate::models::*;

/// Panics in `failing_function`, at time 2 unless that is `initialize`.
#[derive(Debug, Ports)]
#[input(input: u32)]
struct PanickingModel {
    failing_function: ModelFunction,
    has_transitioned: bool,
}

impl PanickingModel {
    fn panic_if_selected(&self, function: ModelFunction) {
        assert!(self.failing_function != function, "injected");
    }
}

impl Atomic for PanickingModel {
    fn initialize(&mut self, _setup: &mut Setup) {
        self.panic_if_selected(ModelFunction::Initialize);
    }

    fn time_advance(&self) -> Time {
        if self.has_transitioned {
            self.panic_if_selected(ModelFunction::TimeAdvance);
        }
        Time::whole(if self.failing_function == ModelFunction::External { 9 } else { 2 })
    }

    fn output(&self, _y: &mut Outputs<Self>) {
        self.panic_if_selected(ModelFunction::Output);
    }

    fn internal(&mut self) {
        self.panic_if_selected(ModelFunction::Internal);
        self.has_transitioned = true;
    }

    fn external(&mut self, _elapsed: Time, _x: &Inputs<Self>) {
        self.panic_if_selected(ModelFunction::External);
    }

    fn confluent(&mut self, _x: &Inputs<Self>) {
        self.panic_if_selected(ModelFunction::Confluent);
    }

    fn results(&self, _end: Time, _out: &mut Results) {
        self.panic_if_selected(ModelFunction::Results);
    }
}

#[test]
fn a_panic_names_the_component_the_function_and_the_time() {
    use ModelFunction::*;
    for function in [Initialize, TimeAdvance, Output, Internal, External, Confluent, Results] {
        for is_single_step in [false, true] {
            let mut model = Coupled::new();
            let panicking = model
                .add_many("unit", 1, move |_| PanickingModel {
                    failing_function: function,
                    has_transitioned: false,
                })
                .at(0);
            if matches!(function, External | Confluent) {
                let source = model.add("source", send_once(2.0, [1]));
                model.connect(source.output, panicking.input);
            }
            let result = Simulation::new(model).and_then(|mut simulation| {
                if is_single_step {
                    simulation.step().map(drop)
                } else {
                    simulation.run_until(Time::whole(2)).map(drop)
                }?;
                simulation.results()
            });
            let time = Time::whole(if function == Initialize { 0 } else { 2 });
            let (component, cause) = ("unit[0]".into(), "it panicked: injected".into());
            assert_eq!(result, Err(Error::Model { component, function, time, cause }));
        }
    }
}

#[test]
fn fail_with_preserves_the_typed_error() {
    let mut model = Coupled::new();
    let (source, sink) =
        (model.add("source", send_once(1.0, [300_u32])), model.add("sink", create_log::<u8>()));
    model.connect_with(source.output, sink.input, |&value| {
        u8::try_from(value).unwrap_or_else(|error| fail_with(error))
    });
    let result = Simulation::new(model).unwrap().run();
    let Err(Error::Model { cause, .. }) = result else { panic!("expected a model error, got {result:?}") };
    let expected = u8::try_from(300_u32).unwrap_err();
    assert_eq!(cause.downcast_ref(), Some(&expected));
    assert_eq!(cause.downcast_ref::<std::fmt::Error>(), None);
    assert_eq!(cause.to_string(), expected.to_string());
}

#[test]
fn a_failed_simulation_repeats_its_error_and_can_be_inspected() {
    let mut model = Coupled::new();
    let (source, sink) =
        (model.add("source", send_once(2.5, [-4.0])), model.add("sink", create_log::<Time>()));
    model.connect_with(source.output, sink.input, |&units| Time::new(units));
    let mut simulation = Simulation::new(model).unwrap();
    let error = simulation.run().unwrap_err();
    assert_eq!(
        error.to_string(),
        "`source` failed in a coupling from its output at time 2.5: a time cannot be negative, but this one is -4"
    );
    assert_eq!(simulation.step(), Err(error));
    assert!(simulation.state(sink).0.is_empty());
}

#[test]
fn an_event_out_of_range_is_an_error_only_when_it_must_be_executed() {
    for passive_count in [0, 20] {
        let mut model = Coupled::new();
        model.add("far", Ticker(Time::new(1e10), ()));
        model.add_many("passive", passive_count, |_| Relay::default());
        let mut simulation = Simulation::new(model).unwrap();
        assert_eq!(simulation.run_until(Time::new(1.5e10)), Ok(StopReason::EndTimeReached));
        assert_eq!(
            simulation.run(),
            Err(Error::OutOfRange { component: "far".into(), time: Time::new(1.5e10) })
        );
        assert_eq!(simulation.run_until(Time::MAX), Ok(StopReason::EndTimeReached));
    }
}

fn create_with_low_work_limit(model: Coupled) -> Simulation {
    let mut limits = Limits::default();
    limits.work_per_instant = 10_000;
    Simulation::with_settings(model, Settings::default().limits(limits)).unwrap()
}

fn find_loop_components(mut simulation: Simulation) -> Vec<String> {
    match simulation.run() {
        Err(Error::ZeroTimeLoop { components, .. }) => components,
        other => panic!("expected a zero-time loop, got {other:?}"),
    }
}

/// Builds a ring of `size` relays, with one upstream and one downstream component that are not in the cycle.
fn build_ring(size: usize, token_count: usize, duplicates_messages: bool) -> Coupled {
    let mut model = Coupled::new();
    let trigger = model.add("trigger", send_once(1.0, [1]));
    let ring = model.add_many("ring", size, |_| Relay::default());
    let downstream = model.add("downstream", Relay::default());
    model.connect_each(0..token_count, move |i| [(trigger.output, ring.at(i).input)]);
    model.connect_each(0..size, move |i| [(ring.at(i).output, ring.at((i + 1) % size).input)]);
    model.connect(ring.at(0).output, downstream.input);
    if duplicates_messages {
        model.connect_with(ring.at(0).output, ring.at(1).input, |&value| value);
    }
    model
}

#[test]
fn a_zero_time_loop_names_its_components_and_no_others() {
    assert_eq!(
        find_loop_components(Simulation::new(build_ring(2, 1, false)).unwrap()),
        ["ring[0]", "ring[1]"]
    );
    assert_eq!(find_loop_components(create_with_low_work_limit(build_ring(1, 1, false))), ["ring[0]"]);
    assert_eq!(
        find_loop_components(create_with_low_work_limit(build_ring(2, 1, true))),
        ["ring[0]", "ring[1]"]
    );
    assert_eq!(find_loop_components(create_with_low_work_limit(build_ring(5000, 1, false))).len(), 5000);
    assert_eq!(find_loop_components(create_with_low_work_limit(build_ring(5000, 5000, false))).len(), 5000);
}

#[test]
fn a_constant_zero_time_advance_is_a_self_loop() {
    let mut model = Coupled::new();
    let (ticker, relay) = (model.add("ticker", Ticker(Time::ZERO, 1)), model.add("relay", Relay::default()));
    model.connect(ticker.output, relay.input);
    assert_eq!(find_loop_components(create_with_low_work_limit(model)), ["ticker"]);
}

#[test]
fn a_self_loop_is_not_attributed_to_a_cycle_with_a_delay() {
    #[derive(Debug, Ports)]
    #[input(reply: u32)]
    #[output(request: u32)]
    struct ZeroTimeAdvance;

    impl Atomic for ZeroTimeAdvance {
        fn time_advance(&self) -> Time {
            Time::ZERO
        }
    }

    let mut model = Coupled::new();
    let sender = model.add("sender", ZeroTimeAdvance);
    let link = model.add("link", Relay { delay: Time::whole(1), buffer: vec![] });
    model.connect(sender.request, link.input);
    model.connect(link.output, sender.reply);
    assert_eq!(find_loop_components(create_with_low_work_limit(model)), ["sender"]);
}

#[test]
fn a_zero_time_cascade_through_a_million_components_completes() {
    const LENGTH: usize = 1_000_000;
    let mut model = Coupled::new();
    let trigger = model.add("trigger", send_once(1.0, [7]));
    let chain = model.add_many("chain", LENGTH, |_| Relay::default());
    model.connect(trigger.output, chain.at(0).input);
    model.connect_each(1..LENGTH, move |i| [(chain.at(i - 1).output, chain.at(i).input)]);
    let mut simulation = create_with_low_work_limit(model);
    assert_eq!(simulation.run(), Ok(StopReason::NoPendingEvents));
    assert_eq!(simulation.transitions(), 1 + 2 * LENGTH as u64);
}

#[test]
fn an_instant_far_over_the_work_limit_completes_if_it_has_no_loop() {
    const LENGTH: usize = 1000;
    let mut model = Coupled::new();
    let (trigger, end) = (model.add("trigger", send_once(1.0, [7])), model.add("end", Counter::default()));
    let chain = model.add_many("chain", LENGTH, |_| Relay::default());
    model.connect_each(0..LENGTH, move |i| [(trigger.output, chain.at(i).input)]);
    model.connect_each(1..LENGTH, move |i| [(chain.at(i - 1).output, chain.at(i).input)]);
    model.connect(chain.at(LENGTH - 1).output, end.input);
    let mut simulation = create_with_low_work_limit(model);
    simulation.run().unwrap();
    assert_eq!(simulation.state(end).count, LENGTH);
}

#[test]
fn a_burst_or_exponential_growth_exceeds_the_message_limit() {
    let run = |initial_count| {
        let mut model = Coupled::new();
        let relay = model.add("relay", Relay { delay: Time::whole(1), buffer: vec![1; initial_count] });
        model.connect(relay.output, relay.input);
        model.connect_with(relay.output, relay.input, |&value| value);
        let mut limits = Limits::default();
        limits.messages_per_step = 1000;
        Simulation::with_settings(model, Settings::default().limits(limits))
            .unwrap()
            .run()
            .unwrap_err()
            .to_string()
    };
    assert_eq!(run(2000), "one step at time 1 has more than 1004 messages; the most come from `relay`");
    // The step at time n has 2^(n - 1) messages, and exponential growth may reach a quarter of the limit.
    assert!(run(1).starts_with(
        "at time 9 more than 254 messages are in transit, and their number grows exponentially"
    ));
}
