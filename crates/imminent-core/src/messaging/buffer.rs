//! The messages of one step, and the bags in which they are delivered.
//!
//! A message is stored once, in the arena. A component's bag is a linked list of deliveries that refer to it by slot.

use std::sync::Arc;

use super::{Arena, ControlFlags, Entries, Neighborhoods};

/// One entry of a bag: a message in the arena, the input port at which it arrives, and the rest of the bag.
#[derive(Clone, Copy)]
pub(crate) struct Delivery {
    pub slot: u32,
    pub port: u32,
    pub next: BagHead,
}

/// The index of a bag's first delivery. Any value beyond the deliveries ends the list.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct BagHead(pub u32);

impl BagHead {
    /// The bag is empty, and the component is not active in this step.
    pub const IDLE: BagHead = BagHead(u32::MAX);
    /// The bag is empty, and the component is imminent.
    pub const IMMINENT: BagHead = BagHead(u32::MAX - 1);
    /// The bag has no deliveries, but counts as input because a neighbor has published a message.
    pub const NEIGHBOR_CHANGED: BagHead = BagHead(u32::MAX - 2);

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.0 >= BagHead::IMMINENT.0
    }
}

#[derive(Default)]
pub(crate) struct MessageBuffer {
    pub arena: Arena,
    /// This step's deliveries come first. The rest is spare capacity.
    pub deliveries: Vec<Delivery>,
    pub neighborhoods: Neighborhoods,
    pub flags: Arc<ControlFlags>,
}

impl MessageBuffer {
    /// Lets `permute` change the order of a bag. `scratch` must be empty, and is left so.
    pub fn reorder_bag(
        &mut self,
        mut bag: BagHead,
        scratch: &mut Vec<Delivery>,
        permute: impl FnOnce(&mut [Delivery], &Arena),
    ) {
        scratch.extend(self.view().iter_bag(bag));
        permute(scratch, &self.arena);
        for delivery in scratch.drain(..) {
            let entry = &mut self.deliveries[bag.0 as usize];
            *entry = Delivery { next: entry.next, ..delivery };
            bag = entry.next;
        }
    }

    #[inline(always)]
    pub fn view(&self) -> MessageBufferView<'_> {
        let MessageBuffer { arena, deliveries, neighborhoods, flags } = self;
        MessageBufferView { arena: arena.entries(), deliveries, neighborhoods, flags }
    }
}

/// Read access to a [`MessageBuffer`] whose messages have been routed.
#[derive(Clone, Copy)]
pub(crate) struct MessageBufferView<'step> {
    pub arena: Entries<'step>,
    pub deliveries: &'step [Delivery],
    pub neighborhoods: &'step Neighborhoods,
    pub flags: &'step ControlFlags,
}

impl<'step> MessageBufferView<'step> {
    #[inline(always)]
    pub fn iter_bag(self, mut bag: BagHead) -> impl Iterator<Item = &'step Delivery> + Clone {
        std::iter::from_fn(move || {
            let delivery = self.deliveries.get(bag.0 as usize)?;
            bag = delivery.next;
            Some(delivery)
        })
    }
}
