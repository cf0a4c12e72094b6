//! Creates the nodes and the edges of a model, at the start of a run or during it.

use std::borrow::Cow;
use std::mem::take;

use super::node::{Content, CoupledNode, Node, TemplateArguments};
use super::remove::Tombstone;
use super::{DynamicGraph, NodeIndex, RecordOwner};
use crate::components::{ComponentRecord, ComponentTable, StateIndex};
use crate::coupled::{CouplingOptions, Instantiated, Model, UNUSED_SELECT, UntypedCoupled};
use crate::error::{StructureError, catch_model_error};
use crate::graph::Hierarchy;
use crate::graph::instantiate::{Level, take_names};
use crate::graph::validate::validate_names;
use crate::index::ComponentId;
use crate::memory;
use crate::messaging::{AnyMessage, EncodedMessage, PackedTarget, RoutingTable};
use crate::settings::Limits;

/// The tables of the kernel that a change of structure updates or reads.
pub(crate) struct Tables<'a> {
    pub components: &'a mut ComponentTable,
    pub routes: &'a mut RoutingTable,
    pub hierarchy: &'a Hierarchy,
    pub limits: &'a Limits,
}

type Name = Option<(u32, u64)>;

impl DynamicGraph {
    /// Creates the initial contents of the outermost dynamic models, which are given with their static instances.
    pub fn new(
        roots: Vec<(u32, UntypedCoupled)>,
        tables: &mut Tables<'_>,
    ) -> Result<DynamicGraph, StructureError> {
        let tombstone_array = tables.components.arrays.insert(Tombstone).array;
        let mut graph = DynamicGraph {
            first_id: tables.hierarchy.component_count,
            tombstone_array,
            ..Default::default()
        };
        graph.edges.first_cell = tables.routes.lists.len();
        let mut levels = Vec::new();
        for (instance, mut coupled) in roots {
            let first_route = tables.hierarchy.get_dynamic_input_route(instance);
            let to_error =
                |message| StructureError::new(tables.hierarchy.get_instance_path(instance), message);
            let content = graph.create_coupled(&mut coupled, tables).map_err(to_error)?;
            let node = graph.insert_node(None, None, first_route, content);
            graph[node].position = instance.into();
            levels.push(Level::new(node, coupled));
        }
        levels.reverse();
        graph.populate(levels, tables)?;
        graph.added = Vec::new();
        Ok(graph)
    }

    /// Adds a child to `parent`, with all that it contains. Its atomic components remain to be initialized.
    pub fn add(
        &mut self,
        parent: NodeIndex,
        name: Cow<'static, str>,
        model: Instantiated,
        tables: &mut Tables<'_>,
    ) -> Result<NodeIndex, String> {
        let name = self.allocate_name(parent, name)?;
        if let Instantiated::Atomic(state) = model {
            return self.add_atomic(parent, Some(name), state, tables);
        }
        let (node, level) = self.add_node(parent, Some(name), model, tables)?;
        if let Some(level) = level {
            self.populate(vec![level], tables).map_err(|error| error.to_string())?;
        }
        Ok(node)
    }

    /// Adds a child to `parent` as `add` does, from the template at `index`. Its default name is that of the template.
    pub fn add_from_template(
        &mut self,
        (parent, index): (NodeIndex, usize),
        name: Option<Cow<'static, str>>,
        argument: &dyn AnyMessage,
        tables: &mut Tables<'_>,
    ) -> Result<NodeIndex, String> {
        let template = self
            .get_coupled(parent)
            .templates
            .get(index)
            .ok_or("the template is of another coupled model")?;
        let model = (template.create)(argument).ok_or("the template takes another type of argument")?;
        let encode = || {
            EncodedMessage::new(argument)
                .map(|argument| TemplateArguments { template: template.name.to_string(), argument })
        };
        let arguments = self.keeps_arguments.then(encode).transpose().map_err(|error| error.to_string())?;
        let (name, model) =
            (name.unwrap_or_else(|| template.name.clone()), model.instantiate(&mut tables.components.arrays));
        let node = self.add(parent, name, model, tables)?;
        self[node].arguments = arguments.map(Box::new);
        Ok(node)
    }

