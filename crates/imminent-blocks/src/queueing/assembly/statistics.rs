//! The results of a block that holds jobs.

use imminent::statistics::{ABOUT_WARM_UP, MeanTime, TimeWeightedCount};
use imminent::{Results, Setup, Time};
use imminent_config::catalog::BlockType;

#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
pub(super) struct HoldingStatistics {
    /// The block's own warm-up, until it is initialized.
    pub start: Option<Time>,
    held_count: usize,
    length: TimeWeightedCount,
    wait: MeanTime,
}

impl HoldingStatistics {
    pub fn declare(block: BlockType) -> BlockType {
        block
            .optional("warm_up", ABOUT_WARM_UP)
            .result("queue_length", "The time-weighted mean number of jobs that it holds")
            .result("wait", "The mean time for which it held the jobs that have left")
            .result("waiting", "The final number of jobs that it holds")
    }

    pub fn initialize(&mut self, setup: &Setup) {
        let start = self.start.unwrap_or(setup.warm_up()).max(setup.now());
        (self.start, self.length) = (Some(start), TimeWeightedCount::since(start));
    }

    pub fn restart(&mut self, start: Time) {
        let start = *self.start.insert(self.start.map_or(start, |own| own.max(start)));
        self.length.restart(start);
        self.wait = MeanTime::default();
    }

    pub fn is_measuring(&self, now: Time) -> bool {
        Some(now) >= self.start
    }

    pub fn get_held_count(&self) -> usize {
        self.held_count
    }

    pub fn get_departure_count(&self) -> u64 {
        self.wait.count()
    }

    pub fn record_arrival(&mut self, now: Time) {
        self.held_count += 1;
        self.length.set(now, self.held_count);
    }

    pub fn record_departure(&mut self, now: Time, arrival_time: Time) {
        self.held_count -= 1;
        self.length.set(now, self.held_count);
        if self.is_measuring(now) {
            self.wait.add(now - arrival_time);
        }
    }

    pub fn report(&self, end: Time, out: &mut Results) {
        out.report("queue_length", self.length.mean(end));
        out.report("wait", self.wait.mean());
        out.report_snapshot("waiting", self.held_count);
    }
}
