//! The saved state of a queue.

use imminent::Time;
use imminent::checkpoint::FixedParameters;
use imminent_config::values::{Draw, ExactTime, Job, SavedDraw};
use serde::{Deserialize, Serialize};

use super::statistics::QueueStatistics;
use super::{DeadlineQueue, Discipline, Entry, FifoEntry, Queue, QueueKey, QueuePolicy};

/// A job that waits or is in service.
#[derive(Serialize, Deserialize)]
pub(crate) struct SavedEntry<T> {
    job: Job,
    arrival: Time,
    priority: f64,
    sequence_number: u64,
    deadline: ExactTime,
    value: T,
}

impl<T> SavedEntry<T> {
    fn into_entry(self, discipline: Discipline) -> Entry<T> {
        let SavedEntry { job, arrival, priority, sequence_number, deadline, value } = self;
        Entry { key: QueueKey { priority, discipline, arrival, job, sequence_number }, value, deadline }
    }
}

impl<T: Clone> DeadlineQueue<T> {
    pub fn save(&self) -> Vec<SavedEntry<T>> {
        let save = |(key, value, deadline): (&QueueKey, &T, _)| {
            let QueueKey { priority, arrival, job, sequence_number, .. } = key.clone();
            SavedEntry { job, arrival, priority, sequence_number, deadline, value: value.clone() }
        };
        self.iter().map(save).collect()
    }

    pub fn from_saved(entries: Vec<SavedEntry<T>>, discipline: Discipline) -> DeadlineQueue<T> {
        let mut queue = DeadlineQueue::default();
        entries.into_iter().for_each(|entry| queue.insert(entry.into_entry(discipline)));
        queue
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SavedQueue<Demand> {
    /// The jobs whose order is final, each with its arrival time. They precede those of `ordered`.
    #[serde(default = "Vec::new", skip_serializing_if = "Vec::is_empty")]
    settled: Vec<(Job, Time, Demand)>,
    #[serde(default = "Vec::new", skip_serializing_if = "Vec::is_empty")]
    ordered: Vec<SavedEntry<Demand>>,
    sequence_count: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    priority: Option<SavedDraw>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    timeout: Option<SavedDraw>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    order: Option<SavedDraw>,
    statistics: QueueStatistics,
}

impl QueuePolicy {
    /// The limit, and the formulas of the priority and the timeout, can change. They apply to later arrivals.
    pub(crate) fn list_fixed_parameters(&self, parameters: &mut FixedParameters) {
        parameters.add("discipline", &self.discipline);
        parameters.add("priority", &self.priority.is_some());
        parameters.add("patience", &self.timeout.is_some());
        self.order.iter().for_each(|_| parameters.add("order", &true));
    }
}

impl<Demand: Clone> Queue<Demand> {
    pub fn save(&self) -> SavedQueue<Demand> {
        SavedQueue {
            settled: self.fifo.iter().map(|it| (it.job.clone(), it.arrival, it.demand.clone())).collect(),
            ordered: self.ordered.save(),
            sequence_count: self.key_count,
            priority: self.policy.priority.as_deref().map(Draw::save),
            timeout: self.policy.timeout.as_deref().map(Draw::save),
            order: self.policy.order.as_deref().map(Draw::save),
            statistics: self.statistics,
        }
    }

    /// Fills an empty queue. `now` is the time of its owner's latest transition.
    pub fn restore(&mut self, saved: SavedQueue<Demand>, now: Time) {
        self.fifo = saved
            .settled
            .into_iter()
            .map(|(job, arrival, demand)| FifoEntry { job, arrival, demand })
            .collect();
        saved
            .ordered
            .into_iter()
            .for_each(|entry| self.insert(entry.into_entry(self.policy.discipline), now));
        for (draw, saved) in [
            (&mut self.policy.priority, saved.priority),
            (&mut self.policy.timeout, saved.timeout),
            (&mut self.policy.order, saved.order),
        ] {
            draw.iter_mut().zip(saved).for_each(|(draw, saved)| draw.restore(saved));
        }
        (self.key_count, self.statistics) = (saved.sequence_count, saved.statistics);
    }
}
