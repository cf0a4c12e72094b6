//! The decisions of a station's grant phase.

use imminent::{Time, fail};
use imminent_config::values::{Attribute, EvaluationContext, ExactDuration, ExactTime, JobId, Scalar};

use super::machine::{Activity, Assignment, Countdown, Duty, Machine, Status, Task};
use super::{FailureClock, Preempt, Station};
use crate::queueing::waiting::{Entry, QueueKey, SelectionValues};

/// The maximum number of servers that can fail while they are idle. Each needs its own state.
const MAX_FAILING_COUNT: usize = 1_000_000;

impl Station {
    /// Returns whether [`allocate_servers`](Self::allocate_servers) would change anything.
    pub(super) fn needs_allocation(&self) -> bool {
        let (free_count, idle_count) = (self.count_free_slots(), self.pool.count(Status::Idle));
        (free_count > 0 && self.queue.len() > 0)
            || self.count_admissible() > 0
            || idle_count > free_count
            || (idle_count < free_count && self.can_fail_while_idle())
            || self.find_preemption().is_some()
            || self.state.is_shift_changing
            || !self.state.interrupts.is_empty()
            || self.state.processor.as_ref().is_some_and(|it| it.server_count != self.state.server_count)
    }

    fn can_fail_while_idle(&self) -> bool {
        self.options.get_failure_clock() == Some(FailureClock::Elapsed)
    }

    pub(super) fn allocate_servers(&mut self) {
        let now = self.get_exact_now();
        if let Some(processor) = &mut self.state.processor {
            processor.advance_clock(now);
            processor.server_count = self.state.server_count;
        }
        if std::mem::take(&mut self.state.is_shift_changing) {
            for index in 0..self.pool.get_machines().len() {
                if self.pool.get_machines()[index].assignment.is_some() {
                    self.pool.modify(index, now, |machine| machine.duty = Duty::Overtime);
                }
            }
        }
        (0..self.count_admissible()).for_each(|_| self.admit_job(0));
        self.state.interrupts.sort_unstable();
        std::mem::take(&mut self.state.interrupts).into_iter().for_each(|id| self.interrupt_job(id));
        loop {
            self.update_roster();
            if self.count_free_slots() > 0 && self.queue.len() > 0 {
                self.start_next_job();
            } else if let Some(index) = self.find_preemption() {
                self.preempt_job(index);
            } else {
                break;
            }
        }
    }

    /// Moves the job at `position` in the entrance to the queue.
    fn admit_job(&mut self, position: usize) {
        let Some((arrival_time, mut job)) = self.state.entrance.remove(position) else { return };
        let now = self.state.now;
        if arrival_time < now {
            job.remainder = self.state.remainder;
        }
        let arrival = self.lets.evaluate_and_extend(EvaluationContext::new(now, Some(&job)));
        let duration = (!self.defers_sampling).then(|| self.service.sample_duration(&arrival));
        let task = Task { lets: arrival.lets().into(), duration, wait: Time::ZERO, wait_start: now };
        let entry = self.queue.create_entry(&job, &arrival, task);
        self.queue.insert(entry, now);
        self.state.accepted.extend(self.options.blocks_when_full.then_some(job));
    }

    /// Takes surplus idle servers off duty, and puts those on duty that can fail before they get a job.
    fn update_roster(&mut self) {
        let (free_count, now) = (self.count_free_slots(), self.get_exact_now());
        while self.pool.count(Status::Idle) > free_count {
            let Some(index) = self.pool.iter_idle().next() else { break };
            self.pool.modify(index, now, |machine| machine.duty = Duty::Off);
        }
        if self.can_fail_while_idle() {
            if self.state.server_count > MAX_FAILING_COUNT {
                fail!(
                    "at most {MAX_FAILING_COUNT} servers can fail while they are idle; reduce `servers`, or set \
                     `failure_clock = \"busy\"`"
                );
            }
            (self.pool.count(Status::Idle)..free_count).for_each(|_| _ = self.activate_machine());
        }
    }

    /// Puts one more server on duty, and returns its index.
    fn activate_machine(&mut self) -> usize {
        let index = self.pool.find_off_duty().unwrap_or_else(|| {
            let (key, health) = (self.options.initial_key, Countdown::Paused(self.sample_health(false)));
            let (duty, idle_since) = (Duty::Off, self.state.now);
            self.pool.push(Machine { duty, assignment: None, key, is_down: false, health, idle_since })
        });
        self.pool.modify(index, self.get_exact_now(), |machine| machine.duty = Duty::Regular);
        index
    }

    /// Returns the idle server that is set up for `key`, or else an unused one, or else the one that has been idle longest.
    fn select_machine(&mut self, key: Option<f64>) -> usize {
        let find_idle = |key: Option<f64>| {
            self.pool
                .iter_idle()
                .find(|&index| self.pool.get_machines()[index].key.map(Scalar::from) == key.map(Scalar::from))
        };
        let has_reserve = self.pool.count(Status::Idle) < self.count_free_slots();
        let first_idle = self.pool.iter_idle().next().filter(|_| !has_reserve);
        let index = find_idle(key).or_else(|| find_idle(None)).or(first_idle);
        index.unwrap_or_else(|| self.activate_machine())
    }

