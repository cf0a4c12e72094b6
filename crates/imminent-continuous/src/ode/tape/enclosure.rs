//! Bounds the difference between a formula and its Taylor polynomial over a whole step.
//!
//! The polynomial at the start of a step has no information about a pulse later in the step. This second pass over
//! the tape extends each register's polynomial to a Taylor model: the polynomial plus a bound on its remainder. The
//! bound is the smaller of Lagrange's, which is tight for short steps, and the distance between the polynomial and
//! the register's interval range, which is tight on the flat tail of a pulse.

use std::array::from_fn;

use imminent_formula::{Binary, Unary};

use super::interpreter::take_array;
use super::interval::Interval;
use super::jet::Terms;
use super::switches::ROUNDING_ERROR;
use super::{Jet, MAX_SERIES_TERMS, Op, Register, Tape};

/// Bounds on one register over a step in which no switch changes.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Enclosure {
    pub range: Interval,
    /// The maximum distance between the register and its Taylor polynomial.
    pub remainder: f64,
    /// The magnitude that the rounding error is relative to. It exceeds the value where summands cancel.
    summand_magnitude: f64,
    /// The Taylor coefficients, for a time variable that runs from 0 to 1 over the step.
    terms: Terms,
}

/// How a step treats the roots of `abs`, `min` and `max`.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Corners {
    /// It ends at the first root.
    Located,
    /// It may pass them, so the remainder includes the distance to the other branch.
    Enclosed,
}

/// The `k`-th Taylor coefficient of a function is at most `amplitude × weights[k - 1] / radius^k` on an interval.
struct CoefficientBound {
    amplitude: f64,
    radius: f64,
    weights: Terms,
}

const INVERSE_FACTORIALS: Terms = [1.0, 1.0 / 2.0, 1.0 / 6.0, 1.0 / 24.0, 1.0 / 120.0];
const INVERSE_INTEGERS: Terms = [1.0, 1.0 / 2.0, 1.0 / 3.0, 1.0 / 4.0, 1.0 / 5.0];

