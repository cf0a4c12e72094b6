//! The duration of each value of a piecewise-constant signal.

use crate::Time;

/// The current value of a signal, and the time up to which its duration has been counted.
#[derive(Clone, Copy, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct StepSignal {
    value: Option<f64>,
    counted_until: Time,
}

impl StepSignal {
    /// A signal with no value yet, that counts from `start` on.
    pub fn since(start: Time) -> StepSignal {
        StepSignal { value: None, counted_until: start }
    }

    /// Counts the current value from `start` on, which must not precede its latest change.
    pub fn restart(&mut self, start: Time) {
        self.counted_until = start;
    }

    /// Returns the value and its uncounted ticks up to `now`, if there are any.
    #[inline]
    pub fn until(&self, now: Time) -> Option<(f64, u64)> {
        Some((self.value.filter(|_| now > self.counted_until)?, (now - self.counted_until).ticks()))
    }

    /// Changes the value, and returns the old one as [`until`](Self::until) does.
    #[inline]
    pub fn replace(&mut self, now: Time, value: f64) -> Option<(f64, u64)> {
        let previous = self.until(now);
        *self = StepSignal { value: Some(value), counted_until: self.counted_until.max(now) };
        previous
    }
}
