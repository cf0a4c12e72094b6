//! The operations of a parallel simulation. On a cluster, rank 0 first commands the other ranks to perform the same one.

use std::ops::ControlFlow;

use serde::{Deserialize, Serialize};

use super::Coordinator;
use super::conservative::RoundError;
use super::merged_step::replay_logs;
use crate::checkpoint::{Checkpoint, RestoreOptions};
use crate::error::Error;
use crate::index::{ComponentId, LocalIndex};
use crate::kernel::{Kernel, KernelState, LogEntry, LogLevel, StepRecord, StopReason, SuperdenseTime};
use crate::messaging::{AnyMessage, EncodedBatch, MessageBatch, Origin};
use crate::model::Clock;
use crate::results::{EncodedResults, Results};
use crate::time::Time;

/// The number of remote components whose snapshots are fetched together.
const SNAPSHOT_BATCH_SIZE: usize = 2048;

#[derive(Serialize, Deserialize)]
pub(super) enum Command {
    Run(Time),
    ExecuteRound(Time, LogLevel),
    Refresh,
    SetTime(SuperdenseTime),
    Inject(Time, EncodedBatch<()>),
    FetchSnapshots(Vec<ComponentId>),
    CollectResults,
    CreateReport,
    Save,
    Restore(Vec<u8>, RestoreOptions),
    Exit,
}

/// What another rank can inspect of a component.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ComponentSnapshot {
    pub phase: String,
    pub description: String,
    pub lookahead: Time,
    pub last_time: Time,
    pub next_time: Time,
}

impl ComponentSnapshot {
    fn new(kernel: &KernelState, index: LocalIndex) -> ComponentSnapshot {
        let (state, last_time) = (
            kernel.components().state(index),
            kernel.components().records[index].get_last_time(kernel.time().now),
        );
        let (phase, description, lookahead) =
            Clock::scope(last_time, || (state.phase(), state.describe(), state.lookahead()));
        ComponentSnapshot {
            phase,
            description,
            lookahead,
            last_time,
            next_time: kernel.get_next_event_time(index),
        }
    }
}

impl Coordinator {
    pub(super) fn broadcast(&self, command: Command) {
        if let Some(communicator) = self.communicator.as_ref().filter(|communicator| communicator.rank == 0) {
            communicator.all_to_all::<_, Option<Command>>(|_| Some(&command));
        }
    }

    /// Executes the commands of rank 0 until it drops its coordinator. Errors also reach rank 0, which reports them.
    pub fn serve(&mut self) {
        while let Some(communicator) = &self.communicator {
            match communicator.all_to_all::<_, Option<Command>>(|_| None::<Command>).swap_remove(0) {
                Some(Command::Run(until)) => drop(self.run(until)),
                Some(Command::ExecuteRound(until, level)) => {
                    drop(self.observe_round(until, level, &mut |_, _| ControlFlow::Continue(())));
                }
                Some(Command::Refresh) => drop(self.find_next_time()),
                Some(Command::SetTime(time)) => self.set_time(time),
                Some(Command::Inject(time, encoded)) => {
                    let mut batch = MessageBatch::default();
                    if encoded.decode_into(&mut batch, &communicator.types).is_ok() {
                        self.inject_locally(time, batch.arena.origin(0).route, batch.arena.get_any(0));
                    }
                }
                Some(Command::FetchSnapshots(ids)) => self.fetch_snapshots(ids),
                Some(Command::CollectResults) => drop(self.collect_results()),
                Some(Command::CreateReport) => drop(self.create_report()),
                Some(Command::Save) => drop(self.save()),
                Some(Command::Restore(bytes, options)) => {
                    drop(self.restore(&Checkpoint::from_bytes(bytes).expect("rank 0 has read it"), options));
                }
                Some(Command::Exit) | None => return,
            }
        }
    }

    pub fn run(&mut self, until: Time) -> Result<StopReason, Error> {
        self.broadcast(Command::Run(until));
        loop {
            if let Some(reason) = self.run_round(until)? {
                return Ok(reason);
            }
        }
    }

    /// Executes one round, or returns why a run to `until` ends. It commands no other rank.
    pub fn run_round(&mut self, until: Time) -> Result<Option<StopReason>, Error> {
        self.execute_round(until, LogLevel::Nothing).map_err(|RoundError(_, error)| error)
    }

