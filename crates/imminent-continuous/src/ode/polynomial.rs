//! Evaluation and root finding for cubic polynomials in time.

/// Coefficients in order of increasing degree.
pub(crate) type Cubic = [f64; 4];

const NO_ROOT: f64 = f64::INFINITY;

#[inline(always)]
pub(crate) fn evaluate_cubic(p: &Cubic, t: f64) -> f64 {
    p[0] + t * (p[1] + t * (p[2] + t * p[3]))
}

/// Returns the same polynomial with its origin moved to `t`. Only the first `terms` coefficients may be nonzero.
#[inline(always)]
pub(crate) fn shift_origin(p: &Cubic, t: f64, terms: usize) -> Cubic {
    let mut p = *p;
    for low in 0..terms.min(4) {
        for k in (low + 1..terms.min(4)).rev() {
            p[k - 1] += p[k] * t;
        }
    }
    p
}

/// Returns an upper bound on `abs(p(s) - p(0))` for `s` from 0 to `t`.
#[inline(always)]
pub(crate) fn bound_change(p: &Cubic, t: f64) -> f64 {
    t * (p[1].abs() + t * (p[2].abs() + t * p[3].abs()))
}

/// Returns the first time at which `p` leaves the interval from `low` to `high`, with a relative `precision`. A
/// polynomial that starts on a bound and moves inward has not left it.
#[inline(always)]
pub(crate) fn find_first_exit(p: &Cubic, low: f64, high: f64, precision: f64) -> f64 {
    if p[3] != 0.0 {
        return find_cubic_exit(p, low, high, precision);
    }
    let (up, down) = (high - p[0], p[0] - low);
    // A parabola exits through the bound that it opens toward, unless it first crosses the opposite bound.
    let (slope, curvature, opening_distance, opposite_distance) =
        if p[2] >= 0.0 { (p[1], p[2], up, down) } else { (-p[1], -p[2], down, up) };
    let discriminant = slope * slope - 4.0 * curvature * opposite_distance;
    if slope < 0.0 && discriminant >= 0.0 {
        return 2.0 * opposite_distance / (discriminant.sqrt() - slope);
    }
    if opening_distance == NO_ROOT {
        return NO_ROOT;
    }
    let root = (slope * slope + 4.0 * curvature * opening_distance).sqrt();
    match (slope > 0.0, curvature > 0.0) {
        (true, _) => 2.0 * opening_distance / (slope + root),
        (false, true) => (root - slope) / (2.0 * curvature),
        (false, false) => NO_ROOT,
    }
}

/// Returns the times of the two extrema in ascending order, if they exist. One is infinite for a parabola.
#[inline(always)]
pub(crate) fn find_extrema(p: &Cubic) -> Option<[f64; 2]> {
    let discriminant = p[2] * p[2] - 3.0 * p[3] * p[1];
    (discriminant > 0.0).then(|| {
        let sum = -(p[2] + discriminant.sqrt().copysign(p[2]));
        let (near, far) = (p[1] / sum, sum / (3.0 * p[3]));
        if near < far { [near, far] } else { [far, near] }
    })
}

/// Searches the intervals on which neither slope nor curvature changes sign. Closed-form solutions suffer catastrophic
/// cancellation when the leading coefficient is small, which is common.
fn find_cubic_exit(p: &Cubic, low: f64, high: f64, precision: f64) -> f64 {
    let inflection = -p[2] / (3.0 * p[3]);
    let [first, last] = find_extrema(p).unwrap_or([inflection; 2]);
    let mut start = 0.0;
    for end in [first, inflection, last] {
        if end > start && end < NO_ROOT {
            let reached = evaluate_cubic(p, end);
            if reached > high || reached < low {
                return find_root_in_interval(
                    p,
                    if reached > high { high } else { low },
                    reached > high,
                    [start, end],
                    precision,
                );
            }
            start = end;
        }
    }
    let level = if p[3] > 0.0 { high } else { low };
    if level.is_finite() {
        find_root_in_interval(p, level, p[3] > 0.0, [start, NO_ROOT], precision)
    } else {
        NO_ROOT
    }
}

