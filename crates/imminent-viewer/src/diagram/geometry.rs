//! Computes the size of each node bottom-up, and then its absolute position top-down.

use crate::diagram::drawing::Diagram;
use crate::diagram::elements::{Node, NodeKind};
use crate::diagram::layout::{self, Anchor, Block, Edge, Graph};
use crate::svg::estimate_width;

/// The height of a node's name and type lines.
pub(crate) const HEADER_HEIGHT: i32 = 42;
/// The height of a node's phase line.
pub(crate) const FOOTER_HEIGHT: i32 = 26;
const ROW_HEIGHT: i32 = 18;
const PADDING: i32 = 20;
/// The width of one button in a node's header.
pub(crate) const BUTTON_WIDTH: i32 = 20;

impl Diagram {
    pub(crate) fn compute_geometry(&mut self) {
        for node in (0..self.nodes.len()).rev() {
            match self.nodes[node].kind {
                NodeKind::Expanded => self.lay_out(node),
                _ => self.measure_leaf(node),
            }
        }
        for node in 0..self.nodes.len() {
            let Node { position: [x, y], inner, wires, .. } = &self.nodes[node];
            let (offset, inner, wires) = ([*x, *y], inner.clone(), wires.clone());
            let translate = |point: &mut [i32; 2]| *point = [point[0] + offset[0], point[1] + offset[1]];
            inner.into_iter().for_each(|inner| translate(&mut self.nodes[inner].position));
            self.wires[wires].iter_mut().flat_map(|wire| &mut wire.points).for_each(translate);
        }
    }

    /// Sizes a node that has no visible children, and positions its pins.
    fn measure_leaf(&mut self, index: usize) {
        let node = &mut self.nodes[index];
        let (mut rows, mut labels) = ([0; 2], [0; 2]);
        for pin in self.pins[node.pins.clone()].iter_mut().filter(|pin| !pin.is_hidden) {
            let side = usize::from(pin.is_input);
            pin.y = HEADER_HEIGHT + rows[side] * ROW_HEIGHT + ROW_HEIGHT / 2;
            (rows[side], labels[side]) = (rows[side] + 1, labels[side].max(estimate_width(&pin.label, 11)));
        }
        let (min_width, footer) = if self.is_interactive { (136, FOOTER_HEIGHT) } else { (96, 0) };
        let width = measure_header(node).max(labels[0] + labels[1] + 34).max(min_width);
        let row_count = rows[0].max(rows[1]) + i32::from(node.optional_pin_count > 0);
        node.size = [width, HEADER_HEIGHT + row_count * ROW_HEIGHT + 5 + footer];
    }

    /// Lays out an expanded node. Its own ports are blocks in the first and last columns.
    fn lay_out(&mut self, index: usize) {
        let Node { inner, pins, wires, .. } = &self.nodes[index];
        let (inner, pins, wires) = (inner.clone(), pins.clone(), wires.clone());
        let layout = layout::lay_out(&self.build_graph(index));
        let (top, min_width) =
            if index == 0 { (PADDING, 0) } else { (HEADER_HEIGHT + 6, measure_header(&self.nodes[index])) };
        let node_width = layout.size[0].max(min_width);
        self.nodes[index].size = [node_width, top + layout.size[1] + PADDING];
        for (node, [x, y]) in inner.iter().zip(&layout.positions) {
            self.nodes[*node].position = [*x, top + y];
        }
        for (pin, [_, y]) in pins.clone().zip(&layout.positions[inner.len()..]) {
            self.pins[pin].y = top + y + ROW_HEIGHT;
        }
        for (wire, route) in self.wires[wires].iter_mut().zip(layout.routes) {
            wire.points = route.into_iter().map(|[x, y]| [x, top + y]).collect();
            let last = wire.points.len() - 1;
            if pins.contains(&wire.from) {
                wire.points[0][0] = 0;
            }
            if pins.contains(&wire.to) {
                wire.points[last][0] = node_width;
            }
        }
    }

    fn build_graph(&self, index: usize) -> Graph {
        let Node { inner, pins, wires, .. } = &self.nodes[index];
        let children = inner.iter().map(|&node| Block { size: self.nodes[node].size, border: None });
        let ports = self.pins[pins.clone()].iter().map(|pin| Block {
            size: [estimate_width(&pin.label, 11) + 4, ROW_HEIGHT + 4],
            border: Some(if pin.is_input { layout::Side::Left } else { layout::Side::Right }),
        });
        let anchor = |pin: usize| match inner.binary_search(&self.pins[pin].node) {
            Ok(block) => Anchor { block, y: self.pins[pin].y },
            Err(_) => Anchor { block: inner.len() + pin - pins.start, y: ROW_HEIGHT },
        };
        let edges = self.wires[wires.clone()].iter().map(|wire| Edge {
            from: anchor(wire.from),
            to: anchor(wire.to),
            label_width: wire.format_label().map_or(0, |label| estimate_width(&label, 10)),
        });
        Graph { blocks: children.chain(ports).collect(), edges: edges.collect() }
    }
}

fn measure_header(node: &Node) -> i32 {
    let buttons = i32::from(matches!(node.kind, NodeKind::Expanded | NodeKind::Collapsed))
        + i32::from(node.array.is_some());
    let name = estimate_width(&node.title, 14)
        + node.format_badge().map_or(0, |badge| estimate_width(&badge, 12) + 8);
    (name + buttons * BUTTON_WIDTH).max(estimate_width(&node.format_subtitle(), 11)) + 24
}
