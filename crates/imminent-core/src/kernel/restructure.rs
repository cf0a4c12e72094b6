//! The last stage of a step in a model with dynamic structure. `graph/dynamic` has the data.

use std::mem::take;
use std::sync::Arc;

use super::checkpoint::DynamicParameters;
use super::{Kernel, KernelResult, KernelState};
use crate::components::{ComponentRecord, CurrentCall, IndexList, StateIndex};
use crate::error::{Error, ModelFunction};
use crate::fail;
use crate::graph::{DynamicGraph, NodeIndex, Tables};
use crate::index::{ComponentId, LocalIndex, PartitionRange};
use crate::model::Deferral;
use crate::results::{DynamicResults, Results};
use crate::scheduler::{Scheduler, Sorter, with_scheduler};
use crate::time::Time;

/// The fewest additions before the first compaction. The number doubles with each, up to the second constant.
const INITIAL_SPARE_CAPACITY: usize = 256;
const MAX_SPARE_CAPACITY: usize = 8192;

/// What a kernel needs for dynamic structure. Of several partitions, only the last has it.
pub(crate) struct DynamicState {
    pub graph: DynamicGraph,
    /// The dynamic model that is being changed, and the component that changes it.
    scope: Option<(NodeIndex, NodeIndex)>,
    /// The number of components for which the kernel's lists have capacity.
    capacity: usize,
    spare_capacity: usize,
    /// The latest time at which components were added, and the number of steps at that time that added some.
    growth: (Time, usize),
    /// Results with no report, which the next removed component reuses.
    spare_results: Option<Box<Results>>,
    /// It is empty unless the run can be saved.
    pub(super) parameters: DynamicParameters,
}

impl DynamicState {
    pub fn new(graph: DynamicGraph) -> Box<DynamicState> {
        Box::new(DynamicState {
            graph,
            scope: None,
            capacity: 0,
            spare_capacity: INITIAL_SPARE_CAPACITY,
            growth: (Time::ZERO, 0),
            spare_results: None,
            parameters: DynamicParameters::default(),
        })
    }
}

impl KernelState {
    #[inline]
    pub fn dynamic_graph(&self) -> Option<&DynamicGraph> {
        self.dynamic.as_ref().map(|dynamic| &dynamic.graph)
    }

    pub(super) fn attach_dynamic(&mut self, dynamic: Box<DynamicState>) {
        dynamic.graph.ensure_tombstone(&mut self.components);
        self.router.tombstone_array = Some(dynamic.graph.tombstone_array);
        self.dynamic = Some(dynamic);
    }

    #[inline]
    fn dynamic_mut(&mut self) -> &mut DynamicState {
        self.dynamic.as_mut().expect("a requester is inside a dynamic model")
    }

    /// Returns whether the component at `index` has not been removed.
    pub fn exists(&self, index: LocalIndex) -> bool {
        self.dynamic_graph().is_none_or(|graph| graph.exists(self.get_id(index)))
    }

    /// Returns the graph, the dynamic model that is being changed, and the component that changes it.
    #[inline]
    pub fn get_scope(&self) -> (&DynamicGraph, NodeIndex, NodeIndex) {
        let dynamic = self.dynamic.as_ref().expect("a requester is inside a dynamic model");
        let (scope, requester) = dynamic.scope.expect("a `Structure` exists only during a change");
        (&dynamic.graph, scope, requester)
    }

