//! The choice of `q` in the linearly implicit methods.
//!
//! Near the current `q`, a state satisfies `x' = a q + u(t)`. The gap `x − q` then determines both polynomials, subject
//! to one constraint: its highest coefficient equals that of `x`. A stiff state satisfies it with a constant gap, and
//! follows its equilibrium without steps. Any other state gets a Chebyshev polynomial as its gap, which maximizes the
//! time for which the gap stays within one quantum.
//!
//! `x` itself never jumps, so the error bound of the explicit methods holds, and linear invariants are kept.

use super::state::State;
use crate::ode::polynomial::{Cubic, find_increasing_root};

/// The gap over one step of length 1, for each order.
const CHEBYSHEV_GAPS: [Cubic; 3] = [[-1.0, 2.0, 0.0, 0.0], [1.0, -8.0, 8.0, 0.0], [-1.0, 18.0, -48.0, 32.0]];

/// The amplitude of a planned gap, as a fraction of the quantum. The remainder is a margin for linearization errors.
pub(super) const PLANNED_GAP_FRACTION: f64 = 0.7;

/// The maximum distance from the equilibrium, in quanta, from which one step can reach it.
pub(super) const MAX_APPROACH_QUANTA: f64 = 1.9;

/// One state, or one mode of a pair, at the instant of a step.
#[derive(Clone, Copy)]
pub(super) struct Mode {
    /// The trajectory, which follows from `q`.
    pub x: Cubic,
    pub q: Cubic,
    /// The partial derivative of `x'` with respect to `q`.
    pub a: f64,
    pub quantum: f64,
}

impl State {
    #[inline(always)]
    pub fn get_mode<const N: usize>(&self) -> Mode {
        Mode { x: self.x, q: self.q_at::<N>(self.x_origin), a: self.partial, quantum: self.quantum }
    }

    #[inline(always)]
    pub fn apply_mode(&mut self, mode: &Mode) {
        (self.x, self.q, self.q_origin) = (mode.x, mode.q, self.x_origin);
    }
}

impl Mode {
    /// Chooses a new `q`, and returns whether it is the equilibrium.
    #[inline(always)]
    pub fn choose_q<const N: usize>(&mut self) -> bool {
        let (leading_coefficient, weights) =
            (self.get_leading_coefficient::<N>(), self.get_gap_weights::<N>());
        let one_quantum = self.quantum * weights[0].abs();
        if leading_coefficient == 0.0 {
            self.set_gap::<N>(&[0.0; 4]);
        } else if leading_coefficient.abs() <= PLANNED_GAP_FRACTION * one_quantum {
            self.set_equilibrium::<N>(leading_coefficient / weights[0]);
            return true;
        } else if leading_coefficient.abs() <= MAX_APPROACH_QUANTA * one_quantum {
            self.approach_equilibrium::<N>(leading_coefficient / weights[0]);
        } else {
            self.set_gap::<N>(&get_chebyshev_gap::<N>(
                &weights,
                leading_coefficient,
                PLANNED_GAP_FRACTION * self.quantum,
            ));
        }
        false
    }

    /// Returns the signed distance of `x` from its equilibrium.
    pub fn get_equilibrium_distance<const N: usize>(&self) -> f64 {
        self.get_leading_coefficient::<N>() / self.get_gap_weights::<N>()[0]
    }

    /// Sets `q` one quantum from the equilibrium, so that `x` reaches the equilibrium at its next step. A Chebyshev gap
    /// would overshoot in every step.
    pub fn approach_equilibrium<const N: usize>(&mut self, distance: f64) {
        self.set_equilibrium::<N>(distance);
        let offset = self.quantum.copysign(distance);
        self.q[0] += offset;
        self.x[1] += self.a * offset;
    }

    /// Sets `q` to the equilibrium. The recurrence from the constant term multiplies rounding errors by `a` at each
    /// coefficient, so a fast state uses the recurrence from the highest term.
    #[inline(always)]
    fn set_equilibrium<const N: usize>(&mut self, distance: f64) {
        if self.a > -100.0 {
            return self.set_gap::<N>(&[distance, 0.0, 0.0, 0.0]);
        }
        let (mut target, reciprocal) = (0.0, self.a.recip());
        for k in (1..N).rev() {
            self.q[k - 1] += (target - self.x[k]) * k as f64 * reciprocal;
            self.x[k] = target;
            target = self.q[k - 1];
        }
    }

    #[inline(always)]
    pub fn set_gap<const N: usize>(&mut self, gap: &Cubic) {
        self.x = self.get_trajectory_for_gap::<N>(gap);
        self.q = std::array::from_fn(|k| if k < N - 1 { self.x[k] - gap[k] } else { 0.0 });
    }

    /// Returns the trajectory that results if `x − q` equals `gap`.
    #[inline(always)]
    fn get_trajectory_for_gap<const N: usize>(&self, gap: &Cubic) -> Cubic {
        let mut x = self.x;
        for k in 1..N {
            x[k] += self.a * (x[k - 1] - gap[k - 1] - self.q[k - 1]) * (k as f64).recip();
        }
        x
    }

    /// Returns the highest coefficient of `x` for a gap of zero.
    #[inline(always)]
    fn get_leading_coefficient<const N: usize>(&self) -> f64 {
        self.get_trajectory_for_gap::<N>(&[0.0; 4])[N - 1]
    }

    /// Returns the sensitivity of that coefficient to each coefficient of the gap. A positive `a` is treated as zero.
    #[inline(always)]
    fn get_gap_weights<const N: usize>(&self) -> Cubic {
        let mut weights = [0.0; 4];
        weights[N - 1] = 1.0;
        for k in (1..N).rev() {
            weights[k - 1] = weights[k] * self.a.min(0.0) * (k as f64).recip();
        }
        weights
    }
}

/// Returns the Chebyshev gap of amplitude `width` that satisfies the constraint, which is a polynomial in the
/// reciprocal of the step length.
#[inline(always)]
fn get_chebyshev_gap<const N: usize>(weights: &Cubic, leading_coefficient: f64, width: f64) -> Cubic {
    let shape = &CHEBYSHEV_GAPS[N - 2];
    let mut condition: Cubic = std::array::from_fn(|k| shape[k] * weights[k]);
    condition[0] -= leading_coefficient.abs() / width;
    let rate = find_increasing_root(&condition, 1e-4);
    let mut scale = width.copysign(leading_coefficient);
    shape.map(|coefficient| {
        let term = coefficient * scale;
        scale *= rate;
        term
    })
}
