//! Adds, removes and calls the callbacks of an event.

use pyo3::exceptions::PyRuntimeError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyList;

use super::callback::{Action, Callback};
use super::classes::StopSimulation;
use super::environment::{Environment, schedule};
use super::event::{Event, copy_exception, create_error};
use super::generator;
use crate::cpython::{BoxedError, BoxedResult, append_list_item, cast, find_exact};

/// Appends a callback to an event that has not been processed.
#[inline(always)]
pub fn add_callback<'py>(
    event: &Bound<'py, Event>,
    action: Action,
    target: &Bound<'py, PyAny>,
) -> BoxedResult<()> {
    let (py, state) = (event.py(), event.get());
    if state.callbacks.is_empty(py) && state.waiter.is_empty(py) {
        state.flags.get(py).waiter_action.set(action);
        state.waiter.set(target.clone());
        return Ok(());
    }
    append_callback(event, action, target)
}

#[inline(never)]
fn append_callback<'py>(
    event: &Bound<'py, Event>,
    action: Action,
    target: &Bound<'py, PyAny>,
) -> BoxedResult<()> {
    append_item(&create_callback_list(event)?, &action.bind(target.clone())?)
}

/// Calls `sequence.append(item)`.
#[inline(always)]
pub fn append_item<'py>(sequence: &Bound<'py, PyAny>, item: &Bound<'py, PyAny>) -> BoxedResult<()> {
    #[inline(never)]
    fn call_append<'py>(sequence: &Bound<'py, PyAny>, item: &Bound<'py, PyAny>) -> BoxedResult<()> {
        Ok(sequence.call_method1(intern!(item.py(), "append"), (item,)).map(drop)?)
    }
    match find_exact::<PyList>(sequence) {
        Some(list) => append_list_item(list, item),
        None => call_append(sequence, item),
    }
}

/// Removes the first such callback, if there is one.
#[inline(always)]
pub fn remove_callback<'py>(
    event: &Bound<'py, Event>,
    action: Action,
    target: &Bound<'py, PyAny>,
) -> BoxedResult<()> {
    let (py, state) = (event.py(), event.get());
    let Some(callbacks) = state.callbacks.get(py) else {
        if state.waiter.holds(target) && state.flags.get(py).waiter_action.get() == action {
            state.waiter.clear(py);
        }
        return Ok(());
    };
    remove_listed_callback(&callbacks, action, target)
}

#[inline(never)]
fn remove_listed_callback<'py>(
    callbacks: &Bound<'py, PyAny>,
    action: Action,
    target: &Bound<'py, PyAny>,
) -> BoxedResult<()> {
    for (index, callback) in callbacks.try_iter()?.enumerate() {
        if find_exact::<Callback>(&callback?).is_some_and(|callback| callback.get().matches(action, target)) {
            return Ok(callbacks.del_item(index)?);
        }
    }
    Ok(())
}

/// Returns the list of callbacks, which this creates if there is none.
pub fn create_callback_list<'py>(event: &Bound<'py, Event>) -> PyResult<Bound<'py, PyAny>> {
    let (py, state) = (event.py(), event.get());
    if let Some(callbacks) = state.callbacks.get(py) {
        return Ok(callbacks);
    }
    let (flags, callbacks) = (state.flags.get(py), PyList::empty(py));
    if flags.own_action.get() != Action::None {
        callbacks.append(flags.own_action.take().bind(event.clone().into_any())?)?;
    }
    if let Some(waiter) = state.waiter.take(py) {
        callbacks.append(flags.waiter_action.get().bind(waiter)?)?;
    }
    state.callbacks.set(callbacks.clone());
    Ok(callbacks.into_any())
}

/// Calls the callbacks of an event whose time has come, and raises its exception unless one has handled that.
#[inline(always)]
pub fn process_event<'py>(env: &Bound<'py, Environment>, event: &Bound<'py, Event>) -> BoxedResult<()> {
    let (py, state) = (event.py(), event.get());
    let flags = state.flags.get(py);
    if flags.is_processed.replace(true) {
        return Err(create_error::<PyRuntimeError>("", event, " was scheduled twice"));
    }
    if !state.callbacks.is_empty(py) {
        call_listed_callbacks(env, event)?;
    } else {
        let waiter = state.waiter.take(py);
        if flags.own_action.get() != Action::None {
            flags.own_action.take().apply_to_itself(event)?;
        }
        if let Some(waiter) = waiter {
            match flags.waiter_action.get() {
                Action::Resume => generator::resume_in(env, cast(&waiter)?, event)?,
                action => action.apply(&waiter, event)?,
            }
        }
    }
    if flags.is_failed.get() && !flags.is_defused.get() {
        return Err(create_unhandled_exception(event));
    }
    Ok(())
}

#[cold]
#[inline(never)]
fn create_unhandled_exception(event: &Bound<'_, Event>) -> BoxedError {
    let copy = event.get().value.require(event.py(), "_value").and_then(|value| Ok(copy_exception(value)?));
    copy.map_or_else(|error| error, |exception| PyErr::from_value(exception).into())
}

#[inline(never)]
fn call_listed_callbacks<'py>(env: &Bound<'py, Environment>, event: &Bound<'py, Event>) -> BoxedResult<()> {
    /// The priority with which the remaining callbacks precede everything else when the run continues.
    const POSTPONED: i32 = -1;
    let py = event.py();
    let Some(callbacks) = event.get().callbacks.take(py) else { return Ok(()) };
    let mut remaining = callbacks.try_iter()?;
    while let Some(callback) = remaining.next().transpose()? {
        let result = match callback.cast_exact::<Callback>() {
            Ok(callback) => callback.get().__call__(event),
            Err(_) => callback.call1((event,)).map(drop).map_err(Into::into),
        };
        if result.as_ref().is_err_and(|error| error.is_instance_of::<StopSimulation>(py)) {
            event.get().set_callbacks(py, Some(py.get_type::<PyList>().call1((&remaining,))?));
            schedule(env, event, POSTPONED, None)?;
        }
        result?;
    }
    Ok(())
}
