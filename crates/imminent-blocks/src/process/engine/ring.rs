//! A first-in, first-out queue.

#![expect(unsafe_code, reason = "with a `VecDeque`, a queue of two processes takes 2% longer")]

use std::mem::MaybeUninit;

/// A ring buffer that counts its pushes and pops.
///
/// Invariant: the length of `slots` is `mask + 1`, a power of two. The slots of the counts from `pop_count` to
/// `push_count` are distinct and initialized, and no other slot is.
pub struct Ring<T> {
    slots: Box<[MaybeUninit<T>]>,
    mask: usize,
    pop_count: u64,
    push_count: u64,
}

impl<T> Default for Ring<T> {
    fn default() -> Ring<T> {
        Ring { slots: Box::new_uninit_slice(1), mask: 0, pop_count: 0, push_count: 0 }
    }
}

impl<T> Ring<T> {
    #[inline(always)]
    pub fn len(&self) -> usize {
        (self.push_count - self.pop_count) as usize
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.push_count == self.pop_count
    }

    pub fn get_pop_count(&self) -> u64 {
        self.pop_count
    }

    pub fn get_push_count(&self) -> u64 {
        self.push_count
    }

    #[inline(always)]
    fn get_slot(&mut self, count: u64) -> &mut MaybeUninit<T> {
        // SAFETY: The index is at most `mask`.
        unsafe { self.slots.get_unchecked_mut(count as usize & self.mask) }
    }

    /// Appends `item`, or returns it if that would allocate.
    #[inline(always)]
    pub fn try_push(&mut self, item: T) -> Result<(), T> {
        if self.len() > self.mask {
            std::hint::cold_path();
            return Err(item);
        }
        let count = self.push_count;
        self.push_count = count + 1;
        self.get_slot(count).write(item);
        Ok(())
    }

    #[inline(always)]
    pub fn push(&mut self, item: T) {
        if let Err(item) = self.try_push(item) {
            self.grow_and_push(item);
        }
    }

    #[cold]
    #[inline(never)]
    fn grow_and_push(&mut self, item: T) {
        let (capacity, count) = (2 * self.slots.len(), self.pop_count);
        let slots = Box::new_uninit_slice(capacity);
        let mut smaller =
            std::mem::replace(self, Ring { slots, mask: capacity - 1, pop_count: count, push_count: count });
        std::iter::from_fn(|| smaller.pop()).chain([item]).for_each(|item| self.push(item));
    }

    #[inline(always)]
    pub fn pop(&mut self) -> Option<T> {
        if self.is_empty() {
            return None;
        }
        let count = self.pop_count;
        self.pop_count = count + 1;
        // SAFETY: The slot was initialized, and no longer counts as such.
        Some(unsafe { self.get_slot(count).assume_init_read() })
    }
}

impl<T> Drop for Ring<T> {
    fn drop(&mut self) {
        while self.pop().is_some() {}
    }
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;
    use std::rc::Rc;

    use super::*;

    #[test]
    fn a_ring_behaves_as_a_deque_and_drops_each_item_once() {
        let (mut ring, mut expected, token) = (Ring::default(), VecDeque::new(), Rc::new(()));
        for index in 0..5000_u64 {
            // The length rises and falls, so the ring grows while its items wrap around.
            if index * index % 101 < 57 {
                ring.push((index, token.clone()));
                expected.push_back(index);
            } else {
                assert_eq!(ring.pop().map(|item| item.0), expected.pop_front());
            }
            assert_eq!([ring.len(), Rc::strong_count(&token) - 1], [expected.len(); 2]);
        }
        assert!(ring.len() > 100 && ring.get_pop_count() > 1000);
        drop(ring);
        assert_eq!(Rc::strong_count(&token), 1);
    }
}
