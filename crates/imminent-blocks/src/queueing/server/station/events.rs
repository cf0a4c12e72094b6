//! The ordinary events of a station: the ends of setups, services and repairs, failures, and releases.

use imminent::Time;
use imminent_config::values::{EvaluationContext, ExactDuration, ExactTime, Job};
use smallvec::SmallVec;

use super::machine::{Activity, Countdown};
use super::{Preempt, Station};

impl Station {
    /// Handles the events of the current time. One that follows from them after no time gets a further step.
    pub(super) fn handle_events(&mut self) {
        let now = self.state.now;
        if let Some(processor) = &mut self.state.processor {
            let completions = SmallVec::<_, 2>::from_iter(
                processor.iter_completions().take_while(|(end, _)| end.tick <= now),
            );
            if let Some(&(end, _)) = completions.first() {
                processor.advance_clock(end);
            }
            completions.iter().for_each(|&(_, index)| _ = processor.remove(index));
            return completions.into_iter().for_each(|(end, index)| self.end_activity(index, end));
        }
        for index in SmallVec::<_, 2>::from_iter(self.pool.iter_imminent(now)) {
            let machine = &self.pool.get_machines()[index];
            let (activity_end, health_end) = (machine.get_activity_end(), machine.health.get_end());
            // A service that ends as its server fails is complete.
            if activity_end.tick <= now {
                self.end_activity(index, activity_end);
            }
            if health_end.tick <= now {
                self.toggle_failure(index, health_end);
            }
        }
    }

    fn end_activity(&mut self, index: usize, end: ExactTime) {
        self.state.remainder = self.state.remainder.max(end.remainder);
        self.pool.modify(index, end, |machine| {
            let Some(assignment) = &mut machine.assignment else { return };
            let (job, task) = (&assignment.entry.key.job, &assignment.entry.value);
            assignment.start = end.tick;
            if let Activity::Setup(key) = assignment.activity {
                machine.key = Some(key);
                assignment.activity = Activity::Service;
                assignment.countdown = Countdown::Paused(task.duration.unwrap_or_default());
                return;
            }
            if self.preempt != Preempt::None {
                self.queue.statistics.record_wait(end.tick, task.wait);
            }
            let job = self.queue.tracker.stamp(job.clone(), assignment.entry.key.arrival, task.wait);
            self.state.completed.push(job.with_remainder(end.remainder));
            (assignment.activity, assignment.countdown) = (Activity::Blocked, Countdown::NEVER);
            machine.assignment.take_if(|_| !self.options.holds_jobs);
        });
    }

    /// Makes a server fail, or ends its repair.
    fn toggle_failure(&mut self, index: usize, now: ExactTime) {
        self.state.remainder = self.state.remainder.max(now.remainder);
        let machine = &self.pool.get_machines()[index];
        let is_failing = !machine.is_down;
        // A service that only begins as the server fails has lost nothing.
        let interrupted = machine.assignment.as_ref().filter(|assignment| {
            is_failing && assignment.activity == Activity::Service && assignment.start < now.tick
        });
        let policy = self.options.failures.as_ref().map(|it| it.policy).filter(|&it| it != Preempt::None);
        let new_duration = match (interrupted, policy.unwrap_or(self.preempt)) {
            (Some(assignment), Preempt::Restart) => assignment.entry.value.duration,
            (Some(assignment), Preempt::Resample) => {
                let entry = assignment.entry.clone();
                Some(self.sample_service(&entry))
            }
            _ => None,
        };
        if is_failing {
            self.state.statistics.record_failure(now.tick);
        }
        let health = self.sample_health(is_failing);
        self.pool.modify(index, now, |machine| {
            (machine.is_down, machine.health) = (is_failing, Countdown::Paused(health));
            if let (Some(assignment), Some(duration)) = (&mut machine.assignment, new_duration) {
                assignment.entry.value.duration = Some(duration);
                assignment.countdown = Countdown::Paused(duration);
            }
        });
    }

    /// Returns the time to a server's repair if it `is_down`, and otherwise to its next failure.
    pub(super) fn sample_health(&mut self, is_down: bool) -> ExactDuration {
        let Some(failures) = &mut self.options.failures else { return Time::INFINITY.into() };
        let draw = if is_down { &mut failures.time_to_repair } else { &mut failures.time_to_failure };
        draw.sample_duration(&self.lets.extend_context(EvaluationContext::new(self.state.now, None)))
    }

    /// Frees the server that `job` holds after its service. Any other job is ignored, since a server downstream also
    /// reports those that it accepts from elsewhere.
    pub(super) fn release_server(&mut self, job: &Job) {
        if let Some(index) = self.pool.find_blocked(job.id) {
            self.state.remainder = self.state.remainder.max(job.remainder);
            self.pool.modify(index, self.get_exact_time(job.remainder), |machine| machine.assignment = None);
        }
    }
}
