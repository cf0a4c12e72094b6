//! Creates events without calling a constructor.

#![expect(unsafe_code, reason = "this module wraps CPython's C interface")]

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::pyclass::boolean_struct::True;
use pyo3::types::PyType;
use pyo3::{PyClass, ffi};

use crate::cpython::BoxedResult;

/// A frozen class whose default value, and that of each base class, consists of zero bytes.
///
/// # Safety
/// Each field must be a `Slot`, or a cell of a type in which zero is valid.
pub unsafe trait Zeroed: PyClass<Frozen = True> {}

// SAFETY: The fields are slots, flags, counters, times, optional references, and `repr(u8)` enums whose first variant is 0.
unsafe impl Zeroed for super::event::Event {}
// SAFETY: As above.
unsafe impl Zeroed for super::generator::Process {}
// SAFETY: As above.
unsafe impl Zeroed for super::condition::Condition {}
// SAFETY: As above.
unsafe impl Zeroed for super::condition_value::ConditionValue {}
// SAFETY: As above.
unsafe impl Zeroed for super::resources::ResourceEvent {}

/// Creates an instance of `class` in its default state, without calling `__new__` or `__init__`.
#[inline(always)]
pub fn allocate<'py, T: Zeroed>(class: &Subclass<T>, py: Python<'py>) -> BoxedResult<Bound<'py, T>> {
    // SAFETY: The class has the layout of `T`, which `PyType_GenericAlloc` fills with zeros. PyO3 adds only the
    // pointers to the dictionary and the weak references, which are null at first.
    unsafe {
        let object = ffi::PyType_GenericAlloc(class.0.as_ptr().cast(), 0);
        Ok(Bound::from_owned_ptr_or_err(py, object)?.cast_into_unchecked())
    }
}

/// A class that is known to derive from `T`. Python cannot change the layout of a class.
pub struct Subclass<T>(Py<PyType>, std::marker::PhantomData<fn() -> T>);

impl<T: PyClass> Subclass<T> {
    /// # Errors
    /// Raises `TypeError` if `class` does not derive from `T`.
    pub fn new(class: Bound<'_, PyType>) -> PyResult<Self> {
        let base = T::type_object(class.py());
        // SAFETY: Both pointers are those of live classes. Unlike `issubclass`, this cannot be overridden.
        if unsafe { ffi::PyType_IsSubtype(class.as_type_ptr(), base.as_type_ptr()) } == 0 {
            return Err(PyTypeError::new_err(format!("{class} must derive from {base}")));
        }
        Ok(Subclass(class.unbind(), std::marker::PhantomData))
    }

    /// Returns `object` if this is its class.
    #[inline(always)]
    pub fn downcast<'py>(&self, object: Bound<'py, PyAny>) -> Option<Bound<'py, T>> {
        // SAFETY: The class derives from `T`.
        (object.get_type_ptr() == self.0.as_ptr().cast()).then(|| unsafe { object.cast_into_unchecked() })
    }

    #[inline(always)]
    pub fn bind<'a, 'py>(&'a self, py: Python<'py>) -> &'a Bound<'py, PyType> {
        self.0.bind(py)
    }
}
