//! The hierarchy as it was declared, for inspection.

use std::borrow::Cow;
use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::fmt;
use std::mem::take;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use super::{AnyModel, Content, Coupling, ElementLabels, Entry, Instantiated, Model, UntypedCoupled};
use crate::components::ComponentArrays;
use crate::error::catch_model_error;
use crate::model::{ChildId, Endpoint, Interface, PortId};
use crate::time::Time;

/// A model's ports, children and couplings. It can be inspected but not run.
///
/// A child is created only on request, so an array of a million costs no more than one of ten.
///
/// ```
/// # use imminent_core::{dynamic::ModelTree, prelude::*};
/// let mut plant = Coupled::new();
/// plant.add_many("line", 1_000_000, |_| Coupled::new());
/// let tree = ModelTree::new(plant.into());
/// assert_eq!(tree.declarations()[0].children, 0..1_000_000);
/// assert!(tree.find("line[999999]").is_some());
/// ```
pub struct ModelTree {
    pub(super) type_name: Option<String>,
    pub(super) branches: Vec<ChildDeclaration>,
    pub(super) untyped: UntypedCoupled,
    pub(super) contents: RefCell<Vec<Content>>,
    pub(super) by_name: HashMap<String, usize>,
    pub(super) children: RefCell<HashMap<usize, Rc<ModelTree>>>,
    pub(super) links: OnceCell<Vec<ChildCoupling>>,
}

/// A named child, or array of children.
pub struct ChildDeclaration {
    /// Its name.
    pub name: Cow<'static, str>,
    /// The indices of its children, which continue those of the previous declaration.
    pub children: Range<usize>,
    /// Whether it is an array.
    pub is_array: bool,
    pub(super) labels: Option<Arc<dyn ElementLabels>>,
}

/// A coupling. Each endpoint is a child's index, or `None` for the model itself, and a port.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ChildCoupling {
    /// The source.
    pub from: (Option<usize>, PortId),
    /// The target.
    pub to: (Option<usize>, PortId),
    /// The delay.
    pub delay: Time,
    /// Whether a function converts its messages.
    pub has_map: bool,
}

impl ModelTree {
    /// A rule for couplings with more indices than this is sampled.
    pub const MAX_RULE_INDICES: usize = 6000;

    /// Returns the tree of a coupled model. It does not validate the model, which building a simulation does.
    pub fn new(mut untyped: UntypedCoupled) -> ModelTree {
        let (mut branches, mut contents, mut next) = (Vec::new(), Vec::new(), 0_usize);
        for Entry { name, content, labels } in take(&mut untyped.entries) {
            let count = if let Content::Array(count, _) = content { Some(count) } else { None };
            let children = next..next.saturating_add(count.unwrap_or(1));
            next = children.end;
            branches.push(ChildDeclaration { name, children, is_array: count.is_some(), labels });
            contents.push(content);
        }
        ModelTree {
            type_name: None,
            by_name: branches.iter().map(|declaration| declaration.name.to_string()).zip(0..).collect(),
            branches,
            untyped,
            contents: contents.into(),
            children: RefCell::default(),
            links: OnceCell::new(),
        }
    }

    /// Returns the name of its Rust type if it is atomic, and `None` if it is coupled.
    pub fn type_name(&self) -> Option<&str> {
        self.type_name.as_deref()
    }

    /// Returns whether it is a [dynamic](crate::Coupled::dynamic) coupled model.
    pub fn is_dynamic(&self) -> bool {
        self.untyped.is_dynamic
    }

    /// Returns its ports.
    pub fn interface(&self) -> &Interface {
        self.untyped.interface()
    }

    /// Returns the declarations of its children, in order.
    pub fn declarations(&self) -> &[ChildDeclaration] {
        &self.branches
    }

    /// Returns the index of the declaration that contains `child`.
    pub fn get_declaration_index(&self, child: usize) -> usize {
        self.branches.partition_point(|declaration| declaration.children.end <= child)
    }

    /// Returns the name of `child` in a path.
    ///
    /// # Panics
    /// Panics if there is no such child.
    pub fn get_child_name(&self, child: usize) -> String {
        let declaration = &self.branches[self.get_declaration_index(child)];
        let element = child - declaration.children.start;
        match &declaration.labels {
            Some(labels) => fmt::from_fn(|f| labels.write(element, f)).to_string(),
            None if declaration.is_array => format!("{}[{element}]", declaration.name),
            None => declaration.name.to_string(),
        }
    }

    /// Returns the index of the child with this name, such as `cpu` or `line[2]`.
    pub fn find_child(&self, name: &str) -> Option<usize> {
        let declaration = |name: &str| self.by_name.get(name).map(|&index| &self.branches[index]);
        let single = || {
            declaration(name).filter(|declaration| !declaration.is_array).map(|declaration| (declaration, 0))
        };
        let numbered = || {
            let (array, index) = name.strip_suffix(']')?.rsplit_once('[')?;
            Some((declaration(array).filter(|it| it.is_array && it.labels.is_none())?, index.parse().ok()?))
        };
        let labeled = || self.branches.iter().find_map(|it| Some((it, it.labels.as_ref()?.find(name)?)));
        let (declaration, element) = single().or_else(numbered).or_else(labeled)?;
        declaration.children.clone().nth(element)
    }

    /// Returns the tree of `child`.
    ///
    /// # Panics
    /// Panics if there is no such child.
    pub fn child(&self, child: usize) -> Rc<ModelTree> {
        self.children.borrow_mut().entry(child).or_insert_with(|| Rc::new(self.create(child))).clone()
    }

