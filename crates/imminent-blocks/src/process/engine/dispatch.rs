//! Which process runs next, and when the clock advances.
//!
//! Most resumptions end in one hold, and make no other process ready. That hold is *staged*: it stays out of the queue
//! until the process has suspended. If it ends first, the process then continues, and otherwise it replaces the first
//! hold of the queue. The order is the same as if it had been inserted at once. Such a step is a *shortcut*, as is
//! one from a blocked process to the first hold.
//!
//! These functions may be called only while the engine is the current one.

use std::hint::cold_path;
use std::sync::atomic::{Ordering, compiler_fence};

use imminent::Time;

use super::current::{get_current_time, get_staged_hold, set_current_time, set_staged_hold};
use super::{Scheduler, Task, Timer};

impl Scheduler {
    /// Starts a hold of the current process, if it can be staged.
    #[inline(always)]
    pub(super) fn try_stage_hold(&self, duration: Time) -> Option<Timer> {
        let now = get_current_time();
        // With one comparison, the duration is positive and the end is in range.
        if duration.ticks().wrapping_sub(1) >= Time::MAX.ticks() - now.ticks() {
            cold_path();
            return None;
        }
        // Without it, the compiler merges the two branches into slower arithmetic.
        compiler_fence(Ordering::Acquire);
        if get_staged_hold().is_finite() {
            cold_path();
            return None;
        }
        let time = now.add_in_range(duration);
        set_staged_hold(time);
        Some(Timer { time, task: self.get_current_id(), sequence: self.holds.get_next_sequence() })
    }

    /// Starts a hold of the current process that ends at `time`, without staging it.
    pub fn add_hold(&mut self, time: Time) -> Timer {
        let task = self.suspend_current_task();
        if get_staged_hold().is_finite() {
            self.insert_staged_hold(task.clone());
        }
        self.count_timer(time);
        self.holds.add(time, task)
    }

    /// Cancels a hold, which must not have fired.
    pub fn cancel_hold(&mut self, timer: &Timer) {
        match timer.sequence == self.holds.get_next_sequence() {
            true => set_staged_hold(Time::INFINITY),
            false => self.holds.cancel(timer),
        }
    }

    /// Starts a timeout of the current process.
    #[inline]
    pub fn add_timeout(&mut self, time: Time) -> Timer {
        self.count_timer(time);
        self.shortcut_end = self.shortcut_end.min(time);
        let task = self.suspend_current_task();
        self.timeouts.add(time, task)
    }

    #[inline(always)]
    fn count_timer(&mut self, time: Time) {
        if time == get_current_time() {
            self.count_work(1);
        }
    }

    #[inline(always)]
    fn insert_staged_hold(&mut self, task: Task) {
        self.holds.add(get_staged_hold(), task);
        set_staged_hold(Time::INFINITY);
    }

    /// Begins the step at which the staged hold ends, if nothing precedes it. The current process must be polled again.
    #[inline(always)]
    pub(super) fn try_continue(&mut self) -> bool {
        let time = get_staged_hold();
        time < self.holds.get_next_time() && self.try_begin_shortcut(time)
    }

    /// Begins the step at which the first hold of the queue ends, if nothing precedes it, and returns its task, which is
    /// then the current one.
    #[inline(always)]
    pub(super) fn try_switch(&mut self) -> Option<&Task> {
        let (time, staged) = (self.holds.get_next_time(), get_staged_hold());
        if time <= get_current_time() {
            cold_path();
            return None;
        }
        // With one comparison, a hold is staged and does not end earlier.
        if staged.ticks().wrapping_add(1) > time.ticks() {
            self.try_begin_shortcut(time).then(|| self.holds.exchange(staged, &mut self.current))?;
        } else {
            cold_path();
            let is_blocked = !staged.is_finite() && self.suspension_time == get_current_time();
            (is_blocked && self.try_begin_shortcut(time)).then(|| self.current = self.holds.pop())?;
        }
        self.current.as_ref()
    }

    #[inline(always)]
    fn try_begin_shortcut(&mut self, time: Time) -> bool {
        if !(time < self.shortcut_end && self.try_begin_step(time)) {
            cold_path();
            return false;
        }
        set_staged_hold(Time::INFINITY);
        true
    }

    #[inline(always)]
    fn try_begin_step(&mut self, time: Time) -> bool {
        let has_begun = self.steps.try_begin(time);
        if has_begun {
            set_current_time(time);
        }
        has_begun
    }

    /// Returns whether the current process has polled a wait that is not ready.
    #[inline(always)]
    pub fn has_suspended(&self) -> bool {
        get_staged_hold().is_finite() || self.suspension_time == get_current_time()
    }

    /// Makes the next process that can run the current one, and returns whether there is one.
    ///
    /// Timeouts expire only if they are before `expiry_end`.
    #[inline(always)]
    pub(super) fn select_next_task(&mut self, expiry_end: Time) -> bool {
        if let Some(task) = self.current.take()
            && get_staged_hold().is_finite()
        {
            self.insert_staged_hold(task);
        }
        if let Some(task) = self.ready.pop() {
            task.get_flags().is_queued.set(false);
            self.set_current_task(task);
            self.count_work(1);
        } else if let Some(task) = self.fire_next_timer(expiry_end) {
            self.set_current_task(task);
        } else {
            return false;
        }
        true
    }

    #[inline(always)]
    fn set_current_task(&mut self, task: Task) {
        self.shortcut_end = match self.ready.is_empty() && !task.get_flags().needs_validation.get() {
            true => self.steps.get_end().min(self.timeouts.get_next_time()).min(self.pending_warm_up),
            false => Time::ZERO,
        };
        (self.current, self.suspension_time) = (Some(task), Time::INFINITY);
        set_staged_hold(Time::INFINITY);
    }

    #[inline(always)]
    fn fire_next_timer(&mut self, expiry_end: Time) -> Option<Task> {
        let time = self.get_next_time();
        if time > get_current_time() && !(time < self.steps.get_end() && self.try_begin_step(time)) {
            return None;
        }
        self.holds.fire(time).or_else(|| if time < expiry_end { self.fire_timeout() } else { None })
    }

    #[inline(never)]
    fn fire_timeout(&mut self) -> Option<Task> {
        self.timeouts.fire(get_current_time())
    }
}
