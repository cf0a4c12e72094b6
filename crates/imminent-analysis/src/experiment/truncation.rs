//! Finds the end of the initial transient in a series.

use imminent_core::Time;

use super::estimate::compute_mean;

/// The number of intervals in a batch of MSER-5.
pub(super) const BATCH_SIZE: usize = 5;

/// How one result approaches its steady state.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Transient {
    /// The key of the result.
    pub key: String,
    /// The period whose removal minimizes the standard error of the remaining mean.
    pub warm_up: Time,
    /// The mean from time 0. For a count, it is the rate.
    pub overall_mean: f64,
    /// The mean after `warm_up`.
    pub steady_mean: f64,
    /// Whether the transient ends well within the first half of the run. If not, the run is too short to tell.
    pub is_steady: bool,
    /// The value in each interval, averaged over the runs.
    pub series: Vec<f64>,
    /// The length of an interval.
    pub interval: Time,
}

impl Transient {
    pub(super) fn new(key: String, series: Vec<f64>, interval: Time) -> Transient {
        let batches = Vec::from_iter(series.chunks(BATCH_SIZE).map(compute_mean));
        let removed_count = find_truncation(&batches);
        Transient {
            key,
            warm_up: interval * (removed_count * BATCH_SIZE) as u64,
            overall_mean: compute_mean(&batches),
            steady_mean: compute_mean(&batches[removed_count..]),
            is_steady: 20 * removed_count < 9 * batches.len(),
            series,
            interval,
        }
    }

    /// Returns the time and the value of Welch's moving average, whose window narrows toward time 0.
    pub fn compute_moving_average(&self) -> Vec<[f64; 2]> {
        let max_radius = self.series.len() / 100;
        let average = |index: usize| {
            let radius = index.min(max_radius);
            [
                (index as f64 + 0.5) * self.interval.as_f64(),
                compute_mean(&self.series[index - radius..=index + radius]),
            ]
        };
        (0..self.series.len() - max_radius).map(average).collect()
    }
}

/// Returns the number of leading values, up to half of them, that minimizes the MSER statistic of the rest.
fn find_truncation(values: &[f64]) -> usize {
    let compute_statistic = |removed_count: usize| {
        let (rest, mean) = (&values[removed_count..], compute_mean(&values[removed_count..]));
        // Rounding errors are no transient.
        let deviations = rest.iter().map(|value| value - mean).filter(|it| it.abs() > 1e-9 * mean.abs());
        deviations.map(|deviation| deviation * deviation).sum::<f64>() / (rest.len() * rest.len()) as f64
    };
    let statistics = (0..=values.len() / 2).map(|count| (compute_statistic(count), count));
    statistics.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(0, |(_, count)| count)
}
