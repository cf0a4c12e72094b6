//! The future event list of one model.

mod overflow;
mod serialize;

use std::cmp::Ordering;
use std::collections::VecDeque;
use std::fmt;

use crate::Time;

use overflow::OverflowQueue;

/// A priority queue of items that are each due after a delay, with its own clock. Ties keep their insertion order.
///
/// Its methods match a model's functions: `time_left` for `time_advance`, `due` for `output`, `take_due` for
/// `internal`, and `elapse`, `add` and `cancel` for `external`.
///
/// ```
/// use imminent_core::EventList;
/// use imminent_core::Time;
///
/// let mut list = EventList::new();
/// list.add(Time::whole(5), "bread");
/// let timeout = list.add(Time::whole(4), "timeout");
/// list.elapse(Time::whole(2));
/// assert_eq!(list.cancel(timeout), Some("timeout"));
/// list.add(Time::whole(3), "cake");
/// assert_eq!(list.time_left(), Time::whole(3));
/// assert!(list.due().eq(&["bread", "cake"]));
/// list.take_due(drop);
/// assert!(list.is_empty());
/// ```
#[derive(Clone)]
pub struct EventList<T> {
    now: Time,
    next_sequence: u64,
    /// The earliest items, including all that are due next. A short list or ascending insertions need no heap.
    sorted: VecDeque<Event<T>>,
    /// The items that are due after all of `sorted`.
    overflow: OverflowQueue<T>,
}

/// The maximum number of items that an insertion shifts in `sorted`.
const MAX_INSERTION_DISTANCE: usize = 8;

/// The maximum number of items that a cancellation shifts in `sorted`.
const MAX_SHIFTED: usize = 64;

/// Identifies an item of the [`EventList`] whose [`add`](EventList::add) returned it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
pub struct EventId {
    time: Time,
    sequence: u64,
}

/// Omits the sequence number, which depends on the order of a bag and would make equal states print differently.
impl fmt::Debug for EventId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("EventId").field(&self.time).finish()
    }
}

#[derive(Clone)]
struct Event<T> {
    time: Time,
    sequence: u64,
    item: T,
}

impl<T> EventList<T> {
    /// An empty list at time zero.
    pub const fn new() -> Self {
        EventList {
            now: Time::ZERO,
            next_sequence: 0,
            sorted: VecDeque::new(),
            overflow: OverflowQueue::new(),
        }
    }

    /// Returns the current time of the list.
    #[inline]
    pub fn now(&self) -> Time {
        self.now
    }

    /// Advances the clock by `elapsed`.
    #[inline]
    pub fn elapse(&mut self, elapsed: Time) {
        self.now += elapsed;
    }

    /// Adds an item that is due after `delay`, and returns the identifier that [`cancel`](Self::cancel) takes.
    #[inline]
    pub fn add(&mut self, delay: Time, item: T) -> EventId {
        let id = EventId { time: self.now + delay, sequence: self.next_sequence };
        self.add_at(id.time, item);
        id
    }

    /// Removes an item and returns it, or returns `None` if it was already taken or canceled.
    pub fn cancel(&mut self, id: EventId) -> Option<T> {
        let Ok(index) = self.sorted.binary_search_by_key(&id, Event::id) else {
            return self.overflow.remove(id);
        };
        if index.min(self.sorted.len() - index) > MAX_SHIFTED && id.time > self.next_time() {
            let first_moved = self.sorted.partition_point(|event| event.time < id.time);
            self.overflow.extend(self.sorted.drain(first_moved..));
            return self.overflow.remove(id);
        }
        let event = self.sorted.remove(index)?;
        if self.sorted.is_empty() {
            self.refill_from_overflow();
        }
        Some(event.item)
    }

    /// Adds an item that is due at `time`, for an owner that keeps the clock itself.
    #[inline(always)]
    pub fn add_at(&mut self, time: Time, item: T) {
        let sequence = self.next_sequence;
        self.next_sequence += 1;
        let len = self.sorted.len();
        if len >= MAX_INSERTION_DISTANCE || len == self.sorted.capacity() || !self.overflow.is_empty() {
            return self.add_slow(Event { time, sequence, item });
        }
        self.insert(Event { time, sequence, item });
    }

