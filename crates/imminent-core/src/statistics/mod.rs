//! Running statistics in bounded memory. Each returns `None` when it has no data.

mod quantiles;
mod step_signal;
mod summary;

use crate::Time;

pub use quantiles::Quantiles;
pub use step_signal::StepSignal;
pub use summary::{Moments, Summary};

/// The help text of the `warm_up` argument of a block.
pub const ABOUT_WARM_UP: &str = "When its statistics start, if not at the model's `warm_up`";

/// The percentiles that blocks report unless they are given others.
pub const DEFAULT_PERCENTILES: [f64; 3] = [50.0, 95.0, 99.0];

/// The mean of durations, summed exactly.
#[derive(Clone, Copy, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct MeanTime {
    count: u64,
    ticks: u128,
}

impl MeanTime {
    /// Adds a duration.
    #[inline]
    pub fn add(&mut self, duration: Time) {
        self.count += 1;
        self.ticks += u128::from(duration.ticks());
    }

    /// Adds `count` durations of zero.
    pub fn add_zeros(&mut self, count: u64) {
        self.count += count;
    }

    /// Returns the number of durations.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// Returns the mean, in time units.
    pub fn mean(&self) -> Option<f64> {
        (self.count > 0).then(|| self.ticks as f64 / self.count as f64 / Time::TICKS_PER_UNIT as f64)
    }
}

/// A count, such as the length of a queue, averaged exactly over time.
///
/// ```
/// use imminent_core::statistics::TimeWeightedCount;
/// use imminent_core::Time;
///
/// let mut queue = TimeWeightedCount::since(Time::whole(10));
/// queue.set(Time::whole(5), 4);
/// queue.set(Time::whole(15), 0);
/// assert_eq!(queue.mean(Time::whole(20)), Some(2.0));
/// ```
#[derive(Clone, Copy, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct TimeWeightedCount {
    start: Time,
    level: i64,
    /// The sum of each signed change of the count times its tick.
    weighted_changes: i128,
}

impl TimeWeightedCount {
    /// A count of zero that is averaged from `start` on.
    pub fn since(start: Time) -> TimeWeightedCount {
        TimeWeightedCount { start, level: 0, weighted_changes: 0 }
    }

    /// Changes the count.
    #[inline(always)]
    pub fn set(&mut self, now: Time, level: usize) {
        self.weighted_changes +=
            i128::from(level as i64 - self.level) * i128::from(now.max(self.start).ticks());
        self.level = level as i64;
    }

    /// Adds 1 to the count.
    #[inline(always)]
    pub fn increment(&mut self, now: Time) {
        self.weighted_changes += i128::from(now.max(self.start).ticks());
        self.level += 1;
    }

    /// Subtracts 1 from the count.
    #[inline(always)]
    pub fn decrement(&mut self, now: Time) {
        self.weighted_changes -= i128::from(now.max(self.start).ticks());
        self.level -= 1;
    }

    /// Applies several changes that do not precede the start. `weighted_total` is the sum of each times its tick.
    #[doc(hidden)]
    pub fn add_changes(&mut self, total: i64, weighted_total: i128) {
        self.weighted_changes += weighted_total;
        self.level += total;
    }

    /// Like [`set`](Self::set), and faster for a count that rarely changes.
    #[inline(always)]
    pub fn change(&mut self, now: Time, level: usize) {
        if level as i64 != self.level {
            self.set(now, level);
        }
    }

    /// Discards the average so far, and averages the current count from `start` on.
    pub fn restart(&mut self, start: Time) {
        let level = std::mem::replace(self, TimeWeightedCount::since(start)).level;
        self.set(start, level as usize);
    }

    fn area_until(&self, end: Time) -> i128 {
        i128::from(self.level) * i128::from(end.ticks()) - self.weighted_changes
    }

    /// Returns the time average up to `end`.
    pub fn mean(&self, end: Time) -> Option<f64> {
        (end > self.start).then(|| self.area_until(end) as f64 / (end - self.start).ticks() as f64)
    }
}
