//! Builds the nodes, pins and wires of a diagram, and maps components and messages to them.

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use imminent_config::factory::Scenario;
use imminent_core::dynamic::{ChildCoupling, Interface, MessageType, ModelTree, PortId, UntypedCoupled};

use crate::diagram::elements::{Node, NodeKind, Pin, Wire, list_pins};
use crate::diagram::expansion::{ChildGroup, ExpansionState, is_coupled, join_path};
use crate::svg::truncate_text;

/// The laid-out diagram of a model.
pub struct Diagram {
    /// The nodes in preorder, starting with the root.
    pub nodes: Vec<Node>,
    /// The pins of all nodes.
    pub pins: Vec<Pin>,
    /// The wires of all expanded nodes.
    pub wires: Vec<Wire>,
    /// Whether nodes have buttons and a phase line.
    pub(crate) is_interactive: bool,
    /// Whether a coupled model has more couplings than are drawn.
    pub has_omitted_wires: bool,
}

type TypeNames<'a> = &'a dyn Fn(&str) -> Option<String>;

/// The maximum number of wires per coupled model.
const MAX_WIRES: usize = 1500;
/// A node with more uncoupled pins than this hides them.
const MAX_UNCOUPLED_PINS: usize = 3;

impl Diagram {
    /// The number of nodes in the diagram of a report, and by default in any other static diagram.
    pub const DEFAULT_MAX_NODES: usize = 60;

    /// Lays out the nodes of `root` that `expansion` makes visible. `find_type_name` returns the name to show for the
    /// type of the component at a path, in place of the Rust name.
    pub fn new(root: &Rc<ModelTree>, expansion: &ExpansionState, find_type_name: TypeNames<'_>) -> Diagram {
        Diagram::build(root, expansion, false, find_type_name)
    }

    /// Lays out the model of `scenario`, with its coupled models expanded up to `max_nodes` nodes.
    pub fn from_scenario(scenario: Scenario, max_nodes: usize) -> Diagram {
        let tree = Rc::new(ModelTree::new(scenario.model));
        Diagram::new(&tree, &ExpansionState::with_node_limit(&tree, max_nodes), &*scenario.find_type_name)
    }

    /// Works like [`new`](Self::new), and adds the buttons and the empty phase line that the viewer uses.
    pub fn new_interactive(
        root: &Rc<ModelTree>,
        expansion: &ExpansionState,
        find_type_name: TypeNames<'_>,
    ) -> Diagram {
        Diagram::build(root, expansion, true, find_type_name)
    }

    fn build(
        root: &Rc<ModelTree>,
        expansion: &ExpansionState,
        is_interactive: bool,
        find_type_name: TypeNames<'_>,
    ) -> Diagram {
        let mut drawing = Diagram {
            nodes: Vec::new(),
            pins: Vec::new(),
            wires: Vec::new(),
            is_interactive,
            has_omitted_wires: false,
        };
        let group = ChildGroup { children: 0..1, displayed: None, key: String::new(), array: None };
        drawing.add_node(None, group, NodeKind::Expanded, root.clone(), String::new());
        drawing.add_children(0, expansion, 0);
        drawing.nodes.iter_mut().for_each(|node| node.type_name = find_type_name(&node.path));
        if !expansion.shows_all_ports && !drawing.has_omitted_wires {
            drawing.hide_uncoupled_pins(expansion);
        }
        drawing.compute_geometry();
        drawing
    }

    /// An interactive diagram keeps the outputs for numbers, since a click plots them.
    fn hide_uncoupled_pins(&mut self, expansion: &ExpansionState) {
        let mut is_coupled = vec![false; self.pins.len()];
        self.wires.iter().flat_map(|wire| [wire.from, wire.to]).for_each(|pin| is_coupled[pin] = true);
        for node in self.nodes.iter_mut().filter(|node| node.kind != NodeKind::Expanded) {
            let is_plottable = |pin: &Pin| {
                !pin.is_input
                    && node.get_ports(false).message_type(pin.port) == Some(MessageType::of::<f64>())
            };
            let is_required =
                |pin: usize| is_coupled[pin] || self.is_interactive && is_plottable(&self.pins[pin]);
            let optional = Vec::from_iter(node.pins.clone().filter(|&pin| !is_required(pin)));
            if optional.len() > MAX_UNCOUPLED_PINS {
                node.optional_pin_count = optional.len();
                let is_hidden = !expansion.are_ports_expanded(&node.key);
                optional.into_iter().for_each(|pin| self.pins[pin].is_hidden = is_hidden);
            }
        }
    }

    fn add_node(
        &mut self,
        parent: Option<usize>,
        group: ChildGroup,
        kind: NodeKind,
        tree: Rc<ModelTree>,
        path: String,
    ) -> usize {
        let (node, first_pin) = (self.nodes.len(), self.pins.len());
        let Interface { inputs, outputs } = tree.interface();
        for (is_input, ports) in [(true, inputs), (false, outputs)] {
            let pin = |(port, is_whole_array, label)| Pin {
                node,
                is_input,
                port,
                is_whole_array,
                is_hidden: false,
                y: 0,
                label,
            };
            self.pins.extend(list_pins(ports).into_iter().map(pin));
        }
        let is_whole_array = group.children.len() > 1 && kind != NodeKind::Expanded;
        let name = if is_whole_array { &group.key } else { &path }.rsplit('.').next().unwrap_or_default();
        self.nodes.push(Node {
            title: if kind == NodeKind::Overflow { "and more".into() } else { truncate_text(name, 32) },
            path,
            key: group.key,
            array: group.array,
            kind,
            parent,
            children: group.children,
            tree,
            position: [0; 2],
            size: [0; 2],
            pins: first_pin..self.pins.len(),
            type_name: None,
            optional_pin_count: 0,
            inner: Vec::new(),
            wires: 0..0,
        });
        node
    }

