//! The saved form of the graph. Restoring applies the saved run's changes to the model as it has been built again.

use std::collections::HashMap;

use foldhash::fast::FixedState;
use serde::{Deserialize, Serialize};

use super::node::{Content, TemplateArguments};
use super::{DynamicGraph, NodeIndex, RecordOwner, Tables};
use crate::coupled::CouplingOptions;
use crate::error::CheckpointError;
use crate::graph::Hierarchy;
use crate::index::PartitionRange;
use crate::messaging::{MessageBatch, RoutingTable};
use crate::model::{Endpoint, Interface, PortId};
use crate::results::DynamicResults;
use crate::time::Time;

/// The section `structure`. A node is referred to by its index in `nodes`.
#[derive(Serialize, Deserialize)]
pub(crate) struct SavedStructure {
    /// In order of creation.
    nodes: Vec<SavedNode>,
    /// Those from one port are in order.
    couplings: Vec<SavedCoupling>,
    /// The serial number of each atomic component that has an identity, removed or not, in ascending order.
    serials: Vec<u64>,
    created_count: u64,
    results: DynamicResults,
}

#[derive(Serialize, Deserialize)]
struct SavedNode {
    parent: Option<u32>,
    position: u64,
    /// The name, the number and the template of a component that was added during the run.
    addition: Option<(String, u64, TemplateArguments)>,
    content: SavedContent,
}

#[derive(Serialize, Deserialize)]
enum SavedContent {
    Atomic { serial: u64 },
    Coupled { initial_counts: [u64; 2], created_count: u64, next_numbers: Vec<(String, u64)> },
}

#[derive(Serialize, Deserialize)]
struct SavedCoupling {
    model: u32,
    ends: [Endpoint; 2],
    /// Its position among the couplings that its model was built with. If it has one, `delay` is not used.
    ordinal: Option<u32>,
    delay: Time,
}

/// A coupling that exists.
struct LiveCoupling {
    edge: u32,
    model: NodeIndex,
    ends: [Endpoint; 2],
    ordinal: Option<u32>,
    /// It is `None` if the coupling has a function.
    delay: Option<Time>,
}

impl DynamicGraph {
    /// Returns the nodes that exist, in order of creation.
    pub fn list_nodes(&self) -> Vec<NodeIndex> {
        let mut nodes = Vec::from_iter(
            (0..self.nodes.len() as u32).map(NodeIndex).filter(|&node| !self[node].is_removed),
        );
        nodes.sort_unstable_by_key(|&node| self[node].serial);
        nodes
    }

    /// Returns the first route and the inputs of a dynamic model.
    pub fn get_dynamic_inputs(&self, node: NodeIndex) -> Option<(u32, &Interface)> {
        match &self[node].content {
            Content::Coupled(coupled) if coupled.is_dynamic => {
                Some((self[node].first_route, &coupled.interface))
            }
            _ => None,
        }
    }

    fn list_couplings(
        &self,
        interfaces: &[std::sync::Arc<Interface>],
        routes: &RoutingTable,
    ) -> Vec<LiveCoupling> {
        let mut couplings = Vec::new();
        for node in self.list_nodes() {
            let (inputs, outputs) = match &self[node].content {
                &Content::Atomic { array, .. } => (None, &interfaces[array as usize].outputs),
                _ => (
                    Some(&self.get_coupled(node).interface.inputs),
                    &self.get_coupled(node).interface.outputs,
                ),
            };
            let inner = inputs.into_iter().flat_map(|ports| ports.ids()).map(|port| (node, port));
            let outer = self[node]
                .parent
                .into_iter()
                .flat_map(|parent| outputs.ids().map(move |port| (parent, port)));
            for ((model, port), route) in inner.chain(outer).zip(self[node].first_route..) {
                let get_end = |node, port: PortId| {
                    if node == model { self.get_self_id(node) } else { self.get_handle(node) }.port(port)
                };
                let start = couplings.len();
                for (edge, to, ordinal, transform) in self.edges.iter_from(route, routes) {
                    let delay = transform.map_or(Some(Time::ZERO), |it| {
                        (it.map.is_none() && it.sub_tick.is_none()).then_some(it.delay)
                    });
                    couplings.push(LiveCoupling {
                        edge,
                        model,
                        ends: [get_end(node, port), get_end(to.node, to.port)],
                        ordinal,
                        delay,
                    });
                }
                couplings[start..].reverse();
            }
        }
        couplings
    }

