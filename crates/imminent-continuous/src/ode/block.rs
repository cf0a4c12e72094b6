//! The solver as an atomic model.

use std::fmt;
use std::sync::Arc;

use imminent_config::diagnostics::BuildError;
use imminent_core::checkpoint::{
    FixedParameters, Persist, StateError, StateFormat, StateReader, StateWriter,
};
use imminent_core::dynamic::PortId;
use imminent_core::prelude::*;
use imminent_formula::Scope;

use crate::ode::checkpoint::{RecordingScope, SystemSource};
use crate::ode::emitter::{Emitter, SavedEmitter, Solution};
use crate::ode::solver::{SavedSolver, Solver};
use crate::ode::system::{System, build_system};
use crate::ode::{Equations, Method};

/// The `ode` block. Its inputs are the elements of `input`. Its states and then its events are those of `output`.
///
/// ```
/// # extern crate imminent_core as imminent;
/// # use imminent::prelude::*;
/// # use imminent_continuous::ode::{Equations, Event};
/// #[derive(Ports)]
/// #[output(half_life: f64)]
/// struct Experiment;
///
/// let decay = Equations::new().state("x", 1).derivative("x", "-x").event(Event::new("half", "x < 0.5")).build()?;
/// let half = decay.output_index("half").unwrap();
///
/// let mut model = Coupled::with_ports(Experiment);
/// let (decay, ports) = (model.add("decay", decay), model.ports());
/// model.connect(decay.output.at(half), ports.half_life);
///
/// let mut recorder = Recorder::new(ports.half_life);
/// Simulation::new(model)?.run_until_with(Time::whole(1), &mut recorder)?;
/// assert!((recorder.rows()[0].0.as_f64() - 2_f64.ln()).abs() < 1e-5);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Ports)]
#[input(input[self.inputs]: f64)]
#[output(output[self.outputs]: f64)]
#[checkpoint(custom)]
pub struct Ode {
    inputs: Arc<[String]>,
    outputs: Arc<[String]>,
    system: Arc<System>,
    source: Arc<SystemSource>,
    /// `None` until `initialize` is called.
    solver: Option<Box<Solver>>,
    emitter: Emitter,
    event_counts: Vec<u64>,
    /// The time at which it was initialized. The other times, and `t` in its formulas, count from there.
    start: Time,
    now: Time,
    solver_next_time: Time,
}

impl Equations {
    /// Compiles the equations into a block.
    ///
    /// # Errors
    ///
    /// Returns a [`BuildError`] that lists every invalid name, setting and formula.
    pub fn build(&self) -> Result<Ode, BuildError> {
        self.build_in(&mut [])
    }

    /// Compiles the equations like [`build`](Self::build). Formulas may also use the names in `scope`, such as a
    /// model's parameters.
    ///
    /// # Errors
    ///
    /// Returns a [`BuildError`] that lists every invalid name, setting and formula.
    pub fn build_in(&self, scope: &mut dyn Scope) -> Result<Ode, BuildError> {
        let mut scope = RecordingScope { outer: scope, constants: Default::default() };
        let system = build_system(self, &mut scope)?;
        let variable = |flat_index| system.variables.get_label(flat_index);
        let events = (0..system.events.len).map(|event| system.events.get_label(event));
        Ok(Ode {
            inputs: (system.state_count()..system.variables.len).map(variable).collect(),
            outputs: (0..system.state_count()).map(variable).chain(events).collect(),
            solver: None,
            emitter: Emitter::default(),
            event_counts: vec![0; system.events.len],
            start: Time::ZERO,
            now: Time::ZERO,
            solver_next_time: Time::ZERO,
            system: Arc::new(system),
            source: Arc::new(SystemSource { equations: self.clone(), constants: scope.constants }),
        })
    }
}

impl Ode {
    /// Returns the index in `input` of the input with this name, such as `u` or `u[3]`, or `None` if there is none.
    pub fn input_index(&self, name: &str) -> Option<usize> {
        self.system.variables.find(name)?.checked_sub(self.system.state_count())
    }

    /// Returns the index in `output` of the state or event with this name, or `None` if there is none.
    pub fn output_index(&self, name: &str) -> Option<usize> {
        let state = self.system.variables.find(name).filter(|&state| state < self.system.state_count());
        state.or_else(|| Some(self.system.state_count() + self.system.events.find(name)?))
    }

    /// Returns the value of a state or an input at `now`, which must be the simulation's current time. Returns `None`
    /// if `name` is unknown or the simulation has not started.
    pub fn value(&self, name: &str, now: Time) -> Option<f64> {
        Some(
            self.solver
                .as_ref()?
                .get_value(self.system.variables.find(name)?, now.saturating_sub(self.start).max(self.now)),
        )
    }

    /// Returns the method that takes the steps now, which is never [`Method::Auto`]. Returns `None` if the simulation
    /// has not started.
    pub fn method(&self) -> Option<Method> {
        self.solver.as_ref().map(|solver| solver.get_method())
    }

    /// Returns the number of steps so far. A quantized method counts those of each state.
    pub fn steps(&self) -> u64 {
        self.solver.as_ref().map_or(0, |solver| solver.data.steps)
    }

    /// Advances the solver to `now`, and queues the resulting messages.
    fn advance_solver(&mut self) {
        let Some(solver) = &mut self.solver else { return };
        self.solver_next_time = solver.advance_to(self.now);
        let changes = &solver.data.changes;
        changes.fired_events.iter().for_each(|&event| self.event_counts[event as usize] += 1);
        self.emitter.emit_outputs(self.now, &**solver, changes);
        solver.data.changes.clear();
    }

