//! A calendar queue that adapts its bucket width to the pending events.
//!
//! Most events go into a [`Wheel`] whose buckets are so narrow that few hold more than one. One group of buckets at a
//! time moves to a short sorted list. Events that fit neither go to a heap, so no distribution of times costs more than
//! a logarithm. That counts as overhead, and once the overhead exceeds the cost of a rebuild, the wheel is resized.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::Event;
use super::wheel::{GROUP_SIZE, Wheel};
use crate::components::ComponentRecord;
use crate::index::{LocalIndex, enumerate_local};
use crate::time::Time;

/// An event is inserted directly into `near_events` if that moves at most this many others.
const MAX_SHIFT: usize = 32;
/// The number of events whose components are prefetched together.
const PREFETCH_COUNT: usize = 96;
/// The overhead of one event in the heap. All overhead is in approximate nanoseconds.
const OVERFLOW_COST: usize = 24;
const BUFFER_CAPACITY: usize = 64;
const SAMPLE_COUNT: usize = 256;

pub(super) struct CalendarQueue {
    /// Events that have yet to be inserted into the wheel or the heap. Appending here needs no branch, and inserting
    /// many together overlaps their cache misses.
    insert_buffer: [Event; BUFFER_CAPACITY],
    buffered_count: usize,
    wheel: Wheel,
    /// Events before the wheel's start, with the earliest last.
    near_events: Vec<Event>,
    /// The number of `near_events` that have not been returned for prefetching.
    unprefetched_count: usize,
    overflow_heap: BinaryHeap<Reverse<(Time, LocalIndex)>>,
    /// Events after the top of the heap, which join the heap when that is removed. A timeout that is reset often is
    /// dropped by a rebuild before then.
    distant_events: Vec<Event>,
    overhead: usize,
    /// The approximate cost of a rebuild.
    max_overhead: usize,
    /// With more entries than this, most are stale, and a rebuild is forced.
    max_event_count: usize,
}

impl CalendarQueue {
    pub fn new(records: &[ComponentRecord], capacity: usize, now: Time) -> CalendarQueue {
        let mut calendar = CalendarQueue {
            insert_buffer: [Event::default(); BUFFER_CAPACITY],
            buffered_count: 0,
            wheel: Wheel::default(),
            near_events: Vec::with_capacity(4 * GROUP_SIZE),
            unprefetched_count: 0,
            overflow_heap: BinaryHeap::new(),
            distant_events: Vec::new(),
            overhead: 0,
            max_overhead: 0,
            max_event_count: 3 * capacity + 1024,
        };
        calendar.rebuild(records, now);
        calendar
    }

    #[inline(always)]
    pub fn insert_if(&mut self, component: LocalIndex, time: Time, condition: bool) {
        let event = Event { time, component };
        if time < self.wheel.start {
            if condition {
                self.insert_near(event);
            }
            return;
        }
        self.insert_buffer[self.buffered_count % BUFFER_CAPACITY] = event;
        self.buffered_count += usize::from(condition);
        if self.buffered_count == BUFFER_CAPACITY {
            self.flush_buffer();
        }
    }

    #[inline(never)]
    fn flush_buffer(&mut self) {
        let events = &self.insert_buffer[..std::mem::take(&mut self.buffered_count)];
        let top_time = self.overflow_heap.peek().map_or(Time::INFINITY, |entry| entry.0.0);
        self.wheel.insert_all(
            events,
            #[inline(always)]
            |event| match event.time > top_time {
                true => self.distant_events.push(event),
                false => self.overflow_heap.push(Reverse((event.time, event.component))),
            },
        );
        if self.wheel.len + self.overflow_heap.len() + self.distant_events.len() > self.max_event_count {
            self.max_overhead = 0;
        }
    }

    fn insert_near(&mut self, event: Event) {
        let farthest = self.near_events.len().checked_sub(MAX_SHIFT);
        self.overhead += if farthest.is_none_or(|index| self.near_events[index].time >= event.time) {
            self.near_events.push(event);
            sink_last(&mut self.near_events) / 2 + 1
        } else {
            self.overflow_heap.push(Reverse((event.time, event.component)));
            OVERFLOW_COST / 4
        };
    }

    /// Returns the earliest time of an event that is not stale.
    #[inline(always)]
    pub fn find_next_time(&mut self, records: &[ComponentRecord], now: Time) -> Time {
        let is_valid = |time, component: LocalIndex| records[component].next_time == time;
        let near_time = loop {
            match self.near_events.last().copied() {
                Some(event) if is_valid(event.time, event.component) => break event.time,
                Some(_) => drop(self.near_events.pop()),
                None if self.advance(records, now) => {}
                None => break Time::INFINITY,
            }
        };
        while let Some(&Reverse((time, component))) = self.overflow_heap.peek()
            && time <= near_time
        {
            if is_valid(time, component) {
                return time;
            }
            self.pop_overflow();
        }
        near_time
    }

