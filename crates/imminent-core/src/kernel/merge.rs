//! Turns the kernels of partitions back into a sequential kernel, between two steps. It is the inverse of `split.rs`.

use std::sync::Arc;

use super::{Kernel, SuperdenseTime};
use crate::components::{ComponentTable, StepContext};
use crate::index::{LocalIndex, PartitionRange, StorageIndex};
use crate::messaging::{ControlFlags, Neighborhoods, RouteTarget, TimedEnvelope};

impl Kernel {
    /// Returns one kernel for all of `kernels`, which must have imported their messages, and whose neighborhood buffers
    /// must be savable. It takes over `flags`.
    pub fn merge(mut kernels: Vec<Kernel>, time: SuperdenseTime, flags: Arc<ControlFlags>) -> Kernel {
        let last = kernels.last_mut().expect("a model has a partition");
        // Only the last partition changes its routes.
        let (hierarchy, routes) = (last.hierarchy.clone(), last.context.routes.clone());
        let (dynamic, parameters) = (last.state.dynamic.take(), last.initial_parameters.clone());
        let (settings, neighborhoods) = (last.settings, merge_neighborhoods(&kernels));

        let mut components = ComponentTable::default();
        kernels.iter_mut().for_each(|kernel| components.append(std::mem::take(&mut kernel.state.components)));
        let range = PartitionRange { first: StorageIndex(0), len: components.records.len() as u32 };
        let mut merged =
            Kernel::from_parts(hierarchy, components, StepContext::new(range, routes, neighborhoods));
        merged.apply_settings(settings);
        merged.set_time(time);
        merged.state.initial_parameters = parameters;
        merged.state.context.messages.flags = flags;
        dynamic.into_iter().for_each(|dynamic| merged.state.attach_dynamic(dynamic));

        let last_partition = kernels.len() - 1;
        for (partition, kernel) in kernels.into_iter().enumerate() {
            merged.absorb(kernel, partition == last_partition);
        }
        merged.undo_permutation();
        merged.state.rebuild_deferred();
        merged.rebuild_scheduler();
        merged
    }

    /// Takes over the transition count, the request to stop and the delayed messages of a partition.
    fn absorb(&mut self, mut kernel: Kernel, is_last: bool) {
        self.state.transition_count += kernel.transition_count;
        if kernel.flags().is_stopping() {
            self.flags().stop();
        }
        let delayed = kernel.state.router.delayed.drain_all();
        // Every partition has a copy of the unrouted input, and of what leads to a dynamic model.
        let is_unique = |entry: &TimedEnvelope| {
            !delayed.get_pending(entry).is_unrouted_input()
                && matches!(
                    entry.envelope.to.unpack(),
                    RouteTarget::Input { .. } | RouteTarget::Outside { .. }
                )
        };
        let entries = delayed.entries.iter().copied().filter(|entry| is_last || is_unique(entry));
        self.state.router.delayed.extend(entries, &delayed.arena);
    }

    fn undo_permutation(&mut self) {
        if self.hierarchy.permutation.get().is_none() {
            return;
        }
        let hierarchy =
            Arc::get_mut(&mut self.state.hierarchy).expect("a sequential kernel shares no hierarchy");
        let permutation = hierarchy.permutation.take().expect("the components are permuted");
        self.retarget(|index| permutation.get_id(index).unpermuted());
        let old_indices =
            self.state.hierarchy.iter_ids().map(|id| LocalIndex(permutation.get_storage_index(id).0));
        self.state.components.permute(old_indices);
    }
}

/// Returns buffers with the latest message of every element, which the partition that runs the element has.
fn merge_neighborhoods(kernels: &[Kernel]) -> Neighborhoods {
    let mut merged = kernels[0].neighborhoods().fork();
    for kernel in kernels[1..].iter().filter(|kernel| kernel.neighborhoods().iter_arrays().len() > 0) {
        for sender in kernel.range().iter().map(|index| kernel.range().to_storage(index)) {
            let buffer = kernel.neighborhoods().find(sender);
            if let Some(message) = buffer.and_then(|(buffer, element)| buffer.get_published(element)) {
                merged.store(sender, &*message);
            }
        }
    }
    merged
}
