//! Reads classes, instances and generators directly.

use std::cell::Cell;

use pyo3::prelude::*;
use pyo3::types::iterator::PySendResult;
use pyo3::types::{PyDict, PyType};
use pyo3::{CastIntoError, PyClass, PyTypeInfo, ffi};

use super::{BoxedError, BoxedResult, GilBound};

/// Returns the dictionary of `object`, unless it is empty.
#[inline(always)]
pub fn get_instance_dictionary<'py>(object: &Bound<'py, PyAny>) -> Option<Bound<'py, PyDict>> {
    // SAFETY: The dictionary is only borrowed while no Python code runs.
    unsafe { find_instance_dictionary(object).map(Borrowed::to_owned) }
}

/// Returns whether [`get_instance_dictionary`] finds one.
#[inline(always)]
pub fn has_instance_attributes(object: &Bound<'_, PyAny>) -> bool {
    // SAFETY: The result is not used.
    unsafe { find_instance_dictionary(object).is_some() }
}

/// # Safety
/// The result must not be used after Python code has run.
#[inline(always)]
unsafe fn find_instance_dictionary<'a, 'py>(
    object: &'a Bound<'py, PyAny>,
) -> Option<Borrowed<'a, 'py, PyDict>> {
    // SAFETY: A positive `tp_dictoffset` is the offset of a nullable reference to a dictionary.
    unsafe {
        let offset = Some((*object.get_type_ptr()).tp_dictoffset).filter(|&offset| offset > 0)?;
        let dictionary = object.as_ptr().byte_offset(offset).cast::<*mut ffi::PyObject>().read();
        let dictionary = Borrowed::from_ptr_or_opt(object.py(), dictionary)?.cast_unchecked::<PyDict>();
        (!dictionary.is_empty()).then_some(dictionary)
    }
}

/// Returns whether `object` is a method that an extension module defines.
pub fn is_native_method(object: &Bound<'_, PyAny>) -> bool {
    std::ptr::eq(object.get_type_ptr(), &raw const ffi::PyMethodDescr_Type)
}

/// Returns whether `object` is a generator of Python's own type.
#[inline(always)]
pub fn is_generator(object: &Bound<'_, PyAny>) -> bool {
    std::ptr::eq(object.get_type_ptr(), &raw const ffi::PyGen_Type)
}

/// Has the effect of `generator.send(value)`, or returns `None` unless `generator` has Python's own type.
#[inline(always)]
pub fn send_to_generator<'py>(
    generator: &Bound<'py, PyAny>,
    value: &Bound<'py, PyAny>,
) -> Option<BoxedResult<PySendResult<'py>>> {
    let mut result = std::ptr::null_mut();
    // SAFETY: The slot belongs to the type of `generator`. It returns a new reference unless it sets an exception.
    unsafe {
        let send = is_generator(generator).then(|| (*(*generator.get_type_ptr()).tp_as_async).am_send)??;
        let status = send(generator.as_ptr(), value.as_ptr(), &raw mut result);
        Some(match (Bound::from_owned_ptr_or_opt(value.py(), result), status) {
            (Some(result), ffi::PySendResult::PYGEN_NEXT) => Ok(PySendResult::Next(result)),
            (Some(result), _) => Ok(PySendResult::Return(result)),
            (None, _) => Err(BoxedError::fetch(value.py())),
        })
    }
}

/// Returns whether `object` is the only reference to its object.
#[inline(always)]
pub fn is_unique<T>(object: &Bound<'_, T>) -> bool {
    // SAFETY: The pointer is that of a live object.
    unsafe { ffi::Py_REFCNT(object.as_ptr()) == 1 }
}

/// Returns whether the pointer at `offset` in `object` is known to be null.
///
/// # Safety
/// A positive `offset` must be that of a pointer in the object.
#[inline(always)]
unsafe fn is_null_at(object: &Bound<'_, PyAny>, offset: isize) -> bool {
    // SAFETY: The caller guarantees it.
    offset > 0 && unsafe { object.as_ptr().byte_offset(offset).cast::<*mut ffi::PyObject>().read().is_null() }
}

/// Returns whether `object` may have a dictionary.
#[inline(always)]
pub fn has_dictionary(object: &Bound<'_, PyAny>) -> bool {
    // SAFETY: The offset belongs to the class of `object`.
    !unsafe { is_null_at(object, (*object.get_type_ptr()).tp_dictoffset) }
}

