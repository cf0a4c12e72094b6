//! Interval arithmetic. Bounds are not rounded outward: callers allow for rounding errors themselves.

use std::f64::consts::PI;

use imminent_formula::Unary;

/// A closed interval. Its bounds are NaN if it is empty, which is the range of a function outside its domain.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Interval {
    pub low: f64,
    pub high: f64,
}

impl Interval {
    pub const ALL: Interval = Interval { low: f64::NEG_INFINITY, high: f64::INFINITY };
    const EMPTY: Interval = Interval::point(f64::NAN);

    pub const fn point(value: f64) -> Interval {
        Interval { low: value, high: value }
    }

    /// Returns the interval between `a` and `b`, in either order. One NaN bound is ignored.
    fn between(a: f64, b: f64) -> Interval {
        Interval { low: a.min(b), high: a.max(b) }
    }

    pub fn is_empty(self) -> bool {
        self.low.is_nan() && self.high.is_nan()
    }

    pub fn is_bounded(self) -> bool {
        self.low.is_finite() && self.high.is_finite()
    }

    pub fn excludes_zero(self) -> bool {
        self.low > 0.0 || self.high < 0.0
    }

    pub fn max_magnitude(self) -> f64 {
        self.low.abs().max(self.high.abs())
    }

    pub fn min_magnitude(self) -> f64 {
        if self.excludes_zero() || self.is_empty() { self.low.abs().min(self.high.abs()) } else { 0.0 }
    }

    /// Returns the intersection. A NaN bound of either operand is ignored.
    pub fn intersect(self, other: Interval) -> Interval {
        Interval::between(self.low.max(other.low), self.high.min(other.high))
    }

    pub fn widen(self, radius: f64) -> Interval {
        Interval { low: self.low - radius, high: self.high + radius }
    }

    pub fn add(self, other: Interval) -> Interval {
        Interval { low: self.low + other.low, high: self.high + other.high }
    }

    pub fn scale(self, factor: f64) -> Interval {
        Interval::between(self.low * factor, self.high * factor)
    }

    pub fn abs(self) -> Interval {
        Interval { low: self.min_magnitude(), high: self.max_magnitude() }
    }

    pub fn min(self, other: Interval) -> Interval {
        Interval { low: self.low.min(other.low), high: self.high.min(other.high) }
    }

    pub fn max(self, other: Interval) -> Interval {
        Interval { low: self.low.max(other.low), high: self.high.max(other.high) }
    }

    pub fn square(self) -> Interval {
        self.abs().map_monotonic(|x| x * x)
    }

    pub fn multiply(self, other: Interval) -> Interval {
        let (a, b) = (self.scale(other.low), self.scale(other.high));
        Interval { low: a.low.min(b.low), high: a.high.max(b.high) }
    }

    pub fn divide(self, divisor: Interval) -> Interval {
        if divisor.excludes_zero() {
            self.multiply(divisor.map_monotonic(f64::recip))
        } else if self.is_empty() || divisor.is_empty() || divisor.max_magnitude() == 0.0 {
            Interval::EMPTY
        } else {
            Interval::ALL
        }
    }

    pub fn power(self, exponent: f64) -> Interval {
        let raise = |base| libm::pow(base, exponent);
        if exponent.fract() != 0.0 {
            self.restrict_range(0.0, f64::INFINITY).map_monotonic(raise)
        } else if (exponent / 2.0).fract() == 0.0 {
            self.abs().map_monotonic(raise)
        } else if exponent > 0.0 || self.excludes_zero() {
            self.map_monotonic(raise)
        } else {
            Interval::ALL
        }
    }

    /// Returns an interval that contains the image under a smooth `function`.
    pub fn apply(self, function: Unary) -> Interval {
        let monotonic_part = match function {
            _ if self.is_empty() => return self,
            // The Taylor polynomial narrows this range wherever the step is shorter than a period.
            Unary::Sin | Unary::Cos => return Interval { low: -1.0, high: 1.0 },
            Unary::Tan if (self.low / PI).round() != (self.high / PI).round() => return Interval::ALL,
            Unary::Sqrt | Unary::Ln | Unary::Log2 | Unary::Log10 => self.restrict_range(0.0, f64::INFINITY),
            Unary::Asin | Unary::Acos => self.restrict_range(-1.0, 1.0),
            Unary::Cosh => self.abs(),
            _ => self,
        };
        monotonic_part.map_monotonic(|x| function.apply(x))
    }

    fn restrict_range(self, low: f64, high: f64) -> Interval {
        if self.high >= low && self.low <= high {
            self.intersect(Interval { low, high })
        } else {
            Interval::EMPTY
        }
    }

    fn map_monotonic(self, function: impl Fn(f64) -> f64) -> Interval {
        Interval::between(function(self.low), function(self.high))
    }
}
