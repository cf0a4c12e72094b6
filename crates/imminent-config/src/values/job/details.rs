//! The part of a job that only some models use.
//!
//! A job is cloned and dropped at each hop, and atomic reference counts would dominate that. So the first attributes
//! are in a small block that is copied, and each thread keeps the blocks that it has dropped for reuse.

use std::sync::Arc;

use imminent::GrantId;

use super::trie::Trie;
use super::visit::VisitStamp;
use super::{Attribute, Job, pool};
use crate::values::Scalar;

const SLOT_COUNT: usize = 8;

#[derive(Default)]
pub(super) struct Details {
    slots: Slots,
    pub stamp: VisitStamp,
    /// Copy-on-write data that clones share.
    pub shared: Option<Arc<SharedDetails>>,
    /// The next unused block, while this one is in the pool.
    pub next_free: pool::Link,
}

#[derive(Clone, Copy, Default)]
struct Slots {
    /// A hash table with linear probing. An attribute's number selects its first slot.
    attributes: [Option<Attribute>; SLOT_COUNT],
    values: [Scalar; SLOT_COUNT],
}

#[derive(Clone, Default)]
pub(super) struct SharedDetails {
    /// The attributes that were added when all slots were taken.
    attributes: Trie,
    /// In order of granting.
    pub receipts: Vec<GrantId>,
    pub members: Option<Arc<Members>>,
    /// The jobs whose visits ended when they were combined into this one. Its next visit removes them.
    pub parts: Option<Arc<[Job]>>,
}

/// The jobs in a batch.
pub(super) struct Members {
    pub jobs: Vec<Job>,
    /// The number of levels of batches, including this one.
    pub depth: usize,
}

impl Details {
    /// Returns the slot that has `attribute`, or else the free one that it would get.
    #[inline]
    fn find_slot(&self, attribute: Attribute) -> Option<usize> {
        let is_usable = |&slot: &usize| self.slots.attributes[slot].is_none_or(|own| own == attribute);
        (0..SLOT_COUNT).map(|offset| (attribute.get_number() + offset) % SLOT_COUNT).find(is_usable)
    }

    #[inline(always)]
    pub fn get_direct(&self, attribute: Attribute) -> Option<Scalar> {
        let slot = attribute.get_number() % SLOT_COUNT;
        (self.slots.attributes[slot] == Some(attribute)).then(|| self.slots.values[slot])
    }

    #[inline(always)]
    pub fn get(&self, attribute: Attribute) -> Option<Scalar> {
        self.get_direct(attribute).or_else(|| self.search(attribute))
    }

    #[inline(never)]
    fn search(&self, attribute: Attribute) -> Option<Scalar> {
        match self.find_slot(attribute) {
            Some(slot) => self.slots.attributes[slot].map(|_| self.slots.values[slot]),
            None => self.shared.as_ref()?.attributes.get(attribute),
        }
    }

    #[inline(always)]
    pub fn set(&mut self, attribute: Attribute, value: Scalar) {
        let slot = attribute.get_number() % SLOT_COUNT;
        if self.slots.attributes[slot].is_some_and(|own| own != attribute) {
            return self.set_after_collision(attribute, value);
        }
        (self.slots.attributes[slot], self.slots.values[slot]) = (Some(attribute), value);
    }

    #[inline(never)]
    fn set_after_collision(&mut self, attribute: Attribute, value: Scalar) {
        match self.find_slot(attribute) {
            Some(slot) => (self.slots.attributes[slot], self.slots.values[slot]) = (Some(attribute), value),
            None => self.get_shared_mut().attributes.insert(attribute, value),
        }
    }

    #[inline(never)]
    pub fn get_shared_mut(&mut self) -> &mut SharedDetails {
        Arc::make_mut(self.shared.get_or_insert_default())
    }

    #[inline]
    pub fn visit_attributes(&self, mut visit: impl FnMut(Attribute, Scalar)) {
        for (attribute, &value) in self.slots.attributes.iter().zip(&self.slots.values) {
            attribute.iter().for_each(|&attribute| visit(attribute, value));
        }
        self.shared.iter().for_each(|shared| shared.attributes.visit_entries(&mut visit));
    }
}

/// Optional details, which are only a null pointer in a job that has none.
#[derive(Default)]
pub(super) struct PooledDetails(Option<Box<Details>>);

impl PooledDetails {
    #[inline(always)]
    pub fn get(&self) -> Option<&Details> {
        self.0.as_deref()
    }

    #[inline(always)]
    pub fn get_or_create(&mut self) -> &mut Details {
        self.0.get_or_insert_with(create_empty)
    }
}

#[inline(never)]
fn create_empty() -> Box<Details> {
    let mut details = pool::pop();
    (details.slots.attributes, details.stamp) = Default::default();
    details
}

#[inline(never)]
fn create_copy(source: &Details) -> Box<Details> {
    #[cold]
    #[inline(never)]
    fn copy_in_general(source: &Details) -> Box<Details> {
        let mut details = pool::pop();
        (details.slots, details.stamp) = (source.slots, source.stamp);
        details.shared.clone_from(&source.shared);
        details
    }
    // With only a tail call, this function saves no registers.
    let Some(mut details) = source.shared.is_none().then(pool::try_pop).flatten() else {
        return copy_in_general(source);
    };
    // Each of these is small enough to be copied without a call.
    details.slots = source.slots;
    details.stamp = source.stamp;
    details
}

#[inline(never)]
fn return_to_pool(details: Box<Details>) {
    #[cold]
    #[inline(never)]
    fn return_with_shared(mut details: Box<Details>) {
        // This may drop the members of a batch, which use the pool too.
        details.shared = None;
        pool::push(details);
    }
    if details.shared.is_some() { return_with_shared(details) } else { pool::push(details) }
}

impl Clone for PooledDetails {
    #[inline(always)]
    fn clone(&self) -> PooledDetails {
        let Some(details) = self.get() else { return PooledDetails(None) };
        std::hint::cold_path();
        PooledDetails(Some(create_copy(details)))
    }
}

impl Drop for PooledDetails {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(details) = self.0.take() {
            std::hint::cold_path();
            return_to_pool(details);
        }
    }
}
