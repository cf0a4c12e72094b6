//! Hints to the processor and the operating system, for models that do not fit in the cache.
//!
//! Invariant: a hint changes no memory and no result, and cannot fault. `docs/performance.md` has the gain.
#![allow(unsafe_code)]

/// A model with fewer components fits in the cache, and gains nothing from prefetching.
pub(crate) const PREFETCH_THRESHOLD: usize = 20_000;

/// Starts to load the cache line at `address`.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch of any address is harmless, and every x86-64 processor has the instruction.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// Selects the memory of a state that is prefetched.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum PrefetchDepth {
    /// The state itself.
    State,
    /// The memory that it points to, such as the start of a `Vec`. The state itself should be in the cache already.
    Pointees,
}

const MAX_PREFETCHED_BYTES: usize = 128;

#[inline(always)]
pub(crate) fn prefetch_state<M>(state: &M, depth: PrefetchDepth) {
    let (start, size) = (std::ptr::from_ref(state).cast::<u8>(), size_of::<M>().min(MAX_PREFETCHED_BYTES));
    if depth == PrefetchDepth::State {
        (0..size)
            .step_by(64)
            .chain(size.checked_sub(1))
            .for_each(|offset| prefetch(start.wrapping_add(offset)));
    } else if std::mem::needs_drop::<M>() {
        (0..size / 8).for_each(|index| prefetch_if_address(state, index));
    }
}

/// Prefetches what the word with this index in `state` points to, if it looks like an address on the heap.
#[inline(always)]
fn prefetch_if_address<M>(state: &M, index: usize) {
    #[cfg(target_arch = "x86_64")]
    {
        assert!(index < size_of::<M>() / 8);
        let (own, word): (*const M, usize);
        own = state;
        // SAFETY: the word lies inside `state`. It may be padding, which Rust may not read but assembly may.
        unsafe {
            std::arch::asm!(
                "mov {word}, [{address}]",
                word = lateout(reg) word,
                address = in(reg) own.cast::<u64>().wrapping_add(index),
                options(pure, readonly, nostack, preserves_flags),
            );
        }
        // Prefetching an unmapped address would cost a walk of the page tables.
        let is_plausible = (word & 7 == 0) & (word >> 46 == 1);
        prefetch(std::ptr::without_provenance::<u8>(std::hint::select_unpredictable(
            is_plausible,
            word,
            own.addr(),
        )));
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = (state, index);
}

/// Reserves capacity for `additional` elements. A large allocation uses huge pages, which saves page faults and TLB
/// misses.
pub(crate) fn reserve<T>(list: &mut Vec<T>, additional: usize) {
    if additional <= list.capacity() - list.len() {
        return;
    }
    // Doubling may exceed a limit on the address space. If the smaller reservation fails too, the list grows as it is filled.
    let _ = list.try_reserve(additional).or_else(|_| list.try_reserve_exact(additional.max(list.len() / 16)));
    #[cfg(target_os = "linux")]
    {
        const HUGE_PAGE: usize = 2 << 20;
        const PAGE: usize = 4096;
        let (start, bytes) = (list.as_mut_ptr().cast::<u8>(), list.capacity() * size_of::<T>());
        if bytes >= 2 * HUGE_PAGE {
            // Whole pages, so that the block stays one mapping, which the allocator can grow without copying.
            let page_offset = start.addr() % PAGE;
            // SAFETY: this advice changes only how the pages are backed. If it is refused, nothing changes.
            unsafe {
                libc::madvise(
                    start.wrapping_sub(page_offset).cast(),
                    page_offset + bytes,
                    libc::MADV_HUGEPAGE,
                )
            };
        }
    }
}

/// Resizes a list, and puts a large one on huge pages.
pub fn resize<T: Clone>(list: &mut Vec<T>, len: usize, value: T) {
    reserve(list, len.saturating_sub(list.len()));
    list.resize(len, value);
}

/// Appends to a list through [`reserve`].
#[inline(always)]
pub(crate) fn push<T>(list: &mut Vec<T>, value: T) {
    if list.len() == list.capacity() {
        reserve(list, 1);
    }
    list.push(value);
}

/// Splits a list through [`reserve`]. To split off all of it copies nothing.
pub(crate) fn split_off<T>(list: &mut Vec<T>, at: usize) -> Vec<T> {
    if at == 0 {
        return std::mem::take(list);
    }
    let mut tail = Vec::new();
    reserve(&mut tail, list.len() - at);
    tail.extend(list.drain(at..));
    tail
}

/// Undoes [`split_off`].
pub(crate) fn append<T>(list: &mut Vec<T>, mut tail: Vec<T>) {
    if list.is_empty() {
        *list = tail;
    } else {
        reserve(list, tail.len());
        list.append(&mut tail);
    }
}

#[test]
fn hints_change_no_memory() {
    let state = Box::new((vec![7_u8; 3], 1_u8, Box::new(5_u16)));
    prefetch_state(&*state, PrefetchDepth::State);
    prefetch_state(&*state, PrefetchDepth::Pointees);
    assert_eq!(*state, (vec![7; 3], 1, Box::new(5)));

    let mut list = vec![3_u64; 10];
    resize(&mut list, 1 << 20, 1);
    assert_eq!(split_off(&mut list, 9).iter().sum::<u64>(), (1 << 20) - 10 + 3);
}
