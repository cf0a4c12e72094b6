//! Converts messages between the kernel and Python.

mod describe;
mod job;
mod json;
mod object;

use imminent::dynamic::{AnyMessage, MessageType, PortId};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyFloat;

use crate::cpython::BoxedResult;
pub use describe::{describe_state, describe_value, list_state_attributes};
pub use job::Job;
pub use json::{convert_from_json, convert_to_json};
pub use object::PythonObject;

/// The message type of `float` ports.
pub const NUMBER: &MessageType = MessageType::of::<f64>();
/// The message type of `str` ports.
pub const TEXT: &MessageType = MessageType::of::<String>();
/// The message type of `Job` ports.
pub const JOB: &MessageType = MessageType::of::<imminent::blocks::Job>();
/// The message type of `tuple[float, float]` ports.
pub const PAIR: &MessageType = MessageType::of::<[f64; 2]>();
/// The message type of all other ports that are declared in Python.
pub const OBJECT: &MessageType = MessageType::of::<PythonObject>();

/// A Python value that has been converted to the message type of a port.
pub enum Payload {
    Number(f64),
    Job(imminent::blocks::Job),
    Object(PythonObject),
    Other(Box<dyn AnyMessage>),
}

impl Payload {
    /// Converts `value` to `message_type`. A port that accepts any type gets the object itself.
    ///
    /// # Errors
    /// Raises `TypeError` if `value` does not have that type.
    #[inline(always)]
    pub fn extract(
        value: &Bound<'_, PyAny>,
        message_type: Option<&'static MessageType>,
    ) -> PyResult<Payload> {
        match message_type.unwrap_or(OBJECT) {
            expected if expected == OBJECT => Ok(Payload::Object(PythonObject::new(value))),
            expected
                if expected == NUMBER
                    && let Ok(float) = value.cast_exact::<PyFloat>() =>
            {
                Ok(Payload::Number(float.value()))
            }
            expected => Payload::convert(value, expected),
        }
    }

    #[inline(never)]
    fn convert(value: &Bound<'_, PyAny>, message_type: &'static MessageType) -> PyResult<Payload> {
        Ok(match message_type {
            expected if expected == NUMBER => Payload::Number(value.extract()?),
            expected if expected == JOB => Payload::Job(value.cast::<Job>()?.get().0.clone()),
            expected if expected == TEXT => Payload::Other(Box::new(value.extract::<String>()?)),
            expected if expected == PAIR => Payload::Other(Box::new(value.extract::<[f64; 2]>()?)),
            expected => Payload::Other(
                (expected.deserialize(convert_to_json(value)?))
                    .map_err(|error| PyTypeError::new_err(error.to_string()))?,
            ),
        })
    }

    /// Returns the message.
    pub fn as_message(&self) -> &dyn AnyMessage {
        match self {
            Payload::Number(number) => number,
            Payload::Job(job) => job,
            Payload::Object(object) => object,
            Payload::Other(message) => &**message,
        }
    }

    /// Returns the message without cloning it.
    pub fn into_boxed(self) -> Box<dyn AnyMessage> {
        match self {
            Payload::Number(number) => Box::new(number),
            Payload::Job(job) => Box::new(job),
            Payload::Object(object) => Box::new(object),
            Payload::Other(message) => message,
        }
    }

    /// Sends the message on `port`, which must have its type.
    #[inline]
    pub fn send(self, port: PortId, y: &mut imminent::Outputs<impl imminent::Atomic>) {
        match self {
            Payload::Number(number) => y.send_owned(port, number),
            Payload::Job(job) => y.send_owned(port, job),
            Payload::Object(object) => y.send_owned(port, object),
            Payload::Other(message) => y.send_any(port, &*message),
        }
    }
}

/// Converts a message of any type. One that has no Python counterpart gets the structure of its JSON.
#[inline(always)]
pub fn convert_message<'py>(py: Python<'py>, message: &dyn AnyMessage) -> BoxedResult<Bound<'py, PyAny>> {
    if let Some(&number) = message.downcast_ref::<f64>() {
        Ok(PyFloat::new(py, number).into_any())
    } else if let Some(object) = message.downcast_ref::<PythonObject>() {
        Ok(object.bind(py).clone())
    } else {
        Ok(convert_other_message(py, message)?)
    }
}

fn convert_other_message<'py>(py: Python<'py>, message: &dyn AnyMessage) -> PyResult<Bound<'py, PyAny>> {
    if let Some(job) = message.downcast_ref::<imminent::blocks::Job>() {
        Job(job.clone()).into_bound_py_any(py)
    } else if let Some(&[first, second]) = message.downcast_ref::<[f64; 2]>() {
        (first, second).into_bound_py_any(py)
    } else {
        let json = serde_json::to_value(message).unwrap_or_else(|_| format!("{message:?}").into());
        convert_from_json(py, &json)
    }
}

/// Returns the name of a message type as a Python programmer writes it.
pub fn get_message_type_name(message_type: Option<&MessageType>) -> String {
    let names =
        [(NUMBER, "float"), (TEXT, "str"), (JOB, "Job"), (PAIR, "tuple[float, float]"), (OBJECT, "object")];
    let message_type = message_type.unwrap_or(OBJECT);
    let name = names.iter().find(|(known, _)| *known == message_type);
    name.map_or_else(|| message_type.name(), |(_, name)| (*name).into())
}
