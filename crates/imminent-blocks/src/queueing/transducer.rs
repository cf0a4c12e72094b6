use std::fmt;

use imminent::prelude::*;
use imminent::statistics::{ABOUT_WARM_UP, MeanTime, Quantiles};
use imminent_config::arguments::{Argument, Arguments, ParseResult};
use imminent_config::catalog::BlockType;
use imminent_config::values::{DebugText, EvaluationContext, Job, StructText};

use crate::bag::visit_sorted;
use crate::meters::breakdown::{Breakdown, Weighting, declare_distribution, declare_groups, define_builders};
use crate::persist::persist_fields;

/// The sink of a queueing model, which measures throughput and time in the system.
#[derive(Clone, Ports)]
#[input(arrived: Job, solved: Job)]
#[output(done: f64)]
#[checkpoint(custom)]
pub struct Transducer {
    observe: Time,
    /// The time at which it was initialized, from which `observe` counts.
    start: Time,
    warm_up: Option<Time>,
    /// Whether it is still observing, and the remaining observation time.
    observation: Phase<bool>,
    arrived_count: u64,
    turnaround: MeanTime,
    quantiles: Quantiles,
    breakdown: Breakdown<GroupStatistics>,
    /// Whether it is known to be observing, past its warm-up, and without a breakdown.
    uses_fast_path: bool,
}

#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
struct GroupStatistics {
    arrived_count: u64,
    turnaround: MeanTime,
    quantiles: Quantiles,
}

impl Transducer {
    /// Creates a transducer that observes the whole run.
    pub fn new() -> Transducer {
        Transducer::observing(Time::INFINITY)
    }

    /// Creates a transducer that emits on `done` and stops observing at the time `observe`.
    pub fn observing(observe: Time) -> Transducer {
        Transducer {
            observe,
            start: Time::ZERO,
            warm_up: None,
            observation: Phase::holding_in(true, observe),
            arrived_count: 0,
            turnaround: MeanTime::default(),
            quantiles: Quantiles::default(),
            breakdown: Breakdown::default(),
            uses_fast_path: false,
        }
    }

    /// Sets the time at which the statistics start, instead of the run's warm-up.
    #[must_use]
    pub fn warm_up(self, warm_up: Time) -> Transducer {
        Transducer { warm_up: Some(warm_up), ..self }
    }

    define_builders!(groups);
    define_builders!(distribution);

    #[inline(always)]
    fn count_jobs(&mut self, x: &Inputs<Self>) {
        self.arrived_count += x.arrived.len() as u64;
        let now = x.now();
        visit_sorted(
            &x.solved,
            #[inline(always)]
            |job| {
                let turnaround = if job.created <= now { now.since(job.created) } else { now - job.created };
                self.turnaround.add(turnaround);
                self.quantiles.add(turnaround.as_f64(), 1);
            },
        );
    }

    #[inline(never)]
    fn receive_on_general_path(&mut self, x: &Inputs<Self>) {
        let now = x.now();
        if self.observation.is(false) || now < self.get_start_time() {
            return;
        }
        self.uses_fast_path = self.breakdown.is_empty();
        visit_sorted(&x.arrived, |job| {
            let context = EvaluationContext::new(now, Some(job));
            self.breakdown.update_groups(&context, |group| group.arrived_count += 1);
        });
        visit_sorted(&x.solved, |job| {
            let (context, turnaround) = (EvaluationContext::new(now, Some(job)), now - job.created);
            self.breakdown.add(&context, turnaround.as_f64(), 1, |group| {
                group.turnaround.add(turnaround);
                group.quantiles.add(turnaround.as_f64(), 1);
            });
        });
        self.count_jobs(x);
    }

    #[inline]
    fn get_start_time(&self) -> Time {
        self.warm_up.unwrap_or_default()
    }

    pub(crate) fn read(arguments: &Arguments<'_>) -> ParseResult<Transducer> {
        let observe = arguments.get("observe").time();
        let warm_up = arguments.optional("warm_up", Argument::time);
        let breakdown = Breakdown::read(arguments, |limit| limit.draw())?;
        Ok(Transducer { warm_up: warm_up?, breakdown, ..Transducer::observing(observe?) })
    }

