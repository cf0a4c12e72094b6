//! Describes one component for the side panel and for tooltips.

use imminent_core::observe::Component;
use serde_json::{Value, json};

use super::component_index::find_children;
use super::diagram_state::DiagramState;
use super::probe::describe_port;
use super::state_text::format_state;
use crate::diagram::join_path;
use crate::server::target::split_path;
use crate::svg::truncate_text;

const MAX_PORTS: usize = 48;

impl DiagramState {
    /// Describes the component at `path`, or returns `null` if there is none. `atomic` is its [`describe_atomic`].
    pub fn inspect(&self, path: &str, atomic: Option<Value>) -> Value {
        let Some((parent, children)) = find_children(&self.tree, path) else { return Value::Null };
        let ((prefix, name), tree) = (split_path(path), parent.child(children.start));
        let declaration = &parent.declarations()[parent.get_declaration_index(children.start)];
        let (mut ports, mut omitted_port_count) = (Vec::new(), 0);
        for (is_input, list) in [(true, &tree.interface().inputs), (false, &tree.interface().outputs)] {
            ports.extend(list.ids().take(MAX_PORTS).map(|id| describe_port(path, list, id, is_input)));
            omitted_port_count +=
                list.ports().iter().map(|port| port.size()).sum::<usize>().saturating_sub(MAX_PORTS);
        }
        let element = children.start - declaration.children.start;
        let get_neighbor = |element: Option<usize>| {
            Some(join_path(prefix, &parent.get_child_name(declaration.children.clone().nth(element?)?)))
        };
        json!({
            "path": path,
            "node": self.drawing.find_node(path),
            "type": self.find_type_name(path, &tree).unwrap_or("coupled model".into()),
            "array": (declaration.children.len() > 1 && name.ends_with(']')).then(|| json!({
                "path": join_path(prefix, &declaration.name),
                "count": declaration.children.len(),
                "previous": get_neighbor(element.checked_sub(1)),
                "next": get_neighbor(Some(element + 1)),
            })),
            "ports": ports,
            "omittedPortCount": omitted_port_count,
            "atomic": atomic,
        })
    }
}

/// Returns the phase, the event times and the state of `component`.
pub(super) fn describe_atomic(component: Component<'_>) -> Value {
    json!({
        "phase": truncate_text(&component.phase(), 200),
        "last": component.last_time().to_string(),
        "next": component.next_time().to_string(),
        "state": format_state(component),
    })
}
