//! The numberings of atomic components. Each has its own type, so that one cannot be used for another.

use std::ops::{Index, IndexMut};

use serde::{Deserialize, Serialize};

/// The identity of an atomic component: its depth-first position in the hierarchy. It determines the component's path.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct ComponentId(pub u32);

impl ComponentId {
    /// The sender of input that is injected from outside the model.
    pub const OUTSIDE: ComponentId = ComponentId(u32::MAX);

    #[inline(always)]
    pub fn order_key(self) -> OrderKey {
        OrderKey(self.0.wrapping_add(1))
    }

    /// Returns the storage index that the component has unless an `IndexPermutation` has moved it.
    #[inline(always)]
    pub fn unpermuted(self) -> StorageIndex {
        StorageIndex(self.0)
    }
}

/// The position of a sender's messages in a bag: input from outside first, and then by [`ComponentId`].
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct OrderKey(u32);

impl OrderKey {
    #[inline(always)]
    pub fn sender(self) -> ComponentId {
        ComponentId(self.0.wrapping_sub(1))
    }
}

/// The position of a component in the order in which each partition is a range. Routes lead to storage indices.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct StorageIndex(pub u32);

impl StorageIndex {
    /// Returns the identity of the component here, unless an `IndexPermutation` has moved components.
    #[inline(always)]
    pub fn unpermuted(self) -> ComponentId {
        ComponentId(self.0)
    }
}

/// A storage index relative to the start of its partition. A kernel's own tables and lists use it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct LocalIndex(pub u32);

/// The consecutive storage indices that one kernel owns.
#[derive(Clone, Copy)]
pub(crate) struct PartitionRange {
    pub first: StorageIndex,
    pub len: u32,
}

impl PartitionRange {
    /// Returns the local index of `index`, which is at least `len` if the range does not contain it.
    #[inline(always)]
    pub fn offset(self, index: StorageIndex) -> LocalIndex {
        LocalIndex(index.0.wrapping_sub(self.first.0))
    }

    #[inline(always)]
    pub fn to_local(self, index: StorageIndex) -> Option<LocalIndex> {
        Some(self.offset(index)).filter(|local| local.0 < self.len)
    }

    #[inline(always)]
    pub fn contains(self, index: StorageIndex) -> bool {
        self.to_local(index).is_some()
    }

    #[inline(always)]
    pub fn to_storage(self, index: LocalIndex) -> StorageIndex {
        StorageIndex(self.first.0 + index.0)
    }

    pub fn iter(self) -> impl Iterator<Item = LocalIndex> {
        (0..self.len).map(LocalIndex)
    }
}

/// Returns the elements of a kernel's table with their indices.
#[inline(always)]
pub(crate) fn enumerate_local<T>(
    table: impl IntoIterator<Item = T>,
) -> impl Iterator<Item = (LocalIndex, T)> {
    (0..).map(LocalIndex).zip(table)
}

macro_rules! index_by_local {
    ($($table:ty),*) => {$(
        impl<T> Index<LocalIndex> for $table {
            type Output = T;

            #[inline(always)]
            fn index(&self, index: LocalIndex) -> &T {
                &self[index.0 as usize]
            }
        }

        impl<T> IndexMut<LocalIndex> for $table {
            #[inline(always)]
            fn index_mut(&mut self, index: LocalIndex) -> &mut T {
                &mut self[index.0 as usize]
            }
        }
    )*};
}

index_by_local!([T], Vec<T>);

/// Returns the positions of the set bits, in ascending order.
#[inline(always)]
pub(crate) fn iter_ones(mut word: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let position = std::num::NonZeroU64::new(word)?.trailing_zeros();
        word &= word - 1;
        Some(position as usize)
    })
}
