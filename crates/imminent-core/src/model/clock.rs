//! Access to the current time from functions that have no argument for it.

use std::cell::Cell;

use serde::{Deserialize, Serialize};

use crate::time::Time;

thread_local! {
    static NOW: Cell<Time> = const { Cell::new(Time::ZERO) };
}

/// Reads the simulation's clock, from [`Setup::clock`](crate::Setup::clock). It takes no space in a state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Clock;

impl Clock {
    /// Returns the time of the current step. In `phase` and `describe` it is the time of the component's latest
    /// transition, and in `results` the end of the run.
    #[inline]
    pub fn now(self) -> Time {
        NOW.get()
    }

    #[inline(always)]
    pub(crate) fn set(now: Time) {
        NOW.set(now);
    }

    /// Calls `work` with the clock at `now`, and then restores it, since a model can contain another simulation.
    #[inline]
    pub(crate) fn scope<R>(now: Time, work: impl FnOnce() -> R) -> R {
        struct Restore(Time);
        impl Drop for Restore {
            fn drop(&mut self) {
                NOW.set(self.0);
            }
        }
        let _restore = Restore(NOW.replace(now));
        work()
    }
}
