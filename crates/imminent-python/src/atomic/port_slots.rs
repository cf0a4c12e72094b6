//! Lets the interpreter read `x.port` and `y.port` as it reads `__slots__`, without a call.
//!
//! `Inputs` and `Outputs` store the values of their first ports in slots. If that covers all ports of a model, its `x` or
//! `y` gets a subclass that names these slots and has no lookup hook.

use std::ffi::CStr;

use pyo3::exceptions::PyAttributeError;
use pyo3::prelude::*;
use pyo3::pyclass::boolean_struct::True;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyString, PyTuple};
use pyo3::{PyClass, intern};

use crate::cpython::{Access, BoxedError, Slot, expose_slot};
use crate::error::add_suggestion;
use crate::ports::{Direction, Ports};

const SLOT_NAMES: [&CStr; 8] =
    [c"_port0", c"_port1", c"_port2", c"_port3", c"_port4", c"_port5", c"_port6", c"_port7"];

/// A slot for each of the first declared ports.
pub type PortSlots = [Slot; SLOT_NAMES.len()];

/// Makes `slots`, which are part of `sample`, read-only attributes of every `T`.
pub fn expose_port_slots<T: PyClass<Frozen = True> + Sync>(
    sample: &Bound<'_, T>,
    slots: &PortSlots,
) -> PyResult<()> {
    let expose = |(slot, name)| expose_slot(sample, slot, (name, c"A port."), Access::ReadOnly);
    slots.iter().zip(SLOT_NAMES).try_for_each(expose)
}

/// Gives `object` the class that names its slots, if `slots` has a value for each port.
pub fn name_port_slots(
    object: &Bound<'_, PyAny>,
    slots: &PortSlots,
    ports: &Ports,
    direction: Direction,
) -> PyResult<()> {
    static GET_CLASS: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let (py, ports) = (object.py(), ports.get_list(direction).ports());
    if slots.get(..ports.len()).is_none_or(|slots| slots.iter().any(|slot| slot.is_empty(py))) {
        return Ok(());
    }
    let names = PyTuple::new(py, ports.iter().map(|port| &*port.name))?;
    let get_class = GET_CLASS.import(py, "imminent._atomic", "get_port_class")?;
    object.setattr(intern!(py, "__class__"), get_class.call1((object.get_type(), names))?)
}

/// Returns the position of the declared port `name`.
///
/// # Errors
/// Raises `AttributeError` with a suggestion if there is none.
pub fn require_port(ports: &Ports, direction: Direction, name: &Bound<'_, PyString>) -> PyResult<usize> {
    let name = name.to_str()?;
    ports.find_position(direction, name).ok_or_else(|| {
        let message = format!("the model has no {} `{name}`", direction.get_name());
        PyAttributeError::new_err(add_suggestion(message, name, &ports.list_names(direction)))
    })
}

/// Returns `error`. If it is the interpreter's for a missing attribute of `object`, it gets the message of [`require_port`].
#[cold]
#[inline(never)]
pub fn explain_missing_port(
    error: BoxedError,
    object: &Bound<'_, PyAny>,
    ports: &Ports,
    direction: Direction,
) -> BoxedError {
    let (py, exception) = (object.py(), error.value(object.py()));
    if exception.is_exact_instance_of::<PyAttributeError>()
        && exception.getattr(intern!(py, "obj")).is_ok_and(|owner| owner.is(object))
        && let Ok(name) = exception.getattr(intern!(py, "name"))
        && let Ok(name) = name.cast::<PyString>()
        && let Err(replacement) = require_port(ports, direction, name)
    {
        // With a `name`, the interpreter would print a second suggestion.
        let _ = exception.setattr(intern!(py, "name"), py.None());
        let _ = exception.setattr(intern!(py, "args"), (replacement.value(py).to_string(),));
    }
    error
}
