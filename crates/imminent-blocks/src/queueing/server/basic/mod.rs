//! A server that needs no state for each of its servers: a queue, the jobs in service, and their statistics.

mod allocation;
mod checkpoint;
mod fast_path;
mod in_service;
mod report;
mod service;

use imminent::EventList;
use imminent::prelude::*;
use imminent::statistics::TimeWeightedCount;
use imminent_config::values::{EvaluationContext, LetBindings, Remainder};

use super::station::validate_requests;
use super::{Parameters, Preempt, Server, UNLIMITED, UnusedServer, read_server_count};
use crate::bag::visit_sorted;
use crate::queueing::level_output::LevelOutput;
use crate::queueing::waiting::{DeadlineQueue, Queue};
use allocation::ProvisionalService;
use fast_path::{FastPathCache, LatestService};
use in_service::{JobsInService, iter_completed};
pub(super) use report::push_server_text;
use service::{ServiceTime, Work};

#[derive(Clone)]
pub(super) struct BasicServer {
    service: ServiceTime,
    lets: LetBindings,
    server_count: usize,
    preempt: Preempt,
    queue: Queue<Work>,
    in_service: JobsInService,
    /// The services that the general transitions started at `now`.
    provisional: DeadlineQueue<ProvisionalService>,
    pub uses_fast_path: bool,
    cache: FastPathCache,
    /// It is `None` unless `uses_fast_path`.
    latest: Option<LatestService>,
    /// The outputs `waiting` and `present`.
    level_outputs: [LevelOutput; 2],
    /// The time of the latest transition.
    now: Time,
    /// The largest remainders of the arrivals and of the completions at `now`.
    arrival_remainder: Remainder,
    completion_remainder: Remainder,
    pub advance: Time,
    pub deferral: Deferral,
    busy: TimeWeightedCount,
    available: TimeWeightedCount,
}

impl BasicServer {
    /// Creates the full state of a server that has had no input.
    pub fn new(parameters: &Parameters, unused: &UnusedServer) -> BasicServer {
        let (service, lets) = parameters.create_sources(&unused.setup);
        let (preempt, start) = (parameters.preempt, unused.statistics_start);
        let mut server = BasicServer {
            service: ServiceTime::new(service),
            lets,
            server_count: parameters.server_count,
            preempt,
            queue: Queue::new(),
            in_service: match preempt {
                Preempt::None => JobsInService::Nonpreemptive(EventList::new()),
                _ => JobsInService::Preemptive(Box::default()),
            },
            provisional: DeadlineQueue::default(),
            uses_fast_path: false,
            cache: FastPathCache::default(),
            latest: None,
            level_outputs: unused.level_outputs,
            now: unused.now,
            arrival_remainder: Remainder::default(),
            completion_remainder: Remainder::default(),
            advance: unused.get_time_advance(),
            deferral: Deferral::None,
            busy: TimeWeightedCount::since(start),
            available: TimeWeightedCount::since(start),
        };
        server.queue.policy = parameters.policy.clone();
        server.queue.initialize(&unused.setup, start, preempt != Preempt::None);
        server.available.set(server.now, server.server_count.min(UNLIMITED));
        server
    }

    /// Returns the numbers of waiting and of present jobs.
    pub fn count_levels(&self) -> [usize; 2] {
        [self.count_waiting(), self.count_waiting() + self.count_busy()]
    }

    #[inline]
    fn count_waiting(&self) -> usize {
        self.queue.len() - self.queue.count_excess()
    }

    #[inline]
    fn count_busy(&self) -> usize {
        self.in_service.len() + self.provisional.len() + usize::from(self.latest.is_some())
    }

    /// Returns the values of the outputs `waiting` and `present`.
    #[inline]
    fn compute_levels(&self, waiting_count: usize) -> [f64; 2] {
        [waiting_count as f64, (waiting_count + self.count_busy()) as f64]
    }

    /// Returns whether the next output includes the levels that have changed.
    #[inline]
    fn sends_levels(&self) -> bool {
        self.advance == Time::ZERO && self.deferral != Deferral::Grant && !self.has_pending_completion()
    }

    /// Returns whether a service ends now and its job has not been sent. Only Classic DEVS delivers input before that.
    #[inline]
    fn has_pending_completion(&self) -> bool {
        self.in_service.get_next_completion() == self.now
    }

    /// Begins a general transition.
    #[inline]
    fn advance_clock(&mut self, now: Time) {
        self.leave_fast_path();
        if now > self.now {
            self.commit_assignments();
            (self.now, self.arrival_remainder, self.completion_remainder) =
                (now, Remainder::default(), Remainder::default());
        }
    }

