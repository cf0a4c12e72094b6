//! The ways to drive a kernel: as fast as possible up to a time, or one step at a time in two halves.

use super::clock::StepCounter;
use super::fast_path::FastPathExit;
use super::{Boundary, Kernel, KernelResult, KernelState, LogEntry, LogLevel, NextStep, SuperdenseTime};
use crate::error::{Error, catch_model_error};
use crate::index::ComponentId;
use crate::messaging::{AnyMessage, MessageBatch, Origin, PackedTarget};
use crate::model::{Clock, Deferral};
use crate::scheduler::{Scheduler, with_scheduler};
use crate::time::Time;

/// Why a run returned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StopReason {
    /// The clock has reached the requested end time.
    EndTimeReached,
    /// No event is scheduled.
    NoPendingEvents,
    /// A model ended the run, as the `stop` block does. A further run has no effect.
    StoppedByModel,
    /// A [`PauseHandle`](crate::PauseHandle) or an observer requested a pause. The run can continue.
    Paused,
}

impl StopReason {
    /// Returns why a run to `until` ends before a step at `next_time`, if it does for a reason other than a pause.
    #[inline]
    pub(crate) fn before_step(
        next_time: Time,
        now: Time,
        until: Time,
        is_stopping: bool,
    ) -> Option<StopReason> {
        if is_stopping && next_time > now {
            Some(StopReason::StoppedByModel)
        } else if next_time > until && until <= Time::MAX {
            Some(StopReason::EndTimeReached)
        } else {
            (!next_time.is_finite()).then_some(StopReason::NoPendingEvents)
        }
    }
}

impl KernelState {
    fn run_until(&mut self, scheduler: &mut impl Scheduler, until: Time) -> KernelResult<StopReason> {
        loop {
            let FastPathExit::BeforeStep(event_time) = self.run_fast_path(scheduler, until) else {
                match self.dense {
                    Some(_) => self.complete_broadcast(scheduler, until)?,
                    None => self.complete_step(scheduler)?,
                }
                continue;
            };
            if self.has_requesters() {
                self.change_structure(scheduler)?;
                continue;
            }
            let event_time = event_time
                .unwrap_or_else(|| scheduler.find_next_time(&self.components.records, self.context.now));
            let step = self.select_next_step(event_time);
            if let Some(reason) = self.find_stop_reason(step.time, until)? {
                return Ok(reason);
            }
            if step.phase == Deferral::None {
                self.prefetcher.prefetch_receivers(&mut self.router.delayed, &self.components, &self.context);
                match self.dense {
                    Some(_) => self.execute_dense_steps(scheduler, step, until)?,
                    None => self.execute_step(scheduler, step)?,
                }
            } else {
                // Once the components are in the scheduler, their step can use the fast path.
                self.activate_deferred(scheduler, step.phase);
            }
        }
    }

    /// Returns the earliest of the scheduler's `event_time`, the next delayed message and the next deferred phase.
    #[inline]
    fn select_next_step(&mut self, event_time: Time) -> NextStep {
        let (now, time) = (self.context.now, event_time.min(self.router.delayed.next_time()));
        if self.classic.as_ref().is_some_and(|waiting| !waiting.is_empty()) {
            return NextStep::ordinary(now);
        }
        match (time > now).then(|| self.context.deferred.find_next_phase(&self.components)).flatten() {
            Some(phase) => NextStep { time: now, phase },
            None => NextStep::ordinary(time),
        }
    }

    /// Returns why a run to `until` ends before a step at `time`, if it does. This consumes a request to pause.
    #[inline]
    pub fn find_stop_reason(&self, time: Time, until: Time) -> KernelResult<Option<StopReason>> {
        match StopReason::before_step(time, self.context.now, until, self.flags().is_stopping()) {
            None if time > Time::MAX => Err(self.describe_out_of_range()),
            None => Ok(self.flags().take_pause().then_some(StopReason::Paused)),
            reason => Ok(reason),
        }
    }
}

impl Kernel {
    /// Executes every step at or before `until`, and leaves the clock at the last one.
    pub fn run(&mut self, until: Time) -> Result<StopReason, Error> {
        self.guard(|Kernel { scheduler, state }| {
            with_scheduler!(scheduler, |scheduler| state.run_until(scheduler, until))
        })
    }

    pub fn find_next_step(&mut self) -> NextStep {
        let Kernel { scheduler, state } = self;
        let records = &state.components.records;
        let event_time =
            with_scheduler!(scheduler, |scheduler| scheduler.find_next_time(records, state.context.now));
        state.select_next_step(event_time)
    }

