//! The loops of the dense path over consecutive components of one type. `kernel/dense` drives them.
//!
//! That path runs only in a sequential kernel, where a component's local index, storage index and identity are equal.
//! The index is also the arena slot of the component's message.

use std::ops::Range;

use super::array::TypedComponentArray;
use super::call::{TransitionCall, compute_output};
use super::{ComponentRecord, CurrentCall, DeferredComponents, IndexList, StepContext};
use crate::index::{LocalIndex, PartitionRange, StorageIndex, iter_ones};
use crate::memory::prefetch;
use crate::messaging::{BagHead, Delivery, Entries, MessageBuffer, MessageBufferView};
use crate::model::{Atomic, Interface};
use crate::time::Time;

/// How many words of imminent components ahead their states and slots are prefetched.
const PREFETCH_WORDS: usize = 3;

/// Consecutive components, whose states are consecutive too.
#[derive(Clone, Copy)]
pub(crate) struct Segment {
    pub start: usize,
    pub end: usize,
    /// The position of the first state in its array.
    pub first_element: usize,
}

impl Segment {
    #[inline(always)]
    fn get_elements(&self, components: Range<usize>) -> Range<usize> {
        components.start - self.start + self.first_element..components.end - self.start + self.first_element
    }
}

/// What a step has done with one component.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Mark(u8);

impl Mark {
    pub const UNTOUCHED: Mark = Mark(0);
    /// It has made a transition, and its next event is not at the step's common time.
    pub const APPLIED: Mark = Mark(2);
    /// Its next event is at the step's common time. The scheduler need not have that event.
    pub const PENDING: Mark = Mark(3);

    #[inline(always)]
    pub fn is_pending(self) -> bool {
        self.0 & 1 != 0
    }
}

/// The only message in the bag of each component of a range.
#[derive(Clone, Copy)]
pub(crate) struct UniformInput {
    pub port: u32,
    /// The slot for the first component, and its increment for each further one.
    pub slot: u32,
    pub stride: u32,
}

/// An active component and its bag, whose slots are relative to the component's index.
#[derive(Clone, Copy)]
pub(crate) struct ListedBag {
    pub component: u32,
    /// The position of its first delivery. The bag is empty if the low byte is zero.
    pub head: u16,
    pub is_imminent: bool,
}

/// Returns the bit for the output port with this offset. All ports from the eighth on share the highest bit.
#[inline(always)]
pub(crate) fn get_port_bit(offset: u32) -> u8 {
    1 << offset.min(7)
}

/// Returns whether `bits` has more than two runs of ones.
#[inline(always)]
fn has_many_runs(bits: u64) -> bool {
    iter_ones(bits & !(bits << 1)).nth(2).is_some()
}

/// The methods that apply transitions set each component's entry in `marks`, and list it in `context` for rescheduling
/// unless its next event is at `common_time`.
pub(crate) trait DenseArray {
    /// Returns the address of the first state and the size of each, for prefetching.
    fn locate_states(&self) -> (*const u8, usize);

    /// Calls the output function of the components whose bits are set in `imminent`, which starts at the segment. Each
    /// message goes to its sender's slot, with the offset of its port as its route. The bit of that port goes to `sent_ports`.
    ///
    /// Stops after a component that has sent several messages, and returns it as the error.
    fn compute_outputs_in_slots(
        &self,
        segment: &Segment,
        imminent: &[u64],
        sent_ports: &mut [u8],
        context: &mut StepContext,
    ) -> Result<(), usize>;

    /// Applies the same kind of transition to each of `components`.
    #[expect(clippy::too_many_arguments, reason = "the compiler knows that separate arguments do not alias")]
    fn apply_uniform_transitions(
        &mut self,
        segment: &Segment,
        components: Range<usize>,
        kind: (bool, Option<UniformInput>),
        common_time: Time,
        records: &mut [ComponentRecord],
        marks: &mut [Mark],
        context: &mut StepContext,
    );

