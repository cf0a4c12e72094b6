//! Classic integration methods, with adaptive steps and dense output.
//!
//! A [`Stepper`] has no clock: each time is an offset from the start of the current step. Its arithmetic is the same on
//! every platform, and it is plain data, so a clone or a deserialized copy continues bit for bit.
//!
//! ```
//! use imminent_continuous::integrator::{Pattern, Problem, Scheme, Stepper};
//!
//! struct Decay;
//!
//! impl Problem for Decay {
//!     fn evaluate(&mut self, _offset: f64, state: &[f64], derivative: &mut [f64]) {
//!         derivative[0] = -state[0];
//!     }
//!
//!     fn compute_tolerances(&mut self, _step: f64, _start: &[f64], _end: &[f64], tolerances: &mut [f64]) {
//!         tolerances.fill(1e-9);
//!     }
//! }
//!
//! let (pattern, mut stepper, mut time) = (Pattern::dense(1), Stepper::new(Scheme::Auto), 0.0);
//! stepper.restart(&[&[1.0], &[-1.0]]);
//! while time + stepper.step(&mut Decay, &pattern, f64::INFINITY)? < 2.0 {
//!     time += stepper.get_step();
//! }
//! assert!((stepper.interpolate(0, 2.0 - time) - (-2_f64).exp()).abs() < 1e-8);
//! # Ok::<(), imminent_continuous::integrator::StepError>(())
//! ```

mod bdf;
mod control;
mod factors;
mod pattern;
mod problem;
mod tsit45;

use serde::{Deserialize, Serialize};

use self::bdf::Bdf;
pub use self::control::{MIN_STEP, StepError};
pub(crate) use self::factors::Factors;
pub use self::pattern::{MAX_FACTOR_ENTRIES, Pattern};
pub use self::problem::Problem;
use self::tsit45::Tsit45;

/// The coefficients of a polynomial in time, in order of increasing degree.
pub type Polynomial = [f64; 6];

const INITIAL_STEP: f64 = 1e-3;

/// The method of a [`Stepper`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Scheme {
    /// The explicit Runge-Kutta pair of orders 5 and 4 by Tsitouras.
    Tsit45,
    /// Backward differentiation formulas of orders 1 to 5, for stiff systems and algebraic equations.
    Bdf,
    /// `Tsit45` until stability rather than accuracy limits its steps, and then `Bdf`.
    Auto,
}

/// The state of an integration, with the dense output of its latest step.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stepper {
    /// `Auto` becomes `Bdf` when the system turns out to be stiff.
    scheme: Scheme,
    explicit: Tsit45,
    implicit: Bdf,
    step: f64,
    proposed_step: f64,
}

impl Stepper {
    /// Creates a stepper. Call [`restart`](Self::restart) before the first step.
    pub fn new(scheme: Scheme) -> Stepper {
        let (explicit, implicit) = Default::default();
        Stepper { scheme, explicit, implicit, step: 0.0, proposed_step: INITIAL_STEP }
    }

    /// Discards the history, as a discontinuity requires. `series` has two to four Taylor coefficients of the solution:
    /// the state, its derivative, half its second derivative, and a sixth of its third. More make `Bdf` start faster.
    pub fn restart(&mut self, series: &[&[f64]]) {
        if self.is_implicit() {
            self.implicit.restart(series);
        } else {
            self.explicit.restart(series[0], series[1]);
        }
        self.step = 0.0;
    }

    /// Takes one step of at most `max_step` from the end of the previous one, and returns its length.
    ///
    /// # Errors
    ///
    /// Returns a [`StepError`] if no step of at least [`MIN_STEP`] meets the tolerances with finite values. The dense
    /// output is then invalid until a restart, and [`get_state`](Self::get_state) is the state from before the call.
    pub fn step(
        &mut self,
        problem: &mut impl Problem,
        pattern: &Pattern,
        max_step: f64,
    ) -> Result<f64, StepError> {
        if self.scheme == Scheme::Auto && self.explicit.is_stiff() && pattern.can_be_factored() {
            let explicit = std::mem::take(&mut self.explicit);
            self.implicit.restart(&[explicit.get_state(), explicit.get_derivative()]);
            self.scheme = Scheme::Bdf;
        }
        let step = self.proposed_step.min(max_step).max(MIN_STEP);
        (self.step, self.proposed_step) = (0.0, MIN_STEP);
        (self.step, self.proposed_step) = if self.is_implicit() {
            self.implicit.step(problem, pattern, step)?
        } else {
            self.explicit.step(problem, step)?
        };
        Ok(self.step)
    }

    /// Returns whether the latest step or restart used `Bdf`.
    pub fn is_implicit(&self) -> bool {
        self.scheme == Scheme::Bdf
    }

    /// Returns the length of the latest step, which is 0 after a restart.
    pub fn get_step(&self) -> f64 {
        self.step
    }

    /// Returns the length that the next step tries first, unless its `max_step` is less.
    pub fn get_proposed_step(&self) -> f64 {
        self.proposed_step
    }

    /// Returns the state at the end of the latest step.
    pub fn get_state(&self) -> &[f64] {
        if self.is_implicit() { self.implicit.get_state() } else { self.explicit.get_state() }
    }

    /// Returns the dense output of one state, expanded at `offset` from the start of the latest step.
    pub fn get_polynomial(&self, index: usize, offset: f64) -> Polynomial {
        let (mut terms, origin) = self.get_scaled_polynomial(index, offset);
        for low in 0..terms.len() {
            for k in (low + 1..terms.len()).rev() {
                terms[k - 1] += terms[k] * origin;
            }
        }
        let (reciprocal, mut scale) = (self.step.recip(), 1.0);
        for term in &mut terms[1..] {
            scale *= reciprocal;
            *term *= scale;
        }
        terms
    }

    /// Returns the value of one state at `offset` from the start of the latest step.
    pub fn interpolate(&self, index: usize, offset: f64) -> f64 {
        let (terms, argument) = self.get_scaled_polynomial(index, offset);
        terms.iter().rev().fold(0.0, |sum, term| sum * argument + term)
    }

    /// Returns a polynomial whose variable counts steps, and the value of that variable at `offset`.
    fn get_scaled_polynomial(&self, index: usize, offset: f64) -> (Polynomial, f64) {
        if self.is_implicit() {
            (self.implicit.get_polynomial(index), offset / self.step - 1.0)
        } else {
            (self.explicit.get_polynomial(index, self.step), offset / self.step)
        }
    }
}
