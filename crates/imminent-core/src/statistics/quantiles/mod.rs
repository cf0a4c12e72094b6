//! Quantiles in bounded memory.

mod dense;
mod serialize;
mod sparse;

use std::fmt;

use crate::Results;
use dense::DenseHistogram;
use sparse::SparseHistogram;

/// Up to this many distinct values are stored exactly.
const MAX_EXACT_VALUES: usize = 512;

/// Quantiles whose error is small beside both the magnitude and the spread of the values.
///
/// The result is exact for up to 512 distinct values. Beyond that, it counts values in buckets that are at most 0.4%
/// wide, and subdivides the buckets in which the values are concentrated. Buckets are leading bits, which takes no
/// logarithm, so the result is the same on every platform. It can depend on the order in which values are added.
///
/// ```
/// let mut pressures = imminent_core::statistics::Quantiles::default();
/// (1..=1000).for_each(|index| pressures.add(101_325.0 + f64::from(index) / 1000.0, 1));
/// assert!((pressures.at(0.95).unwrap() - 101_325.95).abs() < 0.002);
/// ```
#[derive(Clone)]
pub struct Quantiles {
    /// Without values, `min` exceeds `max`.
    min: f64,
    max: f64,
    /// All values, once there are more than [`MAX_EXACT_VALUES`] distinct ones.
    dense: Option<Box<DenseHistogram>>,
    /// All values until then, and afterwards those in the heavy buckets of `dense`.
    sparse: SparseHistogram,
}

impl Default for Quantiles {
    fn default() -> Quantiles {
        Quantiles {
            min: f64::INFINITY,
            max: f64::NEG_INFINITY,
            dense: None,
            sparse: SparseHistogram::default(),
        }
    }
}

impl Quantiles {
    /// Adds a finite value, as if `weight` times.
    #[inline(always)]
    pub fn add(&mut self, value: f64, weight: u64) {
        if value < self.min || value > self.max {
            self.extend_range(value);
        }
        if let Some(cell_shift) = self.dense.as_mut().map_or(Some(0), |dense| dense.add(value, weight)) {
            self.add_sparse(value, cell_shift, weight);
        }
    }

    #[cold]
    fn extend_range(&mut self, value: f64) {
        (self.min, self.max) = (self.min.min(value), self.max.max(value));
        self.dense.iter_mut().for_each(|dense| dense.extend_to(value));
    }

    #[inline(never)]
    fn add_sparse(&mut self, value: f64, cell_shift: u8, weight: u64) {
        self.sparse.add(value, cell_shift, weight);
        if self.dense.is_none() && self.sparse.len() > MAX_EXACT_VALUES {
            self.dense = Some(Box::new(DenseHistogram::new(self.min, self.max, self.sparse.iter())));
        }
        if let Some(dense) = &mut self.dense
            && (dense.update_threshold() || self.sparse.is_full())
        {
            self.sparse.rebalance(dense);
        }
    }

    /// Returns the exact minimum and maximum.
    pub fn range(&self) -> Option<(f64, f64)> {
        (self.min <= self.max).then_some((self.min, self.max))
    }

    /// Reports each of `percentiles`, from 0 to 100, under a name such as `p95` or `p99_9` that follows `prefix`.
    pub fn report(&self, prefix: &str, percentiles: &[f64], out: &mut Results) {
        for percentile in percentiles {
            let name = format!("{prefix}p{percentile}").replace('.', "_");
            out.report_with(&name, || self.at(percentile / 100.0));
        }
    }

    /// Returns the smallest value that `fraction` of the total weight does not exceed.
    pub fn at(&self, fraction: f64) -> Option<f64> {
        let (min, max) = self.range()?;
        let Some(dense) = &self.dense else {
            let values = sort_by_value(self.sparse.iter());
            let rank = compute_rank(fraction, values.iter().map(|(_, weight)| weight).sum());
            return Some(find_rank(values, rank)?.0);
        };
        let (center, bucket_weight, rank_in_bucket) = dense.find_quantile(fraction)?;
        // The values that came before their bucket was heavy are assumed to be distributed like the later ones.
        let values =
            sort_by_value(self.sparse.iter().filter(|&(value, _)| dense::round_to_center(value) == center));
        let known_weight: u64 = values.iter().map(|(_, weight)| weight).sum();
        let rank =
            (u128::from(rank_in_bucket) * u128::from(known_weight)).div_ceil(bucket_weight.max(1).into());
        let refined = find_rank(values, rank as u64).filter(|_| known_weight >= bucket_weight / 2);
        Some(refined.map_or(center, |(value, ..)| value).clamp(min, max))
    }
}

fn sort_by_value(weighted_values: impl Iterator<Item = (f64, u64)>) -> Vec<(f64, u64)> {
    let mut sorted = Vec::from_iter(weighted_values);
    sorted.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    sorted
}

/// Returns the rank of a quantile, counted from 1.
fn compute_rank(fraction: f64, total_weight: u64) -> u64 {
    // The product may exceed a whole number by its rounding error, as 0.07 × 100 does.
    let product = fraction * total_weight as f64;
    let tolerance = (2.0 * f64::EPSILON * product).min(1e-3);
    ((product - tolerance).ceil() as u64).max(1).min(total_weight)
}

/// Returns the item at which the cumulative weight reaches `rank`, its weight, and the rank within it.
fn find_rank<T>(weighted_items: impl IntoIterator<Item = (T, u64)>, mut rank: u64) -> Option<(T, u64, u64)> {
    for (item, weight) in weighted_items {
        if rank <= weight {
            return Some((item, weight, rank));
        }
        rank -= weight;
    }
    None
}

impl fmt::Debug for Quantiles {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Quantiles").finish_non_exhaustive()
    }
}
