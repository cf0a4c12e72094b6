//! The couplings into each component, relative to its index. In a regular model, few such *patterns* serve all components.

use std::ops::Range;

use super::PADDING;
use crate::messaging::{BagHead, Delivery};

/// A mask has a bit for each coupling of a pattern.
pub(super) const MAX_COUPLINGS: usize = u8::BITS as usize;
const MASK_COUNT: usize = 1 << MAX_COUPLINGS;
const MAX_PATTERNS: usize = 128;

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Coupling {
    /// The sender's index minus the receiver's.
    pub distance: isize,
    /// The bit of the output port.
    pub source_port: u8,
    pub port: u32,
}

/// One coupling into each of some consecutive components.
pub(super) struct Diagonal {
    pub receivers: Range<usize>,
    pub coupling: Coupling,
}

/// Consecutive components with one pattern.
pub(super) struct Region {
    pub receivers: Range<usize>,
    pub pattern: u8,
}

#[derive(Default)]
pub(super) struct Patterns {
    /// By pattern, in bag order.
    pub couplings: Vec<Vec<Coupling>>,
    /// They cover all components, in ascending order.
    pub regions: Vec<Region>,
    pub by_component: Vec<u8>,
    /// The bag for each pattern and mask starts at `256 * pattern + mask`. Its slots are distances.
    pub deliveries: Vec<Delivery>,
}

impl Patterns {
    /// Returns `None` if there are too many patterns, or too many couplings into one component. The diagonals of one
    /// sender must be in the order of its routes' targets.
    pub fn new(mut diagonals: Vec<Diagonal>, component_count: usize) -> Option<Patterns> {
        // The sort is stable, and so is the insertion into `current`, which keeps that order.
        diagonals.sort_by_key(|diagonal| diagonal.receivers.start);
        let (mut patterns, mut upcoming) = (Patterns::default(), diagonals.iter().peekable());
        let (mut current, mut start) = (Vec::<&Diagonal>::new(), 0);
        while start < component_count {
            current.retain(|diagonal| diagonal.receivers.end > start);
            while let Some(new) = upcoming.next_if(|diagonal| diagonal.receivers.start == start) {
                current
                    .insert(current.partition_point(|it| it.coupling.distance <= new.coupling.distance), new);
            }
            let next_start = upcoming.peek().map_or(component_count, |diagonal| diagonal.receivers.start);
            let end = current.iter().map(|diagonal| diagonal.receivers.end).fold(next_start, usize::min);
            let pattern = patterns.intern(current.iter().map(|diagonal| diagonal.coupling))?;
            match patterns.regions.last_mut() {
                Some(last) if last.pattern == pattern => last.receivers.end = end,
                _ => patterns.regions.push(Region { receivers: start..end, pattern }),
            }
            patterns.by_component.resize(end, pattern);
            start = end;
        }
        patterns.by_component.resize(component_count + PADDING, 0);
        Some(patterns)
    }

    fn intern(&mut self, couplings: impl ExactSizeIterator<Item = Coupling> + Clone) -> Option<u8> {
        if let Some(known) =
            self.couplings.iter().position(|known| known.iter().copied().eq(couplings.clone()))
        {
            return Some(known as u8);
        }
        if couplings.len() > MAX_COUPLINGS || self.couplings.len() == MAX_PATTERNS {
            return None;
        }
        let (couplings, first) = (Vec::from_iter(couplings), self.deliveries.len());
        self.deliveries.extend((0..MASK_COUNT).map(|mask| {
            let coupling = couplings.get(mask.trailing_zeros() as usize);
            let (slot, port) = coupling.map_or((0, 0), |coupling| (coupling.distance as u32, coupling.port));
            let rest = mask & mask.wrapping_sub(1);
            Delivery {
                slot,
                port,
                next: if rest == 0 { BagHead::IDLE } else { BagHead((first + rest) as u32) },
            }
        }));
        self.couplings.push(couplings);
        Some(self.couplings.len() as u8 - 1)
    }
}
