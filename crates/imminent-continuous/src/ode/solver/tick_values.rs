//! Keeps the values at a tick available while the solver works beyond it.
//!
//! An event belongs to its nearest tick, so the solver may run up to half a tick ahead of the simulation's clock.

use std::collections::BTreeMap;

use imminent_core::Time;

use super::state::State;

#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub(super) struct TickValues {
    /// The tick that the solver has passed, if the simulation's clock is still at it.
    passed_tick: Option<Time>,
    /// The value at `passed_tick` of each variable whose polynomial has been replaced since.
    values: BTreeMap<usize, f64>,
}

impl TickValues {
    /// Discards the values of any tick before `tick`.
    #[inline(always)]
    pub fn begin_tick(&mut self, tick: Time) {
        if self.passed_tick.is_some_and(|passed_tick| passed_tick != tick) {
            *self = TickValues::default();
        }
    }

    #[inline(always)]
    pub fn pass_tick(&mut self, tick: Time) {
        self.passed_tick = Some(tick);
    }

    /// Must be called before the polynomial of a state is replaced.
    #[inline(always)]
    pub fn preserve_value(&mut self, index: usize, state: &State) {
        if let Some(tick) = self.passed_tick {
            self.insert_if_absent(index, state.value(tick.into()));
        }
    }

    #[cold]
    pub fn insert_if_absent(&mut self, index: usize, value: f64) {
        self.values.entry(index).or_insert(value);
    }

    #[inline(always)]
    pub fn get_passed_tick(&self) -> Option<Time> {
        self.passed_tick
    }

    /// Records an assignment, which takes effect at the tick of its event.
    pub fn record_jump(&mut self, index: usize, value: f64) {
        if self.passed_tick.is_some() {
            self.values.insert(index, value);
        }
    }

    /// Returns the value at `tick` if the variable's polynomial has been replaced since.
    #[inline(always)]
    pub fn find_value(&self, index: usize, tick: Time) -> Option<f64> {
        if self.passed_tick == Some(tick) { self.values.get(&index).copied() } else { None }
    }
}
