//! Removes nodes, in two stages: their couplings at once, and their states after the step.

use super::node::Content;
use super::{DynamicGraph, NodeIndex, Tables};
use crate::components::ComponentTable;
use crate::index::{ComponentId, PartitionRange};
use crate::model::Atomic;
use crate::time::Time;

/// The state of every removed component that still has a record.
#[derive(Debug, crate::Ports)]
pub(super) struct Tombstone;

impl Atomic for Tombstone {
    fn time_advance(&self) -> Time {
        Time::INFINITY
    }
}

impl DynamicGraph {
    /// Gives a partition's table the state that its tombstones share, unless it has moved there with one.
    pub fn ensure_tombstone(&self, components: &mut ComponentTable) {
        if components.arrays.all[self.tombstone_array as usize].len() == 0 {
            components.arrays.insert(Tombstone);
        }
    }

    /// Removes a child and all that it contains from the structure. Observers can read their states until `release`.
    pub fn remove(&mut self, node: NodeIndex, tables: &mut Tables<'_>) {
        let mut next = self.removed.len();
        self.removed.push(node);
        while let Some(&node) = self.removed.get(next) {
            next += 1;
            let (first_route, route_count) =
                (self[node].first_route, self.count_routes(node, &tables.components.arrays));
            self.edges.remove_all(node, first_route..first_route + route_count, tables.routes);
            self[node].is_removed = true;
            if self.get_id(node).is_some() {
                self.live_count -= 1;
            } else {
                let children = Vec::from_iter(self.iter_children(node));
                self.removed.extend(children);
            }
        }
    }

    /// Drops the states of the removed components, and makes their nodes and routes available again.
    pub fn release(&mut self, components: &mut ComponentTable, range: PartitionRange) {
        self.added.clear();
        while let Some(node) = self.removed.pop() {
            let (first_route, route_count) =
                (self[node].first_route, self.count_routes(node, &components.arrays));
            let content = std::mem::replace(&mut self[node].content, Content::Vacant);
            match &content {
                Content::Coupled(coupled) if coupled.is_dynamic => {
                    self.retired_routes.push((first_route, route_count))
                }
                _ if route_count > 0 => self.free_routes.entry(route_count).or_default().push(first_route),
                _ => {}
            }
            self[node].arguments = None;
            self.free_nodes.push(node);
            if let Content::Atomic { id, array } = content {
                self.drop_state(id, array, components, range);
            }
        }
    }

    fn drop_state(
        &mut self,
        id: ComponentId,
        array: u32,
        components: &mut ComponentTable,
        range: PartitionRange,
    ) {
        self.owners[(id.0 - self.first_id) as usize].node = None;
        let record = &mut components.records[range.offset(id.unpermuted())];
        let element = std::mem::replace(&mut record.element, 0);
        record.array = self.tombstone_array;
        let (states, owners) =
            (&mut components.arrays.all[array as usize], &mut self.state_owners[array as usize]);
        let last = states.len() - 1;
        let position = owners.len() - 1 - (last - element) as usize;
        owners.swap_remove(position);
        if let Some(moved) = owners.get(position).copied().and_then(|node| self.get_id(node)) {
            components.records[range.offset(moved.unpermuted())].element = element;
        }
        states.swap_remove(element);
    }
}
