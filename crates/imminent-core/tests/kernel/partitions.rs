//! A partitioned run is identical to a sequential run.

use std::ops::ControlFlow;

use imminent::dynamic::{Coupling, PortId, UntypedCoupled};
use imminent::observe::{Observer, Step};
use imminent::parts::Division;
use imminent::prelude::*;
use imminent::{ArrayHandle, Error};
use proptest::prelude::*;

use crate::cluster::run_on_ranks;
use crate::models::*;
use crate::properties::{Case, LARGE_LIMITS, SMALL_LIMITS, create_config, generate_cases};
use crate::reference::Input;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TraceLevel {
    Nothing,
    Outputs,
    /// Without step numbers, which an observer of outputs alone cannot rely on after a deferred step.
    OutputOrder,
    Everything,
}

/// Logs everything that its `TraceLevel` includes.
pub struct TraceObserver(pub TraceLevel, pub Vec<String>);

impl Observer for TraceObserver {
    fn observe(&mut self, step: &Step<'_>) -> ControlFlow<()> {
        let prefix =
            format!("{} {:?}", step.time(), (self.0 != TraceLevel::OutputOrder).then(|| step.number()));
        let mut write = |text: String| self.1.push(format!("{prefix} {text}"));
        let format_received = |each: imminent::observe::Received| {
            format!("{:?}", (each.sender.map(|sender| sender.path()), each.port, each.message))
        };
        step.outputs().map(format_received).for_each(&mut write);
        if self.0 == TraceLevel::Everything {
            write("step".into());
            step.sent().for_each(|sent| {
                write(format!("{} {} {:?}", sent.sender.path(), sent.port_name(), sent.message))
            });
            for each in step.transitions() {
                let (component, inputs) =
                    (each.component(), Vec::from_iter(each.inputs().map(format_received)));
                let state = (component.path(), component.phase(), component.next_time());
                write(format!("{state:?} {:?} {} {inputs:?}", each.kind(), each.elapsed()));
            }
        }
        ControlFlow::Continue(())
    }

    fn needs_only_outputs(&self) -> bool {
        matches!(self.0, TraceLevel::Outputs | TraceLevel::OutputOrder)
    }
}

/// Runs in two intervals and returns a trace of all observable behavior. `between_runs` is called after the first
/// interval, before the second half of `inputs` is injected.
pub fn record_trace(
    mut simulation: Simulation,
    inputs: &[Input],
    level: TraceLevel,
    between_runs: impl FnOnce(&mut Simulation),
) -> Vec<String> {
    let mut observer = TraceObserver(level, Vec::new());
    let mut between_runs = Some(between_runs);
    let first_end_time = Time::new(0.45);
    for (until, inputs) in
        [(first_end_time, &inputs[..inputs.len() / 2]), (Time::INFINITY, &inputs[inputs.len() / 2..])]
    {
        for &(time, port, value) in inputs {
            let port = PortId::new(port.min(1), port.saturating_sub(1));
            simulation.inject_any(time.max(simulation.now()), port, &value).unwrap();
        }
        let stop_reason = if level == TraceLevel::Nothing {
            simulation.run_until(until)
        } else {
            simulation.run_until_with(until, &mut observer)
        };
        observer.1.push(format!("{stop_reason:?}"));
        if stop_reason.is_err() {
            return observer.1;
        }
        between_runs.take().into_iter().for_each(|between_runs| between_runs(&mut simulation));
        observer
            .1
            .push(format!("{:?}", (simulation.now(), simulation.next_time(), simulation.transitions())));
    }
    observer.1.extend(
        simulation.components().map(|each| format!("{each:?} {} {}", each.type_name(), each.last_time())),
    );
    observer.1.push(format!("{:?}", simulation.results()));
    observer.1
}

/// Asserts that a sequential run has the same trace as runs on threads, which are split and merged at the start and
/// mid-run, and on a cluster. Returns that trace.
fn assert_same_trace(
    build: impl Fn() -> UntypedCoupled + Sync,
    inputs: &[Input],
    partition_count: usize,
    level: TraceLevel,
) -> Vec<String> {
    let mut settings = Settings::default();
    settings.limits.work_per_instant = 20_000;
    let create_simulation = || Simulation::with_settings(build(), settings).unwrap();
    let partition =
        |simulation: &mut Simulation| simulation.divide(&Division::Even(partition_count)).unwrap();
    let has_deferrals =
        create_simulation().components().any(|component| component.describe().contains("timing: Deferred"));
    let level = if has_deferrals && level == TraceLevel::Outputs { TraceLevel::OutputOrder } else { level };
    let expected = record_trace(create_simulation(), inputs, level, |_| {});

    let create_partitioned = || {
        let mut simulation = create_simulation();
        partition(&mut simulation);
        simulation
    };
    assert_eq!(record_trace(create_partitioned(), inputs, level, |_| {}), expected, "on threads");
    assert_eq!(record_trace(create_simulation(), inputs, level, partition), expected, "partitioned mid-run");
    let merge = |simulation: &mut Simulation| simulation.merge_partitions().unwrap();
    let repartition = |simulation: &mut Simulation| {
        merge(simulation);
        simulation.divide(&Division::Even(partition_count + 1)).unwrap();
    };
    assert_eq!(record_trace(create_partitioned(), inputs, level, merge), expected, "merged mid-run");
    assert_eq!(record_trace(create_partitioned(), inputs, level, repartition), expected, "partitioned again");
    let run_root = |simulation| record_trace(simulation, inputs, level, |_| {});
    let on_cluster = run_on_ranks(partition_count, settings, |_| build(), run_root);
    assert_eq!(on_cluster.unwrap(), expected, "on a cluster");
    expected
}

