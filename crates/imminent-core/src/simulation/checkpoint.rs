//! Saves, restores and forks a simulation.

use super::Simulation;
use super::engine::{Engine, EngineRef};
use crate::checkpoint::{Checkpoint, CheckpointError, RestoreOptions};
use crate::coupled::UntypedCoupled;
use crate::error::Error;
use crate::kernel::SuperdenseTime;

impl Simulation {
    /// Returns a checkpoint of the run: the clock, every state, the delayed messages and the pending input.
    ///
    /// ```
    /// # extern crate imminent_core as imminent;
    /// # use imminent::prelude::*;
    /// #[derive(Debug, Ports, serde::Serialize, serde::Deserialize)]
    /// #[checkpoint]
    /// struct Clock {
    ///     ticks: u32,
    /// }
    ///
    /// impl Atomic for Clock {
    ///     fn time_advance(&self) -> Time { Time::whole(1) }
    ///     fn internal(&mut self) { self.ticks += 1 }
    /// }
    ///
    /// let build = || {
    ///     let mut model = Coupled::new();
    ///     model.add("clock", Clock { ticks: 0 });
    ///     Simulation::with_settings(model, Settings::default().enable_checkpoints())
    /// };
    /// let mut first = build()?;
    /// first.run_until(Time::whole(3))?;
    /// let checkpoint = first.save()?;
    ///
    /// let mut second = build()?;
    /// second.restore(&checkpoint)?;
    /// second.run_until(Time::whole(5))?;
    /// assert_eq!(second.find("clock").unwrap().describe(), "Clock { ticks: 5 }");
    /// # Ok::<(), imminent::Error>(())
    /// ```
    ///
    /// # Errors
    /// Returns [`Error::Checkpoint`] if a component cannot be saved, if the run has failed or is on nodes, or without
    /// [`Settings::enable_checkpoints`](crate::Settings::enable_checkpoints). The run can continue.
    pub fn save(&self) -> Result<Checkpoint, Error> {
        if self.failure.is_some() {
            return Err(
                CheckpointError::InvalidOperation("a run that has failed cannot be saved".into()).into()
            );
        }
        Ok(match self.engine.borrow() {
            EngineRef::Parallel(coordinator) => coordinator.save()?,
            EngineRef::Sequential(kernel) => {
                let mut file = Checkpoint::begin_file();
                kernel.save(&[], &mut file)?;
                let run = kernel.create_run_header(
                    kernel.time(),
                    kernel.transition_count(),
                    kernel.flags().is_stopping(),
                );
                Checkpoint::finish_file(file, run)?
            }
        })
    }

    /// Loads a checkpoint into a simulation of the same model that has not run. Its partitions can differ.
    ///
    /// With the settings of the saved run, it continues that run bit for bit. Another seed gives new random streams,
    /// and another warm-up restarts the statistics at that time. Input that has been injected replaces the saved
    /// pending input, and the part of it that the saved run is past is dropped.
    ///
    /// # Errors
    /// Returns [`Error::Checkpoint`] if the simulation has run or lacks
    /// [`Settings::enable_checkpoints`](crate::Settings::enable_checkpoints), if a changed warm-up precedes the
    /// checkpoint, or if it tracks visits and the saved run did not. It also does if the components, the couplings
    /// or a fixed parameter have changed, and the simulation then cannot be run.
    pub fn restore(&mut self, checkpoint: &Checkpoint) -> Result<(), Error> {
        let (settings, now) = (self.settings(), checkpoint.time());
        let statistics_start = Some(settings.warm_up).filter(|&warm_up| warm_up != checkpoint.warm_up());
        if let Some(start) = statistics_start.filter(|&start| start < now) {
            let saved = checkpoint.warm_up();
            let message = format!(
                "`warm_up` was {saved}, and cannot change to {start}, before the checkpoint at {now}"
            );
            return Err(CheckpointError::Mismatch(message).into());
        }
        let seed = Some(settings.seed).filter(|&seed| seed != checkpoint.seed());
        self.restore_with(checkpoint, RestoreOptions { now, seed, statistics_start }).map(drop)
    }

    /// Loads a checkpoint as [`restore`](Self::restore) does, as the start of one replication: the random streams are
    /// new for any seed, and the statistics restart at the checkpoint or at the warm-up, whichever is later.
    ///
    /// # Errors
    /// As for `restore`.
    pub fn restore_as_replication(&mut self, checkpoint: &Checkpoint) -> Result<(), Error> {
        let (settings, now) = (self.settings(), checkpoint.time());
        let statistics_start = Some(settings.warm_up.max(now));
        self.restore_with(checkpoint, RestoreOptions { now, seed: Some(settings.seed), statistics_start })
            .map(drop)
    }

    /// Returns an independent, sequential copy of the run. `model` must be built as this simulation's was, except for
    /// parameters that can change. With a `seed` the copy gets new random streams, and otherwise it continues these.
    ///
    /// To make many copies, [`save`](Self::save) once and [`restore`](Self::restore) each.
    ///
    /// # Errors
    /// As for `save`, [`with_settings`](Self::with_settings) and `restore`.
    pub fn fork(&self, model: impl Into<UntypedCoupled>, seed: Option<u64>) -> Result<Simulation, Error> {
        let (checkpoint, settings) = (self.save()?, *self.settings());
        let mut copy = Simulation::with_settings(model, settings.seed(seed.unwrap_or(settings.seed)))?;
        copy.restore_with(&checkpoint, RestoreOptions { now: self.now(), seed, statistics_start: None })?;
        Ok(copy)
    }

    /// Returns whether a component of a sequential simulation was rescheduled.
    pub(super) fn restore_with(
        &mut self,
        checkpoint: &Checkpoint,
        options: RestoreOptions,
    ) -> Result<bool, Error> {
        self.kernel().check_restorable()?;
        if self.engine.borrow().time() != SuperdenseTime::default() {
            let message = "a checkpoint can be restored only into a simulation that has not run";
            return Err(CheckpointError::InvalidOperation(message.into()).into());
        }
        if self.settings().tracks_visits && !checkpoint.tracks_visits() {
            let message = "this run records visits or reads the waits of jobs, but the saved run did not track them, so \
                those in progress would be lost; save it with `imminent run --save`, with `visits=True` in Python, \
                or with `Settings::track_visits` in Rust";
            return Err(CheckpointError::Mismatch(message.into()).into());
        }
        self.run_engine(|engine, _| match engine {
            Engine::Sequential(kernel) => Ok(kernel.restore(checkpoint, options)?),
            Engine::Parallel(coordinator) => coordinator.restore(checkpoint, options).map(|()| false),
        })
    }
}
