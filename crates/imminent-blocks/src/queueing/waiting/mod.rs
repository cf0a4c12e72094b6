//! The queue of a server or a resource.

mod checkpoint;
mod deadline_queue;
mod key;
mod policy;
mod queue;
mod selection;
mod statistics;

pub(super) use checkpoint::{SavedEntry, SavedQueue};
pub(super) use deadline_queue::{DeadlineQueue, Entry};
pub(super) use key::QueueKey;
pub use policy::{Discipline, QueuePolicy};
pub(super) use queue::{FifoEntry, Queue};
pub(super) use selection::SelectionValues;
pub(crate) use statistics::QueueStatistics;
