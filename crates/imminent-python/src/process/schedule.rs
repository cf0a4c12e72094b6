//! The clock of an environment, and its scheduled events.
//!
//! While each time is a `float` or a small `int`, the events are in a queue whose comparisons run no Python code. The
//! first other time moves them to a queue for any type. About half of all events are scheduled for the current time,
//! and bypass that first queue.

use std::cell::{Cell, RefCell, RefMut};
use std::collections::VecDeque;

use imminent::process::generic::EventQueue;
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use pyo3::{PyTraverseError, PyVisit};

use super::event::Event;
use super::instant::{Instant, NativeInstant, NumberKind, check_comparisons, extract_native};
use crate::cpython::{BoxedResult, GilBound, Slot};

/// The value and the kind of the current time.
type Clock = (f64, NumberKind);
type GeneralQueue = EventQueue<Instant, Py<Event>>;
/// A time, a priority, a serial number and an event.
type QueueItem<'py> = (Bound<'py, PyAny>, i32, u64, Bound<'py, Event>);

/// A delay, with its value if [`extract_native`] finds one.
#[derive(Clone, Copy)]
pub struct Delay<'a, 'py> {
    pub object: &'a Bound<'py, PyAny>,
    pub native: Option<(f64, NumberKind)>,
}

impl<'a, 'py> Delay<'a, 'py> {
    #[inline(always)]
    pub fn new(object: &'a Bound<'py, PyAny>) -> Self {
        Delay { object, native: extract_native(object) }
    }
}

#[derive(Default)]
pub struct Schedule {
    pub now: Slot,
    state: GilBound<State>,
}

#[derive(Default)]
struct State {
    clock: Cell<Clock>,
    /// If it is set, `native_queue` is empty. Otherwise `general_queue` is, and `clock` is that of a `NativeInstant`.
    is_general: Cell<bool>,
    /// No Python code runs while it is borrowed.
    native_queue: RefCell<NativeQueue>,
    general_queue: RefCell<GeneralQueue>,
}

#[derive(Default)]
struct NativeQueue {
    /// The events at the clock's value and kind, for the priorities 0 and 1. Each was scheduled after the events of
    /// `sorted` that have the same value and priority.
    current: [VecDeque<Py<Event>>; 2],
    sorted: EventQueue<NativeInstant, Py<Event>>,
}

impl NativeQueue {
    #[inline(always)]
    fn push(&mut self, clock: Clock, time: NativeInstant, event: Py<Event>) {
        if time.value != clock.0 {
            self.sorted.push_unordered(time, event);
        } else if time.get_kind() == clock.1
            && let Some(events) = self.current.get_mut(time.get_priority() as usize)
        {
            events.push_back(event);
        } else {
            self.sort_current(clock);
            self.push_sorted(time, event);
        }
    }

    #[inline(never)]
    fn push_sorted(&mut self, time: NativeInstant, event: Py<Event>) {
        self.sorted.push(time, event);
    }

    /// Returns the index of the queue in `current` that has the next event, unless `sorted` has that.
    #[inline(always)]
    fn find_current(&self, clock: Clock) -> Option<usize> {
        let priority = self.current.iter().position(|events| !events.is_empty())?;
        let time = NativeInstant::new(clock, priority as i32);
        self.sorted.peek().is_none_or(|(first, _)| time < *first).then_some(priority)
    }

    /// Moves the events of `current` to `sorted`, as is necessary before the clock changes.
    #[cold]
    #[inline(never)]
    fn sort_current(&mut self, clock: Clock) {
        for priority in 0..self.current.len() {
            while let Some(event) = self.current[priority].pop_front() {
                self.push_sorted(NativeInstant::new(clock, priority as i32), event);
            }
        }
    }
}

