//! The order of storage, where it differs from the depth-first order.
//!
//! Components are permuted once, when a model is partitioned for threads, if that makes each partition a range with few
//! zero-delay couplings to the others. Bag order and all that users see still follow [`ComponentId`].

use super::Hierarchy;
use crate::index::{ComponentId, StorageIndex};
use crate::messaging::Arena;

/// It preserves the order of the components within each partition.
pub(crate) struct IndexPermutation {
    ids: Vec<ComponentId>,
    storage_indices: Vec<StorageIndex>,
}

impl IndexPermutation {
    /// `ids` lists the components in the order of storage.
    pub fn new(ids: Vec<ComponentId>) -> IndexPermutation {
        let mut storage_indices = vec![StorageIndex(0); ids.len()];
        (0..).zip(&ids).for_each(|(index, id)| storage_indices[id.0 as usize] = StorageIndex(index));
        IndexPermutation { ids, storage_indices }
    }

    pub fn iter_ids(&self) -> impl ExactSizeIterator<Item = ComponentId> {
        self.ids.iter().copied()
    }

    #[inline]
    pub fn get_id(&self, index: StorageIndex) -> ComponentId {
        self.ids.get(index.0 as usize).copied().unwrap_or(index.unpermuted())
    }

    #[inline]
    pub fn get_storage_index(&self, id: ComponentId) -> StorageIndex {
        self.storage_indices.get(id.0 as usize).copied().unwrap_or(id.unpermuted())
    }
}

impl Hierarchy {
    #[inline]
    pub fn get_id(&self, index: StorageIndex) -> ComponentId {
        self.permutation.get().map_or(index.unpermuted(), |permutation| permutation.get_id(index))
    }

    #[inline]
    pub fn get_storage_index(&self, id: ComponentId) -> StorageIndex {
        self.permutation.get().map_or(id.unpermuted(), |permutation| permutation.get_storage_index(id))
    }

    /// Corrects the senders of a step's outputs, which the component arrays set as if nothing were permuted.
    #[inline]
    pub fn remap_sender_ids(&self, arena: &mut Arena) {
        if let Some(permutation) = self.permutation.get() {
            arena.map_senders(|sender| permutation.get_id(sender.unpermuted()));
        }
    }
}
