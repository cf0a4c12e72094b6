//! Processes, which run generators, and their interruptions.

use pyo3::exceptions::{PyRuntimeError, PyStopIteration, PyValueError};
use pyo3::prelude::*;
use pyo3::types::iterator::PySendResult;
use pyo3::types::{PyDict, PyTuple};
use pyo3::{PyTraverseError, PyVisit, intern};

use super::callback::Action;
use super::classes::{EventClass, EventState, get_interrupt_class};
use super::dispatch::{add_callback, append_item, remove_callback};
use super::environment::{EVENTS_MODULE, Environment, NORMAL, URGENT, get_environment, schedule};
use super::event::{Event, copy_exception, create_error};
use crate::cpython::{
    BoxedError, BoxedResult, Slot, find_base, is_generator, send_to_generator, try_into_base,
};

static PROCESS: EventClass<Process> = EventClass::new(EVENTS_MODULE, "Process");
static INITIALIZE: EventClass<Event> = EventClass::new(EVENTS_MODULE, "Initialize");
static INTERRUPTION: EventClass<Event> = EventClass::new(EVENTS_MODULE, "Interruption");

/// Runs a generator that yields events. It resumes with the value of each, or with its exception.
///
/// The process is itself an event, which is triggered when the generator returns or raises an exception.
#[pyclass(frozen, subclass, extends = Event, module = "imminent.process.events")]
#[derive(Default)]
pub struct Process {
    generator: Slot,
    target: Slot,
}

impl EventState for Process {
    fn as_event<'a, 'py>(instance: &'a Bound<'py, Self>) -> &'a Bound<'py, Event> {
        instance.as_super()
    }

    const RESET: Option<fn(&Bound<'_, Event>)> = Some(|event| {
        if let Some(process) = find_base::<Process>(event) {
            process.get().__clear__(event.py());
        }
    });
}

pub fn add_class(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(start_initialization, module)?)?;
    module.add_function(wrap_pyfunction!(start_interruption, module)?)?;
    module.add_class::<Process>()
}

#[inline(always)]
pub fn create_process<'py>(
    env: &Bound<'py, Environment>,
    generator: &Bound<'py, PyAny>,
) -> BoxedResult<Bound<'py, PyAny>> {
    PROCESS.create(
        env.py(),
        (env, generator),
        #[inline(always)]
        |process| Process::__init__(process, env, generator),
    )
}

/// Initialize and schedule the event that starts `process`.
#[pyfunction]
#[inline(always)]
fn start_initialization<'py>(
    event: &Bound<'py, Event>,
    env: &Bound<'py, Environment>,
    process: &Bound<'py, Process>,
) -> BoxedResult<()> {
    event.get().env.set(env.clone());
    event.get().value.set(env.py().None().into_bound(env.py()));
    add_callback(event, Action::Resume, process)?;
    // The priority makes a process start before it can be interrupted.
    schedule(env, event, URGENT, None)
}

/// Initialize and schedule the event that interrupts `process`.
#[pyfunction]
fn start_interruption<'py>(
    event: &Bound<'py, Event>,
    process: &Bound<'py, Process>,
    cause: Option<&Bound<'py, PyAny>>,
) -> BoxedResult<()> {
    let (py, state, env) = (event.py(), event.get(), get_environment(process.as_super())?);
    if !Process::is_alive(process) {
        return Err(create_error::<PyRuntimeError>(
            "",
            process,
            " has terminated and cannot be interrupted.",
        ));
    } else if env.get().active_process.holds(process) {
        return Err(PyRuntimeError::new_err("A process is not allowed to interrupt itself.").into());
    }
    state.env.set(env.clone());
    state.operand.set(process.clone());
    state.set_outcome(get_interrupt_class(py)?.call1((cause,))?, true);
    state.flags.get(py).is_defused.set(true);
    state.flags.get(py).own_action.set(Action::Interrupt);
    schedule(&env, event, URGENT, None)
}

