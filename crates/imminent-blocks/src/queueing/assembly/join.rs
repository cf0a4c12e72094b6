use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::sync::Arc;

use imminent::prelude::*;
use imminent_config::arguments::{Argument, Arguments, ParseResult, collect_all};
use imminent_config::catalog::BlockType;
use imminent_config::values::{Draw, Job, JobId, LetBindings, VisitTracker};
use smallvec::SmallVec;

use super::sample_key;
use super::statistics::HoldingStatistics;
use crate::pending_output::PendingOutput;
use crate::persist::persist_fields;
use crate::queueing::formula_inputs::{ABOUT_INPUTS, FormulaInputs, update_inputs};

const MAX_INPUT_COUNT: usize = 1000;

/// The jobs of one key, with their arrival times, in a queue for each input.
type Group = Vec<VecDeque<(Time, Job)>>;

/// Waits for matching jobs on all its inputs, and emits them as one.
///
/// ```
/// use imminent_blocks::Join;
///
/// // Two copies of one job.
/// Join::new([1, 1]);
/// // Any frame, and any four wheels.
/// Join::new([1, 4]).key(0.0);
/// ```
#[derive(Clone, Ports)]
#[input(input[self.amounts.len()]: Job, inputs[self.inputs.bindings.inputs()]: f64)]
#[output(output: Job)]
#[checkpoint(custom)]
pub struct Join {
    /// The number of jobs that each input contributes.
    amounts: Arc<[usize]>,
    matches_identity: bool,
    key: Draw,
    inputs: FormulaInputs,
    now: Time,
    /// The jobs of this instant that are in no group yet, each with its key and its input. With `inputs`, the keys
    /// are sampled later.
    arrivals: Vec<(JobId, usize, Job)>,
    /// A key that is a number is stored as the serial number of an identifier.
    groups: BTreeMap<JobId, Group>,
    pending: PendingOutput<Job>,
    statistics: HoldingStatistics,
    tracker: VisitTracker,
}

impl Join {
    /// Creates a block with an input for each of `amounts`, which is the number of jobs that it takes from that input.
    /// Jobs match if they are copies of one job, unless there is a [`key`](Self::key).
    ///
    /// # Panics
    /// Fails, as if by [`fail!`], if `amounts` is empty or contains 0.
    pub fn new(amounts: impl IntoIterator<Item = usize>) -> Join {
        let amounts = Arc::<[usize]>::from_iter(amounts);
        if amounts.is_empty() || amounts.contains(&0) {
            fail!("a join needs at least one input, and at least one job from each");
        }
        let (inputs, now, arrivals, groups, pending, statistics) = Default::default();
        Join {
            amounts,
            matches_identity: true,
            key: 0.0.into(),
            inputs,
            now,
            arrivals,
            groups,
            pending,
            tracker: VisitTracker::default(),
            statistics,
        }
    }

    /// Matches the jobs for which `key` is equal, in order of arrival. With a constant, all jobs match.
    #[must_use]
    pub fn key(self, key: impl Into<Draw>) -> Join {
        Join { key: key.into(), matches_identity: false, ..self }
    }

    /// Sets the elements of the port array `inputs`, which [formulas](Draw::formula_with) can read.
    #[must_use]
    pub fn inputs(self, inputs: LetBindings) -> Join {
        Join { inputs: FormulaInputs { bindings: inputs }, ..self }
    }

    /// Sets the time at which the statistics start, instead of the run's warm-up.
    #[must_use]
    pub fn warm_up(mut self, warm_up: Time) -> Join {
        self.statistics.start = Some(warm_up);
        self
    }

    pub(crate) fn block_type() -> BlockType {
        let block = BlockType::new("join", read)
            .about(
                "Waits for matching jobs on all its inputs, and emits them as one. Without `key`, jobs match if they are \
                 copies of one job, which a coupling to several targets makes. The job from `input[0]` continues, and \
                 gains the others' resource grants and the attributes that it lacks.",
            )
            .default("ways", "2", "The number of inputs, up to 1,000")
            .optional("key", "Sampled for each job. Jobs with equal keys match, oldest first; `key = 0` matches any")
            .optional("amounts", "A list of the number of jobs that it takes from each input; one by default")
            .optional("inputs", ABOUT_INPUTS);
        HoldingStatistics::declare(block)
    }

    fn sample_key(&mut self, job: &Job) -> JobId {
        JobId { generator: 0, serial: sample_key(&mut self.key, &self.inputs.bindings, self.now, job) }
    }

