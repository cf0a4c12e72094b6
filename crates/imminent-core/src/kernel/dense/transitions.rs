//! The second half of a dense step: the transitions.
//!
//! A range of components with the same mask and mark gets one loop. Where those vary, the components are listed by the
//! kind of their transition and the size of their bag, which makes the branches in the model's code predictable.

use std::ops::Range;

use super::{DensePath, Stage, bits};
use crate::components::{ComponentTable, ListedBag, Mark, StepContext, UniformInput};
use crate::index::{LocalIndex, iter_ones};
use crate::memory::{PREFETCH_THRESHOLD, prefetch};
use crate::messaging::{BagHead, Delivery};

/// It is a power of two, which saves a bounds check.
pub(super) const LIST_COUNT: usize = 32;
/// The listed components are processed once there are this many, while their records are in the cache.
const BATCH_SIZE: usize = 768;
/// With more ranges than this among 64 components, they are listed.
const MAX_RANGES: u32 = 4;

/// The list for each mask, for a component that is not imminent. The next list is for one that is.
const LIST_BY_MASK: [u8; 256] = {
    let (mut lists, mut mask) = ([0; 256], 0_usize);
    while mask < lists.len() {
        lists[mask] = 2 * mask.count_ones() as u8;
        mask += 1;
    }
    lists
};

impl DensePath {
    /// Applies the transition of each component that has a mark or a mask, and returns their number.
    pub(super) fn apply_masked_transitions(
        &mut self,
        components: &mut ComponentTable,
        context: &mut StepContext,
    ) -> usize {
        self.begin_transitions(Stage::Masked, context);
        let mut count = 0;
        for segment in 0..self.plan.segments.len() {
            count += self.apply_segment(segment, components, context);
        }
        self.stage = Stage::Idle;
        count
    }

    pub(super) fn begin_transitions(&mut self, stage: Stage, context: &mut StepContext) {
        self.stage = stage;
        context.imminent_again.clear();
        context.rescheduled.clear();
    }

    /// After the transition of `failed` has failed, applies those of lower components that remain, in ascending order.
    pub fn apply_remaining_transitions(
        &mut self,
        failed: LocalIndex,
        components: &mut ComponentTable,
        context: &mut StepContext,
    ) {
        // A broadcast is applied in ascending order.
        if self.stage == Stage::Masked {
            for index in 0..failed.0 as usize {
                if self.next_marks[index] == Mark::UNTOUCHED {
                    self.apply_generally(index, components, context);
                }
            }
        }
    }

    fn apply_segment(
        &mut self,
        segment: usize,
        components: &mut ComponentTable,
        context: &mut StepContext,
    ) -> usize {
        let (bounds, array) = self.plan.segments[segment];
        let Some(array) = array.and_then(|array| components.arrays.all[array].as_dense()) else {
            return (bounds.start..bounds.end)
                .filter(|&index| self.apply_generally(index, components, context))
                .count();
        };
        let (first_state, state_size) = array.locate_states();
        let states = (
            first_state
                .wrapping_add(state_size * bounds.first_element)
                .wrapping_sub(state_size * bounds.start),
            state_size,
        );
        // The components from `range_start` up to the current block are alike, and have not been handled.
        let (mut range_start, mut count, mut listed_count) = (bounds.start, 0, 0);
        for start in (bounds.start..bounds.end).step_by(64) {
            let selected = bits::select_range(start, bounds.end);
            let last = if start + 64 >= bounds.end { selected ^ selected >> 1 } else { 0 };
            let range_ends = self.find_range_ends(start) & selected | last;
            if range_ends == 0 {
                continue;
            }
            let is_varied = range_ends.count_ones() > MAX_RANGES;
            let ends = iter_ones(if is_varied { 0 } else { range_ends }).map(|offset| start + offset + 1);
            for end in ends.chain((is_varied && range_start < start).then_some(start)) {
                let range = std::mem::replace(&mut range_start, end)..end;
                let mask = self.masks[range.start];
                if mask & mask.wrapping_sub(1) == 0 {
                    count += self.apply_range(segment, range, components, context);
                    continue;
                }
                for start in range.step_by(64) {
                    listed_count +=
                        self.list_active(start, bits::select_range(start, end), states, components, context);
                }
            }
            if is_varied {
                listed_count += self.list_active(start, selected, states, components, context);
                range_start = start + 64;
            }
            if listed_count >= BATCH_SIZE {
                count += std::mem::take(&mut listed_count);
                self.apply_lists(segment, components, context);
            }
        }
        if listed_count > 0 {
            self.apply_lists(segment, components, context);
        }
        count + listed_count
    }

    /// Returns a bit for each of the 64 components from `start` on that differs from the next one.
    #[inline(always)]
    fn find_range_ends(&self, start: usize) -> u64 {
        let marks: &[_; 65] = bits::get_block(&self.marks, start);
        let masks: &[_; 65] = bits::get_block(&self.masks, start);
        let patterns: &[_; 65] = bits::get_block(&self.plan.patterns.by_component, start);
        bits::collect(|index| {
            let marks = u8::from(marks[index].is_pending()) ^ u8::from(marks[index + 1].is_pending());
            marks | (masks[index] ^ masks[index + 1]) | (patterns[index] ^ patterns[index + 1]) != 0
        })
    }

