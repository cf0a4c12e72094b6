//! The fingerprint that the processes of a distributed run compare, to verify that they run the same model.

use std::fmt::{self, Display};
use std::sync::Arc;

use imminent_config::factory::Scenario;
use imminent_config::input::Events;

use crate::cli::{ModelOptions, model_files};

/// The processes that compare a fingerprint.
pub enum Peers<'a> {
    /// The MPI ranks of a run or a sweep. They need equal arguments and files, and rank 0 broadcasts the inputs.
    Ranks,
    /// MQTT nodes. Their arguments differ, so they compare the parameters and inputs of their scenarios.
    Nodes(&'a Scenario),
}

/// What determines a run but may not appear in its initial state. Peers hash its `Display` text.
pub struct Fingerprint {
    text: String,
    inputs: Option<Arc<Events>>,
}

/// Reads the model's files again, and returns the fingerprint of this process.
pub fn compute_fingerprint(model: &ModelOptions, peers: Peers<'_>) -> Fingerprint {
    let source = model_files::read_all(model.file.as_ref());
    match peers {
        Peers::Ranks => {
            // The path of the model file may differ between ranks.
            let mut arguments = Vec::from_iter(std::env::args_os().skip(1));
            arguments.retain(|argument| model.file.as_ref().is_none_or(|file| file != argument));
            Fingerprint { text: format!("{arguments:?}{source}"), inputs: None }
        }
        Peers::Nodes(Scenario { parameters, inputs, .. }) => {
            // Line endings, indentation and comment lines may differ between nodes.
            let code =
                source.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
            let code = Vec::from_iter(code).join("\n");
            Fingerprint { text: format!("{code}{parameters:?}"), inputs: inputs.clone() }
        }
    }
}

impl Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)?;
        self.inputs.iter().flat_map(|events| events.iter()).try_for_each(|(time, port, message)| {
            let mut json = serde_json::to_value(message).unwrap_or_default();
            json.sort_all_objects();
            write!(f, " {time} {port:?} {json}")
        })
    }
}
