//! The simulation of a model.

use std::fmt;
use std::sync::Arc;

use super::engine::{Engine, EngineRef};
use super::thread_controller::ThreadController;
use super::{Component, Observer, Step};
use crate::coupled::{Handle, UntypedCoupled};
use crate::error::Error;
use crate::graph::DynamicGraph;
use crate::index::ComponentId;
use crate::kernel::{Kernel, KernelState, StopReason};
use crate::messaging::{AnyMessage, ControlFlags, Message};
use crate::model::{Accepts, Interface, PortId, Ports, Source};
use crate::model::{Atomic, TestInput};
use crate::results::Results;
use crate::settings::Settings;
use crate::time::Time;

/// A model that has been built, and can be run.
///
/// ```
/// # extern crate imminent_core as imminent;
/// # use imminent::prelude::*;
/// #[derive(Debug, Ports)]
/// struct Clock {
///     ticks: u32,
/// }
///
/// impl Atomic for Clock {
///     fn time_advance(&self) -> Time {
///         Time::new(0.1)
///     }
///
///     fn internal(&mut self) {
///         self.ticks += 1;
///     }
/// }
///
/// let mut model = Coupled::new();
/// let clock = model.add("clock", Clock { ticks: 0 });
/// let mut simulation = Simulation::new(model)?;
/// simulation.run_until(Time::whole(3))?;
/// assert_eq!(simulation.state(clock).ticks, 30);
/// # Ok::<(), imminent::Error>(())
/// ```
///
/// Once a model has failed, every further run returns the same error. Its states can still be read.
pub struct Simulation {
    pub(super) engine: Engine,
    /// It is `None` unless the simulation chooses its number of threads.
    pub(super) thread_controller: Option<Box<ThreadController>>,
    pub(super) failure: Option<Error>,
    test_inputs: Vec<TestInput>,
    result_hook: Option<ResultHook>,
}

type ResultHook = Box<dyn Fn(&mut Results, Time) + Send + Sync>;

impl Simulation {
    /// Builds a [`Coupled`](crate::Coupled) or an [`Atomic`] model with the default settings, and initializes its
    /// components. An atomic model becomes the component `model`.
    ///
    /// # Errors
    /// Returns [`Error::Structure`] if the model is invalid, and [`Error::Model`] if an `initialize` fails.
    pub fn new(model: impl Into<UntypedCoupled>) -> Result<Simulation, Error> {
        Simulation::with_settings(model, Settings::default())
    }

    /// Builds a model with a seed, a warm-up or other limits.
    ///
    /// # Errors
    /// Returns [`Error::Structure`] if the model is invalid, and [`Error::Model`] if an `initialize` fails.
    pub fn with_settings(model: impl Into<UntypedCoupled>, settings: Settings) -> Result<Simulation, Error> {
        let mut model = model.into();
        let test_inputs = std::mem::take(&mut model.test_inputs);
        let observed_outputs = std::mem::take(&mut model.observed_outputs);
        let mut kernel = Kernel::sequential(model, &settings.limits)?;
        kernel.hierarchy().observed_outputs.get_or_init(|| observed_outputs);
        kernel.initialize(settings, None)?;
        Ok(Simulation::with_engine(Engine::Sequential(Box::new(kernel)), test_inputs))
    }

    pub(super) fn with_engine(engine: Engine, test_inputs: Vec<TestInput>) -> Simulation {
        Simulation { engine, thread_controller: None, failure: None, test_inputs, result_hook: None }
    }

    /// Returns a kernel, for the data that all kernels share.
    pub(super) fn kernel(&self) -> &KernelState {
        self.engine.borrow().get_any_kernel()
    }

    /// Runs until no event is scheduled, and leaves the clock at the last step.
    ///
    /// # Errors
    /// Returns an error if a model fails, if time cannot advance, or if a limit is exceeded.
    pub fn run(&mut self) -> Result<StopReason, Error> {
        self.run_until(Time::INFINITY)
    }

    /// Executes every step at or before `until`, and leaves the clock there. Many short runs equal one long one.
    ///
    /// # Errors
    /// Returns an error if a model fails, if time cannot advance, or if a limit is exceeded.
    pub fn run_until(&mut self, until: Time) -> Result<StopReason, Error> {
        self.run_engine(|engine, controller| engine.run(until, None, controller))
    }

    /// Runs like [`run`](Self::run), and shows each step to `observer`.
    ///
    /// # Errors
    /// As for `run`.
    pub fn run_with(&mut self, observer: &mut dyn Observer) -> Result<StopReason, Error> {
        self.run_until_with(Time::INFINITY, observer)
    }

    /// Runs like [`run_until`](Self::run_until), and shows each step to `observer`.
    ///
    /// # Errors
    /// As for `run`.
    pub fn run_until_with(&mut self, until: Time, observer: &mut dyn Observer) -> Result<StopReason, Error> {
        self.run_engine(|engine, controller| engine.run(until, Some(observer), controller))
    }

