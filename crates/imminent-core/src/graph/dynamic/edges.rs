//! The couplings of dynamic models, each of which is added and removed in constant time.
//!
//! The couplings from one port form a linked list in the routing table. Edge `e` owns a list of two targets there: the
//! list of the couplings before it, and its own target. The router follows those like any other nested lists.

use super::NodeIndex;
use crate::memory::{self, prefetch};
use crate::messaging::{CouplingTransform, PackedTarget, RouteTarget, RoutingTable};
use crate::model::PortId;

/// An index that marks the end of a list.
const NONE: u32 = u32::MAX;

/// The route at which a coupling starts, and the port at which it ends.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct EdgeEnds {
    pub route: u32,
    pub node: NodeIndex,
    pub port: PortId,
}

/// The neighbors of an edge in a doubly linked list.
#[derive(Clone, Copy)]
struct Links {
    previous: u32,
    next: u32,
}

#[derive(Clone, Copy)]
struct Edge {
    ends: EdgeEnds,
    /// Its links among the edges from its route, and among those to its node.
    links: [Links; 2],
    /// The index of its delay or function in the routing table.
    transform: u32,
    /// Its position among the couplings that its model was built with.
    ordinal: u32,
}

const BY_ROUTE: usize = 0;
const BY_NODE: usize = 1;

#[derive(Default)]
pub(super) struct EdgeTable {
    edges: Vec<Edge>,
    free_edges: Vec<u32>,
    free_transforms: Vec<u32>,
    /// The last edge from each route, and to each node.
    last: [Vec<u32>; 2],
    /// The position in [`RoutingTable::lists`] of the targets of edge 0.
    pub first_cell: usize,
    /// Whether an input of a coupled model has ever been coupled to an output of it. Without that, there is no loop.
    pub has_pass_through: bool,
}

impl EdgeEnds {
    fn get_keys(self) -> [usize; 2] {
        [self.route as usize, self.node.0 as usize]
    }
}

impl EdgeTable {
    pub fn len(&self) -> usize {
        self.edges.len() - self.free_edges.len()
    }

    #[inline(always)]
    fn get_last(&self, list: usize, key: usize) -> Option<u32> {
        self.last[list].get(key).copied().filter(|&edge| edge != NONE)
    }

    #[inline(always)]
    pub fn has_edge_from(&self, route: u32) -> bool {
        self.get_last(BY_ROUTE, route as usize).is_some()
    }

    fn iter_list(&self, list: usize, key: usize) -> impl Iterator<Item = u32> {
        std::iter::successors(self.get_last(list, key), move |&edge| {
            Some(self.edges[edge as usize].links[list].previous).filter(|&edge| edge != NONE)
        })
    }

