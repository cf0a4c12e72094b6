//! The `fmu` block, as an atomic model.

mod builder;
mod co_simulation;
mod configuration;
mod model_exchange;
mod ports;
mod registration;
mod run;
mod validate;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use imminent_core::checkpoint::{
    FixedParameters, Persist, StateError, StateFormat, StateReader, StateWriter,
};
use imminent_core::observe::report_discarded;
use imminent_core::prelude::*;
use serde::{Deserialize, Serialize};

pub use builder::FmuBuilder;
use configuration::Configuration;
use run::{Run, RunState};

/// The `fmu` block. The FMU's numeric inputs are the elements of `input`, and its outputs those of `output`.
///
/// Each component has its own instance of the FMU, which it creates at the end of its first instant. A clone has the
/// same settings, and has not started.
///
/// ```no_run
/// # extern crate imminent_core as imminent;
/// # use imminent::prelude::*;
/// # use imminent_fmi::Fmu;
/// let plant = Fmu::open("plant.fmu")?.parameter("mass", 2.5).step(Time::new(0.1)).build()?;
/// let mut model = Coupled::new();
/// let plant = model.add("plant", plant);
///
/// let mut simulation = Simulation::new(model)?;
/// simulation.run_until(Time::whole(10))?;
/// println!("{:?}", simulation.state(plant).get_output("speed"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Ports)]
#[input(input[self.configuration.inputs.names]: f64)]
#[output(output[self.configuration.outputs.names]: f64)]
#[checkpoint(custom)]
pub struct Fmu {
    configuration: Arc<Configuration>,
    /// The component's path, which names the instance.
    name: String,
    schedule: Schedule,
    /// `None` until the end of the first instant.
    run: Option<Box<Run>>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Schedule {
    now: Time,
    /// The last value that each input has received.
    inputs: BTreeMap<usize, f64>,
    /// Whether the FMU has ended the simulation, and the kernel has been told.
    has_stopped: bool,
}

impl Fmu {
    fn new(configuration: Arc<Configuration>) -> Fmu {
        Fmu { configuration, name: String::new(), schedule: Schedule::default(), run: None }
    }

    /// Returns the index in `input` of the port with this name, such as `u` or `u[3]`, or `None` if there is none.
    pub fn input_index(&self, name: &str) -> Option<usize> {
        self.configuration.inputs.names.iter().position(|other| other == name)
    }

    /// Returns the index in `output` of the port with this name, or `None` if there is none.
    pub fn output_index(&self, name: &str) -> Option<usize> {
        self.configuration.outputs.names.iter().position(|other| other == name)
    }

    /// Returns the last value of the output port `name`, or `None` if it is unknown or the FMU has not started.
    pub fn get_output(&self, name: &str) -> Option<f64> {
        Some(self.run.as_ref()?.state.outputs[self.output_index(name)?])
    }

    fn describe_error(&self, message: &str) -> String {
        format!("the FMU `{}` failed: {message}", self.configuration.path.display())
    }

    fn has_pending_output(&self, run: &Run) -> bool {
        !run.state.outbox.is_empty() || run.is_terminated() && !self.schedule.has_stopped
    }

    fn apply_internal(&mut self) -> Result<(), String> {
        let (configuration, time_advance) = (&*self.configuration, self.time_advance());
        let has_pending_output = self.run.as_ref().is_some_and(|run| self.has_pending_output(run));
        let Schedule { now, inputs, has_stopped } = &mut self.schedule;
        *now += time_advance;
        match &mut self.run {
            None => {
                let inputs = inputs.clone().into_iter().collect();
                self.run = Some(Box::new(Run::start(configuration, &self.name, *now, inputs)?));
            }
            Some(run) if has_pending_output => {
                run.state.outbox.clear();
                *has_stopped = run.is_terminated();
            }
            Some(run) => run.advance(configuration, *now)?,
        }
        Ok(())
    }

    /// Returns the inputs whose values change, sorted by port.
    fn collect_changes(&mut self, x: &Inputs<Self>) -> Vec<(usize, f64)> {
        let mut changes = Vec::from_iter(x.input.iter().map(|(port, &value)| (port, value)));
        // If a port receives several values, the largest is used, so that their order has no effect.
        changes.sort_unstable_by(|a, b| a.0.cmp(&b.0).then(b.1.total_cmp(&a.1)));
        for [larger, smaller] in changes.array_windows().filter(|[a, b]| a.0 == b.0) {
            report_discarded(Some(x.input.at(larger.0).port()), larger.1, smaller.1);
        }
        changes.dedup_by_key(|change| change.0);
        changes.retain(|&(port, value)| self.schedule.inputs.insert(port, value) != Some(value));
        let inputs = &self.configuration.inputs;
        for &(port, value) in &changes {
            if let Err(reason) = inputs.get_variable(port).number_type.validate(value) {
                fail!("invalid input to `{}`: {reason}", inputs.names[port]);
            }
        }
        changes
    }
}

impl Clone for Fmu {
    fn clone(&self) -> Fmu {
        Fmu::new(self.configuration.clone())
    }
}

impl Atomic for Fmu {
    const CAN_STOP_RUN: bool = true;

