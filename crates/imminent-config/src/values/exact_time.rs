//! Times and durations with a sub-tick part, so that sums of fractions such as 1/60 coincide where the exact sums do.
//!
//! The kernel's clock is a whole number of ticks. An event occurs at the tick nearest to its exact time, and a
//! [`Remainder`] keeps the difference. Each duration is added to the exact time, so that only the sum is rounded.

use std::num::NonZeroU64;

use imminent::dynamic::{AnyMessage, SubTickDelay};
use imminent::{Time, TimeError};

use crate::values::Job;

/// A float, or a time without a remainder, is recognized as a fraction if it is a multiple of `1 / DENOMINATOR` units.
/// This is the number of seconds in a week, so it covers the conversions between common units of time.
const DENOMINATOR: u64 = 604_800;
/// The denominator where no fractional duration is involved: the number of minutes in a day. A random time seldom
/// matches such a multiple.
const COARSE_DENOMINATOR: u64 = 1440;
/// A float with a larger numerator in lowest terms is more likely to be a random value than a fraction.
const MAX_NUMERATOR: u64 = 10_000_000;
/// One tick, in the fixed-point units of remainders and fractions.
const TICK: f64 = (1_u128 << 64) as f64;

/// The difference between an event's exact time and its tick, if it is known. The default is unknown.
///
/// The value is the difference plus [`Remainder::ORIGIN`], in units of 2^-64 ticks. So an addition overflows exactly
/// when the sum rounds to the next tick.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize,
)]
#[doc(hidden)]
pub struct Remainder(Option<NonZeroU64>);

impl Remainder {
    /// Half a tick and a margin, with which an exact half rounds up in spite of truncated fractions.
    const ORIGIN: u64 = (1 << 63) + (1 << 40);
    pub const ZERO: Remainder = Remainder(NonZeroU64::new(Remainder::ORIGIN));

    /// Returns the fixed-point value for an event at `time`. If it is unknown, the exact time is taken to be the
    /// multiple of `1 / DENOMINATOR` that rounds to `time`, or else `time` itself.
    fn resolve(self, time: Time) -> u64 {
        self.0.map_or_else(|| Remainder::infer(time, DENOMINATOR), NonZeroU64::get)
    }

    /// Returns this remainder if it is known, and otherwise that of a multiple of `1 / COARSE_DENOMINATOR` at `time`.
    #[inline]
    pub fn or_infer_coarsely(self, time: Time) -> Remainder {
        Remainder(self.0.or_else(|| NonZeroU64::new(Remainder::infer(time, COARSE_DENOMINATOR))))
    }

    fn infer(time: Time, denominator: u64) -> u64 {
        let (ticks, half) = (Time::TICKS_PER_UNIT, denominator / 2);
        // The distance from half a tick before `time` to the next multiple, in units of `1 / denominator` ticks.
        let distance = (ticks + half - time.ticks() % ticks * denominator % ticks) % ticks;
        if distance >= denominator {
            return Remainder::ORIGIN;
        }
        ((u128::from(distance) << 64) / u128::from(denominator)) as u64 + (Remainder::ORIGIN - (1 << 63))
    }

    /// Returns the exact time minus `time`, in ticks.
    fn to_ticks(self, time: Time) -> f64 {
        (i128::from(self.resolve(time)) - i128::from(Remainder::ORIGIN)) as f64 / TICK
    }
}

/// An instant: its nearest tick and the remainder.
#[derive(Clone, Copy, Default, serde::Serialize, serde::Deserialize)]
#[doc(hidden)]
pub struct ExactTime {
    pub tick: Time,
    pub remainder: Remainder,
}

impl ExactTime {
    pub const ZERO: ExactTime = ExactTime::new(Time::ZERO, Remainder::ZERO);
    pub const NEVER: ExactTime = ExactTime::new(Time::INFINITY, Remainder::ZERO);

    #[inline(always)]
    pub const fn new(tick: Time, remainder: Remainder) -> ExactTime {
        ExactTime { tick, remainder }
    }

    /// Returns the instant at `tick`, whose remainder is unknown.
    #[inline(always)]
    pub const fn at(tick: Time) -> ExactTime {
        ExactTime::new(tick, Remainder(None))
    }

    /// Returns the duration from `earlier`, whose tick must be smaller. The result is at least one tick.
    pub fn since(self, earlier: ExactTime) -> ExactDuration {
        let whole = self.tick - earlier.tick;
        if self.remainder == earlier.remainder || whole > Time::MAX {
            return whole.into();
        }
        let (fraction, borrows) =
            self.remainder.resolve(self.tick).overflowing_sub(earlier.remainder.resolve(earlier.tick));
        match whole - Time::from_ticks(borrows.into()) {
            Time::ZERO => Time::TICK.into(),
            whole => ExactDuration { whole, fraction },
        }
    }

    /// Returns the duration from `earlier` in units, as nearly as a float can hold it.
    pub fn units_since(self, earlier: ExactTime) -> f64 {
        let correction = self.remainder.to_ticks(self.tick) - earlier.remainder.to_ticks(earlier.tick);
        ((self.tick - earlier.tick).as_f64() + correction / Time::TICKS_PER_UNIT as f64).max(0.0)
    }
}

impl std::fmt::Debug for ExactTime {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.tick.fmt(f)
    }
}

impl std::ops::Add<ExactDuration> for ExactTime {
    type Output = ExactTime;

