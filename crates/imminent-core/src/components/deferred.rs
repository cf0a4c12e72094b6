//! The components whose zero time advance is deferred, and those that change the structure at the end of the step.

use super::ComponentTable;
use crate::index::LocalIndex;
use crate::model::Deferral;
use crate::time::Time;

/// Lists of deferred components, by phase. Like the future event list they are only an index: a component's state
/// determines its deferral, so an entry can be stale or repeated.
#[derive(Default)]
pub(crate) struct DeferredComponents {
    by_phase: [Vec<LocalIndex>; Deferral::PHASES.len()],
    /// A bit for each list that is not empty.
    occupied: u8,
    /// The fast path executes no step at or after this time. An insertion lowers it to the next tick.
    pub fast_path_end: Time,
    /// The components that have made a transition in this step, and whose `change_structure` is yet to be called.
    pub requesters: Vec<LocalIndex>,
}

impl DeferredComponents {
    #[inline]
    pub fn insert(&mut self, index: LocalIndex, phase: Deferral, now: Time) {
        self.by_phase[phase.phase_index()].push(index);
        self.occupied |= 1 << phase.phase_index();
        self.fast_path_end = self.fast_path_end.min(now.after(Time::TICK));
    }

    #[inline]
    pub fn add_requester(&mut self, index: LocalIndex) {
        self.requesters.push(index);
        self.fast_path_end = Time::ZERO;
    }

    pub fn retain(&mut self, is_kept: impl Fn(LocalIndex) -> bool) {
        self.by_phase.iter_mut().for_each(|entries| entries.retain(|&index| is_kept(index)));
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.occupied == 0
    }

    /// Returns the earliest phase that has a deferred component, and drops stale entries on the way.
    #[inline]
    pub fn find_next_phase(&mut self, components: &ComponentTable) -> Option<Deferral> {
        while let Some(&phase) = Deferral::PHASES.get(self.occupied.trailing_zeros() as usize) {
            let entries = &mut self.by_phase[phase.phase_index()];
            while entries.pop_if(|index| components.get_deferral(*index) != phase).is_some() {}
            if !entries.is_empty() {
                return Some(phase);
            }
            self.occupied &= self.occupied - 1;
        }
        None
    }

    /// Sets the next event time of the components in `phase` to `now`, and calls `schedule` with each.
    #[inline]
    pub fn activate(
        &mut self,
        phase: Deferral,
        components: &mut ComponentTable,
        now: Time,
        mut schedule: impl FnMut(LocalIndex),
    ) {
        self.occupied &= !(1 << phase.phase_index());
        while let Some(index) = self.by_phase[phase.phase_index()].pop() {
            if components.get_deferral(index) == phase {
                components.records[index].next_time = now;
                schedule(index);
            }
        }
    }
}
