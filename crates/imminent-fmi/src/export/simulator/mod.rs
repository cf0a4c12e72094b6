//! One instance of an exported FMU: the modes and the variables of FMI.

mod model;

use std::collections::HashMap;

use imminent_config::factory::{Recipe, tolerate_missing_data};
use imminent_core::dynamic::PortId;
use imminent_core::{Checkpoint, Simulation};
use serde::{Deserialize, Serialize};

use super::manifest::{Manifest, Role, Variable};
use crate::time_scale::TimeScale;

type Result<T = ()> = std::result::Result<T, String>;

/// The relative difference between the importer's time and that of the FMU that counts as rounding.
const TIME_TOLERANCE: f64 = 1e-6;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Mode {
    Instantiated,
    Initialization,
    Event,
    Step,
    Terminated,
}

pub struct StepResult {
    pub needs_event: bool,
    pub is_stopped: bool,
    pub is_early: bool,
    pub end_time: f64,
}

pub struct Simulator<'a> {
    manifest: &'a Manifest,
    recipe: &'a dyn Recipe,
    uses_event_mode: bool,
    allows_early_return: bool,
    /// The value references of the variables of each output port.
    output_references: HashMap<PortId, Vec<usize>>,
    state: State,
    /// `None` until the parameters are needed.
    simulation: Option<Simulation>,
}

/// Everything but the simulation that an `fmi3FMUState` has. Each vector is indexed by value reference.
#[derive(Serialize, Deserialize)]
struct State {
    mode: Mode,
    time_scale: TimeScale,
    /// The time at which the last step ended, as the importer has computed it.
    time: f64,
    /// The values that the importer has set.
    assigned: Vec<Option<u64>>,
    /// The values in the model: those that inputs and outputs have last sent, and the parameters.
    current: Vec<Option<u64>>,
    /// The values that the importer reads. With event mode, they change only at events.
    published: Vec<Option<u64>>,
    is_stopped: bool,
}

impl State {
    fn new(manifest: &Manifest) -> State {
        let [assigned, current, published] = [(); 3].map(|()| vec![None; manifest.variables.len()]);
        let (mode, time_scale) = (Mode::Instantiated, manifest.time_scale);
        State { mode, time_scale, time: 0.0, assigned, current, published, is_stopped: false }
    }
}

