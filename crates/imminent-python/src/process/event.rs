//! The state of an event, and how it is triggered.

use std::cell::Cell;

use pyo3::exceptions::{
    PyAttributeError, PyBaseException, PyRecursionError, PyRuntimeError, PyTypeError, PyValueError,
};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyTuple};
use pyo3::{PyTraverseError, PyTypeInfo, PyVisit, intern};

use super::callback::Action;
use super::classes::{EventState, Pool};
use super::condition::{self, Operator};
use super::dispatch::create_callback_list;
use super::environment::{Environment, NORMAL, get_environment, schedule};
use super::schedule::Delay;
use crate::cpython::{Access, BoxedError, BoxedResult, GilBound, Slot, expose_slot};

/// An event that may happen at some time, and then calls its callbacks.
///
/// It is pending at first. `succeed` or `fail` triggers it, which schedules it. It is processed when the environment
/// calls its callbacks. A process waits for it by yielding it, and `a & b` and `a | b` wait for both or for either.
#[pyclass(frozen, subclass, dict, weakref, module = "imminent.process.events")]
#[derive(Default)]
pub struct Event {
    pub env: Slot,
    /// It is empty until the event is triggered.
    pub value: Slot,
    /// The argument of a subclass, such as a delay or an amount.
    pub operand: Slot,
    /// The list of callbacks. While it is empty, they are `own_action` and then `waiter_action`.
    pub callbacks: Slot,
    pub waiter: Slot,
    pub flags: GilBound<Flags>,
}

#[derive(Default)]
pub struct Flags {
    /// The action whose target is the event itself.
    pub own_action: Cell<Action>,
    pub waiter_action: Cell<Action>,
    pub is_failed: Cell<bool>,
    pub is_defused: Cell<bool>,
    pub is_processed: Cell<bool>,
    /// Whether the engine has created the event, so that its class overrides nothing.
    pub is_native: Cell<bool>,
    /// Where the event can be kept for reuse.
    pub pool: Cell<Option<&'static Pool>>,
}

impl EventState for Event {
    fn as_event<'a, 'py>(instance: &'a Bound<'py, Self>) -> &'a Bound<'py, Event> {
        instance
    }

    const RESET: Option<fn(&Bound<'_, Event>)> = None;
}

pub fn add_class(module: &Bound<'_, PyModule>) -> PyResult<()> {
    let sample = Bound::new(module.py(), Event::default())?;
    expose_slot(&sample, &sample.get().env, (c"env", c"The environment of the event."), Access::Writable)?;
    expose_slot(
        &sample,
        &sample.get().operand,
        (c"_operand", c"An argument of the event."),
        Access::Writable,
    )?;
    module.add("PENDING", get_pending(module.py())?)?;
    module.add_class::<Event>()
}

/// Returns the object that stands for the value of an event that has not been triggered.
fn get_pending(py: Python<'_>) -> PyResult<&Py<PyAny>> {
    static PENDING: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    PENDING.get_or_try_init(py, || Ok(py.get_type::<PyAny>().call0()?.unbind()))
}

/// Returns a new exception like `cause`, so that each process that receives it has a traceback of its own.
#[cold]
pub fn copy_exception<'py>(cause: Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    let py = cause.py();
    let copy = cause.get_type().call1(cause.getattr(intern!(py, "args"))?.cast_into::<PyTuple>()?)?;
    copy.setattr(intern!(py, "__cause__"), cause)?;
    Ok(copy)
}

/// Triggers a pending event.
#[inline(never)]
pub fn trigger<'py>(event: &Bound<'py, Event>, value: Bound<'py, PyAny>, is_failed: bool) -> BoxedResult<()> {
    set_pending_outcome(event, value, is_failed)?;
    schedule(&get_environment(event)?, event, NORMAL, None)
}

/// Gives a pending event its outcome. The caller schedules it.
#[inline(always)]
pub fn set_pending_outcome<'py>(
    event: &Bound<'py, Event>,
    value: Bound<'py, PyAny>,
    is_failed: bool,
) -> BoxedResult<()> {
    if event.get().triggered(event.py()) {
        return Err(create_error::<PyRuntimeError>("", event, " has already been triggered"));
    }
    event.get().set_outcome(value, is_failed);
    Ok(())
}