    pub fn save(
        &self,
        interfaces: &[std::sync::Arc<Interface>],
        routes: &RoutingTable,
        hierarchy: &Hierarchy,
    ) -> Result<SavedStructure, CheckpointError> {
        let reject = |node, reason: &str| CheckpointError::Unsavable {
            components: vec![self.get_path(node, false, hierarchy)],
            reason: reason.into(),
        };
        let (nodes, mut indices) = (self.list_nodes(), vec![0; self.nodes.len()]);
        nodes.iter().zip(0..).for_each(|(node, index)| indices[node.0 as usize] = index);
        let save_node = |&index: &NodeIndex| {
            let node = &self[index];
            let addition = match (node.name.zip(node.parent), &node.arguments) {
                (None, _) => None,
                (Some(((name, number), parent)), Some(arguments)) => Some((
                    self.get_coupled(parent).added_names[name as usize].text.to_string(),
                    number,
                    (**arguments).clone(),
                )),
                _ => {
                    return Err(reject(
                        index,
                        "it comes from `add`, which cannot be repeated; declare a `template` and use `add_from`",
                    ));
                }
            };
            let content = match self.get_id(index) {
                Some(id) => {
                    SavedContent::Atomic { serial: self.get_public_index(id) - u64::from(self.first_id) }
                }
                None => {
                    let coupled = self.get_coupled(index);
                    let next_numbers = coupled
                        .added_names
                        .iter()
                        .map(|name| (name.text.to_string(), name.next_number))
                        .collect();
                    SavedContent::Coupled {
                        initial_counts: coupled.initial_counts,
                        created_count: coupled.created_count,
                        next_numbers,
                    }
                }
            };
            Ok(SavedNode {
                parent: node.parent.map(|parent| indices[parent.0 as usize]),
                position: node.position,
                addition,
                content,
            })
        };
        let save_coupling = |LiveCoupling { model, ends, ordinal, delay, .. }| {
            let delay = delay.or(ordinal.map(|_| Time::ZERO));
            let delay = delay
                .ok_or_else(|| reject(model, "a coupling with a function was added to it during the run"))?;
            Ok(SavedCoupling { model: indices[model.0 as usize], ends, ordinal, delay })
        };
        Ok(SavedStructure {
            nodes: nodes.iter().map(save_node).collect::<Result<_, _>>()?,
            couplings: self
                .list_couplings(interfaces, routes)
                .into_iter()
                .map(save_coupling)
                .collect::<Result<_, CheckpointError>>()?,
            serials: self.owners.iter().map(|owner| owner.serial).collect(),
            created_count: self.created_count,
            results: self.results.clone(),
        })
    }

    /// Changes a graph that has just been built into the saved one. Returns the offset of the first added component's
    /// record, from which on they remain to be initialized.
    pub fn restore(
        &mut self,
        saved: SavedStructure,
        tables: &mut Tables<'_>,
        range: PartitionRange,
    ) -> Result<usize, String> {
        let (initial_count, mut nodes) = (self.created_count, Vec::with_capacity(saved.nodes.len()));
        for node in &saved.nodes {
            nodes.push(self.restore_node(node, &nodes, tables)?);
        }
        let mut is_kept = vec![false; self.nodes.len()];
        if nodes.iter().any(|node| std::mem::replace(&mut is_kept[node.0 as usize], true))
            || !saved.serials.is_sorted_by(|a, b| a < b)
            || saved.created_count > u64::MAX / 4
        {
            return Err(INVALID.into());
        }
        for node in self.list_nodes().into_iter().filter(|node| !is_kept[node.0 as usize]) {
            match self[node].parent {
                None => {
                    return Err(format!(
                        "`{}` was not dynamic",
                        self.get_path(node, false, tables.hierarchy)
                    ));
                }
                Some(parent) if is_kept[parent.0 as usize] => self.remove(node, tables),
                Some(_) => {}
            }
        }
        self.release(tables.components, range);

        let mut layout =
            Vec::from_iter(saved.serials.iter().map(|&serial| (RecordOwner { node: None, serial }, None)));
        let mut next_index = 0;
        for (&node, SavedNode { content, .. }) in nodes.iter().zip(saved.nodes) {
            match (content, self.get_id(node)) {
                (SavedContent::Atomic { serial }, Some(id)) => {
                    // Nodes and serial numbers are both in order of creation.
                    next_index +=
                        saved.serials[next_index..].iter().position(|&it| it == serial).ok_or(INVALID)?;
                    let entry = &mut layout[next_index];
                    let is_added = self.get_public_index(id) - u64::from(self.first_id) >= initial_count;
                    if entry.1.replace((id.0 - self.first_id) as usize).is_some()
                        || is_added != (serial >= initial_count)
                    {
                        return Err(INVALID.into());
                    }
                    entry.0.node = Some(node);
                }
                (SavedContent::Coupled { initial_counts, created_count, next_numbers }, None)
                    if initial_counts == self.get_coupled(node).initial_counts
                        && (self.get_coupled(node).created_count..u64::MAX / 4).contains(&created_count) =>
                {
                    self.get_coupled_mut(node).created_count = created_count;
                    for (name, number) in next_numbers {
                        let (index, _) = self.allocate_name(node, name.into())?;
                        self.get_coupled_mut(node).added_names[index as usize].next_number = number;
                    }
                }
                _ => return Err(self.describe_changed(node, tables)),
            }
        }
        self.restore_couplings(saved.couplings, &nodes, tables)?;
        self.renumber(layout, tables, &mut MessageBatch::default());
        self.created_count = saved
            .serials
            .last()
            .map_or(0, |last| last.saturating_add(1))
            .max(saved.created_count)
            .min(u64::MAX / 4);
        self.results = saved.results;
        Ok(saved.serials.partition_point(|&serial| serial < initial_count))
    }

