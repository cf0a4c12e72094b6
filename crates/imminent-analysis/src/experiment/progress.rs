//! Monitors and stops a sweep from another thread.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Mutex, MutexGuard, PoisonError};

use imminent_core::PauseHandle;

use super::Run;

/// The run counters and stop flag of a sweep, returned by [`Plan::progress`](super::Plan::progress).
#[derive(Debug, Default)]
pub struct Progress {
    planned: AtomicUsize,
    finished: AtomicUsize,
    is_stopped: AtomicBool,
    active_runs: Mutex<BTreeMap<Run, PauseHandle>>,
}

impl Progress {
    /// Returns the number of runs planned so far. It grows during a sweep with a target precision.
    pub fn planned_count(&self) -> usize {
        self.planned.load(SeqCst)
    }

    /// Returns the number of finished runs. Runs on other ranks are counted when their batch completes.
    pub fn finished_count(&self) -> usize {
        self.finished.load(SeqCst)
    }

    /// Cancels the active runs and starts no more. The report retains the finished runs.
    pub fn stop(&self) {
        self.is_stopped.store(true, SeqCst);
        self.lock_active_runs().values().for_each(PauseHandle::pause);
    }

    /// Returns whether [`stop`](Self::stop) was called.
    pub fn is_stopped(&self) -> bool {
        self.is_stopped.load(SeqCst)
    }

    pub(crate) fn add_planned(&self, run_count: usize) {
        self.planned.fetch_add(run_count, SeqCst);
    }

    pub(crate) fn begin_run(&self, run: Run, pause_handle: PauseHandle) {
        self.lock_active_runs().insert(run, pause_handle.clone());
        if self.is_stopped() {
            pause_handle.pause();
        }
    }

    /// Records the end of `run`. An executor calls it for a run that another process has executed.
    pub fn end_run(&self, run: Run, is_finished: bool) {
        self.lock_active_runs().remove(&run);
        self.finished.fetch_add(is_finished.into(), SeqCst);
    }

    fn lock_active_runs(&self) -> MutexGuard<'_, BTreeMap<Run, PauseHandle>> {
        self.active_runs.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
