//! Lets a model type with a neighborhood buffer handle a sequence of its components in one call.
//!
//! The model then looks up its buffer once, publishes with no message, and can evaluate several elements together.

use super::{ComponentRecord, CurrentCall, IndexList, StepContext};
use crate::error::ModelFunction;
use crate::index::{LocalIndex, PartitionRange};
use crate::messaging::{
    Arena, BagHead, ControlFlags, MessageBuffer, MessageBufferView, NeighborhoodBuffer, Origin, Outbox,
    SubscriberSet,
};
use crate::model::{Atomic, Inputs, Interface, Outputs};
use crate::time::Time;

/// The functions that replace the kernel's loops over the elements of a neighborhood array. They must have the same
/// effect as the model's own functions. The model cannot defer a step or change the structure.
pub struct SweepFunctions<M> {
    /// Computes the outputs. In place of a message on the first port, it may write to the buffer and insert the
    /// subscribers into the set, provided that all of them are local and that the port has no couplings.
    pub compute_outputs: fn(&mut OutputSweep<'_, M>, &mut dyn NeighborhoodBuffer, &mut SubscriberSet),
    /// Applies the transitions.
    pub apply_transitions: fn(&mut TransitionSweep<'_, M>, &dyn NeighborhoodBuffer),
}

/// Selects the components of one component array that are elements of one neighborhood array.
#[derive(Clone, Copy)]
struct Membership {
    array: u32,
    /// The local index of element 0, modulo 2³².
    offset: u32,
    element_count: u32,
}

impl Membership {
    #[inline(always)]
    fn find_element(self, index: LocalIndex, record: &ComponentRecord) -> Option<usize> {
        let element = index.0.wrapping_sub(self.offset);
        (record.array == self.array && element < self.element_count).then_some(element as usize)
    }
}

/// A sequence of imminent elements, in ascending order.
pub struct OutputSweep<'a, M> {
    indices: &'a [LocalIndex],
    membership: Membership,
    records: &'a mut [ComponentRecord],
    states: &'a [M],
    interface: &'a Interface,
    now: Time,
    range: PartitionRange,
    arena: &'a mut Arena,
    flags: &'a ControlFlags,
    current_call: &'a mut CurrentCall,
}

impl<M: Atomic> OutputSweep<'_, M> {
    /// Calls `compute_output` with the index in the neighborhood array, the state and the ports of each element.
    #[inline(always)]
    pub fn for_each(&mut self, mut compute_output: impl FnMut(usize, &M, &mut Outputs<M>)) {
        let OutputSweep { membership, states, interface, now, range, flags, .. } = *self;
        let (records, arena, current_call) = (&mut *self.records, &mut *self.arena, &mut *self.current_call);
        let mut indices = self.indices;
        while let [index, rest @ ..] = indices
            && let record = &mut records[*index]
            && let Some(element) = membership.find_element(*index, record)
        {
            let component = range.to_storage(*index);
            (record.bag, indices) = (BagHead::IMMINENT, rest);
            *current_call = CurrentCall::new(component, ModelFunction::Output);
            let origin = Origin { sender: component.unpermuted(), route: record.first_route };
            let mut outputs = Outputs::new(Outbox::new(arena), origin, &interface.outputs, flags, now);
            compute_output(element, &states[record.element as usize], &mut outputs);
        }
        self.indices = indices;
    }
}

/// The transition that one element has to apply.
#[derive(Clone, Copy)]
pub struct ElementTransition {
    /// The index in the neighborhood array.
    pub element: usize,
    /// Whether the transition is internal or confluent.
    pub is_imminent: bool,
    /// The time since the previous transition.
    pub elapsed: Time,
}

/// A sequence of active elements.
pub struct TransitionSweep<'a, M> {
    indices: &'a [LocalIndex],
    membership: Membership,
    records: &'a mut [ComponentRecord],
    states: &'a mut [M],
    now: Time,
    range: PartitionRange,
    messages: MessageBufferView<'a>,
    current_call: &'a mut CurrentCall,
    imminent_again: &'a mut IndexList,
    rescheduled: &'a mut IndexList,
}

