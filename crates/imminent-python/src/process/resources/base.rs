//! The two queues of a resource, and the loop that serves them.

use std::cell::{Cell, RefCell};

use imminent::Time;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyGenericAlias, PyList, PyTuple, PyType};
use pyo3::{PyTraverseError, PyVisit, intern};

use super::policy::{Policy, acquire, apply_policy};
use super::request::{GET, PUT, ResourceEvent, create_request};
use super::statistics::{ReportedResults, Statistics};
use crate::cpython::{
    Access, BoxedResult, GilBound, Slot, cast_into, expose_slot, find_exact, get_list_item, pop_list_item,
};
use crate::process::dispatch::append_item;
use crate::process::environment::{Environment, NORMAL};
use crate::process::event::{Event, set_pending_outcome};
use crate::process::overrides::{Method, OverrideCache};

/// Selects the `put` requests or the `get` requests.
#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Put,
    Get,
}

impl Side {
    /// Returns the methods that serve the whole queue and one request.
    fn get_methods(self) -> (Method, Method) {
        if self == Side::Put {
            (Method::TriggerPut, Method::DoPut)
        } else {
            (Method::TriggerGet, Method::DoGet)
        }
    }
}

/// A shared resource with a queue of `put` requests and a queue of `get` requests.
///
/// A subclass defines `_do_put` and `_do_get`. Each triggers its request if it can be granted, and returns whether the
/// next request in the queue should be tried too. `PutQueue` and `GetQueue` are the types of the queues.
#[pyclass(frozen, subclass, dict, weakref, module = "imminent.process.resources.base")]
#[derive(Default)]
pub struct BaseResource {
    pub env: Slot,
    pub capacity: Slot,
    /// The users, the level or the items.
    pub content: Slot,
    put_queue: Slot,
    get_queue: Slot,
    pub policy: Policy,
    pub overrides: OverrideCache,
    /// Whether there are `statistics`.
    pub is_monitored: GilBound<Cell<bool>>,
    pub statistics: GilBound<RefCell<Option<Box<Statistics>>>>,
}

pub fn add_class(module: &Bound<'_, PyModule>) -> PyResult<()> {
    let sample = Bound::new(module.py(), BaseResource::default())?;
    let BaseResource { env, capacity, content, put_queue, get_queue, .. } = sample.get();
    expose_slot(&sample, capacity, (c"capacity", c"The capacity of the resource."), Access::ReadOnly)?;
    expose_slot(&sample, content, (c"_content_view", c"The current amount."), Access::ReadOnly)?;
    for (slot, names) in [
        (env, (c"_env", c"The environment of the resource.")),
        (capacity, (c"_capacity", c"The capacity of the resource.")),
        (content, (c"_content", c"The users, the level or the items.")),
        (put_queue, (c"put_queue", c"The `put` requests that wait.")),
        (get_queue, (c"get_queue", c"The `get` requests that wait.")),
    ] {
        expose_slot(&sample, slot, names, Access::Writable)?;
    }
    module.add_class::<BaseResource>()
}

impl BaseResource {
    pub fn with_policy(policy: Policy) -> PyClassInitializer<BaseResource> {
        BaseResource { policy, ..BaseResource::default() }.into()
    }

    #[inline(always)]
    pub fn get_environment<'py>(&self, py: Python<'py>) -> BoxedResult<Bound<'py, Environment>> {
        self.env.require_as(py, "_env")
    }

    #[inline(always)]
    pub fn get_queue<'py>(&self, py: Python<'py>, side: Side) -> BoxedResult<Bound<'py, PyAny>> {
        self.get_queue_slot(side).require(py, if side == Side::Put { "put_queue" } else { "get_queue" })
    }

    #[inline(always)]
    fn get_queue_slot(&self, side: Side) -> &Slot {
        if side == Side::Put { &self.put_queue } else { &self.get_queue }
    }

    fn get_slots(&self) -> [&Slot; 5] {
        [&self.env, &self.capacity, &self.content, &self.put_queue, &self.get_queue]
    }
}

