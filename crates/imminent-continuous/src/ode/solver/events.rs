//! Locates events on the trajectories, and executes them.

use std::mem::take;

use imminent_core::fail;

use super::classic::STEP_ITEM;
use super::compensated_time::TICK;
use super::integrate::STEP_GROWTH_FACTOR;
use super::rate_limit::StepRateLimiter;
use super::state::INITIAL_STEP_LIMIT;
use super::{AssignmentEnvironment, CompensatedTime, Integrator};
use crate::ode::tape::{Corners, Jet, MAX_SERIES_TERMS, Program, RootOverride, Side};

/// The state of one event's condition.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
#[repr(C, align(64))]
pub(super) struct EventState {
    /// Whether the condition was true immediately after its latest evaluation, and at that exact instant.
    is_true: bool,
    was_true_at_instant: bool,
    /// The threshold, if the condition only compares a state with a constant and no root is current or predicted.
    idle_threshold: Option<f64>,
    is_stale: bool,
    is_triggered: bool,
    /// The comparison whose root is scheduled next, and the one whose root was reached last.
    next_root: Option<RootOverride>,
    root_override: RootOverride,
    last_check_time: CompensatedTime,
    step_limit: f64,
    rate_limiter: StepRateLimiter,
    last_update_time: CompensatedTime,
}