const TRACE_LEVELS: [TraceLevel; 3] = [TraceLevel::Nothing, TraceLevel::Outputs, TraceLevel::Everything];

proptest! {
    #![proptest_config(create_config(300))]

    #[test]
    fn small_random_models_match_a_sequential_run(
        Case { spec, inputs } in generate_cases(SMALL_LIMITS, true),
        partition_count in 2..6_usize,
        level in prop::sample::select(&TRACE_LEVELS),
        has_lookahead: bool,
    ) {
        let spec = if has_lookahead { spec.add_lookahead() } else { spec };
        assert_same_trace(|| spec.build(false).into(), &inputs, partition_count, level);
    }
}

proptest! {
    #![proptest_config(create_config(8))]

    #[test]
    fn large_random_models_match_a_sequential_run(Case { spec, inputs } in generate_cases(LARGE_LIMITS, true), partition_count in 2..4_usize, has_lookahead: bool) {
        let spec = if has_lookahead { spec.add_lookahead() } else { spec };
        assert_same_trace(|| spec.build(false).into(), &inputs, partition_count, TraceLevel::Outputs);
    }
}

/// Calls `assert_same_trace` at each level, and returns the line with the results or the error.
fn get_verified_last_line(build: impl Fn() -> UntypedCoupled + Sync) -> String {
    let traces = TRACE_LEVELS
        .map(|level| [2, 3].map(|partition_count| assert_same_trace(&build, &[], partition_count, level)));
    traces[0][0].last().unwrap().clone()
}

#[test]
fn neighborhood_buffers_span_partitions() {
    for level in TRACE_LEVELS {
        let port = PortId::new(0, 0);
        let build = || {
            let mut model = crate::neighborhoods::build_ring(7, Time::whole(1));
            let clock = model.add("clock", send_once(30.0, [1]));
            let stop = model.add("stop", Counter { count: 0, stops_run: true });
            model.connect(Coupling::new(clock.port(port), stop.port(port), Time::ZERO));
            model
        };
        assert!(assert_same_trace(build, &[], 4, level).iter().any(|line| line.contains("number: 30")));
    }
}

/// Puts the components from `add` between two tickers, which are still active when another partition ends the run.
fn build_between_tickers(add: impl FnOnce(&mut Coupled<Pipe>)) -> UntypedCoupled {
    let mut model = Coupled::with_ports(Pipe);
    let first = model.add("first", Ticker(Time::new(0.3), 1));
    add(&mut model);
    let last = model.add("last", Ticker(Time::new(0.7), 2));
    model.connect(first.output, model.ports().output);
    model.connect(last.output, model.ports().output);
    model.into()
}

#[test]
fn no_partition_runs_past_a_stop() {
    for delay in [0.0, 2.0] {
        let results = get_verified_last_line(|| {
            build_between_tickers(|model| {
                let end = model.add("end", send_once(5.0, [1]));
                let stop = model.add("stop", Counter { count: 0, stops_run: true });
                model.connect_delayed(end.output, stop.input, Time::new(delay));
            })
        });
        assert!(results.contains("Count(1)"));
    }
}

#[derive(Debug, Ports)]
#[input(input: u32)]
#[output(output: u32)]
struct FailingModel(Time);

impl Atomic for FailingModel {
    fn time_advance(&self) -> Time {
        self.0
    }

    fn output(&self, y: &mut Outputs<Self>) {
        y.output.send(y.now().whole_units() as u32);
    }

    fn internal(&mut self) {
        fail!("internal error");
    }

    fn external(&mut self, _elapsed: Time, _x: &Inputs<Self>) {
        fail!("external error");
    }
}

