//! Evaluates the comparisons in a formula, and predicts when the first of them changes.

use super::jet::Terms;
use super::{Jet, MAX_SERIES_TERMS, Register};
use crate::ode::polynomial::{self, Cubic, approximate_root, bound_change, find_extrema, find_first_exit};

/// Roots that are closer than this, a thousandth of a tick, are simultaneous.
pub(crate) const TIME_EPSILON: f64 = 1e-12;

/// The rounding error of a computed value, relative to the magnitude of its operands.
pub(super) const ROUNDING_ERROR: f64 = 8.0 * f64::EPSILON;

/// Limits for `ZeroCrossing::is_ill_conditioned`: on the time to a root, on its condition number, and on the rounding error of
/// a difference that is tangent to zero.
const MIN_REFINED_DELAY: f64 = 1e-9;
const MAX_ROOT_CONDITION_NUMBER: f64 = 1e3;
const MAX_TANGENCY_ERROR: f64 = 1e-3;

/// The one-sided limit in which a comparison is evaluated if its operands are equal.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Side {
    Before,
    At,
    #[default]
    After,
}

/// Treats one comparison as being at its root, although rounding leaves a nonzero difference.
#[derive(Clone, Copy, Debug, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct RootOverride {
    op: Register,
    /// The largest difference, and the largest slope, that are treated as zero.
    tolerance: [f64; 2],
}

/// The difference between the operands of a comparison, with its sign chosen so that it is positive until its next
/// root.
#[derive(Clone, Copy, Debug)]
struct ZeroCrossing {
    cubic: Cubic,
    /// The magnitude of the first term that the cubic omits.
    omitted_term: f64,
    size: f64,
    /// The magnitude of the difference that was rounded to zero.
    snapped_distance: f64,
    op: Register,
}

/// The next required evaluation of a formula.
#[derive(Clone, Copy)]
pub(crate) struct NextEvaluation {
    pub delay: f64,
    /// The comparison that has a root at that time, or `None` if the evaluation only refines a prediction.
    pub root: Option<RootOverride>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Switches {
    pub side: Side,
    /// If this is set, differences within the rounding error are treated as zero.
    pub root_override: Option<RootOverride>,
    /// Whether a comparison was at its root.
    pub is_at_root: bool,
    /// Whether a comparison was at its root with zero slope.
    pub is_tangent: bool,
    crossings: Vec<ZeroCrossing>,
}

impl Switches {
    #[inline(always)]
    pub(super) fn clear(&mut self) {
        self.crossings.clear();
        (self.is_at_root, self.is_tangent) = (false, false);
    }

    /// Returns the sign of a difference between operands of magnitude `size`, and records its zero-crossing function.
    #[inline(always)]
    pub(super) fn track_sign<const N: usize>(&mut self, op: Register, difference: &Jet, size: f64) -> f64 {
        let mut terms = difference.terms;
        let snapped_distance =
            self.root_override.map_or(0.0, |root_override| root_override.snap_to_root(op, &mut terms, size));
        let (sign, sign_after) = if terms[0] == 0.0 {
            self.get_signs_at_root(&terms[..N])
        } else {
            (terms[0].signum(), terms[0].signum())
        };
        if N > 1 {
            let cubic = std::array::from_fn(|k| if k < N { terms[k] * sign_after } else { 0.0 });
            let omitted_term = if N == MAX_SERIES_TERMS { terms[MAX_SERIES_TERMS - 1].abs() } else { 0.0 };
            self.crossings.push(ZeroCrossing { cubic, omitted_term, size: size.abs(), snapped_distance, op });
        }
        sign
    }

    /// Returns the sign on the selected side of a root, and the sign after the root.
    #[cold]
    fn get_signs_at_root(&mut self, terms: &[f64]) -> (f64, f64) {
        self.is_at_root = true;
        let Some(order) = terms.iter().position(|term| term.abs() > 0.0) else { return (0.0, 0.0) };
        self.is_tangent |= order > 1;
        let sign_after = terms[order].signum();
        match self.side {
            Side::At => (0.0, sign_after),
            Side::Before if order % 2 == 1 => (-sign_after, sign_after),
            Side::Before | Side::After => (sign_after, sign_after),
        }
    }

    /// Rounds down, and records zero-crossing functions for the two adjacent integers.
    pub(super) fn track_floor<const N: usize>(&mut self, op: Register, operand: &Jet) -> f64 {
        let nearest = operand.value().round();
        let sign = self.track_sign::<N>(op, &operand.add_offset(-nearest), nearest);
        let other = if sign < 0.0 { nearest - 1.0 } else { nearest + 1.0 };
        self.track_sign::<N>(op, &operand.add_offset(-other), other);
        nearest.min(other)
    }

