//! Resolves a target to ports of atomic components, by following the couplings of the hierarchy.

use std::ops::Range;
use std::rc::Rc;

use imminent_config::values::Job;
use imminent_core::dynamic::{ChildCoupling, MessageType, ModelTree, PortId, PortList};
use imminent_core::{Simulation, Time};

use super::super::component_index::{find_children, find_children_range, find_tree};
use super::{Components, Endpoint, ObservedOutputs, Ports, Probe, Source};
use crate::diagram::join_path;
use crate::server::target::{Target, split_path};

/// The maximum number of ports that the search for the senders or the receivers of one target visits.
const MAX_VISITED_PORTS: usize = 5000;

/// A port on the way between a target and an atomic component.
#[derive(Clone)]
struct Hop {
    path: String,
    port: PortId,
    is_input: bool,
    delay: Time,
    has_map: bool,
}

struct Resolver<'a> {
    simulation: &'a Simulation,
    root: &'a Rc<ModelTree>,
    target: &'a Target,
}

impl Probe {
    /// Resolves `target` in `simulation`, whose structure is `root`.
    pub fn new(target: Target, simulation: &Simulation, root: &Rc<ModelTree>) -> Result<Probe, String> {
        let resolver = Resolver { simulation, root, target: &target };
        let source = resolver.resolve_source()?;
        let uncoupled_outputs = resolver.list_uncoupled_outputs(&source);
        Ok(Probe { target, uncoupled_outputs, source: source.into(), in_flight: Default::default() })
    }
}

impl Hop {
    /// Returns the hop at `end` of a `coupling` in the model at `parent`. It is the source if `is_source` is true.
    fn follow(&self, (parent, model): (&str, &ModelTree), coupling: &ChildCoupling, is_source: bool) -> Hop {
        let (child, port) = if is_source { coupling.from } else { coupling.to };
        Hop {
            path: child.map_or(parent.into(), |child| join_path(parent, &model.get_child_name(child))),
            port,
            is_input: child.is_none() == is_source,
            delay: self.delay + coupling.delay,
            has_map: self.has_map || coupling.has_map,
        }
    }
}

