//! Parallel runs on threads and on a cluster.

use std::time::{Duration, Instant};

use super::Simulation;
use super::engine::{Engine, EngineRef};
use super::thread_controller::ThreadController;
use crate::coupled::UntypedCoupled;
use crate::error::Error;
use crate::partition::{Cluster, Coordinator, Division, PartitionReport};
use crate::settings::Settings;

impl Simulation {
    /// Lets the simulation use up to `thread_count` threads, and at most one for each core. Results, outputs and traces
    /// remain those of a sequential run.
    ///
    /// The run keeps timing itself. It partitions the model when that would be faster, balances the partitions by their
    /// work, and goes back to one thread when that is faster. So a model that is too small loses almost nothing.
    ///
    /// ```
    /// # use imminent_core::prelude::*;
    /// let mut simulation = Simulation::new(Coupled::new())?;
    /// simulation.use_threads(4);
    /// simulation.run()?;
    /// # Ok::<(), imminent_core::Error>(())
    /// ```
    pub fn use_threads(&mut self, thread_count: usize) {
        let (core_count, start) =
            (std::thread::available_parallelism().map_or(1, usize::from), Instant::now());
        self.use_threads_with_clock(thread_count.min(core_count), move || start.elapsed());
    }

    /// Like [`use_threads`](Self::use_threads), but times the run with `clock`, so that a test controls the decision.
    #[doc(hidden)]
    pub fn use_threads_with_clock(
        &mut self,
        thread_count: usize,
        clock: impl FnMut() -> Duration + Send + 'static,
    ) {
        if let Engine::Sequential(kernel) = &self.engine {
            let is_possible =
                thread_count > 1 && kernel.require_parallel_devs().is_ok() && kernel.boundary().is_none();
            self.thread_controller =
                is_possible.then(|| Box::new(ThreadController::new(kernel, thread_count, Box::new(clock))));
        }
    }

    /// Partitions the model over threads now, whether or not that is faster.
    ///
    /// # Errors
    /// Returns [`Error::Partition`] if the model is already partitioned or `division` names no component, and the
    /// earlier error if the model has failed.
    pub fn divide(&mut self, division: &Division) -> Result<(), Error> {
        let EngineRef::Sequential(kernel) = self.engine.borrow() else {
            return Err(Error::Partition("the model is already partitioned".into()));
        };
        let partitioning = division.partition(kernel)?;
        self.thread_controller = None;
        self.run_engine(|engine, _| {
            engine.split(partitioning);
            Ok(())
        })
    }

    /// Undoes [`divide`](Self::divide), so that a test controls the moment.
    #[doc(hidden)]
    pub fn merge_partitions(&mut self) -> Result<(), Error> {
        self.run_engine(|engine, _| engine.merge())
    }

    /// Builds a model on a cluster, where each rank keeps only its own partition. Every rank must call this.
    ///
    /// Rank 0 gets the simulation. The others execute its commands until it is dropped, and then return `None`. `build`
    /// is called twice. Without a `division`, the partitions are of equal size.
    ///
    /// [`state`](Self::state) reaches only the components of rank 0. Results, paths and descriptions reach all.
    ///
    /// # Errors
    /// Every rank returns the first error of any rank's build. It is [`Error::Partition`] if the ranks differ in the
    /// model's names, in `settings` or in `identity`, which should contain the parameters.
    pub fn on_cluster<M: Into<UntypedCoupled>>(
        cluster: impl Cluster + 'static,
        mut build: impl FnMut() -> Result<M, Error>,
        identity: &str,
        settings: Settings,
        division: Option<&Division>,
    ) -> Result<Option<Simulation>, Error> {
        let mut coordinator = Coordinator::on_cluster(
            || build().map(Into::into),
            identity,
            settings,
            division,
            Box::new(cluster),
        )?;
        if coordinator.rank() > 0 {
            coordinator.serve();
            return Ok(None);
        }
        Ok(Some(Simulation::with_engine(Engine::Parallel(Box::new(coordinator)), Vec::new())))
    }

    /// Returns the statistics of the partitions, if the model is partitioned. After a run has gone back to one thread
    /// they are those of its latest partitions, if most of the run was parallel.
    pub fn partition_report(&self) -> Option<PartitionReport> {
        match self.engine.borrow() {
            EngineRef::Sequential(_) => self.thread_controller.as_ref()?.get_latest_report(),
            EngineRef::Parallel(coordinator) => Some(coordinator.create_report()),
        }
    }
}