impl State {
    /// Returns the native queue, with all its events in `sorted`.
    fn borrow_sorted_queue(&self) -> RefMut<'_, EventQueue<NativeInstant, Py<Event>>> {
        RefMut::map(self.native_queue.borrow_mut(), |queue| {
            queue.sort_current(self.clock.get());
            &mut queue.sorted
        })
    }

    fn borrow_general_queue(&self) -> BoxedResult<RefMut<'_, GeneralQueue>> {
        let message = "the environment was used while it compared two times";
        Ok(self.general_queue.try_borrow_mut().map_err(|_| PyRuntimeError::new_err(message))?)
    }

    /// Moves the events to the general queue, in their order.
    fn generalize(&self) -> BoxedResult<()> {
        if !self.is_general.get() {
            let (mut queue, mut events) =
                (self.borrow_general_queue()?, std::mem::take(&mut *self.borrow_sorted_queue()));
            while let Some((time, _, event)) = events.pop() {
                queue.push(time.into(), event);
            }
            self.is_general.set(true);
        }
        Ok(())
    }
}

impl Schedule {
    /// Returns the nearest float to the current time.
    #[inline(always)]
    pub fn get_time(&self, py: Python<'_>) -> f64 {
        self.state.get(py).clock.get().0
    }

    /// Changes the current time.
    pub fn set_time(&self, time: Bound<'_, PyAny>) -> BoxedResult<()> {
        let (state, Instant { value, kind, object, .. }) =
            (self.state.get(time.py()), Instant::from_object(&time, 0));
        if object.is_some() || value.is_nan() {
            state.generalize()?;
        }
        state.native_queue.borrow_mut().sort_current(state.clock.replace((value, kind)));
        self.now.set(time);
        Ok(())
    }

