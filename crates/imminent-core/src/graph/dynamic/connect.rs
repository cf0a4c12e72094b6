//! Validates a coupling of a dynamic model, and adds or removes its edge.

use super::edges::EdgeEnds;
use super::node::Content;
use super::{DynamicGraph, NodeIndex, Tables};
use crate::coupled::CouplingOptions;
use crate::graph::validate::describe_type_mismatch;
use crate::messaging::{CouplingTransform, MessageType, PackedTarget, RouteTarget};
use crate::model::Endpoint;
use crate::time::Time;

/// An endpoint of a coupling that exists.
struct ResolvedPort {
    node: NodeIndex,
    is_input: bool,
    offset: u32,
    message_type: Option<&'static MessageType>,
}

impl DynamicGraph {
    /// Adds a coupling to the coupled node `parent`. One that it was built with has an `ordinal` among those.
    pub fn connect(
        &mut self,
        parent: NodeIndex,
        [from, to]: [Endpoint; 2],
        CouplingOptions { delay, sub_tick, map }: CouplingOptions,
        ordinal: Option<u32>,
        tables: &mut Tables<'_>,
    ) -> Result<(), String> {
        let (ends, [source, target]) = self.resolve_coupling(parent, [from, to], tables)?;
        let describe =
            || [(&source, from), (&target, to)].map(|(port, end)| self.describe_port(port, end, tables));
        if map.is_none() && target.message_type.is_some() && target.message_type != source.message_type {
            return Err(describe_type_mismatch(describe(), [source.message_type, target.message_type]));
        }
        let is_same = |other: Option<&CouplingTransform>| {
            other.map_or(delay == Time::ZERO, |other| other.map.is_none() && other.delay == delay)
        };
        if map.is_none()
            && self.edges.has_edge_from(ends.route)
            && self.edges.find(ends, tables.routes).any(|(_, other)| is_same(other))
        {
            let [from, to] = describe();
            return Err(format!("`{from}` is coupled to `{to}` more than once"));
        }
        if self.edges.len() >= tables.limits.couplings.min(PackedTarget::MAX_COMPONENTS / 2) {
            return Err(format!("the model is past the limit of {} couplings", self.edges.len()));
        }
        let first_target = self.get_target(&target, to, tables);
        let has_pass_through =
            self.edges.has_pass_through || (source.node == parent && target.node == parent);
        if has_pass_through
            && self.get_id(source.node).is_none()
            && tables.routes.reaches(first_target, ends.route)
        {
            let [from, to] = describe();
            return Err(format!(
                "coupling `{from}` to `{to}` makes a loop of couplings with no atomic component"
            ));
        }
        self.edges.has_pass_through = has_pass_through;
        self.edges.insert(
            ends,
            ordinal,
            CouplingTransform { delay, sub_tick, map, to: first_target },
            tables.routes,
        );
        Ok(())
    }

    /// Removes every coupling between two ports in `parent`.
    pub fn disconnect(
        &mut self,
        parent: NodeIndex,
        [from, to]: [Endpoint; 2],
        tables: &mut Tables<'_>,
    ) -> Result<(), String> {
        let (ends, [source, target]) = self.resolve_coupling(parent, [from, to], tables)?;
        let find_edge =
            |graph: &DynamicGraph, tables: &Tables<'_>| Some(graph.edges.find(ends, tables.routes).next()?.0);
        if find_edge(self, tables).is_none() {
            let [from, to] =
                [(&source, from), (&target, to)].map(|(port, end)| self.describe_port(port, end, tables));
            return Err(format!("`{from}` is not coupled to `{to}`"));
        }
        while let Some(edge) = find_edge(self, tables) {
            self.edges.remove(edge, tables.routes);
        }
        Ok(())
    }

    #[inline(always)]
    fn resolve_coupling(
        &self,
        parent: NodeIndex,
        [from, to]: [Endpoint; 2],
        tables: &Tables<'_>,
    ) -> Result<(EdgeEnds, [ResolvedPort; 2]), String> {
        let source = self
            .resolve_port(parent, from, true, tables)
            .map_err(|it| format!("a coupling starts at {it}"))?;
        let target =
            self.resolve_port(parent, to, false, tables).map_err(|it| format!("a coupling ends at {it}"))?;
        Ok((EdgeEnds { route: self.get_route(&source), node: target.node, port: to.port }, [source, target]))
    }

    #[inline(always)]
    fn resolve_port(
        &self,
        parent: NodeIndex,
        end: Endpoint,
        is_source: bool,
        tables: &Tables<'_>,
    ) -> Result<ResolvedPort, String> {
        let node = self.resolve(parent, end.child)?;
        let (is_input, interface) =
            ((node == parent) == is_source, self.get_interface(node, &tables.components.arrays));
        let ports = if is_input { &interface.inputs } else { &interface.outputs };
        let resolved = ResolvedPort { node, is_input, offset: 0, message_type: None };
        match ports.offset(end.port) {
            Some(offset) => {
                Ok(ResolvedPort { offset, message_type: ports.message_type(end.port), ..resolved })
            }
            None => Err(format!("`{}`, which does not exist", self.describe_port(&resolved, end, tables))),
        }
    }

    /// Returns the route that starts at an output of any node, or at an input of a coupled one.
    #[inline(always)]
    fn get_route(&self, port: &ResolvedPort) -> u32 {
        let skipped_count = match &self[port.node].content {
            Content::Coupled(coupled) if !port.is_input => coupled.interface.inputs.element_count(),
            _ => 0,
        };
        self[port.node].first_route + skipped_count + port.offset
    }

    #[inline(always)]
    fn get_target(&self, port: &ResolvedPort, end: Endpoint, tables: &Tables<'_>) -> PackedTarget {
        let (node, route) = (&self[port.node], self.get_route(port) as usize);
        match &node.content {
            Content::Atomic { id, .. } => {
                RouteTarget::Input { component: id.unpermuted(), port: end.port.0 }.into()
            }
            Content::Coupled(coupled) if port.is_input && coupled.is_dynamic => {
                RouteTarget::DynamicInput(route).into()
            }
            // The couplings around an outermost model are static, and have been flattened.
            _ if node.parent.is_none() => {
                tables.routes.first[tables.hierarchy.get_output_route(node.position as u32, port.offset)]
            }
            _ => RouteTarget::CoupledPort(route).into(),
        }
    }

    #[cold]
    fn describe_port(&self, port: &ResolvedPort, end: Endpoint, tables: &Tables<'_>) -> String {
        let interface = self.get_interface(port.node, &tables.components.arrays);
        let label = if port.is_input { &interface.inputs } else { &interface.outputs }.label(end.port);
        crate::graph::hierarchy::format_port_path(self.get_path(port.node, false, tables.hierarchy), label)
    }
}
