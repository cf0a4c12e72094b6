//! The servers of a station, with indices that find each kind in logarithmic time.

use std::collections::{BTreeMap, BTreeSet};

use imminent::Time;
use imminent_config::values::{ExactTime, JobId};

use super::machine::{Activity, Duty, Machine, Status};
use super::options::FailureClock;
use crate::queueing::waiting::QueueKey;

/// A server is created when it is first needed, so their number can be unlimited.
#[derive(Clone, Default)]
pub(super) struct MachinePool {
    machines: Vec<Machine>,
    failure_clock: Option<FailureClock>,
    is_preemptive: bool,
    events: BTreeSet<(Time, usize)>,
    /// By the time since which they are idle.
    idle: BTreeSet<(Time, usize)>,
    off_duty: BTreeSet<usize>,
    /// If `is_preemptive`, the servers on regular duty that work on a job.
    preemptible: BTreeMap<QueueKey, usize>,
    blocked: BTreeSet<(JobId, usize)>,
    status_counts: [usize; 6],
    /// The number of servers on regular duty that have a job or are down.
    occupied_count: usize,
    job_count: usize,
}

fn set_membership<T: Ord>(set: &mut BTreeSet<T>, item: T, is_member: bool) {
    _ = if is_member { set.insert(item) } else { set.remove(&item) };
}

impl MachinePool {
    pub fn new(failure_clock: Option<FailureClock>, is_preemptive: bool) -> MachinePool {
        MachinePool { failure_clock, is_preemptive, ..MachinePool::default() }
    }

    pub fn get_machines(&self) -> &[Machine] {
        &self.machines
    }

    /// Adds a server, and returns its index.
    pub fn push(&mut self, machine: Machine) -> usize {
        self.machines.push(machine);
        self.update_indices(self.machines.len() - 1, true);
        self.machines.len() - 1
    }

    /// Applies `change` to one server at `now`, and updates its countdowns and the indices.
    pub fn modify<T>(&mut self, index: usize, now: ExactTime, change: impl FnOnce(&mut Machine) -> T) -> T {
        self.update_indices(index, false);
        let machine = &mut self.machines[index];
        let result = change(machine);
        match machine.get_status() {
            Status::Idle => machine.idle_since = now.tick,
            Status::Off => machine.duty = Duty::Off,
            _ => {}
        }
        machine.update_countdowns(self.failure_clock, now);
        self.update_indices(index, true);
        result
    }

    /// Adds a server to the indices that apply to it, or removes it from them.
    fn update_indices(&mut self, index: usize, is_added: bool) {
        let machine = &self.machines[index];
        let (status, event_time) = (machine.get_status(), machine.get_next_event());
        let count = |count: &mut usize| *count = if is_added { *count + 1 } else { *count - 1 };
        count(&mut self.status_counts[status as usize]);
        if event_time.is_finite() {
            set_membership(&mut self.events, (event_time, index), is_added);
        }
        match status {
            Status::Idle => set_membership(&mut self.idle, (machine.idle_since, index), is_added),
            Status::Off => set_membership(&mut self.off_duty, index, is_added),
            _ if machine.duty == Duty::Regular => count(&mut self.occupied_count),
            _ => {}
        }
        let Some(assignment) = &machine.assignment else { return };
        count(&mut self.job_count);
        let key = &assignment.entry.key;
        if assignment.activity == Activity::Blocked {
            set_membership(&mut self.blocked, (key.job.id, index), is_added);
        } else if self.is_preemptive && machine.duty == Duty::Regular && !machine.is_down {
            _ = if is_added {
                self.preemptible.insert(key.clone(), index)
            } else {
                self.preemptible.remove(key)
            };
        }
    }

    pub fn count(&self, status: Status) -> usize {
        self.status_counts[status as usize]
    }

    pub fn count_occupied(&self) -> usize {
        self.occupied_count
    }

    pub fn count_overtime(&self) -> usize {
        self.machines.len() - self.occupied_count - self.idle.len() - self.off_duty.len()
    }

    /// Returns the number of jobs that have a server, including the blocked ones.
    pub fn count_jobs(&self) -> usize {
        self.job_count
    }

    pub fn get_next_event(&self) -> Time {
        self.events.first().map_or(Time::INFINITY, |&(time, _)| time)
    }

    /// Returns the servers that have an event at `now`.
    pub fn iter_imminent(&self, now: Time) -> impl Iterator<Item = usize> {
        self.events.iter().take_while(move |(time, _)| *time <= now).map(|&(_, index)| index)
    }

    /// Returns the idle servers, starting with the one that has been idle for longest.
    pub fn iter_idle(&self) -> impl Iterator<Item = usize> {
        self.idle.iter().map(|&(_, index)| index)
    }

    pub fn find_off_duty(&self) -> Option<usize> {
        self.off_duty.first().copied()
    }

    /// Returns the priority and the server of the least urgent job that can be preempted.
    pub fn find_least_urgent(&self) -> Option<(f64, usize)> {
        self.preemptible.last_key_value().map(|(key, &index)| (key.priority, index))
    }

    /// Returns a server that the job `id` holds after its service.
    pub fn find_blocked(&self, id: JobId) -> Option<usize> {
        self.blocked.range((id, 0)..=(id, usize::MAX)).next().map(|&(_, index)| index)
    }
}
