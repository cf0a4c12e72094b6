//! Model time, as a whole number of ticks.

mod text;

use std::iter::Sum;
use std::ops::{Add, AddAssign, Div, Mul, Sub, SubAssign};

use crate::fail;

/// An instant or a duration: a count of ticks, each 1e-9 of whatever unit the model uses.
///
/// Times are exact, so events that should coincide do:
///
/// ```
/// # use imminent_core::Time;
/// assert_eq!(Time::new(0.1) * 3, Time::new(0.3));
/// assert_eq!("17000000000.000000001".parse::<Time>()?.to_string(), "17000000000.000000001");
/// # Ok::<(), imminent_core::TimeError>(())
/// ```
///
/// Every finite time past [`Time::MAX`] is one value, which is harmless until a run would have to reach it.
/// A negative result is a fault, as if by [`fail!`].
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(u64);

/// Why a number or a text is not a time.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum TimeError {
    /// It is below zero.
    #[error("a time cannot be negative, but this one is {0}")]
    Negative(String),
    /// It is NaN, or text that is no decimal.
    #[error("a time must be a number, but this one is `{0}`")]
    NotANumber(String),
    /// It is written as a positive decimal below one tick.
    #[error("{0} is less than one tick, which is 0.000000001")]
    BelowOneTick(String),
}

const TICKS: u64 = Time::TICKS_PER_UNIT;

impl Time {
    /// How many ticks make one unit.
    pub const TICKS_PER_UNIT: u64 = 1_000_000_000;
    /// No time at all, and the start of every run.
    pub const ZERO: Time = Time(0);
    /// The shortest positive time.
    pub const TICK: Time = Time(1);
    /// The last time that a run can reach, about 1.8e10 units.
    pub const MAX: Time = Time(u64::MAX - 2);
    /// Never.
    pub const INFINITY: Time = Time(u64::MAX);
    pub(crate) const OUT_OF_RANGE: Time = Time(u64::MAX - 1);

    /// The nearest tick to `units`. A positive value never becomes zero.
    ///
    /// A negative or NaN value is a fault, as if by [`fail!`]; see [`Time::try_new`].
    #[inline]
    #[track_caller]
    pub fn new(units: f64) -> Time {
        match Time::try_new(units) {
            Ok(time) => time,
            Err(error) => fail!("{error}"),
        }
    }

    /// Like [`Time::new`], for a value that may be negative or NaN.
    #[inline]
    pub fn try_new(units: f64) -> Result<Time, TimeError> {
        if units > 0.0 && units < 1e10 {
            // The fraction is scaled alone, because a product above 2^53 would lose ticks.
            let whole = units as i64;
            let ticks = ((units - whole as f64) * TICKS as f64 + 0.5) as i64;
            Ok(Time((whole as u64 * TICKS + ticks as u64).max(1)))
        } else {
            Time::unusual(units)
        }
    }

    #[cold]
    fn unusual(units: f64) -> Result<Time, TimeError> {
        match units {
            f64::INFINITY => Ok(Time::INFINITY),
            0.0.. => Ok(Time::whole(units as u64) + Time((units.fract() * TICKS as f64).round() as u64)),
            ..0.0 => Err(TimeError::Negative(units.to_string())),
            _ => Err(TimeError::NotANumber(units.to_string())),
        }
    }

    /// A whole number of units.
    #[inline]
    pub const fn whole(units: u64) -> Time {
        if units <= Time::MAX.0 / TICKS { Time(units * TICKS) } else { Time::OUT_OF_RANGE }
    }

    /// A finite number of ticks.
    #[inline]
    pub const fn from_ticks(ticks: u64) -> Time {
        if ticks > Time::MAX.0 { Time::OUT_OF_RANGE } else { Time(ticks) }
    }

    /// A finite number of ticks that may lie far out of range.
    #[inline]
    pub fn from_wide_ticks(ticks: u128) -> Time {
        Time::from_ticks(ticks.try_into().unwrap_or(u64::MAX))
    }

    /// The number of ticks; `u64::MAX` for infinity.
    #[inline]
    pub const fn ticks(self) -> u64 {
        self.0
    }

    /// The number of whole units, rounded down.
    #[inline]
    pub const fn whole_units(self) -> u64 {
        self.0 / TICKS
    }

    /// The number of units, as nearly as a float can hold it.
    #[inline]
    pub fn as_f64(self) -> f64 {
        match self {
            Time(..0x20_0000_0000_0000) => self.0 as i64 as f64 / TICKS as f64,
            Time::INFINITY => f64::INFINITY,
            _ => (self.0 / TICKS) as f64 + (self.0 % TICKS) as f64 / TICKS as f64,
        }
    }

    /// Whether this is anything but [`Time::INFINITY`].
    #[inline]
    pub const fn is_finite(self) -> bool {
        self.0 != Time::INFINITY.0
    }

