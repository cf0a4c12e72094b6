//! A function of the latest values of several inputs.

mod registration;

use std::sync::Arc;

use imminent::checkpoint::{FixedParameters, Persist, StateError, StateFormat, StateReader, StateWriter};
use imminent::prelude::*;
use imminent_config::values::{Draw, EvaluationContext, LetBindings, SavedDraw, SavedLets};
use smallvec::SmallVec;

use crate::bag::select_max_per_element;
use crate::time_advance::zero_if;

/// Stores the latest value of each input, and emits a function of them in zero time.
///
/// ```
/// use imminent_blocks::Function;
///
/// Function::of(|x| x * x);
/// Function::new([("price", 0.0), ("amount", 1.0)], |[price, amount]| Some(price * amount)).triggered_by([1]);
/// ```
#[derive(Clone, Debug, Ports)]
#[input(input[self.names]: f64)]
#[output(output: f64)]
#[checkpoint(custom)]
pub struct Function {
    names: Arc<[String]>,
    is_trigger: Vec<bool>,
    /// The input values, followed by the `let` values.
    values: LetBindings,
    rule: Rule,
    pending: SmallVec<f64, 1>,
}

#[derive(Clone, Debug)]
enum Rule {
    Formula { value: Draw, when: Draw },
    Closure(Closure),
}

type Mapping = dyn Fn(&[f64]) -> Option<f64> + Send + Sync;

#[derive(Clone)]
struct Closure(Arc<Mapping>);

impl Function {
    /// Creates a function of one port, which is named `input`.
    pub fn of(function: impl Fn(f64) -> f64 + Send + Sync + 'static) -> Function {
        Function::new([("input", 0.0)], move |[input]| Some(function(input)))
    }

    /// Creates a function of `inputs`, each a port name and an initial value. If it returns `None`, nothing is emitted.
    pub fn new<const N: usize>(
        inputs: [(&str, f64); N],
        function: impl Fn([f64; N]) -> Option<f64> + Send + Sync + 'static,
    ) -> Function {
        let closure = move |values: &[f64]| function(std::array::from_fn(|index| values[index]));
        Function::with_rule(LetBindings::from_inputs(inputs), Rule::Closure(Closure(Arc::new(closure))))
    }

    fn with_rule(values: LetBindings, rule: Rule) -> Function {
        let names = values.inputs();
        Function { is_trigger: vec![true; names.len()], names, values, rule, pending: SmallVec::new() }
    }

    /// Makes only the inputs with these indices cause an output. The values of the others are only stored.
    ///
    /// # Panics
    /// Panics if an index is not less than the number of inputs.
    #[must_use]
    pub fn triggered_by(mut self, inputs: impl IntoIterator<Item = usize>) -> Function {
        self.is_trigger.fill(false);
        inputs.into_iter().for_each(|input| self.is_trigger[input] = true);
        self
    }

    /// Sets the input at `index` to `value`, and evaluates the function.
    fn trigger(&mut self, now: Time, index: usize, value: f64) {
        self.values.values_mut()[index] = value;
        let output = match &mut self.rule {
            Rule::Closure(closure) => (closure.0)(self.values.values()),
            Rule::Formula { value, when } => {
                let context = self.values.evaluate_and_extend(EvaluationContext::new(now, None));
                (when.sample_number(&context) != 0.0).then(|| value.sample_number(&context))
            }
        };
        self.pending.extend(output);
    }
}

impl Atomic for Function {
    fn initialize(&mut self, setup: &mut Setup) {
        self.values.initialize(setup);
        if let Rule::Formula { value, when } = &mut self.rule {
            value.initialize(setup, "formula");
            when.initialize(setup, "when");
        }
    }

    fn time_advance(&self) -> Time {
        zero_if(!self.pending.is_empty())
    }

    fn output(&self, y: &mut Outputs<Self>) {
        y.output.send_all(self.pending.iter().copied());
    }

    fn internal(&mut self) {
        self.pending.clear();
    }

    fn external(&mut self, _: Time, x: &Inputs<Self>) {
        let mut messages = SmallVec::<_, 4>::from_iter(x.input.iter().map(|(index, &value)| (index, value)));
        messages.sort_unstable_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
        let bags = || messages.chunk_by(|a, b| a.0 == b.0);
        let is_trigger = |bag: &&[(usize, f64)]| self.is_trigger[bag[0].0];
        let Some(trigger_bag) = bags().filter(is_trigger).max_by_key(|bag| bag.len()) else {
            return select_max_per_element(&x.input, self.values.values_mut());
        };
        if let [(index, value)] = *trigger_bag {
            select_max_per_element(&x.input, self.values.values_mut());
            return self.trigger(x.now(), index, value);
        }
        for bag in bags().filter(|bag| bag[0].0 != trigger_bag[0].0) {
            let [(index, lowest), (_, highest)] = [bag[0], bag[bag.len() - 1]];
            if bag.len() > 1 && (self.is_trigger[index] || lowest != highest) {
                fail!(
                    "several messages came together on each of the inputs `{}` and `{}`, and there is no way to pair \
                     them",
                    self.names[trigger_bag[0].0],
                    self.names[index]
                );
            }
            self.values.values_mut()[index] = highest;
        }
        trigger_bag.iter().for_each(|&(index, value)| self.trigger(x.now(), index, value));
    }
}

impl std::fmt::Debug for Closure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad("…")
    }
}

#[derive(serde::Serialize, serde::Deserialize)]
struct SavedFunction {
    values: SavedLets,
    /// The sources `formula` and `when`, unless the function is a closure.
    formulas: Option<(SavedDraw, SavedDraw)>,
    pending: Vec<f64>,
}

impl Persist for Function {
    fn get_format(&self) -> StateFormat {
        StateFormat::new("function", 1)
    }

    fn list_fixed_parameters(&self, parameters: &mut FixedParameters) {
        self.values.list_fixed_parameters(parameters);
    }

    fn save(&self, writer: StateWriter<'_>) -> Result<(), StateError> {
        let formulas = match &self.rule {
            Rule::Formula { value, when } => Some((value.save(), when.save())),
            Rule::Closure(_) => None,
        };
        writer.write(&SavedFunction { values: self.values.save(), formulas, pending: self.pending.to_vec() })
    }

    fn restore(&mut self, reader: &mut StateReader<'_>) -> Result<(), StateError> {
        let SavedFunction { values, formulas, pending } = reader.read()?;
        self.values.restore(values);
        if let (Rule::Formula { value, when }, Some(saved)) = (&mut self.rule, formulas) {
            value.restore(saved.0);
            when.restore(saved.1);
        }
        self.pending = pending.into_iter().collect();
        Ok(())
    }
}