    fn create(&self, child: usize) -> ModelTree {
        let mut arrays = ComponentArrays::default();
        match self.instantiate(child, &mut arrays) {
            Instantiated::Coupled(untyped) => ModelTree::new(*untyped),
            Instantiated::Atomic(state) => ModelTree {
                type_name: Some(arrays.get_state_type_name(state)),
                ..ModelTree::new(UntypedCoupled::new(arrays.interfaces[state.array as usize].clone()))
            },
            Instantiated::Invalid(_) => ModelTree::new(UntypedCoupled::new(Interface::of(&()))),
        }
    }

    /// A child that is no element of an array can be instantiated only once.
    fn instantiate(&self, child: usize, arrays: &mut ComponentArrays) -> Instantiated {
        let declaration = self.get_declaration_index(child);
        let instantiated = catch_model_error(|| match &mut self.contents.borrow_mut()[declaration] {
            Content::Array(_, create) => create(child - self.branches[declaration].children.start, arrays),
            Content::Single(model) => {
                std::mem::replace(model, AnyModel::invalid("it is taken")).instantiate(arrays)
            }
        });
        instantiated.unwrap_or_else(|error| Instantiated::Invalid(error.to_string()))
    }

    /// Returns the tree of the component with this path, such as `line[2].cpu`.
    pub fn find(&self, path: &str) -> Option<Rc<ModelTree>> {
        let mut names = path.split('.');
        let first = self.child(self.find_child(names.next()?)?);
        names.try_fold(first, |parent, name| Some(parent.child(parent.find_child(name)?)))
    }

    /// Returns its couplings. A rule with many indices contributes those at both ends and an even sample of the rest.
    pub fn couplings(&self) -> &[ChildCoupling] {
        self.links.get_or_init(|| {
            let mut couplings = Vec::new();
            for (from, to, options) in &self.untyped.couplings {
                couplings.push(Coupling::new(
                    *from,
                    *to,
                    options.as_ref().map_or(Time::ZERO, |options| options.delay),
                ));
            }
            for rule in &self.untyped.rules {
                let _ = catch_model_error(|| {
                    sample_indices(rule.indices.clone())
                        .for_each(|index| (rule.couplings)(index, &mut couplings))
                });
            }
            let end = |Endpoint { child, port }| {
                ((child.index != ChildId::OWN).then_some(child.index as usize), port)
            };
            let has_map = |index: usize| {
                let options = self.untyped.couplings.get(index).and_then(|(.., options)| options.as_ref());
                options.is_some_and(|options| options.map.is_some())
            };
            couplings
                .iter()
                .enumerate()
                .map(|(index, coupling)| ChildCoupling {
                    from: end(coupling.from),
                    to: end(coupling.to),
                    delay: coupling.delay,
                    has_map: has_map(index),
                })
                .collect()
        })
    }

    /// Extracts the component at `path` as a top model with the same ports. `model` must be another build of this
    /// tree's model. Returns `None` if there is no such component, or if it needs a neighborhood buffer.
    pub fn extract_submodel(&self, model: UntypedCoupled, path: &str) -> Option<UntypedCoupled> {
        let (requested, mut parent) = (self.find(path)?, ModelTree::new(model));
        let (name, parent_path) =
            path.rsplit_once('.').map_or((path, None), |(parent_path, name)| (name, Some(parent_path)));
        for name in parent_path.into_iter().flat_map(|parent_path| parent_path.split('.')) {
            parent = parent.create(parent.find_child(name)?);
        }
        let child = parent.find_child(name)?;
        if requested.type_name.is_none() {
            let Instantiated::Coupled(untyped) = parent.instantiate(child, &mut ComponentArrays::default())
            else {
                return None;
            };
            return Some(*untyped);
        }
        if parent.untyped.neighborhoods.iter().any(|(children, _)| children.contains(&(child as u32))) {
            return None;
        }
        let declaration = parent.get_declaration_index(child);
        let element = child - parent.branches[declaration].children.start;
        Some(wrap_atomic(
            name,
            parent.contents.get_mut().swap_remove(declaration),
            element,
            requested.interface(),
        ))
    }
}

/// Returns a top model that contains one atomic component, and passes each of its ports through.
fn wrap_atomic(name: &str, content: Content, element: usize, ports: &Interface) -> UntypedCoupled {
    let mut top = UntypedCoupled::new(ports.clone());
    let inner = top.add(name.to_owned(), AnyModel::invalid("it is replaced"));
    let entry = &mut top.entries[0];
    entry.content = match content {
        Content::Array(_, create) => {
            entry.labels = Some(Arc::new(SingleLabel(name.into())));
            Content::Array(1, Box::new(move |_, arrays| create(element, arrays)))
        }
        single => single,
    };
    top.connect_through(inner);
    top
}

/// It lets an element keep its name outside its array.
struct SingleLabel(String);

impl ElementLabels for SingleLabel {
    fn write(&self, _: usize, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }

    fn find(&self, label: &str) -> Option<usize> {
        (label == self.0).then_some(0)
    }
}

fn sample_indices(all: Range<usize>) -> impl Iterator<Item = usize> {
    const PART_SIZE: usize = ModelTree::MAX_RULE_INDICES / 3;
    let head = all.start + all.len().min(PART_SIZE);
    let tail = all.end.saturating_sub(PART_SIZE).max(head);
    (all.start..head)
        .chain((head..tail).step_by((tail - head).div_ceil(PART_SIZE).max(1)))
        .chain(tail..all.end)
}
