//! Turns a sequential kernel into the kernels of partitions, between two steps.

use std::sync::Arc;

use super::{Boundary, Kernel, KernelState, PartitionMap};
use crate::components::StepContext;
use crate::error::Error;
use crate::graph::IndexPermutation;
use crate::index::{ComponentId, LocalIndex, PartitionRange, StorageIndex};
use crate::messaging::{ControlFlags, RouteTarget, TimedEnvelope};
use crate::model::Deferral;
use crate::time::Time;

impl Kernel {
    /// Moves each partition of `map` to a new kernel, after applying `permutation`. Each of those then needs
    /// [`rebuild_scheduler`](Kernel::rebuild_scheduler). The first one takes over the transition count and the flags.
    pub fn split(&mut self, map: &PartitionMap, permutation: Option<IndexPermutation>) -> Vec<Kernel> {
        if let Some(permutation) = permutation {
            self.retarget(|index| permutation.get_storage_index(index.unpermuted()));
            self.state.components.permute(permutation.iter_ids().map(|id| LocalIndex(id.0)));
            self.hierarchy.permutation.get_or_init(|| permutation);
        }
        let mut kernels = Vec::from_iter(map.starts().iter().rev().map(|&first| self.split_off(first)));
        if let Some(dynamic) = self.state.dynamic.take() {
            kernels[0].state.attach_dynamic(dynamic);
        }
        kernels.reverse();
        kernels[0].state.transition_count = self.transition_count;
        kernels[0].state.context.messages.flags = self.flags().clone();

        let delayed = self.state.router.delayed.drain_all();
        for (partition, kernel) in kernels.iter_mut().enumerate() {
            let is_own = |entry @ &TimedEnvelope { envelope, .. }: &TimedEnvelope| match envelope.to.unpack()
            {
                _ if delayed.get_pending(entry).is_unrouted_input() => true,
                RouteTarget::Input { component, .. } => map.get_partition(component) == partition,
                RouteTarget::Outside { .. } => match delayed.arena.origin(envelope.slot).sender {
                    ComponentId::OUTSIDE => partition == 0,
                    sender => map.get_partition(self.hierarchy.get_storage_index(sender)) == partition,
                },
                _ => true,
            };
            kernel
                .state
                .router
                .delayed
                .extend(delayed.entries.iter().copied().filter(is_own), &delayed.arena);
            kernel.attach_boundary(map.clone(), partition == 0);
            if !self.context.deferred.is_empty() {
                kernel.state.rebuild_deferred();
            }
        }
        kernels
    }

    fn split_off(&mut self, first: StorageIndex) -> Kernel {
        let components = self.state.components.split_off(LocalIndex(first.0));
        let range = PartitionRange { first, len: components.records.len() as u32 };
        let context = StepContext::new(range, self.context.routes.clone(), self.neighborhoods().fork());
        let mut kernel = Kernel::from_parts(self.hierarchy.clone(), components, context);
        kernel.apply_settings(self.settings);
        kernel.set_time(self.time());
        kernel.state.initial_parameters = self.initial_parameters.clone();
        kernel
    }

    /// Makes this the kernel of one node, which runs the components whose entry in `assignment` is `own_node`. No step
    /// may have been executed.
    pub fn restrict_to_node(&mut self, assignment: &[u16], own_node: u16) -> Result<(), Error> {
        self.require_parallel_devs()?;
        if self.hierarchy.has_dynamic_models() {
            return Err(Error::Partition(
                "a model with dynamic structure cannot run on several nodes".into(),
            ));
        }
        for mut array in self.neighborhoods().iter_arrays() {
            let first = array.start;
            if let Some(other) = array.find(|&index| assignment[index as usize] != assignment[first as usize])
            {
                let [one, other] = [first, other].map(|index| self.hierarchy.path(ComponentId(index)));
                return Err(Error::Partition(format!(
                    "`{one}` and `{other}` are cells of one space, which cannot be cut between nodes"
                )));
            }
        }
        let map = PartitionMap::for_node(assignment, own_node);
        self.retarget(|index| map.encode_for_node(index));
        for index in self.range().iter().filter(|&index| map.is_remote(index)) {
            self.state.components.records[index].next_time = Time::INFINITY;
        }
        self.attach_boundary(map, own_node == 0);
        self.state.rebuild_deferred();
        self.rebuild_scheduler();
        Ok(())
    }

    /// Makes this one of several kernels of a model. Exactly one of them must have `is_first`.
    pub fn attach_boundary(&mut self, map: PartitionMap, is_first: bool) {
        self.state.router.boundary = Some(Boundary::new(map, is_first));
    }

    /// Gives this kernel new flags, which keep only a request to stop, and returns those that pause handles refer to.
    pub fn detach_flags(&mut self) -> Arc<ControlFlags> {
        let flags = std::mem::take(&mut self.state.context.messages.flags);
        if flags.is_stopping() {
            self.flags().stop();
        }
        flags
    }

    /// Applies `change` to the receiver of every route and every delayed message.
    pub(super) fn retarget(&mut self, change: impl Fn(StorageIndex) -> StorageIndex) {
        let routes =
            Arc::get_mut(&mut self.state.context.routes).expect("a sequential kernel shares no routes");
        let mut delayed = self.state.router.delayed.drain_all();
        let targets =
            routes.iter_targets_mut().chain(delayed.entries.iter_mut().map(|entry| &mut entry.envelope.to));
        targets.for_each(|target| *target = target.map_component(&change));
        self.state.router.delayed.extend(delayed.entries.into_iter(), &delayed.arena);
    }
}

impl KernelState {
    /// Returns an error if the run has the semantics of Classic DEVS, which cannot be partitioned.
    pub fn require_parallel_devs(&self) -> Result<(), Error> {
        match self.settings.is_classic {
            true => Err(Error::Partition(
                "Classic DEVS selects one component at a time, so it runs on one thread".into(),
            )),
            false => Ok(()),
        }
    }

    pub(super) fn rebuild_deferred(&mut self) {
        self.context.deferred = Default::default();
        for index in self.range().iter() {
            let (phase, now) = (self.components.get_deferral(index), self.context.now);
            if phase != Deferral::None && !self.is_remote(index) {
                self.context.deferred.insert(index, phase, now);
            }
        }
    }
}
