//! Overwrites floats and tuples to which nothing else refers, as `zip` does, to save an allocation for each event.

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyTuple};

use super::{BoxedResult, Slot};

impl Slot {
    /// Returns the object if it has this class, and the slot is its only owner.
    #[inline(always)]
    pub(super) fn find_unique(
        &self,
        _: Python<'_>,
        class: *const ffi::PyTypeObject,
    ) -> Option<*mut ffi::PyObject> {
        // SAFETY: The argument proves the lock, and the slot keeps its object alive.
        unsafe {
            let object = (*self.0.get()).as_ref()?.as_ptr();
            (ffi::Py_REFCNT(object) == 1 && std::ptr::eq(ffi::Py_TYPE(object), class)).then_some(object)
        }
    }

    /// Stores a `float`.
    #[inline(always)]
    pub fn set_float(&self, py: Python<'_>, value: f64) {
        match self.find_unique(py, &raw const ffi::PyFloat_Type) {
            // SAFETY: It is a float that no other code can observe.
            Some(float) => unsafe { (*float.cast::<ffi::PyFloatObject>()).ob_fval = value },
            None => self.set(PyFloat::new(py, value)),
        }
    }
}

/// A tuple of one item, which is reused unless a program keeps it.
#[derive(Default)]
pub struct SingletonTuple(pub Slot);

impl SingletonTuple {
    /// Makes the tuple `(item,)`.
    #[inline(always)]
    pub fn set(&self, item: Bound<'_, PyAny>) -> BoxedResult<()> {
        match self.find_item(item.py()) {
            Some(_) => drop(self.replace_item(item)),
            None => self.allocate(item)?,
        }
        Ok(())
    }

    /// Makes the tuple `(value,)`. The float is reused too.
    #[inline(always)]
    pub fn set_float(&self, py: Python<'_>, value: f64) -> BoxedResult<()> {
        // SAFETY: The tuple keeps the item alive. If that has no other owner, no other code can observe it.
        unsafe {
            if let Some((tuple, position)) = self.find_item(py)
                && ffi::Py_REFCNT(*position) == 1
                && ffi::PyFloat_CheckExact(*position) != 0
            {
                forget_hash(tuple);
                (*position.read().cast::<ffi::PyFloatObject>()).ob_fval = value;
                return Ok(());
            }
        }
        self.set(PyFloat::new(py, value).into_any())
    }

    /// Drops the reference to the item, unless that is a float, which has no finalizer and no references.
    #[inline(always)]
    pub fn release_item(&self, py: Python<'_>) {
        match self.find_item(py) {
            // SAFETY: The tuple keeps the item alive.
            Some((_, position)) if unsafe { ffi::PyFloat_CheckExact(*position) } != 0 => {}
            Some(_) => drop(self.replace_item(py.None().into_bound(py))),
            None => self.0.clear(py),
        }
    }

    #[cold]
    #[inline(never)]
    fn allocate(&self, item: Bound<'_, PyAny>) -> BoxedResult<()> {
        self.0.set(PyTuple::new(item.py(), [item])?);
        Ok(())
    }

    /// Returns the tuple and the position of its item, if it has one item and no other owner.
    #[inline(always)]
    fn find_item(&self, py: Python<'_>) -> Option<(*mut ffi::PyTupleObject, *mut *mut ffi::PyObject)> {
        let tuple = self.0.find_unique(py, &raw const ffi::PyTuple_Type)?.cast::<ffi::PyTupleObject>();
        // SAFETY: It is a live tuple.
        unsafe { ((*tuple).ob_base.ob_size == 1).then(|| (tuple, (&raw mut (*tuple).ob_item).cast())) }
    }

    /// Returns the previous item, or `None` if the tuple cannot be reused.
    #[inline(always)]
    fn replace_item<'py>(&self, item: Bound<'py, PyAny>) -> Option<Bound<'py, PyAny>> {
        let (py, (tuple, position)) = (item.py(), self.find_item(item.py())?);
        // SAFETY: It is a tuple of one item that no other code can observe, and no code runs until it is consistent.
        unsafe {
            forget_hash(tuple);
            // The garbage collector stops tracking a tuple whose item cannot be part of a cycle.
            let needs_tracking =
                ffi::PyType_IS_GC(item.get_type_ptr()) != 0 && ffi::PyObject_GC_IsTracked(tuple.cast()) == 0;
            let previous = position.replace(item.into_ptr());
            if needs_tracking {
                ffi::PyObject_GC_Track(tuple.cast());
            }
            Bound::from_owned_ptr_or_opt(py, previous)
        }
    }
}

/// # Safety
/// `tuple` must be a live tuple.
#[inline(always)]
unsafe fn forget_hash(tuple: *mut ffi::PyTupleObject) {
    // From CPython 3.14 on, a tuple caches its hash in the word before its items.
    if std::mem::offset_of!(ffi::PyTupleObject, ob_item) > size_of::<ffi::PyVarObject>() {
        // SAFETY: The caller guarantees it.
        unsafe { (&raw mut (*tuple).ob_item).cast::<ffi::Py_hash_t>().sub(1).write(-1) };
    }
}