    /// Does what `UniqueEvents::pop_unique` does in the common case, where the last of `near_events` is valid, and
    /// earlier than `bound` and than the events in the heap. Otherwise it returns `None`.
    #[inline(always)]
    pub fn pop_near(
        &mut self,
        records: &[ComponentRecord],
        bound: Time,
        end: Time,
    ) -> Option<Result<Event, Time>> {
        let (&event, others) = self.near_events.split_last()?;
        if event.time >= bound
            || self.overflow_heap.peek().is_some_and(|entry| entry.0.0 <= event.time)
            || records[event.component].next_time != event.time
        {
            return None;
        }
        if event.time >= end || others.last().is_some_and(|other| other.time == event.time) {
            return Some(Err(event.time));
        }
        self.near_events.pop();
        Some(Ok(event))
    }

    /// Removes an event at `time`, which must not be after the earliest event.
    #[inline(always)]
    pub fn pop_at(&mut self, time: Time) -> Option<LocalIndex> {
        match self.near_events.pop_if(|event| event.time == time) {
            Some(event) => Some(event.component),
            None if self.has_overflow_at(time) => self.pop_overflow(),
            None => None,
        }
    }

    /// Removes the event at `time`, which `find_next_time` has just returned, if there is no other.
    #[inline(always)]
    pub fn pop_if_unique(&mut self, time: Time) -> Option<LocalIndex> {
        let component = self.pop_at(time)?;
        if self.near_events.last().is_none_or(|event| event.time != time) && !self.has_overflow_at(time) {
            return Some(component);
        }
        if time < self.wheel.start {
            self.near_events.push(Event { time, component });
        } else {
            self.overflow_heap.push(Reverse((time, component)));
        }
        None
    }

    #[inline(always)]
    fn has_overflow_at(&self, time: Time) -> bool {
        self.overflow_heap.peek().is_some_and(|entry| entry.0.0 == time)
    }

    /// The overhead is counted on removal, so a distant timeout that never expires adds none.
    fn pop_overflow(&mut self) -> Option<LocalIndex> {
        self.overhead += OVERFLOW_COST;
        if !self.distant_events.is_empty() {
            self.move_distant_events();
        }
        self.overflow_heap.pop().map(|Reverse((_, component))| component)
    }

    #[inline(never)]
    fn move_distant_events(&mut self) {
        self.overflow_heap
            .extend(self.distant_events.drain(..).map(|event| Reverse((event.time, event.component))));
    }

    /// Moves the next group of buckets that has events to the empty list `near_events`. Returns whether there was one.
    #[inline(never)]
    fn advance(&mut self, records: &[ComponentRecord], now: Time) -> bool {
        if self.wheel.len == 0 {
            self.wheel.restart(now);
        }
        self.flush_buffer();
        if self.wheel.len == 0 {
            return false;
        }
        let mut events = std::mem::take(&mut self.near_events);
        let (empty_group_count, buckets) = self.wheel.take_group(|event| events.push(event));
        self.near_events = events;
        self.overhead += empty_group_count;
        let kept_count = drop_stale(&mut self.near_events, records);
        self.near_events.truncate(kept_count);
        if kept_count <= 4 * buckets + MAX_SHIFT {
            // The buckets are in order, so an insertion sort has little to do.
            let events = self.near_events.as_mut_slice();
            for last in 1..events.len() {
                if events[last - 1].time < events[last].time {
                    sink_last(&mut events[..last + 1]);
                }
            }
        } else {
            self.near_events.sort_unstable_by_key(|event| Reverse(event.time));
            // Narrower buckets would not separate events that have the same time.
            self.overhead +=
                8 * self.near_events.chunk_by(|a, b| a.time == b.time).count().saturating_sub(buckets);
        }
        self.unprefetched_count = self.near_events.len();
        true
    }

    /// Returns the components of the next few events, unless it has returned them before.
    #[inline(always)]
    pub fn take_prefetch_indices(&mut self) -> Option<impl Iterator<Item = LocalIndex>> {
        (self.near_events.len() <= self.unprefetched_count && !self.near_events.is_empty()).then(|| {
            self.unprefetched_count = self.near_events.len().saturating_sub(PREFETCH_COUNT);
            self.near_events[self.unprefetched_count..].iter().rev().map(|event| event.component)
        })
    }

    #[inline(always)]
    pub fn needs_rebuild(&self) -> bool {
        self.overhead >= self.max_overhead
    }

    /// Sizes the wheel for the events after `now`, and inserts them.
    pub fn rebuild(&mut self, records: &[ComponentRecord], now: Time) {
        let pending = || {
            enumerate_local(records)
                .filter(|(_, record)| record.next_time > now && record.next_time.is_finite())
        };
        let count = pending().count();
        let delays = pending().map(|(_, record)| record.next_time.since(now));
        let horizon = choose_horizon(delays.step_by(count.div_ceil(SAMPLE_COUNT).max(1)));
        // Sparse buckets avoid mispredicted branches, as long as the wheel fits the cache.
        let buckets = (24 * count).clamp(8 * GROUP_SIZE, 1 << 16).max(2 * count).next_power_of_two();
        self.wheel.reset(buckets, horizon, count, now);
        self.near_events.clear();
        self.overflow_heap.clear();
        self.distant_events.clear();
        self.buffered_count = 0;
        pending().for_each(|(component, record)| self.insert_if(component, record.next_time, true));
        self.overhead = 0;
        self.max_overhead = 8 * records.len() + 64 * count + 16_384;
    }
}

