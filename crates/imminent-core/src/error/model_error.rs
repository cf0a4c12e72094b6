//! Converts a failure in a model's code to a value.

use std::any::Any;
use std::cell::Cell;
use std::fmt;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// Ends the run with an error that names the component, the function and the time.
///
/// It takes the arguments of `format!`. Outside a simulation it panics.
///
/// ```
/// # use imminent_core::fail;
/// # let level = 1.0;
/// if level < 0.0 {
///     fail!("the tank cannot hold {level} liters");
/// }
/// ```
#[macro_export]
macro_rules! fail {
    ($($message:tt)+) => {
        $crate::derive::fail(::core::format_args!($($message)+))
    };
}

/// What a model reported through [`fail!`] or [`fail_with`], or the message of its panic. It dereferences to that text.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ModelError {
    pub(crate) message: String,
    /// It stays in the process in which the model failed.
    #[serde(skip)]
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

impl ModelError {
    /// Returns the error that the model passed to [`fail_with`], if it is an `E` and the model ran in this process.
    pub fn downcast_ref<E: std::error::Error + 'static>(&self) -> Option<&E> {
        self.source.as_ref()?.downcast_ref()
    }

    /// Unwinds to the enclosing [`catch_model_error`]. Unlike `panic!`, this prints nothing.
    #[track_caller]
    pub(crate) fn raise(self) -> ! {
        assert!(is_inside_model(), "{self}");
        panic::resume_unwind(Box::new(self))
    }

    fn from_panic(payload: Box<dyn Any + Send>) -> ModelError {
        payload.downcast().map(|error| *error).unwrap_or_else(|payload| {
            let text =
                payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref().copied());
            text.map_or("it panicked".into(), |text| format!("it panicked: {text}")).into()
        })
    }
}

impl From<&str> for ModelError {
    fn from(message: &str) -> Self {
        message.to_owned().into()
    }
}

impl From<String> for ModelError {
    fn from(message: String) -> ModelError {
        ModelError { message, source: None }
    }
}

impl std::ops::Deref for ModelError {
    type Target = str;

    fn deref(&self) -> &str {
        &self.message
    }
}

impl PartialEq for ModelError {
    fn eq(&self, other: &ModelError) -> bool {
        self.message == other.message
    }
}

impl fmt::Display for ModelError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self)
    }
}

thread_local! {
    static IS_INSIDE_MODEL: Cell<bool> = const { Cell::new(false) };
}

/// Returns whether a panic on this thread would now become an [`Error`](crate::Error), so that a panic hook need not
/// print it.
pub fn is_inside_model() -> bool {
    IS_INSIDE_MODEL.get()
}

#[cold]
#[track_caller]
#[doc(hidden)]
pub fn fail(message: fmt::Arguments<'_>) -> ! {
    ModelError::from(message.to_string()).raise()
}

/// Ends the run like [`fail!`], and keeps `error` for [`ModelError::downcast_ref`].
///
/// # Panics
/// Panics if it is called outside a simulation.
#[cold]
#[track_caller]
pub fn fail_with(error: impl std::error::Error + Send + Sync + 'static) -> ! {
    ModelError { message: error.to_string(), source: Some(Arc::new(error)) }.raise()
}

/// Runs code that calls into a model, and returns an error if the model fails or panics.
pub(crate) fn catch_model_error<R>(model_code: impl FnOnce() -> R) -> Result<R, ModelError> {
    let was_inside_model = IS_INSIDE_MODEL.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(model_code));
    IS_INSIDE_MODEL.set(was_inside_model);
    result.map_err(ModelError::from_panic)
}