    /// Creates the children and then the couplings of each level, depth first.
    fn populate(
        &mut self,
        mut levels: Vec<Level<NodeIndex>>,
        tables: &mut Tables<'_>,
    ) -> Result<(), StructureError> {
        while let Some(level) = levels.last_mut() {
            let parent = level.parent;
            let result = match level.instantiate_next(&mut tables.components.arrays) {
                Some((_, child)) => {
                    self.add_node(parent, None, child, tables).map(|(_, level)| levels.extend(level))
                }
                None => {
                    levels.pop().map_or(Ok(()), |level| self.add_couplings(parent, level.coupled, tables))
                }
            };
            result.map_err(|message| {
                StructureError::new(self.get_path(parent, false, tables.hierarchy), message)
            })?;
        }
        Ok(())
    }

    fn add_node(
        &mut self,
        parent: NodeIndex,
        name: Name,
        model: Instantiated,
        tables: &mut Tables<'_>,
    ) -> Result<(NodeIndex, Option<Level<NodeIndex>>), String> {
        match model {
            Instantiated::Atomic(state) => Ok((self.add_atomic(parent, name, state, tables)?, None)),
            Instantiated::Coupled(mut coupled) => {
                let content = self.create_coupled(&mut coupled, tables)?;
                let route_count =
                    coupled.interface.inputs.element_count() + coupled.interface.outputs.element_count();
                let first_route = self.allocate_routes(route_count, tables)?;
                let node = self.insert_node(Some(parent), name, first_route, content);
                Ok((node, Some(Level::new(node, *coupled))))
            }
            Instantiated::Invalid(message) => Err(format!("a component could not be created: {message}")),
        }
    }

    #[inline(always)]
    fn add_atomic(
        &mut self,
        parent: NodeIndex,
        name: Name,
        StateIndex { array, element }: StateIndex,
        tables: &mut Tables<'_>,
    ) -> Result<NodeIndex, String> {
        self.check_component_limit(1, tables)?;
        let interface = &tables.components.arrays.interfaces[array as usize];
        // The components of an array have the same ports.
        if self.state_owners.get(array as usize).is_none_or(Vec::is_empty) {
            interface.check_limits().map_or(Ok(()), Err)?;
        }
        let first_route = self.allocate_routes(interface.outputs.element_count(), tables)?;
        let id = ComponentId(self.first_id + self.owners.len() as u32);
        let node = self.insert_node(Some(parent), name, first_route, Content::Atomic { id, array });
        // The requester's state returns to its array ahead of this one.
        let element = element + u32::from(self.borrowed_array == Some(array));
        memory::push(
            &mut tables.components.records,
            ComponentRecord::new(StateIndex { array, element }, first_route),
        );
        memory::push(&mut self.owners, RecordOwner { node: Some(node), serial: self.created_count });
        if array as usize >= self.state_owners.len() {
            self.state_owners.resize_with(array as usize + 1, Vec::new);
        }
        memory::push(&mut self.state_owners[array as usize], node);
        (self.created_count, self.live_count) = (self.created_count + 1, self.live_count + 1);
        self.added.push(id);
        Ok(node)
    }

