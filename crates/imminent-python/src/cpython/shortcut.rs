//! Direct entry points for the commonest calls from Python. They skip PyO3's parsing of arguments and its thread-local
//! count of attachments, which together cost as much as such a call itself.
//!
//! If that count is 0, PyO3 defers the release of a dropped `Py` until its next call, which is safe.

use std::ffi::c_int;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::null_mut;
use std::sync::OnceLock;

use pyo3::exceptions::PySystemError;
use pyo3::prelude::*;
use pyo3::{PyTypeInfo, ffi};

use super::{BoxedError, BoxedResult, is_native_method};

/// The flags of a method of PyO3 that takes arguments.
const GENERAL_FLAGS: c_int = ffi::METH_FASTCALL | ffi::METH_KEYWORDS;

/// Handles some of the calls of a native function, with the same effect. [`install_shortcut`] implements it.
pub trait Shortcut {
    type Class: PyTypeInfo;
    /// The type of PyO3's function.
    type Original: Copy + 'static;

    /// Returns where PyO3's function is stored.
    fn get_original() -> &'static OnceLock<Self::Original>;

    /// Returns `None` to leave the call to PyO3's function.
    fn call<'py>(
        this: &Bound<'py, Self::Class>,
        arguments: &[Bound<'py, PyAny>],
    ) -> Option<BoxedResult<Bound<'py, PyAny>>>;
}

/// Installs a [`Shortcut`] for the calls of a method that have no keywords, or for the lookup of attributes, whose one
/// argument is the name. Installing it again has no effect.
macro_rules! install_shortcut {
    ($py:expr, $class:ty, method $name:literal, $($call:tt)*) => {{
        install_shortcut!(@define $class, pyo3::ffi::PyCFunctionFastWithKeywords, $($call)*);
        $crate::cpython::install_method_shortcut::<Definition>($py, $name)
    }};
    ($py:expr, $class:ty, method $name:literal without arguments, |$this:ident| $body:expr) => {{
        install_shortcut!(@define $class, pyo3::ffi::PyCFunction, |$this, _arguments| Some($body));
        $crate::cpython::install_nullary_shortcut::<Definition>($py, $name)
    }};
    ($py:expr, $class:ty, method $name:literal with one positional argument, |$this:ident, $argument:ident| $body:expr) => {{
        install_shortcut!(@define $class, pyo3::ffi::PyCFunctionFastWithKeywords, |$this, arguments| {
            arguments.first().map(#[inline(always)] |$argument| $body)
        });
        $crate::cpython::install_unary_shortcut::<Definition>($py, $name)
    }};
    ($py:expr, $class:ty, attributes, $($call:tt)*) => {{
        install_shortcut!(@define $class, pyo3::ffi::getattrofunc, $($call)*);
        $crate::cpython::install_attribute_shortcut::<Definition>($py)
    }};
    (@define $class:ty, $original:ty, |$this:ident, $arguments:ident| $body:expr) => {
        struct Definition;

        impl $crate::cpython::Shortcut for Definition {
            type Class = $class;
            type Original = $original;

            fn get_original() -> &'static std::sync::OnceLock<$original> {
                static ORIGINAL: std::sync::OnceLock<$original> = std::sync::OnceLock::new();
                &ORIGINAL
            }

            #[inline(always)]
            fn call<'py>(
                $this: &Bound<'py, $class>,
                $arguments: &[Bound<'py, PyAny>],
            ) -> Option<$crate::cpython::BoxedResult<Bound<'py, PyAny>>> {
                $body
            }
        }
    };
}
pub(crate) use install_shortcut;

