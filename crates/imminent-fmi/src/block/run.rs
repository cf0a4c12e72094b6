//! A running instance in model time: when it is advanced, and which outputs it sends.

use std::collections::BTreeMap;

use imminent_core::Time;
use serde::{Deserialize, Serialize};

use super::co_simulation::CoSimulation;
use super::configuration::Configuration;
use super::model_exchange::ModelExchange;
use crate::description::FmiInterface;
use crate::native::Instance;

type Result<T = ()> = std::result::Result<T, String>;

const MAX_STEPS_PER_TICK: usize = 100_000;

pub struct Run {
    pub instance: Instance,
    pub state: RunState,
}

/// What a checkpoint has besides the FMU's own state.
#[derive(Clone, Serialize, Deserialize)]
pub struct RunState {
    driver: Driver,
    start_time: Time,
    /// The inputs at initialization, with which a restored instance is initialized again.
    initial_inputs: Vec<(usize, f64)>,
    /// The number of sample times after `start_time` that have passed.
    sample_count: u64,
    /// The inputs that wait for the end of a step of fixed size, and the number of all such inputs so far.
    held_inputs: BTreeMap<usize, f64>,
    pub held_input_count: u64,
    /// The last value that each output has sent.
    pub outputs: Vec<f64>,
    pub outbox: BTreeMap<usize, f64>,
}

#[derive(Clone, Serialize, Deserialize)]
enum Driver {
    CoSimulation(CoSimulation),
    ModelExchange(Box<ModelExchange>),
}

impl Run {
    /// Creates and initializes an instance at `now`, and queues all its outputs.
    pub fn start(
        configuration: &Configuration,
        name: &str,
        now: Time,
        inputs: Vec<(usize, f64)>,
    ) -> Result<Run> {
        let fmu_time = configuration.time_scale.to_fmu_time(now);
        let instance = configuration.start_instance(name, fmu_time, &inputs)?;
        let driver = match configuration.interface {
            FmiInterface::CoSimulation => Driver::CoSimulation(CoSimulation::new(now, fmu_time)),
            FmiInterface::ModelExchange => {
                Driver::ModelExchange(Box::new(ModelExchange::start(&instance, configuration, fmu_time)?))
            }
        };
        let state = RunState {
            driver,
            start_time: now,
            initial_inputs: inputs,
            sample_count: 0,
            held_inputs: BTreeMap::new(),
            held_input_count: 0,
            outputs: vec![0.0; configuration.outputs.names.len()],
            outbox: BTreeMap::new(),
        };
        let mut run = Run { instance, state };
        run.queue_outputs(configuration, now, |_, _, _| true).map(|()| run)
    }

    /// Continues a saved run in a new instance. `fmu_state` is from [`Instance::save_state`].
    pub fn restore(
        configuration: &Configuration,
        name: &str,
        mut state: RunState,
        fmu_state: &[u8],
    ) -> Result<Run> {
        let new = Run::start(configuration, name, state.start_time, state.initial_inputs.clone())?;
        if let (Driver::ModelExchange(saved), Driver::ModelExchange(new)) =
            (&mut state.driver, new.state.driver)
        {
            saved.pattern = new.pattern;
        }
        new.instance.restore_state(fmu_state)?;
        Ok(Run { instance: new.instance, state })
    }

    /// Returns whether the FMU has ended the simulation.
    pub fn is_terminated(&self) -> bool {
        match &self.state.driver {
            Driver::CoSimulation(driver) => driver.is_terminated,
            Driver::ModelExchange(driver) => driver.is_terminated,
        }
    }

    /// Returns the time of the next call of [`advance`](Self::advance).
    pub fn get_next_time(&self, configuration: &Configuration) -> Time {
        let sample_time = self.get_sample_time(configuration);
        match &self.state.driver {
            _ if self.is_terminated() => Time::INFINITY,
            Driver::CoSimulation(_) => sample_time,
            Driver::ModelExchange(driver) => {
                sample_time.min(configuration.time_scale.to_model_time(driver.get_end_time()))
            }
        }
    }

