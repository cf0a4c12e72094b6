//! The errors of saving and restoring.

use serde::{Deserialize, Serialize};

use super::format_names;

/// Why a checkpoint could not be saved, read or restored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages explain the fields")]
pub enum CheckpointError {
    /// The data does not begin as a checkpoint does.
    #[error("it is not an Imminent checkpoint")]
    Foreign,
    /// The data ends early.
    #[error("the checkpoint is truncated: it has {actual} bytes, but needs at least {expected}")]
    Truncated { actual: u64, expected: u64 },
    /// The checksum or the content is invalid.
    #[error("the checkpoint is corrupt: {0}")]
    Corrupt(String),
    /// A later release wrote it.
    #[error("the checkpoint needs a later release of Imminent: {0}")]
    Unsupported(String),
    /// Components cannot be saved. These are the first few with the same reason.
    #[error("{} cannot be saved in a checkpoint: {reason}", format_names(.components))]
    Unsavable { components: Vec<String>, reason: String },
    /// The model or the settings differ from those of the saved run in a way that cannot take effect.
    #[error("the checkpoint does not fit the model: {0}")]
    Mismatch(String),
    /// The simulation is not in a state in which it can be saved or restored.
    #[error("{0}")]
    InvalidOperation(String),
}
