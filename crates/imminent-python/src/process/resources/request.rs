//! The events that request something of a resource.

use std::cell::Cell;

use pyo3::call::PyCallArgs;
use pyo3::exceptions::{PyGeneratorExit, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyTuple};
use pyo3::{PyTraverseError, PyVisit, intern};

use super::base::{BaseResource, Side, submit, submit_native};
use super::statistics::Statistics;
use crate::cpython::{
    Access, BoxedResult, GilBound, Slot, expose_slot, find_base, find_exact, find_list_item,
    install_shortcut, pop_list_item, try_into_base,
};
use crate::process::callback::Action;
use crate::process::classes::{EventClass, EventState, recycle};
use crate::process::environment::Environment;
use crate::process::event::Event;
use crate::process::instant::extract_native;
use crate::process::overrides::Method;

pub const RESOURCE_MODULE: &str = "imminent.process.resources.resource";
pub static PUT: EventClass<ResourceEvent> = EventClass::new("imminent.process.resources.base", "Put");
pub static GET: EventClass<ResourceEvent> = EventClass::new("imminent.process.resources.base", "Get");
static RELEASE: EventClass<ResourceEvent> = EventClass::new(RESOURCE_MODULE, "Release");

/// The common base of `Put` and `Get`.
#[pyclass(frozen, subclass, extends = Event, module = "imminent.process._engine")]
#[derive(Default)]
pub struct ResourceEvent {
    resource: Slot,
    process: Slot,
    pub flags: GilBound<RequestFlags>,
}

#[derive(Default)]
pub struct RequestFlags {
    /// The time of the request.
    pub arrival: Cell<f64>,
    is_get: Cell<bool>,
    /// Whether the end of a `with` block releases the resource.
    pub is_released_on_exit: Cell<bool>,
}

impl EventState for ResourceEvent {
    fn as_event<'a, 'py>(instance: &'a Bound<'py, Self>) -> &'a Bound<'py, Event> {
        instance.as_super()
    }

    const RESET: Option<fn(&Bound<'_, Event>)> = Some(|event| {
        let Some(request) = find_base::<Self>(event) else { return };
        let (py, state) = (event.py(), request.get());
        state.__clear__(py);
        state.flags.get(py).is_released_on_exit.set(false);
        // A release is usually the last owner of its request. Only a release is a `get` whose operand is a `put`.
        if state.flags.get(py).is_get.replace(false)
            && let Some(operand) = event.get().operand.take(py)
            && let Ok(request) = try_into_base::<Self>(operand)
            && !request.get().flags.get(py).is_get.get()
        {
            recycle(request.into_super());
        }
    });
}

pub fn add_class(module: &Bound<'_, PyModule>) -> PyResult<()> {
    let sample = Bound::new(module.py(), ResourceEvent::new(&PyTuple::empty(module.py()), None))?;
    let ResourceEvent { resource, process, .. } = sample.get();
    expose_slot(&sample, resource, (c"resource", c"The resource of the request."), Access::Writable)?;
    expose_slot(
        &sample,
        process,
        (c"proc", c"The process that made the request, or `None`."),
        Access::Writable,
    )?;
    install_shortcut!(module.py(), ResourceEvent, method "__exit__", |this, arguments| match arguments {
        [class, exception, traceback] => {
            let result = ResourceEvent::__exit__(this, class, exception, traceback);
            Some(result.map(|()| this.py().None().into_bound(this.py())))
        }
        _ => None,
    })?;
    install_shortcut!(module.py(), ResourceEvent, method "__enter__" without arguments, |this| Ok(this.clone().into_any()))?;
    module.add_class::<ResourceEvent>()
}

/// Creates a request of `class`, and submits it after `prepare` has stored its arguments.
#[inline(always)]
pub fn create_request<'py>(
    class: &'static EventClass<ResourceEvent>,
    resource: &Bound<'py, BaseResource>,
    side: Side,
    arguments: impl PyCallArgs<'py>,
    prepare: impl FnOnce(&Bound<'py, ResourceEvent>) -> BoxedResult<()>,
) -> BoxedResult<Bound<'py, PyAny>> {
    class.create(
        resource.py(),
        arguments,
        #[inline(always)]
        |request| {
            request.as_super().get().flags.get(request.py()).is_native.set(true);
            prepare(request)?;
            let env = attach_request(request, resource, side)?;
            submit_native(&env, resource, request.as_super(), side)
        },
    )
}

/// Sets the attributes that all requests have, and returns the environment.
#[inline(always)]
fn attach_request<'py>(
    request: &Bound<'py, ResourceEvent>,
    resource: &Bound<'py, BaseResource>,
    side: Side,
) -> BoxedResult<Bound<'py, Environment>> {
    let (py, state, event) = (request.py(), request.get(), request.as_super());
    let env = resource.get().get_environment(py)?;
    state.resource.set(resource.clone());
    state.process.set(env.get().active_process.require(py, "active_process")?);
    state.flags.get(py).arrival.set(env.get().schedule.get_time(py));
    state.flags.get(py).is_get.set(side == Side::Get);
    event.get().env.set(env.clone());
    // Each grant may allow a request of the other side.
    event.get().flags.get(py).own_action.set(if side == Side::Put {
        Action::TriggerGet
    } else {
        Action::TriggerPut
    });
    Ok(env)
}

pub fn create_release<'py>(
    resource: &Bound<'py, BaseResource>,
    request: &Bound<'py, PyAny>,
) -> BoxedResult<Bound<'py, PyAny>> {
    create_request(&RELEASE, resource, Side::Get, (resource, request), |release| {
        release.as_super().get().operand.set(request.clone());
        Ok(())
    })
}

