//! Connects the classic methods to the events, inputs and outputs that all methods share.
//!
//! A step is taken when it starts, and its dense output then gives the values until it ends. Events are located on
//! cubics, so each step is divided into *pieces* on which a cubic follows each state that a condition reads. An input or
//! an assignment discards the rest of the step, and the method restarts from a Taylor series.

mod algebraic;
mod guard;
mod problem;
mod restart;
mod step;
mod tolerances;

use serde::{Deserialize, Serialize};

use self::problem::Evaluator;
use self::tolerances::ErrorScales;
use super::state::State;
use super::{CompensatedTime, Integrator, SolverState};
use crate::integrator::{Polynomial, Scheme, Stepper};
use crate::ode::Method;
use crate::ode::polynomial::Cubic;
use crate::ode::system::{ClassicSystem, System};
use crate::ode::tape::Program;

/// The item of the solver's queue that stands for the end of the current piece.
pub(super) const STEP_ITEM: usize = 0;

/// The source of the continuous states' values.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Phase {
    /// Each state has its current value, but its slope is out of date.
    Stale,
    /// Each state has its Taylor polynomial. The first step is due, unless the polynomials are the exact solution.
    Restarted,
    /// Each state follows its slope for the shortest step, because no step met the tolerances.
    Forced,
    /// The watched states have the cubics of a piece, and the others are read from the dense output.
    Stepping,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Classic {
    phase: Phase,
    stepper: Stepper,
    step_start: CompensatedTime,
    piece_count: u32,
    started_piece_count: u32,
    /// The number of steps beyond one for each tick.
    backlog: f64,
    /// The number of further steps that may meet a corner.
    corner_step_count: u8,
    scales: ErrorScales,
    /// The states whose new trajectories are logged for the outputs.
    observed_states: Vec<u32>,
    evaluator: Evaluator,
}

impl Classic {
    pub fn new(system: &System, observed_states: &[usize]) -> Classic {
        let scheme = match system.accuracy.method {
            Method::Tsit45 => Scheme::Tsit45,
            Method::Bdf => Scheme::Bdf,
            _ => Scheme::Auto,
        };
        let observed_states = observed_states.iter().filter(|&&state| system.get_derivative(state).is_some());
        Classic {
            phase: Phase::Stale,
            stepper: Stepper::new(scheme),
            step_start: CompensatedTime::default(),
            piece_count: 0,
            started_piece_count: 0,
            backlog: 0.0,
            corner_step_count: 0,
            scales: ErrorScales::new(system.classic.states.len()),
            observed_states: observed_states.map(|&state| state as u32).collect(),
            evaluator: Evaluator::new(&system.classic),
        }
    }

    pub fn get_method(&self) -> Method {
        if self.stepper.is_implicit() { Method::Bdf } else { Method::Tsit45 }
    }

    /// Returns whether this was saved from a solver of the same system as `other`.
    pub fn has_same_shape(&self, other: &Classic) -> bool {
        self.evaluator.get_slot_count() == other.evaluator.get_slot_count()
            && self.stepper.get_state().len() == other.stepper.get_state().len()
    }

    /// Returns the row of `variable` if its value comes from the dense output.
    #[inline(always)]
    fn find_dense_row(&self, system: &System, variable: usize) -> Option<usize> {
        system
            .classic
            .get_row(variable)
            .filter(|_| self.phase == Phase::Stepping && !system.is_watched(variable))
    }

    /// Returns a cubic in the time since `offset`, which matches the dense output there and after `duration`.
    fn fit_cubic(&self, row: usize, offset: f64, duration: f64) -> Cubic {
        let [a, b, c, d, e, f]: Polynomial = self.stepper.get_polynomial(row, offset);
        [a, b, c, d + duration * (e + duration * f)]
    }
}

impl SolverState {
    /// Returns the value of a variable, at a time in the current step.
    #[inline(always)]
    pub(super) fn get_value_at(&self, system: &System, variable: usize, at: CompensatedTime) -> f64 {
        if let Some(classic) = &self.classic
            && let Some(row) = classic.find_dense_row(system, variable)
        {
            return classic.stepper.interpolate(row, at.duration_since(classic.step_start));
        }
        self.states[variable].value(at)
    }

