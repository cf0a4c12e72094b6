//! The state of one server of a station.

use imminent::Time;
use imminent_config::values::{ExactDuration, ExactTime, Job};
use serde::{Deserialize, Serialize};

use super::options::FailureClock;
use crate::queueing::waiting::Entry;

/// The service demand of a job.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Task {
    /// The inputs and `let` values at its arrival.
    pub lets: Box<[f64]>,
    /// The service time that it still needs, if that has been drawn.
    pub duration: Option<ExactDuration>,
    /// The total of its finished waits, and the start of the current one.
    pub wait: Time,
    pub wait_start: Time,
}

impl Task {
    /// Returns the total wait at `now` of a job that is in the queue.
    pub fn compute_wait(&self, now: Time) -> Time {
        self.wait + (now - self.wait_start)
    }
}

/// A duration that can be paused.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) enum Countdown {
    Running(ExactTime),
    Paused(ExactDuration),
}

impl Countdown {
    pub const NEVER: Countdown = Countdown::Running(ExactTime::NEVER);

    pub fn get_end(self) -> ExactTime {
        if let Countdown::Running(end) = self { end } else { ExactTime::NEVER }
    }

    pub fn compute_remaining(self, now: ExactTime) -> ExactDuration {
        match self {
            Countdown::Running(end) if end.tick > now.tick => end.since(now),
            Countdown::Running(_) => Time::ZERO.into(),
            Countdown::Paused(remaining) => remaining,
        }
    }

    fn set_running(&mut self, is_running: bool, now: ExactTime) {
        match (*self, is_running) {
            (Countdown::Paused(remaining), true) => *self = Countdown::Running(now + remaining),
            (Countdown::Running(_), false) => *self = Countdown::Paused(self.compute_remaining(now)),
            _ => {}
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Activity {
    /// The server is being set up for this key.
    Setup(f64),
    Service,
    /// The job has been sent, and holds the server until it is released.
    Blocked,
}

/// A job that has a server.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Assignment {
    pub entry: Entry<Task>,
    pub activity: Activity,
    /// When the activity began.
    pub start: Time,
    /// The rest of the activity. With processor sharing it is never due.
    pub countdown: Countdown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Duty {
    Regular,
    /// Its shift has ended. It finishes its job, and does not count toward `servers`.
    Overtime,
    Off,
}

/// The states among which a server's time is divided.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Status {
    Serving,
    Setup,
    Blocked,
    Down,
    Idle,
    Off,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Machine {
    pub duty: Duty,
    pub assignment: Option<Assignment>,
    /// The key for which it is set up.
    pub key: Option<f64>,
    pub is_down: bool,
    /// The time to the end of its repair if it is down, and otherwise to its next failure.
    pub health: Countdown,
    pub idle_since: Time,
}

impl Machine {
    pub fn get_status(&self) -> Status {
        match self.assignment.as_ref().map(|assignment| assignment.activity) {
            _ if self.is_down => Status::Down,
            Some(Activity::Setup(_)) => Status::Setup,
            Some(Activity::Service) => Status::Serving,
            Some(Activity::Blocked) => Status::Blocked,
            None if self.duty == Duty::Regular => Status::Idle,
            None => Status::Off,
        }
    }

    /// Returns its job, unless that has been sent.
    pub fn get_unfinished_job(&self) -> Option<&Job> {
        self.assignment.as_ref().filter(|it| it.activity != Activity::Blocked).map(|it| &it.entry.key.job)
    }

    pub fn get_activity_end(&self) -> ExactTime {
        self.assignment.as_ref().map_or(ExactTime::NEVER, |assignment| assignment.countdown.get_end())
    }

    pub fn get_next_event(&self) -> Time {
        self.get_activity_end().tick.min(self.health.get_end().tick)
    }

    /// Runs the countdowns that apply to its status, and pauses the others.
    pub fn update_countdowns(&mut self, clock: Option<FailureClock>, now: ExactTime) {
        if let Some(assignment) = &mut self.assignment {
            assignment.countdown.set_running(!self.is_down, now);
        }
        let is_running = match (clock, self.get_status()) {
            (None, _) => return,
            (Some(FailureClock::Busy), status) => matches!(status, Status::Serving | Status::Down),
            (Some(FailureClock::Elapsed), status) => status != Status::Off,
        };
        self.health.set_running(is_running, now);
    }
}
