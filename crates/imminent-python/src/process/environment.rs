//! The class `Environment`, and its run loop.

use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFloat, PyInt, PyList, PyTuple};
use pyo3::{PyTraverseError, PyVisit, intern};

use super::classes::{EmptySchedule, EventClass, StopSimulation, recycle};
use super::condition::{self, Operator};
use super::dispatch::{append_item, create_callback_list, process_event};
use super::event::{Event, start_timeout};
use super::generator;
use super::instant::convert_to_ticks;
use super::overrides::{Method, OverrideCache};
use super::schedule::{Delay, Schedule};
use crate::cpython::{Access, BoxedResult, Slot, expose_slot, install_shortcut};

pub const URGENT: i32 = 0;
pub const NORMAL: i32 = 1;

pub const EVENTS_MODULE: &str = "imminent.process.events";
static EVENT: EventClass<Event> = EventClass::new(EVENTS_MODULE, "Event");
static TIMEOUT: EventClass<Event> = EventClass::new(EVENTS_MODULE, "Timeout");

/// The clock and the scheduled events of a simulation, which starts at `initial_time`.
///
/// Events are processed in order of time, then of priority, and then of scheduling. The clock keeps the type that
/// Python's addition gives it, such as `int`, `float` or `Fraction`.
#[pyclass(frozen, subclass, dict, weakref, module = "imminent.process.core")]
#[derive(Default)]
pub struct Environment {
    pub schedule: Schedule,
    pub active_process: Slot,
    /// A list to which each new process is appended, if something observes them.
    pub started_processes: Slot,
    pub overrides: OverrideCache,
}

pub fn add_class(module: &Bound<'_, PyModule>) -> PyResult<()> {
    let sample = Bound::new(module.py(), Environment::default())?;
    let Environment { schedule, active_process, started_processes, .. } = sample.get();
    expose_slot(&sample, &schedule.now, (c"now", c"The current time."), Access::ReadOnly)?;
    let active_name = (c"active_process", c"The process that is running, or `None`.");
    expose_slot(&sample, active_process, active_name, Access::ReadOnly)?;
    let started_name = (c"_started_processes", c"A list to which each new process is appended.");
    expose_slot(&sample, started_processes, started_name, Access::Writable)?;
    install_shortcut!(module.py(), Environment, method "timeout", |this, arguments| match arguments {
        [delay, value @ ..] if value.len() < 2 => Some(Environment::timeout(this, delay, value.first())),
        _ => None,
    })?;
    install_shortcut!(module.py(), Environment, method "process", |this, arguments| match arguments {
        [generator] => Some(generator::create_process(this, generator)),
        _ => None,
    })?;
    module.add_function(wrap_pyfunction!(convert_to_ticks, module)?)?;
    module.add_class::<Environment>()
}

#[inline(always)]
pub fn get_environment<'py>(event: &Bound<'py, Event>) -> BoxedResult<Bound<'py, Environment>> {
    event.get().env.require_as(event.py(), "env")
}

/// Calls `env.schedule`.
#[inline(always)]
pub fn schedule<'py>(
    env: &Bound<'py, Environment>,
    event: &Bound<'py, Event>,
    priority: i32,
    delay: Option<Delay<'_, 'py>>,
) -> BoxedResult<()> {
    match env.get().overrides.is_overridden(env, Method::Schedule) {
        true => call_overridden_schedule(env, event, priority, delay.map(|delay| delay.object)),
        false => env.get().schedule.insert(event, priority, delay),
    }
}

#[cold]
fn call_overridden_schedule<'py>(
    env: &Bound<'py, Environment>,
    event: &Bound<'py, Event>,
    priority: i32,
    delay: Option<&Bound<'py, PyAny>>,
) -> BoxedResult<()> {
    let name = Method::Schedule.get_name(env.py());
    Ok(match (delay, priority) {
        (Some(delay), _) => env.call_method1(name, (event, priority, delay)),
        (None, NORMAL) => env.call_method1(name, (event,)),
        (None, _) => env.call_method1(name, (event, priority)),
    }
    .map(drop)?)
}

impl Environment {
    /// Processes the next event, and returns whether there was one.
    #[inline(always)]
    fn process_next(this: &Bound<'_, Self>) -> BoxedResult<bool> {
        let Some(event) = this.get().schedule.pop(this.py())? else { return Ok(false) };
        process_event(this, &event)?;
        recycle(event);
        Ok(true)
    }