    /// Executes the first half of `step`, which must not be later than the next: outputs and routing. Unless
    /// `is_observed`, the step's record may lack the messages between neighbors.
    pub fn begin_step(&mut self, step: NextStep, is_observed: bool) -> Result<(), Error> {
        self.guard(|Kernel { scheduler, state }| {
            with_scheduler!(scheduler, |scheduler| state.select_imminent(scheduler, step));
            state.context.messages.neighborhoods.is_observed = is_observed;
            state.compute_outputs();
            state.context.messages.neighborhoods.is_observed = false;
            state.route_messages()
        })
    }

    /// Executes the second half of a step: the transitions and the changes of structure. If `records_transitions`, they become part of
    /// [`get_current_step`](KernelState::get_current_step).
    pub fn finish_step(&mut self, records_transitions: bool) -> Result<(), Error> {
        self.guard(|Kernel { scheduler, state }| {
            let recorded = if records_transitions { state.router.active() } else { &[] };
            state.log.record_transitions(recorded, &state.components, &state.context, &state.hierarchy);
            state.apply_transitions();
            with_scheduler!(scheduler, |scheduler| {
                state.reschedule(scheduler);
                if state.has_requesters() { state.call_requesters(scheduler) } else { Ok(()) }
            })
        })
    }

    /// Drops the messages of a finished step. [`release_changes`](Self::release_changes) must follow before the next.
    pub fn clear_messages(&mut self) -> Result<(), Error> {
        self.guard(|kernel| {
            kernel.state.clear_messages();
            Ok(())
        })
    }

    /// Between the halves of a step, puts input from outside at the front of its receivers' bags.
    pub fn deliver_now(&mut self, route: u32, message: &dyn AnyMessage) -> Result<(), Error> {
        self.guard(|Kernel { state, .. }| {
            let delivered =
                state.router.deliver_input(route, message, &mut state.components.records, &mut state.context);
            delivered.map_err(|error| state.describe_message_limit_error(error))
        })
    }

    /// Receives the messages of other partitions, and empties `batches`. Those without a delay join the current step.
    pub fn import(&mut self, batches: &mut [MessageBatch]) -> Result<(), Error> {
        self.guard(|Kernel { state, .. }| {
            let imported = state.router.import(batches, &mut state.components.records, &mut state.context);
            imported.map_err(|error| state.describe_message_limit_error(error))
        })
    }

    /// Schedules input from outside, which follows `route` at `time`.
    pub fn inject(&mut self, time: Time, route: u32, message: &dyn AnyMessage) {
        let is_node = self.boundary().is_some_and(|boundary| boundary.map.is_node());
        let origin =
            Origin { sender: ComponentId::OUTSIDE, route: if is_node { Origin::PRIVATE } else { route } };
        self.schedule_delivery(message, origin, self.routes().first[route as usize], [time; 2]);
    }

    /// Schedules one delivery. `times` are those of sending and of delivery, and the latter must not be in the past.
    pub fn schedule_delivery(
        &mut self,
        message: &dyn AnyMessage,
        origin: Origin,
        to: PackedTarget,
        times: [Time; 2],
    ) {
        self.state.router.delayed.insert(message, origin, to, times);
    }

    /// Moves the clock forward. It must not pass an event of this kernel.
    pub fn set_time(&mut self, time: SuperdenseTime) {
        (self.state.context.now, self.state.steps) = (time.now, StepCounter::starting_at(time));
    }

    pub fn boundary_mut(&mut self) -> Option<&mut Boundary> {
        self.state.router.boundary.as_mut()
    }

    pub fn set_log_level(&mut self, level: LogLevel) {
        self.state.log.level = level;
    }

    pub fn log_level(&self) -> LogLevel {
        self.log.level
    }

    pub fn take_log(&mut self) -> MessageBatch<LogEntry> {
        self.state.log.take_entries()
    }

    /// Returns whether an instant has exceeded its budget with no local cycle since the last call. A zero-time loop
    /// through several partitions looks like that.
    pub fn take_loop_suspicion(&mut self) -> bool {
        self.state.loop_detector.take_suspicion()
    }

    /// Converts a failure in a model's code to an error that names the component.
    pub(super) fn guard<T>(&mut self, work: impl FnOnce(&mut Kernel) -> KernelResult<T>) -> Result<T, Error> {
        Clock::scope(self.context.now, || {
            catch_model_error(|| work(self))
                .map_err(|cause| self.state.attribute_step_error(cause))?
                .map_err(|error| *error)
        })
    }
}