    fn add_children(&mut self, parent: usize, expansion: &ExpansionState, depth: usize) {
        let (model, path) = (self.nodes[parent].tree.clone(), self.nodes[parent].path.clone());
        for group in expansion.list_groups(&model, &path) {
            let (inner, path) = match group.displayed {
                Some(child) => (model.child(child), join_path(&path, &model.get_child_name(child))),
                None => (ModelTree::new(UntypedCoupled::new(Interface::of(&()))).into(), String::new()),
            };
            let kind = match group.displayed {
                None => NodeKind::Overflow,
                _ if !is_coupled(&inner) => NodeKind::Atomic,
                _ if expansion.is_expanded(&group.key) && depth < ExpansionState::MAX_DEPTH => {
                    NodeKind::Expanded
                }
                _ => NodeKind::Collapsed,
            };
            let node = self.add_node(Some(parent), group, kind, inner, path);
            self.nodes[parent].inner.push(node);
            if kind == NodeKind::Expanded {
                self.add_children(node, expansion, depth + 1);
            }
        }
        self.add_wires(parent, model.couplings());
    }

    fn add_wires(&mut self, parent: usize, couplings: &[ChildCoupling]) {
        let pin = |(child, port): (Option<usize>, PortId), is_target: bool| match child {
            None => self.find_pin(parent, !is_target, port),
            Some(child) => self.find_pin(self.find_child_node(parent, child)?, is_target, port),
        };
        let mut merged = BTreeMap::new();
        for coupling in couplings {
            if let (Some(from), Some(to), ..MAX_WIRES) =
                (pin(coupling.from, false), pin(coupling.to, true), merged.len())
            {
                let [min_delay, max_delay] = merged.entry((from, to)).or_insert([coupling.delay; 2]);
                (*min_delay, *max_delay) = (coupling.delay.min(*min_delay), coupling.delay.max(*max_delay));
            }
        }
        self.has_omitted_wires |= merged.len() == MAX_WIRES;
        self.nodes[parent].wires = self.wires.len()..self.wires.len() + merged.len();
        let wire = |((from, to), delays)| Wire { from, to, points: Vec::new(), delays };
        self.wires.extend(merged.into_iter().map(wire));
    }

    fn find_child_node(&self, parent: usize, child: usize) -> Option<usize> {
        let inner = &self.nodes[parent].inner;
        inner.get(inner.partition_point(|&node| self.nodes[node].children.end <= child)).copied()
    }

    /// Returns the index of the pin of `node` that represents `port`.
    fn find_pin(&self, node: usize, is_input: bool, port: PortId) -> Option<usize> {
        let represents =
            |first: PortId| first.position() == port.position() && first.element() <= port.element();
        self.list_side_pins(node, is_input).rfind(|&pin| represents(self.pins[pin].port))
    }

    fn list_side_pins(&self, node: usize, is_input: bool) -> impl DoubleEndedIterator<Item = usize> {
        self.nodes[node].pins.clone().filter(move |&pin| self.pins[pin].is_input == is_input)
    }

    /// Returns the index of the innermost node that contains the component at `path`.
    pub fn find_node(&self, path: &str) -> usize {
        let (mut node, mut prefix) = (0, String::new());
        for name in path.split('.') {
            let Node { kind, tree, path, .. } = &self.nodes[node];
            let child =
                (*kind == NodeKind::Expanded && *path == prefix).then(|| tree.find_child(name)).flatten();
            let Some(inner) = child.and_then(|child| self.find_child_node(node, child)) else { break };
            (node, prefix) = (inner, join_path(&prefix, name));
        }
        node
    }

    /// Returns the indices of the wires that a message follows. Each endpoint is the path of an atomic component (empty
    /// for the environment) and its port, if known. If a collapsed node hides the port, the shortest route is used.
    pub fn find_route(&self, from: (&str, Option<PortId>), to: (&str, Option<PortId>)) -> Vec<usize> {
        let (starts, ends) = (self.find_pins(from, from.0.is_empty()), self.find_pins(to, !to.0.is_empty()));
        let parent = self.find_node(from.0);
        if parent == self.find_node(to.0) && self.is_inside_one_child(parent, from.0, to.0) {
            return Vec::new();
        }
        let mut queue: VecDeque<_> = starts.into_iter().map(|pin| (pin, Vec::new())).collect();
        let mut is_visited = vec![false; self.wires.len()];
        while let Some((pin, route)) = queue.pop_front() {
            for (index, wire) in self.wires.iter().enumerate().filter(|(_, wire)| wire.from == pin) {
                let extended = [&route[..], &[index]].concat();
                if ends.contains(&wire.to) {
                    return extended;
                }
                if !std::mem::replace(&mut is_visited[index], true) {
                    queue.push_back((wire.to, extended));
                }
            }
        }
        Vec::new()
    }

    /// Returns whether both paths are inside the same collapsed coupled model.
    fn is_inside_one_child(&self, node: usize, first: &str, second: &str) -> bool {
        let depth = self.nodes[node].path.split('.').count();
        let is_same = first.split('.').take(depth).eq(second.split('.').take(depth));
        node != 0 && self.nodes[node].kind != NodeKind::Atomic && is_same
    }

    /// Returns the indices of the pins that a port's messages can pass through.
    pub fn find_pins(&self, (path, port): (&str, Option<PortId>), is_input: bool) -> Vec<usize> {
        let node = self.find_node(path);
        match port.filter(|_| node == 0 || self.nodes[node].kind == NodeKind::Atomic) {
            Some(port) => self.find_pin(node, is_input, port).into_iter().collect(),
            None => self.list_side_pins(node, is_input).collect(),
        }
    }
}