    /// Returns the edges with these ends, each with its transform. It searches the shorter of their two lists.
    #[inline(always)]
    pub fn find<'a>(
        &'a self,
        ends: EdgeEnds,
        routes: &'a RoutingTable,
    ) -> impl Iterator<Item = (u32, Option<&'a CouplingTransform>)> {
        let keys = ends.get_keys();
        let mut by_node = self.iter_list(BY_NODE, keys[BY_NODE]);
        let is_route_shorter = self.iter_list(BY_ROUTE, keys[BY_ROUTE]).all(|_| by_node.next().is_some());
        let list = if is_route_shorter { BY_ROUTE } else { BY_NODE };
        let edges =
            self.iter_list(list, keys[list]).filter(move |&edge| self.edges[edge as usize].ends == ends);
        edges.map(|edge| (edge, routes.transforms.get(self.edges[edge as usize].transform as usize)))
    }

    /// Returns the edges from a route, last first, each with its ends, its ordinal and its transform.
    pub fn iter_from<'a>(
        &'a self,
        route: u32,
        routes: &'a RoutingTable,
    ) -> impl Iterator<Item = (u32, EdgeEnds, Option<u32>, Option<&'a CouplingTransform>)> {
        self.iter_list(BY_ROUTE, route as usize).map(|index| {
            let Edge { ends, ordinal, transform, .. } = self.edges[index as usize];
            (index, ends, (ordinal != NONE).then_some(ordinal), routes.transforms.get(transform as usize))
        })
    }

    /// Appends an edge to the couplings of its route. `coupling.to` is its target.
    #[inline(always)]
    pub fn insert(
        &mut self,
        ends: EdgeEnds,
        ordinal: Option<u32>,
        coupling: CouplingTransform,
        routes: &mut RoutingTable,
    ) {
        let (mut target, mut transform) = (coupling.to, NONE);
        if !coupling.is_identity() {
            transform = store(&mut routes.transforms, self.free_transforms.pop(), coupling);
            target = RouteTarget::Transform(transform as usize).into();
        }
        let links = [Links { previous: NONE, next: NONE }; 2];
        let edge = store(
            &mut self.edges,
            self.free_edges.pop(),
            Edge { ends, links, transform, ordinal: ordinal.unwrap_or(NONE) },
        );
        for (list, key) in ends.get_keys().into_iter().enumerate() {
            if key >= self.last[list].len() {
                memory::resize(&mut self.last[list], key + 1, NONE);
            }
            let previous = std::mem::replace(&mut self.last[list][key], edge);
            self.edges[edge as usize].links[list].previous = previous;
            if let Some(previous) = self.edges.get_mut(previous as usize) {
                previous.links[list].next = edge;
            }
        }
        if self.get_cell(edge) >= routes.lists.len() {
            memory::resize(&mut routes.lists, self.get_cell(edge) + 2, PackedTarget::NOWHERE);
        }
        routes.lists[self.get_cell(edge) + 1] = target;
        self.update_targets(edge, ends.route, routes);
    }

    pub fn remove(&mut self, edge: u32, routes: &mut RoutingTable) {
        let Edge { ends, links, transform, .. } = self.edges[edge as usize];
        for (list, key) in ends.get_keys().into_iter().enumerate() {
            let Links { previous, next } = links[list];
            if let Some(edge) = self.edges.get_mut(previous as usize) {
                edge.links[list].next = next;
            }
            match self.edges.get_mut(next as usize) {
                Some(edge) => edge.links[list].previous = previous,
                None => self.last[list][key] = previous,
            }
        }
        self.update_targets(links[BY_ROUTE].next, ends.route, routes);
        routes.lists[self.get_cell(edge)..][..2].fill(PackedTarget::NOWHERE);
        self.free_edges.push(edge);
        if let Some(coupling) = routes.transforms.get_mut(transform as usize) {
            (coupling.map, coupling.to) = (None, PackedTarget::NOWHERE);
            self.free_transforms.push(transform);
        }
    }

    /// Removes the edges that end at `node`, and those that start at one of its routes.
    #[inline(always)]
    pub fn remove_all(
        &mut self,
        node: NodeIndex,
        own_routes: std::ops::Range<u32>,
        routes: &mut RoutingTable,
    ) {
        let mut remove_list = |list, key: u32| {
            while let Some(edge) = self.get_last(list, key as usize) {
                self.remove(edge, routes);
            }
        };
        own_routes.for_each(|route| remove_list(BY_ROUTE, route));
        remove_list(BY_NODE, node.0);
    }

    /// Prefetches the last edge to each node and the last from its first route, with their neighbors in both lists.
    pub fn prefetch(&self, nodes: impl Iterator<Item = (NodeIndex, u32)> + Clone, routes: &RoutingTable) {
        let heads = nodes.flat_map(|(node, route)| {
            [self.last[BY_ROUTE].get(route as usize), self.last[BY_NODE].get(node.0 as usize)]
                .into_iter()
                .flatten()
        });
        heads.clone().for_each(|head| prefetch(head));
        let prefetch_edge =
            |edge: u32| self.edges.get(edge as usize).into_iter().for_each(|edge| prefetch(edge));
        let edges = heads.copied().filter(|&edge| edge != NONE);
        edges.clone().for_each(|edge| {
            prefetch_edge(edge);
            prefetch(&routes.lists[self.get_cell(edge)]);
        });
        let links = edges.flat_map(|edge| self.edges[edge as usize].links);
        links.for_each(|links| [links.previous, links.next].into_iter().for_each(prefetch_edge));
    }

    fn get_cell(&self, edge: u32) -> usize {
        self.first_cell + 2 * edge as usize
    }

    /// Rewrites the references to their predecessors in `edge` and in its successor. The route succeeds its last edge.
    #[inline(always)]
    fn update_targets(&self, mut edge: u32, route: u32, routes: &mut RoutingTable) {
        for _ in 0..2 {
            let Some(Edge { links: [links, _], .. }) = self.edges.get(edge as usize) else {
                routes.first[route as usize] = self.get_target(self.last[BY_ROUTE][route as usize], routes);
                return;
            };
            routes.lists[self.get_cell(edge)] = self.get_target(links.previous, routes);
            edge = links.next;
        }
    }

    /// Returns the target for `edge` and all before it. A first edge needs no list, which lets the fast path handle it.
    #[inline(always)]
    fn get_target(&self, edge: u32, routes: &RoutingTable) -> PackedTarget {
        let cell = self.get_cell(edge);
        match self.edges.get(edge as usize) {
            None => PackedTarget::NOWHERE,
            Some(first) if first.links[BY_ROUTE].previous == NONE => routes.lists[cell + 1],
            Some(_) => RouteTarget::List(cell..cell + 2).into(),
        }
    }
}

/// Stores `value` at a free index, or else at the end, and returns its index.
fn store<T>(table: &mut Vec<T>, free_index: Option<u32>, value: T) -> u32 {
    match free_index {
        Some(index) => table[index as usize] = value,
        None => memory::push(table, value),
    }
    free_index.unwrap_or(table.len() as u32 - 1)
}
