//! The viewer's diagram, and the state of a run as displayed in it.

use std::ops::Range;
use std::rc::Rc;

use imminent_config::factory::TypeNameLookup;
use imminent_core::dynamic::ModelTree;
use imminent_core::{Simulation, Time};
use serde_json::{Value, json};

use super::activity::Activity;
use super::component_index::find_children_range;
use super::event_log::MessageAnimation;
use super::probe::describe_port;
use crate::diagram::{Diagram, ExpansionState, Node, NodeKind, format_type_name};
use crate::server::target::{Target, split_path};
use crate::svg::{format_number, truncate_text};

/// The initial diagram uses the first of these node limits with which it fits in `LEGIBLE_SIZE`.
const INITIAL_NODE_LIMITS: [usize; 2] = [24, 12];
const LEGIBLE_SIZE: [i32; 2] = [1500, 900];
const MAX_ANIMATIONS: usize = 24;

pub(super) struct DiagramState {
    pub tree: Rc<ModelTree>,
    pub expansion: ExpansionState,
    pub drawing: Diagram,
    pub type_names: TypeNameLookup,
    /// For each node, the index ranges of its atomic components that no inner node shows.
    pub index_ranges: Vec<[Range<usize>; 2]>,
}

impl DiagramState {
    pub fn new(
        tree: Rc<ModelTree>,
        type_names: TypeNameLookup,
        expansion: Option<ExpansionState>,
        simulation: &Simulation,
    ) -> DiagramState {
        let expansion = expansion.unwrap_or_else(|| choose_initial_expansion(&tree));
        let drawing = Diagram::new_interactive(&tree, &expansion, &*type_names);
        let find_ranges = |node: &Node| {
            let Some(parent) = node.parent.map(|parent| &drawing.nodes[parent]) else { return [0..0, 0..0] };
            let Range { start, end } = node.children;
            let ranges = match parent.tree.find_child(split_path(&node.path).1) {
                Some(displayed) if node.kind == NodeKind::Expanded => [start..displayed, displayed + 1..end],
                _ => [start..end, end..end],
            };
            ranges.map(|it| {
                if it.is_empty() { 0..0 } else { find_children_range(simulation, &tree, &parent.path, it) }
            })
        };
        let index_ranges = drawing.nodes.iter().map(find_ranges).collect();
        DiagramState { tree, expansion, drawing, type_names, index_ranges }
    }

    /// Returns the type of the component at `path` as the user wrote it. A coupled model in Rust has none.
    pub fn find_type_name(&self, path: &str, tree: &ModelTree) -> Option<String> {
        (self.type_names)(path).or_else(|| Some(format_type_name(tree.type_name()?).into()))
    }

    /// Returns the SVG, and the component, port or pins that each node, pin and wire represents.
    pub fn to_json(&self) -> Value {
        let format_pattern = |node: &Node| match node.children.len() > 1 && node.kind != NodeKind::Expanded {
            true => format!("{}[*]", node.key),
            false => node.path.clone(),
        };
        let node = |node: &Node| json!({ "path": node.path, "pattern": format_pattern(node), "key": node.key, "array": node.array, "isExpanded": node.kind == NodeKind::Expanded });
        let pins = self.drawing.pins.iter().map(|pin| {
            let node = &self.drawing.nodes[pin.node];
            let ports = node.get_ports(pin.is_input);
            let port = match pin.is_whole_array {
                true => format!("{}[*]", ports.ports()[pin.port.position()].name),
                false => ports.label(pin.port).into(),
            };
            let mut description = describe_port(&node.path, ports, pin.port, pin.is_input);
            description["pattern"] =
                json!(Target { path: format_pattern(node), port: Some(port), is_input: pin.is_input });
            description
        });
        json!({
            "svg": self.drawing.render().to_element().into_string(),
            "nodes": self.drawing.nodes.iter().map(node).collect::<Value>(),
            "pins": pins.collect::<Value>(),
            "wires": self.drawing.wires.iter().map(|wire| json!([wire.from, wire.to])).collect::<Value>(),
            "hasOmittedWires": self.drawing.has_omitted_wires,
        })
    }