/// Fills `enclosures` for a step of length `duration`, given `jets` with `N` terms from a run of `tape` at its start.
/// Returns false if a switch may have a root in the step that its polynomial does not predict.
pub(super) fn enclose_registers<const N: usize>(
    tape: &Tape,
    mut constants: &[f64],
    jets: &[Jet],
    duration: f64,
    corners: Corners,
    enclosures: &mut Vec<Enclosure>,
) -> bool {
    let square = duration * duration;
    let powers = [1.0, duration, square, square * duration, square * square];
    let mut are_roots_predicted = true;
    let get_overshoot =
        |difference: &Enclosure| if corners == Corners::Enclosed { difference.get_overshoot() } else { 0.0 };
    enclosures.clear();
    for (op, jet) in tape.ops.iter().zip(jets) {
        let get = |register: Register| &enclosures[register as usize];
        let result = Enclosure::from_polynomial(from_fn(|k| jet.terms[k] * powers[k]));
        let mut check_switch = |difference: &Enclosure| are_roots_predicted &= difference.predicts_roots();
        let enclosure = match *op {
            Op::Load | Op::Time | Op::DiscreteUnary(..) | Op::DiscreteBinary(..) => result,
            Op::Constant => {
                take_array::<_, 1>(&mut constants);
                result
            }
            Op::Affine(a) => {
                let [k, c] = take_array(&mut constants);
                Enclosure::from_sum(&[(get(a), k)], c)
            }
            Op::AffinePair(a, b) => {
                let [k, l, c] = take_array(&mut constants);
                Enclosure::from_sum(&[(get(a), k), (get(b), l)], c)
            }
            Op::AddScaled(a, b) => {
                let [k] = take_array(&mut constants);
                Enclosure::from_sum(&[(get(a), 1.0), (get(b), k)], 0.0)
            }
            Op::Square(a) => result.bound_product::<N>(get(a), get(a), get(a).range.square()),
            Op::Multiply(a, b) => {
                result.bound_product::<N>(get(a), get(b), get(a).range.multiply(get(b).range))
            }
            Op::Divide(a, b) => result.bound_quotient::<N>(get(a), get(b)),
            Op::Power(a, b) => {
                let (base, exponent) = (get(a), get(b).terms[0]);
                let range = base.range.power(exponent);
                result.bound_function::<N>(base, range, bound_power_coefficients(base.range, range, exponent))
            }
            Op::Smooth(function, a) => {
                let range = get(a).range.apply(function);
                result.bound_function::<N>(get(a), range, bound_coefficients(function, get(a).range, range))
            }
            Op::Angle(a, b) => result.bound_angle::<N>(get(a), get(b)),
            Op::Select(condition, a, b) => *get(if get(condition).terms[0] != 0.0 { a } else { b }),
            Op::Compare(_, a, b) => {
                check_switch(&get(a).subtract(get(b)));
                result
            }
            Op::Sign(a) => {
                check_switch(get(a));
                result
            }
            Op::Floor(a) => {
                for level in [jet.value(), jet.value() + 1.0] {
                    check_switch(&Enclosure::from_sum(&[(get(a), 1.0)], -level));
                }
                result
            }
            Op::Abs(a) => {
                check_switch(get(a));
                result.tighten_bounds(get(a).range.abs(), get(a).remainder + 2.0 * get_overshoot(get(a)))
            }
            Op::Ramp(a) => {
                check_switch(get(a));
                result.tighten_bounds(
                    get(a).range.max(Interval::point(0.0)),
                    get(a).remainder + get_overshoot(get(a)),
                )
            }
            Op::Extreme(op, a, b) => {
                let (a, b) = (get(a), get(b));
                let difference = a.subtract(b);
                check_switch(&difference);
                if difference.range.excludes_zero() {
                    *if (difference.range.low > 0.0) == (op == Binary::Max) { a } else { b }
                } else {
                    let range = if op == Binary::Max { a.range.max(b.range) } else { a.range.min(b.range) };
                    result.tighten_bounds(range, a.remainder.max(b.remainder) + get_overshoot(&difference))
                }
            }
        };
        enclosures.push(enclosure);
    }
    are_roots_predicted
}

impl Enclosure {
    /// Returns a bound on the rounding error of the register's value, including that of underflow.
    pub fn get_rounding_error(&self) -> f64 {
        let error = ROUNDING_ERROR * self.summand_magnitude + f64::MIN_POSITIVE;
        if error.is_finite() { error } else { 0.0 }
    }

    fn from_polynomial(terms: Terms) -> Enclosure {
        let range = terms[1..].iter().fold(Interval::point(terms[0]), |range, &term| {
            range.add(if term < 0.0 {
                Interval { low: term, high: 0.0 }
            } else {
                Interval { low: 0.0, high: term }
            })
        });
        Enclosure { range, remainder: 0.0, summand_magnitude: terms[0].abs(), terms }
    }

    fn from_sum(summands: &[(&Enclosure, f64)], constant: f64) -> Enclosure {
        let (mut terms, mut range) = (Jet::constant(constant).terms, Interval::point(constant));
        let (mut remainder, mut summand_magnitude) = (0.0, constant.abs());
        for &(summand, weight) in summands {
            terms = from_fn(|k| terms[k] + weight * summand.terms[k]);
            range = range.add(summand.range.scale(weight));
            remainder += weight.abs() * summand.remainder;
            summand_magnitude += weight.abs() * summand.summand_magnitude;
        }
        Enclosure { summand_magnitude, ..Enclosure::from_polynomial(terms).tighten_bounds(range, remainder) }
    }

    /// Returns how far the register can pass zero, from the side that its polynomial starts on.
    fn get_overshoot(&self) -> f64 {
        let leading_term = self.terms.iter().find(|term| **term != 0.0);
        leading_term.map_or(self.range.max_magnitude(), |&term| {
            if term > 0.0 { (-self.range.low).max(0.0) } else { self.range.high.max(0.0) }
        })
    }

