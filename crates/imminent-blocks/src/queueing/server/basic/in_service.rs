//! The jobs whose service started before the current instant.

use imminent::{EventList, Sender, Time};
use imminent_config::values::{ExactTime, Job, Remainder, VisitTracker};

use super::service::Progress;
use crate::queueing::waiting::{DeadlineQueue, Entry};

#[derive(Clone)]
pub(super) enum JobsInService {
    /// Each job keeps its server to the end, so only the completion times matter.
    Nonpreemptive(EventList<Job>),
    Preemptive(Box<PreemptibleJobs>),
}

/// Each entry's deadline is its completion time.
#[derive(Clone, Default)]
pub(super) struct PreemptibleJobs {
    pub running: DeadlineQueue<Progress>,
    /// The jobs that were preempted at the current time. Until time advances, they can continue with no loss.
    pub displaced: DeadlineQueue<Progress>,
}

impl JobsInService {
    #[inline]
    pub fn as_preemptible(&mut self) -> Option<&mut PreemptibleJobs> {
        if let JobsInService::Preemptive(jobs) = self { Some(jobs) } else { None }
    }

    #[inline]
    pub fn len(&self) -> usize {
        match self {
            JobsInService::Nonpreemptive(jobs) => jobs.len(),
            JobsInService::Preemptive(jobs) => jobs.running.len(),
        }
    }

    #[inline]
    pub fn get_next_completion(&self) -> Time {
        match self {
            JobsInService::Nonpreemptive(jobs) => jobs.next_time(),
            JobsInService::Preemptive(jobs) => jobs.running.get_next_deadline(),
        }
    }

    #[inline]
    pub fn insert(&mut self, entry: Entry<Progress>) {
        match self {
            JobsInService::Nonpreemptive(jobs) => {
                jobs.add_at(entry.deadline.tick, entry.key.job.with_remainder(entry.deadline.remainder));
            }
            JobsInService::Preemptive(jobs) => jobs.running.insert(entry),
        }
    }

    /// Sends the jobs that complete at `now`.
    #[inline]
    pub fn send_completed(&self, now: Time, tracker: VisitTracker, output: &mut Sender<'_, Job>) {
        match self {
            JobsInService::Nonpreemptive(jobs) if jobs.next_time() == now => {
                for job in jobs.due() {
                    output.send(job.clone());
                }
            }
            JobsInService::Nonpreemptive(_) => {}
            JobsInService::Preemptive(jobs) => {
                output.send_all(iter_completed(&jobs.running, now, tracker, |_, progress| progress.wait))
            }
        }
    }

    /// Removes the jobs that complete at `now`, and returns the largest remainder of their completion times.
    /// `record_wait` receives the wait of each preemptible job, which is final only now.
    #[inline]
    pub fn remove_completed(&mut self, now: Time, mut record_wait: impl FnMut(Time)) -> Remainder {
        let mut remainder = Remainder::default();
        match self {
            JobsInService::Nonpreemptive(jobs) if jobs.next_time() == now => {
                jobs.take_due(|job| remainder = remainder.max(job.remainder));
            }
            JobsInService::Nonpreemptive(_) => {}
            JobsInService::Preemptive(jobs) => {
                while let Some(entry) = jobs.running.pop_expired(now) {
                    record_wait(entry.value.wait);
                    remainder = remainder.max(entry.deadline.remainder);
                }
            }
        }
        remainder
    }

    /// Returns each job with its completion time, in no particular order.
    pub fn collect_completions(&self) -> Vec<(Time, &Job)> {
        match self {
            JobsInService::Nonpreemptive(jobs) => jobs.iter_sorted().collect(),
            JobsInService::Preemptive(jobs) => {
                jobs.running.iter().map(|(key, _, end)| (end.tick, &key.job)).collect()
            }
        }
    }
}

/// Returns a copy of each job whose completion time, which is its entry's deadline, is `now`.
#[inline]
pub(super) fn iter_completed<T>(
    jobs: &DeadlineQueue<T>,
    now: Time,
    tracker: VisitTracker,
    get_wait: impl Fn(Time, &T) -> Time,
) -> impl Iterator<Item = Job> {
    jobs.iter_expired(now).map(move |(key, end): (_, ExactTime)| {
        let wait =
            tracker.is_enabled().then(|| jobs.get(key)).flatten().map(|value| get_wait(key.arrival, value));
        tracker.stamp(key.job.clone(), key.arrival, wait.unwrap_or_default()).with_remainder(end.remainder)
    })
}
