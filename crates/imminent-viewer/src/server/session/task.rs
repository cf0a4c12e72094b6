//! The operation that a running session performs.

use std::time::{Duration, Instant};

use imminent_core::Time;

use super::pacer::{Pacer, Speed};
use super::run::Run;
use super::superdense_time::SuperdenseTime;

/// A task with a step count logs only this many final steps.
const LOGGED_STEPS: u64 = 1000;

/// A request to advance a run, which is executed in time slices.
#[derive(Clone, Copy)]
pub(super) struct Task {
    pub goal: SuperdenseTime,
    /// The number of steps that remain, if limited.
    pub steps: Option<u64>,
    /// Whether the session's speed applies.
    pub is_paced: bool,
}

impl Task {
    pub const UNBOUNDED: Task = Task::until(SuperdenseTime::end_of(Time::INFINITY));

    pub const fn until(goal: SuperdenseTime) -> Task {
        Task { goal, steps: None, is_paced: false }
    }

    /// Runs one time slice, and returns whether the task is complete.
    pub fn advance(&mut self, run: &mut Run, pacer: &mut Pacer) -> bool {
        run.observer.hit_breakpoint = None;
        if let Some(wall_time) = pacer.wall_time().filter(|_| self.is_paced) {
            return follow_wall_clock(run, pacer, wall_time);
        }
        let is_done = self.run_steps(run, pacer);
        let is_interrupted = run.observer.hit_breakpoint.is_some() || self.steps == Some(0);
        // The clock of a model that waits for input advances only to an explicit goal time.
        if is_done && !is_interrupted && (self.goal.time.is_finite() || !run.is_waiting_for_input()) {
            run.advance_clock(self.goal);
        }
        is_done
    }

    /// Executes steps for one time slice, and returns whether none remain.
    fn run_steps(&mut self, run: &mut Run, pacer: &mut Pacer) -> bool {
        let is_paced = self.is_paced && pacer.speed() != Speed::Unpaced;
        let ran_unlogged = !is_paced && self.steps.is_none() && run.run_unpaced_slice(self.goal);
        // Logging a few steps after each unlogged slice gives the page events to display on a pause.
        let end = Instant::now() + Duration::from_micros(if ran_unlogged { 300 } else { 10_000 });
        while run.observer.hit_breakpoint.is_none() && self.steps != Some(0) {
            if is_paced && !pacer.time_until_deadline().is_zero() {
                return false;
            }
            if !run.step(self.goal, self.steps.is_none_or(|remaining| remaining <= LOGGED_STEPS)) {
                return true;
            }
            self.steps = self.steps.map(|remaining| remaining - 1);
            if is_paced {
                pacer.record_step();
            }
            if Instant::now() > end {
                break;
            }
        }
        run.observer.hit_breakpoint.is_some() || self.steps == Some(0)
    }
}

/// Advances `run` to `wall_time` without skipping steps, and returns whether the run has ended.
fn follow_wall_clock(run: &mut Run, pacer: &mut Pacer, wall_time: Time) -> bool {
    let has_caught_up = Task::until(SuperdenseTime::end_of(wall_time)).run_steps(run, pacer);
    if !has_caught_up || run.observer.hit_breakpoint.is_some() {
        return has_caught_up;
    }
    // A model with no pending events and no input ports has finished.
    let is_finished = !run.next_time().is_finite() && !run.is_waiting_for_input();
    let has_stopped =
        run.advance_clock(SuperdenseTime::end_of(if is_finished { Time::INFINITY } else { wall_time }));
    pacer.set_next_event_time(run.next_time().min(run.until));
    is_finished || has_stopped || wall_time >= run.until
}
