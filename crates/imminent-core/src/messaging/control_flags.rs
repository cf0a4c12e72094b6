//! Requests to leave the step loop.

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

/// The flags share a byte, so that a step tests all of them at once.
#[derive(Debug, Default)]
pub(crate) struct ControlFlags(AtomicU8);

const STOP: u8 = 1;
const PAUSE: u8 = 2;

impl ControlFlags {
    #[inline(always)]
    pub fn any(&self) -> bool {
        self.0.load(Relaxed) != 0
    }

    /// Records that a model has stopped the run. The flag is never cleared.
    pub fn stop(&self) {
        self.0.fetch_or(STOP, Relaxed);
    }

    pub fn is_stopping(&self) -> bool {
        self.0.load(Relaxed) & STOP != 0
    }

    pub fn pause(&self) {
        self.0.fetch_or(PAUSE, Relaxed);
    }

    /// Returns whether a pause was requested, and clears the request.
    #[inline]
    pub fn take_pause(&self) -> bool {
        self.any() && self.0.fetch_and(!PAUSE, Relaxed) & PAUSE != 0
    }
}
