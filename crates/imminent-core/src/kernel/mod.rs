//! The simulator for one partition of a model, or for all of it. `step.rs` has the algorithm.

mod attribution;
mod bag_builder;
mod boundary;
mod checkpoint;
mod classic;
mod clock;
mod dense;
mod event_log;
mod fast_path;
mod initialize;
mod merge;
mod message_growth;
mod prefetch;
mod restructure;
mod router;
mod run;
mod split;
mod step;
mod subscribers;
mod zero_delay_graph;
mod zero_time_loop;

use std::sync::Arc;

pub(crate) use boundary::{Boundary, PartitionMap};
pub use clock::StepKey;
pub(crate) use clock::{NextStep, SuperdenseTime};
pub use event_log::TransitionKind;
pub(crate) use event_log::{LogEntry, LogEvent, LogLevel, StepRecord, TransitionRecord};
pub use run::StopReason;
pub(crate) use zero_delay_graph::ZeroDelayGraph;

use crate::components::{ComponentTable, StepContext};
use crate::error::{Error, ModelError, ModelFunction, catch_model_error};
use crate::graph::Hierarchy;
use crate::index::{ComponentId, LocalIndex, PartitionRange};
use crate::memory_limit::MemoryGuard;
use crate::messaging::{ControlFlags, Neighborhoods, PackedTarget, RoutingTable};
use crate::model::{Clock, Deferral};
use crate::results::Results;
use crate::scheduler::{AnyScheduler, Sorter};
use crate::settings::Settings;
use crate::time::Time;

/// The error is boxed, so that the result of a step fits in a register.
type KernelResult<T = ()> = Result<T, Box<Error>>;

/// The scheduler is separate from the rest, so that the step loop can be compiled for each type of scheduler.
pub(crate) struct Kernel {
    scheduler: AnyScheduler,
    state: KernelState,
}

pub(crate) struct KernelState {
    hierarchy: Arc<Hierarchy>,
    settings: Settings,
    components: ComponentTable,
    context: StepContext,
    router: router::Router,
    imminent: Vec<LocalIndex>,
    sorter: Sorter,
    /// A step with this many active components applies their transitions by type.
    min_grouped_count: usize,
    /// It is `None` unless the model consists mostly of arrays with regular couplings.
    dense: Option<Box<dense::DensePath>>,
    steps: clock::StepCounter,
    transition_count: u64,
    prefetcher: prefetch::Prefetcher,
    loop_detector: zero_time_loop::LoopDetector,
    log: event_log::EventLog,
    /// It is `None` unless checkpoints are enabled.
    initial_parameters: Option<Arc<checkpoint::InitialParameters>>,
    /// It is `None` in Parallel DEVS.
    classic: Option<classic::WaitingComponents>,
    dynamic: Option<Box<restructure::DynamicState>>,
}

/// Other modules can read a kernel's state, and change it only through the methods of `Kernel`.
impl std::ops::Deref for Kernel {
    type Target = KernelState;

    #[inline]
    fn deref(&self) -> &KernelState {
        &self.state
    }
}

impl KernelState {
    #[inline]
    pub fn hierarchy(&self) -> &Hierarchy {
        &self.hierarchy
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    #[inline]
    pub fn components(&self) -> &ComponentTable {
        &self.components
    }

    #[inline]
    pub fn range(&self) -> PartitionRange {
        self.context.range
    }

    pub fn routes(&self) -> &RoutingTable {
        &self.context.routes
    }

    pub fn neighborhoods(&self) -> &Neighborhoods {
        &self.context.messages.neighborhoods
    }

    pub fn flags(&self) -> &Arc<ControlFlags> {
        &self.context.messages.flags
    }

    pub fn boundary(&self) -> Option<&Boundary> {
        self.router.boundary.as_ref()
    }

    #[inline]
    pub fn time(&self) -> SuperdenseTime {
        self.steps.get_time(self.context.now)
    }

    pub fn transition_count(&self) -> u64 {
        self.transition_count + self.context.silent_step_count
    }

    pub fn has_active_components(&self) -> bool {
        !self.router.active().is_empty()
    }

    /// Returns the components that make a transition in the step whose messages have been routed.
    pub fn get_active_components(&self) -> &[LocalIndex] {
        self.router.active()
    }

    /// Returns the step whose messages have been routed and not yet cleared.
    #[inline]
    pub fn get_current_step(&self) -> StepRecord<'_> {
        let (messages, transitions) = (self.context.messages.view(), self.log.transitions());
        StepRecord {
            time: self.time(),
            messages,
            sent_count: self.router.sent_count(),
            outputs: self.router.outputs(),
            transitions,
        }
    }

