//! The components that a neighbor's output activates in the current step.

use crate::index::LocalIndex;

/// A bitmap over a partition's components. Draining it costs time only for the words that are in use.
#[derive(Default)]
pub struct SubscriberSet {
    words: Box<[u64]>,
    /// The first `used_count` entries are the indices of the nonzero words. There is one spare entry.
    used_words: Box<[u32]>,
    used_count: usize,
    /// The local index of element 0 of the current array, modulo 2³².
    pub(crate) offset: u32,
}

impl SubscriberSet {
    pub(crate) fn new(component_count: u32) -> SubscriberSet {
        let word_count = component_count as usize / 64 + 2;
        let (words, used_words) = (vec![0; word_count].into(), vec![0; word_count + 1].into());
        SubscriberSet { words, used_words, used_count: 0, offset: 0 }
    }

    /// Inserts the element `first_element + i` for each set bit `i` of `bits`. `first_element` and all inserted elements
    /// must be in the range that [`set_local_elements`](super::NeighborhoodBuffer::set_local_elements) received.
    #[inline(always)]
    pub fn insert(&mut self, first_element: usize, bits: u64) {
        let index = (first_element as u32).wrapping_add(self.offset);
        let shifted = u128::from(bits) << (index % 64);
        for (word_index, bits) in [(index / 64, shifted as u64), (index / 64 + 1, (shifted >> 64) as u64)] {
            let word = &mut self.words[word_index as usize];
            let is_new = (*word == 0) & (bits != 0);
            *word |= bits;
            self.used_words[self.used_count] = word_index;
            self.used_count += usize::from(is_new);
        }
    }

    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.used_count == 0
    }

    #[inline(always)]
    pub(crate) fn contains(&self, LocalIndex(index): LocalIndex) -> bool {
        self.words.get(index as usize / 64).is_some_and(|word| word >> (index % 64) & 1 == 1)
    }

    /// Empties the set, and calls `visit` with each member in ascending order.
    #[inline(always)]
    pub(crate) fn drain(&mut self, mut visit: impl FnMut(LocalIndex)) {
        let used_count = std::mem::take(&mut self.used_count);
        if used_count * 16 < self.words.len() {
            self.used_words[..used_count].sort_unstable();
        } else {
            let mut position = 0;
            for (word_index, &word) in (0..).zip(&self.words) {
                self.used_words[position] = word_index;
                position += usize::from(word != 0);
            }
        }
        for &word_index in &self.used_words[..used_count] {
            let mut word = std::mem::take(&mut self.words[word_index as usize]);
            while word != 0 {
                visit(LocalIndex(word_index * 64 + word.trailing_zeros()));
                word &= word - 1;
            }
        }
    }
}
