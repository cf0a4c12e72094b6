//! The conservative synchronization algorithm. Every rank runs this code and makes the same decisions.

use std::mem::{swap, take};
use std::time::{Duration, Instant};

use super::Coordinator;
use super::communicator::Communicator;
use super::logical_process::{Failure, LogicalProcess, Status, Task};
use crate::error::Error;
use crate::kernel::{LogLevel, NextStep, StopReason, SuperdenseTime, ZeroDelayGraph};
use crate::messaging::EncodedBatch;
use crate::time::Time;

/// The wall-clock time that a lookahead window should take.
const TARGET_WINDOW_DURATION: Duration = Duration::from_millis(10);

/// The error that aborted a synchronization round, and its step. Events at or after that step are discarded.
pub(super) struct RoundError(pub SuperdenseTime, pub Error);

impl Coordinator {
    /// Executes one synchronization round, or returns why a run to `until` ends before it.
    pub(super) fn execute_round(
        &mut self,
        until: Time,
        level: LogLevel,
    ) -> Result<Option<StopReason>, RoundError> {
        let start = Instant::now();
        self.iter_kernels_mut().for_each(|kernel| kernel.set_log_level(level));
        let step = self.find_next_step()?;
        if let Some(reason) = StopReason::before_step(step.time, self.time.now, until, self.is_stopping()) {
            return Ok(Some(reason));
        }
        if step.time > Time::MAX {
            // Each kernel then reports its own component whose event is out of range.
            self.perform_everywhere(Task::RunWindow(self.time, Time::INFINITY))?;
        }
        if self.take_pause_request() {
            return Ok(Some(StopReason::Paused));
        }
        // No message can arrive in another partition before this time.
        let bound = self
            .statuses
            .iter()
            .map(|status| status.earliest_output_time.min(step.time + status.lookahead))
            .min();
        match bound.filter(|&bound| bound > step.time && level != LogLevel::Everything && !self.is_stopping())
        {
            Some(bound) => self
                .execute_window(step.time, bound.min(Time::MAX + Time::TICK).since(Time::TICK).min(until))?,
            None => self.execute_synchronous_step(step)?,
        }
        self.statistics.duration += start.elapsed();
        Ok(None)
    }

    pub(super) fn find_next_step(&mut self) -> Result<NextStep, RoundError> {
        if self.statuses.is_empty() {
            self.perform_everywhere(Task::Refresh)?;
        }
        Ok(self
            .statuses
            .iter()
            .map(|status| status.next_step)
            .min()
            .unwrap_or(NextStep::ordinary(Time::INFINITY)))
    }

    pub(super) fn take_pause_request(&mut self) -> bool {
        self.statuses.iter_mut().fold(false, |any, status| take(&mut status.is_pause_requested) | any)
    }

    pub(crate) fn is_stopping(&self) -> bool {
        self.statuses.iter().any(|status| status.is_stopping)
    }

    fn execute_window(&mut self, start: Time, safe_end: Time) -> Result<(), RoundError> {
        let end = safe_end.min(start + self.max_window_length);
        self.statistics.window_count += 1;
        self.perform_everywhere(Task::RunWindow(self.time, end))?;
        let duration = self.statuses.iter().map(|status| status.duration).max().unwrap_or_default();
        if duration > 2 * TARGET_WINDOW_DURATION {
            self.max_window_length = (end - start) / 2;
        } else if duration < TARGET_WINDOW_DURATION && end < safe_end {
            let factor = if duration < TARGET_WINDOW_DURATION / 8 { 8 } else { 2 };
            self.max_window_length = (self.max_window_length + Time::TICK) * factor;
        }
        Ok(())
    }

    fn execute_synchronous_step(&mut self, step: NextStep) -> Result<(), RoundError> {
        self.statistics.step_count += 1;
        self.perform_everywhere(Task::BeginStep(self.time, step))?;
        if self.statuses.iter().any(|status| status.suspects_loop) {
            let mut graphs =
                Vec::from_iter(self.iter_local().map(|process| ZeroDelayGraph::new(&process.kernel)));
            if let Some(communicator) = &self.communicator {
                graphs = communicator.all_gather(&graphs[0]);
            }
            if let Some(members) =
                graphs.into_iter().fold(ZeroDelayGraph::default(), ZeroDelayGraph::merge).find_loop()
            {
                return Err(RoundError(self.time, *self.get_any_kernel().describe_loop(members)));
            }
        }
        self.perform_everywhere(Task::FinishStep)
    }

    /// Lets every partition perform `task`, and then exchanges their messages and statuses.
    fn perform_everywhere(&mut self, task: Task) -> Result<(), RoundError> {
        self.snapshots.get_mut().clear();
        self.workers.perform(&mut self.processes, task);
        // A run does not pause between the halves of a step.
        let is_pause_requested = !matches!(task, Task::BeginStep(..)) && self.flags.take_pause();
        match (&self.communicator, self.processes.as_mut_slice()) {
            (Some(communicator), [Some(process)]) => {
                process.status.is_pause_requested = is_pause_requested;
                self.statuses = exchange_between_ranks(communicator, process);
            }
            (_, processes) => {
                exchange_between_threads(processes);
                self.statuses.clear();
                self.statuses.extend(
                    processes
                        .iter()
                        .flatten()
                        .map(|process| Status { is_pause_requested, ..process.status.clone() }),
                );
            }
        }
        self.transition_count = self.statuses.iter().map(|status| status.transition_count).sum();
        let failures = self.statuses.iter().filter_map(|status| status.failure.as_ref());
        if let Some(Failure { order: (time, ..), error }) =
            failures.min_by_key(|failure| failure.order).cloned()
        {
            self.time = time.max(self.time);
            self.statuses.clear();
            return Err(RoundError(time, error));
        }
        self.time = self.statuses.iter().map(|status| status.time).fold(self.time, SuperdenseTime::max);
        Ok(())
    }
}

/// Swaps each outgoing batch with the receiver's incoming one, which is empty, so that both keep their capacity.
fn exchange_between_threads(processes: &mut [Option<Box<LogicalProcess>>]) {
    for sender in 0..processes.len() {
        for receiver in 0..processes.len() {
            if let Ok([Some(from), Some(to)]) = processes.get_disjoint_mut([sender, receiver])
                && let batch = &mut from.boundary_mut().outgoing[receiver]
                && !batch.entries.is_empty()
            {
                swap(batch, &mut to.incoming[sender]);
            }
        }
    }
}

fn exchange_between_ranks(communicator: &Communicator, process: &mut LogicalProcess) -> Vec<Status> {
    let encode = |batch| EncodedBatch::take_from(batch, &communicator.types);
    let batches: Result<Vec<_>, Error> = process.boundary_mut().outgoing.iter_mut().map(encode).collect();
    let mut batches = batches.map_err(|error| process.record_failure(error)).unwrap_or_default();
    let received: Vec<(Status, EncodedBatch<_>)> = communicator
        .all_to_all(|rank| (&process.status, batches.get_mut(rank).map(take).unwrap_or_default()));
    let mut statuses = Vec::with_capacity(received.len());
    for ((status, batch), incoming) in received.into_iter().zip(&mut process.incoming) {
        statuses.push(status);
        if let Err(error) = batch.decode_into(incoming, &communicator.types) {
            // The other ranks learn of it with the next status.
            process.decoding_error = Some(error);
        }
    }
    statuses
}
