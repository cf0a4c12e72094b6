//! Executes the runs of a sweep or a warm-up analysis in forked processes, since threads would wait for the GIL.
//!
//! A fork inherits the model, so nothing has to be importable or picklable, as in a notebook.

use std::num::NonZero;
use std::sync::{Arc, Mutex, mpsc};
use std::thread;

use imminent::experiment::{
    Executor, Observation, Plan, Progress, Run, RunResult, WarmUpPlan, WarmUpRunResult,
};
use pyo3::prelude::*;
use pyo3::types::PyMapping;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::recipe::{list_overrides, with_prepared_model};
use super::worker::Worker;
use crate::cpython::{detach, keep_attached};
use crate::error::{add_note, format_exception, record_exit_request, take_exit_request};
use crate::simulation::POLL_INTERVAL;

/// The executor for models that call Python.
pub struct ProcessExecutor {
    worker_count: usize,
    /// The factory, if the model comes from a function.
    factory: Option<Arc<Py<PyAny>>>,
    /// The exception that has stopped the sweep, such as `KeyboardInterrupt`.
    pub exception: Option<PyErr>,
}

/// Seeds `random` and NumPy's global generator.
pub fn seed_global_generators(py: Python<'_>, seed: u64) -> PyResult<()> {
    py.import("imminent._generators")?.call_method1("seed_global_generators", (seed,)).map(drop)
}

impl ProcessExecutor {
    /// Returns an executor with `worker_count` processes, or one per core. With one, it uses this process.
    pub fn new(worker_count: Option<NonZero<usize>>, factory: Option<Py<PyAny>>) -> ProcessExecutor {
        let worker_count = worker_count.or(thread::available_parallelism().ok()).filter(|_| cfg!(unix));
        ProcessExecutor {
            worker_count: worker_count.map_or(1, NonZero::get),
            factory: factory.map(Arc::new),
            exception: None,
        }
    }

    fn execute_batch<T: Outcome>(&mut self, batch: &Batch<'_, T>) -> Vec<T> {
        let mut results = vec![T::CANCELED; batch.runs.len()];
        let outcome = Python::attach(|py| match self.worker_count {
            1 => batch.execute_in_process(py, &mut results),
            worker_count => batch.execute_in_workers(py, worker_count, &mut results),
        });
        if let Err(exception) = outcome {
            batch.progress.stop();
            self.exception = Some(exception);
        }
        results
    }
}

impl Executor for ProcessExecutor {
    fn execute(&mut self, plan: &Plan<'_>, runs: &[Run]) -> Vec<RunResult> {
        let factory = self.factory.clone();
        let execute = |py: Python<'_>, run| {
            let Some(factory) = &factory else { return Ok(plan.execute_run(run)) };
            let overrides = plan.get_overrides(run);
            let value =
                factory.bind(py).call_method1("call", (list_overrides(&overrides), plan.get_seed(run)))?;
            match value.cast::<PyMapping>() {
                Ok(results) => extract_run_result(plan, results),
                Err(_) => Ok(with_prepared_model(value, || plan.execute_run(run))),
            }
        };
        let get_seed = |run| plan.get_seed(run);
        self.execute_batch(&Batch { runs, progress: plan.progress(), get_seed: &get_seed, execute: &execute })
    }

    fn execute_warm_up(&mut self, plan: &WarmUpPlan<'_>, runs: &[Run]) -> Vec<WarmUpRunResult> {
        let (get_seed, execute) = (|run| plan.get_seed(run), |_: Python<'_>, run| Ok(plan.execute_run(run)));
        self.execute_batch(&Batch { runs, progress: plan.progress(), get_seed: &get_seed, execute: &execute })
    }
}

/// The result of a run.
trait Outcome: Clone + PartialEq + Serialize + DeserializeOwned + Send + 'static {
    const CANCELED: Self;

    fn from_error(message: String) -> Self;
}

impl Outcome for RunResult {
    const CANCELED: Self = RunResult::Canceled;

    fn from_error(message: String) -> Self {
        RunResult::Failed(message)
    }
}

