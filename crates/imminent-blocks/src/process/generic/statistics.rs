//! The statistics of the blocks, under the name of an object inside a model.

use imminent::statistics::{Moments, StepSignal, TimeWeightedCount};
use imminent::{Results, Time};

use crate::queueing::QueueStatistics;

/// The length and the waits of a queue.
#[derive(Clone, Copy)]
pub struct WaitStatistics(QueueStatistics);

impl WaitStatistics {
    /// Returns statistics that count from `start`.
    pub fn since(start: Time) -> WaitStatistics {
        WaitStatistics(QueueStatistics::since(start))
    }

    /// Records that `length` requests wait from `now` on.
    #[inline(always)]
    pub fn record_length(&mut self, now: Time, length: usize) {
        self.0.record_length(now, length);
    }

    /// Records that one more request waits from `now` on.
    #[inline(always)]
    pub fn record_arrival(&mut self, now: Time) {
        self.0.length.increment(now);
    }

    /// Records that one request fewer waits from `now` on.
    #[inline(always)]
    pub fn record_departure(&mut self, now: Time) {
        self.0.length.decrement(now);
    }

    /// Records a grant after `wait`.
    #[inline(always)]
    pub fn record_wait(&mut self, now: Time, wait: Time) {
        self.0.record_wait(now, wait);
    }

    /// Records `count` grants without a wait, which followed the start.
    pub fn record_immediate_grants(&mut self, count: u64) {
        self.0.record_zero_waits(count);
    }

    /// Records that a request was canceled.
    pub fn record_reneged(&mut self, now: Time) {
        self.0.record_reneged(now);
    }

    /// Reports under `name`. `arrivals` are the arrival times of the requests that still wait at `end`.
    pub fn report(&self, name: &str, end: Time, arrivals: impl Iterator<Item = Time>, out: &mut Results) {
        out.report_nested(name, |nested| {
            self.0.report(end, arrivals.map(|arrival| end.saturating_sub(arrival)), nested);
        });
    }
}

/// The utilization of a number of servers.
#[derive(Clone, Copy)]
pub struct UsageStatistics {
    busy: TimeWeightedCount,
    available: TimeWeightedCount,
}

impl UsageStatistics {
    /// Returns statistics that count from `start`.
    pub fn since(start: Time) -> UsageStatistics {
        UsageStatistics { busy: TimeWeightedCount::since(start), available: TimeWeightedCount::since(start) }
    }

    /// Records that `busy_count` of `capacity` servers are busy from `now` on. A removed server counts as available
    /// until it is released.
    #[inline(always)]
    pub fn record(&mut self, now: Time, busy_count: usize, capacity: usize) {
        self.busy.set(now, busy_count);
        self.available.change(now, capacity.max(busy_count).min(u32::MAX as usize));
    }

    /// Reports `utilization` under `name`.
    pub fn report(&self, name: &str, end: Time, out: &mut Results) {
        let means = self.busy.mean(end).zip(self.available.mean(end).filter(|&available| available > 0.0));
        out.report(&format!("{name}.utilization"), means.map(|(busy, available)| busy / available));
    }
}

/// The time average of an amount.
#[derive(Clone, Copy)]
pub struct LevelStatistics {
    signal: StepSignal,
    moments: Moments,
}

impl LevelStatistics {
    /// Returns statistics that count from `start`.
    pub fn since(start: Time) -> LevelStatistics {
        LevelStatistics { signal: StepSignal::since(start), moments: Moments::default() }
    }

    /// Records that the amount is `level` from `now` on.
    #[inline]
    pub fn record(&mut self, now: Time, level: f64) {
        if let Some((level, ticks)) = self.signal.replace(now, level) {
            self.moments.add(level, ticks);
        }
    }

    /// Reports the mean `level` under `name`, and if there is a `capacity`, the mean fraction of it that is taken.
    pub fn report(mut self, name: &str, end: Time, capacity: Option<f64>, out: &mut Results) {
        self.record(end, 0.0);
        let level = self.moments.mean();
        if let Some(capacity) = capacity {
            let utilization = level.filter(|_| capacity.is_finite()).map(|level| 1.0 - level / capacity);
            out.report(&format!("{name}.utilization"), utilization);
        }
        out.report(&format!("{name}.level"), level);
    }
}
