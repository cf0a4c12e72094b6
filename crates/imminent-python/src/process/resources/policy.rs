//! When each kind of resource grants a request.

use imminent::process::generic::select_victim;
use pyo3::exceptions::{PyNotImplementedError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyInt, PyList, PyString, PyType};

use super::base::{BaseResource, Side, pop_item};
use super::request::{RESOURCE_MODULE, remove_item};
use crate::cpython::{BoxedError, BoxedResult, find_exact, find_list_item, pop_list_item};
use crate::process::dispatch::append_item;
use crate::process::environment::Environment;
use crate::process::event::{Event, trigger};
use crate::process::instant::extract_native;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Policy {
    /// A subclass defines it.
    #[default]
    Abstract,
    Usage,
    PreemptiveUsage,
    Container,
    Store,
}

/// Triggers `request` if it can be granted, and returns whether the next request of its queue should be tried too.
///
/// Only a container continues. The others grant one request for each request of the other side that is processed.
#[inline(always)]
pub fn apply_policy<'py>(
    resource: &Bound<'py, BaseResource>,
    request: &Bound<'py, Event>,
    side: Side,
) -> BoxedResult<bool> {
    let (py, policy) = (resource.py(), resource.get().policy);
    let Some(value) = acquire(None, resource, request, side)? else { return Ok(false) };
    match (policy, side) {
        _ if is_native(request) => trigger(request, value, false)?,
        (Policy::Store, Side::Get) => drop(request.call_method1(intern!(py, "succeed"), (value,))?),
        _ => drop(request.call_method0(intern!(py, "succeed"))?),
    }
    Ok(policy == Policy::Container)
}

/// Changes `resource` as `request` asks, and returns the request's value. It returns `None` if the request must wait.
///
/// `env` is the environment of `resource`, if the caller has it.
#[inline(always)]
pub fn acquire<'py>(
    env: Option<&Bound<'py, Environment>>,
    resource: &Bound<'py, BaseResource>,
    request: &Bound<'py, Event>,
    side: Side,
) -> BoxedResult<Option<Bound<'py, PyAny>>> {
    let (py, state) = (resource.py(), resource.get());
    if state.policy == Policy::Abstract {
        return Err(create_abstract_error());
    }
    let content = state.content.require(py, "_content")?;
    match (state.policy, side) {
        (Policy::Container, _) if transfer_amount(resource, &content, request, side)? => {}
        (Policy::Store, Side::Put) if has_capacity(resource, &content)? => {
            append_item(&content, &get_operand(request, "item")?)?;
        }
        (Policy::Store, Side::Get) if has_items(&content)? => return pop_item(&content, 0).map(Some),
        (Policy::Container | Policy::Store, _) => return Ok(None),
        (_, Side::Put)
            if has_capacity(resource, &content)?
                || (state.policy == Policy::PreemptiveUsage
                    && preempt_user(resource, &content, request)?) =>
        {
            append_item(&content, request)?;
            let now = match env {
                Some(env) => env.get().get_now(py)?,
                None => state.get_environment(py)?.get().get_now(py)?,
            };
            match is_native(request) {
                true => request.get().operand.set(now),
                false => set_usage_start(request, now)?,
            }
        }
        (_, Side::Put) => return Ok(None),
        (_, Side::Get) => remove_user(&content, &get_operand(request, "request")?)?,
    }
    Ok(Some(py.None().into_bound(py)))
}

#[cold]
fn create_abstract_error() -> BoxedError {
    PyNotImplementedError::new_err("a subclass of `BaseResource` must define `_do_put` and `_do_get`").into()
}

#[inline(never)]
fn set_usage_start<'py>(request: &Bound<'py, Event>, now: Bound<'py, PyAny>) -> BoxedResult<()> {
    Ok(request.setattr(intern!(request.py(), "usage_since"), now)?)
}

#[inline(always)]
fn is_native(request: &Bound<'_, Event>) -> bool {
    request.get().flags.get(request.py()).is_native.get()
}

