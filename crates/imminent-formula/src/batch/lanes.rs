//! Sets of the lanes of a batch.

use std::ops::{BitAnd, Sub};

/// A set of lanes, with one bit for each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Lanes(pub u64);

impl Lanes {
    /// The maximum number of lanes in a batch.
    pub const MAX_COUNT: usize = u64::BITS as usize;

    /// Returns the lanes from 0 to `count - 1`. `count` must be from 1 to [`MAX_COUNT`](Self::MAX_COUNT).
    #[inline]
    pub fn first(count: usize) -> Lanes {
        Lanes(u64::MAX >> (Lanes::MAX_COUNT - count))
    }

    /// Returns whether the set has no lane.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// Returns the lanes of this set that satisfy `is_selected`.
    #[inline]
    #[must_use]
    pub fn filter(self, mut is_selected: impl FnMut(usize) -> bool) -> Lanes {
        Lanes(self.iter().fold(0, |bits, lane| bits | u64::from(is_selected(lane)) << lane))
    }

    /// Returns the lanes in ascending order.
    #[inline]
    pub fn iter(self) -> impl Iterator<Item = usize> {
        let mut bits = self.0;
        std::iter::from_fn(move || {
            let lane = (bits != 0).then(|| bits.trailing_zeros() as usize)?;
            bits &= bits - 1;
            Some(lane)
        })
    }
}

impl BitAnd for Lanes {
    type Output = Lanes;

    #[inline]
    fn bitand(self, other: Lanes) -> Lanes {
        Lanes(self.0 & other.0)
    }
}

impl Sub for Lanes {
    type Output = Lanes;

    #[inline]
    fn sub(self, other: Lanes) -> Lanes {
        Lanes(self.0 & !other.0)
    }
}
