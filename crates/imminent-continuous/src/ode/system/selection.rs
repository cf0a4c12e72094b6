//! Chooses the family of methods for `auto`.

use imminent_core::Prng;
use rand::SeedableRng;

use super::System;
use crate::ode::Method;
use crate::ode::tape::{Interpreter, Jet};

/// With up to this many continuous states, and this many variables and events, a restart of a classic method is cheap.
const MAX_SMALL_STATE_COUNT: usize = 32;
const MAX_SMALL_ELEMENT_COUNT: usize = 256;

/// A larger system is smooth if it has at least this many states for each input, event and switch.
const MIN_STATES_PER_DISCONTINUITY: usize = 8;

/// With more states than this for each that moves at the start, most may never move, which costs a quantized method nothing.
const MAX_STATES_PER_ACTIVE_STATE: usize = 5000;

/// A system is stiff if its states' own rates of decay differ by this factor.
const MIN_STIFFNESS_RATIO: f64 = 100.0;

/// Returns a quantized method, or `Auto` for a classic one that follows the stiffness during the run. `system` must be
/// compiled for a third-order quantized method.
pub(super) fn choose_method(system: &System) -> Method {
    let programs = &system.programs;
    let derivatives = || system.derivatives.iter().flatten();
    let initial_derivatives = evaluate_initial_derivatives(system);
    let state_count = initial_derivatives.len();
    // A trajectory can slide along such a jump, which only a quantized method can follow.
    let jumps_with_state = derivatives().any(|program| {
        programs.get_switch_inputs(program).any(|variable| system.get_derivative(variable).is_some())
    });
    let is_small = state_count <= MAX_SMALL_STATE_COUNT
        && system.variables.len + system.events.len <= MAX_SMALL_ELEMENT_COUNT;
    // In a large system, the activity can stay local unless the states feed back into each other.
    let is_smooth_and_coupled = || {
        let switch_count =
            derivatives().filter(|program| programs.get_tape(program).switch_degree > 0).count();
        let discontinuity_count =
            system.variables.len - system.state_count() + system.events.len + switch_count;
        let active_count = initial_derivatives.iter().filter(|derivative| derivative.value() != 0.0).count();
        state_count <= active_count.max(1) * MAX_STATES_PER_ACTIVE_STATE
            && discontinuity_count * MIN_STATES_PER_DISCONTINUITY <= state_count
            && 2 * system.find_feedforward_states().len() < state_count
    };
    let has_fixed_quantum = system.accuracy.relative == 0.0;
    if state_count > 0 && !jumps_with_state && !has_fixed_quantum && (is_small || is_smooth_and_coupled()) {
        Method::Auto
    } else if is_stiff(&initial_derivatives) {
        Method::Liqss3
    } else {
        Method::Qss3
    }
}

/// Returns the initial value of each derivative, and its partial derivative with respect to its own state. Random initial
/// values are drawn from a fixed seed, so that every replication uses the same method.
fn evaluate_initial_derivatives(system: &System) -> Vec<Jet> {
    let mut random = Prng::seed_from_u64(0);
    let values: Vec<_> = system
        .initial
        .iter()
        .map(|formula| formula.evaluate::<[f64]>(&[], &mut random).unwrap_or(0.0))
        .collect();
    let mut interpreter = Interpreter::new(&system.programs);
    let evaluate = |state: usize| {
        let load = |variable: u32| Jet {
            partial: f64::from(variable as usize == state),
            ..Jet::constant(values[variable as usize])
        };
        Some(interpreter.run_program::<1>(&system.programs, system.get_derivative(state)?, 0.0, load))
    };
    (0..system.state_count()).filter_map(evaluate).collect()
}

fn is_stiff(derivatives: &[Jet]) -> bool {
    let rates = derivatives.iter().map(|derivative| -derivative.partial).filter(|&rate| rate > 0.0);
    let (slowest, fastest) =
        rates.fold((f64::INFINITY, 0.0_f64), |(min, max), rate| (min.min(rate), max.max(rate)));
    fastest >= MIN_STIFFNESS_RATIO * slowest
}
