//! The uses of CPython's object layout, which avoid a call for each attribute and a lock for each field.
//!
//! They rely on the global interpreter lock, which the extension module requires with `gil_used = true`.

#![expect(unsafe_code, reason = "this module wraps CPython's C interface")]

mod attachment;
mod boxed_error;
mod getter;
mod instance;
mod integer;
mod list;
mod method;
mod objects;
mod reuse;
mod shortcut;

use std::cell::{Cell, RefCell, UnsafeCell};
use std::ffi::CStr;

use pyo3::exceptions::PyAttributeError;
use pyo3::prelude::*;
use pyo3::pyclass::boolean_struct::True;
use pyo3::{PyClass, PyTraverseError, PyVisit, ffi};

pub use attachment::{Attachment, attach, detach, forget_attachment, keep_attached};
pub use boxed_error::{BoxedError, BoxedResult};
pub use getter::GetterSite;
pub use integer::{detect_integer_layout, read_digit};
pub use list::{append_list_item, find_list_item, get_list_item, pop_list_item};
pub use method::{CachedMethod, CallSite};
pub use objects::*;
pub use reuse::SingletonTuple;
pub(crate) use shortcut::install_shortcut;
pub use shortcut::{
    Shortcut, install_attribute_shortcut, install_method_shortcut, install_nullary_shortcut,
    install_unary_shortcut,
};

/// A value that only the thread that holds the interpreter lock can reach.
#[derive(Default)]
pub struct GilBound<T>(T);

// SAFETY: Each access needs proof of the lock, and a reference to a `T` that is not `Sync` cannot be passed into
// `Python::detach`. So accesses never overlap, and the lock orders them.
unsafe impl<T: Send> Sync for GilBound<T> {}

impl<T> GilBound<T> {
    pub const fn new(value: T) -> Self {
        GilBound(value)
    }

    #[inline(always)]
    pub fn get<'a>(&'a self, _: Python<'a>) -> &'a T {
        &self.0
    }

    /// Returns the value during a traversal, for which the garbage collector holds the lock.
    pub fn get_for_traversal<'a>(&'a self, _: &'a PyVisit<'_>) -> &'a T {
        &self.0
    }
}

/// A mutable reference to a Python object, or to nothing. It has the layout of an attribute in `__slots__`.
///
/// It must be a field of a Python object, so that it is dropped under the interpreter lock.
#[derive(Default)]
#[repr(transparent)]
pub struct Slot(UnsafeCell<Option<Py<PyAny>>>);

// SAFETY: As for `GilBound`. No reference to the content lives while other Python code runs.
unsafe impl Sync for Slot {}

impl Slot {
    pub const fn new() -> Slot {
        Slot(UnsafeCell::new(None))
    }

    #[inline(always)]
    pub fn get<'py>(&self, py: Python<'py>) -> Option<Bound<'py, PyAny>> {
        // SAFETY: `py` proves the lock, and incrementing a reference count runs no code.
        unsafe { &*self.0.get() }.as_ref().map(|object| object.bind_borrowed(py).to_owned())
    }

    /// Returns the object, or raises `AttributeError` if the attribute `name` has not been initialized.
    #[inline(always)]
    pub fn require<'py>(&self, py: Python<'py>, name: &'static str) -> BoxedResult<Bound<'py, PyAny>> {
        #[cold]
        #[inline(never)]
        fn create_error(name: &str) -> BoxedError {
            let message = format!("the object has no attribute '{name}'; call `super().__init__`");
            PyAttributeError::new_err(message).into()
        }
        self.get(py).ok_or_else(|| create_error(name))
    }

    /// Returns the object as [`require`](Self::require) does, or raises `TypeError` unless it is a `T`.
    #[inline(always)]
    pub fn require_as<'py, T: PyClass>(
        &self,
        py: Python<'py>,
        name: &'static str,
    ) -> BoxedResult<Bound<'py, T>> {
        cast_into(self.require(py, name)?)
    }

    #[inline(always)]
    pub fn is_empty(&self, _: Python<'_>) -> bool {
        // SAFETY: The argument proves the lock.
        unsafe { &*self.0.get() }.is_none()
    }

    #[inline(always)]
    pub fn holds<T>(&self, object: &Bound<'_, T>) -> bool {
        // SAFETY: `object` proves the lock.
        unsafe { &*self.0.get() }.as_ref().is_some_and(|own| own.as_ptr() == object.as_ptr())
    }

    #[inline(always)]
    fn replace<'py>(&self, py: Python<'py>, object: Option<Py<PyAny>>) -> Option<Bound<'py, PyAny>> {
        // SAFETY: `py` proves the lock, and the previous object is dropped only after the write.
        unsafe { self.0.get().replace(object) }.map(|previous| previous.into_bound(py))
    }

    #[inline(always)]
    pub fn set<T>(&self, object: Bound<'_, T>) {
        if let Some(previous) = self.replace(object.py(), Some(object.into_any().unbind())) {
            drop(previous);
        }
    }

    #[inline(always)]
    pub fn take<'py>(&self, py: Python<'py>) -> Option<Bound<'py, PyAny>> {
        self.replace(py, None)
    }

    #[inline(always)]
    pub fn clear(&self, py: Python<'_>) {
        if let Some(previous) = self.take(py) {
            drop(previous);
        }
    }

    /// Exchanges the objects of two slots.
    #[inline(always)]
    pub fn swap(&self, other: &Slot, _: Python<'_>) {
        // SAFETY: The argument proves the lock, and no code runs meanwhile.
        unsafe { std::ptr::swap(self.0.get(), other.0.get()) }
    }

    /// Shows the objects of `slots` to the garbage collector.
    pub fn visit_all<const N: usize>(slots: [&Slot; N], visit: &PyVisit<'_>) -> Result<(), PyTraverseError> {
        // SAFETY: The collector holds the lock, and runs no Python code during a traversal.
        slots.into_iter().try_for_each(|slot| visit.call(unsafe { &*slot.0.get() }))
    }

    #[inline(always)]
    pub fn clear_all<const N: usize>(slots: [&Slot; N], py: Python<'_>) {
        for slot in slots {
            if !slot.is_empty(py) {
                slot.clear(py);
            }
        }
    }
}