/// Moves the valid events to the front, and returns their number. It also drops the duplicate entry of a component that
/// was rescheduled and then returned to its first event time. A branch here would be unpredictable.
#[inline(always)]
fn drop_stale(events: &mut [Event], records: &[ComponentRecord]) -> usize {
    let (mut kept, mut previous) = (0, Event::default());
    for index in 0..events.len() {
        let event = events[index];
        events[kept] = event;
        let is_new = (event.component != previous.component) | (event.time != previous.time);
        kept += usize::from(is_new & (records[event.component].next_time == event.time));
        previous = event;
    }
    kept
}

/// Performs one step of an insertion sort in descending order of time. Returns how many events moved.
#[inline(always)]
fn sink_last(events: &mut [Event]) -> usize {
    let last = events.len() - 1;
    let (event, mut index) = (events[last], last);
    while index > 0 && events[index - 1].time < event.time {
        events[index] = events[index - 1];
        index -= 1;
    }
    events[index] = event;
    last - index
}

/// Returns the 90th percentile of the delays until the pending events. If the delays form a short and a long cluster,
/// only the short ones count, and the long ones go to the heap.
fn choose_horizon(delays: impl Iterator<Item = Time>) -> Option<Time> {
    const GAP: u64 = 256;
    let mut sample = [Time::ZERO; SAMPLE_COUNT];
    let count = sample.iter_mut().zip(delays).map(|(slot, horizon)| *slot = horizon).count();
    let sample = &mut sample[..count];
    sample.sort_unstable();
    let short = (count / 8 + 1..count).find(|&index| sample[index] > sample[index - 1] * GAP);
    sample.get(short.unwrap_or(count).checked_sub(1)? * 9 / 10).copied()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::messaging::BagHead;

    fn create_records(count: usize) -> Vec<ComponentRecord> {
        let (last_time, next_time, bag) = (Time::ZERO, Time::INFINITY, BagHead::IDLE);
        vec![ComponentRecord { last_time, next_time, bag, array: 0, element: 0, first_route: 0 }; count]
    }

    fn reschedule(queue: &mut CalendarQueue, records: &mut [ComponentRecord], index: usize, time: Time) {
        let old_time = std::mem::replace(&mut records[index].next_time, time);
        queue.insert_if(LocalIndex(index as u32), time, time != old_time);
    }

    proptest! {
        #![proptest_config(ProptestConfig { failure_persistence: None, ..Default::default() })]

        /// Each operation reschedules a component by a delay of 1 to 2^40 ticks, and then may execute a step.
        #[test]
        fn agrees_with_a_linear_search(operations in prop::collection::vec((0..200_usize, 1..1_u64 << 40, 0..40_u32, 0..4_u8), 0..1500)) {
            let (mut records, mut now) = (create_records(200), Time::ZERO);
            let mut queue = CalendarQueue::new(&records, records.len(), now);
            for (index, ticks, shift, choice) in operations {
                reschedule(&mut queue, &mut records, index, now + Time::from_ticks(1 + (ticks >> shift)));
                if choice > 0 {
                    continue;
                }
                if queue.needs_rebuild() {
                    queue.rebuild(&records, now);
                }
                now = queue.find_next_time(&records, now);
                prop_assert_eq!(Some(now), records.iter().map(|record| record.next_time).min());
                while let Some(index) = queue.pop_at(now) {
                    if records[index].next_time == now {
                        records[index].next_time = Time::INFINITY;
                    }
                }
                prop_assert!(records.iter().all(|record| record.next_time > now));
            }
        }
    }

    #[test]
    fn a_tied_event_stays_in_the_queue() {
        let (mut records, time) = (create_records(2), Time::whole(3));
        let mut queue = CalendarQueue::new(&records, records.len(), Time::ZERO);
        (0..2).for_each(|index| reschedule(&mut queue, &mut records, index, time));
        assert_eq!((queue.find_next_time(&records, Time::ZERO), queue.pop_if_unique(time)), (time, None));
        assert_eq!(std::iter::from_fn(|| queue.pop_at(time)).count(), 2);
    }

    #[test]
    fn stale_entries_force_a_rebuild() {
        let mut records = create_records(1);
        let mut queue = CalendarQueue::new(&records, records.len(), Time::ZERO);
        assert!(!queue.needs_rebuild());
        (1..2000).for_each(|units| reschedule(&mut queue, &mut records, 0, Time::whole(units)));
        assert!(queue.needs_rebuild());
        queue.rebuild(&records, Time::ZERO);
        assert_eq!(queue.wheel.len + queue.overflow_heap.len() + queue.buffered_count, 1);
    }
}
