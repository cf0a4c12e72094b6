//! Finds the regular structure of a model, for the dense path.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::broadcast::{self, ReceiverRange};
use super::patterns::{Coupling, Diagonal, MAX_COUPLINGS, Patterns};
use crate::components::{ComponentTable, Segment, get_port_bit};
use crate::index::LocalIndex;
use crate::messaging::{PackedTarget, RouteTarget, RoutingTable};

const MIN_COMPONENTS: usize = 64;
/// The shortest mean length of the segments, and of the ranges of senders with equal couplings.
const MIN_MEAN_LENGTH: usize = 8;
/// The ports from this offset on share a bit, so their routes count as irregular.
const MAX_PORTS: usize = 7;
/// A broadcast must reach one in this many components, since its step visits the marks of all.
const MAX_BROADCAST_SPARSITY: usize = 16;

/// Ranges that cover all components in ascending order. Each has its component array, if that is a dense one.
pub(super) type Segments = Vec<(Segment, Option<usize>)>;

/// Returns the position of the segment that contains `component`.
pub(super) fn find_segment(segments: &Segments, component: usize) -> usize {
    segments.partition_point(|(segment, _)| segment.end <= component)
}

pub(super) struct Plan {
    pub component_count: usize,
    pub segments: Segments,
    pub patterns: Patterns,
    /// Ranges of senders, each with the bits of the ports whose routes the patterns omit.
    pub irregular_ports: Vec<(Range<usize>, u8)>,
    /// The receivers of long lists of targets, for those that suit a broadcast.
    pub broadcasts: BTreeMap<PackedTarget, Option<Arc<[ReceiverRange]>>>,
    /// With fewer imminent components, the general path is faster.
    pub min_imminent_count: usize,
}

/// The routes of one component.
#[derive(Default, PartialEq)]
struct SenderRoutes {
    couplings: Vec<Coupling>,
    irregular_ports: u8,
}

impl Plan {
    /// Returns `None` unless most components are in dense arrays, and the couplings are regular.
    pub fn new(components: &mut ComponentTable, routes: &RoutingTable) -> Option<Plan> {
        let is_dense =
            Vec::from_iter(components.arrays.all.iter_mut().map(|array| array.as_dense().is_some()));
        let component_count = components.records.len();
        if component_count < MIN_COMPONENTS || !is_dense.contains(&true) {
            return None;
        }
        let mut plan = Plan {
            component_count,
            segments: Vec::new(),
            patterns: Patterns::default(),
            irregular_ports: Vec::new(),
            broadcasts: BTreeMap::new(),
            min_imminent_count: 0,
        };
        let (diagonals, long_lists) = plan.find_diagonals(components, routes)?;
        let coupling_count: usize = diagonals.iter().map(|diagonal| diagonal.receivers.len()).sum();
        plan.segments = find_segments(components, &is_dense)?;
        plan.patterns = Patterns::new(diagonals, component_count)?;
        plan.find_broadcasts(long_lists, routes);

        // These are approximate instruction counts: of the passes over all components, and of what a sender saves.
        let Patterns { regions, couplings, .. } = &plan.patterns;
        let mask_cost = regions.iter().map(|region| {
            region.receivers.len().div_ceil(32) * (20 + 20 * couplings[usize::from(region.pattern)].len())
        });
        let cost = 4 * component_count + 200 * plan.segments.len() + mask_cost.sum::<usize>() + 1000;
        plan.min_imminent_count = cost / (60 + 50 * coupling_count / component_count);
        Some(plan)
    }