/// Has the effect of [`submit`] for a request that the engine has created in `env`.
#[inline(always)]
pub fn submit_native<'py>(
    env: &Bound<'py, Environment>,
    resource: &Bound<'py, BaseResource>,
    request: &Bound<'py, Event>,
    side: Side,
) -> BoxedResult<()> {
    let (py, state, (trigger, serve)) = (resource.py(), resource.get(), side.get_methods());
    // A request that is granted at once need not pass through an empty list, if no Python code can notice.
    if !state.get_queue_slot(side).holds_empty_list(py)
        || env.get().overrides.is_overridden(env, Method::Schedule)
        || state.overrides.is_overridden(resource, trigger)
        || state.overrides.is_overridden(resource, serve)
    {
        return submit(resource, request, side);
    }
    match acquire(Some(env), resource, request, side)? {
        Some(value) => {
            set_pending_outcome(request, value, false)?;
            env.get().schedule.insert(request, NORMAL, None)?;
            Statistics::record_grant(resource, request, side)?;
        }
        None => append_item(&state.get_queue(py, side)?, request)?,
    }
    Statistics::record_state(resource)
}

/// Queues a new request, and serves the queue.
#[inline(never)]
pub fn submit<'py>(
    resource: &Bound<'py, BaseResource>,
    request: &Bound<'py, Event>,
    side: Side,
) -> BoxedResult<()> {
    let (py, state, (trigger, _)) = (resource.py(), resource.get(), side.get_methods());
    append_item(&state.get_queue(py, side)?, request)?;
    if state.overrides.is_overridden(resource, trigger) {
        return Ok(resource.call_method1(trigger.get_name(py), (py.None(),)).map(drop)?);
    }
    serve_queue(resource, side)
}

/// Serves the `side` queue of the resource of `request`, which has been processed.
#[inline(always)]
pub fn retry_requests(request: &Bound<'_, ResourceEvent>, side: Side) -> BoxedResult<()> {
    #[cold]
    #[inline(never)]
    fn call_override(
        resource: &Bound<'_, PyAny>,
        method: Method,
        request: &Bound<'_, PyAny>,
    ) -> BoxedResult<()> {
        Ok(resource.call_method1(method.get_name(request.py()), (request,)).map(drop)?)
    }
    let (resource, (trigger, _)) = (request.get().get_resource(request.py())?, side.get_methods());
    if resource.get().overrides.is_overridden(&resource, trigger) {
        call_override(&resource, trigger, request)
    } else if resource.get().get_queue_slot(side).holds_empty_list(request.py()) {
        Statistics::record_state(&resource)
    } else {
        serve_queue(&resource, side)
    }
}

/// Tries the requests of a queue in order, for as long as `_do_put` or `_do_get` returns true.
#[inline(never)]
fn serve_queue(resource: &Bound<'_, BaseResource>, side: Side) -> BoxedResult<()> {
    let (py, state, (_, serve)) = (resource.py(), resource.get(), side.get_methods());
    let mut index = 0;
    while let Some(request) = get_request(&state.get_queue(py, side)?, index)? {
        let request = cast_into::<Event>(request)?;
        let continues = match state.overrides.is_overridden(resource, serve) {
            true => resource.call_method1(serve.get_name(py), (&request,))?.is_truthy()?,
            false => apply_policy(resource, &request, side)?,
        };
        if !request.get().triggered(py) {
            index += 1;
        } else if pop_item(&state.get_queue(py, side)?, index)?.is(&request) {
            Statistics::record_grant(resource, &request, side)?;
        } else {
            let name = if side == Side::Put { "Put" } else { "Get" };
            return Err(PyRuntimeError::new_err(format!("{name} queue invariant violated")).into());
        }
        if !continues {
            break;
        }
    }
    Statistics::record_state(resource)
}

#[inline(always)]
fn get_request<'py>(queue: &Bound<'py, PyAny>, index: usize) -> BoxedResult<Option<Bound<'py, PyAny>>> {
    match find_exact::<PyList>(queue) {
        Some(list) => Ok(get_list_item(list, index)),
        None => Ok((index < queue.len()?).then(|| queue.get_item(index)).transpose()?),
    }
}

/// Calls `sequence.pop(index)`.
#[inline(always)]
pub fn pop_item<'py>(sequence: &Bound<'py, PyAny>, index: usize) -> BoxedResult<Bound<'py, PyAny>> {
    #[inline(never)]
    fn call_pop<'py>(sequence: &Bound<'py, PyAny>, index: usize) -> BoxedResult<Bound<'py, PyAny>> {
        Ok(sequence.call_method1(intern!(sequence.py(), "pop"), (index,))?)
    }
    match find_exact::<PyList>(sequence) {
        Some(list) => pop_list_item(list, index),
        None => call_pop(sequence, index),
    }
}

