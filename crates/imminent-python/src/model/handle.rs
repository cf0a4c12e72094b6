//! The objects with which users name the ends of a coupling.

use std::sync::Arc;

use imminent::dynamic::{Elements, PortId};
use pyo3::exceptions::{PyIndexError, PyTypeError, PyValueError};
use pyo3::prelude::*;

use super::pickling::Reduction;
use crate::error::create_attribute_error;
use crate::ports::{Direction, Ports};

/// A component of a coupled model, or that model itself.
#[derive(Clone)]
pub struct Owner {
    /// The identifier of the coupled model.
    pub model_id: u64,
    /// The index of the component, or `None` for the model itself.
    pub child: Option<usize>,
    /// The name of the component, or `ports` for the model itself.
    pub name: Arc<str>,
    /// Its ports.
    pub ports: Arc<Ports>,
}

/// A component of a coupled model. Each of its ports is an attribute; `handle["name"]` is the same as `handle.name`.
#[pyclass(frozen, module = "imminent")]
pub struct Handle {
    pub(super) owner: Owner,
}

#[pymethods]
impl Handle {
    fn __getattr__(&self, name: &str) -> PyResult<Endpoint> {
        self.__getitem__(name)
    }

    fn __getitem__(&self, name: &str) -> PyResult<Endpoint> {
        let endpoint = Endpoint { owner: self.owner.clone(), label: name.into() };
        let is_port = |direction| endpoint.find_port(direction).is_some();
        if is_port(Direction::Input) || is_port(Direction::Output) || endpoint.find_array_size().is_some() {
            return Ok(endpoint);
        }
        let owner =
            if self.owner.child.is_some() { format!("`{}`", self.owner.name) } else { "the model".into() };
        Err(create_attribute_error(format!("{owner} has no port `{name}`"), name, &self.__dir__()))
    }

    fn __eq__(&self, other: &Handle) -> bool {
        self.owner.child == other.owner.child && self.owner.can_belong_to(other.owner.model_id)
    }

    fn __hash__(&self) -> u64 {
        self.owner.child.map_or(0, |index| index as u64 + 1)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Reduction<'py>> {
        self.owner.reduce(py, None)
    }

    fn __dir__(&self) -> Vec<&str> {
        [Direction::Input, Direction::Output].map(|direction| self.owner.ports.list_names(direction)).concat()
    }

    fn __repr__(&self) -> String {
        format!("<Handle {} with ports {}>", self.owner.name, self.__dir__().join(", "))
    }

    fn __deepcopy__<'py>(this: Bound<'py, Self>, _memo: &Bound<'py, PyAny>) -> Bound<'py, Self> {
        this
    }
}

/// A port of a component, for `Coupled.connect`. The elements of a port array are selected by index.
#[pyclass(frozen, module = "imminent")]
pub struct Endpoint {
    pub(super) owner: Owner,
    /// The name of the port. An input and an output may share it.
    pub(super) label: String,
}

impl Endpoint {
    /// Returns the name of a coupled model's own port, or raises `ValueError` for a port of a component.
    pub fn get_own_label(&self) -> PyResult<String> {
        match self.owner.child {
            None => Ok(self.label.clone()),
            Some(_) => Err(PyValueError::new_err(format!(
                "`{self}` is not one of the top-level model's own `ports`"
            ))),
        }
    }

    pub(super) fn find_port(&self, direction: Direction) -> Option<PortId> {
        self.owner.ports.get_list(direction).find(&self.label)
    }

    pub(super) fn find_array_size(&self) -> Option<usize> {
        let interface = &self.owner.ports.interface;
        let ports = interface.inputs.ports().iter().chain(interface.outputs.ports());
        let arrays = ports
            .filter(|port| port.name == self.label && matches!(port.elements, Some(Elements::Numbered(_))));
        arrays.map(|port| port.size()).max()
    }
}

impl std::fmt::Display for Endpoint {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}.{}", self.owner.name, self.label)
    }
}

#[pymethods]
impl Endpoint {
    fn __getitem__(&self, index: isize) -> PyResult<Endpoint> {
        let size = self
            .find_array_size()
            .ok_or_else(|| PyTypeError::new_err(format!("`{self}` is not a port array")))?;
        if !usize::try_from(index).is_ok_and(|index| index < size) {
            return Err(PyIndexError::new_err(format!(
                "there is no `{self}[{index}]`; the array has {size} ports"
            )));
        }
        Ok(Endpoint { owner: self.owner.clone(), label: format!("{}[{index}]", self.label) })
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Reduction<'py>> {
        self.owner.reduce(py, Some(self.label.clone()))
    }

    fn __repr__(&self) -> String {
        format!("<Endpoint {self}>")
    }

    fn __deepcopy__<'py>(this: Bound<'py, Self>, _memo: &Bound<'py, PyAny>) -> Bound<'py, Self> {
        this
    }
}