impl Integrator<'_> {
    /// Initializes an event. A condition that was already true before time 0 does not fire.
    pub(super) fn initialize_event(&mut self, event: usize) {
        if self.system.compiled_events[event].input.is_some() {
            return;
        }
        let was_true = self.system.get_mode(event).is_none()
            && self.evaluate_condition(event, Side::Before)
            && self.evaluate_condition(event, Side::At);
        let event_state = &mut self.data.event_states[event];
        (event_state.is_true, event_state.was_true_at_instant, event_state.step_limit) =
            (was_true, was_true, INITIAL_STEP_LIMIT);
        self.check_condition(event, false);
    }

    /// Marks for re-evaluation the conditions that read `variable`, whose new trajectory stays within `max_change` of
    /// `start`.
    #[inline(always)]
    pub(super) fn invalidate_conditions(&mut self, variable: usize, start: f64, max_change: f64) {
        for event in self.system.event_readers.get_dependents(variable) {
            let event_state = &mut self.data.event_states[event];
            let is_clear = |level: f64| (start - level).abs() > 1.001 * max_change + 1e-12 * level.abs();
            if !event_state.is_stale && !event_state.idle_threshold.is_some_and(is_clear) {
                event_state.is_stale = true;
                self.data.stale_events.push(event as u32);
            }
        }
    }

    #[inline(always)]
    pub(super) fn check_stale_conditions(&mut self) {
        while let Some(event) = self.data.stale_events.pop() {
            self.data.event_states[event as usize].is_stale = false;
            self.check_condition(event as usize, false);
        }
    }

    pub(super) fn process_event(&mut self, event: usize) {
        self.record_event_update(event);
        let event_state = &mut self.data.event_states[event];
        let next_root = event_state.next_root.take();
        event_state.root_override = next_root.unwrap_or(event_state.root_override);
        self.check_condition(event, next_root.is_some());
    }

    fn record_event_update(&mut self, event: usize) {
        let EventState { rate_limiter, last_update_time, .. } = &mut self.data.event_states[event];
        rate_limiter
            .record_update(self.data.now.duration_since(std::mem::replace(last_update_time, self.data.now)));
        if rate_limiter.is_limit_exceeded() {
            self.fail_event_rate(event);
        }
    }

    #[cold]
    fn fail_event_rate(&self, event: usize) -> ! {
        if let Some(mode) = self.system.get_mode(event) {
            fail!(
                "a switch in the equation of `{}` persistently changes more than once per tick; `qss3` and `liqss3` can \
                 slide along a switch, and an event can model the phase in which the state is held",
                self.system.variables.get_label(self.system.modes[mode].state)
            );
        }
        fail!(
            "events pile up without end: `{}` persistently fires more than once per tick; add a rule for coming to rest, \
             or hysteresis between the switching levels",
            self.system.events.get_label(event)
        )
    }

    /// Triggers the event if its condition has become true, and schedules its next evaluation.
    fn check_condition(&mut self, event: usize, is_at_new_root: bool) {
        let is_true = self.evaluate_condition(event, Side::After);
        let mut is_true_at_instant = is_true;
        if self.data.interpreter.switches.is_at_root {
            is_true_at_instant = self.evaluate_condition(event, Side::At);
            // The next root must be predicted from the branches that are taken after this instant.
            self.evaluate_condition(event, Side::After);
        }
        let event_state = &mut self.data.event_states[event];
        let is_tangency = is_true_at_instant && (is_at_new_root || !event_state.was_true_at_instant);
        if !event_state.is_true && (is_true || is_tangency) && !event_state.is_triggered {
            event_state.is_triggered = true;
            self.data.triggered_events.push(event as u32);
        }
        (event_state.is_true, event_state.was_true_at_instant) = (is_true, is_true_at_instant);
        let delay = self.find_next_check_delay(event);
        let is_idle = delay == f64::INFINITY && is_true == is_true_at_instant;
        let level = self.system.programs.get_threshold(&self.system.compiled_events[event].condition);
        self.data.event_states[event].idle_threshold = level.filter(|_| is_idle);
        self.data.queue.schedule(self.system.state_count() + event, self.data.now, delay);
    }

    /// Returns the time until the next root of the condition that was evaluated last.
    fn find_next_check_delay(&mut self, event: usize) -> f64 {
        let (system, now) = (self.system, self.data.now);
        let condition = &system.compiled_events[event].condition;
        // The next update of a state re-evaluates the condition, but a root in the same tick must be known before it.
        let continuous_states = system
            .programs
            .get_reads(condition)
            .iter()
            .filter(|&&read| system.get_derivative(read as usize).is_some());
        let items = continuous_states
            .map(|&state| if self.data.classic.is_some() { STEP_ITEM } else { state as usize });
        let limit = items.fold(f64::INFINITY, |limit, item| limit.min(self.data.queue.get_delay(item, now)));
        let limit = limit * 1.000_001 + 0.5 * TICK;
        let next_evaluation = self.data.interpreter.switches.predict_next_evaluation(limit);
        let mut delay = next_evaluation.delay;
        if system.programs.get_tape(condition).has_nonpolynomial_switch()
            && !self.is_constant(condition, |state| &state.x)
        {
            let event_state = &mut self.data.event_states[event];
            event_state.step_limit = event_state
                .step_limit
                .max(STEP_GROWTH_FACTOR * now.duration_since(event_state.last_check_time))
                .min(system.accuracy.max_step);
            event_state.last_check_time = now;
            delay = delay.min(event_state.step_limit);
            let min_delay = system.programs.get_tape(condition).get_resolution(now);
            while delay > min_delay
                && !self
                    .data
                    .interpreter
                    .compute_enclosure::<MAX_SERIES_TERMS>(
                        &system.programs,
                        condition,
                        delay,
                        Corners::Located,
                    )
                    .1
            {
                delay = min_delay.max(delay / 2.0);
                event_state.step_limit = delay;
            }
        }
        self.data.event_states[event].next_root =
            next_evaluation.root.filter(|_| delay == next_evaluation.delay);
        if delay < limit { delay } else { f64::INFINITY }
    }

    fn evaluate_condition(&mut self, event: usize, side: Side) -> bool {
        self.evaluate_on_trajectories(event, &self.system.compiled_events[event].condition, side) != 0.0
    }

    /// Returns the value that a mode has immediately after the current time.
    pub(super) fn evaluate_mode(&mut self, mode: usize) -> f64 {
        self.evaluate_on_trajectories(
            self.system.events.len + mode,
            &self.system.modes[mode].formula,
            Side::After,
        )
    }

    /// Evaluates a formula that has the registers of the condition of `event`.
    #[inline(always)]
    fn evaluate_on_trajectories(&mut self, event: usize, program: &Program, side: Side) -> f64 {
        let switches = &mut self.data.interpreter.switches;
        (switches.root_override, switches.side) = (Some(self.data.event_states[event].root_override), side);
        let (states, at) = (&self.data.states, self.data.now);
        let load = |variable: u32| Jet::from_cubic(states[variable as usize].x_at::<4>(at), 0.0);
        self.data
            .interpreter
            .run_program::<MAX_SERIES_TERMS>(&self.system.programs, program, at.as_f64(), load)
            .value()
    }

    /// Fires the triggered events in declaration order, and returns whether there were any.
    #[inline(always)]
    pub(super) fn fire_triggered_events<const N: usize>(&mut self) -> bool {
        if self.data.triggered_events.is_empty() {
            return false;
        }
        let mut events = take(&mut self.data.triggered_events);
        events.sort_unstable();
        events.retain(|&event| self.confirm_event::<N>(event as usize));
        events.drain(..).for_each(|event| self.fire_event::<N>(event as usize));
        self.data.triggered_events = events;
        true
    }

    /// Returns whether a triggered event still fires after its impact states are requantized. A ball reaches the floor
    /// with its quantized speed, whose sign may differ from that of the true speed. Reversing the true speed would then
    /// move it through the floor, so the two are made equal first.
    fn confirm_event<const N: usize>(&mut self, event: usize) -> bool {
        self.data.event_states[event].is_triggered = false;
        if self.system.compiled_events[event].input.is_some() {
            self.load_dense_output(&self.system.compiled_events[event].condition);
            return self.evaluate_condition(event, Side::At);
        }
        if self.data.classic.is_some() {
            return self.confirm_classic_event(event);
        }
        let mut values = take(&mut self.data.values);
        let impacts = self.system.get_assignments(event).iter().filter(|assignment| assignment.is_impact);
        values.extend(
            impacts.map(|impact| (impact.state, self.data.states[impact.state].value(self.data.now))),
        );
        let needs_recheck = !values.is_empty() && self.data.event_states[event].is_true;
        self.assign_values::<N>(&values);
        values.clear();
        self.data.values = values;
        !needs_recheck || self.evaluate_condition(event, Side::After)
    }

    /// A restart solves the algebraic equations anew, which can move a state back across the root that its interpolant
    /// has reached. The event would then fire twice, so the restart comes first.
    fn confirm_classic_event(&mut self, event: usize) -> bool {
        let system = self.system;
        let reads = system.programs.get_reads(&system.compiled_events[event].condition);
        let is_algebraic = |&read: &u32| system.has_algebraic_equation(read as usize);
        if !(self.data.event_states[event].is_true && reads.iter().any(is_algebraic)) {
            return true;
        }
        self.discard_step();
        self.restart_if_stale();
        self.evaluate_condition(event, Side::After)
    }

    fn fire_event<const N: usize>(&mut self, event: usize) {
        let system = self.system;
        if system.compiled_events[event].input.is_none() {
            self.record_event_update(event);
        }
        if let Some(mode) = system.get_mode(event) {
            let value = self.evaluate_mode(mode);
            self.data.event_states[event].is_true = false;
            return self.assign_values::<N>(&[(system.variables.len + mode, value)]);
        }
        if !system.classic.algebraic_rows.is_empty() {
            self.restart_if_stale();
        }
        let (mut values, mut random) = (take(&mut self.data.values), self.data.random.clone());
        let before = AssignmentEnvironment { system, data: self.data };
        for assignment in system.get_assignments(event) {
            match assignment.formula.evaluate(&before, &mut random) {
                Ok(value) => values.push((assignment.state, value)),
                Err(error) => fail!("in the event `{}`: {error}", system.events.get_label(event)),
            }
        }
        self.data.random = random;
        self.assign_values::<N>(&values);
        values.clear();
        self.data.values = values;
        self.data.changes.fired_events.push(event as u32);
        let condition_reads = system.programs.get_reads(&system.compiled_events[event].condition);
        self.data
            .changes
            .stepped_states
            .extend(condition_reads.iter().filter(|&&read| system.get_derivative(read as usize).is_some()));

        // An impact that leaves zero speed ends on the root, from which the condition becomes true again.
        if system.get_assignments(event).iter().any(|assignment| assignment.is_impact) {
            self.restart_if_stale();
            self.evaluate_condition(event, Side::After);
            self.data.event_states[event].is_true &= !self.data.interpreter.switches.is_tangent;
        }
    }
}