    /// Fills `irregular_ports`. Returns the regular couplings, and the lists of targets that are not among those.
    fn find_diagonals(
        &mut self,
        components: &ComponentTable,
        routes: &RoutingTable,
    ) -> Option<(Vec<Diagonal>, Vec<PackedTarget>)> {
        let (mut diagonals, mut long_lists, mut inputs) = (Vec::new(), Vec::new(), Vec::new());
        let (mut previous, mut current) = (SenderRoutes::default(), SenderRoutes::default());
        let (mut start, mut range_count) = (0, 0);
        for sender in 0..self.component_count + 1 {
            let is_end = sender == self.component_count;
            let targets =
                if is_end { &[] } else { components.get_output_targets(LocalIndex(sender as u32), routes) };
            current.couplings.clear();
            current.irregular_ports = 0;
            for (offset, &target) in targets.iter().enumerate() {
                let source_port = get_port_bit(offset as u32);
                inputs.clear();
                if offset < MAX_PORTS && collect_inputs(target, routes, &mut (2 * MAX_COUPLINGS), &mut inputs)
                {
                    current.couplings.extend(inputs.iter().map(|input| Coupling {
                        distance: sender as isize - input.component.0 as isize,
                        source_port,
                        port: input.port,
                    }));
                    continue;
                }
                current.irregular_ports |= source_port;
                if matches!(target.unpack(), RouteTarget::List(_)) && long_lists.last() != Some(&target) {
                    long_lists.push(target);
                }
            }
            if current == previous && !is_end {
                continue;
            }
            range_count += 1;
            // An irregular model is rejected early, so that it takes no longer to build.
            if range_count > 256 + sender / MIN_MEAN_LENGTH {
                return None;
            }
            diagonals.extend(previous.couplings.iter().map(|&coupling| {
                let [start, end] =
                    [start, sender].map(|index: usize| index.wrapping_add_signed(-coupling.distance));
                Diagonal { receivers: start..end, coupling }
            }));
            if previous.irregular_ports != 0 {
                self.irregular_ports.push((start..sender, previous.irregular_ports));
            }
            std::mem::swap(&mut previous, &mut current);
            start = sender;
        }
        Some((diagonals, long_lists))
    }

    fn find_broadcasts(&mut self, long_lists: Vec<PackedTarget>, routes: &RoutingTable) {
        let (mut budget, mut inputs) = (8 * self.component_count, Vec::new());
        for list in long_lists {
            self.broadcasts.entry(list).or_insert_with(|| {
                inputs.clear();
                let is_suitable = collect_inputs(list, routes, &mut budget, &mut inputs)
                    && inputs.len() >= MIN_COMPONENTS.max(self.component_count / MAX_BROADCAST_SPARSITY);
                is_suitable
                    .then(|| broadcast::find_ranges(&mut inputs, &self.segments))
                    .flatten()
                    .map(Arc::from)
            });
            if budget == 0 {
                break;
            }
        }
    }
}

/// Returns `None` if fewer than three quarters of the components are in long segments of dense arrays.
fn find_segments(components: &ComponentTable, is_dense: &[bool]) -> Option<Segments> {
    let (mut segments, mut start, mut dense_count) = (Segments::new(), 0, 0);
    for run in components.records.chunk_by(|a, b| a.array == b.array && a.element + 1 == b.element) {
        let (first, end) = (run[0], start + run.len());
        let array =
            Some(first.array as usize).filter(|&array| is_dense[array] && run.len() >= MIN_MEAN_LENGTH);
        match (segments.last_mut(), array) {
            (Some((last, None)), None) => last.end = end,
            _ => segments.push((Segment { start, end, first_element: first.element as usize }, array)),
        }
        dense_count += array.map_or(0, |_| run.len());
        start = end;
    }
    (4 * dense_count >= 3 * start).then_some(segments)
}

/// Appends the targets that `target` leads to, in bag order, and subtracts the number of visited ones from `budget`.
/// Returns `false` if that is used up, or if one is not an input of a component.
#[inline(always)]
fn collect_inputs(
    target: PackedTarget,
    routes: &RoutingTable,
    budget: &mut usize,
    inputs: &mut Vec<PackedTarget>,
) -> bool {
    // The stack is only for nested lists, so it is usually not allocated.
    let (mut list, mut stack) = match target.unpack() {
        RouteTarget::List(list) => (&routes.lists[list], Vec::new()),
        _ => (std::slice::from_ref(&target), Vec::new()),
    };
    loop {
        let input_count = list
            .iter()
            .take(*budget)
            .take_while(|it| matches!(it.unpack(), RouteTarget::Input { .. }))
            .count();
        inputs.extend_from_slice(&list[..input_count]);
        *budget -= input_count;
        list = match list[input_count..].split_first() {
            None if let Some(outer) = stack.pop() => outer,
            None => return true,
            Some((next, rest)) if let (RouteTarget::List(inner), 1..) = (next.unpack(), *budget) => {
                *budget -= 1;
                stack.push(rest);
                &routes.lists[inner]
            }
            Some(_) => return false,
        };
    }
}
