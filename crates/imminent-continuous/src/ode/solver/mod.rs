//! Advances the states, and fires the events.
//!
//! Conditions read a cubic trajectory of each state, whichever method computes it. `classic` has the methods that step
//! all states at once. In the quantized methods each state has two polynomials: its trajectory `x`, and a quantized one
//! `q` of one degree less. Derivatives are evaluated on `q` only, so they remain valid until some `x` deviates from its
//! `q` by one quantum. That state then takes a step.
//!
//! A generic `N` is the number of coefficients of `x`: the order of a quantized method plus one, and otherwise 4.

mod checkpoint;
mod classic;
mod compensated_time;
mod events;
mod implicit;
mod indexed_heap;
mod integrate;
mod pair;
mod prefetch;
mod quantize;
mod rate_limit;
mod scale;
mod state;
mod tick_values;

use std::sync::Arc;

use imminent_core::{Prng, Time, fail, hints};
use imminent_formula::Environment;

pub(crate) use self::checkpoint::SavedSolver;
use self::classic::Classic;
use self::compensated_time::{CompensatedTime, TICK};
use self::events::EventState;
use self::indexed_heap::IndexedHeap;
use self::rate_limit::TotalStepBacklog;
use self::scale::Scales;
use self::state::State;
use self::tick_values::TickValues;
use crate::ode::Method;
use crate::ode::emitter::{ChangeLog, Solution};
use crate::ode::polynomial::Cubic;
use crate::ode::system::{MIN_QUANTUM, System, TIME_SLOT};
use crate::ode::tape::{Interpreter, TIME_EPSILON};

/// Calls a method with the `N` of the system's order.
macro_rules! with_order {
    ($run:expr, $method:ident($($argument:expr),*)) => {{
        let mut run = $run;
        match run.system.accuracy.method.order() {
            1 => run.$method::<2>($($argument),*),
            2 => run.$method::<3>($($argument),*),
            _ => run.$method::<4>($($argument),*),
        }
    }};
}

/// A compiled system with the state of its integration.
#[derive(Clone, Debug)]
pub(crate) struct Solver {
    pub system: Arc<System>,
    pub data: SolverState,
}

#[derive(Clone, Debug)]
pub(crate) struct SolverState {
    now: CompensatedTime,
    pub steps: u64,
    pub changes: ChangeLog,
    /// One entry per variable. A discrete variable has a constant polynomial.
    states: Vec<State>,
    scales: Scales,
    /// `None` for a quantized method.
    classic: Option<Box<Classic>>,
    tick_values: TickValues,
    event_states: Vec<EventState>,
    /// The next update times. The item indices are the states followed by the events.
    queue: IndexedHeap,
    /// Events whose conditions must be re-evaluated.
    stale_events: Vec<u32>,
    /// Events whose conditions have become true. They fire once all simultaneous events are known.
    triggered_events: Vec<u32>,
    /// Scratch buffers for assignments.
    affected_states: Vec<usize>,
    values: Vec<(usize, f64)>,
    total_backlog: TotalStepBacklog,
    interpreter: Interpreter,
    random: Prng,
}

/// A split borrow of a solver, which allows iterating over `system` while mutating the rest.
struct Integrator<'a> {
    system: &'a System,
    data: &'a mut SolverState,
}

impl Solver {
    /// Samples the initial values and computes the first polynomials. New trajectories of `observed_states` are logged.
    pub fn start(system: Arc<System>, mut random: Prng, observed_states: &[usize]) -> Solver {
        let initial = system.initial.iter().map(|formula| formula.evaluate::<[f64]>(&[], &mut random));
        let (mut states, mut event_states) = (Vec::new(), Vec::new());
        hints::resize(&mut states, system.initial.len(), State::new(0.0));
        hints::resize(&mut event_states, system.compiled_events.len(), EventState::default());
        for (state, value) in states.iter_mut().zip(initial) {
            *state = State::new(value.unwrap_or_else(|error| fail!("{error}")));
        }
        observed_states.iter().for_each(|&state| states[state].is_observed = true);
        let is_quantized = system.accuracy.method.is_quantized();
        let data = SolverState {
            now: CompensatedTime::default(),
            steps: 0,
            changes: ChangeLog::default(),
            scales: if is_quantized { Scales::new(&system, &states) } else { Scales::default() },
            classic: (!is_quantized).then(|| Box::new(Classic::new(&system, observed_states))),
            tick_values: TickValues::default(),
            states,
            event_states,
            queue: IndexedHeap::new(system.state_count() + system.compiled_events.len()),
            stale_events: Vec::new(),
            triggered_events: Vec::new(),
            affected_states: Vec::new(),
            values: Vec::new(),
            total_backlog: TotalStepBacklog::new(system.state_count() + system.compiled_events.len()),
            interpreter: Interpreter::new(&system.programs),
            random,
        };
        let mut solver = Solver { system, data };
        with_order!(solver.create_integrator(), start());
        solver
    }

    fn create_integrator(&mut self) -> Integrator<'_> {
        Integrator { system: &self.system, data: &mut self.data }
    }

    /// Takes all steps up to `tick`, and fires all events whose nearest tick it is. Returns the tick of the next work.
    pub fn advance_to(&mut self, tick: Time) -> Time {
        self.data.tick_values.begin_tick(tick);
        with_order!(self.create_integrator(), advance_to(tick))
    }

    /// Returns the method that takes the steps now.
    pub fn get_method(&self) -> Method {
        self.data.classic.as_ref().map_or(self.system.accuracy.method, |classic| classic.get_method())
    }

    /// Sets inputs simultaneously at `tick`, and triggers the events on them. The caller must call `advance_to` next.
    pub fn set_inputs(&mut self, tick: Time, inputs: &[(usize, f64)]) {
        self.data.tick_values.begin_tick(tick);
        self.data.now = self.data.now.max(tick.into());
        with_order!(self.create_integrator(), assign_values(inputs));
        let events = inputs.iter().flat_map(|&(input, _)| self.system.input_events.get_dependents(input));
        self.data.triggered_events.extend(events.map(|event| event as u32));
    }
}

