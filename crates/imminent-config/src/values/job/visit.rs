//! The waits of a job, and its latest visit to a block.

use std::num::NonZeroU64;

use imminent::{Setup, Time};
use serde::{Deserialize, Serialize};

use super::Job;

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct VisitStamp {
    /// The identity of the block that the job left last, plus one.
    block: Option<NonZeroU64>,
    arrival: Time,
    start: Time,
    last_wait: Time,
    total_wait: Time,
}

/// Records visits in the jobs that leave one block. It has no effect unless the run
/// [tracks visits](imminent::Settings::track_visits).
#[derive(Clone, Copy, Debug, Default)]
pub struct VisitTracker(Option<NonZeroU64>);

impl VisitTracker {
    /// Creates the tracker of the component that `setup` initializes.
    pub fn new(setup: &Setup) -> VisitTracker {
        VisitTracker(setup.tracks_visits().then(|| NonZeroU64::MIN.saturating_add(setup.identity())))
    }

    /// Returns whether the run tracks visits.
    #[inline(always)]
    pub fn is_enabled(self) -> bool {
        self.0.is_some()
    }

    /// Returns `job` as it leaves a block that it entered at `arrival`, and where it waited for `wait` in all.
    #[inline(always)]
    #[must_use]
    pub fn stamp(self, mut job: Job, arrival: Time, wait: Time) -> Job {
        if self.is_enabled() {
            std::hint::cold_path();
            let stamp = self.begin_stamp(job.details.get_or_create(), arrival);
            (stamp.start, stamp.last_wait, stamp.total_wait) =
                (arrival + wait, wait, stamp.total_wait + wait);
        }
        job
    }

    /// Records a visit to a block that has no queue. The job's waits are unchanged.
    #[inline(always)]
    pub fn stamp_without_wait(self, job: &mut Job, arrival: Time) {
        if self.is_enabled() {
            self.begin_stamp(job.details.get_or_create(), arrival);
        }
    }

    /// Records that `job` combines `parts`, which have been [stamped](Self::stamp). Their visits replace its own.
    pub fn attach_parts(self, job: &mut Job, parts: &[Job]) {
        if self.is_enabled() {
            let details = job.details.get_or_create();
            details.stamp.block = self.0;
            details.get_shared_mut().parts = Some(parts.into());
        }
    }

    #[inline]
    fn begin_stamp(self, details: &mut super::details::Details, arrival: Time) -> &mut VisitStamp {
        if details.shared.as_ref().is_some_and(|shared| shared.parts.is_some()) {
            details.get_shared_mut().parts = None;
        }
        let stamp = &mut details.stamp;
        (stamp.block, stamp.arrival, stamp.start) = (self.0, arrival, arrival);
        stamp
    }
}

impl Job {
    #[inline]
    pub(super) fn get_stamp(&self) -> VisitStamp {
        self.details.get().map_or_else(VisitStamp::default, |details| details.stamp)
    }

    pub(super) fn get_parts(&self) -> Option<&[Job]> {
        self.details.get()?.shared.as_ref()?.parts.as_deref()
    }

    /// Returns the job's wait at the last block with a queue that it left. It is zero unless the run
    /// [tracks visits](imminent::Settings::track_visits).
    #[inline]
    pub fn last_wait(&self) -> Time {
        self.get_stamp().last_wait
    }

    /// Returns the sum of the job's waits. It is zero unless the run [tracks visits](imminent::Settings::track_visits).
    #[inline]
    pub fn total_wait(&self) -> Time {
        self.get_stamp().total_wait
    }

    /// Adds the waits of the `batch` that this job has been a member of.
    #[must_use]
    pub fn with_waits_of(mut self, batch: &Job) -> Job {
        let VisitStamp { last_wait, total_wait, block, .. } = batch.get_stamp();
        if block.is_some() {
            let stamp = &mut self.details.get_or_create().stamp;
            stamp.total_wait += total_wait;
            if batch.get_parts().is_none() {
                stamp.last_wait = last_wait;
            }
        }
        self
    }

    /// If this job last left the component `identity`, returns each job whose visit ended then, with the times of its
    /// arrival and of the end of its wait.
    #[inline]
    pub fn iter_visits(&self, identity: u64) -> impl Iterator<Item = (&Job, Time, Time)> {
        let is_sender = self.get_stamp().block == Some(NonZeroU64::MIN.saturating_add(identity));
        let jobs = if is_sender { self.get_parts().unwrap_or(std::slice::from_ref(self)) } else { &[] };
        jobs.iter().map(|job| (job, job.get_stamp().arrival, job.get_stamp().start))
    }
}
