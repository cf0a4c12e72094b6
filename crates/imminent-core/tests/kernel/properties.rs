//! Properties that hold for every hierarchy.

use imminent::observe::Step;
use imminent::prelude::*;
use imminent::{Error, Wrapped};
use proptest::prelude::*;

use crate::hashing_model::{HashingModel, HashingState, PORT_COUNT, Timing};
use crate::hierarchy::{self, CoupledSpec, HashingPorts, SizeLimits};
use crate::reference::{self, Input, RunRecord};

#[derive(Debug)]
pub struct Case {
    pub spec: CoupledSpec,
    pub inputs: Vec<Input>,
}

/// Generates a hierarchy within one of `limits`, and its inputs. Hierarchies with a coupling cycle are rejected.
pub fn generate_cases(
    limits: &'static [SizeLimits],
    is_order_sensitive: bool,
) -> impl Strategy<Value = Case> {
    let timings =
        prop::sample::select(&[Timing::Tenths, Timing::WideRange, Timing::Periodic, Timing::Deferred]);
    let specs = (prop::sample::select(limits), timings)
        .prop_flat_map(move |(limits, timing)| hierarchy::generate_spec(limits, timing, is_order_sensitive));
    let input = ((0..20_u64).prop_map(|tenths| Time::new(0.1) * tenths), 0..PORT_COUNT, any::<u64>());
    let candidates = (specs, prop::collection::vec(input, 0..12)).prop_map(|(spec, mut inputs)| {
        inputs.sort_by_key(|input| input.0);
        Case { spec, inputs }
    });
    candidates.prop_filter("the hierarchy has a coupling cycle", |case| {
        match Simulation::new(case.spec.build(false)) {
            Err(Error::Structure(list)) if list.iter().all(|error| error.message.contains("loop")) => false,
            other => other.map(|_| true).unwrap(),
        }
    })
}

pub const SMALL_LIMITS: &[SizeLimits] =
    &[(0, 4, 1, 12), (1, 4, 2, 8), (3, 4, 2, 6), (1, 6, 9, 4), (0, 40, 2, 10)];
/// Enough components and events for the dense paths, and for the calendar to be rebuilt.
pub const LARGE_LIMITS: &[SizeLimits] = &[(0, 400, 3, 12), (1, 30, 3, 10), (0, 30, 4, 400)];

pub fn create_simulation(spec: &CoupledSpec, inputs: &[Input], wraps_coupled: bool) -> Simulation {
    let model = spec.build(wraps_coupled);
    let ports = hierarchy::get_input_ports(&model);
    let mut simulation = Simulation::new(model).unwrap();
    for &(time, port, value) in inputs {
        simulation.inject(time, ports[port], value).unwrap();
    }
    simulation
}

pub fn collect_states(simulation: &Simulation) -> Vec<HashingState> {
    let states_by_component = simulation.components().map(|component| {
        match (component.state::<HashingModel<0>>(), component.state::<HashingModel<1>>()) {
            (Some(HashingModel(state)), _) | (_, Some(HashingModel(state))) => vec![state.clone()],
            _ => component.state::<Wrapped<HashingPorts>>().unwrap().inspect(collect_states),
        }
    });
    states_by_component.flatten().collect()
}

/// Runs to each of `stop_times` and then to completion, and records the outputs and final states.
fn record_run(mut simulation: Simulation, stop_times: &[Time]) -> RunRecord {
    let mut rows = Vec::new();
    let mut observer = |step: &Step| {
        for output in step.outputs() {
            let port = output.port.position() + output.port.element();
            rows.push((step.time(), step.number(), port, *output.message.downcast_ref::<u64>().unwrap()));
        }
    };
    for &stop_time in stop_times {
        simulation.run_until_with(stop_time, &mut observer).unwrap();
    }
    assert_eq!(simulation.run_with(&mut observer), Ok(StopReason::NoPendingEvents));
    RunRecord { rows, states: collect_states(&simulation) }
}

pub fn assert_agrees_with_the_reference(Case { spec, inputs }: &Case) {
    let expected = reference::simulate(spec, inputs);
    assert_eq!(record_run(create_simulation(spec, inputs, false), &[]), expected);

    let mut unobserved = create_simulation(spec, inputs, false);
    unobserved.run().unwrap();
    assert_eq!(collect_states(&unobserved), expected.states);
    let transition_count: usize = expected.states.iter().map(|state| state.history.len()).sum();
    assert_eq!(unobserved.transitions(), transition_count as u64);
}

/// The default shrink limit is 4 iterations for each case, which is too few for a hierarchy. The time is in milliseconds.
pub fn create_config(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        failure_persistence: None,
        max_shrink_iters: 100_000,
        max_shrink_time: 20_000,
        ..Default::default()
    }
}

proptest! {
    #![proptest_config(create_config(40))]

    #[test]
    fn large_models_agree_with_the_reference(case in generate_cases(LARGE_LIMITS, true)) {
        assert_agrees_with_the_reference(&case);
    }
}

proptest! {
    #![proptest_config(create_config(500))]

    #[test]
    fn small_models_agree_with_the_reference(case in generate_cases(SMALL_LIMITS, true)) {
        assert_agrees_with_the_reference(&case);
    }

    #[test]
    fn nesting_changes_no_timing_or_routing(Case { spec, inputs } in generate_cases(SMALL_LIMITS, true)) {
        let nested = spec.nest_children().nest_children();
        prop_assert_eq!(record_run(create_simulation(&nested, &inputs, false), &[]), record_run(create_simulation(&spec, &inputs, false), &[]));
    }

    #[test]
    fn many_short_runs_equal_one_long_one(Case { spec, inputs } in generate_cases(SMALL_LIMITS, true)) {
        let expected = record_run(create_simulation(&spec, &inputs, false), &[]);
        let stop_times: Vec<Time> = (0..100).map(|k| Time::new(0.05) * k).collect();
        prop_assert_eq!(&record_run(create_simulation(&spec, &inputs, false), &stop_times), &expected);

        // Here each input is injected as late as possible, after the scheduler has found its next event.
        let model = spec.build(false);
        let ports = hierarchy::get_input_ports(&model);
        let mut simulation = Simulation::new(model).unwrap();
        for stop_time in stop_times {
            for &(time, port, value) in inputs.iter().filter(|input| input.0 == stop_time) {
                simulation.inject(time, ports[port], value).unwrap();
            }
            prop_assert_eq!(simulation.run_until(stop_time), Ok(StopReason::EndTimeReached));
            prop_assert_eq!(simulation.now(), stop_time);
        }
        while simulation.step().unwrap().is_some() {}
        prop_assert_eq!(collect_states(&simulation), expected.states);
    }

    #[test]
    fn wrapping_gives_each_component_the_same_bags_in_the_same_steps(Case { spec, inputs } in generate_cases(SMALL_LIMITS, false)) {
        let [mut wrapped, mut flat] = [true, false].map(|wraps_coupled| record_run(create_simulation(&spec, &inputs, wraps_coupled), &[]));
        wrapped.rows.sort_unstable();
        flat.rows.sort_unstable();
        prop_assert_eq!(wrapped, flat);
    }
}
