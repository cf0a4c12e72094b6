//! The interface for a program in another language that embeds the command line.

use std::ffi::OsString;
use std::num::NonZero;
use std::sync::{Mutex, PoisonError};

use imminent_analysis::experiment::Executor;

/// What the embedding program decides in place of the commands.
pub trait Host: Sync {
    /// Returns the command line, starting with the program's path.
    fn get_arguments(&self) -> Vec<OsString>;

    /// Returns the executor for the runs of the loaded model with `worker_count` workers, unless threads suit it.
    fn create_executor(&self, worker_count: Option<NonZero<usize>>) -> Option<Box<dyn Executor>>;

    /// Makes the loaded model's draws from global generators repeat those of a sweep's run with `seed`.
    fn seed_global_generators(&self, seed: u64);

    /// Calls `run` once. It calls the loaded model only on this thread, so the host can hold a lock throughout.
    fn run_on_this_thread(&self, run: &mut dyn FnMut());

    /// Checks that the loaded model can run on nodes.
    ///
    /// # Errors
    /// Returns the reason why it cannot.
    fn validate_nodes(&self) -> Result<(), String>;

    /// Returns the path of the library that runs the loaded model inside an exported FMU.
    ///
    /// # Errors
    /// Returns the reason why the model cannot be exported.
    fn find_fmu_runtime(&self) -> Result<std::path::PathBuf, String>;
}

/// The command line of the host, which replaces that of the process.
static ARGUMENTS: Mutex<Option<Vec<OsString>>> = Mutex::new(None);

pub fn set_arguments(arguments: Vec<OsString>) {
    *ARGUMENTS.lock().unwrap_or_else(PoisonError::into_inner) = Some(arguments);
}

pub fn get_arguments() -> Vec<OsString> {
    let arguments = ARGUMENTS.lock().unwrap_or_else(PoisonError::into_inner).clone();
    arguments.unwrap_or_else(|| std::env::args_os().collect())
}
