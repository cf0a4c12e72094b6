//! Starts a scenario from a checkpoint.

use imminent::checkpoint::{Checkpoint, CheckpointError};
use imminent::{Error, Settings, Simulation, Time};

/// Specifies the random streams and the statistics of a scenario that starts from a checkpoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RestoreMode {
    /// Continues the saved run with its own seed, whatever the settings have.
    SavedSeed,
    /// Uses the seed of the settings, as [`Simulation::restore`] does.
    GivenSeed,
    /// Starts one replication, as [`Simulation::restore_as_replication`] does. Use this in a sweep.
    Replication,
}

pub(super) struct Restoration {
    pub checkpoint: Checkpoint,
    pub mode: RestoreMode,
}

impl Restoration {
    /// Returns the settings to build the simulation with, or an error if the run would end before the checkpoint.
    pub fn adapt_settings(&self, settings: Settings, until: Time) -> Result<Settings, Error> {
        let time = self.checkpoint.time();
        if until < time || (until == time && self.mode == RestoreMode::Replication) {
            let message =
                format!("it was saved at time {time}, but the run ends at {until}; set a later `until`");
            return Err(CheckpointError::Mismatch(message).into());
        }
        let seed = if self.mode == RestoreMode::SavedSeed { self.checkpoint.seed() } else { settings.seed };
        Ok(settings.seed(seed).enable_checkpoints())
    }

    pub fn get_statistics_start(&self, warm_up: Time) -> Time {
        if self.mode == RestoreMode::Replication { warm_up.max(self.checkpoint.time()) } else { warm_up }
    }

    pub fn apply(&self, simulation: &mut Simulation) -> Result<(), Error> {
        match self.mode {
            RestoreMode::SavedSeed | RestoreMode::GivenSeed => simulation.restore(&self.checkpoint),
            RestoreMode::Replication => simulation.restore_as_replication(&self.checkpoint),
        }
    }
}
