//! The service time of each job.

use imminent::Time;
use imminent_config::values::{Draw, EvaluationContext, ExactDuration, Job};

/// The service demand of a waiting job.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub(super) enum Work {
    /// The service time, which was drawn on arrival.
    Drawn(ExactDuration),
    /// The service time is drawn when service starts, with these `let` values.
    Undrawn(Box<[f64]>),
    /// The job was preempted at this time.
    Preempted(Time, Box<Progress>),
}

/// The state of a job when its service starts or resumes.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub(super) struct Progress {
    pub remaining: ExactDuration,
    /// The total of its waits at this server.
    pub wait: Time,
}

impl Work {
    /// Returns the total wait at `now` of a job that arrived at `arrival`.
    #[inline]
    pub fn compute_wait(&self, arrival: Time, now: Time) -> Time {
        match self {
            Work::Preempted(since, progress) => progress.wait + (now - *since),
            _ => now - arrival,
        }
    }
}

/// Draws on arrival unless the formula reads the clock, so that the order of service does not affect a job's draw.
#[derive(Clone, Debug)]
pub(super) struct ServiceTime {
    pub draw: Draw,
    reads_clock: bool,
}

impl ServiceTime {
    pub fn new(draw: Draw) -> ServiceTime {
        ServiceTime { reads_clock: draw.may_read_clock(), draw }
    }

    pub fn is_drawn_on_arrival(&self) -> bool {
        !self.reads_clock
    }

    #[inline(always)]
    pub fn draw(&mut self, context: &EvaluationContext<'_>) -> ExactDuration {
        self.draw.sample_duration(context)
    }

    #[inline]
    pub fn create_work(&mut self, arrival: &EvaluationContext<'_>) -> Work {
        if self.reads_clock { Work::Undrawn(arrival.lets().into()) } else { Work::Drawn(self.draw(arrival)) }
    }

    /// Returns the duration of a service that starts at `now`.
    #[inline]
    pub fn resolve_duration(&mut self, work: &Work, job: &Job, now: Time) -> ExactDuration {
        match work {
            Work::Drawn(duration) => *duration,
            Work::Undrawn(lets) => self.draw(&EvaluationContext::new(now, Some(job)).with_lets(lets)),
            Work::Preempted(_, progress) => progress.remaining,
        }
    }
}
