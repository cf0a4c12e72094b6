//! The shares of time of a station's servers.

use imminent::statistics::TimeWeightedCount;
use imminent::{Results, Time};

use super::Station;
use super::machine::{Activity, Status};
use crate::queueing::server::{UNLIMITED, compute_share};

const MEASURED: [Status; 4] = [Status::Serving, Status::Setup, Status::Blocked, Status::Down];

#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
pub(super) struct StationStatistics {
    start: Time,
    /// The number of servers in each status of `MEASURED`.
    counts: [TimeWeightedCount; 4],
    available: TimeWeightedCount,
    setup_count: u64,
    failure_count: u64,
}

impl StationStatistics {
    /// Discards the statistics so far, and counts from `start` on.
    pub fn restart(&mut self, start: Time) {
        (self.start, self.setup_count, self.failure_count) = (start, 0, 0);
        self.counts.iter_mut().chain([&mut self.available]).for_each(|count| count.restart(start));
    }

    pub fn record_setup(&mut self, now: Time) {
        self.setup_count += u64::from(now >= self.start);
    }

    pub fn record_failure(&mut self, now: Time) {
        self.failure_count += u64::from(now >= self.start);
    }
}

impl Station {
    pub(super) fn update_statistics(&mut self) {
        let mut counts = MEASURED.map(|status| self.pool.count(status));
        // A server that was removed counts as available until it is free.
        let mut available = self
            .state
            .server_count
            .max(self.pool.count_occupied())
            .saturating_add(self.pool.count_overtime());
        if let Some(processor) = &self.state.processor {
            (counts[0], available) = (processor.count_busy_servers(), self.state.server_count);
        }
        let (now, statistics) = (self.state.now, &mut self.state.statistics);
        statistics.counts.iter_mut().zip(counts).for_each(|(average, count)| average.change(now, count));
        statistics.available.change(now, available.min(UNLIMITED));
        self.queue.statistics.record_length(now, self.queue.len());
    }

    pub fn restart_statistics(&mut self, start: Time) {
        self.queue.statistics.restart(start);
        self.state.statistics.restart(start);
    }

    pub fn report(&self, end: Time, out: &mut Results) {
        let statistics = &self.state.statistics;
        let [serving, setup, blocked, down] =
            statistics.counts.map(|count| compute_share(&count, &statistics.available, end));
        out.report("utilization", serving);
        if self.options.changeover.is_some() {
            out.report("setup", setup);
            out.report("setups", statistics.setup_count);
        }
        if self.options.failures.is_some() {
            out.report("down", down);
            out.report("failures", statistics.failure_count);
        }
        if self.options.holds_jobs {
            out.report("blocked", blocked);
        }
        self.queue.statistics.report(
            end,
            self.queue.iter().map(|(_, _, task, _)| task.compute_wait(end)),
            out,
        );
        self.warn_if_never_released(end, out);
    }

    /// Warns if a job has been blocked for over half of the run.
    fn warn_if_never_released(&self, end: Time, out: &mut Results) {
        let assignments = self.pool.get_machines().iter().filter_map(|machine| machine.assignment.as_ref());
        let oldest = assignments.filter(|it| it.activity == Activity::Blocked).map(|it| it.start).min();
        if let Some(start) =
            oldest.filter(|&start| end - start > end.saturating_sub(self.state.statistics.start) / 2)
        {
            out.warn(format!(
                "a job has held its server since its service ended at time {start}. Either full queues block each other \
                 in a cycle, or the job does not return to `release`: couple `accepted` of the next server to that input, \
                 and give that server `when_full = \"block\"`"
            ));
        }
    }
}
