use std::any::{Any, TypeId};
use std::fmt;

use imminent::EventList;
use imminent::prelude::*;
use imminent_config::catalog::BlockType;
use imminent_config::values::{Draw, EvaluationContext, ExactTime, Job, LetBindings, VisitTracker};

use crate::abbreviate::abbreviate;
use crate::bag::{downcast, visit_sorted};
use crate::persist::persist_fields;

/// Emits each message after a delay.
#[derive(Clone, Ports)]
#[input(input: T)]
#[output(output: T)]
#[checkpoint(custom)]
pub struct Delay<T> {
    delay: Draw,
    in_flight: EventList<T>,
    tracker: VisitTracker,
}

impl<T: Message> Delay<T> {
    /// Creates a delay. `delay` is a constant, or is sampled for each message.
    pub fn new(delay: impl Into<Draw>) -> Self {
        Delay { delay: delay.into(), in_flight: EventList::new(), tracker: VisitTracker::default() }
    }

    pub(crate) fn block_type() -> BlockType {
        BlockType::new("delay", |arguments| {
            let argument = arguments.get("delay");
            let delay = argument.draw_time(&LetBindings::default())?;
            if delay.reads_job() && TypeId::of::<T>() != TypeId::of::<Job>() {
                return Err(argument.reject("it reads a job, but the messages of this delay are not jobs"));
            }
            Ok(Delay::<T>::new(delay))
        })
        .about("Emits each message after a delay. Messages with the same output time leave in one step.")
        .required(
            "delay",
            "The delay, sampled for each message. If the messages are jobs, it can read the job",
        )
    }
}

impl<T: Message> Atomic for Delay<T> {
    fn initialize(&mut self, setup: &mut Setup) {
        self.delay.initialize(setup, "delay");
        self.tracker = VisitTracker::new(setup);
    }

    fn time_advance(&self) -> Time {
        self.in_flight.time_left()
    }

    fn output(&self, y: &mut Outputs<Self>) {
        y.output.send_all(self.in_flight.due().cloned());
    }

    fn internal(&mut self) {
        self.in_flight.take_due(drop);
    }

    fn external(&mut self, elapsed: Time, x: &Inputs<Self>) {
        self.in_flight.elapse(elapsed);
        visit_sorted(&x.input, |message| {
            let (job, mut message) = (downcast::<Job>(message), message.clone());
            let start = job.map_or(ExactTime::at(x.now()), |job| job.get_exact_time(x.now()));
            let end = start + self.delay.sample_duration(&EvaluationContext::new(x.now(), job));
            if let Some(job) = (&mut message as &mut dyn Any).downcast_mut::<Job>() {
                job.remainder = end.remainder;
                self.tracker.stamp_without_wait(job, x.now());
            }
            self.in_flight.add(end.tick - x.now(), message);
        });
    }

    fn lookahead(&self) -> Time {
        self.delay.get_constant_duration().map_or(Time::ZERO, |delay| delay.whole)
    }
}

impl<T: fmt::Debug> fmt::Debug for Delay<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let in_flight = abbreviate(self.in_flight.len(), &self.in_flight);
        f.debug_struct("Delay").field("delay", &self.delay).field("in_flight", &in_flight).finish()
    }
}

persist_fields! {
    impl<T> for Delay<T> as "delay", version 1;
    fields { in_flight }
    sources { delay }
}
