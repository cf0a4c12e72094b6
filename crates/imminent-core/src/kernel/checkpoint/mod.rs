//! Saves and restores what one kernel holds. The records refer to components by identity, so they do not depend on how
//! the model is partitioned.

mod components;
mod dynamic;
mod messages;
mod structure;

use super::{Kernel, KernelState, SuperdenseTime};
use crate::checkpoint::{Checkpoint, CheckpointError, RestoreOptions, RunHeader};
use crate::error::catch_model_error;
use crate::messaging::MessageBatch;
use crate::model::Clock;

pub(super) use components::record_fixed_parameters;
pub(crate) use components::{DynamicParameters, InitialParameters};

type CheckpointResult<T = ()> = Result<T, CheckpointError>;

impl KernelState {
    fn is_first_partition(&self) -> bool {
        self.boundary().is_none_or(|boundary| boundary.is_first)
    }

    fn get_initial_parameters(&self) -> CheckpointResult<&InitialParameters> {
        let message = match &self.initial_parameters {
            _ if self.boundary().is_some_and(|boundary| boundary.map.is_node()) => {
                "a run on nodes cannot be saved or restored"
            }
            Some(parameters) => return Ok(parameters),
            None => {
                "saving and restoring need a simulation that was built with `Settings::enable_checkpoints`"
            }
        };
        Err(CheckpointError::InvalidOperation(message.into()))
    }

    pub fn check_restorable(&self) -> CheckpointResult {
        self.get_initial_parameters().map(drop)
    }

    /// Returns the header of a checkpoint, given the values that are those of all partitions together.
    pub fn create_run_header(
        &self,
        time: SuperdenseTime,
        transition_count: u64,
        is_stopping: bool,
    ) -> RunHeader {
        RunHeader {
            clock: time.into(),
            seed: self.settings.seed,
            warm_up: self.settings.warm_up,
            transition_count,
            is_stopping,
            component_count: self.hierarchy.component_count,
            interface_digest: structure::StructureDigests::new(self).compute_top_digest(),
            omits_visits: !self.settings.tracks_visits,
        }
    }

    /// Appends this kernel's sections to `file`, between two steps. `incoming` are the batches that it has yet to import.
    pub fn save(&self, incoming: &[MessageBatch], file: &mut Vec<u8>) -> CheckpointResult {
        components::save(self, file)?;
        dynamic::save(self, file)?;
        catch_model_error(|| messages::save(self, incoming, file)).unwrap_or_else(|error| {
            Err(CheckpointError::InvalidOperation(format!("a pending message cannot be saved: {error}")))
        })
    }
}

impl Kernel {
    /// Loads this kernel's part of `checkpoint`. It must not have executed a step. Returns whether any component was
    /// rescheduled.
    pub fn restore(&mut self, checkpoint: &Checkpoint, options: RestoreOptions) -> CheckpointResult<bool> {
        let run = checkpoint.run;
        self.set_time(run.clock.into());
        dynamic::restore(&mut self.state, checkpoint, options)?;
        let is_rescheduled =
            Clock::scope(options.now, || components::restore(&mut self.state, checkpoint, options))?;
        if self.is_first_partition()
            && run.interface_digest != structure::StructureDigests::new(self).compute_top_digest()
        {
            let message = "the ports of the top model, or the couplings from its inputs, have changed";
            return Err(CheckpointError::Mismatch(message.into()));
        }
        if is_rescheduled && options.now > run.clock.time {
            self.set_time(SuperdenseTime::at(options.now));
        }
        if run.is_stopping {
            self.flags().stop();
        }
        self.state.transition_count = if self.is_first_partition() { run.transition_count } else { 0 };
        catch_model_error(|| {
            self.state.rebuild_deferred();
            messages::restore(self, checkpoint)
        })
        .unwrap_or_else(|error| {
            Err(CheckpointError::Mismatch(format!("a restored state failed: {error}")))
        })?;
        self.rebuild_scheduler();
        Ok(is_rescheduled)
    }
}
