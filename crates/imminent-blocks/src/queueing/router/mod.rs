//! The router and its rules.

mod loads;
mod registration;

use std::sync::Arc;

use imminent::checkpoint::{
    FixedParameters, Persist, StateError, StateFormat, StateReader, StateWriter, is_default,
};
use imminent::dynamic::PortId;
use imminent::prelude::*;
use imminent_config::values::{Draw, EvaluationContext, Job, LetBindings, SavedDraw, SavedLets};

use super::formula_inputs::HeldJobs;
use crate::bag::visit_sorted;
use crate::time_advance::zero_if;
use loads::Loads;

/// Forwards each job to one of its outputs in zero time.
///
/// Each constructor fails, as if by [`fail!`], if the router would have no outputs.
///
/// ```
/// use imminent_blocks::{Draw, Router};
///
/// Router::random(&[0.3, 0.7]);
/// Router::by(2, Draw::formula("job.size > 10")?);
/// # Ok::<(), imminent_formula::Error>(())
/// ```
#[derive(Clone, Debug, Ports)]
#[input(load[self.output_count]: f64, input: Job, inputs[self.inputs.inputs()]: f64)]
#[output(output[self.output_count]: Job)]
#[checkpoint(custom)]
pub struct Router {
    output_count: usize,
    rule: Rule,
    inputs: LetBindings,
    held: HeldJobs,
    /// The jobs to send, each with its output index. Only `Rule::Drawn` has set the indices; the other rules wait for
    /// all the jobs and loads of the instant.
    pending: Vec<(usize, Job)>,
    /// The first uncoupled output, if the rule spreads jobs over all outputs.
    uncoupled_output: Option<usize>,
}

#[derive(Clone, Debug)]
enum Rule {
    RoundRobin { next: usize },
    Shortest(Loads),
    Drawn(Draw),
}

impl Router {
    /// Creates a router that selects its outputs in cyclic order.
    pub fn round_robin(output_count: usize) -> Router {
        Router::new(output_count, Rule::RoundRobin { next: 0 })
    }

    /// Creates a router that selects the first output with the lowest `load`. Every `load` input must be coupled.
    pub fn shortest(output_count: usize) -> Router {
        Router::new(output_count, Rule::Shortest(Loads::new(output_count)))
    }

    /// Creates a router that selects each output with a probability proportional to its weight.
    ///
    /// # Panics
    /// Fails, as if by [`fail!`], if a weight is negative or not finite, or if all are 0.
    pub fn random(weights: &[f64]) -> Router {
        let bounds = compute_bounds(weights).unwrap_or_else(|message| fail!("{message}"));
        let index = move |random: &mut imminent::Prng, _: &EvaluationContext<'_>| {
            let sample: f64 = random.random();
            bounds.partition_point(|&bound| bound <= sample) as f64
        };
        Router::by(weights.len(), Draw::with(index))
    }

    /// Creates a router that selects the output `index`, counted from 0. The run fails if a value is out of range.
    pub fn by(output_count: usize, index: impl Into<Draw>) -> Router {
        Router::new(output_count, Rule::Drawn(index.into()))
    }

    /// Sets the elements of the port array `inputs`, which the [formula](Draw::formula_with) of [`by`](Self::by) can read.
    #[must_use]
    pub fn inputs(self, inputs: LetBindings) -> Router {
        Router { inputs, ..self }
    }

    fn new(output_count: usize, rule: Rule) -> Router {
        if output_count == 0 {
            fail!("a router needs at least one output");
        }
        let (inputs, held, pending) = Default::default();
        Router { output_count, rule, inputs, held, pending, uncoupled_output: None }
    }

    #[inline(always)]
    fn add_job(&mut self, now: Time, job: Job) {
        let index = match &mut self.rule {
            Rule::Drawn(draw) => {
                let context = self.inputs.extend_context(EvaluationContext::new(now, Some(&job)));
                to_output_index(draw.sample_number(&context), self.output_count)
            }
            Rule::RoundRobin { .. } | Rule::Shortest(_) => Ok(0),
        };
        self.pending.push((index.unwrap_or_else(|message| fail!("{message}")), job));
    }

    #[inline(never)]
    fn process_held_job(&mut self) {
        if let Some((now, job)) = self.held.pop() {
            self.add_job(now, job);
        }
    }

    /// Calls `visit` with each job that is about to leave, and the index of its output.
    #[inline(never)]
    fn visit_assignments(&self, mut visit: impl FnMut(usize, &Job)) {
        let mut assign = |indices: &mut dyn Iterator<Item = usize>| {
            if let [(_, job)] = &self.pending[..] {
                return indices.take(1).for_each(|index| visit(index, job));
            }
            let mut jobs = Vec::from_iter(self.pending.iter().map(|(_, job)| job));
            jobs.sort_by(|a, b| a.compare_simultaneous(b));
            jobs.into_iter().zip(indices).for_each(|(job, index)| visit(index, job));
        };
        match &self.rule {
            Rule::RoundRobin { next } => assign(&mut (*next..).map(|count| count % self.output_count)),
            Rule::Shortest(loads) => assign(&mut loads.select_outputs(self.pending.len()).into_iter()),
            Rule::Drawn(_) => self.pending.iter().for_each(|(index, job)| visit(*index, job)),
        }
    }
}