#[inline(always)]
fn find_root_in_interval(
    p: &Cubic,
    level: f64,
    is_increasing: bool,
    [start, end]: [f64; 2],
    precision: f64,
) -> f64 {
    let sign = if is_increasing { 1.0 } else { -1.0 };
    let mut piece = shift_origin(p, start, 4);
    piece[0] -= level;
    let piece = piece.map(|c| c * sign);
    if piece[0] >= 0.0 {
        return start;
    }
    let length = end - start;
    let is_concave = end < NO_ROOT && piece[2] + 1.5 * piece[3] * length < 0.0;
    // From these initial guesses Newton's method converges monotonically.
    let guess = if is_concave { 0.0 } else { bound_root(&piece).min(length) };
    start + refine_root(&piece, guess, precision).min(length).max(0.0)
}

/// Returns the positive root of a cubic whose constant term is negative and whose other coefficients are not.
#[inline(always)]
pub(crate) fn find_increasing_root(p: &Cubic, precision: f64) -> f64 {
    if p[3] == 0.0 {
        return -2.0 * p[0] / (p[1] + (p[1] * p[1] - 4.0 * p[2] * p[0]).sqrt());
    }
    refine_root(p, bound_root(p), precision)
}

/// Returns an upper bound on the root of an increasing convex cubic: the least root of any single term.
#[inline(always)]
fn bound_root(p: &Cubic) -> f64 {
    let get_single_term_root =
        |coefficient: f64| if coefficient > 0.0 { -p[0] / coefficient } else { NO_ROOT };
    let safety_factor = if p[3] < 0.0 { 1.5 } else { 1.0 };
    get_single_term_root(p[1])
        .min((safety_factor * get_single_term_root(p[2])).sqrt())
        .min(approximate_root(get_single_term_root(p[3]), 3))
}

#[inline(always)]
fn refine_root(p: &Cubic, mut t: f64, precision: f64) -> f64 {
    // At a double root, each iteration gains only one bit.
    for _ in 0..64 {
        let slope = p[1] + t * (2.0 * p[2] + t * 3.0 * p[3]);
        if slope <= 0.0 {
            break;
        }
        let correction = evaluate_cubic(p, t) / slope;
        t -= correction;
        if correction * correction <= precision * t * t {
            break;
        }
    }
    t
}

/// Approximates the `degree`-th root of a non-negative `x` from above, with an error of at most 6%.
#[inline(always)]
pub(crate) fn approximate_root(x: f64, degree: usize) -> f64 {
    const ONE: i64 = 1.0_f64.to_bits() as i64;
    // The bit pattern of a float approximates its logarithm.
    if x == NO_ROOT { x } else { f64::from_bits(((x.to_bits() as i64 - ONE) / degree as i64 + ONE) as u64) }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn generate_coefficient() -> impl Strategy<Value = f64> {
        prop_oneof![1 => Just(0.0), 6 => (-1.0..1.0, -12..6).prop_map(|(x, power): (f64, i32)| x * 10f64.powi(power))]
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 20_000, failure_persistence: None, ..Default::default() })]

        #[test]
        fn exit_is_the_first_crossing_of_a_bound(
            start in -1.0..1.0, a in generate_coefficient(), b in generate_coefficient(), c in generate_coefficient()
        ) {
            let p = [start, a, b, c];
            let exit = find_first_exit(&p, -1.0, 1.0, f64::EPSILON);
            prop_assert_eq!(exit == NO_ROOT, [a, b, c] == [0.0; 3]);
            if exit < NO_ROOT {
                prop_assert!((evaluate_cubic(&p, exit).abs() - 1.0).abs() < 1e-12);
                prop_assert!((0..200).all(|k| evaluate_cubic(&p, exit * f64::from(k) / 200.0).abs() <= 1.0));
            }
        }
    }

    #[test]
    fn a_start_on_a_bound_counts_only_when_moving_out() {
        assert_eq!(find_first_exit(&[0.0, 1.0, -1.0, 0.0], 0.0, NO_ROOT, f64::EPSILON), 1.0);
        assert_eq!(find_first_exit(&[0.0, 4.0, 0.0, -1.0], 0.0, NO_ROOT, f64::EPSILON), 2.0);
        assert_eq!(find_first_exit(&[0.0, -1.0, 0.0, 1.0], 0.0, NO_ROOT, f64::EPSILON), 0.0);
    }
}
