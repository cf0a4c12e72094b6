use imminent::checkpoint::{
    FixedParameters, Persist, StateError, StateFormat, StateReader, StateWriter, is_default,
};
use imminent::prelude::*;
use imminent_config::arguments::collect_all;
use imminent_config::catalog::BlockType;
use imminent_config::values::{Attribute, Draw, EvaluationContext, Job, LetBindings, SavedDraw, SavedLets};

use super::ABOUT_LET;
use super::formula_inputs::{ABOUT_INPUTS, HeldJobs};
use crate::bag::visit_sorted;
use crate::pending_output::PendingOutput;

/// Sets attributes of each job, and forwards the job in zero time.
///
/// ```
/// use imminent_blocks::{Assign, Draw};
///
/// Assign::new().set("entered", Draw::formula("t")?).set("class", 2.0);
/// # Ok::<(), imminent_formula::Error>(())
/// ```
#[derive(Clone, Debug, Default, Ports)]
#[input(input: Job, inputs[self.lets.inputs()]: f64)]
#[output(output: Job)]
#[checkpoint(custom)]
pub struct Assign {
    assignments: Vec<(Attribute, Draw)>,
    lets: LetBindings,
    held: HeldJobs,
    pending: PendingOutput<Job>,
}

impl Assign {
    /// Creates a block that sets no attribute.
    pub fn new() -> Assign {
        Assign::default()
    }

    /// Adds an assignment to the attribute `name`. `value` can read the attributes that are assigned before it.
    #[must_use]
    pub fn set(mut self, name: &str, value: impl Into<Draw>) -> Assign {
        self.assignments.push((Attribute::new(name), value.into()));
        self
    }

    /// Sets the elements of the port array `inputs`, which [formulas](Draw::formula_with) can read.
    #[must_use]
    pub fn inputs(self, inputs: LetBindings) -> Assign {
        Assign { lets: inputs, ..self }
    }

    #[inline(always)]
    fn assign_attributes(&mut self, now: Time, mut job: Job) {
        self.lets.evaluate(EvaluationContext::new(now, Some(&job)));
        for (attribute, draw) in &mut self.assignments {
            let value = match draw.constant() {
                Some(number) => number.into(),
                None => {
                    draw.sample_scalar(&self.lets.extend_context(EvaluationContext::new(now, Some(&job))))
                }
            };
            job.set_scalar(*attribute, value);
        }
        self.pending.push(job);
    }

    #[inline(never)]
    fn process_held_job(&mut self) {
        if let Some((now, job)) = self.held.pop() {
            self.assign_attributes(now, job);
        }
    }

    pub(crate) fn block_type() -> BlockType {
        BlockType::new("assign", |arguments| {
            let lets = arguments.read_inputs_and_lets()?;
            let assignments = collect_all(arguments.get("set").table()?.map(|entry| {
                let attribute = entry.assigned_attribute()?;
                Ok((attribute, entry.draw_with(&lets)?))
            }))?;
            Ok(Assign { assignments, lets, ..Assign::default() })
        })
        .about("Sets attributes of each job, and forwards the job in zero time.")
        .required(
            "set",
            "A table of attribute values, evaluated in order for each job. Each can read the earlier ones",
        )
        .optional("inputs", ABOUT_INPUTS)
        .optional("let", ABOUT_LET)
    }
}

impl Atomic for Assign {
    fn initialize(&mut self, setup: &mut Setup) {
        self.lets.initialize(setup);
        for (attribute, draw) in &mut self.assignments {
            draw.initialize(setup, &format!("set.{}", attribute.name()));
        }
    }

    #[inline(always)]
    fn time_advance(&self) -> Time {
        self.pending.get_time_advance(!self.held.is_empty())
    }

    #[inline(always)]
    fn deferral(&self) -> Deferral {
        self.pending.get_deferral()
    }

    #[inline(always)]
    fn output(&self, y: &mut Outputs<Self>) {
        self.pending.send(&y.output);
    }

    #[inline(always)]
    fn internal(&mut self) {
        if !self.pending.remove_sent() {
            self.process_held_job();
        }
    }

    #[inline(always)]
    fn external(&mut self, _: Time, x: &Inputs<Self>) {
        if self.lets.has_inputs() {
            return x.with_copy(|x| self.held.insert_all(&mut self.lets, x.now(), &x.inputs, &x.input));
        }
        let now = x.now();
        visit_sorted(
            &x.input,
            #[inline(always)]
            |job| self.assign_attributes(now, job.clone()),
        );
    }
}

#[derive(serde::Serialize, serde::Deserialize)]
struct SavedAssign {
    assignments: Vec<SavedDraw>,
    lets: SavedLets,
    #[serde(default, skip_serializing_if = "is_default")]
    held: HeldJobs,
    pending: PendingOutput<Job>,
}

impl Persist for Assign {
    fn get_format(&self) -> StateFormat {
        StateFormat::new("assign", 1).with_added_ports(1, 0)
    }

    fn list_fixed_parameters(&self, parameters: &mut FixedParameters) {
        parameters
            .add("set", &Vec::from_iter(self.assignments.iter().map(|(attribute, _)| attribute.name())));
        self.lets.list_fixed_parameters(parameters);
    }

    fn save(&self, writer: StateWriter<'_>) -> Result<(), StateError> {
        let assignments = self.assignments.iter().map(|(_, draw)| draw.save()).collect();
        writer.write(&SavedAssign {
            assignments,
            lets: self.lets.save(),
            held: self.held.clone(),
            pending: self.pending.clone(),
        })
    }

    fn restore(&mut self, reader: &mut StateReader<'_>) -> Result<(), StateError> {
        let SavedAssign { assignments, lets, held, pending } = reader.read()?;
        self.assignments.iter_mut().zip(assignments).for_each(|((_, draw), saved)| draw.restore(saved));
        self.lets.restore(lets);
        (self.held, self.pending) = (held, pending);
        Ok(())
    }
}
