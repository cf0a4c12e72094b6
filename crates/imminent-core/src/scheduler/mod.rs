//! The future event list, which finds the imminent components.
//!
//! A component's record holds its true next event time. A scheduler is only an index on those times and cancels nothing:
//! an entry that no longer matches its record is stale, and is dropped when it is found.

mod calendar;
mod calendar_queue;
mod linear;
mod same_time_buckets;
mod sort;
mod wheel;

pub(crate) use calendar::CalendarScheduler;
pub(crate) use linear::{FixedSearch, LinearScheduler, LinearSearch};
pub(crate) use sort::Sorter;

use crate::components::ComponentRecord;
use crate::index::LocalIndex;
use crate::time::Time;

pub(crate) trait Scheduler {
    /// Returns the earliest next event time of any component.
    fn find_next_time(&mut self, records: &[ComponentRecord], now: Time) -> Time;

    /// Moves the components whose event time is `time` to the empty list `imminent`, in ascending order. No event may be
    /// earlier.
    fn take_imminent(
        &mut self,
        time: Time,
        now: Time,
        records: &[ComponentRecord],
        imminent: &mut Vec<LocalIndex>,
    );

    /// Inserts a component's next event, unless `next_time` is infinite or a future `old_time`.
    fn schedule(&mut self, index: LocalIndex, next_time: Time, old_time: Time, now: Time);

    /// Inserts the components whose next event is at `now`, and those with a new and later event time.
    fn schedule_batch(
        &mut self,
        imminent: &[LocalIndex],
        later: &[LocalIndex],
        records: &[ComponentRecord],
        now: Time,
    );

    /// Drops the events at `now` that a change of structure has cancelled. Later ones are dropped when they are found.
    fn drop_cancelled_events(&mut self, _records: &[ComponentRecord], _now: Time) {}

    /// Inserts every event again, and makes capacity for this many components.
    fn reset(&mut self, _records: &[ComponentRecord], _capacity: usize, _now: Time) {}

    /// Returns this scheduler, unless it keeps no index.
    fn as_calendar(&mut self) -> Option<&mut CalendarScheduler> {
        None
    }
}

/// The fast path's view of the future event list.
pub(crate) trait UniqueEvents {
    /// The number of components, if it is a constant.
    const COMPONENT_COUNT: Option<usize> = None;

    /// Removes the earliest event, if it is before `end` and evidently the only one at its time. The error is the time
    /// of the earliest event, or arbitrary if `end` is zero.
    fn pop_unique(&mut self, records: &[ComponentRecord], now: Time, end: Time) -> Result<Event, Time>;

    /// Does what [`Scheduler::schedule`] does.
    fn insert(&mut self, index: LocalIndex, next_time: Time, old_time: Time, now: Time);

    /// Occasionally returns components of a large model that will soon be imminent, for prefetching.
    #[inline(always)]
    fn take_prefetch_indices(&mut self) -> Option<impl Iterator<Item = LocalIndex>> {
        None::<std::iter::Empty<LocalIndex>>
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Event {
    pub time: Time,
    pub component: LocalIndex,
}

/// The scheduler that suits a model's size.
pub(crate) enum AnyScheduler {
    Linear(LinearScheduler),
    Calendar(Box<CalendarScheduler>),
}

impl AnyScheduler {
    pub fn new(records: &[ComponentRecord], can_grow: bool, now: Time) -> AnyScheduler {
        if !can_grow && records.len() <= LinearScheduler::MAX_COMPONENTS {
            AnyScheduler::Linear(LinearScheduler)
        } else {
            AnyScheduler::Calendar(Box::new(CalendarScheduler::new(records, records.len(), now)))
        }
    }
}

/// Evaluates an expression with the concrete scheduler, so that the step loop is compiled for each type.
macro_rules! with_scheduler {
    ($any:expr, |$scheduler:ident| $body:expr) => {
        match $any {
            $crate::scheduler::AnyScheduler::Linear($scheduler) => $body,
            $crate::scheduler::AnyScheduler::Calendar($scheduler) => {
                let $scheduler = &mut **$scheduler;
                $body
            }
        }
    };
}
pub(crate) use with_scheduler;
