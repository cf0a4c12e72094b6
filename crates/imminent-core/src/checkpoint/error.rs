//! The error of encoding or decoding a value.

use std::fmt;

use crate::error::CheckpointError;

/// Why a state could not be written or read. Create one from a `String` or a `&str`.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
// The box keeps the result of each encoded field in a register.
pub struct StateError(Box<Box<str>>);

impl From<String> for StateError {
    #[cold]
    fn from(message: String) -> StateError {
        StateError(Box::new(message.into()))
    }
}

impl From<&str> for StateError {
    #[cold]
    fn from(message: &str) -> StateError {
        message.to_owned().into()
    }
}

impl serde::ser::Error for StateError {
    fn custom<T: fmt::Display>(message: T) -> StateError {
        message.to_string().into()
    }
}

impl serde::de::Error for StateError {
    fn custom<T: fmt::Display>(message: T) -> StateError {
        message.to_string().into()
    }
}

/// An error in the file's own data, as opposed to a component's state, means that the file is corrupt.
impl From<StateError> for CheckpointError {
    fn from(error: StateError) -> CheckpointError {
        CheckpointError::Corrupt(error.to_string())
    }
}
