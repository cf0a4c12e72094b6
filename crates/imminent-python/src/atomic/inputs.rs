//! The argument `x` of a transition.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use imminent::Time;
use imminent::dynamic::{Interface, PortId};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFloat, PyString, PyTuple};
use pyo3::{PyTraverseError, PyVisit, intern};
use smallvec::SmallVec;

use super::port_slots::{PortSlots, expose_port_slots, name_port_slots, require_port};
use crate::cpython::{BoxedResult, GilBound, SingletonTuple, Slot, install_shortcut, is_unique};
use crate::message::convert_message;
use crate::ports::{Direction, Ports};

/// The input of one transition.
///
/// Each input port is an attribute that holds a tuple of its messages; a port array holds one such tuple for each
/// element. `x["name"]` is the same as `x.name`, and `x.now` is the current time.
#[pyclass(frozen, subclass, module = "imminent")]
pub struct Inputs {
    ports: Arc<Ports>,
    state: GilBound<State>,
    /// The bags of the first ports. The slot of a port array is empty.
    bags: PortSlots,
    /// The bag for the only message of a transition, during which it is swapped with the empty bag of its port.
    single_bag: SingletonTuple,
    /// A dictionary from the position of each port array that has been read to its bags.
    array_bags: Slot,
    /// The argument `elapsed`.
    elapsed: Slot,
}

/// It changes only while no Python code can reach it.
#[derive(Default)]
struct State {
    /// The port that has the single bag. If there is one, `messages` is empty.
    single_port: Cell<Option<PortId>>,
    messages: RefCell<Vec<(PortId, Py<PyAny>)>>,
    now: Cell<Time>,
    is_stop_requested: Cell<bool>,
}

pub(super) fn install_shortcuts(py: Python<'_>) -> PyResult<()> {
    install_shortcut!(py, Inputs, attributes, |this, arguments| {
        let (py, inputs, name) = (this.py(), this.get(), &arguments[0]);
        match inputs.ports.find_interned(Direction::Input, name) {
            Some(position) => Some(inputs.get_bag(py, position)),
            None => name.is(intern!(py, "now")).then(|| Ok(PyFloat::new(py, inputs.now(py)).into_any())),
        }
    });
    let sample = Inputs::allocate(py, &Arc::new(Ports::new(py, Interface::new(Vec::new(), Vec::new()))))?;
    expose_port_slots(&sample, &sample.get().bags)
}

