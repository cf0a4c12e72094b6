//! The parts of the engine that do not depend on the type of the clock or of a waiter. The Python package uses them too.

mod event_queue;
mod preemption;
mod statistics;

pub use event_queue::EventQueue;
pub use preemption::select_victim;
pub use statistics::{LevelStatistics, UsageStatistics, WaitStatistics};
