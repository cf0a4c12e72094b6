//! Finds the cycles of a directed graph.

/// Returns the ascending vertices that lie on a cycle or between two cycles. Vertices are below `vertex_count`.
pub(crate) fn find_cycle_members(vertex_count: usize, mut edges: Vec<(u32, u32)>) -> Vec<u32> {
    // A vertex with no incoming edge is on no cycle. Reversing the edges also removes those with no outgoing edge.
    for _ in 0..2 {
        edges = remove_sources(vertex_count, edges);
        edges.iter_mut().for_each(|edge| *edge = (edge.1, edge.0));
    }
    let mut members = Vec::from_iter(edges.into_iter().map(|(from, _)| from));
    members.sort_unstable();
    members.dedup();
    members
}

/// Removes the edges from vertices that have no way in, until there are none.
fn remove_sources(vertices: usize, mut edges: Vec<(u32, u32)>) -> Vec<(u32, u32)> {
    edges.sort_unstable();
    let mut in_degrees = vec![0_u32; vertices];
    edges.iter().for_each(|&(_, to)| in_degrees[to as usize] += 1);
    let mut sources: Vec<u32> =
        (0..vertices as u32).filter(|&vertex| in_degrees[vertex as usize] == 0).collect();
    while let Some(source) = sources.pop() {
        let outgoing = edges[edges.partition_point(|edge| edge.0 < source)..].iter();
        for &(_, to) in outgoing.take_while(|edge| edge.0 == source) {
            in_degrees[to as usize] -= 1;
            sources.extend((in_degrees[to as usize] == 0).then_some(to));
        }
    }
    edges.retain(|&(from, _)| in_degrees[from as usize] > 0);
    edges
}
