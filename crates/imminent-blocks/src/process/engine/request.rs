//! The part of a future that waits for a semaphore.

use imminent::fail;

use super::semaphore::Ticket;
use super::{Priority, Scheduler, Semaphore};

/// A request for an amount. Dropping it cancels the wait.
#[derive(Debug, Default)]
pub struct Request {
    priority: Priority,
    ticket: Option<Ticket>,
}

impl Request {
    #[inline(always)]
    fn is_queued(&self) -> bool {
        self.ticket.is_some()
    }

    /// Returns whether `amount` has been granted. The caller must then release it, now or later.
    #[inline(always)]
    pub fn poll(&mut self, amount: f64, semaphore: &mut Semaphore, scheduler: &mut Scheduler) -> bool {
        match &self.ticket {
            Some(ticket) if semaphore.poll_ticket(ticket, scheduler) => self.ticket = None,
            Some(_) => {}
            None if semaphore.try_acquire(amount, scheduler) => {}
            None => self.ticket = Some(semaphore.enqueue(amount, self.priority, scheduler)),
        }
        !self.is_queued()
    }

    /// Begins to wait as the sole waiter, if the request is new and has no priority. The semaphore must have no
    /// requests, and a limit below `amount`.
    #[inline(always)]
    pub fn try_add_sole_waiter(
        &mut self,
        amount: f64,
        semaphore: &mut Semaphore,
        scheduler: &mut Scheduler,
    ) -> bool {
        let is_possible = !self.is_queued() && self.priority == Priority::default();
        if is_possible {
            self.ticket = Some(semaphore.add_sole_waiter(amount, scheduler));
        }
        is_possible
    }

    pub fn get_priority(&self) -> Priority {
        self.priority
    }

    /// The run fails if `priority` is NaN, or if the request is in a queue already.
    #[inline]
    pub fn set_priority(&mut self, priority: f64) {
        if self.is_queued() {
            fail!("`priority` must be set before the request is awaited");
        }
        self.priority = Priority::new(priority);
    }

    /// Returns `true` if this is the request of the sole waiter and has been granted. The caller must then release it.
    #[inline(always)]
    pub fn try_finish_sole_wait(&mut self, semaphore: &mut Semaphore) -> bool {
        self.ticket.take_if(|ticket| ticket.entry.is_none() && semaphore.try_remove_sole_waiter()).is_some()
    }

    #[cold]
    #[inline(never)]
    fn cancel(&self) {
        let Some(ticket) = &self.ticket else { return };
        ticket.engine.try_with(|engine| {
            engine.semaphores[ticket.semaphore].cancel(self.priority, ticket, &mut engine.scheduler)
        });
    }
}

impl Drop for Request {
    #[inline(always)]
    fn drop(&mut self) {
        if self.is_queued() {
            self.cancel();
        }
    }
}
