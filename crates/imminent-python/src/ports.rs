//! The ports of a model, with what Python adds to the kernel's description of them.

use std::sync::Arc;

use imminent::dynamic::{Elements, Interface, MessageType, Port, PortId, PortList};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyMapping, PyString, PyTuple, PyType, PyWeakrefReference};
use pyo3::{PyTraverseError, PyVisit, intern};

use crate::error::{BuildError, add_suggestion, get_type_name};
use crate::message::{JOB, Job, NUMBER, OBJECT, PAIR, Payload, TEXT, get_message_type_name};

/// Declares `size` ports of one message type, which are indexed from 0.
#[pyclass(frozen, get_all, module = "imminent")]
pub struct PortArray {
    /// The type of the messages.
    message_type: Py<PyAny>,
    /// The number of ports.
    size: usize,
}

#[pymethods]
impl PortArray {
    #[new]
    fn new(message_type: Py<PyAny>, size: usize) -> PyResult<PortArray> {
        if size > PortId::MAX_ELEMENTS {
            let message =
                format!("`size` is {size}, but a port array has at most {} ports", PortId::MAX_ELEMENTS);
            return Err(PyValueError::new_err(message));
        }
        Ok(PortArray { message_type, size })
    }

    fn __getnewargs__(&self) -> (&Py<PyAny>, usize) {
        (&self.message_type, self.size)
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.message_type)
    }
}

/// Selects the inputs or the outputs of a model.
#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Input,
    Output,
}

impl Direction {
    /// Returns "input" or "output".
    pub fn get_name(self) -> &'static str {
        if self == Direction::Input { "input" } else { "output" }
    }
}

/// The ports of a model.
pub struct Ports {
    /// The kernel's description.
    pub interface: Arc<Interface>,
    /// For each direction, one item for each declared port.
    details: [Vec<PortDetails>; 2],
}

struct PortDetails {
    /// The interned name.
    name: Py<PyString>,
    /// The class that messages must have. The reference is weak, since the garbage collector cannot see it.
    class: Option<Py<PyWeakrefReference>>,
    /// Whether the message type is inferred from the couplings.
    is_generic: bool,
}

impl Ports {
    /// Returns the ports of `interface`, which accept any object of their message types.
    pub fn new(py: Python<'_>, interface: impl Into<Arc<Interface>>) -> Ports {
        let interface = interface.into();
        let create_details = |port: &Port| PortDetails {
            name: PyString::intern(py, &port.name).unbind(),
            class: None,
            is_generic: false,
        };
        let details = [&interface.inputs, &interface.outputs]
            .map(|list| list.ports().iter().map(create_details).collect());
        Ports { interface, details }
    }

    /// Marks the ports whose names satisfy `is_generic` as having one common, inferred message type.
    pub fn with_generic_ports(mut self, is_generic: impl Fn(&str) -> bool) -> Ports {
        for (list, details) in [&self.interface.inputs, &self.interface.outputs].iter().zip(&mut self.details)
        {
            list.ports()
                .iter()
                .zip(details)
                .for_each(|(port, details)| details.is_generic = is_generic(&port.name));
        }
        self
    }

    /// Reads the dictionaries `inputs` and `outputs` of `model`. If `is_atomic`, an `object` input accepts messages of
    /// every type.
    ///
    /// # Errors
    /// Raises `TypeError` or `BuildError` for an invalid declaration.
    pub fn from_declarations(model: &Bound<'_, PyAny>, is_atomic: bool) -> PyResult<Ports> {
        let (inputs, input_classes) = read_declarations(model, Direction::Input, is_atomic)?;
        let (outputs, output_classes) = read_declarations(model, Direction::Output, false)?;
        let mut ports = Ports::new(model.py(), Interface::new(inputs, outputs));
        for (details, classes) in ports.details.iter_mut().zip([input_classes, output_classes]) {
            details.iter_mut().zip(classes).for_each(|(details, class)| details.class = class);
        }
        Ok(ports)
    }

    /// Returns the inputs or the outputs.
    #[inline]
    pub fn get_list(&self, direction: Direction) -> &PortList {
        if direction == Direction::Input { &self.interface.inputs } else { &self.interface.outputs }
    }

    /// Returns the position of the declared port whose interned name is the object `name`.
    #[inline]
    pub fn find_interned(&self, direction: Direction, name: &Bound<'_, PyAny>) -> Option<usize> {
        self.details[direction as usize].iter().position(|details| details.name.is(name))
    }

    /// Returns the position of the declared port `name`, which may be an array.
    pub fn find_position(&self, direction: Direction, name: &str) -> Option<usize> {
        self.get_list(direction).ports().iter().position(|port| port.name == name)
    }

    /// Returns the port called `label`, such as `job` or `to[3]`.
    ///
    /// # Errors
    /// Raises `ValueError` if there is none.
    pub fn find_port(&self, direction: Direction, label: &str) -> PyResult<PortId> {
        self.get_list(direction).find(label).ok_or_else(|| {
            let message = format!("the model has no {} `{label}`", direction.get_name());
            PyValueError::new_err(add_suggestion(message, label, &self.list_names(direction)))
        })
    }

    /// Returns the names that users write for the ports.
    pub fn list_names(&self, direction: Direction) -> Vec<&str> {
        let names = self.get_list(direction).ports().iter().flat_map(|port| match &port.elements {
            Some(Elements::Named(names)) => names.iter().map(String::as_str).collect(),
            _ => vec![&*port.name],
        });
        names.collect()
    }

    /// Returns whether the message type of `port` is inferred from the couplings.
    pub fn is_generic(&self, direction: Direction, port: PortId) -> bool {
        self.details[direction as usize][port.position()].is_generic
    }

