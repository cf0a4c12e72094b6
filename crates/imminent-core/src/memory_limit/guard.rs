//! Monitors a loop whose iterations allocate unknown amounts of memory.

use super::{Headroom, MIN_HEADROOM, MemoryUsage, OutOfMemory};

/// The bounds of the number of iterations between two readings of the usage, and the number before the first.
const MIN_INTERVAL: u32 = 8;
const MAX_INTERVAL: u32 = 8192;
const FIRST_INTERVAL: u32 = 256;
/// A sample predicts the remaining iterations once it has used this many bytes, or an eighth of the headroom.
const SAMPLE_BYTES: u64 = 256 << 20;

/// The position of a loop in a sequence of similar items, such as the elements of an array.
#[derive(Clone, Copy, Default)]
pub(crate) struct Progress {
    pub sequence_id: u64,
    pub position: usize,
    pub remaining_count: usize,
}

pub(crate) struct MemoryGuard {
    countdown: u32,
    interval: u32,
    /// The usage at the previous reading, and when the limits were last read.
    previous: Option<(MemoryUsage, MemoryUsage)>,
    /// The first reading in the current sequence.
    sample_start: Option<(Progress, MemoryUsage)>,
}

impl MemoryGuard {
    pub fn new() -> MemoryGuard {
        MemoryGuard {
            countdown: FIRST_INTERVAL,
            interval: FIRST_INTERVAL,
            previous: None,
            sample_start: None,
        }
    }

    /// Counts an iteration. Fails if memory is nearly exhausted, or if the rest of the sequence cannot fit.
    #[inline(always)]
    pub fn check(&mut self, get_progress: impl FnOnce() -> Progress) -> Result<(), OutOfMemory> {
        self.countdown -= 1;
        if self.countdown == 0 { self.measure(get_progress()) } else { Ok(()) }
    }

    #[cold]
    fn measure(&mut self, progress: Progress) -> Result<(), OutOfMemory> {
        self.countdown = u32::MAX;
        MemoryUsage::read().map_or(Ok(()), |usage| self.record(progress, usage, || usage.list_headrooms()))
    }

    fn record(
        &mut self,
        progress: Progress,
        usage: MemoryUsage,
        list_headrooms: impl FnOnce() -> Vec<Headroom>,
    ) -> Result<(), OutOfMemory> {
        let (previous, checked) = self.previous.unwrap_or((usage, usage));
        let growth = usage.resident.saturating_sub(previous.resident);
        let interval = if growth < MIN_HEADROOM / 2 { self.interval * 2 } else { self.interval / 2 };
        self.interval = interval.clamp(MIN_INTERVAL, MAX_INTERVAL);
        self.countdown = self.interval;
        let same_sequence = self.sample_start.filter(|(start, _)| start.sequence_id == progress.sequence_id);
        let (start, start_usage) = *self.sample_start.insert(same_sequence.unwrap_or((progress, usage)));

        let has_grown = usage.resident > checked.resident + MIN_HEADROOM / 2;
        self.previous = Some((usage, if has_grown { usage } else { checked }));
        for headroom in has_grown.then(list_headrooms).into_iter().flatten() {
            let mut sample_bytes = usage.resident.saturating_sub(start_usage.resident);
            if !headroom.limit.counts_resident_pages() {
                // Pages that were reserved earlier take no more address space when they are written.
                sample_bytes =
                    sample_bytes.min(usage.address_space.saturating_sub(start_usage.address_space));
            }
            let sample_count = progress.position.saturating_sub(start.position);
            let required_bytes = (sample_count > 0 && sample_bytes >= SAMPLE_BYTES.min(headroom.bytes / 8))
                .then(|| (sample_bytes as f64 / sample_count as f64 * progress.remaining_count as f64) as u64)
                // The prediction is inexact, so a model that nearly fits goes on until memory is exhausted.
                .filter(|bytes| bytes / 5 * 4 > headroom.bytes);
            if required_bytes.is_some() || headroom.bytes < 2 * MIN_HEADROOM + growth {
                return Err(OutOfMemory { required_bytes, headroom });
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::memory_limit::MemoryLimit;

    const CAPACITY: u64 = 4_000_000_000;

    /// Simulates `count` items of 1000 bytes, and returns the position and the error at which the guard stops them.
    fn simulate_items(count: usize) -> Option<(usize, OutOfMemory)> {
        let (mut guard, mut usage, mut position) = (MemoryGuard::new(), MemoryUsage::default(), 0);
        loop {
            position += guard.countdown as usize;
            usage.resident = position as u64 * 1000;
            let progress =
                Progress { sequence_id: 0, position, remaining_count: count.checked_sub(position)? };
            let headroom = Headroom { limit: MemoryLimit::Physical, bytes: CAPACITY - usage.resident };
            if let Err(error) = guard.record(progress, usage, || vec![headroom]) {
                return Some((position, error));
            }
        }
    }

    #[test]
    fn a_sequence_is_rejected_only_if_it_exceeds_the_capacity() {
        assert_eq!(simulate_items(3_900_000), None);
        assert!(simulate_items(4_010_000).is_some());

        let (position, error) = simulate_items(10_000_000).unwrap();
        assert!(position < 300_000);
        assert_eq!(error.required_bytes, Some((10_000_000 - position as u64) * 1000));
    }
}
