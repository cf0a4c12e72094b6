//! Replays, which take a session back, or repeat its run with other probes or inputs.

use imminent_core::Time;

use super::Session;
use super::history::Snapshot;
use super::probe::Probe;
use super::run::{RewindTarget, Run};
use super::superdense_time::SuperdenseTime;
use super::task::Task;

/// A key that is held down must not queue replays without bound.
const MAX_QUEUED_ACTIONS: usize = 100;

pub(super) struct Replay {
    pub run: Run,
    /// Whether this replay only finds the number of the last step, for a second replay that stops before it.
    is_rewind_search: bool,
    /// Whether the event list keeps the rows of the current run.
    pub inherits_log: bool,
}

/// An action that is relative to the position of the run, so that it must wait for a replay to finish.
pub(super) enum QueuedAction {
    Start(Task),
    StepBack,
}

impl Session {
    /// Performs `action` now, or after the current replay.
    pub(super) fn enqueue(&mut self, action: QueuedAction) {
        if self.queued_actions.len() < MAX_QUEUED_ACTIONS {
            self.queued_actions.push_back(action);
        }
        self.start_queued_action();
    }

    /// Starts the next queued action, unless a replay is in progress.
    pub(super) fn start_queued_action(&mut self) {
        while self.replay.is_none()
            && let Some(action) = self.queued_actions.pop_front()
        {
            match action {
                QueuedAction::Start(task) => {
                    self.task = Some(task);
                    self.pacer.start(self.run.simulation.now());
                    // A number of steps must complete before the next action.
                    if task.steps.is_some() {
                        return;
                    }
                }
                QueuedAction::StepBack => self.replay_error = self.step_back().err(),
            }
        }
    }

    fn step_back(&mut self) -> Result<(), String> {
        match self.run.find_rewind_target() {
            RewindTarget::Exact(goal) => self.replay_to(goal),
            RewindTarget::Search(goal) => {
                self.replay_to(Some(goal))?;
                self.replay.iter_mut().for_each(|replay| replay.is_rewind_search = true);
                Ok(())
            }
        }
    }

    /// Repeats the current replay, or else the run so far. A run that is in progress then continues.
    pub(super) fn replay_in_place(&mut self) -> Result<(), String> {
        self.run.observer.log.clear_future();
        if let (Some(replay), Some(task)) = (&self.replay, self.task) {
            let is_rewind_search = replay.is_rewind_search;
            self.replay_to(Some(task.goal))?;
            self.replay.iter_mut().for_each(|replay| replay.is_rewind_search = is_rewind_search);
            return Ok(());
        }
        self.task.into_iter().for_each(|task| self.queued_actions.push_front(QueuedAction::Start(task)));
        // An instant that is complete stays so, even if it has more steps in the new run.
        let is_complete = self.run.next_time() > self.run.simulation.now();
        self.replay_to(
            self.run.position().map(|it| if is_complete { SuperdenseTime::end_of(it.time) } else { it }),
        )?;
        self.start_queued_action();
        Ok(())
    }

    /// Rebuilds the model and starts a replay to `goal`, where `None` is the initial state. It starts from the nearest
    /// snapshot, if there is one.
    pub(super) fn replay_to(&mut self, goal: Option<SuperdenseTime>) -> Result<(), String> {
        (self.task, self.replay) = (None, None);
        let (mut run, injection_count) = match goal.and_then(|goal| self.resume_before(goal)) {
            Some(resumed) => resumed,
            None => {
                let run = self.selection.start(self.run.simulation.settings().checkpoints_enabled);
                (run.map_err(|error| error.to_string())?, 0)
            }
        };
        self.injections[injection_count..]
            .iter()
            .for_each(|injection| run.schedule_injection(injection.clone()));
        run.observer.is_replaying = true;
        run.sync_probes(
            &self.plotted,
            self.breakpoints.iter().filter(|probe| probe.get_max_delay() > Time::ZERO),
        );
        let inherits_log = self.run.observer.log.has_future();
        (self.task, self.replay) =
            (goal.map(Task::until), Some(Replay { run, is_rewind_search: false, inherits_log }));
        if goal.is_none() {
            self.finish_replay();
        }
        Ok(())
    }

    /// Returns the latest snapshot that leaves enough steps before `goal` to fill the event log, and to find the
    /// messages that are in flight to a breakpoint.
    pub(super) fn find_snapshot(&self, goal: SuperdenseTime) -> Option<&Snapshot> {
        let time = goal.time.min(self.run.until).min(self.max_time_reached);
        let margin = self
            .breakpoints
            .iter()
            .map(Probe::get_max_delay)
            .fold(self.run.estimate_logged_time(), Time::max);
        self.history.find_before(time.saturating_sub(margin), &self.plotted)
    }

    /// Returns a run from that snapshot, and how many of the injections it has been given.
    fn resume_before(&self, goal: SuperdenseTime) -> Option<(Run, usize)> {
        let snapshot = self.find_snapshot(goal)?;
        let mut run = self.selection.start_from(&snapshot.checkpoint).ok()?;
        run.resume_from(snapshot, &self.run);
        Some((run, snapshot.injection_count))
    }

    pub(super) fn finish_replay(&mut self) {
        let Some(Replay { mut run, is_rewind_search, inherits_log }) = self.replay.take() else { return };
        if is_rewind_search && let RewindTarget::Exact(goal) = run.find_rewind_target() {
            drop(run);
            self.replay_error = self.replay_to(goal).err();
            return;
        }
        if let Some(position) = run.position().filter(|_| inherits_log && !self.is_run_outdated) {
            run.observer.log.inherit(std::mem::take(&mut self.run.observer.log), position);
        }
        run.observer.is_replaying = false;
        run.observer.deliver_to_breakpoints(run.simulation.now());
        (self.run, self.is_run_outdated) = (run, false);
        self.sync_probes();
    }

    /// Updates the run's probes to match `breakpoints` and `plotted`.
    pub(super) fn sync_probes(&mut self) {
        self.run.sync_probes(&self.plotted, self.breakpoints.iter());
    }

    /// Makes the uncoupled ports that probes read count as coupled in later runs. Unless `keeps_existing` is true, all
    /// others cease to. Returns whether that changes the run.
    pub(super) fn update_observed_outputs(&mut self, keeps_existing: bool) -> bool {
        let mut outputs = if keeps_existing { self.selection.observed_outputs.clone() } else { Vec::new() };
        for output in self.plotted.iter().chain(&self.breakpoints).flat_map(|probe| &probe.uncoupled_outputs)
        {
            if !outputs.contains(output) {
                outputs.push(output.clone());
            }
        }
        let has_changed = std::mem::replace(&mut self.selection.observed_outputs, outputs)
            != self.selection.observed_outputs;
        if has_changed {
            self.history.clear();
            self.is_run_outdated = true;
        }
        has_changed
    }
}
