//! Validates each coupling, and adds it to the route of its source port.

use std::mem::take;
use std::ops::Range;

use super::hierarchy::{Hierarchy, Instance, SpanContent};
use super::validate::{StructureErrors, describe_type_mismatch};
use crate::coupled::{Coupling, CouplingOptions, CouplingRule, UntypedCoupled};
use crate::error::catch_model_error;
use crate::index::StorageIndex;
use crate::memory;
use crate::memory_limit::{MemoryGuard, Progress};
use crate::messaging::{
    CouplingTransform, Map, MessageType, NeighborhoodBuffer, Neighborhoods, PackedTarget, RouteTarget,
    RoutingTable,
};
use crate::model::{ChildId, Endpoint, PortId, PortList};
use crate::settings::Limits;
use crate::time::Time;

pub(super) struct CouplingTable {
    /// `first` holds the first coupling of each port. Most ports have no other.
    routes: RoutingTable,
    additional: Vec<(u32, PackedTarget)>,
    neighborhoods: Neighborhoods,
    count: usize,
    limit: usize,
}

/// The coupled model whose couplings are being added.
struct Scope<'a> {
    hierarchy: &'a Hierarchy,
    instance: u32,
    parent: Instance<'a>,
    children: u32,
}

/// An endpoint of a coupling that exists.
struct ResolvedEndpoint {
    /// For a source, a `CoupledPort` that holds the index of its route.
    target: PackedTarget,
    message_type: Option<&'static MessageType>,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Source,
    Target,
}

/// Why an endpoint could not be resolved.
enum LookupError<'a> {
    OtherModel,
    NoChild,
    /// The error of that child has already been reported.
    InvalidChild,
    /// Another rank holds the couplings that start there.
    Absent,
    NoPort(&'a PortList),
}

impl CouplingTable {
    pub fn new(limits: &Limits) -> CouplingTable {
        let limit = limits.couplings.min(PackedTarget::MAX_COMPONENTS);
        CouplingTable {
            routes: RoutingTable::default(),
            additional: Vec::new(),
            neighborhoods: Neighborhoods::default(),
            count: 0,
            limit,
        }
    }

    pub fn route_count(&self) -> u32 {
        self.routes.first.len() as u32
    }

    pub fn reserve_routes(&mut self, count: usize) {
        memory::reserve(&mut self.routes.first, count);
    }

    #[inline]
    pub fn add_routes(&mut self, count: usize) -> Result<(), String> {
        let total = self.routes.first.len() + count;
        if total > self.limit {
            return Err(format!("the model is past the limit of {} ports", self.limit));
        }
        memory::resize(&mut self.routes.first, total, PackedTarget::NOWHERE);
        Ok(())
    }

    /// Adds the couplings of one instance, after all its children. Returns an error if there are too many.
    pub fn add_couplings(
        &mut self,
        coupled: &mut UntypedCoupled,
        children: u32,
        instance: u32,
        hierarchy: &Hierarchy,
        errors: &mut StructureErrors,
    ) -> Result<(), String> {
        let scope = &Scope { hierarchy, instance, parent: hierarchy.get_instance(instance), children };
        for (children, buffer) in take(&mut coupled.neighborhoods) {
            self.attach_neighborhood(buffer, children, scope, errors);
        }
        self.count += coupled.couplings.len();
        for (from, to, options) in take(&mut coupled.couplings) {
            let CouplingOptions { delay, sub_tick, map } =
                options.map_or_else(CouplingOptions::default, |options| *options);
            self.add_coupling(scope, Coupling { from, to, delay, sub_tick }, map, errors);
        }
        for rule in &coupled.rules {
            self.check_limit(rule.indices.len())?;
            match catch_model_error(|| self.expand_rule(rule, scope, errors)) {
                Ok(within_limit) => within_limit?,
                Err(message) => {
                    errors.add(hierarchy, instance, || format!("a rule for couplings failed: {message}"))
                }
            }
        }
        self.check_limit(0)
    }

    /// Adds the routes that start inside the inputs of an outermost dynamic model, whose own routes are the last.
    pub fn add_dynamic_model(&mut self, instance: u32, hierarchy: &Hierarchy) -> Result<(), String> {
        let Instance { interface, first_route, .. } = hierarchy.get_instance(instance);
        let (inner_route, input_count) = (self.routes.first.len(), interface.inputs.element_count());
        self.add_routes(input_count as usize)?;
        for offset in 0..input_count {
            self.add_target(
                first_route + offset,
                RouteTarget::DynamicInput(inner_route + offset as usize).into(),
            );
        }
        for (route, port) in
            (first_route + input_count..).zip(interface.outputs.ids()).filter(|_| instance == 0)
        {
            self.add_target(route, RouteTarget::Outside { port: port.0 }.into());
        }
        Ok(())
    }