    pub fn get_id(&self, index: LocalIndex) -> ComponentId {
        self.hierarchy.get_id(self.range().to_storage(index))
    }

    /// Returns the path of a component. The name of a removed one is not kept after its last step.
    pub fn get_path(&self, id: ComponentId) -> String {
        match self.dynamic_graph().and_then(|graph| Some((graph, graph.find_node(id)?))) {
            Some((graph, node)) => graph.get_path(node, false, &self.hierarchy),
            None if id.0 < self.hierarchy.component_count => self.hierarchy.path(id),
            None => "(removed)".into(),
        }
    }

    /// Returns whether this kernel stores the component at `index` but another node runs it.
    pub fn is_remote(&self, index: LocalIndex) -> bool {
        self.boundary().is_some_and(|boundary| boundary.map.is_remote(index))
    }

    pub fn get_output_targets(&self, index: LocalIndex) -> &[PackedTarget] {
        self.components.get_output_targets(index, self.routes())
    }

    /// Returns the target of each input port of the top model.
    pub fn get_top_input_targets(&self) -> &[PackedTarget] {
        &self.routes().first[..self.hierarchy.interface().inputs.element_count() as usize]
    }

    /// Returns the next event time of a component. For a deferred component it is the current time.
    #[inline]
    pub fn get_next_event_time(&self, index: LocalIndex) -> Time {
        let is_deferred =
            !self.context.deferred.is_empty() && self.components.get_deferral(index) != Deferral::None;
        if is_deferred && self.exists(index) {
            self.context.now
        } else {
            self.components.records[index].next_time
        }
    }

    /// Adds the results of all components, for a run that ends at `end`.
    pub fn collect_all_results(&self, end: Time, results: &mut Results) -> Result<(), Error> {
        self.collect_results(
            self.range().iter().take(self.hierarchy.component_count as usize),
            end,
            results,
        )?;
        self.collect_dynamic_results(end, results)
    }

    /// Adds the results of the static components at `indices`.
    pub fn collect_results(
        &self,
        indices: impl IntoIterator<Item = LocalIndex>,
        end: Time,
        results: &mut Results,
    ) -> Result<(), Error> {
        let (ComponentTable { records, arrays }, mut guard) = (&self.components, MemoryGuard::new());
        indices.into_iter().filter(|&index| !self.is_remote(index)).try_for_each(|index| {
            let get_progress =
                || records[index].get_progress(arrays.all[records[index].array as usize].len());
            guard
                .check(get_progress)
                .map_err(|error| self.create_results_error(index, end, error.to_string()))?;
            let mut outcome = Ok(());
            results.collect(
                |out| outcome = self.call_results(index, end, out),
                || self.get_path(self.get_id(index)),
            );
            outcome
        })
    }

    #[inline]
    fn call_results(&self, index: LocalIndex, end: Time, out: &mut Results) -> Result<(), Error> {
        Clock::scope(end, || catch_model_error(|| self.components.state(index).results(end, out)))
            .map_err(|cause| self.create_results_error(index, end, cause))
    }

    fn create_results_error(&self, index: LocalIndex, time: Time, cause: impl Into<ModelError>) -> Error {
        let component = self.get_path(self.get_id(index));
        Error::Model { component, function: ModelFunction::Results, time, cause: cause.into() }
    }
}