    /// Returns the activity of each node.
    pub fn measure_nodes(&self, simulation: &Simulation) -> Vec<Activity> {
        // A component that was added during the run counts for the innermost node that contains it.
        let mut dynamic = vec![Vec::new(); self.drawing.nodes.len()];
        for component in simulation.components().skip(simulation.static_component_count()) {
            dynamic[self.drawing.find_node(&component.path())].push(component);
        }
        let measure = |(ranges, dynamic): (&[Range<usize>; 2], Vec<_>)| {
            Activity::measure(
                ranges
                    .clone()
                    .into_iter()
                    .flatten()
                    .filter_map(|index| simulation.component(index))
                    .chain(dynamic),
            )
        };
        self.index_ranges.iter().zip(dynamic).map(measure).collect()
    }

    /// Returns each node's phase and time to its next event, and whether it is imminent or has a `changed` component.
    pub fn describe_nodes(
        &self,
        activities: &[Activity],
        [now, next]: [Time; 2],
        changed: &[String],
    ) -> Value {
        let changed: Vec<_> = changed.iter().map(|path| self.drawing.find_node(path)).collect();
        let describe = |(index, (node, activity)): (usize, (&Node, &Activity))| {
            let phase = match (node.kind, activity.count, activity.active_count) {
                (NodeKind::Atomic, 0, _) => "removed".into(),
                (NodeKind::Atomic, 1, _) => truncate_text(&activity.phase, 60),
                (.., 0) => "passive".into(),
                (.., active_count) => format!("{active_count} active"),
            };
            let imminent = activity.earliest.as_ref().filter(|(time, _)| *time == next).map(|(_, path)| path);
            json!({
                "phase": phase,
                "sigma": activity.earliest.as_ref().map_or("∞".into(), |(time, _)| format_short_time(time.saturating_sub(now))),
                "isImminent": imminent.is_some() && node.kind != NodeKind::Expanded,
                "hiddenImminent": imminent.filter(|_| node.kind == NodeKind::Expanded),
                "hasChanged": changed.contains(&index),
            })
        };
        self.drawing.nodes.iter().zip(activities).enumerate().map(describe).collect()
    }

    /// Returns the wires of each logged message, or its source pin if it is undelivered. Equal routes are merged.
    pub fn list_animations(&self, animations: &[MessageAnimation]) -> Value {
        let mut merged: Vec<(Vec<usize>, Option<usize>, &str, usize)> = Vec::new();
        for MessageAnimation { from: (sender, port), to, text } in animations {
            let from = (sender.as_str(), *port);
            let is_visible =
                to.is_none() && self.drawing.nodes[self.drawing.find_node(sender)].kind == NodeKind::Atomic;
            let pin = self.drawing.find_pins(from, false).first().copied();
            let pin = pin.filter(|&pin| is_visible && !self.drawing.pins[pin].is_hidden);
            let wires = to.as_ref().map_or(Vec::new(), |(receiver, port)| {
                self.drawing.find_route(from, (receiver, Some(*port)))
            });
            match merged.iter_mut().find(|other| (&other.0, other.1) == (&wires, pin)) {
                Some((.., count)) => *count += 1,
                None if pin.is_some() || !wires.is_empty() => merged.push((wires, pin, text, 1)),
                None => {}
            }
        }
        let animations = merged.into_iter().take(MAX_ANIMATIONS);
        animations.map(|(wires, pin, text, count)| json!({ "wires": wires, "pin": pin, "text": text, "count": count })).collect()
    }
}

fn choose_initial_expansion(tree: &Rc<ModelTree>) -> ExpansionState {
    let is_legible = |expansion: &ExpansionState| {
        let [width, height] = Diagram::new_interactive(tree, expansion, &|_| None).nodes[0].size;
        width <= LEGIBLE_SIZE[0] && height <= LEGIBLE_SIZE[1]
    };
    let mut candidates =
        INITIAL_NODE_LIMITS.iter().map(|&max_nodes| ExpansionState::with_node_limit(tree, max_nodes));
    candidates.find(is_legible).unwrap_or_default()
}

/// Formats `time` with at most four significant digits, or as an integer, so that it fits in a node.
fn format_short_time(time: Time) -> String {
    match time.as_f64() {
        units @ 1000.0..1e7 => format!("{units:.0}"),
        units @ (1e7.. | 1e-10..1e-3) => format!("{units:.1e}"),
        units => {
            format_number(format!("{units:.*e}", if units < 1.0 { 2 } else { 3 }).parse().unwrap_or(units))
        }
    }
}
