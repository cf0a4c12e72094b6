//! A histogram with a fixed relative resolution, in which a value indexes its bucket directly.

use super::{compute_rank, find_rank};

/// Each power of two is split into 2^8 buckets.
const BITS: u32 = 8;
pub(super) const DROPPED_BITS: u32 = f64::MANTISSA_DIGITS - 1 - BITS;
const OCTAVE: usize = 1 << BITS;

/// A bucket is heavy if it has more than the total weight shifted right by this many bits.
const HEAVY_SHIFT: u32 = 7;
/// The same for concentrated values, where the buckets in the tails are also wide beside the spread.
const CONCENTRATED_HEAVY_SHIFT: u32 = 12;
/// Values are concentrated if their interquartile range spans fewer buckets than this.
const MIN_INTERQUARTILE_BUCKETS: i64 = 64;

#[derive(Clone)]
struct Octave {
    weights: [u64; OCTAVE],
    /// For each bucket, how many low bits the sparse histogram clears in its values.
    cell_shifts: [u8; OCTAVE],
}

#[derive(Clone)]
pub(super) struct DenseHistogram {
    /// From `first_octave` to the last one that is in use.
    octaves: Vec<Option<Box<Octave>>>,
    first_octave: i64,
    total_weight: u64,
    heavy_shift: u32,
    /// The total weight at which `heavy_shift` is next computed.
    next_update_weight: u64,
}

#[derive(serde::Serialize, serde::Deserialize)]
pub(super) struct SerializedBuckets {
    /// The number, the weight and the cell shift of each occupied bucket.
    occupied: Vec<(i64, u64, u8)>,
    heavy_shift: u32,
    next_update_weight: u64,
}

impl DenseHistogram {
    /// Creates the histogram of weighted values that lie from `min` to `max`.
    #[cold]
    pub fn new(min: f64, max: f64, weighted_values: impl Iterator<Item = (f64, u64)>) -> DenseHistogram {
        let mut histogram = DenseHistogram {
            octaves: Vec::new(),
            first_octave: get_bucket(min) >> BITS,
            total_weight: 0,
            heavy_shift: HEAVY_SHIFT,
            next_update_weight: 0,
        };
        histogram.extend_to(max);
        weighted_values.for_each(|(value, weight)| _ = histogram.add(value, weight));
        histogram
    }

    pub fn to_serialized(&self) -> SerializedBuckets {
        let octaves =
            (self.first_octave..).zip(&self.octaves).filter_map(|(index, it)| Some((index, it.as_deref()?)));
        let buckets = octaves.flat_map(|(index, octave)| {
            (0..OCTAVE)
                .map(move |it| ((index << BITS) + it as i64, octave.weights[it], octave.cell_shifts[it]))
        });
        let occupied = buckets.filter(|&(_, weight, _)| weight > 0).collect();
        SerializedBuckets {
            occupied,
            heavy_shift: self.heavy_shift,
            next_update_weight: self.next_update_weight,
        }
    }

    /// Returns `None` if `saved` is not a histogram of values from `min` to `max`.
    pub fn from_serialized(min: f64, max: f64, saved: SerializedBuckets) -> Option<DenseHistogram> {
        let SerializedBuckets { occupied, heavy_shift, next_update_weight } = saved;
        let mut histogram = DenseHistogram {
            heavy_shift,
            next_update_weight,
            ..DenseHistogram::new(min, max, std::iter::empty())
        };
        for (bucket, weight, cell_shift) in occupied {
            if !(get_bucket(min)..=get_bucket(max)).contains(&bucket) || u32::from(cell_shift) >= DROPPED_BITS
            {
                return None;
            }
            histogram.total_weight = histogram.total_weight.checked_add(weight)?;
            let (octave, index) = histogram.locate_bucket(bucket);
            (octave.weights[index], octave.cell_shifts[index]) = (weight, cell_shift);
        }
        (heavy_shift < u64::BITS).then_some(histogram)
    }

    /// Extends the range of the histogram to include `value`.
    pub fn extend_to(&mut self, value: f64) {
        let octave = get_bucket(value) >> BITS;
        if octave < self.first_octave {
            self.octaves.splice(..0, (octave..self.first_octave).map(|_| None));
            self.first_octave = octave;
        }
        self.octaves.resize(self.octaves.len().max((octave - self.first_octave + 1) as usize), None);
    }

