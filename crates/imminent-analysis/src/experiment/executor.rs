//! The executor trait, and its thread pool implementation.

use std::num::NonZero;

use imminent_config::arguments::{BuildError, Diagnostic};
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::{Plan, Run, RunResult, WarmUpPlan, WarmUpRunResult};

/// Executes batches of runs with [`Plan::execute_run`], on any thread or process and in any order.
pub trait Executor {
    /// Returns one result for each run, in the order of `batch`.
    fn execute(&mut self, plan: &Plan<'_>, batch: &[Run]) -> Vec<RunResult>;

    /// Returns the same for the runs of a warm-up analysis. The default executes them on this thread.
    fn execute_warm_up(&mut self, plan: &WarmUpPlan<'_>, batch: &[Run]) -> Vec<WarmUpRunResult> {
        batch.iter().map(|&run| plan.execute_run(run)).collect()
    }
}

/// An executor that uses a thread pool in this process.
pub struct ThreadPoolExecutor(ThreadPool);

impl ThreadPoolExecutor {
    /// The stack size of a main thread, so that a model that runs there also runs in a sweep.
    const STACK_SIZE: usize = 8 << 20;

    /// Starts `count` threads, or one per core for `None`.
    ///
    /// # Errors
    /// Returns an error if the operating system cannot start the threads.
    pub fn new(count: Option<NonZero<usize>>) -> Result<ThreadPoolExecutor, BuildError> {
        let builder = ThreadPoolBuilder::new().num_threads(count.map_or(0, NonZero::get));
        let pool = builder.stack_size(ThreadPoolExecutor::STACK_SIZE).build();
        pool.map(ThreadPoolExecutor)
            .map_err(|error| Diagnostic::without_span(format!("cannot start threads: {error}")).into())
    }
}

impl Executor for ThreadPoolExecutor {
    fn execute(&mut self, plan: &Plan<'_>, batch: &[Run]) -> Vec<RunResult> {
        // Run durations vary widely, so each run is a separate task.
        self.0.install(|| batch.par_iter().with_max_len(1).map(|&run| plan.execute_run(run)).collect())
    }

    fn execute_warm_up(&mut self, plan: &WarmUpPlan<'_>, batch: &[Run]) -> Vec<WarmUpRunResult> {
        self.0.install(|| batch.par_iter().with_max_len(1).map(|&run| plan.execute_run(run)).collect())
    }
}