    pub(crate) fn declare_parameters(block: BlockType) -> BlockType {
        block
            .default("observe", "inf", "The time at which it stops observing")
            .optional("warm_up", ABOUT_WARM_UP)
    }

    pub(crate) fn block_type() -> BlockType {
        let block = Transducer::declare_parameters(BlockType::new("transducer", Transducer::read))
            .about(
                "Measures throughput and time in the system. It is the sink of a queueing model. \
                 At `observe` it emits 1 on `done`.",
            )
            .result("arrived", "The number of jobs received on `arrived`")
            .result("solved", "The number of jobs received on `solved`")
            .result("throughput", "Solved jobs per unit of time")
            .result("turnaround", "The mean time from a job's creation to its arrival on `solved`")
            .result("turnaround_p50", "The median turnaround time")
            .result("turnaround_p95", "The 95th percentile of the turnaround time")
            .result("turnaround_p99", "The 99th percentile of the turnaround time");
        let block = declare_distribution(block)
            .result("histogram[EDGE].count", "The number of turnaround times in that bin");
        declare_groups(block)
    }
}

impl Default for Transducer {
    fn default() -> Transducer {
        Transducer::new()
    }
}

impl Atomic for Transducer {
    fn initialize(&mut self, setup: &mut Setup) {
        self.start = setup.now();
        self.warm_up = Some(self.warm_up.unwrap_or(setup.warm_up()).max(self.start));
        self.breakdown.initialize(setup);
    }

    #[inline(always)]
    fn time_advance(&self) -> Time {
        self.observation.time_left()
    }

    fn output(&self, y: &mut Outputs<Self>) {
        y.done.send(1.0);
    }

    fn internal(&mut self) {
        self.observation.passivate_in(false);
        self.uses_fast_path = false;
    }

    #[inline(always)]
    fn external(&mut self, elapsed: Time, x: &Inputs<Self>) {
        if self.observation.time_left().is_finite() {
            std::hint::cold_path();
            self.observation.elapse(elapsed);
        }
        if self.uses_fast_path {
            self.count_jobs(x)
        } else {
            x.with_copy(|x| self.receive_on_general_path(x))
        }
    }

    fn restart_statistics(&mut self, start: Time) {
        self.breakdown.clear();
        *self = Transducer {
            breakdown: std::mem::take(&mut self.breakdown),
            warm_up: self.warm_up.max(Some(start)),
            observation: self.observation,
            start: self.start,
            ..Transducer::observing(self.observe)
        };
    }

    fn results(&self, end: Time, out: &mut Results) {
        let duration = end.min(self.start + self.observe).saturating_sub(self.get_start_time());
        self.breakdown.report(Weighting::Equal, out, |group, percentiles, out| {
            let (arrived_count, turnaround, quantiles) = match group {
                Some(group) => (group.arrived_count, group.turnaround, &group.quantiles),
                None => (self.arrived_count, self.turnaround, &self.quantiles),
            };
            let solved = turnaround.count();
            out.report("arrived", arrived_count);
            out.report("solved", solved);
            out.report("throughput", (duration > Time::ZERO).then(|| solved as f64 / duration.as_f64()));
            out.report("turnaround", turnaround.mean());
            quantiles.report("turnaround_", percentiles, out);
        });
    }

    fn describe(&self) -> String {
        self.to_debug_text()
    }

    fn phase(&self) -> String {
        if self.observation.is(true) { "observing" } else { "done" }.into()
    }
}

impl DebugText for Transducer {
    fn push_debug(&self, text: &mut String) {
        let fields = StructText::new(text, "Transducer").add_field("arrived", &self.arrived_count);
        fields.add_field("solved", &self.turnaround.count()).finish();
    }
}

impl fmt::Debug for Transducer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.describe())
    }
}

persist_fields! {
    impl for Transducer as "transducer", version 1;
    fixed |block| { "observe" => block.observe, "warm_up" => block.warm_up }
    fields { warm_up, observation, arrived_count, turnaround, quantiles }
    optional { start }
    extensions { breakdown }
}