    #[inline(never)]
    fn add_slow(&mut self, event: Event<T>) {
        if self.overflow.next_time().is_some_and(|overflow| overflow <= event.time) {
            return self.overflow.push(event);
        }
        if self.sorted.iter().nth_back(MAX_INSERTION_DISTANCE).is_some_and(|other| other.time > event.time) {
            let index = self.sorted.partition_point(|other| other.time <= event.time);
            self.overflow.extend(self.sorted.drain(index..));
        }
        // Most lists hold one item at a time, and there may be millions of lists.
        self.sorted.reserve_exact(usize::from(self.sorted.is_empty()));
        self.insert(event);
    }

    #[inline(always)]
    fn insert(&mut self, event: Event<T>) {
        let (time, mut index) = (event.time, self.sorted.len());
        if self.sorted.front().is_some_and(|first| time < first.time) {
            return self.sorted.push_front(event);
        }
        self.sorted.push_back(event);
        while index > 1 && self.sorted[index - 1].time > time {
            self.sorted.swap(index - 1, index);
            index -= 1;
        }
    }

    /// Returns the delay until the next item is due.
    #[inline]
    pub fn time_left(&self) -> Time {
        self.next_time() - self.now
    }

    /// Returns the time at which the next item is due, or infinity.
    #[inline]
    pub fn next_time(&self) -> Time {
        self.sorted.front().map_or(Time::INFINITY, |event| event.time)
    }

    /// Returns the items that are due next.
    #[inline(always)]
    pub fn due(&self) -> impl Iterator<Item = &T> {
        let (time, mut indices) = (self.next_time(), 0..);
        std::iter::from_fn(move || {
            Some(&self.sorted.get(indices.next()?).filter(|event| event.time == time)?.item)
        })
    }

    /// Advances the clock to the items that are due next, and passes each to `take`.
    #[inline(always)]
    pub fn take_due(&mut self, mut take: impl FnMut(T)) {
        let time = self.next_time();
        while let Some(event) = self.sorted.pop_front_if(|event| event.time == time) {
            self.now = time;
            take(event.item);
        }
        if !self.overflow.is_empty() && self.sorted.is_empty() {
            self.refill_from_overflow();
        }
    }

    #[inline(never)]
    fn refill_from_overflow(&mut self) {
        let next = self.overflow.next_time();
        while next.is_some() && self.overflow.next_time() == next {
            self.sorted.extend(self.overflow.pop());
        }
    }

    /// Returns each item with its time, in the order in which they are due.
    pub fn iter_sorted(&self) -> impl Iterator<Item = (Time, &T)> {
        self.collect_sorted().into_iter().map(|(id, item)| (id.time, item))
    }

    fn collect_sorted(&self) -> Vec<(EventId, &T)> {
        let mut events = self.overflow.to_vec();
        events.extend(self.sorted.iter().map(|event| (event.id(), &event.item)));
        events.sort_by_key(|&(id, _)| id);
        events
    }

    /// Counts the items.
    #[inline]
    pub fn len(&self) -> usize {
        self.sorted.len() + self.overflow.len()
    }

    /// Returns whether the list has no items.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.sorted.is_empty()
    }
}

impl<T> Default for EventList<T> {
    fn default() -> Self {
        EventList::new()
    }
}

/// A map from the time at which each item is due.
impl<T: fmt::Debug> fmt::Debug for EventList<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter_sorted()).finish()
    }
}

impl<T> Event<T> {
    #[inline]
    fn id(&self) -> EventId {
        EventId { time: self.time, sequence: self.sequence }
    }
}

/// Reversed, so that a max-heap pops the earliest event.
impl<T> Ord for Event<T> {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        (other.time, other.sequence).cmp(&(self.time, self.sequence))
    }
}

impl<T> PartialOrd for Event<T> {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T> PartialEq for Event<T> {
    fn eq(&self, other: &Self) -> bool {
        self.sequence == other.sequence
    }
}

impl<T> Eq for Event<T> {}
