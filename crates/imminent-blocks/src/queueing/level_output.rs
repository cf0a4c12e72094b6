//! An output that follows a level.

use imminent::{Sender, Setup};

/// Emits a level at time 0 and whenever it changes, but only if the output is coupled.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct LevelOutput {
    is_coupled: bool,
    last_sent: Option<f64>,
}

impl LevelOutput {
    pub fn new(setup: &Setup, output: &str) -> LevelOutput {
        LevelOutput { is_coupled: setup.is_coupled(output), last_sent: None }
    }

    pub fn save(&self) -> Option<f64> {
        self.last_sent
    }

    pub fn restore(&mut self, last_sent: Option<f64>) {
        self.last_sent = last_sent;
    }

    #[inline]
    pub fn is_coupled(&self) -> bool {
        self.is_coupled
    }

    /// Returns whether the initial level has yet to be sent.
    #[inline]
    pub fn is_initial(&self) -> bool {
        self.is_coupled && self.last_sent.is_none()
    }

    #[inline]
    pub fn is_stale(&self, level: f64) -> bool {
        self.is_coupled && self.last_sent != Some(level)
    }

    #[inline]
    pub fn send(&self, level: f64, output: &mut Sender<'_, f64>) {
        output.send_all(self.is_stale(level).then_some(level));
    }

    #[inline]
    pub fn record_sent(&mut self, level: f64) {
        self.last_sent = Some(level);
    }
}