    /// Applies the transitions of components that are alike and have at most one message. Returns their number.
    #[inline(always)]
    fn apply_range(
        &mut self,
        segment: usize,
        range: Range<usize>,
        components: &mut ComponentTable,
        context: &mut StepContext,
    ) -> usize {
        let (is_imminent, count) = (self.marks[range.start].is_pending(), range.len());
        let input =
            self.iter_bag(range.start).next().map(|(slot, port)| UniformInput { port, slot, stride: 1 });
        if !is_imminent && input.is_none() {
            return 0;
        }
        self.apply_uniformly(segment, range, (is_imminent, input), components, context);
        count
    }

    /// Applies one kind of transition to a range within a segment. `kind` is whether its components are imminent, and
    /// their input.
    pub(super) fn apply_uniformly(
        &mut self,
        segment: usize,
        range: Range<usize>,
        kind: (bool, Option<UniformInput>),
        components: &mut ComponentTable,
        context: &mut StepContext,
    ) {
        let ((bounds, array), time) = (&self.plan.segments[segment], context.now.after(self.common_advance));
        if let Some(array) = array.and_then(|array| components.arrays.all[array].as_dense()) {
            let (records, marks) = (&mut components.records, &mut self.next_marks);
            return array.apply_uniform_transitions(bounds, range, kind, time, records, marks, context);
        }
        for (offset, index) in (0..).zip(range) {
            let bag = kind.1.map(|UniformInput { port, slot, stride }| (slot + offset * stride, port));
            apply_with_bag(index, bag.into_iter(), components, context);
        }
    }

    /// Lists the active ones of the `selected` components from `start` on, prefetches their memory, and returns
    /// their number. The state of component `i` is at `state_base + i * state_size`.
    #[inline(never)]
    fn list_active(
        &mut self,
        start: usize,
        selected: u64,
        (state_base, state_size): (*const u8, usize),
        components: &ComponentTable,
        context: &StepContext,
    ) -> usize {
        let marks: &[_; 64] = bits::get_block(&self.marks, start);
        let masks: &[_; 64] = bits::get_block(&self.masks, start);
        let patterns: &[_; 64] = bits::get_block(&self.plan.patterns.by_component, start);
        let active =
            bits::collect(|index| u8::from(marks[index].is_pending()) | masks[index] != 0) & selected;
        // Earlier components have usually read the messages of all but the last coupling.
        let couplings = &self.plan.patterns.couplings[usize::from(patterns[32])];
        let arena = context.messages.arena.entries();
        let first_slot = start.wrapping_add_signed(couplings.last().map_or(0, |coupling| coupling.distance));
        let (records, states) =
            (components.records.as_ptr().wrapping_add(start), state_base.wrapping_add(start * state_size));
        let is_large = self.plan.component_count >= PREFETCH_THRESHOLD;
        for offset in iter_ones(active) {
            let (mask, is_imminent) = (masks[offset], marks[offset].is_pending());
            let list = usize::from(LIST_BY_MASK[usize::from(mask)]) | usize::from(is_imminent);
            let (component, head) = ((start + offset) as u32, u16::from_le_bytes([mask, patterns[offset]]));
            self.lists[list % LIST_COUNT].push(ListedBag { component, head, is_imminent });
            if is_large {
                prefetch(records.wrapping_add(offset));
                prefetch(states.wrapping_add(offset * state_size));
                arena.prefetch_slot(first_slot.wrapping_add(offset));
            }
        }
        active.count_ones() as usize
    }

    fn apply_lists(&mut self, segment: usize, components: &mut ComponentTable, context: &mut StepContext) {
        let ((bounds, array), time) = (&self.plan.segments[segment], context.now.after(self.common_advance));
        let array = array.and_then(|array| components.arrays.all[array].as_dense());
        let array = array.expect("only the components of a dense array are listed");
        let (records, deliveries) = (&mut components.records, &self.plan.patterns.deliveries);
        for list in self.lists.iter_mut().filter(|list| !list.is_empty()) {
            array.apply_listed_transitions(
                bounds,
                list,
                deliveries,
                time,
                records,
                &mut self.next_marks,
                context,
            );
            list.clear();
        }
    }

    /// Returns the slot and the port of each message for the component at `index`.
    #[inline(always)]
    fn iter_bag(&self, index: usize) -> impl Iterator<Item = (u32, u32)> {
        let patterns = &self.plan.patterns;
        iter_ones(self.masks[index].into()).map(move |position| {
            let coupling = &patterns.couplings[usize::from(patterns.by_component[index])][position];
            (index.wrapping_add_signed(coupling.distance) as u32, coupling.port)
        })
    }

    /// Applies the transition of one component as the general path does. Returns whether it is active.
    fn apply_generally(
        &mut self,
        index: usize,
        components: &mut ComponentTable,
        context: &mut StepContext,
    ) -> bool {
        let is_active = self.masks[index] != 0 || self.marks[index].is_pending();
        if is_active {
            apply_with_bag(index, self.iter_bag(index), components, context);
            self.next_marks[index] = Mark::APPLIED;
        }
        is_active
    }
}

/// Links the slots and the ports in `bag`, and applies the transition of the component at `index`.
fn apply_with_bag(
    index: usize,
    bag: impl Iterator<Item = (u32, u32)>,
    components: &mut ComponentTable,
    context: &mut StepContext,
) {
    let deliveries = &mut context.messages.deliveries;
    deliveries.clear();
    deliveries.extend(bag.zip(1..).map(|((slot, port), next)| Delivery { slot, port, next: BagHead(next) }));
    let record = &mut components.records[index];
    record.bag = if deliveries.is_empty() { BagHead::IMMINENT } else { BagHead(0) };
    let array = &mut components.arrays.all[record.array as usize];
    array.apply_transitions(&[LocalIndex(index as u32)], &mut components.records, context);
}
