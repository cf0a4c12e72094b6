//! A server whose options need a state for each of its servers: setups, failures, blocking and the like.
//!
//! Its ordinary steps only end activities and collect input. Every decision is made in the grant phase and is final, so it
//! does not depend on the steps in which the input of an instant arrived.

mod allocation;
mod checkpoint;
mod events;
mod machine;
mod options;
mod pool;
mod sharing;
mod statistics;

use std::collections::VecDeque;
use std::fmt;

use imminent::prelude::*;
use imminent_config::values::{Draw, ExactTime, Job, JobId, LetBindings, Remainder};

use super::{Parameters, Preempt, Server, UnusedServer, read_server_count};
use crate::abbreviate::MAX_LISTED_COUNT;
use crate::bag::visit_sorted;
use crate::queueing::formula_inputs::update_inputs;
use crate::queueing::level_output::LevelOutput;
use crate::queueing::waiting::Queue;
use machine::{Status, Task};
pub(super) use options::Options;
pub use options::{FailureClock, Failures};
use pool::MachinePool;
use sharing::SharedProcessor;
use statistics::StationStatistics;

#[derive(Clone)]
pub(super) struct Station {
    options: Options,
    service: Draw,
    /// Whether `service` is sampled when a job gets a server, since it reads the clock or an input.
    defers_sampling: bool,
    lets: LetBindings,
    preempt: Preempt,
    /// The limit of the queue. If arrivals are blocked, `queue` itself has none.
    queue_limit: usize,
    queue: Queue<Task>,
    pool: MachinePool,
    /// The outputs `waiting` and `present`.
    level_outputs: [LevelOutput; 2],
    state: State,
}

/// The part of the state that a checkpoint stores as it is.
#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
struct State {
    /// The time of the latest transition, and the largest remainder of the events at that time.
    now: Time,
    remainder: Remainder,
    advance: Time,
    deferral: Deferral,
    server_count: usize,
    /// The jobs that have not entered the queue, with their arrival times, in order.
    entrance: VecDeque<(Time, Job)>,
    /// The requests of this instant that await the grant phase.
    interrupts: Vec<JobId>,
    is_shift_changing: bool,
    /// The jobs to send on `output`, `accepted` and `interrupted`.
    completed: Vec<Job>,
    accepted: Vec<Job>,
    interrupted: Vec<Job>,
    processor: Option<SharedProcessor>,
    statistics: StationStatistics,
}

impl Station {
    /// Creates the state of the server that `setup` initializes.
    pub fn new(parameters: &Parameters, unused: &UnusedServer, setup: &Setup) -> Station {
        let (mut options, preempt) =
            (parameters.options.as_deref().cloned().unwrap_or_default(), parameters.preempt);
        options.validate(preempt).unwrap_or_else(|message| fail!("{message}"));
        options.initialize(setup);
        let (service, lets) = parameters.create_sources(&unused.setup);
        let mut queue = Queue::new();
        queue.policy = parameters.policy.clone();
        let queue_limit = queue.get_limit();
        if options.blocks_when_full {
            queue.policy = queue.policy.queue_limit(usize::MAX);
        }
        let is_preemptive = preempt != Preempt::None || options.is_interruptible;
        queue.initialize(&unused.setup, unused.statistics_start, is_preemptive);
        let mut station = Station {
            defers_sampling: service.may_read_clock() || lets.is_input_read_by(&service),
            state: State {
                now: unused.now,
                server_count: parameters.server_count,
                processor: options.sharing_limit.map(|_| SharedProcessor::default()),
                ..State::default()
            },
            options,
            service,
            lets,
            preempt,
            queue_limit,
            queue,
            pool: MachinePool::default(),
            level_outputs: unused.level_outputs,
        };
        station.pool = station.create_pool();
        station.state.statistics.restart(unused.statistics_start);
        station.end_transition();
        station
    }

    fn create_pool(&self) -> MachinePool {
        MachinePool::new(self.options.get_failure_clock(), self.preempt != Preempt::None)
    }

    /// Returns the time advance and the deferral.
    pub fn get_schedule(&self) -> (Time, Deferral) {
        (self.state.advance, self.state.deferral)
    }

