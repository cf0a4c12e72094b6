//! Cancellation in an `EventList`, against a sorted vector.

use imminent::{EventList, Time};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;

proptest! {
    #![proptest_config(crate::properties::create_config(100))]

    /// Each round adds items, and then cancels an item for each `Some` and takes the imminent items for each `None`.
    #[test]
    fn cancellation_matches_a_sorted_vector(
        rounds in vec((any::<bool>(), vec(0..30_u64, 0..400), vec(prop::option::weighted(0.8, any::<Index>()), 0..500)), 1..8),
    ) {
        let (mut list, mut expected, mut ids) = (EventList::new(), Vec::new(), Vec::new());
        for (is_ascending, delays, operations) in rounds {
            // Ascending delays fill the ordered part of the list, and random delays fill the overflow queue.
            for (index, delay) in (0..).zip(delays) {
                let delay = Time::whole(if is_ascending { index / 3 } else { delay });
                expected.push((list.now() + delay, ids.len()));
                ids.push(list.add(delay, ids.len()));
            }
            expected.sort();
            for operation in operations.into_iter().take(ids.len()) {
                if let Some(item) = operation.map(|index| index.index(ids.len())) {
                    let index = expected.iter().position(|&(_, other)| other == item);
                    assert_eq!(list.cancel(ids[item]), index.map(|index| expected.remove(index).1));
                } else {
                    let mut taken = Vec::new();
                    list.take_due(|item| taken.push(item));
                    let count = expected.partition_point(|&(time, _)| time == expected[0].0);
                    assert_eq!(taken, Vec::from_iter(expected.drain(..count).map(|(_, item)| item)));
                }
                let next_time = expected.first().map_or(Time::INFINITY, |&(time, _)| time);
                assert_eq!((list.now() + list.time_left(), list.len()), (next_time, expected.len()));
                assert_eq!(list.is_empty(), expected.is_empty());
            }
        }
    }
}
