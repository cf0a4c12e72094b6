//! The one mechanism behind resources, containers, stores, signals and input ports.
//!
//! A grant only reserves an amount. Nothing moves until the waiter is polled, so a wait that is dropped after its grant
//! loses nothing.

use std::ops::{Index, IndexMut};

use imminent::{Results, Time, fail};

use super::{EngineId, ProcessKey, Scheduler, Task, WaitKey, WaitTarget, get_current_time};
use crate::process::generic::{EventQueue, WaitStatistics};
use crate::queueing::get_required_level;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SemaphoreIndex(pub(super) u32);

impl Index<SemaphoreIndex> for Vec<Semaphore> {
    type Output = Semaphore;

    #[inline(always)]
    fn index(&self, index: SemaphoreIndex) -> &Semaphore {
        &self[index.0 as usize]
    }
}

impl IndexMut<SemaphoreIndex> for Vec<Semaphore> {
    #[inline(always)]
    fn index_mut(&mut self, index: SemaphoreIndex) -> &mut Semaphore {
        &mut self[index.0 as usize]
    }
}

/// A number whose integer representation has the same order. The lowest is served first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Priority(i64);

impl Priority {
    /// The run fails if `value` is NaN.
    #[inline]
    pub fn new(value: f64) -> Priority {
        if value.is_nan() {
            fail!("`priority` must be a number, but it is NaN");
        }
        let magnitude = value.abs().to_bits() as i64;
        Priority(if value < 0.0 { -magnitude } else { magnitude })
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum SemaphoreKind {
    /// Only the processes of the model can unblock a waiter.
    Internal,
    /// A message from another component can.
    Input,
}

struct Waiter {
    wait: WaitKey,
    amount: f64,
    arrival: Time,
}

/// A request of the default priority that found no other waiter. It needs no entry in the queue and no
/// [`Wait`](super::scheduler::Wait), and it precedes all later requests that are not more urgent.
struct SoleWaiter {
    /// The task to wake. It is `None` once the request has been granted.
    task: Option<Task>,
    arrival: Time,
    amount: f64,
}

/// Identifies a request that waits, or that has been granted and not polled since.
#[derive(Debug)]
pub(super) struct Ticket {
    pub engine: EngineId,
    pub semaphore: SemaphoreIndex,
    amount: f64,
    /// The wait and the sequence number in the queue, or `None` for the sole waiter.
    pub entry: Option<(WaitKey, u64)>,
}

pub struct Semaphore {
    engine: EngineId,
    index: SemaphoreIndex,
    /// A wait for it is described as the action and the name, as in `get from tank`.
    pub action: &'static str,
    pub name: String,
    pub kind: SemaphoreKind,
    /// The maximum total of the outstanding grants. Call `dispatch` after raising it.
    pub limit: f64,
    granted: f64,
    pub grant_count: usize,
    sole_waiter: Option<SoleWaiter>,
    queue: EventQueue<Priority, Waiter>,
    pub waiting_count: usize,
    statistics: WaitStatistics,
}

impl Semaphore {
    pub(super) fn new(
        engine: EngineId,
        index: SemaphoreIndex,
        (action, name): (&'static str, String),
        kind: SemaphoreKind,
        limit: f64,
        start: Time,
    ) -> Self {
        let (queue, statistics) = (EventQueue::default(), WaitStatistics::since(start));
        Semaphore {
            engine,
            index,
            action,
            name,
            kind,
            limit,
            granted: 0.0,
            grant_count: 0,
            sole_waiter: None,
            queue,
            waiting_count: 0,
            statistics,
        }
    }

    #[inline(always)]
    fn can_grant(&self, amount: f64) -> bool {
        self.limit - self.granted >= get_required_level(amount)
    }

    #[inline(always)]
    fn grant(&mut self, amount: f64, now: Time, wait: Time) {
        self.granted += amount;
        self.grant_count += 1;
        self.statistics.record_wait(now, wait);
    }

    /// Grants `amount` if that is possible without waiting and without overtaking a waiter.
    #[inline(always)]
    pub fn try_acquire(&mut self, amount: f64, scheduler: &mut Scheduler) -> bool {
        let is_granted = self.waiting_count == 0 && self.can_grant(amount);
        if is_granted {
            scheduler.count_work(1);
            self.grant(amount, get_current_time(), Time::ZERO);
        }
        is_granted
    }

    /// Returns whether a request waits, or has been granted and not released.
    #[inline(always)]
    pub fn has_requests(&self) -> bool {
        self.waiting_count > 0 || self.grant_count > 0
    }

    #[inline(always)]
    pub(super) fn enqueue(&mut self, amount: f64, priority: Priority, scheduler: &mut Scheduler) -> Ticket {
        if self.waiting_count == 0 && self.sole_waiter.is_none() && priority == Priority::default() {
            return self.add_sole_waiter(amount, scheduler);
        }
        let wait = scheduler.add_wait(WaitTarget::Semaphore(self.index));
        let sequence =
            self.queue.push_largest(priority, || Waiter { wait, amount, arrival: get_current_time() });
        let ticket = self.create_ticket(amount, Some((wait, sequence)), get_current_time());
        // An urgent request may fit although the one that it has overtaken does not.
        if self.can_grant(amount) {
            self.grant_waiters(scheduler);
        }
        ticket
    }

    #[inline(always)]
    pub(super) fn add_sole_waiter(&mut self, amount: f64, scheduler: &mut Scheduler) -> Ticket {
        let arrival = get_current_time();
        self.sole_waiter.get_or_insert_with(|| SoleWaiter {
            task: Some(scheduler.suspend_current_task()),
            arrival,
            amount,
        });
        self.create_ticket(amount, None, arrival)
    }

    #[inline(always)]
    fn create_ticket(&mut self, amount: f64, entry: Option<(WaitKey, u64)>, now: Time) -> Ticket {
        self.waiting_count += 1;
        self.statistics.record_arrival(now);
        Ticket { engine: self.engine, semaphore: self.index, amount, entry }
    }

    /// Returns whether the request has been granted, which invalidates its ticket.
    #[inline(always)]
    pub(super) fn poll_ticket(&mut self, ticket: &Ticket, scheduler: &mut Scheduler) -> bool {
        if let Some((wait, _)) = ticket.entry {
            return scheduler.poll_wait(wait);
        }
        let is_granted = self.try_remove_sole_waiter();
        if let Some(waiter) = &mut self.sole_waiter {
            waiter.task = Some(scheduler.suspend_current_task());
        }
        is_granted
    }

    /// Removes the sole waiter if it has been granted.
    #[inline(always)]
    pub(super) fn try_remove_sole_waiter(&mut self) -> bool {
        self.sole_waiter.take_if(|waiter| waiter.task.is_none()).is_some()
    }

    /// Grants the request of the sole waiter whatever the limit is, and returns `false` if none waits.
    #[inline(always)]
    pub fn try_grant_sole_waiter(&mut self, scheduler: &mut Scheduler) -> bool {
        let Some(SoleWaiter { ref mut task, arrival, amount }) = self.sole_waiter else { return false };
        let Some(task) = task.take() else { return false };
        self.end_wait(get_current_time());
        self.grant(amount, get_current_time(), get_current_time().saturating_sub(arrival));
        scheduler.wake(task);
        true
    }

    #[inline(always)]
    fn end_wait(&mut self, now: Time) {
        self.waiting_count -= 1;
        self.statistics.record_departure(now);
    }

    /// Ends a grant. Call `dispatch` afterward.
    #[inline(always)]
    pub fn release(&mut self, amount: f64) {
        self.grant_count -= 1;
        // Rounding errors do not accumulate.
        self.granted = if self.grant_count == 0 { 0.0 } else { self.granted - amount };
    }

    /// Grants requests in order, until one does not fit.
    #[inline(always)]
    pub fn dispatch(&mut self, scheduler: &mut Scheduler) {
        if self.waiting_count > 0 {
            self.grant_waiters(scheduler);
        }
    }

    #[inline(never)]
    fn grant_waiters(&mut self, scheduler: &mut Scheduler) {
        loop {
            if let Some(waiter) = self.get_leading_sole_waiter() {
                if !self.can_grant(waiter.amount) {
                    return;
                }
                self.try_grant_sole_waiter(scheduler);
            } else if self.queue.peek().is_some_and(|(_, waiter)| self.can_grant(waiter.amount))
                && let Some((.., Waiter { wait, amount, arrival })) = self.queue.pop()
            {
                self.end_wait(get_current_time());
                self.grant(amount, get_current_time(), get_current_time() - arrival);
                scheduler.complete_wait(wait);
            } else {
                return;
            }
        }
    }

    /// Returns the sole waiter, if it is granted next.
    #[inline(always)]
    fn get_leading_sole_waiter(&self) -> Option<&SoleWaiter> {
        self.sole_waiter.as_ref().filter(|waiter| {
            waiter.task.is_some()
                && self.queue.peek().is_none_or(|(&priority, _)| priority >= Priority::default())
        })
    }

    pub(super) fn cancel(&mut self, priority: Priority, ticket: &Ticket, scheduler: &mut Scheduler) {
        let task = match ticket.entry {
            Some((wait, _)) => scheduler.waits.remove(wait).task,
            None => self.sole_waiter.take().and_then(|waiter| waiter.task),
        };
        if task.is_none() {
            self.release(ticket.amount);
        } else {
            self.end_wait(get_current_time());
            self.statistics.record_reneged(get_current_time());
            ticket.entry.into_iter().for_each(|(_, sequence)| self.queue.cancel(priority, sequence));
        }
        self.grant_waiters(scheduler);
    }

    /// Returns the priority and the process of the request that is granted next.
    pub fn get_first_waiter(&self, scheduler: &Scheduler) -> Option<(Priority, ProcessKey)> {
        let (priority, task) = match self.get_leading_sole_waiter() {
            Some(waiter) => (Priority::default(), &waiter.task),
            None => {
                self.queue.peek().map(|(&priority, waiter)| (priority, &scheduler.waits[waiter.wait].task))?
            }
        };
        Some((priority, task.as_ref()?.get_key()))
    }

    /// Returns the wait of the sole waiter with its process, unless it has been granted.
    pub(super) fn get_sole_wait(&self) -> Option<(ProcessKey, WaitTarget)> {
        Some((self.sole_waiter.as_ref()?.task.as_ref()?.get_key(), WaitTarget::Semaphore(self.index)))
    }

    /// `bypass_count` is the number of requests since the warm-up that succeeded at once without the semaphore.
    pub fn report(&self, name: &str, end: Time, bypass_count: u64, out: &mut Results) {
        let mut statistics = self.statistics;
        statistics.record_immediate_grants(bypass_count);
        let sole_arrival = self.sole_waiter.iter().filter(|it| it.task.is_some()).map(|it| it.arrival);
        statistics.report(name, end, sole_arrival.chain(self.queue.iter().map(|(.., it)| it.arrival)), out);
    }
}