/// Calls `sequence.remove(item)`.
pub fn remove_item<'py>(sequence: &Bound<'py, PyAny>, item: &Bound<'py, PyAny>) -> BoxedResult<()> {
    let name = intern!(item.py(), "remove");
    let has_list_method = || {
        let [own, original] =
            [sequence.get_type(), item.py().get_type::<PyList>()].map(|it| it.getattr(name).ok());
        own.zip(original).is_some_and(|(own, original)| own.is(original))
    };
    // Unlike `list.remove`, this search does not call `__eq__` for each item.
    let list = find_exact(sequence).or_else(|| sequence.cast::<PyList>().ok().filter(|_| has_list_method()));
    match list.and_then(|list| Some((list, find_list_item(list, item)?))) {
        Some((list, index)) => pop_list_item(list, index).map(drop),
        None => Ok(sequence.call_method1(name, (item,)).map(drop)?),
    }
}

impl ResourceEvent {
    #[inline(always)]
    pub fn get_resource<'py>(&self, py: Python<'py>) -> BoxedResult<Bound<'py, BaseResource>> {
        self.resource.require_as(py, "resource")
    }
}

#[pymethods]
impl ResourceEvent {
    #[new]
    #[pyo3(signature = (*_arguments, **_keywords))]
    fn new(
        _arguments: &Bound<'_, PyTuple>,
        _keywords: Option<&Bound<'_, PyDict>>,
    ) -> PyClassInitializer<Self> {
        PyClassInitializer::from(Event::default()).add_subclass(ResourceEvent::default())
    }

    /// Queue the request, and try to grant it.
    #[pyo3(name = "_submit")]
    fn submit<'py>(
        this: &Bound<'py, Self>,
        resource: &Bound<'py, BaseResource>,
        is_put: bool,
    ) -> BoxedResult<()> {
        let side = if is_put { Side::Put } else { Side::Get };
        attach_request(this, resource, side)?;
        submit(resource, this.as_super(), side)
    }

    /// Make this a request for a usage slot.
    #[pyo3(name = "_prepare_usage")]
    #[inline(always)]
    pub fn prepare_usage(this: &Bound<'_, Self>) -> BoxedResult<()> {
        this.get().flags.get(this.py()).is_released_on_exit.set(true);
        this.as_super().get().operand.set(this.py().None().into_bound(this.py()));
        Ok(())
    }

    /// Set the attributes of a `PriorityRequest`.
    #[pyo3(name = "_prepare_priority")]
    pub fn prepare_priority<'py>(
        this: &Bound<'py, Self>,
        resource: &Bound<'py, BaseResource>,
        priority: &Bound<'py, PyAny>,
        preempt: &Bound<'py, PyAny>,
    ) -> BoxedResult<()> {
        let py = this.py();
        let now = resource.get().get_environment(py)?.get().get_now(py)?;
        this.setattr(intern!(py, "priority"), priority)?;
        this.setattr(intern!(py, "preempt"), preempt)?;
        this.setattr(intern!(py, "time"), &now)?;
        Ok(this.setattr(intern!(py, "key"), (priority, now, !preempt.is_truthy()?))?)
    }

    /// Set the amount of a request to a container. It raises `ValueError` unless `amount` is positive.
    #[pyo3(name = "_prepare_amount")]
    pub fn prepare_amount<'py>(this: &Bound<'py, Self>, amount: &Bound<'py, PyAny>) -> BoxedResult<()> {
        if extract_native(amount).map_or_else(|| amount.le(0), |(amount, _)| Ok(amount <= 0.0))? {
            return Err(PyValueError::new_err(format!("amount(={}) must be > 0.", amount.str()?)).into());
        }
        this.as_super().get().operand.set(amount.clone());
        Ok(())
    }

    /// Withdraw the request, unless it has been granted. The end of a `with` block does so.
    #[inline(never)]
    fn cancel(this: &Bound<'_, Self>) -> BoxedResult<()> {
        let (py, state) = (this.py(), this.get());
        if this.as_super().get().triggered(py) {
            return Ok(());
        }
        let (resource, side) =
            (state.get_resource(py)?, if state.flags.get(py).is_get.get() { Side::Get } else { Side::Put });
        remove_item(&resource.get().get_queue(py, side)?, this)?;
        Statistics::record_cancellation(&resource, side)
    }

    fn __enter__(this: Bound<'_, Self>) -> Bound<'_, Self> {
        this
    }

    #[pyo3(signature = (exception_type, _exception, _traceback, /))]
    fn __exit__(
        this: &Bound<'_, Self>,
        exception_type: &Bound<'_, PyAny>,
        _exception: &Bound<'_, PyAny>,
        _traceback: &Bound<'_, PyAny>,
    ) -> BoxedResult<()> {
        let py = this.py();
        match this.as_super().get().flags.get(py).is_native.get() {
            true if this.as_super().get().triggered(py) => {}
            true => ResourceEvent::cancel(this)?,
            false => drop(this.call_method0(intern!(py, "cancel"))?),
        }
        // A generator is closed when its simulation is discarded, and must not schedule anything then.
        let is_closing = !exception_type.is_none() && exception_type.is(py.get_type::<PyGeneratorExit>());
        if is_closing || !this.get().flags.get(py).is_released_on_exit.get() {
            return Ok(());
        }
        let resource = this.get().get_resource(py)?;
        match resource.get().overrides.is_overridden(&resource, Method::Release) {
            true => Ok(resource.call_method1(Method::Release.get_name(py), (this,)).map(drop)?),
            false => create_release(&resource, this).map(drop),
        }
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        Slot::visit_all([&self.resource, &self.process], &visit)
    }

    #[inline(always)]
    fn __clear__(&self, py: Python<'_>) {
        Slot::clear_all([&self.resource, &self.process], py);
    }
}
