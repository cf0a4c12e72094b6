//! Builds and runs the simulation of an instance, and exchanges its messages with the variables.

use std::collections::HashMap;
use std::ops::ControlFlow;

use imminent_config::factory::Overrides;
use imminent_config::values::{Job, JobId};
use imminent_core::dynamic::PortId;
use imminent_core::observe::{Observer, Step};
use imminent_core::{Settings, Simulation, StopReason, Time};

use super::{Result, Simulator, describe_error};
use crate::export::manifest::{Role, Variable, list_constants};

const MAX_JOBS_PER_INCREMENT: u64 = 1_000_000;

impl Simulator<'_> {
    /// Returns a new simulation with the `assigned` parameters, and the resulting values of all constant parameters.
    pub(super) fn build_simulation(
        &self,
        assigned: &[Option<u64>],
    ) -> Result<(Simulation, HashMap<String, f64>)> {
        let fixed = self.manifest.overrides.iter();
        let mut overrides = fixed.fold(Overrides::new(), |all, (name, value)| all.with(name, value));
        let mut settings = Settings::default();
        for (variable, assigned) in self.manifest.variables.iter().zip(assigned) {
            match (variable.role, assigned.unwrap_or(variable.start)) {
                (Role::Seed, seed) => settings = settings.seed(seed),
                // Many importers set every parameter. An unchanged one still follows those in its formula.
                (Role::Parameter, bits) if bits != variable.start => {
                    overrides = overrides.with(&variable.source, f64::from_bits(bits));
                }
                _ => {}
            }
        }
        let scenario = self.recipe.build(&overrides).map_err(describe_error)?;
        let parameters = list_constants(&scenario).into_iter().collect();
        let settings = if self.manifest.is_savable { settings.enable_checkpoints() } else { settings };
        Ok((scenario.start(settings).map_err(describe_error)?, parameters))
    }

    /// Returns the simulation. If there is none, it builds one and runs its steps at time 0.
    pub(super) fn start_simulation(&mut self) -> Result<&mut Simulation> {
        if self.simulation.is_none() {
            let (simulation, parameters) = self.build_simulation(&self.state.assigned)?;
            let get_value = |it: &Variable| parameters.get(&it.source).filter(|_| it.role == Role::Parameter);
            self.state.current =
                self.manifest.variables.iter().map(|it| Some(get_value(it)?.to_bits())).collect();
            self.simulation = Some(simulation);
            self.run_until(Time::ZERO, false)?;
            self.state.published.clone_from(&self.state.current);
        }
        Ok(self.simulation.as_mut().expect("it has been built"))
    }

    /// Sends the inputs that have changed, runs the steps that they cause at the current time, and returns that time.
    pub(super) fn send_inputs(&mut self) -> Result<Time> {
        let now = self.start_simulation()?.now();
        let (simulation, state) = (self.simulation.as_mut().expect("it has been built"), &mut self.state);
        for (index, Variable { name, role, .. }) in self.manifest.variables.iter().enumerate() {
            let (Some(value), sent) = (state.assigned[index], state.current[index]) else { continue };
            match *role {
                Role::InputValue(_) if f64::from_bits(value).is_nan() => {
                    return Err(format!("`{name}` must be a number, not NaN"));
                }
                Role::InputValue(port) if sent != Some(value) => {
                    simulation.inject_any(now, port, &f64::from_bits(value)).map_err(describe_error)?;
                }
                Role::InputCount(port) => {
                    let (sent, max) = (sent.unwrap_or(0), sent.unwrap_or(0) + MAX_JOBS_PER_INCREMENT);
                    if !(sent..=max).contains(&value) {
                        return Err(format!(
                            "`{name}` must be from {sent} to {max}, not {}",
                            value.cast_signed()
                        ));
                    }
                    for serial in sent..value {
                        // No component has this index.
                        let job =
                            Job::new(JobId { generator: u64::from(u32::MAX) - index as u64, serial }, now);
                        simulation.inject_any(now, port, &job).map_err(describe_error)?;
                    }
                }
                _ => continue,
            }
            (state.current[index], state.published[index]) = (Some(value), Some(value));
        }
        self.run_until(now, false)
    }

    /// Runs to `end`, or with `pauses` to the first output, and returns the time at which the run has returned.
    pub(super) fn run_until(&mut self, end: Time, pauses: bool) -> Result<Time> {
        let simulation = self.simulation.as_mut().expect("it has been built");
        let (variables, references) = (&self.manifest.variables[..], &self.output_references);
        let mut recorder = OutputRecorder { variables, references, values: &mut self.state.current, pauses };
        let reason = simulation.run_until_with(end, &mut recorder).map_err(describe_error)?;
        self.state.is_stopped = reason == StopReason::StoppedByModel;
        Ok(simulation.now())
    }
}

struct OutputRecorder<'a> {
    variables: &'a [Variable],
    references: &'a HashMap<PortId, Vec<usize>>,
    values: &'a mut [Option<u64>],
    pauses: bool,
}

impl Observer for OutputRecorder<'_> {
    fn observe(&mut self, step: &Step<'_>) -> ControlFlow<()> {
        for output in step.outputs() {
            for &reference in self.references.get(&output.port).into_iter().flatten() {
                self.values[reference] = match self.variables[reference].role {
                    Role::OutputValue(_) => {
                        output.message.downcast_ref::<f64>().map(|number| number.to_bits())
                    }
                    _ => Some(self.values[reference].unwrap_or(0) + 1),
                };
            }
        }
        if self.pauses && step.outputs().len() > 0 {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    }

    fn needs_only_outputs(&self) -> bool {
        true
    }
}
