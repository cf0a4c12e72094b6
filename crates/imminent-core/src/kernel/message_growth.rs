//! Detects messages that multiply in a loop with delays, which would exhaust the memory before any step is too large.

use std::collections::VecDeque;

use crate::time::Time;

/// The number of record counts whose times are compared. It is odd, so that one is in the middle.
const RECORD_COUNT: usize = 9;
/// A count that exceeds the threshold by this factor is a burst, such as injected input, and starts a new history.
const MIN_BURST_FACTOR: usize = 16;

/// Tracks the number of messages in transit: those sent in a step, and the deliveries for later steps.
#[derive(Default)]
pub(super) struct GrowthDetector {
    /// Exponential growth is allowed up to this count.
    pub limit: usize,
    /// The count above which the next record is set, which is 1.5 times the latest.
    threshold: usize,
    record_times: VecDeque<Time>,
}

impl GrowthDetector {
    /// Returns whether `count` is above the limit and has grown exponentially with time.
    #[inline(always)]
    pub fn is_exploding(&mut self, count: usize, now: Time) -> bool {
        count > self.threshold && self.add_record(count, now)
    }

    #[cold]
    fn add_record(&mut self, count: usize, now: Time) -> bool {
        if count / MIN_BURST_FACTOR > self.threshold {
            self.record_times.clear();
        } else if self.record_times.len() == RECORD_COUNT {
            self.record_times.pop_front();
        }
        self.record_times.reserve_exact(RECORD_COUNT - self.record_times.len());
        self.record_times.push_back(now);
        self.threshold = count + count / 2;
        if count <= self.limit || self.record_times.len() < RECORD_COUNT {
            return false;
        }
        // Exponential growth sets records at even intervals. Linear growth takes five times as long for the second half.
        let (first, middle) = (self.record_times[0], self.record_times[RECORD_COUNT / 2]);
        now > middle && now - middle <= (middle - first) * 2
    }
}
