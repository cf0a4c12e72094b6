//! Events that wait for several others.

use std::cell::Cell;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyList, PyTuple};
use pyo3::{PyTraverseError, PyVisit, intern};
use smallvec::SmallVec;

use super::callback::Action;
use super::classes::{EventClass, EventState};
use super::condition_value::ConditionValue;
use super::dispatch::{add_callback, remove_callback};
use super::environment::{EVENTS_MODULE, Environment, get_environment};
use super::event::{Event, trigger};
use crate::cpython::{BoxedResult, GilBound, Slot, cast, find_base, find_exact};

static CONDITION: EventClass<Condition> = EventClass::new(EVENTS_MODULE, "Condition");
static ALL_OF: EventClass<Condition> = EventClass::new(EVENTS_MODULE, "AllOf");
static ANY_OF: EventClass<Condition> = EventClass::new(EVENTS_MODULE, "AnyOf");

#[derive(Clone, Copy, PartialEq)]
pub enum Operator {
    All,
    Any,
}

impl Operator {
    /// Returns `Condition.all_events` or `Condition.any_events`.
    #[inline]
    fn get_function(self, py: Python<'_>) -> PyResult<&Bound<'_, PyAny>> {
        static FUNCTIONS: [PyOnceLock<Py<PyAny>>; 2] = [PyOnceLock::new(), PyOnceLock::new()];
        let name = if self == Operator::All { "all_events" } else { "any_events" };
        let get_function = || py.get_type::<Condition>().getattr(name).map(Bound::unbind);
        Ok(FUNCTIONS[self as usize].get_or_try_init(py, get_function)?.bind(py))
    }

    fn is_satisfied(self, event_count: usize, processed_count: usize) -> bool {
        processed_count == event_count || (self == Operator::Any && processed_count > 0)
    }
}

/// An event that succeeds once `evaluate(events, processed_count)` is true, and fails if one of `events` does.
///
/// Its value is a `ConditionValue` with those of the events, also of nested conditions, that have been processed.
#[pyclass(frozen, subclass, extends = Event, module = "imminent.process.events")]
#[derive(Default)]
pub struct Condition {
    evaluate: Slot,
    /// A tuple of events.
    events: Slot,
    processed_count: GilBound<Cell<usize>>,
}

impl EventState for Condition {
    fn as_event<'a, 'py>(instance: &'a Bound<'py, Self>) -> &'a Bound<'py, Event> {
        instance.as_super()
    }

    const RESET: Option<fn(&Bound<'_, Event>)> = Some(|event| {
        if let Some(condition) = find_base::<Condition>(event) {
            condition.get().__clear__(event.py());
            condition.get().processed_count.get(event.py()).set(0);
        }
    });
}

pub fn add_class(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Condition>()
}

/// Returns `first & second` or `first | second`.
pub fn combine<'py>(
    first: &Bound<'py, Event>,
    second: &Bound<'py, Event>,
    operator: Operator,
) -> BoxedResult<Bound<'py, PyAny>> {
    let (py, env) = (first.py(), get_environment(first)?);
    let (evaluate, events) = (operator.get_function(py)?, (first, second).into_pyobject(py)?);
    CONDITION.create(py, (&env, evaluate, &events), |condition| {
        Condition::__init__(condition, &env, evaluate, &events)
    })
}

/// Returns an `AllOf` or an `AnyOf`.
pub fn create_condition<'py>(
    env: &Bound<'py, Environment>,
    events: &Bound<'py, PyAny>,
    operator: Operator,
) -> BoxedResult<Bound<'py, PyAny>> {
    let (py, class) = (env.py(), if operator == Operator::All { &ALL_OF } else { &ANY_OF });
    class.create(py, (env, events), |condition| {
        Condition::__init__(condition, env, operator.get_function(py)?, events)
    })
}

/// Counts `event` as processed, and triggers the condition if that decides it.
pub fn check<'py>(condition: &Bound<'py, Condition>, event: &Bound<'py, Event>) -> BoxedResult<()> {
    let (py, state, flags) = (event.py(), condition.get(), event.get().flags.get(event.py()));
    if condition.as_super().get().triggered(py) {
        return Ok(());
    }
    let count = state.processed_count.get(py).get() + 1;
    state.processed_count.get(py).set(count);
    if flags.is_failed.get() {
        flags.is_defused.set(true);
        return trigger(condition.as_super(), Event::value(event)?, true);
    }
    let (evaluate, events) = (state.get_evaluate(py)?, state.get_events(py)?);
    let is_satisfied = if evaluate.is(Operator::Any.get_function(py)?) {
        Operator::Any.is_satisfied(events.len(), count)
    } else if evaluate.is(Operator::All.get_function(py)?) {
        Operator::All.is_satisfied(events.len(), count)
    } else {
        evaluate.call1((events, count))?.is_truthy()?
    };
    if is_satisfied { trigger(condition.as_super(), py.None().into_bound(py), false) } else { Ok(()) }
}

