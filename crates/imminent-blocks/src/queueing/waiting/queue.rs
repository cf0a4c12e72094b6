//! The jobs that wait for a server or a resource.

use std::collections::{BTreeMap, VecDeque};

use imminent::{Sender, Time};
use imminent_config::values::{DetachedSetup, EvaluationContext, ExactTime, Job, Remainder, VisitTracker};

use super::statistics::QueueStatistics;
use super::{DeadlineQueue, Discipline, Entry, QueueKey, QueuePolicy};

/// A queue of jobs, each with a `Demand`: a service time or an amount.
///
/// Every arrival joins the queue, even if that is full. The excess leaves in the instant's last phase, together with
/// the jobs whose deadline has expired.
#[derive(Clone)]
pub(crate) struct Queue<Demand> {
    pub policy: QueuePolicy,
    /// Whether jobs leave only in order of arrival.
    is_fifo: bool,
    /// If `is_fifo`, the jobs of earlier instants. They precede all of `ordered`, and need no keys.
    pub fifo: VecDeque<FifoEntry<Demand>>,
    pub(super) ordered: DeadlineQueue<Demand>,
    /// If the queue has a limit, the waiting arrivals of the current instant, in FIFO order, with their deadlines.
    arrivals: BTreeMap<QueueKey, Time>,
    /// The number of waiting jobs that the owner stores itself.
    pub external_count: usize,
    pub(super) key_count: u64,
    pub statistics: QueueStatistics,
    pub tracker: VisitTracker,
}

#[derive(Clone)]
pub(crate) struct FifoEntry<Demand> {
    pub job: Job,
    pub arrival: Time,
    pub demand: Demand,
}

impl<Demand> Queue<Demand> {
    pub fn new() -> Self {
        Queue {
            policy: QueuePolicy::new(),
            is_fifo: true,
            fifo: VecDeque::new(),
            ordered: DeadlineQueue::default(),
            arrivals: BTreeMap::new(),
            external_count: 0,
            key_count: 0,
            statistics: QueueStatistics::default(),
            tracker: VisitTracker::default(),
        }
    }

    /// Statistics count from `start`. If `is_preemptive`, jobs can return or be removed in any order.
    pub fn initialize(&mut self, setup: &DetachedSetup, start: Time, is_preemptive: bool) {
        self.policy.initialize(setup);
        self.tracker = setup.tracker;
        self.statistics = QueueStatistics::since(start);
        self.is_fifo = self.policy.is_fifo() && !is_preemptive;
    }

    #[inline]
    pub fn is_fifo(&self) -> bool {
        self.is_fifo
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.fifo.len() + self.ordered.len() + self.external_count
    }

    #[inline(always)]
    pub fn get_limit(&self) -> usize {
        self.policy.limit
    }

    pub fn get_discipline(&self) -> Discipline {
        self.policy.discipline
    }

    /// Draws the priority and the deadline of an arriving job.
    #[inline]
    pub fn create_entry(
        &mut self,
        job: &Job,
        arrival: &EvaluationContext<'_>,
        value: Demand,
    ) -> Entry<Demand> {
        let (priority, deadline) = self.policy.draw_priority_and_deadline(job, arrival);
        Entry { key: self.create_key(job.clone(), arrival.now, priority), value, deadline }
    }

    #[inline]
    fn create_key(&mut self, job: Job, arrival: Time, priority: f64) -> QueueKey {
        self.key_count += 1;
        let (discipline, sequence_number) = (self.policy.discipline, self.key_count);
        QueueKey { priority, discipline, arrival, job, sequence_number }
    }

    pub fn convert_fifo_entry(&mut self, entry: FifoEntry<Demand>) -> Entry<Demand> {
        let FifoEntry { job, arrival, demand } = entry;
        Entry { key: self.create_key(job, arrival, 0.0), value: demand, deadline: ExactTime::NEVER }
    }

    /// Inserts a job that arrives, or that returns to the queue. In a FIFO queue, jobs return last first.
    #[inline]
    pub fn insert(&mut self, entry: Entry<Demand>, now: Time) {
        if self.is_fifo && entry.key.arrival < now {
            return self.fifo.push_front(entry.into());
        }
        if self.tracks_arrival(&entry.key, now) {
            let key = QueueKey { discipline: Discipline::Fifo, ..entry.key.clone() };
            self.arrivals.insert(key, entry.deadline.tick);
        }
        self.ordered.insert(entry);
    }

    #[inline]
    fn tracks_arrival(&self, key: &QueueKey, now: Time) -> bool {
        self.get_limit() < usize::MAX && key.arrival == now
    }

    #[inline]
    fn forget_arrival(&mut self, key: &QueueKey, now: Time) {
        if self.tracks_arrival(key, now) {
            self.arrivals.remove(&QueueKey { discipline: Discipline::Fifo, ..key.clone() });
        }
    }