#[test]
fn the_earliest_error_with_the_lowest_component_index_ends_the_run() {
    let error = get_verified_last_line(|| {
        build_between_tickers(|model| {
            model.add_many("failing", 4, |i| FailingModel(Time::whole([9, 5, 7, 5][i])));
        })
    });
    assert_eq!(error, "Err(`failing[1]` failed in `internal` at time 5: internal error)");

    let error = get_verified_last_line(|| {
        build_between_tickers(|model| {
            let receiver = model.add("receiver", FailingModel(Time::INFINITY));
            let failing = model.add("failing", FailingModel(Time::whole(5)));
            model.connect(failing.output, receiver.input);
        })
    });
    assert_eq!(error, "Err(`receiver` failed in `external` at time 5: external error)");
}

#[test]
fn a_zero_time_loop_through_several_partitions_is_found() {
    let build = || {
        let mut model = Coupled::new();
        let ring = model.add_many("ring", 3, |i| Relay { delay: Time::ZERO, buffer: vec![1; i / 2] });
        model.connect_each(0..3, move |i| [(ring.at(i).output, ring.at((i + 1) % 3).input)]);
        model.into()
    };
    // The number of iterations before detection depends on the partitioning, so the steps are not compared.
    let error = assert_same_trace(build, &[], 3, TraceLevel::Outputs).remove(0);
    assert!(error.ends_with("a zero-time loop through `ring[0]`, `ring[1]`, `ring[2]`)"), "{error}");
}

#[test]
fn an_out_of_range_error_names_the_component() {
    let error = get_verified_last_line(|| {
        let mut model = Coupled::new();
        model.add("near", send_once(3.0, [1]));
        model.add_many("far", 2, |_| send_once(1e12, [1]));
        model.into()
    });
    assert!(error.starts_with("Err(after time 3, the next event of `far[0]`"), "{error}");
}

/// Sends `response_time` after an input, and declares `lookahead`.
#[derive(Debug, Ports)]
#[input(input: u32)]
#[output(output: u32)]
struct LookaheadRelay {
    time_left: Time,
    response_time: Time,
    lookahead: Time,
}

impl Atomic for LookaheadRelay {
    fn time_advance(&self) -> Time {
        self.time_left
    }

    fn output(&self, y: &mut Outputs<Self>) {
        y.output.send(1);
    }

    fn internal(&mut self) {
        self.time_left = Time::INFINITY;
    }

    fn external(&mut self, elapsed: Time, _x: &Inputs<Self>) {
        self.time_left = (self.time_left - elapsed).min(self.response_time);
    }

    fn lookahead(&self) -> Time {
        self.lookahead
    }
}

#[test]
fn lookahead_enables_windows_and_its_violation_is_an_error() {
    let create_relay = |response_time, lookahead| {
        let [response_time, lookahead] = [response_time, lookahead].map(Time::whole);
        LookaheadRelay { time_left: Time::INFINITY, response_time, lookahead }
    };
    let run = |lookahead| {
        let mut model = Coupled::new();
        let clock = model.add("clock", Ticker(Time::new(0.125), 1));
        let relay = model.add("relay", create_relay(10, lookahead));
        let sink = model.add("sink", Counter::default());
        model.connect(clock.output, relay.input);
        model.connect(relay.output, sink.input);
        let mut simulation = Simulation::new(model).unwrap();
        simulation.divide(&Division::At(vec!["sink".into()])).unwrap();
        simulation
            .run_until(Time::whole(1001))
            .map(|_| (simulation.state(sink).count, simulation.partition_report().unwrap()))
    };
    let ((count, synchronous), (windowed_count, windowed)) = (run(0).unwrap(), run(10).unwrap());
    assert_eq!((count, windowed_count), (100, 100));
    assert_eq!((synchronous.step_count, synchronous.window_count), (8008, 0));
    assert_eq!((windowed.step_count, windowed.partitions[0].sent_message_count), (100, 100));
    assert_eq!(windowed.partitions[0].lookahead_bound, Some((Time::whole(10), "relay".into())));

    let mut model = Coupled::new();
    let trigger = model.add("trigger", send_once(500.0, [1]));
    model.add("clock", Ticker(Time::whole(1), 1));
    let relay = model.add("relay", create_relay(0, 10));
    let sink = model.add("sink", Counter::default());
    model.connect(trigger.output, relay.input);
    model.connect(relay.output, sink.input);
    let mut simulation = Simulation::new(model).unwrap();
    simulation.divide(&Division::At(vec!["sink".into()])).unwrap();
    let error = simulation.run_until(Time::whole(600)).unwrap_err();
    assert_eq!(error, Error::LookaheadViolation { component: "relay".into(), time: Time::whole(500) });
}

