//! Converts a failure in a step to an error that names the components.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::KernelState;
use super::router::MessageLimitExceeded;
use crate::error::{Error, ModelError, ModelFunction, catch_model_error};
use crate::index::{ComponentId, StorageIndex};
use crate::messaging::BagHead;
use crate::time::Time;

impl KernelState {
    /// Attributes `cause` to the latest call into a model.
    pub(super) fn attribute_error(&self, cause: ModelError) -> Error {
        let (call, time) = (self.context.current_call, self.context.now);
        let component = self.describe_sender(call.get_component(|index| self.hierarchy.get_id(index)));
        Error::Model { component, function: call.function, time, cause }
    }

    /// Attributes a failure in a step. Transitions are applied in any order, so this first applies those of lower
    /// components that remain. Then every engine reports the failure of the lowest component.
    pub(super) fn attribute_step_error(&mut self, cause: ModelError) -> Error {
        let (call, error) = (self.context.current_call, self.attribute_error(cause));
        let is_transition = matches!(
            call.function,
            ModelFunction::Internal
                | ModelFunction::External
                | ModelFunction::Confluent
                | ModelFunction::TimeAdvance
        );
        if !is_transition {
            return error;
        }
        let failed = call.get_component(StorageIndex::unpermuted);
        let KernelState { components, context, router, dense, .. } = &mut *self;
        let range = context.range;
        let result = catch_model_error(|| {
            if let Some(dense) = dense.as_mut().filter(|dense| dense.is_applying_transitions()) {
                return dense.apply_remaining_transitions(
                    range.offset(failed.unpermuted()),
                    components,
                    context,
                );
            }
            // On the fast path, a sender's transition precedes the routing of its message.
            let arena = &context.messages.arena;
            if router.active().is_empty() && arena.len() == 1 && arena.origin(0).sender == failed {
                let _ = router.route(&[], &mut components.records, context);
            }
            for index in range.iter().take_while(|&index| range.to_storage(index) < failed.unpermuted()) {
                if components.records[index].bag != BagHead::IDLE {
                    components.apply_transitions(&[index], context);
                }
            }
        });
        result.map_or_else(|cause| self.attribute_error(cause), |()| error)
    }

    #[cold]
    pub(super) fn describe_message_limit_error(&self, exceeded: MessageLimitExceeded) -> Box<Error> {
        const SAMPLE_COUNT: usize = 10_000;
        const NAMED_COUNT: usize = 5;
        let (arena, mut counts) = (&self.context.messages.arena, BTreeMap::<ComponentId, usize>::new());
        for slot in (0..arena.len() as u32).step_by(arena.len().div_ceil(SAMPLE_COUNT).max(1)) {
            *counts.entry(arena.origin(slot).sender).or_default() += 1;
        }
        let mut counts = Vec::from_iter(counts);
        counts.sort_by_key(|&(_, count)| Reverse(count));
        let delayed_sender = self.router.delayed.next_sender().filter(|_| counts.is_empty());
        let senders = counts.iter().take(NAMED_COUNT).map(|&(sender, _)| sender).chain(delayed_sender);
        let senders = senders.map(|sender| self.describe_sender(sender)).collect();
        let time = self.context.now;
        Box::new(match exceeded {
            MessageLimitExceeded::PerStep(limit) => Error::TooManyMessages { time, limit, senders },
            MessageLimitExceeded::Growth(limit) => Error::MessageGrowth { time, limit, senders },
        })
    }

    #[cold]
    pub fn describe_loop(&self, members: impl IntoIterator<Item = StorageIndex>) -> Box<Error> {
        let mut ids = Vec::from_iter(members.into_iter().map(|index| self.hierarchy.get_id(index)));
        ids.sort_unstable();
        let components = ids.into_iter().map(|id| self.get_path(id)).collect();
        Box::new(Error::ZeroTimeLoop { time: self.context.now, components })
    }

    #[cold]
    pub(super) fn describe_out_of_range(&self) -> Box<Error> {
        let index =
            self.range().iter().find(|&index| self.components.records[index].next_time == Time::OUT_OF_RANGE);
        let id = index.map(|index| self.get_id(index)).or(self.router.delayed.next_sender());
        let component = self.describe_sender(id.unwrap_or(ComponentId::OUTSIDE));
        Box::new(Error::OutOfRange { component, time: self.context.now })
    }

    fn describe_sender(&self, sender: ComponentId) -> String {
        if sender == ComponentId::OUTSIDE { "the outside".into() } else { self.get_path(sender) }
    }
}