    fn create_coupled(&self, coupled: &mut UntypedCoupled, tables: &Tables<'_>) -> Result<Content, String> {
        coupled.interface.check_limits().map_or(Ok(()), Err)?;
        if self.rejects_select && coupled.select.is_some() {
            return Err(format!("a coupled model cannot be added: {UNUSED_SELECT}"));
        }
        if !coupled.neighborhoods.is_empty() {
            return Err(
                "a cell space cannot be inside a dynamic model; couple it to the model's ports".into()
            );
        }
        self.check_component_limit(coupled.count_children().saturating_add(1), tables)?;
        let names = take_names(coupled);
        let templates = &coupled.templates;
        if let Some(index) = (1..templates.len())
            .find(|&it| templates[..it].iter().any(|other| other.name == templates[it].name))
        {
            return Err(format!("two templates are called `{}`", templates[index].name));
        }
        validate_names(&names).into_iter().next().map_or(Ok(()), Err)?;
        Ok(Content::Coupled(Box::new(CoupledNode {
            id: coupled.id,
            interface: coupled.interface.clone(),
            is_dynamic: coupled.is_dynamic,
            select: coupled.select.take(),
            names,
            templates: take(&mut coupled.templates),
            initial_counts: [coupled.count_children() as u64, 0],
            added_names: Vec::new(),
            children: Vec::new(),
            created_count: 0,
        })))
    }

    fn add_couplings(
        &mut self,
        parent: NodeIndex,
        mut coupled: UntypedCoupled,
        tables: &mut Tables<'_>,
    ) -> Result<(), String> {
        let mut connect = |ends, options, tables: &mut Tables<'_>| {
            let count = &mut self.get_coupled_mut(parent).initial_counts[1];
            let ordinal = std::mem::replace(count, *count + 1);
            self.connect(parent, ends, options, Some(ordinal as u32), tables)
        };
        for (from, to, options) in take(&mut coupled.couplings) {
            connect([from, to], options.map(|options| *options).unwrap_or_default(), tables)?;
        }
        let mut couplings = Vec::new();
        for rule in &coupled.rules {
            if rule.indices.len() > tables.limits.couplings {
                return Err(format!("the model is past the limit of {} couplings", tables.limits.couplings));
            }
            for index in rule.indices.clone() {
                catch_model_error(|| (rule.couplings)(index, &mut couplings))
                    .map_err(|message| format!("a rule for couplings failed: {message}"))?;
                for coupling in couplings.drain(..) {
                    connect([coupling.from, coupling.to], CouplingOptions::from(coupling), tables)?;
                }
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn check_component_limit(&self, additional_count: usize, tables: &Tables<'_>) -> Result<(), String> {
        // Tombstones can double the number of records.
        let limit = tables.limits.components.min(PackedTarget::MAX_COMPONENTS / 4);
        let count = self.first_id as usize + self.nodes.len() - self.free_nodes.len();
        if count.saturating_add(additional_count) > limit {
            return Err(format!("the model is past the limit of {limit} components"));
        }
        Ok(())
    }

    #[inline(always)]
    fn allocate_routes(&mut self, count: u32, tables: &mut Tables<'_>) -> Result<u32, String> {
        if let Some(first) = self.free_routes.get_mut(&count).and_then(Vec::pop) {
            return Ok(first);
        }
        let (first, limit) =
            (tables.routes.first.len(), tables.limits.couplings.min(PackedTarget::MAX_COMPONENTS));
        if first + count as usize > limit {
            return Err(format!("the model is past the limit of {limit} ports"));
        }
        tables.routes.first.resize(first + count as usize, PackedTarget::NOWHERE);
        Ok(first as u32)
    }

    #[inline(always)]
    fn insert_node(
        &mut self,
        parent: Option<NodeIndex>,
        name: Name,
        first_route: u32,
        content: Content,
    ) -> NodeIndex {
        let index = self.free_nodes.pop().unwrap_or(NodeIndex(self.nodes.len() as u32));
        let position = parent.map_or(0, |parent| self.push_child(parent, index));
        let (serial, arguments) = (self.node_count, None);
        self.node_count += 1;
        let node =
            Node { serial, is_removed: false, parent, position, name, arguments, first_route, content };
        match self.nodes.get_mut(index.0 as usize) {
            Some(vacant) => *vacant = node,
            None => memory::push(&mut self.nodes, node),
        }
        index
    }
}
