//! The children of a coupled node, and the resolution of their handles.

use std::mem::take;

use super::node::Content;
use super::{DynamicGraph, Node, NodeIndex};
use crate::index::ComponentId;
use crate::memory::{self, prefetch};
use crate::model::ChildId;

/// How many iterations ahead a loop over scattered nodes prefetches.
pub(super) const PREFETCH_DISTANCE: usize = 16;

/// A child of a coupled node, whose entries ascend by position. A removal leaves a stale entry, whose node is vacant or
/// has been reused.
#[derive(Clone, Copy)]
pub(super) struct ChildEntry {
    position: u64,
    node: NodeIndex,
}

impl DynamicGraph {
    #[inline]
    fn is_current(&self, parent: NodeIndex, ChildEntry { position, node }: ChildEntry) -> bool {
        let is_match = |it: &Node| it.position == position && it.parent == Some(parent) && !it.is_removed;
        self.nodes.get(node.0 as usize).is_some_and(is_match)
    }

    /// Appends `node` to the children of `parent`, and returns its position.
    #[inline]
    pub(super) fn push_child(&mut self, parent: NodeIndex, node: NodeIndex) -> u64 {
        let children = &self.get_coupled(parent).children;
        if children.len() == children.capacity() {
            self.drop_stale_children(parent);
        }
        let coupled = self.get_coupled_mut(parent);
        let position = coupled.created_count;
        coupled.created_count += 1;
        coupled.children.push(ChildEntry { position, node });
        position
    }

    /// It leaves capacity for as many additions as there are children, which amortizes the next call.
    #[cold]
    fn drop_stale_children(&mut self, parent: NodeIndex) {
        let (mut children, mut kept_count) = (take(&mut self.get_coupled_mut(parent).children), 0);
        for index in 0..children.len() {
            children.get(index + PREFETCH_DISTANCE).inspect(|later| self.prefetch_node(later.node));
            children[kept_count] = children[index];
            kept_count += usize::from(self.is_current(parent, children[index]));
        }
        children.truncate(kept_count);
        memory::reserve(&mut children, kept_count + 1);
        self.get_coupled_mut(parent).children = children;
    }

    #[inline]
    pub(super) fn prefetch_node(&self, node: NodeIndex) {
        let start = std::ptr::from_ref(&self[node]).cast::<u8>();
        [0, size_of::<Node>() / 2, size_of::<Node>() - 1]
            .into_iter()
            .for_each(|offset| prefetch(start.wrapping_add(offset)));
    }

    /// Returns the children that exist, in order of creation.
    pub(super) fn iter_children(&self, parent: NodeIndex) -> impl Iterator<Item = NodeIndex> {
        let entries = self.get_coupled(parent).children.iter();
        entries.filter(move |&&entry| self.is_current(parent, entry)).map(|entry| entry.node)
    }

    /// Returns the child that `parent` created after `position` others, unless it has been removed.
    #[inline]
    pub(super) fn find_child_at(&self, parent: NodeIndex, position: u64) -> Option<NodeIndex> {
        let children = &self.get_coupled(parent).children;
        // An entry stays at its position until an earlier one is dropped.
        let entry = match children.get(position as usize) {
            Some(&entry) if entry.position == position => entry,
            _ => children[children.binary_search_by_key(&position, |entry| entry.position).ok()?],
        };
        self.is_current(parent, entry).then_some(entry.node)
    }

    /// Returns the child of `parent` that a handle refers to, or `parent` for its own ports.
    #[inline(always)]
    pub fn resolve(&self, parent: NodeIndex, child: ChildId) -> Result<NodeIndex, &'static str> {
        let (coupled, node) = (self.get_coupled(parent), NodeIndex(child.node_hint));
        match child.get_position() {
            _ if !child.belongs_to(coupled.id) => Err("a handle from another coupled model"),
            None => Ok(parent),
            Some(position) if self.is_current(parent, ChildEntry { position, node }) => Ok(node),
            Some(position) if position >= coupled.created_count => Err("a component that does not exist"),
            Some(position) => self.find_child_at(parent, position).ok_or("a component that has been removed"),
        }
    }

    /// Returns the atomic component that a handle refers to, in any coupled node.
    pub fn find_by_handle(&self, child: ChildId) -> Option<ComponentId> {
        let is_parent = |node: &Node| matches!(&node.content, Content::Coupled(it) if it.id == child.model);
        self.get_id(self.resolve(NodeIndex(self.nodes.iter().position(is_parent)? as u32), child).ok()?)
    }

    /// Returns the handle of a node within its parent.
    #[inline]
    pub fn get_handle(&self, node: NodeIndex) -> ChildId {
        let model = self.get_coupled(self[node].parent.expect("it is a child")).id;
        ChildId::new(model, self[node].position).with_node_hint(node.0)
    }

    /// Returns the handle with which a coupled node refers to its own ports.
    #[inline]
    pub fn get_self_id(&self, node: NodeIndex) -> ChildId {
        ChildId::own(self.get_coupled(node).id)
    }

    /// Returns the number of children that `parent` has ever had, which is the position of the next.
    pub fn get_created_count(&self, parent: NodeIndex) -> u64 {
        self.get_coupled(parent).created_count
    }
}