impl<'a> Simulator<'a> {
    pub fn new(manifest: &'a Manifest, recipe: &'a dyn Recipe) -> Simulator<'a> {
        let mut output_references = HashMap::<_, Vec<_>>::new();
        for (reference, variable) in manifest.variables.iter().enumerate() {
            if let Role::OutputValue(port) | Role::OutputCount(port) = variable.role {
                output_references.entry(port).or_default().push(reference);
            }
        }
        let (state, uses_event_mode, allows_early_return) = (State::new(manifest), false, false);
        Simulator {
            manifest,
            recipe,
            uses_event_mode,
            allows_early_return,
            output_references,
            state,
            simulation: None,
        }
    }

    pub fn instantiate(&mut self, token: &str, uses_event_mode: bool, allows_early_return: bool) -> Result {
        (self.uses_event_mode, self.allows_early_return) = (uses_event_mode, allows_early_return);
        let expected = &self.manifest.token;
        if token == expected {
            Ok(())
        } else {
            Err(format!("`instantiationToken` must be `{expected}`, not `{token}`"))
        }
    }

    pub fn reset(&mut self) {
        (self.state, self.simulation) = (State::new(self.manifest), None);
    }

    pub fn switch_mode(&mut self, allowed: &[Mode], mode: Mode) -> Result {
        if !allowed.contains(&self.state.mode) {
            return Err(format!("the call needs one of the modes {allowed:?}, not {:?}", self.state.mode));
        }
        self.state.mode = mode;
        Ok(())
    }

    pub fn enter_initialization(&mut self, start_time: f64) -> Result {
        if !start_time.is_finite() {
            return Err(format!("`startTime` must be finite, not {start_time}"));
        }
        self.switch_mode(&[Mode::Instantiated], Mode::Initialization)?;
        (self.state.time_scale.start, self.state.time) = (start_time, start_time);
        Ok(())
    }

    pub fn exit_initialization(&mut self) -> Result {
        self.switch_mode(
            &[Mode::Initialization],
            if self.uses_event_mode { Mode::Event } else { Mode::Step },
        )?;
        self.start_simulation().map(drop)
    }

    /// Sends the changed inputs, publishes the outputs, and returns whether the model has stopped the run.
    pub fn handle_event(&mut self) -> Result<bool> {
        self.switch_mode(&[Mode::Event], Mode::Event)?;
        self.send_inputs()?;
        self.state.published.clone_from(&self.state.current);
        Ok(self.state.is_stopped)
    }

    pub fn do_step(&mut self, time: f64, step_size: f64) -> Result<StepResult> {
        self.switch_mode(&[Mode::Step], Mode::Step)?;
        let (expected, time_scale) = (self.state.time, self.state.time_scale);
        let is_contiguous = (time - expected).abs() <= TIME_TOLERANCE * expected.abs().max(1.0);
        if !is_contiguous || !(0.0..f64::INFINITY).contains(&step_size) {
            return Err(format!(
                "a step must go forward from the time {expected}, not by {step_size} from {time}"
            ));
        }
        let start = self.send_inputs()?;
        let end = time_scale.to_model_time(time + step_size).max(start);
        let now = self.run_until(end, self.allows_early_return)?;
        // An observer pauses after one step, and the other steps at that time remain.
        self.run_until(now, false)?;
        let is_early = now < end && self.allows_early_return;
        self.state.time = if now < end { time_scale.to_fmu_time(now) } else { time + step_size };
        if !self.uses_event_mode {
            self.state.published.clone_from(&self.state.current);
        }
        let needs_event = self.state.published != self.state.current;
        Ok(StepResult { needs_event, is_stopped: self.state.is_stopped, is_early, end_time: self.state.time })
    }

    pub fn get_values(&mut self, type_name: &str, references: &[u64]) -> Result<Vec<u64>> {
        let (mut values, mut results) = (Vec::new(), None);
        for &reference in references {
            let (variable, index) = (self.find_variable(type_name, reference)?, reference as usize);
            values.push(match variable.role {
                Role::Time => self.state.time.to_bits(),
                Role::Result => {
                    let results = match &mut results {
                        Some(results) => results,
                        None => {
                            let current = tolerate_missing_data(self.start_simulation()?.results());
                            results.insert(current.map_err(describe_error)?.unwrap_or_default())
                        }
                    };
                    results.number(&variable.source).unwrap_or(f64::NAN).to_bits()
                }
                Role::OutputValue(_) | Role::OutputCount(_) => {
                    self.start_simulation()?;
                    self.state.published[index].unwrap_or(0)
                }
                Role::Parameter if self.simulation.is_some() => {
                    self.state.current[index].unwrap_or(variable.start)
                }
                _ => self.state.assigned[index].unwrap_or(variable.start),
            });
        }
        Ok(values)
    }

    pub fn set_value(&mut self, type_name: &str, reference: u64, value: u64) -> Result {
        let Variable { name, role, .. } = self.find_variable(type_name, reference)?;
        match (role.get_causality(), self.state.mode) {
            ("input", _) => {}
            ("parameter", Mode::Instantiated | Mode::Initialization) => self.simulation = None,
            ("parameter", _) => {
                return Err(format!("the parameter `{name}` cannot be set after initialization"));
            }
            _ => return Err(format!("`{name}` is neither an input nor a parameter, so it cannot be set")),
        }
        self.state.assigned[reference as usize] = Some(value);
        Ok(())
    }

    pub fn save_state(&self) -> Result<Vec<u8>> {
        let checkpoint =
            self.simulation.as_ref().map(Simulation::save).transpose().map_err(describe_error)?;
        let saved = (&self.manifest.token, &self.state, checkpoint.as_ref().map(Checkpoint::as_bytes));
        postcard::to_vec(&saved).map_err(describe_error)
    }

    pub fn restore_state(&mut self, bytes: &[u8]) -> Result {
        let count = self.manifest.variables.len();
        let (_, state, checkpoint) = postcard::from_bytes::<(String, State, Option<Vec<u8>>)>(bytes)
            .ok()
            .filter(|(token, state, _)| {
                let vectors = [&state.assigned, &state.current, &state.published];
                *token == self.manifest.token && vectors.iter().all(|values| values.len() == count)
            })
            .ok_or("the state is corrupt, or is from another FMU")?;
        let restore = |bytes| -> Result<Simulation> {
            let (mut simulation, _) = self.build_simulation(&state.assigned)?;
            simulation
                .restore(&Checkpoint::from_bytes(bytes).map_err(describe_error)?)
                .map_err(describe_error)?;
            Ok(simulation)
        };
        self.simulation = checkpoint.map(restore).transpose()?;
        self.state = state;
        Ok(())
    }

    fn find_variable(&self, type_name: &str, reference: u64) -> Result<&'a Variable> {
        let variable = self.manifest.variables.get(reference as usize);
        let variable = variable.filter(|variable| variable.role.get_type_name() == type_name);
        variable.ok_or_else(|| format!("no variable of type {type_name} has the value reference {reference}"))
    }
}

fn describe_error(error: impl std::fmt::Display) -> String {
    error.to_string()
}