#[test]
fn partition_boundaries_follow_coupled_models_if_the_imbalance_is_small() {
    let get_first_components = |division| {
        let mut model = Coupled::new();
        for (name, size) in [("a", 98), ("b", 102)] {
            let mut inner = Coupled::new();
            inner.add_many("relay", size, |_| Relay::default());
            model.add(name, inner);
        }
        let mut simulation = Simulation::new(model).unwrap();
        simulation.divide(&division)?;
        let partitions = simulation.partition_report().unwrap().partitions;
        Ok(Vec::from_iter(partitions.into_iter().map(|partition| partition.first_component)))
    };
    assert_eq!(get_first_components(Division::Even(2)).unwrap(), ["a.relay[0]", "b.relay[0]"]);
    assert_eq!(
        get_first_components(Division::Even(3)).unwrap(),
        ["a.relay[0]", "a.relay[66]", "b.relay[35]"]
    );
    assert_eq!(
        get_first_components(Division::At(vec!["b".into(), "a.relay[5]".into()])).unwrap(),
        ["a.relay[0]", "a.relay[5]", "b.relay[0]"]
    );
    assert_eq!(
        get_first_components(Division::At(vec!["c".into()])),
        Err(Error::Partition("there is no component `c` to cut at".into()))
    );
}

/// Builds six pipelines of a source and two relays, as three arrays. Each sends to the previous one with a delay.
fn build_pipelines(add: impl FnOnce(&mut Coupled<Pipe>, [ArrayHandle<Relay>; 2])) -> UntypedCoupled {
    let mut model = Coupled::with_ports(Pipe);
    let ports = model.ports();
    let sources = model.add_many("source", 6, |i| send_once(0.1 * (i % 3) as f64, [i as u32, 7]));
    let [first, second] = [("first", 0.0), ("second", 0.2)].map(|(name, delay)| {
        model.add_many(name, 6, move |_| Relay { delay: Time::new(delay), buffer: vec![] })
    });
    model.connect_each(0..6, move |i| {
        [(sources.at(i).output, first.at(i).input), (first.at(i).output, second.at(i).input)]
    });
    model.connect_each(0..6, move |i| {
        [(first.at(i).output, ports.output), (second.at(i).output, ports.output)]
    });
    model.connect_each_delayed(1..6, Time::new(0.3), move |i| {
        [(second.at(i).output, first.at(i - 1).input), (sources.at(i).output, first.at(i - 1).input)]
    });
    add(&mut model, [first, second]);
    model.into()
}

#[test]
fn arrays_that_are_coupled_by_element_are_partitioned_by_element() {
    let mut simulation = Simulation::new(build_pipelines(|_, _| {})).unwrap();
    simulation.divide(&Division::Even(2)).unwrap();
    simulation.run().unwrap();
    let report = simulation.partition_report().unwrap();
    assert_eq!(
        Vec::from_iter(report.partitions.iter().map(|partition| &partition.first_component)),
        ["source[0]", "source[3]"]
    );
    assert_eq!(
        (report.step_count, report.partitions[1].lookahead_bound.as_ref().unwrap().0),
        (0, Time::new(0.3))
    );
    assert!(get_verified_last_line(|| build_pipelines(|_, _| {})).starts_with("Ok"));

    // Both fail in one step, and the lower component index is in the later partition.
    let error = get_verified_last_line(|| {
        build_pipelines(|model, [_, second]| {
            let failing = model.add_many("failing", 2, |_| FailingModel(Time::INFINITY));
            model.connect_each(0..2, move |i| [(second.at([4, 1][i]).output, failing.at(i).input)]);
        })
    });
    assert_eq!(error, "Err(`failing[0]` failed in `external` at time 0.3: external error)");
}

#[test]
fn use_threads_changes_no_result_and_does_not_partition_a_small_model() {
    let run = |size: usize, thread_count| {
        let mut model = Coupled::new();
        let ring = model.add_many("ring", size, |i| Relay { delay: Time::whole(1), buffer: vec![i as u32] });
        model.connect_each(0..size, move |i| [(ring.at(i).output, ring.at((i + 7) % size).input)]);
        let mut simulation = Simulation::new(model).unwrap();
        simulation.use_threads(thread_count);
        assert_eq!(simulation.run_until(Time::whole(50)), Ok(StopReason::EndTimeReached));
        (
            Vec::from_iter(ring.iter().map(|relay| simulation.state(relay).buffer[0])),
            simulation.partition_report().is_some(),
        )
    };
    assert_eq!(run(20_000, 64).0, run(20_000, 1).0);
    assert_eq!(run(2, 64), (vec![0, 1], false));
}

#[test]
fn ranks_with_different_models_are_rejected() {
    let build = |rank| {
        let mut model = Coupled::new();
        model.add_many("relay", if rank == 2 { 5 } else { 4 }, |_| Relay::default());
        model.into()
    };
    let error = run_on_ranks(3, Settings::default(), build, drop).unwrap_err();
    assert_eq!(error.to_string(), "rank 2 was given another model or other settings than rank 0");
}
