//! The validated settings of an `fmu` block, from which it creates its instance.

use std::path::PathBuf;
use std::sync::Arc;

use imminent_config::values::Period;
use imminent_continuous::integrator::Scheme;
use imminent_core::checkpoint::FixedParameters;

use super::ports::PortTable;
use crate::description::{Capabilities, Causality, FmiInterface, ValueType, Variable};
use crate::extraction::ExtractedFmu;
use crate::native::Instance;
use crate::time_scale::TimeScale;

pub struct Configuration {
    pub path: PathBuf,
    pub fmu: Arc<ExtractedFmu>,
    pub interface: FmiInterface,
    pub capabilities: Capabilities,
    pub step: Period,
    pub tolerance: Option<f64>,
    pub scheme: Scheme,
    pub time_scale: TimeScale,
    pub start_values: Vec<StartValue>,
    pub inputs: PortTable,
    pub outputs: PortTable,
}

/// Values that have the type and the length of their variable.
pub struct StartValue {
    pub variable: Variable,
    pub values: Values,
}

#[derive(Clone, serde::Serialize)]
#[serde(untagged)]
pub enum Values {
    Numbers(Vec<f64>),
    String(String),
}

impl Configuration {
    /// Creates an instance called `name`, and initializes it at `fmu_time` with these values of its input ports.
    pub fn start_instance(
        &self,
        name: &str,
        fmu_time: f64,
        inputs: &[(usize, f64)],
    ) -> Result<Instance, String> {
        let instance = Instance::create(&self.fmu, self.interface, name)?;
        let set_start_values = |causalities: &[Causality]| {
            let mut selected =
                self.start_values.iter().filter(|it| causalities.contains(&it.variable.causality));
            selected.try_for_each(|StartValue { variable, values }| match (variable.value_type, values) {
                (ValueType::Number(kind), Values::Numbers(numbers)) => {
                    instance.set_numbers(kind, variable.reference, numbers)
                }
                (_, Values::String(text)) => instance.set_string(variable.reference, text),
                _ => unreachable!("the builder has checked the type"),
            })
        };
        if self.start_values.iter().any(|it| it.variable.causality == Causality::StructuralParameter) {
            instance.configure(|| set_start_values(&[Causality::StructuralParameter]))?;
        }
        set_start_values(&[Causality::Output, Causality::Other])?;
        instance.initialize(fmu_time, self.tolerance, || {
            set_start_values(&[Causality::Input])?;
            self.inputs.write_values(&instance, inputs)
        })?;
        Ok(instance)
    }

    /// Returns `step` in the FMU's time.
    pub fn get_step_size(&self) -> f64 {
        // A multiple keeps the fraction of a tick that one period would lose, unless it is out of range.
        const COUNT: u64 = 1_000_000;
        let multiple =
            Some(self.step.multiply_rounded(COUNT)).filter(|&time| time <= imminent_core::Time::MAX);
        let units = multiple.map_or(self.step.rounded().as_f64(), |time| time.as_f64() / COUNT as f64);
        units * self.time_scale.unit
    }

    /// The FMU's saved state has its parameters, so none of them can change.
    pub fn list_fixed_parameters(&self, parameters: &mut FixedParameters) {
        parameters.add("file", &format!("checksum {:08x}", self.fmu.digest));
        parameters.add("interface", self.interface.get_name());
        parameters.add("step", &self.step);
        parameters.add("tolerance", &self.tolerance);
        parameters.add("method", &self.scheme);
        parameters.add("start_time", &self.time_scale.start);
        parameters.add("time_unit", &self.time_scale.unit);
        parameters.add("outputs", &*self.outputs.names);
        for StartValue { variable, values } in &self.start_values {
            parameters.add(&format!("parameters.{}", variable.name), values);
        }
    }
}