impl Resolver<'_> {
    fn resolve_source(&self) -> Result<Source, String> {
        let Target { path, port, is_input } = self.target;
        let missing = || format!("the model has no `{}`", self.target.name());
        let Some(label) = port else {
            return self.select_components(path).map(Source::Transitions).ok_or_else(missing);
        };
        let (paths, model) = self.expand_path(path).ok_or_else(missing)?;
        let port_list = if *is_input { &model.interface().inputs } else { &model.interface().outputs };
        let ports = find_ports(port_list, label).ok_or_else(missing)?;
        if path.is_empty() && !is_input {
            return Ok(Source::RootOutput(ports));
        } else if model.type_name().is_some() {
            let components = self.select_components(path).ok_or_else(missing)?;
            let endpoints = vec![Endpoint { components, ports, delay: Time::ZERO, has_map: false }];
            return Ok(if *is_input {
                Source::Receivers { endpoints, enclosing: None }
            } else {
                Source::Senders(endpoints)
            });
        }
        let create_hops = |path: &String| {
            let ids = port_list.ids().filter(|&port| ports.contains(port));
            Vec::from_iter(ids.map(|port| Hop {
                path: path.clone(),
                port,
                is_input: *is_input,
                delay: Time::ZERO,
                has_map: false,
            }))
        };
        let starts = Vec::from_iter(paths.iter().flat_map(create_hops));
        match self.find_senders(starts.clone()) {
            Ok(endpoints) if !is_input || endpoints.iter().all(|it| !it.has_map) => {
                Ok(Source::Senders(endpoints))
            }
            Err(message) if !is_input => Err(message),
            _ => {
                let endpoints =
                    starts.into_iter().map(|start| self.find_receiver(start)).collect::<Result<_, _>>()?;
                let enclosing = if path.is_empty() {
                    Some(Components::Subtree(String::new()))
                } else {
                    self.select_components(path)
                };
                Ok(Source::Receivers { endpoints, enclosing })
            }
        }
    }

    /// Returns the paths that `path` matches, up to a number that is past the limit, and the first one's structure.
    fn expand_path(&self, path: &str) -> Option<(Vec<String>, Rc<ModelTree>)> {
        if path.is_empty() {
            return Some((vec![String::new()], self.root.clone()));
        }
        let (parent, children) = find_children(self.root, path)?;
        let paths = children
            .clone()
            .take(MAX_VISITED_PORTS + 1)
            .map(|it| join_path(split_path(path).0, &parent.get_child_name(it)));
        Some((paths.collect(), parent.child(children.start)))
    }

    fn select_components(&self, path: &str) -> Option<Components> {
        let ((parent, children), parent_path) = (find_children(self.root, path)?, split_path(path).0);
        let mut ancestors = path.match_indices('.').map(|(dot, _)| &path[..dot]).chain([""]);
        let is_dynamic = ancestors.any(|it| find_tree(self.root, it).is_some_and(|model| model.is_dynamic()))
            || self.simulation.has_dynamic_structure() && parent.child(children.start).type_name().is_none();
        Some(match is_dynamic {
            true => Components::Subtree(path.into()),
            false => {
                Components::Indices(find_children_range(self.simulation, self.root, parent_path, children))
            }
        })
    }

    fn create_endpoint(&self, Hop { path, port, delay, has_map, .. }: Hop) -> Option<Endpoint> {
        let ports = Ports { first: port, is_whole_array: false };
        Some(Endpoint { components: self.select_components(&path)?, ports, delay, has_map })
    }

    /// Follows the couplings backward from `pending` to every atomic sender.
    fn find_senders(&self, mut pending: Vec<Hop>) -> Result<Vec<Endpoint>, String> {
        let (mut endpoints, mut visited_count, name) = (Vec::new(), pending.len(), self.target.name());
        while let Some(hop) = pending.pop() {
            let (parent, child_name) = if hop.is_input { split_path(&hop.path) } else { (&*hop.path, "") };
            let Some(model) = find_tree(self.root, parent) else { continue };
            if model.type_name().is_some() {
                endpoints.extend(self.create_endpoint(hop));
                continue;
            } else if hop.path.is_empty() {
                return Err(format!("`{name}` passes on an input of the model; choose that input"));
            } else if model.is_dynamic() {
                return Err(format!(
                    "the senders of `{name}` change during the run; choose a port of an atomic component"
                ));
            }
            let end = (model.find_child(child_name).filter(|_| hop.is_input), hop.port);
            for coupling in model.couplings().iter().filter(|coupling| coupling.to == end) {
                pending.push(hop.follow((parent, &model), coupling, true));
                visited_count += 1;
            }
            // The couplings of a larger model are only a sample.
            let child_count = model.declarations().last().map_or(0, |last| last.children.end);
            if visited_count > MAX_VISITED_PORTS || child_count > ModelTree::MAX_RULE_INDICES {
                return Err(format!(
                    "`{name}` has too many possible senders; choose a port of an atomic component"
                ));
            }
        }
        Ok(endpoints)
    }

    /// Follows the couplings inward from the input `start` to the atomic receiver with the least delay.
    fn find_receiver(&self, start: Hop) -> Result<Endpoint, String> {
        let (mut pending, name) = (vec![start], self.target.name());
        for _ in 0..MAX_VISITED_PORTS {
            pending.sort_by_key(|hop| std::cmp::Reverse((hop.has_map, hop.delay)));
            let Some((model, hop)) =
                pending.pop().and_then(|hop| Some((find_tree(self.root, &hop.path)?, hop)))
            else {
                break;
            };
            if model.type_name().is_some() {
                return self.create_endpoint(hop).ok_or_else(|| format!("the model has no `{name}`"));
            } else if model.is_dynamic() {
                return Err(format!(
                    "the receivers of `{name}` change during the run; choose a port of an atomic component"
                ));
            }
            let inward =
                model.couplings().iter().filter(|it| it.from == (None, hop.port) && it.to.0.is_some());
            pending.extend(inward.map(|coupling| hop.follow((&hop.path, &model), coupling, false)));
        }
        Err(format!("no component inside is coupled to `{name}`"))
    }

    fn list_uncoupled_outputs(&self, source: &Source) -> ObservedOutputs {
        let Source::Senders(endpoints) = source else { return Vec::new() };
        let list_ports = |indices: &Range<usize>, ports: Ports| {
            let components = || indices.clone().filter_map(|index| self.simulation.component(index));
            let outputs = &components().next()?.interface().outputs;
            // Jobs are sent in any case, and a router must still report those that it loses on an uncoupled port.
            let is_needed = |&port: &PortId| {
                ports.contains(port)
                    && outputs.message_type(port) != Some(MessageType::of::<Job>())
                    && components().any(|it| !it.is_output_coupled(port))
            };
            Some(Vec::from_iter(outputs.ids().filter(is_needed).map(|port| (indices.clone(), port))))
        };
        let list_endpoint = |Endpoint { components, ports, .. }: &Endpoint| match components {
            Components::Indices(indices) => list_ports(indices, *ports),
            Components::Subtree(_) => None,
        };
        endpoints.iter().filter_map(list_endpoint).flatten().collect()
    }
}

/// Returns the port with this `label`, or all elements of the port array if it ends in `[*]`.
fn find_ports(ports: &PortList, label: &str) -> Option<Ports> {
    let Some(name) = label.strip_suffix("[*]") else {
        return ports.find(label).map(|first| Ports { first, is_whole_array: false });
    };
    let position = ports.ports().iter().position(|port| port.name == name)?;
    Some(Ports { first: PortId::new(position, 0), is_whole_array: true })
}
