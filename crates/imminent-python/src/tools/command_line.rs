//! The `imminent` command, and `imminent.main`.

use std::ffi::OsString;
use std::num::NonZero;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use imminent::embedding::{Host, main_with_host};
use imminent::experiment::Executor;
use pyo3::prelude::*;

use super::executor::{ProcessExecutor, seed_global_generators};
use super::recipe::{PythonRecipe, Recipe};
use crate::cpython::{detach, keep_attached};
use crate::model::{CATALOG, HAS_LOADED_CLASS};

struct PythonHost {
    arguments: Vec<OsString>,
    recipe: Option<Arc<PythonRecipe>>,
}

impl PythonHost {
    fn calls_python(&self) -> bool {
        self.recipe.as_ref().map_or(HAS_LOADED_CLASS.get(), |recipe| recipe.calls_python())
    }
}

impl Host for PythonHost {
    fn get_arguments(&self) -> Vec<OsString> {
        self.arguments.clone()
    }

    fn create_executor(&self, worker_count: Option<NonZero<usize>>) -> Option<Box<dyn Executor>> {
        self.calls_python().then(|| Box::new(ProcessExecutor::new(worker_count, None)) as _)
    }

    fn seed_global_generators(&self, seed: u64) {
        match &self.recipe {
            Some(recipe) => recipe.set_global_seed(seed),
            // If this import fails, so does the model, with a better message.
            None if self.calls_python() => drop(Python::attach(|py| seed_global_generators(py, seed))),
            None => {}
        }
    }

    fn run_on_this_thread(&self, run: &mut dyn FnMut()) {
        // Otherwise each call of a model would acquire and release the GIL.
        if self.calls_python() { Python::attach(|py| keep_attached(py, run)) } else { run() }
    }

    fn validate_nodes(&self) -> Result<(), String> {
        // Messages would cross the network as pickles, and the nodes could not verify that they run the same code.
        if self.calls_python() { Err("a model with Python code cannot run on nodes".into()) } else { Ok(()) }
    }

    fn find_fmu_runtime(&self) -> Result<PathBuf, String> {
        if self.recipe.is_some() || self.calls_python() {
            return Err(
                "an FMU contains no Python, so only a model file without Python classes can be exported"
                    .into(),
            );
        }
        Python::attach(|py| py.import("imminent._native")?.getattr("__file__")?.extract())
            .map_err(|error: PyErr| format!("cannot find the extension module: {error}"))
    }
}

/// Runs one instance of an exported FMU, which calls it in its copy of this module. That process has no
/// Python, so it must not use Python's API.
#[allow(unsafe_code, reason = "no other library defines this name")]
#[unsafe(no_mangle)]
extern "C" fn imminent_serve_fmu() -> u8 {
    u8::from(imminent::embedding::serve_fmu() != ExitCode::SUCCESS)
}

/// Execute a command line on `recipe`, or else on a model file, and return the exit code.
#[pyfunction]
pub fn run_command_line(py: Python<'_>, arguments: Vec<OsString>, recipe: Option<&Recipe>) -> u8 {
    HAS_LOADED_CLASS.set(false);
    let host = PythonHost { arguments, recipe: recipe.map(|recipe| recipe.0.clone()) };
    let recipe = host.recipe.clone().map(|recipe| recipe as _);
    let exit_code = detach(py, || main_with_host(host, CATALOG.clone(), recipe));
    (0..=u8::MAX).find(|&code| ExitCode::from(code) == exit_code).unwrap_or(1)
}