/// Resumes the process of `interruption` in place of its target, unless it has finished meanwhile.
pub fn deliver_interruption(interruption: &Bound<'_, Event>) -> BoxedResult<()> {
    let py = interruption.py();
    let process = interruption.get().operand.require(py, "process")?.cast_into::<Process>()?;
    if !Process::is_alive(&process) {
        return Ok(());
    }
    if let Some(target) = process.get().target.get(py) {
        remove_callback(target.cast()?, Action::Resume, &process)?;
    }
    resume(&process, interruption)
}

/// Runs a process with the outcome of `event`, until it yields an event that has not been processed.
#[inline(never)]
pub fn resume<'py>(process: &Bound<'py, Process>, event: &Bound<'py, Event>) -> BoxedResult<()> {
    run_generator(&get_environment(process.as_super())?, process, event)
}

/// Has the effect of [`resume`], and is faster if `process` belongs to `env`.
#[inline(always)]
pub fn resume_in<'py>(
    env: &Bound<'py, Environment>,
    process: &Bound<'py, Process>,
    event: &Bound<'py, Event>,
) -> BoxedResult<()> {
    match process.as_super().get().env.holds(env) {
        true => run_generator(env, process, event),
        false => resume(process, event),
    }
}

#[inline(always)]
fn run_generator<'py>(
    env: &Bound<'py, Environment>,
    process: &Bound<'py, Process>,
    event: &Bound<'py, Event>,
) -> BoxedResult<()> {
    let (py, generator) = (process.py(), process.get().get_generator(process.py())?);
    env.get().active_process.set(process.clone());
    let mut outcome = advance_generator(&generator, event);
    let result = loop {
        match outcome {
            Ok(PySendResult::Next(yielded)) => match try_into_base::<Event>(yielded) {
                Ok(target) if target.get().processed(py) => outcome = advance_again(&generator, target),
                Ok(target) => {
                    let result = add_callback(&target, Action::Resume, process);
                    process.get().target.set(target);
                    break result;
                }
                Err(yielded) => break Err(create_yield_error(&generator, yielded)),
            },
            Ok(PySendResult::Return(value)) => break finish_process(env, process, Ok(value)),
            Err(error) => break finish_process(env, process, Err(error)),
        }
    };
    env.get().active_process.set(py.None().into_bound(py));
    result
}

/// Triggers `process` with the value or the exception of its generator.
#[inline(never)]
fn finish_process<'py>(
    env: &Bound<'py, Environment>,
    process: &Bound<'py, Process>,
    outcome: BoxedResult<Bound<'py, PyAny>>,
) -> BoxedResult<()> {
    let (py, is_failed) = (process.py(), outcome.is_err());
    let value = outcome.unwrap_or_else(|error| PyErr::from(error).into_value(py).into_bound(py).into_any());
    process.get().target.clear(py);
    process.as_super().get().set_outcome(value, is_failed);
    schedule(env, process.as_super(), NORMAL, None)
}

#[inline(never)]
fn advance_again<'py>(
    generator: &Bound<'py, PyAny>,
    event: Bound<'py, Event>,
) -> BoxedResult<PySendResult<'py>> {
    advance_generator(generator, &event)
}

#[inline(always)]
fn advance_generator<'py>(
    generator: &Bound<'py, PyAny>,
    event: &Bound<'py, Event>,
) -> BoxedResult<PySendResult<'py>> {
    let value = event.get().value.require(event.py(), "_value")?;
    if !event.get().flags.get(event.py()).is_failed.get()
        && let Some(result) = send_to_generator(generator, &value)
    {
        return result;
    }
    call_generator_method(generator, event, value)
}