impl Solution for Solver {
    fn get_value(&self, variable: usize, tick: Time) -> f64 {
        let preserved = self.data.tick_values.find_value(variable, tick);
        preserved.unwrap_or_else(|| self.data.get_value_at(&self.system, variable, tick.into()))
    }

    fn get_trajectory(&self, state: usize, tick: Time) -> Cubic {
        self.data.get_trajectory_at(&self.system, state, tick.into())
    }
}

impl Integrator<'_> {
    fn start<const N: usize>(&mut self) {
        (0..self.data.states.len())
            .for_each(|variable| self.check_value(variable, self.data.states[variable].x[0]));
        if self.data.classic.is_some() {
            self.start_classic()
        } else {
            self.initialize_states::<N>()
        }
        (0..self.system.compiled_events.len()).for_each(|event| self.initialize_event(event));
    }

    fn advance_to<const N: usize>(&mut self, tick: Time) -> Time {
        loop {
            self.restart_if_stale();
            self.check_stale_conditions();
            let Some((time, item)) = self.data.queue.peek() else {
                if self.fire_triggered_events::<N>() {
                    continue;
                }
                return Time::INFINITY;
            };
            let (nearest_tick, offset) = time.round_to_tick();
            let is_deferred = offset > TIME_EPSILON && !self.has_event_near(time, offset);
            let next_tick = if is_deferred {
                Time::from_wide_ticks(u128::from(nearest_tick.ticks()) + 1)
            } else {
                nearest_tick
            };
            let is_later = next_tick > tick || time.duration_since(self.data.now) > TIME_EPSILON;
            if is_later && self.fire_triggered_events::<N>() {
                continue;
            }
            if next_tick > tick {
                return next_tick;
            }
            if offset > 0.0 && nearest_tick == tick {
                self.data.tick_values.pass_tick(tick);
            }
            self.data.now = self.data.now.max(time);
            self.prefetch_upcoming();
            match item.checked_sub(self.system.state_count()) {
                None if self.data.classic.is_some() => self.process_piece_end(),
                None => self.process_state::<N>(item),
                Some(event) => self.process_event(event),
            }
        }
    }

    /// Returns whether an event has the same nearest tick as `time`, which is `offset` after that tick. Only then
    /// does the solver run ahead of the simulation's clock, where an input could no longer act at its exact time.
    #[inline(always)]
    fn has_event_near(&self, time: CompensatedTime, offset: f64) -> bool {
        !self.system.compiled_events.is_empty()
            && ((!self.data.triggered_events.is_empty()
                && time.duration_since(self.data.now) <= TIME_EPSILON)
                || self
                    .data
                    .queue
                    .has_item_before(self.system.state_count(), time.add_duration(0.5 * TICK - offset)))
    }

    /// Assigns values to variables simultaneously, and updates the states that depend on them.
    fn assign_values<const N: usize>(&mut self, values: &[(usize, f64)]) {
        if self.data.classic.is_some() {
            return self.assign_classic_values(values);
        }
        let (system, now) = (self.system, self.data.now);
        let mut affected_states = std::mem::take(&mut self.data.affected_states);
        for &(variable, value) in values {
            self.check_value(variable, value);
            let state = &mut self.data.states[variable];
            let is_continuous = system.get_derivative(variable).is_some();
            if is_continuous || state.x[0] != value {
                self.data.scales.record_jump(variable);
                self.data.tick_values.record_jump(variable, value);
                state.apply_jump::<N>(
                    now,
                    value,
                    system.accuracy.relative,
                    self.data.scales.get_min_quantum(variable),
                );
                affected_states
                    .extend(system.readers.get_dependents(variable).chain(is_continuous.then_some(variable)));
                self.invalidate_conditions(variable, value, f64::INFINITY);
                self.data
                    .changes
                    .stepped_states
                    .extend((variable < system.state_count()).then_some(variable as u32));
            }
        }
        affected_states.sort_unstable();
        affected_states.dedup();
        affected_states.drain(..).for_each(|state| self.update_state::<N>(state));
        self.data.affected_states = affected_states;
        // A state that is set to zero has no quantum yet, so its `q` must not keep the slope from before the jump.
        for &(variable, _) in values {
            if let Some(program) = system.get_derivative(variable)
                && self.data.states[variable].quantum <= MIN_QUANTUM
            {
                self.data.states[variable].align_q::<N>();
                self.complete_step::<N>(variable, program);
            }
        }
    }

    /// Fails on NaN, and on infinity in a continuous state. In a discrete variable, infinity is a valid event time.
    /// A mode may be NaN, since its branch may not be taken.
    fn check_value(&self, variable: usize, value: f64) {
        let is_invalid =
            value.is_nan() || (value.is_infinite() && self.system.get_derivative(variable).is_some());
        if is_invalid && variable < self.system.variables.len {
            fail!("`{}` becomes {value}", self.system.variables.get_label(variable));
        }
    }
}

/// The environment in which the formulas of `set` are evaluated.
struct AssignmentEnvironment<'a> {
    system: &'a System,
    data: &'a SolverState,
}

impl Environment for AssignmentEnvironment<'_> {
    fn variable(&self, slot: usize) -> f64 {
        let now = self.data.now;
        if slot == TIME_SLOT { now.as_f64() } else { self.data.get_value_at(self.system, slot, now) }
    }
}
