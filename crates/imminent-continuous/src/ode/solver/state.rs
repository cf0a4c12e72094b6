//! The two polynomials of a state.

use super::CompensatedTime;
use super::rate_limit::StepRateLimiter;
use crate::ode::polynomial::{Cubic, evaluate_cubic, find_first_exit, shift_origin};

/// The initial step limit of a non-polynomial formula.
pub(super) const INITIAL_STEP_LIMIT: f64 = 1e-3;

/// The minimum step length, which allows a state to leave zero when its quantum is purely relative.
const MIN_STEP: f64 = 1e-15;

/// The relative precision of a step length.
const STEP_PRECISION: f64 = 1e-4;

/// Whether a state takes its implicit steps together with another.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub(super) enum StiffPairing {
    Paired,
    /// The number of steps until the next search for a partner.
    Unpaired(u8),
}

/// A variable's integration state. It occupies two cache lines, and other states read only the first.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
#[repr(C, align(64))]
pub(super) struct State {
    pub q: Cubic,
    pub q_origin: CompensatedTime,
    pub quantum: f64,
    /// The partial derivative with respect to this state, which is the diagonal entry of the Jacobian.
    pub partial: f64,
    pub x: Cubic,
    pub x_origin: CompensatedTime,
    /// The first step length to try, if the derivative is not a polynomial.
    pub step_limit: f64,
    /// Whether the next update is a step, as opposed to a re-evaluation of the derivative.
    pub is_step_next: bool,
    /// Whether each new trajectory is logged for the outputs.
    pub is_observed: bool,
    pub pairing: StiffPairing,
    pub rate_limiter: StepRateLimiter,
}

impl State {
    pub fn new(value: f64) -> State {
        let (constant, start) = ([value, 0.0, 0.0, 0.0], CompensatedTime::default());
        State {
            q: constant,
            q_origin: start,
            x: constant,
            x_origin: start,
            quantum: 0.0,
            partial: 0.0,
            step_limit: INITIAL_STEP_LIMIT,
            is_step_next: false,
            is_observed: false,
            pairing: StiffPairing::Unpaired(0),
            rate_limiter: StepRateLimiter::default(),
        }
    }

    #[inline(always)]
    pub fn value(&self, at: CompensatedTime) -> f64 {
        evaluate_cubic(&self.x, at.duration_since(self.x_origin))
    }

    #[inline(always)]
    pub fn x_at<const N: usize>(&self, at: CompensatedTime) -> Cubic {
        shift_origin(&self.x, at.duration_since(self.x_origin), N)
    }

    #[inline(always)]
    pub fn q_at<const N: usize>(&self, at: CompensatedTime) -> Cubic {
        shift_origin(&self.q, at.duration_since(self.q_origin), N - 1)
    }

    /// Returns for how long an error in the derivative accumulates within `duration`, given the state's own damping.
    #[inline(always)]
    pub fn get_error_lifetime(&self, duration: f64) -> f64 {
        duration / (self.partial.abs() * duration).max(1.0)
    }

    /// Returns whether the state has grown, or decayed by its own feedback, by a significant factor since its last
    /// step. The range of `f64` bounds the number of consecutive steps for which that holds.
    #[cold]
    pub fn is_changing_magnitude(&self, now: CompensatedTime, tolerance: f64) -> bool {
        let (ratio, threshold) = (self.value(now) / self.q[0], tolerance.sqrt() / 16.0);
        let is_decaying = (0.0..1.0 - threshold).contains(&ratio)
            && -self.partial * now.duration_since(self.q_origin) > threshold;
        tolerance > 0.0 && (ratio > 1.0 + threshold || is_decaying)
    }

    /// Moves the origin of `x` to `now`, and computes the quantum for a new `q`.
    #[inline(always)]
    pub fn begin_step<const N: usize>(&mut self, now: CompensatedTime, tolerance: f64, min_quantum: f64) {
        (self.x, self.x_origin) = (self.x_at::<N>(now), now);
        self.quantum = min_quantum.max(tolerance * self.x[0].abs());
    }

    /// Sets `q` to `x` without its highest term.
    #[inline(always)]
    pub fn align_q<const N: usize>(&mut self) {
        (self.q, self.q_origin) = (self.x, self.x_origin);
        self.q[N - 1] = 0.0;
    }

    pub fn apply_jump<const N: usize>(
        &mut self,
        now: CompensatedTime,
        value: f64,
        tolerance: f64,
        min_quantum: f64,
    ) {
        (self.x, self.x_origin) = (self.x_at::<N>(now), now);
        self.x[0] = value;
        self.begin_step::<N>(now, tolerance, min_quantum);
        self.align_q::<N>();
    }

    /// Returns the time from the origin of `x` until it deviates from `q` by one quantum.
    #[inline(always)]
    pub fn get_step_delay<const N: usize>(&self) -> f64 {
        let q = self.q_at::<N>(self.x_origin);
        let gap: Cubic = std::array::from_fn(|k| if k < N { self.x[k] - q[k] } else { 0.0 });
        if gap[0].abs() > self.quantum {
            return MIN_STEP;
        }
        find_first_exit(&gap, -self.quantum, self.quantum, STEP_PRECISION).max(MIN_STEP)
    }
}
