//! Converts the results of a run.

use imminent::{Results, Value};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;

use crate::message::convert_from_json;

/// Returns an `imminent.Results`.
pub fn convert_results<'py>(py: Python<'py>, results: &Results) -> PyResult<Bound<'py, PyAny>> {
    let convert_value = |value: &Value| match value {
        Value::Count(count) => count.into_bound_py_any(py),
        Value::Other(json) => convert_from_json(py, json),
        _ => value.as_f64().into_bound_py_any(py),
    };
    let entries =
        results.iter().map(|(key, value)| Ok((key, convert_value(value)?))).collect::<PyResult<Vec<_>>>()?;
    let warnings = Vec::from_iter(results.warnings().iter().map(ToString::to_string));
    py.import("imminent._results")?.call_method1("create_results", (entries, warnings))
}
