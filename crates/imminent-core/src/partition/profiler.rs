//! Predicts from a sample of sequential steps whether threads would be faster, and plans their partitions.

use super::lookahead::LookaheadBounds;
use super::work::WorkEstimate;
use super::{Coordinator, Division, Partitioning};
use crate::error::catch_model_error;
use crate::index::{LocalIndex, StorageIndex};
use crate::kernel::KernelState;
use crate::time::Time;

/// With less work in a synchronization round, in seconds, the threads would mostly wait for each other.
const MIN_ROUND_DURATION: f64 = 40e-6;
/// With transitions of fewer seconds, the dense path, which partitions lack, is as fast as two threads.
const MAX_DENSE_TRANSITION_DURATION: f64 = 300e-9;
/// A sample ends after this many seconds, or after this many steps.
const SAMPLE_DURATION: f64 = 1e-3;
const MAX_SAMPLE_STEPS: u32 = 2000;
/// In a model that is one array, the lookahead is estimated from this many components at the end of each partition.
const BOUNDARY_SAMPLE_SIZE: u32 = 1000;

/// Consecutive steps of a sequential run.
#[derive(Clone, Copy, Default)]
pub(crate) struct Sample {
    pub step_count: u32,
    pub transition_count: u64,
    /// The duration of the steps in seconds.
    pub duration: f64,
    /// The seconds that a unit of model time took before the sample, when the steps were not timed one by one.
    pub duration_per_unit: f64,
}

impl Sample {
    pub fn is_complete(self) -> bool {
        self.duration >= SAMPLE_DURATION || self.step_count >= MAX_SAMPLE_STEPS
    }

    fn has_wide_steps(self) -> bool {
        self.duration >= MIN_ROUND_DURATION * f64::from(self.step_count)
            && self.transition_count >= 3 * u64::from(self.step_count)
    }

    /// `bounds` has an entry for each partition, or none if a model's `lookahead` failed.
    fn has_long_windows(self, kernel: &KernelState, bounds: &[LookaheadBounds]) -> bool {
        let get_length = |bounds: &LookaheadBounds| {
            bounds.lookahead.min(bounds.find_earliest_output_time(kernel).saturating_sub(kernel.time().now))
        };
        let window_length = bounds.iter().map(get_length).min().unwrap_or(Time::ZERO);
        self.duration_per_unit * window_length.as_f64() >= MIN_ROUND_DURATION
    }
}

pub(crate) struct ParallelismProfiler {
    thread_count: usize,
    /// Partitions of equal size and their bounds, from the first sample to the next split.
    even: Option<(Partitioning, Vec<LookaheadBounds>)>,
    work: WorkEstimate,
}

impl ParallelismProfiler {
    pub fn new(thread_count: usize) -> ParallelismProfiler {
        ParallelismProfiler { thread_count, even: None, work: WorkEstimate::default() }
    }

    pub fn begin_sample(&mut self) {
        self.work.clear_transitions();
    }

    /// Notes the transitions of a sampled step, whose messages have been routed.
    pub fn record_step(&mut self, kernel: &KernelState) {
        self.work.add_transitions(kernel.get_active_components());
    }

    /// Returns whether threads would be faster in the part of the run that has just been sampled.
    pub fn is_favorable(&mut self, kernel: &KernelState, sample: Sample) -> bool {
        let (partitioning, bounds) = self.even.get_or_insert_with(|| {
            let partitioning = Division::Even(self.thread_count).partition(kernel).unwrap_or_default();
            let bounds = compute_bounds(kernel, &partitioning);
            (partitioning, bounds)
        });
        let partition_count = partitioning.map.starts().len();
        let is_dense_path_faster = partition_count == 2
            && kernel.has_dense_path()
            && sample.duration < MAX_DENSE_TRANSITION_DURATION * sample.transition_count as f64;
        partition_count > 1
            && ((sample.has_wide_steps() && !is_dense_path_faster) || sample.has_long_windows(kernel, bounds))
    }

    /// Returns partitions with about equal work, after `sample` has been found favorable.
    pub fn plan_partitions(&mut self, kernel: &KernelState, sample: Sample) -> Partitioning {
        let (even, _) = self.even.take().expect("a sample has been favorable");
        self.work.balance(kernel, even, |weighted| {
            sample.has_wide_steps() || sample.has_long_windows(kernel, &compute_bounds(kernel, weighted))
        })
    }

    /// Learns from the load of the planned partitions.
    pub fn record_load(&mut self, coordinator: &Coordinator) {
        self.work.correct_costs(coordinator);
    }
}

fn compute_bounds(kernel: &KernelState, partitioning: &Partitioning) -> Vec<LookaheadBounds> {
    let (permutation, starts) = (partitioning.permutation.as_ref(), partitioning.map.starts());
    let ends = starts.iter().skip(1).map(|end| end.0).chain([kernel.hierarchy().component_count]);
    let is_one_array = kernel.hierarchy().is_one_array();
    let compute_for_partition = |(start, end): (&StorageIndex, u32)| {
        let is_inside = |index: StorageIndex| {
            (start.0..end)
                .contains(&permutation.map_or(index, |moved| moved.get_storage_index(index.unpermuted())).0)
        };
        let first =
            if is_one_array { end.saturating_sub(BOUNDARY_SAMPLE_SIZE).max(start.0) } else { start.0 };
        let sample = (first..end)
            .map(|index| LocalIndex(permutation.map_or(index, |moved| moved.get_id(StorageIndex(index)).0)));
        LookaheadBounds::new(kernel, &is_inside, sample)
    };
    catch_model_error(|| starts.iter().zip(ends).map(compute_for_partition).collect()).unwrap_or_default()
}