    #[inline(always)]
    fn add(self, duration: ExactDuration) -> ExactTime {
        #[inline(never)]
        fn add_in_general(start: ExactTime, duration: ExactDuration) -> ExactTime {
            if duration.fraction == 0 {
                return ExactTime::new(start.tick + duration.whole, start.remainder);
            }
            let (sum, carries) = start.remainder.resolve(start.tick).overflowing_add(duration.fraction);
            let tick = start.tick + duration.whole + Time::from_ticks(carries.into());
            ExactTime::new(tick, Remainder(NonZeroU64::new(sum.max(1))))
        }
        match self.tick.ticks().checked_add(duration.whole.ticks()) {
            Some(sum) if sum <= Time::MAX.ticks() && duration.fraction == 0 => {
                ExactTime::new(Time::from_ticks(sum), self.remainder)
            }
            _ => {
                std::hint::cold_path();
                add_in_general(self, duration)
            }
        }
    }
}

/// A duration: its whole ticks and a fraction of a tick.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
#[doc(hidden)]
pub struct ExactDuration {
    pub whole: Time,
    /// In units of 2^-64 ticks.
    pub fraction: u64,
}

impl ExactDuration {
    /// Returns `whole` plus `numerator / denominator` ticks, which must be less than one.
    pub fn new(whole: Time, numerator: u64, denominator: u64) -> ExactDuration {
        ExactDuration { whole, fraction: ((u128::from(numerator) << 64) / u128::from(denominator)) as u64 }
    }

    /// Converts `units` exactly if it is recognized as a fraction, and otherwise rounds it as [`Time::try_new`] does.
    #[inline]
    pub fn try_from_units(units: f64) -> Result<ExactDuration, TimeError> {
        ExactDuration::recognize_fraction(units).map_or_else(|| Time::try_new(units).map(Into::into), Ok)
    }

    /// Converts `units`, which must not be negative, with all the precision of the float. A positive value gives at
    /// least one tick.
    pub fn approximate(units: f64) -> ExactDuration {
        let ticks = units * Time::TICKS_PER_UNIT as f64;
        match ExactDuration::recognize_fraction(units) {
            Some(exact) => exact,
            None if ticks < 1.0
                || (ticks - ticks.round()).abs() <= 4.0 * f64::EPSILON * ticks
                || !ticks.is_finite() =>
            {
                Time::new(units).into()
            }
            None => ExactDuration {
                whole: Time::from_ticks(ticks as u64),
                fraction: (ticks.fract() * TICK) as u64,
            },
        }
    }

    /// Returns the fraction that `units` equals within its rounding error, unless that is a whole number of ticks.
    #[inline(always)]
    pub fn recognize_fraction(units: f64) -> Option<ExactDuration> {
        #[inline(never)]
        fn convert(multiple: u64) -> Option<ExactDuration> {
            let ticks = u128::from(multiple) * u128::from(Time::TICKS_PER_UNIT);
            let numerator = (ticks % u128::from(DENOMINATOR)) as u64;
            let whole = || Time::from_wide_ticks(ticks / u128::from(DENOMINATOR));
            (numerator != 0 && multiple / compute_gcd(multiple, DENOMINATOR) <= MAX_NUMERATOR)
                .then(|| ExactDuration::new(whole(), numerator, DENOMINATOR))
        }
        ExactDuration::may_be_fraction(units).then(|| convert(round_to_multiple(units) as u64)).flatten()
    }

    /// Returns whether `units` is a multiple of `1 / DENOMINATOR`, within its rounding error.
    #[inline(always)]
    pub(crate) fn may_be_fraction(units: f64) -> bool {
        let scaled = units * DENOMINATOR as f64;
        (scaled - round_to_multiple(units)).abs() < 3.0 * f64::EPSILON * scaled
    }

    /// Returns the nearest whole number of ticks.
    #[inline]
    pub fn round(self) -> Time {
        (ExactTime::ZERO + self).tick
    }

    /// Returns the duration in units, as nearly as a float can hold it.
    pub fn to_units(self) -> f64 {
        self.whole.as_f64() + self.fraction as f64 / TICK / Time::TICKS_PER_UNIT as f64
    }

    /// Returns the whole ticks and the rest of a coupling's delay.
    pub fn to_coupling_delay(self) -> (Time, Option<SubTickDelay>) {
        fn apply(message: &dyn AnyMessage, now: Time, fraction: u64) -> (Option<Box<dyn AnyMessage>>, Time) {
            let mut job = message.downcast_ref::<Job>().cloned();
            let start = job.as_ref().map_or(ExactTime::at(now), |job| job.get_exact_time(now));
            let end = start + ExactDuration { whole: Time::ZERO, fraction };
            job.iter_mut().for_each(|job| job.remainder = end.remainder);
            (job.map(|job| Box::new(job) as _), end.tick.saturating_sub(now))
        }
        (self.whole, (self.fraction != 0).then_some(SubTickDelay { fraction: self.fraction, apply }))
    }
}

impl From<Time> for ExactDuration {
    #[inline(always)]
    fn from(whole: Time) -> ExactDuration {
        ExactDuration { whole, fraction: 0 }
    }
}

/// Returns the number of times `1 / DENOMINATOR` that is nearest to `units`.
#[inline(always)]
fn round_to_multiple(units: f64) -> f64 {
    // Adding and subtracting 2^52 rounds to an integer without a library call.
    const SHIFT: f64 = (1_u64 << 52) as f64;
    units * DENOMINATOR as f64 + SHIFT - SHIFT
}

fn compute_gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { compute_gcd(b, a % b) }
}
