//! Durations that need not be whole ticks.

use std::fmt;

use imminent::dynamic::SubTickDelay;
use imminent::{Time, TimeError, fail};
use imminent_formula::Number;

use crate::values::ExactDuration;

const TICKS: u128 = Time::TICKS_PER_UNIT as u128;

/// An exact duration whose multiples are each rounded once, so that they never drift.
///
/// ```
/// use imminent_config::values::Period;
/// use imminent_core::Time;
///
/// assert_eq!(Period::ratio(1, 60).multiply_rounded(60_000_000), Time::whole(1_000_000));
/// ```
#[derive(Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Period {
    whole: Time,
    /// The fraction of a tick beyond `whole`.
    numerator: u64,
    denominator: u64,
}

impl Period {
    /// Creates a period of `numerator / denominator` units.
    ///
    /// # Panics
    /// Panics if `denominator` is 0, or as by [`fail!`] if the period is positive but shorter than one tick.
    #[track_caller]
    pub fn ratio(numerator: u64, denominator: u64) -> Period {
        assert!(denominator > 0, "the denominator of a period cannot be 0");
        Period::try_from_ratio(numerator.into(), denominator.into())
            .unwrap_or_else(|| fail!("{}", TimeError::BelowOneTick(format!("{numerator}/{denominator}"))))
    }

    /// Returns `None` if the ratio is positive but less than one tick.
    fn try_from_ratio(numerator: u128, denominator: u128) -> Option<Period> {
        // Bits of the denominator beyond 64 change no multiple by a significant fraction of a tick.
        let excess = 64_u32.saturating_sub(denominator.leading_zeros());
        let (rest, narrow) = (((numerator % denominator) >> excess) * TICKS, denominator >> excess);
        let ticks = (numerator / denominator).saturating_mul(TICKS).saturating_add(rest / narrow);
        (ticks > 0 || numerator == 0).then(|| Period {
            whole: Time::from_wide_ticks(ticks),
            numerator: (rest % narrow) as u64,
            denominator: narrow as u64,
        })
    }

    /// Returns `count` periods, rounded to the nearest tick.
    #[inline]
    pub fn multiply_rounded(self, count: u64) -> Time {
        if count == 0 {
            return Time::ZERO;
        }
        if self.numerator == 0 {
            return self.whole * count;
        }
        let rounded = u128::from(self.numerator) * u128::from(count) + u128::from(self.denominator / 2);
        self.whole * count + Time::from_wide_ticks(rounded / u128::from(self.denominator))
    }

    /// Returns the interval between the rounded multiples `count` and `count + 1`.
    #[inline]
    pub fn get_interval_after(self, count: u64) -> Time {
        if self.numerator == 0 {
            self.whole
        } else {
            self.multiply_rounded(count + 1) - self.multiply_rounded(count)
        }
    }

    /// Returns one period, rounded to the nearest tick.
    #[inline]
    pub fn rounded(self) -> Time {
        self.multiply_rounded(1)
    }

    /// Returns the whole ticks and the sub-tick part, for the delay of a coupling.
    pub fn to_coupling_delay(self) -> (Time, Option<SubTickDelay>) {
        ExactDuration::from(self).to_coupling_delay()
    }

    /// Returns `count` periods.
    pub fn multiply(self, count: u64) -> ExactDuration {
        let (fraction, denominator) =
            (u128::from(self.numerator) * u128::from(count), u128::from(self.denominator));
        let whole = self.whole * count + Time::from_wide_ticks(fraction / denominator);
        ExactDuration::new(whole, (fraction % denominator) as u64, self.denominator)
    }
}

impl From<Period> for ExactDuration {
    #[inline]
    fn from(period: Period) -> ExactDuration {
        if period.numerator == 0 { period.whole.into() } else { period.multiply(1) }
    }
}

impl From<Time> for Period {
    fn from(whole: Time) -> Period {
        Period { whole, numerator: 0, denominator: 1 }
    }
}

/// A float is converted from its shortest decimal representation, so 0.1 is exactly one tenth.
impl TryFrom<Number> for Period {
    type Error = TimeError;

    fn try_from(number: Number) -> Result<Period, TimeError> {
        let decimal = || number.to_string().parse::<Number>().ok()?.ratio();
        match number.ratio().or_else(decimal) {
            Some((numerator @ 0.., denominator)) => {
                Period::try_from_ratio(numerator as u128, denominator as u128)
                    .ok_or_else(|| TimeError::BelowOneTick(number.to_string()))
            }
            _ => number.to_string().parse::<Time>().map(Period::from),
        }
    }
}

impl fmt::Debug for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.rounded().fmt(f)
    }
}
