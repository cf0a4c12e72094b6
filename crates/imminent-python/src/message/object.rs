//! The message type that carries any Python object.

use std::fmt;

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use super::{convert_from_json, convert_to_json, describe_value};
use crate::error::suppress_exception;
use crate::tracked::Tracked;

/// A Python object as a message. All receivers get the same object.
///
/// A text format holds the object's structure as JSON, and a binary format holds its pickle.
pub struct PythonObject(Reference);

enum Reference {
    /// The sender's reference, which lasts for one step.
    Transient(Py<PyAny>),
    /// A clone, which a queue of the simulation may hold for any time.
    Stored(Tracked),
}

impl PythonObject {
    /// Returns a message that refers to `object`.
    #[inline]
    pub fn new(object: &Bound<'_, PyAny>) -> PythonObject {
        PythonObject(Reference::Transient(object.clone().unbind()))
    }

    /// Returns a message that the current simulation may keep.
    pub fn new_stored(object: &Bound<'_, PyAny>) -> PythonObject {
        PythonObject(Reference::Stored(Tracked::new(object)))
    }

    /// Returns the object.
    #[inline]
    pub fn bind<'py>(&self, py: Python<'py>) -> &Bound<'py, PyAny> {
        match &self.0 {
            Reference::Transient(object) => object.bind(py),
            Reference::Stored(object) => object.bind(py),
        }
    }
}

impl Clone for PythonObject {
    fn clone(&self) -> PythonObject {
        Python::attach(|py| PythonObject::new_stored(self.bind(py)))
    }
}

impl fmt::Debug for PythonObject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text =
            Python::attach(|py| describe_value(self.bind(py)).map_err(|error| suppress_exception(py, error)));
        f.write_str(&text.unwrap_or_else(|error| format!("<{error}>")))
    }
}

impl Serialize for PythonObject {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Python::attach(|py| {
            if serializer.is_human_readable() {
                return convert_to_json(self.bind(py))
                    .map_err(|error| ser::Error::custom(suppress_exception(py, error)))?
                    .serialize(serializer);
            }
            let dump = || py.import("pickle")?.call_method1("dumps", (self.bind(py),))?.extract::<Vec<u8>>();
            dump().map_err(|error| ser::Error::custom(suppress_exception(py, error)))?.serialize(serializer)
        })
    }
}

impl<'de> Deserialize<'de> for PythonObject {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<PythonObject, D::Error> {
        Python::attach(|py| {
            let object = if deserializer.is_human_readable() {
                convert_from_json(py, &serde_json::Value::deserialize(deserializer)?)
            } else {
                let pickle = PyBytes::new(py, &Vec::deserialize(deserializer)?);
                py.import("pickle").and_then(|module| module.call_method1("loads", (pickle,)))
            };
            Ok(PythonObject::new_stored(
                &object.map_err(|error| de::Error::custom(suppress_exception(py, error)))?,
            ))
        })
    }
}