/// Calls the shortcut, and returns its result as a C function does.
///
/// # Safety
/// The thread must hold the interpreter lock, `this` must be an `S::Class`, and each argument a live object.
#[inline(always)]
unsafe fn try_shortcut<S: Shortcut>(
    this: *mut ffi::PyObject,
    arguments: &[*mut ffi::PyObject],
) -> Option<*mut ffi::PyObject> {
    // SAFETY: The caller guarantees it. A `Bound` is a transparent non-null pointer, and these are only borrowed.
    let (this, arguments) = unsafe {
        let this = Borrowed::from_ptr_or_opt(Python::assume_attached(), this)?.cast_unchecked::<S::Class>();
        (this, std::slice::from_raw_parts(arguments.as_ptr().cast::<Bound<'_, PyAny>>(), arguments.len()))
    };
    let call = AssertUnwindSafe(
        #[inline(always)]
        || Some(S::call(&this, arguments)?.map_or_else(|error| raise(this.py(), error), Bound::into_ptr)),
    );
    catch_unwind(call).unwrap_or_else(|payload| Some(raise_internal_error(this.py(), payload)))
}

#[cold]
#[inline(never)]
fn raise_internal_error(py: Python<'_>, _payload: Box<dyn std::any::Any + Send>) -> *mut ffi::PyObject {
    raise(py, PySystemError::new_err("internal error in Imminent").into())
}

#[cold]
#[inline(never)]
fn raise(py: Python<'_>, error: BoxedError) -> *mut ffi::PyObject {
    PyErr::from(error).restore(py);
    null_mut()
}

/// Replaces the method `name` of `S::Class` by one with the same documentation that tries the shortcut first.
///
/// # Errors
/// Raises `SystemError` unless the method is a native one of that class that takes arguments.
pub fn install_method_shortcut<S>(py: Python<'_>, name: &str) -> PyResult<()>
where
    S: Shortcut<Original = ffi::PyCFunctionFastWithKeywords>,
{
    unsafe extern "C" fn call<S: Shortcut<Original = ffi::PyCFunctionFastWithKeywords>>(
        this: *mut ffi::PyObject,
        arguments: *const *mut ffi::PyObject,
        count: isize,
        keywords: *mut ffi::PyObject,
    ) -> *mut ffi::PyObject {
        // SAFETY: The interpreter holds the lock, has checked the class of `this`, and passes `count` arguments.
        unsafe {
            if keywords.is_null()
                && count > 0
                && let Some(result) =
                    try_shortcut::<S>(this, std::slice::from_raw_parts(arguments, count as usize))
            {
                return result;
            }
            S::get_original().wait()(this, arguments, count, keywords)
        }
    }

    let function = ffi::PyMethodDefPointer { PyCFunctionFastWithKeywords: call::<S> };
    // SAFETY: Both functions have the signature of these flags.
    unsafe {
        replace_method::<S>(py, name, (GENERAL_FLAGS, function), GENERAL_FLAGS, |original| {
            original.PyCFunctionFastWithKeywords
        })
    }
}

/// Has the effect of [`install_method_shortcut`] for a method whose only parameter is positional-only. The interpreter
/// calls such a function most directly.
pub fn install_unary_shortcut<S>(py: Python<'_>, name: &str) -> PyResult<()>
where
    S: Shortcut<Original = ffi::PyCFunctionFastWithKeywords>,
{
    unsafe extern "C" fn call<S: Shortcut<Original = ffi::PyCFunctionFastWithKeywords>>(
        this: *mut ffi::PyObject,
        argument: *mut ffi::PyObject,
    ) -> *mut ffi::PyObject {
        // SAFETY: The interpreter holds the lock, and has checked the class of `this`.
        unsafe {
            try_shortcut::<S>(this, &[argument])
                .unwrap_or_else(|| S::get_original().wait()(this, &raw const argument, 1, null_mut()))
        }
    }

    let function = ffi::PyMethodDefPointer { PyCFunction: call::<S> };
    // SAFETY: Each function has the signature of its flags.
    unsafe {
        replace_method::<S>(py, name, (ffi::METH_O, function), GENERAL_FLAGS, |original| {
            original.PyCFunctionFastWithKeywords
        })
    }
}

/// Has the effect of [`install_method_shortcut`] for a method without arguments.
pub fn install_nullary_shortcut<S: Shortcut<Original = ffi::PyCFunction>>(
    py: Python<'_>,
    name: &str,
) -> PyResult<()> {
    unsafe extern "C" fn call<S: Shortcut<Original = ffi::PyCFunction>>(
        this: *mut ffi::PyObject,
        unused: *mut ffi::PyObject,
    ) -> *mut ffi::PyObject {
        // SAFETY: The interpreter holds the lock, and has checked the class of `this`.
        unsafe { try_shortcut::<S>(this, &[]).unwrap_or_else(|| S::get_original().wait()(this, unused)) }
    }

    let function = ffi::PyMethodDefPointer { PyCFunction: call::<S> };
    // SAFETY: Both functions have the signature of this flag.
    unsafe {
        replace_method::<S>(py, name, (ffi::METH_NOARGS, function), ffi::METH_NOARGS, |original| {
            original.PyCFunction
        })
    }
}

/// Makes `function` the method `name` of `S::Class`, unless `S` has been installed.
///
/// # Safety
/// `function` must have the signature of `flags`, and the field that `read_original` reads that of `original_flags`.
unsafe fn replace_method<S: Shortcut>(
    py: Python<'_>,
    name: &str,
    (flags, function): (c_int, ffi::PyMethodDefPointer),
    original_flags: c_int,
    read_original: impl FnOnce(ffi::PyMethodDefPointer) -> S::Original,
) -> PyResult<()> {
    if S::get_original().get().is_some() {
        return Ok(());
    }
    let class = S::Class::type_object(py);
    let method = class.getattr(name)?;
    // SAFETY: Each cast follows the check of the type or of the flags, and the new definition lives forever.
    unsafe {
        let original = is_native_method(&method)
            .then(|| &*method.as_ptr().cast::<ffi::PyMethodDescrObject>())
            .filter(|descriptor| descriptor.d_common.d_type == class.as_type_ptr())
            .map(|descriptor| *descriptor.d_method)
            .filter(|definition| definition.ml_flags == original_flags)
            .ok_or_else(|| {
                PySystemError::new_err(format!(
                    "`{name}` is not a native method with the flags {original_flags}"
                ))
            })?;
        S::get_original().get_or_init(|| read_original(original.ml_meth));
        let definition =
            Box::leak(Box::new(ffi::PyMethodDef { ml_meth: function, ml_flags: flags, ..original }));
        let descriptor = ffi::PyDescr_NewMethod(class.as_type_ptr(), definition);
        class.setattr(name, Bound::from_owned_ptr_or_err(py, descriptor)?)
    }
}

/// Makes each lookup of an attribute of `S::Class` try the shortcut first.
pub fn install_attribute_shortcut<S: Shortcut<Original = ffi::getattrofunc>>(py: Python<'_>) {
    unsafe extern "C" fn get_attribute<S: Shortcut<Original = ffi::getattrofunc>>(
        this: *mut ffi::PyObject,
        name: *mut ffi::PyObject,
    ) -> *mut ffi::PyObject {
        // SAFETY: The interpreter holds the lock, and calls a slot only with an instance of its class.
        unsafe { try_shortcut::<S>(this, &[name]).unwrap_or_else(|| S::get_original().wait()(this, name)) }
    }

    let class = S::Class::type_object(py).as_type_ptr();
    // SAFETY: The class lives forever, and `py` proves the lock.
    unsafe {
        if S::get_original().set((*class).tp_getattro.unwrap_or(ffi::PyObject_GenericGetAttr)).is_ok() {
            (*class).tp_getattro = Some(get_attribute::<S>);
            ffi::PyType_Modified(class);
        }
    }
}
