//! A result for the functions that each event calls. A `PyResult` has 72 bytes, which every return would copy.

use pyo3::prelude::*;

/// An exception that takes one word. The operator `?` converts it from and to a `PyErr`.
pub struct BoxedError(Box<PyErr>);

pub type BoxedResult<T> = Result<T, BoxedError>;

impl BoxedError {
    /// Takes the exception that a C function has set.
    #[cold]
    #[inline(never)]
    pub fn fetch(py: Python<'_>) -> BoxedError {
        PyErr::fetch(py).into()
    }
}

impl<E: Into<PyErr> + Unboxed> From<E> for BoxedError {
    #[cold]
    #[inline(never)]
    fn from(error: E) -> BoxedError {
        BoxedError(Box::new(error.into()))
    }
}

impl std::ops::Deref for BoxedError {
    type Target = PyErr;

    fn deref(&self) -> &PyErr {
        &self.0
    }
}

/// The errors of PyO3 that convert to a [`BoxedError`].
pub trait Unboxed {}

impl Unboxed for PyErr {}
impl Unboxed for pyo3::CastError<'_, '_> {}
impl Unboxed for pyo3::CastIntoError<'_> {}

impl From<BoxedError> for PyErr {
    #[cold]
    #[inline(never)]
    fn from(error: BoxedError) -> PyErr {
        *error.0
    }
}