    /// Returns the exact time of an event with `remainder` at the current tick.
    fn get_exact_time(&self, remainder: Remainder) -> ExactTime {
        // Only the rest of an activity needs a known remainder. Otherwise it stays unknown, as in any other server.
        let Options { failures, is_interruptible, sharing_limit, .. } = &self.options;
        let is_needed = self.preempt != Preempt::None
            || failures.is_some()
            || *is_interruptible
            || sharing_limit.is_some();
        let now = self.state.now;
        ExactTime::new(now, if is_needed { remainder.or_infer_coarsely(now) } else { remainder })
    }

    fn get_exact_now(&self) -> ExactTime {
        self.get_exact_time(self.state.remainder)
    }

    /// Returns how many jobs can have a server at once.
    fn count_slots(&self) -> usize {
        self.options.sharing_limit.unwrap_or(self.state.server_count)
    }

    fn count_free_slots(&self) -> usize {
        self.count_slots().saturating_sub(self.pool.count_occupied())
    }

    /// Returns how many jobs of the entrance can enter the queue.
    fn count_admissible(&self) -> usize {
        let capacity = self.queue_limit.saturating_add(self.count_free_slots());
        let free_capacity = if self.options.blocks_when_full {
            capacity - self.queue.len().min(capacity)
        } else {
            usize::MAX
        };
        self.state.entrance.len().min(free_capacity)
    }

    /// Returns the numbers of waiting and of present jobs, as they will be after the admissions, the starts and the drops.
    pub fn count_levels(&self) -> [usize; 2] {
        let admissible_count = self.count_admissible();
        let unassigned_count = self.queue.len() + admissible_count;
        let free_count =
            if self.state.is_shift_changing { self.count_slots() } else { self.count_free_slots() };
        let waiting_count = unassigned_count.saturating_sub(free_count);
        let excess_count = waiting_count
            .saturating_sub(self.queue.get_limit())
            .min(self.queue.count_arrivals() + admissible_count);
        [waiting_count - excess_count, self.pool.count_jobs() + unassigned_count - excess_count]
    }

    fn is_sending_levels(&self) -> bool {
        self.state.deferral == Deferral::Publish || self.level_outputs.iter().any(LevelOutput::is_initial)
    }

    fn get_next_event(&self) -> Time {
        let shared = self.state.processor.as_ref().and_then(|processor| processor.iter_completions().next());
        self.pool.get_next_event().min(shared.map_or(Time::INFINITY, |(end, _)| end.tick))
    }

    fn advance_clock(&mut self, now: Time) {
        if now > self.state.now {
            self.queue.end_instant();
            (self.state.now, self.state.remainder) = (now, Remainder::default());
        }
    }

    /// Updates the statistics and schedules the next event.
    fn end_transition(&mut self) {
        self.update_statistics();
        let (State { now, completed, accepted, interrupted, .. }, event_time) =
            (&self.state, self.get_next_event());
        let has_jobs_to_send = !(completed.is_empty() && accepted.is_empty() && interrupted.is_empty());
        let has_stale_level = || {
            self.level_outputs
                .iter()
                .zip(self.count_levels())
                .any(|(output, count)| output.is_stale(count as f64))
        };
        (self.state.advance, self.state.deferral) = if has_jobs_to_send
            || event_time <= *now
            || self.level_outputs.iter().any(LevelOutput::is_initial)
        {
            (Time::ZERO, Deferral::None)
        } else if self.level_outputs.iter().any(LevelOutput::is_coupled) && has_stale_level() {
            (Time::ZERO, Deferral::Publish)
        } else if self.needs_allocation() {
            (Time::ZERO, Deferral::Grant)
        } else if self.queue.has_departures(*now) {
            (Time::ZERO, Deferral::Expire)
        } else {
            (event_time.min(self.queue.get_next_deadline()) - *now, Deferral::None)
        };
    }

    #[inline(never)]
    pub fn send(&self, y: &mut Outputs<Server>) {
        let y = &mut **y;
        y.output.send_all(self.state.completed.iter().cloned());
        y.accepted.send_all(self.state.accepted.iter().cloned());
        y.interrupted.send_all(self.state.interrupted.iter().cloned());
        if self.state.deferral == Deferral::Expire {
            self.queue.send_departures(self.state.now, &mut y.dropped, &mut y.reneged);
        } else if self.is_sending_levels() {
            let [waiting_count, present_count] = self.count_levels();
            self.level_outputs[0].send(waiting_count as f64, &mut y.waiting);
            self.level_outputs[1].send(present_count as f64, &mut y.present);
        }
    }

