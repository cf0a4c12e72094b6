//! Describes the current contents of dynamic models, for inspection.

use std::collections::HashMap;

use super::{DynamicGraph, NodeIndex};
use crate::components::ComponentArrays;
use crate::coupled::{ChildCoupling, ModelTree};
use crate::graph::Hierarchy;
use crate::index::ComponentId;
use crate::messaging::RoutingTable;
use crate::time::Time;

impl DynamicGraph {
    /// Returns the path and the tree of each outermost dynamic model.
    pub fn build_trees(
        &self,
        (hierarchy, arrays, routes): (&Hierarchy, &ComponentArrays, &RoutingTable),
        get_type_name: impl Fn(ComponentId) -> String,
    ) -> Vec<(String, ModelTree)> {
        let (mut trees, mut roots) = (HashMap::new(), Vec::new());
        // A node is created after its parent, so this order visits the children first.
        for node in self.list_nodes().into_iter().rev() {
            let tree = match self.get_id(node) {
                Some(id) => ModelTree::from_atomic(
                    arrays.interfaces[self.get_array_and_route(node).0 as usize].clone(),
                    get_type_name(id),
                ),
                None => {
                    let (coupled, children) = (self.get_coupled(node), self.sort_children(node));
                    let couplings = self.list_child_couplings(node, &children, arrays, routes);
                    let take_child =
                        |child| Some((self.get_name(child, false).to_string(), trees.remove(&child)?));
                    let children = children.into_iter().filter_map(take_child).collect();
                    ModelTree::from_children(
                        (coupled.interface.clone(), coupled.is_dynamic),
                        children,
                        couplings,
                    )
                }
            };
            match self[node].parent {
                Some(_) => drop(trees.insert(node, tree)),
                None => roots.push((self.get_path(node, false, hierarchy), tree)),
            }
        }
        roots
    }

    /// Returns the children of `parent` by the first use of their names, and otherwise in order of creation.
    fn sort_children(&self, parent: NodeIndex) -> Vec<NodeIndex> {
        let (coupled, mut children) = (self.get_coupled(parent), Vec::from_iter(self.iter_children(parent)));
        let names = coupled
            .names
            .iter()
            .map(|name| &name.text)
            .chain(coupled.added_names.iter().map(|name| &name.text));
        let mut ranks = HashMap::new();
        for (name, rank) in names.zip(0_usize..) {
            ranks.entry(name.split('[').next()).or_insert(rank);
        }
        children.sort_by_cached_key(|&child| {
            ranks.get(&self.get_name(child, false).to_string().split('[').next()).copied()
        });
        children
    }

    fn list_child_couplings(
        &self,
        parent: NodeIndex,
        children: &[NodeIndex],
        arrays: &ComponentArrays,
        routes: &RoutingTable,
    ) -> Vec<ChildCoupling> {
        let (indices, mut couplings) =
            (HashMap::<_, usize>::from_iter(children.iter().copied().zip(0..)), Vec::new());
        for &node in [parent].iter().chain(children) {
            let (interface, is_parent) = (self.get_interface(node, arrays), node == parent);
            let skipped_count =
                if is_parent || self.get_id(node).is_some() { 0 } else { interface.inputs.element_count() };
            let ports = if is_parent { &interface.inputs } else { &interface.outputs };
            for (port, route) in ports.ids().zip(self[node].first_route + skipped_count..) {
                couplings.extend(self.edges.iter_from(route, routes).map(|(_, to, _, transform)| {
                    ChildCoupling {
                        from: (indices.get(&node).copied(), port),
                        to: (indices.get(&to.node).copied(), to.port),
                        delay: transform.map_or(Time::ZERO, |transform| transform.delay),
                        has_map: transform.is_some_and(|transform| transform.map.is_some()),
                    }
                }));
            }
        }
        couplings
    }
}
