//! Trees that describe the contents of dynamic models at one time.

use std::collections::HashMap;
use std::fmt;
use std::rc::Rc;
use std::sync::Arc;

use super::{ChildCoupling, ChildDeclaration, ElementLabels, ModelTree, UntypedCoupled};
use crate::model::Interface;

/// The names of the elements of an array that exist, whose numbers can have gaps.
struct NameList {
    names: Vec<String>,
    elements: HashMap<String, usize>,
}

impl ElementLabels for NameList {
    fn write(&self, element: usize, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.names[element])
    }

    fn find(&self, label: &str) -> Option<usize> {
        self.elements.get(label).copied()
    }
}

impl ModelTree {
    pub(crate) fn from_atomic(interface: Arc<Interface>, type_name: String) -> ModelTree {
        ModelTree { type_name: Some(type_name), ..ModelTree::new(UntypedCoupled::new(interface)) }
    }

    /// Returns the tree of a coupled model. Adjacent `children` with names such as `line[3]` form one array.
    pub(crate) fn from_children(
        (interface, is_dynamic): (Arc<Interface>, bool),
        children: Vec<(String, ModelTree)>,
        couplings: Vec<ChildCoupling>,
    ) -> ModelTree {
        let mut tree = ModelTree::new(UntypedCoupled::new(interface));
        let (names, trees): (Vec<String>, Vec<_>) = children.into_iter().unzip();
        let get_array_name = |name: &str| name.split_once('[').map(|(array, _)| array.to_owned());
        for group in
            names.chunk_by(|a, b| get_array_name(a).is_some_and(|array| Some(array) == get_array_name(b)))
        {
            let (array_name, start) =
                (get_array_name(&group[0]), tree.branches.last().map_or(0, |last| last.children.end));
            let create_labels =
                || NameList { names: group.into(), elements: group.iter().cloned().zip(0..).collect() };
            tree.by_name.extend(array_name.is_none().then(|| (group[0].clone(), tree.branches.len())));
            tree.branches.push(ChildDeclaration {
                children: start..start + group.len(),
                is_array: array_name.is_some(),
                labels: array_name.is_some().then(|| Arc::new(create_labels()) as _),
                name: array_name.unwrap_or_else(|| group[0].clone()).into(),
            });
        }
        tree.untyped.is_dynamic = is_dynamic;
        *tree.children.get_mut() = trees.into_iter().map(Rc::new).enumerate().collect();
        tree.links = couplings.into();
        tree
    }

    /// Replaces the subtree at `path`, which is not empty.
    pub(crate) fn replace_subtree(&self, path: &str, subtree: ModelTree) -> Option<()> {
        let (parent, name) = match path.rsplit_once('.') {
            Some((parent, name)) => (Some(self.find(parent)?), name),
            None => (None, path),
        };
        let parent = parent.as_deref().unwrap_or(self);
        let child = parent.find_child(name)?;
        parent.children.borrow_mut().insert(child, subtree.into()).map(drop)
    }
}
