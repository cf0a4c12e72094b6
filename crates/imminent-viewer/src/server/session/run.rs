//! One run of the model, with its observer and pending injections.

use std::rc::Rc;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use imminent_core::observe::Component;
use imminent_core::{Error, Simulation, StopReason, Time};

use super::history::Snapshot;
use super::injection::Injection;
use super::observer::ViewerObserver;
use super::probe::Probe;
use super::superdense_time::SuperdenseTime;
use crate::chart::ChartSet;

/// The maximum duration of unpaced execution between two checks for requests.
const TIME_SLICE: Duration = Duration::from_millis(10);
/// The approximate number of transitions that are logged at the start of a run and before each goal.
const LOGGED_TRANSITIONS: u64 = 1000;
/// The transition count after which an unpaced run stops the default output plots. Observing can triple the step cost.
const MAX_OUTPUT_PLOT_TRANSITIONS: u64 = 3_000_000;

pub(super) struct Run {
    pub simulation: Simulation,
    pub until: Time,
    pub observer: ViewerObserver,
    pub error: Option<Error>,
    /// The undelivered injections, in descending order of delivery.
    pending: Vec<Rc<Injection>>,
    /// Whether the latest steps ran unobserved, so that their step numbers are unknown.
    is_step_number_unknown: bool,
    /// The time of the initial state, which is not zero if the model starts from a checkpoint.
    start_time: Time,
    /// How long it has executed since its start or its latest snapshot.
    pub unsaved_duration: Duration,
}

/// The replay that undoes one step.
pub(super) enum RewindTarget {
    /// Replay to this instant, where `None` is the initial state.
    Exact(Option<SuperdenseTime>),
    /// The step number is unknown. Replay to this instant with an observer, and then find the target again.
    Search(SuperdenseTime),
}

impl Run {
    pub fn new(simulation: Simulation, until: Time) -> Run {
        let observer = ViewerObserver::new(ChartSet::new(&simulation).with_default_output_plots(&simulation));
        let (start_time, pending, unsaved_duration) = (simulation.now(), Vec::new(), Duration::ZERO);
        Run {
            simulation,
            until,
            observer,
            error: None,
            pending,
            is_step_number_unknown: false,
            start_time,
            unsaved_duration,
        }
    }

    /// Returns `None` if the model cannot be saved now. `injection_count` is that of the session.
    pub fn take_snapshot(&self, injection_count: usize) -> Option<Snapshot> {
        let ViewerObserver { last_step, previous_step, chart_set, plotted, .. } = &self.observer;
        Some(Snapshot {
            position: self.position().filter(|_| self.error.is_none())?,
            checkpoint: self.simulation.save().ok()?,
            transition_count: self.simulation.transitions(),
            last_step: *last_step,
            previous_step: *previous_step,
            is_step_number_unknown: self.is_step_number_unknown,
            chart_set: chart_set.clone(),
            plots: plotted.iter().filter(|port| port.late_start.is_none()).cloned().collect(),
            pending_injections: self.pending.clone(),
            injection_count,
        })
    }

    /// Completes a run whose simulation has been restored from `snapshot`. `original` is another run of the model.
    pub fn resume_from(&mut self, snapshot: &Snapshot, original: &Run) {
        self.observer.plotted = snapshot.plots.clone();
        self.observer.chart_set = snapshot.chart_set.clone();
        (self.observer.last_step, self.observer.previous_step) = (snapshot.last_step, snapshot.previous_step);
        self.observer.log.record_gap(snapshot.position);
        (self.is_step_number_unknown, self.start_time) =
            (snapshot.is_step_number_unknown, original.start_time);
        self.pending = snapshot.pending_injections.clone();
    }

    /// Returns about how much model time the transitions take that are logged before a goal.
    pub fn estimate_logged_time(&self) -> Time {
        let scaled_ticks = u128::from(self.simulation.now().ticks()) * u128::from(LOGGED_TRANSITIONS);
        Time::from_wide_ticks(scaled_ticks / u128::from(self.simulation.transitions().max(1)) + 1)
    }

