//! Steps that a model executes without returning to the kernel.

use std::sync::Arc;

use super::Clock;
use crate::messaging::ControlFlags;
use crate::time::Time;

/// Lets the only component of a model continue from an internal transition to its next ones, if it sends nothing
/// between them. Each is a step of its own, at a later time than the previous one.
#[derive(Default)]
pub struct SilentSteps {
    end: Time,
    flags: Arc<ControlFlags>,
    count: u64,
}

impl SilentSteps {
    /// Returns the time before which a step may begin. It is zero outside the transitions that allow any.
    #[inline(always)]
    pub fn get_end(&self) -> Time {
        self.end
    }

    /// Begins the step at `time`, which must be before [`get_end`](Self::get_end), unless the run is being paused.
    #[inline(always)]
    pub fn try_begin(&mut self, time: Time) -> bool {
        if self.flags.any() {
            std::hint::cold_path();
            return false;
        }
        self.count += 1;
        Clock::set(time);
        true
    }

    /// Allows no further step in this transition, because the model has a message to send.
    #[inline(always)]
    pub fn forbid(&mut self) {
        self.end = Time::ZERO;
    }

    #[inline]
    pub(crate) fn allow(&mut self, end: Time, flags: &Arc<ControlFlags>) {
        self.end = end;
        if !Arc::ptr_eq(&self.flags, flags) {
            self.flags = flags.clone();
        }
    }

    /// Ends the transition, and returns the number of steps that began in it.
    #[inline]
    pub(crate) fn finish(&mut self) -> u64 {
        self.forbid();
        std::mem::take(&mut self.count)
    }
}
