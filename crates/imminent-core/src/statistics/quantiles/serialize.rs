//! The serialized form of quantiles: the occupied buckets and cells, in ascending order.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::Quantiles;
use super::dense::{DenseHistogram, SerializedBuckets};
use super::sparse::SparseHistogram;

#[derive(Serialize, Deserialize)]
#[serde(rename = "Quantiles")]
struct SerializedQuantiles {
    range: Option<(f64, f64)>,
    buckets: Option<SerializedBuckets>,
    /// The value and the weight of each cell.
    cells: Vec<(f64, u64)>,
    rebalanced_cell_count: u32,
}

impl Serialize for Quantiles {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        SerializedQuantiles {
            range: self.range(),
            buckets: self.dense.as_deref().map(DenseHistogram::to_serialized),
            cells: super::sort_by_value(self.sparse.iter()),
            rebalanced_cell_count: self.sparse.rebalanced_cell_count as u32,
        }
        .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Quantiles {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Quantiles, D::Error> {
        let saved = SerializedQuantiles::deserialize(deserializer)?;
        let Some((min, max)) = saved.range else { return Ok(Quantiles::default()) };
        let invalid = || de::Error::custom("a histogram is invalid");
        if !(min.is_finite() && max.is_finite() && min <= max) {
            return Err(invalid());
        }
        let read_dense = |buckets| DenseHistogram::from_serialized(min, max, buckets).ok_or_else(invalid);
        let dense = saved.buckets.map(read_dense).transpose()?.map(Box::new);
        let mut sparse = SparseHistogram::default();
        sparse.rebalanced_cell_count = saved.rebalanced_cell_count as usize;
        saved.cells.into_iter().for_each(|(value, weight)| sparse.add(value, 0, weight));
        Ok(Quantiles { min, max, dense, sparse })
    }
}
