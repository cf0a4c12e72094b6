//! A restored run continues the saved one.

use imminent::Checkpoint;
use imminent::dynamic::{PortId, UntypedCoupled};
use imminent::parts::Division;
use imminent::prelude::*;
use proptest::prelude::*;

use super::{Sampler, build_pair, create_settings, run_pair_until};
use crate::cluster::run_on_ranks;
use crate::partitions::{TraceLevel, TraceObserver};
use crate::properties::{Case, SMALL_LIMITS, create_config, generate_cases};

#[derive(Clone, Copy, Debug)]
enum Engine {
    Sequential,
    Threads(usize),
    Ranks(usize),
}

fn generate_engine() -> impl Strategy<Value = Engine> {
    prop_oneof![
        Just(Engine::Sequential),
        (2..5_usize).prop_map(Engine::Threads),
        (2..4_usize).prop_map(Engine::Ranks)
    ]
}

fn run_on<R>(
    engine: Engine,
    build: impl Fn() -> UntypedCoupled + Sync,
    run: impl FnOnce(Simulation) -> R,
) -> R {
    if let Engine::Ranks(count) = engine {
        return run_on_ranks(count, create_settings(), |_| build(), run).unwrap();
    }
    let mut simulation = Simulation::with_settings(build(), create_settings()).unwrap();
    if let Engine::Threads(count) = engine {
        simulation.divide(&Division::Even(count)).unwrap();
    }
    run(simulation)
}

/// Runs to the end, and returns the trace and the final states.
fn record_rest(mut simulation: Simulation) -> Vec<String> {
    let mut observer = TraceObserver(TraceLevel::Everything, Vec::new());
    let reason = simulation.run_with(&mut observer);
    observer.1.push(format!("{reason:?} {} {}", simulation.now(), simulation.transitions()));
    observer.1.extend(simulation.components().map(|each| format!("{each:?} {}", each.last_time())));
    observer.1
}

proptest! {
    #![proptest_config(create_config(200))]

    /// The steps after the time make many of the saves fall within an instant.
    #[test]
    fn random_models_continue_on_any_engine(
        Case { spec, inputs } in generate_cases(SMALL_LIMITS, true),
        (has_lookahead, wraps_coupled) in any::<(bool, bool)>(),
        (tenths, step_count) in (0..12_u64, 0..4),
        (saving, restoring) in (generate_engine(), generate_engine()),
    ) {
        let spec = if has_lookahead { spec.add_lookahead() } else { spec };
        let build = || spec.build(wraps_coupled).into();
        let start = |simulation: &mut Simulation| {
            for &(time, port, value) in &inputs {
                simulation.inject_any(time, PortId::new(port.min(1), port.saturating_sub(1)), &value).unwrap();
            }
            if tenths > 0 {
                simulation.run_until(Time::new(0.1) * tenths).unwrap();
            }
            (0..step_count).for_each(|_| _ = simulation.step().unwrap());
        };
        let expected = run_on(Engine::Sequential, build, |mut simulation| {
            start(&mut simulation);
            record_rest(simulation)
        });
        let bytes = run_on(saving, build, |mut simulation| {
            start(&mut simulation);
            simulation.save().unwrap().as_bytes().to_vec()
        });
        let actual = run_on(restoring, build, |mut simulation| {
            simulation.restore(&Checkpoint::from_bytes(bytes).unwrap()).unwrap();
            record_rest(simulation)
        });
        prop_assert_eq!(actual, expected);
    }
}

/// Runs to time 20, and returns the latest number and the count of `a`.
fn finish_pair(mut simulation: Simulation) -> (u64, u64) {
    simulation.run_until(Time::whole(20)).unwrap();
    let state = simulation.find("a").unwrap().state::<Sampler>().unwrap();
    (state.latest, state.count)
}

#[test]
fn a_fork_continues_the_streams_unless_it_has_a_seed() {
    let original = run_pair_until(5);
    let [same, first, again, second] =
        [None, Some(1), Some(1), Some(2)].map(|seed| finish_pair(original.fork(build_pair(), seed).unwrap()));
    assert_eq!(same, finish_pair(original));
    assert_eq!(first, again);
    assert!(first.0 != same.0 && first.0 != second.0);
    assert_eq!(first.1, 20);
}

#[test]
fn a_replication_has_new_streams_and_restarts_the_statistics() {
    let checkpoint = run_pair_until(5).save().unwrap();
    let mut replication = Simulation::with_settings(build_pair(), create_settings()).unwrap();
    replication.restore_as_replication(&checkpoint).unwrap();
    let (latest, count) = finish_pair(replication);
    assert_ne!(latest, finish_pair(run_pair_until(0)).0);
    assert_eq!(count, 15);
}

#[test]
fn reseeding_a_stream_equals_restoring_it_with_that_seed() {
    let original = run_pair_until(5);
    let get_stream =
        |simulation: &Simulation| simulation.find("a").unwrap().state::<Sampler>().unwrap().random.clone();
    let mut stream = get_stream(&original);
    stream.reseed(9);
    assert!(stream == get_stream(&original.fork(build_pair(), Some(9)).unwrap()));
}

#[test]
fn injected_input_replaces_the_saved_input() {
    let build = |inputs: &[u32]| {
        let mut model = Coupled::with_ports(crate::models::Pipe);
        let ports = model.ports();
        model.connect(ports.input, ports.output);
        let mut simulation = Simulation::with_settings(model, create_settings()).unwrap();
        inputs.iter().for_each(|&at| simulation.inject(Time::whole(at.into()), ports.input, at).unwrap());
        (simulation, Recorder::new(ports.output))
    };
    let (mut original, _) = build(&[1, 2, 3]);
    original.run_until(Time::whole(2)).unwrap();
    for (injected, expected) in [(&[][..], 3), (&[1, 2, 3], 3), (&[1, 2, 7], 7)] {
        let (mut restored, mut recorder) = build(injected);
        restored.restore(&original.save().unwrap()).unwrap();
        restored.run_with(&mut recorder).unwrap();
        assert_eq!(recorder.rows(), [(Time::whole(expected.into()), expected)]);
    }
}