    fn get_sample_time(&self, configuration: &Configuration) -> Time {
        self.state.start_time + configuration.step.multiply_rounded(self.state.sample_count + 1)
    }

    /// Advances to `now`. A sample sends all continuous outputs, and a sample or an event sends those that have changed.
    pub fn advance(&mut self, configuration: &Configuration, now: Time) -> Result {
        let (is_sample, mut has_event) = (now == self.get_sample_time(configuration), false);
        self.state.sample_count += u64::from(is_sample);
        match &mut self.state.driver {
            Driver::CoSimulation(driver) => driver.advance(&self.instance, configuration, now)?,
            Driver::ModelExchange(driver) => {
                let mut step_count = 0;
                while !driver.is_terminated
                    && configuration.time_scale.to_model_time(driver.get_end_time()) <= now
                {
                    has_event |= driver.complete_step(&self.instance, configuration)?;
                    step_count += 1;
                    if step_count == MAX_STEPS_PER_TICK {
                        return Err(format!(
                            "it has {MAX_STEPS_PER_TICK} steps or events in one tick, so it chatters or is singular"
                        ));
                    }
                }
            }
        }
        if is_sample || has_event || self.is_terminated() {
            self.queue_outputs(configuration, now, |port, sent, value| {
                differs(sent, value) || is_sample && configuration.outputs.get_variable(port).is_continuous
            })?;
        }
        let held_inputs = Vec::from_iter(std::mem::take(&mut self.state.held_inputs));
        self.set_inputs(configuration, now, &held_inputs)
    }

    /// Applies `changes`, which are sorted by port, at `now`.
    pub fn set_inputs(
        &mut self,
        configuration: &Configuration,
        now: Time,
        changes: &[(usize, f64)],
    ) -> Result {
        if changes.is_empty() || self.is_terminated() {
            return Ok(());
        }
        let (instance, fmu_time) = (&self.instance, configuration.time_scale.to_fmu_time(now));
        let write_inputs = || configuration.inputs.write_values(instance, changes);
        match &mut self.state.driver {
            Driver::CoSimulation(driver) if driver.accepts_input(configuration, now) => {
                driver.advance(instance, configuration, now)?;
                if !driver.is_terminated {
                    return write_inputs();
                }
            }
            Driver::CoSimulation(_) => {
                self.state.held_inputs.extend(changes.iter().copied());
                self.state.held_input_count += changes.len() as u64;
                return Ok(());
            }
            Driver::ModelExchange(driver) => {
                driver.move_instance(instance, fmu_time)?;
                let before = configuration.outputs.read_values(instance)?;
                driver.handle_input(instance, configuration, fmu_time, write_inputs)?;
                if !driver.is_terminated {
                    // If every input sent the outputs, each message in a feedback loop would circulate forever.
                    return self
                        .queue_outputs(configuration, now, |port, _, value| differs(before[port], value));
                }
            }
        }
        self.queue_outputs(configuration, now, |_, sent, value| differs(sent, value))
    }

    /// Queues each output for which `is_sent` is true. It gets the port, the last value sent, and the value at `now`.
    fn queue_outputs(
        &mut self,
        configuration: &Configuration,
        now: Time,
        is_sent: impl Fn(usize, f64, f64) -> bool,
    ) -> Result {
        if let Driver::ModelExchange(driver) = &self.state.driver {
            driver.move_instance(&self.instance, configuration.time_scale.to_fmu_time(now))?;
        }
        for (port, value) in configuration.outputs.read_values(&self.instance)?.into_iter().enumerate() {
            if is_sent(port, self.state.outputs[port], value) {
                self.state.outputs[port] = value;
                self.state.outbox.insert(port, value);
            }
        }
        Ok(())
    }
}

fn differs(a: f64, b: f64) -> bool {
    a != b && !(a.is_nan() && b.is_nan())
}