impl Drop for Slot {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(object) = self.0.get_mut().take() {
            // SAFETY: A slot is dropped with its Python object, under the lock.
            let object = object.into_bound(unsafe { Python::assume_attached() });
            if is_unique(&object) {
                deallocate_with_bounded_depth(object);
            }
        }
    }
}

/// Drops the last reference to an object. A long chain of events would otherwise overflow the stack.
fn deallocate_with_bounded_depth(object: Bound<'_, PyAny>) {
    const MAX_DEPTH: u32 = 32;
    static DEPTH: GilBound<Cell<u32>> = GilBound::new(Cell::new(0));
    static DEFERRED: GilBound<RefCell<Vec<Py<PyAny>>>> = GilBound::new(RefCell::new(Vec::new()));
    let py = object.py();
    let (depth, deferred) = (DEPTH.get(py), DEFERRED.get(py));
    if depth.get() >= MAX_DEPTH {
        return deferred.borrow_mut().push(object.unbind());
    }
    depth.update(|depth| depth + 1);
    drop(object);
    while depth.get() == 1 {
        let Some(next) = deferred.borrow_mut().pop() else { break };
        next.drop_ref(py);
    }
    depth.update(|depth| depth - 1);
}

/// Whether Python code can assign to an attribute.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    ReadOnly,
    Writable,
}

/// Makes `slot`, which is a field of `sample`, an attribute of every `T`. The interpreter reads it without a call.
///
/// # Panics
/// Panics if `slot` is not part of `sample`.
pub fn expose_slot<T: PyClass<Frozen = True> + Sync>(
    sample: &Bound<'_, T>,
    slot: &Slot,
    (name, documentation): (&'static CStr, &'static CStr),
    access: Access,
) -> PyResult<()> {
    let (address, start) = (std::ptr::from_ref(slot).addr(), std::ptr::from_ref(sample.get()).addr());
    assert!((start..start + size_of::<T>()).contains(&address));
    let definition = Box::leak(Box::new(ffi::PyMemberDef {
        name: name.as_ptr(),
        type_code: ffi::Py_T_OBJECT_EX,
        offset: (address - sample.as_ptr().addr()) as isize,
        flags: if access == Access::ReadOnly { ffi::Py_READONLY } else { 0 },
        doc: documentation.as_ptr(),
    }));
    let (py, class) = (sample.py(), T::type_object(sample.py()));
    // SAFETY: The definition lives forever. Every instance of `class` has a nullable strong reference at that offset,
    // and a `Slot` makes no assumption about its content.
    let descriptor =
        unsafe { Bound::from_owned_ptr_or_err(py, ffi::PyDescr_NewMember(class.as_type_ptr(), definition)) };
    class.setattr(name.to_string_lossy(), descriptor?)
}
