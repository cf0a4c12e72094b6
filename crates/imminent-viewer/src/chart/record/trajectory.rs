//! The record of a phase plot.

use imminent_core::Time;

use crate::chart::data::{Layer, Shape, compute_extent};

/// A path in the phase plane: all recent points, and a decimated subset of the older ones.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct Trajectory {
    points: Vec<(Time, [f64; 2])>,
    /// The number of leading points that are decimated.
    decimated_count: usize,
}

const CAPACITY: usize = 12_000;
const RECENT_COUNT: usize = 1000;
const MAX_DECIMATED: usize = 4000;

impl Trajectory {
    /// Appends `point`. It replaces a point with the same `time`, since x and y may arrive in different steps.
    pub fn push(&mut self, time: Time, point: [f64; 2]) {
        if point.iter().all(|number| number.is_finite()) {
            self.points.pop_if(|(last, _)| *last == time);
            self.points.push((time, point));
            if self.points.len() == CAPACITY {
                self.decimate();
            }
        }
    }

    /// Keeps the extrema, and one old point per cell of the finest grid that leaves at most `MAX_DECIMATED` points.
    fn decimate(&mut self) {
        let recent = self.points.split_off(CAPACITY - RECENT_COUNT);
        let bounds =
            [0, 1].map(|axis| compute_extent(self.points.iter().map(|it| it.1[axis])).unwrap_or_default());
        for resolution in [320, 160, 80, 40] {
            let (mut is_occupied, mut unseen) =
                (vec![false; resolution * resolution], bounds.map(|ends| ends.map(Some)));
            self.points.retain(|(_, point)| {
                let mut is_extreme = false;
                let [column, row] = [0, 1].map(|axis| {
                    for end in &mut unseen[axis] {
                        is_extreme |= end.take_if(|end| *end == point[axis]).is_some();
                    }
                    let [low, high] = bounds[axis];
                    (((point[axis] - low) / (high - low) * resolution as f64) as usize).min(resolution - 1)
                });
                !std::mem::replace(&mut is_occupied[row * resolution + column], true) || is_extreme
            });
            if self.points.len() <= MAX_DECIMATED {
                break;
            }
        }
        self.decimated_count = self.points.len();
        self.points.extend(recent);
    }

    /// Returns whether a trajectory that was read from a checkpoint has the invariants of one that was recorded.
    pub fn is_valid(&self) -> bool {
        let is_finite = self.points.iter().flat_map(|(_, point)| point).all(|number| number.is_finite());
        is_finite && (self.decimated_count..CAPACITY).contains(&self.points.len())
    }

    pub fn to_layer(&self, label: String, dim_before: Time) -> Layer {
        let dimmed_count = self.points.partition_point(|(time, _)| *time < dim_before);
        let points = self.points.iter().map(|(_, point)| *point).collect();
        let (shape, is_decimated) = (Shape::Trajectory(self.decimated_count), self.decimated_count > 0);
        Layer { label, shape, points, dimmed_count, is_decimated }
    }
}
