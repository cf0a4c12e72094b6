//! The saved state of a basic server. It is that of the general transitions, so it does not depend on the fast path.

use imminent::checkpoint::{StateError, StateReader, StateWriter, is_default};
use imminent::statistics::TimeWeightedCount;
use imminent::{Deferral, EventList, Time};
use imminent_config::values::{Job, Remainder, SavedDraw, SavedLets};
use serde::{Deserialize, Serialize};

use super::BasicServer;
use super::allocation::ProvisionalService;
use super::in_service::JobsInService;
use super::service::{Progress, ServiceTime, Work};
use crate::queueing::server::checkpoint::{resolve_server_count, to_saved_count};
use crate::queueing::waiting::{DeadlineQueue, SavedEntry, SavedQueue};

#[derive(Serialize, Deserialize)]
struct SavedServer {
    service: SavedDraw,
    #[serde(default, skip_serializing_if = "SavedLets::is_empty")]
    lets: SavedLets,
    /// The parameter `servers`, and the current number. `u64::MAX` is no limit.
    servers: (u64, u64),
    queue: SavedQueue<Work>,
    /// Without preemption, the jobs in service with their completion times, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    in_service: Vec<(Time, Job)>,
    /// With preemption, the jobs in service, and those that lost their server at `now`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    running: Vec<SavedEntry<Progress>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    displaced: Vec<SavedEntry<Progress>>,
    /// The services that started at `now`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    starting: Vec<SavedEntry<ProvisionalService>>,
    /// The latest values on the outputs `waiting` and `present`.
    #[serde(default, skip_serializing_if = "is_default")]
    levels: [Option<f64>; 2],
    now: Time,
    /// Of the arrivals and of the completions at `now`.
    #[serde(default, skip_serializing_if = "is_default")]
    remainders: (Remainder, Remainder),
    advance: Time,
    #[serde(default, skip_serializing_if = "is_default")]
    deferral: Deferral,
    busy: TimeWeightedCount,
    available: TimeWeightedCount,
}

impl BasicServer {
    /// Returns a copy that has left the fast path. It lacks the value sources, which are costly to clone.
    fn convert_from_fast_path(&self) -> BasicServer {
        let mut server = BasicServer {
            service: ServiceTime::new(Time::ZERO.into()),
            lets: Default::default(),
            queue: self.queue.clone(),
            in_service: self.in_service.clone(),
            provisional: self.provisional.clone(),
            cache: self.cache.clone(),
            latest: self.latest.clone(),
            ..*self
        };
        server.leave_fast_path();
        server
    }

    pub fn save(&self, initial_server_count: usize, writer: StateWriter<'_>) -> Result<(), StateError> {
        let converted = self.uses_fast_path.then(|| self.convert_from_fast_path());
        let server = converted.as_ref().unwrap_or(self);
        let (in_service, running, displaced) = match &server.in_service {
            JobsInService::Nonpreemptive(jobs) => {
                (jobs.iter_sorted().map(|(end, job)| (end, job.clone())).collect(), Vec::new(), Vec::new())
            }
            JobsInService::Preemptive(jobs) => (Vec::new(), jobs.running.save(), jobs.displaced.save()),
        };
        writer.write(&SavedServer {
            service: self.service.draw.save(),
            lets: self.lets.save(),
            servers: (to_saved_count(initial_server_count), to_saved_count(server.server_count)),
            queue: server.queue.save(),
            in_service,
            running,
            displaced,
            starting: server.provisional.save(),
            levels: server.level_outputs.map(|output| output.save()),
            now: server.now,
            remainders: (server.arrival_remainder, server.completion_remainder),
            advance: server.advance,
            deferral: server.deferral,
            busy: server.busy,
            available: server.available,
        })
    }

    pub fn restore(
        &mut self,
        initial_server_count: usize,
        reader: &mut StateReader<'_>,
    ) -> Result<(), StateError> {
        let (saved, discipline): (SavedServer, _) = (reader.read()?, self.queue.get_discipline());
        self.service.draw.restore(saved.service);
        self.lets.restore(saved.lets);
        self.queue.restore(saved.queue, saved.now);
        match &mut self.in_service {
            JobsInService::Nonpreemptive(jobs) => {
                *jobs = EventList::new();
                saved.in_service.into_iter().for_each(|(end, job)| jobs.add_at(end, job));
            }
            JobsInService::Preemptive(jobs) => {
                jobs.running = DeadlineQueue::from_saved(saved.running, discipline);
                jobs.displaced = DeadlineQueue::from_saved(saved.displaced, discipline);
                self.queue.external_count = jobs.displaced.len();
            }
        }
        self.provisional = DeadlineQueue::from_saved(saved.starting, discipline);
        self.level_outputs.iter_mut().zip(saved.levels).for_each(|(output, level)| output.restore(level));
        (self.arrival_remainder, self.completion_remainder) = saved.remainders;
        (self.now, self.advance, self.deferral) = (saved.now, saved.advance, saved.deferral);
        (self.busy, self.available) = (saved.busy, saved.available);
        let is_imminent = self.advance > Time::ZERO && self.now + self.advance == reader.now();
        match resolve_server_count(initial_server_count, saved.servers, is_imminent)? {
            Some(server_count) => self.server_count = server_count,
            None => {
                self.advance_clock(reader.now());
                self.end_transition();
                reader.reschedule();
            }
        }
        Ok(())
    }
}