impl Outcome for WarmUpRunResult {
    const CANCELED: Self = Ok(None);

    fn from_error(message: String) -> Self {
        Err(message)
    }
}

/// Runs that can execute in any order.
struct Batch<'a, T> {
    runs: &'a [Run],
    progress: &'a Progress,
    get_seed: &'a dyn Fn(Run) -> u64,
    execute: &'a dyn Fn(Python<'_>, Run) -> PyResult<T>,
}

impl<T: Outcome> Batch<'_, T> {
    /// Executes one run in this process.
    fn execute_run(&self, py: Python<'_>, run: Run) -> T {
        let execute = || {
            seed_global_generators(py, (self.get_seed)(run))?;
            keep_attached(py, || (self.execute)(py, run))
        };
        execute().unwrap_or_else(|error| {
            record_exit_request(py, &error);
            T::from_error(format_exception(py, &error))
        })
    }

    fn execute_in_process(&self, py: Python<'_>, results: &mut [T]) -> PyResult<()> {
        let progress = self.progress;
        for (&run, slot) in self.runs.iter().zip(results).take_while(|_| !progress.is_stopped()) {
            let finished_count = progress.finished_count();
            let result = self.execute_run(py, run);
            take_exit_request().map_or_else(|| py.check_signals(), Err)?;
            progress.end_run(run, result != T::CANCELED && progress.finished_count() == finished_count);
            *slot = result;
        }
        Ok(())
    }

    fn execute_in_workers(&self, py: Python<'_>, worker_count: usize, results: &mut [T]) -> PyResult<()> {
        let (sender, receiver) = mpsc::channel();
        let (receiver, mut workers) = (Mutex::new(receiver), Vec::<Worker<'_>>::new());
        let (mut pending, mut remaining_count) = (0..self.runs.len(), self.runs.len());
        while remaining_count > 0 && !self.progress.is_stopped() {
            while workers.len() < worker_count.min(remaining_count) {
                let worker = Worker::fork(py, &mut workers, sender.clone(), |run| self.execute_run(py, run))?;
                workers.push(worker);
            }
            for (worker, index) in
                workers.iter_mut().filter(|worker| worker.run_index.is_none()).zip(&mut pending)
            {
                worker.run_index = Some(index);
                worker.request_run(self.runs[index]);
            }
            let reply = detach(py, || crate::error::lock(&receiver).recv_timeout(POLL_INTERVAL));
            crate::shutdown::stop_if_exiting();
            py.check_signals()?;
            let Ok((process_id, result)) = reply else { continue };
            let Some(position) = workers.iter().position(|worker| worker.process_id == process_id) else {
                continue;
            };
            let run_index = workers[position].run_index.take();
            let result = result.unwrap_or_else(|| T::from_error(workers.swap_remove(position).terminate()));
            if let Some(index) = run_index {
                self.progress.end_run(self.runs[index], true);
                (results[index], remaining_count) = (result, remaining_count - 1);
            }
        }
        Ok(())
    }
}

/// Prints an exception that nobody has taken, as on the command line.
impl Drop for ProcessExecutor {
    fn drop(&mut self) {
        self.exception.take().into_iter().for_each(|exception| Python::attach(|py| exception.display(py)));
    }
}

/// Converts the dictionary that a function has returned. `None` and NaN stand for no data.
fn extract_run_result(plan: &Plan<'_>, mapping: &Bound<'_, PyMapping>) -> PyResult<RunResult> {
    let mut results = Vec::new();
    for item in mapping.items()? {
        let (key, value): (String, Bound<'_, PyAny>) = item.extract()?;
        if plan.is_result_selected(&key) {
            let number = value.extract::<Option<f64>>();
            let number = number.map_err(|error| {
                add_note(value.py(), error, format!("the result `{key}` must be a number"))
            })?;
            results.push((
                key,
                number.filter(|it| !it.is_nan()).map_or(Observation::NoData, Observation::Value),
            ));
        }
    }
    Ok(RunResult::Finished {
        results,
        snapshot_keys: Vec::new(),
        defaults: Default::default(),
        warnings: Vec::new(),
    })
}