    /// Returns the polynomial that a state follows, in the time since `at`.
    pub(super) fn get_trajectory_at(&self, system: &System, state: usize, at: CompensatedTime) -> Cubic {
        if let Some(classic) = &self.classic
            && let Some(row) = classic.find_dense_row(system, state)
        {
            let offset = at.duration_since(classic.step_start);
            return classic.fit_cubic(row, offset, classic.stepper.get_step() - offset);
        }
        self.states[state].x_at::<4>(at)
    }

    /// Borrows the parts that the classic methods work on.
    #[inline(always)]
    fn split_classic(&mut self) -> (&mut Classic, &mut [State]) {
        (self.classic.as_mut().expect("a classic method is in use"), &mut self.states)
    }
}

impl Integrator<'_> {
    /// Assigns values to variables simultaneously. The method restarts when the solver next needs a slope.
    pub(super) fn assign_classic_values(&mut self, values: &[(usize, f64)]) {
        let (system, now) = (self.system, self.data.now);
        for &(variable, value) in values {
            self.check_value(variable, value);
            let is_continuous = system.get_derivative(variable).is_some();
            if !is_continuous && self.data.states[variable].x[0] == value {
                continue;
            }
            if is_continuous || system.readers.get_dependents(variable).next().is_some() {
                self.discard_step();
            }
            self.data.tick_values.record_jump(variable, value);
            let (classic, states) = self.data.split_classic();
            (states[variable].x[0], states[variable].x_origin) = (value, now);
            classic.evaluator.set_variable(&system.classic, variable, value);
            self.invalidate_conditions(variable, value, f64::INFINITY);
            self.data
                .changes
                .stepped_states
                .extend((variable < system.state_count()).then_some(variable as u32));
        }
    }

    /// Moves the polynomial of each continuous state to the current time, and marks its slope as stale.
    pub(super) fn discard_step(&mut self) {
        let (system, now) = (self.system, self.data.now);
        if self.data.split_classic().0.phase == Phase::Stale {
            return;
        }
        self.preserve_tick_values();
        for &state in &system.classic.states {
            let mut trajectory = self.data.states[state].x_at::<4>(now);
            trajectory[0] = self.data.get_value_at(system, state, now);
            (self.data.states[state].x, self.data.states[state].x_origin) = (trajectory, now);
        }
        self.data.split_classic().0.phase = Phase::Stale;
    }

    /// Gives a current polynomial to each state that `program` reads and no condition watches.
    pub(super) fn load_dense_output(&mut self, program: &Program) {
        let (system, now) = (self.system, self.data.now);
        for variable in system.programs.get_reads(program).iter().map(|&read| read as usize) {
            if self
                .data
                .classic
                .as_ref()
                .is_some_and(|classic| classic.find_dense_row(system, variable).is_some())
            {
                let trajectory = self.data.get_trajectory_at(system, variable, now);
                (self.data.states[variable].x, self.data.states[variable].x_origin) = (trajectory, now);
            }
        }
    }

    /// Restarts a classic method if its slopes are stale.
    #[inline(always)]
    pub(super) fn restart_if_stale(&mut self) {
        if self.data.classic.as_ref().is_some_and(|classic| classic.phase == Phase::Stale) {
            self.restart();
        }
    }

    /// Must be called before the trajectories are replaced.
    fn preserve_tick_values(&mut self) {
        let ClassicSystem { states, .. } = &self.system.classic;
        if let Some(tick) = self.data.tick_values.get_passed_tick() {
            for &state in states {
                let value = self.data.get_value_at(self.system, state, tick.into());
                self.data.tick_values.insert_if_absent(state, value);
            }
        }
    }

    /// Schedules the end of new trajectories, and tells the conditions and the outputs of them.
    fn publish_trajectories(&mut self, start: CompensatedTime, duration: f64) {
        let system = self.system;
        self.data.queue.schedule(STEP_ITEM, start, duration);
        for &row in &system.classic.watched_rows {
            self.invalidate_conditions(system.classic.states[row], 0.0, f64::INFINITY);
        }
        if let Some(classic) = &self.data.classic {
            self.data.changes.revised_states.extend(&classic.observed_states);
        }
    }
}