/// Returns an `E` whose message has `str(object)` between `prefix` and `suffix`, or else the exception of `str`.
#[cold]
#[inline(never)]
pub fn create_error<E: PyTypeInfo>(prefix: &str, object: &Bound<'_, PyAny>, suffix: &str) -> BoxedError {
    object
        .str()
        .map_or_else(|error| error, |text| PyErr::new::<E, _>(format!("{prefix}{text}{suffix}")))
        .into()
}

/// Initializes a `Timeout`, and schedules it.
#[inline(always)]
pub fn start_timeout<'py>(
    event: &Bound<'py, Event>,
    env: &Bound<'py, Environment>,
    delay: &Bound<'py, PyAny>,
    value: Bound<'py, PyAny>,
) -> BoxedResult<()> {
    #[inline(never)]
    fn compare_with_zero(delay: &Bound<'_, PyAny>) -> BoxedResult<bool> {
        Ok(delay.lt(0)?)
    }
    event.get().env.set(env.clone());
    event.get().operand.set(delay.clone());
    let delay = Delay::new(delay);
    if delay.native.map_or_else(|| compare_with_zero(delay.object), |(delay, _)| Ok(delay < 0.0))? {
        return Err(create_error::<PyValueError>("Negative delay ", delay.object, ""));
    }
    event.get().value.set(value);
    schedule(env, event, NORMAL, Some(delay))
}

impl Event {
    #[inline(always)]
    pub fn set_outcome(&self, value: Bound<'_, PyAny>, is_failed: bool) {
        self.flags.get(value.py()).is_failed.set(is_failed);
        self.value.set(value);
    }

    /// Restores the default state, except for `pool`.
    #[inline(always)]
    pub fn reset(&self, py: Python<'_>) {
        let Flags { own_action, waiter_action, is_failed, is_defused, is_processed, is_native, pool: _ } =
            self.flags.get(py);
        Slot::clear_all(self.get_slots(), py);
        [own_action, waiter_action].into_iter().for_each(|action| action.set(Action::None));
        [is_failed, is_defused, is_processed, is_native].into_iter().for_each(|flag| flag.set(false));
    }

    #[inline(always)]
    fn get_slots(&self) -> [&Slot; 5] {
        [&self.env, &self.value, &self.operand, &self.callbacks, &self.waiter]
    }
}

#[pymethods]
impl Event {
    #[new]
    #[pyo3(signature = (*_arguments, **_keywords), text_signature = "(env)")]
    fn new(_arguments: &Bound<'_, PyTuple>, _keywords: Option<&Bound<'_, PyDict>>) -> Event {
        Event::default()
    }

    fn __init__(&self, env: Bound<'_, PyAny>) {
        self.env.set(env);
    }

