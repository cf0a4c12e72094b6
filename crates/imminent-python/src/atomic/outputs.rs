//! The argument `y` of `output`.
//!
//! Python never holds a reference into the kernel. A port appends to a buffer, which is flushed when `output` returns.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use imminent::Time;
use imminent::dynamic::{Interface, PortId};
use pyo3::exceptions::{PyIndexError, PyRuntimeError};
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyString};
use pyo3::{IntoPyObjectExt, PyTraverseError, PyVisit, intern};

use super::port_slots::{PortSlots, expose_port_slots, name_port_slots, require_port};
use crate::cpython::{BoxedError, BoxedResult, GilBound, find_exact, install_shortcut};
use crate::message::{NUMBER, Payload};
use crate::ports::{Direction, Ports};

/// The messages that one component has sent in the current call of `output`.
pub(super) struct Outbox {
    ports: Arc<Ports>,
    state: GilBound<OutboxState>,
}

#[derive(Default)]
struct OutboxState {
    /// It is `None` outside `output`.
    now: Cell<Option<Time>>,
    is_stop_requested: Cell<bool>,
    /// The first message, if it is a number. It precedes `messages`.
    first_number: Cell<Option<(PortId, f64)>>,
    has_messages: Cell<bool>,
    /// No Python code runs while it is borrowed.
    messages: RefCell<Vec<(PortId, Payload)>>,
}

impl OutboxState {
    #[inline(never)]
    fn flush_messages(&self, y: &mut imminent::Outputs<impl imminent::Atomic>) {
        self.has_messages.set(false);
        self.messages.borrow_mut().reverse();
        loop {
            let Some((port, message)) = self.messages.borrow_mut().pop() else { break };
            message.send(port, y);
        }
    }

    /// Returns `error`.
    #[cold]
    #[inline(never)]
    fn discard_messages(&self, error: BoxedError) -> BoxedError {
        self.first_number.take();
        drop(self.messages.take());
        error
    }
}

impl Outbox {
    /// Opens the ports, calls `output`, and passes what it has sent to `y`.
    #[inline(always)]
    pub fn collect(
        &self,
        py: Python<'_>,
        y: &mut imminent::Outputs<impl imminent::Atomic>,
        output: impl FnOnce() -> BoxedResult<()>,
    ) -> BoxedResult<()> {
        let state = self.state.get(py);
        state.now.set(Some(y.now()));
        let result = output();
        state.now.set(None);
        result.map_err(|error| state.discard_messages(error))?;
        if let Some((port, number)) = state.first_number.get() {
            state.first_number.set(None);
            y.send_owned(port, number);
        }
        if state.has_messages.get() {
            state.flush_messages(y);
        }
        if state.is_stop_requested.get() {
            y.stop_run();
        }
        Ok(())
    }

    /// Returns the port's name and the object of each Python message in the buffer.
    pub fn list_objects<'py>(&self, py: Python<'py>) -> Vec<(String, Bound<'py, PyAny>)> {
        let get_object = |(port, message): &(PortId, Payload)| match message {
            Payload::Object(object) => {
                Some((self.ports.interface.outputs.label(*port).into(), object.bind(py).clone()))
            }
            _ => None,
        };
        self.state.get(py).messages.borrow().iter().filter_map(get_object).collect()
    }

    #[inline(always)]
    fn get_time(&self, py: Python<'_>) -> BoxedResult<Time> {
        #[cold]
        #[inline(never)]
        fn create_error() -> BoxedError {
            PyRuntimeError::new_err("`y` and its ports can be used only while `output` runs").into()
        }
        self.state.get(py).now.get().ok_or_else(create_error)
    }
}

pub(super) fn install_shortcuts(py: Python<'_>) -> PyResult<()> {
    install_shortcut!(py, Outputs, attributes, |this, arguments| {
        let (py, outputs, name) = (this.py(), this.get(), &arguments[0]);
        match outputs.outbox.ports.find_interned(Direction::Output, name) {
            Some(position) => Some(Ok(outputs.senders[position].bind(py).clone())),
            None => name.is(intern!(py, "now")).then(|| Ok(PyFloat::new(py, outputs.now(py)?).into_any())),
        }
    });
    let sample = Outputs::allocate(py, &Arc::new(Ports::new(py, Interface::new(Vec::new(), Vec::new()))))?;
    expose_port_slots(&sample, &sample.get().first_senders)?;
    install_shortcut!(py, OutputPort, method "send" with one positional argument, |this, message| {
        this.get().send(message).map(|()| this.py().None().into_bound(this.py()))
    })
}

/// The argument of `output`.
///
/// Each output port is an attribute that holds an `OutputPort`, or an `OutputPortArray`. `y["name"]` is the same as
/// `y.name`, and `y.now` is the current time.
#[pyclass(frozen, subclass, module = "imminent")]
pub struct Outputs {
    pub(super) outbox: Arc<Outbox>,
    /// The object for each declared port.
    senders: Vec<Py<PyAny>>,
    first_senders: PortSlots,
}

