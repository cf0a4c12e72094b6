//! Finds resources whose waiting jobs wait for each other.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

/// Identifies one grant of a resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct GrantId {
    /// The [`identity`](crate::Setup::identity) of the resource.
    pub resource: u64,
    /// The number of earlier grants of that resource.
    pub serial: u64,
}

/// The state of a resource at the end of a run, for [`Results::report_blocked`](crate::Results::report_blocked).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BlockedResource {
    /// The amount that can be granted now.
    pub available: f64,
    /// The grants that have not been released, with their amounts.
    pub outstanding: Vec<(GrantId, f64)>,
    /// The requests that have no timeout, in the order in which they will be granted.
    pub requests: Vec<BlockedRequest>,
}

/// A request that waits for a resource without a timeout.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BlockedRequest {
    /// The amount that must be available.
    pub amount: f64,
    /// The grants that the requester holds. Those that are not outstanding are ignored.
    pub held: Vec<GrantId>,
}

/// A grant of one of the blocked resources.
struct Grant {
    resource_index: usize,
    amount: f64,
    /// The number of requesters that hold the grant and may be blocked forever.
    blocked_holder_count: usize,
}

/// Returns the ascending indices of the resources that lie on a cycle of requests that can never be granted, or
/// between two such cycles.
pub(crate) fn find_deadlocked(resources: &[BlockedResource]) -> Vec<usize> {
    let mut grants = HashMap::new();
    for (resource_index, resource) in resources.iter().enumerate() {
        let to_entry = |&(id, amount)| (id, Grant { resource_index, amount, blocked_holder_count: 0 });
        grants.extend(resource.outstanding.iter().map(to_entry));
    }
    let mut edges = Vec::new();
    for (index, requests) in find_unsatisfiable_requests(resources, &mut grants).into_iter().enumerate() {
        let held = requests.iter().flat_map(|request| &request.held).filter_map(|id| grants.get(id));
        edges.extend(held.map(|grant| (grant.resource_index as u32, index as u32)));
    }
    crate::cycles::find_cycle_members(resources.len(), edges)
        .into_iter()
        .map(|index| index as usize)
        .collect()
}

/// Returns the requests of each resource that remain if every requester that can proceed releases all that it holds.
fn find_unsatisfiable_requests<'a>(
    resources: &'a [BlockedResource],
    grants: &mut HashMap<GrantId, Grant>,
) -> Vec<&'a [BlockedRequest]> {
    let mut queues = Vec::from_iter(resources.iter().map(|resource| resource.requests.as_slice()));
    for id in queues.iter().copied().flatten().flat_map(|request| &request.held) {
        grants.get_mut(id).into_iter().for_each(|grant| grant.blocked_holder_count += 1);
    }
    let sum_obtainable = |resource: &BlockedResource| {
        let releasable = resource.outstanding.iter().filter(|(id, _)| grants[id].blocked_holder_count == 0);
        resource.available + releasable.map(|(_, amount)| amount).sum::<f64>()
    };
    let mut obtainable = Vec::from_iter(resources.iter().map(sum_obtainable));
    let mut pending = Vec::from_iter(0..resources.len());
    while let Some(index) = pending.pop() {
        while let [request, rest @ ..] = queues[index]
            && request.amount <= obtainable[index]
        {
            queues[index] = rest;
            for id in &request.held {
                let Some(grant) = grants.get_mut(id) else { continue };
                grant.blocked_holder_count -= 1;
                if grant.blocked_holder_count == 0 {
                    obtainable[grant.resource_index] += grant.amount;
                    pending.push(grant.resource_index);
                }
            }
        }
    }
    queues
}
