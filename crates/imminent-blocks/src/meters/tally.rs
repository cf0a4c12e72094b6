use std::fmt;

use imminent::checkpoint::{FixedParameters, StateError};
use imminent::fail;
use imminent::prelude::*;
use imminent::statistics::Summary;
use imminent_config::arguments::{Argument, Arguments, ParseResult};
use imminent_config::catalog::BlockType;
use imminent_config::values::{Draw, EvaluationContext, Job, SavedDraw};

use super::breakdown::{Breakdown, Weighting, declare_groups, define_builders};
use crate::bag::visit_sorted;
use crate::persist::persist_fields;

/// Reports statistics of the numbers that it receives, or of a value of each job, with equal weights.
///
/// ```
/// use imminent_blocks::{Draw, Tally};
///
/// Tally::of_jobs(Draw::formula("t - job.created")?).by("class", Draw::formula("job.class")?).within(20.0);
/// # Ok::<(), imminent_formula::Error>(())
/// ```
#[derive(Clone, Default, Ports)]
#[input(input: f64, job: Job)]
#[checkpoint(custom)]
pub struct Tally {
    warm_up: Option<Time>,
    count: u64,
    summary: Summary,
    value: JobValue,
    breakdown: Breakdown<(u64, Summary)>,
}

/// The formula that gives the value of each job, if the tally has one.
#[derive(Clone, Default)]
struct JobValue(Option<Box<Draw>>);

impl JobValue {
    fn list_fixed_parameters(&self, parameters: &mut FixedParameters) {
        self.0.iter().for_each(|draw| parameters.add("value", &format!("{draw:?}")));
    }

    fn save(&self) -> Option<SavedDraw> {
        self.0.as_deref().map(Draw::save)
    }

    fn restore(&mut self, saved: Option<SavedDraw>) -> Result<(), StateError> {
        self.0.iter_mut().zip(saved).for_each(|(draw, saved)| draw.restore(saved));
        Ok(())
    }
}

impl Tally {
    /// Creates a tally of the numbers on `input`.
    pub fn new() -> Tally {
        Tally::default()
    }

    /// Creates a tally that also evaluates `value` for each job on the port `job`.
    pub fn of_jobs(value: impl Into<Draw>) -> Tally {
        Tally { value: JobValue(Some(Box::new(value.into()))), ..Tally::new() }
    }

    /// Sets the time at which the statistics start, instead of the run's warm-up.
    #[must_use]
    pub fn warm_up(self, warm_up: Time) -> Tally {
        Tally { warm_up: Some(warm_up), ..self }
    }

    define_builders!(groups);
    define_builders!(distribution);

    #[inline(always)]
    fn add(&mut self, value: f64, context: &EvaluationContext<'_>) {
        self.count += 1;
        self.summary.add(value, 1);
        self.breakdown.add(context, value, 1, move |(count, summary)| {
            *count += 1;
            summary.add(value, 1);
        });
    }

    #[inline(never)]
    fn add_job(&mut self, now: Time, job: &Job) {
        let context = EvaluationContext::new(now, Some(job));
        let Some(draw) = &mut self.value.0 else {
            fail!("a job arrived on `job`, but there is no `value`, such as `t - job.created`")
        };
        let value = draw.sample_number(&context);
        self.add(value, &context);
    }

    fn read(arguments: &Arguments<'_>) -> ParseResult<Tally> {
        let (warm_up, value) =
            (arguments.optional("warm_up", Argument::time), arguments.optional("value", Argument::draw));
        let (breakdown, value) = (Breakdown::read(arguments, |limit| limit.draw())?, value?);
        if breakdown.reads_job() && value.is_none() {
            return Err(arguments.reject(
                "`by` or `within` reads a job, but this tally receives numbers; give it a `value`, such as \
                 `t - job.created`, and couple the jobs to its port `job`",
            ));
        }
        Ok(Tally { warm_up: warm_up?, value: JobValue(value.map(Box::new)), breakdown, ..Tally::new() })
    }

    pub(crate) fn block_type() -> BlockType {
        let block = BlockType::new("tally", Tally::read)
            .about(
                "Reports statistics of the numbers that it receives, with equal weights. With `value`, it receives jobs \
                 on `job`.",
            )
            .optional("value", "The number for each job on `job`, such as `t - job.created`");
        let block = super::declare_summary(block, "The sample standard deviation");
        declare_groups(block.result("histogram[EDGE].count", "The number of values in that bin"))
    }
}

impl Atomic for Tally {
    fn initialize(&mut self, setup: &mut Setup) {
        self.warm_up.get_or_insert(setup.warm_up());
        self.value.0.iter_mut().for_each(|draw| draw.initialize(setup, "value"));
        self.breakdown.initialize(setup);
    }

    fn time_advance(&self) -> Time {
        Time::INFINITY
    }

    fn external(&mut self, _: Time, x: &Inputs<Self>) {
        if Some(x.now()) >= self.warm_up {
            visit_sorted(&x.input, |&value| self.add(value, &EvaluationContext::new(x.now(), None)));
            visit_sorted(&x.job, |job| self.add_job(x.now(), job));
        }
    }

    fn restart_statistics(&mut self, start: Time) {
        (self.warm_up, self.count, self.summary) = (self.warm_up.max(Some(start)), 0, Summary::default());
        self.breakdown.clear();
    }

    fn results(&self, _: Time, out: &mut Results) {
        self.breakdown.report(Weighting::Equal, out, |group, percentiles, out| {
            let (count, summary) =
                group.map_or((self.count, &self.summary), |(count, summary)| (*count, summary));
            out.report("count", count);
            summary.report_with_percentiles(true, percentiles, out);
        });
    }
}

impl fmt::Debug for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Tally");
        fields
            .field("warm_up", &self.warm_up)
            .field("count", &self.count)
            .field("summary", &self.summary)
            .finish()
    }
}

persist_fields! {
    impl for Tally as "tally", version 1, added_inputs 1;
    fixed |block| { "warm_up" => block.warm_up }
    fields { warm_up, count, summary }
    extensions { value, breakdown }
}
