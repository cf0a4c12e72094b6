//! The classes of which the engine creates instances.

use std::cell::Cell;

use pyo3::call::PyCallArgs;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyType;

use super::allocation::{Subclass, Zeroed, allocate};
use super::event::Event;
use crate::cpython::{
    BoxedResult, ClassVersion, GilBound, Slot, has_dictionary, has_weak_reference, is_unique,
};

pyo3::import_exception!(imminent.process.core, EmptySchedule);
pyo3::import_exception!(imminent.process.core, StopSimulation);

/// Returns the class `Interrupt`.
pub fn get_interrupt_class(py: Python<'_>) -> PyResult<&Bound<'_, PyType>> {
    static CLASS: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    CLASS.import(py, "imminent.process.exceptions", "Interrupt")
}

/// The maximum number of unused instances that a class keeps.
const MAX_SPARE_COUNT: usize = 64;

/// The state of a kind of event.
pub trait EventState: Zeroed {
    /// Returns the base class's part of `instance`.
    fn as_event<'a, 'py>(instance: &'a Bound<'py, Self>) -> &'a Bound<'py, Event>;

    /// Restores the default state of an instance, except in the part of the base class `Event`.
    const RESET: Option<fn(&Bound<'_, Event>)>;
}

/// The unused instances of one class, whose reuse is faster than a deallocation and an allocation.
pub struct Pool {
    /// The latest version of the class in which `__init__` was the package's own, and which had no `__del__`.
    original_version: ClassVersion,
    /// Whether the class has no `__slots__`, which `recycle` would not clear.
    is_enabled: GilBound<Cell<bool>>,
    /// A stack.
    spare: [Slot; MAX_SPARE_COUNT],
    spare_count: GilBound<Cell<usize>>,
    reset: Option<fn(&Bound<'_, Event>)>,
}

impl Pool {
    #[inline(always)]
    fn pop<'py>(&self, py: Python<'py>) -> Option<Bound<'py, PyAny>> {
        let index = self.spare_count.get(py).get().wrapping_sub(1);
        let slot = self.spare.get(index)?;
        self.spare_count.get(py).set(index);
        slot.take(py)
    }

    #[inline(always)]
    fn push(&self, event: Bound<'_, Event>) {
        let count = self.spare_count.get(event.py());
        if let Some(slot) = self.spare.get(count.get()) {
            count.update(|count| count + 1);
            slot.set(event);
        }
    }
}

/// Drops `event`. If nothing else refers to it, its class may keep it as an unused instance.
#[inline(always)]
pub fn recycle(event: Bound<'_, Event>) {
    let py = event.py();
    if is_unique(&event)
        && let Some(pool) = event.get().flags.get(py).pool.get()
        && pool.original_version.has_instance(&event)
        && !has_dictionary(&event)
        && !has_weak_reference(&event)
    {
        if let Some(reset) = pool.reset {
            reset(&event);
        }
        event.get().reset(py);
        pool.push(event);
    }
}

/// An event class, whose constructor the engine bypasses unless a program has replaced its `__init__`.
pub struct EventClass<T> {
    module: &'static str,
    name: &'static str,
    class: PyOnceLock<Subclass<T>>,
    pool: Pool,
}

impl<T: EventState> EventClass<T> {
    pub const fn new(module: &'static str, name: &'static str) -> Self {
        let pool = Pool {
            original_version: ClassVersion::new(),
            is_enabled: GilBound::new(Cell::new(false)),
            spare: [const { Slot::new() }; MAX_SPARE_COUNT],
            spare_count: GilBound::new(Cell::new(0)),
            reset: T::RESET,
        };
        EventClass { module, name, class: PyOnceLock::new(), pool }
    }

    /// Returns an instance in its default state, or `None` if a program has replaced `__init__`.
    #[inline(always)]
    fn create_blank<'py>(&'static self, py: Python<'py>) -> BoxedResult<Option<Bound<'py, T>>> {
        if let Some(class) = self.class.get(py)
            && self.pool.original_version.is_current(class.bind(py))
            && let Some(instance) = self.pool.pop(py).and_then(|spare| class.downcast(spare))
        {
            return Ok(Some(instance));
        }
        self.allocate_blank(py)
    }

    /// Calls the class with `arguments`.
    #[cold]
    #[inline(never)]
    fn call<'py>(&self, py: Python<'py>, arguments: impl PyCallArgs<'py>) -> BoxedResult<Bound<'py, PyAny>> {
        Ok(self.get_class(py)?.bind(py).call1(arguments)?)
    }

    /// Creates an instance. `initialize` must have the effect of calling `__init__` with `arguments`.
    #[inline(always)]
    pub fn create<'py>(
        &'static self,
        py: Python<'py>,
        arguments: impl PyCallArgs<'py>,
        initialize: impl FnOnce(&Bound<'py, T>) -> BoxedResult<()>,
    ) -> BoxedResult<Bound<'py, PyAny>> {
        let Some(instance) = self.create_blank(py)? else { return self.call(py, arguments) };
        initialize(&instance)?;
        Ok(instance.into_any())
    }

    #[inline(always)]
    fn get_class(&self, py: Python<'_>) -> BoxedResult<&Subclass<T>> {
        let import = || Subclass::new(py.import(self.module)?.getattr(self.name)?.cast_into()?);
        Ok(self.class.get_or_try_init(py, import)?)
    }

    /// Has the effect of [`create_blank`](Self::create_blank) if the class has changed or has no unused instance.
    #[inline(never)]
    fn allocate_blank<'py>(&'static self, py: Python<'py>) -> BoxedResult<Option<Bound<'py, T>>> {
        let class = self.get_class(py)?;
        if !self.pool.original_version.is_current(class.bind(py)) && self.is_patched(class.bind(py))? {
            return Ok(None);
        }
        if let Some(instance) = self.pool.pop(py).and_then(|spare| class.downcast(spare)) {
            return Ok(Some(instance));
        }
        let instance = allocate(class, py)?;
        let pool = self.pool.is_enabled.get(py).get().then_some(&self.pool);
        T::as_event(&instance).get().flags.get(py).pool.set(pool);
        Ok(Some(instance))
    }

    #[cold]
    fn is_patched(&self, class: &Bound<'_, PyType>) -> PyResult<bool> {
        let py = class.py();
        let initializer = class.getattr(intern!(py, "__init__"))?;
        // `functools.wraps` copies `__module__`, but not `__globals__`. Only a native method has `__objclass__`.
        let is_original = match initializer.getattr_opt(intern!(py, "__globals__"))? {
            Some(globals) => globals
                .get_item("__name__")
                .is_ok_and(|name| name.to_string().starts_with("imminent.process")),
            None => initializer.hasattr(intern!(py, "__objclass__"))?,
        };
        if is_original && !class.hasattr(intern!(py, "__del__"))? {
            let size = intern!(py, "__basicsize__");
            let has_no_slots = class.getattr(size)?.eq(T::type_object(py).getattr(size)?)?;
            self.pool.is_enabled.get(py).set(self.pool.original_version.record(class) && has_no_slots);
        }
        Ok(!is_original)
    }
}
