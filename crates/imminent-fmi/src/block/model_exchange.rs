//! Integrates an FMU that provides its equations. All times here are the FMU's.
//!
//! The integration is one *planned* step ahead of the model's clock. Planning only evaluates the FMU, which changes none
//! of its discrete state. The step is completed when the clock reaches its end, and an earlier input truncates it.

use imminent_continuous::integrator::{Pattern, Problem, Scheme, Stepper};
use serde::{Deserialize, Serialize};

use super::configuration::Configuration;
use crate::native::Instance;

type Result<T = ()> = std::result::Result<T, String>;

const DEFAULT_TOLERANCE: f64 = 1e-6;
/// The absolute tolerance of a state, relative to the product of its nominal value and the relative tolerance.
const ABSOLUTE_TOLERANCE_RATIO: f64 = 0.01;
/// The maximum number of continuous states, and of event indicators.
const MAX_SYSTEM_SIZE: usize = 1_000_000;
const MAX_JACOBIAN_ENTRIES: usize = 4_000_000;
const MAX_EVENT_ITERATIONS: usize = 10_000;
/// The first step after a state event is at most this fraction of `step`, so that the indicator is seen to leave zero.
const FIRST_STEP_RATIO: f64 = 1e-4;
/// The width to which a crossing is bracketed, relative to the length of its step.
const CROSSING_RESOLUTION: f64 = 1e-12;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum StepEnd {
    Regular,
    TimeEvent,
    StateEvent,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ModelExchange {
    stepper: Stepper,
    /// The start of the planned step, with the states and the signs of the event indicators there.
    time: f64,
    states: Vec<f64>,
    is_positive: Vec<bool>,
    nominals: Vec<f64>,
    /// The planned step. `end_time` is `time + length`, or exactly that of a time event.
    length: f64,
    end_time: f64,
    end: StepEnd,
    next_event_time: Option<f64>,
    pub is_terminated: bool,
    /// It is not saved, since it follows from the FMU.
    #[serde(skip)]
    pub pattern: Pattern,
}

/// The right-hand side in the step that starts at `time`.
struct Equations<'a> {
    instance: &'a Instance,
    time: f64,
    tolerance: f64,
    nominals: &'a [f64],
    /// The first error. The derivatives are NaN from then on.
    result: Result,
}

impl Problem for Equations<'_> {
    fn evaluate(&mut self, offset: f64, state: &[f64], derivative: &mut [f64]) {
        derivative.fill(f64::NAN);
        if self.result.is_ok() && state.iter().all(|value| value.is_finite()) {
            let result = self.instance.set_point(self.time + offset, state);
            self.result = result.and_then(|()| self.instance.get_derivatives(derivative));
        }
    }

    fn compute_tolerances(&mut self, _step: f64, start: &[f64], end: &[f64], tolerances: &mut [f64]) {
        for (index, tolerance) in tolerances.iter_mut().enumerate() {
            let magnitude = start[index].abs().max(end[index].abs());
            *tolerance = self.tolerance * (magnitude + ABSOLUTE_TOLERANCE_RATIO * self.nominals[index]);
        }
    }
}

impl ModelExchange {
    /// Handles the initial event of an instance that has just been initialized at `time`, and plans the first step.
    pub fn start(instance: &Instance, configuration: &Configuration, time: f64) -> Result<ModelExchange> {
        let (state_count, indicator_count) = instance.get_system_size()?;
        if state_count.max(indicator_count) > MAX_SYSTEM_SIZE {
            return Err(format!("it has more than {MAX_SYSTEM_SIZE} states or event indicators"));
        }
        let (pattern, scheme) = match (create_pattern(configuration, state_count), configuration.scheme) {
            (Some(pattern), scheme) if scheme != Scheme::Bdf || pattern.can_be_factored() => {
                (pattern, scheme)
            }
            (_, Scheme::Bdf) => {
                return Err(format!("the Jacobian of its {state_count} states is too large for `bdf`"));
            }
            _ => (Pattern::new(vec![false; state_count], []), Scheme::Tsit45),
        };
        let mut integration = ModelExchange {
            stepper: Stepper::new(scheme),
            time,
            states: vec![0.0; state_count],
            is_positive: vec![false; indicator_count],
            nominals: vec![1.0; state_count],
            length: 0.0,
            end_time: time,
            end: StepEnd::Regular,
            next_event_time: None,
            is_terminated: false,
            pattern,
        };
        integration.iterate_event(instance)?;
        integration.plan_step(instance, configuration, FIRST_STEP_RATIO).map(|()| integration)
    }

    /// Returns the end of the planned step.
    pub fn get_end_time(&self) -> f64 {
        self.end_time
    }

    /// Completes the planned step, plans the next one, and returns whether there was an event between them.
    pub fn complete_step(&mut self, instance: &Instance, configuration: &Configuration) -> Result<bool> {
        self.states = match self.end {
            StepEnd::Regular | StepEnd::TimeEvent if !self.states.is_empty() => {
                self.stepper.get_state().into()
            }
            _ => self.interpolate_states(self.length),
        };
        self.time = self.end_time;
        instance.set_point(self.time, &self.states)?;
        let requests = instance.complete_step()?;
        self.is_terminated = requests.is_terminated;
        let has_event = !self.is_terminated && (requests.needs_event || self.end != StepEnd::Regular);
        if has_event {
            instance.enter_event_mode()?;
            self.iterate_event(instance)?;
        }
        let ratio = if self.end == StepEnd::StateEvent { FIRST_STEP_RATIO } else { 1.0 };
        self.plan_step(instance, configuration, ratio).map(|()| has_event)
    }