    /// Applies the imminent internal event, except for the new assignment of servers.
    #[inline]
    fn handle_internal_event(&mut self) {
        self.advance_clock(self.now + self.advance);
        let has_sent_levels = self.sends_levels();
        match self.deferral {
            Deferral::Grant => self.complete_zero_length_services(),
            Deferral::Expire => _ = self.queue.remove_departures(self.now),
            _ if !has_sent_levels => {
                let record_wait = |wait| self.queue.statistics.record_wait(self.now, wait);
                self.completion_remainder = self.in_service.remove_completed(self.now, record_wait);
            }
            _ => {}
        }
        if has_sent_levels {
            let levels = self.compute_levels(self.count_waiting());
            self.level_outputs.iter_mut().zip(levels).for_each(|(output, level)| output.record_sent(level));
        }
    }

    #[inline]
    fn handle_input(&mut self, x: &Inputs<Server>) {
        if x.all().any(|(port, _)| port != x.input.port()) {
            self.server_count = read_server_count(&x.servers).unwrap_or(self.server_count);
            validate_requests(&Default::default(), x);
        }
        visit_sorted(&x.input, |job| {
            let arrival = self.lets.evaluate_and_extend(EvaluationContext::new(self.now, Some(job)));
            let work = self.service.create_work(&arrival);
            let entry = self.queue.create_entry(job, &arrival, work);
            self.queue.insert(entry, self.now);
            self.arrival_remainder = self.arrival_remainder.max(job.remainder);
        });
    }

    /// Ends a general transition: assigns the servers, updates the statistics and schedules the next event.
    #[inline(never)]
    fn end_transition(&mut self) {
        self.allocate_servers();
        let (now, busy_count) = (self.now, self.count_busy());
        self.queue.statistics.record_length(now, self.queue.len());
        self.busy.set(now, busy_count);
        // A server that was removed counts as available until its job completes.
        self.available.change(now, self.server_count.max(busy_count).min(UNLIMITED));
        let ([waiting, present], levels) = (&self.level_outputs, self.compute_levels(self.count_waiting()));
        (self.advance, self.deferral) = if waiting.is_initial() || present.is_initial() {
            (Time::ZERO, Deferral::None)
        } else if waiting.is_stale(levels[0]) || present.is_stale(levels[1]) {
            (Time::ZERO, Deferral::Publish)
        } else if self.provisional.get_next_deadline() == now {
            (Time::ZERO, Deferral::Grant)
        } else if self.queue.has_departures(now) {
            (Time::ZERO, Deferral::Expire)
        } else {
            let completion = self.in_service.get_next_completion().min(self.provisional.get_next_deadline());
            (completion.min(self.queue.get_next_deadline()) - now, Deferral::None)
        };
    }

    /// Computes the output, unless `uses_fast_path`.
    pub fn send(&self, y: &mut Outputs<Server>) {
        let (now, y) = (y.now(), &mut **y);
        if self.sends_levels() {
            let waiting_count = match self.deferral {
                Deferral::Expire => self.queue.send_departures(now, &mut y.dropped, &mut y.reneged),
                _ => self.count_waiting(),
            };
            let levels = self.compute_levels(waiting_count);
            self.level_outputs[0].send(levels[0], &mut y.waiting);
            self.level_outputs[1].send(levels[1], &mut y.present);
        } else {
            self.in_service.send_completed(now, self.queue.tracker, &mut y.output);
            let get_wait =
                |arrival, service: &ProvisionalService| service.work.compute_wait(arrival, self.now);
            y.output.send_all(iter_completed(&self.provisional, now, self.queue.tracker, get_wait));
        }
    }

    #[inline(never)]
    fn complete_on_general_path(&mut self) {
        if self.enter_fast_path(self.now + self.advance) {
            return self.complete_on_fast_path();
        }
        self.handle_internal_event();
        self.end_transition();
    }

    pub fn apply_external(&mut self, x: &Inputs<Server>) {
        if self.enter_fast_path(x.now()) && self.try_admit_on_fast_path(x) {
            return;
        }
        self.advance_clock(x.now());
        self.handle_input(x);
        self.end_external_transition();
    }

    /// Assigns no server before a pending completion has been sent.
    #[inline]
    fn end_external_transition(&mut self) {
        if self.has_pending_completion() {
            (self.advance, self.deferral) = (Time::ZERO, Deferral::None);
        } else {
            self.end_transition();
        }
    }

    #[inline(always)]
    pub fn apply_internal(&mut self) {
        // In Classic DEVS, an arrival can precede a completion in its instant.
        if self.uses_fast_path && self.advance > Time::ZERO {
            self.complete_on_fast_path()
        } else {
            self.complete_on_general_path()
        }
    }

    pub fn apply_confluent(&mut self, x: &Inputs<Server>) {
        self.handle_internal_event();
        self.handle_input(x);
        self.end_transition();
    }
}
