use imminent::prelude::*;
use imminent_config::catalog::BlockType;
use imminent_config::values::{Draw, EvaluationContext, Job, LetBindings};

use super::formula_inputs::{ABOUT_INPUTS, FormulaInputs, HeldJobs};
use crate::bag::visit_sorted;
use crate::pending_output::PendingOutput;
use crate::persist::persist_fields;

/// Evaluates a formula for each job, and emits the value in zero time.
#[derive(Clone, Debug, Ports)]
#[input(input: Job, inputs[self.inputs.bindings.inputs()]: f64)]
#[output(output: f64)]
#[checkpoint(custom)]
pub struct Measure {
    formula: Draw,
    inputs: FormulaInputs,
    held: HeldJobs,
    pending: PendingOutput<f64>,
}

impl Measure {
    /// Creates a block that emits the value of `formula`, such as `t - job.created`.
    pub fn new(formula: impl Into<Draw>) -> Measure {
        let (inputs, held, pending) = Default::default();
        Measure { formula: formula.into(), inputs, held, pending }
    }

    /// Sets the elements of the port array `inputs`, which the [formula](Draw::formula_with) can read.
    #[must_use]
    pub fn inputs(self, inputs: LetBindings) -> Measure {
        Measure { inputs: FormulaInputs { bindings: inputs }, ..self }
    }

    #[inline]
    fn evaluate_formula(&mut self, now: Time, job: &Job) {
        let context = self.inputs.bindings.extend_context(EvaluationContext::new(now, Some(job)));
        self.pending.push(self.formula.sample_number(&context));
    }

    pub(crate) fn block_type() -> BlockType {
        BlockType::new("measure", |arguments| {
            let inputs = arguments.read_inputs_and_lets()?;
            Ok(Measure::new(arguments.get("formula").draw_with(&inputs)?).inputs(inputs))
        })
        .about(
            "Emits the value of a formula for each job, in zero time. Couple it to a `tally` for statistics.",
        )
        .required("formula", "The value to emit, such as `t - job.created`")
        .optional("inputs", ABOUT_INPUTS)
    }
}

impl Atomic for Measure {
    fn initialize(&mut self, setup: &mut Setup) {
        self.formula.initialize(setup, "formula");
    }

    fn time_advance(&self) -> Time {
        self.pending.get_time_advance(!self.held.is_empty())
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
        while let Some((now, job)) = self.held.pop() {
            self.evaluate_formula(now, &job);
        }
    }

    fn external(&mut self, _: Time, x: &Inputs<Self>) {
        if self.inputs.bindings.has_inputs() {
            return x.with_copy(|x| {
                self.held.insert_all(&mut self.inputs.bindings, x.now(), &x.inputs, &x.input)
            });
        }
        visit_sorted(&x.input, |job| self.evaluate_formula(x.now(), job));
    }
}

persist_fields! {
    impl for Measure as "measure", version 1, added_inputs 1;
    fields { pending }
    optional { held }
    sources { formula }
    extensions { inputs }
}