    /// Calls `step`, and returns `false` if the engine's own finds no event.
    #[inline(always)]
    fn call_step(this: &Bound<'_, Self>) -> BoxedResult<bool> {
        match this.get().overrides.is_overridden(this, Method::Step) {
            true => Ok(this.call_method0(Method::Step.get_name(this.py())).map(|_| true)?),
            false => Environment::process_next(this),
        }
    }

    /// Processes events until there are none, or until an exception.
    #[inline(never)]
    fn process_all(this: &Bound<'_, Self>) -> BoxedResult<()> {
        // Callbacks that are not Python functions would never give a signal handler its turn.
        const STEPS_PER_SIGNAL_CHECK: usize = 4096;
        loop {
            for _ in 0..STEPS_PER_SIGNAL_CHECK {
                if !Environment::call_step(this)? {
                    return Ok(());
                }
            }
            this.py().check_signals()?;
        }
    }

    /// Schedules an event that precedes all normal events at the time `until`.
    fn schedule_end<'py>(this: &Bound<'py, Self>, until: Bound<'py, PyAny>) -> PyResult<Bound<'py, Event>> {
        let py = this.py();
        let now = this.get().get_now(py)?;
        // A `Decimal` cannot be subtracted from a float, so a time of the clock's own type keeps that type.
        let keeps_type = until.is_instance_of::<PyInt>()
            || (now.hasattr("as_tuple")? && until.get_type().is(now.get_type()));
        let until = if keeps_type { until } else { py.get_type::<PyFloat>().call1((until,))? };
        if until.le(&now)? {
            let message =
                format!("until ({}) must be greater than the current simulation time", until.str()?);
            return Err(PyValueError::new_err(message));
        }
        let event = Environment::event(this)?.cast_into::<Event>()?;
        event.get().value.set(py.None().into_bound(py));
        Ok(schedule(this, &event, URGENT, Some(Delay::new(&until.sub(now)?))).map(|()| event)?)
    }
}

#[pymethods]
impl Environment {
    #[new]
    #[pyo3(signature = (*arguments, **_keywords), text_signature = "(initial_time=0)")]
    fn new(arguments: &Bound<'_, PyTuple>, _keywords: Option<&Bound<'_, PyDict>>) -> Environment {
        let (py, env) = (arguments.py(), Environment::default());
        env.schedule.now.set(PyInt::new(py, 0));
        env.active_process.set(py.None().into_bound(py));
        env
    }

    #[pyo3(signature = (initial_time = None))]
    fn __init__(&self, py: Python<'_>, initial_time: Option<Bound<'_, PyAny>>) -> PyResult<()> {
        self.schedule.clear(py)?;
        self.set_now(initial_time.unwrap_or_else(|| PyInt::new(py, 0).into_any()))
    }