    /// Routes the first output of each of `children` to the neighborhood buffer.
    fn attach_neighborhood(
        &mut self,
        buffer: Box<dyn NeighborhoodBuffer>,
        children: Range<u32>,
        scope: &Scope<'_>,
        errors: &mut StructureErrors,
    ) {
        let Scope { hierarchy, parent, .. } = *scope;
        let Some(first_id) = parent.find_atomic_child(children.start, hierarchy) else { return };
        for index in children.clone() {
            let output = ChildId::new(parent.id, index.into()).port(PortId::new(0, 0));
            match (parent.find_atomic_child(index, hierarchy), scope.find(output, Role::Source)) {
                (Some(_), Ok(source)) => {
                    self.add_target(source.target.port, RouteTarget::Neighborhood.into())
                }
                (_, Err(LookupError::InvalidChild | LookupError::Absent)) => {}
                _ => errors.add(hierarchy, scope.instance, || {
                    format!(
                        "`{}` shares a neighborhood buffer, so it must be atomic and have an output",
                        parent.get_child_name(index)
                    )
                }),
            }
        }
        self.neighborhoods.insert(first_id.unpermuted(), children.len() as u32, buffer);
    }

    fn expand_rule(
        &mut self,
        rule: &CouplingRule,
        scope: &Scope<'_>,
        errors: &mut StructureErrors,
    ) -> Result<(), String> {
        let mut couplings = Vec::new();
        let mut guard = MemoryGuard::new();
        for index in rule.indices.clone() {
            let get_progress =
                || Progress { sequence_id: 0, position: index, remaining_count: rule.indices.end - index };
            guard.check(get_progress).map_err(|error| error.to_string())?;
            couplings.clear();
            (rule.couplings)(index, &mut couplings);
            self.count += couplings.len();
            self.check_limit(0)?;
            couplings.iter().for_each(|&coupling| self.add_coupling(scope, coupling, None, errors));
        }
        Ok(())
    }

    #[inline]
    fn check_limit(&self, additional_count: usize) -> Result<(), String> {
        if self.count.saturating_add(additional_count) > self.limit {
            return Err(format!("the model is past the limit of {} couplings", self.limit));
        }
        Ok(())
    }

    #[inline]
    fn add_coupling(
        &mut self,
        scope: &Scope<'_>,
        coupling: Coupling,
        map: Option<Map>,
        errors: &mut StructureErrors,
    ) {
        let (source, target) =
            match (scope.find(coupling.from, Role::Source), scope.find(coupling.to, Role::Target)) {
                (Ok(source), Ok(target)) => (source, target),
                (Err(LookupError::Absent), _) => return,
                _ => return scope.report_missing(coupling, errors),
            };
        if map.is_none() && target.message_type.is_some() && target.message_type != source.message_type {
            return scope.report_mismatch(&source, &target, errors);
        }
        let mut target = target.target;
        if map.is_some() || coupling.delay > Time::ZERO {
            self.routes.transforms.push(CouplingTransform {
                delay: coupling.delay,
                sub_tick: coupling.sub_tick,
                map,
                to: target,
            });
            target = RouteTarget::Transform(self.routes.transforms.len() - 1).into();
        }
        self.add_target(source.target.port, target);
    }

    #[inline]
    fn add_target(&mut self, route: u32, target: PackedTarget) {
        match &mut self.routes.first[route as usize] {
            first @ &mut PackedTarget::NOWHERE => *first = target,
            _ => memory::push(&mut self.additional, (route, target)),
        }
    }

    /// Gives each port that has several couplings a list of them, in order of declaration.
    pub fn finish(self) -> (RoutingTable, Neighborhoods) {
        let CouplingTable { mut routes, additional, neighborhoods, .. } = self;
        // The couplings of one port are often consecutive, so there are fewer runs to sort than couplings.
        let mut runs = Vec::new();
        additional.chunk_by(|a, b| a.0 == b.0).fold(0, |start, run| {
            memory::push(&mut runs, (run[0].0, start as u32));
            start + run.len()
        });
        runs.sort_by_key(|&(route, _)| route);
        let lists = || runs.chunk_by(|a, b| a.0 == b.0);
        memory::reserve(&mut routes.lists, additional.len() + lists().count());
        let mut previous = 0..0;
        for runs in lists() {
            let (route, start) = (runs[0].0 as usize, routes.lists.len());
            routes.lists.push(routes.first[route]);
            for &(route, run_start) in runs {
                let run = additional[run_start as usize..].iter().take_while(|entry| entry.0 == route);
                routes.lists.extend(run.map(|&(_, target)| target));
            }
            routes.first[route] = routes.finish_list(start, &mut previous);
        }
        (routes, neighborhoods)
    }
}

