//! The linear map between clock time and model time.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use imminent_core::Time;

use crate::realtime::error::Error;

/// The rate of model time, in model units per second of clock time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Speed(f64);

impl Speed {
    /// One model unit per second.
    pub const ONE: Speed = Speed(1.0);

    /// Creates a speed.
    ///
    /// # Errors
    ///
    /// Returns [`Error::Setup`] unless `units_per_second` is positive and finite.
    pub fn new(units_per_second: f64) -> Result<Speed, Error> {
        match units_per_second > 0.0 && units_per_second.is_finite() {
            true => Ok(Speed(units_per_second)),
            false => Err(Error::Setup("a speed is a positive number of model units per second".into())),
        }
    }

    /// Returns the speed in model units per second.
    pub fn units_per_second(self) -> f64 {
        self.0
    }
}

impl FromStr for Speed {
    type Err = Error;

    fn from_str(text: &str) -> Result<Speed, Error> {
        Speed::new(text.parse().unwrap_or(f64::NAN))
    }
}

impl fmt::Display for Speed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A linear map between clock time and model time. Every deadline is computed from one origin, so errors do not
/// accumulate.
#[derive(Clone, Copy, Debug)]
pub struct TimeMapping {
    /// The model time at the origin.
    pub time: Time,
    /// The clock time at the origin.
    pub clock_time: Duration,
    /// The rate of model time.
    pub speed: Speed,
}

// With this resolution, units per second equal ticks per nanosecond.
const _: () = assert!(Time::TICKS_PER_UNIT == 1_000_000_000);

impl TimeMapping {
    /// Returns the clock time that corresponds to `time`, or [`Duration::MAX`] if it is never reached.
    pub fn deadline(&self, time: Time) -> Duration {
        let nanoseconds =
            (time.ticks().saturating_sub(self.time.ticks()) as f64 / self.speed.0).ceil() as u64;
        let is_reachable = time.is_finite() && nanoseconds < u64::MAX;
        if is_reachable { self.clock_time + Duration::from_nanos(nanoseconds) } else { Duration::MAX }
    }

    /// Returns the model time that corresponds to `clock_time`.
    pub fn time_at(&self, clock_time: Duration) -> Time {
        let ticks = (clock_time.saturating_sub(self.clock_time).as_nanos() as f64 * self.speed.0) as u64;
        Time::from_ticks(self.time.ticks().saturating_add(ticks)).min(Time::MAX)
    }
}
