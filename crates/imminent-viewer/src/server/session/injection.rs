//! Input that the user injects.

use std::cell::Cell;
use std::collections::BTreeMap;

use imminent_config::input::parse_message;
use imminent_config::values::{Attribute, Job, JobId};
use imminent_core::Simulation;
use imminent_core::dynamic::{AnyMessage, MessageType, PortId, PortList, TestInput};

use super::event_log::format_message;
use super::request::Input;
use super::superdense_time::SuperdenseTime;

/// The generator in the identifier of an injected job. It is above those of components and of input tables.
const JOB_GENERATOR: u64 = 4_100_000_000;

type Messages = Vec<(PortId, Box<dyn AnyMessage>)>;

/// Messages that are delivered together in one step, and again in every replay.
pub(super) struct Injection {
    /// The step in which they are delivered.
    pub instant: Cell<SuperdenseTime>,
    pub messages: Messages,
    pub label: String,
    /// What the user entered, from which it is created again for a changed model.
    pub input: Input,
    /// The serial number in the identifier of its job, if it creates one.
    pub serial: u64,
}

impl Injection {
    /// Parses `input` for the ports of `simulation`.
    pub fn new(
        simulation: &Simulation,
        input: Input,
        instant: SuperdenseTime,
        serial: u64,
    ) -> Result<Injection, String> {
        let (messages, label) = match &input {
            Input::Test { test } => {
                let named = list_test_inputs(simulation).into_iter().filter(|it| it.name == *test);
                let messages: Messages = named.map(|it| (it.port, it.message)).collect();
                if messages.is_empty() {
                    return Err(format!("there is no test input `{test}`"));
                }
                (messages, test.clone())
            }
            Input::Typed { port, value } => {
                let inputs = &simulation.interface().inputs;
                let id = inputs.find(port).ok_or_else(|| format!("the model has no input `{port}`"))?;
                let message = match parse_attributes(value).filter(|_| takes_jobs(inputs, id)) {
                    Some(attributes) => {
                        let mut job = Job::new(JobId { generator: JOB_GENERATOR, serial }, instant.time);
                        for (name, value) in attributes {
                            job.set(Attribute::try_new(&name)?, value);
                        }
                        Box::new(job)
                    }
                    None => parse_message(inputs, id, value)?,
                };
                let label = format!("{port} ← {}", format_message(&*message));
                (vec![(id, message)], label)
            }
        };
        Ok(Injection { instant: instant.into(), messages, label, input, serial })
    }
}

/// Parses the attributes of a new job: nothing, or a JSON object of numbers.
fn parse_attributes(text: &str) -> Option<BTreeMap<String, f64>> {
    if text.trim().is_empty() { Some(BTreeMap::new()) } else { serde_json::from_str(text).ok() }
}

pub(super) fn takes_jobs(inputs: &PortList, port: PortId) -> bool {
    inputs.message_type(port) == Some(MessageType::of::<Job>())
}

/// Returns the model's test inputs, and those of its only component if the model merely wraps that component.
pub(super) fn list_test_inputs(simulation: &Simulation) -> Vec<TestInput> {
    let copy = |it: &TestInput| TestInput { name: it.name.clone(), message: (*it.message).boxed(), ..*it };
    let is_wrapped = |it: &imminent_core::observe::Component<'_>| {
        simulation.components().len() == 1 && it.interface().inputs == simulation.interface().inputs
    };
    let inner = simulation.component(0).filter(is_wrapped).into_iter().flat_map(|it| it.test_inputs());
    simulation.test_inputs().iter().map(copy).chain(inner).collect()
}

/// Returns a valid example value for `port`, or an empty string if none of the candidates parses.
pub(super) fn suggest_value(inputs: &PortList, port: PortId) -> String {
    let candidates = ["1", "true", "[0, 0]", r#"{"x": 0, "y": 0}"#, "null"];
    candidates
        .into_iter()
        .find(|candidate| parse_message(inputs, port, candidate).is_ok())
        .unwrap_or_default()
        .into()
}
