//! The values that block arguments evaluate to, and the jobs that their formulas can read.

mod debug_text;
mod detached_setup;
mod draw;
mod exact_time;
mod job;
mod period;
mod scalar;

#[doc(hidden)]
pub use debug_text::{DebugText, StructText};
pub use detached_setup::DetachedSetup;
pub(crate) use draw::JobScope;
pub use draw::{Draw, EvaluationContext, LetBindings, RoundingTotals, SavedDraw, SavedLets};
pub use exact_time::{ExactDuration, ExactTime, Remainder};
pub use job::{Attribute, Job, JobId, VisitTracker};
pub use period::Period;
pub use scalar::Scalar;
