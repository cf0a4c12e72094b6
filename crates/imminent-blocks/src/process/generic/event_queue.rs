//! A stable priority queue.

use std::cmp::Ordering;
use std::collections::{BTreeSet, BinaryHeap, VecDeque};

/// The maximum length of [`EventQueue::near`].
const NEAR_CAPACITY: usize = 32;

/// A priority queue that returns the item with the smallest key, and items with equal keys in order of insertion.
///
/// With times as keys it is a future event list, and with priorities it is the queue of a resource.
pub struct EventQueue<K, T> {
    /// The smallest entries in descending order, which are all the entries of a short queue. It is empty only if the
    /// queue is, and has no canceled entry.
    near: Vec<Entry<K, T>>,
    /// The number of entries of `sorted` and `heap` that have not been canceled.
    far_count: usize,
    /// Entries in ascending order. Keys that arrive in order never enter the heap.
    sorted: VecDeque<Entry<K, T>>,
    heap: BinaryHeap<Entry<K, T>>,
    /// The entries of `sorted` and `heap` that have been canceled.
    canceled: BinaryHeap<Entry<K, ()>>,
    last_sequence: u64,
}

/// If `key` and `sequence` were adjacent, they would be stored separately and loaded together, which stalls the processor.
#[repr(C)]
struct Entry<K, T> {
    key: K,
    item: T,
    sequence: u64,
}

impl<K, T> Default for EventQueue<K, T> {
    fn default() -> Self {
        let (near, sorted, heap, canceled) = Default::default();
        EventQueue { near, far_count: 0, sorted, heap, canceled, last_sequence: 0 }
    }
}

impl<K: Ord, T> EventQueue<K, T> {
    /// Inserts an item, and returns its sequence number, which counts from 1. It takes constant time if `key` is the
    /// largest or the smallest of those that were inserted this way.
    #[inline(always)]
    pub fn push(&mut self, key: K, item: T) -> u64 {
        self.insert(key, item, true)
    }

    /// Inserts an item in logarithmic time, without affecting the cost of later calls of [`push`](Self::push).
    #[inline(always)]
    pub fn push_unordered(&mut self, key: K, item: T) {
        self.insert(key, item, false);
    }

    /// Has the effect of [`push`](Self::push), and is faster if `key` is usually the largest.
    /// Each case creates the item in place, since copying one that was just stored in pieces stalls the processor.
    #[inline(always)]
    pub fn push_largest(&mut self, key: K, create_item: impl FnOnce() -> T) -> u64 {
        let sequence = self.create_sequence();
        match self.near.is_empty() {
            true => self.near.push(Entry { key, sequence, item: create_item() }),
            false => self.insert_anywhere(key, sequence, create_item(), true),
        }
        sequence
    }

    /// Returns the sequence number of the next item.
    #[inline(always)]
    pub fn get_next_sequence(&self) -> u64 {
        self.last_sequence + 1
    }

    /// Consumes and returns the next sequence number.
    #[inline(always)]
    pub fn create_sequence(&mut self) -> u64 {
        self.last_sequence += 1;
        self.last_sequence
    }

    #[inline(always)]
    fn insert(&mut self, key: K, item: T, may_be_sorted: bool) -> u64 {
        let sequence = self.create_sequence();
        if self.far_count == 0 && self.near.len() < NEAR_CAPACITY {
            self.insert_near(key, sequence, item);
        } else {
            self.insert_anywhere(key, sequence, item, may_be_sorted);
        }
        sequence
    }

    /// Moves the entries through a local variable, since `Vec::insert` would call `memmove` for one or two.
    ///
    /// In a large caller, `Vec::push` would not be inlined, and would stall on an entry that was stored in pieces.
    #[inline(never)]
    fn insert_near(&mut self, key: K, sequence: u64, item: T) {
        let mut entry = Entry { key, item, sequence };
        let mut later = &self.near[..];
        while let [rest @ .., last] = later
            && last.key <= entry.key
        {
            later = rest;
        }
        let position = later.len();
        self.near[position..].iter_mut().for_each(|slot| std::mem::swap(slot, &mut entry));
        self.near.push(entry);
    }

    /// Inserts an entry into a queue that is not empty.
    #[inline(never)]
    fn insert_anywhere(&mut self, key: K, sequence: u64, item: T, may_be_sorted: bool) {
        let entry = Entry { key, sequence, item };
        if entry.key < self.near[0].key {
            self.evict_if_near_is_full();
            return self.insert_near(entry.key, sequence, entry.item);
        }
        match may_be_sorted && self.sorted.back().is_none_or(|last| last.key <= entry.key) {
            true => self.sorted.push_back(entry),
            false => self.heap.push(entry),
        }
        self.far_count += 1;
    }

    /// Moves the largest entry out of `near`, if that is full.
    #[inline(always)]
    fn evict_if_near_is_full(&mut self) {
        if self.near.len() == NEAR_CAPACITY {
            // A canceled entry of `sorted` can precede those of `near`.
            let evicted = self.near.remove(0);
            match self.sorted.front().is_none_or(|front| evicted > *front) {
                true => self.sorted.push_front(evicted),
                false => self.heap.push(evicted),
            }
            self.far_count += 1;
        }
    }

