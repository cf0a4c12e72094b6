//! The results of a queue.

use imminent::checkpoint::is_default;
use imminent::statistics::{MeanTime, TimeWeightedCount};
use imminent::{Results, Time};

#[derive(Clone, Copy, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct QueueStatistics {
    #[serde(default, skip_serializing_if = "is_default")]
    start: Time,
    pub length: TimeWeightedCount,
    wait: MeanTime,
    #[serde(default, skip_serializing_if = "is_default")]
    dropped_count: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    reneged_count: u64,
}

impl QueueStatistics {
    /// Returns statistics that count from `start`.
    pub fn since(start: Time) -> QueueStatistics {
        QueueStatistics { start, length: TimeWeightedCount::since(start), ..QueueStatistics::default() }
    }

    /// Discards the statistics so far, and counts from `start` on.
    pub fn restart(&mut self, start: Time) {
        *self = QueueStatistics { start, length: self.length, ..QueueStatistics::default() };
        self.length.restart(start);
    }

    #[inline(always)]
    pub fn record_length(&mut self, now: Time, length: usize) {
        self.length.set(now, length);
    }

    #[inline(always)]
    pub fn record_wait(&mut self, now: Time, wait: Time) {
        if now >= self.start {
            self.wait.add(wait);
        }
    }

    /// Records `count` waits of zero since the start.
    pub fn record_zero_waits(&mut self, count: u64) {
        self.wait.add_zeros(count);
    }

    pub fn record_dropped(&mut self, now: Time) {
        self.dropped_count += u64::from(now >= self.start);
    }

    pub fn record_reneged(&mut self, now: Time) {
        self.reneged_count += u64::from(now >= self.start);
    }

    /// Reports the results of a run that ends at `end`. `current_waits` are those of the jobs that still wait.
    pub fn report(&self, end: Time, current_waits: impl Iterator<Item = Time>, out: &mut Results) {
        let (mut unfinished, mut oldest_wait) = (MeanTime::default(), Time::ZERO);
        for wait in current_waits {
            unfinished.add(wait);
            oldest_wait = oldest_wait.max(wait);
        }
        out.report("queue_length", self.length.mean(end));
        out.report("wait", self.wait.mean());
        out.report("dropped", self.dropped_count);
        out.report("reneged", self.reneged_count);
        out.report_snapshot("waiting", unfinished.count());
        out.report_snapshot("oldest_wait", oldest_wait.as_f64());
        if end > self.start && self.is_wait_unrepresentative(unfinished, oldest_wait, end - self.start) {
            out.warn(format!(
                "`wait` is not representative: it omits the jobs that still wait at the end ({} of {}), of which the \
                 oldest has waited for {oldest_wait}",
                unfinished.count(),
                unfinished.count() + self.wait.count(),
            ));
        }
    }

    fn is_wait_unrepresentative(&self, unfinished: MeanTime, oldest_wait: Time, duration: Time) -> bool {
        let [(finished_count, finished_mean), (waiting_count, waiting_mean)] =
            [self.wait, unfinished].map(|waits| (waits.count() as f64, waits.mean().unwrap_or(0.0)));
        let (finished_total, waiting_total) = (finished_count * finished_mean, waiting_count * waiting_mean);
        // After n jobs, even a queue at a load of exactly 1 has a length of only about √n. In a queue that grows
        // linearly, the oldest job has waited twice the mean.
        let is_growing = waiting_count >= (3.0 * finished_count.sqrt()).max(10.0)
            && oldest_wait.as_f64() > 1.5 * finished_mean
            && waiting_total > 0.02 * finished_total;
        let is_starving = waiting_total > finished_total && oldest_wait > duration / 2;
        is_growing || is_starving
    }
}
