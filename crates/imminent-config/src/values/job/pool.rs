//! The unused blocks of job details, in a linked list for each thread.

use std::cell::Cell;
use std::mem::ManuallyDrop;

use super::details::Details;

/// The maximum number of unused blocks that a thread keeps.
const CAPACITY: usize = 4096;

/// It has no destructor, so that reading the thread-local list needs no check of its state.
pub(super) type Link = ManuallyDrop<Option<Box<Details>>>;

thread_local! {
    static FIRST: Cell<Link> = const { Cell::new(ManuallyDrop::new(None)) };
    /// The number of blocks that the list can take. It is zero unless `OWNER` is alive.
    static FREE_CAPACITY: Cell<usize> = const { Cell::new(0) };
    static OWNER: Owner = {
        FREE_CAPACITY.set(CAPACITY);
        Owner
    };
}

/// Frees the list when its thread ends.
struct Owner;

impl Drop for Owner {
    fn drop(&mut self) {
        while try_pop().is_some() {}
        FREE_CAPACITY.set(0);
    }
}

#[inline(always)]
pub(super) fn try_pop() -> Option<Box<Details>> {
    let mut details = ManuallyDrop::into_inner(FIRST.take())?;
    FIRST.with(|first| first.set(std::mem::take(&mut details.next_free)));
    FREE_CAPACITY.with(|capacity| capacity.set(capacity.get() + 1));
    Some(details)
}

/// Returns a block that has no shared details, and any other content.
#[inline(always)]
pub(super) fn pop() -> Box<Details> {
    #[cold]
    fn allocate() -> Box<Details> {
        Box::default()
    }
    try_pop().unwrap_or_else(allocate)
}

/// Keeps a block that has no shared details, or frees it if the list is full.
#[inline(always)]
pub(super) fn push(mut details: Box<Details>) {
    #[cold]
    #[inline(never)]
    fn free(details: Box<Details>) {
        drop(details);
        // The first call on a thread enables its list.
        _ = OWNER.try_with(|_| {});
    }
    let Some(free_capacity) = FREE_CAPACITY.get().checked_sub(1) else { return free(details) };
    FREE_CAPACITY.with(|capacity| capacity.set(free_capacity));
    details.next_free = FIRST.take();
    FIRST.with(|first| first.set(ManuallyDrop::new(Some(details))));
}
