//! Blocks that hold jobs until others arrive or a signal releases them.
//!
//! Each collects the arrivals of an instant, and processes them in the dispatch phase, in the order of
//! [`Job::compare_simultaneous`](imminent_config::values::Job::compare_simultaneous). So the number of zero-time blocks
//! on a path does not decide which jobs leave together.

mod batch;
mod gate;
mod join;
mod statistics;
mod unbatch;

use imminent_config::values::{Draw, EvaluationContext, Job, LetBindings};

pub use batch::Batch;
pub use gate::Gate;
pub use join::Join;
pub use unbatch::Unbatch;

/// Evaluates `key` for `job`, and returns bits that are equal exactly if the values are.
fn sample_key(key: &mut Draw, inputs: &LetBindings, now: imminent::Time, job: &Job) -> u64 {
    key.sample_scalar(&inputs.extend_context(EvaluationContext::new(now, Some(job)))).to_key()
}
