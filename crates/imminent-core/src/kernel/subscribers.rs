//! Activates the subscribers of the outputs that a sweep has published with no message.

use super::KernelState;
use crate::messaging::BagHead;

impl KernelState {
    /// Adds the subscribers to the active components. They follow the others, in ascending order.
    #[inline(never)]
    pub(super) fn activate_subscribers(&mut self) {
        let subscribers = &mut self.context.messages.neighborhoods.subscribers;
        let (active, records) = (self.router.active_mut(), self.components.records.as_mut_slice());
        active.retain(|index| !subscribers.contains(index));
        let mut active = active.appender();
        subscribers.drain(|index| {
            let bag = &mut records[index].bag;
            bag.0 = bag.0.min(BagHead::NEIGHBOR_CHANGED.0);
            active.push_if(index, true);
        });
    }
}
