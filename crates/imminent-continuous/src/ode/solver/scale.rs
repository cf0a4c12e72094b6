//! The default lower bound on each state's quantum.
//!
//! A purely relative quantum gives the right magnitude at any scale, but it vanishes at zero. The bound is the largest
//! of the following terms. Each is derived from the state's own trajectory, so the steps do not depend on its unit.
//!
//! - A fraction of the error that the quantization of other states causes in it.
//! - The error that rounding in its derivative causes in one step.
//! - While it chatters at a switch, its earlier quantum.
//! - At the first order, enough to cross zero and to leave it in a bounded number of steps.
//! - With a loose tolerance, a fraction of its peak, while its own damping removes the error that this allows.
//! - For an array element that starts at zero, a negligible fraction of the array's magnitude.

use super::CompensatedTime;
use super::compensated_time::TICK;
use super::state::State;
use crate::ode::polynomial::evaluate_cubic;
use crate::ode::system::{Accuracy, DEFAULT_TOLERANCE, MIN_QUANTUM, System};

/// The fraction of the measured quantization noise that the quantum may take, and its decay in each step once
/// the next sample is overdue.
const NOISE_FRACTION: f64 = 0.1;
const NOISE_DECAY: f64 = 0.8;

/// The rounding error of a derivative is estimated once in this many steps, and in every step while it is the bound.
const ROUNDING_CHECK_INTERVAL: u8 = 128;

/// In a chain or on a grid, every element leaves zero at once, and far elements grow through hundreds of decades.
/// They are resolved from this fraction of the array's largest magnitude.
pub(super) const NEGLIGIBLE_FRACTION: f64 = 1e-30;

/// A damped state has the quantum of `PEAK_FRACTION` of its peak, until it falls below `MIN_DAMPED_FRACTION` of that
/// peak. The quantum is at most `MAX_DAMPED_QUANTUM` of the state itself.
const PEAK_FRACTION: f64 = 0.25;
const MIN_DAMPED_FRACTION: f64 = 1e-4;
const MAX_DAMPED_QUANTUM: f64 = 0.25;

/// The first order takes `1 / tolerance` steps for each factor of e, which is too many for hundreds of decades. It
/// uses the square root of the tolerance below `TAIL_END_MAGNITUDE`, and while a state that has come from below
/// `TAIL_START_MAGNITUDE` grows faster than the power `TAIL_GROWTH_EXPONENT` of the time since.
const TAIL_START_MAGNITUDE: f64 = 1e-100;
const TAIL_END_MAGNITUDE: f64 = 1e-30;
const TAIL_GROWTH_EXPONENT: f64 = 80.0;

/// A state that a switch reads chatters if its slope reverses in this fraction of its longest monotonic interval.
const CHATTER_INTERVAL_FRACTION: f64 = 1e-3;

/// Any state chatters if its slope reverses within this time. It is also the shortest step that chatter may cause.
const MIN_REVERSAL_INTERVAL: f64 = 2.0 * TICK;

/// A hold starts after this many consecutive rapid reversals, and ends after this many steps without a reversal.
const REVERSALS_TO_HOLD: u8 = 3;
const STEPS_TO_RELEASE: u8 = 8;

/// The scale estimates of all states. It is empty if `absolute` is set.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub(super) struct Scales {
    states: Vec<Scale>,
    /// The largest magnitude so far of each scalar state and each array.
    peaks: Vec<f64>,
    /// The bound on a damped state's relative quantum. It equals the tolerance at the default tolerance.
    max_damped_quantum: f64,
    absolute: f64,
}

