//! Sorts lists of component indices.

use crate::components::ComponentTable;
use crate::index::LocalIndex;

/// Sorts in linear time with a bitmap, if a list is dense enough.
pub(crate) struct Sorter {
    /// All zero between calls.
    bitmap: Vec<u64>,
    /// The scratch space of `group_by_array`.
    keyed: Vec<(u32, LocalIndex)>,
    positions: Vec<u32>,
}

impl Sorter {
    pub fn new(components: usize) -> Sorter {
        Sorter { bitmap: vec![0; components.div_ceil(64)], keyed: Vec::new(), positions: Vec::new() }
    }

    /// Returns whether the bitmap is faster than a comparison sort for `count` indices.
    #[inline]
    pub fn is_dense(&self, count: usize) -> bool {
        count >= 24 && count * 8 >= self.bitmap.len()
    }

    /// Sorts indices that are all different.
    #[inline]
    pub fn sort_distinct(&mut self, indices: &mut [LocalIndex]) {
        if is_ascending(indices) {
            return;
        }
        if self.is_dense(indices.len()) {
            self.sort_with_bitmap(indices);
        } else {
            indices.sort_unstable();
        }
    }

    /// Sorts indices and removes duplicates.
    #[inline]
    pub fn sort(&mut self, indices: &mut Vec<LocalIndex>) {
        if is_ascending(indices) {
            return;
        }
        if self.is_dense(indices.len()) {
            let distinct = self.sort_with_bitmap(indices);
            indices.truncate(distinct);
        } else {
            indices.sort_unstable();
            indices.dedup();
        }
    }

    /// Sorts indices by their component array, with a counting sort.
    pub fn group_by_array(&mut self, indices: &mut [LocalIndex], components: &ComponentTable) {
        self.keyed.clear();
        self.keyed.extend(indices.iter().map(|&index| (components.records[index].array, index)));
        self.positions.clear();
        self.positions.resize(components.arrays.all.len(), 0);
        let (positions, mut total) = (self.positions.as_mut_slice(), 0);
        self.keyed.iter().for_each(|&(array, _)| positions[array as usize] += 1);
        positions.iter_mut().for_each(|count| total += std::mem::replace(count, total));
        for &(array, index) in &self.keyed {
            let position = &mut positions[array as usize];
            indices[*position as usize] = index;
            *position += 1;
        }
    }

    /// Returns the number of distinct indices.
    fn sort_with_bitmap(&mut self, indices: &mut [LocalIndex]) -> usize {
        for &LocalIndex(index) in &*indices {
            self.bitmap[index as usize / 64] |= 1 << (index % 64);
        }
        let mut distinct = 0;
        for (index, word) in self.bitmap.iter_mut().enumerate() {
            while *word != 0 {
                indices[distinct] = LocalIndex(index as u32 * 64 + word.trailing_zeros());
                distinct += 1;
                *word &= *word - 1;
            }
        }
        distinct
    }
}

#[inline]
fn is_ascending(indices: &[LocalIndex]) -> bool {
    indices.windows(2).fold(true, |ascends, pair| ascends & (pair[0] < pair[1]))
}