    #[getter(_now)]
    #[inline(always)]
    pub fn get_now<'py>(&self, py: Python<'py>) -> BoxedResult<Bound<'py, PyAny>> {
        self.schedule.now.require(py, "now")
    }

    #[setter(_now)]
    fn set_now(&self, time: Bound<'_, PyAny>) -> PyResult<()> {
        Ok(self.schedule.set_time(time)?)
    }

    /// A sorted copy of the queue. Each item has a time, a priority, a serial number and an event. It is a tuple, so
    /// that a program that pushes onto it fails instead of losing its events.
    #[getter(_queue)]
    fn list_events<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        let list = PyList::new(py, self.schedule.list_events(py)?)?;
        list.sort().map(|()| list.to_tuple())
    }

    /// Return a new pending event.
    fn event<'py>(this: &Bound<'py, Self>) -> BoxedResult<Bound<'py, PyAny>> {
        EVENT.create(this.py(), (this,), |event| {
            event.get().env.set(this.clone());
            Ok(())
        })
    }

    /// Return an event that succeeds with `value` after `delay`. It raises `ValueError` if `delay` is negative.
    #[pyo3(signature = (delay, value = None))]
    #[inline(always)]
    fn timeout<'py>(
        this: &Bound<'py, Self>,
        delay: &Bound<'py, PyAny>,
        value: Option<&Bound<'py, PyAny>>,
    ) -> BoxedResult<Bound<'py, PyAny>> {
        let py = this.py();
        TIMEOUT.create(
            py,
            (this, delay, value),
            #[inline(always)]
            |event| {
                start_timeout(
                    event,
                    this,
                    delay,
                    value.map_or_else(|| py.None().into_bound(py), Bound::clone),
                )
            },
        )
    }

    /// Start a process that runs `generator`, and return it.
    fn process<'py>(
        this: &Bound<'py, Self>,
        generator: &Bound<'py, PyAny>,
    ) -> BoxedResult<Bound<'py, PyAny>> {
        generator::create_process(this, generator)
    }

    /// Return a condition that succeeds when all of `events` have, and fails when one of them does.
    fn all_of<'py>(this: &Bound<'py, Self>, events: &Bound<'py, PyAny>) -> BoxedResult<Bound<'py, PyAny>> {
        condition::create_condition(this, events, Operator::All)
    }

    /// Return a condition that is triggered with the first of `events`.
    fn any_of<'py>(this: &Bound<'py, Self>, events: &Bound<'py, PyAny>) -> BoxedResult<Bound<'py, PyAny>> {
        condition::create_condition(this, events, Operator::Any)
    }

    /// Schedule `event` after `delay`. Of simultaneous events, that with the lowest `priority` is processed first.
    #[pyo3(signature = (event, priority = NORMAL, delay = None))]
    fn schedule<'py>(
        &self,
        event: &Bound<'py, Event>,
        priority: i32,
        delay: Option<&Bound<'py, PyAny>>,
    ) -> BoxedResult<()> {
        self.schedule.insert(event, priority, delay.map(Delay::new))
    }

    /// Return the time of the next event, or infinity if there is none.
    fn peek<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let time = self.schedule.peek(py)?;
        Ok(time.unwrap_or_else(|| PyFloat::new(py, f64::INFINITY).into_any()))
    }

    /// Process the next event. It raises `EmptySchedule` if there is none.
    fn step(this: &Bound<'_, Self>) -> PyResult<()> {
        if Environment::process_next(this)? { Ok(()) } else { Err(EmptySchedule::new_err(())) }
    }

    /// Process the events up to a model's `tick`, and return the next one's tick, or `None` after `max_event_count`.
    #[pyo3(name = "_process_tick")]
    fn process_tick<'py>(
        this: &Bound<'py, Self>,
        tick: &Bound<'py, PyAny>,
        max_event_count: usize,
    ) -> PyResult<Option<Bound<'py, PyAny>>> {
        for _ in 0..max_event_count {
            let next_tick = convert_to_ticks(&this.call_method0(intern!(this.py(), "peek"))?)?;
            if next_tick.gt(tick)? {
                return Ok(Some(next_tick));
            }
            Environment::call_step(this)?;
        }
        Ok(None)
    }

    /// Process events until there are none, or up to `until`.
    ///
    /// If `until` is a time, the events at that time are not processed; `ValueError` is raised unless it is later than
    /// `now`. If it is an event, its value is returned; `RuntimeError` is raised if the run ends before it is triggered.
    #[pyo3(signature = (until = None))]
    fn run<'py>(
        this: &Bound<'py, Self>,
        until: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Option<Bound<'py, PyAny>>> {
        let py = this.py();
        let end = until.map(|until| {
            until.cast_into().or_else(|error| Environment::schedule_end(this, error.into_inner()))
        });
        let end: Option<Bound<'py, Event>> = end.transpose()?;
        if let Some(end) = &end {
            if end.get().processed(py) {
                return Event::value(end).map(Some);
            }
            let stop = py.get_type::<StopSimulation>().getattr(intern!(py, "callback"))?;
            append_item(&create_callback_list(end)?, &stop)?;
        }
        match (Environment::process_all(this).map_err(PyErr::from), end) {
            (Err(error), _) if error.is_instance_of::<StopSimulation>(py) => {
                error.value(py).getattr(intern!(py, "args"))?.try_iter()?.next().transpose()
            }
            (Err(error), _) if !error.is_instance_of::<EmptySchedule>(py) => Err(error),
            (_, Some(end)) => Err(PyRuntimeError::new_err(format!(
                "No scheduled events left but \"until\" event was not triggered: {}",
                end.str()?
            ))),
            (_, None) => Ok(None),
        }
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        self.schedule.traverse(&visit)?;
        Slot::visit_all([&self.active_process, &self.started_processes], &visit)
    }

    fn __clear__(&self, py: Python<'_>) {
        drop(self.schedule.clear(py));
        Slot::clear_all([&self.schedule.now, &self.active_process, &self.started_processes], py);
    }
}
