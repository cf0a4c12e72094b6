//! The contents of dynamic coupled models, which can change during a run.
//!
//! To the static [`Hierarchy`](super::Hierarchy), an outermost dynamic model is a coupled model with no children. All that
//! it contains, from the start or later, is a *node* of the graph here. An atomic node is an ordinary component whose
//! record follows the static ones, so the step needs no special case for it.
//!
//! Records are only appended, which keeps them in order of creation, and so in bag order. A removal leaves a tombstone,
//! and [`DynamicGraph::compact`] drops those once they are a constant share of the table.

mod checkpoint;
mod children;
mod compact;
mod connect;
mod edges;
mod instantiate;
mod names;
mod node;
mod prefetch;
mod remove;
mod roots;
mod tree;

use std::collections::HashMap;

pub(crate) use checkpoint::SavedStructure;
pub(crate) use instantiate::Tables;
pub(crate) use node::NodeIndex;
use node::{Content, Node};

use crate::index::ComponentId;
use crate::results::DynamicResults;

/// The node and the identity of the component that has one record.
#[derive(Clone, Copy)]
struct RecordOwner {
    /// It is `None` for a tombstone.
    node: Option<NodeIndex>,
    /// The number of atomic nodes that were created before it.
    serial: u64,
}

#[derive(Default)]
pub(crate) struct DynamicGraph {
    /// The outermost dynamic models come first, and are never removed.
    nodes: Vec<Node>,
    free_nodes: Vec<NodeIndex>,
    edges: edges::EdgeTable,
    /// The identity of the first record that is not static.
    first_id: u32,
    /// By identity, from `first_id` on.
    owners: Vec<RecordOwner>,
    /// For each component array, the owners of its last states. A removal moves the last state into the gap.
    state_owners: Vec<Vec<NodeIndex>>,
    /// The array whose only state all tombstones share.
    pub tombstone_array: u32,
    /// The array from which the requester's state has been taken for the duration of its call.
    pub borrowed_array: Option<u32>,
    /// The first routes of removed nodes, by their number of routes.
    free_routes: HashMap<u32, Vec<u32>, foldhash::fast::FixedState>,
    /// The routes of removed dynamic models. A delayed message can still lead to them, until the next compaction.
    retired_routes: Vec<(u32, u32)>,
    /// The numbers of nodes, and of atomic ones, that have been created.
    node_count: u64,
    created_count: u64,
    live_count: usize,
    /// The components that were added, and the nodes that were removed, since [`release`](Self::release).
    pub added: Vec<ComponentId>,
    removed: Vec<NodeIndex>,
    /// Whether the arguments of templates are kept, for checkpoints.
    pub keeps_arguments: bool,
    /// Whether a coupled model with a select function cannot be added, because the run is not Classic.
    pub rejects_select: bool,
    pub results: DynamicResults,
}

impl DynamicGraph {
    /// Returns the number of atomic components that exist.
    pub fn component_count(&self) -> usize {
        self.live_count
    }

    /// Returns the node of a component, unless it is static or has been released.
    #[inline]
    pub fn find_node(&self, id: ComponentId) -> Option<NodeIndex> {
        self.owners.get(id.0.checked_sub(self.first_id)? as usize)?.node
    }

    /// Returns whether `id` is a static component, or a dynamic one that has not been removed.
    #[inline]
    pub fn exists(&self, id: ComponentId) -> bool {
        id.0 < self.first_id || self.find_node(id).is_some_and(|node| !self[node].is_removed)
    }

    /// Returns the identity of an atomic node.
    #[inline]
    pub fn get_id(&self, node: NodeIndex) -> Option<ComponentId> {
        match self[node].content {
            Content::Atomic { id, .. } => Some(id),
            _ => None,
        }
    }

    /// Returns the index by which users know a component. Unlike its identity, a compaction does not change it.
    pub fn get_public_index(&self, id: ComponentId) -> u64 {
        let offset = id.0.checked_sub(self.first_id);
        offset.map_or(id.0.into(), |offset| u64::from(self.first_id) + self.owners[offset as usize].serial)
    }

    pub fn find_by_public_index(&self, index: u64) -> Option<ComponentId> {
        let serial = index.checked_sub(self.first_id.into())?;
        let offset = self.owners.binary_search_by_key(&serial, |owner| owner.serial).ok()?;
        Some(ComponentId(self.first_id + offset as u32)).filter(|&id| self.exists(id))
    }

    /// Returns the components that exist, in order of creation.
    pub fn iter_ids(&self) -> impl Iterator<Item = ComponentId> {
        (self.first_id..).take(self.owners.len()).map(ComponentId).filter(|&id| self.exists(id))
    }

    /// Returns the components that were removed since [`release`](Self::release).
    #[inline]
    pub fn iter_removed(&self) -> impl Iterator<Item = ComponentId> {
        self.removed.iter().filter_map(|&node| self.get_id(node))
    }

    #[inline]
    pub fn has_unreleased_changes(&self) -> bool {
        !(self.added.is_empty() && self.removed.is_empty())
    }

    /// Returns the innermost dynamic model that contains `node`, and the child of that model on the way.
    #[inline]
    pub fn find_scope(&self, mut node: NodeIndex) -> (NodeIndex, NodeIndex) {
        loop {
            let parent = self[node].parent.expect("an outermost model is dynamic");
            if self.get_coupled(parent).is_dynamic {
                return (parent, node);
            }
            node = parent;
        }
    }

    /// Returns the outermost dynamic model that is this instance of the static hierarchy.
    pub fn find_root(&self, instance: u32) -> Option<NodeIndex> {
        let roots = self.nodes.iter().map_while(|node| node.parent.is_none().then_some(node.position));
        roots
            .zip(0..)
            .find_map(|(position, index)| (position == u64::from(instance)).then_some(NodeIndex(index)))
    }
}
