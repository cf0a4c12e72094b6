//! A zero time advance that waits for the other steps of its instant.

use serde::{Deserialize, Serialize};

/// Specifies which steps of the current instant a zero time advance waits for.
///
/// A deferred component becomes imminent only when no component in any partition has an ordinary step left at the
/// current time, or a deferral that is earlier in this list. All components with the same deferral then share one
/// step. The ordinary steps that they cause precede the next deferred step.
///
/// A model returns it from [`Atomic::deferral`](crate::Atomic::deferral) to decide only after it has received all
/// the input of an instant, however many zero-time components that input passes through. The variants are named after
/// their use in the job blocks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Deferral {
    /// The component is imminent in the next step.
    #[default]
    None,
    /// The first deferred phase, in which servers publish their queue lengths.
    Publish,
    /// The second deferred phase, in which routers that depend on order or load dispatch their jobs.
    Dispatch,
    /// The third deferred phase, in which resources make their grants and services of zero length complete.
    Grant,
    /// The last deferred phase, in which overdue jobs renege and jobs beyond a queue's limit are dropped.
    Expire,
}

impl Deferral {
    /// All variants but `None`, in order of execution.
    pub(crate) const PHASES: [Deferral; 4] =
        [Deferral::Publish, Deferral::Dispatch, Deferral::Grant, Deferral::Expire];

    /// Returns the index in [`Deferral::PHASES`]. `self` must not be `None`.
    pub(crate) fn phase_index(self) -> usize {
        self as usize - 1
    }
}
