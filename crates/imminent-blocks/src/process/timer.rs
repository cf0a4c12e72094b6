//! Holds and timeouts.

use std::fmt;
use std::pin::Pin;
use std::task::{self, Poll};

use imminent::{Time, fail};

use super::Context;
use super::engine::{Engine, Scheduler, Timer, get_current_time};
use super::select::{Either, first_of};

/// The future of [`Context::hold`].
#[derive(Debug)]
#[must_use = "a process waits only when it awaits this"]
pub struct Hold(TimerWait<false>);

/// A wait for a timer of the holds or of the timeouts.
#[derive(Debug)]
struct TimerWait<const IS_TIMEOUT: bool> {
    context: Context,
    state: TimerState,
}

#[derive(Debug)]
enum TimerState {
    Unstarted(Time),
    /// A hold that is complete at its time even before it fires, so that it wins against an interrupt at that instant.
    /// Its timer then causes at most one more poll in the same step.
    Running(Timer),
    /// A hold of zero or a timeout, which is complete only when it has fired.
    Strict(Timer),
    Finished,
}

/// The error of [`Context::timeout`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimedOut;

impl fmt::Display for TimedOut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the wait timed out")
    }
}

impl std::error::Error for TimedOut {}

impl Context {
    /// Waits for `duration`. Holds that end together resume in the order in which they began, and a duration of zero
    /// lets the other processes that are ready run first.
    #[inline(always)]
    pub fn hold(self, duration: Time) -> Hold {
        Hold(TimerWait::new(self, duration))
    }

    /// Waits until `time`, or for zero time if that has passed.
    pub async fn hold_until(self, time: Time) {
        self.hold(time.saturating_sub(self.now())).await;
    }

    /// Waits for `future` for at most `duration`.
    ///
    /// A timeout expires after everything else at its instant, including input that arrives through zero-time
    /// components. So a future that completes exactly at the deadline succeeds.
    ///
    /// # Errors
    /// Returns [`TimedOut`] at the deadline, and drops `future`.
    pub async fn timeout<F: Future>(self, duration: Time, future: F) -> Result<F::Output, TimedOut> {
        match first_of(future, TimerWait::<true>::new(self, duration)).await {
            Either::First(output) => Ok(output),
            Either::Second(()) => Err(TimedOut),
        }
    }
}

impl Future for Hold {
    type Output = ();

    #[inline(always)]
    fn poll(mut self: Pin<&mut Self>, task: &mut task::Context<'_>) -> Poll<()> {
        Pin::new(&mut self.0).poll(task)
    }
}

impl<const IS_TIMEOUT: bool> TimerWait<IS_TIMEOUT> {
    #[inline(always)]
    fn new(context: Context, duration: Time) -> Self {
        TimerWait { context, state: TimerState::Unstarted(duration) }
    }

    fn add_timer(time: Time, scheduler: &mut Scheduler) -> Timer {
        if IS_TIMEOUT { scheduler.add_timeout(time) } else { scheduler.add_hold(time) }
    }

    fn cancel_timer(timer: &Timer, scheduler: &mut Scheduler) {
        if IS_TIMEOUT { scheduler.timeouts.cancel(timer) } else { scheduler.cancel_hold(timer) }
    }

    /// Polls the wait in any state, and returns whether it is over.
    #[inline(never)]
    fn poll_in_general(&mut self) -> bool {
        self.context.0.with(|Engine { scheduler, .. }| {
            if let TimerState::Unstarted(duration) = self.state {
                let timer = Self::add_timer(get_current_time() + duration, scheduler);
                let is_strict = IS_TIMEOUT || duration == Time::ZERO;
                self.state = if is_strict { TimerState::Strict(timer) } else { TimerState::Running(timer) };
                return false;
            }
            if let TimerState::Finished = self.state {
                fail!("it awaited a hold that had ended already; create a new one");
            }
            let Some(timer) = self.get_pending_timer(scheduler) else { return true };
            if timer.task != scheduler.get_current_id() {
                Self::cancel_timer(timer, scheduler);
                *timer = Self::add_timer(timer.time, scheduler);
            }
            scheduler.record_suspension();
            false
        })
    }

    /// Returns the timer, if the wait has begun and is not over.
    #[inline(always)]
    fn get_pending_timer(&mut self, scheduler: &Scheduler) -> Option<&mut Timer> {
        let queue = if IS_TIMEOUT { &scheduler.timeouts } else { &scheduler.holds };
        match &mut self.state {
            TimerState::Running(timer) if timer.time > get_current_time() => Some(timer),
            TimerState::Strict(timer) if !queue.has_fired(timer) => Some(timer),
            _ => None,
        }
    }

    #[inline(never)]
    fn cancel(&mut self) {
        self.context.0.try_with(|Engine { scheduler, .. }| {
            self.get_pending_timer(scheduler).map(|timer| Self::cancel_timer(timer, scheduler))
        });
    }
}

impl<const IS_TIMEOUT: bool> Future for TimerWait<IS_TIMEOUT> {
    type Output = ();

    #[inline(always)]
    fn poll(mut self: Pin<&mut Self>, _: &mut task::Context<'_>) -> Poll<()> {
        let engine = self.context.0;
        match self.state {
            TimerState::Running(timer) if timer.time <= engine.get_time() => {}
            TimerState::Unstarted(duration)
                if !IS_TIMEOUT && let Some(timer) = engine.try_stage_hold(duration) =>
            {
                self.state = TimerState::Running(timer);
                return Poll::Pending;
            }
            _ => {
                std::hint::cold_path();
                if !self.poll_in_general() {
                    return Poll::Pending;
                }
            }
        }
        self.state = TimerState::Finished;
        Poll::Ready(())
    }
}

impl<const IS_TIMEOUT: bool> Drop for TimerWait<IS_TIMEOUT> {
    #[inline(always)]
    fn drop(&mut self) {
        if let TimerState::Running(_) | TimerState::Strict(_) = self.state {
            std::hint::cold_path();
            self.cancel();
        }
    }
}
