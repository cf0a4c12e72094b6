//! Track assignment: orders the vertical segments within a channel.

use super::Side;

/// The part of a net in one channel, with the `y` coordinates at which it meets the left and right columns.
#[derive(Clone, Default)]
pub(super) struct VerticalSegment {
    left: Vec<i32>,
    right: Vec<i32>,
    span: Option<[i32; 2]>,
}

/// Lines that are closer than this many pixels are indistinguishable.
const MIN_SEPARATION: i32 = 5;

impl VerticalSegment {
    pub fn attach(&mut self, side: Side, y: i32) {
        let heights = if side == Side::Left { &mut self.left } else { &mut self.right };
        if !heights.contains(&y) {
            heights.push(y);
        }
        self.span = Some(self.span.map_or([y, y], |[top, bottom]| [top.min(y), bottom.max(y)]));
    }

    fn overlaps(&self, other: &VerticalSegment) -> bool {
        let ([top, bottom], [start, end]) = (self.span.unwrap_or_default(), other.span.unwrap_or_default());
        top < end + 2 * MIN_SEPARATION && start < bottom + 2 * MIN_SEPARATION
    }

    fn is_straight(&self) -> bool {
        self.span.is_none_or(|[top, bottom]| top == bottom)
    }

    fn crosses(&self, y: i32) -> bool {
        self.span.is_some_and(|[top, bottom]| top < y && y < bottom)
    }

    /// Returns the cost of placing this segment left of `other`. Collinear overlap costs more than a crossing.
    fn cost_left_of(&self, other: &VerticalSegment) -> usize {
        if !self.overlaps(other) {
            return 0;
        }
        let crossings = self.right.iter().filter(|&&y| other.crosses(y)).count()
            + other.left.iter().filter(|&&y| self.crosses(y)).count();
        let is_shared = |y: &&i32| {
            !other.right.contains(y) && other.left.iter().any(|it| (it - **y).abs() < MIN_SEPARATION)
        };
        crossings + 20 * self.right.iter().filter(is_shared).count()
    }
}

/// Returns the track of each segment, counted from the left. Segments that do not overlap can share a track.
pub(super) fn assign_tracks(segments: &[&VerticalSegment]) -> Vec<i32> {
    let bent = || (0..segments.len()).filter(|&index| !segments[index].is_straight());
    let mut order: Vec<usize> = Vec::new();
    // The second pass reinserts each segment once all the others are placed.
    for index in bent().chain(bent()) {
        order.retain(|&other| other != index);
        let (mut cost, mut best) = (0, (0, 0));
        for (position, &other) in order.iter().enumerate() {
            cost += segments[other].cost_left_of(segments[index]) as i64
                - segments[index].cost_left_of(segments[other]) as i64;
            best = best.min((cost, position + 1));
        }
        order.insert(best.1, index);
    }
    let mut tracks = vec![0; segments.len()];
    for (position, &index) in order.iter().enumerate() {
        let overlapping =
            order[..position].iter().filter(|&&other| segments[other].overlaps(segments[index]));
        tracks[index] = overlapping.map(|&other| tracks[other] + 1).max().unwrap_or(0);
    }
    tracks
}
