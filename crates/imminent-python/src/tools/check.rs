//! `imminent.check`.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use imminent::recipe::Recipe as _;
use imminent::testing::Check;
use imminent::{Error, PauseHandle, Settings};
use pyo3::prelude::*;

use super::recipe::Recipe;
use crate::error::{convert_build_error, convert_error, has_exit_request, lock, take_exit_request};
use crate::message::convert_from_json;
use crate::model::create_overrides;
use crate::simulation::run_on_thread;

/// Check a model, and return the report as text and as a dictionary.
#[pyfunction]
pub fn run_check<'py>(
    py: Python<'py>,
    recipe: &Recipe,
    parameters: Vec<(String, String)>,
    seed: u64,
) -> PyResult<(String, Bound<'py, PyAny>)> {
    let (recipe, overrides, settings) =
        (&*recipe.0, create_overrides(&parameters), Settings::default().seed(seed));
    drop(take_exit_request());
    let scenario = recipe.build(&overrides).map_err(|error| convert_build_error(py, &error))?;
    let until = scenario.until;
    // A model that cannot be built is an error, not a finding.
    if let Err(error @ (Error::Structure(_) | Error::Input(_))) = scenario.start(settings) {
        return Err(convert_error(py, error));
    }
    let (is_canceled, latest_run) = (AtomicBool::new(false), Mutex::new(None));
    let build = |settings| {
        if is_canceled.load(Ordering::Relaxed) || has_exit_request() {
            return Err(Error::Input("the check was interrupted".into()));
        }
        let convert_error = |error| Error::Input(format!("the model cannot be built again: {error}"));
        let simulation = recipe.build(&overrides).map_err(convert_error)?.start(settings)?;
        *lock(&latest_run) = Some(simulation.pause_handle());
        Ok(simulation)
    };
    let check = || Check::of_simulation(build).settings(settings).until(until).run();
    let report = match recipe.calls_python() {
        true => crate::shutdown::guard_thread(|| crate::cpython::forget_attachment(check)),
        false => run_on_thread(py, check, || {
            is_canceled.store(true, Ordering::Relaxed);
            lock(&latest_run).iter().for_each(PauseHandle::pause);
        })?,
    };
    take_exit_request().map_or(Ok(()), Err)?;
    Ok((report.to_string(), convert_from_json(py, &serde_json::to_value(&report).unwrap_or_default())?))
}
