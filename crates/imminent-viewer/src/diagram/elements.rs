//! The elements of a diagram.

use std::ops::Range;
use std::rc::Rc;

use imminent_core::Time;
use imminent_core::dynamic::{Elements, MessageType, ModelTree, PortId, PortList};

use crate::svg::truncate_text;

/// A rectangle that represents a component or an array of components.
pub struct Node {
    /// The path of the displayed component. It is empty for the root.
    pub path: String,
    /// The argument for [`ExpansionState::toggle`](crate::diagram::ExpansionState::toggle).
    pub key: String,
    /// The argument for [`ExpansionState::toggle_array`](crate::diagram::ExpansionState::toggle_array), if the array is expandable.
    pub array: Option<String>,
    /// How the component is displayed.
    pub kind: NodeKind,
    /// The index of the enclosing node, or `None` for the root.
    pub parent: Option<usize>,
    /// The indices of the parent model's children that this node represents.
    pub children: Range<usize>,
    /// The structure of the displayed component.
    pub tree: Rc<ModelTree>,
    /// The top left corner, in diagram coordinates.
    pub position: [i32; 2],
    /// The width and height in pixels.
    pub size: [i32; 2],
    /// The indices of the input pins, followed by those of the output pins.
    pub pins: Range<usize>,
    pub(crate) title: String,
    /// The name of the type in a model file.
    pub(crate) type_name: Option<String>,
    /// The number of pins that are hidden unless the node shows all its ports.
    pub(crate) optional_pin_count: usize,
    /// The indices of the nested nodes, in child order.
    pub(crate) inner: Vec<usize>,
    /// The indices of the wires inside this node.
    pub(crate) wires: Range<usize>,
}

/// How a [`Node`] is displayed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeKind {
    /// An atomic model.
    Atomic,
    /// A coupled model whose children are hidden.
    Collapsed,
    /// A coupled model whose children are visible.
    Expanded,
    /// A placeholder for the children that exceed the display limit.
    Overflow,
}

/// A port of a node, or a collapsed port array.
pub struct Pin {
    /// The index of the node.
    pub node: usize,
    /// Whether the port is an input. Inputs are on the left.
    pub is_input: bool,
    /// The first port that this pin represents.
    pub port: PortId,
    /// Whether it represents all elements of a port array.
    pub is_whole_array: bool,
    /// Whether the pin is not drawn, because it is one of many uncoupled ones.
    pub is_hidden: bool,
    /// The offset from the top of the node.
    pub(crate) y: i32,
    pub(crate) label: String,
}

/// The line that represents all couplings between two pins.
pub struct Wire {
    /// The index of the source pin.
    pub from: usize,
    /// The index of the target pin.
    pub to: usize,
    /// The vertices of the polyline, in diagram coordinates.
    pub points: Vec<[i32; 2]>,
    /// The minimum and maximum delay of the couplings.
    pub(crate) delays: [Time; 2],
}

impl Node {
    /// Returns the input or the output ports of the displayed component.
    pub fn get_ports(&self, is_input: bool) -> &PortList {
        if is_input { &self.tree.interface().inputs } else { &self.tree.interface().outputs }
    }

    /// Returns the second line of the header: the type name or the component count.
    pub(crate) fn format_subtitle(&self) -> String {
        let count = |count: usize| format!("{count} component{}", if count == 1 { "" } else { "s" });
        match (self.kind, self.tree.type_name()) {
            (NodeKind::Overflow, _) => count(self.children.len()),
            _ if let Some(name) = &self.type_name => truncate_text(name, 28),
            (_, Some(name)) => truncate_text(format_type_name(name), 28),
            (_, None) => count(self.tree.declarations().last().map_or(0, |last| last.children.end)),
        }
    }

    /// Returns the element count of a collapsed array as text.
    pub(crate) fn format_badge(&self) -> Option<String> {
        (self.children.len() > 1 && self.kind != NodeKind::Overflow)
            .then(|| format!("×{}", self.children.len()))
    }
}

impl Wire {
    pub(crate) fn format_label(&self) -> Option<String> {
        match self.delays {
            [_, Time::ZERO] => None,
            [min, max] if min == max => Some(format!("+{max}")),
            [min, max] => Some(format!("+{min}…{max}")),
        }
    }
}

/// Returns the Rust type name of an atomic model without its type arguments.
pub(crate) fn format_type_name(name: &str) -> &str {
    match name.split_once('<').map_or(name, |(bare, _)| bare) {
        "InteriorCell" | "PortedCell" => "cell",
        bare => bare,
    }
}

/// Returns the name that model files use for a message type, or else its Rust name.
pub(crate) fn format_message_type(message_type: Option<&MessageType>) -> String {
    match message_type.map(MessageType::name).as_deref() {
        None => "anything",
        Some("f64") => "number",
        Some("Job") => "job",
        Some("String") => "name",
        Some("[f64; 2]") => "pair",
        Some("GridCell") => "mark",
        Some(name) if name.starts_with("CadmiumFormat<") => "cell state",
        Some(name) => name,
    }
    .into()
}

/// Returns the first port of each pin, whether it is a whole array, and its label. A long port array is collapsed into one pin.
pub(crate) fn list_pins(ports: &PortList) -> Vec<(PortId, bool, String)> {
    let mut pins = Vec::new();
    for (position, port) in ports.ports().iter().enumerate() {
        let max_pins = if matches!(port.elements, Some(Elements::Named(_))) { 24 } else { 6 };
        if port.size() > max_pins {
            pins.push((
                PortId::new(position, 0),
                true,
                format!("{} ×{}", truncate_text(&port.name, 20), port.size()),
            ));
        } else {
            let pin =
                |element| (PortId::new(position, element), false, truncate_text(&port.label(element), 24));
            pins.extend((0..port.size()).map(pin));
        }
    }
    pins
}
