//! Arithmetic on truncated Taylor series.

use std::array::from_fn;

use imminent_formula::Unary;

use crate::ode::polynomial::Cubic;

/// The maximum number of terms in a series.
pub(crate) const MAX_SERIES_TERMS: usize = 5;

pub(crate) type Terms = [f64; MAX_SERIES_TERMS];

/// A value as a series in time. Each operation computes the first `N` terms, and leaves the rest zero.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, align(16))]
pub(crate) struct Jet {
    pub terms: Terms,
    /// The partial derivative with respect to one chosen state.
    pub partial: f64,
}

impl Jet {
    /// The series of a divisor above this magnitude may have overflowed, as in the tail of a logistic function.
    pub const OVERFLOW_THRESHOLD: f64 = 1e250;

    #[inline(always)]
    pub fn constant(value: f64) -> Jet {
        Jet { terms: [value, 0.0, 0.0, 0.0, 0.0], partial: 0.0 }
    }

    #[inline(always)]
    pub fn from_cubic([a, b, c, d]: Cubic, partial: f64) -> Jet {
        Jet { terms: [a, b, c, d, 0.0], partial }
    }

    #[inline(always)]
    fn from_terms<const N: usize>(term: impl Fn(usize) -> f64, partial: f64) -> Jet {
        Jet { terms: from_fn(|k| if k < N { term(k) } else { 0.0 }), partial }
    }

    #[inline(always)]
    pub fn value(&self) -> f64 {
        self.terms[0]
    }

    #[inline(always)]
    pub fn with_value(mut self, value: f64) -> Jet {
        self.terms[0] = value;
        self
    }

    /// Returns whether the value grows so fast that a pole may lie within a few times `duration`.
    pub fn is_near_pole(&self, duration: f64) -> bool {
        self.terms[1] / self.value() * duration > 0.1 && self.value() != 0.0
    }

    /// Adding 0 to the slope keeps the terms in the same vector lanes as all other operations do.
    #[inline(always)]
    pub fn add_offset(mut self, constant: f64) -> Jet {
        self.terms[0] += constant;
        self.terms[1] += 0.0;
        self
    }

    #[inline(always)]
    pub fn scaled<const N: usize>(&self, factor: f64) -> Jet {
        Jet::from_terms::<N>(|k| self.terms[k] * factor, self.partial * factor)
    }

    #[inline(always)]
    pub fn add_scaled<const N: usize>(&self, other: &Jet, factor: f64) -> Jet {
        Jet::from_terms::<N>(
            |k| self.terms[k] + other.terms[k] * factor,
            self.partial + other.partial * factor,
        )
    }

    #[inline(always)]
    pub fn multiply<const N: usize>(&self, other: &Jet) -> Jet {
        let (a, b) = (&self.terms, &other.terms);
        let mut product = Jet::from_terms::<N>(|k| a[0] * b[k], self.partial * b[0] + a[0] * other.partial);
        for j in 1..N {
            for k in j..N {
                product.terms[k] += a[j] * b[k - j];
            }
        }
        product
    }

    #[inline(always)]
    pub fn squared<const N: usize>(&self) -> Jet {
        let [a, b, c, d, e] = self.terms;
        let twice = a + a;
        let terms =
            [a * a, twice * b, twice * c + b * b, twice * d + (b + b) * c, twice * e + (b + b) * d + c * c];
        Jet::from_terms::<N>(|k| terms[k], twice * self.partial)
    }

    #[inline(always)]
    pub fn divide<const N: usize>(&self, divisor: &Jet) -> Jet {
        let mut quotient = Jet::constant(self.value() / divisor.value());
        if divisor.value().abs() >= Jet::OVERFLOW_THRESHOLD {
            return quotient;
        }
        let reciprocal = divisor.value().recip();
        for k in 1..N {
            let rest = (1..=k).fold(self.terms[k], |rest, j| rest - divisor.terms[j] * quotient.terms[k - j]);
            quotient.terms[k] = rest * reciprocal;
        }
        quotient.partial = (self.partial - quotient.value() * divisor.partial) * reciprocal;
        quotient
    }

    /// Returns a smooth function of this series.
    pub fn apply_function<const N: usize>(&self, function: Unary) -> Jet {
        let value = function.apply(self.value());
        let is_homogeneous =
            matches!(function, Unary::Sqrt | Unary::Cbrt | Unary::Ln | Unary::Log2 | Unary::Log10);
        let unit = if is_homogeneous { self.value() } else { 1.0 };
        self.compose_series::<N>(value, compute_derivatives(function, self.value(), value), unit)
    }

    pub fn power<const N: usize>(&self, exponent: f64) -> Jet {
        let value = libm::pow(self.value(), exponent);
        self.compose_series::<N>(value, power_derivatives(value, exponent), self.value())
    }

    /// Returns `atan2(self, x)`, computed as the current angle plus the rotation from it.
    pub fn compute_atan2<const N: usize>(&self, x: &Jet) -> Jet {
        let across = self.scaled::<N>(x.value()).add_scaled::<N>(x, -self.value());
        let along = x.scaled::<N>(x.value()).add_scaled::<N>(self, self.value());
        across
            .divide::<N>(&along)
            .apply_function::<N>(Unary::Atan)
            .with_value(libm::atan2(self.value(), x.value()))
    }

