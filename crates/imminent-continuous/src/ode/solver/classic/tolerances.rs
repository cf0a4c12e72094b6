//! The local error that each state may have in a step.
//!
//! Without `absolute`, it is relative to the state's magnitude, or to its range so far if that is less, so that neither
//! a unit nor an offset changes the accuracy. It is never less than what rounding errors make measurable.

use serde::{Deserialize, Serialize};

use super::problem::Evaluator;
use crate::integrator::Factors;
use crate::ode::solver::compensated_time::TICK;
use crate::ode::solver::scale::NEGLIGIBLE_FRACTION;
use crate::ode::system::{Accuracy, MIN_QUANTUM, System};

/// The range of a state counts as at least this fraction of its magnitude.
const MIN_RANGE_FRACTION: f64 = 1e-6;

/// The error estimates amplify rounding errors, and the steps aim at a small part of the tolerance.
const MIN_RELATIVE_TOLERANCE: f64 = 256.0 * f64::EPSILON;

/// The rounding errors are estimated once in this many steps.
const ESTIMATE_INTERVAL: u8 = 8;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct ErrorScales {
    rows: Vec<ErrorScale>,
    steps_since_estimate: u8,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct ErrorScale {
    /// The extremes of the state so far.
    min: f64,
    max: f64,
    min_tolerance: f64,
    /// The tolerance of a state that has collapsed to zero.
    hold_tolerance: f64,
    /// The magnitude that the rounding error of the row's formula is relative to.
    sensitivity: f64,
    /// The reciprocal of the Jacobian's diagonal entry, which bounds the time over which an error accumulates.
    time_constant: f64,
}

impl ErrorScales {
    pub fn new(row_count: usize) -> ErrorScales {
        let (min, max) = (f64::INFINITY, f64::NEG_INFINITY);
        let scale = ErrorScale {
            min,
            max,
            min_tolerance: MIN_QUANTUM,
            hold_tolerance: 0.0,
            sensitivity: 0.0,
            time_constant: f64::INFINITY,
        };
        ErrorScales { rows: vec![scale; row_count], steps_since_estimate: 0 }
    }

    /// Returns the tolerance of a row, for a step between these two values.
    #[inline(always)]
    pub fn get_tolerance(&self, accuracy: &Accuracy, row: usize, step: f64, [start, end]: [f64; 2]) -> f64 {
        let (scale, magnitude) = (&self.rows[row], get_larger(start.abs(), end.abs()));
        let tolerance = match accuracy.absolute {
            Some(absolute) => get_larger(absolute, accuracy.relative * magnitude),
            None => {
                let range = get_larger(scale.max, end) - get_smaller(scale.min, end);
                accuracy.relative * get_smaller(magnitude, get_larger(range, MIN_RANGE_FRACTION * magnitude))
            }
        };
        let rounding_error =
            MIN_RELATIVE_TOLERANCE * magnitude + self.get_rounding_error(row, step, scale.sensitivity);
        tolerance + scale.min_tolerance + scale.hold_tolerance + rounding_error
    }

    /// Returns the tolerance that the rounding error of a row's formula requires.
    #[inline(always)]
    pub fn get_rounding_error(&self, row: usize, step: f64, sensitivity: f64) -> f64 {
        MIN_RELATIVE_TOLERANCE * sensitivity * get_smaller(step, self.rows[row].time_constant)
    }

    /// Gives the tolerance of its peak to each state that changes by its own magnitude within a tick. With the derivative
    /// `-cbrt(x)`, a state reaches zero at an ever higher rate, where a relative tolerance could never be met.
    pub fn hold_collapsing_states(&mut self, system: &System, values: &[f64], slopes: &[f64]) {
        for (scale, (value, slope)) in self.rows.iter_mut().zip(values.iter().zip(slopes)) {
            if system.accuracy.absolute.is_none() && slope.abs() * TICK > value.abs() {
                scale.hold_tolerance = system.accuracy.relative * scale.max.max(-scale.min);
            }
        }
    }

    pub fn get_time_constant(&self, row: usize) -> f64 {
        self.rows[row].time_constant
    }

    /// Records the state at the start of a step.
    pub fn record_state(&mut self, system: &System, evaluator: &mut Evaluator, arguments: (f64, &[f64])) {
        for (scale, &value) in self.rows.iter_mut().zip(arguments.1) {
            (scale.min, scale.max) = (get_smaller(scale.min, value), get_larger(scale.max, value));
        }
        if self.steps_since_estimate == 0 {
            self.estimate_rounding_errors(system, evaluator, arguments);
            self.bound_array_tolerances(system);
        }
        self.steps_since_estimate = (self.steps_since_estimate + 1) % ESTIMATE_INTERVAL;
    }

    /// Makes the next step estimate the rounding errors again.
    pub fn invalidate_estimates(&mut self) {
        self.steps_since_estimate = 0;
    }

    fn estimate_rounding_errors(
        &mut self,
        system: &System,
        evaluator: &mut Evaluator,
        arguments: (f64, &[f64]),
    ) {
        let diagonal = std::cell::Cell::new(0.0_f64);
        let record_entry =
            |row, column, partial| diagonal.update(|old| if row == column { partial } else { old });
        evaluator.differentiate(system, arguments, record_entry, |row, sensitivity| {
            let time_constant = diagonal.take().abs().recip().min(f64::INFINITY);
            self.rows[row] =
                ErrorScale { min_tolerance: MIN_QUANTUM, sensitivity, time_constant, ..self.rows[row] };
        });
        if !system.classic.algebraic_rows.is_empty() {
            self.bound_algebraic_tolerances(system, evaluator, arguments);
        }
    }

    /// The rounding error of a residual moves the solution of the algebraic equations, however short the step is.
    fn bound_algebraic_tolerances(
        &mut self,
        system: &System,
        evaluator: &mut Evaluator,
        arguments: (f64, &[f64]),
    ) {
        let classic = &system.classic;
        let mut jacobian = vec![0.0; classic.pattern.get_entry_count()];
        evaluator.compute_jacobian(system, arguments, &mut jacobian);
        let Some(mut factors) = Factors::new(&classic.pattern, &jacobian, 0.0) else { return };
        // Irregular weights keep the errors of symmetric equations from canceling.
        let mut errors = vec![0.0; self.rows.len()];
        for &row in &classic.algebraic_rows {
            let weight = 1.0 + (row as f64 * std::f64::consts::GOLDEN_RATIO).fract();
            errors[row] = weight * std::mem::take(&mut self.rows[row].sensitivity);
        }
        factors.solve(&mut errors);
        for &row in classic.algebraic_rows.iter().filter(|&&row| errors[row].is_finite()) {
            self.rows[row].min_tolerance += MIN_RELATIVE_TOLERANCE * errors[row].abs();
        }
    }

    /// In a chain or on a grid, far elements leave zero through hundreds of decades, which are not resolved.
    fn bound_array_tolerances(&mut self, system: &System) {
        for rows in &system.classic.arrays {
            let scales = &mut self.rows[rows.clone()];
            let peak = scales.iter().fold(0.0_f64, |peak, scale| peak.max(scale.max).max(-scale.min));
            for scale in scales.iter_mut().filter(|scale| scale.min <= 0.0 && scale.max >= 0.0) {
                scale.min_tolerance += system.accuracy.relative * NEGLIGIBLE_FRACTION * peak;
            }
        }
    }
}

/// Unlike `f64::max`, this is one instruction. It returns `b` if either is NaN.
#[inline(always)]
fn get_larger(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

#[inline(always)]
fn get_smaller(a: f64, b: f64) -> f64 {
    if a < b { a } else { b }
}
