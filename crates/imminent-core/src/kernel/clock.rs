//! Superdense time: a time, and a position among the steps of that instant.

use serde::{Deserialize, Serialize};

use crate::checkpoint::SavedClock;
use crate::model::{Clock, Deferral};
use crate::time::Time;

/// The time and the phase of a step that has not begun. Of two, the smaller is executed first.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct NextStep {
    pub time: Time,
    pub phase: Deferral,
}

impl NextStep {
    #[inline]
    pub fn ordinary(time: Time) -> NextStep {
        NextStep { time, phase: Deferral::None }
    }
}

/// Identifies a deferred step and the ordinary steps that follow it, within one instant.
///
/// Element `i` counts the steps of one phase, from the last phase to the first, since the latest step of a later phase.
/// A partition that exchanges no messages in an instant computes the same rounds as a sequential run, whereas its step
/// count omits the steps of other partitions.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Round([u32; Deferral::PHASES.len()]);

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct SuperdenseTime {
    pub now: Time,
    round: Round,
    /// The number of steps that have begun in `round`, and at `now`.
    steps_in_round: u64,
    pub step_count: u64,
}

impl SuperdenseTime {
    /// Returns the time `now`, before any step at that time.
    pub fn at(now: Time) -> SuperdenseTime {
        SuperdenseTime { now, ..SuperdenseTime::default() }
    }

    pub fn key(self) -> StepKey {
        StepKey(self.now, self.round, self.steps_in_round)
    }
}

impl From<SuperdenseTime> for SavedClock {
    fn from(SuperdenseTime { now, round, steps_in_round, step_count }: SuperdenseTime) -> SavedClock {
        SavedClock { time: now, step_count, round: round.0, steps_in_round }
    }
}

impl From<SavedClock> for SuperdenseTime {
    fn from(SavedClock { time, step_count, round, steps_in_round }: SavedClock) -> SuperdenseTime {
        SuperdenseTime { now: time, round: Round(round), steps_in_round, step_count }
    }
}

/// Orders the steps of all partitions and nodes of a model as a sequential run does.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct StepKey(Time, Round, u64);

/// Counts the steps of the current instant. An ordinary step changes only `count`.
#[derive(Default)]
pub(super) struct StepCounter {
    count: u64,
    /// The time of the latest round, that round, and the number of steps before it.
    latest_round: (Time, Round, u64),
}

impl StepCounter {
    #[inline(always)]
    pub fn count(&self) -> u64 {
        self.count
    }

    /// Advances the clock to `time`, and returns whether it was there already.
    #[inline(always)]
    pub fn begin_step(&mut self, now: &mut Time, time: Time) -> bool {
        let is_same_instant = std::mem::replace(now, time) == time;
        self.count = if is_same_instant { self.count + 1 } else { 1 };
        Clock::set(time);
        is_same_instant
    }

    /// Counts the first step of an instant to which the clock has been advanced.
    #[inline(always)]
    pub fn begin_instant(&mut self) {
        self.count = 1;
    }

    #[inline]
    pub fn begin_round(&mut self, now: Time, phase: Deferral) {
        let Round(mut counts) = self.get_time(now).round;
        let position = counts.len() - 1 - phase.phase_index();
        for (index, count) in counts.iter_mut().enumerate() {
            *count = if index > position { 0 } else { *count + u32::from(index == position) };
        }
        self.latest_round = (now, Round(counts), self.count);
    }

    #[inline]
    pub fn get_time(&self, now: Time) -> SuperdenseTime {
        let (_, round, earlier_count) =
            if self.latest_round.0 == now { self.latest_round } else { Default::default() };
        SuperdenseTime { now, round, steps_in_round: self.count - earlier_count, step_count: self.count }
    }

    pub fn starting_at(
        SuperdenseTime { now, round, steps_in_round, step_count }: SuperdenseTime,
    ) -> StepCounter {
        StepCounter { count: step_count, latest_round: (now, round, step_count - steps_in_round) }
    }
}
