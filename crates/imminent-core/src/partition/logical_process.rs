//! One partition, and the tasks that it performs in a synchronization round.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::lookahead::LookaheadBounds;
use crate::error::{Error, ModelFunction, catch_model_error};
use crate::kernel::{Boundary, Kernel, LogLevel, NextStep, PartitionMap, SuperdenseTime};
use crate::messaging::MessageBatch;
use crate::time::Time;

#[derive(Clone, Copy)]
pub(super) enum Task {
    /// Only update the status.
    Refresh,
    /// Run independently from the given clock up to and including a time.
    RunWindow(SuperdenseTime, Time),
    /// Compute and route the outputs of the step that follows the given clock.
    BeginStep(SuperdenseTime, NextStep),
    /// Apply the transitions of that step.
    FinishStep,
}

/// What the other partitions must know of this one after a task.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Status {
    pub time: SuperdenseTime,
    /// Its next step, or the delivery of a message that it has just sent.
    pub next_step: NextStep,
    /// See [`LookaheadBounds`].
    pub lookahead: Time,
    pub earliest_output_time: Time,
    pub transition_count: u64,
    pub is_stopping: bool,
    pub is_pause_requested: bool,
    pub suspects_loop: bool,
    pub duration: Duration,
    pub failure: Option<Failure>,
}

/// Of several failures, a sequential run would have met the one with the smallest `order` first.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Failure {
    pub order: (SuperdenseTime, u8, i64),
    pub error: Error,
}

pub(super) struct LogicalProcess {
    pub kernel: Kernel,
    /// The messages from each partition.
    pub incoming: Vec<MessageBatch>,
    /// Why an incoming batch could not be decoded.
    pub decoding_error: Option<Error>,
    /// The first task computes these and builds the scheduler, on the partition's own thread.
    pub bounds: Option<LookaheadBounds>,
    pub status: Status,
    pub busy_time: Duration,
}

impl LogicalProcess {
    pub fn new(kernel: Kernel, map: &PartitionMap) -> LogicalProcess {
        let incoming = map.starts().iter().map(|_| MessageBatch::default()).collect();
        let (decoding_error, bounds, status, busy_time) = Default::default();
        LogicalProcess { kernel, incoming, decoding_error, bounds, status, busy_time }
    }

    pub fn boundary_mut(&mut self) -> &mut Boundary {
        self.kernel.boundary_mut().expect("a partition has a boundary")
    }

    /// Returns whether `task` involves more than bookkeeping.
    pub fn has_work(&self, task: Task) -> bool {
        let has_imports = self.incoming.iter().any(|batch| !batch.entries.is_empty());
        match task {
            Task::Refresh => self.bounds.is_none(),
            Task::RunWindow(_, time) | Task::BeginStep(_, NextStep { time, .. }) => {
                has_imports || self.status.next_step.time <= time
            }
            Task::FinishStep => has_imports || self.kernel.has_active_components(),
        }
    }

    /// Performs `task`, and updates the status.
    pub fn perform(&mut self, task: Task) {
        let start = Instant::now();
        self.status.failure = None;
        self.try_perform(task).unwrap_or_else(|error| self.record_failure(error));
        let export_time =
            self.boundary_mut().earliest.take().map_or(Time::INFINITY, |export| export.delivery_time);
        let (kernel, status) = (&mut self.kernel, &mut self.status);
        (status.time, status.transition_count) = (kernel.time(), kernel.transition_count());
        (status.is_stopping, status.suspects_loop) =
            (kernel.flags().is_stopping(), kernel.take_loop_suspicion());
        if let (Some(bounds), None, false) =
            (&self.bounds, &status.failure, matches!(task, Task::BeginStep(..)))
        {
            status.next_step = kernel.find_next_step().min(NextStep::ordinary(export_time));
            (status.lookahead, status.earliest_output_time) =
                (bounds.lookahead, bounds.find_earliest_output_time(kernel));
        }
        status.duration = start.elapsed();
        self.busy_time += status.duration;
    }

    fn try_perform(&mut self, task: Task) -> Result<(), Error> {
        let (range, kernel) = (self.kernel.range(), &mut self.kernel);
        if self.bounds.is_none() {
            kernel.rebuild_scheduler();
            let bounds = catch_model_error(|| {
                LookaheadBounds::new(kernel, &|index| range.contains(index), range.iter())
            });
            self.bounds =
                Some(bounds.map_err(|cause| Error::Partition(format!("a `lookahead` failed: {cause}")))?);
        }
        self.decoding_error.take().map_or(Ok(()), Err)?;
        kernel.release_changes()?;
        kernel.import(&mut self.incoming)?;
        match task {
            Task::Refresh => Ok(()),
            Task::RunWindow(time, until) => {
                kernel.set_time(time);
                let result = kernel.run(until);
                self.verify_lookahead(until).and(result.map(drop))
            }
            Task::BeginStep(time, step) => {
                kernel.set_time(time);
                kernel.begin_step(step, kernel.log_level() == LogLevel::Everything)
            }
            Task::FinishStep => {
                kernel.finish_step(kernel.log_level() == LogLevel::Everything)?;
                kernel.clear_messages()
            }
        }
    }

    /// Returns an error if a message arrives beyond the boundary, or a model stops the run, within the window to `until`.
    fn verify_lookahead(&self, until: Time) -> Result<(), Error> {
        let kernel = &self.kernel;
        let (time, component) = match kernel.boundary().and_then(|boundary| boundary.earliest) {
            Some(export) if export.delivery_time <= until && until <= Time::MAX => {
                (export.send_time, Some(export.sender))
            }
            _ if kernel.flags().is_stopping() => {
                (kernel.time().now, self.bounds.as_ref().and_then(|bounds| bounds.limiting_component))
            }
            _ => return Ok(()),
        };
        let component = kernel.hierarchy().path(component.unwrap_or(kernel.range().first.unpermuted()));
        Err(Error::LookaheadViolation { component, time })
    }

    pub fn record_failure(&mut self, error: Error) {
        let component = match &error {
            Error::Model { component, .. } | Error::OutOfRange { component, .. } => {
                self.kernel.hierarchy().find(component)
            }
            _ => None,
        };
        let (now, position) =
            (self.kernel.time(), i64::from(component.map_or(self.kernel.range().first.0, |id| id.0)));
        let order = match error {
            Error::LookaheadViolation { time, .. } => (SuperdenseTime::at(time), 0, position),
            Error::Model { function: ModelFunction::Output, .. } => (now, 0, position),
            // Routing runs from the last message to the first.
            Error::Model { function: ModelFunction::Coupling, .. } => (now, 1, -position),
            _ => (now, 2, position),
        };
        self.status.failure.get_or_insert(Failure { order, error });
    }
}
