//! Runs a simulation as fast as possible, with periodic pauses to check for signals and update the progress bar.

use std::time::{Duration, Instant};

use imminent_core::observe::Observer;
use imminent_core::{Error, Simulation, StopReason, Time};
use indicatif::{HumanCount, ProgressBar, ProgressStyle};

use super::end_condition::{EndCause, EndConditions};
use super::save::Saver;
use crate::cli::{CliError, CliResult, interrupt, monitor};

const PROGRESS_BAR_DELAY: Duration = Duration::from_millis(500);
const PROGRESS_BAR_INTERVAL: Duration = Duration::from_millis(40);

/// An observer of an unpaced run.
pub trait RunObserver: Observer {
    /// Whether it must observe steps. If not, the simulation runs without an observer, which is faster.
    fn needs_steps(&self) -> bool;

    /// Whether a write has failed, which ends the run.
    fn has_write_error(&self) -> bool {
        false
    }
}

/// Why a run stopped, and its wall-clock duration.
#[derive(Clone, Copy)]
pub struct RunOutcome {
    pub stop_reason: StopReason,
    pub elapsed: Duration,
    /// If an option ended the run, the stop reason is a pause.
    pub end_cause: Option<EndCause>,
}

impl RunOutcome {
    pub fn was_interrupted(self) -> bool {
        self.stop_reason == StopReason::Paused && self.end_cause.is_none()
    }

    /// Returns the stop reason, with an end that an option requested counted as the end time.
    pub fn to_completion_reason(self) -> StopReason {
        if self.end_cause.is_some() { StopReason::EndTimeReached } else { self.stop_reason }
    }

    /// Returns the command's result: an error if a signal interrupted the run.
    pub fn to_result(self) -> CliResult {
        if self.was_interrupted() { Err(CliError::Interrupted) } else { Ok(()) }
    }
}

/// What a run does between its slices.
#[derive(Default)]
pub struct RunControl<'a> {
    pub saver: Option<&'a Saver<'a>>,
    pub conditions: EndConditions,
}

/// Runs until `until`, a condition, a signal or an error. A monitor thread requests the pauses, so the step loop reads no
/// clock.
pub fn run_to_end(
    simulation: &mut Simulation,
    until: Time,
    observer: &mut impl RunObserver,
    control: RunControl<'_>,
) -> Result<RunOutcome, Error> {
    let (pause_handle, saver) = (simulation.pause_handle(), control.saver);
    let pause = move || {
        saver.inspect(|saver| _ = saver.poll_timer());
        pause_handle.pause();
    };
    monitor::run_with_monitor(pause, || run_slices(simulation, until, observer, control))
}

fn run_slices(
    simulation: &mut Simulation,
    until: Time,
    observer: &mut impl RunObserver,
    RunControl { saver, mut conditions }: RunControl<'_>,
) -> Result<RunOutcome, Error> {
    let (start, mut bar, mut next_update) = (Instant::now(), None, PROGRESS_BAR_DELAY);
    loop {
        let end_cause = conditions.find_cause(simulation)?;
        let slice_end = if conditions.awaits_end_of_instant() { simulation.now() } else { until };
        let stop_reason = match (observer.needs_steps(), conditions.is_empty()) {
            _ if end_cause.is_some() || interrupt::is_requested() => Ok(StopReason::Paused),
            (false, true) => simulation.run_until(until),
            (true, true) => simulation.run_until_with(until, observer),
            (_, false) => {
                let observers: [&mut dyn Observer; 2] = [observer, &mut conditions];
                simulation.run_until_with(slice_end, &mut <(_, _)>::from(observers))
            }
        }?;
        let is_slice = stop_reason == StopReason::Paused
            || (stop_reason == StopReason::EndTimeReached && slice_end < until);
        if !is_slice || end_cause.is_some() || interrupt::is_requested() || observer.has_write_error() {
            let stop_reason = if is_slice { StopReason::Paused } else { stop_reason };
            return Ok(RunOutcome { stop_reason, elapsed: start.elapsed(), end_cause });
        }
        saver.inspect(|saver| _ = saver.save_if_requested(simulation));
        if start.elapsed() >= next_update {
            next_update = start.elapsed() + PROGRESS_BAR_INTERVAL;
            let bar = bar.get_or_insert_with(|| create_progress_bar(until));
            let (time, transitions) = (simulation.now().whole_units(), HumanCount(simulation.transitions()));
            bar.set_message(format!("time {time}, {transitions} transitions"));
            bar.set_position(simulation.now().ticks());
        }
    }
}

/// Creates a bar that is visible only on a terminal, and is cleared when dropped.
fn create_progress_bar(until: Time) -> ProgressBar {
    let template = match until.is_finite() {
        true => "{bar:24} {percent}%, {eta} left; {wide_msg}",
        false => "{spinner} no end time, Ctrl-C stops; {wide_msg}",
    };
    ProgressBar::new(until.ticks())
        .with_style(ProgressStyle::with_template(template).expect("the template is valid"))
}
