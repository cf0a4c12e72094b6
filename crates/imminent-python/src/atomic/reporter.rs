//! The argument `out` of `results`.

use imminent::{Results, Value};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::types::PyString;

use crate::message::convert_to_json;

/// Collects the results of one component. It can be used only while `results` runs.
#[pyclass(module = "imminent")]
pub struct Reporter(Option<Results>);

impl Reporter {
    /// Calls `report` with a reporter that adds to `out`.
    pub fn collect(
        py: Python<'_>,
        out: &mut Results,
        report: impl FnOnce(&Bound<'_, Reporter>) -> PyResult<()>,
    ) -> PyResult<()> {
        let reporter = Bound::new(py, Reporter(Some(std::mem::take(out))))?;
        let result = report(&reporter);
        *out = reporter.try_borrow_mut()?.0.take().unwrap_or_default();
        result
    }

    fn get_results(&mut self) -> PyResult<&mut Results> {
        self.0.as_mut().ok_or_else(|| PyRuntimeError::new_err("`out` can be used only while `results` runs"))
    }
}

/// The value of a result.
struct ResultValue(Value);

impl FromPyObject<'_, '_> for ResultValue {
    type Error = PyErr;

    fn extract(value: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        Ok(ResultValue(if value.is_none() {
            Value::NoData
        } else if let Ok(count) = value.extract::<u64>() {
            count.into()
        } else if let (false, Ok(number)) = (value.is_instance_of::<PyString>(), value.extract::<f64>()) {
            number.into()
        } else {
            Value::Other(Box::new(convert_to_json(&value)?))
        }))
    }
}

#[pymethods]
impl Reporter {
    /// Report a value. `None` and NaN stand for no data. A sweep uses only numbers.
    fn report(&mut self, name: &str, value: ResultValue) -> PyResult<()> {
        self.get_results().map(|results| results.report(name, value.0))
    }

    /// Report a value that describes only the end of the run, to which a sweep's precision does not apply.
    fn report_snapshot(&mut self, name: &str, value: ResultValue) -> PyResult<()> {
        self.get_results().map(|results| results.report_snapshot(name, value.0))
    }

    /// Report that the run ended before the value was known, which is at least `lower_bound`.
    fn report_censored(&mut self, name: &str, lower_bound: f64) -> PyResult<()> {
        self.get_results().map(|results| results.report_censored(name, lower_bound))
    }

    /// Warn that a result is easy to misread.
    fn warn(&mut self, message: String) -> PyResult<()> {
        self.get_results().map(|results| results.warn(message))
    }

    /// Report a defect of the model, which makes `check` fail.
    fn report_defect(&mut self, message: String) -> PyResult<()> {
        self.get_results().map(|results| results.report_defect(message))
    }
}
