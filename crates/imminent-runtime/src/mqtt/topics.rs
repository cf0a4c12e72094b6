//! Binds the top model's ports to topics.

use std::collections::HashMap;
use std::ops::ControlFlow;

use imminent_core::dynamic::{AnyMessage, Interface, PortId, PortList};
use imminent_core::observe::{Observer, Step};
use imminent_core::{Simulation, Time};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::mqtt::broker::Broker;
use crate::mqtt::connection::{Connection, ConnectionEvent, DeliveryGuarantee};
use crate::mqtt::topic::{encode_topic_level, sanitize_text, validate_topic};
use crate::realtime::{ControlHandle, Error, MAX_INPUT_SIZE, RealTime, SendError};

/// The bindings between topics and the top model's input and output ports.
#[derive(Clone, Debug)]
pub struct Routes {
    interface: Interface,
    inputs: HashMap<Vec<u8>, Vec<PortId>>,
    outputs: HashMap<PortId, Vec<String>>,
}

impl Routes {
    /// Creates an empty set of bindings for the ports of `simulation`.
    pub fn new(simulation: &Simulation) -> Routes {
        Routes { interface: simulation.interface().clone(), inputs: HashMap::new(), outputs: HashMap::new() }
    }

    /// Binds the input `port` to `topic`. If `port` is `None`, it binds every input to `topic/PORT`.
    ///
    /// # Errors
    ///
    /// Returns [`Error::Setup`] if the model has no such port, or if the topic is empty, too long, a wildcard or a
    /// shared subscription.
    pub fn subscribe(&mut self, port: Option<&str>, topic: &str) -> Result<&mut Routes, Error> {
        for (port, topic) in resolve_bindings(&self.interface.inputs, "input", port, topic)? {
            push_unique(self.inputs.entry(topic.into()).or_default(), port);
        }
        Ok(self)
    }

    /// Binds the output `port` to `topic`. If `port` is `None`, it binds every output to `topic/PORT`.
    ///
    /// # Errors
    ///
    /// Returns [`Error::Setup`] if the model has no such port, or if the topic is empty, too long, a wildcard or a
    /// shared subscription.
    pub fn publish(&mut self, port: Option<&str>, topic: &str) -> Result<&mut Routes, Error> {
        for (port, topic) in resolve_bindings(&self.interface.outputs, "output", port, topic)? {
            push_unique(self.outputs.entry(port).or_default(), topic);
        }
        Ok(self)
    }

    /// Returns whether there is no binding.
    pub fn is_empty(&self) -> bool {
        self.inputs.is_empty() && self.outputs.is_empty()
    }
}

fn push_unique<T: PartialEq>(items: &mut Vec<T>, item: T) {
    if !items.contains(&item) {
        items.push(item);
    }
}

fn resolve_bindings(
    ports: &PortList,
    direction: &str,
    port: Option<&str>,
    topic: &str,
) -> Result<Vec<(PortId, String)>, Error> {
    let get_port_topic =
        |port| format!("{}/{}", topic.trim_end_matches('/'), encode_topic_level(&ports.label(port)));
    match port.map(|name| (name, ports.find(name))) {
        _ if ports.ids().next().is_none() => {
            Err(Error::Setup(format!("the model has no {direction}s of its own")))
        }
        None => ports.ids().map(|port| Ok((port, validate_topic(get_port_topic(port))?))).collect(),
        Some((_, Some(port))) => Ok(vec![(port, validate_topic(topic.into())?)]),
        Some((name, None)) => {
            let port_names = Vec::from_iter(ports.ids().take(12).map(|port| ports.label(port))).join("`, `");
            Err(Error::Setup(format!("there is no {direction} `{name}`; the model has `{port_names}`")))
        }
    }
}

/// The JSON payload of an output. Inputs may have this form too, so that one model can feed another.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Envelope<Port, Value> {
    time: Time,
    port: Port,
    value: Value,
}

/// Connects the top model's ports to topics. It delivers inputs from a background thread, and publishes outputs as an
/// observer of the run.
///
/// The run fails if it may have lost input, unless [`Broker::allow_input_loss`] was called. A publisher that uses
/// QoS 0 or 1 gets only the guarantee of that level.
///
/// ```no_run
/// # use imminent_core::prelude::*;
/// # use imminent_runtime::mqtt::{Broker, Routes, Topics};
/// # use imminent_runtime::realtime::{RealTime, Speed};
/// # let mut simulation = Simulation::new(Coupled::new())?;
/// let mut routes = Routes::new(&simulation);
/// routes.subscribe(Some("level"), "plant/tank/level")?.publish(None, "plant/controller")?;
///
/// let mut real_time = RealTime::new(Speed::ONE);
/// let mut topics = Topics::open(&Broker::new("mqtts://broker.example")?, routes, &real_time, &simulation)?;
/// real_time.run_with(&mut simulation, Time::whole(60), &mut topics)?;
/// println!("{} published", topics.finish()?.published);
/// # Ok::<(), imminent_runtime::realtime::Error>(())
/// ```
pub struct Topics {
    connection: Connection,
    outputs: HashMap<PortId, Vec<String>>,
    control: ControlHandle,
    published_count: u64,
    error_message: Option<String>,
}

