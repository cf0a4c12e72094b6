//! Keeps components with zero-delay couplings in one partition, wherever they are in the hierarchy.
//!
//! The common case is arrays that are coupled element by element. One zero-delay coupling across a boundary forces
//! synchronous steps, so only those couplings matter. A general graph partitioner would take longer than many runs.

use super::Partitioning;
use crate::error::catch_model_error;
use crate::graph::IndexPermutation;
use crate::index::{ComponentId, StorageIndex};
use crate::kernel::{KernelState, PartitionMap};
use crate::messaging::{PackedTarget, RouteTarget};
use crate::time::Time;

/// At most this many targets are followed from one component, so a wide fan-out is only sampled.
const MAX_TARGETS: usize = 64;

/// Returns balanced partitions that cut at most half as many zero-delay couplings as `ranges`, if it finds any.
/// `get_weight` gives the work of the component at a position.
pub(super) fn improve_partitioning(
    kernel: &KernelState,
    ranges: &PartitionMap,
    get_weight: &dyn Fn(usize) -> u64,
) -> Option<Partitioning> {
    let (component_count, partition_count) = (kernel.range().len as usize, ranges.starts().len());
    // Within one array the index order is the best guide, and an array with a neighborhood buffer cannot be permuted.
    if partition_count < 2
        || kernel.hierarchy().is_one_array()
        || kernel.neighborhoods().iter_arrays().len() > 0
    {
        return None;
    }
    let edges = catch_model_error(|| collect_zero_delay_edges(kernel)).ok()?;
    let count_cut_edges = |get_partition: &dyn Fn(u32) -> usize| {
        edges.iter().filter(|&&(from, to)| get_partition(from) != get_partition(to)).count()
    };
    let initial_cut_count = count_cut_edges(&|index| ranges.get_partition(StorageIndex(index)));
    if initial_cut_count == 0 {
        return None;
    }
    let total_weight: u64 = (0..component_count).map(get_weight).sum();
    let even_weight = total_weight.div_ceil(partition_count as u64);
    [even_weight, even_weight / 16].into_iter().find_map(|max_weight| {
        let sets = DisjointSets::new((0..component_count).map(get_weight).collect(), &edges, max_weight);
        let partitions = assign_partitions(sets, total_weight, partition_count);
        let get_partition = |id: &ComponentId| partitions[id.0 as usize];
        let mut order = Vec::from_iter((0..component_count as u32).map(ComponentId));
        order.sort_by_key(get_partition);
        let members = Vec::from_iter(order.chunk_by(|a, b| get_partition(a) == get_partition(b)));
        let sum_weights = |ids: &[ComponentId]| ids.iter().map(|id| get_weight(id.0 as usize)).sum::<u64>();
        let is_balanced = members.len() == partition_count
            && members.iter().all(|ids| sum_weights(ids) <= even_weight + even_weight / 8 + 1);
        let starts =
            members.iter().scan(0, |next, ids| Some(std::mem::replace(next, *next + ids.len() as u32)));
        let map = PartitionMap::new(starts);
        (is_balanced && 2 * count_cut_edges(&|index| partitions[index as usize]) <= initial_cut_count)
            .then(|| Partitioning { map, permutation: Some(IndexPermutation::new(order)) })
    })
}

/// Returns the senders and receivers between which a message takes no time.
fn collect_zero_delay_edges(kernel: &KernelState) -> Vec<(u32, u32)> {
    let (routes, mut edges, mut targets) = (kernel.routes(), Vec::new(), Vec::<PackedTarget>::new());
    for sender in
        kernel.range().iter().filter(|&index| kernel.components().state(index).lookahead() == Time::ZERO)
    {
        targets.clear();
        targets.extend(kernel.get_output_targets(sender).iter().take(MAX_TARGETS));
        for next in 0..MAX_TARGETS {
            match targets.get(next).map(|target| target.unpack()) {
                Some(RouteTarget::Input { component, .. }) => edges.push((sender.0, component.0)),
                Some(RouteTarget::List(list)) => targets.extend(routes.lists[list].iter().take(MAX_TARGETS)),
                Some(RouteTarget::Transform(index)) if routes.transforms[index].delay == Time::ZERO => {
                    targets.push(routes.transforms[index].to);
                }
                Some(_) => {}
                None => break,
            }
        }
    }
    edges
}

/// A union-find structure in which the root of each set is its lowest element.
struct DisjointSets {
    parents: Vec<u32>,
    /// By root.
    weights: Vec<u64>,
}

impl DisjointSets {
    /// Joins the ends of each edge, unless that would make a set heavier than `max_weight`.
    fn new(weights: Vec<u64>, edges: &[(u32, u32)], max_weight: u64) -> DisjointSets {
        let mut sets = DisjointSets { parents: (0..weights.len() as u32).collect(), weights };
        for &(from, to) in edges {
            let (one, other) = (sets.find_root(from as usize), sets.find_root(to as usize));
            let weight = sets.weights[one] + sets.weights[other];
            if one != other && weight <= max_weight {
                sets.parents[one.max(other)] = one.min(other) as u32;
                sets.weights[one.min(other)] = weight;
            }
        }
        sets
    }

    fn find_root(&mut self, mut element: usize) -> usize {
        while self.parents[element] as usize != element {
            self.parents[element] = self.parents[self.parents[element] as usize];
            element = self.parents[element] as usize;
        }
        element
    }
}

/// Returns the partition of each component. Sets fill the partitions in order of their roots, which keeps a ring in order.
fn assign_partitions(mut sets: DisjointSets, total_weight: u64, partition_count: usize) -> Vec<usize> {
    let count = sets.parents.len();
    let (mut partitions, mut assigned_weight) = (Vec::with_capacity(count), 0);
    for index in 0..count {
        let (root, weight) = (sets.find_root(index), sets.weights[index]);
        partitions.push(if root < index {
            partitions[root]
        } else {
            ((assigned_weight + weight / 2) * partition_count as u64 / total_weight) as usize
        });
        assigned_weight += if root < index { 0 } else { weight };
    }
    partitions
}
