//! The inner loop of routing, for targets that are inputs of local components.

use std::ops::Range;

use crate::components::{Appender, ComponentRecord, IndexList};
use crate::index::{LocalIndex, PartitionRange};
use crate::memory::prefetch;
use crate::messaging::{Arena, BagHead, Delivery, PackedTarget, RouteTarget, RoutingTable};

/// How many messages ahead a target list is prefetched.
const PREFETCH_DISTANCE: u32 = 12;

/// From this length on, a list of targets is worth a call.
const MIN_LONG_LIST_LENGTH: usize = 8;

/// Holds all that the loop needs, so that it stays in registers.
pub(super) struct BagBuilder<'a> {
    records: &'a mut [ComponentRecord],
    range: PartitionRange,
    lists: &'a [PackedTarget],
    deliveries: &'a mut [Delivery],
    /// How many of `deliveries` this step has used.
    used_count: &'a mut usize,
    active: Appender<'a>,
}

impl<'a> BagBuilder<'a> {
    #[inline(always)]
    pub fn new(
        records: &'a mut [ComponentRecord],
        range: PartitionRange,
        lists: &'a [PackedTarget],
        deliveries: &'a mut [Delivery],
        used_count: &'a mut usize,
        active: &'a mut IndexList,
    ) -> Self {
        BagBuilder { records, range, lists, deliveries, used_count, active: active.appender() }
    }

    /// Links the messages in `slots`, last first, until one has a target that it cannot handle. Returns the slot and
    /// the remaining target of that message.
    #[inline(always)]
    pub fn link_messages(
        mut self,
        slots: Range<u32>,
        arena: &Arena,
        routes: &RoutingTable,
    ) -> Option<(u32, PackedTarget)> {
        let (first, entries, mut used_count) = (routes.first.as_slice(), arena.entries(), *self.used_count);
        let mut unfinished = None;
        for slot in slots.rev() {
            let target = first[entries.origin(slot).route as usize];
            if self.try_link(target, slot, &mut used_count) {
                continue;
            }
            let upcoming = first[entries.origin(slot.saturating_sub(PREFETCH_DISTANCE)).route as usize];
            // If that target is a list, its `port` is the start of the list.
            prefetch(self.lists.as_ptr().wrapping_add(upcoming.port as usize));
            if let Some(rest) = self.link_list(target, slot, &mut used_count) {
                unfinished = Some((slot, rest));
                break;
            }
        }
        *self.used_count = used_count;
        unfinished
    }

    /// Links one message as far as `target` leads directly to local inputs and there is capacity. Returns the rest.
    #[inline(always)]
    pub fn link_message(mut self, target: PackedTarget, slot: u32) -> Option<PackedTarget> {
        let mut used_count = *self.used_count;
        let rest = if self.try_link(target, slot, &mut used_count) {
            None
        } else {
            self.link_list(target, slot, &mut used_count)
        };
        *self.used_count = used_count;
        rest
    }

    #[inline(always)]
    fn link_list(&mut self, target: PackedTarget, slot: u32, used_count: &mut usize) -> Option<PackedTarget> {
        let RouteTarget::List(Range { start, end }) = target.unpack() else { return Some(target) };
        let mut rest = &self.lists[start..end];
        if rest.len() >= MIN_LONG_LIST_LENGTH {
            let deliveries = &mut self.deliveries[*used_count..];
            let receivers = self.active.get_spare_slots();
            let [linked_count, receiver_count] = link_long_list(
                rest,
                (slot, *used_count as u32),
                (self.records, self.range),
                deliveries,
                receivers,
            );
            self.active.advance(receiver_count);
            *used_count += linked_count;
            rest = &rest[..rest.len() - linked_count];
        }
        while let [others @ .., last] = rest {
            if !self.try_link(*last, slot, used_count) {
                return Some(RouteTarget::List(start..start + rest.len()).into());
            }
            rest = others;
        }
        None
    }

    /// Links a delivery to the front of its receiver's bag, which needs no test for an empty bag. Returns `false` if
    /// the target is not a local input, or if `deliveries` is full.
    #[inline(always)]
    fn try_link(
        &mut self,
        PackedTarget { component, port }: PackedTarget,
        slot: u32,
        used_count: &mut usize,
    ) -> bool {
        let index = self.range.offset(component);
        let Some(record) = self.records.get_mut(index.0 as usize) else { return false };
        let Some(delivery) = self.deliveries.get_mut(*used_count) else { return false };
        let next = std::mem::replace(&mut record.bag, BagHead(*used_count as u32));
        *delivery = Delivery { slot, port, next };
        *used_count += 1;
        self.active.push_if(index, next == BagHead::IDLE);
        true
    }
}

/// Links the message in `slot` to `targets`, last first, as far as `try_link` would. In a function of its own, the loop
/// has enough registers. Returns how many of `deliveries` and of `receivers` it has filled.
#[inline(never)]
fn link_long_list(
    targets: &[PackedTarget],
    (slot, first_head): (u32, u32),
    (records, range): (&mut [ComponentRecord], PartitionRange),
    deliveries: &mut [Delivery],
    receivers: &mut [LocalIndex],
) -> [usize; 2] {
    let count = targets.len().min(deliveries.len());
    let (targets, deliveries) = (&targets[targets.len() - count..], &mut deliveries[..count]);
    let (mut head, mut receiver_count) = (first_head, 0);
    for position in 0..count {
        let (target, delivery) = (targets[count - 1 - position], &mut deliveries[position]);
        let index = range.offset(target.component);
        let Some(record) = records.get_mut(index.0 as usize) else { break };
        let next = std::mem::replace(&mut record.bag, BagHead(head));
        *delivery = Delivery { slot, port: target.port, next };
        receivers[receiver_count] = index;
        (head, receiver_count) = (head + 1, receiver_count + usize::from(next == BagHead::IDLE));
    }
    [(head - first_head) as usize, receiver_count]
}
