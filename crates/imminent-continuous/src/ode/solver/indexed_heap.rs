//! The priority queue of update times.

use imminent_core::hints::prefetch;

use super::CompensatedTime;

const ARITY: usize = 4;
/// The number of entries at the top of the heap that are accessed often enough to stay in the cache.
const CACHED_ENTRY_COUNT: usize = 340;
const ABSENT: u32 = u32::MAX;

#[derive(Clone, Copy, Debug)]
struct Entry {
    time: CompensatedTime,
    item: u32,
}

/// An indexed 4-ary min-heap. Items that are scheduled at infinity are not stored.
#[derive(Clone, Debug)]
pub(super) struct IndexedHeap {
    heap: Vec<Entry>,
    positions: Vec<u32>,
    /// The item that was most recently promoted to each of the top levels.
    promoted_items: [u32; 4],
}

impl IndexedHeap {
    pub fn new(items: usize) -> IndexedHeap {
        IndexedHeap { heap: Vec::new(), positions: vec![ABSENT; items], promoted_items: [0; 4] }
    }

    /// Returns the time and the item of each entry, in heap order.
    pub fn iter_entries(&self) -> impl Iterator<Item = (CompensatedTime, u32)> {
        self.heap.iter().map(|entry| (entry.time, entry.item))
    }

    /// Returns the heap with these entries, or `None` if an item is out of range or repeated.
    pub fn from_entries(item_count: usize, entries: Vec<(CompensatedTime, u32)>) -> Option<IndexedHeap> {
        let mut queue = IndexedHeap::new(item_count);
        for (time, item) in entries {
            *queue.positions.get_mut(item as usize).filter(|position| **position == ABSENT)? =
                queue.heap.len() as u32;
            queue.heap.push(Entry { time, item });
        }
        Some(queue)
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.heap.len()
    }

    /// Returns items that are likely to be the minimum in about 4, 16 and 64 steps.
    #[inline(always)]
    pub fn get_promoted_items(&self) -> [usize; 3] {
        std::array::from_fn(|level| self.promoted_items[level + 1] as usize)
    }

    /// Prefetches an item's heap position.
    #[inline(always)]
    pub fn prefetch_position(&self, item: usize) {
        prefetch(&self.positions[item]);
    }

    #[inline(always)]
    pub fn peek(&self) -> Option<(CompensatedTime, usize)> {
        self.heap.first().map(|entry| (entry.time, entry.item as usize))
    }

    /// Returns whether an item with an index of at least `first_item` is due before `deadline`.
    pub fn has_item_before(&self, first_item: usize, deadline: CompensatedTime) -> bool {
        self.search_subtree(0, first_item, deadline)
    }

    fn search_subtree(&self, root: usize, first_item: usize, deadline: CompensatedTime) -> bool {
        self.heap.get(root).is_some_and(|entry| {
            entry.time.is_before(deadline)
                && (entry.item as usize >= first_item
                    || (1..=ARITY)
                        .any(|child| self.search_subtree(root * ARITY + child, first_item, deadline)))
        })
    }

    /// Returns the time from `now` until an item's scheduled time.
    #[inline(always)]
    pub fn get_delay(&self, item: usize, now: CompensatedTime) -> f64 {
        self.heap
            .get(self.positions[item] as usize)
            .map_or(f64::INFINITY, |entry| entry.time.duration_since(now))
    }

    #[inline(always)]
    pub fn schedule(&mut self, item: usize, now: CompensatedTime, delay: f64) {
        let position = self.positions[item];
        if delay < f64::INFINITY {
            let entry = Entry { time: now.add_duration(delay), item: item as u32 };
            if position == ABSENT {
                self.heap.push(entry);
            }
            self.sift_entry((position as usize).min(self.heap.len() - 1), entry);
        } else if position != ABSENT {
            self.positions[item] = ABSENT;
            if let Some(last) = self.heap.pop().filter(|last| last.item as usize != item) {
                self.sift_entry(position as usize, last);
            }
        }
    }

    /// Sifts `entry` up or down from the vacant position `start`.
    fn sift_entry(&mut self, start: usize, entry: Entry) {
        let mut vacant = start;
        while vacant > 0 && entry.time.is_before(self.heap[(vacant - 1) / ARITY].time) {
            vacant = self.move_entry(vacant, (vacant - 1) / ARITY);
        }
        while vacant >= start
            && let Some(child) = self.find_earliest_child(vacant)
            && self.heap[child].time.is_before(entry.time)
        {
            if let Some(promoted_items) = self.promoted_items.get_mut(get_level(vacant)) {
                *promoted_items = self.heap[child].item;
            }
            vacant = self.move_entry(vacant, child);
        }
        self.heap[vacant] = entry;
        self.positions[entry.item as usize] = vacant as u32;
    }

    #[inline(always)]
    fn find_earliest_child(&self, parent: usize) -> Option<usize> {
        let earlier = |a: usize, b: usize| {
            std::hint::select_unpredictable(self.heap[b].time.is_before(self.heap[a].time), b, a)
        };
        let first = parent * ARITY + 1;
        if first + ARITY <= self.heap.len() {
            if first > CACHED_ENTRY_COUNT {
                let grandchildren = self.heap.as_ptr().wrapping_add(first * ARITY + 1);
                (0..=ARITY * ARITY * size_of::<Entry>())
                    .step_by(64)
                    .for_each(|byte| prefetch(grandchildren.wrapping_byte_add(byte)));
            }
            return Some(earlier(earlier(first, first + 1), earlier(first + 2, first + 3)));
        }
        (first..self.heap.len()).reduce(earlier)
    }

    #[inline(always)]
    fn move_entry(&mut self, vacant: usize, from: usize) -> usize {
        self.heap[vacant] = self.heap[from];
        self.positions[self.heap[vacant].item as usize] = vacant as u32;
        from
    }
}

#[inline(always)]
fn get_level(position: usize) -> usize {
    (((ARITY - 1) * position + 1).ilog2() / ARITY.ilog2()) as usize
}
