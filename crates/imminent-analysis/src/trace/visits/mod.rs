//! Visit records: one row for each job that leaves a block which can hold jobs.
//!
//! The blocks stamp each job with the times of its visit, and an observer reads those from the messages that they send. So
//! the rows are in the order of a sequential run, also on threads and ranks.

mod column;
mod csv;
#[cfg(feature = "parquet")]
mod parquet;
#[cfg(feature = "experiment")]
mod sweep;
mod table;
mod writer;

pub use column::VisitCell;
pub use table::VisitTable;
pub use writer::{VisitFormat, VisitWriter};
