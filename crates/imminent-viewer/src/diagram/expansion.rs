//! The expansion state of a diagram.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Range;
use std::rc::Rc;

use imminent_core::dynamic::{ChildDeclaration, ModelTree};

/// Records which coupled models and arrays of a diagram are expanded. By default all are collapsed.
#[derive(Clone, Debug, Default)]
pub struct ExpansionState {
    /// The paths of expanded coupled models. The path of a collapsed array has no index.
    expanded: BTreeSet<String>,
    /// The paths of arrays that have one node per element.
    expanded_arrays: BTreeSet<String>,
    /// The index of the element that each collapsed array displays. The default is 0.
    displayed: BTreeMap<String, usize>,
    /// The keys of the nodes that show their uncoupled ports.
    expanded_ports: BTreeSet<String>,
    /// Whether every node shows them, as the editor requires.
    pub(crate) shows_all_ports: bool,
}

/// The consecutive children that one node represents.
pub(crate) struct ChildGroup {
    pub children: Range<usize>,
    /// The child that the node displays, or `None` for the overflow node.
    pub displayed: Option<usize>,
    /// The key of the node in [`ExpansionState`].
    pub key: String,
    /// The path of the node's array, if that is small enough to expand.
    pub array: Option<String>,
}

/// Returns the path of child `name` of `parent`. The root's path is empty.
pub fn join_path(parent: &str, name: &str) -> String {
    if parent.is_empty() { name.into() } else { format!("{parent}.{name}") }
}

impl ExpansionState {
    /// The maximum length of an array that can have one node per element.
    const MAX_EXPANDED_ELEMENTS: usize = 32;
    const MAX_DYNAMIC_ELEMENTS: usize = 4;
    /// The maximum number of declarations displayed per coupled model. One overflow node represents the rest.
    const MAX_DECLARATIONS: usize = 150;
    /// Models below this depth stay collapsed.
    pub(crate) const MAX_DEPTH: usize = 40;

    /// Expands `root` breadth first, up to a total of `max_nodes` nodes. Cell spaces stay collapsed.
    pub fn with_node_limit(root: &Rc<ModelTree>, max_nodes: usize) -> ExpansionState {
        let mut expansion = ExpansionState::default();
        let mut remaining = max_nodes.saturating_sub(root.declarations().len());
        let mut queue = VecDeque::from([(root.clone(), String::new())]);
        while let Some((parent, path)) = queue.pop_front() {
            for ChildGroup { displayed, key, .. } in expansion.list_groups(&parent, &path) {
                let Some(child) = displayed else { continue };
                let inner = parent.child(child);
                let node_count = inner.declarations().len();
                if (usize::from(!inner.is_dynamic())..=remaining).contains(&node_count)
                    && is_coupled(&inner)
                    && !is_cell_space(&inner)
                {
                    remaining -= node_count;
                    expansion.expanded.insert(key);
                    queue.push_back((inner, join_path(&path, &parent.get_child_name(child))));
                }
            }
        }
        expansion
    }

    /// Expands or collapses the coupled model with this [`key`](crate::diagram::Node::key).
    pub fn toggle(&mut self, key: &str) {
        toggle_key(&mut self.expanded, key);
    }

    /// Switches an [`array`](crate::diagram::Node::array) between one node and one node per element.
    pub fn toggle_array(&mut self, array: &str) {
        toggle_key(&mut self.expanded_arrays, array);
    }

    /// Shows or hides the uncoupled ports of the node with this [`key`](crate::diagram::Node::key).
    pub fn toggle_ports(&mut self, key: &str) {
        toggle_key(&mut self.expanded_ports, key);
    }

    pub(crate) fn are_ports_expanded(&self, key: &str) -> bool {
        self.expanded_ports.contains(key)
    }