    /// Returns the class that `port` was declared with, unless the kernel's message type implies it.
    #[inline]
    pub fn get_class<'py>(
        &self,
        py: Python<'py>,
        direction: Direction,
        port: PortId,
    ) -> Option<Bound<'py, PyAny>> {
        self.details[direction as usize][port.position()].class.as_ref()?.bind(py).upgrade()
    }

    /// Returns the name of the message type of `port`.
    pub fn get_type_name(&self, py: Python<'_>, direction: Direction, port: PortId) -> String {
        let class_name = self.get_class(py, direction, port).and_then(|class| class.getattr("__name__").ok());
        class_name.map_or_else(
            || get_message_type_name(self.get_list(direction).message_type(port)),
            |it| it.to_string(),
        )
    }

    /// Converts `value` to a message for `port`.
    ///
    /// # Errors
    /// Raises `TypeError` if `value` does not have the port's type.
    #[inline(always)]
    pub fn extract_message(
        &self,
        direction: Direction,
        port: PortId,
        value: &Bound<'_, PyAny>,
    ) -> PyResult<Payload> {
        self.extract_message_as(direction, port, self.get_list(direction).message_type(port), value)
    }

    /// Converts `value` as [`extract_message`](Self::extract_message) does, for a port whose type has been inferred.
    #[inline(always)]
    pub fn extract_message_as(
        &self,
        direction: Direction,
        port: PortId,
        message_type: Option<&'static MessageType>,
        value: &Bound<'_, PyAny>,
    ) -> PyResult<Payload> {
        let py = value.py();
        if self.get_class(py, direction, port).map_or(Ok(true), |class| value.is_instance(&class))? {
            match Payload::extract(value, message_type) {
                Err(error) if error.is_instance_of::<PyTypeError>(py) => {}
                result => return result,
            }
        }
        Err(self.create_type_error(direction, port, message_type, value))
    }

    #[cold]
    fn create_type_error(
        &self,
        direction: Direction,
        port: PortId,
        message_type: Option<&MessageType>,
        value: &Bound<'_, PyAny>,
    ) -> PyErr {
        let expected = match self.get_class(value.py(), direction, port) {
            Some(_) => self.get_type_name(value.py(), direction, port),
            None => get_message_type_name(message_type),
        };
        let label = self.get_list(direction).label(port);
        let (direction, actual) = (direction.get_name(), get_type_name(value));
        PyTypeError::new_err(format!("the {direction} `{label}` carries {expected}, not {actual}"))
    }
}

type Declarations = (Vec<Port>, Vec<Option<Py<PyWeakrefReference>>>);

fn read_declarations(
    model: &Bound<'_, PyAny>,
    direction: Direction,
    is_object_untyped: bool,
) -> PyResult<Declarations> {
    let py = model.py();
    let attribute =
        if direction == Direction::Input { intern!(py, "inputs") } else { intern!(py, "outputs") };
    let declarations = model.getattr(attribute)?;
    let Ok(declarations) = declarations.cast::<PyMapping>() else {
        return Err(PyTypeError::new_err(format!(
            "`{attribute}` must be a dictionary from port name to message type, such as {{\"job\": im.Job}}, not {}",
            get_type_name(&declarations)
        )));
    };
    if declarations.len()? > PortId::MAX_PORTS {
        let message = format!("a model has at most {} {attribute}; use `im.PortArray`", PortId::MAX_PORTS);
        return Err(BuildError::new_err(message));
    }
    let read_declaration = |item: Bound<'_, PyAny>| {
        let (name, declared): (String, Bound<'_, PyAny>) = item.extract()?;
        if name.is_empty() || name.contains(['.', '[', ']']) {
            let message =
                format!("`{name}` cannot be a port's name, which is not empty and has no dot or bracket");
            return Err(BuildError::new_err(message));
        }
        let (declared, elements) = match declared.cast::<PortArray>().map(Bound::get) {
            Ok(array) => (array.message_type.bind(py), Some(Elements::Numbered(array.size))),
            Err(_) => (&declared, None),
        };
        let (message_type, class) = read_message_type(&name, declared)?;
        let is_untyped = is_object_untyped && message_type == OBJECT && class.is_none();
        Ok((Port { name: name.into(), message_type: (!is_untyped).then_some(message_type), elements }, class))
    };
    declarations.items()?.into_iter().map(read_declaration).collect()
}

fn read_message_type(
    name: &str,
    declared: &Bound<'_, PyAny>,
) -> PyResult<(&'static MessageType, Option<Py<PyWeakrefReference>>)> {
    let py = declared.py();
    let float = py.get_type::<PyFloat>();
    let classes = [
        (&float, NUMBER),
        (&py.get_type::<PyString>(), TEXT),
        (&py.get_type::<Job>(), JOB),
        (&py.get_type::<PyAny>(), OBJECT),
    ];
    if let Some((_, message_type)) = classes.iter().find(|(class, _)| declared.is(class)) {
        Ok((message_type, None))
    } else if declared.eq(py.get_type::<PyTuple>().get_item((&float, &float))?)? {
        Ok((PAIR, None))
    } else if declared.is_instance_of::<PyType>() {
        // Some classes, such as `Any` and most protocols, do not support `isinstance`.
        let is_checkable = py.None().bind(py).is_instance(declared).is_ok();
        Ok((OBJECT, is_checkable.then(|| PyWeakrefReference::new(declared).map(Bound::unbind)).transpose()?))
    } else if declared.hasattr(intern!(py, "__args__"))? {
        // A parameterized type or a union is not checked.
        Ok((OBJECT, None))
    } else {
        Err(PyTypeError::new_err(format!(
            "the port `{name}` is declared as {}; expected a class, such as float, str, im.Job or object",
            declared.repr()?
        )))
    }
}