    /// Executes one step and returns its time, or `None` if no event is scheduled.
    ///
    /// # Errors
    /// Returns an error if a model fails, if time cannot advance, or if a limit is exceeded.
    pub fn step(&mut self) -> Result<Option<Time>, Error> {
        self.step_with(&mut |_: &Step<'_>| {})
    }

    /// Executes one [`step`](Self::step), and shows it to `observer`.
    ///
    /// # Errors
    /// As for `step`.
    pub fn step_with(&mut self, observer: &mut dyn Observer) -> Result<Option<Time>, Error> {
        let before = self.engine.borrow().time();
        self.run_engine(|engine, _| engine.step(observer))?;
        Ok((self.engine.borrow().time() != before).then(|| self.now()))
    }

    pub(super) fn run_engine<T>(
        &mut self,
        work: impl FnOnce(&mut Engine, Option<&mut ThreadController>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        if let Some(failure) = &self.failure {
            return Err(failure.clone());
        }
        work(&mut self.engine, self.thread_controller.as_deref_mut()).inspect_err(|error| {
            // An event that is out of range leaves the simulation valid.
            self.failure = (!matches!(error, Error::OutOfRange { .. })).then(|| error.clone());
        })
    }

    /// Schedules a message on one of the top model's own inputs. It arrives in step 0 of `time` if that instant has not
    /// begun, and otherwise in the next step.
    ///
    /// # Errors
    /// Returns [`Error::Input`] if `port` is no input of the top model, or if `time` is in the past or out of range.
    pub fn inject<T: Message, U: Accepts<T>>(
        &mut self,
        time: Time,
        port: Source<U>,
        message: T,
    ) -> Result<(), Error> {
        if !self.kernel().hierarchy().is_top(port.0.child) {
            return Err(Error::Input("input goes to one of the top model's own `ports()`".into()));
        }
        self.inject_any(time, port.id(), &message)
    }

    /// Schedules a message like [`inject`](Self::inject), for a port and a type that are known only at run time.
    ///
    /// # Errors
    /// Returns [`Error::Input`] as `inject` does, and if the message has the wrong type.
    pub fn inject_any(&mut self, time: Time, port: PortId, message: &dyn AnyMessage) -> Result<(), Error> {
        let route = self.get_input_route(port, message)?;
        if time < self.now() || time > Time::MAX {
            let (port, now) = (self.interface().inputs.label(port), self.now());
            let range = format!("between the clock, {now}, and {}", Time::MAX);
            return Err(Error::Input(format!("input to `{port}` at time {time} must lie {range}")));
        }
        match &mut self.engine {
            Engine::Sequential(kernel) => kernel.inject(time, route, message),
            Engine::Parallel(coordinator) => coordinator.inject(time, route, message)?,
        }
        Ok(())
    }

    pub(super) fn get_input_route(&self, port: PortId, message: &dyn AnyMessage) -> Result<u32, Error> {
        let (inputs, actual) = (&self.interface().inputs, message.message_type());
        let Some(route) = self.kernel().hierarchy().get_input_route(port) else {
            return Err(Error::Input(format!("the model has no input `{}`", inputs.label(port))));
        };
        match inputs.message_type(port) {
            Some(expected) if expected != actual => {
                Err(Error::Input(format!("`{}` takes {expected:?}, not {actual:?}", inputs.label(port))))
            }
            _ => Ok(route),
        }
    }

    /// Returns the current time.
    pub fn now(&self) -> Time {
        self.engine.borrow().time().now
    }

    /// Returns the time of the next step, or infinity if there is none.
    pub fn next_time(&mut self) -> Time {
        let now = self.now();
        match &mut self.engine {
            _ if self.failure.is_some() => Time::INFINITY,
            Engine::Sequential(kernel) => match kernel.find_next_step().time {
                next if next > now && kernel.flags().is_stopping() => Time::INFINITY,
                next => next,
            },
            Engine::Parallel(coordinator) => coordinator.find_next_time(),
        }
    }

    /// Returns whether a component has stopped the run. The remaining steps of that instant still execute.
    pub fn is_stopped_by_model(&self) -> bool {
        match self.engine.borrow() {
            EngineRef::Sequential(kernel) => kernel.flags().is_stopping(),
            EngineRef::Parallel(coordinator) => coordinator.is_stopping(),
        }
    }

    /// Returns the number of transitions so far. A confluent transition counts once.
    pub fn transitions(&self) -> u64 {
        match self.engine.borrow() {
            EngineRef::Sequential(kernel) => kernel.transition_count(),
            EngineRef::Parallel(coordinator) => coordinator.transition_count,
        }
    }

    /// Returns the settings that the simulation was built with.
    pub fn settings(&self) -> &Settings {
        self.kernel().settings()
    }

    /// Returns the top model's own ports.
    pub fn interface(&self) -> &Interface {
        self.kernel().hierarchy().interface()
    }

    /// Returns the top model's own ports with their types. `P` is the type of an atomic top model, or the marker of a
    /// coupled one.
    ///
    /// # Panics
    /// Panics if the top model has other ports.
    #[track_caller]
    pub fn ports<P: Ports>(&self) -> P::Inside {
        assert!(
            self.interface().is_declared_by::<P>(),
            "the top model has other ports than `{}`",
            std::any::type_name::<P>()
        );
        P::inside(self.kernel().hierarchy().get_top_id())
    }

    /// Returns the inputs that the top model declared with [`Coupled::test_input`](crate::Coupled::test_input).
    pub fn test_inputs(&self) -> &[TestInput] {
        &self.test_inputs
    }

    /// Returns the state of an atomic component, at any depth.
    ///
    /// # Panics
    /// If the handle belongs to a model that is no part of this simulation, if the component has been removed, or if
    /// another process runs it.
    #[track_caller]
    pub fn state<M: Atomic>(&self, component: Handle<M>) -> &M {
        let find_dynamic = || self.get_dynamic_graph()?.find_by_handle(component.child);
        let id = self.kernel().hierarchy().find_by_handle(component.child).or_else(find_dynamic);
        let state = id.and_then(|id| Component::new(self.engine.borrow(), id).state());
        state.expect("the handle is of no component that this simulation runs in this process")
    }

    /// Returns the atomic component with this path, such as `line[2].cpu`.
    pub fn find(&self, path: &str) -> Option<Component<'_>> {
        let hierarchy = self.kernel().hierarchy();
        let id = hierarchy.find(path).or_else(|| self.get_dynamic_graph()?.find(path, hierarchy))?;
        Some(Component::new(self.engine.borrow(), id))
    }

    /// Returns the atomic component with this [index](Component::index).
    pub fn component(&self, index: usize) -> Option<Component<'_>> {
        let id = match index < self.kernel().hierarchy().component_count as usize {
            true => ComponentId(index as u32),
            false => self.get_dynamic_graph()?.find_by_public_index(index as u64)?,
        };
        Some(Component::new(self.engine.borrow(), id))
    }