/// Returns the cumulative probability of each output.
fn compute_bounds(weights: &[f64]) -> Result<Arc<[f64]>, &'static str> {
    let total: f64 = weights.iter().sum();
    if !(total > 0.0 && total.is_finite()) || weights.iter().any(|&weight| weight < 0.0) {
        return Err("weights must be finite, not negative and not all 0");
    }
    let mut partial_sum = 0.0;
    let bound = |weight| {
        partial_sum += weight;
        partial_sum / total
    };
    Ok(weights.iter().map(bound).collect())
}

#[inline(always)]
fn to_output_index(number: f64, output_count: usize) -> Result<usize, String> {
    match number as u32 {
        index if (index as usize) < output_count && f64::from(index) == number => Ok(index as usize),
        _ => Err(describe_invalid_index(number, output_count)),
    }
}

#[cold]
fn describe_invalid_index(number: f64, output_count: usize) -> String {
    format!("`rule` must give a whole number from 0 to {}, but it gives {number}", output_count - 1)
}

impl Atomic for Router {
    const INSPECTS_COUPLINGS: bool = true;

    fn initialize(&mut self, setup: &mut Setup) {
        match &mut self.rule {
            Rule::Drawn(draw) => return draw.initialize(setup, "rule"),
            Rule::Shortest(_)
                if let Some(index) =
                    (0..self.output_count).find(|&index| !setup.is_input_coupled("load", index)) =>
            {
                fail!(
                    "the rule `shortest` needs the load of every output, but nothing is coupled to `load[{index}]`; \
                     couple each server's `present` to it"
                );
            }
            Rule::Shortest(loads) => loads.build_tree(),
            Rule::RoundRobin { .. } => {}
        }
        self.uncoupled_output =
            (0..self.output_count).find(|&index| !setup.is_coupled_at(PortId::new(0, index)));
    }

    #[inline(always)]
    fn time_advance(&self) -> Time {
        zero_if(!self.pending.is_empty() || !self.held.is_empty())
    }

    #[inline(always)]
    fn deferral(&self) -> Deferral {
        if matches!(self.rule, Rule::Drawn(_)) && !self.pending.is_empty() {
            Deferral::None
        } else {
            Deferral::Dispatch
        }
    }

    #[inline(always)]
    fn output(&self, y: &mut Outputs<Self>) {
        match (&self.rule, &self.pending[..]) {
            (Rule::Drawn(_), [(index, job)]) => y.output.send_to(*index, job.clone()),
            _ => {
                let y = y.reborrow();
                self.visit_assignments(|index, job| y.output.send_to(index, job.clone()));
            }
        }
    }