    /// Executes one round and calls `observe` with each of its steps, or returns why a run to `until` ends.
    pub fn observe_round(
        &mut self,
        until: Time,
        level: LogLevel,
        observe: &mut dyn FnMut(&Coordinator, StepRecord<'_>) -> ControlFlow<()>,
    ) -> Result<Option<StopReason>, Error> {
        if level == LogLevel::Everything
            && self.communicator.is_some()
            && self.get_any_kernel().hierarchy().has_dynamic_models()
        {
            let message = "the steps of a model with dynamic structure cannot be observed on ranks; use threads, or observe only its outputs";
            return Err(Error::Partition(message.into()));
        }
        self.broadcast(Command::ExecuteRound(until, level));
        let result = self.execute_round(until, level);
        let (logs, mut is_pause_requested) = (self.collect_logs()?, false);
        let end = result.as_ref().err().map(|RoundError(time, _)| *time);
        replay_logs(&logs, end, |step| is_pause_requested |= observe(self, step).is_break());
        Ok(result.map_err(|RoundError(_, error)| error)?.or(is_pause_requested.then_some(StopReason::Paused)))
    }

    fn collect_logs(&mut self) -> Result<Vec<MessageBatch<LogEntry>>, Error> {
        let mut logs = Vec::from_iter(self.iter_kernels_mut().map(Kernel::take_log));
        let Some(communicator) = &self.communicator else { return Ok(logs) };
        let decode = |encoded: Result<EncodedBatch<_>, Error>| {
            let mut log = MessageBatch::default();
            encoded?.decode_into(&mut log, &communicator.types).map(|()| log)
        };
        communicator
            .gather(&EncodedBatch::take_from(&mut logs[0], &communicator.types))
            .into_iter()
            .map(decode)
            .collect()
    }

    /// Returns the time of the next step, or infinity if there is none.
    pub fn find_next_time(&mut self) -> Time {
        self.broadcast(Command::Refresh);
        let time = self.find_next_step().map_or(Time::INFINITY, |step| step.time);
        if self.is_stopping() && time > self.time.now { Time::INFINITY } else { time }
    }

    pub fn set_time(&mut self, time: SuperdenseTime) {
        self.broadcast(Command::SetTime(time));
        self.time = time;
    }

    pub fn inject(&mut self, time: Time, route: u32, message: &dyn AnyMessage) -> Result<(), Error> {
        if let Some(communicator) = &self.communicator {
            let mut batch = MessageBatch::<()>::default();
            batch.arena.push_clone(Origin { sender: ComponentId::OUTSIDE, route }, message);
            // A message that the other ranks could not decode must fail here.
            let encoded = EncodedBatch::take_from(&mut batch, &communicator.types)?;
            encoded.clone().decode_into(&mut batch, &communicator.types)?;
            self.broadcast(Command::Inject(time, encoded));
        }
        self.inject_locally(time, route, message);
        Ok(())
    }

    fn inject_locally(&mut self, time: Time, route: u32, message: &dyn AnyMessage) {
        self.iter_kernels_mut().for_each(|kernel| kernel.inject(time, route, message));
        self.statuses.clear();
    }

    /// Returns the snapshot of a component on another rank. If it must be fetched, so are the first of `likely_next`.
    pub fn get_snapshot(
        &self,
        id: ComponentId,
        likely_next: impl Iterator<Item = ComponentId>,
    ) -> ComponentSnapshot {
        if !self.snapshots.borrow().contains_key(&id) {
            self.fetch_snapshots(std::iter::once(id).chain(likely_next).take(SNAPSHOT_BATCH_SIZE).collect());
        }
        self.snapshots.borrow()[&id].clone()
    }

    fn fetch_snapshots(&self, ids: Vec<ComponentId>) {
        let Some(communicator) = &self.communicator else { return };
        self.broadcast(Command::FetchSnapshots(ids.clone()));
        let take_snapshot =
            |id| self.locate(id).map(|(kernel, index)| (id, ComponentSnapshot::new(kernel, index)));
        let own = Vec::from_iter(ids.into_iter().filter(|_| communicator.rank > 0).filter_map(take_snapshot));
        self.snapshots.replace(communicator.gather(&own).into_iter().flatten().collect());
    }

    pub fn collect_results(&self) -> Result<Results, Error> {
        self.broadcast(Command::CollectResults);
        let mut results = Results::default();
        let own = (self.get_any_kernel().hierarchy().iter_ids().filter_map(|id| self.locate(id)))
            .try_for_each(|(kernel, index)| kernel.collect_results([index], self.time.now, &mut results))
            .and_then(|()| self.get_last_kernel().collect_dynamic_results(self.time.now, &mut results));
        let Some(communicator) = &self.communicator else { return own.map(|()| results) };
        communicator.gather(&own.map(|()| EncodedResults::from(results))).into_iter().collect()
    }
}

impl Drop for Coordinator {
    fn drop(&mut self) {
        // A panic may have occurred within a round, when the other ranks expect no command.
        if !std::thread::panicking() {
            self.broadcast(Command::Exit);
        }
    }
}
