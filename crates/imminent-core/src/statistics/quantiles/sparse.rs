//! A histogram that stores only its occupied cells. It subdivides each bucket of the dense histogram according to
//! that bucket's share of the weight.

use std::collections::HashMap;

use foldhash::fast::FixedState;

use super::dense::{self, DenseHistogram, get_bucket};

/// How many cells the buckets share after rebalancing. As many new cells cause the next rebalancing.
const CELL_BUDGET: usize = 1500;
/// Each bucket gets this many cells on top of its share, so that the tails are resolved too.
const MIN_CELLS_PER_BUCKET: usize = 16;
/// A cell must not straddle two buckets, which are centered on their values.
const MAX_CELL_SHIFT: u32 = dense::DROPPED_BITS - 1;

#[derive(Clone, Default)]
pub(super) struct SparseHistogram {
    /// The key is the bit pattern of a value, with as many low bits cleared as the cell shift of its bucket says.
    weights: HashMap<u64, u64, FixedState>,
    pub rebalanced_cell_count: usize,
}

impl SparseHistogram {
    #[inline]
    pub fn add(&mut self, value: f64, cell_shift: u8, weight: u64) {
        // Adding zero turns -0 into 0.
        *self.weights.entry((value + 0.0).to_bits() & (u64::MAX << cell_shift)).or_default() += weight;
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.weights.len()
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.len() > self.rebalanced_cell_count + CELL_BUDGET
    }

    /// Divides the budget among the heavy buckets of `dense`, and removes the cells of the other buckets.
    #[cold]
    pub fn rebalance(&mut self, dense: &mut DenseHistogram) {
        let mut cells = Vec::from_iter(self.weights.drain());
        cells.sort_unstable_by_key(|&(bits, _)| bits);
        let total_weight: u64 = cells.iter().map(|(_, weight)| weight).sum();
        let get_cell_bucket = |&(bits, _): &(u64, u64)| get_bucket(f64::from_bits(bits));
        for group in cells.chunk_by(|a, b| get_cell_bucket(a) == get_cell_bucket(b)) {
            let share = group.iter().map(|(_, weight)| weight).sum::<u64>() as f64 / total_weight as f64;
            let choose = |old_shift| {
                choose_cell_shift(
                    group,
                    MIN_CELLS_PER_BUCKET + (share * CELL_BUDGET as f64) as usize,
                    old_shift,
                )
            };
            if let Some(shift) = dense.update_cell_shift(get_cell_bucket(&group[0]), choose) {
                group.iter().for_each(|&(bits, weight)| self.add(f64::from_bits(bits), shift, weight));
            }
        }
        self.rebalanced_cell_count = self.len();
        // A low load factor keeps probe sequences short.
        self.weights.shrink_to(4 * self.len());
    }

    /// Returns each cell's value of least magnitude with its weight, in no specified order.
    pub fn iter(&self) -> impl Iterator<Item = (f64, u64)> {
        self.weights.iter().map(|(&bits, &weight)| (f64::from_bits(bits), weight))
    }
}

/// Returns how many bits to drop, so that the sorted `cells` of one bucket become about `budget` cells or fewer.
fn choose_cell_shift(cells: &[(u64, u64)], budget: usize, old_shift: u8) -> u8 {
    if cells.len() <= budget {
        // The bucket's share may have grown. Later values then get a finer resolution.
        return old_shift.saturating_sub((budget / cells.len()).ilog2().saturating_sub(1) as u8);
    }
    // Two neighbors merge once their highest differing bit is dropped.
    let mut differences = Vec::from_iter(cells.array_windows().map(|[a, b]| a.0 ^ b.0));
    let difference = *differences.select_nth_unstable(cells.len() - budget - 1).1;
    (difference.ilog2() + 1).min(MAX_CELL_SHIFT) as u8
}
