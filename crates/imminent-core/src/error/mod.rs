//! The errors of building and running a model.

mod checkpoint_error;
mod model_error;

use std::fmt;

use serde::{Deserialize, Serialize};

pub use checkpoint_error::CheckpointError;
pub(crate) use model_error::catch_model_error;
pub use model_error::{ModelError, fail, fail_with, is_inside_model};

use crate::time::Time;

/// Why a simulation could not be built, or could not continue.
#[derive(Clone, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages explain the fields")]
pub enum Error {
    /// The model's structure is invalid. Every error is listed.
    #[error("{}", join_lines(.0))]
    Structure(Vec<StructureError>),

    /// A component called [`fail!`](crate::fail) or panicked.
    #[error("`{component}` failed in {function} at time {time}: {cause}")]
    Model { component: String, function: ModelFunction, time: Time, cause: ModelError },

    /// Some components activate each other, or themselves, without letting time advance. This is Zeno behavior.
    #[error("time cannot advance past {time}: there is a zero-time loop through {}", format_names(.components))]
    ZeroTimeLoop { time: Time, components: Vec<String> },

    /// One step sent or delivered more messages than the [`Limits`](crate::Limits) allow.
    #[error("one step at time {time} has more than {limit} messages; the most come from {}", format_names(.senders))]
    TooManyMessages { time: Time, limit: usize, senders: Vec<String> },

    /// The number of messages in transit grew exponentially with time, beyond what the [`Limits`](crate::Limits) allow.
    #[error(
        "at time {time} more than {limit} messages are in transit, and their number grows exponentially; the most come \
         from {}. Look for a loop of couplings that duplicates each message",
        format_names(.senders)
    )]
    MessageGrowth { time: Time, limit: usize, senders: Vec<String> },

    /// The next event lies past [`Time::MAX`].
    #[error(
        "after time {time}, the next event of `{component}` lies past the last time that a run can reach, {}; \
         set an end time or use a larger unit",
        Time::MAX
    )]
    OutOfRange { component: String, time: Time },

    /// A component's output followed an input sooner than its `lookahead` declares, and a parallel run relied on that.
    #[error("`{component}` violated its `lookahead` with its output at time {time}")]
    LookaheadViolation { component: String, time: Time },

    /// The model cannot be partitioned as requested, or its partitions cannot communicate.
    #[error("{0}")]
    Partition(String),

    /// Input was injected at an invalid time or port. The simulation can continue.
    #[error("{0}")]
    Input(String),
    /// A checkpoint could not be saved or restored.
    #[error(transparent)]
    Checkpoint(#[from] CheckpointError),
}

/// It equals the `Display` output, since `main` and `unwrap` print `Debug`.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// One error in a model's structure.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StructureError {
    /// The path of the coupled model that contains the error. It is empty for the top model.
    pub path: String,
    /// The description of the error.
    pub message: String,
    /// The paths of the source and the target of the invalid coupling, if both exist.
    pub coupling: Option<[String; 2]>,
    /// Its file and line, if the model comes from a file.
    pub source_location: Option<String>,
}

impl StructureError {
    pub(crate) fn new(path: String, message: String) -> StructureError {
        StructureError { path, message, coupling: None, source_location: None }
    }

    pub(crate) fn with_coupling(self, ends: [String; 2]) -> StructureError {
        StructureError { coupling: Some(ends), ..self }
    }
}

impl fmt::Display for StructureError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.source_location.iter().try_for_each(|location| write!(f, "{location}: "))?;
        match self.path.as_str() {
            "" => write!(f, "in the top model: {}", self.message),
            path => write!(f, "in `{path}`: {}", self.message),
        }
    }
}

/// The function of a model that was running when it failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each is the function of that name")]
pub enum ModelFunction {
    Initialize,
    TimeAdvance,
    Output,
    Internal,
    External,
    Confluent,
    Results,
    /// The function of a coupling, or the cloning of a delayed message, after the component sent that message.
    Coupling,
    ChangeStructure,
    /// The select function of a coupled model that contains the component.
    Select,
}

impl fmt::Display for ModelFunction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            ModelFunction::Initialize => "`initialize`",
            ModelFunction::TimeAdvance => "`time_advance`",
            ModelFunction::Output => "`output`",
            ModelFunction::Internal => "`internal`",
            ModelFunction::External => "`external`",
            ModelFunction::Confluent => "`confluent`",
            ModelFunction::Results => "`results`",
            ModelFunction::ChangeStructure => "`change_structure`",
            ModelFunction::Select => "the `select` of a model that contains it",
            ModelFunction::Coupling => "a coupling from its output",
        })
    }
}

fn join_lines(errors: &[StructureError]) -> String {
    errors.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n")
}

/// Returns the first few names in backticks, and the number of the others.
pub(crate) fn format_names(all: &[String]) -> String {
    const MAX_SHOWN: usize = 12;
    let shown = all.iter().take(MAX_SHOWN).map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ");
    if all.len() > MAX_SHOWN { format!("{shown} and {} more", all.len() - MAX_SHOWN) } else { shown }
}
