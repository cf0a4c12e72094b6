//! The settings of an `fmu` block.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use imminent_config::diagnostics::BuildError;
use imminent_config::input::TimeUnit;
use imminent_config::values::Period;
use imminent_continuous::integrator::Scheme;

use super::Fmu;
use super::configuration::Values;
use super::validate::reject_file;
use crate::description::FmiInterface;
use crate::extraction::ExtractedFmu;

/// The settings of an [`Fmu`], from [`Fmu::open`].
#[derive(Clone)]
#[must_use]
pub struct FmuBuilder {
    pub(super) path: PathBuf,
    pub(super) fmu: Arc<ExtractedFmu>,
    pub(super) interface: Option<FmiInterface>,
    pub(super) step: Option<Period>,
    pub(super) tolerance: Option<f64>,
    pub(super) scheme: Option<Scheme>,
    pub(super) start_time: Option<f64>,
    pub(super) time_unit: Option<TimeUnit>,
    pub(super) parameters: BTreeMap<String, Values>,
    pub(super) outputs: Vec<String>,
}

impl Fmu {
    /// Extracts the FMU at `path`, and returns the default settings of its block. It runs none of the FMU's code.
    ///
    /// # Errors
    /// Fails if the file is unreadable or corrupt, exceeds a limit, or has an entry with a path outside the archive.
    pub fn open(path: impl AsRef<Path>) -> Result<FmuBuilder, BuildError> {
        let path = path.as_ref();
        Ok(FmuBuilder {
            fmu: crate::cache::open_fmu(path).map_err(|message| reject_file(path, &message))?,
            path: path.into(),
            interface: None,
            step: None,
            tolerance: None,
            scheme: None,
            start_time: None,
            time_unit: None,
            parameters: BTreeMap::new(),
            outputs: Vec::new(),
        })
    }
}

impl FmuBuilder {
    /// Selects the interface. The default is co-simulation, if the FMU supports it.
    pub fn interface(self, interface: FmiInterface) -> FmuBuilder {
        FmuBuilder { interface: Some(interface), ..self }
    }

    /// Sets the period of the outputs, which is also the longest step. The default comes from the FMU.
    pub fn step(self, step: impl Into<Period>) -> FmuBuilder {
        FmuBuilder { step: Some(step.into()), ..self }
    }

    /// Sets the relative tolerance of the solver. The default comes from the FMU.
    pub fn tolerance(self, tolerance: f64) -> FmuBuilder {
        FmuBuilder { tolerance: Some(tolerance), ..self }
    }

    /// Selects the integration method for model exchange. The default is [`Scheme::Auto`].
    pub fn method(self, scheme: Scheme) -> FmuBuilder {
        FmuBuilder { scheme: Some(scheme), ..self }
    }

    /// Sets the FMU's time at model time 0. The default comes from the FMU.
    pub fn start_time(self, start_time: f64) -> FmuBuilder {
        FmuBuilder { start_time: Some(start_time), ..self }
    }

    /// Sets the unit of model time, which the FMU then gets in seconds. By default it gets model time unchanged.
    pub fn time_unit(self, unit: TimeUnit) -> FmuBuilder {
        FmuBuilder { time_unit: Some(unit), ..self }
    }

    /// Sets the start value of a numeric or Boolean variable, such as a parameter.
    pub fn parameter(self, name: &str, value: impl Into<f64>) -> FmuBuilder {
        self.array_parameter(name, [value.into()])
    }

    /// Sets the start values of an array, in row-major order.
    pub fn array_parameter(mut self, name: &str, values: impl Into<Vec<f64>>) -> FmuBuilder {
        self.parameters.insert(name.into(), Values::Numbers(values.into()));
        self
    }

    /// Sets the start value of a string variable.
    pub fn string_parameter(mut self, name: &str, value: &str) -> FmuBuilder {
        self.parameters.insert(name.into(), Values::String(value.into()));
        self
    }

    /// Gives an output port to a variable that the FMU does not declare as an output.
    pub fn output(mut self, name: &str) -> FmuBuilder {
        self.outputs.push(name.into());
        self
    }
}
