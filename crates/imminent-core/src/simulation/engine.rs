//! Runs a simulation on one kernel or on partitions, with or without an observer.

use std::ops::ControlFlow;

use super::thread_controller::ThreadController;
use super::{Observer, Step};
use crate::error::Error;
use crate::kernel::{Kernel, KernelState, LogLevel, StopReason, SuperdenseTime};
use crate::partition::{Coordinator, Partitioning};
use crate::time::Time;

pub(super) enum Engine {
    Sequential(Box<Kernel>),
    Parallel(Box<Coordinator>),
}

/// Read access to an engine.
#[derive(Clone, Copy)]
pub(super) enum EngineRef<'a> {
    Sequential(&'a KernelState),
    Parallel(&'a Coordinator),
}

impl<'a> EngineRef<'a> {
    /// Returns a kernel, for the data that all kernels share.
    #[inline]
    pub fn get_any_kernel(self) -> &'a KernelState {
        match self {
            EngineRef::Sequential(kernel) => kernel,
            EngineRef::Parallel(coordinator) => coordinator.get_any_kernel(),
        }
    }

    /// Returns the kernel that holds the dynamic models, if it is in this process, and otherwise any.
    #[inline]
    pub fn get_last_kernel(self) -> &'a KernelState {
        match self {
            EngineRef::Sequential(kernel) => kernel,
            EngineRef::Parallel(coordinator) => coordinator.get_last_kernel(),
        }
    }

    pub fn time(self) -> SuperdenseTime {
        match self {
            EngineRef::Sequential(kernel) => kernel.time(),
            EngineRef::Parallel(coordinator) => coordinator.time,
        }
    }
}

pub(super) type OptionalObserver<'a, 'b> = Option<&'a mut (dyn Observer + 'b)>;

impl Engine {
    #[inline]
    pub fn borrow(&self) -> EngineRef<'_> {
        match self {
            Engine::Sequential(kernel) => EngineRef::Sequential(kernel),
            Engine::Parallel(coordinator) => EngineRef::Parallel(coordinator),
        }
    }

    /// Distributes a sequential kernel over threads.
    pub fn split(&mut self, partitioning: Partitioning) -> &mut Coordinator {
        if let Engine::Sequential(kernel) = self {
            *self = Engine::Parallel(Box::new(Coordinator::on_threads(kernel, partitioning)));
        }
        let Engine::Parallel(coordinator) = self else { unreachable!("the model has been partitioned") };
        coordinator
    }

    /// Undoes `split`, where that is possible.
    pub fn merge(&mut self) -> Result<(), Error> {
        if let Engine::Parallel(coordinator) = self
            && coordinator.can_merge()
        {
            *self = Engine::Sequential(Box::new(coordinator.merge()?));
        }
        Ok(())
    }

    /// Executes every step at or before `until`, and leaves the clock there.
    pub fn run(
        &mut self,
        until: Time,
        mut observer: OptionalObserver<'_, '_>,
        controller: Option<&mut ThreadController>,
    ) -> Result<StopReason, Error> {
        let reason = match (&mut *self, controller) {
            (engine, Some(controller)) => controller.run(engine, until, observer)?,
            (Engine::Sequential(kernel), None) => run_kernel(kernel, until, observer)?,
            (Engine::Parallel(coordinator), None) if observer.is_none() => coordinator.run(until)?,
            (Engine::Parallel(coordinator), None) => loop {
                if let Some(reason) = run_round(coordinator, until, observer.as_deref_mut())? {
                    break reason;
                }
            },
        };
        if reason == StopReason::EndTimeReached && until > self.borrow().time().now {
            match self {
                Engine::Sequential(kernel) => kernel.set_time(SuperdenseTime::at(until)),
                Engine::Parallel(coordinator) => coordinator.set_time(SuperdenseTime::at(until)),
            }
        }
        Ok(reason)
    }

    /// Executes one step, if there is one. An earlier request to pause is consumed and ignored.
    pub fn step(&mut self, observer: &mut dyn Observer) -> Result<(), Error> {
        let start = self.borrow().time();
        loop {
            let reason = match self {
                Engine::Sequential(kernel) => step_kernel(kernel, Time::INFINITY, Some(observer), |_| {})?,
                Engine::Parallel(coordinator) => {
                    observe_round(coordinator, Time::INFINITY, LogLevel::Everything, observer)?
                }
            };
            if reason != Some(StopReason::Paused) || self.borrow().time() != start {
                return Ok(());
            }
        }
    }
}

pub(super) fn run_kernel(
    kernel: &mut Kernel,
    until: Time,
    observer: OptionalObserver<'_, '_>,
) -> Result<StopReason, Error> {
    let Some(observer) = observer else { return kernel.run(until) };
    loop {
        if let Some(reason) = step_kernel(kernel, until, Some(observer), |_| {})? {
            return Ok(reason);
        }
    }
}

/// Executes one step, or returns why the run ends. `inspect` is called between the routing and the transitions.
pub(super) fn step_kernel(
    kernel: &mut Kernel,
    until: Time,
    observer: OptionalObserver<'_, '_>,
    inspect: impl FnOnce(&KernelState),
) -> Result<Option<StopReason>, Error> {
    let step = kernel.find_next_step();
    if let Some(reason) = kernel.find_stop_reason(step.time, until).map_err(|error| *error)? {
        return Ok(Some(reason));
    }
    let is_observed = observer.as_ref().is_some_and(|observer| !observer.needs_only_outputs());
    kernel.begin_step(step, is_observed)?;
    inspect(kernel);
    kernel.finish_step(is_observed)?;
    let flow = observer.map_or(ControlFlow::Continue(()), |observer| {
        observer.observe(&Step { engine: EngineRef::Sequential(kernel), record: kernel.get_current_step() })
    });
    kernel.clear_messages()?;
    kernel.release_changes()?;
    Ok(flow.is_break().then_some(StopReason::Paused))
}

/// Executes one synchronization round, or returns why the run ends.
pub(super) fn run_round(
    coordinator: &mut Coordinator,
    until: Time,
    observer: OptionalObserver<'_, '_>,
) -> Result<Option<StopReason>, Error> {
    let Some(observer) = observer else { return coordinator.run_round(until) };
    let level = if observer.needs_only_outputs() { LogLevel::Outputs } else { LogLevel::Everything };
    observe_round(coordinator, until, level, observer)
}

fn observe_round(
    coordinator: &mut Coordinator,
    until: Time,
    level: LogLevel,
    observer: &mut dyn Observer,
) -> Result<Option<StopReason>, Error> {
    coordinator.observe_round(until, level, &mut |coordinator, record| {
        observer.observe(&Step { engine: EngineRef::Parallel(coordinator), record })
    })
}
