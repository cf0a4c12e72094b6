//! Reference-counted storage for the delayed messages of one type.

use super::arena::{Arena, Origin};
use super::message::{AnyMessage, Message};

pub(crate) trait MessagePool: Send {
    /// Stores a clone of the message for one receiver, and returns its position.
    fn insert(&mut self, message: &dyn AnyMessage) -> u32;

    fn get(&self, position: u32) -> &dyn AnyMessage;
    /// Increments the number of receivers of a message.
    fn add_receiver(&mut self, position: u32);

    /// Puts the message into the arena for `receiver_count` of its receivers, and returns its slot. The last receivers
    /// get the original.
    fn remove(&mut self, position: u32, receiver_count: u32, origin: Origin, arena: &mut Arena) -> u32;
}

/// Positions are allocated round robin. Messages mostly leave in order of insertion, so memory is read sequentially.
pub(super) struct TypedMessagePool<T> {
    /// Each message with the number of receivers that have yet to get it.
    slots: Vec<(Option<T>, u32)>,
    occupied_count: usize,
    /// Where the search for a vacant position starts.
    next: usize,
}

impl<T> TypedMessagePool<T> {
    pub fn new() -> Self {
        TypedMessagePool { slots: Vec::new(), occupied_count: 0, next: 0 }
    }
}

impl<T: Message> MessagePool for TypedMessagePool<T> {
    fn insert(&mut self, message: &dyn AnyMessage) -> u32 {
        while self.slots.get(self.next).is_none_or(|slot| slot.1 > 0) {
            if self.next < self.slots.len() {
                self.next += 1;
            } else if 4 * self.occupied_count >= 3 * self.slots.len() {
                // In a fuller pool the search would be long.
                self.slots.push((None, 0));
            } else {
                self.next = 0;
            }
        }
        self.slots[self.next] = (message.downcast_ref::<T>().cloned(), 1);
        (self.occupied_count, self.next) = (self.occupied_count + 1, self.next + 1);
        self.next as u32 - 1
    }

    fn get(&self, position: u32) -> &dyn AnyMessage {
        self.slots[position as usize].0.as_ref().expect("a message is kept until its last receiver has it")
    }

    fn add_receiver(&mut self, position: u32) {
        self.slots[position as usize].1 += 1;
    }

    fn remove(&mut self, position: u32, receiver_count: u32, origin: Origin, arena: &mut Arena) -> u32 {
        let (message, remaining_count) = &mut self.slots[position as usize];
        *remaining_count -= receiver_count;
        let message = if *remaining_count == 0 {
            self.occupied_count -= 1;
            message.take()
        } else {
            message.clone()
        };
        arena.push(origin, message.expect("a message is kept until its last receiver has it"))
    }
}