    /// Applies the transition of each component in `bags`, whose heads refer to `deliveries`.
    #[expect(clippy::too_many_arguments, reason = "the compiler knows that separate arguments do not alias")]
    fn apply_listed_transitions(
        &mut self,
        segment: &Segment,
        bags: &[ListedBag],
        deliveries: &[Delivery],
        common_time: Time,
        records: &mut [ComponentRecord],
        marks: &mut [Mark],
        context: &mut StepContext,
    );
}

/// Calls the output function of consecutive components, each of which comes with its entry of `sent_ports`.
#[inline(always)]
fn compute_outputs<'a, M: Atomic>(
    senders: impl ExactSizeIterator<Item = (&'a M, &'a mut u8)>,
    first_slot: usize,
    interface: &Interface,
    context: &mut StepContext,
) -> Result<(), usize> {
    let StepContext { now, messages: MessageBuffer { arena, flags, .. }, current_call, .. } = context;
    arena.fill_slots(
        first_slot,
        senders,
        #[inline(always)]
        |&(model, _), slot, outbox| {
            compute_output(
                (model, interface),
                (StorageIndex(slot as u32), 0),
                *now,
                outbox,
                flags,
                current_call,
            );
        },
        |(_, sent_port), origin| *sent_port = get_port_bit(origin.route),
    )
}

/// One active component.
struct Element<'a, M> {
    index: u32,
    model: &'a mut M,
    record: &'a mut ComponentRecord,
    mark: &'a mut Mark,
}

/// The parts of a [`StepContext`] that a transition needs.
struct Transitions<'a> {
    now: Time,
    common_time: Time,
    range: PartitionRange,
    messages: MessageBufferView<'a>,
    current_call: &'a mut CurrentCall,
    deferred: &'a mut DeferredComponents,
    imminent_again: &'a mut IndexList,
    rescheduled: &'a mut IndexList,
}

impl<'a> Transitions<'a> {
    #[inline(always)]
    fn new(context: &'a mut StepContext, common_time: Time) -> Self {
        let StepContext { now, range, messages, current_call, deferred, imminent_again, rescheduled, .. } =
            context;
        let (now, range, messages) = (*now, *range, messages.view());
        Transitions { now, common_time, range, messages, current_call, deferred, imminent_again, rescheduled }
    }

    #[inline(always)]
    fn apply<M: Atomic>(
        &mut self,
        Element { index, model, record, mark }: Element<'_, M>,
        is_imminent: bool,
        bag: BagHead,
        deliveries: &[Delivery],
        arena: Entries<'_>,
    ) {
        let Transitions { now, common_time, range, ref mut current_call, ref mut deferred, .. } = *self;
        let old_time = if is_imminent { now } else { record.next_time };
        let call =
            TransitionCall { component: StorageIndex(index), now, range, record, current_call, deferred };
        let next_time =
            call.apply(model, is_imminent, bag, &MessageBufferView { arena, deliveries, ..self.messages });
        *mark = Mark(Mark::APPLIED.0 | u8::from(next_time == common_time));
        // The minimum is zero if the time is common or infinite. Two branches would be unpredictable.
        if (next_time.ticks() ^ common_time.ticks()).min(!next_time.ticks()) != 0 {
            std::hint::cold_path();
            if next_time == now {
                self.imminent_again.push(LocalIndex(index));
            } else if next_time != old_time {
                self.rescheduled.push(LocalIndex(index));
            }
        }
    }
}

impl<M: Atomic> DenseArray for TypedComponentArray<M> {
    fn locate_states(&self) -> (*const u8, usize) {
        (self.states.as_ptr().cast(), size_of::<M>())
    }

