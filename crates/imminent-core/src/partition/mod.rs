//! Conservative parallel simulation, with the results of a sequential run.
//!
//! Each partition is a logical process: a kernel for a range of storage indices. All of them go through the same
//! synchronization rounds. A round is either a *synchronous step*, in which they exchange messages between outputs and
//! transitions, or a *lookahead window*, in which no message can cross a boundary and each runs independently. On threads
//! one [`Coordinator`] holds all partitions. On a cluster each rank has a coordinator with one.

mod assignment;
mod checkpoint;
mod clustering;
mod commands;
mod communicator;
mod conservative;
mod coordinator;
mod logical_process;
mod lookahead;
mod merged_step;
mod policy;
mod profiler;
mod report;
mod threads;
mod work;

pub use assignment::Division;
pub(crate) use assignment::Partitioning;
pub(crate) use commands::ComponentSnapshot;
pub use communicator::Cluster;
pub(crate) use coordinator::Coordinator;
pub(crate) use policy::{PARALLEL_PERIOD, Period, SEQUENTIAL_PERIOD, ThreadPolicy};
pub(crate) use profiler::{ParallelismProfiler, Sample};
pub use report::{PartitionReport, PartitionStatistics};
