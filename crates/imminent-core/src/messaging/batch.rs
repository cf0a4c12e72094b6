//! Messages that outlive their step or leave their kernel.

use serde::{Deserialize, Serialize};

use super::{AnyMessage, Arena, Origin, Outbox, PackedTarget};
use crate::time::Time;

/// The slot of a message in an arena, and its target.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Envelope {
    pub slot: u32,
    pub to: PackedTarget,
}

/// An envelope with the times of sending and of delivery.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct TimedEnvelope {
    pub envelope: Envelope,
    pub send_time: Time,
    pub delivery_time: Time,
}

/// Clones of messages, and entries that refer to them by slot.
pub(crate) struct MessageBatch<Entry = TimedEnvelope> {
    pub arena: Arena,
    pub entries: Vec<Entry>,
}

impl<Entry> Default for MessageBatch<Entry> {
    fn default() -> Self {
        MessageBatch { arena: Arena::default(), entries: Vec::new() }
    }
}

impl<Entry> MessageBatch<Entry> {
    pub fn clear(&mut self) {
        self.arena.clear();
        self.entries.clear();
    }
}

/// A message that has yet to be delivered.
#[derive(Clone, Copy)]
pub(crate) struct PendingMessage<'a> {
    pub origin: Origin,
    pub to: PackedTarget,
    pub send_time: Time,
    pub delivery_time: Time,
    pub message: &'a dyn AnyMessage,
}

impl PendingMessage<'_> {
    /// Returns whether it is injected input that has not entered its route.
    pub fn is_unrouted_input(&self) -> bool {
        self.origin.is_common_input() && self.send_time == self.delivery_time
    }
}

impl MessageBatch {
    pub fn get_pending(&self, entry: &TimedEnvelope) -> PendingMessage<'_> {
        let TimedEnvelope { envelope: Envelope { slot, to }, send_time, delivery_time } = *entry;
        let (origin, message) = (self.arena.origin(slot), self.arena.get_any(slot));
        PendingMessage { origin, to, send_time, delivery_time, message }
    }

    pub fn iter_pending(&self) -> impl Iterator<Item = PendingMessage<'_>> {
        self.entries.iter().map(|entry| self.get_pending(entry))
    }
}

impl Arena {
    /// Stores a clone of `message`, and returns its slot.
    pub fn push_clone(&mut self, origin: Origin, message: &dyn AnyMessage) -> u32 {
        (message.message_type().send_clone)(message, origin, Outbox::new(self));
        self.len() as u32 - 1
    }

    /// Stores a clone of a message in another arena, and returns its slot.
    pub fn copy_from(&mut self, other: &Arena, slot: u32) -> u32 {
        self.push_clone(other.origin(slot), other.get_any(slot))
    }
}