#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
struct Scale {
    min_quantum: f64,
    /// The quantization noise, and its last two samples. A single large sample is a discontinuity, and is ignored.
    noise: f64,
    noise_samples: [f64; 2],
    noise_sample_time: f64,
    noise_expiry_time: f64,
    /// The rounding error of the derivative, and the number of steps since it was estimated.
    rounding_error: f64,
    rounding_error_age: u8,
    /// The largest magnitudes of the state and of its slope since the slope last fell by half.
    recent_magnitude: f64,
    recent_slope: f64,
    /// A moving average of the magnitude of the slope, which is noisy in a stiff state.
    mean_slope: f64,
    /// When the state last was below `TAIL_START_MAGNITUDE`, if it is still in the tail of a pulse.
    tail_start_time: Option<f64>,
    peak_index: u32,
    /// Whether it is an element of an array, and starts at zero.
    has_array_floor: bool,
    /// Whether no other state feeds back into it, so that `State::partial` is an eigenvalue of the system.
    is_feedforward: bool,
    chatter: ChatterDetector,
}

/// Detects that a state is held at a switch, from rapid reversals of its slope.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
struct ChatterDetector {
    is_read_by_switch: bool,
    rapid_reversal_count: u8,
    steps_since_reversal: u8,
    last_slope: f64,
    last_reversal: CompensatedTime,
    max_interval: f64,
    /// The time of the last reversal that was not rapid, and whether the state has changed sign since.
    arrival_time: f64,
    has_changed_sign: bool,
    /// The largest magnitude of the state so far.
    peak: f64,
    hold_quantum: f64,
}

impl Scales {
    pub fn new(system: &System, states: &[State]) -> Scales {
        if let Some(absolute) = system.accuracy.absolute {
            return Scales { absolute, ..Scales::default() };
        }
        let tolerance = system.accuracy.relative;
        let tolerance_ratio = tolerance / DEFAULT_TOLERANCE;
        let max_damped_quantum = MAX_DAMPED_QUANTUM.min(tolerance * tolerance_ratio * tolerance_ratio);
        let mut scales = Scales { absolute: MIN_QUANTUM, max_damped_quantum, ..Scales::default() };
        for group in system.variables.symbols.iter().filter(|group| group.first < system.state_count()) {
            let elements = &states[group.first..][..group.count.unwrap_or(1)];
            let peak_index = scales.peaks.len() as u32;
            scales.peaks.push(elements.iter().fold(0.0, |peak, element| element.x[0].abs().max(peak)));
            scales.states.extend(elements.iter().map(|element| Scale {
                min_quantum: MIN_QUANTUM,
                peak_index,
                has_array_floor: elements.len() > 1 && element.x[0] == 0.0,
                ..Scale::default()
            }));
        }
        system
            .find_feedforward_states()
            .into_iter()
            .for_each(|state| scales.states[state].is_feedforward = true);
        for program in system.derivatives.iter().flatten() {
            for variable in system.programs.get_switch_inputs(program) {
                if let Some(scale) = scales.states.get_mut(variable) {
                    scale.chatter.is_read_by_switch = true;
                }
            }
        }
        scales
    }

    #[inline(always)]
    pub fn get_min_quantum(&self, index: usize) -> f64 {
        self.states.get(index).map_or(self.absolute, |scale| scale.min_quantum)
    }

    /// Records that a step of another state has changed the slope of `state` by `slope_change`.
    #[inline(always)]
    pub fn record_noise(&mut self, index: usize, state: &State, slope_change: f64, now: f64) {
        if let Some(scale) = self.states.get_mut(index) {
            let interval = now - std::mem::replace(&mut scale.noise_sample_time, now);
            let error = slope_change.abs() * state.get_error_lifetime(interval);
            let [last, older] = scale.noise_samples;
            scale.noise = error.min(last.max(older)).max(last.min(older));
            scale.noise_samples = [error, last];
            scale.noise_expiry_time = scale.noise_expiry_time.max(now + 4.0 * interval);
        }
    }

    /// Returns whether `set_rounding_error` must be called before the state's next step.
    #[inline(always)]
    pub fn is_rounding_error_stale(&self, index: usize) -> bool {
        self.states.get(index).is_some_and(|scale| scale.rounding_error_age == ROUNDING_CHECK_INTERVAL)
    }