    /// Returns the earliest time at which a comparison may change, or `limit` if that is less.
    #[inline(always)]
    pub fn predict_next_evaluation(&self, limit: f64) -> NextEvaluation {
        let mut first = NextEvaluation { delay: limit, root: None };
        for crossing in &self.crossings {
            let is_clear = crossing.omitted_term == 0.0
                && crossing.cubic[0] > 1.001 * bound_change(&crossing.cubic, first.delay);
            if !is_clear {
                let next = crossing.predict_next_evaluation(self.root_override.is_some());
                first = if next.delay < first.delay { next } else { first };
            }
        }
        first
    }
}

impl RootOverride {
    /// Sets a difference to zero if it is within the rounding error, and returns its former magnitude.
    #[inline(always)]
    fn snap_to_root(self, op: Register, terms: &mut Terms, size: f64) -> f64 {
        let tolerance = if self.op == op { self.tolerance } else { [0.0; 2] };
        let drift = if terms[1].is_finite() { terms[1].abs() * TIME_EPSILON } else { 0.0 };
        let distance = terms[0].abs();
        if !(distance <= tolerance[0] + ROUNDING_ERROR * size.abs() + drift && distance.is_finite()) {
            return 0.0;
        }
        terms[0] = 0.0;
        if terms[1].abs() <= tolerance[1] {
            terms[1] = 0.0;
        }
        distance
    }
}

impl ZeroCrossing {
    fn predict_next_evaluation(&self, is_event_condition: bool) -> NextEvaluation {
        if !(self.cubic.iter().sum::<f64>() + self.omitted_term).is_finite() {
            // A root function has no series at zero, but has one after a minimal step.
            return NextEvaluation {
                delay: if self.cubic[0].is_finite() { TIME_EPSILON } else { f64::INFINITY },
                root: None,
            };
        }
        let tangency = self.find_tangency();
        let delay =
            tangency.unwrap_or_else(|| find_first_exit(&self.cubic, 0.0, f64::INFINITY, f64::EPSILON));
        let is_exact = delay < f64::INFINITY
            && self.omitted_term * (delay * delay) * (delay * delay) <= self.get_rounding_error(delay);
        if self.omitted_term == 0.0 || is_exact {
            if self.is_ill_conditioned(delay, tangency.is_some(), is_event_condition) {
                return NextEvaluation { delay: 0.99 * delay, root: None };
            }
            let tolerance = 4.0 * self.get_rounding_error(delay);
            let slope_tolerance = if tangency.is_some() { 4.0 * tolerance / delay } else { 0.0 };
            return NextEvaluation {
                delay,
                root: Some(RootOverride {
                    op: self.op,
                    tolerance: [tolerance + self.snapped_distance, slope_tolerance],
                }),
            };
        }
        // The series is used only while its error is small relative to the remaining distance.
        let distance =
            self.cubic[0].max(self.get_rounding_error(0.0)).max(bound_change(&self.cubic, TIME_EPSILON));
        let valid_delay =
            approximate_root(0.002 * distance / self.omitted_term.max(self.estimate_omitted_term()), 4);
        let approach_delay = find_first_exit(&self.cubic, 0.02 * self.cubic[0], f64::INFINITY, 1e-4);
        NextEvaluation { delay: valid_delay.min(approach_delay).max(TIME_EPSILON), root: None }
    }

    /// Returns whether the cubic's terms cancel at a root so much that it must be recomputed from a closer point. That
    /// is the case for a narrow, distant window such as `((t - 1e6) / 1e-3)^2 < 1`, which may also be mistaken for a tangency.
    fn is_ill_conditioned(&self, root: f64, is_tangency: bool, is_event_condition: bool) -> bool {
        if !(MIN_REFINED_DELAY..f64::INFINITY).contains(&root) {
            return false;
        }
        if is_tangency {
            // Recomputing a true tangency would discard the rounding error that lets it count as one.
            return !is_event_condition || self.get_rounding_error(root) > MAX_TANGENCY_ERROR;
        }
        let [_, slope, ..] = polynomial::shift_origin(&self.cubic, root, 4);
        bound_change(&self.cubic, root) > MAX_ROOT_CONDITION_NUMBER * slope.abs() * root
    }

    /// Extrapolates the omitted term from the others, because the term itself may be crossing zero.
    fn estimate_omitted_term(&self) -> f64 {
        let [_, first, second, third] = self.cubic.map(f64::abs);
        0.25 * third * (third / second).min((third / first).sqrt())
    }

    /// Returns the time of a minimum that is zero within the rounding error. Root finding would return no root or two.
    fn find_tangency(&self) -> Option<f64> {
        let is_minimum = |t: f64| t > 0.0 && t.is_finite() && self.cubic[2] + 3.0 * self.cubic[3] * t > 0.0;
        let minimum_time = find_extrema(&self.cubic)?.into_iter().find(|&t| is_minimum(t))?;
        let is_tangency = polynomial::evaluate_cubic(&self.cubic, minimum_time).abs()
            <= self.get_rounding_error(minimum_time);
        is_tangency.then_some(minimum_time)
    }

    fn get_rounding_error(&self, t: f64) -> f64 {
        ROUNDING_ERROR * (self.size + self.cubic[0] + bound_change(&self.cubic, t))
    }
}
