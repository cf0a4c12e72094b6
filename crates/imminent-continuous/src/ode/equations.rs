//! The builder for a system of equations.

use std::fmt::Display;

use crate::ode::Method;

/// A builder for states, their derivatives and events. Each formula is any value that implements `Display`, such as a
/// string or a number.
///
/// ```
/// use imminent_continuous::ode::{Equations, Method};
///
/// // Heat spreads along a rod from an end whose temperature is an input.
/// let rod = Equations::new()
///     .method(Method::Liqss2)
///     .tolerance(1e-4)
///     .input("end", 100)
///     .states("x", 50, 20)
///     .define("left", "if(i > 0, x[i - 1], end)")
///     .derivative("x", "left - 2 * x[i] + x[min(i + 1, 49)]")
///     .sample(0.5)
///     .build()?;
/// assert_eq!(rod.output_index("x[49]"), Some(49));
/// # Ok::<(), imminent_config::diagnostics::BuildError>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Equations {
    pub(crate) method: Method,
    pub(crate) tolerance: Option<f64>,
    pub(crate) absolute: Option<f64>,
    pub(crate) max_step: Option<f64>,
    pub(crate) sample: Option<String>,
    pub(crate) output_tolerance: Option<f64>,
    pub(crate) states: Vec<Variable>,
    pub(crate) inputs: Vec<Variable>,
    pub(crate) lets: Vec<Definition>,
    pub(crate) derivatives: Vec<Definition>,
    pub(crate) algebraic: Vec<Definition>,
    pub(crate) events: Vec<Event>,
}

/// A state or an input, or an array of them.
#[derive(Clone, Debug)]
pub(crate) struct Variable {
    pub initial: Definition,
    pub count: Option<usize>,
}

#[derive(Clone, Debug)]
pub(crate) struct Definition {
    pub name: String,
    pub formula: String,
}

fn create_definition(name: &str, formula: impl Display) -> Definition {
    Definition { name: name.into(), formula: formula.to_string() }
}

impl Equations {
    /// Creates a system with no states, and with the default method and tolerance.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the integration method. The default is [`Method::Auto`].
    pub fn method(self, method: Method) -> Self {
        Self { method, ..self }
    }

    /// Sets the error that a step may add to a state, relative to the state's magnitude. For a quantized method that
    /// is the quantum. It must be at least 0 and below 1. The default is 1e-6.
    pub fn tolerance(self, tolerance: f64) -> Self {
        Self { tolerance: Some(tolerance), ..self }
    }

    /// Sets a fixed lower bound on that error, for every state. By default the bound follows each state's scale.
    pub fn absolute(self, absolute: f64) -> Self {
        Self { absolute: Some(absolute), ..self }
    }

    /// Sets the longest step of a classic method, and otherwise the maximum time between evaluations of a
    /// non-polynomial formula. By default there is no limit.
    pub fn max_step(self, max_step: f64) -> Self {
        Self { max_step: Some(max_step), ..self }
    }

    /// Emits the states at each multiple of this period, instead of at each step.
    pub fn sample(self, period: impl Display) -> Self {
        Self { sample: Some(period.to_string()), ..self }
    }

    /// Sets how far a coupled state may move before it emits again, as a fraction of its range so far.
    /// The default is 1e-3. With infinity, a state emits only at its steps. It cannot be combined with `sample`.
    pub fn output_tolerance(self, output_tolerance: f64) -> Self {
        Self { output_tolerance: Some(output_tolerance), ..self }
    }

    /// Adds a state, and an output of its name. With no derivative it changes only at events.
    pub fn state(mut self, name: &str, initial: impl Display) -> Self {
        self.states.push(Variable { initial: create_definition(name, initial), count: None });
        self
    }

    /// Adds an array of states. In its formulas `i` is the index.
    pub fn states(mut self, name: &str, count: usize, initial: impl Display) -> Self {
        self.states.push(Variable { initial: create_definition(name, initial), count: Some(count) });
        self
    }

    /// Adds an input port. Formulas read its last value, which is `initial` before the first message.
    pub fn input(mut self, name: &str, initial: impl Display) -> Self {
        self.inputs.push(Variable { initial: create_definition(name, initial), count: None });
        self
    }

    /// Adds an array of inputs.
    pub fn inputs(mut self, name: &str, count: usize, initial: impl Display) -> Self {
        self.inputs.push(Variable { initial: create_definition(name, initial), count: Some(count) });
        self
    }

    /// Names a formula, as `let` does in a model file. It may use the names defined before it.
    pub fn define(mut self, name: &str, formula: impl Display) -> Self {
        self.lets.push(create_definition(name, formula));
        self
    }

    /// Sets the derivative of a state, or of each element of an array.
    pub fn derivative(mut self, state: &str, formula: impl Display) -> Self {
        self.derivatives.push(create_definition(state, formula));
        self
    }

    /// Makes a state, or each element of an array, algebraic. `equation` is `left == right`, or a formula that must be
    /// 0. The state's initial value is the first guess. The method must be [`Method::Bdf`] or [`Method::Auto`].
    pub fn algebraic(mut self, state: &str, equation: impl Display) -> Self {
        self.algebraic.push(create_definition(state, equation));
        self
    }

    /// Adds an event, and an output of its name. Events at one instant act in the order added.
    pub fn event(mut self, event: Event) -> Self {
        self.events.push(event);
        self
    }
}

/// An event, which fires each time its condition changes from false to true, or each time an input arrives.
///
/// ```
/// # use imminent_continuous::ode::Event;
/// let lap = Event::new("lap", "x >= 400").set("x", "x - 400").set("laps", "laps + 1");
/// let dose = Event::on_input("dose", "amount").set("drug", "drug + amount");
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Event {
    pub(crate) when: Definition,
    pub(crate) input: Option<String>,
    pub(crate) count: Option<usize>,
    pub(crate) sets: Vec<Definition>,
}

impl Event {
    /// Creates an event that emits 1 when the condition `when` becomes true, and sets no state.
    pub fn new(name: &str, when: impl Display) -> Self {
        Self { when: create_definition(name, when), input: None, count: None, sets: Vec::new() }
    }

    /// Creates an event that fires for each message on `input`, such as `amount` or `u[i]`. Its formulas read the new
    /// value.
    pub fn on_input(name: &str, input: &str) -> Self {
        Self { input: Some(input.into()), ..Self::new(name, 1) }
    }

    /// Sets the condition. An event on an input then fires only for the messages at which it is true.
    pub fn when(self, condition: impl Display) -> Self {
        Self { when: create_definition(&self.when.name, condition), ..self }
    }

    /// Makes the event an array of `count` events. In its formulas `i` is the index.
    pub fn count(self, count: usize) -> Self {
        Self { count: Some(count), ..self }
    }

    /// Adds an assignment to a state, such as `v` or `x[i]`. All formulas of an event read the values from before it.
    pub fn set(mut self, state: &str, formula: impl Display) -> Self {
        self.sets.push(create_definition(state, formula));
        self
    }
}
