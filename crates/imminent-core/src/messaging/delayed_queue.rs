//! Messages for later steps: those on delayed couplings, and injected input.

use super::delivery_queue::{DelayedDelivery, DeliveryQueue};
use super::pool::MessagePool;
use super::{
    AnyMessage, Arena, Envelope, MessageBatch, MessageType, Origin, PackedTarget, PendingMessage,
    TimedEnvelope,
};
use crate::index::ComponentId;
use crate::time::Time;

/// The number of deliveries whose receivers are prefetched together.
const PREFETCH_COUNT: usize = 48;

pub(crate) struct DelayedMessageQueue {
    next_time: Time,
    deliveries: DeliveryQueue,
    pools: Vec<(&'static MessageType, Box<dyn MessagePool>)>,
    insertion_count: u64,
    pending_count: usize,
    arriving: Vec<DelayedDelivery>,
    /// The number of pending deliveries that `take_prefetch_targets` has returned.
    prefetched_count: usize,
}

impl Default for DelayedMessageQueue {
    fn default() -> DelayedMessageQueue {
        let (deliveries, pools, arriving) = Default::default();
        DelayedMessageQueue {
            next_time: Time::INFINITY,
            deliveries,
            pools,
            insertion_count: 0,
            pending_count: 0,
            arriving,
            prefetched_count: 0,
        }
    }
}

impl DelayedMessageQueue {
    /// Returns the time of the next delivery, or infinity.
    #[inline(always)]
    pub fn next_time(&self) -> Time {
        self.next_time
    }

    /// Returns the number of deliveries.
    #[inline(always)]
    pub fn count_pending(&self) -> usize {
        self.pending_count
    }

    pub fn next_sender(&self) -> Option<ComponentId> {
        self.deliveries.first().map(|delivery| delivery.order_key.sender())
    }

    /// Inserts one message, which is delivered to `to` at `delivery_time`.
    pub fn insert(
        &mut self,
        message: &dyn AnyMessage,
        origin: Origin,
        to: PackedTarget,
        [send_time, delivery_time]: [Time; 2],
    ) {
        let content = self.store(message);
        self.push(delivery_time, send_time, origin, to, content);
    }

    /// Inserts deliveries, which must be in order of sending. The receivers of one message share one clone.
    pub fn extend(&mut self, envelopes: impl Iterator<Item = TimedEnvelope>, arena: &Arena) {
        let mut latest = None;
        for TimedEnvelope { envelope: Envelope { slot, to }, send_time, delivery_time } in envelopes {
            let content = match latest {
                Some((shared_slot, content @ (pool, position))) if shared_slot == slot => {
                    self.pools[pool as usize].1.add_receiver(position);
                    content
                }
                _ => latest.insert((slot, self.store(arena.get_any(slot)))).1,
            };
            self.push(delivery_time, send_time, arena.origin(slot), to, content);
        }
    }

    fn store(&mut self, message: &dyn AnyMessage) -> (u32, u32) {
        let message_type = message.message_type();
        let pool = self.pools.iter().position(|(other, _)| *other == message_type).unwrap_or_else(|| {
            self.pools.push((message_type, (message_type.new_pool)()));
            self.pools.len() - 1
        });
        (pool as u32, self.pools[pool].1.insert(message))
    }

    fn push(&mut self, time: Time, send_time: Time, origin: Origin, to: PackedTarget, content: (u32, u32)) {
        self.insertion_count += 1;
        self.pending_count += 1;
        let (order_key, route, serial) = (origin.sender.order_key(), origin.route, self.insertion_count);
        self.deliveries.push(DelayedDelivery { time, order_key, send_time, serial, route, to, content });
        self.next_time = self.next_time.min(time);
    }

    /// Moves the messages for times up to `time` into `arena`, and calls `deliver` with each delivery in bag order.
    pub fn drain_until(&mut self, time: Time, arena: &mut Arena, mut deliver: impl FnMut(TimedEnvelope)) {
        self.deliveries.take_until(time, &mut self.arriving);
        self.next_time = self.deliveries.first().map_or(Time::INFINITY, |delivery| delivery.time);
        self.pending_count -= self.arriving.len();
        self.prefetched_count = self.prefetched_count.saturating_sub(self.arriving.len());
        for sharing in self.arriving.chunk_by(|a, b| a.content == b.content) {
            let DelayedDelivery { order_key, route, content: (pool, position), .. } = sharing[0];
            let origin = Origin { sender: order_key.sender(), route };
            let slot = self.pools[pool as usize].1.remove(position, sharing.len() as u32, origin, arena);
            for &DelayedDelivery { to, send_time, time, .. } in sharing {
                deliver(TimedEnvelope { envelope: Envelope { slot, to }, send_time, delivery_time: time });
            }
        }
        self.arriving.clear();
    }

    /// Returns every message, by time and then in bag order.
    pub fn iter_pending(&self) -> impl Iterator<Item = PendingMessage<'_>> {
        self.deliveries.collect_sorted().into_iter().map(|delivery| {
            let DelayedDelivery { time, order_key, send_time, route, to, content: (pool, position), .. } =
                *delivery;
            let (origin, message) =
                (Origin { sender: order_key.sender(), route }, self.pools[pool as usize].1.get(position));
            PendingMessage { origin, to, send_time, delivery_time: time, message }
        })
    }

    pub fn drain_all(&mut self) -> MessageBatch {
        let mut batch = MessageBatch::default();
        self.drain_until(Time::INFINITY, &mut batch.arena, |envelope| batch.entries.push(envelope));
        batch
    }

    /// Returns the targets of the next few deliveries, unless it has returned them before.
    #[inline]
    pub fn take_prefetch_targets(&mut self) -> Option<impl Iterator<Item = PackedTarget>> {
        (self.prefetched_count == 0 && self.next_time.is_finite()).then(|| {
            self.prefetched_count = self.deliveries.iter_next_targets(PREFETCH_COUNT).count().max(1);
            self.deliveries.iter_next_targets(PREFETCH_COUNT)
        })
    }
}
