//! The jobs of the queueing blocks.

use std::hash::{DefaultHasher, Hash, Hasher};

use imminent::Time;
use imminent_config::values::{self, Attribute, JobId, Scalar};
use pyo3::exceptions::{PyKeyError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyString, PyTuple};

use crate::error::create_attribute_error;
use crate::time::TimeArgument;

/// An immutable entity with an identifier, a creation time and attributes, which are numbers or strings.
///
/// An attribute is read as `job.size` or `job["size"]`. `job.last_wait` and `job.total_wait` are its waits at the library blocks.
/// `generator` distinguishes the jobs of different sources; a model
/// passes `setup.index` for it.
#[pyclass(frozen, eq, module = "imminent")]
#[derive(PartialEq)]
pub struct Job(pub values::Job);

#[pymethods]
impl Job {
    #[new]
    #[pyo3(signature = (id = 0, created = TimeArgument(Time::ZERO), *, generator = 0, **attributes))]
    fn new(
        id: u64,
        created: TimeArgument,
        generator: u64,
        attributes: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<Job> {
        Job(values::Job::new(JobId { generator, serial: id }, created.0)).replace(attributes)
    }

    /// The number of jobs that the job's source had created before it.
    #[getter]
    fn id(&self) -> u64 {
        self.0.id.serial
    }

    /// The index of the component that created the job.
    #[getter]
    fn generator(&self) -> u64 {
        self.0.id.generator
    }

    /// The creation time.
    #[getter]
    fn created(&self) -> f64 {
        self.0.created.as_f64()
    }

    /// A new dictionary of the attributes, sorted by name.
    #[getter]
    fn attributes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let entries = self
            .0
            .list_attributes()
            .into_iter()
            .map(|(key, value)| (key.name(), AttributeValue::from(value)));
        pyo3::types::IntoPyDict::into_py_dict(entries, py)
    }

    /// Return a copy in which these attributes are added or replaced.
    #[pyo3(signature = (**attributes))]
    fn replace(&self, attributes: Option<&Bound<'_, PyDict>>) -> PyResult<Job> {
        let mut job = self.0.clone();
        for (name, value) in attributes.into_iter().flatten() {
            let value = match value.cast::<PyString>() {
                Ok(text) => Scalar::try_from_text(text.to_str()?).map_err(PyValueError::new_err)?,
                Err(_) => value.extract::<f64>()?.into(),
            };
            job.set_scalar(Attribute::try_new(name.extract()?).map_err(PyValueError::new_err)?, value);
        }
        Ok(Job(job))
    }

    fn __getitem__(&self, name: &str) -> PyResult<AttributeValue> {
        self.find_attribute(name).ok_or_else(|| PyKeyError::new_err(name.to_owned()))
    }

    fn __contains__(&self, name: &str) -> bool {
        self.find_attribute(name).is_some()
    }

    fn __getattr__(&self, name: &str) -> PyResult<AttributeValue> {
        let wait = match name {
            "last_wait" => Some(self.0.last_wait()),
            "total_wait" => Some(self.0.total_wait()),
            _ => None,
        };
        self.find_attribute(name).or(wait.map(|wait| AttributeValue::Number(wait.as_f64()))).ok_or_else(
            || {
                let attributes = self.0.list_attributes().into_iter().map(|(key, _)| key.name());
                let names = ["id", "created", "last_wait", "total_wait"].into_iter().chain(attributes);
                create_attribute_error(
                    format!("the job has no attribute `{name}`"),
                    name,
                    &Vec::from_iter(names),
                )
            },
        )
    }

    fn __hash__(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        (self.0.id, self.0.created).hash(&mut hasher);
        hasher.finish()
    }

    fn __repr__(&self) -> String {
        let (JobId { generator, serial }, created) = (self.0.id, self.0.created);
        let attributes =
            self.0.list_attributes().into_iter().map(|(key, value)| format!(", {}={value:?}", key.name()));
        format!("Job(id={serial}, created={created}, generator={generator}{})", String::from_iter(attributes))
    }

    fn __reduce__<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyTuple>> {
        let (py, mut bytes) = (this.py(), Vec::new());
        let message: &dyn imminent::dynamic::AnyMessage = &this.get().0;
        message.encode(&mut bytes).map_err(|error| PyValueError::new_err(error.to_string()))?;
        (this.get_type().getattr("_decode")?, (PyBytes::new(py, &bytes),)).into_pyobject(py)
    }

    #[classmethod]
    fn _decode<'py>(class: &Bound<'py, pyo3::types::PyType>, bytes: &[u8]) -> PyResult<Bound<'py, PyAny>> {
        let job = super::JOB.decode(bytes).map_err(|error| PyValueError::new_err(error.to_string()))?;
        Ok(super::convert_message(class.py(), &*job)?)
    }
}

impl Job {
    fn find_attribute(&self, name: &str) -> Option<AttributeValue> {
        let mut found = None;
        self.0.visit_attributes(|attribute, value| {
            found = found.or((attribute.name() == name).then_some(value))
        });
        found.map(AttributeValue::from)
    }
}

#[derive(IntoPyObject)]
enum AttributeValue {
    Number(f64),
    Text(&'static str),
}

impl From<Scalar> for AttributeValue {
    fn from(value: Scalar) -> AttributeValue {
        value.as_text().map_or(AttributeValue::Number(value.to_formula_value()), AttributeValue::Text)
    }
}
