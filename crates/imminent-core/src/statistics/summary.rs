//! The mean, standard deviation and quantiles of weighted values.

use crate::{Results, fail};

use super::{DEFAULT_PERCENTILES, Quantiles};

/// A weighted mean and variance. It uses West's update, which stays accurate when the variance is tiny relative to
/// the mean.
#[derive(Clone, Copy, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Moments {
    weight: u64,
    mean: f64,
    sum_of_squares: f64,
}

impl Moments {
    /// Adds `value` with a positive `weight`.
    #[inline]
    pub fn add(&mut self, value: f64, weight: u64) {
        self.weight += weight;
        let (offset, weight) = (value - self.mean, weight as f64);
        self.mean += offset * (weight / self.weight as f64);
        self.sum_of_squares += weight * offset * (value - self.mean);
    }

    /// Returns the weighted mean.
    pub fn mean(&self) -> Option<f64> {
        (self.weight > 0).then_some(self.mean)
    }

    /// `correction` is 1 for a sample and 0 for a whole population.
    fn standard_deviation(&self, correction: u64) -> Option<f64> {
        (self.weight > correction)
            .then(|| (self.sum_of_squares.max(0.0) / (self.weight - correction) as f64).sqrt())
    }
}

/// The moments and quantiles of weighted values.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Summary {
    moments: Moments,
    quantiles: Quantiles,
}

impl Summary {
    /// Adds `value` with a positive `weight`. Fails the model if `value` is not finite.
    #[inline]
    pub fn add(&mut self, value: f64, weight: u64) {
        if !value.is_finite() {
            fail!("statistics need finite numbers, but it got {value}");
        }
        self.moments.add(value, weight);
        self.quantiles.add(value, weight);
    }

    /// Reports the mean, standard deviation, range and quantiles. The variance divides by n - 1 if `is_sample`.
    pub fn report(&self, is_sample: bool, out: &mut Results) {
        self.report_with_percentiles(is_sample, &DEFAULT_PERCENTILES, out);
    }

    /// Reports as [`report`](Self::report) does, with these `percentiles`, from 0 to 100.
    pub fn report_with_percentiles(&self, is_sample: bool, percentiles: &[f64], out: &mut Results) {
        let (min, max) = self.quantiles.range().unzip();
        out.report("mean", self.moments.mean());
        out.report("sd", self.moments.standard_deviation(is_sample.into()));
        out.report("min", min);
        out.report("max", max);
        self.quantiles.report("", percentiles, out);
    }
}
