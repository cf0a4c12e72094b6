//! Drops the records of removed components, and renumbers the others.

use super::children::PREFETCH_DISTANCE;
use super::node::Content;
use super::{DynamicGraph, RecordOwner, Tables};
use crate::components::{ComponentRecord, StateIndex};
use crate::index::ComponentId;
use crate::messaging::{MessageBatch, PackedTarget, RouteTarget};

impl DynamicGraph {
    /// Returns the number of removed dynamic models whose routes only a compaction frees.
    pub fn count_retired_routes(&self) -> usize {
        self.retired_routes.len()
    }

    /// Drops the tombstones. That of the sender of a `delayed` message stays, because it determines the bag order.
    pub fn compact(&mut self, tables: &mut Tables<'_>, delayed: &mut MessageBatch) {
        let mut is_kept = Vec::from_iter(self.owners.iter().map(|owner| owner.node.is_some()));
        for sender in (0..delayed.arena.len() as u32).map(|slot| delayed.arena.origin(slot).sender) {
            is_kept
                .get_mut(sender.0.wrapping_sub(self.first_id) as usize)
                .into_iter()
                .for_each(|it| *it = true);
        }
        let kept = (0..is_kept.len()).filter(|&offset| is_kept[offset]);
        self.renumber(kept.map(|offset| (self.owners[offset], Some(offset))).collect(), tables, delayed);
    }

    /// Replaces the records by those of `layout`. Each has its former offset, unless it is a new tombstone.
    pub(super) fn renumber(
        &mut self,
        layout: Vec<(RecordOwner, Option<usize>)>,
        tables: &mut Tables<'_>,
        delayed: &mut MessageBatch,
    ) {
        let (records, first_id) = (&mut tables.components.records, self.first_id);
        let (old_records, mut new_ids) =
            (records.split_off(records.len() - self.owners.len()), vec![None; self.owners.len()]);
        let tombstone = ComponentRecord::new(StateIndex { array: self.tombstone_array, element: 0 }, 0);
        self.owners.clear();
        for (index, &(owner, offset)) in layout.iter().enumerate() {
            let new_id = ComponentId(first_id + index as u32);
            layout
                .get(index + PREFETCH_DISTANCE)
                .and_then(|later| later.0.node)
                .inspect(|&node| self.prefetch_node(node));
            if let Some(Content::Atomic { id, .. }) = owner.node.map(|node| &mut self[node].content) {
                *id = new_id;
            }
            offset.into_iter().for_each(|offset| new_ids[offset] = Some(new_id));
            records.push(offset.map_or(tombstone, |offset| old_records[offset]));
            self.owners.push(owner);
        }

        self.retired_routes.sort_unstable();
        let is_retired = |route: usize| {
            let preceding =
                &self.retired_routes[..self.retired_routes.partition_point(|it| it.0 as usize <= route)];
            preceding.last().is_some_and(|&(first, count)| route < (first + count) as usize)
        };
        let find_new_id = |id: u32| new_ids.get(id.wrapping_sub(first_id) as usize).copied();
        let update = |target: &mut PackedTarget| match target.unpack() {
            RouteTarget::Input { component, port } if let Some(new_id) = find_new_id(component.0) => {
                *target = new_id
                    .map_or(PackedTarget::NOWHERE, |id| PackedTarget { component: id.unpermuted(), port });
            }
            RouteTarget::DynamicInput(route) if is_retired(route) => *target = PackedTarget::NOWHERE,
            _ => {}
        };
        tables
            .routes
            .iter_targets_mut()
            .chain(delayed.entries.iter_mut().map(|it| &mut it.envelope.to))
            .for_each(update);
        delayed.arena.map_senders(|sender| find_new_id(sender.0).flatten().unwrap_or(sender));
        for (first, count) in self.retired_routes.drain(..) {
            self.free_routes.entry(count).or_default().push(first);
        }
    }
}
