//! Software prefetching for systems that exceed the cache.
//!
//! An item is promoted through the top levels of the heap over some dozens of steps. Each level prefetches one more
//! level of indirection, so that no load stalls on the previous one.

use imminent_core::hints::prefetch;

use super::Integrator;
use crate::ode::tape::Program;

/// With fewer items in the queue, their data fits in the cache.
const MIN_PREFETCH_ITEMS: usize = 2000;

impl Integrator<'_> {
    #[inline(always)]
    pub(super) fn prefetch_upcoming(&self) {
        if self.data.queue.len() >= MIN_PREFETCH_ITEMS {
            self.prefetch_promoted();
        }
    }

    #[inline(never)]
    fn prefetch_promoted(&self) {
        let [near, middle, far] = self.data.queue.get_promoted_items();
        self.prefetch_item(far);
        self.prefetch_lists(middle);
        self.prefetch_neighbors(near);
    }

    #[inline(always)]
    fn prefetch_item(&self, item: usize) {
        let system = self.system;
        match item.checked_sub(system.state_count()) {
            None => {
                self.prefetch_state(item);
                prefetch(&system.derivatives[item]);
                [&system.readers, &system.event_readers].iter().for_each(|links| links.prefetch_offset(item));
            }
            Some(event) => self.prefetch_event(event),
        }
    }

    #[inline(always)]
    fn prefetch_lists(&self, item: usize) {
        let system = self.system;
        self.get_program(item).inspect(|program| system.programs.prefetch_program(program));
        match item.checked_sub(system.state_count()) {
            None => {
                [&system.readers, &system.event_readers].iter().for_each(|links| links.prefetch_list(item))
            }
            Some(event) => prefetch(system.get_assignments(event).as_ptr()),
        }
    }

    #[inline(always)]
    fn prefetch_neighbors(&self, item: usize) {
        /// Further simultaneous prefetches would only queue.
        const MAX_PREFETCHES: usize = 4;
        let system = self.system;
        let reads = self.get_program(item).map_or(&[][..], |program| system.programs.get_reads(program));
        reads.iter().take(MAX_PREFETCHES).for_each(|&read| self.prefetch_state(read as usize));
        match item.checked_sub(system.state_count()) {
            None => {
                system
                    .readers
                    .get_dependents(item)
                    .take(MAX_PREFETCHES)
                    .for_each(|reader| self.prefetch_state(reader));
                system
                    .event_readers
                    .get_dependents(item)
                    .take(MAX_PREFETCHES)
                    .for_each(|event| self.prefetch_event(event));
            }
            Some(event) => {
                system
                    .get_assignments(event)
                    .iter()
                    .take(MAX_PREFETCHES)
                    .for_each(|set| self.prefetch_item(set.state));
            }
        }
    }

    #[inline(always)]
    fn get_program(&self, item: usize) -> Option<&Program> {
        let event = item.checked_sub(self.system.state_count());
        event.map_or(self.system.get_derivative(item), |event| {
            Some(&self.system.compiled_events[event].condition)
        })
    }

    #[inline(always)]
    fn prefetch_state(&self, variable: usize) {
        let state = &self.data.states[variable];
        prefetch(&state.q);
        prefetch(&state.x);
    }

    #[inline(always)]
    fn prefetch_event(&self, event: usize) {
        let event_state = std::ptr::from_ref(&self.data.event_states[event]);
        prefetch(event_state);
        prefetch(event_state.wrapping_byte_add(64));
        prefetch(&self.system.compiled_events[event]);
        self.data.queue.prefetch_position(self.system.state_count() + event);
    }
}
