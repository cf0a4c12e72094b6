//! The compiled form of the equations.
//!
//! Variables have consecutive indices: the states, the inputs, and the modes of a classic method. Each element of an
//! array has its own index.

mod build;
mod classic;
mod compile;
mod dependents;
mod modes;
mod selection;
mod symbols;
mod validate;

use std::ops::Range;

use imminent_config::values::Period;
use imminent_formula::Expr;

pub(crate) use build::build_system;
pub(crate) use classic::ClassicSystem;
pub(crate) use dependents::DependentLists;
pub(crate) use symbols::{SymbolTable, TIME_SLOT};
pub(crate) use validate::{DEFAULT_TOLERANCE, MIN_QUANTUM};

use crate::ode::Method;
use crate::ode::tape::{Program, Programs};

#[derive(Clone, Debug, Default)]
pub(crate) struct System {
    pub accuracy: Accuracy,
    pub sample: Option<Period>,
    pub output_tolerance: f64,
    pub variables: SymbolTable,
    pub events: SymbolTable,
    pub programs: Programs,
    /// The initial value of each variable.
    pub initial: Vec<Expr>,
    /// The derivative of each state, the residual of an algebraic state, or `None` for a discrete state.
    pub derivatives: Vec<Option<Program>>,
    pub is_algebraic: Vec<bool>,
    pub modes: Vec<Mode>,
    /// The condition and the assignments of each event, and then of the event that updates each mode.
    pub compiled_events: Vec<CompiledEvent>,
    pub assignments: Vec<Assignment>,
    /// For each variable, the states whose derivatives read it.
    pub readers: DependentLists,
    /// For each variable, the events whose conditions read it.
    pub event_readers: DependentLists,
    /// For each input, the events that fire on its messages.
    pub input_events: DependentLists,
    /// Empty for a quantized method.
    pub classic: ClassicSystem,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Accuracy {
    /// `Auto` only if that has chosen the classic methods.
    pub method: Method,
    pub relative: f64,
    /// `None` if each state derives the lower bound on its quantum from its own trajectory.
    pub absolute: Option<f64>,
    pub max_step: f64,
}

#[derive(Clone, Debug)]
pub(crate) struct CompiledEvent {
    pub condition: Program,
    /// The input on whose messages it fires. The condition is then only tested at those times.
    pub input: Option<u32>,
    pub assignments: Range<usize>,
}

/// A hidden discrete variable that holds the result of a comparison or a rounding in a derivative.
#[derive(Clone, Debug)]
pub(crate) struct Mode {
    pub formula: Program,
    /// The state whose derivative reads it.
    pub state: usize,
}

#[derive(Clone, Debug)]
pub(crate) struct Assignment {
    pub state: usize,
    pub formula: Expr,
    /// Whether the derivative of a state in the condition reads this state, as a ball's height does its speed.
    pub is_impact: bool,
}

impl System {
    pub fn state_count(&self) -> usize {
        self.derivatives.len()
    }

    #[inline(always)]
    pub fn get_derivative(&self, variable: usize) -> Option<&Program> {
        self.derivatives.get(variable)?.as_ref()
    }

    /// Returns whether `variable` is an algebraic state.
    pub fn has_algebraic_equation(&self, variable: usize) -> bool {
        self.is_algebraic.get(variable) == Some(&true)
    }

    /// Returns the mode that `event` updates, or `None` for one of the user's events.
    #[inline(always)]
    pub fn get_mode(&self, event: usize) -> Option<usize> {
        event.checked_sub(self.events.len)
    }

    /// Returns whether a condition reads `variable`.
    #[inline(always)]
    pub fn is_watched(&self, variable: usize) -> bool {
        self.event_readers.get_dependents(variable).next().is_some()
    }

    /// Returns the continuous states that depend on no cycle of two or more states, in topological order.
    pub fn find_feedforward_states(&self) -> Vec<usize> {
        let continuous_states =
            || (0..self.state_count()).filter(|&state| self.get_derivative(state).is_some());
        let get_other_readers =
            |state| self.readers.get_dependents(state).filter(move |&reader| reader != state);
        let mut input_counts = vec![0_u32; self.state_count()];
        continuous_states().flat_map(get_other_readers).for_each(|reader| input_counts[reader] += 1);
        let mut pending: Vec<_> = continuous_states().filter(|&state| input_counts[state] == 0).collect();
        let mut sorted = Vec::new();
        while let Some(state) = pending.pop() {
            sorted.push(state);
            for reader in get_other_readers(state) {
                input_counts[reader] -= 1;
                pending.extend((input_counts[reader] == 0).then_some(reader));
            }
        }
        sorted
    }

    pub fn get_assignments(&self, event: usize) -> &[Assignment] {
        &self.assignments[self.compiled_events[event].assignments.clone()]
    }
}