    /// The difference, or `None` if it would be negative or `other` is infinite.
    #[inline]
    pub fn checked_sub(self, other: Time) -> Option<Time> {
        if self <= Time::MAX {
            self.0.checked_sub(other.0).map(Time)
        } else {
            std::hint::cold_path();
            other.is_finite().then_some(self)
        }
    }

    /// The time from `earlier` to this clock reading. The kernel knows that both are in range and in order. A time
    /// before 0, which a component with initial elapsed time has, wraps around.
    #[doc(hidden)]
    #[inline(always)]
    pub fn since(self, earlier: Time) -> Time {
        Time(self.0.wrapping_sub(earlier.0))
    }

    /// The sum, which the caller knows to be at most [`Time::MAX`].
    #[doc(hidden)]
    #[inline(always)]
    pub fn add_in_range(self, duration: Time) -> Time {
        Time(self.0 + duration.0)
    }

    /// This clock reading plus `advance`. It is `+` for a finite left side, in fewer instructions.
    #[inline(always)]
    pub(crate) fn after(self, advance: Time) -> Time {
        // Infinity wraps to zero here, so one predictable branch finds every sum that is out of range.
        if advance.0.wrapping_add(1) > Time::OUT_OF_RANGE.0 - self.0 {
            std::hint::cold_path();
            return Time::OUT_OF_RANGE;
        }
        if advance.is_finite() { Time(self.0 + advance.0) } else { Time::INFINITY }
    }

    /// The difference, or zero if `other` is as large or larger.
    #[inline]
    pub fn saturating_sub(self, other: Time) -> Time {
        self.checked_sub(other).unwrap_or(Time::ZERO)
    }
}

impl Add for Time {
    type Output = Time;

    #[inline]
    fn add(self, other: Time) -> Time {
        let sum = self.0.saturating_add(other.0);
        if sum <= Time::MAX.0 {
            return Time(sum);
        }
        // Predicting this branch is cheaper than computing both results.
        std::hint::cold_path();
        Time::OUT_OF_RANGE.max(self.max(other))
    }
}

impl Sub for Time {
    type Output = Time;

    #[inline]
    #[track_caller]
    fn sub(self, other: Time) -> Time {
        #[cold]
        #[track_caller]
        fn negative(from: Time, taken: Time) -> ! {
            fail!("a time cannot be negative, but {taken} was taken from {from}")
        }
        match self.checked_sub(other) {
            Some(difference) => difference,
            None => negative(self, other),
        }
    }
}

impl AddAssign for Time {
    #[inline]
    fn add_assign(&mut self, other: Time) {
        *self = *self + other;
    }
}

impl SubAssign for Time {
    #[inline]
    #[track_caller]
    fn sub_assign(&mut self, other: Time) {
        *self = *self - other;
    }
}

impl Mul<u64> for Time {
    type Output = Time;

    #[inline]
    fn mul(self, factor: u64) -> Time {
        if self.is_finite() { Time::from_ticks(self.0.saturating_mul(factor)) } else { self }
    }
}

impl Mul<f64> for Time {
    type Output = Time;

    /// Rounds to the nearest tick. A positive time and a positive factor never give zero, and infinity stays infinite.
    /// A negative or NaN factor is a model error, as if by [`fail!`].
    #[track_caller]
    fn mul(self, factor: f64) -> Time {
        const SCALE: f64 = (1_u128 << 64) as f64;
        if factor.is_nan() || factor < 0.0 {
            fail!("a time cannot be multiplied by {factor}");
        }
        match (self, factor) {
            (Time::INFINITY | Time::ZERO, _) => self,
            (_, f64::INFINITY) => Time::INFINITY,
            (_, 0.0) => Time::ZERO,
            (Time::OUT_OF_RANGE, _) => self,
            // The product is formed in integers, because a float holds only 53 bits of the ticks.
            (Time(ticks), _) => {
                let fraction = (u128::from(ticks) * (factor.fract() * SCALE) as u128 + (1 << 63)) >> 64;
                Time::from_wide_ticks((u128::from(ticks) * u128::from(factor as u64) + fraction).max(1))
            }
        }
    }
}

impl Div<u64> for Time {
    type Output = Time;

    /// Rounds to the nearest tick. A positive time never becomes zero.
    #[inline]
    fn div(self, divisor: u64) -> Time {
        if self == Time::ZERO || self > Time::MAX {
            return self;
        }
        Time::from_wide_ticks(((u128::from(self.0) + u128::from(divisor / 2)) / u128::from(divisor)).max(1))
    }
}

impl Sum for Time {
    fn sum<I: Iterator<Item = Time>>(times: I) -> Time {
        times.fold(Time::ZERO, Add::add)
    }
}
