//! The error norm and the limits of step size control.

/// The shortest step, which is a millionth of a tick.
pub const MIN_STEP: f64 = 1e-15;

/// A step of this length passes the end of any simulation.
pub(super) const MAX_STEP: f64 = 1e11;

/// The bounds on the ratio of one step to the previous attempt.
pub(super) const MIN_STEP_RATIO: f64 = 0.1;
pub(super) const MAX_STEP_RATIO: f64 = 10.0;

/// No step of at least [`MIN_STEP`] meets the tolerances.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the state with index {index} needs a step below {MIN_STEP:e}")]
pub struct StepError {
    /// The state with the largest error in the last attempt.
    pub index: usize,
}

/// The largest ratio of an error to its tolerance. A root mean square would hide an error in a large, quiet system.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct ErrorNorm {
    /// Infinity if any error is NaN.
    pub value: f64,
    pub index: usize,
}

impl ErrorNorm {
    #[inline]
    pub fn measure(errors: impl Iterator<Item = f64>, tolerances: &[f64]) -> ErrorNorm {
        let mut norm = ErrorNorm::default();
        for (index, (error, tolerance)) in errors.zip(tolerances).enumerate() {
            if !error.is_finite() || !tolerance.is_finite() {
                return ErrorNorm { value: f64::INFINITY, index };
            }
            if error.abs() > norm.value * tolerance {
                norm = ErrorNorm { value: error.abs() / tolerance, index };
            }
        }
        norm
    }

    /// Returns the ratio by which a step may change, if this error is proportional to its power `exponent`.
    pub fn get_step_ratio(self, exponent: usize, safety_factor: f64) -> f64 {
        let ratio = safety_factor * libm::exp2(-libm::log2(self.value) / exponent as f64);
        ratio.clamp(MIN_STEP_RATIO, MAX_STEP_RATIO)
    }

    /// Returns the length of the attempt after a rejected `step`.
    pub fn shorten_step(self, step: f64, ratio: f64) -> Result<f64, StepError> {
        if step > MIN_STEP { Ok(MIN_STEP.max(step * ratio)) } else { Err(StepError { index: self.index }) }
    }
}
