//! Finds cycles of zero-delay routes among the components that have been active at the current time.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::KernelState;
use crate::cycles::find_cycle_members;
use crate::index::{StorageIndex, enumerate_local};
use crate::messaging::RouteTarget;
use crate::time::Time;

/// A storage index or, above those, a list of targets, so that a shared list is traversed once.
type Vertex = u64;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct ZeroDelayGraph {
    edges: Vec<(Vertex, Vertex)>,
    imminent: Vec<StorageIndex>,
}

impl ZeroDelayGraph {
    /// Returns the graph of a kernel whose current step has been routed.
    pub fn new(kernel: &KernelState) -> ZeroDelayGraph {
        let (range, routes) = (kernel.range(), kernel.routes());
        let (mut edges, mut pending, mut visited_lists) = (Vec::new(), Vec::new(), HashSet::new());
        for (index, record) in enumerate_local(&kernel.components.records) {
            if record.last_time != kernel.context.now && kernel.imminent.binary_search(&index).is_err() {
                continue;
            }
            let sender = range.to_storage(index);
            pending.extend(
                kernel.get_output_targets(index).iter().map(|&target| (Vertex::from(sender.0), target)),
            );
            while let Some((from, target)) = pending.pop() {
                match target.unpack() {
                    RouteTarget::Input { component, .. } => edges.push((from, component.0.into())),
                    RouteTarget::Transform(index) if routes.transforms[index].delay == Time::ZERO => {
                        pending.push((from, routes.transforms[index].to));
                    }
                    RouteTarget::CoupledPort(route) | RouteTarget::DynamicInput(route) => {
                        pending.push((from, routes.first[route]));
                    }
                    RouteTarget::Neighborhood => {
                        edges.extend(
                            kernel.neighborhoods().list_subscribers(sender).map(|to| (from, to.0.into())),
                        );
                    }
                    // A list with a neighborhood leads to different components for each sender.
                    RouteTarget::List(list)
                        if routes.lists[list.clone()].first() == Some(&RouteTarget::Neighborhood.into()) =>
                    {
                        pending.extend(routes.lists[list].iter().map(|&target| (from, target)));
                    }
                    RouteTarget::List(list) if !list.is_empty() => {
                        let vertex = Vertex::from(range.first.0 + 1) << 32 | list.start as Vertex;
                        if visited_lists.insert(vertex) {
                            pending.extend(routes.lists[list].iter().map(|&target| (vertex, target)));
                        }
                        edges.push((from, vertex));
                    }
                    _ => {}
                }
            }
        }
        ZeroDelayGraph {
            edges,
            imminent: kernel.imminent.iter().map(|&index| range.to_storage(index)).collect(),
        }
    }

    /// Returns the union with the graph of another partition.
    pub fn merge(mut self, other: ZeroDelayGraph) -> ZeroDelayGraph {
        self.edges.extend(other.edges);
        self.imminent.extend(other.imminent);
        self
    }

    /// Returns the components that lie on a cycle or between two, if any of them is imminent.
    pub fn find_loop(self) -> Option<Vec<StorageIndex>> {
        let mut senders = Vec::from_iter(self.edges.iter().map(|edge| edge.0));
        senders.sort_unstable();
        senders.dedup();
        let renumber = |vertex| senders.binary_search(&vertex).ok().map(|index| index as u32);
        let edges =
            self.edges.into_iter().filter_map(|(from, to)| renumber(from).zip(renumber(to))).collect();
        let vertices =
            find_cycle_members(senders.len(), edges).into_iter().map(|vertex| senders[vertex as usize]);
        let members = Vec::from_iter(vertices.filter_map(|vertex| vertex.try_into().ok()).map(StorageIndex));
        self.imminent.iter().any(|index| members.binary_search(index).is_ok()).then_some(members)
    }
}