    fn subtract(&self, other: &Enclosure) -> Enclosure {
        Enclosure::from_sum(&[(self, 1.0), (other, -1.0)], 0.0)
    }

    /// Adds independent bounds on the range and the remainder to a polynomial, and tightens each with the other.
    fn tighten_bounds(self, range: Interval, remainder: f64) -> Enclosure {
        let distance = (range.high - self.range.low).max(self.range.high - range.low);
        // `min` ignores NaN, which results from `0 × inf` and stands for no bound.
        let remainder = remainder.min(distance).min(f64::INFINITY);
        if !(remainder.is_finite() && self.range.is_bounded()) {
            return Enclosure { range, remainder: f64::INFINITY, ..self };
        }
        Enclosure { range: range.intersect(self.range.widen(remainder)), remainder, ..self }
    }

    fn bound_product<const N: usize>(self, a: &Enclosure, b: &Enclosure, range: Interval) -> Enclosure {
        let (_, truncated) = multiply_magnitudes::<N>(&a.terms, &b.terms);
        let remainder =
            truncated + a.range.max_magnitude() * b.remainder + sum_magnitudes(&b.terms) * a.remainder;
        let summand_magnitude =
            a.terms[0].abs() * b.summand_magnitude + b.terms[0].abs() * a.summand_magnitude;
        Enclosure { summand_magnitude, ..self.tighten_bounds(range, remainder) }
    }

    /// The remainder of a quotient with the polynomial `p` is `(dividend - p × divisor) / divisor`.
    fn bound_quotient<const N: usize>(self, dividend: &Enclosure, divisor: &Enclosure) -> Enclosure {
        let (_, truncated) = multiply_magnitudes::<N>(&self.terms, &divisor.terms);
        let residual = truncated + dividend.remainder + sum_magnitudes(&self.terms) * divisor.remainder;
        let is_series = divisor.terms[0].abs() < Jet::OVERFLOW_THRESHOLD;
        let remainder = if is_series { residual / divisor.range.min_magnitude() } else { f64::INFINITY };
        let summand_magnitude = (dividend.summand_magnitude
            + self.terms[0].abs() * divisor.summand_magnitude)
            / divisor.terms[0].abs();
        Enclosure {
            summand_magnitude,
            ..self.tighten_bounds(dividend.range.divide(divisor.range), remainder)
        }
    }

    /// The angle is the imaginary part of the logarithm of `x + iy`.
    fn bound_angle<const N: usize>(self, y: &Enclosure, x: &Enclosure) -> Enclosure {
        let terms = from_fn(|k| x.terms[k].abs() + y.terms[k].abs());
        let argument = Enclosure { terms, remainder: x.remainder + y.remainder, ..Enclosure::default() };
        let radius = x.range.min_magnitude().max(y.range.min_magnitude());
        let range = Interval::point(0.0).widen(std::f64::consts::PI);
        self.bound_function::<N>(
            &argument,
            range,
            CoefficientBound { amplitude: 1.0, radius, weights: INVERSE_INTEGERS },
        )
    }

    /// Sums what each power of the argument's change adds beyond its first `N` terms, and Lagrange's remainder.
    fn bound_function<const N: usize>(
        self,
        argument: &Enclosure,
        range: Interval,
        CoefficientBound { amplitude, radius, weights }: CoefficientBound,
    ) -> Enclosure {
        if argument.remainder == 0.0 && argument.terms[1..] == [0.0; MAX_SERIES_TERMS - 1] {
            return self;
        }
        let change: Terms = from_fn(|k| if k == 0 { 0.0 } else { argument.terms[k] / radius });
        let change_remainder = argument.remainder / radius;
        let max_change = sum_magnitudes(&change) + change_remainder;
        let (mut power, mut power_remainder) = (change, change_remainder);
        let mut remainder = weights[0] * power_remainder;
        for weight in &weights[1..N] {
            let (product, truncated) = multiply_magnitudes::<N>(&power, &change);
            power_remainder =
                power_remainder * max_change + sum_magnitudes(&power) * change_remainder + truncated;
            power = product;
            remainder += weight * power_remainder;
        }
        let is_series = argument.terms[0].abs() < Jet::OVERFLOW_THRESHOLD;
        self.tighten_bounds(range, if is_series { amplitude * remainder } else { f64::INFINITY })
    }

