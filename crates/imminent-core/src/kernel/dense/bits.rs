//! Converts 64 entries of a table by component to bits. The fixed sizes let the compiler use vector instructions.

use crate::components::Mark;

/// Returns the `N` entries of a padded table from `start` on.
#[inline(always)]
pub(super) fn get_block<T, const N: usize>(table: &[T], start: usize) -> &[T; N] {
    table[start..].first_chunk().expect("the table is padded")
}

/// Returns a word whose bit `i` is `is_set(i)`.
#[inline(always)]
pub(super) fn collect(is_set: impl Fn(usize) -> bool) -> u64 {
    let mut bytes = [0; 64];
    for (index, byte) in bytes.iter_mut().enumerate() {
        *byte = u8::from(is_set(index));
    }
    // The product has the low bits of eight bytes in its highest byte.
    let gather = |&chunk| u64::from_le_bytes(chunk).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    std::hint::black_box(&bytes).as_chunks().0.iter().rev().fold(0, |word, chunk| word << 8 | gather(chunk))
}

#[inline(always)]
pub(super) fn collect_pending(marks: &[Mark], start: usize) -> u64 {
    let marks: &[_; 64] = get_block(marks, start);
    collect(|index| marks[index].is_pending())
}

/// Returns the bits of the components from `start` on that are before `end`, which must be greater.
#[inline(always)]
pub(super) fn select_range(start: usize, end: usize) -> u64 {
    u64::MAX >> (64 - (end - start).min(64))
}
