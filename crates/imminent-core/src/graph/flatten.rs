//! Removes the ports of coupled models from the routes.

use std::collections::HashMap;
use std::mem::take;
use std::ops::Range;

use super::Hierarchy;
use super::validate::StructureErrors;
use crate::error::{StructureError, format_names};
use crate::messaging::{PackedTarget, RouteTarget, RoutingTable};
use crate::settings::Limits;

/// A list up to this long is copied into the lists that lead to it. A longer one is shared, so that n senders that
/// reach m receivers through one port need n + m targets.
const MAX_COPIED_LENGTH: usize = 8;
/// The number of ports of a coupling loop that are examined for its error message.
const MAX_NAMED_PORTS: usize = 100;

#[derive(Clone, Copy, PartialEq)]
enum Progress {
    Unvisited,
    Visiting,
    /// A message on the route makes this many deliveries.
    Done(u32),
}

/// The progress of each route in one byte, since every rank has the ports of all coupled models.
struct ProgressTable {
    codes: Vec<u8>,
    large_counts: HashMap<usize, u32>,
}

impl ProgressTable {
    /// A smaller code is a number of deliveries.
    const LARGE_COUNT: u8 = 253;
    const VISITING: u8 = 254;
    const UNVISITED: u8 = 255;

    fn new(route_count: usize) -> ProgressTable {
        ProgressTable { codes: vec![ProgressTable::UNVISITED; route_count], large_counts: HashMap::new() }
    }

    fn get(&self, route: usize) -> Progress {
        match self.codes[route] {
            ProgressTable::UNVISITED => Progress::Unvisited,
            ProgressTable::VISITING => Progress::Visiting,
            ProgressTable::LARGE_COUNT => Progress::Done(self.large_counts[&route]),
            count => Progress::Done(count.into()),
        }
    }

    fn set(&mut self, route: usize, progress: Progress) {
        self.codes[route] = match progress {
            Progress::Unvisited => ProgressTable::UNVISITED,
            Progress::Visiting => ProgressTable::VISITING,
            Progress::Done(count) if count < u32::from(ProgressTable::LARGE_COUNT) => count as u8,
            Progress::Done(count) => {
                self.large_counts.insert(route, count);
                ProgressTable::LARGE_COUNT
            }
        };
    }
}

struct Flattening<'a> {
    routes: &'a mut RoutingTable,
    /// The lists that the unresolved routes refer to.
    unresolved: Vec<PackedTarget>,
    progress: ProgressTable,
    previous_list: Range<usize>,
}

/// Replaces each target that is a port of a coupled model by the targets of that port, deepest first.
pub(super) fn resolve_coupled_ports(
    routes: &mut RoutingTable,
    hierarchy: &Hierarchy,
    limits: &Limits,
    errors: &mut StructureErrors,
) {
    if hierarchy.instance_count() == 1 {
        return;
    }
    let (unresolved, progress) = (take(&mut routes.lists), ProgressTable::new(routes.first.len()));
    let mut flattening = Flattening { routes, unresolved, progress, previous_list: 0..0 };
    let mut path = Vec::new();
    for start in 0..flattening.routes.first.len() {
        if flattening.progress.get(start) == Progress::Unvisited {
            flattening.progress.set(start, Progress::Visiting);
            path.push((start, 0));
        }
        while let Some((route, next_target)) = path.last_mut() {
            let route = *route;
            let Some(target) = flattening.get_target(route, *next_target) else {
                path.pop();
                if flattening.resolve(route) as usize > limits.deliveries_per_step {
                    flattening.progress.set(route, Progress::Done(0));
                    let ((instance, port), limit) =
                        (hierarchy.describe_route(route as u32), limits.deliveries_per_step);
                    errors.add(hierarchy, instance, || {
                        format!("one message at `{port}` would arrive over {limit} times")
                    });
                }
                continue;
            };
            *next_target += 1;
            match flattening
                .find_coupled_port(target)
                .map(|coupled_port| (coupled_port, flattening.progress.get(coupled_port)))
            {
                Some((coupled_port, Progress::Unvisited)) => {
                    flattening.progress.set(coupled_port, Progress::Visiting);
                    path.push((coupled_port, 0));
                }
                Some((coupled_port, Progress::Visiting)) => {
                    report_loop(&path, coupled_port, hierarchy, errors)
                }
                _ => {}
            }
        }
    }
}

/// Attributes a loop to a coupling of its outermost model, since the inner ones only pass messages through.
fn report_loop(
    path: &[(usize, usize)],
    coupled_port: usize,
    hierarchy: &Hierarchy,
    errors: &mut StructureErrors,
) {
    errors.add_with(|| {
        let cycle = path.iter().skip_while(|&&(route, _)| route != coupled_port).take(MAX_NAMED_PORTS);
        let (parents, ports): (Vec<_>, Vec<_>) =
            cycle.map(|&(route, _)| hierarchy.describe_route(route as u32)).unzip();
        let known_count = ports.len().min(MAX_NAMED_PORTS - 1);
        let position = (0..known_count).min_by_key(|&position| parents[position]).unwrap_or_default();
        let message = format!("a loop is made of couplings alone, through {}", format_names(&ports));
        let ends = [position, (position + 1) % ports.len()].map(|position| ports[position].clone());
        StructureError::new(hierarchy.get_instance_path(parents[position]), message).with_coupling(ends)
    });
}

impl Flattening<'_> {
    /// Returns one of the targets of an unresolved route.
    fn get_target(&self, route: usize, index: usize) -> Option<PackedTarget> {
        let first = self.routes.first[route];
        match first.unpack() {
            RouteTarget::List(targets) => self.unresolved[targets].get(index).copied(),
            _ => (index == 0).then_some(first),
        }
    }

    fn find_coupled_port(&self, target: PackedTarget) -> Option<usize> {
        let end = if let RouteTarget::Transform(index) = target.unpack() {
            self.routes.transforms[index].to
        } else {
            target
        };
        if let RouteTarget::CoupledPort(route) = end.unpack() { Some(route) } else { None }
    }

    /// Rewrites a route whose coupled ports are resolved, and returns its number of deliveries.
    fn resolve(&mut self, route: usize) -> u32 {
        let start = self.routes.lists.len();
        let (mut index, mut deliveries) = (0, 0_u32);
        while let Some(target) = self.get_target(route, index) {
            deliveries = deliveries.saturating_add(self.append(target));
            index += 1;
        }
        self.routes.first[route] = self.routes.finish_list(start, &mut self.previous_list);
        self.progress.set(route, Progress::Done(deliveries));
        deliveries
    }

    /// Appends the resolved form of `target`, and returns its number of deliveries.
    fn append(&mut self, target: PackedTarget) -> u32 {
        let Some(coupled_port) = self.find_coupled_port(target) else {
            self.routes.lists.push(target);
            return 1;
        };
        let Progress::Done(deliveries @ 1..) = self.progress.get(coupled_port) else { return 0 };
        let RoutingTable { first, lists, transforms } = self.routes;
        match (target.unpack(), first[coupled_port].unpack()) {
            (RouteTarget::Transform(index), _) => {
                transforms[index].to = first[coupled_port];
                lists.push(target);
            }
            (_, RouteTarget::List(targets)) if targets.len() <= MAX_COPIED_LENGTH => {
                lists.extend_from_within(targets)
            }
            _ => lists.push(first[coupled_port]),
        }
        deliveries
    }
}
