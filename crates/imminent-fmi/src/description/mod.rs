//! The content of `modelDescription.xml`, in one form for FMI 2.0 and 3.0.

mod parse;

pub use parse::parse_description;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    Fmi2,
    Fmi3,
}

/// The interface through which an FMU is run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FmiInterface {
    /// The FMU has its own solver, and is advanced in communication steps.
    CoSimulation,
    /// The FMU provides derivatives and event indicators, and the block integrates them.
    ModelExchange,
}

impl FmiInterface {
    /// Each interface with its name in a model file.
    pub const NAMES: [(&str, FmiInterface); 2] =
        [("co_simulation", FmiInterface::CoSimulation), ("model_exchange", FmiInterface::ModelExchange)];

    /// Returns the name in a model file.
    pub fn get_name(self) -> &'static str {
        FmiInterface::NAMES[self as usize].0
    }
}

#[derive(Debug)]
pub struct ModelDescription {
    pub version: Version,
    /// The `guid` of FMI 2.0, or the `instantiationToken` of FMI 3.0.
    pub token: String,
    /// Indexed by [`FmiInterface`].
    pub interfaces: [Option<Capabilities>; 2],
    pub log_categories: Vec<String>,
    pub experiment: Experiment,
    pub variables: Vec<Variable>,
    /// For each derivative, the positions of the states that it depends on, or `None` if it may depend on all.
    pub derivatives: Vec<Option<Vec<usize>>>,
    /// The number of event indicators. An FMU of FMI 3.0 reports it at run time instead.
    pub indicator_count: usize,
}

/// The attributes of one interface.
#[derive(Clone, Debug)]
pub struct Capabilities {
    /// The file stem of the library.
    pub identifier: String,
    pub is_once_per_process: bool,
    pub can_serialize_state: bool,
    pub has_variable_step: bool,
    pub fixed_internal_step: Option<f64>,
}

/// The `DefaultExperiment`.
#[derive(Debug)]
pub struct Experiment {
    pub start_time: Option<f64>,
    pub stop_time: Option<f64>,
    pub step_size: Option<f64>,
    pub tolerance: Option<f64>,
}

#[derive(Clone, Debug)]
pub struct Variable {
    pub name: String,
    pub aliases: Vec<String>,
    pub reference: u32,
    pub value_type: ValueType,
    pub causality: Causality,
    pub is_continuous: bool,
    /// Whether it has a start value that an importer can replace.
    pub is_settable: bool,
    /// Whether it has a value only when a clock ticks.
    pub is_clocked: bool,
    /// The start value, if it is an unsigned integer and can therefore be the size of an array.
    pub start_size: Option<u64>,
    /// The state whose derivative this is: its one-based index in FMI 2.0, and its value reference in FMI 3.0.
    pub derivative_of: Option<u32>,
    /// It is empty for a scalar.
    pub dimensions: Vec<Dimension>,
}

#[derive(Clone, Copy, Debug)]
pub enum Dimension {
    Fixed(u64),
    /// The value of the variable with this value reference.
    Variable(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Causality {
    Input,
    Output,
    StructuralParameter,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueType {
    Number(NumberType),
    String,
    Binary,
    Clock,
}

/// The types that are converted to and from `f64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NumberType {
    Float32,
    Float64,
    Int8,
    UInt8,
    Int16,
    UInt16,
    Int32,
    UInt32,
    Int64,
    UInt64,
    Boolean,
}

impl NumberType {
    /// Each type with its name in FMI 3.0, in order of declaration.
    pub const NAMES: [(&str, NumberType); 11] = [
        ("Float32", NumberType::Float32),
        ("Float64", NumberType::Float64),
        ("Int8", NumberType::Int8),
        ("UInt8", NumberType::UInt8),
        ("Int16", NumberType::Int16),
        ("UInt16", NumberType::UInt16),
        ("Int32", NumberType::Int32),
        ("UInt32", NumberType::UInt32),
        ("Int64", NumberType::Int64),
        ("UInt64", NumberType::UInt64),
        ("Boolean", NumberType::Boolean),
    ];

    /// Fails if this is an integer type that cannot hold `value` exactly.
    pub fn validate(self, value: f64) -> Result<(), String> {
        let (min, max): (i128, i128) = match self {
            NumberType::Float32 | NumberType::Float64 | NumberType::Boolean => return Ok(()),
            NumberType::Int8 => (i8::MIN.into(), i8::MAX.into()),
            NumberType::UInt8 => (0, u8::MAX.into()),
            NumberType::Int16 => (i16::MIN.into(), i16::MAX.into()),
            NumberType::UInt16 => (0, u16::MAX.into()),
            NumberType::Int32 => (i32::MIN.into(), i32::MAX.into()),
            NumberType::UInt32 => (0, u32::MAX.into()),
            NumberType::Int64 => (i64::MIN.into(), i64::MAX.into()),
            NumberType::UInt64 => (0, u64::MAX.into()),
        };
        if value.fract() == 0.0 && (min..=max).contains(&(value as i128)) {
            Ok(())
        } else {
            Err(format!("it must be an integer from {min} to {max}, not {value}"))
        }
    }
}

impl ModelDescription {
    pub fn find_variable(&self, name: &str) -> Option<&Variable> {
        self.variables.iter().find(|it| it.name == name || it.aliases.iter().any(|alias| alias == name))
    }
}