    /// Applies the imminent internal event if `is_imminent`, and then the input, if there is any.
    #[inline(never)]
    pub fn apply_transition(&mut self, is_imminent: bool, x: Option<&Inputs<Server>>) {
        if is_imminent {
            self.handle_internal_event();
        }
        x.into_iter().for_each(|x| self.handle_input(x));
        self.end_transition();
    }

    fn handle_internal_event(&mut self) {
        if self.is_sending_levels() {
            let levels = self.count_levels();
            self.level_outputs
                .iter_mut()
                .zip(levels)
                .for_each(|(output, count)| output.record_sent(count as f64));
        }
        let State { completed, accepted, interrupted, .. } = &mut self.state;
        [completed, accepted, interrupted].into_iter().for_each(Vec::clear);
        self.advance_clock(self.state.now + self.state.advance);
        match self.state.deferral {
            Deferral::None => self.handle_events(),
            Deferral::Grant => self.allocate_servers(),
            Deferral::Expire => _ = self.queue.remove_departures(self.state.now),
            Deferral::Publish | Deferral::Dispatch => {}
        }
    }

    fn handle_input(&mut self, x: &Inputs<Server>) {
        let now = x.now();
        self.advance_clock(now);
        update_inputs(&mut self.lets, &x.inputs);
        if let Some(server_count) = read_server_count(&x.servers) {
            self.set_server_count(server_count);
        }
        visit_sorted(&x.input, |job| {
            let entrance = &mut self.state.entrance;
            let index = entrance
                .partition_point(|(time, other)| *time < now || other.compare_simultaneous(job).is_le());
            entrance.insert(index, (now, job.clone()));
            self.state.remainder = self.state.remainder.max(job.remainder);
        });
        validate_requests(&self.options, x);
        visit_sorted(&x.release, |job| self.release_server(job));
        for job in &x.interrupt {
            self.state.interrupts.push(job.id);
            self.state.remainder = self.state.remainder.max(job.remainder);
        }
    }

    fn set_server_count(&mut self, server_count: usize) {
        (self.state.server_count, self.state.is_shift_changing) =
            (server_count, self.options.overlaps_shifts);
    }

    pub fn get_phase(&self) -> &'static str {
        let phases = [
            (Status::Serving, "busy"),
            (Status::Setup, "setup"),
            (Status::Blocked, "blocked"),
            (Status::Down, "down"),
        ];
        let other = if self.state.server_count == 0 { "off" } else { "idle" };
        phases.into_iter().find(|&(status, _)| self.pool.count(status) > 0).map_or(other, |(_, phase)| phase)
    }
}

/// Fails if a job arrives on an input that `options` has not enabled.
pub(super) fn validate_requests(options: &Options, x: &Inputs<Server>) {
    if !options.holds_jobs && !x.release.is_empty() {
        fail!("a job arrived on `release`, which needs `hold = true`");
    }
    if !options.is_interruptible && !x.interrupt.is_empty() {
        fail!("a job arrived on `interrupt`, which needs `interruptible = true`");
    }
}

impl fmt::Debug for Station {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let servers = fmt::from_fn(|f| {
            let mut entries = f.debug_map();
            for machine in self.pool.get_machines() {
                match (machine.get_status(), &machine.assignment) {
                    (Status::Idle | Status::Off, _) => continue,
                    (status, assignment) => {
                        entries.entry(&status, &assignment.as_ref().map(|it| &it.entry.key.job))
                    }
                };
            }
            entries.finish()
        });
        let mut fields = f.debug_struct("Server");
        match self.pool.get_machines().len() {
            ..=MAX_LISTED_COUNT => fields.field("servers", &servers),
            _ => fields
                .field("with_server", &self.pool.count_jobs())
                .field("down", &self.pool.count(Status::Down)),
        };
        fields.field("waiting", &self.count_levels()[0]);
        if self.options.blocks_when_full {
            fields.field("blocked_arrivals", &(self.state.entrance.len() - self.count_admissible()));
        }
        fields.finish()
    }
}
