//! Constants, which are exact rational numbers where possible.

mod ratio;
mod text;

use std::cmp::Ordering;

use crate::{Binary, Unary};
use ratio::Ratio;

/// A constant: an exact fraction, or a float after overflow or an irrational function.
///
/// ```
/// use imminent_formula::Number;
///
/// let time: Number = "17000000000.000000001".parse()?;
/// assert_eq!(time.ratio(), Some((17_000_000_000_000_000_001, 1_000_000_000)));
/// # Ok::<(), imminent_formula::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Number {
    // A zero denominator marks a float, whose bits are the numerator. An enum would be 50% larger.
    num: i128,
    den: i128,
}

impl Number {
    #[inline]
    fn to_exact(self) -> Option<Ratio> {
        (self.den != 0).then_some(Ratio { num: self.num, den: self.den })
    }

    /// Returns the numerator and the positive denominator in lowest terms, if the number is exact.
    pub fn ratio(self) -> Option<(i128, i128)> {
        self.to_exact().map(Ratio::reduced).map(|ratio| (ratio.num, ratio.den))
    }

    /// Returns the nearest float.
    #[inline]
    pub fn to_f64(self) -> f64 {
        self.to_exact().map_or(f64::from_bits(self.num as u64), Ratio::to_f64)
    }

    /// Returns the value, if it is an integer in the range of `i64`.
    #[inline]
    pub fn to_integer(self) -> Option<i64> {
        let integer = match self.to_exact() {
            Some(ratio) => ratio.to_integer()?,
            None => Some(self.to_f64()).filter(|value| value.fract() == 0.0)? as i128,
        };
        integer.try_into().ok()
    }

    /// Returns whether the number is nonzero.
    #[inline]
    pub fn is_true(self) -> bool {
        self.to_exact().map_or_else(|| self.to_f64() != 0.0, |ratio| ratio.num != 0)
    }

    #[inline]
    pub(crate) fn is_nan(self) -> bool {
        self.to_exact().is_none() && self.to_f64().is_nan()
    }

    fn from_bool(is_satisfied: bool) -> Self {
        i64::from(is_satisfied).into()
    }

    pub(crate) fn apply_unary(self, op: Unary) -> Self {
        let Some(x) = self.to_exact() else {
            let result = Self::from(op.apply(self.to_f64()));
            let is_whole = matches!(
                op,
                Unary::Not | Unary::Sign | Unary::Floor | Unary::Ceil | Unary::Round | Unary::Trunc
            );
            return result.to_integer().filter(|_| is_whole).map_or(result, Self::from);
        };
        match op {
            Unary::Negate => x.negated().into(),
            Unary::Not => Self::from_bool(x.num == 0),
            Unary::Abs => x.abs().into(),
            Unary::Sign => Ratio::from_integer(x.num.signum()).into(),
            Unary::Floor => x.floor().into(),
            Unary::Ceil => x.negated().floor().negated().into(),
            Unary::Round => x.round().into(),
            Unary::Trunc => Ratio::from_integer(x.num / x.den).into(),
            _ => op.apply(x.to_f64()).into(),
        }
    }

    #[inline(always)]
    pub(crate) fn apply_binary(self, op: Binary, other: Self) -> Self {
        let both = self.to_exact().zip(other.to_exact());
        let exact = match op {
            Binary::Add => both.and_then(|(a, b)| a.add(b)),
            Binary::Subtract => both.and_then(|(a, b)| a.add(b.negated())),
            Binary::Multiply => both.and_then(|(a, b)| a.multiply(b)),
            Binary::Divide => both.and_then(|(a, b)| a.multiply(b.reciprocal()?)),
            Binary::Remainder => both.and_then(|(a, b)| a.remainder(b)),
            Binary::Power => both.and_then(|(a, b)| a.power(b)),
            Binary::Atan2 | Binary::Hypot => None,
            Binary::Less => return Self::from_bool(self < other),
            Binary::LessOrEqual => return Self::from_bool(self <= other),
            Binary::Greater => return Self::from_bool(self > other),
            Binary::GreaterOrEqual => return Self::from_bool(self >= other),
            Binary::Equal => return Self::from_bool(self == other),
            Binary::NotEqual => return Self::from_bool(self != other),
            Binary::And => return Self::from_bool(self.is_true() && other.is_true()),
            Binary::Or => return Self::from_bool(self.is_true() || other.is_true()),
            Binary::Min => return if other < self { other } else { self },
            Binary::Max => return if other > self { other } else { self },
        };
        exact.map_or_else(|| op.apply(self.to_f64(), other.to_f64()).into(), Self::from)
    }
}

impl From<Ratio> for Number {
    #[inline]
    fn from(Ratio { num, den }: Ratio) -> Self {
        Self { num, den }
    }
}

macro_rules! from_integers {
    ($($integer:ty),*) => {$(
        impl From<$integer> for Number {
            #[inline]
            fn from(integer: $integer) -> Self {
                Ratio::from_integer(integer as i128).into()
            }
        }
    )*};
}
from_integers!(i32, i64, u32, u64, usize);

/// Creates an inexact number. To keep every decimal digit, parse text instead.
impl From<f64> for Number {
    #[inline]
    fn from(value: f64) -> Self {
        Self { num: value.to_bits().into(), den: 0 }
    }
}

impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        self.partial_cmp(other) == Some(Ordering::Equal)
    }
}

impl PartialOrd for Number {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        match self.to_exact().zip(other.to_exact()) {
            Some((a, b)) => Some(a.compare(b)),
            None => self.to_f64().partial_cmp(&other.to_f64()),
        }
    }
}