    /// Inserts an item that has its sequence number already, and that precedes all others.
    #[inline(always)]
    pub fn restore_first(&mut self, key: K, sequence: u64, item: T) {
        self.evict_if_near_is_full();
        self.near.push(Entry { key, item, sequence });
    }

    /// Returns the first key and its item.
    #[inline(always)]
    pub fn peek(&self) -> Option<(&K, &T)> {
        self.near.last().map(|first| (&first.key, &first.item))
    }

    /// Removes the first item, and returns it after its key and its sequence number.
    #[inline(always)]
    pub fn pop(&mut self) -> Option<(K, u64, T)> {
        let Entry { key, sequence, item } = self.near.pop()?;
        if self.far_count > 0 {
            self.refill_near();
        }
        Some((key, sequence, item))
    }

    /// Has the effect of [`push`](Self::push) and then [`pop`](Self::pop), for a `key` that is not less than the first.
    ///
    /// # Panics
    /// Panics if the queue is empty.
    #[inline(always)]
    pub fn replace_first(&mut self, key: K, item: T) -> (K, u64, T) {
        let sequence = self.create_sequence();
        if self.far_count > 0 {
            return self.replace_first_anywhere(key, sequence, item);
        }
        let [later @ .., first] = &mut self.near[..] else { panic!("the queue is empty") };
        let removed = std::mem::replace(first, Entry { key, sequence, item });
        let (mut later, mut inserted) = (later, first);
        while let [rest @ .., last] = later
            && last.key <= inserted.key
        {
            std::mem::swap(last, inserted);
            (later, inserted) = (rest, last);
        }
        (removed.key, removed.sequence, removed.item)
    }

    #[inline(never)]
    fn replace_first_anywhere(&mut self, key: K, sequence: u64, item: T) -> (K, u64, T) {
        self.insert_anywhere(key, sequence, item, true);
        self.pop().expect("the queue has two items")
    }

    /// If `near` is empty, moves the smallest entry that has not been canceled there.
    #[inline(never)]
    fn refill_near(&mut self) {
        while self.near.is_empty() {
            let is_in_heap =
                self.heap.peek().is_some_and(|top| self.sorted.front().is_none_or(|front| top > front));
            let Some(entry) = (if is_in_heap { self.heap.pop() } else { self.sorted.pop_front() }) else {
                return;
            };
            if self.canceled.peek().is_some_and(|canceled| canceled.sequence == entry.sequence) {
                self.canceled.pop();
            } else {
                self.near.push(entry);
                self.far_count -= 1;
            }
        }
    }

    /// Removes the item with this key and sequence number, which must be in the queue. It takes logarithmic amortized
    /// time, and canceled items never occupy much more memory than the others.
    pub fn cancel(&mut self, key: K, sequence: u64) {
        if let Some(index) = self.near.iter().rposition(|entry| entry.sequence == sequence) {
            self.near.remove(index);
            return self.refill_near();
        }
        self.canceled.push(Entry { key, sequence, item: () });
        self.far_count -= 1;
        if self.canceled.len() > self.len() + 16 {
            let mut canceled = std::mem::take(&mut self.canceled).into_vec();
            canceled.sort_unstable_by_key(|entry| entry.sequence);
            let is_live = |entry: &Entry<K, T>| {
                canceled.binary_search_by_key(&entry.sequence, |it| it.sequence).is_err()
            };
            self.sorted.retain(is_live);
            self.heap.retain(is_live);
            canceled.clear();
            self.canceled = canceled.into();
        }
    }

    /// Returns the number of items.
    pub fn len(&self) -> usize {
        self.near.len() + self.far_count
    }

    /// Returns whether there are no items.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.near.is_empty()
    }

    /// Returns each key with its sequence number and its item, in no specified order.
    pub fn iter(&self) -> impl Iterator<Item = (&K, u64, &T)> {
        let canceled = BTreeSet::from_iter(self.canceled.iter().map(|entry| entry.sequence));
        let entries = self.near.iter().chain(&self.sorted).chain(&self.heap);
        entries
            .filter(move |entry| !canceled.contains(&entry.sequence))
            .map(|entry| (&entry.key, entry.sequence, &entry.item))
    }
}

/// Reversed, so that a max-heap pops the first entry.
impl<K: Ord, T> Ord for Entry<K, T> {
    #[inline(always)]
    fn cmp(&self, other: &Self) -> Ordering {
        other.key.cmp(&self.key).then(other.sequence.cmp(&self.sequence))
    }
}

impl<K: Ord, T> PartialOrd for Entry<K, T> {
    #[inline(always)]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<K, T> PartialEq for Entry<K, T> {
    fn eq(&self, other: &Self) -> bool {
        self.sequence == other.sequence
    }
}

impl<K, T> Eq for Entry<K, T> {}