    /// Returns whether the polynomial has every root that this difference has in the step. The step ends at the
    /// polynomial's first root, or where the polynomial has fallen to 2% of its initial value.
    fn predicts_roots(&self) -> bool {
        let (start, end) = (self.terms[0].abs(), self.terms.iter().sum::<f64>().abs());
        self.range.excludes_zero()
            || self.range.is_empty()
            || self.remainder <= self.get_rounding_error()
            || (self.remainder.is_finite() && self.remainder <= (0.25 * end).min(0.01 * start.max(end)))
    }
}

fn sum_magnitudes(terms: &Terms) -> f64 {
    terms.iter().map(|term| term.abs()).sum()
}

/// Multiplies two polynomials in absolute values. Returns the first `N` terms, and the sum of the others.
fn multiply_magnitudes<const N: usize>(a: &Terms, b: &Terms) -> (Terms, f64) {
    let (mut product, mut truncated) = ([0.0; MAX_SERIES_TERMS], 0.0);
    for i in 0..N {
        for j in 0..N {
            *(if i + j < N { &mut product[i + j] } else { &mut truncated }) += (a[i] * b[j]).abs();
        }
    }
    (product, truncated)
}

/// Bounds the Taylor coefficients of a smooth `function` that maps `domain` into `range`.
fn bound_coefficients(function: Unary, domain: Interval, range: Interval) -> CoefficientBound {
    let (min_argument, max_value) = (domain.min_magnitude(), range.max_magnitude());
    let (amplitude, radius, weights) = match function {
        Unary::Sqrt => return bound_power_coefficients(domain, range, 0.5),
        Unary::Cbrt => return bound_power_coefficients(domain, range, 1.0 / 3.0),
        Unary::Exp | Unary::Cosh | Unary::Sin | Unary::Cos => (max_value, 1.0, INVERSE_FACTORIALS),
        Unary::Sinh => (max_value + 1.0, 1.0, INVERSE_FACTORIALS),
        Unary::Ln | Unary::Log10 => (1.0, min_argument, INVERSE_INTEGERS),
        Unary::Log2 => (std::f64::consts::LOG2_E, min_argument, INVERSE_INTEGERS),
        Unary::Atan => (1.0, libm::hypot(1.0, min_argument), INVERSE_INTEGERS),
        Unary::Tanh => {
            let max_slope = libm::cosh(min_argument).recip();
            (max_slope * max_slope, 1.0, [1.0, 1.0, 2.0 / 3.0, 1.0 / 3.0, 2.0 / 15.0])
        }
        Unary::Tan => {
            let secant = libm::hypot(1.0, max_value);
            (secant, secant.recip(), [1.0; MAX_SERIES_TERMS])
        }
        Unary::Asin | Unary::Acos => {
            let distance_to_branch_point = 1.0 - domain.max_magnitude();
            (distance_to_branch_point.sqrt(), distance_to_branch_point, INVERSE_INTEGERS)
        }
        _ => unreachable!("{function:?} is not smooth, and has an operation of its own"),
    };
    CoefficientBound { amplitude, radius, weights }
}

/// The `k`-th Taylor coefficient of `x^exponent` is a binomial coefficient times `x^(exponent - k)`.
fn bound_power_coefficients(domain: Interval, range: Interval, exponent: f64) -> CoefficientBound {
    let mut binomial = 1.0;
    let weights = from_fn(|k| {
        binomial *= (exponent - k as f64).abs() * INVERSE_INTEGERS[k];
        binomial
    });
    let is_smooth_at_zero =
        exponent >= MAX_SERIES_TERMS as f64 || (exponent >= 0.0 && exponent.fract() == 0.0);
    let radius = if is_smooth_at_zero { domain.max_magnitude() } else { domain.min_magnitude() };
    CoefficientBound { amplitude: range.max_magnitude(), radius, weights }
}

