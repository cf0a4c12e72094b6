//! Crossing reduction and coordinate assignment: orders and positions the vertices of each column.

use super::Anchor;

/// A block or a dummy vertex.
pub(super) struct Vertex {
    pub column: usize,
    pub size: [i32; 2],
    /// Whether it needs less vertical spacing than a component's block.
    pub is_compact: bool,
}

pub(super) struct CrossingReducer<'a> {
    vertices: &'a [Vertex],
    /// For each channel, the links between its two columns, left anchor first.
    channel_links: Vec<Vec<[Anchor; 2]>>,
    links: &'a [[Anchor; 2]],
    /// For each vertex, the `y` offset and the opposite anchor of each link.
    neighbors: Vec<Vec<(i32, Anchor)>>,
    columns: Vec<Vec<usize>>,
    tops: Vec<i32>,
}

/// The neighbors that a sweep aligns each vertex with.
#[derive(Clone, Copy, PartialEq)]
enum Neighbors {
    Left,
    Right,
    Both,
}

/// The cost, `tops` and `columns` of a layout.
type Solution = (i64, Vec<i32>, Vec<Vec<usize>>);

const CROSSING_COST: i64 = 260;
const BEND_COST: i64 = 50;

impl<'a> CrossingReducer<'a> {
    pub fn new(vertices: &'a [Vertex], links: &'a [[Anchor; 2]], column_count: usize) -> CrossingReducer<'a> {
        let (mut neighbors, mut channel_links) =
            (vec![Vec::new(); vertices.len()], vec![Vec::new(); column_count]);
        for &[a, b] in links {
            neighbors[a.block].push((a.y, b));
            neighbors[b.block].push((b.y, a));
            let (from, to) = (vertices[a.block].column, vertices[b.block].column);
            if from != to {
                channel_links[from.min(to)].push(if from < to { [a, b] } else { [b, a] });
            }
        }
        let mut columns = vec![Vec::new(); column_count];
        vertices.iter().enumerate().for_each(|(index, vertex)| columns[vertex.column].push(index));
        CrossingReducer { vertices, channel_links, links, neighbors, columns, tops: vec![0; vertices.len()] }
    }

    /// Returns the top of each vertex from the best of several barycenter sweeps. Small graphs also try adjacent swaps.
    pub fn optimize(mut self) -> Vec<i32> {
        (0..self.columns.len()).for_each(|column| self.assign_tops(column, None));
        let mut best = (i64::MAX, self.tops.clone(), self.columns.clone());
        for round in 0..if self.links.len() < 2000 { 8 } else { 2 } {
            self.sweep(if round % 2 == 0 { Neighbors::Left } else { Neighbors::Right }, true);
            self.straighten(&mut best);
        }
        for _ in 0..if self.links.len() < 120 { 3 } else { 0 } {
            for column in 0..self.columns.len() {
                for row in 1..self.columns[column].len() {
                    (self.tops, self.columns) = (best.1.clone(), best.2.clone());
                    self.try_swap([self.columns[column][row - 1], self.columns[column][row]], &mut best);
                }
            }
        }
        let min_top = best.1.iter().copied().min().unwrap_or(0);
        best.1.into_iter().map(|top| top - min_top).collect()
    }

    /// Swaps two adjacent vertices, first alone and then with a reordering of the other columns.
    fn try_swap(&mut self, [upper, lower]: [usize; 2], best: &mut Solution) {
        let column = self.vertices[upper].column;
        for propagates in [false, true] {
            let slots = self.columns[column].iter_mut().filter(|it| [upper, lower].contains(it));
            slots.zip([lower, upper]).for_each(|(slot, vertex)| *slot = vertex);
            self.assign_tops(column, Some(Neighbors::Both));
            if propagates {
                (column + 1..self.columns.len())
                    .for_each(|other| self.update_column(other, Neighbors::Left, true));
                (0..column).rev().for_each(|other| self.update_column(other, Neighbors::Right, true));
            }
            self.straighten(best);
        }
    }

    fn straighten(&mut self, best: &mut Solution) {
        for toward in [Neighbors::Left, Neighbors::Both, Neighbors::Right, Neighbors::Both] {
            self.sweep(toward, false);
            let cost = self.compute_cost();
            if cost < best.0 {
                *best = (cost, self.tops.clone(), self.columns.clone());
            }
        }
    }

    fn sweep(&mut self, toward: Neighbors, reorders: bool) {
        let column_count = self.columns.len();
        for step in 0..column_count {
            let column = if toward == Neighbors::Right { column_count - 1 - step } else { step };
            self.update_column(column, toward, reorders);
        }
    }

    fn update_column(&mut self, column: usize, toward: Neighbors, reorders: bool) {
        if reorders {
            let mut order = std::mem::take(&mut self.columns[column]);
            order.sort_by_cached_key(|&vertex| {
                let targets = self.find_targets(vertex, toward);
                let mean = targets.iter().map(|(_, height)| i64::from(*height)).sum::<i64>() * 16;
                mean / targets.len() as i64
            });
            self.columns[column] = order;
        }
        self.assign_tops(column, Some(toward));
    }

    /// Returns the `y` offset and target coordinate of each link of `vertex`, or its own center if it has no links.
    fn find_targets(&self, vertex: usize, toward: Neighbors) -> Vec<(i32, i32)> {
        let column = self.vertices[vertex].column;
        let relevant = self.neighbors[vertex].iter().filter(|(_, other)| match toward {
            Neighbors::Left => self.vertices[other.block].column < column,
            Neighbors::Right => self.vertices[other.block].column > column,
            Neighbors::Both => self.vertices[other.block].column != column,
        });
        let targets: Vec<_> = relevant.map(|(y, other)| (*y, self.get_y(*other))).collect();
        let middle = self.vertices[vertex].size[1] / 2;
        if targets.is_empty() { vec![(middle, self.tops[vertex] + middle)] } else { targets }
    }

    /// Minimizes link length for a fixed order with the pool-adjacent-violators algorithm. Each pool of overlapping
    /// vertices moves to the median of its candidate positions, which straightens at least one link.
    fn assign_tops(&mut self, column: usize, toward: Option<Neighbors>) {
        let (order, mut offsets) = (&self.columns[column], Vec::new());
        let mut pools: Vec<(usize, Vec<i32>)> = Vec::new();
        let median = |candidates: &[i32]| candidates[(candidates.len() - 1) / 2];
        for (row, &vertex) in order.iter().enumerate() {
            let offset =
                if row == 0 { 0 } else { offsets[row - 1] + self.get_spacing(order[row - 1], vertex) };
            offsets.push(offset);
            let targets = toward.map_or(vec![(0, 0)], |toward| self.find_targets(vertex, toward));
            let (mut first, mut candidates) =
                (row, targets.iter().map(|(y, to)| to - y - offset).collect::<Vec<_>>());
            candidates.sort_unstable();
            while let Some((start, above)) = pools.pop_if(|(_, above)| median(above) > median(&candidates)) {
                first = start;
                candidates.extend(above);
                candidates.sort();
            }
            pools.push((first, candidates));
        }
        for (row, &vertex) in order.iter().enumerate() {
            self.tops[vertex] =
                offsets[row] + median(&pools[pools.partition_point(|pool| pool.0 <= row) - 1].1);
        }
    }

    /// Returns the minimum distance between the tops of two adjacent vertices.
    fn get_spacing(&self, upper: usize, lower: usize) -> i32 {
        let gap = match (self.vertices[upper].is_compact, self.vertices[lower].is_compact) {
            (true, true) => 12,
            (false, false) => 28,
            _ => 18,
        };
        self.vertices[upper].size[1] + gap
    }

    fn get_y(&self, anchor: Anchor) -> i32 {
        self.tops[anchor.block] + anchor.y
    }

    fn compute_cost(&self) -> i64 {
        let offsets = self.links.iter().map(|[a, b]| i64::from((self.get_y(*a) - self.get_y(*b)).abs()));
        let crossings: usize = self.channel_links.iter().map(|links| self.count_crossings(links)).sum();
        let bottoms = self.vertices.iter().zip(&self.tops).map(|(vertex, top)| top + vertex.size[1]);
        let height = bottoms.max().unwrap_or(0) - self.tops.iter().min().unwrap_or(&0);
        let bends = offsets.map(|offset| if offset > 0 { BEND_COST + offset / 4 } else { 0 });
        bends.sum::<i64>() + crossings as i64 * CROSSING_COST + i64::from(height)
    }

    fn count_crossings(&self, links: &[[Anchor; 2]]) -> usize {
        let mut heights: Vec<_> = links.iter().map(|link| link.map(|anchor| self.get_y(anchor))).collect();
        heights.sort_unstable();
        let mut seen = Vec::new();
        let inversions = heights.into_iter().map(|[_, right]| {
            let position = seen.partition_point(|&other| other <= right);
            seen.insert(position, right);
            seen.len() - 1 - position
        });
        inversions.sum()
    }
}