/// Returns the attribute `name`, which a native request stores as its operand.
#[inline(always)]
fn get_operand<'py>(request: &Bound<'py, Event>, name: &str) -> BoxedResult<Bound<'py, PyAny>> {
    #[inline(never)]
    fn get_attribute<'py>(request: &Bound<'py, Event>, name: &str) -> BoxedResult<Bound<'py, PyAny>> {
        Ok(request.getattr(PyString::intern(request.py(), name))?)
    }
    match is_native(request).then(|| request.get().operand.get(request.py())).flatten() {
        Some(operand) => Ok(operand),
        None => get_attribute(request, name),
    }
}

#[inline(always)]
fn has_items(items: &Bound<'_, PyAny>) -> BoxedResult<bool> {
    #[inline(never)]
    fn convert_to_bool(items: &Bound<'_, PyAny>) -> BoxedResult<bool> {
        Ok(items.is_truthy()?)
    }
    find_exact::<PyList>(items).map_or_else(|| convert_to_bool(items), |list| Ok(list.len() > 0))
}

#[inline(always)]
fn has_capacity(resource: &Bound<'_, BaseResource>, content: &Bound<'_, PyAny>) -> BoxedResult<bool> {
    #[inline(never)]
    fn compare_length(content: &Bound<'_, PyAny>, capacity: &Bound<'_, PyAny>) -> BoxedResult<bool> {
        Ok(PyInt::new(content.py(), content.len()?).lt(capacity)?)
    }
    let capacity = resource.get().capacity.require(content.py(), "capacity")?;
    match (find_exact::<PyList>(content), extract_native(&capacity)) {
        (Some(list), Some((capacity, _))) => Ok((list.len() as isize as f64) < capacity),
        _ => compare_length(content, &capacity),
    }
}

/// Removes `request` from `users`, if it is there. It is not if it was preempted or never granted.
#[inline(always)]
fn remove_user<'py>(users: &Bound<'py, PyAny>, request: &Bound<'py, PyAny>) -> BoxedResult<()> {
    #[inline(never)]
    fn call_remove<'py>(users: &Bound<'py, PyAny>, request: &Bound<'py, PyAny>) -> BoxedResult<()> {
        remove_item(users, request).or_else(|error| {
            if error.is_instance_of::<PyValueError>(users.py()) { Ok(()) } else { Err(error) }
        })
    }
    let Some(list) = find_exact::<PyList>(users) else { return call_remove(users, request) };
    if let Some(index) = find_list_item(list, request) {
        pop_list_item(list, index)?;
    }
    Ok(())
}

/// Preempts the least urgent user in favor of `request` if that is allowed, and returns whether a slot is free then.
#[inline(never)]
fn preempt_user<'py>(
    resource: &Bound<'py, BaseResource>,
    users: &Bound<'py, PyAny>,
    request: &Bound<'py, Event>,
) -> BoxedResult<bool> {
    static PREEMPTED: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    let py = resource.py();
    if !request.getattr(intern!(py, "preempt"))?.is_truthy()? {
        return Ok(false);
    }
    let (key, process) = (intern!(py, "key"), intern!(py, "proc"));
    let holders = users.try_iter()?.map(|user| user.and_then(|user| Ok((user.getattr(key)?, user))));
    let holders = holders.collect::<PyResult<Vec<_>>>()?;
    let Some(victim) = select_victim(holders, &request.getattr(key)?, |a, b| a.lt(b))? else {
        return Ok(false);
    };
    remove_item(users, &victim)?;
    let arguments = (request.getattr(process)?, victim.getattr(intern!(py, "usage_since"))?, resource);
    let cause = PREEMPTED.import(py, RESOURCE_MODULE, "Preempted")?.call1(arguments)?;
    victim.getattr(process)?.call_method1(intern!(py, "interrupt"), (cause,))?;
    has_capacity(resource, users)
}

/// Changes the `level` of `container` by the amount of `request`, and returns whether that was possible.
#[inline(never)]
fn transfer_amount<'py>(
    container: &Bound<'py, BaseResource>,
    level: &Bound<'py, PyAny>,
    request: &Bound<'py, Event>,
    side: Side,
) -> BoxedResult<bool> {
    let (py, state) = (container.py(), container.get());
    let amount = get_operand(request, "amount")?;
    state.content.set(match side {
        Side::Put if state.capacity.require(py, "capacity")?.sub(level)?.ge(&amount)? => level.add(amount)?,
        Side::Get if level.ge(&amount)? => level.sub(amount)?,
        _ => return Ok(false),
    });
    Ok(true)
}
