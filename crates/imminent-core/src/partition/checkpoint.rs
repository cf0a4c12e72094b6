//! Saves and restores all partitions of a model.

use super::Coordinator;
use super::commands::Command;
use crate::checkpoint::{Checkpoint, CheckpointError, RestoreOptions};
use crate::error::Error;

impl Coordinator {
    /// Returns a checkpoint of all partitions. Only that of rank 0 is complete.
    pub fn save(&self) -> Result<Checkpoint, CheckpointError> {
        self.broadcast(Command::Save);
        let mut file = Checkpoint::begin_file();
        let header_length = file.len();
        let mut saved =
            self.iter_local().try_for_each(|process| process.kernel.save(&process.incoming, &mut file));
        let mut is_stopping = self.iter_local().any(|process| process.kernel.flags().is_stopping());
        if let Some(communicator) = &self.communicator {
            let sections = if communicator.rank > 0 { file.split_off(header_length) } else { Vec::new() };
            for (result, has_stopped, sections) in
                communicator.gather(&(saved.clone(), is_stopping, sections))
            {
                (saved, is_stopping) = (saved.and(result), is_stopping || has_stopped);
                file.extend(sections);
            }
        }
        let run = self.get_any_kernel().create_run_header(self.time, self.transition_count, is_stopping);
        saved.and_then(|()| Checkpoint::finish_file(file, run))
    }

    /// Restores all partitions, none of which may have executed a step.
    pub fn restore(&mut self, checkpoint: &Checkpoint, options: RestoreOptions) -> Result<(), Error> {
        if self.communicator.as_ref().is_some_and(|communicator| communicator.rank == 0) {
            self.broadcast(Command::Restore(checkpoint.as_bytes().into(), options));
        }
        (self.time, self.transition_count) = (checkpoint.run.clock.into(), checkpoint.run.transition_count);
        self.statuses.clear();
        self.snapshots.get_mut().clear();
        let restored = self.processes.iter_mut().flatten().try_for_each(|process| {
            process.bounds = None;
            process.kernel.restore(checkpoint, options).map(drop).map_err(Error::from)
        });
        match &self.communicator {
            Some(communicator) => communicator.propagate_error(restored),
            None => restored,
        }
    }
}