#[pymethods]
impl BaseResource {
    #[new]
    #[pyo3(signature = (*_arguments, **_keywords), text_signature = "(env, capacity)")]
    fn new(_arguments: &Bound<'_, PyTuple>, _keywords: Option<&Bound<'_, PyDict>>) -> BaseResource {
        BaseResource::default()
    }

    pub fn __init__<'py>(
        this: &Bound<'py, Self>,
        env: Bound<'py, Environment>,
        capacity: Bound<'py, PyAny>,
    ) -> PyResult<()> {
        let (py, state) = (this.py(), this.get());
        state.env.set(env);
        state.capacity.set(capacity);
        state.put_queue.set(this.call_method0(intern!(py, "PutQueue"))?);
        state.get_queue.set(this.call_method0(intern!(py, "GetQueue"))?);
        Ok(())
    }

    #[classattr]
    #[pyo3(name = "PutQueue")]
    fn get_put_queue_class(py: Python<'_>) -> Bound<'_, PyType> {
        py.get_type::<PyList>()
    }

    #[classattr]
    #[pyo3(name = "GetQueue")]
    fn get_get_queue_class(py: Python<'_>) -> Bound<'_, PyType> {
        py.get_type::<PyList>()
    }

    #[classmethod]
    fn __class_getitem__<'py>(
        class: &Bound<'py, PyType>,
        key: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyGenericAlias>> {
        PyGenericAlias::new(class.py(), class, key)
    }

    /// Return a request to put something into the resource.
    fn put<'py>(this: &Bound<'py, Self>) -> BoxedResult<Bound<'py, PyAny>> {
        create_request(&PUT, this, Side::Put, (this,), |_| Ok(()))
    }

    /// Return a request to get something from the resource.
    fn get<'py>(this: &Bound<'py, Self>) -> BoxedResult<Bound<'py, PyAny>> {
        create_request(&GET, this, Side::Get, (this,), |_| Ok(()))
    }

    /// Trigger `event` if it can be granted, and return whether to try the next `put` request too.
    #[pyo3(name = "_do_put")]
    fn serve_put<'py>(this: &Bound<'py, Self>, event: &Bound<'py, Event>) -> PyResult<Option<bool>> {
        Ok(apply_policy(this, event, Side::Put)?.then_some(true))
    }

    /// Trigger `event` if it can be granted, and return whether to try the next `get` request too.
    #[pyo3(name = "_do_get")]
    fn serve_get<'py>(this: &Bound<'py, Self>, event: &Bound<'py, Event>) -> PyResult<Option<bool>> {
        Ok(apply_policy(this, event, Side::Get)?.then_some(true))
    }

    /// Serve the `put` queue. It is called for a new `put` request, and when a `get` request has been processed.
    #[pyo3(name = "_trigger_put")]
    fn serve_put_queue(this: &Bound<'_, Self>, get_event: &Bound<'_, PyAny>) -> BoxedResult<()> {
        _ = get_event;
        serve_queue(this, Side::Put)
    }

    /// Serve the `get` queue. It is called for a new `get` request, and when a `put` request has been processed.
    #[pyo3(name = "_trigger_get")]
    fn serve_get_queue(this: &Bound<'_, Self>, put_event: &Bound<'_, PyAny>) -> BoxedResult<()> {
        _ = put_event;
        serve_queue(this, Side::Get)
    }

    /// Collect statistics from the model time `start` on.
    #[pyo3(name = "_start_statistics")]
    fn start_statistics(this: &Bound<'_, Self>, start: f64) -> PyResult<()> {
        this.get().statistics.get(this.py()).replace(Some(Box::new(Statistics::since(convert_time(start)))));
        this.get().is_monitored.get(this.py()).set(true);
        Ok(Statistics::record_state(this)?)
    }

    /// Return each result up to the model time `end` with whether it is a snapshot, and the warnings.
    #[pyo3(name = "_report_statistics")]
    fn report_statistics(this: &Bound<'_, Self>, name: &str, end: f64) -> PyResult<ReportedResults> {
        Statistics::report(this, name, convert_time(end))
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        Slot::visit_all(self.get_slots(), &visit)
    }

    fn __clear__(&self, py: Python<'_>) {
        Slot::clear_all(self.get_slots(), py);
    }
}

/// Converts an environment's time to the nearest time that a model can reach.
pub fn convert_time(time: f64) -> Time {
    Time::try_new(time).unwrap_or(Time::ZERO).min(Time::MAX)
}
