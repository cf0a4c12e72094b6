//! Assigns servers to jobs.
//!
//! Within an instant every assignment is provisional, and each transition revises it. So it depends only on the jobs
//! and servers that have arrived in the instant so far, and not on the steps in which they arrived.

use imminent::Time;
use imminent_config::values::{ExactDuration, ExactTime};

use super::in_service::JobsInService;
use super::service::{Progress, Work};
use super::{BasicServer, Preempt};
use crate::queueing::waiting::{Entry, QueueKey};

/// A service that starts at the current time. The deadline of its entry is the completion time.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub(super) struct ProvisionalService {
    /// The job's demand and deadline in the queue, to which it may return.
    pub work: Work,
    pub queue_deadline: ExactTime,
    pub duration: ExactDuration,
}

/// Returns whether a job that has no claim to a server precedes one that was in service before the current instant.
fn preempts(challenger: &QueueKey, incumbent: &QueueKey) -> bool {
    challenger.priority < incumbent.priority
}

impl BasicServer {
    /// Gives the servers to the most urgent jobs.
    #[inline]
    pub(super) fn allocate_servers(&mut self) {
        while self.count_busy() > self.server_count && self.evict_least_urgent() {}
        loop {
            let has_idle_server = self.count_busy() < self.server_count;
            if !(has_idle_server || self.has_priority_inversion() && self.evict_least_urgent())
                || !self.admit_most_urgent()
            {
                break;
            }
        }
    }

    /// Returns whether a waiting job precedes one whose server can be taken away.
    #[inline]
    fn has_priority_inversion(&self) -> bool {
        let (waiting, starting) = (self.queue.get_overtaking_key(), self.provisional.last_key());
        let (displaced, running) = match &self.in_service {
            JobsInService::Preemptive(jobs) => (jobs.displaced.first_key(), jobs.running.last_key()),
            JobsInService::Nonpreemptive(_) => (None, None),
        };
        waiting.zip(starting).is_some_and(|(waiting, starting)| waiting < starting)
            || waiting.zip(running).is_some_and(|(waiting, running)| preempts(waiting, running))
            || displaced.zip(starting).is_some_and(|(displaced, starting)| !preempts(starting, displaced))
    }

    /// Takes the server from the least urgent job that can lose it. Returns whether there was such a job.
    #[cold]
    fn evict_least_urgent(&mut self) -> bool {
        if let Some(jobs) = self.in_service.as_preemptible()
            && let Some(running) = jobs.running.last_key()
            && self.provisional.last_key().is_none_or(|starting| preempts(starting, running))
        {
            jobs.running.pop_last().into_iter().for_each(|entry| jobs.displaced.insert(entry));
            self.queue.external_count += 1;
            return true;
        }
        let Some(Entry { key, value, .. }) = self.provisional.pop_last() else { return false };
        self.queue.insert(Entry { key, value: value.work, deadline: value.queue_deadline }, self.now);
        true
    }

    /// Gives an idle server to the most urgent waiting job. Returns whether there was such a job.
    #[inline]
    fn admit_most_urgent(&mut self) -> bool {
        if let Some(jobs) = self.in_service.as_preemptible()
            && let Some(displaced) = jobs.displaced.first_key()
            && self.queue.get_overtaking_key().is_none_or(|waiting| !preempts(waiting, displaced))
        {
            jobs.displaced.pop_first().into_iter().for_each(|entry| jobs.running.insert(entry));
            self.queue.external_count -= 1;
            return true;
        }
        self.queue.pop(self.now).map(|entry| self.start_provisionally(entry)).is_some()
    }

    #[inline]
    pub(super) fn start_provisionally(&mut self, Entry { key, value: work, deadline }: Entry<Work>) {
        let duration = self.service.resolve_duration(&work, &key.job, self.now);
        let remainder = if key.arrival == self.now { key.job.remainder } else { self.completion_remainder };
        // Only preemption needs a known remainder. Otherwise it stays unknown, as on the fast path.
        let is_inferred = duration.fraction == 0 && self.preempt != Preempt::None;
        let remainder = if is_inferred { remainder.or_infer_coarsely(self.now) } else { remainder };
        let end = ExactTime::new(self.now, remainder) + duration;
        let value = ProvisionalService { work, queue_deadline: deadline, duration };
        self.provisional.insert(Entry { key, value, deadline: end });
    }

    /// Makes the assignments of the current instant final, before time advances.
    #[inline]
    pub(super) fn commit_assignments(&mut self) {
        while let Some(Entry { mut key, value, deadline }) = self.provisional.pop_first() {
            let wait = value.work.compute_wait(key.arrival, self.now);
            if self.preempt == Preempt::None {
                self.queue.statistics.record_wait(self.now, wait);
                key.job = self.queue.tracker.stamp(key.job, key.arrival, wait);
            }
            let value = Progress { remaining: value.duration, wait };
            self.in_service.insert(Entry { key, value, deadline });
        }
        while self.queue.external_count > 0 {
            self.commit_preemption();
        }
        self.queue.end_instant();
    }

    /// Returns the least urgent displaced job, if there is one, to its position in the queue. There it needs no
    /// capacity and has no deadline.
    fn commit_preemption(&mut self) {
        let displaced = self.in_service.as_preemptible().and_then(|jobs| jobs.displaced.pop_last());
        let Some(Entry { key, value: mut progress, deadline: end }) = displaced else { return };
        if self.preempt == Preempt::Resume {
            let now = ExactTime::new(self.now, self.arrival_remainder.or_infer_coarsely(self.now));
            progress.remaining = end.since(now);
        }
        let value = Work::Preempted(self.now, Box::new(progress));
        self.queue.external_count -= 1;
        self.queue.insert(Entry { key, value, deadline: ExactTime::NEVER }, self.now);
    }

    /// Removes the provisional services of zero length. A preemption that made one possible becomes final.
    pub(super) fn complete_zero_length_services(&mut self) {
        while let Some(Entry { key, value, .. }) = self.provisional.pop_expired(self.now) {
            self.queue.statistics.record_wait(self.now, value.work.compute_wait(key.arrival, self.now));
            self.commit_preemption();
        }
    }

    /// Returns the waits that `commit_assignments` will record.
    pub(super) fn iter_provisional_waits(&self) -> impl Iterator<Item = Time> {
        let starting = self.provisional.iter().filter(|_| self.preempt == Preempt::None);
        starting.map(|(key, service, _)| service.work.compute_wait(key.arrival, self.now))
    }
}
