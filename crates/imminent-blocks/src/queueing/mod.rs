//! Blocks that generate, serve, route and measure jobs.

mod assembly;
mod assign;
mod formula_inputs;
mod generator;
mod level_output;
mod measure;
mod resource;
mod router;
mod server;
mod transducer;
mod waiting;

pub use assembly::{Batch, Gate, Join, Unbatch};
pub use assign::Assign;
pub use generator::JobGenerator;
pub use measure::Measure;
pub use resource::Resource;
pub(crate) use resource::get_required_level;
pub use router::Router;
pub use server::{FailureClock, Failures, Preempt, Server};
pub use transducer::Transducer;
pub(crate) use waiting::QueueStatistics;
pub use waiting::{Discipline, QueuePolicy};

const ABOUT_LET: &str = "Named values for its formulas, evaluated in order when a job arrives";