impl Outputs {
    pub(super) fn create<'py>(py: Python<'py>, ports: &Arc<Ports>) -> PyResult<Bound<'py, Outputs>> {
        let outputs = Outputs::allocate(py, ports)?;
        let Outputs { senders, first_senders, .. } = outputs.get();
        first_senders.iter().zip(senders).for_each(|(slot, sender)| slot.set(sender.bind(py).clone()));
        name_port_slots(&outputs, first_senders, ports, Direction::Output).map(|()| outputs)
    }

    fn allocate<'py>(py: Python<'py>, ports: &Arc<Ports>) -> PyResult<Bound<'py, Outputs>> {
        let outbox = Arc::new(Outbox { ports: ports.clone(), state: GilBound::default() });
        let senders =
            ports.interface.outputs.ports().iter().enumerate().map(|(position, port)| match port.elements {
                None => OutputPort::new(&outbox, PortId::new(position, 0)).into_py_any(py),
                Some(_) => {
                    OutputPortArray { outbox: outbox.clone(), position, size: port.size() }.into_py_any(py)
                }
            });
        Bound::new(
            py,
            Outputs {
                senders: senders.collect::<PyResult<_>>()?,
                first_senders: PortSlots::default(),
                outbox,
            },
        )
    }
}

#[pymethods]
impl Outputs {
    /// End the run once the steps at this time are done.
    fn stop_run(&self, py: Python<'_>) -> BoxedResult<()> {
        self.outbox.get_time(py).map(|_| self.outbox.state.get(py).is_stop_requested.set(true))
    }

    /// The current time.
    #[getter]
    fn now(&self, py: Python<'_>) -> BoxedResult<f64> {
        self.outbox.get_time(py).map(Time::as_f64)
    }

    fn __getattr__<'py>(&self, name: &Bound<'py, PyString>) -> PyResult<Bound<'py, PyAny>> {
        self.__getitem__(name)
    }

    fn __getitem__<'py>(&self, name: &Bound<'py, PyString>) -> PyResult<Bound<'py, PyAny>> {
        Ok(self.senders[require_port(&self.outbox.ports, Direction::Output, name)?].bind(name.py()).clone())
    }

    /// The ports are in no cycle, but `__class__` can be changed only among classes that the collector tracks.
    fn __traverse__(&self, _visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        Ok(())
    }
}

/// One output port. It can be used only while `output` runs.
#[pyclass(frozen, module = "imminent")]
pub struct OutputPort {
    outbox: Arc<Outbox>,
    port: PortId,
    carries_floats: bool,
}

impl OutputPort {
    fn new(outbox: &Arc<Outbox>, port: PortId) -> OutputPort {
        let carries_floats = outbox.ports.interface.outputs.message_type(port) == Some(NUMBER);
        OutputPort { outbox: outbox.clone(), port, carries_floats }
    }

    /// The conversion may run Python code, and with it another thread, so it precedes the check of the time.
    #[inline(never)]
    fn convert_and_push(&self, message: &Bound<'_, PyAny>) -> BoxedResult<()> {
        let py = message.py();
        let message = self.outbox.ports.extract_message(Direction::Output, self.port, message)?;
        self.outbox.get_time(py)?;
        let state = self.outbox.state.get(py);
        state.messages.borrow_mut().push((self.port, message));
        state.has_messages.set(true);
        Ok(())
    }

    /// Stores `message` and returns `true`, if it is the first message, and a float that needs no conversion.
    #[inline(always)]
    fn try_push_float(&self, message: &Bound<'_, PyAny>) -> bool {
        let state = self.outbox.state.get(message.py());
        if let Some(number) = find_exact::<PyFloat>(message).map(|float| float.value())
            && self.carries_floats
            && state.now.get().is_some()
            && state.first_number.get().is_none()
            && !state.has_messages.get()
        {
            state.first_number.set(Some((self.port, number)));
            return true;
        }
        false
    }
}

#[pymethods]
impl OutputPort {
    /// Send a message. All receivers share it, so none may change it.
    #[pyo3(signature = (message, /))]
    #[inline(always)]
    fn send(&self, message: &Bound<'_, PyAny>) -> BoxedResult<()> {
        if self.try_push_float(message) { Ok(()) } else { self.convert_and_push(message) }
    }

    /// Send each message in turn.
    #[pyo3(signature = (messages, /))]
    fn send_all(&self, messages: &Bound<'_, PyAny>) -> BoxedResult<()> {
        messages.try_iter()?.try_for_each(|message| self.send(&message?))
    }
}

/// An array of output ports.
#[pyclass(frozen, sequence, module = "imminent")]
pub struct OutputPortArray {
    outbox: Arc<Outbox>,
    position: usize,
    size: usize,
}

#[pymethods]
impl OutputPortArray {
    fn __len__(&self) -> usize {
        self.size
    }

    fn __getitem__(&self, index: isize) -> PyResult<OutputPort> {
        match usize::try_from(index) {
            Ok(element) if element < self.size => {
                Ok(OutputPort::new(&self.outbox, PortId::new(self.position, element)))
            }
            _ => {
                let (name, size) =
                    (&self.outbox.ports.interface.outputs.ports()[self.position].name, self.size);
                Err(PyIndexError::new_err(format!(
                    "there is no output `{name}[{index}]`; the array has {size} ports"
                )))
            }
        }
    }
}
