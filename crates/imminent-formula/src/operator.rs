//! Operators and deterministic functions on floats.

use std::hint::select_unpredictable;

/// An operator or function of one number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    /// `-x`
    Negate,
    /// `!x`
    Not,
    /// `abs(x)`
    Abs,
    /// `sign(x)`: −1, 0 or 1
    Sign,
    /// `floor(x)`
    Floor,
    /// `ceil(x)`
    Ceil,
    /// `round(x)`, with halves away from zero
    Round,
    /// `trunc(x)`
    Trunc,
    /// `sqrt(x)`
    Sqrt,
    /// `cbrt(x)`
    Cbrt,
    /// `exp(x)`
    Exp,
    /// `ln(x)`
    Ln,
    /// `log2(x)`
    Log2,
    /// `log10(x)`
    Log10,
    /// `sin(x)`
    Sin,
    /// `cos(x)`
    Cos,
    /// `tan(x)`
    Tan,
    /// `asin(x)`
    Asin,
    /// `acos(x)`
    Acos,
    /// `atan(x)`
    Atan,
    /// `sinh(x)`
    Sinh,
    /// `cosh(x)`
    Cosh,
    /// `tanh(x)`
    Tanh,
}

impl Unary {
    /// Applies the operation. The result is the same on every platform.
    #[inline(always)]
    pub fn apply(self, x: f64) -> f64 {
        match self {
            Self::Negate => -x,
            Self::Not => f64::from(x == 0.0),
            Self::Abs => x.abs(),
            Self::Sign if x == 0.0 => 0.0,
            Self::Sign => x.signum(),
            Self::Floor => floor(x),
            Self::Ceil => -floor(-x),
            Self::Round => round(x),
            Self::Trunc => floor(x.abs()).copysign(x),
            Self::Sqrt => x.sqrt(),
            Self::Cbrt => libm::cbrt(x),
            Self::Exp => libm::exp(x),
            Self::Ln => libm::log(x),
            Self::Log2 => libm::log2(x),
            Self::Log10 => libm::log10(x),
            Self::Sin => libm::sin(x),
            Self::Cos => libm::cos(x),
            Self::Tan => libm::tan(x),
            Self::Asin => libm::asin(x),
            Self::Acos => libm::acos(x),
            Self::Atan => libm::atan(x),
            Self::Sinh => libm::sinh(x),
            Self::Cosh => libm::cosh(x),
            Self::Tanh => libm::tanh(x),
        }
    }
}

/// An operator or function of two numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    /// `a + b`
    Add,
    /// `a - b`
    Subtract,
    /// `a * b`
    Multiply,
    /// `a / b`
    Divide,
    /// `a % b`, with the sign of `b`
    Remainder,
    /// `a ^ b`
    Power,
    /// `a < b`
    Less,
    /// `a <= b`
    LessOrEqual,
    /// `a > b`
    Greater,
    /// `a >= b`
    GreaterOrEqual,
    /// `a == b`
    Equal,
    /// `a != b`
    NotEqual,
    /// `a && b`
    And,
    /// `a || b`
    Or,
    /// `min(a, b)`, which propagates NaN
    Min,
    /// `max(a, b)`, which propagates NaN
    Max,
    /// `atan2(a, b)`
    Atan2,
    /// `hypot(a, b)`
    Hypot,
}

impl Binary {
    /// Applies the operation. The result is the same on every platform.
    #[inline(always)]
    pub fn apply(self, a: f64, b: f64) -> f64 {
        match self {
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Multiply => a * b,
            Self::Divide => a / b,
            Self::Remainder => remainder(a, b),
            Self::Power if b == 2.0 => a * a,
            Self::Power => libm::pow(a, b),
            Self::Less => f64::from(a < b),
            Self::LessOrEqual => f64::from(a <= b),
            Self::Greater => f64::from(a > b),
            Self::GreaterOrEqual => f64::from(a >= b),
            Self::Equal => f64::from(a == b),
            Self::NotEqual => f64::from(a != b),
            Self::And => f64::from((a != 0.0) & (b != 0.0)),
            Self::Or => f64::from((a != 0.0) | (b != 0.0)),
            Self::Min => select_unpredictable((a <= b) | a.is_nan(), a, b),
            Self::Max => select_unpredictable((a >= b) | a.is_nan(), a, b),
            Self::Atan2 => libm::atan2(a, b),
            Self::Hypot => libm::hypot(a, b),
        }
    }

    /// Returns whether a left operand with the truth value `left` short-circuits the operator.
    #[inline]
    pub(crate) fn is_short_circuited_by(self, left: bool) -> bool {
        self == if left { Self::Or } else { Self::And }
    }
}

/// Rounds to the nearest integer, with halves to even.
///
/// The baseline x86-64 has no instruction for rounding, and the standard library's calls cannot be vectorized.
#[inline(always)]
fn round_to_even(x: f64) -> f64 {
    // From 2^52 on, every float is an integer, so the addition rounds.
    const THRESHOLD: f64 = (1_u64 << 52) as f64;
    let shift = select_unpredictable(x.abs() < THRESHOLD, THRESHOLD, 0.0);
    (x.abs() + shift - shift).copysign(x)
}

#[inline(always)]
fn floor(x: f64) -> f64 {
    let nearest = round_to_even(x);
    nearest - select_unpredictable(nearest > x, 1.0, 0.0)
}

#[inline(always)]
fn round(x: f64) -> f64 {
    let nearest = round_to_even(x.abs());
    (nearest + select_unpredictable(x.abs() - nearest == 0.5, 1.0, 0.0)).copysign(x)
}

fn remainder(a: f64, b: f64) -> f64 {
    let rest = libm::fmod(a, b);
    if rest != 0.0 && (rest < 0.0) != (b < 0.0) { rest + b } else { rest }
}
