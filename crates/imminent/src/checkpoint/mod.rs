//! Saving a run and restoring it. Start at [`Simulation::save`](crate::Simulation::save).

#[cfg(feature = "checkpoint-files")]
mod file;

#[cfg(feature = "checkpoint-files")]
pub use file::{read_file, write_file};
pub use imminent_core::checkpoint::*;
