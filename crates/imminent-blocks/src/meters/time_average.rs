use std::fmt;

use imminent::prelude::*;
use imminent::statistics::{StepSignal, Summary};
use imminent_config::arguments::Argument;
use imminent_config::catalog::BlockType;
use imminent_config::values::{Draw, EvaluationContext};

use super::breakdown::{Breakdown, Weighting, define_builders};
use crate::bag::select_max;
use crate::persist::persist_fields;

/// Reports time-weighted statistics of a piecewise-constant signal.
#[derive(Clone, Default, Ports)]
#[input(input: f64)]
#[checkpoint(custom)]
pub struct TimeAverage {
    warm_up: Option<Time>,
    count: u64,
    signal: StepSignal,
    summary: Summary,
    breakdown: Breakdown<()>,
}

impl TimeAverage {
    /// Creates an average that starts at its first input.
    pub fn new() -> TimeAverage {
        TimeAverage::default()
    }

    /// Sets the time at which the statistics start, instead of the run's warm-up.
    #[must_use]
    pub fn warm_up(self, warm_up: Time) -> TimeAverage {
        TimeAverage { warm_up: Some(warm_up), ..self }
    }

    /// Reports the share of time in which the signal is at most `limit`.
    #[must_use]
    pub fn within(mut self, limit: f64) -> TimeAverage {
        self.breakdown.set_limit(limit.into());
        self
    }

    define_builders!(distribution);

    /// Counts a value that the signal had for `ticks`, until `now`.
    #[inline(always)]
    fn add(&mut self, now: Time, (value, ticks): (f64, u64)) {
        self.summary.add(value, ticks);
        self.breakdown.add(&EvaluationContext::new(now, None), value, ticks, |()| {});
    }

    pub(crate) fn block_type() -> BlockType {
        let block = BlockType::new("time_average", |arguments| {
            let warm_up = arguments.optional("warm_up", Argument::time);
            let breakdown = Breakdown::read(arguments, |limit| limit.number().map(Draw::from))?;
            Ok(TimeAverage { warm_up: warm_up?, breakdown, ..TimeAverage::new() })
        });
        super::declare_summary(block, "The standard deviation").about(
            "Reports time-weighted statistics of a piecewise-constant signal, from its first input on.",
        )
    }
}

impl Atomic for TimeAverage {
    fn initialize(&mut self, setup: &mut Setup) {
        self.signal = StepSignal::since(*self.warm_up.get_or_insert(setup.warm_up()));
    }

    fn time_advance(&self) -> Time {
        Time::INFINITY
    }

    fn external(&mut self, _: Time, x: &Inputs<Self>) {
        if Some(x.now()) >= self.warm_up {
            self.count += x.input.len() as u64;
        }
        if let Some(segment) = select_max(&x.input).and_then(|new| self.signal.replace(x.now(), new)) {
            self.add(x.now(), segment);
        }
    }

    fn restart_statistics(&mut self, start: Time) {
        let start = self.warm_up.map_or(start, |own| own.max(start));
        self.signal.restart(start);
        (self.warm_up, self.count, self.summary) = (Some(start), 0, Summary::default());
        self.breakdown.clear();
    }

    fn results(&self, end: Time, out: &mut Results) {
        let mut completed = self.clone();
        self.signal.until(end).into_iter().for_each(|segment| completed.add(end, segment));
        completed.breakdown.report(Weighting::ByTime, out, |_, percentiles, out| {
            out.report("count", self.count);
            completed.summary.report_with_percentiles(false, percentiles, out);
        });
    }
}

impl fmt::Debug for TimeAverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("TimeAverage");
        fields.field("warm_up", &self.warm_up).field("count", &self.count);
        fields.field("signal", &self.signal).field("summary", &self.summary).finish()
    }
}

persist_fields! {
    impl for TimeAverage as "time_average", version 1;
    fixed |block| { "warm_up" => block.warm_up }
    fields { warm_up, count, signal, summary }
    extensions { breakdown }
}