    /// Updates the plotted ports and the breakpoints to match the given ones. Existing ones keep their data.
    pub fn sync_probes<'a>(&mut self, plotted: &[Probe], breakpoints: impl Iterator<Item = &'a Probe>) {
        self.observer.sync_plots(plotted, self.position().map(|position| position.time));
        let observer = &mut self.observer;
        let find_breakpoint = |probe: &'a Probe| {
            observer.breakpoints.iter().find(|it| it.target == probe.target).unwrap_or(probe).clone()
        };
        observer.breakpoints = breakpoints.map(find_breakpoint).collect();
    }

    pub fn schedule_injection(&mut self, injection: Rc<Injection>) {
        let position = self.pending.partition_point(|other| other.instant.get() > injection.instant.get());
        self.pending.insert(position, injection);
    }

    pub fn cancel_injection(&mut self, injection: &Rc<Injection>) {
        self.pending.retain(|other| !Rc::ptr_eq(other, injection));
    }

    /// Returns the first step at `time` that has not run yet.
    pub fn first_step_at(&self, time: Time) -> SuperdenseTime {
        let step = self
            .observer
            .last_step
            .filter(|last| last.time == time)
            .map_or(0, |last| last.step.saturating_add(1));
        SuperdenseTime { time, step }
    }

    /// Returns the time of the next step, even if it is after `until`.
    pub fn next_time(&mut self) -> Time {
        let injected = self.pending.last().map_or(Time::INFINITY, |next| next.instant.get().time);
        if self.error.is_some() { Time::INFINITY } else { self.simulation.next_time().min(injected) }
    }

    /// Returns the goal of a replay that reproduces the current state, or `None` for the initial state.
    pub fn position(&self) -> Option<SuperdenseTime> {
        let now = self.simulation.now();
        match self.observer.last_step {
            Some(last) if last.time == now && self.error.is_none() => Some(last),
            None if now == self.start_time && self.error.is_none() => None,
            _ => Some(SuperdenseTime::end_of(now)),
        }
    }

    pub fn find_rewind_target(&self) -> RewindTarget {
        let latest = || self.simulation.components().map(Component::last_time).max().unwrap_or(Time::ZERO);
        match (self.is_step_number_unknown, &self.error) {
            (false, None) => RewindTarget::Exact(self.observer.previous_step),
            (false, Some(_)) => RewindTarget::Exact(self.observer.last_step),
            (true, None) => RewindTarget::Search(SuperdenseTime::end_of(latest())),
            (true, Some(_)) => RewindTarget::Search(SuperdenseTime::end_of(self.simulation.now())),
        }
    }

    /// Executes the next step, unless it is after `goal` or the run has ended. Returns whether it did.
    pub fn step(&mut self, goal: SuperdenseTime, is_logged: bool) -> bool {
        let time = self.next_time();
        let next = self.first_step_at(time);
        if self.stop_between_steps(time, goal) || !time.is_finite() || next > goal || time > self.until {
            return false;
        }
        let arriving = self.deliver_injections(next);
        (self.observer.is_logging, self.is_step_number_unknown) = (is_logged, false);
        let stepped = self.simulation.step_with(&mut self.observer).unwrap_or_else(|error| {
            self.error = Some(error);
            None
        });
        if let (Some(_), Some(last)) = (stepped, self.observer.last_step) {
            arriving.iter().for_each(|injection| injection.instant.set(last));
            if !is_logged && self.observer.hit_breakpoint.is_none() {
                self.observer.log.record_gap(last);
            }
        }
        stepped.is_some()
    }

    /// Advances the clock to a breakpoint that a message reaches before `next_time`. Returns whether it did.
    fn stop_between_steps(&mut self, next_time: Time, goal: SuperdenseTime) -> bool {
        let time = self.observer.get_next_breakpoint_time();
        let is_running = self.error.is_none() && !self.simulation.is_stopped_by_model();
        let is_reached = is_running && time < next_time && time <= goal.time.min(self.until);
        if is_reached {
            self.advance_clock(SuperdenseTime::end_of(time));
            self.observer.hit_breakpoint = self.observer.deliver_to_breakpoints(time);
        }
        is_reached
    }

    /// Injects and returns the inputs for step `next`. If that time has fewer steps than when an input was first
    /// injected, the input is delivered after the last of them.
    fn deliver_injections(&mut self, next: SuperdenseTime) -> Vec<Rc<Injection>> {
        let mut arriving = Vec::new();
        while let Some(instant) = self.pending.last().map(|injection| injection.instant.get())
            && (instant <= next
                || self.simulation.next_time() > instant.time
                    && instant.time == next.time
                    && arriving.is_empty())
        {
            arriving.extend(self.pending.pop());
        }
        for (port, message) in arriving.iter().flat_map(|injection| &injection.messages) {
            self.error = self.error.take().or(self.simulation.inject_any(next.time, *port, &**message).err());
        }
        arriving
    }

    /// Advances the clock to `goal` if no event precedes it. Returns whether the model stopped the run.
    pub fn advance_clock(&mut self, goal: SuperdenseTime) -> bool {
        let time = goal.time.min(self.until);
        if self.error.is_some() || !time.is_finite() || self.next_time() <= time {
            return false;
        }
        let result = self.simulation.run_until(time);
        result.map_err(|error| self.error = Some(error)) == Ok(StopReason::StoppedByModel)
    }

    /// Returns whether the model has input ports and no pending events.
    pub fn is_waiting_for_input(&mut self) -> bool {
        let has_inputs = !self.simulation.interface().inputs.ports().is_empty();
        has_inputs && self.error.is_none() && !self.next_time().is_finite()
    }

    /// Runs unlogged for one time slice, unless `goal` or the next injection is near. Returns whether it ran.
    pub fn run_unpaced_slice(&mut self, goal: SuperdenseTime) -> bool {
        let transition_count = self.simulation.transitions();
        let limit =
            self.pending.last().map_or(goal, |next| goal.min(next.instant.get())).time.min(self.until);
        let limit = limit.min(self.observer.get_next_breakpoint_time());
        let end = if limit.is_finite() { limit.saturating_sub(self.estimate_logged_time()) } else { limit };
        if transition_count < LOGGED_TRANSITIONS || self.next_time() >= end {
            return false;
        }
        let (pause_handle, (running, finished)) = (self.simulation.pause_handle(), mpsc::channel::<()>());
        let timer = thread::spawn(move || {
            if finished.recv_timeout(TIME_SLICE) == Err(mpsc::RecvTimeoutError::Timeout) {
                pause_handle.pause();
            }
        });
        self.error = self.run_unlogged(end).err();
        drop(running);
        let _ = timer.join();
        true
    }

    fn run_unlogged(&mut self, end: Time) -> Result<(), Error> {
        if self.simulation.transitions() > MAX_OUTPUT_PLOT_TRANSITIONS {
            self.observer.chart_set.stop_output_plots(self.simulation.now());
        }
        (self.observer.is_logging, self.is_step_number_unknown) = (false, !self.observer.needs_every_step());
        let result = match self.is_step_number_unknown {
            true => self.simulation.run_until(end),
            false => self.simulation.run_until_with(end, &mut self.observer),
        };
        let reached = SuperdenseTime::end_of(self.simulation.now());
        if self.is_step_number_unknown {
            self.observer.last_step = Some(reached);
        }
        if self.observer.hit_breakpoint.is_none() {
            self.observer.log.record_gap(reached);
        }
        result.map(drop)
    }
}