    /// Moves the FMU to `time`, or to the nearest time in the planned step, so that its outputs can be read.
    pub fn move_instance(&self, instance: &Instance, time: f64) -> Result {
        let time = time.clamp(self.time, self.end_time);
        if self.is_terminated {
            Ok(())
        } else {
            instance.set_point(time, &self.interpolate_states(time - self.time))
        }
    }

    /// Truncates the planned step at `time`, and handles an event there, at which it calls `set_inputs`.
    pub fn handle_input(
        &mut self,
        instance: &Instance,
        configuration: &Configuration,
        time: f64,
        set_inputs: impl FnOnce() -> Result,
    ) -> Result {
        self.move_instance(instance, time)?;
        let time = time.clamp(self.time, self.end_time);
        if std::mem::replace(&mut self.time, time) < time && instance.complete_step()?.is_terminated {
            self.is_terminated = true;
            return Ok(());
        }
        instance.enter_event_mode()?;
        set_inputs()?;
        self.iterate_event(instance)?;
        self.plan_step(instance, configuration, 1.0)
    }

    /// Updates the discrete states until they settle, returns to continuous time, and restarts the stepper.
    fn iterate_event(&mut self, instance: &Instance) -> Result {
        for iteration in 1.. {
            let update = instance.update_discrete_states()?;
            self.is_terminated = update.is_terminated;
            self.next_event_time = update.next_time.filter(|&time| time > self.time);
            if self.is_terminated {
                return Ok(());
            } else if !update.needs_iteration {
                break;
            } else if iteration == MAX_EVENT_ITERATIONS {
                return Err(format!("its event has not settled after {MAX_EVENT_ITERATIONS} iterations"));
            }
        }
        instance.enter_continuous_mode()?;
        instance.get_states(&mut self.states)?;
        instance.get_nominals(&mut self.nominals)?;
        for nominal in &mut self.nominals {
            *nominal = if nominal.is_normal() { nominal.abs() } else { 1.0 };
        }
        self.is_positive = self.read_signs(instance)?;
        if !self.states.is_empty() {
            let mut derivatives = vec![0.0; self.states.len()];
            instance.get_derivatives(&mut derivatives)?;
            self.stepper.restart(&[&self.states, &derivatives]);
        }
        Ok(())
    }

    /// Takes a step of at most `ratio` times the block's `step`, and truncates it at the first event.
    fn plan_step(&mut self, instance: &Instance, configuration: &Configuration, ratio: f64) -> Result {
        if self.is_terminated {
            return Ok(());
        }
        let event_time = self.next_event_time.unwrap_or(f64::INFINITY);
        self.length = (ratio * configuration.get_step_size()).min(event_time - self.time);
        if !self.states.is_empty() {
            let tolerance = configuration.tolerance.unwrap_or(DEFAULT_TOLERANCE);
            let mut equations =
                Equations { instance, time: self.time, tolerance, nominals: &self.nominals, result: Ok(()) };
            let length = self.stepper.step(&mut equations, &self.pattern, self.length);
            equations.result?;
            self.length = length.map_err(|error| format!("its equations cannot be integrated: {error}"))?;
        }
        (self.end_time, self.end) = match self.time + self.length {
            end_time if end_time < event_time && self.length < event_time - self.time => {
                (end_time, StepEnd::Regular)
            }
            _ => (event_time, StepEnd::TimeEvent),
        };
        if self.is_positive.is_empty() || !self.has_crossed(instance, self.length)? {
            return Ok(());
        }
        // Bisection keeps `end` past the crossing, so that the FMU sees the changed sign at the event.
        let (mut start, mut end) = (0.0, self.length);
        while end - start > CROSSING_RESOLUTION * self.length {
            let middle = start.midpoint(end);
            *(if self.has_crossed(instance, middle)? { &mut end } else { &mut start }) = middle;
        }
        (self.length, self.end_time, self.end) =
            (end, self.end_time.min(self.time + end), StepEnd::StateEvent);
        Ok(())
    }

    fn has_crossed(&self, instance: &Instance, offset: f64) -> Result<bool> {
        instance.set_point(self.end_time.min(self.time + offset), &self.interpolate_states(offset))?;
        Ok(self.read_signs(instance)? != self.is_positive)
    }

    fn read_signs(&self, instance: &Instance) -> Result<Vec<bool>> {
        let mut indicators = vec![0.0; self.is_positive.len()];
        instance.get_indicators(&mut indicators)?;
        Ok(indicators.iter().map(|&indicator| indicator > 0.0).collect())
    }

    fn interpolate_states(&self, offset: f64) -> Vec<f64> {
        let interpolate =
            |index| if offset == 0.0 { self.states[index] } else { self.stepper.interpolate(index, offset) };
        Vec::from_fn(self.states.len(), interpolate)
    }
}

/// Returns the sparsity of the Jacobian, or `None` if it has too many entries.
fn create_pattern(configuration: &Configuration, state_count: usize) -> Option<Pattern> {
    // If the counts differ, some states are arrays, whose elements the description does not distinguish.
    let declared = Some(&configuration.fmu.description.derivatives).filter(|rows| rows.len() == state_count);
    let mut entries = Vec::new();
    for row in 0..state_count {
        match declared.and_then(|rows| rows[row].as_ref()) {
            Some(columns) => entries.extend(columns.iter().map(|&column| (row, column))),
            None => entries.extend((0..state_count).map(|column| (row, column))),
        }
        if entries.len() > MAX_JACOBIAN_ENTRIES {
            return None;
        }
    }
    Some(Pattern::new(vec![false; state_count], entries))
}
