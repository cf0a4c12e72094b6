//! The time sources of a real-time run.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::realtime::notifier::{Notifier, lock};

/// A monotonic time source.
pub trait Clock: Send {
    /// Returns the time since an arbitrary, fixed epoch.
    fn now(&self) -> Duration;

    /// Blocks until [`now`](Self::now) reaches `deadline` or `notifier` is notified. [`Duration::MAX`] means no
    /// deadline.
    fn wait(&mut self, deadline: Duration, notifier: &Notifier);
}

/// The system's monotonic clock.
///
/// The operating system ends a sleep tens of microseconds late. This clock estimates that latency, wakes up early by as
/// much, and spins for the remainder.
#[derive(Debug)]
pub struct WallClock {
    epoch: Instant,
    wake_margin: Duration,
}

const MAX_WAKE_MARGIN: Duration = Duration::from_micros(250);
const WAKE_MARGIN_STEP: Duration = Duration::from_micros(1);

impl Default for WallClock {
    fn default() -> WallClock {
        WallClock { epoch: Instant::now(), wake_margin: Duration::from_micros(100) }
    }
}

impl Clock for WallClock {
    fn now(&self) -> Duration {
        self.epoch.elapsed()
    }

    fn wait(&mut self, deadline: Duration, notifier: &Notifier) {
        let remaining = deadline.saturating_sub(self.now());
        // Spinning takes at most a quarter of the time between two deadlines.
        let wake_margin = self.wake_margin.min(remaining / 4);
        if notifier.wait(remaining - wake_margin) {
            return;
        }
        // The margin converges to the value at which two sleeps in three end before their deadline.
        self.wake_margin = match self.now() > deadline - wake_margin + self.wake_margin {
            true => (self.wake_margin + 2 * WAKE_MARGIN_STEP).min(MAX_WAKE_MARGIN),
            false => self.wake_margin.saturating_sub(WAKE_MARGIN_STEP),
        };
        while self.now() < deadline && !notifier.wait(Duration::ZERO) {
            std::hint::spin_loop();
        }
    }
}

/// A clock for tests, which jumps to each deadline without sleeping. Its clones share one time.
#[derive(Clone, Debug, Default)]
pub struct FakeClock(Arc<Mutex<Duration>>);

impl FakeClock {
    /// Advances the clock by `duration`, which simulates a stall.
    pub fn advance(&self, duration: Duration) {
        *lock(&self.0) += duration;
    }
}

impl Clock for FakeClock {
    fn now(&self) -> Duration {
        *lock(&self.0)
    }

    fn wait(&mut self, deadline: Duration, notifier: &Notifier) {
        if !notifier.wait(if deadline == Duration::MAX { deadline } else { Duration::ZERO }) {
            self.advance(deadline.saturating_sub(self.now()));
        }
    }
}
