//! The results of a basic server, and its state as text.

use imminent::{Results, Time};
use imminent_config::values::{DebugText, StructText};
use smallvec::SmallVec;

use super::in_service::JobsInService;
use super::{BasicServer, Preempt};
use crate::abbreviate::{MAX_LISTED_COUNT, abbreviate};
use crate::queueing::server::compute_share;

impl BasicServer {
    pub fn restart_statistics(&mut self, start: Time) {
        self.queue.statistics.restart(start);
        self.busy.restart(start);
        self.available.restart(start);
    }

    pub fn report(&self, end: Time, out: &mut Results) {
        out.report("utilization", compute_share(&self.busy, &self.available, end));
        let mut statistics = self.queue.statistics;
        self.iter_provisional_waits().for_each(|wait| statistics.record_wait(self.now, wait));
        self.latest.iter().for_each(|it| statistics.record_wait(it.start, it.start - it.arrival));
        statistics.report(end, self.iter_current_waits(end), out);
    }

    /// Returns the current wait of each job that waits at `end`.
    fn iter_current_waits(&self, end: Time) -> impl Iterator<Item = Time> {
        let displaced = match &self.in_service {
            JobsInService::Preemptive(jobs) => Some(jobs.displaced.iter()),
            JobsInService::Nonpreemptive(_) => None,
        };
        let displaced =
            displaced.into_iter().flatten().map(move |(_, progress, _)| progress.wait + (end - self.now));
        self.queue.iter().map(move |(_, arrival, work, _)| work.compute_wait(arrival, end)).chain(displaced)
    }

    pub fn get_phase(&self) -> &'static str {
        match (self.count_busy(), self.server_count) {
            (0, 0) => "off",
            (0, _) => "idle",
            _ => "busy",
        }
    }
}

/// Appends the text of a server, whose jobs in service `push_jobs` appends. It only counts the waiting jobs.
#[inline(always)]
pub fn push_server_text(text: &mut String, push_jobs: impl FnOnce(&mut String), waiting_count: usize) {
    let fields = StructText::new(text, "Server").add_field_with("in_service", push_jobs);
    fields.add_field("waiting", &(waiting_count as u64)).finish();
}

impl DebugText for BasicServer {
    fn push_debug(&self, text: &mut String) {
        let push_jobs = |text: &mut String| {
            if self.count_busy() > MAX_LISTED_COUNT {
                return format_args!("{:?}", abbreviate(self.count_busy(), ())).push_debug(text);
            }
            let mut completions = SmallVec::<_, 4>::new();
            if self.in_service.len() + self.provisional.len() > 0 {
                completions.extend(self.in_service.collect_completions());
                completions.extend(self.provisional.iter().map(|(key, _, end)| (end.tick, &key.job)));
            }
            self.latest.iter().for_each(|latest| completions.push((latest.end.tick, &latest.job)));
            if self.preempt == Preempt::None {
                completions.sort_by_key(|&(end, _)| end);
            }
            text.push('{');
            for (index, (end, job)) in completions.iter().enumerate() {
                if index > 0 {
                    text.push_str(", ");
                }
                end.push_debug(text);
                text.push_str(": ");
                job.push_debug(text);
            }
            text.push('}');
        };
        push_server_text(text, push_jobs, self.count_waiting());
    }
}
