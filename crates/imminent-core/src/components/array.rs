//! The states of one model type, and the loops over them. They are compiled once for each type.

use std::any::{Any, TypeId};

use super::call::{
    StructureCall, TransitionCall, apply_silent_transitions, change_structure, compute_output,
};
use super::{ComponentRecord, DenseArray, State, StateIndex, StepContext};
use crate::index::{LocalIndex, StorageIndex};
use crate::memory::{self, PrefetchDepth, prefetch_state};
use crate::messaging::{BagHead, Delivery, MessageBuffer, MessageBufferView, Outbox, PackedTarget};
use crate::model::{Atomic, Interface};
use crate::time::Time;

/// The states of the components that have one model type and the same ports.
///
/// A method that takes `indices` handles the leading ones that belong to this array, and returns how many those are.
pub(crate) trait ComponentArray: Any + Send {
    /// Calls the output function λ of imminent components.
    fn compute_outputs(
        &self,
        indices: &[LocalIndex],
        records: &mut [ComponentRecord],
        context: &mut StepContext,
    ) -> usize;

    /// Calls the transition function of active components, and then the time advance function.
    fn apply_transitions(
        &mut self,
        indices: &[LocalIndex],
        records: &mut [ComponentRecord],
        context: &mut StepContext,
    ) -> usize;

    /// Computes the output of the only imminent component, for the fast path.
    ///
    /// If that is at most one message, which leads directly to at most two other distinct components of this partition,
    /// this also applies the internal transition and returns the message's target. Otherwise it returns
    /// [`PackedTarget::UNROUTED`]. A model with silent events may first execute earlier steps that send nothing.
    fn execute_single_imminent(
        &mut self,
        component: StorageIndex,
        record: &mut ComponentRecord,
        context: &mut StepContext,
    ) -> PackedTarget;

    /// Applies the external transition for the step's only message, for the fast path. Returns the next event time.
    fn deliver_single_message(
        &mut self,
        target: PackedTarget,
        record: &mut ComponentRecord,
        context: &mut StepContext,
    ) -> Time;

    /// Returns the loops of the dense path, if they have been compiled for this type.
    fn as_dense(&mut self) -> Option<&mut dyn DenseArray>;

    fn prefetch(&self, indices: &[LocalIndex], records: &[ComponentRecord], depth: PrefetchDepth) -> usize;

    fn reserve(&mut self, additional: usize);

    fn truncate(&mut self, len: u32);

    fn swap(&mut self, element: u32, other: u32);

    /// Drops a state, and moves the last one into its position.
    fn swap_remove(&mut self, element: u32);

    /// Returns the function that calls `change_structure` for this type.
    fn get_structure_call(&self) -> StructureCall;

    /// Moves the states from `element` on to a new array.
    fn split_off(&mut self, element: u32) -> Box<dyn ComponentArray>;

    /// Undoes `split_off`.
    fn append(&mut self, other: Box<dyn ComponentArray>);

    fn len(&self) -> u32;

    fn model_type(&self) -> ModelType;

    fn state(&self, element: u32) -> &dyn State;

    fn state_mut(&mut self, element: u32) -> &mut dyn State;
}

/// The constants of an [`Atomic`] type.
#[derive(Clone, Copy)]
pub(crate) struct ModelType {
    pub id: TypeId,
    pub name: &'static str,
    pub size: usize,
    pub is_dynamic: bool,
    pub can_stop_run: bool,
    pub inspects_couplings: bool,
    pub can_change_structure: bool,
}

pub(super) struct TypedComponentArray<M> {
    /// The value of [`ComponentRecord::array`] for its components.
    pub index: u32,
    pub interface: std::sync::Arc<Interface>,
    pub states: Vec<M>,
    /// Only the code that sets this makes the compiler generate the loops of the dense path for `M`.
    pub as_dense: Option<fn(&mut Self) -> &mut dyn DenseArray>,
}

impl<M> TypedComponentArray<M> {
    #[inline(always)]
    pub fn push(&mut self, model: M) -> StateIndex {
        memory::push(&mut self.states, model);
        StateIndex { array: self.index, element: self.states.len() as u32 - 1 }
    }
}

impl<M: Atomic> ComponentArray for TypedComponentArray<M> {
    fn compute_outputs(
        &self,
        indices: &[LocalIndex],
        records: &mut [ComponentRecord],
        context: &mut StepContext,
    ) -> usize {
        if let Some(sweep) = M::SWEEP_FUNCTIONS
            && let Some(count) =
                sweep.sweep_outputs((&self.states, &self.interface), indices, records, context)
        {
            return count;
        }
        let StepContext { now, range, messages: MessageBuffer { arena, flags, .. }, current_call, .. } =
            context;
        let states = self.states.as_slice();
        for (count, &index) in indices.iter().enumerate() {
            let record = &mut records[index];
            if record.array != self.index {
                return count;
            }
            record.bag = BagHead::IMMINENT;
            let (model, sender) =
                (&states[record.element as usize], (range.to_storage(index), record.first_route));
            compute_output((model, &self.interface), sender, *now, Outbox::new(arena), flags, current_call);
        }
        indices.len()
    }