    /// Returns every atomic component, in order of [index](Component::index).
    pub fn components(&self) -> impl ExactSizeIterator<Item = Component<'_>> {
        let (static_count, graph) =
            (self.kernel().hierarchy().component_count as usize, self.get_dynamic_graph());
        // The identities of a dynamic graph have gaps, so they are looked up in order.
        let (mut dynamic_ids, mut next) = (graph.into_iter().flat_map(DynamicGraph::iter_ids), static_count);
        (0..static_count + graph.map_or(0, DynamicGraph::component_count)).map(move |position| {
            let id = match position.checked_sub(next) {
                None => ComponentId(position as u32),
                Some(skipped_count) => {
                    next = position + 1;
                    dynamic_ids.nth(skipped_count).expect("the graph counts its components")
                }
            };
            Component::new(self.engine.borrow(), id)
        })
    }

    pub(super) fn get_dynamic_graph(&self) -> Option<&DynamicGraph> {
        self.engine.borrow().get_last_kernel().dynamic_graph()
    }

    /// Returns what the components report for a run that ends now.
    ///
    /// # Errors
    /// Returns [`Error::Model`] if a component's `results` fails.
    pub fn results(&self) -> Result<Results, Error> {
        self.collect_component_results().map(|results| self.apply_result_hook(results))
    }

    /// Returns the [`results`](Self::results) without calling the result hook, so that those of nodes can be merged.
    #[doc(hidden)]
    pub fn collect_component_results(&self) -> Result<Results, Error> {
        let mut results = Results::default();
        match self.engine.borrow() {
            EngineRef::Sequential(kernel) => kernel.collect_all_results(self.now(), &mut results)?,
            EngineRef::Parallel(coordinator) => results = coordinator.collect_results()?,
        }
        results.detect_deadlock();
        Ok(results)
    }

    #[doc(hidden)]
    pub fn apply_result_hook(&self, mut results: Results) -> Results {
        self.result_hook.iter().for_each(|hook| hook(&mut results, self.now()));
        results
    }

    /// Sets a function that [`results`](Self::results) calls last, with the current time. It can add results and
    /// warnings of the whole model.
    pub fn set_result_hook(&mut self, hook: impl Fn(&mut Results, Time) + Send + Sync + 'static) {
        self.result_hook = Some(Box::new(hook));
    }

    /// Returns a handle with which another thread can pause this simulation between two steps.
    pub fn pause_handle(&self) -> PauseHandle {
        PauseHandle(match self.engine.borrow() {
            EngineRef::Sequential(kernel) => kernel.flags().clone(),
            EngineRef::Parallel(coordinator) => coordinator.flags.clone(),
        })
    }
}

impl fmt::Debug for Simulation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Simulation");
        fields.field("now", &self.now()).field("components", &self.components().len()).finish_non_exhaustive()
    }
}

/// Requests, from any thread, that a run return [`StopReason::Paused`] before its next step.
#[derive(Clone, Debug)]
pub struct PauseHandle(Arc<ControlFlags>);

impl PauseHandle {
    /// Pauses the current run, or else the next one.
    pub fn pause(&self) {
        self.0.pause();
    }
}