impl Inputs {
    /// Copies `x` into `spare`, which is from [`recycle`](Self::recycle), or else into a new object.
    #[inline(always)]
    pub(super) fn create<'py>(
        py: Python<'py>,
        spare: Option<Py<Inputs>>,
        ports: &Arc<Ports>,
        x: &imminent::Inputs<impl imminent::Atomic>,
    ) -> BoxedResult<Bound<'py, Inputs>> {
        // The module `gc` can give out a reference to any object.
        let object = match spare.map(|spare| spare.into_bound(py)).filter(is_unique) {
            Some(spare) => spare,
            None => Inputs::create_empty(py, ports)?,
        };
        let (inputs, state, mut messages) = (object.get(), object.get().state.get(py), x.all());
        state.now.set(x.now());
        if let (Some((port, message)), None) = (messages.next(), messages.next())
            && let Some(slot) = inputs.find_slot(py, port.position())
        {
            match message.downcast_ref::<f64>() {
                Some(&number) => inputs.single_bag.set_float(py, number)?,
                None => inputs.single_bag.set(convert_message(py, message)?)?,
            }
            slot.swap(&inputs.single_bag.0, py);
            state.single_port.set(Some(port));
        } else {
            inputs.copy_messages(py, x)?;
        }
        Ok(object)
    }

    fn allocate<'py>(py: Python<'py>, ports: &Arc<Ports>) -> PyResult<Bound<'py, Inputs>> {
        let (state, bags, single_bag, array_bags, elapsed) = Default::default();
        Bound::new(py, Inputs { ports: ports.clone(), state, bags, single_bag, array_bags, elapsed })
    }

    #[cold]
    #[inline(never)]
    fn create_empty<'py>(py: Python<'py>, ports: &Arc<Ports>) -> BoxedResult<Bound<'py, Inputs>> {
        let inputs = Inputs::allocate(py, ports)?;
        let slots = inputs.get().bags.iter().zip(ports.interface.inputs.ports());
        slots.filter(|(_, port)| port.elements.is_none()).for_each(|(slot, _)| slot.set(PyTuple::empty(py)));
        name_port_slots(&inputs, &inputs.get().bags, ports, Direction::Input)?;
        Ok(inputs)
    }

    /// Returns the slot of the declared port at `position`, if it has one.
    #[inline(always)]
    fn find_slot(&self, py: Python<'_>, position: usize) -> Option<&Slot> {
        self.bags.get(position).filter(|slot| !slot.is_empty(py))
    }

    #[inline(never)]
    fn copy_messages(&self, py: Python<'_>, x: &imminent::Inputs<impl imminent::Atomic>) -> BoxedResult<()> {
        let (state, mut filled_slots) = (self.state.get(py), 0_u32);
        for (port, message) in x.all() {
            let message = convert_message(py, message)?.unbind();
            let Ok(mut messages) = state.messages.try_borrow_mut() else {
                return Err(PyRuntimeError::new_err("`x` was read before its transition").into());
            };
            messages.push((port, message));
            filled_slots |= self.find_slot(py, port.position()).map_or(0, |_| 1 << port.position());
        }
        while filled_slots != 0 {
            let position = filled_slots.trailing_zeros() as usize;
            self.bags[position].set(self.collect_bag(py, position)?);
            filled_slots &= filled_slots - 1;
        }
        Ok(())
    }

    /// Empties `inputs` for the next transition, unless the model has kept it.
    #[inline(always)]
    pub(super) fn recycle(object: Bound<'_, Inputs>) -> Option<Py<Inputs>> {
        if !is_unique(&object) {
            return None;
        }
        let (py, inputs, state) = (object.py(), object.get(), object.get().state.get(object.py()));
        state.is_stop_requested.set(false);
        inputs.array_bags.clear(py);
        match state.single_port.take() {
            Some(port) => {
                inputs.bags.get(port.position())?.swap(&inputs.single_bag.0, py);
                inputs.single_bag.release_item(py);
            }
            None => inputs.drop_messages(py)?,
        }
        Some(object.unbind())
    }

    /// Returns `None` if the messages are being read.
    #[inline(never)]
    fn drop_messages(&self, py: Python<'_>) -> Option<()> {
        loop {
            // A message is dropped after the borrow has ended, since a finalizer may run any code.
            let Some((port, message)) = self.state.get(py).messages.try_borrow_mut().ok()?.pop() else {
                return Some(());
            };
            self.find_slot(py, port.position()).into_iter().for_each(|slot| slot.set(PyTuple::empty(py)));
            drop(message.into_bound(py));
        }
    }

    /// Returns `elapsed` as a float.
    #[inline(always)]
    pub(super) fn convert_elapsed<'py>(
        &self,
        py: Python<'py>,
        elapsed: Time,
    ) -> BoxedResult<Bound<'py, PyAny>> {
        self.elapsed.set_float(py, elapsed.as_f64());
        self.elapsed.require(py, "elapsed")
    }

    /// Returns whether the model has called `stop_run`.
    #[inline]
    pub(super) fn is_stop_requested(&self, py: Python<'_>) -> bool {
        self.state.get(py).is_stop_requested.get()
    }

    #[inline(always)]
    fn get_bag<'py>(&self, py: Python<'py>, position: usize) -> BoxedResult<Bound<'py, PyAny>> {
        self.bags
            .get(position)
            .and_then(|slot| slot.get(py))
            .map_or_else(|| self.collect_bag(py, position), Ok)
    }

    #[inline(never)]
    fn collect_bag<'py>(&self, py: Python<'py>, position: usize) -> BoxedResult<Bound<'py, PyAny>> {
        let messages = self.state.get(py).messages.borrow();
        let declared = &self.ports.interface.inputs.ports()[position];
        let messages = messages.iter().filter(|(port, _)| port.position() == position);
        if declared.elements.is_none() {
            let bag = messages.map(|(_, message)| message).collect::<SmallVec<_, 8>>();
            return Ok(PyTuple::new(py, bag)?.into_any());
        }
        // A loop over `x.port[i]` would otherwise take quadratic time.
        let cache =
            self.array_bags.get(py).unwrap_or_else(|| PyDict::new(py).into_any()).cast_into::<PyDict>()?;
        if let Some(bags) = cache.get_item(position)? {
            return Ok(bags);
        }
        let mut bags = vec![Vec::new(); declared.size()];
        messages.for_each(|(port, message)| bags[port.element()].push(message));
        let bags = bags.into_iter().map(|bag| PyTuple::new(py, bag)).collect::<PyResult<Vec<_>>>()?;
        let bags = PyTuple::new(py, bags)?.into_any();
        cache.set_item(position, &bags)?;
        self.array_bags.set(cache);
        Ok(bags)
    }
}

#[pymethods]
impl Inputs {
    /// The current time.
    #[getter]
    fn now(&self, py: Python<'_>) -> f64 {
        self.state.get(py).now.get().as_f64()
    }

    /// End the run once the steps at this time are done.
    fn stop_run(&self, py: Python<'_>) {
        self.state.get(py).is_stop_requested.set(true);
    }

    fn __getattr__<'py>(&self, name: &Bound<'py, PyString>) -> BoxedResult<Bound<'py, PyAny>> {
        self.__getitem__(name)
    }

    fn __getitem__<'py>(&self, name: &Bound<'py, PyString>) -> BoxedResult<Bound<'py, PyAny>> {
        self.get_bag(name.py(), require_port(&self.ports, Direction::Input, name)?)
    }

    /// Iterate over the port name and the message of each input, in bag order.
    fn __iter__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, pyo3::types::PyIterator>> {
        let (inputs, state) = (&self.ports.interface.inputs, self.state.get(py));
        if let Some(port) = state.single_port.get() {
            let message = self.get_bag(py, port.position())?.get_item(0)?;
            return PyTuple::new(py, [(inputs.label(port), message)])?.try_iter();
        }
        let messages = state.messages.borrow();
        PyTuple::new(py, messages.iter().map(|(port, message)| (inputs.label(*port), message)))?.try_iter()
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        if let Ok(messages) = self.state.get_for_traversal(&visit).messages.try_borrow() {
            messages.iter().try_for_each(|(_, message)| visit.call(message))?;
        }
        Slot::visit_all(self.bags.each_ref(), &visit)?;
        Slot::visit_all([&self.single_bag.0, &self.array_bags], &visit)
    }
}
