//! Prefetches the memory of the next few steps.
//!
//! In a large model each event causes a chain of cache misses: the record, the state, the route, and the receiver's
//! record and state. Following the chains of many events one level at a time lets those misses overlap.

use crate::components::{ComponentTable, StepContext};
use crate::index::LocalIndex;
use crate::memory::{PREFETCH_THRESHOLD, PrefetchDepth, prefetch};
use crate::messaging::{DelayedMessageQueue, RouteTarget};

/// The output port that a component will use is unknown, so this many are followed.
const MAX_OUTPUTS: usize = 4;

#[derive(Default)]
pub(super) struct Prefetcher {
    senders: Vec<LocalIndex>,
    receivers: Vec<LocalIndex>,
    /// The latest batch of senders, until the stage that changes the structure has prefetched for it too.
    pub latest_senders: Vec<LocalIndex>,
}

impl Prefetcher {
    #[inline(always)]
    pub fn prefetch_senders(
        &mut self,
        senders: impl Iterator<Item = LocalIndex>,
        components: &ComponentTable,
        context: &StepContext,
    ) {
        self.senders.extend(senders);
        self.prefetch_lists(components, context);
    }

    #[inline(always)]
    pub fn prefetch_receivers(
        &mut self,
        delayed: &mut DelayedMessageQueue,
        components: &ComponentTable,
        context: &StepContext,
    ) {
        if components.records.len() >= PREFETCH_THRESHOLD
            && let Some(targets) = delayed.take_prefetch_targets()
        {
            self.receivers.extend(targets.filter_map(|target| context.range.to_local(target.component)));
            self.prefetch_lists(components, context);
        }
    }

    #[inline(never)]
    fn prefetch_lists(&mut self, components: &ComponentTable, context: &StepContext) {
        let (records, routes) = (components.records.as_slice(), &*context.routes);
        self.receivers.iter().for_each(|&receiver| prefetch(&records[receiver]));
        let get_targets = |&sender: &LocalIndex| {
            let end = records
                .get(sender.0 as usize + 1)
                .map_or(routes.first.len(), |next| next.first_route as usize);
            let start = records[sender].first_route as usize;
            &routes.first[start..end.clamp(start, start + MAX_OUTPUTS)]
        };
        self.senders.iter().map(get_targets).for_each(|targets| prefetch(targets.as_ptr()));
        components.prefetch_states(&self.senders, PrefetchDepth::State);
        for target in self.senders.iter().flat_map(get_targets) {
            if let Some(receiver) = context.range.to_local(target.component) {
                prefetch(&records[receiver]);
                self.receivers.push(receiver);
            } else if let RouteTarget::Transform(index) = target.unpack() {
                prefetch(&routes.transforms[index]);
            }
        }
        components.prefetch_states(&self.senders, PrefetchDepth::Pointees);
        components.prefetch_states(&self.receivers, PrefetchDepth::State);
        components.prefetch_states(&self.receivers, PrefetchDepth::Pointees);
        std::mem::swap(&mut self.senders, &mut self.latest_senders);
        self.senders.clear();
        self.receivers.clear();
    }
}