    /// Initialize a `Timeout`.
    #[pyo3(name = "_start_timeout")]
    fn initialize_timeout<'py>(
        this: &Bound<'py, Self>,
        env: &Bound<'py, Environment>,
        delay: &Bound<'py, PyAny>,
        value: Bound<'py, PyAny>,
    ) -> BoxedResult<()> {
        start_timeout(this, env, delay, value)
    }

    /// The functions that are called with the event when it is processed, or `None` from then on.
    #[getter]
    fn get_callbacks<'py>(this: &Bound<'py, Self>) -> PyResult<Option<Bound<'py, PyAny>>> {
        (!this.get().processed(this.py())).then(|| create_callback_list(this)).transpose()
    }

    #[setter]
    pub fn set_callbacks(&self, py: Python<'_>, callbacks: Option<Bound<'_, PyAny>>) {
        self.flags.get(py).is_processed.set(callbacks.is_none());
        self.flags.get(py).own_action.take();
        Slot::clear_all([&self.waiter, &self.callbacks], py);
        callbacks.into_iter().for_each(|callbacks| self.callbacks.set(callbacks));
    }

    /// Whether the event has its value, and has been scheduled.
    #[getter]
    #[inline(always)]
    pub fn triggered(&self, py: Python<'_>) -> bool {
        !self.value.is_empty(py)
    }

    /// Whether the callbacks have been called.
    #[getter]
    #[inline(always)]
    pub fn processed(&self, py: Python<'_>) -> bool {
        self.flags.get(py).is_processed.get()
    }

    /// Whether the event has succeeded. It raises `AttributeError` until the event is triggered.
    #[getter]
    fn ok(this: &Bound<'_, Self>) -> PyResult<bool> {
        Event::value(this).map(|_| !this.get().flags.get(this.py()).is_failed.get())
    }

    #[getter(_ok)]
    fn get_raw_ok(this: &Bound<'_, Self>) -> PyResult<bool> {
        Event::ok(this)
    }

    #[setter(_ok)]
    fn set_raw_ok(&self, py: Python<'_>, is_ok: bool) {
        self.flags.get(py).is_failed.set(!is_ok);
    }

    /// Whether a callback has handled the exception of a failed event. If none has, `Environment.step` raises it.
    #[getter]
    fn get_defused(&self, py: Python<'_>) -> bool {
        self.flags.get(py).is_defused.get()
    }

    #[setter]
    fn set_defused(&self, is_defused: &Bound<'_, PyAny>) -> PyResult<()> {
        self.flags.get(is_defused.py()).is_defused.set(is_defused.is_truthy()?);
        Ok(())
    }

    /// The value or the exception of the event. It raises `AttributeError` until the event is triggered.
    #[getter]
    pub fn value<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        match this.get().value.get(this.py()) {
            Some(value) => Ok(value),
            None => Err(PyAttributeError::new_err(format!("Value of {} is not yet available", this.str()?))),
        }
    }

    #[getter(_value)]
    fn get_raw_value<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.value.get(py).map_or_else(|| Ok(get_pending(py)?.bind(py).clone()), Ok)
    }

    #[setter(_value)]
    fn set_raw_value(&self, value: Bound<'_, PyAny>) -> PyResult<()> {
        match value.is(get_pending(value.py())?) {
            true => drop(self.value.take(value.py())),
            false => self.value.set(value),
        }
        Ok(())
    }

    /// Trigger this event with the outcome of `event`. It can be used as a callback, to chain events.
    fn trigger<'py>(this: &Bound<'py, Self>, event: &Bound<'py, Event>) -> PyResult<()> {
        this.get().set_outcome(Event::value(event)?, !Event::ok(event)?);
        Ok(schedule(&get_environment(this)?, this, NORMAL, None)?)
    }

    /// Trigger the event with `value`, and return it. It raises `RuntimeError` if it has been triggered already.
    #[pyo3(signature = (value = None))]
    fn succeed<'py>(
        this: Bound<'py, Self>,
        value: Option<Bound<'py, PyAny>>,
    ) -> BoxedResult<Bound<'py, Self>> {
        trigger(&this, value.unwrap_or_else(|| this.py().None().into_bound(this.py())), false).map(|()| this)
    }

    /// Trigger the event with `exception`, and return it. It raises `RuntimeError` if it has been triggered already.
    fn fail<'py>(this: Bound<'py, Self>, exception: Bound<'py, PyAny>) -> BoxedResult<Bound<'py, Self>> {
        if !exception.is_instance_of::<PyBaseException>() && !this.get().triggered(this.py()) {
            return Err(create_error::<PyTypeError>("", &exception, " is not an exception."));
        }
        trigger(&this, exception, true).map(|()| this)
    }

    fn __and__<'py>(this: &Bound<'py, Self>, other: &Bound<'py, Event>) -> BoxedResult<Bound<'py, PyAny>> {
        condition::combine(this, other, Operator::All)
    }

    fn __or__<'py>(this: &Bound<'py, Self>, other: &Bound<'py, Event>) -> BoxedResult<Bound<'py, PyAny>> {
        condition::combine(this, other, Operator::Any)
    }

    /// Return the part of the representation that describes the event.
    #[pyo3(name = "_desc")]
    fn describe(this: &Bound<'_, Self>) -> PyResult<String> {
        Ok(format!("{}()", this.get_type().name()?))
    }

    fn __repr__(this: &Bound<'_, Self>) -> PyResult<String> {
        /// SimPy reaches Python's default recursion limit earlier. CPython 3.13's own limit assumes small C frames.
        const MAX_DEPTH: u32 = 500;
        thread_local! {
            static DEPTH: Cell<u32> = const { Cell::new(0) };
        }
        let depth = DEPTH.get();
        if depth >= MAX_DEPTH {
            let message = format!("an event that nests more than {MAX_DEPTH} events has no representation");
            return Err(PyRecursionError::new_err(message));
        }
        DEPTH.set(depth + 1);
        let description = this.call_method0(intern!(this.py(), "_desc"));
        DEPTH.set(depth);
        Ok(format!("<{} object at {:p}>", description?.str()?, this.as_ptr()))
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        Slot::visit_all(self.get_slots(), &visit)
    }

    fn __clear__(&self, py: Python<'_>) {
        Slot::clear_all(self.get_slots(), py);
    }
}
