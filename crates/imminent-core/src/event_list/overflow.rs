//! The priority queue of the items that are not in the sorted part of an event list.

use std::collections::{BTreeMap, BinaryHeap};

use crate::Time;

use super::{Event, EventId};

/// A heap is faster, but cannot remove an arbitrary item. So it is converted to a tree at the first removal.
#[derive(Clone)]
pub(super) enum OverflowQueue<T> {
    Heap(BinaryHeap<Event<T>>),
    // The box lets this variant share the heap's 24 bytes.
    #[expect(clippy::box_collection)]
    Tree(Box<BTreeMap<EventId, T>>),
}

impl<T> OverflowQueue<T> {
    pub const fn new() -> Self {
        OverflowQueue::Heap(BinaryHeap::new())
    }

    #[inline]
    pub fn len(&self) -> usize {
        match self {
            OverflowQueue::Heap(heap) => heap.len(),
            OverflowQueue::Tree(tree) => tree.len(),
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn next_time(&self) -> Option<Time> {
        match self {
            OverflowQueue::Heap(heap) => heap.peek().map(|event| event.time),
            OverflowQueue::Tree(tree) => tree.first_key_value().map(|(id, _)| id.time),
        }
    }

    #[inline]
    pub fn push(&mut self, event: Event<T>) {
        match self {
            OverflowQueue::Heap(heap) => heap.push(event),
            OverflowQueue::Tree(tree) => _ = tree.insert(event.id(), event.item),
        }
    }

    pub fn extend(&mut self, events: impl Iterator<Item = Event<T>>) {
        events.for_each(|event| self.push(event));
    }

    #[inline]
    pub fn pop(&mut self) -> Option<Event<T>> {
        match self {
            OverflowQueue::Heap(heap) => heap.pop(),
            OverflowQueue::Tree(tree) => {
                tree.pop_first().map(|(EventId { time, sequence }, item)| Event { time, sequence, item })
            }
        }
    }

    pub fn remove(&mut self, id: EventId) -> Option<T> {
        match self {
            OverflowQueue::Heap(heap) if heap.is_empty() => None,
            OverflowQueue::Heap(heap) => {
                *self = OverflowQueue::Tree(Box::new(
                    heap.drain().map(|event| (event.id(), event.item)).collect(),
                ));
                self.remove(id)
            }
            OverflowQueue::Tree(tree) => tree.remove(&id),
        }
    }

    /// Returns the items in no specified order.
    pub fn to_vec(&self) -> Vec<(EventId, &T)> {
        match self {
            OverflowQueue::Heap(heap) => heap.iter().map(|event| (event.id(), &event.item)).collect(),
            OverflowQueue::Tree(tree) => tree.iter().map(|(&id, item)| (id, item)).collect(),
        }
    }
}
