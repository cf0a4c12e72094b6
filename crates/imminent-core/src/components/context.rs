//! The data that the kernel passes to the component arrays in a step.

use std::sync::Arc;

use super::DeferredComponents;
use crate::error::ModelFunction;
use crate::index::{ComponentId, LocalIndex, PartitionRange, StorageIndex};
use crate::messaging::{MessageBuffer, Neighborhoods, RoutingTable};
use crate::time::Time;

pub(crate) struct StepContext {
    pub now: Time,
    pub range: PartitionRange,
    pub routes: Arc<RoutingTable>,
    pub messages: MessageBuffer,
    /// The components whose transition in this step gave them an ordinary time advance of zero.
    pub imminent_again: IndexList,
    /// The components whose transition gave them a new, later and finite event time.
    pub rescheduled: IndexList,
    pub deferred: DeferredComponents,
    pub current_call: CurrentCall,
    /// Whether the fast path runs a whole model that consists of one component.
    pub is_only_component: bool,
    /// The steps that the only component has begun itself, and that the kernel has not counted yet.
    pub silent_step_count: u64,
}

impl StepContext {
    pub fn new(
        range: PartitionRange,
        routes: Arc<RoutingTable>,
        mut neighborhoods: Neighborhoods,
    ) -> StepContext {
        neighborhoods.set_partition(range);
        let mut messages = MessageBuffer { neighborhoods, ..MessageBuffer::default() };
        // The fast path needs one slot.
        messages.arena.reserve_slots(1);
        StepContext {
            now: Time::ZERO,
            range,
            routes,
            messages,
            imminent_again: IndexList::new(range),
            rescheduled: IndexList::new(range),
            deferred: DeferredComponents::default(),
            current_call: CurrentCall::new(range.first, ModelFunction::Initialize),
            is_only_component: false,
            silent_step_count: 0,
        }
    }
}

/// The latest call into a model's code. It is stored before each call, so that an error can be attributed to it.
#[derive(Clone, Copy)]
pub(crate) struct CurrentCall {
    /// For a coupling, the identity of the sender. Otherwise a storage index.
    component: u32,
    pub function: ModelFunction,
}

impl CurrentCall {
    #[inline(always)]
    pub fn new(component: StorageIndex, function: ModelFunction) -> CurrentCall {
        CurrentCall { component: component.0, function }
    }

    #[inline(always)]
    pub fn in_coupling(sender: ComponentId) -> CurrentCall {
        CurrentCall { component: sender.0, function: ModelFunction::Coupling }
    }

    pub fn get_component(self, to_id: impl FnOnce(StorageIndex) -> ComponentId) -> ComponentId {
        match self.function {
            ModelFunction::Coupling => ComponentId(self.component),
            _ => to_id(StorageIndex(self.component)),
        }
    }
}

/// A list with capacity for every component of a partition, so that a conditional push needs no branch.
#[derive(Default)]
pub(crate) struct IndexList {
    slots: Box<[LocalIndex]>,
    len: usize,
}

impl IndexList {
    pub fn new(range: PartitionRange) -> IndexList {
        // A vector of zero integers is allocated without touching its pages, and collecting reuses the allocation.
        IndexList { slots: vec![0; range.len as usize + 1].into_iter().map(LocalIndex).collect(), len: 0 }
    }

    #[inline(always)]
    pub fn appender(&mut self) -> Appender<'_> {
        Appender { slots: &mut self.slots, len: self.len, list_len: &mut self.len }
    }

    #[inline(always)]
    pub fn push(&mut self, index: LocalIndex) {
        self.appender().push_if(index, true);
    }

    #[inline(always)]
    pub fn assign(&mut self, indices: &[LocalIndex]) {
        self.len = indices.len();
        self.slots[..self.len].copy_from_slice(indices);
    }

    /// Keeps the indices that satisfy `is_kept`, in order.
    #[inline(always)]
    pub fn retain(&mut self, is_kept: impl Fn(LocalIndex) -> bool) {
        let count = std::mem::take(&mut self.len);
        let mut kept = self.appender();
        for position in 0..count {
            let index = kept.slots[position];
            kept.push_if(index, is_kept(index));
        }
    }

    #[inline(always)]
    pub fn clear(&mut self) {
        self.len = 0;
    }

    #[inline(always)]
    pub fn as_slice(&self) -> &[LocalIndex] {
        &self.slots[..self.len]
    }

    #[inline(always)]
    pub fn as_mut_slice(&mut self) -> &mut [LocalIndex] {
        &mut self.slots[..self.len]
    }
}

/// Appends to an [`IndexList`], and keeps the length in a register until it is dropped.
pub(crate) struct Appender<'a> {
    slots: &'a mut [LocalIndex],
    len: usize,
    list_len: &'a mut usize,
}

impl Appender<'_> {
    /// Returns the slots after the end of the list. [`advance`](Self::advance) appends the first `count` of them.
    #[inline(always)]
    pub fn get_spare_slots(&mut self) -> &mut [LocalIndex] {
        &mut self.slots[self.len..]
    }

    #[inline(always)]
    pub fn advance(&mut self, count: usize) {
        self.len += count;
    }

    #[inline(always)]
    pub fn push_if(&mut self, index: LocalIndex, condition: bool) {
        self.slots[self.len] = index;
        self.len += usize::from(condition);
    }
}

impl Drop for Appender<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        *self.list_len = self.len;
    }
}