    /// Applies one change to the current scope, and fails the run if it is invalid.
    #[inline]
    pub fn edit_structure<T>(
        &mut self,
        edit: impl FnOnce(&mut DynamicGraph, NodeIndex, &mut Tables<'_>) -> Result<T, String>,
    ) -> T {
        let scope = self.get_scope().1;
        let KernelState { dynamic: Some(dynamic), components, context, hierarchy, settings, .. } = self
        else {
            unreachable!("`get_scope` has checked it")
        };
        let routes = Arc::make_mut(&mut context.routes);
        let result = edit(
            &mut dynamic.graph,
            scope,
            &mut Tables { components, routes, hierarchy, limits: &settings.limits },
        );
        context.range.len = components.records.len() as u32;
        result.unwrap_or_else(|message| fail!("{message}"))
    }

    /// Moves the graph out of the kernel for the duration of `work`, which must return it.
    pub fn lend_graph<R>(&mut self, work: impl FnOnce(DynamicGraph, NodeIndex) -> (DynamicGraph, R)) -> R {
        let scope = self.get_scope().1;
        let (graph, result) = work(take(&mut self.dynamic_mut().graph), scope);
        self.dynamic_mut().graph = graph;
        result
    }

    /// Calls `change_structure` of each requester, in ascending order, and schedules the consequences.
    #[inline(never)]
    pub(super) fn call_requesters(&mut self, scheduler: &mut impl Scheduler) -> KernelResult {
        let (mut requesters, now) = (take(&mut self.context.deferred.requesters), self.context.now);
        requesters.sort_unstable();
        if !self.prefetcher.latest_senders.is_empty() {
            self.prefetch_requesters();
        }
        let (first_added, mut has_cancelled_event) = (self.context.range.len, false);
        for &index in &requesters {
            let (id, old_time) = (self.get_id(index), self.components.records[index].next_time);
            let graph = &self.dynamic_mut().graph;
            let Some(node) = graph.find_node(id).filter(|_| graph.exists(id)) else { continue };
            self.dynamic_mut().scope = Some((graph.find_scope(node).0, node));
            self.call_requester(index);
            // The call can change the requester's state, and so its time advance.
            let next_time = self.update_event_time(index);
            if next_time != old_time {
                scheduler.schedule(index, next_time, old_time, now);
                has_cancelled_event |= old_time == now;
            }
        }
        let last_requester = requesters.last().copied();
        requesters.clear();
        self.context.deferred.requesters = requesters;
        let has_added = self.context.range.len > first_added;
        self.finish_changes(first_added, has_cancelled_event, scheduler)?;

        // Components that create each other form no cycle of couplings, so the loop detector cannot find them.
        let (limit, growth) = (self.settings.limits.work_per_instant, &mut self.dynamic_mut().growth);
        *growth = (now, if growth.0 == now { growth.1 } else { 0 } + usize::from(has_added));
        if growth.1 > limit / 16 {
            return Err(self.describe_loop(last_requester.map(|index| self.range().to_storage(index))));
        }
        Ok(())
    }

    #[inline(never)]
    fn prefetch_requesters(&mut self) {
        if let Some(graph) = self.dynamic_graph() {
            graph.prefetch(&self.prefetcher.latest_senders, self.range(), &self.components, self.routes());
        }
        self.prefetcher.latest_senders.clear();
    }

    #[inline]
    fn call_requester(&mut self, index: LocalIndex) {
        let ComponentRecord { array, element, .. } = self.components.records[index];
        self.dynamic_mut().graph.borrowed_array = Some(array);
        self.context.current_call =
            CurrentCall::new(self.range().to_storage(index), ModelFunction::ChangeStructure);
        let result = self.components.arrays.all[array as usize].get_structure_call()(
            self,
            |kernel| &mut kernel.downcast_mut::<KernelState>().expect("it is this kernel").components.arrays,
            StateIndex { array, element },
        );
        self.dynamic_mut().graph.borrowed_array = None;
        result.unwrap_or_else(|error| error.raise());
    }

    /// Initializes the components from `first_added` on, and cancels the events of the removed ones.
    fn finish_changes(
        &mut self,
        first_added: u32,
        mut has_cancelled_event: bool,
        scheduler: &mut impl Scheduler,
    ) -> KernelResult {
        let (range, now) = (self.context.range, self.context.now);
        self.dynamic_mut().scope = None;
        if self.settings.checkpoints_enabled {
            self.record_dynamic_parameters(first_added).map_err(Error::from)?;
        }
        self.initialize_components(first_added);
        for index in (first_added..range.len).map(LocalIndex) {
            scheduler.schedule(index, self.components.records[index].next_time, Time::INFINITY, now);
        }
        let (mut reports, mut spare) = (Vec::new(), self.dynamic_mut().spare_results.take());
        let graph = &self.dynamic.as_ref().expect("the structure has changed").graph;
        let mut has_cancelled_deferral = false;
        for id in graph.iter_removed() {
            let index = range.offset(id.unpermuted());
            has_cancelled_deferral |=
                !self.context.deferred.is_empty() && self.components.get_deferral(index) != Deferral::None;
            let record = &mut self.components.records[index];
            has_cancelled_event |= std::mem::replace(&mut record.next_time, Time::INFINITY) == now;
            if now >= self.settings.warm_up {
                let mut own = spare.take().unwrap_or_default();
                self.call_results(index, now, &mut own)?;
                if own.has_reports() {
                    reports.push((id, *own))
                } else if own.defaults().is_empty() {
                    spare = Some(own)
                }
            }
        }
        if has_cancelled_deferral {
            self.context.deferred.retain(|index| graph.exists(range.to_storage(index).unpermuted()));
        }
        self.dynamic_mut().spare_results = spare;
        if has_cancelled_event {
            scheduler.drop_cancelled_events(&self.components.records, now);
            self.classic.iter_mut().for_each(|classic| classic.drop_cancelled(&self.components.records, now));
        }
        if !reports.is_empty() {
            let mut results = take(&mut self.dynamic_mut().graph.results);
            reports.into_iter().for_each(|(id, own)| self.add_dynamic_result(id, own, &mut results));
            self.dynamic_mut().graph.results = results;
        }
        Ok(())
    }

    /// Drops the removed components, and makes capacity for the added ones. It must precede the next step.
    #[inline(never)]
    pub(super) fn release_changes(&mut self, scheduler: &mut impl Scheduler) {
        let Some(dynamic) = &mut self.dynamic else { return };
        dynamic.graph.release(&mut self.components, self.context.range);
        if self.components.records.len() + dynamic.graph.count_retired_routes() >= dynamic.capacity {
            self.compact_components(scheduler);
        }
    }

    #[cold]
    fn compact_components(&mut self, scheduler: &mut impl Scheduler) {
        let Some(dynamic) = &mut self.dynamic else { return };
        let (routes, mut delayed) =
            (Arc::make_mut(&mut self.context.routes), self.router.delayed.drain_all());
        let (hierarchy, limits) = (&*self.hierarchy, &self.settings.limits);
        dynamic.graph.compact(
            &mut Tables { components: &mut self.components, routes, hierarchy, limits },
            &mut delayed,
        );
        // The spare capacity pays for the next compaction, which touches all of these.
        let len = self.components.records.len();
        let table_size = routes.first.len() + routes.lists.len() + routes.transforms.len();
        dynamic.capacity = 2 * len + delayed.entries.len() + table_size / 8 + dynamic.spare_capacity;
        dynamic.spare_capacity = MAX_SPARE_CAPACITY.min(2 * dynamic.spare_capacity);
        self.router.delayed.extend(delayed.entries.into_iter(), &delayed.arena);

        self.context.range.len = len as u32;
        let capacity = PartitionRange { len: dynamic.capacity as u32, ..self.context.range };
        for list in
            [self.router.active_mut(), &mut self.context.imminent_again, &mut self.context.rescheduled]
        {
            *list = IndexList::new(capacity);
        }
        self.sorter = Sorter::new(dynamic.capacity);
        scheduler.reset(&self.components.records, dynamic.capacity, self.context.now);
        self.router
            .set_limits(&self.settings.limits, self.hierarchy.component_count as usize + dynamic.capacity);
        self.loop_detector.resize(&self.settings.limits, &self.context);
        self.classic.iter_mut().for_each(|classic| classic.clear());
        if !self.context.deferred.is_empty() {
            self.rebuild_deferred();
        }
    }

    /// Sizes the lists and the scheduler of a new kernel, if it has dynamic models.
    pub(super) fn reserve_capacity(&mut self, scheduler: &mut impl Scheduler) {
        self.dynamic
            .iter_mut()
            .for_each(|dynamic| (dynamic.capacity, dynamic.spare_capacity) = (0, INITIAL_SPARE_CAPACITY));
        self.release_changes(scheduler);
    }

    fn add_dynamic_result(&self, id: ComponentId, own: Results, results: &mut DynamicResults) {
        if let Some((graph, node)) =
            self.dynamic_graph().and_then(|graph| Some((graph, graph.find_node(id)?)))
        {
            let pattern = graph.is_added(node).then(|| graph.get_path_pattern(node, &self.hierarchy));
            results.add(own, pattern.as_deref(), !graph.exists(id), || {
                graph.get_path(node, false, &self.hierarchy)
            });
        }
    }

    /// Adds the results of the components that dynamic models contain or have contained.
    pub fn collect_dynamic_results(&self, end: Time, results: &mut Results) -> Result<(), Error> {
        let Some(graph) = self.dynamic_graph() else { return Ok(()) };
        let mut all = graph.results.clone();
        for id in graph.iter_ids() {
            let mut own = Results::default();
            self.call_results(self.range().offset(id.unpermuted()), end, &mut own)?;
            if own.has_reports() {
                self.add_dynamic_result(id, own, &mut all);
            }
        }
        all.finish(results);
        Ok(())
    }
}

impl Kernel {
    /// Drops the components that the latest step removed, once its observers have seen it.
    #[inline]
    pub fn release_changes(&mut self) -> Result<(), Error> {
        if !self.dynamic_graph().is_some_and(DynamicGraph::has_unreleased_changes) {
            return Ok(());
        }
        self.guard(|Kernel { scheduler, state }| {
            with_scheduler!(scheduler, |scheduler| state.release_changes(scheduler));
            Ok(())
        })
    }
}
