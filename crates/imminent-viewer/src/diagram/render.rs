//! Renders a diagram as SVG. The viewer finds elements by the indices in their `data-` attributes.

use maud::{Html, html};

use crate::diagram::drawing::Diagram;
use crate::diagram::elements::{Node, NodeKind, Pin, Wire, format_message_type};
use crate::diagram::geometry::{BUTTON_WIDTH, FOOTER_HEIGHT};
use crate::svg::{SvgDocument, estimate_width};

/// The style sheet of diagrams.
pub const STYLE: &str = include_str!("diagram.css");

const MARGIN: i32 = 16;
const CORNER_RADIUS: i32 = 7;

impl Diagram {
    /// Renders the diagram as a standalone SVG file.
    pub fn to_svg_file(&self) -> String {
        self.render().to_file(STYLE)
    }

    /// Renders the diagram. Nodes are painted first, then wires, then pins.
    pub fn render(&self) -> SvgDocument {
        let content = html! {
            g transform={ "translate(" (MARGIN) " 0)" } {
                @for (index, node) in self.nodes.iter().enumerate().skip(1) { (self.render_node(index, node)) }
                @for (index, wire) in self.wires.iter().enumerate() { (self.render_wire(index, wire)) }
                @for (index, pin) in self.pins.iter().enumerate().filter(|(_, pin)| !pin.is_hidden) { (self.render_pin(index, pin)) }
                g.messages {}
            }
        };
        let size = [self.nodes[0].size[0] + 2 * MARGIN, self.nodes[0].size[1]];
        SvgDocument { size, class: "diagram", title: "The model's structure".into(), content }
    }

    fn render_node(&self, index: usize, node: &Node) -> Html {
        let ([x, y], [width, height]) = (node.position, node.size);
        let is_expanded = node.kind == NodeKind::Expanded;
        let is_coupled = is_expanded || node.kind == NodeKind::Collapsed;
        html! {
            g.node.open[is_expanded].closed[node.kind == NodeKind::Collapsed] data-node=(index) data-path=(node.path)
                transform={ "translate(" (x) " " (y) ")" } {
                @if node.children.len() > 1 {
                    @for offset in [8, 4] { path.stack d=(format_stack_path(node.size, offset)) {} }
                }
                rect.body width=(width) height=(height) rx="9" {}
                text.name x="12" y="20" {
                    (node.title)
                    @if let Some(badge) = node.format_badge() { tspan.badge dx="6" { (badge) } }
                }
                text.type x="12" y="34" { (node.format_subtitle()) }
                @if self.is_interactive && is_expanded && node.children.len() > 1 {
                    text.hidden-imminent data-action="revealImminent" x=(24 + estimate_width(&node.format_subtitle(), 11)) y="34" {}
                }
                @if node.optional_pin_count > 0 { (self.render_port_toggle(node)) }
                @if self.is_interactive && !is_expanded {
                    g.status transform={ "translate(0 " (height - FOOTER_HEIGHT) ")" } {
                        path.divider d={ "M0 0H" (width) } {}
                        text.phase x="12" y="17" {}
                        text.sigma x=(width - 10) y="17" {}
                    }
                }
                @if self.is_interactive && is_coupled {
                    @let (icon, tooltip) = if is_expanded { ("M4 8h8", "Collapse") } else { ("M4 8h8M8 4v8", "Expand") };
                    (render_button("toggleNode", width - BUTTON_WIDTH - 4, icon, tooltip))
                }
                @if self.is_interactive && node.array.is_some() {
                    @let tooltip = if node.children.len() > 1 { "Show each element" } else { "Collapse the array" };
                    (render_button("toggleArray", width - 4 - BUTTON_WIDTH * (1 + i32::from(is_coupled)), "M4 5h8M4 8h8M4 11h8", tooltip))
                }
            }
        }
    }

    /// Renders the row below the pins of `node` that counts the hidden ones.
    fn render_port_toggle(&self, node: &Node) -> Html {
        let y = node.size[1] - 10 - if self.is_interactive { FOOTER_HEIGHT } else { 0 };
        let is_hiding = self.pins[node.pins.clone()].iter().any(|pin| pin.is_hidden);
        html! {
            text.more-ports data-action=[self.is_interactive.then_some("togglePorts")] x=(node.size[0] / 2) y=(y) {
                @if is_hiding { (node.optional_pin_count) " more ports" } @else { "fewer ports" }
            }
        }
    }

    fn render_wire(&self, index: usize, wire: &Wire) -> Html {
        let [x, y] = wire.points[wire.points.len() - 1];
        html! {
            g.wire data-wire=(index) data-from=(wire.from) {
                @if self.is_interactive { path.grip d=(format_rounded_path(&wire.points)) {} }
                path.run d=(format_rounded_path(&wire.points)) {}
                path.arrow d={ "M" (x - 4) " " (y) "l-7 -3.5v7z" } {}
                @if let Some(label) = wire.format_label() { text.delay x=(x - 13) y=(y - 4) { (label) } }
            }
        }
    }

    fn render_pin(&self, index: usize, pin: &Pin) -> Html {
        let node = &self.nodes[pin.node];
        let x = node.position[0] + if pin.is_input { 0 } else { node.size[0] };
        let y = node.position[1] + pin.y;
        let message_type = node.get_ports(pin.is_input).message_type(pin.port);
        let is_used = self.wires.iter().any(|wire| wire.from == index || wire.to == index);
        // On an expanded node, the label is moved above the wire.
        let (inset, baseline) =
            if node.kind == NodeKind::Expanded { (if pin.is_input { 8 } else { 12 }, -6) } else { (11, 4) };
        html! {
            g.pin.used[is_used].output[!pin.is_input] data-pin=(index) transform={ "translate(" (x) " " (y) ")" } {
                title { (pin.label) ": " (format_message_type(message_type)) }
                @if self.is_interactive { rect.grip x="-9" y="-9" width="18" height="18" {} }
                circle r="3.5" {}
                text x=(if pin.is_input { inset } else { -inset }) y=(baseline) { (pin.label) }
            }
        }
    }
}

fn render_button(action: &str, x: i32, icon: &str, tooltip: &str) -> Html {
    html! {
        g.button data-action=(action) transform={ "translate(" (x) " 8)" } {
            title { (tooltip) }
            rect width="16" height="16" rx="4" {}
            path d=(icon) {}
        }
    }
}

/// Returns the SVG path of a stacked outline above a node, which marks it as an array.
fn format_stack_path([width, _]: [i32; 2], offset: i32) -> String {
    format!("M{} {}q0 -4 6 -4H{}q6 0 6 4", offset + 4, 4 - offset, width - offset - 10)
}

fn format_rounded_path(points: &[[i32; 2]]) -> String {
    let mut path = format!("M{} {}", points[0][0], points[0][1]);
    for &[before, [x, y], after] in points.array_windows() {
        let distance = |other: [i32; 2]| (other[0] - x).abs() + (other[1] - y).abs();
        let radius = CORNER_RADIUS.min(distance(before) / 2).min(distance(after) / 2);
        let toward = |other: [i32; 2]| {
            format!("{} {}", x + (other[0] - x).signum() * radius, y + (other[1] - y).signum() * radius)
        };
        path += &format!("L{}Q{x} {y} {}", toward(before), toward(after));
    }
    let [x, y] = points[points.len() - 1];
    path + &format!("L{x} {y}")
}