    fn apply_transitions(
        &mut self,
        indices: &[LocalIndex],
        records: &mut [ComponentRecord],
        context: &mut StepContext,
    ) -> usize {
        if let Some(sweep) = M::SWEEP_FUNCTIONS
            && let Some(count) = sweep.sweep_transitions(&mut self.states, indices, records, context)
        {
            return count;
        }
        let StepContext { now, range, messages, current_call, imminent_again, rescheduled, deferred, .. } =
            context;
        let (now, states, messages) = (*now, self.states.as_mut_slice(), messages.view());
        let (mut imminent_again, mut rescheduled) = (imminent_again.appender(), rescheduled.appender());
        for (count, &index) in indices.iter().enumerate() {
            let record = &mut records[index];
            if record.array != self.index {
                return count;
            }
            let (old_time, bag) = (record.next_time, std::mem::replace(&mut record.bag, BagHead::IDLE));
            let (model, component) = (&mut states[record.element as usize], range.to_storage(index));
            let call = TransitionCall { component, now, range: *range, record, current_call, deferred };
            let next_time = call.apply(model, old_time == now, bag, &messages);
            if next_time == now {
                imminent_again.push_if(index, true);
            } else {
                rescheduled.push_if(index, next_time.is_finite() & (next_time != old_time));
            }
        }
        indices.len()
    }

    fn execute_single_imminent(
        &mut self,
        component: StorageIndex,
        record: &mut ComponentRecord,
        context: &mut StepContext,
    ) -> PackedTarget {
        let model = &mut self.states[record.element as usize];
        let StepContext { now, range, routes, messages, current_call, deferred, is_only_component, .. } =
            context;
        // The arena is empty already, but this lets the compiler forward the message's route without reading it back.
        messages.arena.skip_to(0);
        let (sender, outbox) = ((component, record.first_route), Outbox::new(&mut messages.arena));
        compute_output((model, &self.interface), sender, *now, outbox, &messages.flags, current_call);
        let target = match messages.arena.len() {
            0 => PackedTarget::NOWHERE,
            1 => routes.first[messages.arena.origin(0).route as usize],
            _ => return PackedTarget::UNROUTED,
        };
        let is_other =
            |target: PackedTarget| target.component != component && range.contains(target.component);
        let are_others = |[a, b]: [PackedTarget; 2]| a.component != b.component && is_other(a) && is_other(b);
        if !(is_other(target)
            || target == PackedTarget::NOWHERE
            || routes.get_pair(target).is_some_and(are_others))
        {
            std::hint::cold_path();
            return PackedTarget::UNROUTED;
        }
        if *is_only_component && messages.arena.len() == 0 && model.get_silent_steps().is_some() {
            apply_silent_transitions(model, component, record, context);
            return target;
        }
        let call = TransitionCall { component, now: *now, range: *range, record, current_call, deferred };
        call.apply(model, true, BagHead::IMMINENT, &messages.view());
        target
    }

    fn deliver_single_message(
        &mut self,
        target: PackedTarget,
        record: &mut ComponentRecord,
        context: &mut StepContext,
    ) -> Time {
        let StepContext { now, range, messages, current_call, deferred, .. } = context;
        let (model, PackedTarget { component, port }) = (&mut self.states[record.element as usize], target);
        let messages = MessageBufferView {
            deliveries: &[Delivery { slot: 0, port, next: BagHead::IDLE }],
            ..messages.view()
        };
        let call = TransitionCall { component, now: *now, range: *range, record, current_call, deferred };
        call.apply(model, false, BagHead(0), &messages)
    }

    fn as_dense(&mut self) -> Option<&mut dyn DenseArray> {
        Some(self.as_dense?(self))
    }

    fn prefetch(&self, indices: &[LocalIndex], records: &[ComponentRecord], depth: PrefetchDepth) -> usize {
        let own =
            indices.iter().map(|&index| &records[index]).take_while(|record| record.array == self.index);
        own.map(|record| prefetch_state(&self.states[record.element as usize], depth)).count()
    }

    fn reserve(&mut self, additional: usize) {
        memory::reserve(&mut self.states, additional);
    }

    fn truncate(&mut self, len: u32) {
        self.states.truncate(len as usize);
    }

    fn swap(&mut self, element: u32, other: u32) {
        self.states.swap(element as usize, other as usize);
    }

    fn swap_remove(&mut self, element: u32) {
        self.states.swap_remove(element as usize);
    }

    fn get_structure_call(&self) -> StructureCall {
        if M::CHANGES_STRUCTURE {
            change_structure::<M>
        } else {
            |_, _, _| {
                Err("it changes the structure, so it needs `const CHANGES_STRUCTURE: bool = true;`".into())
            }
        }
    }

    fn split_off(&mut self, element: u32) -> Box<dyn ComponentArray> {
        let states = memory::split_off(&mut self.states, element as usize);
        Box::new(TypedComponentArray {
            index: self.index,
            interface: self.interface.clone(),
            states,
            as_dense: self.as_dense,
        })
    }

    fn append(&mut self, other: Box<dyn ComponentArray>) {
        let other = (other as Box<dyn Any>).downcast::<Self>().expect("an array has one type");
        memory::append(&mut self.states, other.states);
    }

    fn len(&self) -> u32 {
        self.states.len() as u32
    }

    fn model_type(&self) -> ModelType {
        let (id, name) = (TypeId::of::<M>(), std::any::type_name::<M>());
        ModelType {
            id,
            name,
            size: size_of::<M>(),
            is_dynamic: M::IS_DYNAMIC,
            can_stop_run: M::CAN_STOP_RUN,
            inspects_couplings: M::INSPECTS_COUPLINGS,
            can_change_structure: M::CHANGES_STRUCTURE,
        }
    }

    fn state(&self, element: u32) -> &dyn State {
        &self.states[element as usize]
    }

    fn state_mut(&mut self, element: u32) -> &mut dyn State {
        &mut self.states[element as usize]
    }
}