    /// Applies the chain rule, given the outer function's value and its first four derivatives with respect to
    /// `self / unit`. Roots and logarithms use the argument as the unit, so that a tiny argument causes no overflow.
    #[inline(always)]
    fn compose_series<const N: usize>(&self, value: f64, derivatives: [f64; 4], unit: f64) -> Jet {
        const FACTORIALS: [f64; 4] = [1.0, 2.0, 6.0, 24.0];
        let mut result = Jet::constant(value);
        // The function has saturated, and the series of its argument may have overflowed.
        if (derivatives == [0.0; 4] && unit != 0.0) || self.value().abs() >= Jet::OVERFLOW_THRESHOLD {
            return result;
        }
        let change = self.with_value(0.0).scaled::<N>(unit.recip());
        // The root of a constant zero is constant, though the root's own derivatives are infinite there.
        if self.terms[1..N].iter().any(|&term| term != 0.0) {
            let mut power = change;
            for k in 0..N - 1 {
                result = result.add_scaled::<N>(&power, derivatives[k] * FACTORIALS[k].recip());
                power = power.multiply::<N>(&change);
            }
        }
        result.partial = if self.partial == 0.0 { 0.0 } else { change.partial * derivatives[0] };
        result.with_value(value)
    }
}

/// Returns the first four derivatives of a function whose value at `x` is `y`. For a root or a logarithm, the `k`-th
/// is multiplied by `x^k`.
#[inline(always)]
fn compute_derivatives(function: Unary, x: f64, y: f64) -> [f64; 4] {
    let get_periodic_derivatives = |slope: f64, sign: f64| [slope, sign * y, sign * slope, y];
    let logarithm = |scale: f64| [1.0, -1.0, 2.0, -6.0].map(|d| d * scale);
    let tangent = |sign: f64| {
        let square = sign * y * y;
        [1.0, 2.0 * sign * y, 2.0 * sign * (1.0 + 3.0 * square), 8.0 * y * (2.0 + 3.0 * square)]
            .map(|d| d * (1.0 + square))
    };
    let arcsine = |sign: f64| {
        let w = (1.0 - x * x).recip();
        [1.0, x * w, (1.0 + 2.0 * x * x) * w * w, x * (9.0 + 6.0 * x * x) * w * w * w]
            .map(|d| d * sign * w.sqrt())
    };
    match function {
        Unary::Sqrt => power_derivatives(y, 0.5),
        Unary::Cbrt => power_derivatives(y, 1.0 / 3.0),
        Unary::Exp => [y; 4],
        Unary::Ln => logarithm(1.0),
        Unary::Log2 => logarithm(std::f64::consts::LOG2_E),
        Unary::Log10 => logarithm(std::f64::consts::LOG10_E),
        Unary::Sin => get_periodic_derivatives(libm::cos(x), -1.0),
        Unary::Cos => get_periodic_derivatives(-libm::sin(x), -1.0),
        Unary::Sinh => get_periodic_derivatives(libm::cosh(x), 1.0),
        Unary::Cosh => get_periodic_derivatives(libm::sinh(x), 1.0),
        Unary::Tan => tangent(1.0),
        Unary::Tanh => tangent(-1.0),
        Unary::Asin => arcsine(1.0),
        Unary::Acos => arcsine(-1.0),
        Unary::Atan => {
            let w = (1.0 + x * x).recip();
            [w, -2.0 * x * w * w, (6.0 * x * x - 2.0) * w * w * w, 24.0 * x * (1.0 - x * x) * w * w * w * w]
        }
        _ => unreachable!("{function:?} is not smooth, and has an operation of its own"),
    }
}

#[inline(always)]
fn power_derivatives(mut y: f64, exponent: f64) -> [f64; 4] {
    [0.0, 1.0, 2.0, 3.0].map(|k| {
        y *= exponent - k;
        y
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Five correct terms leave a fifth-order error, so halving the time divides it by 32.
    #[test]
    fn every_series_is_right_to_its_last_term() {
        use Unary::*;
        let (inner, other) = ([0.4, 0.7, -0.3, 0.2], [-0.9, 0.5, 0.1, 0.6]);
        let check = |name: String, operation: &dyn Fn(Jet, Jet) -> Jet| {
            let series = operation(Jet::from_cubic(inner, inner[1]), Jet::from_cubic(other, other[1]));
            let error = |t: f64| {
                let [a, b] =
                    [inner, other].map(|p| Jet::constant(crate::ode::polynomial::evaluate_cubic(&p, t)));
                series.terms.iter().rev().fold(0.0, |sum, term| sum * t + term) - operation(a, b).value()
            };
            assert!((error(0.01) / error(0.005) - 32.0).abs() < 5.0, "{name}");
            assert!((series.partial - series.terms[1]).abs() < 1e-14, "{name}");
        };
        for function in [Sqrt, Cbrt, Exp, Ln, Log2, Log10, Sin, Cos, Tan, Asin, Acos, Atan, Sinh, Cosh, Tanh]
        {
            check(format!("{function:?}"), &|a, _| a.apply_function::<MAX_SERIES_TERMS>(function));
        }
        check("power".into(), &|a, _| a.power::<MAX_SERIES_TERMS>(-1.7));
        check("product".into(), &|a, b| a.multiply::<MAX_SERIES_TERMS>(&b));
        check("square".into(), &|a, _| a.squared::<MAX_SERIES_TERMS>());
        check("quotient".into(), &|a, b| a.divide::<MAX_SERIES_TERMS>(&b));
        check("angle".into(), &|a, b| a.compute_atan2::<MAX_SERIES_TERMS>(&b));
    }
}
