//! Prefetches what the next requesters touch if they change their own couplings or remove themselves.

use super::DynamicGraph;
use crate::components::ComponentTable;
use crate::index::{LocalIndex, PartitionRange};
use crate::memory::prefetch;
use crate::messaging::RoutingTable;

impl DynamicGraph {
    /// Follows the references of all `indices` one level at a time, so that their cache misses overlap.
    pub fn prefetch(
        &self,
        indices: &[LocalIndex],
        range: PartitionRange,
        components: &ComponentTable,
        routes: &RoutingTable,
    ) {
        let find_owner =
            |&index| self.owners.get(range.to_storage(index).0.checked_sub(self.first_id)? as usize);
        let owners = indices.iter().filter_map(find_owner);
        owners.clone().for_each(|owner| prefetch(owner));
        for record in indices.iter().filter_map(|index| components.records.get(index.0 as usize)) {
            if let Some(owners) = self.state_owners.get(record.array as usize) {
                let distance_from_end = components.arrays.all[record.array as usize].len() - record.element;
                prefetch(owners.as_ptr_range().end.wrapping_sub(distance_from_end as usize));
            }
        }
        let nodes = owners.filter_map(|owner| owner.node);
        nodes.clone().for_each(|node| self.prefetch_node(node));
        self.edges.prefetch(nodes.map(|node| (node, self[node].first_route)), routes);
    }
}
