//! The record of a time or pulse plot.

use crate::chart::data::{Layer, Shape};

/// A time series in bounded memory.
///
/// At capacity, it keeps the first, minimum, maximum and last point of each time bucket (M4 decimation). A line through
/// those points covers the same pixels as a line through all points.
///
/// ```
/// let mut series = imminent_viewer::chart::Series::default();
/// for time in 0..1_000_000 {
///     series.push(f64::from(time), if time == 123_456 { 9.0 } else { 0.0 });
/// }
/// assert!(series.points().len() < 5000);
/// assert!(series.points().contains(&[123_456.0, 9.0]));
/// ```
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Series {
    points: Vec<[f64; 2]>,
    #[serde(default)]
    is_decimated: bool,
}

const CAPACITY: usize = 16_384;
/// Decimation divides the time range into between half this many buckets and this many.
const MAX_BUCKETS: f64 = 1024.0;

impl Series {
    /// Appends a point. `time` must not be less than that of the previous point.
    #[inline]
    pub fn push(&mut self, time: f64, value: f64) {
        self.points.push([time, value]);
        if self.points.len() == CAPACITY {
            (self.points, self.is_decimated) = (decimate(&self.points), true);
        }
    }

    /// Returns whether a series that was read from a checkpoint has the invariants of one that was recorded.
    pub(crate) fn is_valid(&self) -> bool {
        let is_finite = self.points.iter().all(|[time, _]| time.is_finite());
        is_finite && self.points.len() < CAPACITY && self.points.is_sorted_by(|a, b| a[0] <= b[0])
    }

    pub(crate) fn estimate_size(&self) -> usize {
        size_of_val(&self.points[..])
    }

    /// Merges the points of `other` in time order.
    pub(crate) fn merge(&mut self, other: Series) {
        let mut points = [std::mem::take(&mut self.points), other.points].concat();
        self.is_decimated |= other.is_decimated;
        points.sort_by(|a, b| a[0].total_cmp(&b[0]));
        points.into_iter().for_each(|[time, value]| self.push(time, value));
    }

    /// Returns the points in time order. They are decimated if there are more than 1024.
    pub fn points(&self) -> Vec<[f64; 2]> {
        decimate(&self.points)
    }

    /// Returns a layer with every point that the series has kept.
    pub(crate) fn to_layer(&self, label: impl Into<String>, shape: Shape) -> Layer {
        Layer { is_decimated: self.is_decimated, ..Layer::new(label, shape, self.points.clone()) }
    }
}

/// Applies M4 decimation to `points`, which are in time order, if there are more than `MAX_BUCKETS`.
pub(crate) fn decimate(points: &[[f64; 2]]) -> Vec<[f64; 2]> {
    if points.len() <= MAX_BUCKETS as usize {
        return points.into();
    }
    // The bucket width is a power of two, so each later bucket is a union of earlier ones.
    let min_width = ((points[points.len() - 1][0] - points[0][0]) / MAX_BUCKETS).max(1e-12);
    let width = 2.0 * f64::from_bits(min_width.to_bits() & f64::INFINITY.to_bits());
    let (mut kept, mut rest) = (Vec::with_capacity(CAPACITY), points);
    while let Some([time, _]) = rest.first() {
        let end = ((time / width).floor() + 1.0) * width;
        let bucket;
        (bucket, rest) = rest.split_at(rest.partition_point(|point| point[0] < end || point[0] == *time));
        let (mut min_index, mut max_index) = (0, 0);
        for (index, [_, value]) in bucket.iter().enumerate() {
            min_index = if *value < bucket[min_index][1] { index } else { min_index };
            max_index = if *value > bucket[max_index][1] { index } else { max_index };
        }
        let indices = [0, min_index.min(max_index), min_index.max(max_index), bucket.len() - 1];
        kept.extend(indices.chunk_by(|a, b| a == b).map(|same| bucket[same[0]]));
    }
    kept
}
