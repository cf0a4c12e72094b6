//! Delivers the messages of a step to their receivers.
//!
//! Each delivery is linked to the front of its receiver's bag, so everything here runs from the last message to the first.

use std::ops::Range;

use rand::SeedableRng;
use rand::seq::SliceRandom;

use super::Boundary;
use super::bag_builder::BagBuilder;
use super::message_growth::GrowthDetector;
use crate::components::{ComponentRecord, CurrentCall, IndexList, StepContext};
use crate::index::{ComponentId, LocalIndex, PartitionRange};
use crate::memory;
use crate::messaging::{
    AnyMessage, BagHead, DelayedMessageQueue, Delivery, Envelope, MessageBatch, MessageBuffer, Origin,
    PackedTarget, RouteTarget, TimedEnvelope,
};
use crate::random::Prng;
use crate::settings::{BagOrder, Limits};
use crate::time::Time;

/// The limit that a step has exceeded.
pub(super) enum MessageLimitExceeded {
    /// That of its messages or of its deliveries.
    PerStep(usize),
    /// That of the messages in transit, when their number grows exponentially.
    Growth(usize),
}

type RouteResult = Result<(), MessageLimitExceeded>;

#[derive(Default)]
pub(super) struct Router {
    pub delayed: DelayedMessageQueue,
    /// It is `None` in a sequential run.
    pub boundary: Option<Boundary>,
    /// The component array of removed components, if this partition holds the dynamic models.
    pub tombstone_array: Option<u32>,
    /// The imminent components, and then the others that have input.
    active: IndexList,
    /// The number of messages that components sent in this step. They come first in the arena.
    sent_count: u32,
    delivery_count: usize,
    /// The slot and the port of each message that leaves the top model, last first.
    outputs: Vec<(u32, u32)>,
    /// The delayed messages that arrive in this step.
    arrived: Vec<Envelope>,
    /// The deliveries for a later step or for another partition, each with its delay.
    outgoing: Vec<(Envelope, Time)>,
    /// The stack of a traversal through nested lists and transforms. Each entry has its delay so far.
    traversal_stack: Vec<(Envelope, Time)>,
    subscribers: Vec<u32>,
    max_messages: usize,
    max_deliveries: usize,
    growth: GrowthDetector,
}

impl Router {
    pub fn new(range: PartitionRange) -> Router {
        Router { active: IndexList::new(range), ..Router::default() }
    }

    /// Routes the outputs of `imminent`, which are in the arena, and the delayed messages for the current time.
    #[inline(always)]
    pub fn route(
        &mut self,
        imminent: &[LocalIndex],
        records: &mut [ComponentRecord],
        context: &mut StepContext,
    ) -> RouteResult {
        let arena = &mut context.messages.arena;
        if arena.len() > self.max_messages {
            return Err(MessageLimitExceeded::PerStep(self.max_messages));
        }
        if self.growth.is_exploding(arena.len() + self.delayed.count_pending(), context.now) {
            return Err(MessageLimitExceeded::Growth(self.growth.limit));
        }
        (self.sent_count, self.delivery_count) = (arena.len() as u32, 0);
        self.outputs.clear();
        self.active.assign(imminent);
        if self.delayed.next_time() == context.now {
            self.delayed.drain_until(context.now, arena, |delivery| self.arrived.push(delivery.envelope));
            if let Some(tombstones) = self.tombstone_array {
                let get_array = |to: PackedTarget| Some(records[context.range.to_local(to.component)?].array);
                self.arrived.retain(|envelope| get_array(envelope.to) != Some(tombstones));
            }
        }
        // A sender's delayed messages are older than its current ones, so they precede those in a bag.
        let mut unrouted_count = self.sent_count;
        while let Some(Envelope { slot, to }) = self.arrived.pop() {
            let order_key = |slot| context.messages.arena.origin(slot).sender.order_key();
            let later_count =
                (0..unrouted_count).rev().take_while(|&sent| order_key(sent) >= order_key(slot)).count()
                    as u32;
            self.route_sent(unrouted_count - later_count..unrouted_count, records, context)?;
            unrouted_count -= later_count;
            self.deliver(to, slot, records, context)?;
        }
        self.route_sent(0..unrouted_count, records, context)?;
        self.flush_outgoing(context);
        Ok(())
    }

    /// Routes the messages in `slots`. The bag builder handles direct couplings, and returns any other target.
    #[inline(never)]
    fn route_sent(
        &mut self,
        mut slots: Range<u32>,
        records: &mut [ComponentRecord],
        context: &mut StepContext,
    ) -> RouteResult {
        loop {
            let StepContext { range, messages: MessageBuffer { arena, deliveries, .. }, routes, .. } =
                &mut *context;
            let builder = BagBuilder::new(
                records,
                *range,
                &routes.lists,
                deliveries,
                &mut self.delivery_count,
                &mut self.active,
            );
            let Some((slot, rest)) = builder.link_messages(slots.clone(), arena, routes) else {
                return Ok(());
            };
            match rest.unpack() {
                // Outgoing deliveries count against a limit, which only `deliver` checks.
                RouteTarget::Neighborhood if self.outgoing.is_empty() => self.publish(slot, records, context),
                _ => self.deliver(rest, slot, records, context)?,
            }
            slots.end = slot;
        }
    }

