//! DEVSJAVA's phase and sigma.

use crate::time::Time;

/// A phase and the time left in it, for models written in the style of DEVSJAVA.
///
/// ```
/// # use imminent_core::prelude::*;
/// #[derive(Debug, Default, PartialEq)]
/// enum Door {
///     #[default]
///     Closed,
///     Open,
/// }
///
/// let mut door = Phase::passive_in(Door::Closed);
/// door.hold_in(Door::Open, Time::whole(5));
/// door.elapse(Time::whole(2));
/// assert_eq!(door.time_left(), Time::whole(3));
/// door.passivate();
/// assert!(door.is(Door::Closed));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Phase<P> {
    phase: P,
    left: Time,
}

impl<P> Phase<P> {
    /// Returns a state that is in `phase` for `duration`.
    pub const fn holding_in(phase: P, duration: Time) -> Self {
        Phase { phase, left: duration }
    }

    /// Returns a state that is in `phase` until input arrives.
    pub const fn passive_in(phase: P) -> Self {
        Phase::holding_in(phase, Time::INFINITY)
    }

    /// Enters `phase` for `duration`.
    pub fn hold_in(&mut self, phase: P, duration: Time) {
        *self = Phase::holding_in(phase, duration);
    }

    /// Enters `phase` until input comes.
    pub fn passivate_in(&mut self, phase: P) {
        *self = Phase::passive_in(phase);
    }

    /// Enters the default phase until input comes.
    pub fn passivate(&mut self)
    where
        P: Default,
    {
        *self = Phase::default();
    }

    /// Subtracts `elapsed` from the remaining time, as `Continue` does in DEVSJAVA. Call it first in `external`. The
    /// run fails if `elapsed` exceeds the remaining time.
    #[track_caller]
    pub fn elapse(&mut self, elapsed: Time) {
        self.left -= elapsed;
    }

    /// Returns whether the current phase is `phase`.
    pub fn is(&self, phase: P) -> bool
    where
        P: PartialEq,
    {
        self.phase == phase
    }

    /// Returns the current phase.
    pub fn get(&self) -> &P {
        &self.phase
    }

    /// Returns sigma, the remaining time, which `time_advance` should return.
    pub fn time_left(&self) -> Time {
        self.left
    }
}

/// Passive, in the default phase.
impl<P: Default> Default for Phase<P> {
    fn default() -> Self {
        Phase::passive_in(P::default())
    }
}
