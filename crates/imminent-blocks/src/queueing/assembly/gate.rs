use std::collections::VecDeque;
use std::fmt;

use imminent::prelude::*;
use imminent_config::arguments::Argument;
use imminent_config::catalog::BlockType;
use imminent_config::values::{Job, Remainder, VisitTracker};

use super::statistics::HoldingStatistics;
use crate::bag::select_max;
use crate::pending_output::PendingOutput;
use crate::persist::persist_fields;

/// Holds jobs in order of arrival while it is closed, and forwards them in zero time while it is open.
#[derive(Clone, Ports)]
#[input(open: f64, release: f64, input: Job)]
#[output(output: Job)]
#[checkpoint(custom)]
pub struct Gate {
    is_open: bool,
    now: Time,
    /// The number of jobs that may pass the closed gate in this instant.
    release_count: u64,
    arrivals: Vec<Job>,
    /// Each held job with its arrival time.
    queue: VecDeque<(Time, Job)>,
    pending: PendingOutput<Job>,
    statistics: HoldingStatistics,
    tracker: VisitTracker,
}

impl Gate {
    /// Creates a gate that is initially open or closed.
    pub fn new(is_open: bool) -> Gate {
        let (now, release_count, arrivals, queue, pending, statistics) = Default::default();
        Gate {
            is_open,
            now,
            release_count,
            arrivals,
            queue,
            pending,
            statistics,
            tracker: VisitTracker::default(),
        }
    }

    /// Sets the time at which the statistics start, instead of the run's warm-up.
    #[must_use]
    pub fn warm_up(mut self, warm_up: Time) -> Gate {
        self.statistics.start = Some(warm_up);
        self
    }

    pub(crate) fn block_type() -> BlockType {
        let block = BlockType::new("gate", |arguments| {
            let (is_open, warm_up) = (arguments.get("open").flag(), arguments.optional("warm_up", Argument::time));
            Ok(warm_up?.into_iter().fold(Gate::new(is_open?), Gate::warm_up))
        })
        .about(
            "Holds jobs while it is closed, and forwards them in zero time while it is open. On `open`, 0 closes it and \
             any other number opens it. A number on `release` lets that many jobs pass in this instant, oldest first; the \
             rest of the number is not kept. A job that arrives as the gate closes is held.",
        );
        HoldingStatistics::declare(block.default("open", "false", "Whether it is open at first"))
    }

    fn can_release(&self) -> bool {
        !self.queue.is_empty() && (self.is_open || self.release_count > 0)
    }
}

impl Atomic for Gate {
    fn initialize(&mut self, setup: &mut Setup) {
        self.statistics.initialize(setup);
        self.tracker = VisitTracker::new(setup);
    }

    fn time_advance(&self) -> Time {
        self.pending.get_time_advance(!self.arrivals.is_empty() || self.can_release())
    }

    fn deferral(&self) -> Deferral {
        self.pending.get_deferral()
    }

    fn output(&self, y: &mut Outputs<Self>) {
        self.pending.send(&y.output);
    }

    fn internal(&mut self) {
        if self.pending.remove_sent() {
            return;
        }
        self.arrivals.sort_by(Job::compare_simultaneous);
        self.queue.extend(self.arrivals.drain(..).map(|job| (self.now, job)));
        while self.can_release()
            && let Some((arrival_time, job)) = self.queue.pop_front()
        {
            self.release_count = self.release_count.saturating_sub(1);
            self.statistics.record_departure(self.now, arrival_time);
            let job = self.tracker.stamp(job, arrival_time, self.now - arrival_time);
            self.pending.push(if arrival_time == self.now {
                job
            } else {
                job.with_remainder(Remainder::default())
            });
        }
    }

    fn external(&mut self, _: Time, x: &Inputs<Self>) {
        if x.now() > self.now {
            (self.now, self.release_count) = (x.now(), 0);
        }
        self.is_open = select_max(&x.open).map_or(self.is_open, |level| level != 0.0);
        for &count in x.release.iter() {
            if !(count >= 0.0 && count.floor() == count) {
                fail!("`release` takes a whole number from 0, or `inf`, but it got {count}");
            }
            self.release_count = self.release_count.saturating_add(count as u64);
        }
        for job in x.input.iter() {
            self.statistics.record_arrival(self.now);
            self.arrivals.push(job.clone());
        }
    }

    fn restart_statistics(&mut self, start: Time) {
        self.statistics.restart(start);
    }

    fn results(&self, end: Time, out: &mut Results) {
        self.statistics.report(end, out);
    }

    fn phase(&self) -> String {
        if self.is_open { "open" } else { "closed" }.into()
    }
}

impl fmt::Debug for Gate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Gate");
        fields.field("open", &self.is_open).field("waiting", &self.statistics.get_held_count());
        fields.field("leaving", &self.pending).finish()
    }
}

persist_fields! {
    impl for Gate as "gate", version 1;
    fields { is_open, now, release_count, arrivals, queue, pending, statistics }
}