/// Returns whether `object` may have a weak reference.
#[inline(always)]
pub fn has_weak_reference(object: &Bound<'_, PyAny>) -> bool {
    // SAFETY: The offset belongs to the class of `object`.
    !unsafe { is_null_at(object, (*object.get_type_ptr()).tp_weaklistoffset) }
}

/// Returns a number that changes whenever an attribute of the class of `object` or of a base class does, or 0.
#[inline(always)]
pub fn get_class_version_of(object: &Bound<'_, PyAny>) -> u32 {
    // SAFETY: The pointer is that of a live class.
    unsafe { (*object.get_type_ptr()).tp_version_tag }
}

/// One version of one class, or none. No two classes have the same version.
pub struct ClassVersion(GilBound<Cell<u64>>);

impl Default for ClassVersion {
    fn default() -> ClassVersion {
        ClassVersion::new()
    }
}

impl ClassVersion {
    pub const fn new() -> ClassVersion {
        ClassVersion(GilBound::new(Cell::new(u64::MAX)))
    }

    /// Stores the current version of `class`, and returns whether it has one.
    pub fn record(&self, class: &Bound<'_, PyType>) -> bool {
        // SAFETY: The pointer is that of a live class.
        let version = unsafe { (*class.as_type_ptr()).tp_version_tag };
        if version != 0 {
            self.0.get(class.py()).set(version.into());
        }
        version != 0
    }

    /// Returns whether this is the current version of `class`.
    #[inline(always)]
    pub fn is_current(&self, class: &Bound<'_, PyType>) -> bool {
        // SAFETY: The pointer is that of a live class.
        u64::from(unsafe { (*class.as_type_ptr()).tp_version_tag }) == self.0.get(class.py()).get()
    }

    /// Returns whether this is the current version of the class of `object`.
    #[inline(always)]
    pub fn has_instance(&self, object: &Bound<'_, PyAny>) -> bool {
        u64::from(get_class_version_of(object)) == self.0.get(object.py()).get()
    }
}

/// Returns `object` as a `T`, if that is its class. Unlike `Bound::cast_exact`, it creates no error.
#[inline(always)]
pub fn find_exact<'a, 'py, T: PyTypeInfo>(object: &'a Bound<'py, PyAny>) -> Option<&'a Bound<'py, T>> {
    // SAFETY: The class has been checked.
    (object.get_type_ptr() == T::type_object_raw(object.py())).then(|| unsafe { object.cast_unchecked() })
}

/// Returns `object` as a `T`, if that is among the classes whose layout it extends.
#[inline(always)]
pub fn find_base<'a, 'py, T: PyClass>(object: &'a Bound<'py, PyAny>) -> Option<&'a Bound<'py, T>> {
    let (mut class, expected) = (object.get_type_ptr(), T::type_object_raw(object.py()));
    // SAFETY: A live class keeps its base alive, and its instances have the layout of that base.
    unsafe {
        while class != expected {
            class = (*class).tp_base;
            if class.is_null() {
                return None;
            }
        }
        Some(object.cast_unchecked())
    }
}

/// Has the effect of [`find_base`] for an owned reference, which is the error.
#[inline(always)]
pub fn try_into_base<T: PyClass>(object: Bound<'_, PyAny>) -> Result<Bound<'_, T>, Bound<'_, PyAny>> {
    match find_base::<T>(&object) {
        // SAFETY: The object has the layout of `T`.
        Some(_) => Ok(unsafe { object.cast_into_unchecked() }),
        None => Err(object),
    }
}

/// Has the effect of `Bound::cast`, without a call.
#[inline(always)]
pub fn cast<'a, 'py, T: PyClass>(object: &'a Bound<'py, PyAny>) -> BoxedResult<&'a Bound<'py, T>> {
    find_base(object).ok_or_else(|| create_cast_error::<T>(object.clone()))
}

/// Has the effect of `Bound::cast_into`, without a call.
#[inline(always)]
pub fn cast_into<T: PyClass>(object: Bound<'_, PyAny>) -> BoxedResult<Bound<'_, T>> {
    try_into_base(object).map_err(create_cast_error::<T>)
}

#[cold]
#[inline(never)]
fn create_cast_error<T: PyClass>(object: Bound<'_, PyAny>) -> BoxedError {
    let class = T::type_object(object.py());
    CastIntoError::new(object, class.into_any()).into()
}