    /// Delivers the message in `slot` to a target of any kind, through lists and transforms of any depth.
    #[inline(never)]
    fn deliver(
        &mut self,
        to: PackedTarget,
        slot: u32,
        records: &mut [ComponentRecord],
        context: &mut StepContext,
    ) -> RouteResult {
        let mut next = Some((Envelope { slot, to }, Time::ZERO));
        while let Some((Envelope { slot, mut to }, delay)) =
            next.take().or_else(|| self.traversal_stack.pop())
        {
            let StepContext {
                now,
                range,
                messages: MessageBuffer { arena, deliveries, .. },
                routes,
                current_call,
                ..
            } = &mut *context;
            if delay == Time::ZERO {
                let builder = BagBuilder::new(
                    records,
                    *range,
                    &routes.lists,
                    deliveries,
                    &mut self.delivery_count,
                    &mut self.active,
                );
                let Some(rest) = builder.link_message(to, slot) else { continue };
                to = rest;
            }
            if self.delivery_count + self.outputs.len() + self.outgoing.len() > self.max_deliveries {
                return Err(MessageLimitExceeded::PerStep(self.max_deliveries));
            }
            match to.unpack() {
                RouteTarget::List(mut list) => {
                    if let Some(last) = list.next_back() {
                        self.traversal_stack
                            .push((Envelope { slot, to: RouteTarget::List(list).into() }, delay));
                        next = Some((Envelope { slot, to: routes.lists[last] }, delay));
                    }
                }
                RouteTarget::Transform(index) => {
                    let transform = &routes.transforms[index];
                    *current_call = CurrentCall::in_coupling(arena.origin(slot).sender);
                    let mut slot = transform.map.as_ref().map_or(slot, |map| map(arena, slot));
                    let mut total_delay = delay + transform.delay;
                    if let Some(sub_tick) = transform.sub_tick {
                        let (copy, carry) =
                            (sub_tick.apply)(arena.get_any(slot), *now + delay, sub_tick.fraction);
                        slot = copy.map_or(slot, |copy| arena.push_clone(arena.origin(slot), &*copy));
                        total_delay += carry;
                    }
                    next =
                        total_delay.is_finite().then_some((Envelope { slot, to: transform.to }, total_delay));
                }
                RouteTarget::CoupledPort(route) => {
                    next = Some((Envelope { slot, to: routes.first[route] }, delay))
                }
                _ if delay > Time::ZERO => self.outgoing.push((Envelope { slot, to }, delay)),
                // Only input from outside gets here in other partitions, each of which routes that for itself.
                RouteTarget::DynamicInput(_) if self.tombstone_array.is_none() => {}
                RouteTarget::DynamicInput(route) => {
                    let mut slot = slot;
                    if self.boundary.is_some() && arena.origin(slot).is_common_input() {
                        let origin = Origin { sender: ComponentId::OUTSIDE, route: Origin::PRIVATE };
                        slot = arena.push_clone(origin, &*arena.get_any(slot).boxed());
                    }
                    next = Some((Envelope { slot, to: routes.first[route] }, delay));
                }
                RouteTarget::Input { component, .. } if !range.contains(component) => {
                    self.outgoing.push((Envelope { slot, to }, delay));
                }
                RouteTarget::Outside { .. }
                    if self.boundary.as_ref().is_some_and(|boundary| !boundary.is_first)
                        && arena.origin(slot).is_common_input() => {}
                RouteTarget::Outside { port } => self.outputs.push((slot, port)),
                RouteTarget::Neighborhood => self.publish(slot, records, context),
                // The target is a local input, so the bag builder has run out of capacity.
                _ => {
                    let capacity = self.delivery_count + (self.delivery_count + 64).min(8192);
                    memory::resize(deliveries, capacity, Delivery { slot: 0, port: 0, next: BagHead::IDLE });
                    next = Some((Envelope { slot, to }, delay));
                }
            }
        }
        Ok(())
    }

    /// Publishes a message in its sender's neighborhood buffer, and activates the subscribers.
    #[inline(never)]
    fn publish(&mut self, slot: u32, records: &mut [ComponentRecord], context: &mut StepContext) {
        let StepContext { range, messages: MessageBuffer { arena, neighborhoods, .. }, current_call, .. } =
            context;
        let (range, sender, mut active) = (*range, arena.origin(slot).sender, self.active.appender());
        *current_call = CurrentCall::in_coupling(sender);
        neighborhoods.publish(
            sender.unpermuted(),
            arena.get_any(slot),
            &mut self.subscribers,
            |subscriber| {
                let index = range.offset(subscriber);
                if let Some(ComponentRecord { bag, .. }) = records.get_mut(index.0 as usize) {
                    active.push_if(index, *bag == BagHead::IDLE);
                    bag.0 = bag.0.min(BagHead::NEIGHBOR_CHANGED.0);
                } else if range.contains(sender.unpermuted()) {
                    let to = PackedTarget { port: subscriber.0, ..RouteTarget::Neighborhood.into() };
                    self.outgoing.push((Envelope { slot, to }, Time::ZERO));
                }
            },
        );
    }

