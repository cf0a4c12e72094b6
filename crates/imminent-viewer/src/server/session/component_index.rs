//! Maps paths in the model hierarchy to the indices of the components outside dynamic models.

use std::cmp::Ordering;
use std::ops::Range;
use std::rc::Rc;

use imminent_core::Simulation;
use imminent_core::dynamic::ModelTree;

use crate::server::target::split_path;

/// Returns the subtree at `path`, or `root` if the path is empty.
pub(super) fn find_tree(root: &Rc<ModelTree>, path: &str) -> Option<Rc<ModelTree>> {
    if path.is_empty() { Some(root.clone()) } else { root.find(path) }
}

/// Returns the parent of the component at `path`, and its child index. A `path` that ends in `[*]` has all the indices
/// of an array, which is not empty.
pub(super) fn find_children(root: &Rc<ModelTree>, path: &str) -> Option<(Rc<ModelTree>, Range<usize>)> {
    let (parent, name) = split_path(path);
    let parent = find_tree(root, parent)?;
    let children = match name.strip_suffix("[*]") {
        Some(array) => parent
            .declarations()
            .iter()
            .find(|it| it.name == array && !it.children.is_empty())?
            .children
            .clone(),
        None => parent.find_child(name).map(|child| child..child + 1)?,
    };
    Some((parent, children))
}

/// Returns the index range of the atomic components in `children` of the model at `parent`. Indices are assigned depth
/// first, so two binary searches find the range.
pub(super) fn find_children_range(
    simulation: &Simulation,
    root: &Rc<ModelTree>,
    parent: &str,
    children: Range<usize>,
) -> Range<usize> {
    let (mut levels, mut model) = (Vec::new(), root.clone());
    for name in parent.split('.').filter(|name| !name.is_empty()) {
        let Some(child) = model.find_child(name) else { return 0..0 };
        levels.push((model.clone(), child));
        model = model.child(child);
    }
    let lower_bound = |child: usize| {
        let is_before = |path: String| {
            let expected = levels.iter().map(|(model, child)| (model, *child)).chain([(&model, child)]);
            let mut orders = expected
                .zip(path.split('.'))
                .map(|((model, child), name)| model.find_child(name).cmp(&Some(child)));
            orders.find(|order| order.is_ne()) == Some(Ordering::Less)
        };
        let (mut low, mut high) = (0, simulation.static_component_count());
        while low < high {
            let middle = low.midpoint(high);
            match simulation.component(middle).is_some_and(|component| is_before(component.path())) {
                true => low = middle + 1,
                false => high = middle,
            }
        }
        low
    };
    lower_bound(children.start)..lower_bound(children.end)
}
