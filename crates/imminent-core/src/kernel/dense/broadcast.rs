//! The step in which one component sends one message to a large share of the others.

use std::ops::Range;

use super::plan::{Segments, find_segment};
use super::{DensePath, Stage};
use crate::components::{ComponentTable, StepContext, UniformInput};
use crate::index::LocalIndex;
use crate::messaging::{BagHead, PackedTarget};

/// The shortest mean length of the ranges of a broadcast.
const MIN_MEAN_LENGTH: usize = 8;

/// Consecutive components of one segment, which receive a message on the same port.
#[derive(Clone)]
pub(super) struct ReceiverRange {
    segment: usize,
    receivers: Range<usize>,
    port: u32,
}

/// Returns `targets`, which must be inputs, as ascending ranges, unless those are short or a component occurs twice.
pub(super) fn find_ranges(targets: &mut [PackedTarget], segments: &Segments) -> Option<Vec<ReceiverRange>> {
    targets.sort();
    if targets.windows(2).any(|pair| pair[0].component == pair[1].component) {
        return None;
    }
    let mut ranges = Vec::new();
    for run in targets.chunk_by(|a, b| a.port == b.port && a.component.0 + 1 == b.component.0) {
        let (mut start, port) = (run[0].component.0 as usize, run[0].port);
        let end = start + run.len();
        while start < end {
            let segment = find_segment(segments, start);
            let receivers = start..end.min(segments[segment].0.end);
            start = receivers.end;
            ranges.push(ReceiverRange { segment, receivers, port });
        }
    }
    (ranges.len() * MIN_MEAN_LENGTH <= targets.len()).then_some(ranges)
}

impl DensePath {
    /// If the step's only message is a broadcast that does not reach its `sender`, this applies all transitions in
    /// ascending order, and returns their number.
    pub(super) fn apply_broadcast(
        &mut self,
        sender: LocalIndex,
        components: &mut ComponentTable,
        context: &mut StepContext,
    ) -> Option<usize> {
        let arena = Some(&context.messages.arena).filter(|arena| arena.len() == 1)?;
        let ranges =
            self.plan.broadcasts.get(&context.routes.first[arena.origin(0).route as usize])?.clone()?;
        let sender = sender.0 as usize;
        let (lower, higher) = ranges.split_at(ranges.partition_point(|range| range.receivers.end <= sender));
        if higher.first().is_some_and(|range| range.receivers.contains(&sender)) {
            return None;
        }
        self.begin_transitions(Stage::Broadcast, context);
        components.records[sender].bag = BagHead::IDLE;
        let get_transitions = |ReceiverRange { segment, receivers, port }: &ReceiverRange| {
            (*segment, receivers.clone(), (false, Some(UniformInput { port: *port, slot: 0, stride: 0 })))
        };
        let own = (find_segment(&self.plan.segments, sender), sender..sender + 1, (true, None));
        let mut count = 0;
        for (segment, range, kind) in
            lower.iter().map(get_transitions).chain([own]).chain(higher.iter().map(get_transitions))
        {
            count += range.len();
            self.apply_uniformly(segment, range, kind, components, context);
        }
        self.stage = Stage::Idle;
        Some(count)
    }
}
