//! A Python object as the state of a cell.

use pyo3::exceptions::PyTypeError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyInt, PyTuple};
use serde::ser::SerializeStruct;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use crate::error::{call_model, get_type_name};
use crate::message::{PythonObject, list_state_attributes};
use crate::names::intern_name;

/// An immutable object. A text format shows the fields of a named tuple or a dataclass by name, for logs and plots.
#[derive(Clone)]
pub struct CellState(PythonObject);

impl CellState {
    /// Returns `object` as a state.
    ///
    /// # Errors
    /// Raises `TypeError` for `None` or a mutable object, since cells share their states.
    pub fn new(object: &Bound<'_, PyAny>) -> PyResult<CellState> {
        if object.is_none() || object.get_type().getattr(intern!(object.py(), "__hash__"))?.is_none() {
            return Err(PyTypeError::new_err(format!(
                "a cell's state must be an immutable value, such as a number, a NamedTuple or a frozen dataclass, not {}",
                get_type_name(object)
            )));
        }
        Ok(CellState(PythonObject::new_stored(object)))
    }

    /// Returns the object.
    pub fn bind<'py>(&self, py: Python<'py>) -> &Bound<'py, PyAny> {
        self.0.bind(py)
    }
}

impl PartialEq for CellState {
    fn eq(&self, other: &CellState) -> bool {
        call_model(|py| Ok(self.bind(py).is(other.bind(py)) || self.bind(py).eq(other.bind(py))?))
    }
}

impl std::fmt::Debug for CellState {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

type Fields<'py> = Vec<(String, Bound<'py, PyAny>)>;

fn list_fields<'py>(state: &Bound<'py, PyAny>) -> PyResult<Option<Fields<'py>>> {
    let (py, class) = (state.py(), state.get_type());
    if let (Ok(items), Some(names)) = (state.cast::<PyTuple>(), class.getattr_opt(intern!(py, "_fields"))?) {
        return Ok(Some(names.extract::<Vec<String>>()?.into_iter().zip(items).collect()));
    }
    class.hasattr(intern!(py, "__dataclass_fields__"))?.then(|| list_state_attributes(state)).transpose()
}

/// A field of a state. A member of an enumeration is written as its index, as in Rust.
struct Field<'a, 'py>(&'a Bound<'py, PyAny>);

impl Serialize for Field<'_, '_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let find_index = || {
            let names = self.0.get_type().getattr_opt(intern!(self.0.py(), "_member_names_")).ok()??;
            names.call_method1("index", (self.0.getattr("name").ok()?,)).ok()?.extract::<u32>().ok()
        };
        match (!self.0.is_instance_of::<PyInt>()).then(find_index).flatten() {
            Some(index) => index.serialize(serializer),
            None => PythonObject::new(self.0).serialize(serializer),
        }
    }
}

impl Serialize for CellState {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if !serializer.is_human_readable() {
            return self.0.serialize(serializer);
        }
        Python::attach(|py| {
            let Some(fields) = list_fields(self.bind(py)).map_err(ser::Error::custom)? else {
                return Field(self.bind(py)).serialize(serializer);
            };
            let mut record = serializer.serialize_struct("State", fields.len())?;
            fields
                .iter()
                .try_for_each(|(name, value)| record.serialize_field(intern_name(name), &Field(value)))?;
            record.end()
        })
    }
}

impl<'de> Deserialize<'de> for CellState {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<CellState, D::Error> {
        let object = PythonObject::deserialize(deserializer)?;
        Python::attach(|py| {
            CellState::new(&py.import("imminent.cells")?.call_method1("_freeze", (object.bind(py),))?)
        })
        .map_err(de::Error::custom)
    }
}
