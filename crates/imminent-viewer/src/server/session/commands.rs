//! Executes the page's commands.

use std::rc::Rc;

use imminent_core::Time;
use imminent_core::dynamic::ModelTree;

use super::Session;
use super::diagram_state::DiagramState;
use super::injection::Injection;
use super::probe::Probe;
use super::replay::QueuedAction;
use super::request::{Command, Input, parse_time};
use super::superdense_time::SuperdenseTime;
use super::task::Task;
use crate::diagram::ExpansionState;
use crate::server::target::Target;

const MAX_TARGETS: usize = 24;
const MAX_INJECTIONS: usize = 1000;

impl Session {
    pub(super) fn execute_command(&mut self, command: Command) -> Result<(), String> {
        match command {
            Command::Step { count } => {
                self.enqueue(QueuedAction::Start(Task { steps: Some(count), ..Task::UNBOUNDED }))
            }
            Command::Run => self.enqueue(QueuedAction::Start(Task { is_paced: true, ..Task::UNBOUNDED })),
            Command::StepBack => self.enqueue(QueuedAction::StepBack),
            Command::Pause => self.start_task(None),
            Command::Speed { speed } => self.set_speed(speed)?,
            Command::GoTo { time, step } => {
                self.go_to(SuperdenseTime { time: parse_time(&time)?, step: step.unwrap_or(u64::MAX) })?
            }
            Command::Restart { clear_injections } => self.restart(clear_injections)?,
            Command::Inject { elapsed, input } => self.inject(&elapsed, input)?,
            Command::RemoveInjection { index } => self.remove_injection(index)?,
            Command::SetParameter { name, value } => self.set_parameter(&name, value)?,
            Command::Breakpoint { target } => self.toggle_target(target, false)?,
            Command::Plot { target } => self.toggle_target(target, true)?,
            Command::ToggleNode { key } => self.update_expansion(|it, _| it.toggle(&key)),
            Command::ToggleArray { array } => self.update_expansion(|it, _| it.toggle_array(&array)),
            Command::TogglePorts { key } => self.update_expansion(|it, _| it.toggle_ports(&key)),
            Command::HidePorts => self.update_expansion(|it, _| it.shows_all_ports = false),
            Command::Reveal { path } => self.update_expansion(|it, root| it.reveal(root, &path)),
            Command::Edit { edit, revision } => self.edit_file(edit, revision)?,
            Command::Isolate { path } => self.isolate(path)?,
        }
        Ok(())
    }

    /// Cancels any replay and the actions that wait for it, and starts `task`.
    pub(super) fn start_task(&mut self, task: Option<Task>) {
        self.queued_actions.clear();
        (self.task, self.replay) = (task, None);
        self.pacer.start(self.run.simulation.now());
    }

    fn go_to(&mut self, goal: SuperdenseTime) -> Result<(), String> {
        // A jump forward skips steps only if no breakpoint could stop it.
        let has_shortcut = self.breakpoints.is_empty()
            && self.find_snapshot(goal).is_some_and(|snapshot| Some(snapshot.position) > self.run.position());
        self.start_task(Some(Task::until(goal)));
        if self.run.position() > Some(goal) || has_shortcut {
            self.replay_to(Some(goal))?;
            // Only a row of the event list has a step number, and that list must not move.
            self.replay.iter_mut().for_each(|replay| replay.inherits_log |= goal.has_step_number());
        }
        Ok(())
    }

    fn restart(&mut self, clears_injections: bool) -> Result<(), String> {
        self.start_task(None);
        if clears_injections && !self.injections.is_empty() {
            self.injections.clear();
            self.history.clear();
        }
        self.notices.clear();
        self.update_observed_outputs(false);
        self.replay_to(None)
    }

    /// Adds or removes the plot or the breakpoint of `target`. If a new one depends on the past, a replay records that.
    fn toggle_target(&mut self, target: Target, is_plot: bool) -> Result<(), String> {
        let list = if is_plot { &mut self.plotted } else { &mut self.breakpoints };
        if list.extract_if(.., |probe| probe.target == target).next().is_some() {
            self.sync_probes();
            return Ok(());
        } else if list.len() == MAX_TARGETS {
            return Err(format!("the limit is {MAX_TARGETS} breakpoints and {MAX_TARGETS} plots"));
        }
        let probe = Probe::new(target, &self.run.simulation, &self.diagram.tree)?;
        let needs_past = is_plot || probe.get_max_delay() > Time::ZERO;
        list.push(probe);
        self.sync_probes();
        let has_started = self.run.position().is_some() || self.replay.is_some();
        if self.update_observed_outputs(true) || needs_past && has_started {
            self.replay_in_place()
        } else {
            Ok(())
        }
    }

    /// Schedules `input` after `elapsed`, and runs until it is delivered. A paced run continues at its speed.
    fn inject(&mut self, elapsed: &str, input: Input) -> Result<(), String> {
        let (arrival, until) = (self.run.simulation.now() + parse_time(elapsed)?, self.run.until);
        let (instant, serial) =
            (self.run.first_step_at(arrival), self.injections.last().map_or(0, |it| it.serial + 1));
        let injection = Rc::new(Injection::new(&self.run.simulation, input, instant, serial)?);
        if self.run.error.is_some() {
            return Err("the model has failed; step back or restart first".into());
        } else if arrival > until.min(Time::MAX) {
            return Err(format!("time {arrival} is past the end of the run, {until}"));
        } else if self.injections.len() == MAX_INJECTIONS {
            return Err(format!("the limit is {MAX_INJECTIONS} injections; use an input file for more"));
        }
        self.history.discard_from(instant);
        self.run.observer.log.clear_future();
        self.injections.push(injection.clone());
        self.run.schedule_injection(injection);
        if self.task.is_none_or(|task| !task.is_paced) {
            self.start_task(Some(Task::until(instant)));
        }
        Ok(())
    }

    /// Removes an injection, and replays to the current time without it.
    fn remove_injection(&mut self, index: usize) -> Result<(), String> {
        if index >= self.injections.len() {
            return Err(format!("there is no injection with index {index}"));
        }
        self.run.cancel_injection(&self.injections.remove(index));
        self.history.clear();
        self.is_run_outdated = true;
        self.replay_in_place()
    }

    pub(super) fn update_expansion(&mut self, change: impl FnOnce(&mut ExpansionState, &Rc<ModelTree>)) {
        let DiagramState { tree, type_names, expansion, .. } = &self.diagram;
        let mut expansion = expansion.clone();
        change(&mut expansion, tree);
        self.diagram =
            DiagramState::new(tree.clone(), type_names.clone(), Some(expansion), &self.run.simulation);
        self.diagram_version = self.version;
    }
}
