use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use imminent::prelude::*;
use imminent_config::arguments::{Argument, Arguments, ParseResult};
use imminent_config::catalog::BlockType;
use imminent_config::values::{
    Attribute, Draw, EvaluationContext, ExactTime, Job, JobId, LetBindings, Remainder, VisitTracker,
};

use super::sample_key;
use super::statistics::HoldingStatistics;
use crate::bag::visit_sorted;
use crate::pending_output::PendingOutput;
use crate::persist::persist_fields;
use crate::queueing::formula_inputs::{ABOUT_INPUTS, FormulaInputs, update_inputs};

/// Combines jobs into one, when a number of them have arrived or after a timeout.
///
/// ```
/// use imminent_blocks::{Batch, Draw};
///
/// Batch::new(10).timeout(30.0).key(Draw::formula("job.color")?);
/// # Ok::<(), imminent_formula::Error>(())
/// ```
#[derive(Clone, Ports)]
#[input(input: Job, inputs[self.inputs.bindings.inputs()]: f64)]
#[output(output: Job)]
#[checkpoint(custom)]
pub struct Batch {
    size: usize,
    timeout: Draw,
    key: Draw,
    inputs: FormulaInputs,
    is_permanent: bool,
    size_attribute: Attribute,
    now: Time,
    next_id: JobId,
    /// The jobs of this instant that are in no batch yet, each with its key unless there are inputs.
    arrivals: Vec<(u64, Job)>,
    /// The incomplete batch of each key.
    open_batches: BTreeMap<u64, OpenBatch>,
    /// The finite deadline and the key of each incomplete batch.
    deadlines: BTreeSet<(Time, u64)>,
    pending: PendingOutput<Job>,
    /// The number of batches since the warm-up.
    batch_count: u64,
    statistics: HoldingStatistics,
    tracker: VisitTracker,
}

#[derive(Clone, serde::Serialize, serde::Deserialize)]
struct OpenBatch {
    deadline: ExactTime,
    /// Each job with its arrival time.
    jobs: Vec<(Time, Job)>,
}

impl Batch {
    /// Creates a block that emits a batch once it has `size` jobs. With `usize::MAX`, only a timeout ends a batch.
    ///
    /// # Panics
    /// Fails, as if by [`fail!`], if `size` is 0.
    pub fn new(size: usize) -> Batch {
        if size == 0 {
            fail!("the size of a batch must be at least 1");
        }
        Batch {
            size,
            timeout: Time::INFINITY.into(),
            key: 0.0.into(),
            inputs: FormulaInputs::default(),
            is_permanent: false,
            size_attribute: Attribute::new("batch_size"),
            now: Time::ZERO,
            next_id: JobId::default(),
            arrivals: Vec::new(),
            open_batches: BTreeMap::new(),
            deadlines: BTreeSet::new(),
            pending: PendingOutput::default(),
            batch_count: 0,
            tracker: VisitTracker::default(),
            statistics: HoldingStatistics::default(),
        }
    }

    /// Sets the time after its first job at which an incomplete batch leaves. It is sampled for that job.
    #[must_use]
    pub fn timeout(self, timeout: impl Into<Draw>) -> Batch {
        Batch { timeout: timeout.into(), ..self }
    }

    /// Collects a separate batch for each value of `key`, which is sampled for each job.
    #[must_use]
    pub fn key(self, key: impl Into<Draw>) -> Batch {
        Batch { key: key.into(), ..self }
    }

    /// Discards the members of each batch, which then cannot be unbatched.
    #[must_use]
    pub fn permanent(self) -> Batch {
        Batch { is_permanent: true, ..self }
    }

    /// Sets the elements of the port array `inputs`, which [formulas](Draw::formula_with) can read.
    #[must_use]
    pub fn inputs(self, inputs: LetBindings) -> Batch {
        Batch { inputs: FormulaInputs { bindings: inputs }, ..self }
    }

    /// Sets the time at which the statistics start, instead of the run's warm-up.
    #[must_use]
    pub fn warm_up(mut self, warm_up: Time) -> Batch {
        self.statistics.start = Some(warm_up);
        self
    }

    pub(crate) fn block_type() -> BlockType {
        let block = BlockType::new("batch", read)
            .about(
                "Combines jobs into one new job, once it has `size` of them or at `timeout`. The batch has the attributes \
                 of its first member, the earliest creation time of any, and the attribute `batch_size`. `unbatch` \
                 restores the members. A job that arrives exactly at the timeout is included.",
            )
            .default("size", "inf", "The number of jobs in a complete batch")
            .optional("timeout", "The time after its first job at which an incomplete batch leaves; it can read that job")
            .optional("key", "Sampled for each job. Only jobs with equal keys share a batch")
            .default("permanent", "false", "Whether the members are discarded, so that `unbatch` has no effect")
            .optional("inputs", ABOUT_INPUTS);
        HoldingStatistics::declare(block).result("size", "The mean number of jobs in a batch")
    }

    fn add_job(&mut self, key: u64, job: Job) {
        let batch = self.open_batches.entry(key).or_insert_with(|| {
            let context = self.inputs.bindings.extend_context(EvaluationContext::new(self.now, Some(&job)));
            let timeout = self.timeout.sample_duration(&context);
            let deadline = job.get_exact_time(self.now) + timeout;
            self.deadlines.extend(deadline.tick.is_finite().then_some((deadline.tick, key)));
            OpenBatch { deadline, jobs: Vec::new() }
        });
        let remainder = job.remainder;
        batch.jobs.push((self.now, job));
        if batch.jobs.len() >= self.size {
            self.close_batch(key, Some(remainder));
        }
    }

