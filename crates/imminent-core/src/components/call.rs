//! The only code that calls a model's output and transition functions, and its `change_structure`.

use std::any::Any;
use std::marker::PhantomData;

use super::{ComponentArrays, ComponentRecord, CurrentCall, DeferredComponents, StateIndex, StepContext};
use crate::error::{ModelError, ModelFunction, catch_model_error};
use crate::index::{PartitionRange, StorageIndex};
use crate::memory;
use crate::messaging::{BagHead, ControlFlags, MessageBufferView, Origin, Outbox};
use crate::model::{Atomic, Clock, Deferral, Inputs, Interface, Outputs, SilentSteps, Structure};
use crate::time::Time;

/// Calls the output function λ of `component`, whose routes start at `first_route`.
#[inline(always)]
pub(super) fn compute_output<M: Atomic>(
    (model, interface): (&M, &Interface),
    (component, first_route): (StorageIndex, u32),
    now: Time,
    outbox: Outbox<'_>,
    flags: &ControlFlags,
    current_call: &mut CurrentCall,
) {
    *current_call = CurrentCall::new(component, ModelFunction::Output);
    // If the components are permuted, the kernel corrects the senders before it routes the messages.
    let origin = Origin { sender: component.unpermuted(), route: first_route };
    model.output(&mut Outputs::new(outbox, origin, &interface.outputs, flags, now));
}

/// The transition of one component in one step.
pub(super) struct TransitionCall<'a> {
    pub component: StorageIndex,
    pub now: Time,
    pub range: PartitionRange,
    pub record: &'a mut ComponentRecord,
    pub current_call: &'a mut CurrentCall,
    pub deferred: &'a mut DeferredComponents,
}

impl TransitionCall<'_> {
    /// Applies δint, δcon or δext, and returns the next event time.
    #[inline(always)]
    pub fn apply<M: Atomic>(
        mut self,
        model: &mut M,
        is_imminent: bool,
        bag: BagHead,
        messages: &MessageBufferView<'_>,
    ) -> Time {
        let TransitionCall { component, now, ref record, ref mut current_call, .. } = self;
        if bag.is_empty() {
            **current_call = CurrentCall::new(component, ModelFunction::Internal);
            model.internal();
        } else if is_imminent {
            **current_call = CurrentCall::new(component, ModelFunction::Confluent);
            model.confluent(&Inputs::new(messages, bag, component, now));
        } else {
            **current_call = CurrentCall::new(component, ModelFunction::External);
            model.external(now.since(record.last_time), &Inputs::new(messages, bag, component, now));
        }
        self.schedule(model)
    }

    /// Calls the time advance function, and returns the next event time.
    #[inline(always)]
    fn schedule<M: Atomic>(self, model: &mut M) -> Time {
        let TransitionCall { component, now, range, record, current_call, deferred } = self;
        *current_call = CurrentCall::new(component, ModelFunction::TimeAdvance);
        let advance = model.time_advance();
        (record.last_time, record.next_time) = (now, now.after(advance));
        if advance == Time::ZERO
            && let deferral = model.deferral()
            && deferral != Deferral::None
        {
            record.next_time = Time::INFINITY;
            deferred.insert(range.offset(component), deferral, now);
        }
        if model.changes_structure() {
            deferred.add_requester(range.offset(component));
        }
        record.next_time
    }
}

/// Applies δint to the only component of a model, and lets it continue with [silent steps](crate::model::SilentSteps).
#[inline(always)]
pub(super) fn apply_silent_transitions<M: Atomic>(
    model: &mut M,
    component: StorageIndex,
    record: &mut ComponentRecord,
    context: &mut StepContext,
) {
    /// Adopts the time and the number of the steps when it is dropped, so that an error has them too.
    struct Guard<'a, M: Atomic>(&'a mut M, &'a mut StepContext);

    impl<M: Atomic> Drop for Guard<'_, M> {
        fn drop(&mut self) {
            let Guard(model, context) = self;
            context.silent_step_count = model.get_silent_steps().map_or(0, SilentSteps::finish);
            context.now = Clock.now();
        }
    }

    if let Some(steps) = model.get_silent_steps() {
        steps.allow(context.deferred.fast_path_end, &context.messages.flags);
    }
    context.current_call = CurrentCall::new(component, ModelFunction::Internal);
    Guard(model, context).0.internal();
    let StepContext { now, range, current_call, deferred, .. } = context;
    TransitionCall { component, now: *now, range: *range, record, current_call, deferred }.schedule(model);
}

/// Returns the component arrays of a kernel, whose type this module cannot name.
type GetArrays = fn(&mut dyn Any) -> &mut ComponentArrays;

pub(crate) type StructureCall = fn(&mut dyn Any, GetArrays, StateIndex) -> Result<(), ModelError>;

/// Lets a component change the structure of `kernel`. Its state leaves its array during the call, because the call can
/// add states to that array. Those move up by one when it returns.
pub(super) fn change_structure<M: Atomic>(
    kernel: &mut dyn Any,
    get_arrays: GetArrays,
    StateIndex { array, element }: StateIndex,
) -> Result<(), ModelError> {
    let states = &mut get_arrays(kernel).get_typed_array::<M>(array).states;
    let (mut model, last) = (states.swap_remove(element as usize), states.len());
    let result =
        catch_model_error(|| model.change_structure(&mut Structure { kernel, requester: PhantomData }));
    let states = &mut get_arrays(kernel).get_typed_array::<M>(array).states;
    memory::push(states, model);
    (last + 1..states.len()).rev().for_each(|index| states.swap(index - 1, index));
    states.swap(element as usize, last);
    result
}
