//! Estimates the work of each component, and finds partitions with equal work.

use super::{Coordinator, Partitioning};
use crate::index::{ComponentId, LocalIndex};
use crate::kernel::{KernelState, PartitionMap};

/// A sample misses most components of a large model, so an even share of this many parts of the work is assumed.
const SAMPLED_TO_ASSUMED_RATIO: f64 = 19.0;
/// The weight of a component with no sampled transition and average cost.
const BASE_WEIGHT: f64 = 16.0;
/// One measurement changes the cost of a transition by at most this factor.
const MAX_CORRECTION: f64 = 16.0;
/// A cut may always move this far to avoid the interior of a coupled model.
const MIN_CUT_SLACK: u32 = 8;

#[derive(Default)]
pub(super) struct WorkEstimate {
    /// The component of each sampled transition.
    transitions: Vec<LocalIndex>,
    /// The relative cost of a transition of each component. It is empty until partitions have been timed.
    costs: Vec<f32>,
    /// The share of the work that was predicted for each of the latest partitions.
    predicted_shares: Vec<f64>,
}

impl WorkEstimate {
    pub fn clear_transitions(&mut self) {
        self.transitions.clear();
    }

    pub fn add_transitions(&mut self, components: &[LocalIndex]) {
        self.transitions.extend(components);
    }

    /// Returns partitions whose heaviest has at least a tenth less work than that of `even`, and which `is_accepted`,
    /// or else `even`.
    pub fn balance(
        &mut self,
        kernel: &KernelState,
        even: Partitioning,
        is_accepted: impl FnOnce(&Partitioning) -> bool,
    ) -> Partitioning {
        // Dynamic models restrict the cuts, and their components have no lasting positions.
        if kernel.hierarchy().has_dynamic_models() {
            return even;
        }
        let (weights, partition_count) =
            (self.compute_weights(kernel.range().len as usize), even.map.starts().len());
        self.predicted_shares = compute_shares(&weights, &even);
        let max_share = 0.9 * find_max(&self.predicted_shares);
        if max_share * (partition_count as f64) < 1.0 {
            return even;
        }
        let map = PartitionMap::new(find_weighted_starts(kernel, &weights, partition_count));
        let clustered = super::clustering::improve_partitioning(kernel, &map, &|position| weights[position]);
        let weighted = clustered.unwrap_or(Partitioning { map, permutation: None });
        let shares = compute_shares(&weights, &weighted);
        if find_max(&shares) > max_share || !is_accepted(&weighted) {
            return even;
        }
        self.predicted_shares = shares;
        weighted
    }

    fn compute_weights(&self, component_count: usize) -> Vec<u64> {
        let increment = SAMPLED_TO_ASSUMED_RATIO * component_count as f64 / self.transitions.len() as f64;
        let mut activity = vec![1.0; component_count];
        self.transitions.iter().for_each(|&index| activity[index] += increment);
        let costs = self.costs.iter().copied().chain(std::iter::repeat(1.0));
        activity
            .into_iter()
            .zip(costs)
            .map(|(activity, cost)| 1 + (BASE_WEIGHT * activity * f64::from(cost)) as u64)
            .collect()
    }

    /// Corrects the costs in each partition by the ratio of its measured share of the work to the predicted one.
    pub fn correct_costs(&mut self, coordinator: &Coordinator) {
        let busy_times = coordinator.list_busy_times();
        let total: f64 = busy_times.iter().sum();
        if self.predicted_shares.len() != busy_times.len() || total == 0.0 {
            return;
        }
        let compute_factor = |(busy_time, share): (&f64, &f64)| {
            (busy_time / total / share).clamp(1.0 / MAX_CORRECTION, MAX_CORRECTION) as f32
        };
        let factors = Vec::from_iter(busy_times.iter().zip(&self.predicted_shares).map(compute_factor));
        self.costs.resize(coordinator.get_any_kernel().hierarchy().component_count as usize, 1.0);
        for (id, cost) in (0..).map(ComponentId).zip(&mut self.costs) {
            // The bounds keep the sum of the weights far below 2^64.
            *cost = (*cost * factors[coordinator.get_partition(id)]).clamp(1e-2, 1e3);
        }
    }
}

fn compute_shares(weights: &[u64], partitioning: &Partitioning) -> Vec<f64> {
    let mut sums = vec![0; partitioning.map.starts().len()];
    (0..)
        .map(ComponentId)
        .zip(weights)
        .for_each(|(id, weight)| sums[partitioning.get_partition(id)] += weight);
    let total: u64 = sums.iter().sum();
    sums.into_iter().map(|sum| sum as f64 / total as f64).collect()
}

pub(super) fn find_max(values: &[f64]) -> f64 {
    values.iter().copied().fold(0.0, f64::max)
}

/// Returns the first position of each of up to `partition_count` ranges of about equal weight.
fn find_weighted_starts(kernel: &KernelState, weights: &[u64], partition_count: usize) -> Vec<u32> {
    // The weight before the middle of each component.
    let middles = Vec::from_iter(
        weights.iter().scan(0, |sum, weight| Some(std::mem::replace(sum, *sum + weight) + weight / 2)),
    );
    let even_weight = weights.iter().sum::<u64>() / partition_count as u64;
    let find_position =
        |weight| middles.partition_point(|&middle| middle < weight).clamp(1, weights.len() - 1) as u32;
    let ideal_cuts = (1..partition_count as u64).map(|partition| {
        let (weight, slack) = (partition * even_weight, even_weight / 16);
        let [lowest, ideal, highest] = [weight - slack, weight, weight + slack].map(find_position);
        (ideal, (ideal - lowest).min(highest - ideal).max(MIN_CUT_SLACK))
    });
    let mut starts = kernel.hierarchy().find_cuts(ideal_cuts);
    starts.sort_unstable();
    starts.dedup();
    starts
}