/// Calls `throw` or `send` with the `value` of `event`.
#[inline(never)]
fn call_generator_method<'py>(
    generator: &Bound<'py, PyAny>,
    event: &Bound<'py, Event>,
    value: Bound<'py, PyAny>,
) -> BoxedResult<PySendResult<'py>> {
    let (py, state) = (event.py(), event.get());
    let result = if state.flags.get(py).is_failed.get() {
        state.flags.get(py).is_defused.set(true);
        generator.call_method1(intern!(py, "throw"), (copy_exception(value)?,))
    } else {
        generator.call_method1(intern!(py, "send"), (value,))
    };
    match result {
        Err(error) if error.is_instance_of::<PyStopIteration>(py) => {
            Ok(error.value(py).getattr(intern!(py, "value")).map(PySendResult::Return)?)
        }
        result => Ok(result.map(PySendResult::Next)?),
    }
}

#[cold]
fn create_yield_error(generator: &Bound<'_, PyAny>, yielded: Bound<'_, PyAny>) -> BoxedError {
    let format_location = || {
        let frames = generator
            .py()
            .import("traceback")?
            .call_method1("format_stack", (generator.getattr("gi_frame")?, 1))?;
        frames.get_item(0)?.extract::<String>()
    };
    PyRuntimeError::new_err(format!(
        "\n{}Invalid yield value \"{yielded}\"",
        format_location().unwrap_or_default()
    ))
    .into()
}

#[pymethods]
impl Process {
    #[new]
    #[pyo3(signature = (*_arguments, **_keywords), text_signature = "(env, generator)")]
    fn new(
        _arguments: &Bound<'_, PyTuple>,
        _keywords: Option<&Bound<'_, PyDict>>,
    ) -> PyClassInitializer<Self> {
        PyClassInitializer::from(Event::default()).add_subclass(Process::default())
    }

    #[inline(always)]
    fn __init__<'py>(
        this: &Bound<'py, Self>,
        env: &Bound<'py, Environment>,
        generator: &Bound<'py, PyAny>,
    ) -> BoxedResult<()> {
        let py = this.py();
        if !is_generator(generator) && !generator.hasattr(intern!(py, "throw"))? {
            return Err(create_error::<PyValueError>("", generator, " is not a generator."));
        }
        this.as_super().get().env.set(env.clone());
        this.get().generator.set(generator.clone());
        this.get().target.set(INITIALIZE.create(
            py,
            (env, this),
            #[inline(always)]
            |event| start_initialization(event, env, this),
        )?);
        env.get().started_processes.get(py).map_or(Ok(()), |started| append_item(&started, this))
    }

    /// The event that the process waits for, or `None` if it has finished.
    #[getter]
    fn target<'py>(&self, py: Python<'py>) -> Option<Bound<'py, PyAny>> {
        self.target.get(py)
    }

    /// The name of the generator's function.
    #[getter]
    fn name<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.get_generator(py)?.getattr(intern!(py, "__name__"))
    }

    #[getter(_generator)]
    #[inline(always)]
    fn get_generator<'py>(&self, py: Python<'py>) -> BoxedResult<Bound<'py, PyAny>> {
        self.generator.require(py, "_generator")
    }

    /// Whether the generator has not finished.
    #[getter]
    fn is_alive(this: &Bound<'_, Self>) -> bool {
        !this.as_super().get().triggered(this.py())
    }

    /// Raise `Interrupt(cause)` in the process, before the other events of this time.
    ///
    /// It raises `RuntimeError` if the process has finished, or if it is the active one.
    #[pyo3(signature = (cause = None))]
    pub fn interrupt<'py>(this: &Bound<'py, Self>, cause: Option<&Bound<'py, PyAny>>) -> BoxedResult<()> {
        INTERRUPTION
            .create(this.py(), (this, cause), |event| start_interruption(event, this, cause))
            .map(drop)
    }

    #[pyo3(name = "_desc")]
    fn describe(this: &Bound<'_, Self>) -> PyResult<String> {
        Ok(format!("{}({})", this.get_type().name()?, this.get().name(this.py())?.str()?))
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        Slot::visit_all([&self.generator, &self.target], &visit)
    }

    #[inline(always)]
    fn __clear__(&self, py: Python<'_>) {
        Slot::clear_all([&self.generator, &self.target], py);
    }
}