    fn get_next_time(&self) -> Time {
        self.solver_next_time.min(self.emitter.get_next_time())
    }
}

impl Atomic for Ode {
    fn initialize(&mut self, setup: &mut Setup) {
        self.start = setup.now();
        let is_coupled = (0..self.outputs.len()).map(|port| setup.is_coupled_at(PortId::new(0, port)));
        self.emitter = Emitter::new(&self.system, is_coupled.collect());
        let solver =
            Solver::start(self.system.clone(), setup.random().into(), self.emitter.get_observed_states());
        self.solver = Some(Box::new(solver));
        self.advance_solver();
    }

    fn time_advance(&self) -> Time {
        if self.emitter.outbox.is_empty() { self.get_next_time() - self.now } else { Time::ZERO }
    }

    fn output(&self, y: &mut Outputs<Self>) {
        self.emitter.outbox.iter().for_each(|&(port, value)| y.output.send_to(port, value));
    }

    fn internal(&mut self) {
        if self.emitter.outbox.is_empty() {
            self.now = self.get_next_time();
            self.advance_solver();
        } else {
            self.emitter.outbox.clear();
        }
    }

    fn external(&mut self, _elapsed: Time, x: &Inputs<Self>) {
        let mut inputs: Vec<_> =
            x.input.iter().map(|(port, &value)| (self.system.state_count() + port, value)).collect();
        // The order of a bag must have no effect. Each value of a port with an event counts, from the smallest to the
        // largest. Of any other port's values, only the largest does.
        inputs.sort_unstable_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
        let mut rounds = vec![Vec::new()];
        for messages in inputs.chunk_by(|a, b| a.0 == b.0) {
            let (variable, largest) = messages[messages.len() - 1];
            if self.system.input_events.get_dependents(variable).next().is_some() {
                rounds.resize(rounds.len().max(messages.len()), Vec::new());
                rounds.iter_mut().zip(messages).for_each(|(round, &message)| round.push(message));
                continue;
            }
            for [smaller, larger] in messages.array_windows().rev() {
                let port = x.input.at(variable - self.system.state_count()).port();
                imminent_core::observe::report_discarded(Some(port), larger.1, smaller.1);
            }
            rounds[0].push((variable, largest));
        }
        self.now = x.now() - self.start;
        for round in rounds {
            if let Some(solver) = &mut self.solver {
                solver.set_inputs(self.now, &round);
            }
            self.advance_solver();
        }
        self.emitter.drop_superseded_values();
    }

    fn results(&self, end: Time, out: &mut Results) {
        let System { variables, events, .. } = &*self.system;
        for state in variables
            .symbols
            .iter()
            .filter(|group| group.count.is_none() && group.first < self.system.state_count())
        {
            out.report(&state.name, self.value(&state.name, end));
        }
        for event in &events.symbols {
            out.report(
                &event.name,
                self.event_counts[event.first..][..event.count.unwrap_or(1)].iter().sum::<u64>(),
            );
        }
        let is_unused = |name| self.output_index(name).is_none() && events.get_symbol(name).is_none();
        if is_unused("steps") {
            out.report("steps", self.steps());
        }
        if let Some(method) =
            self.method().filter(|_| self.source.equations.method == Method::Auto && is_unused("method"))
        {
            out.report("method", imminent_core::Value::of(&method.name()));
        }
    }
}

#[derive(serde::Serialize, serde::Deserialize)]
struct SavedOde<'a> {
    solver: SavedSolver<'a>,
    emitter: SavedEmitter,
    event_counts: Vec<u64>,
    #[serde(default)]
    start: Time,
    now: Time,
    solver_next_time: Time,
}

impl Persist for Ode {
    fn get_format(&self) -> StateFormat {
        StateFormat::new("ode", 1)
    }

    fn list_fixed_parameters(&self, parameters: &mut FixedParameters) {
        self.source.list_fixed_parameters(parameters);
    }

    fn save(&self, writer: StateWriter<'_>) -> Result<(), StateError> {
        writer.write(&SavedOde {
            solver: self.solver.as_ref().ok_or("it has not been initialized")?.save(),
            emitter: self.emitter.save(),
            event_counts: self.event_counts.clone(),
            start: self.start,
            now: self.now,
            solver_next_time: self.solver_next_time,
        })
    }

    fn restore(&mut self, reader: &mut StateReader<'_>) -> Result<(), StateError> {
        let saved: SavedOde<'_> = reader.read()?;
        self.solver.as_mut().ok_or("it has not been initialized")?.restore(saved.solver)?;
        self.emitter.restore(saved.emitter);
        (self.event_counts, self.start, self.now, self.solver_next_time) =
            (saved.event_counts, saved.start, saved.now, saved.solver_next_time);
        Ok(())
    }
}

/// Formats the first 16 variables, with their values at the latest transition.
impl fmt::Debug for Ode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MAX_FIELDS: usize = 16;
        let mut fields = f.debug_struct("Ode");
        let names = self.outputs[..self.system.state_count()].iter().chain(self.inputs.iter());
        for (name, value) in
            names.take(MAX_FIELDS).filter_map(|name| Some((name, self.value(name, self.now)?)))
        {
            fields.field(name, &value);
        }
        if self.system.variables.len > MAX_FIELDS { fields.finish_non_exhaustive() } else { fields.finish() }
    }
}
