//! A layered (Sugiyama) layout of one coupled model, with ports and orthogonal edges.
//!
//! Each layer is a column, and a routing channel separates adjacent columns. The edges from one port form a net. A net
//! has one vertical segment in each channel that it uses, and a dummy vertex in each column that it spans, so no edge
//! crosses a block.

mod crossing_reduction;
mod layer_assignment;
mod track_assignment;

use std::collections::BTreeMap;

use crossing_reduction::{CrossingReducer, Vertex};
use track_assignment::VerticalSegment;

pub(crate) struct Graph {
    pub blocks: Vec<Block>,
    pub edges: Vec<Edge>,
}

pub(crate) struct Block {
    pub size: [i32; 2],
    /// The border that the block is pinned to, if any.
    pub border: Option<Side>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Side {
    Left,
    Right,
}

/// An edge from the right side of one block to the left side of another.
pub(crate) struct Edge {
    pub from: Anchor,
    pub to: Anchor,
    /// The width to reserve for a label before the target.
    pub label_width: i32,
}

/// An attachment point on a block or dummy vertex. `y` is relative to the top of that vertex.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Anchor {
    pub block: usize,
    pub y: i32,
}

pub(crate) struct Layout {
    pub size: [i32; 2],
    /// The top left corner of each block.
    pub positions: Vec<[i32; 2]>,
    /// The polyline of each edge.
    pub routes: Vec<Vec<[i32; 2]>>,
}

/// The anchors of an edge, and the channel between each pair. A channel has the index of the column on its left.
struct EdgeRoute {
    net: Anchor,
    anchors: Vec<Anchor>,
    channels: Vec<usize>,
}

const TRACK_SPACING: i32 = 10;
const CHANNEL_MARGIN: i32 = 18;

pub(crate) fn lay_out(graph: &Graph) -> Layout {
    let (columns, column_count) = layer_assignment::assign_columns(graph);
    let blocks = graph.blocks.iter().zip(columns);
    let mut vertices: Vec<_> = blocks
        .map(|(block, column)| Vertex { column, size: block.size, is_compact: block.border.is_some() })
        .collect();
    let mut dummies = BTreeMap::new();
    let plans: Vec<_> =
        graph.edges.iter().map(|edge| plan_route(edge, &mut vertices, &mut dummies)).collect();
    let mut links: Vec<_> = plans.iter().flat_map(|plan| plan.anchors.array_windows()).copied().collect();
    links.sort_unstable();
    links.dedup();
    let tops = CrossingReducer::new(&vertices, &links, column_count).optimize();
    let get_y = |anchor: Anchor| tops[anchor.block] + anchor.y;

    let (mut lefts, mut segment_xs, mut x) = (Vec::new(), BTreeMap::new(), 0);
    for (column, segments) in collect_segments(&plans, &vertices, column_count, get_y).into_iter().enumerate()
    {
        lefts.push(x);
        x += vertices.iter().filter(|it| it.column == column).map(|it| it.size[0]).max().unwrap_or(0);
        if column + 1 < column_count {
            let tracks = track_assignment::assign_tracks(&segments.values().collect::<Vec<_>>());
            let first = x + CHANNEL_MARGIN;
            let xs = tracks.iter().map(|track| first + track * TRACK_SPACING);
            segment_xs.extend(segments.keys().map(|net| (*net, column)).zip(xs));
            let incoming = graph.edges.iter().filter(|edge| vertices[edge.to.block].column == column + 1);
            let label_width = incoming.map(|edge| edge.label_width).max().unwrap_or(0);
            let padding = if segments.is_empty() { 4 } else { CHANNEL_MARGIN + 6 };
            x = first + tracks.into_iter().max().unwrap_or(0) * TRACK_SPACING + label_width + padding;
        }
    }

    let left_of = |block: usize| lefts[vertices[block].column];
    let route = |(edge, plan): (&Edge, &EdgeRoute)| {
        let mut points =
            vec![[left_of(edge.from.block) + vertices[edge.from.block].size[0], get_y(edge.from)]];
        for (pair, channel) in plan.anchors.windows(2).zip(&plan.channels) {
            let (x, from, to) = (segment_xs[&(plan.net, *channel)], get_y(pair[0]), get_y(pair[1]));
            points.extend([[x, from], [x, to]].into_iter().filter(|_| from != to));
        }
        points.push([left_of(edge.to.block), get_y(edge.to)]);
        points
    };
    Layout {
        size: [x, vertices.iter().zip(&tops).map(|(vertex, top)| top + vertex.size[1]).max().unwrap_or(0)],
        positions: (0..graph.blocks.len()).map(|block| [left_of(block), tops[block]]).collect(),
        routes: graph.edges.iter().zip(&plans).map(route).collect(),
    }
}

/// Returns the route of `edge`, and adds the dummy vertices that its net does not have yet.
fn plan_route(
    edge: &Edge,
    vertices: &mut Vec<Vertex>,
    dummies: &mut BTreeMap<(Anchor, usize), usize>,
) -> EdgeRoute {
    let (start, end) = (vertices[edge.from.block].column, vertices[edge.to.block].column);
    let (spanned, channels): (Vec<_>, Vec<_>) = match start < end {
        true => ((start + 1..end).collect(), (start..end).collect()),
        false => ((end..=start).rev().collect(), (end - 1..=start).rev().collect()),
    };
    let dummy = |column| {
        let block = *dummies.entry((edge.from, column)).or_insert_with(|| {
            vertices.push(Vertex { column, size: [0; 2], is_compact: true });
            vertices.len() - 1
        });
        Anchor { block, y: 0 }
    };
    let anchors = [edge.from].into_iter().chain(spanned.into_iter().map(dummy)).chain([edge.to]).collect();
    EdgeRoute { net: edge.from, anchors, channels }
}

/// Returns the vertical segment of each net in each channel.
fn collect_segments(
    plans: &[EdgeRoute],
    vertices: &[Vertex],
    column_count: usize,
    get_y: impl Fn(Anchor) -> i32,
) -> Vec<BTreeMap<Anchor, VerticalSegment>> {
    let mut channels = vec![BTreeMap::<Anchor, VerticalSegment>::new(); column_count];
    for plan in plans {
        for (pair, &channel) in plan.anchors.windows(2).zip(&plan.channels) {
            let segment = channels[channel].entry(plan.net).or_default();
            for &anchor in pair {
                let side = if vertices[anchor.block].column == channel { Side::Left } else { Side::Right };
                segment.attach(side, get_y(anchor));
            }
        }
    }
    channels
}
