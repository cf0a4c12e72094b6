//! Creates a kernel from a flattened model, and initializes its components.

use std::sync::Arc;

use super::restructure::DynamicState;
use super::router::Router;
use super::zero_time_loop::LoopDetector;
use super::{Kernel, KernelState};
use crate::components::{
    ComponentArrays, ComponentRecord, ComponentTable, CurrentCall, DeferredComponents, State, StepContext,
};
use crate::coupled::{UNUSED_SELECT, UntypedCoupled};
use crate::error::{Error, ModelFunction, StructureError, catch_model_error};
use crate::fail;
use crate::graph::{ComponentEnvironment, FlatModel, Hierarchy, Topology, WrapperInfo};
use crate::index::{LocalIndex, PartitionRange, StorageIndex};
use crate::memory_limit::MemoryGuard;
use crate::model::{Clock, Deferral, Setup};
use crate::scheduler::{AnyScheduler, Sorter, with_scheduler};
use crate::settings::{Limits, Settings};
use crate::time::Time;

impl Kernel {
    /// Returns a kernel for the components of `model`, which start at `first` and are not yet initialized.
    pub fn new(
        FlatModel { hierarchy, components, routes, neighborhoods, dynamic }: FlatModel,
        first: StorageIndex,
    ) -> Kernel {
        let range = PartitionRange { first, len: components.records.len() as u32 };
        let context = StepContext::new(range, Arc::new(routes), neighborhoods);
        let mut kernel = Kernel::from_parts(Arc::new(hierarchy), components, context);
        dynamic.into_iter().for_each(|graph| kernel.state.attach_dynamic(DynamicState::new(graph)));
        kernel
    }

    /// Returns a kernel for all components of `model`, which are not yet initialized.
    pub fn sequential(model: UntypedCoupled, limits: &Limits) -> Result<Kernel, Error> {
        Ok(Kernel::new(FlatModel::new(model, 0..u32::MAX, false, limits)?, StorageIndex(0)))
    }

    pub(super) fn from_parts(
        hierarchy: Arc<Hierarchy>,
        components: ComponentTable,
        context: StepContext,
    ) -> Kernel {
        let (settings, imminent, steps, prefetcher, loop_detector, log) = Default::default();
        let (router, sorter) = (Router::new(context.range), Sorter::new(components.records.len()));
        let transition_count = 0;
        let state = KernelState {
            hierarchy,
            settings,
            components,
            context,
            router,
            imminent,
            sorter,
            min_grouped_count: usize::MAX,
            dense: None,
            steps,
            transition_count,
            prefetcher,
            loop_detector,
            log,
            initial_parameters: None,
            classic: None,
            dynamic: None,
        };
        Kernel { scheduler: AnyScheduler::new(&[], false, Time::ZERO), state }
    }

    /// Initializes every component and schedules its first event. `wrapper` is the component that contains this model.
    pub fn initialize(&mut self, settings: Settings, wrapper: Option<WrapperInfo>) -> Result<(), Error> {
        wrapper.into_iter().for_each(|wrapper| _ = self.hierarchy.wrapper.set(wrapper));
        self.apply_settings(settings);
        if settings.checkpoints_enabled {
            super::checkpoint::record_fixed_parameters(&mut self.state)?;
        }
        if let Some(path) = self.find_select().filter(|_| !settings.is_classic) {
            return Err(Error::Structure(vec![StructureError::new(path, UNUSED_SELECT.into())]));
        }
        if settings.is_classic {
            self.reject_self_couplings()?;
        }
        Clock::scope(self.context.now, || catch_model_error(|| self.state.initialize_components(0)))
            .map_err(|cause| self.attribute_error(cause))?;
        if settings.checkpoints_enabled {
            self.check_savable()?;
        }
        self.rebuild_scheduler();
        Ok(())
    }

    /// Returns the path of a coupled model that has a select function.
    fn find_select(&self) -> Option<String> {
        let dynamic = || {
            self.dynamic_graph()
                .and_then(|graph| Some(graph.get_path(graph.find_select()?, false, &self.hierarchy)))
        };
        self.hierarchy.find_select().or_else(dynamic)
    }