/// Detaches a condition and its nested conditions from their events, and collects the events that have been processed.
pub fn build_value(root: &Bound<'_, Condition>) -> BoxedResult<()> {
    let (py, mut processed) = (root.py(), SmallVec::<_, 4>::new());
    // Conditions can be nested to any depth, so the traversal keeps its own stack.
    let (mut condition, mut events, mut index) = (root.clone(), root.get().get_events(py)?, 0);
    let mut ancestors = Vec::new();
    loop {
        let Some(event) = events.as_slice().get(index) else {
            let Some(parent) = ancestors.pop() else { break };
            (condition, events, index) = parent;
            continue;
        };
        let event = cast::<Event>(event)?;
        index += 1;
        remove_callback(event, Action::Check, &condition)?;
        if let Some(nested) = find_base::<Condition>(event).cloned() {
            let nested_events = nested.get().get_events(py)?;
            ancestors.push((condition, events, index));
            (condition, events, index) = (nested, nested_events, 0);
        } else if event.get().processed(py) {
            processed.push(event.clone());
        }
    }
    let state = root.as_super().get();
    if !state.flags.get(py).is_failed.get() {
        state.value.set(ConditionValue::create(py, &processed)?);
    }
    Ok(())
}

#[pymethods]
impl Condition {
    #[new]
    #[pyo3(signature = (*_arguments, **_keywords), text_signature = "(env, evaluate, events)")]
    fn new(
        _arguments: &Bound<'_, PyTuple>,
        _keywords: Option<&Bound<'_, PyDict>>,
    ) -> PyClassInitializer<Self> {
        PyClassInitializer::from(Event::default()).add_subclass(Condition::default())
    }

    fn __init__<'py>(
        this: &Bound<'py, Self>,
        env: &Bound<'py, Environment>,
        evaluate: &Bound<'py, PyAny>,
        events: &Bound<'py, PyAny>,
    ) -> BoxedResult<()> {
        let (py, state) = (this.py(), this.as_super().get());
        let events = match (find_exact::<PyTuple>(events), find_exact::<PyList>(events)) {
            (Some(events), _) => events.clone(),
            (_, Some(events)) => events.to_tuple(),
            _ => py.get_type::<PyTuple>().call1((events,))?.cast_into()?,
        };
        // Otherwise a condition could contain itself.
        if !this.get().events.is_empty(py) {
            return Err(PyValueError::new_err("a condition can be initialized only once").into());
        }
        for event in events.as_slice() {
            if find_base::<Condition>(event).is_some_and(|nested| nested.get().events.is_empty(py)) {
                return Err(PyValueError::new_err("a nested condition must be initialized first").into());
            } else if !cast::<Event>(event)?.get().env.holds(env) {
                return Err(PyValueError::new_err(
                    "It is not allowed to mix events from different environments",
                )
                .into());
            }
        }
        this.get().events.set(events.clone());
        this.get().evaluate.set(evaluate.clone());
        state.env.set(env.clone());
        if events.is_empty() {
            return trigger(this.as_super(), ConditionValue::create(py, &[])?.into_any(), false);
        }
        state.flags.get(py).own_action.set(Action::BuildValue);
        events.as_slice().iter().try_for_each(|event| {
            let event = cast::<Event>(event)?;
            if event.get().processed(py) {
                check(this, event)
            } else {
                add_callback(event, Action::Check, this)
            }
        })
    }

    /// Return whether all of `events` have been processed.
    #[staticmethod]
    fn all_events(events: &Bound<'_, PyAny>, count: usize) -> PyResult<bool> {
        Ok(Operator::All.is_satisfied(events.len()?, count))
    }

    /// Return whether any of `events` has been processed, or there are none.
    #[staticmethod]
    fn any_events(events: &Bound<'_, PyAny>, count: usize) -> PyResult<bool> {
        Ok(Operator::Any.is_satisfied(events.len()?, count))
    }

    #[getter(_events)]
    #[inline(always)]
    fn get_events<'py>(&self, py: Python<'py>) -> BoxedResult<Bound<'py, PyTuple>> {
        Ok(self.events.require(py, "_events")?.cast_into()?)
    }

    #[getter(_evaluate)]
    fn get_evaluate<'py>(&self, py: Python<'py>) -> BoxedResult<Bound<'py, PyAny>> {
        self.evaluate.require(py, "_evaluate")
    }

    #[pyo3(name = "_desc")]
    fn describe(this: &Bound<'_, Self>) -> PyResult<String> {
        let (py, state) = (this.py(), this.get());
        let name = state.get_evaluate(py)?.getattr(intern!(py, "__name__"))?.str()?;
        Ok(format!("{}({name}, {})", this.get_type().name()?, state.get_events(py)?.repr()?))
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        Slot::visit_all([&self.evaluate, &self.events], &visit)
    }

    #[inline(always)]
    fn __clear__(&self, py: Python<'_>) {
        Slot::clear_all([&self.evaluate, &self.events], py);
    }
}
