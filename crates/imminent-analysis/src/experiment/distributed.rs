//! Distributes runs over MPI ranks.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use imminent_core::parts::Cluster;

use super::{Executor, Plan, Run, RunResult, ThreadPoolExecutor};

/// How often ranks tell each other whether the sweep was stopped, while runs are in progress.
const STATUS_INTERVAL: Duration = Duration::from_millis(100);

/// An executor that distributes each batch round-robin over ranks that all have the same [`Plan`].
///
/// Rank 0 passes it to [`Plan::execute`]. The other ranks call [`serve`](Self::serve) until rank 0 drops it.
pub struct DistributedExecutor {
    cluster: Box<dyn Cluster>,
    threads: ThreadPoolExecutor,
}

impl DistributedExecutor {
    /// Creates the executor of one rank, which executes its runs on `threads`.
    pub fn new(cluster: impl Cluster + 'static, threads: ThreadPoolExecutor) -> DistributedExecutor {
        DistributedExecutor { cluster: Box::new(cluster), threads }
    }

    /// Executes the runs that rank 0 assigns to this rank, until rank 0 drops its executor.
    pub fn serve(mut self, plan: &Plan<'_>) {
        while let Some(local_runs) = self.scatter_runs(None) {
            self.execute_and_gather(plan, &local_runs);
        }
    }

    /// Returns this rank's runs from the `batch` of rank 0. If that is `None`, the other ranks stop serving.
    fn scatter_runs(&mut self, batch: Option<&[Run]>) -> Option<Vec<Run>> {
        let rank_count = self.cluster.size();
        let get_rank_runs =
            |rank| batch.map(|batch| Vec::from_iter(batch.iter().skip(rank).step_by(rank_count)));
        self.cluster.all_to_all(get_rank_runs).swap_remove(0)
    }

    /// Executes `local_runs`. On rank 0, it returns the results of every rank.
    fn execute_and_gather(&mut self, plan: &Plan<'_>, local_runs: &[Run]) -> Vec<Vec<RunResult>> {
        let (done_sender, done_receiver) = mpsc::channel::<()>();
        let run_results = thread::scope(|scope| {
            let worker = scope.spawn(|| {
                let _done_sender = done_sender;
                self.threads.execute(plan, local_runs)
            });
            // A stop on any rank stops all of them, without waiting for the end of the batch.
            loop {
                let is_done =
                    done_receiver.recv_timeout(STATUS_INTERVAL) == Err(RecvTimeoutError::Disconnected);
                let statuses: Vec<(bool, bool)> =
                    self.cluster.all_to_all(|_| (is_done, plan.progress().is_stopped()));
                if statuses.iter().any(|&(_, is_stopped)| is_stopped) {
                    plan.progress().stop();
                }
                if statuses.iter().all(|&(is_done, _)| is_done) {
                    break worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
                }
            }
        });
        self.cluster.all_to_all(|rank| if rank == 0 { &run_results[..] } else { &[] })
    }
}

impl Executor for DistributedExecutor {
    fn execute(&mut self, plan: &Plan<'_>, batch: &[Run]) -> Vec<RunResult> {
        let local_runs = self.scatter_runs(Some(batch)).unwrap_or_default();
        let mut rank_results: Vec<_> =
            self.execute_and_gather(plan, &local_runs).into_iter().map(Vec::into_iter).collect();
        let rank_count = rank_results.len();
        let collect = |(index, &run): (usize, &Run)| {
            let run_result = rank_results[index % rank_count].next().unwrap_or(RunResult::Canceled);
            if index % rank_count > 0 {
                plan.progress().end_run(run, run_result != RunResult::Canceled);
            }
            run_result
        };
        batch.iter().enumerate().map(collect).collect()
    }
}

impl Drop for DistributedExecutor {
    fn drop(&mut self) {
        if self.cluster.rank() == 0 && !std::thread::panicking() {
            self.scatter_runs(None);
        }
    }
}
