//! The components of dynamic models.

use std::ops::{Index, IndexMut};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::DynamicGraph;
use super::children::ChildEntry;
use super::names::AddedName;
use crate::components::ComponentArrays;
use crate::coupled::{Select, TemplateEntry};
use crate::graph::hierarchy::ChildName;
use crate::index::ComponentId;
use crate::messaging::EncodedMessage;
use crate::model::{Interface, ModelId};

/// The position of a node in its graph. It is reused after a removal.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct NodeIndex(pub u32);

pub(crate) struct Node {
    /// The number of nodes that were created before it.
    pub(super) serial: u64,
    pub(super) is_removed: bool,
    /// It is `None` for an outermost dynamic model.
    pub parent: Option<NodeIndex>,
    /// The number of children that its parent had created before it. For an outermost model, its static instance.
    pub position: u64,
    /// For a component that was added during the run, an index into its parent's `added_names`, and its number.
    pub(super) name: Option<(u32, u64)>,
    /// How to create it again, if it comes from a template and the run can be saved.
    pub(super) arguments: Option<Box<TemplateArguments>>,
    /// The routes from its outputs start here. For a coupled node, those from its inputs precede them.
    pub(super) first_route: u32,
    pub(super) content: Content,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct TemplateArguments {
    pub template: String,
    pub argument: EncodedMessage,
}

pub(super) enum Content {
    Vacant,
    Atomic { id: ComponentId, array: u32 },
    Coupled(Box<CoupledNode>),
}

pub(crate) struct CoupledNode {
    pub(super) id: ModelId,
    pub interface: Arc<Interface>,
    pub(super) is_dynamic: bool,
    pub select: Option<Select>,
    pub(super) templates: Vec<TemplateEntry>,
    /// The names of the children that it was built with, and the numbers of those and of its first couplings.
    pub(super) names: Vec<ChildName>,
    pub(super) initial_counts: [u64; 2],
    pub(super) added_names: Vec<AddedName>,
    pub(super) children: Vec<ChildEntry>,
    pub(super) created_count: u64,
}

impl Index<NodeIndex> for DynamicGraph {
    type Output = Node;

    #[inline]
    fn index(&self, node: NodeIndex) -> &Node {
        &self.nodes[node.0 as usize]
    }
}

impl IndexMut<NodeIndex> for DynamicGraph {
    #[inline]
    fn index_mut(&mut self, node: NodeIndex) -> &mut Node {
        &mut self.nodes[node.0 as usize]
    }
}

impl DynamicGraph {
    #[inline]
    pub fn get_coupled(&self, node: NodeIndex) -> &CoupledNode {
        match &self[node].content {
            Content::Coupled(coupled) => coupled,
            _ => unreachable!("a parent is a coupled node"),
        }
    }

    #[inline]
    pub(super) fn get_coupled_mut(&mut self, node: NodeIndex) -> &mut CoupledNode {
        match &mut self[node].content {
            Content::Coupled(coupled) => coupled,
            _ => unreachable!("a parent is a coupled node"),
        }
    }

    #[inline]
    pub fn get_interface<'a>(&'a self, node: NodeIndex, arrays: &'a ComponentArrays) -> &'a Interface {
        match self[node].content {
            Content::Atomic { array, .. } => &arrays.interfaces[array as usize],
            _ => &self.get_coupled(node).interface,
        }
    }

    pub fn is_removed(&self, node: NodeIndex) -> bool {
        self[node].is_removed
    }

    /// Returns the component array of an atomic node, and the first route from its outputs.
    pub fn get_array_and_route(&self, node: NodeIndex) -> (u32, u32) {
        match self[node].content {
            Content::Atomic { array, .. } => (array, self[node].first_route),
            _ => unreachable!("a component is an atomic node"),
        }
    }

    /// Returns the number of routes that start at the ports of a node.
    #[inline]
    pub(super) fn count_routes(&self, node: NodeIndex, arrays: &ComponentArrays) -> u32 {
        let Interface { inputs, outputs } = self.get_interface(node, arrays);
        outputs.element_count() + if self.get_id(node).is_some() { 0 } else { inputs.element_count() }
    }

    /// Returns a coupled node that has a select function.
    pub fn find_select(&self) -> Option<NodeIndex> {
        let has_select = |node: &Node| matches!(&node.content, Content::Coupled(it) if it.select.is_some());
        self.nodes.iter().position(has_select).map(|index| NodeIndex(index as u32))
    }

    /// Returns `node` and then each coupled node that contains it.
    pub fn iter_ancestors(&self, node: NodeIndex) -> impl Iterator<Item = NodeIndex> {
        std::iter::successors(Some(node), |&node| self[node].parent)
    }
}
