//! Answers the questions that a component asks about its position and its couplings, during initialization.

use std::any::TypeId;
use std::cell::OnceCell;
use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use super::{DynamicGraph, Hierarchy, NodeIndex};
use crate::components::{ComponentRecord, ModelType};
use crate::fail;
use crate::index::ComponentId;
use crate::messaging::{PackedTarget, RouteTarget, RoutingTable};
use crate::model::{Environment, Interface, PortId, Traversal};
use crate::random::PathHash;

pub(crate) struct Topology<'a> {
    pub hierarchy: &'a Hierarchy,
    pub dynamic: Option<&'a DynamicGraph>,
    pub routes: &'a RoutingTable,
    /// By component array.
    pub model_types: &'a [ModelType],
    pub interfaces: &'a [Arc<Interface>],
    /// The sorted targets at which a route ends. They are collected on first use.
    pub coupled_targets: OnceCell<Vec<PackedTarget>>,
}

impl<'a> Topology<'a> {
    fn find_node(&self, id: ComponentId) -> Option<(&'a DynamicGraph, NodeIndex)> {
        Some((self.dynamic?, self.dynamic?.find_node(id)?))
    }

    fn get_array(&self, id: ComponentId) -> usize {
        self.find_node(id)
            .map_or_else(|| self.hierarchy.get_array(id), |(graph, node)| graph.get_array_and_route(node).0)
            as usize
    }

    fn get_output_targets(&self, id: ComponentId) -> &'a [PackedTarget] {
        match self.find_node(id).map(|(graph, node)| graph.get_array_and_route(node)) {
            Some((array, route)) => {
                &self.routes.first[route as usize..]
                    [..self.interfaces[array as usize].outputs.element_count() as usize]
            }
            None => &self.routes.first[self.hierarchy.get_output_routes(id)],
        }
    }

    fn collect_coupled_targets(&self) -> Vec<PackedTarget> {
        let top_inputs = &self.routes.first[..self.hierarchy.interface().inputs.element_count() as usize];
        let outputs = self.hierarchy.iter_ids().flat_map(|id| self.get_output_targets(id));
        let sources = top_inputs.iter().chain(outputs).copied();
        self.routes.collect_final_targets(sources.chain(self.hierarchy.iter_dynamic_outputs(self.routes)))
    }
}

/// The topology, as seen from one component.
pub(crate) struct ComponentEnvironment<'a> {
    pub topology: &'a Topology<'a>,
    pub id: ComponentId,
    pub record: &'a ComponentRecord,
}

impl ComponentEnvironment<'_> {
    fn get_inspected_topology(&self) -> &Topology<'_> {
        if !self.topology.model_types[self.record.array as usize].inspects_couplings {
            fail!("a model that inspects couplings needs `const INSPECTS_COUPLINGS: bool = true;`");
        }
        self.topology
    }
}

impl Environment for ComponentEnvironment<'_> {
    fn path(&self) -> String {
        let hierarchy = self.topology.hierarchy;
        let node = self.topology.find_node(self.id);
        let path = node
            .map_or_else(|| hierarchy.path(self.id), |(graph, node)| graph.get_path(node, false, hierarchy));
        if let Some(wrapper) = hierarchy.wrapper.get() { format!("{}.{path}", wrapper.path) } else { path }
    }

    fn path_hash(&self) -> PathHash {
        match self.topology.find_node(self.id) {
            Some((graph, node)) => graph.get_path_hash(node, self.topology.hierarchy),
            None => self.topology.hierarchy.path_hash(self.id),
        }
    }

    fn identity(&self) -> u64 {
        // An odd factor keeps the wrappers of one model distinct, and scatters those of different models.
        let fold = |identity: u64| {
            (identity as u32 + 1).wrapping_add(((identity >> 32) as u32).wrapping_mul(0x9e37_79b9))
        };
        u64::from(self.topology.hierarchy.wrapper.get().map_or(0, |wrapper| fold(wrapper.identity))) << 32
            | self.topology.dynamic.map_or(self.id.0.into(), |graph| graph.get_public_index(self.id))
    }

    fn interface(&self) -> &Interface {
        &self.topology.interfaces[self.record.array as usize]
    }

    fn is_output_coupled(&self, offset: u32) -> bool {
        self.topology.find_node(self.id).is_some()
            || self.topology.routes.first[(self.record.first_route + offset) as usize]
                != PackedTarget::NOWHERE
            || self.topology.hierarchy.observed_outputs.get().into_iter().flatten().any(|(indices, port)| {
                indices.contains(&(self.id.0 as usize))
                    && self.interface().outputs.offset(*port) == Some(offset)
            })
    }

    fn is_input_coupled(&self, input: PortId) -> bool {
        let (topology, target) =
            (self.get_inspected_topology(), PackedTarget { component: self.id.unpermuted(), port: input.0 });
        topology.find_node(self.id).is_some()
            || topology
                .coupled_targets
                .get_or_init(|| topology.collect_coupled_targets())
                .binary_search(&target)
                .is_ok()
    }

    fn search_downstream(&self, classify: &dyn Fn(TypeId, &str) -> Traversal) -> bool {
        let topology @ Topology { routes, model_types, interfaces, .. } = self.get_inspected_topology();
        let (mut pending, mut visited) = (vec![self.id], HashSet::from([self.id]));
        let (mut visited_lists, mut is_found) = (BTreeSet::new(), false);
        while !is_found && let Some(sender) = pending.pop() {
            routes.visit_targets(
                topology.get_output_targets(sender).iter().copied(),
                false,
                &mut visited_lists,
                |target| {
                    let RouteTarget::Input { component, port } = target else { return };
                    let (receiver, array) =
                        (component.unpermuted(), topology.get_array(component.unpermuted()));
                    let input = &interfaces[array].inputs.ports()[PortId(port).position()];
                    match classify(model_types[array].id, &input.name) {
                        Traversal::Accept => is_found = true,
                        Traversal::Continue if visited.insert(receiver) => pending.push(receiver),
                        Traversal::Continue | Traversal::Stop => {}
                    }
                },
            );
        }
        is_found
    }
}
