//! The solver's clock, which is much finer than a tick so that rounding to ticks cannot accumulate.

use imminent_core::Time;

const TICKS: f64 = Time::TICKS_PER_UNIT as f64;

/// The length of a tick in time units.
pub(super) const TICK: f64 = 1.0 / TICKS;

/// A time as a compensated sum: a rounded value and its rounding error.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) struct CompensatedTime {
    rounded: f64,
    rounding_error: f64,
}

impl CompensatedTime {
    /// Returns this time plus a finite `duration`.
    #[inline(always)]
    pub fn add_duration(self, duration: f64) -> CompensatedTime {
        let added = self.rounding_error + duration;
        let rounded = self.rounded + added;
        CompensatedTime { rounded, rounding_error: added - (rounded - self.rounded) }
    }

    #[inline(always)]
    pub fn duration_since(self, earlier: CompensatedTime) -> f64 {
        (self.rounded - earlier.rounded) + (self.rounding_error - earlier.rounding_error)
    }

    #[inline(always)]
    pub fn is_before(self, other: CompensatedTime) -> bool {
        if self.rounded == other.rounded {
            self.rounding_error < other.rounding_error
        } else {
            self.rounded < other.rounded
        }
    }

    pub fn max(self, other: CompensatedTime) -> CompensatedTime {
        if self.is_before(other) { other } else { self }
    }

    #[inline(always)]
    pub fn as_f64(self) -> f64 {
        self.rounded
    }

    /// Returns the nearest tick, and the signed time from that tick to this instant.
    #[inline(always)]
    pub fn round_to_tick(self) -> (Time, f64) {
        // Times beyond the range of `Time` saturate. The fraction borrows one unit, because `rounding_error` could
        // otherwise make it negative.
        let rounded = self.rounded.min(2e10);
        let whole = rounded as i64;
        let exact_ticks = (rounded - whole as f64 + self.rounding_error + 1.0) * TICKS;
        let ticks = (exact_ticks + 0.5) as i64;
        let total_ticks = i128::from(whole - 1) * i128::from(Time::TICKS_PER_UNIT) + i128::from(ticks);
        (Time::from_wide_ticks(total_ticks as u128), (exact_ticks - ticks as f64) * TICK)
    }
}

impl From<Time> for CompensatedTime {
    fn from(time: Time) -> CompensatedTime {
        let whole = CompensatedTime { rounded: time.whole_units() as f64, rounding_error: 0.0 };
        whole.add_duration((time.ticks() % Time::TICKS_PER_UNIT) as f64 / TICKS)
    }
}