    pub fn set_rounding_error(&mut self, index: usize, error: f64) {
        (self.states[index].rounding_error, self.states[index].rounding_error_age) = (error, 0);
    }

    /// Discards the bound of a state that an event has set. Its next step computes a new one.
    pub fn record_jump(&mut self, index: usize) {
        if let Some(scale) = self.states.get_mut(index) {
            (scale.min_quantum, scale.noise, scale.noise_samples) = (MIN_QUANTUM, 0.0, [0.0; 2]);
        }
    }

    /// Computes the bound for the step that `state` is about to take at `now`.
    #[inline(always)]
    pub fn record_step<const N: usize>(
        &mut self,
        index: usize,
        state: &State,
        now: CompensatedTime,
        accuracy: &Accuracy,
    ) {
        let Some(scale) = self.states.get_mut(index) else { return };
        let [current, slope, ..] = state.x_at::<N>(now);
        let mut min_quantum = MIN_QUANTUM.max(NOISE_FRACTION * scale.noise);
        if now.as_f64() > scale.noise_expiry_time {
            scale.noise *= NOISE_DECAY;
        }

        let (magnitude, peak) = (current.abs(), &mut self.peaks[scale.peak_index as usize]);
        *peak = peak.max(magnitude);
        if scale.has_array_floor {
            min_quantum = min_quantum.max(accuracy.relative * NEGLIGIBLE_FRACTION * *peak);
        }
        // A free decay keeps its relative errors. Growth dilutes them, and a stiff equilibrium removes them.
        let is_growing = (current > 0.0) == (slope > 0.0);
        let is_damped = state.partial < 0.0 && (is_growing || -state.partial * magnitude > 2.0 * slope.abs());
        if scale.is_feedforward && is_damped && magnitude > MIN_DAMPED_FRACTION * *peak {
            let peak_quantum = accuracy.relative * PEAK_FRACTION * *peak;
            min_quantum = min_quantum.max(peak_quantum.min(self.max_damped_quantum * magnitude));
        }

        let step_duration = now.duration_since(state.q_origin);
        scale.rounding_error_age += 1;
        if scale.rounding_error > 0.0 {
            let rounding_quantum =
                NOISE_FRACTION * scale.rounding_error * state.get_error_lifetime(step_duration);
            if rounding_quantum > min_quantum.max(accuracy.relative * magnitude) {
                (min_quantum, scale.rounding_error_age) = (rounding_quantum, ROUNDING_CHECK_INTERVAL);
            } else {
                scale.rounding_error = 0.0;
            }
        }

        min_quantum =
            min_quantum.max(scale.chatter.record_step(state, [current, slope], now, accuracy.relative));

        if N == 2 {
            scale.mean_slope += (slope.abs() - scale.mean_slope) * accuracy.relative.sqrt();
            if scale.mean_slope < 0.5 * scale.recent_slope {
                (scale.recent_magnitude, scale.recent_slope) = (0.0, 0.0);
            }
            scale.recent_magnitude = scale.recent_magnitude.max(magnitude);
            scale.recent_slope = scale.recent_slope.max(scale.mean_slope);
            // A decay halves the slope whenever it halves the state, so this term acts only near a zero crossing.
            min_quantum = min_quantum.max(accuracy.relative * 0.25 * scale.recent_magnitude);
            if scale.is_in_far_tail(now.as_f64(), magnitude, slope.abs()) {
                min_quantum = min_quantum.max(accuracy.relative.sqrt() * magnitude);
            } else if is_growing {
                let startup_quantum = accuracy.relative.sqrt() * magnitude;
                min_quantum = min_quantum.max(startup_quantum.min(2.0 * TICK * slope.abs()));
            }
        }
        scale.min_quantum = min_quantum;
    }
}