/// Statistics of [`Topics`]. The report of the run has the input counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct TopicsReport {
    /// The number of outputs that the broker acknowledged.
    pub published: u64,
    /// The number of reconnections.
    pub reconnections: u64,
}

impl Topics {
    /// Connects and subscribes. `simulation` must be the one that `real_time` runs.
    ///
    /// # Errors
    ///
    /// Returns [`Error::Setup`] if the settings of `broker` are invalid, and [`Error::Link`] if the broker is
    /// unreachable, lacks QoS 2, or rejects the connection or a subscription.
    pub fn open(
        broker: &Broker,
        routes: Routes,
        real_time: &RealTime,
        simulation: &Simulation,
    ) -> Result<Topics, Error> {
        let Routes { inputs, outputs, .. } = routes;
        let topics = inputs.keys().map(|topic| String::from_utf8_lossy(topic).into()).collect();
        let (input, control) =
            ((!inputs.is_empty()).then(|| real_time.input(simulation)), real_time.remote());
        let settings = broker.clone();
        let deliver_message = move |topic: &[u8], payload: &[u8]| {
            let describe_topic = || sanitize_text(&String::from_utf8_lossy(topic));
            let Some((ports, input)) = inputs.get(topic).zip(input.as_ref()) else {
                return settings.check_input_loss(|| {
                    format!(
                        "the broker delivered a message on `{}`, which is bound to no input",
                        describe_topic()
                    )
                });
            };
            // The run counts malformed and oversized messages, which are not an error.
            ports.iter().try_for_each(|&port| match input.offer_text(port, extract_value(payload)) {
                Err(SendError::QueueFull) => settings.check_input_loss(|| {
                    format!("messages on `{}` arrive faster than the model processes them", describe_topic())
                }),
                _ => Ok(()),
            })
        };
        let connection = Connection::open(broker, DeliveryGuarantee::Broker, topics, move |event| {
            let result = match event {
                ConnectionEvent::Message { topic, payload } => deliver_message(topic, payload),
                ConnectionEvent::Failed(message) => Err(message.into()),
            };
            result.unwrap_or_else(|message| control.fail(Error::Link(message)));
        })?;
        Ok(Topics {
            connection,
            outputs,
            control: real_time.remote(),
            published_count: 0,
            error_message: None,
        })
    }

    /// Waits until the broker has acknowledged every output and completed a round trip, and then disconnects.
    ///
    /// # Errors
    ///
    /// Returns [`Error::Link`] if an output was rejected or the connection has failed.
    pub fn finish(self) -> Result<TopicsReport, Error> {
        self.error_message
            .map_or_else(|| self.connection.drain(), |error_message| Err(Error::Link(error_message)))?;
        Ok(TopicsReport {
            published: self.published_count,
            reconnections: self.connection.get_reconnection_count(),
        })
    }

    fn publish(&mut self, step: &Step<'_>) -> Result<(), Error> {
        for output in step.outputs() {
            for topic in self.outputs.get(&output.port).into_iter().flatten() {
                let port = step.interface().outputs.label(output.port);
                self.connection.publish(topic, encode_payload(step.time(), &port, output.message))?;
                self.published_count += 1;
            }
        }
        Ok(())
    }
}

/// A value that JSON cannot represent, such as infinity, is sent as its `Debug` text.
fn encode_payload(time: Time, port: &str, value: &dyn AnyMessage) -> Vec<u8> {
    let is_finite = value.non_finite().is_none();
    serde_json::to_vec(&Envelope { time, port, value }).ok().filter(|_| is_finite).unwrap_or_else(|| {
        serde_json::to_vec(&Envelope { time, port, value: format!("{value:?}") })
            .expect("a string is always serializable")
    })
}

fn extract_value(payload: &[u8]) -> &[u8] {
    let envelope = (payload.len() <= MAX_INPUT_SIZE && payload.starts_with(b"{"))
        .then(|| serde_json::from_slice::<Envelope<String, &RawValue>>(payload));
    envelope.and_then(Result::ok).map_or(payload, |envelope| envelope.value.get().as_bytes())
}

impl Observer for Topics {
    fn observe(&mut self, step: &Step<'_>) -> ControlFlow<()> {
        if self.error_message.is_none()
            && let Err(error) = self.publish(step)
        {
            self.error_message = Some(error.to_string());
            self.control.fail(error);
        }
        ControlFlow::Continue(())
    }

    fn needs_only_outputs(&self) -> bool {
        true
    }
}
