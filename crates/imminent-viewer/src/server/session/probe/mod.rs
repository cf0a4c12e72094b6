//! Probes, which detect activity for breakpoints and plotted ports.

mod resolve;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use imminent_core::Time;
use imminent_core::dynamic::{AnyMessage, PortId, PortList};
use imminent_core::observe::{Component, Step};
use serde_json::{Value, json};

use crate::chart::{is_numeric, to_number};
use crate::diagram::format_message_type;
use crate::server::target::Target;

/// Output ports that must count as coupled, each with a range of component indices.
pub(super) type ObservedOutputs = Vec<(Range<usize>, PortId)>;

/// Detects the activity of one target. It is valid for every run of the model for which it was resolved.
#[derive(Clone)]
pub(super) struct Probe {
    pub target: Target,
    /// The uncoupled ports that it reads. A model may send on those only if they count as coupled.
    pub uncoupled_outputs: ObservedOutputs,
    source: Arc<Source>,
    /// The messages that have yet to reach the target through a delay, by arrival time. `None` is not a number.
    in_flight: BTreeMap<Time, Vec<Option<f64>>>,
}

/// The kernel's model is flat, so a port of a coupled model is observed at ports of atomic components.
enum Source {
    Transitions(Components),
    Senders(Vec<Endpoint>),
    Receivers {
        endpoints: Vec<Endpoint>,
        /// The coupled model of the target. What its own components send has not passed through the target.
        enclosing: Option<Components>,
    },
    RootOutput(Ports),
}

enum Components {
    Indices(Range<usize>),
    /// The components at or below a path, which may end in `[*]`. With dynamic structure they have no index range.
    Subtree(String),
}

#[derive(Clone, Copy)]
struct Ports {
    first: PortId,
    is_whole_array: bool,
}

struct Endpoint {
    components: Components,
    ports: Ports,
    /// The total delay of the couplings between these ports and the target.
    delay: Time,
    /// Whether one of those couplings converts the messages.
    has_map: bool,
}

/// Returns the target and message type of port `id` in `ports`, which belong to the component at `path`.
pub(crate) fn describe_port(path: &str, ports: &PortList, id: PortId, is_input: bool) -> Value {
    let target = Target { path: path.into(), port: Some(ports.label(id).into()), is_input };
    let message_type = ports.message_type(id);
    json!({ "target": target, "type": format_message_type(message_type), "isNumber": is_numeric(message_type) })
}

impl Components {
    fn contains(&self, component: Component<'_>) -> bool {
        match self {
            Components::Indices(indices) => indices.contains(&component.index()),
            Components::Subtree(root) => match root.strip_suffix("*]") {
                Some(prefix) => component.path().starts_with(prefix),
                None => {
                    let path = component.path();
                    root.is_empty()
                        || path
                            .strip_prefix(root)
                            .is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
                }
            },
        }
    }
}

impl Ports {
    fn contains(self, port: PortId) -> bool {
        port == self.first || self.is_whole_array && port.position() == self.first.position()
    }
}

impl Endpoint {
    fn contains(&self, component: Component<'_>, port: PortId) -> bool {
        self.ports.contains(port) && self.components.contains(component)
    }

    fn read_value(&self, message: &dyn AnyMessage) -> Option<f64> {
        to_number(message).filter(|_| !self.has_map)
    }
}

impl Probe {
    /// Calls `visit` with the time and the number of each message that has reached the target by `step`. For a
    /// component, it calls `visit` once if there is a transition.
    pub fn observe(&mut self, step: &Step<'_>, mut visit: impl FnMut(Time, Option<f64>)) {
        let now = step.time();
        self.deliver_until(now, &mut visit);
        match &*self.source {
            Source::Transitions(components) => {
                if step.transitions().any(|transition| components.contains(transition.component())) {
                    visit(now, None);
                }
            }
            Source::Senders(endpoints) => {
                for sent in step.sent() {
                    for endpoint in endpoints.iter().filter(|it| it.contains(sent.sender, sent.port)) {
                        let value = endpoint.read_value(sent.message);
                        match endpoint.delay {
                            Time::ZERO => visit(now, value),
                            delay => self.in_flight.entry(now + delay).or_default().push(value),
                        }
                    }
                }
            }
            Source::Receivers { endpoints, enclosing } => {
                let is_internal =
                    |sender| enclosing.as_ref().zip(sender).is_some_and(|(model, it)| model.contains(it));
                for transition in step.transitions() {
                    for endpoint in
                        endpoints.iter().filter(|it| it.components.contains(transition.component()))
                    {
                        let inputs = transition
                            .inputs()
                            .filter(|it| endpoint.ports.contains(it.port) && !is_internal(it.sender));
                        inputs.for_each(|input| {
                            visit(now.saturating_sub(endpoint.delay), endpoint.read_value(input.message))
                        });
                    }
                }
            }
            Source::RootOutput(ports) => step
                .outputs()
                .filter(|it| ports.contains(it.port))
                .for_each(|it| visit(now, to_number(it.message))),
        }
    }

    /// Calls `visit` with each message in flight that reaches the target at or before `now`.
    pub fn deliver_until(&mut self, now: Time, mut visit: impl FnMut(Time, Option<f64>)) {
        while let Some(entry) = self.in_flight.first_entry().filter(|entry| *entry.key() <= now) {
            let (time, values) = entry.remove_entry();
            values.into_iter().for_each(|value| visit(time, value));
        }
    }

    /// Returns when the first message in flight reaches the target, or infinity.
    pub fn get_next_arrival(&self) -> Time {
        self.in_flight.first_key_value().map_or(Time::INFINITY, |(time, _)| *time)
    }

    /// Returns the longest time for which a message is in flight.
    pub fn get_max_delay(&self) -> Time {
        let Source::Senders(endpoints) = &*self.source else { return Time::ZERO };
        endpoints.iter().map(|endpoint| endpoint.delay).max().unwrap_or(Time::ZERO)
    }
}
