//! A priority queue of delayed deliveries. Those with one delay are inserted in order, and need only a FIFO queue.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use super::PackedTarget;
use crate::index::OrderKey;
use crate::time::Time;

const MAX_FIFO_QUEUES: usize = 8;

/// The derived order is by time and then that of a bag.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct DelayedDelivery {
    pub time: Time,
    pub order_key: OrderKey,
    pub send_time: Time,
    pub serial: u64,
    pub route: u32,
    pub to: PackedTarget,
    /// The index of a message pool, and the message's position in it.
    pub content: (u32, u32),
}

#[derive(Default)]
pub(super) struct DeliveryQueue {
    /// Each is in order of time.
    fifo_queues: Vec<VecDeque<DelayedDelivery>>,
    /// The deliveries that fit no FIFO queue.
    heap: BinaryHeap<Reverse<DelayedDelivery>>,
}

impl DeliveryQueue {
    #[inline]
    pub fn push(&mut self, delivery: DelayedDelivery) {
        let can_add_queue = self.fifo_queues.len() < MAX_FIFO_QUEUES;
        match self
            .fifo_queues
            .iter_mut()
            .find(|queue| queue.back().is_none_or(|last| last.time <= delivery.time))
        {
            Some(queue) => queue.push_back(delivery),
            None if can_add_queue => self.fifo_queues.push(VecDeque::from([delivery])),
            None => self.heap.push(Reverse(delivery)),
        }
    }

    #[inline]
    pub fn first(&self) -> Option<&DelayedDelivery> {
        let fronts = self.fifo_queues.iter().filter_map(VecDeque::front);
        fronts.chain(self.heap.peek().map(|top| &top.0)).min_by_key(|delivery| delivery.time)
    }

    /// Moves the deliveries for times up to `time` to the empty list `taken`, in order.
    #[inline]
    pub fn take_until(&mut self, time: Time, taken: &mut Vec<DelayedDelivery>) {
        for queue in &mut self.fifo_queues {
            while let Some(delivery) = queue.pop_front_if(|delivery| delivery.time <= time) {
                taken.push(delivery);
            }
        }
        while self.heap.peek().is_some_and(|top| top.0.time <= time) {
            taken.extend(self.heap.pop().map(|top| top.0));
        }
        taken.sort_unstable();
    }

    pub fn collect_sorted(&self) -> Vec<&DelayedDelivery> {
        let mut all =
            Vec::from_iter(self.fifo_queues.iter().flatten().chain(self.heap.iter().map(|entry| &entry.0)));
        all.sort();
        all
    }

    /// Returns the targets of about `count` of the next deliveries.
    pub fn iter_next_targets(&self, count: usize) -> impl Iterator<Item = PackedTarget> {
        let horizon =
            self.fifo_queues.iter().filter_map(|queue| queue.get(count)).map(|delivery| delivery.time).min();
        let is_near =
            move |delivery: &&DelayedDelivery| horizon.is_none_or(|horizon| delivery.time <= horizon);
        let fronts =
            self.fifo_queues.iter().flat_map(move |queue| queue.iter().take(count).take_while(is_near));
        fronts.map(|delivery| delivery.to)
    }
}