    /// Finds or creates a saved node. `earlier` are the nodes before it.
    fn restore_node(
        &mut self,
        saved: &SavedNode,
        earlier: &[NodeIndex],
        tables: &mut Tables<'_>,
    ) -> Result<NodeIndex, String> {
        let Some(parent) = saved.parent else {
            return self
                .find_root(saved.position as u32)
                .ok_or_else(|| "one of its dynamic models is missing".into());
        };
        let parent =
            *earlier.get(parent as usize).filter(|&&parent| self.get_id(parent).is_none()).ok_or(INVALID)?;
        let coupled = self.get_coupled(parent);
        let Some((name, number, TemplateArguments { template, argument })) = &saved.addition else {
            return self
                .find_child_at(parent, saved.position)
                .ok_or_else(|| self.describe_changed(parent, tables));
        };
        let Some(index) = coupled.templates.iter().position(|known| known.name == *template) else {
            return Err(format!(
                "`{}` has no template `{}`",
                self.get_path(parent, false, tables.hierarchy),
                template.escape_debug()
            ));
        };
        if !(coupled.created_count..u64::MAX / 4).contains(&saved.position) {
            return Err(self.describe_changed(parent, tables));
        }
        let argument = argument
            .decode(coupled.templates[index].argument_type)
            .map_err(|_| format!("the template `{template}` takes another type of argument"))?;
        self.get_coupled_mut(parent).created_count = saved.position;
        let node = self.add_from_template((parent, index), Some(name.clone().into()), &*argument, tables)?;
        self[node].name.iter_mut().for_each(|name| name.1 = *number);
        Ok(node)
    }

    /// Removes the initial couplings that the saved run had removed, and adds those that it had added.
    fn restore_couplings(
        &mut self,
        saved: Vec<SavedCoupling>,
        nodes: &[NodeIndex],
        tables: &mut Tables<'_>,
    ) -> Result<(), String> {
        let built = self.list_couplings(&tables.components.arrays.interfaces, tables.routes);
        let mut unmatched =
            HashMap::<_, _, FixedState>::from_iter(built.iter().map(|it| ((it.model, it.ordinal), it)));
        let mut added = Vec::new();
        for SavedCoupling { model, ends, ordinal, delay } in saved {
            let model =
                *nodes.get(model as usize).filter(|&&model| self.get_id(model).is_none()).ok_or(INVALID)?;
            if ordinal.is_none() {
                added.push((model, ends, CouplingOptions { delay, ..CouplingOptions::default() }));
            } else if unmatched.remove(&(model, ordinal)).is_none_or(|built| built.ends != ends) {
                return Err(self.describe_changed(model, tables));
            }
        }
        for coupling in built.iter().filter(|it| unmatched.contains_key(&(it.model, it.ordinal))) {
            self.edges.remove(coupling.edge, tables.routes);
        }
        added
            .into_iter()
            .try_for_each(|(model, ends, options)| self.connect(model, ends, options, None, tables))
    }

    fn describe_changed(&self, node: NodeIndex, tables: &Tables<'_>) -> String {
        match self.get_path(node, false, tables.hierarchy).as_str() {
            "" => "the components or the couplings of the top model have changed".into(),
            path => format!("the components or the couplings of `{path}` have changed"),
        }
    }
}

const INVALID: &str = "its dynamic structure is inconsistent";