    /// Expands every ancestor of `path`, and makes each array on that path display the matching element.
    pub fn reveal(&mut self, root: &Rc<ModelTree>, path: &str) {
        let (mut parent, mut prefix, mut names) = (root.clone(), String::new(), path.split('.').peekable());
        while let Some(child) = names.next().and_then(|name| parent.find_child(name)) {
            let declaration = &parent.declarations()[parent.get_declaration_index(child)];
            let (array, inner) =
                (join_path(&prefix, &declaration.name), join_path(&prefix, &parent.get_child_name(child)));
            let previous =
                self.displayed.insert(array.clone(), child - declaration.children.start).unwrap_or(0);
            if let Some(previous) = declaration.children.clone().nth(previous) {
                self.copy_expansion(&join_path(&prefix, &parent.get_child_name(previous)), &inner);
            }
            if names.peek().is_some() {
                let key = if self.is_array_expanded(&parent, declaration, &array) { &inner } else { &array };
                self.expanded.insert(key.clone());
            }
            (parent, prefix) = (parent.child(child), inner);
        }
    }

    /// Expands the descendants of array element `to` that are expanded in element `from`.
    fn copy_expansion(&mut self, from: &str, to: &str) {
        let suffixes = self.expanded.iter().filter_map(|key| key.strip_prefix(from)?.strip_prefix('.'));
        let copies: Vec<_> = suffixes.map(|rest| join_path(to, rest)).collect();
        self.expanded.extend(copies);
    }

    pub(crate) fn is_expanded(&self, key: &str) -> bool {
        self.expanded.contains(key)
    }

    /// Returns whether `declaration` in `parent`, whose path is `path`, has one node per element.
    fn is_array_expanded(&self, parent: &ModelTree, declaration: &ChildDeclaration, path: &str) -> bool {
        is_always_expanded(parent, declaration)
            || is_expandable(parent, declaration) && self.expanded_arrays.contains(path)
    }

    /// Returns one group for each node inside `parent`, whose path is `path`.
    pub(crate) fn list_groups(&self, parent: &ModelTree, path: &str) -> Vec<ChildGroup> {
        let (visible, rest) =
            parent.declarations().split_at(parent.declarations().len().min(Self::MAX_DECLARATIONS));
        let mut groups = Vec::new();
        for declaration in visible.iter().filter(|declaration| !declaration.children.is_empty()) {
            let (key, children) = (join_path(path, &declaration.name), declaration.children.clone());
            let array = is_expandable(parent, declaration).then(|| key.clone());
            if self.is_array_expanded(parent, declaration, &key) {
                groups.extend(children.map(|child| ChildGroup {
                    children: child..child + 1,
                    displayed: Some(child),
                    key: join_path(path, &parent.get_child_name(child)),
                    array: array.clone(),
                }));
            } else {
                let selected = self.displayed.get(&key).and_then(|&element| children.clone().nth(element));
                let displayed = selected.or(Some(children.start));
                groups.push(ChildGroup { displayed, children, key, array });
            }
        }
        if let (Some(first), Some(last)) = (rest.first(), rest.last()) {
            let children = first.children.start..last.children.end;
            groups.push(ChildGroup { children, displayed: None, key: String::new(), array: None });
        }
        groups
    }
}

/// A short array of a dynamic model has one node per element, so that each is seen to come and go.
fn is_always_expanded(parent: &ModelTree, declaration: &ChildDeclaration) -> bool {
    parent.is_dynamic()
        && declaration.is_array
        && declaration.children.len() <= ExpansionState::MAX_DYNAMIC_ELEMENTS
}

fn is_expandable(parent: &ModelTree, declaration: &ChildDeclaration) -> bool {
    (2..=ExpansionState::MAX_EXPANDED_ELEMENTS).contains(&declaration.children.len())
        && !is_always_expanded(parent, declaration)
}

pub(crate) fn is_coupled(model: &ModelTree) -> bool {
    model.type_name().is_none()
}

/// Detects a cell space by its children, which are named by coordinates.
fn is_cell_space(model: &ModelTree) -> bool {
    let first = model.declarations().first().filter(|first| !first.children.is_empty());
    first.is_some_and(|first| !model.get_child_name(first.children.start).starts_with(&*first.name))
}

fn toggle_key(set: &mut BTreeSet<String>, key: &str) {
    if !set.remove(key) {
        set.insert(key.into());
    }
}
