//! Saving a run and restoring it: the file, and the interface through which a model saves its state.

mod decoder;
mod encoder;
mod error;
mod file;
mod names;
mod parameters;
mod persist;
mod tag;
mod varint;

pub use crate::error::CheckpointError;
pub(crate) use decoder::Decoder;
pub(crate) use encoder::{BlockCache, Encoder};
pub use error::StateError;
pub use file::Checkpoint;
pub(crate) use file::{RunHeader, SavedClock, section};
pub use parameters::FixedParameters;
pub(crate) use parameters::ParameterSet;
pub(crate) use persist::RestoreOptions;
pub use persist::{Persist, StateFormat, StateReader, StateWriter, is_default};
