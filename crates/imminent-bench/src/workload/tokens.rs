//! The variants of `phold`, which differ only in the message type of a token.

use serde::{Deserialize, Serialize};

use super::phold::Token;
use crate::model::wrapping_sum;

/// `large NODES UNTIL`: `phold` with 4 kB messages.
///
/// Token v travels as the 512 words `v, v + 1, …`, stored in the message itself. The receiver adds
/// `s ^ now ^ i`, where s is the sum of the words.
/// The array is nested because serde supports at most 32 elements. Without the alignment, the compiler copies a token
/// between stack slots that are 4,104 bytes apart, and some processors then mistake each load for the previous store.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[repr(align(64))]
pub struct LargeToken([[u64; 32]; 16]);

impl Token for LargeToken {
    #[inline(always)]
    fn from_value(value: u64) -> Self {
        let mut rows = [[0; 32]; 16];
        for (offset, word) in rows.as_flattened_mut().iter_mut().enumerate() {
            *word = value.wrapping_add(offset as u64);
        }
        Self(rows)
    }

    fn value(&self) -> u64 {
        self.0[0][0]
    }

    #[inline(always)]
    fn digest(&self) -> u64 {
        wrapping_sum(0, self.0.as_flattened().iter().copied())
    }
}

/// `heap NODES UNTIL`: `phold` with messages that own heap memory.
///
/// Token v travels as a newly allocated list of the `1 + (v >> 2) % 16` words `v, v + 1, …`. The receiver adds
/// `s ^ now ^ i`, where s is the sum of the words.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HeapToken(Vec<u64>);

impl Token for HeapToken {
    #[inline(always)]
    fn from_value(value: u64) -> Self {
        Self((0..1 + (value >> 2) % 16).map(|offset| value.wrapping_add(offset)).collect())
    }

    fn value(&self) -> u64 {
        self.0[0]
    }

    #[inline(always)]
    fn digest(&self) -> u64 {
        wrapping_sum(0, self.0.iter().copied())
    }
}

/// `spread NODES UNTIL`: `phold` with fractional times from 1e-9 to about 1e3.
///
/// All times, including `now` and `UNTIL`, are in ticks of 1e-9 units, which an engine with `f64` time uses as its unit
/// to stay exact. Token v is held for `1 + (v >> 8) % (1 << e)` ticks, where `e = (v >> 2) % 41`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WideRangeToken(u64);

impl Token for WideRangeToken {
    const USES_TICKS: bool = true;

    #[inline(always)]
    fn from_value(value: u64) -> Self {
        Self(value)
    }

    fn value(&self) -> u64 {
        self.0
    }

    #[inline(always)]
    fn compute_hold_time(value: u64) -> u64 {
        1 + (value >> 8) % (1 << ((value >> 2) % 41))
    }
}

/// `lagged NODES UNTIL`: `phold` with its lookahead declared.
///
/// The 100000 units for which every token is held become a delay on each coupling. Tokens arrive
/// when they do in `phold`, so the checksum is the same.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LookaheadToken(u64);

impl Token for LookaheadToken {
    const DELAY: u64 = 100_000;

    #[inline(always)]
    fn from_value(value: u64) -> Self {
        Self(value)
    }

    fn value(&self) -> u64 {
        self.0
    }
}
