//! The transitions of a FIFO server that sends only completed jobs, for an instant with one arrival or one completion.
//!
//! They have the same effect as the general transitions.

use std::mem;

use imminent::{Inputs, Outputs, Time};
use imminent_config::values::{EvaluationContext, ExactDuration, ExactTime, Job, Remainder};

use super::allocation::ProvisionalService;
use super::in_service::JobsInService;
use super::service::Work;
use super::{BasicServer, Server};
use crate::queueing::level_output::LevelOutput;
use crate::queueing::waiting::{Entry, FifoEntry};
use crate::time_advance::compute_time_left;

/// The service that the fast path started last. It is stored separately, so that a second transition at its start time
/// can revise it.
#[derive(Clone)]
pub(super) struct LatestService {
    pub job: Job,
    pub arrival: Time,
    pub start: Time,
    duration: ExactDuration,
    pub end: ExactTime,
}

/// Values that the fast path keeps up to date, and that are otherwise invalid.
#[derive(Clone, Default)]
pub(super) struct FastPathCache {
    idle_count: usize,
    /// The next completion among the services other than the latest, and among all.
    earlier_completion: Time,
    next_completion: Time,
}

impl BasicServer {
    /// Switches to the fast path if that applies to a transition at `now`, and returns whether it has.
    pub(super) fn enter_fast_path(&mut self, now: Time) -> bool {
        let applies = !self.uses_fast_path
            && now > self.now
            && self.queue.is_fifo()
            && !self.level_outputs.iter().any(LevelOutput::is_coupled)
            && self.lets.is_empty()
            && self.service.is_drawn_on_arrival()
            && self.count_busy() <= self.server_count;
        if applies {
            self.commit_assignments();
            let (idle_count, next_completion) =
                (self.server_count - self.count_busy(), self.in_service.get_next_completion());
            self.cache = FastPathCache { idle_count, earlier_completion: next_completion, next_completion };
            self.uses_fast_path = true;
        }
        applies
    }

    /// Converts the state of the fast path to that of the general transitions.
    #[inline]
    pub(super) fn leave_fast_path(&mut self) {
        if !mem::take(&mut self.uses_fast_path) {
            return;
        }
        self.queue.resume_instant(self.now);
        if let Some(LatestService { job, arrival, duration, end, .. }) =
            self.latest.take_if(|latest| latest.start == self.now)
        {
            let Entry { key, value: work, deadline } =
                self.queue.convert_fifo_entry(FifoEntry { job, arrival, demand: Work::Drawn(duration) });
            let value = ProvisionalService { work, queue_deadline: deadline, duration };
            self.provisional.insert(Entry { key, value, deadline: end });
        }
        self.commit_latest();
    }

    #[inline(never)]
    fn commit_latest(&mut self) {
        if let (Some(latest), JobsInService::Nonpreemptive(jobs)) = (self.latest.take(), &mut self.in_service)
        {
            let wait = latest.start.since(latest.arrival);
            self.queue.statistics.record_wait(latest.start, wait);
            let job = self.queue.tracker.stamp(latest.job, latest.arrival, wait);
            jobs.add_at(latest.end.tick, job.with_remainder(latest.end.remainder));
            self.cache.earlier_completion = self.cache.earlier_completion.min(latest.end.tick);
        }
    }

    /// Starts a service of positive length at `start`, which is the current time, and returns the next completion.
    #[inline(always)]
    fn start_latest(&mut self, job: Job, arrival: Time, start: ExactTime, duration: ExactDuration) -> Time {
        let end = start + duration;
        if self.latest.is_some() {
            self.commit_latest();
        }
        // The old value is `None`, so forgetting it only saves a test.
        mem::forget(self.latest.replace(LatestService { job, arrival, start: start.tick, duration, end }));
        self.cache.earlier_completion.min(end.tick)
    }

    #[inline(always)]
    fn schedule_completion(&mut self, next_completion: Time, now: Time) {
        (self.cache.next_completion, self.advance) =
            (next_completion, compute_time_left(next_completion, now));
    }

