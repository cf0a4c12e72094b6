//! The items of a store, and the three code paths of its operations.
//!
//! A *general* operation needs a grant of a semaphore. While the semaphores have no requests, an operation *bypasses*
//! them. If a `get` then finds the store empty, the next `put` is a *handoff*, which grants that one request directly.

use std::hint::cold_path;
use std::task::Poll;

use imminent::statistics::TimeWeightedCount;
use imminent::{Results, Time};

use crate::process::engine::{
    Engine, Object, Request, Ring, Scheduler, Semaphore, SemaphoreIndex, get_current_time,
};

/// One `put` of this many cannot bypass the semaphores, and counts the work of those that did.
const WORK_CHECK_INTERVAL: u64 = 256;

pub struct StoreState<T> {
    items: Ring<T>,
    capacity: usize,
    /// Grants the items to `get` requests.
    content: SemaphoreIndex,
    /// Grants the free capacity to `put` requests, if the store is bounded.
    space: Option<SemaphoreIndex>,
    /// The capacity if the semaphores have no requests, and otherwise 0. Operations that keep the level within it
    /// bypass the semaphores, whose limits are then stale.
    bypass_limit: usize,
    /// Whether the only operations since the latest bypass are those of a handoff that has not finished.
    is_handoff_pending: bool,
    /// The changes of the level by the general operations, and their numbers.
    level: TimeWeightedCount,
    general_get_count: u64,
    general_put_count: u64,
    /// See [`FastTotals`].
    weighted_changes: i128,
    handoff_count: u64,
    /// It is `None` until the warm-up has ended.
    warm_up_totals: Option<FastTotals>,
    /// The time of the latest check of the work, and the number of puts that had bypassed by then.
    work_check: (Time, u64),
}

/// The totals of the bypasses and the handoffs, which do not test for the warm-up.
#[derive(Clone, Copy, Default)]
struct FastTotals {
    get_count: u64,
    put_count: u64,
    /// The gets that have finished a handoff. The semaphore has recorded their waits.
    handoff_count: u64,
    /// The sum of each change of the level times its tick.
    weighted_changes: i128,
}

impl FastTotals {
    fn get_level_change(self) -> i64 {
        self.put_count.wrapping_sub(self.get_count).cast_signed()
    }
}

#[expect(clippy::ptr_arg, reason = "a `SemaphoreIndex` indexes the vector")]
impl<T> StoreState<T> {
    /// `space` is the semaphore of the `put` requests and the capacity, if the store is bounded.
    pub fn new(content: SemaphoreIndex, space: Option<(SemaphoreIndex, usize)>, warm_up: Time) -> Self {
        StoreState {
            items: Ring::default(),
            capacity: space.map_or(usize::MAX, |(_, capacity)| capacity).min(isize::MAX as usize),
            content,
            space: space.map(|(semaphore, _)| semaphore),
            bypass_limit: 0,
            is_handoff_pending: false,
            level: TimeWeightedCount::since(warm_up),
            general_get_count: 0,
            general_put_count: 0,
            weighted_changes: 0,
            handoff_count: 0,
            warm_up_totals: (get_current_time() >= warm_up).then(FastTotals::default),
            work_check: (Time::INFINITY, 0),
        }
    }

    pub fn len(&self) -> usize {
        self.items.len()
    }

    /// Removes the first item, if that needs no grant. It only reads and writes fields.
    #[inline(always)]
    pub fn try_bypass_get(&mut self) -> Option<T> {
        if self.items.is_empty() || self.items.len() > self.bypass_limit {
            cold_path();
            return None;
        }
        self.items.pop().inspect(|_| self.weighted_changes -= i128::from(get_current_time().ticks()))
    }

    /// Appends `item`, if that needs no grant. It only reads and writes fields.
    #[inline(always)]
    pub fn try_bypass_put(&mut self, item: T) -> Result<(), T> {
        if self.items.len() >= self.bypass_limit
            || self.items.get_push_count().is_multiple_of(WORK_CHECK_INTERVAL)
        {
            cold_path();
            return Err(item);
        }
        let now = get_current_time();
        self.items.try_push(item).inspect(|()| self.weighted_changes += i128::from(now.ticks()))
    }

    /// Begins or finishes a handoff to `request`, which could not bypass the semaphores. It returns `None` if neither
    /// is possible.
    #[inline(always)]
    pub fn poll_handoff(
        &mut self,
        request: &mut Request,
        scheduler: &mut Scheduler,
        semaphores: &mut Vec<Semaphore>,
    ) -> Option<Poll<T>> {
        let content = &mut semaphores[self.content];
        if self.bypass_limit > 0 && request.try_add_sole_waiter(1.0, content, scheduler) {
            (self.bypass_limit, self.is_handoff_pending, content.limit) = (0, true, 0.0);
            return Some(Poll::Pending);
        }
        if !(self.is_handoff_pending && request.try_finish_sole_wait(content)) {
            return None;
        }
        content.release(1.0);
        (self.bypass_limit, self.is_handoff_pending) = (self.capacity, false);
        self.handoff_count += 1;
        self.try_bypass_get().map(Poll::Ready)
    }

    /// Appends `item`, if a handoff waits for it.
    #[inline(always)]
    pub fn try_hand_off(
        &mut self,
        item: T,
        scheduler: &mut Scheduler,
        semaphores: &mut Vec<Semaphore>,
    ) -> Result<(), T> {
        let content = &mut semaphores[self.content];
        if !(self.is_handoff_pending && content.try_grant_sole_waiter(scheduler)) {
            return Err(item);
        }
        content.limit = 1.0;
        self.weighted_changes += i128::from(get_current_time().ticks());
        self.items.push(item);
        Ok(())
    }

