//! Detects Zeno behavior and step size collapse: updates that persistently occur more than once per tick.

use imminent_core::Time;

/// A leaky bucket for one state or event. Each update adds 1 to the backlog, and each tick subtracts 1.
#[derive(Clone, Copy, Debug, Default, serde::Serialize, serde::Deserialize)]
pub(super) struct StepRateLimiter {
    backlog: f32,
}

impl StepRateLimiter {
    /// Records an update that occurs `gap` after the previous one, and returns the change in the backlog.
    #[inline(always)]
    pub fn record_update(&mut self, gap: f64) -> f64 {
        let before = f64::from(self.backlog);
        self.backlog = (before + 1.0 - gap * Time::TICKS_PER_UNIT as f64).max(0.0) as f32;
        f64::from(self.backlog) - before
    }

    /// Returns whether the backlog exceeds what a single root or transient can cause.
    #[inline(always)]
    pub fn is_limit_exceeded(&self) -> bool {
        self.backlog > 1000.0
    }
}

/// The remaining allowance for the total backlog. With a limit per state, a large system would take too long to fail.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub(super) struct TotalStepBacklog {
    allowance: f64,
}

impl TotalStepBacklog {
    pub fn new(states: usize) -> TotalStepBacklog {
        TotalStepBacklog { allowance: (1e6 + 10.0 * states as f64).min(1e7) }
    }

    /// Records an update of a state, and returns whether the run may continue.
    #[inline(always)]
    pub fn record_update(&mut self, rate_limiter: &mut StepRateLimiter, gap: f64) -> bool {
        self.allowance -= rate_limiter.record_update(gap);
        self.allowance > 0.0 || !rate_limiter.is_limit_exceeded()
    }
}