    fn compute_outputs_in_slots(
        &self,
        segment: &Segment,
        imminent: &[u64],
        sent_ports: &mut [u8],
        context: &mut StepContext,
    ) -> Result<(), usize> {
        let Segment { start, end, .. } = *segment;
        let (states, sent_ports) =
            (&self.states[segment.get_elements(start..end)], &mut sent_ports[start..end]);
        for (word_index, &(mut word)) in imminent.iter().enumerate() {
            let base = 64 * word_index;
            if has_many_runs(word) {
                // The processor predicts the addresses of long runs, but not those of scattered components.
                let upcoming = imminent.get(word_index + PREFETCH_WORDS).copied().unwrap_or(0);
                for offset in iter_ones(upcoming).map(|bit| base + 64 * PREFETCH_WORDS + bit) {
                    prefetch(states.as_ptr().wrapping_add(offset));
                    context.messages.arena.entries().prefetch_slot(start + offset);
                }
                for offset in iter_ones(word).map(|bit| base + bit) {
                    let sender = std::iter::once((&states[offset], &mut sent_ports[offset]));
                    compute_outputs(sender, start + offset, &self.interface, context)?;
                }
                continue;
            }
            while word != 0 {
                // The addition carries through the lowest run of set bits.
                let carried = word.wrapping_add(word.isolate_lowest_one());
                let [first, end] = [word, carried].map(|bits| base + bits.trailing_zeros() as usize);
                word &= carried;
                let senders = states[first..end].iter().zip(&mut sent_ports[first..end]);
                compute_outputs(senders, start + first, &self.interface, context)?;
            }
        }
        Ok(())
    }

    fn apply_uniform_transitions(
        &mut self,
        segment: &Segment,
        components: Range<usize>,
        (is_imminent, input): (bool, Option<UniformInput>),
        common_time: Time,
        records: &mut [ComponentRecord],
        marks: &mut [Mark],
        context: &mut StepContext,
    ) {
        let (first, states) =
            (components.start as u32, &mut self.states[segment.get_elements(components.clone())]);
        let elements = states.iter_mut().zip(&mut records[components.clone()]).zip(&mut marks[components]);
        let elements = elements.enumerate().map(|(offset, ((model, record), mark))| Element {
            index: first + offset as u32,
            model,
            record,
            mark,
        });
        let mut transitions = Transitions::new(context, common_time);
        let arena = transitions.messages.arena;
        let Some(UniformInput { port, mut slot, stride }) = input else {
            for element in elements {
                transitions.apply(element, true, BagHead::IMMINENT, &[], arena);
            }
            return;
        };
        let deliveries = &[Delivery { slot: 0, port, next: BagHead::IDLE }];
        if is_imminent {
            assert!(stride == 1, "the receivers of a broadcast are not imminent");
            for (element, message) in elements.zip(arena.split_from(slot)) {
                transitions.apply(element, true, BagHead(0), deliveries, message);
            }
        } else {
            for element in elements {
                transitions.apply(element, false, BagHead(0), deliveries, arena.relative_to(slot));
                slot += stride;
            }
        }
    }

    fn apply_listed_transitions(
        &mut self,
        segment: &Segment,
        bags: &[ListedBag],
        deliveries: &[Delivery],
        common_time: Time,
        records: &mut [ComponentRecord],
        marks: &mut [Mark],
        context: &mut StepContext,
    ) {
        let Segment { start, end, .. } = *segment;
        let states = &mut self.states[segment.get_elements(start..end)];
        // Equal lengths leave one bounds check.
        let (records, marks) = (&mut records[start..][..states.len()], &mut marks[start..][..states.len()]);
        let mut transitions = Transitions::new(context, common_time);
        let arena = transitions.messages.arena;
        for &ListedBag { component: index, head, is_imminent } in bags {
            let offset = (index as usize).wrapping_sub(start);
            let (model, record, mark) = (&mut states[offset], &mut records[offset], &mut marks[offset]);
            let bag = if head as u8 == 0 { BagHead::IMMINENT } else { BagHead(head.into()) };
            transitions.apply(
                Element { index, model, record, mark },
                is_imminent,
                bag,
                deliveries,
                arena.relative_to(index),
            );
        }
    }
}