#[cfg(test)]
mod tests {
    use imminent_core::Prng;
    use imminent_formula::{Binding, Scope, Syntax};
    use proptest::prelude::*;
    use rand::SeedableRng;

    use crate::ode::tape::{Corners, Interpreter, MAX_SERIES_TERMS, Programs, Role, Slot};

    struct TimeScope;

    impl Scope for TimeScope {
        fn lookup(&mut self, name: &str) -> Option<Binding> {
            (name == "t").then_some(Binding::Variable(0))
        }

        fn names(&self) -> Vec<String> {
            vec!["t".into()]
        }
    }

    fn generate_formula() -> impl Strategy<Value = String> {
        const UNARY: [&str; 22] = [
            "sqrt(#)",
            "cbrt(#)",
            "exp(#)",
            "ln(#)",
            "log2(#)",
            "log10(#)",
            "sin(#)",
            "cos(#)",
            "tan(#)",
            "asin(#)",
            "acos(#)",
            "atan(#)",
            "sinh(#)",
            "cosh(#)",
            "tanh(#)",
            "(#)^2",
            "(#)^9",
            "(#)^-2",
            "(#)^-3",
            "(#)^1.5",
            "abs(#)",
            "max(#, 0)",
        ];
        const BINARY: [&str; 6] =
            ["min(#, @)", "(# + @)", "(# - @)", "(# * @)", "(# / @)", "atan2(#, 1 + (@)^2)"];
        let line = (-2.0..2.0, -1.0..2.0)
            .prop_map(|(slope, offset): (f64, f64)| format!("({slope} * t + {offset})"));
        line.prop_recursive(3, 8, 2, |operand| {
            prop_oneof![
                2 => (0..UNARY.len(), operand.clone()).prop_map(|(index, a)| UNARY[index].replace('#', &a)),
                1 => (0..BINARY.len(), operand.clone(), operand)
                    .prop_map(|(index, a, b)| BINARY[index].replace('#', &a).replace('@', &b)),
            ]
        })
    }

    /// The expected values come from the formula crate's own evaluator.
    fn assert_formula_is_enclosed<const N: usize>(text: &str, duration: f64) {
        let formula = Syntax::parse(text).unwrap().bind(&mut TimeScope).unwrap().tree();
        let mut generator = Prng::seed_from_u64(0);
        let mut programs = Programs::default();
        let program = programs.add(&formula, Role::Value, &|_| Slot::Time);
        let mut interpreter = Interpreter::new(&programs);
        let series =
            interpreter.run_program::<N>(&programs, &program, 0.0, |_| unreachable!("only `t` is read"));
        let (enclosure, _) =
            interpreter.compute_enclosure::<N>(&programs, &program, duration, Corners::Enclosed);
        for time in (0..=20).map(|k| duration * f64::from(k) / 20.0) {
            let expected = formula.evaluate(&[time][..], &mut generator).unwrap();
            let predicted = series.terms.iter().rev().fold(0.0, |sum, term| sum * time + term);
            if expected.abs() < 1e6 && predicted.abs() < 1e6 {
                let margin = 1e-7 * (1.0 + expected.abs());
                assert!((expected - predicted).abs() <= enclosure.remainder + margin, "{text} at {time}");
                let range = enclosure.range.widen(margin);
                assert!(!(expected < range.low || expected > range.high), "{text} at {time}");
            }
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 5000, failure_persistence: None, ..Default::default() })]

        #[test]
        fn enclosure_contains_formula_over_whole_step(text in generate_formula(), exponent in -2.5..0.7) {
            let duration = libm::exp10(exponent);
            assert_formula_is_enclosed::<2>(&text, duration);
            assert_formula_is_enclosed::<4>(&text, duration);
            assert_formula_is_enclosed::<MAX_SERIES_TERMS>(&text, duration);
        }
    }
}