    /// Schedules `event` after `delay`, or else at the current time.
    #[inline(always)]
    pub fn insert<'py>(
        &self,
        event: &Bound<'py, Event>,
        priority: i32,
        delay: Option<Delay<'_, 'py>>,
    ) -> BoxedResult<()> {
        let state = self.state.get(event.py());
        let clock = state.clock.get();
        match delay {
            _ if state.is_general.get() => {}
            // This case of `push` needs no comparison.
            None if let 0 | 1 = priority => {
                state.native_queue.borrow_mut().current[priority as usize].push_back(event.clone().unbind());
                return Ok(());
            }
            _ => {
                let native_delay = delay.map_or(Some(Default::default()), |delay| delay.native);
                if let Some(time) =
                    native_delay.and_then(|delay| NativeInstant::from_sum(clock, delay, priority))
                {
                    state.native_queue.borrow_mut().push(clock, time, event.clone().unbind());
                    return Ok(());
                }
            }
        }
        self.insert_general(event, priority, delay.map(|delay| delay.object))
    }

    #[cold]
    #[inline(never)]
    fn insert_general<'py>(
        &self,
        event: &Bound<'py, Event>,
        priority: i32,
        delay: Option<&Bound<'py, PyAny>>,
    ) -> BoxedResult<()> {
        let (state, native_delay) =
            (self.state.get(event.py()), delay.map_or(Some(Default::default()), extract_native));
        let clock = Some(state.clock.get())
            .filter(|(_, kind)| matches!(kind, NumberKind::Integer | NumberKind::Float));
        let time = match clock
            .zip(native_delay)
            .and_then(|(clock, delay)| NativeInstant::from_sum(clock, delay, priority))
        {
            Some(time) => time.into(),
            None => {
                let now = self.now.require(event.py(), "now")?;
                Instant::from_object(&delay.map_or_else(|| now.add(0), |delay| now.add(delay))?, priority)
            }
        };
        if time.value.is_nan() && time.kind != NumberKind::Object {
            return Err(PyValueError::new_err("the time of an event must be a number, but it is NaN").into());
        }
        state.generalize()?;
        match delay {
            None => _ = state.borrow_general_queue()?.push(time, event.clone().unbind()),
            Some(_) => state.borrow_general_queue()?.push_unordered(time, event.clone().unbind()),
        }
        Ok(check_comparisons()?)
    }

    /// Removes the next event, and advances the clock to its time.
    #[inline(always)]
    pub fn pop<'py>(&self, py: Python<'py>) -> BoxedResult<Option<Bound<'py, Event>>> {
        let state = self.state.get(py);
        let (mut queue, clock) = (state.native_queue.borrow_mut(), state.clock.get());
        if let Some(priority) = queue.find_current(clock) {
            return Ok(queue.current[priority].pop_front().map(|event| event.into_bound(py)));
        }
        let Some((time, _, event)) = queue.sorted.pop() else {
            drop(queue);
            return self.pop_general(py);
        };
        let (event, value, kind) = (event.into_bound(py), time.value, time.get_kind());
        if clock.0.to_bits() != value.to_bits() || clock.1 != kind {
            if queue.current.iter().any(|events| !events.is_empty()) {
                queue.sort_current(clock);
            }
            drop(queue);
            state.clock.set((value, kind));
            match kind {
                NumberKind::Float => self.now.set_float(py, value),
                _ => self.now.set_integer(py, value as i64),
            }
        }
        Ok(Some(event))
    }

    #[cold]
    #[inline(never)]
    fn pop_general<'py>(&self, py: Python<'py>) -> BoxedResult<Option<Bound<'py, Event>>> {
        let state = self.state.get(py);
        let Some((time, _, event)) = state.borrow_general_queue()?.pop() else { return Ok(None) };
        let event = event.into_bound(py);
        let clock = (time.value, time.kind);
        if state.clock.replace(clock) != clock || time.object.is_some() {
            self.now.set(time.to_object(py));
        }
        check_comparisons()?;
        Ok(Some(event))
    }

    /// Returns the time of the next event.
    pub fn peek<'py>(&self, py: Python<'py>) -> BoxedResult<Option<Bound<'py, PyAny>>> {
        let state = self.state.get(py);
        let (queue, clock) = (state.native_queue.borrow(), state.clock.get());
        let current_time = queue.find_current(clock).map(|_| NativeInstant::new(clock, 0));
        let native_time = current_time.or(queue.sorted.peek().map(|(&time, _)| time));
        drop(queue);
        match native_time {
            Some(time) => Ok(Some(Instant::from(time).to_object(py))),
            None => Ok(state.borrow_general_queue()?.peek().map(|(time, _)| time.to_object(py))),
        }
    }

    /// Returns the events in no specified order.
    pub fn list_events<'py>(&self, py: Python<'py>) -> BoxedResult<Vec<QueueItem<'py>>> {
        let state = self.state.get(py);
        let convert = |time: &Instant, sequence: u64, event: &Py<Event>| {
            (time.to_object(py), time.priority, sequence - 1, event.bind(py).clone())
        };
        let (native_queue, general_queue) = (state.borrow_sorted_queue(), state.borrow_general_queue()?);
        let events =
            native_queue.iter().map(|(&time, sequence, event)| convert(&time.into(), sequence, event));
        let others = general_queue.iter().map(|(time, sequence, event)| convert(time, sequence, event));
        Ok(events.chain(others).collect())
    }

    /// Removes all events.
    pub fn clear(&self, py: Python<'_>) -> BoxedResult<()> {
        let state = self.state.get(py);
        let general_events = std::mem::take(&mut *state.borrow_general_queue()?);
        // The events are dropped after the borrows have ended, since a finalizer may run any code.
        drop((general_events, state.native_queue.take()));
        Ok(())
    }

    /// Shows the time and the events to the garbage collector.
    pub fn traverse(&self, visit: &PyVisit<'_>) -> Result<(), PyTraverseError> {
        let state = self.state.get_for_traversal(visit);
        // While a queue is borrowed, its events count as reachable from outside, which is true.
        if let Ok(queue) = state.native_queue.try_borrow() {
            queue.current.iter().flatten().try_for_each(|event| visit.call(event))?;
            queue.sorted.iter().try_for_each(|(_, _, event)| visit.call(event))?;
        }
        if let Ok(queue) = state.general_queue.try_borrow() {
            queue
                .iter()
                .try_for_each(|(time, _, event)| visit.call(event).and_then(|()| visit.call(&time.object)))?;
        }
        Slot::visit_all([&self.now], visit)
    }
}