    #[inline(always)]
    fn internal(&mut self) {
        match &mut self.rule {
            _ if self.pending.is_empty() => return self.process_held_job(),
            Rule::Shortest(loads) => loads.record_sent(self.pending.len()),
            Rule::RoundRobin { next } => *next = (*next + self.pending.len()) % self.output_count,
            Rule::Drawn(_) => {}
        }
        while self.pending.pop().is_some() {}
    }

    #[inline(always)]
    fn external(&mut self, elapsed: Time, x: &Inputs<Self>) {
        if let Rule::Shortest(loads) = &mut self.rule {
            x.with_copy(|x| loads.update(elapsed, &x.load));
        }
        if self.inputs.has_inputs() {
            return x.with_copy(|x| self.held.insert_all(&mut self.inputs, x.now(), &x.inputs, &x.input));
        }
        let now = x.now();
        visit_sorted(
            &x.input,
            #[inline(always)]
            |job| self.add_job(now, job.clone()),
        );
    }

    fn results(&self, _end: Time, out: &mut Results) {
        if let Some(index) = self.uncoupled_output {
            out.report_defect(format!(
                "its rule spreads jobs over all {} outputs, but `output[{index}]` is not coupled, so the jobs that \
                 take it are lost; couple it or reduce `ways`",
                self.output_count
            ));
        }
    }
}

#[derive(serde::Serialize, serde::Deserialize)]
struct SavedRouter {
    rule: SavedRule,
    #[serde(default, skip_serializing_if = "SavedLets::is_empty")]
    inputs: SavedLets,
    #[serde(default, skip_serializing_if = "is_default")]
    held: HeldJobs,
    pending: Vec<(usize, Job)>,
}

#[derive(serde::Serialize, serde::Deserialize)]
enum SavedRule {
    RoundRobin { next: usize },
    Shortest(Loads),
    Drawn(SavedDraw),
}

impl Persist for Router {
    fn get_format(&self) -> StateFormat {
        StateFormat::new("router", 1).with_added_ports(1, 0)
    }

    fn list_fixed_parameters(&self, parameters: &mut FixedParameters) {
        let rule = match self.rule {
            Rule::RoundRobin { .. } => "round_robin",
            Rule::Shortest(_) => "shortest",
            Rule::Drawn(_) => "drawn",
        };
        parameters.add("ways", &self.output_count);
        parameters.add("rule", rule);
        self.inputs.list_fixed_parameters(parameters);
    }

    fn save(&self, writer: StateWriter<'_>) -> Result<(), StateError> {
        let rule = match &self.rule {
            Rule::RoundRobin { next } => SavedRule::RoundRobin { next: *next },
            Rule::Shortest(loads) => SavedRule::Shortest(loads.clone()),
            Rule::Drawn(draw) => SavedRule::Drawn(draw.save()),
        };
        writer.write(&SavedRouter {
            rule,
            inputs: self.inputs.save(),
            held: self.held.clone(),
            pending: self.pending.clone(),
        })
    }

    fn restore(&mut self, reader: &mut StateReader<'_>) -> Result<(), StateError> {
        let SavedRouter { rule, inputs, held, pending } = reader.read()?;
        match (&mut self.rule, rule) {
            (Rule::RoundRobin { next }, SavedRule::RoundRobin { next: saved }) => *next = saved,
            (Rule::Shortest(loads), SavedRule::Shortest(saved)) => {
                *loads = saved;
                loads.build_tree();
            }
            (Rule::Drawn(draw), SavedRule::Drawn(saved)) => draw.restore(saved),
            _ => return Err("its `rule` has changed".into()),
        }
        self.inputs.restore(inputs);
        (self.held, self.pending) = (held, pending);
        Ok(())
    }
}
