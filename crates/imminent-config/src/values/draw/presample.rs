//! Samples durations in batches. Sampling on demand would add its latency to each step.

use imminent_formula::Expr;

use super::conversion::{convert_common_durations, convert_duration};
use super::{Dynamic, Evaluator};

/// The number of samples before the first batch. A source that is seldom sampled then needs no buffer.
const MIN_SAMPLE_COUNT: u64 = 4;
pub(super) const BATCH_LENGTH: usize = 64;
pub(super) const LONG_BATCH_LENGTH: usize = 256;

impl Dynamic {
    /// Up to `MAX_BATCH_LENGTH`, a batch is twice as long as the usable part of the previous one.
    ///
    /// Stops before a sample that is an error or has a sub-tick part, and rewinds the stream to repeat it on demand.
    pub(super) fn presample_durations<const MAX_BATCH_LENGTH: usize>(&mut self) {
        let Evaluator::Formula(bound) = &self.evaluator else { return };
        let ((formula, slots), count) = (&**bound, self.rounding.get_count());
        if !slots.is_empty() || count < MIN_SAMPLE_COUNT {
            return;
        }
        self.batch_start = self.random.clone();
        let mut buffer = [0.0; MAX_BATCH_LENGTH];
        let samples = &mut buffer[..(2 * self.batch_length + 1).min(MAX_BATCH_LENGTH)];
        let mut random = self.random.clone();
        match formula.tree() {
            Expr::SampleConstant(sampler) => sampler.fill(samples, &mut random),
            tree => samples.fill_with(|| tree.evaluate(&[], &mut random).unwrap_or(f64::NAN)),
        }
        self.presampled.reserve_exact(samples.len());
        let totals = convert_common_durations(samples, &mut self.presampled);
        if totals.is_none() {
            self.presampled.extend(samples.iter().map_while(|&units| convert_duration(units)));
        }
        self.batch_length = self.presampled.len();
        if self.batch_length == samples.len() {
            self.random = random;
        } else {
            self.presampled.iter().for_each(|_| _ = formula.evaluate(&[], &mut self.random));
        }
        let (total_units, total) = totals.unwrap_or_else(|| {
            self.presampled.reverse();
            (samples[..self.batch_length].iter().sum(), self.presampled.iter().copied().sum())
        });
        let source = format_args!("`{formula:?}`");
        self.rounding.add(self.batch_length, total_units, total, source);
    }
}