    fn initialize(&mut self, setup: &mut Setup) {
        (self.name, self.schedule.now) = (setup.path(), setup.now());
    }

    fn time_advance(&self) -> Time {
        match &self.run {
            Some(run) if !self.has_pending_output(run) => {
                run.get_next_time(&self.configuration).saturating_sub(self.schedule.now)
            }
            _ => Time::ZERO,
        }
    }

    /// The FMU's initial equations can read the inputs of the first instant.
    fn deferral(&self) -> Deferral {
        if self.run.is_none() { Deferral::Expire } else { Deferral::None }
    }

    fn output(&self, y: &mut Outputs<Self>) {
        let Some(run) = &self.run else { return };
        run.state.outbox.iter().for_each(|(&port, &value)| y.output.send_to(port, value));
        if run.is_terminated() {
            y.stop_run();
        }
    }

    fn internal(&mut self) {
        if let Err(message) = self.apply_internal() {
            fail!("{}", self.describe_error(&message));
        }
    }

    fn external(&mut self, _elapsed: Time, x: &Inputs<Self>) {
        let changes = self.collect_changes(x);
        self.schedule.now = x.now();
        if let Some(Err(message)) =
            self.run.as_mut().map(|run| run.set_inputs(&self.configuration, x.now(), &changes))
        {
            fail!("{}", self.describe_error(&message));
        }
    }

    fn confluent(&mut self, x: &Inputs<Self>) {
        let has_started = self.run.is_some();
        if has_started {
            self.internal();
        }
        self.external(Time::ZERO, x);
    }

    fn results(&self, _end: Time, out: &mut Results) {
        let (outputs, run) = (&self.configuration.outputs, self.run.as_deref());
        for port in outputs.variables.iter().filter(|it| !it.is_array).map(|it| it.ports.start) {
            out.report(&outputs.names[port], run.map(|run| run.state.outputs[port]));
        }
        let Some(run) = run else { return };
        if let count @ 1.. = run.state.held_input_count {
            out.warn(format!(
                "the FMU has a fixed step size, so {count} of its inputs waited for the end of a `step`"
            ));
        }
        if let Some(message) = run.instance.get_first_warning() {
            out.warn(format!("the FMU logged warnings, and the first is: {message}"));
        }
    }

    fn check_savable(&self) -> Result<(), String> {
        if self.configuration.capabilities.can_serialize_state {
            Ok(())
        } else {
            Err(format!("the FMU `{}` cannot serialize its state", self.configuration.path.display()))
        }
    }
}

/// The schedule, and the state of a started run with that of its FMU.
type SavedFmu = (Schedule, Option<(RunState, Vec<u8>)>);

impl Persist for Fmu {
    fn get_format(&self) -> StateFormat {
        StateFormat::new("fmu", 1)
    }

    fn list_fixed_parameters(&self, parameters: &mut FixedParameters) {
        self.configuration.list_fixed_parameters(parameters);
    }

    fn save(&self, writer: StateWriter<'_>) -> Result<(), StateError> {
        let run =
            self.run.as_ref().map(|run| run.instance.save_state().map(|bytes| (run.state.clone(), bytes)));
        let run = run.transpose().map_err(|message| self.describe_error(&message))?;
        writer.write::<SavedFmu>(&(self.schedule.clone(), run))
    }

    fn restore(&mut self, reader: &mut StateReader<'_>) -> Result<(), StateError> {
        let (schedule, run): SavedFmu = reader.read()?;
        let run = run.map(|(state, bytes)| Run::restore(&self.configuration, &self.name, state, &bytes));
        self.run = run.transpose().map_err(|message| self.describe_error(&message))?.map(Box::new);
        self.schedule = schedule;
        Ok(())
    }
}

/// Formats the last values of the first 16 ports.
impl fmt::Debug for Fmu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MAX_FIELDS: usize = 16;
        let Configuration { inputs, outputs, .. } = &*self.configuration;
        let mut ports = (self.run.iter().flat_map(|run| outputs.names.iter().zip(&run.state.outputs)))
            .chain(self.schedule.inputs.iter().map(|(&port, value)| (&inputs.names[port], value)));
        let mut fields = f.debug_struct("Fmu");
        for (name, value) in ports.by_ref().take(MAX_FIELDS) {
            fields.field(name, value);
        }
        if ports.next().is_some() { fields.finish_non_exhaustive() } else { fields.finish() }
    }
}
