//! Invariants of diagram layout and rendering.

use std::rc::Rc;

use imminent_core::dynamic::ModelTree;
use imminent_core::prelude::*;
use imminent_viewer::diagram::{Diagram, ExpansionState, Node, NodeKind};
use proptest::prelude::*;

#[derive(Debug, Ports)]
#[input(a: f64, b: f64)]
#[output(c: f64, d: f64)]
struct Leaf;

impl Atomic for Leaf {
    fn time_advance(&self) -> Time {
        Time::INFINITY
    }
}

/// Builds six leaves and one nested model per remaining level. Each level lists couplings as pairs of port indices.
fn build_nested_model(levels: &[Vec<(usize, usize)>]) -> Coupled<Leaf> {
    let mut model = Coupled::with_ports(Leaf);
    let ports = model.ports();
    let (mut sources, mut targets) = (vec![ports.a, ports.b], vec![ports.c, ports.d]);
    for index in 1..=6 {
        let leaf = model.add("p".repeat(index * 2), Leaf);
        sources.extend([leaf.c, leaf.d]);
        targets.extend([leaf.a, leaf.b]);
    }
    if levels.len() > 1 {
        let inner = model.add("inner", build_nested_model(&levels[1..]));
        sources.extend([inner.c, inner.d]);
        targets.extend([inner.a, inner.b]);
    }
    for (from, to) in &levels[0] {
        model.connect(sources[from % sources.len()], targets[to % targets.len()]);
    }
    model
}

fn build_tree<P: Ports>(model: Coupled<P>) -> Rc<ModelTree> {
    ModelTree::new(model.into()).into()
}

type Rectangle = [[i32; 2]; 2];

fn get_bounds(node: &Node) -> Rectangle {
    [node.position, [node.position[0] + node.size[0], node.position[1] + node.size[1]]]
}

fn overlaps([start, end]: Rectangle, [low, high]: Rectangle) -> bool {
    (0..2).all(|axis| start[axis].min(end[axis]) < high[axis] && start[axis].max(end[axis]) > low[axis])
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, failure_persistence: None, ..Default::default() })]

    #[test]
    fn nodes_nest_without_overlap_and_wires_avoid_them(
        levels in prop::collection::vec(prop::collection::vec((0..16_usize, 0..16_usize), 0..16), 1..4)
    ) {
        let root = build_tree(build_nested_model(&levels));
        let Diagram { nodes, pins, wires, .. } = &Diagram::new_interactive(&root, &ExpansionState::with_node_limit(&root, 100), &|_| None);
        prop_assert_eq!(nodes.len(), 7 * levels.len());
        for (index, node) in nodes.iter().enumerate().skip(1) {
            let ([start, end], [low, high]) = (get_bounds(node), get_bounds(&nodes[node.parent.unwrap()]));
            prop_assert!((0..2).all(|axis| low[axis] < start[axis] && end[axis] < high[axis]));
            for sibling in nodes[..index].iter().filter(|other| other.parent == node.parent) {
                prop_assert!(!overlaps(get_bounds(node), get_bounds(sibling)));
            }
        }
        for wire in wires {
            for (pin, [x, y]) in [(&pins[wire.from], wire.points[0]), (&pins[wire.to], wire.points[wire.points.len() - 1])] {
                let [[left, top], [right, bottom]] = get_bounds(&nodes[pin.node]);
                prop_assert_eq!(x, if pin.is_input { left } else { right });
                prop_assert!(top < y && y < bottom);
            }
            for &[start, end] in wire.points.array_windows() {
                prop_assert!(start[0] == end[0] || start[1] == end[1]);
                let mut obstacles = nodes.iter().filter(|node| node.kind != NodeKind::Expanded);
                prop_assert!(obstacles.all(|node| !overlaps([start, end], get_bounds(node))));
            }
        }
    }
}

#[test]
fn an_array_is_one_node_until_it_is_expanded() {
    let mut model = Coupled::new();
    model.add_many("few", 3, |_| Leaf);
    model.add_many("many", 1_000_000, |_| Leaf);
    let (root, mut expansion) = (build_tree(model), ExpansionState::default());
    let paths = |expansion: &ExpansionState| {
        Diagram::new(&root, expansion, &|_| None).nodes.drain(1..).map(|it| it.path).collect::<Vec<_>>()
    };
    assert_eq!(paths(&expansion), ["few[0]", "many[0]"]);
    expansion.toggle_array("few");
    expansion.toggle_array("many");
    expansion.reveal(&root, "many[999999]");
    assert_eq!(paths(&expansion), ["few[0]", "few[1]", "few[2]", "many[999999]"]);
}

#[test]
fn a_message_route_uses_the_visible_wires() {
    // The first leaf sends to the inner model, whose input is coupled to its own first leaf.
    let root = build_tree(build_nested_model(&[vec![(2, 14)], vec![(0, 2)]]));
    let wires = |max_nodes| {
        Diagram::new(&root, &ExpansionState::with_node_limit(&root, max_nodes), &|_| None)
            .find_route(("pp", None), ("inner.pp", None))
            .len()
    };
    assert_eq!([wires(0), wires(100)], [1, 2]);
}

#[test]
fn component_names_are_escaped() {
    let (mut model, name) = (Coupled::new(), "<script a=\"&\">");
    model.add(format!("{name}\u{1}"), Leaf);
    let svg = Diagram::from_scenario(model.into(), 0).to_svg_file();
    let document = roxmltree::Document::parse(&svg).unwrap();
    assert!(document.descendants().any(|it| it.text().map(str::trim) == Some(name)));
    assert!(!document.descendants().any(|it| it.has_tag_name("script")));
}
