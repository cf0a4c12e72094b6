//! The mapping between model time and the time of an FMU.

use imminent_config::input::TimeUnit;
use imminent_core::Time;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct TimeScale {
    /// The FMU's time at model time 0.
    pub start: f64,
    /// The length of one unit of model time in the FMU's time.
    pub unit: f64,
}

impl TimeScale {
    /// An FMU counts seconds. A model without a time unit counts whatever the FMU does.
    pub fn new(start: f64, unit: Option<TimeUnit>) -> TimeScale {
        TimeScale { start, unit: unit.map_or(1.0, |unit| unit.to_nanoseconds() as f64 / 1e9) }
    }

    pub fn to_fmu_time(self, time: Time) -> f64 {
        self.start + time.as_f64() * self.unit
    }

    /// Rounds to the nearest tick. A time before `start` gives 0.
    pub fn to_model_time(self, fmu_time: f64) -> Time {
        if fmu_time == f64::INFINITY {
            return Time::INFINITY;
        }
        let units = ((fmu_time - self.start) / self.unit).max(0.0);
        let fraction_ticks = (units.fract() * Time::TICKS_PER_UNIT as f64).round() as u64;
        Time::whole(units as u64) + Time::from_ticks(fraction_ticks)
    }
}
