//! The names and the paths of nodes. They are formatted on demand, so that a node stores no text.

use core::fmt::NumBuffer;
use std::borrow::Cow;
use std::fmt;
use std::sync::OnceLock;

use super::node::{Content, CoupledNode};
use super::{DynamicGraph, NodeIndex};
use crate::graph::Hierarchy;
use crate::graph::hierarchy::{ChildName, find_child, format_child_name, validate_name};
use crate::index::ComponentId;
use crate::random::PathHash;

/// The maximum number of different names under which one dynamic model adds components.
const MAX_ADDED_NAMES: usize = 1000;

/// A name under which a dynamic model has added children.
pub(super) struct AddedName {
    pub text: Cow<'static, str>,
    pub next_number: u64,
    /// The path of these children with `*` for each number, and the hash of their path up to their own number.
    pattern: OnceLock<String>,
    prefix_hash: OnceLock<PathHash>,
}

impl CoupledNode {
    /// Returns the number that the next child called `text` gets. The numbers continue those of the initial children.
    pub fn get_next_number(&self, text: &str) -> u64 {
        let count_used = |name: &ChildName| match name.count {
            Some(count) => (name.text == text).then_some(count.into()),
            None => parse_numbered(&name.text).filter(|it| it.0 == text).map(|it| it.1.saturating_add(1)),
        };
        match self.added_names.iter().find(|known| known.text == text) {
            Some(known) => known.next_number,
            None => self.names.iter().filter_map(count_used).max().unwrap_or(0),
        }
    }

    #[cold]
    fn register_name(&mut self, text: Cow<'static, str>) -> Result<usize, String> {
        if self.added_names.len() == MAX_ADDED_NAMES {
            return Err(format!(
                "`{text}` is past the limit of {MAX_ADDED_NAMES} names in a dynamic model; use one name for each kind \
                 of component, since each added component is numbered automatically"
            ));
        }
        validate_name(&text)?;
        let (next_number, pattern, prefix_hash) =
            (self.get_next_number(&text), OnceLock::new(), OnceLock::new());
        self.added_names.push(AddedName { text, next_number, pattern, prefix_hash });
        Ok(self.added_names.len() - 1)
    }
}

impl DynamicGraph {
    /// Returns the next number for a child of `parent` called `text`, after the index of that name.
    #[inline(always)]
    pub(super) fn allocate_name(
        &mut self,
        parent: NodeIndex,
        text: Cow<'static, str>,
    ) -> Result<(u32, u64), String> {
        let coupled = self.get_coupled_mut(parent);
        let index = match coupled
            .added_names
            .iter()
            .position(|known| std::ptr::eq(&*known.text, &*text) || known.text == text)
        {
            Some(index) => index,
            None => coupled.register_name(text)?,
        };
        let number = &mut coupled.added_names[index].next_number;
        Ok((index as u32, std::mem::replace(number, number.wrapping_add(1))))
    }

    /// Returns the name and the number of a node that was itself added during the run.
    fn find_added_name(&self, node: NodeIndex) -> Option<(&AddedName, u64)> {
        let (index, number) = self[node].name?;
        Some((&self.get_coupled(self[node].parent?).added_names[index as usize], number))
    }

    /// Returns the name of a node that has a parent. If `is_pattern`, `*` replaces the number of an added one.
    pub fn get_name(&self, node: NodeIndex, is_pattern: bool) -> impl fmt::Display {
        let (node, parent) = (&self[node], self.get_coupled(self[node].parent.expect("it is a child")));
        fmt::from_fn(move |f| match node.name {
            None => fmt::Display::fmt(&format_child_name(&parent.names, node.position as u32), f),
            Some((index, _)) if is_pattern => write!(f, "{}[*]", parent.added_names[index as usize].text),
            Some((index, number)) => write!(f, "{}[{number}]", parent.added_names[index as usize].text),
        })
    }

    /// Returns the static instance of the outermost dynamic model, and the path of `node` within that.
    fn get_relative_path(&self, node: NodeIndex, is_pattern: bool) -> (u32, impl fmt::Display) {
        let mut nodes = Vec::from_iter(self.iter_ancestors(node));
        let instance = self[nodes.pop().unwrap_or(node)].position as u32;
        let path = fmt::from_fn(move |f| {
            nodes.iter().enumerate().rev().try_for_each(|(depth, &node)| {
                write!(f, "{}{}", self.get_name(node, is_pattern), if depth > 0 { "." } else { "" })
            })
        });
        (instance, path)
    }

    pub fn get_path(&self, node: NodeIndex, is_pattern: bool, hierarchy: &Hierarchy) -> String {
        let (instance, relative) = self.get_relative_path(node, is_pattern);
        let root = hierarchy.get_instance_path(instance);
        let separator = if root.is_empty() || self[node].parent.is_none() { "" } else { "." };
        format!("{root}{separator}{relative}")
    }

    /// Returns the path of a node, with `*` for the number of each added component.
    pub fn get_path_pattern(&self, node: NodeIndex, hierarchy: &Hierarchy) -> Cow<'_, str> {
        let format = || self.get_path(node, true, hierarchy);
        self.find_added_name(node)
            .map_or_else(|| format().into(), |(name, _)| name.pattern.get_or_init(format).into())
    }

    pub fn get_path_hash(&self, node: NodeIndex, hierarchy: &Hierarchy) -> PathHash {
        let compute_hash = |node| {
            let (instance, relative) = self.get_relative_path(node, false);
            hierarchy.get_instance_hashes()[instance as usize].then(relative)
        };
        let (Some((name, number)), Some(parent)) = (self.find_added_name(node), self[node].parent) else {
            return compute_hash(node);
        };
        let separator = if self[parent].parent.is_some() { "." } else { "" };
        let prefix = name
            .prefix_hash
            .get_or_init(|| compute_hash(parent).then(format_args!("{separator}{}[", name.text)));
        prefix.then_text(number.format_into(&mut NumBuffer::new())).then_text("]")
    }

    /// Returns whether a node was itself added during the run.
    pub fn has_added_name(&self, node: NodeIndex) -> bool {
        self[node].name.is_some()
    }

    /// Returns whether a node, or a coupled node that contains it, was added during the run.
    pub fn is_added(&self, node: NodeIndex) -> bool {
        self.iter_ancestors(node).any(|node| self.has_added_name(node))
    }

    /// Returns the atomic component with this path. An added one takes time linear in the number of its siblings.
    pub fn find(&self, path: &str, hierarchy: &Hierarchy) -> Option<ComponentId> {
        let (instance, relative) = hierarchy.find_dynamic_prefix(path)?;
        let root = self.find_root(instance)?;
        self.get_id(relative.split('.').try_fold(root, |parent, name| self.find_child(parent, name))?)
    }

    fn find_child(&self, parent: NodeIndex, name: &str) -> Option<NodeIndex> {
        let Content::Coupled(coupled) = &self[parent].content else { return None };
        if let Some(child) = find_child(&coupled.names, name) {
            return self.find_child_at(parent, child.into());
        }
        let (text, number) = parse_numbered(name)?;
        let index = coupled.added_names.iter().position(|known| known.text == text)?;
        self.iter_children(parent).find(|&child| self[child].name == Some((index as u32, number)))
    }
}

/// Splits `machine[7]` into `machine` and 7.
fn parse_numbered(name: &str) -> Option<(&str, u64)> {
    let (text, number) = name.strip_suffix(']')?.rsplit_once('[')?;
    Some((text, number.parse().ok()?))
}