    /// Removes the first item if `acquire` gets a grant from the semaphore `content`.
    #[inline(always)]
    pub fn pop_if_granted(
        &mut self,
        scheduler: &mut Scheduler,
        semaphores: &mut Vec<Semaphore>,
        acquire: impl FnOnce(&mut Semaphore, &mut Scheduler) -> bool,
    ) -> Option<T> {
        (self.bypass_limit, self.is_handoff_pending) = (0, false);
        let content = self.update_content(semaphores);
        acquire(content, scheduler).then(|| content.release(1.0))?;
        let item = self.items.pop()?;
        self.general_get_count += 1;
        self.level.decrement(get_current_time());
        self.dispatch(scheduler, semaphores);
        Some(item)
    }

    /// Appends `item` if the store is unbounded, or if `acquire` gets a grant from the semaphore `space`.
    #[inline(always)]
    pub fn push_if_granted(
        &mut self,
        item: T,
        scheduler: &mut Scheduler,
        semaphores: &mut Vec<Semaphore>,
        acquire: impl FnOnce(&mut Semaphore, &mut Scheduler) -> bool,
    ) -> Result<(), T> {
        (self.bypass_limit, self.is_handoff_pending) = (0, false);
        if let Some(space) = self.update_space(semaphores) {
            if !acquire(space, scheduler) {
                return Err(item);
            }
            space.release(1.0);
        }
        self.items.push(item);
        self.general_put_count += 1;
        self.level.increment(get_current_time());
        self.dispatch(scheduler, semaphores);
        Ok(())
    }

    /// Is called after a general `put`. If that ends an interval in which no time has passed, it counts the puts of the
    /// interval that have bypassed the semaphores.
    #[inline(always)]
    pub fn count_bypass_work(&mut self, scheduler: &mut Scheduler) {
        if self.items.get_push_count() % WORK_CHECK_INTERVAL == 1 {
            let (totals, now) = (self.get_fast_totals(), get_current_time());
            let count = totals.put_count - totals.handoff_count;
            let (previous_time, previous_count) = std::mem::replace(&mut self.work_check, (now, count));
            if previous_time == now {
                scheduler.count_work(count.saturating_sub(previous_count).min(WORK_CHECK_INTERVAL) as u16);
            }
        }
    }

    fn get_fast_totals(&self) -> FastTotals {
        FastTotals {
            get_count: self.items.get_pop_count() - self.general_get_count,
            put_count: self.items.get_push_count() - self.general_put_count,
            handoff_count: self.handoff_count,
            weighted_changes: self.weighted_changes,
        }
    }

    /// Returns the semaphore `content`, with a limit that is up to date.
    #[inline(always)]
    fn update_content<'a>(&self, semaphores: &'a mut Vec<Semaphore>) -> &'a mut Semaphore {
        update_limit(&mut semaphores[self.content], self.items.len())
    }

    /// Returns the semaphore `space` if there is one, with a limit that is up to date.
    #[inline(always)]
    fn update_space<'a>(&self, semaphores: &'a mut Vec<Semaphore>) -> Option<&'a mut Semaphore> {
        Some(update_limit(&mut semaphores[self.space?], self.capacity - self.items.len()))
    }

    /// Grants the requests that fit, and allows the bypass if none remains.
    #[inline(always)]
    fn dispatch(&mut self, scheduler: &mut Scheduler, semaphores: &mut Vec<Semaphore>) {
        let content = self.update_content(semaphores);
        content.dispatch(scheduler);
        let mut has_requests = content.has_requests();
        if let Some(space) = self.update_space(semaphores) {
            space.dispatch(scheduler);
            has_requests |= space.has_requests();
        }
        if !has_requests {
            self.bypass_limit = self.capacity;
        }
    }
}

#[inline(always)]
fn update_limit(semaphore: &mut Semaphore, limit: usize) -> &mut Semaphore {
    // A signed integer is converted in one instruction.
    semaphore.limit = limit as i64 as f64;
    semaphore
}

impl<T: Send + 'static> Object for StoreState<T> {
    fn report(&self, name: &str, end: Time, engine: &Engine, out: &mut Results) {
        let all = self.get_fast_totals();
        let early = self.warm_up_totals.unwrap_or(all);
        // The changes during the warm-up count as if they had been at its end.
        let early_changes =
            i128::from(early.get_level_change()) * i128::from(engine.scheduler.warm_up.ticks());
        let mut level = self.level;
        level.add_changes(
            all.get_level_change(),
            all.weighted_changes - early.weighted_changes + early_changes,
        );
        out.report(&format!("{name}.level"), level.mean(end));
        let bypass_count = (all.get_count - all.handoff_count) - (early.get_count - early.handoff_count);
        engine.semaphores[self.content].report(name, end, bypass_count, out);
        if let Some(space) = self.space {
            engine.semaphores[space].report(
                &format!("{name}.put"),
                end,
                all.put_count - early.put_count,
                out,
            );
        }
    }

    fn end_warm_up(&mut self) {
        self.warm_up_totals = Some(self.get_fast_totals());
    }

    fn describe(&self, _: &Engine) -> Option<String> {
        Some(format!("level {}", self.items.len()))
    }
}
