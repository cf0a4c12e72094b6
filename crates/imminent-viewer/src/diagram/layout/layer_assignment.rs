//! Layer assignment: chooses the column of each block.

use super::{Graph, Side};

/// Returns the column of each block and the column count. The first and last columns hold only pinned blocks.
pub(super) fn assign_columns(graph: &Graph) -> (Vec<usize>, usize) {
    let count = graph.blocks.len();
    let (mut successors, mut predecessors) = (vec![Vec::new(); count], vec![Vec::new(); count]);
    for edge in graph.edges.iter().filter(|edge| edge.from.block != edge.to.block) {
        successors[edge.from.block].push(edge.to.block);
        predecessors[edge.to.block].push(edge.from.block);
    }
    let order = sort_topologically(&successors, &predecessors);
    let mut rank = vec![0; count];
    order.iter().enumerate().for_each(|(position, &block)| rank[block] = position);
    let is_free = |block: usize| graph.blocks[block].border.is_none();

    let mut columns = vec![0; count];
    for &block in order.iter().filter(|&&block| is_free(block)) {
        let earlier = predecessors[block].iter().filter(|&&other| rank[other] < rank[block]);
        columns[block] = 1 + earlier.map(|&other| columns[other]).max().unwrap_or(0);
    }
    // Moving a block with more successors than predecessors toward its successors reduces the total edge length.
    let has_fan_out = |block: usize| successors[block].len() > predecessors[block].len();
    for &block in order.iter().rev().filter(|&&block| is_free(block) && has_fan_out(block)) {
        let later = successors[block].iter().filter(|&&other| rank[other] > rank[block] && is_free(other));
        columns[block] = later.map(|&other| columns[other] - 1).min().unwrap_or(columns[block]);
    }
    let last = columns.iter().max().unwrap_or(&0) + 1;
    for block in (0..count).filter(|&block| graph.blocks[block].border == Some(Side::Right)) {
        columns[block] = last;
    }
    (columns, last + 1)
}

/// Returns the blocks in reverse postorder, in which only edges that close a cycle point backward. The search starts at
/// the sources, and then at the remaining blocks in declaration order.
fn sort_topologically(successors: &[Vec<usize>], predecessors: &[Vec<usize>]) -> Vec<usize> {
    fn visit(block: usize, successors: &[Vec<usize>], is_visited: &mut [bool], postorder: &mut Vec<usize>) {
        if !std::mem::replace(&mut is_visited[block], true) {
            successors[block].iter().for_each(|&next| visit(next, successors, is_visited, postorder));
            postorder.push(block);
        }
    }
    let (mut is_visited, mut postorder) = (vec![false; successors.len()], Vec::new());
    let sources = (0..successors.len()).filter(|&block| predecessors[block].is_empty());
    let roots = sources.chain(0..successors.len());
    roots.for_each(|block| visit(block, successors, &mut is_visited, &mut postorder));
    postorder.reverse();
    postorder
}
