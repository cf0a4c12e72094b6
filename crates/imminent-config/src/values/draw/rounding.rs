//! Detects durations that are too short to be rounded to ticks.

use imminent::{Time, fail};

/// The relative change of the total that rounding may cause.
const MAX_DISTORTION: f64 = 1e-3;

/// The totals of a sequence of durations, before and after rounding.
#[derive(Clone, Copy, Debug, Default, serde::Serialize, serde::Deserialize)]
#[doc(hidden)]
pub struct RoundingTotals {
    count: u64,
    requested_units: f64,
    rounded_ticks: f64,
}

impl RoundingTotals {
    pub fn get_count(&self) -> u64 {
        self.count
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// Adds `count` durations with the given totals. The run fails if rounding has distorted the sequence, which
    /// `source` names.
    #[inline]
    pub fn add(&mut self, count: usize, requested_units: f64, rounded: Time, source: impl std::fmt::Display) {
        if rounded > Time::MAX {
            return;
        }
        self.count += count as u64;
        self.requested_units += requested_units;
        self.rounded_ticks += rounded.ticks() as f64;
        let requested_ticks = self.requested_units * Time::TICKS_PER_UNIT as f64;
        let excess = (self.rounded_ticks - requested_ticks).abs() - MAX_DISTORTION * requested_ticks;
        // Unbiased rounding errors add up to a standard deviation of 0.29 √count ticks.
        if excess > 0.0 && excess > 10.0 + 2.0 * (self.count as f64).sqrt() {
            fail!(
                "rounding to ticks of 1e-9 changes the mean of {source} from {:.3e} to {:.3e}; use a smaller unit of \
                 time, so that these durations are larger numbers",
                self.requested_units / self.count as f64,
                self.rounded_ticks / Time::TICKS_PER_UNIT as f64 / self.count as f64,
            );
        }
    }
}
