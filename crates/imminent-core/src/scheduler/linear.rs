//! The scheduler for a few components, where a linear search is faster than any index.

use super::{Event, Scheduler, UniqueEvents};
use crate::components::ComponentRecord;
use crate::index::{LocalIndex, enumerate_local};
use crate::time::Time;

pub(crate) struct LinearScheduler;

impl LinearScheduler {
    pub const MAX_COMPONENTS: usize = 20;
}

impl Scheduler for LinearScheduler {
    #[inline(always)]
    fn find_next_time(&mut self, records: &[ComponentRecord], _now: Time) -> Time {
        records.iter().map(|record| record.next_time).fold(Time::INFINITY, Time::min)
    }

    #[inline(always)]
    fn take_imminent(
        &mut self,
        time: Time,
        _: Time,
        records: &[ComponentRecord],
        imminent: &mut Vec<LocalIndex>,
    ) {
        for (index, record) in enumerate_local(records) {
            if record.next_time == time {
                imminent.push(index);
            }
        }
    }

    #[inline(always)]
    fn schedule(&mut self, _: LocalIndex, _: Time, _: Time, _: Time) {}

    #[inline(always)]
    fn schedule_batch(&mut self, _: &[LocalIndex], _: &[LocalIndex], _: &[ComponentRecord], _: Time) {}
}

/// The fast path's search among exactly `COUNT` components, which compiles to a few comparisons.
pub(crate) struct FixedSearch<const COUNT: usize>;

impl<const COUNT: usize> UniqueEvents for FixedSearch<COUNT> {
    const COMPONENT_COUNT: Option<usize> = Some(COUNT);

    #[inline(always)]
    fn pop_unique(&mut self, records: &[ComponentRecord], _now: Time, end: Time) -> Result<Event, Time> {
        find_unique(records, end)
    }

    #[inline(always)]
    fn insert(&mut self, _: LocalIndex, _: Time, _: Time, _: Time) {}
}

/// The fast path's search among up to [`LinearScheduler::MAX_COMPONENTS`], which a zero time advance skips.
#[derive(Default)]
pub(crate) struct LinearSearch {
    /// A bit for each component that the latest step has left imminent. That step had a unique event, so no other is.
    immediate: u32,
}

impl UniqueEvents for LinearSearch {
    #[inline(always)]
    fn pop_unique(&mut self, records: &[ComponentRecord], now: Time, end: Time) -> Result<Event, Time> {
        match std::mem::take(&mut self.immediate) {
            0 => find_unique(records, end),
            bits if bits.is_power_of_two() && now < end => {
                Ok(Event { time: now, component: LocalIndex(bits.trailing_zeros()) })
            }
            _ => Err(now),
        }
    }

    #[inline(always)]
    fn insert(&mut self, index: LocalIndex, next_time: Time, _: Time, now: Time) {
        if next_time == now {
            self.immediate |= 1 << index.0;
        }
    }
}

#[inline(always)]
fn find_unique(records: &[ComponentRecord], end: Time) -> Result<Event, Time> {
    let Some(first) = records.first() else { return Err(Time::INFINITY) };
    let (mut time, mut earliest, mut is_tied) = (first.next_time, 0, false);
    // A constant bound lets the loop be unrolled.
    for index in 1..LinearScheduler::MAX_COMPONENTS {
        if index >= records.len() {
            break;
        }
        let next_time = records[index].next_time;
        if next_time <= time {
            // This keeps the branch. A conditional move would make each step wait for the previous time advance.
            std::hint::black_box(());
            (earliest, is_tied, time) = (index as u32, next_time == time, next_time);
        }
    }
    if is_tied || time >= end { Err(time) } else { Ok(Event { time, component: LocalIndex(earliest) }) }
}
