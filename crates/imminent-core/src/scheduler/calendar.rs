//! The scheduler for all but the smallest models: unsorted lists in front of a calendar queue.

use super::calendar_queue::CalendarQueue;
use super::same_time_buckets::SameTimeBuckets;
use super::{Event, Scheduler, Sorter, UniqueEvents};
use crate::components::ComponentRecord;
use crate::index::{LocalIndex, enumerate_local};
use crate::memory::PREFETCH_THRESHOLD;
use crate::time::Time;

/// A step that reschedules this many components is likely to give several the same event time.
const MIN_BATCH_SIZE: usize = 8;

pub(crate) struct CalendarScheduler {
    /// The components with an event at the current time. They are never stale, since the next step takes them all.
    immediate: Vec<LocalIndex>,
    same_time: SameTimeBuckets,
    calendar: CalendarQueue,
    sorter: Sorter,
    is_large: bool,
}

impl CalendarScheduler {
    pub fn new(records: &[ComponentRecord], capacity: usize, now: Time) -> CalendarScheduler {
        let imminent = enumerate_local(records).filter(|(_, record)| record.next_time == now);
        CalendarScheduler {
            immediate: imminent.map(|(index, _)| index).collect(),
            same_time: SameTimeBuckets::new(),
            calendar: CalendarQueue::new(records, capacity, now),
            sorter: Sorter::new(capacity),
            is_large: records.len() >= PREFETCH_THRESHOLD,
        }
    }

    /// Inserts every future event again, which drops all stale entries.
    #[cold]
    fn rebuild(&mut self, records: &[ComponentRecord], now: Time) {
        self.same_time.clear();
        self.calendar.rebuild(records, now);
    }

    /// Handles the cases of `pop_unique` that `pop_near` does not. `immediate` must be empty.
    #[inline(never)]
    fn search_unique(&mut self, records: &[ComponentRecord], now: Time, end: Time) -> Result<Event, Time> {
        let time = self.find_next_time(records, now);
        let component = (time < end.min(self.same_time.earliest)).then(|| self.calendar.pop_if_unique(time));
        component.flatten().map(|component| Event { time, component }).ok_or(time)
    }
}

impl UniqueEvents for CalendarScheduler {
    #[inline(always)]
    fn pop_unique(&mut self, records: &[ComponentRecord], now: Time, end: Time) -> Result<Event, Time> {
        match *self.immediate {
            [] if !self.calendar.needs_rebuild()
                && let Some(result) = self.calendar.pop_near(records, self.same_time.earliest, end) =>
            {
                result
            }
            [] if end == Time::ZERO => Err(Time::ZERO),
            [] => self.search_unique(records, now, end),
            [component] if now < end => {
                self.immediate.clear();
                Ok(Event { time: now, component })
            }
            _ => Err(now),
        }
    }

    #[inline(always)]
    fn insert(&mut self, index: LocalIndex, next_time: Time, old_time: Time, now: Time) {
        self.schedule(index, next_time, old_time, now);
    }

    #[inline(always)]
    fn take_prefetch_indices(&mut self) -> Option<impl Iterator<Item = LocalIndex>> {
        if self.is_large { self.calendar.take_prefetch_indices() } else { None }
    }
}

impl Scheduler for CalendarScheduler {
    #[inline(always)]
    fn find_next_time(&mut self, records: &[ComponentRecord], now: Time) -> Time {
        if !self.immediate.is_empty() {
            return now;
        }
        if self.calendar.needs_rebuild() {
            self.rebuild(records, now);
        }
        let earliest = self.calendar.find_next_time(records, now);
        if self.same_time.earliest > earliest {
            return earliest;
        }
        self.same_time.drop_stale(records);
        self.same_time.earliest.min(earliest)
    }

    fn take_imminent(
        &mut self,
        time: Time,
        now: Time,
        records: &[ComponentRecord],
        imminent: &mut Vec<LocalIndex>,
    ) {
        if self.find_next_time(records, now) != time {
            return;
        }
        std::mem::swap(imminent, &mut self.immediate);
        if time == self.same_time.earliest {
            self.same_time.take_earliest(records, imminent);
        }
        while let Some(index) = self.calendar.pop_at(time) {
            if records[index].next_time == time {
                imminent.push(index);
            }
        }
        self.sorter.sort(imminent);
    }

    #[inline(always)]
    fn schedule(&mut self, index: LocalIndex, next_time: Time, old_time: Time, now: Time) {
        if next_time == now {
            self.immediate.push(index)
        } else {
            self.calendar.insert_if(index, next_time, next_time.is_finite() & (next_time != old_time))
        }
    }

    #[inline]
    fn schedule_batch(
        &mut self,
        imminent: &[LocalIndex],
        later: &[LocalIndex],
        records: &[ComponentRecord],
        now: Time,
    ) {
        if !imminent.is_empty() {
            self.immediate.extend_from_slice(imminent);
        }
        let is_large_batch = later.len() >= MIN_BATCH_SIZE;
        for &index in later {
            let next_time = records[index].next_time;
            if !(is_large_batch && self.same_time.insert(index, next_time)) {
                self.calendar.insert_if(index, next_time, true);
            }
        }
        if self.same_time.entry_count > 3 * records.len() {
            self.rebuild(records, now);
        }
    }

    fn drop_cancelled_events(&mut self, records: &[ComponentRecord], now: Time) {
        self.immediate.retain(|&index| records[index].next_time == now);
    }

    fn reset(&mut self, records: &[ComponentRecord], capacity: usize, now: Time) {
        *self = CalendarScheduler::new(records, capacity, now);
    }

    #[inline(always)]
    fn as_calendar(&mut self) -> Option<&mut CalendarScheduler> {
        Some(self)
    }
}
