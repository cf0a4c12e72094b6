//! Converts errors between the kernel and Python.

use std::cell::RefCell;
use std::fmt;
use std::sync::{Mutex, MutexGuard, PoisonError};

use imminent::Error;
use imminent::testing::is_probing;
use imminent_config::arguments::{self, Diagnostic};
use pyo3::exceptions::{PyAttributeError, PyException, PyKeyboardInterrupt, PyValueError};
use pyo3::prelude::*;

use crate::cpython::{Attachment, BoxedError, BoxedResult, attach};

pyo3::import_exception!(imminent._errors, BuildError);
pyo3::import_exception!(imminent._errors, SimulationError);

/// An exception of a model, on its way through the kernel.
#[derive(Debug)]
struct ModelException {
    traceback: String,
    /// The first conversion takes it. A failed simulation keeps its error, and the traceback would keep the simulation.
    exception: Mutex<Option<PyErr>>,
}

impl fmt::Display for ModelException {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.traceback)
    }
}

impl std::error::Error for ModelException {}

/// Calls Python from one of a model's functions. An exception ends the run, and [`convert_error`] recovers it.
///
/// # Panics
/// Panics on an exception if the kernel is not running a model on this thread.
pub fn call_model<T>(call: impl FnOnce(Python<'_>) -> PyResult<T>) -> T {
    call_model_in_step(|py, _| Ok(call(py)?))
}

/// What may observe a call of a model.
#[derive(Clone, Copy, PartialEq)]
pub enum Inspection {
    None,
    /// A debugger, a profiler or a coverage tool.
    Tool,
    /// `check`, which never probes a run inside `keep_attached`.
    Probe,
}

/// Has the effect of [`call_model`], for the functions that each step calls.
#[inline(always)]
pub fn call_model_in_step<T>(call: impl FnOnce(Python<'_>, Inspection) -> BoxedResult<T>) -> T {
    crate::shutdown::stop_if_exiting();
    attach(
        #[inline(always)]
        |py, attachment| {
            let inspection = match attachment {
                Attachment::Uninstrumented => Inspection::None,
                Attachment::Temporary if is_probing() => Inspection::Probe,
                _ => Inspection::Tool,
            };
            match call(py, inspection) {
                Ok(result) => result,
                Err(exception) => fail_run(py, exception),
            }
        },
    )
}

#[cold]
fn fail_run(py: Python<'_>, exception: BoxedError) -> ! {
    let exception = PyErr::from(exception);
    record_exit_request(py, &exception);
    let traceback = format_exception(py, &exception);
    imminent::fail_with(ModelException { traceback, exception: Mutex::new(Some(exception)) })
}

/// Returns the type and the message of `exception`, followed by its traceback.
pub fn format_exception(py: Python<'_>, exception: &PyErr) -> String {
    let traceback = exception.traceback(py).and_then(|traceback| traceback.format().ok());
    format!("{exception}\n{}", traceback.unwrap_or_default()).trim_end().into()
}

/// Converts an error of the kernel. A model's own exception gets a note with the component and the time.
pub fn convert_error(py: Python<'_>, error: Error) -> PyErr {
    drop(take_exit_request());
    match &error {
        Error::Model { component, function, time, cause }
            if let Some(exception) =
                cause.downcast_ref::<ModelException>().and_then(|cause| lock(&cause.exception).take()) =>
        {
            add_note(py, exception, format!("in {function} of the component `{component}`, at time {time}"))
        }
        Error::Structure(_) | Error::Partition(_) | Error::Checkpoint(_) => {
            create_build_error(py, error.to_string())
        }
        Error::Input(message) => PyValueError::new_err(message.clone()),
        _ => SimulationError::new_err(error.to_string()),
    }
}

/// Converts the diagnostics of a model file, a block or a sweep.
pub fn convert_build_error(py: Python<'_>, error: &arguments::BuildError) -> PyErr {
    match error.diagnostics.len() {
        1 => create_build_error(py, error.to_string()),
        _ => {
            let exception = BuildError::new_err(error.to_string());
            let cause = DEFERRED_EXCEPTION.take().filter(|(text, _)| error.to_string().contains(text));
            exception.set_cause(py, cause.map(|(_, cause)| cause));
            exception
        }
    }
}

/// Returns the deferred exception that caused `message`, or else a `BuildError`.
fn create_build_error(py: Python<'_>, message: String) -> PyErr {
    match DEFERRED_EXCEPTION.take() {
        Some((text, exception)) if let Some((location, _)) = message.split_once(&text) => {
            match location.lines().last().unwrap_or_default().trim_end_matches([':', ' ', ',']) {
                "" => exception,
                location => add_note(py, exception, location.into()),
            }
        }
        _ => BuildError::new_err(message),
    }
}

thread_local! {
    /// The latest exception that was converted to a diagnostic, with its text.
    static DEFERRED_EXCEPTION: RefCell<Option<(String, PyErr)>> = const { RefCell::new(None) };
    /// A `KeyboardInterrupt` or a `SystemExit` that a tool would otherwise treat as the failure of one run.
    static EXIT_REQUEST: RefCell<Option<PyErr>> = const { RefCell::new(None) };
}

/// Keeps `exception` for [`take_exit_request`] unless it is an ordinary `Exception`.
pub fn record_exit_request(py: Python<'_>, exception: &PyErr) {
    if !exception.is_instance_of::<PyException>(py) {
        drop(EXIT_REQUEST.replace(Some(exception.clone_ref(py))));
    }
}

/// Returns the text of an exception that cannot be raised. A `KeyboardInterrupt` is signaled again, so it is not lost.
pub fn suppress_exception(py: Python<'_>, exception: PyErr) -> String {
    let text = exception.to_string();
    if exception.is_instance_of::<PyKeyboardInterrupt>(py) {
        let _ = py.import("_thread").and_then(|module| module.call_method0("interrupt_main"));
    }
    text
}

/// Returns whether [`take_exit_request`] would return an exception.
pub fn has_exit_request() -> bool {
    EXIT_REQUEST.with_borrow(Option::is_some)
}

/// Returns and clears the `KeyboardInterrupt` or `SystemExit` that a model has raised on this thread.
pub fn take_exit_request() -> Option<PyErr> {
    EXIT_REQUEST.take()
}

/// Returns the subclass of `OSError` for `error`, with the path in its message.
pub fn convert_io_error(path: &std::path::Path, error: &std::io::Error) -> PyErr {
    std::io::Error::new(error.kind(), format!("`{}`: {error}", path.display())).into()
}

/// Returns the text of an exception that occurred while a model was built, for an interface that passes only text.
/// Converting an error that contains this text recovers the exception.
pub fn defer_exception(py: Python<'_>, exception: PyErr) -> String {
    record_exit_request(py, &exception);
    // The package's own frames say nothing about an invalid argument.
    let is_own_frame = |line: &str| !line.starts_with("  File ") || line.contains("_factory.py");
    let text = match format_exception(py, &exception) {
        text if exception.is_instance_of::<BuildError>(py) && text.lines().all(is_own_frame) => {
            exception.value(py).to_string()
        }
        text => text,
    };
    // The previous exception is dropped outside the borrow, since a finalizer may run any code.
    drop(DEFERRED_EXCEPTION.replace(Some((text.clone(), exception))));
    text
}

/// Returns `exception` with `note` added to it.
pub fn add_note(py: Python<'_>, exception: PyErr, note: String) -> PyErr {
    // An exception that rejects notes is still raised.
    let _ = exception.add_note(py, note);
    exception
}

/// Returns `message`, followed by the item of `valid` that is closest to `name`, or by all of them.
pub fn add_suggestion(message: String, name: &str, valid: &[impl AsRef<str>]) -> String {
    Diagnostic::without_span(message).suggest(name, valid.iter().map(AsRef::as_ref)).to_string()
}

/// Returns an `AttributeError` with the text of [`add_suggestion`].
pub fn create_attribute_error(message: String, name: &str, valid: &[impl AsRef<str>]) -> PyErr {
    PyAttributeError::new_err(add_suggestion(message, name, valid))
}

/// Returns the name of the class of `value`, for messages.
pub fn get_type_name(value: &Bound<'_, PyAny>) -> String {
    value.get_type().name().map_or_else(|_| "object".into(), |name| name.to_string_lossy().into())
}

/// Locks `mutex`, also if a model's failure has poisoned it.
#[inline]
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