    /// Emits the batch of `key`, at the sub-tick `remainder`, or else at that of its deadline.
    fn close_batch(&mut self, key: u64, remainder: Option<Remainder>) {
        let Some(OpenBatch { deadline, jobs }) = self.open_batches.remove(&key) else { return };
        self.deadlines.remove(&(deadline.tick, key));
        jobs.iter().for_each(|&(arrival_time, _)| self.statistics.record_departure(self.now, arrival_time));
        self.batch_count += u64::from(self.statistics.is_measuring(self.now));

        let members = Vec::from_iter(
            jobs.into_iter().map(|(arrival, job)| self.tracker.stamp(job, arrival, self.now - arrival)),
        );
        let created = members.iter().map(|job| job.created).fold(self.now, Time::min);
        let mut batch =
            Job::new(self.next_id, created).with_remainder(remainder.unwrap_or(deadline.remainder));
        self.next_id.serial += 1;
        members.iter().take(1).for_each(|first| batch.inherit_attributes(first));
        self.tracker.attach_parts(&mut batch, &members);
        batch.set(self.size_attribute, members.len() as f64);
        if !self.is_permanent {
            batch
                .set_members(members)
                .unwrap_or_else(|message| fail!("{message}; unbatch them, or set `permanent`"));
        }
        self.pending.push(batch);
    }
}

fn read(arguments: &Arguments<'_>) -> ParseResult<Batch> {
    let (size, is_permanent) = (arguments.get("size").limit(), arguments.get("permanent").flag());
    let inputs = arguments.read_inputs_and_lets()?;
    let timeout = arguments.optional("timeout", |it| it.draw_time(&inputs));
    let (key, warm_up) = (
        arguments.optional("key", |it| it.draw_with(&inputs)),
        arguments.optional("warm_up", Argument::time),
    );
    let batch = match (size?, timeout?) {
        (0, _) => return Err(arguments.get("size").reject("it must be at least 1")),
        (usize::MAX, None) => return Err(arguments.reject("a `batch` needs a finite `size`, or a `timeout`")),
        (size, timeout) => timeout.into_iter().fold(Batch::new(size), Batch::timeout),
    };
    let batch =
        key?.into_iter().fold(Batch { is_permanent: is_permanent?, ..batch.inputs(inputs) }, Batch::key);
    Ok(warm_up?.into_iter().fold(batch, Batch::warm_up))
}

impl Atomic for Batch {
    fn initialize(&mut self, setup: &mut Setup) {
        self.timeout.initialize(setup, "timeout");
        self.key.initialize(setup, "key");
        self.next_id.generator = setup.identity();
        self.statistics.initialize(setup);
        self.tracker = VisitTracker::new(setup);
    }

    fn time_advance(&self) -> Time {
        match self.pending.is_empty() && self.arrivals.is_empty() {
            true => self.deadlines.first().map_or(Time::INFINITY, |&(deadline, _)| deadline - self.now),
            false => Time::ZERO,
        }
    }

    fn deferral(&self) -> Deferral {
        match (self.pending.is_empty(), self.arrivals.is_empty()) {
            (false, _) => Deferral::None,
            (true, false) => Deferral::Dispatch,
            (true, true) => Deferral::Expire,
        }
    }

    fn output(&self, y: &mut Outputs<Self>) {
        self.pending.send(&y.output);
    }

    fn internal(&mut self) {
        let elapsed = self.time_advance();
        if elapsed > Time::ZERO {
            // The batch leaves in the last phase of this instant, after its arrivals.
            self.now += elapsed;
            return;
        }
        if self.pending.remove_sent() {
            return;
        }
        if !self.arrivals.is_empty() {
            let mut arrivals = std::mem::take(&mut self.arrivals);
            arrivals.sort_by(|a, b| a.1.compare_simultaneous(&b.1));
            if self.inputs.bindings.has_inputs() {
                for (key, job) in &mut arrivals {
                    *key = sample_key(&mut self.key, &self.inputs.bindings, self.now, job);
                }
            }
            arrivals.drain(..).for_each(|(key, job)| self.add_job(key, job));
            self.arrivals = arrivals;
        } else {
            while let Some(&(_, key)) = self.deadlines.first().filter(|(deadline, _)| *deadline <= self.now) {
                self.deadlines.pop_first();
                self.close_batch(key, None);
            }
        }
    }

    fn external(&mut self, _: Time, x: &Inputs<Self>) {
        self.now = x.now();
        let has_inputs = self.inputs.bindings.has_inputs();
        if has_inputs {
            update_inputs(&mut self.inputs.bindings, &x.inputs);
        }
        visit_sorted(&x.input, |job| {
            self.statistics.record_arrival(self.now);
            let key =
                if has_inputs { 0 } else { sample_key(&mut self.key, &self.inputs.bindings, self.now, job) };
            self.arrivals.push((key, job.clone()));
        });
    }

    fn restart_statistics(&mut self, start: Time) {
        self.statistics.restart(start);
        self.batch_count = 0;
    }

    fn results(&self, end: Time, out: &mut Results) {
        self.statistics.report(end, out);
        out.report("size", self.statistics.get_departure_count() as f64 / self.batch_count as f64);
    }

    fn phase(&self) -> String {
        if self.statistics.get_held_count() > 0 { "collecting" } else { "empty" }.into()
    }
}

impl fmt::Debug for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Batch");
        fields.field("waiting", &self.statistics.get_held_count()).field("leaving", &self.pending).finish()
    }
}

persist_fields! {
    impl for Batch as "batch", version 1, added_inputs 1;
    fixed |block| { "size" => block.size }
    fields { now, next_id, arrivals, open_batches, deadlines, pending, batch_count, statistics }
    sources { timeout, key }
    extensions { inputs }
}