    #[inline]
    pub fn pop(&mut self, now: Time) -> Option<Entry<Demand>> {
        match self.fifo.pop_front() {
            Some(entry) => Some(self.convert_fifo_entry(entry)),
            None => self.ordered.pop_first().inspect(|entry| self.forget_arrival(&entry.key, now)),
        }
    }

    /// Removes a job from a queue that is not FIFO.
    pub fn remove(&mut self, key: &QueueKey, now: Time) -> Option<Entry<Demand>> {
        self.forget_arrival(key, now);
        self.ordered.remove(key)
    }

    /// Returns the key of the first job, if it could precede a job that has already been popped.
    #[inline]
    pub fn get_overtaking_key(&self) -> Option<&QueueKey> {
        self.ordered.first_key().filter(|_| self.fifo.is_empty())
    }

    /// Returns each job with its arrival time, demand and deadline, in order of service.
    pub fn iter(&self) -> impl Iterator<Item = (&Job, Time, &Demand, Time)> {
        let fifo = self.fifo.iter().map(|entry| (&entry.job, entry.arrival, &entry.demand, Time::INFINITY));
        fifo.chain(
            self.ordered.iter().map(|(key, demand, deadline)| (&key.job, key.arrival, demand, deadline.tick)),
        )
    }

    /// Makes the order of the current instant's arrivals final. The owner calls it when time advances.
    #[inline]
    pub fn end_instant(&mut self) {
        if !self.arrivals.is_empty() {
            self.arrivals.clear();
        }
        while self.is_fifo
            && let Some(entry) = self.ordered.pop_first()
        {
            self.fifo.push_back(entry.into());
        }
    }

    /// Lets further arrivals at `now` be ordered with a job that the owner appended to `fifo` at that time.
    pub fn resume_instant(&mut self, now: Time) {
        if let Some(entry) = self.fifo.pop_back_if(|entry| entry.arrival == now) {
            let entry = self.convert_fifo_entry(entry);
            self.insert(entry, now);
        }
    }

    #[inline]
    pub fn get_next_deadline(&self) -> Time {
        self.ordered.get_next_deadline()
    }

    /// Returns how many of this instant's arrivals wait, if the queue has a limit.
    pub fn count_arrivals(&self) -> usize {
        self.arrivals.len()
    }

    /// Returns how many of this instant's arrivals exceed the limit.
    #[inline]
    pub fn count_excess(&self) -> usize {
        self.len().saturating_sub(self.get_limit()).min(self.arrivals.len())
    }

    /// Returns whether any job reneges or is dropped at `now`, unless it is served first.
    #[inline]
    pub fn has_departures(&self, now: Time) -> bool {
        self.get_next_deadline() == now || self.count_excess() > 0
    }

    /// Sends the jobs that [`remove_departures`](Self::remove_departures) removes, and returns how many remain.
    pub fn send_departures(
        &self,
        now: Time,
        dropped: &mut Sender<'_, Job>,
        reneged: &mut Sender<'_, Job>,
    ) -> usize {
        let stamp = |key: &QueueKey| self.tracker.stamp(key.job.clone(), key.arrival, now - key.arrival);
        let mut remaining_count = self.len();
        for (key, deadline) in self.ordered.iter_expired(now) {
            reneged.send(stamp(key).with_remainder(deadline.remainder));
            remaining_count -= 1;
        }
        let candidates = self.arrivals.iter().rev().filter(|&(_, &deadline)| deadline > now);
        let excess = Vec::from_iter(candidates.take(remaining_count.saturating_sub(self.get_limit())));
        dropped.send_all(excess.iter().rev().map(|(key, _)| stamp(key)));
        remaining_count - excess.len()
    }

    /// Removes the jobs whose deadline is `now`, and then the last arrivals that exceed the limit. Returns the largest
    /// remainder of those deadlines.
    pub fn remove_departures(&mut self, now: Time) -> Remainder {
        let mut remainder = Remainder::default();
        while let Some(entry) = self.ordered.pop_expired(now) {
            self.forget_arrival(&entry.key, now);
            self.statistics.record_reneged(now);
            remainder = remainder.max(entry.deadline.remainder);
        }
        while self.len() > self.get_limit()
            && let Some((key, _)) = self.arrivals.pop_last()
        {
            self.ordered.remove(&QueueKey { discipline: self.policy.discipline, ..key });
            self.statistics.record_dropped(now);
        }
        remainder
    }
}

impl<Demand> From<Entry<Demand>> for FifoEntry<Demand> {
    #[inline]
    fn from(Entry { key, value, .. }: Entry<Demand>) -> Self {
        FifoEntry { job: key.job, arrival: key.arrival, demand: value }
    }
}
