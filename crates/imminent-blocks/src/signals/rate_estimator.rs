use imminent::prelude::*;
use imminent_config::arguments::Argument;
use imminent_config::catalog::BlockType;
use imminent_config::values::Period;

use crate::persist::persist_fields;
use crate::time_advance::zero_if;

/// Emits the number of input events per unit of time.
#[derive(Clone, Debug, Ports)]
#[input(input: Anything)]
#[output(output: f64)]
#[checkpoint(custom)]
pub struct RateEstimator {
    interval: Interval,
    estimate_count: u64,
    /// The number of events since the last estimate, which was `elapsed` ago.
    event_count: u64,
    elapsed: Time,
}

#[derive(Clone, Copy, Debug)]
enum Interval {
    Window(Period),
    Events(u64),
}

impl RateEstimator {
    /// Creates an estimator that emits at the end of each successive `window`.
    pub fn each_window(window: impl Into<Period>) -> RateEstimator {
        RateEstimator::new(Interval::Window(window.into()))
    }

    /// Creates an estimator that emits after every `events` events.
    pub fn each_count(events: u64) -> RateEstimator {
        RateEstimator::new(Interval::Events(events))
    }

    fn new(interval: Interval) -> RateEstimator {
        RateEstimator { interval, estimate_count: 0, event_count: 0, elapsed: Time::ZERO }
    }

    pub(crate) fn block_type() -> BlockType {
        BlockType::new("rate_estimator", |arguments| {
            let window = arguments.optional("window", Argument::period);
            match (arguments.optional("events", |events| events.count(1))?, window?) {
                (None, Some(window)) => Ok(RateEstimator::each_window(window)),
                (Some(events), None) => Ok(RateEstimator::each_count(events as u64)),
                _ => Err(arguments.reject("a `rate_estimator` takes either `window` or `events`")),
            }
        })
        .about(
            "Emits the number of input events per unit of time. Each estimate covers the time since the previous one. \
             An event exactly at the end of a window belongs to the next window.",
        )
        .optional("window", "The time between estimates")
        .optional("events", "Instead of `window`: the number of events after which it emits, once time has advanced")
    }
}

impl Atomic for RateEstimator {
    fn time_advance(&self) -> Time {
        match self.interval {
            Interval::Window(window) => window.get_interval_after(self.estimate_count) - self.elapsed,
            Interval::Events(min_count) => {
                zero_if(self.event_count >= min_count && self.elapsed > Time::ZERO)
            }
        }
    }

    fn output(&self, y: &mut Outputs<Self>) {
        y.output.send(self.event_count as f64 / (self.elapsed + self.time_advance()).as_f64());
    }

    fn internal(&mut self) {
        *self =
            RateEstimator { estimate_count: self.estimate_count + 1, ..RateEstimator::new(self.interval) };
    }

    fn external(&mut self, elapsed: Time, x: &Inputs<Self>) {
        self.elapsed += elapsed;
        self.event_count += x.input.len() as u64;
    }
}

persist_fields! {
    impl for RateEstimator as "rate_estimator", version 1;
    fixed |block| {
        "window" => if let Interval::Window(window) = block.interval { Some(window) } else { None },
        "events" => if let Interval::Events(count) = block.interval { Some(count) } else { None },
    }
    fields { estimate_count, event_count, elapsed }
}