impl<'a> Scope<'a> {
    #[inline(always)]
    fn find(
        &self,
        Endpoint { child, port }: Endpoint,
        role: Role,
    ) -> Result<ResolvedEndpoint, LookupError<'a>> {
        let parent = self.parent;
        if child.model != parent.id {
            return Err(LookupError::OtherModel);
        }
        let is_self = child.index == ChildId::OWN;
        let is_input = is_self == (role == Role::Source);
        let (content, nth) = match parent.locate(child.index) {
            Some(found) => found,
            None if is_self => (SpanContent::Coupled(self.instance), 0),
            None => {
                return Err(if child.index < self.children {
                    LookupError::InvalidChild
                } else {
                    LookupError::NoChild
                });
            }
        };
        let (interface, first_route, first_id) = match content {
            SpanContent::Atomic(run) => {
                let run = self.hierarchy.get_run(run);
                let interface = self.hierarchy.get_run_interface(run);
                if !run.has_routes && !is_input {
                    return Err(LookupError::Absent);
                }
                let skipped = nth.wrapping_mul(interface.outputs.element_count());
                (interface, run.first_route.wrapping_add(skipped), run.first_id)
            }
            SpanContent::Coupled(instance) => {
                let instance = self.hierarchy.get_instance(instance);
                let skipped = if is_input { 0 } else { instance.interface.inputs.element_count() };
                (instance.interface, instance.first_route + skipped, 0)
            }
        };
        let ports = if is_input { &interface.inputs } else { &interface.outputs };
        let offset = ports.offset(port).ok_or(LookupError::NoPort(ports))?;
        let target = match content {
            SpanContent::Atomic(_) if is_input => {
                RouteTarget::Input { component: StorageIndex(first_id + nth), port: port.0 }
            }
            SpanContent::Coupled(0) if !is_input => RouteTarget::Outside { port: port.0 },
            _ => RouteTarget::CoupledPort((first_route + offset) as usize),
        };
        Ok(ResolvedEndpoint { target: target.into(), message_type: ports.message_type(port) })
    }

    #[cold]
    fn report_missing(&self, coupling: Coupling, errors: &mut StructureErrors) {
        let ends = [(coupling.from, Role::Source), (coupling.to, Role::Target)];
        for (&(end, role), &(other, other_role)) in ends.iter().zip(ends.iter().rev()) {
            let problem = match self.find(end, role) {
                Ok(_) | Err(LookupError::InvalidChild | LookupError::Absent) => continue,
                Err(LookupError::OtherModel) => "a handle from another coupled model".into(),
                Err(LookupError::NoChild) => "a component that does not exist".into(),
                Err(LookupError::NoPort(ports)) if end.child.index == ChildId::OWN => {
                    format!("`{}`, which does not exist", ports.label(end.port))
                }
                Err(LookupError::NoPort(ports)) => {
                    let name = self.parent.get_child_name(end.child.index);
                    format!("`{name}.{}`, which does not exist", ports.label(end.port))
                }
            };
            errors.add(self.hierarchy, self.instance, || {
                let (far, near) = if role == Role::Source { ("to", "starts") } else { ("from", "ends") };
                match self.find(other, other_role) {
                    Ok(found) => {
                        format!(
                            "a coupling {far} `{}` {near} at {problem}",
                            self.hierarchy.describe_target(found.target)
                        )
                    }
                    Err(_) => format!("a coupling {near} at {problem}"),
                }
            });
        }
    }

    #[cold]
    fn report_mismatch(
        &self,
        source: &ResolvedEndpoint,
        target: &ResolvedEndpoint,
        errors: &mut StructureErrors,
    ) {
        errors.add(self.hierarchy, self.instance, || {
            let ends = [source, target].map(|end| self.hierarchy.describe_target(end.target));
            describe_type_mismatch(ends, [source.message_type, target.message_type])
        });
    }
}
