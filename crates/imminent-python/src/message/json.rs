//! Converts between Python objects and JSON values.

use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};
use serde_json::Value;

use super::describe::get_attributes;
use super::{Job, describe_value};

/// These bound the output for an object that refers to itself.
const MAX_DEPTH: usize = 64;
const MAX_VALUE_COUNT: usize = 1_000_000;

/// Returns the structure of `value`. A dataclass becomes an object, and any other instance its description.
///
/// # Errors
/// Raises `ValueError` if `value` is too large or too deeply nested.
pub fn convert_to_json(value: &Bound<'_, PyAny>) -> PyResult<Value> {
    convert_nested(value, 0, &mut 0)
}

fn convert_nested(value: &Bound<'_, PyAny>, depth: usize, value_count: &mut usize) -> PyResult<Value> {
    *value_count += 1;
    if depth > MAX_DEPTH || *value_count > MAX_VALUE_COUNT {
        let message = format!("JSON is limited to {MAX_DEPTH} levels and {MAX_VALUE_COUNT} values");
        return Err(PyValueError::new_err(message));
    }
    let mut convert = |item: &Bound<'_, PyAny>| convert_nested(item, depth + 1, value_count);
    Ok(if value.is_none() {
        Value::Null
    } else if let Ok(flag) = value.cast::<PyBool>() {
        flag.is_true().into()
    } else if let Some(integer) = value.cast::<PyInt>().ok().and_then(|it| it.extract::<i64>().ok()) {
        integer.into()
    } else if let Some(number) = value.cast::<PyFloat>().ok().filter(|it| it.value().is_finite()) {
        number.value().into()
    } else if let Ok(text) = value.cast::<PyString>() {
        text.to_string_lossy().into()
    } else if let Ok(job) = value.cast::<Job>() {
        serde_json::to_value(&job.get().0).unwrap_or_default()
    } else if value.is_instance_of::<PyList>() || value.is_instance_of::<PyTuple>() {
        value.try_iter()?.map(|item| convert(&item?)).collect::<PyResult<_>>()?
    } else if let Ok(dictionary) = value.cast::<PyDict>() {
        let entries = dictionary
            .copy()?
            .into_iter()
            .map(|(key, item)| Ok((key.str()?.to_string_lossy().into_owned(), convert(&item)?)));
        entries.collect::<PyResult<_>>()?
    } else if value.get_type().hasattr(pyo3::intern!(value.py(), "__dataclass_fields__"))? {
        let entries = get_attributes(value)?.into_iter().map(|(name, item)| Ok((name, convert(&item)?)));
        entries.collect::<PyResult<_>>()?
    } else {
        describe_value(value)?.into()
    })
}

/// Converts a JSON value to dictionaries, lists and scalars.
pub fn convert_from_json<'py>(py: Python<'py>, value: &Value) -> PyResult<Bound<'py, PyAny>> {
    match value {
        Value::Null => py.None().into_bound_py_any(py),
        Value::Bool(flag) => flag.into_bound_py_any(py),
        Value::Number(number) if let Some(integer) = number.as_i128() => integer.into_bound_py_any(py),
        Value::Number(number) => number.as_f64().into_bound_py_any(py),
        Value::String(text) => text.into_bound_py_any(py),
        Value::Array(items) => items
            .iter()
            .map(|item| convert_from_json(py, item))
            .collect::<PyResult<Vec<_>>>()?
            .into_bound_py_any(py),
        Value::Object(entries) => {
            let dictionary = PyDict::new(py);
            entries
                .iter()
                .try_for_each(|(key, item)| dictionary.set_item(key, convert_from_json(py, item)?))?;
            Ok(dictionary.into_any())
        }
    }
}