    /// Adds a value that is within the range. If its bucket is heavy, it returns the bucket's cell shift.
    #[inline]
    pub fn add(&mut self, value: f64, weight: u64) -> Option<u8> {
        self.total_weight += weight;
        let (bucket, threshold) = (get_bucket(value), self.total_weight >> self.heavy_shift);
        let (octave, index) = self.locate_bucket(bucket);
        octave.weights[index] += weight;
        is_heavy(bucket, octave.weights[index], threshold).then(|| octave.cell_shifts[index])
    }

    /// Replaces the cell shift of a bucket by `choose` of it, and returns that. If the bucket is not heavy, it resets
    /// the shift and returns `None`.
    pub fn update_cell_shift(&mut self, bucket: i64, choose: impl FnOnce(u8) -> u8) -> Option<u8> {
        let threshold = self.total_weight >> self.heavy_shift;
        let (octave, index) = self.locate_bucket(bucket);
        let shift =
            is_heavy(bucket, octave.weights[index], threshold).then(|| choose(octave.cell_shifts[index]));
        octave.cell_shifts[index] = shift.unwrap_or(0);
        shift
    }

    #[inline]
    fn locate_bucket(&mut self, bucket: i64) -> (&mut Octave, usize) {
        let octave = &mut self.octaves[((bucket >> BITS) - self.first_octave) as usize];
        (octave.get_or_insert_with(create_octave), bucket as usize % OCTAVE)
    }

    /// Adapts the threshold of heavy buckets to the spread, each time that the total weight has doubled.
    /// Returns whether it did.
    #[inline]
    pub fn update_threshold(&mut self) -> bool {
        let has_doubled = self.total_weight >= self.next_update_weight;
        if has_doubled {
            self.next_update_weight = self.total_weight.saturating_mul(2);
            self.heavy_shift = if self.is_concentrated() { CONCENTRATED_HEAVY_SHIFT } else { HEAVY_SHIFT };
        }
        has_doubled
    }

    #[cold]
    fn is_concentrated(&self) -> bool {
        let [low, high] =
            [0.25, 0.75].map(|at| self.find_quantile(at).map_or(0, |(center, ..)| get_bucket(center)));
        high - low < MIN_INTERQUARTILE_BUCKETS && high != 0
    }

    /// Returns the center of the quantile's bucket, the weight of that bucket, and the quantile's rank within it.
    pub fn find_quantile(&self, fraction: f64) -> Option<(f64, u64, u64)> {
        let octaves = (self.first_octave..).zip(&self.octaves).filter_map(|(index, octave)| {
            octave.as_deref().map(|Octave { weights, .. }| ((index, weights), weights.iter().sum()))
        });
        let ((index, weights), _, rank) = find_rank(octaves, compute_rank(fraction, self.total_weight))?;
        let (bucket, weight, rank) = find_rank((index << BITS..).zip(weights.iter().copied()), rank)?;
        Some((get_center(bucket), weight, rank))
    }
}

/// The bucket of zero is exact, so it is never heavy. Zeros are common, and a branch on them would be unpredictable.
#[inline]
fn is_heavy(bucket: i64, weight: u64, threshold: u64) -> bool {
    std::hint::select_unpredictable(bucket == 0, 0, weight) > threshold
}

/// Returns the center of the bucket of `value`.
pub(super) fn round_to_center(value: f64) -> f64 {
    get_center(get_bucket(value))
}

/// Returns the value, rounded to its leading bits. Buckets are in the order of their values.
#[inline]
pub(super) fn get_bucket(value: f64) -> i64 {
    let magnitude = ((value.abs().to_bits() + (1 << (DROPPED_BITS - 1))) >> DROPPED_BITS) as i64;
    if value < 0.0 { -magnitude } else { magnitude }
}

fn get_center(bucket: i64) -> f64 {
    f64::from_bits(bucket.unsigned_abs() << DROPPED_BITS).copysign(bucket as f64)
}

#[cold]
fn create_octave() -> Box<Octave> {
    Box::new(Octave { weights: [0; OCTAVE], cell_shifts: [0; OCTAVE] })
}