    /// Moves the outgoing deliveries to the boundary or to the delayed queue.
    #[inline]
    fn flush_outgoing(&mut self, context: &StepContext) {
        if self.outgoing.is_empty() {
            return;
        }
        let (now, range, arena, boundary) =
            (context.now, context.range, &context.messages.arena, &mut self.boundary);
        boundary.iter_mut().for_each(Boundary::begin_step);
        let add_times =
            |(envelope, delay)| TimedEnvelope { envelope, send_time: now, delivery_time: now + delay };
        let is_local = |&delivery: &_| {
            !boundary.as_mut().is_some_and(|boundary| boundary.export(delivery, range, arena))
        };
        self.delayed.extend(self.outgoing.drain(..).rev().map(add_times).filter(is_local), arena);
    }

    /// Delivers a clone of a message from outside in the current step, ahead of all that have been routed.
    pub fn deliver_input(
        &mut self,
        route: u32,
        message: &dyn AnyMessage,
        records: &mut [ComponentRecord],
        context: &mut StepContext,
    ) -> RouteResult {
        let slot = context.messages.arena.push_clone(Origin { sender: ComponentId::OUTSIDE, route }, message);
        self.deliver(context.routes.first[route as usize], slot, records, context)
            .map(|()| self.flush_outgoing(context))
    }

    /// Receives the batches of other partitions, and empties them.
    pub fn import(
        &mut self,
        batches: &mut [MessageBatch],
        records: &mut [ComponentRecord],
        context: &mut StepContext,
    ) -> RouteResult {
        let (first_imported_slot, mut mixed_bags) = (context.messages.arena.len() as u32, Vec::new());
        for batch in batches.iter_mut().rev() {
            let is_delayed = |delivery: &TimedEnvelope| delivery.delivery_time > delivery.send_time;
            self.delayed.extend(batch.entries.iter().copied().filter(is_delayed), &batch.arena);
            let mut latest = None;
            for &TimedEnvelope { envelope: Envelope { slot, to }, .. } in
                batch.entries.iter().rev().filter(|entry| !is_delayed(entry))
            {
                let slot = match latest {
                    Some((original, clone)) if original == slot => clone,
                    _ => latest.insert((slot, context.messages.arena.copy_from(&batch.arena, slot))).1,
                };
                mixed_bags.extend(
                    context.range.to_local(to.component).filter(|&index| !records[index].bag.is_empty()),
                );
                self.deliver(to, slot, records, context)?;
            }
            batch.clear();
        }
        // Imports were linked to the front. Each belongs after all lower senders and its own sender's delayed messages.
        mixed_bags.sort_unstable();
        mixed_bags.dedup();
        let mut scratch = Vec::new();
        for index in mixed_bags {
            context.messages.reorder_bag(records[index].bag, &mut scratch, |bag, arena| {
                bag.sort_by_key(|delivery| {
                    (arena.origin(delivery.slot).sender.order_key(), delivery.slot >= first_imported_slot)
                });
            });
        }
        Ok(())
    }

    /// Reverses or shuffles each bag, to find models that depend on its order. `nonce` varies the shuffle between steps.
    #[cold]
    pub fn reorder_bags(
        &self,
        order: BagOrder,
        nonce: u64,
        records: &[ComponentRecord],
        context: &mut StepContext,
    ) {
        let mut scratch = Vec::new();
        for &index in self.active() {
            context.messages.reorder_bag(records[index].bag, &mut scratch, |bag, _| {
                if let BagOrder::Shuffled(seed) = order {
                    bag.shuffle(&mut Prng::seed_from_u64(
                        seed.rotate_left(20) ^ nonce.rotate_left(32) ^ u64::from(index.0),
                    ));
                }
                bag.reverse();
            });
        }
    }

    pub fn set_limits(&mut self, limits: &Limits, component_count: usize) {
        // Slots and deliveries have 32-bit indices.
        self.max_messages = limits.messages_per_step.saturating_add(4 * component_count).min(1 << 30);
        self.growth.limit = limits.messages_per_step / 4 + 4 * component_count;
        self.max_deliveries = limits.deliveries_per_step.min(1 << 30);
    }

    #[inline(always)]
    pub fn active(&self) -> &[LocalIndex] {
        self.active.as_slice()
    }

    #[inline(always)]
    pub fn active_mut(&mut self) -> &mut IndexList {
        &mut self.active
    }

    #[inline(always)]
    pub fn sent_count(&self) -> u32 {
        self.sent_count
    }

    #[inline(always)]
    pub fn delivery_count(&self) -> usize {
        self.delivery_count
    }

    #[inline(always)]
    pub fn outputs(&self) -> &[(u32, u32)] {
        &self.outputs
    }
}