    pub fn rebuild_scheduler(&mut self) {
        self.scheduler =
            AnyScheduler::new(&self.components.records, self.dynamic.is_some(), self.context.now);
        self.state.classic = self.settings.is_classic.then(Default::default);
        self.state.min_grouped_count = match self.components.has_interleaved_types() {
            true => 3 * self.components.arrays.all.len(),
            false => usize::MAX,
        };
        self.state.plan_dense_path();
        with_scheduler!(&mut self.scheduler, |scheduler| self.state.reserve_capacity(scheduler));
    }

    pub(super) fn apply_settings(&mut self, settings: Settings) {
        let state = &mut self.state;
        state.settings = settings;
        if let Some(DynamicState { graph, .. }) = state.dynamic.as_deref_mut() {
            (graph.keeps_arguments, graph.rejects_select) =
                (settings.checkpoints_enabled, !settings.is_classic);
        }
        state.router.set_limits(&settings.limits, state.hierarchy.component_count as usize);
        state.loop_detector = LoopDetector::new(&settings.limits, &state.context);
    }
}

impl KernelState {
    /// Initializes the components from the local index `first` on, and sets their event times.
    pub(super) fn initialize_components(&mut self, first: u32) {
        let KernelState { components, context, hierarchy, settings, dynamic, .. } = self;
        let ComponentArrays { all: arrays, interfaces, model_types, .. } = &mut components.arrays;
        let (dynamic, routes, coupled_targets) =
            (dynamic.as_ref().map(|it| &it.graph), &*context.routes, Default::default());
        let topology = Topology { hierarchy, dynamic, routes, model_types, interfaces, coupled_targets };
        let mut guard = MemoryGuard::new();
        for index in (first..context.range.len).map(LocalIndex) {
            let (record, component) = (&mut components.records[index], context.range.to_storage(index));
            let array = &mut arrays[record.array as usize];
            guard.check(|| record.get_progress(array.len())).unwrap_or_else(|error| fail!("{error}"));
            let state = array.state_mut(record.element);
            let environment =
                ComponentEnvironment { topology: &topology, id: component.unpermuted(), record };
            context.current_call = CurrentCall::new(component, ModelFunction::Initialize);
            if model_types[record.array as usize].can_change_structure
                && component.0 < hierarchy.component_count
                && state.changes_structure()
            {
                fail!(
                    "it changes the structure, so a coupled model that contains it must be declared `dynamic`"
                );
            }
            let mut setup = Setup::new(&environment, settings);
            setup.now = context.now;
            state.initialize(&mut setup);
            let elapsed = setup.elapsed;
            context.current_call.function = ModelFunction::TimeAdvance;
            set_event_times(state, record, index, [context.now, elapsed], &mut context.deferred);
        }
    }

    /// Sets the next event time of a component whose state has just changed, and returns it.
    #[inline(always)]
    pub(super) fn update_event_time(&mut self, index: LocalIndex) -> Time {
        let (record, context) = (&mut self.components.records[index], &mut self.context);
        let state = self.components.arrays.all[record.array as usize].state(record.element);
        context.current_call.function = ModelFunction::TimeAdvance;
        set_event_times(state, record, index, [context.now, Time::ZERO], &mut context.deferred);
        record.next_time
    }
}

#[inline(always)]
fn set_event_times(
    state: &dyn State,
    record: &mut ComponentRecord,
    index: LocalIndex,
    [now, elapsed]: [Time; 2],
    deferred: &mut DeferredComponents,
) {
    let advance = state.time_advance();
    let Some(remaining) = advance.checked_sub(elapsed).filter(|_| elapsed <= Time::MAX) else {
        fail!("its initial elapsed time, {elapsed}, exceeds its time advance, {advance}");
    };
    (record.last_time, record.next_time) = (now.since(elapsed), now.after(remaining));
    if advance == Time::ZERO
        && let phase = state.deferral()
        && phase != Deferral::None
    {
        record.next_time = Time::INFINITY;
        deferred.insert(index, phase, now);
    }
}
