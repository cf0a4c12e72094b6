//! Checked arithmetic on fractions of 128-bit integers.

use std::cmp::Ordering;

/// A fraction with a positive denominator and a numerator that can be negated.
///
/// It is reduced to lowest terms only to avoid overflow, because a gcd costs more than the rest of binding a typical
/// formula.
#[derive(Clone, Copy)]
pub(super) struct Ratio {
    pub num: i128,
    pub den: i128,
}

fn gcd(mut a: i128, mut b: i128) -> i128 {
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a.abs()
}

#[inline]
fn multiply_checked(a: i128, b: i128) -> Option<i128> {
    match (i64::try_from(a), i64::try_from(b)) {
        (Ok(a), Ok(b)) => Some(i128::from(a) * i128::from(b)),
        _ => a.checked_mul(b),
    }
}

impl Ratio {
    #[inline]
    pub fn new(num: i128, den: i128) -> Option<Self> {
        (num != i128::MIN).then_some(Self { num, den })
    }

    #[inline]
    pub fn from_integer(num: i128) -> Self {
        Self { num, den: 1 }
    }

    pub fn reduced(self) -> Self {
        let common = gcd(self.num, self.den);
        Self { num: self.num / common, den: self.den / common }
    }

    #[inline]
    pub fn to_integer(self) -> Option<i128> {
        if self.den == 1 { Some(self.num) } else { (self.num % self.den == 0).then(|| self.num / self.den) }
    }

    #[inline]
    pub fn negated(self) -> Self {
        Self { num: -self.num, ..self }
    }

    pub fn abs(self) -> Self {
        Self { num: self.num.abs(), ..self }
    }

    pub fn floor(self) -> Self {
        Self::from_integer(self.num.div_euclid(self.den))
    }

    /// Rounds halves away from zero.
    pub fn round(self) -> Self {
        let remainder = (self.num % self.den).abs();
        Self::from_integer(
            self.num / self.den + self.num.signum() * i128::from(remainder >= self.den - remainder),
        )
    }

    #[inline]
    pub fn reciprocal(self) -> Option<Self> {
        (self.num != 0).then(|| Self { num: self.den * self.num.signum(), den: self.num.abs() })
    }

    #[inline]
    pub fn add(self, other: Self) -> Option<Self> {
        let scaled = |a: Self, to_a, b: Self, to_b| {
            Self::new(
                multiply_checked(a.num, to_a)?.checked_add(multiply_checked(b.num, to_b)?)?,
                multiply_checked(a.den, to_a)?,
            )
        };
        scaled(self, other.den, other, self.den).or_else(|| {
            let (a, b) = (self.reduced(), other.reduced());
            let common = gcd(a.den, b.den);
            scaled(a, b.den / common, b, a.den / common)
        })
    }

    #[inline]
    pub fn multiply(self, other: Self) -> Option<Self> {
        let multiply_unreduced =
            |a: Self, b: Self| Self::new(multiply_checked(a.num, b.num)?, multiply_checked(a.den, b.den)?);
        multiply_unreduced(self, other).or_else(|| {
            let (a, b) = (self.reduced(), other.reduced());
            multiply_unreduced(Self { den: b.den, ..a }.reduced(), Self { den: a.den, ..b }.reduced())
        })
    }

    /// Returns the remainder with the sign of the divisor.
    pub fn remainder(self, other: Self) -> Option<Self> {
        let times = self.multiply(other.reciprocal()?)?.floor();
        self.add(times.multiply(other)?.negated())
    }

    pub fn power(self, exponent: Self) -> Option<Self> {
        let exponent = exponent.to_integer()?;
        let base = if exponent < 0 { self.reciprocal()? } else { self }.reduced();
        let exponent = u32::try_from(exponent.abs()).ok()?;
        Self::new(base.num.checked_pow(exponent)?, base.den.checked_pow(exponent)?)
    }

    pub fn compare(self, other: Self) -> Ordering {
        if let (Some(a), Some(b)) =
            (multiply_checked(self.num, other.den), multiply_checked(other.num, self.den))
        {
            return a.cmp(&b);
        }
        // Continued fractions compare without overflow, in as many steps as Euclid's algorithm.
        self.floor().num.cmp(&other.floor().num).then_with(|| {
            match (self.num.rem_euclid(self.den), other.num.rem_euclid(other.den)) {
                (a, b) if a == 0 || b == 0 => a.cmp(&b),
                (a, b) => Self { num: other.den, den: b }.compare(Self { num: self.den, den: a }),
            }
        })
    }

    /// Returns the nearest float, with a single rounding.
    #[inline]
    pub fn to_f64(self) -> f64 {
        const EXACT: i128 = 1 << f64::MANTISSA_DIGITS;
        if self.num == 0 {
            0.0
        } else if self.num.abs() <= EXACT && self.den <= EXACT {
            self.num as i64 as f64 / self.den as i64 as f64
        } else {
            self.divide_long()
        }
    }

    fn divide_long(self) -> f64 {
        let (num, den) = (self.num.unsigned_abs(), self.den.unsigned_abs());
        let (mut quotient, mut remainder, mut exponent) = (num / den, num % den, 0);
        while quotient < 1 << 60 {
            let bit = 2 * remainder >= den;
            remainder = 2 * remainder - if bit { den } else { 0 };
            quotient = 2 * quotient + u128::from(bit);
            exponent -= 1;
        }
        // A remainder sets the lowest bit, so that a near tie is not rounded as a tie.
        libm::scalbn((quotient | u128::from(remainder != 0)) as f64, exponent) * self.num.signum() as f64
    }
}