    /// Applies an external transition, and returns `true`, if the fast path is in use and applies to it.
    #[inline(always)]
    pub fn try_admit_on_fast_path(&mut self, x: &Inputs<Server>) -> bool {
        let (mut jobs, now) = (x.input.iter(), x.now());
        let (Some(job), 1) = (jobs.next(), x.count_messages()) else { return false };
        let is_full = self.cache.idle_count == 0 && self.queue.fifo.len() >= self.queue.get_limit();
        if !self.uses_fast_path || now <= self.now || is_full {
            return false;
        }
        let duration = self.service.draw(&EvaluationContext::new(now, Some(job)));
        (self.now, self.completion_remainder) = (now, Remainder::default());
        if self.cache.idle_count > 0 && duration.whole > Time::ZERO {
            let next_completion = self.start_latest(job.clone(), now, job.get_exact_time(now), duration);
            self.schedule_completion(next_completion, now);
            self.cache.idle_count -= 1;
            self.busy.increment(now);
            return true;
        }
        self.queue.fifo.push_back(FifoEntry {
            job: job.clone(),
            arrival: now,
            demand: Work::Drawn(duration),
        });
        self.queue.statistics.length.increment(now);
        self.schedule_completion(self.cache.next_completion, now);
        if self.cache.idle_count > 0 {
            self.finish_on_general_path();
        }
        true
    }

    #[inline(always)]
    pub fn send_on_fast_path(&self, y: &mut Outputs<Server>) {
        let now = y.now();
        if self.cache.earlier_completion == now {
            self.in_service.send_completed(now, self.queue.tracker, &mut y.reborrow().output);
        }
        if let Some(latest) = &self.latest
            && latest.end.tick == now
        {
            let job = self.queue.tracker.stamp(
                latest.job.clone(),
                latest.arrival,
                latest.start.since(latest.arrival),
            );
            y.output.send(job.with_remainder(latest.end.remainder));
        }
    }

    /// Removes the jobs other than the latest that complete at `now`. Returns their number and largest remainder.
    #[inline(never)]
    fn remove_earlier_completions(&mut self, now: Time) -> (usize, Remainder) {
        let old_count = self.in_service.len();
        let remainder = self.in_service.remove_completed(now, |_| {});
        self.cache.earlier_completion = self.in_service.get_next_completion();
        (old_count - self.in_service.len(), remainder)
    }

    #[inline(always)]
    pub(super) fn complete_on_fast_path(&mut self) {
        let (now, mut completed_count, mut remainder) = (self.cache.next_completion, 0, Remainder::default());
        if self.cache.earlier_completion == now {
            (completed_count, remainder) = self.remove_earlier_completions(now);
        }
        if let Some(latest) = &self.latest
            && latest.end.tick == now
        {
            self.queue.statistics.record_wait(latest.start, latest.start.since(latest.arrival));
            (completed_count, remainder) = (completed_count + 1, remainder.max(latest.end.remainder));
            self.latest = None;
        }
        (self.now, self.completion_remainder) = (now, remainder);
        let next_completion = match self.queue.fifo.front() {
            None => {
                self.cache.idle_count += completed_count;
                self.busy.set(now, self.server_count - self.cache.idle_count);
                let latest_completion = self.latest.as_ref().map_or(Time::INFINITY, |latest| latest.end.tick);
                self.cache.earlier_completion.min(latest_completion)
            }
            Some(&FifoEntry { demand: Work::Drawn(duration), .. })
                if completed_count == 1 && duration.whole > Time::ZERO =>
            {
                let FifoEntry { job, arrival, demand } = self.queue.fifo.pop_front().expect("it has a front");
                // It owns no memory, and dropping it would be a call.
                mem::forget(demand);
                self.queue.statistics.length.decrement(now);
                self.start_latest(job, arrival, ExactTime::new(now, remainder), duration)
            }
            Some(_) => return self.finish_on_general_path(),
        };
        self.schedule_completion(next_completion, now);
    }

    #[cold]
    fn finish_on_general_path(&mut self) {
        self.leave_fast_path();
        self.end_external_transition();
    }
}