impl<M: Atomic> TransitionSweep<'_, M> {
    /// Returns the current time.
    #[inline(always)]
    pub fn now(&self) -> Time {
        self.now
    }

    /// Returns the index and the state of each element that has yet to apply its transition.
    #[inline(always)]
    pub fn iter_remaining(&self) -> impl Iterator<Item = (usize, &M)> {
        let (membership, records, states) = (self.membership, &*self.records, &*self.states);
        self.indices.iter().map_while(move |&index| {
            let record = &records[index];
            Some((membership.find_element(index, record)?, &states[record.element as usize]))
        })
    }

    /// Calls `apply_transition` for up to `max_count` of the remaining elements, and schedules their next events.
    #[inline(always)]
    pub fn apply(
        &mut self,
        max_count: usize,
        mut apply_transition: impl FnMut(&mut M, ElementTransition, &Inputs<M>),
    ) {
        let TransitionSweep { membership, now, range, messages, .. } = *self;
        let (records, states, current_call) =
            (&mut *self.records, &mut *self.states, &mut *self.current_call);
        let (mut rescheduled, mut count) = (self.rescheduled.appender(), 0);
        for &index in &self.indices[..max_count.min(self.indices.len())] {
            let record = &mut records[index];
            let Some(element) = membership.find_element(index, record) else { break };
            let (old_time, bag) = (record.next_time, std::mem::replace(&mut record.bag, BagHead::IDLE));
            let (model, component) = (&mut states[record.element as usize], range.to_storage(index));
            let (is_imminent, elapsed) = (old_time == now, now.since(record.last_time));
            let function = if is_imminent { ModelFunction::Confluent } else { ModelFunction::External };
            *current_call = CurrentCall::new(component, function);
            let inputs = Inputs::new(&messages, bag, component, now);
            apply_transition(model, ElementTransition { element, is_imminent, elapsed }, &inputs);
            let next_time = now.after(model.time_advance());
            (record.last_time, record.next_time) = (now, next_time);
            if next_time == now {
                std::hint::cold_path();
                self.imminent_again.appender().push_if(index, true);
            } else {
                rescheduled.push_if(index, next_time.is_finite() & (next_time != old_time));
            }
            count += 1;
        }
        self.indices = &self.indices[count..];
    }
}

impl<M: Atomic> SweepFunctions<M> {
    /// Computes the outputs of the leading `indices` that share a buffer, and returns their number. Returns `None` if the
    /// first has no buffer, or if an observer needs the messages.
    #[inline(always)]
    pub(super) fn sweep_outputs(
        self,
        (states, interface): (&[M], &Interface),
        indices: &[LocalIndex],
        records: &mut [ComponentRecord],
        context: &mut StepContext,
    ) -> Option<usize> {
        let StepContext { now, range, messages, current_call, .. } = context;
        let (MessageBuffer { arena, neighborhoods, flags, .. }, now, range) = (messages, *now, *range);
        let first = *indices.first().filter(|_| !neighborhoods.is_observed)?;
        let (elements, buffer, subscribers) = neighborhoods.find_mut(range.to_storage(first))?;
        let (array, offset) = (records[first].array, elements.start.wrapping_sub(range.first.0));
        let membership = Membership { array, offset, element_count: elements.len() as u32 };
        subscribers.offset = offset;
        let mut sweep = OutputSweep {
            indices,
            membership,
            records,
            states,
            interface,
            now,
            range,
            arena,
            flags,
            current_call,
        };
        (self.compute_outputs)(&mut sweep, buffer, subscribers);
        Some(indices.len() - sweep.indices.len())
    }

    /// Applies the transitions of the leading `indices` that share a buffer, and returns their number. Returns `None` if
    /// the first has no buffer.
    #[inline(always)]
    pub(super) fn sweep_transitions(
        self,
        states: &mut [M],
        indices: &[LocalIndex],
        records: &mut [ComponentRecord],
        context: &mut StepContext,
    ) -> Option<usize> {
        let StepContext { now, range, messages, current_call, imminent_again, rescheduled, .. } = context;
        let (first, messages) = (*indices.first()?, messages.view());
        let (elements, buffer) = messages.neighborhoods.find_array(range.to_storage(first))?;
        let (array, offset) = (records[first].array, elements.start.wrapping_sub(range.first.0));
        let mut sweep = TransitionSweep {
            indices,
            membership: Membership { array, offset, element_count: elements.len() as u32 },
            records,
            states,
            now: *now,
            range: *range,
            messages,
            current_call,
            imminent_again,
            rescheduled,
        };
        (self.apply_transitions)(&mut sweep, buffer);
        Some(indices.len() - sweep.indices.len())
    }
}