impl Scale {
    fn is_in_far_tail(&mut self, now: f64, magnitude: f64, speed: f64) -> bool {
        if magnitude < TAIL_START_MAGNITUDE {
            self.tail_start_time = Some(now);
        }
        if magnitude < TAIL_END_MAGNITUDE {
            return true;
        }
        self.tail_start_time.take_if(|start| speed * (now - *start) < TAIL_GROWTH_EXPONENT * magnitude);
        self.tail_start_time.is_some()
    }
}

impl ChatterDetector {
    /// Returns the quantum that the state keeps while it is held, or 0 if it is not held.
    #[inline(always)]
    fn record_step(
        &mut self,
        state: &State,
        [current, slope]: [f64; 2],
        now: CompensatedTime,
        tolerance: f64,
    ) -> f64 {
        let step_duration = now.duration_since(state.q_origin);
        // A parabola takes no steps, so the peak may lie between two.
        self.peak = self.peak.max(state.q[0].abs().max(evaluate_cubic(&state.q, 0.5 * step_duration).abs()));
        let last_slope = std::mem::replace(&mut self.last_slope, slope);
        if self.rapid_reversal_count > 0 {
            let q_range = [state.q[0], evaluate_cubic(&state.q, step_duration)];
            self.has_changed_sign |= q_range.iter().any(|&q| (q < 0.0) != (current < 0.0));
        }
        if (slope < 0.0) != (last_slope < 0.0) {
            self.record_reversal(now, slope.abs().min(last_slope.abs()), tolerance);
        } else if self.rapid_reversal_count < REVERSALS_TO_HOLD {
            return 0.0;
        } else if self.steps_since_reversal == STEPS_TO_RELEASE {
            self.rapid_reversal_count = 0;
        } else {
            self.steps_since_reversal += 1;
        }
        if self.rapid_reversal_count == REVERSALS_TO_HOLD { self.hold_quantum } else { 0.0 }
    }

    /// `speed` is the smaller of the slopes on the two sides of the reversal.
    fn record_reversal(&mut self, now: CompensatedTime, speed: f64, tolerance: f64) {
        let interval = now.duration_since(std::mem::replace(&mut self.last_reversal, now));
        self.max_interval = self.max_interval.max(interval);
        self.steps_since_reversal = 0;
        if self.rapid_reversal_count < REVERSALS_TO_HOLD {
            let is_rapid = interval < MIN_REVERSAL_INTERVAL
                || (self.is_read_by_switch && interval < CHATTER_INTERVAL_FRACTION * self.max_interval);
            if !is_rapid {
                (self.arrival_time, self.has_changed_sign) = (now.as_f64(), false);
            }
            self.rapid_reversal_count = if is_rapid { self.rapid_reversal_count + 1 } else { 0 };
            if self.rapid_reversal_count < REVERSALS_TO_HOLD {
                return;
            }
        }
        // At any other level than zero, the relative quantum does not shrink.
        if self.has_changed_sign || (interval < MIN_REVERSAL_INTERVAL && !self.is_read_by_switch) {
            self.hold_quantum = self.hold_quantum.max(tolerance * self.peak);
        }
        if self.is_read_by_switch {
            // A state that is held from the start has no earlier quantum, and one that barely moved has a tiny one.
            // Steps in proportion to the duration of the hold make its cost logarithmic in that duration.
            let has_moved = self.peak > 8.0 * self.hold_quantum.max(speed * MIN_REVERSAL_INTERVAL);
            let hold_duration = now.as_f64() - self.arrival_time;
            let min_step = if has_moved {
                tolerance.min(DEFAULT_TOLERANCE) * hold_duration / 8.0
            } else {
                (tolerance * (hold_duration / 2.0).max(1.0)).min(tolerance.sqrt() * hold_duration)
            };
            self.hold_quantum = self.hold_quantum.max(speed * min_step.max(2.0 * MIN_REVERSAL_INTERVAL));
        }
    }
}
