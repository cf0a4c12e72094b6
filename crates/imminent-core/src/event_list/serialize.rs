//! The serialized form of an event list, which does not depend on how it stores its items.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::{Event, EventList};
use crate::Time;

#[derive(Serialize, Deserialize)]
#[serde(rename = "EventList")]
struct SerializedList<T> {
    now: Time,
    next_sequence: u64,
    /// The time, the sequence number and the item of each event, in order.
    events: Vec<(Time, u64, T)>,
}

impl<T: Serialize> Serialize for EventList<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let events =
            self.collect_sorted().into_iter().map(|(id, item)| (id.time, id.sequence, item)).collect();
        SerializedList { now: self.now, next_sequence: self.next_sequence, events }.serialize(serializer)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for EventList<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let SerializedList { now, next_sequence, events } = SerializedList::deserialize(deserializer)?;
        if !events.is_sorted_by_key(|&(time, sequence, _)| (time, sequence)) {
            return Err(de::Error::custom("the events of a list are not in order"));
        }
        let sorted =
            events.into_iter().map(|(time, sequence, item)| Event { time, sequence, item }).collect();
        Ok(EventList { now, next_sequence, sorted, ..EventList::new() })
    }
}