    /// Gives a free server to the first job of the queue.
    fn start_next_job(&mut self) {
        let now = self.state.now;
        let next_machine = self.pool.iter_idle().next().or(self.pool.find_off_duty());
        let last_key =
            next_machine.map_or(self.options.initial_key, |index| self.pool.get_machines()[index].key);
        let inputs = self.lets.get_input_values();
        let get_values =
            |_, task: &Task| SelectionValues::new(inputs, &task.lets, task.compute_wait(now), last_key);
        let Some(mut entry) = self.queue.pop_selected(now, get_values) else { return };

        entry.value.wait = entry.value.compute_wait(now);
        if self.preempt == Preempt::None {
            self.queue.statistics.record_wait(now, entry.value.wait);
        }
        let duration = entry.value.duration.unwrap_or_else(|| self.sample_service(&entry));
        entry.value.duration = Some(duration);
        let key = self.sample_key(&entry);
        let index = self.select_machine(key);
        let (activity, countdown) = match (key, self.pool.get_machines()[index].key) {
            (Some(key), Some(last_key)) if Scalar::from(key) != Scalar::from(last_key) => {
                (Activity::Setup(key), Countdown::Paused(self.sample_setup(&entry, last_key)))
            }
            _ if let Some(processor) = &mut self.state.processor => {
                processor.insert(index, duration);
                (Activity::Service, Countdown::NEVER)
            }
            _ => (Activity::Service, Countdown::Paused(duration)),
        };
        let remainder = if entry.key.arrival == now { entry.key.job.remainder } else { self.state.remainder };
        self.pool.modify(index, self.get_exact_time(remainder), |machine| {
            machine.key = machine.key.or(key);
            machine.assignment = Some(Assignment { entry, activity, start: now, countdown });
        });
    }

    fn collect_values(
        &self,
        Entry { value: task, .. }: &Entry<Task>,
        last_key: Option<f64>,
    ) -> SelectionValues {
        SelectionValues::new(self.lets.get_input_values(), &task.lets, task.wait, last_key)
    }

    pub(super) fn sample_service(&mut self, entry: &Entry<Task>) -> ExactDuration {
        let values = self.collect_values(entry, None);
        self.service.sample_duration(&values.create_context(self.state.now, &entry.key.job))
    }

    fn sample_key(&mut self, entry: &Entry<Task>) -> Option<f64> {
        let values = self.options.changeover.is_some().then(|| self.collect_values(entry, None))?;
        let context = values.create_context(self.state.now, &entry.key.job);
        self.options
            .changeover
            .as_mut()
            .map(|changeover| changeover.key.sample_scalar(&context).to_formula_value())
    }

    fn sample_setup(&mut self, entry: &Entry<Task>, last_key: f64) -> ExactDuration {
        self.state.statistics.record_setup(self.state.now);
        let values = self.collect_values(entry, Some(last_key));
        let context = values.create_context(self.state.now, &entry.key.job);
        self.options
            .changeover
            .as_mut()
            .map(|changeover| changeover.time.sample_duration(&context))
            .unwrap_or_default()
    }

    /// Returns the server whose job must leave it, for a more urgent job or because there are too many servers.
    fn find_preemption(&self) -> Option<usize> {
        let (priority, index) = self.pool.find_least_urgent()?;
        let is_overtaken = self.queue.get_overtaking_key().is_some_and(|waiting| waiting.priority < priority);
        (is_overtaken || self.pool.count_occupied() > self.count_slots()).then_some(index)
    }

    /// Takes the job from a server, and returns its assignment and the service time that it still needs.
    fn remove_job(&mut self, index: usize) -> Option<(Assignment, ExactDuration)> {
        let now = self.get_exact_now();
        let assignment = self.pool.modify(index, now, |machine| machine.assignment.take())?;
        let remaining = match (&mut self.state.processor, assignment.activity) {
            (Some(processor), _) => processor.remove(index)?,
            (None, Activity::Service) => assignment.countdown.compute_remaining(now),
            (None, _) => assignment.entry.value.duration?,
        };
        Some((assignment, remaining))
    }

    /// Returns a job to its position in the queue. An unfinished setup is lost.
    fn preempt_job(&mut self, index: usize) {
        let Some((Assignment { mut entry, activity, start, .. }, remaining)) = self.remove_job(index) else {
            return;
        };
        let now = self.state.now;
        match self.preempt {
            Preempt::Resume => entry.value.duration = Some(remaining),
            Preempt::Resample if activity == Activity::Service && start < now => entry.value.duration = None,
            _ => {}
        }
        // A job that got its server only in this instant can still renege.
        if entry.key.arrival + entry.value.wait < now {
            entry.deadline = ExactTime::NEVER;
        }
        entry.value.wait_start = now;
        self.queue.insert(entry, now);
    }

    /// Removes the job `id` from a server, the queue or the entrance, if it is there.
    fn interrupt_job(&mut self, id: JobId) {
        let has_job = |machine: &Machine| machine.get_unfinished_job().is_some_and(|job| job.id == id);
        if let Some(index) = self.pool.get_machines().iter().position(has_job) {
            let Some((Assignment { entry, .. }, remaining)) = self.remove_job(index) else { return };
            if self.preempt != Preempt::None {
                self.queue.statistics.record_wait(self.state.now, entry.value.wait);
            }
            return self.send_interrupted(entry.key, entry.value.wait, remaining);
        }
        if let Some(position) = self.state.entrance.iter().position(|(_, job)| job.id == id) {
            self.admit_job(position);
        }
        if let Some(entry) = self.queue.remove_job(id, self.state.now) {
            let remaining = entry.value.duration.unwrap_or_else(|| self.sample_service(&entry));
            self.send_interrupted(entry.key, entry.value.compute_wait(self.state.now), remaining);
        }
    }

    fn send_interrupted(&mut self, key: QueueKey, wait: Time, remaining: ExactDuration) {
        let mut job =
            self.queue.tracker.stamp(key.job, key.arrival, wait).with_remainder(self.state.remainder);
        job.set(Attribute::new("remaining"), remaining.to_units());
        self.state.interrupted.push(job);
    }
}
