//! A server that has had no input. In a large model most can be like that, so this state is small.

use imminent::{Outputs, Setup, Time};
use imminent_config::values::DetachedSetup;

use super::{Parameters, Server};
use crate::queueing::level_output::LevelOutput;
use crate::time_advance::zero_if;

#[derive(Clone)]
pub(super) struct UnusedServer {
    pub setup: DetachedSetup,
    /// The time at which it was initialized.
    pub now: Time,
    pub statistics_start: Time,
    /// The outputs `waiting` and `present`.
    pub level_outputs: [LevelOutput; 2],
}

impl UnusedServer {
    pub fn new(parameters: &Parameters, setup: &Setup) -> UnusedServer {
        UnusedServer {
            setup: DetachedSetup::new(setup),
            now: setup.now(),
            statistics_start: parameters.warm_up.unwrap_or(setup.warm_up()).max(setup.now()),
            level_outputs: ["waiting", "present"].map(|output| LevelOutput::new(setup, output)),
        }
    }

    pub fn get_time_advance(&self) -> Time {
        zero_if(self.level_outputs.iter().any(LevelOutput::is_initial))
    }

    /// Sends the initial levels.
    pub fn send(&self, y: &mut Outputs<Server>) {
        self.level_outputs[0].send(0.0, &mut y.waiting);
        self.level_outputs[1].send(0.0, &mut y.present);
    }

    pub fn apply_internal(&mut self) {
        self.level_outputs.iter_mut().for_each(|output| output.record_sent(0.0));
    }
}