    fn add_job(&mut self, key: JobId, input: usize, job: Job) {
        let group = self.groups.entry(key).or_insert_with(|| vec![VecDeque::new(); self.amounts.len()]);
        let remainder = job.remainder;
        group[input].push_back((self.now, job));
        // Simultaneous copies are added in order of input, so the next input is the likeliest to lack a job.
        if (input..group.len()).chain(0..input).any(|other| group[other].len() < self.amounts[other]) {
            return;
        }
        let parts = group.iter_mut().zip(&*self.amounts).flat_map(|(queue, &amount)| queue.drain(..amount));
        let parts = parts.map(|(arrival_time, job)| {
            self.statistics.record_departure(self.now, arrival_time);
            self.tracker.stamp(job, arrival_time, self.now - arrival_time)
        });
        let parts = SmallVec::<Job, 4>::from_iter(parts);
        let mut merged = merge_jobs(&parts).with_remainder(remainder);
        self.tracker.attach_parts(&mut merged, &parts);
        self.pending.push(merged);
        if group.iter().all(VecDeque::is_empty) {
            self.groups.remove(&key);
        }
    }
}

/// Returns the first of `parts`, with the receipts of all and the attributes that it lacks.
fn merge_jobs(parts: &[Job]) -> Job {
    let mut merged = parts[0].clone();
    for part in &parts[1..] {
        merged.inherit_attributes(part);
        for receipt in part.receipts() {
            if !merged.receipts().contains(receipt) {
                merged.receipts_mut().push(*receipt);
            }
        }
    }
    merged
}

fn read(arguments: &Arguments<'_>) -> ParseResult<Join> {
    let amounts =
        arguments.optional("amounts", |list| collect_all(list.list()?.map(|amount| amount.count(1))));
    let inputs = arguments.read_inputs_and_lets()?;
    let (key, warm_up) = (
        arguments.optional("key", |it| it.draw_with(&inputs)),
        arguments.optional("warm_up", Argument::time),
    );
    let (ways, amounts) = (arguments.get("ways"), amounts?);
    let input_count = ways.count(1)?;
    if input_count > MAX_INPUT_COUNT {
        return Err(ways.reject(format!("a join has at most {MAX_INPUT_COUNT} inputs")));
    }
    let amounts = amounts.unwrap_or_else(|| vec![1; input_count]);
    if amounts.len() != input_count {
        let message = format!("`ways` is {input_count}, but there are {} amounts", amounts.len());
        return Err(arguments.get("amounts").reject(message));
    }
    arguments.declare_element_count(input_count);
    Ok(warm_up?
        .into_iter()
        .fold(key?.into_iter().fold(Join::new(amounts).inputs(inputs), Join::key), Join::warm_up))
}

impl Atomic for Join {
    fn initialize(&mut self, setup: &mut Setup) {
        self.key.initialize(setup, "key");
        self.statistics.initialize(setup);
        self.tracker = VisitTracker::new(setup);
    }

    fn time_advance(&self) -> Time {
        self.pending.get_time_advance(!self.arrivals.is_empty())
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
        let mut arrivals = std::mem::take(&mut self.arrivals);
        arrivals.sort_by(|a, b| a.2.compare_simultaneous(&b.2).then(a.1.cmp(&b.1)));
        if self.inputs.bindings.has_inputs() && !self.matches_identity {
            arrivals.iter_mut().for_each(|(key, _, job)| *key = self.sample_key(job));
        }
        arrivals.drain(..).for_each(|(key, input, job)| self.add_job(key, input, job));
        self.arrivals = arrivals;
    }

    fn external(&mut self, _: Time, x: &Inputs<Self>) {
        self.now = x.now();
        let has_inputs = self.inputs.bindings.has_inputs();
        if has_inputs {
            update_inputs(&mut self.inputs.bindings, &x.inputs);
        }
        let mut jobs = SmallVec::<_, 2>::from_iter(x.input.iter());
        jobs.sort_by(|a, b| a.0.cmp(&b.0).then_with(|| a.1.compare_simultaneous(b.1)));
        for (input, job) in jobs {
            let key = if self.matches_identity || has_inputs { job.id } else { self.sample_key(job) };
            self.statistics.record_arrival(self.now);
            self.arrivals.push((key, input, job.clone()));
        }
    }

    fn restart_statistics(&mut self, start: Time) {
        self.statistics.restart(start);
    }

    fn results(&self, end: Time, out: &mut Results) {
        self.statistics.report(end, out);
        let (held_count, departure_count) =
            (self.statistics.get_held_count(), self.statistics.get_departure_count());
        let set_size = self.amounts.iter().fold(0, |sum, &amount| amount.saturating_add(sum));
        if held_count / set_size >= 10
            && held_count as u64 > departure_count
            && self.statistics.is_measuring(end)
        {
            let help =
                if self.matches_identity { "; without `key`, only copies of one job match" } else { "" };
            out.warn(format!(
                "{held_count} jobs still wait for a match, and only {departure_count} found one{help}"
            ));
        }
    }

    fn phase(&self) -> String {
        if self.statistics.get_held_count() > 0 { "waiting" } else { "empty" }.into()
    }
}

impl fmt::Debug for Join {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Join");
        fields.field("waiting", &self.statistics.get_held_count()).field("leaving", &self.pending).finish()
    }
}

persist_fields! {
    impl for Join as "join", version 1, added_inputs 1;
    fixed |block| { "amounts" => block.amounts, "key" => !block.matches_identity }
    fields { now, arrivals, groups, pending, statistics }
    sources { key }
    extensions { inputs }
}
