//! Point estimates and confidence intervals from independent replications.

use super::Observation;
use super::student_t::compute_critical_value;

/// The mean of one result over independent runs, with its Student-t interval.
///
/// ```
/// let estimate = imminent_analysis::experiment::Estimate::of(&[1.0, 2.0, 3.0], 0.95);
/// assert_eq!(estimate.mean, Some(2.0));
/// assert!(estimate.interval.unwrap().contains(4.0));
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Estimate {
    /// The number of runs with an observed value.
    pub run_count: usize,
    /// The sample mean, or `None` if there are no values or a run is censored.
    pub mean: Option<f64>,
    /// The confidence interval of the mean. It requires at least two values, all finite.
    pub interval: Option<Interval>,
    /// The statistics that replace the mean if a run is censored.
    pub censoring: Option<Censoring>,
}

/// The statistics of a right-censored result, such as the time of a `stop` that some runs did not reach.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Censoring {
    /// The number of censored runs.
    pub censored_count: usize,
    /// The fraction of the runs that are not censored.
    pub observed_fraction: f64,
    /// The mean, with each censored run counted at its lower bound. The mean of the complete runs would be no less.
    pub lower_bound: f64,
}

/// A confidence interval.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    /// The lower bound.
    pub low: f64,
    /// The upper bound.
    pub high: f64,
}

impl Estimate {
    /// Estimates the mean of `values`, with an interval at the level `confidence`, such as 0.95.
    pub fn of(values: &[f64], confidence: f64) -> Estimate {
        let (runs, count, mean) = (values.len(), values.len() as f64, compute_mean(values));
        let sum_of_squares: f64 = values.iter().map(|value| (value - mean) * (value - mean)).sum();
        let interval = (runs > 1 && sum_of_squares.is_finite()).then(|| {
            let half_width = compute_critical_value(confidence, runs - 1)
                * (sum_of_squares / (count - 1.0) / count).sqrt();
            Interval { low: mean - half_width, high: mean + half_width }
        });
        Estimate { run_count: runs, mean: (!mean.is_nan()).then_some(mean), interval, censoring: None }
    }

    /// Formats `number` up to the second significant digit of the half-width, since later digits are not significant.
    ///
    /// It returns `None` if there is no interval, or if its half-width is 0 or extreme.
    pub fn format_rounded(&self, number: f64) -> Option<String> {
        let half_width =
            self.interval.map(Interval::half_width).filter(|width| (1e-7..1e12).contains(width))?;
        let decimals = (0..9).take_while(|&decimals| half_width * 10_f64.powi(decimals) < 10.0).count();
        Some(format!("{number:.decimals$}"))
    }

    /// Behaves like [`of`](Self::of), for observations that may be missing or censored.
    pub(crate) fn from_observations(
        observations: impl Iterator<Item = Observation>,
        confidence: f64,
    ) -> Self {
        let (mut values, mut censored_count) = (Vec::new(), 0);
        for observation in observations {
            let (Observation::Value(value) | Observation::Censored(value)) = observation else { continue };
            values.push(value);
            censored_count += usize::from(matches!(observation, Observation::Censored(_)));
        }
        let estimate = Estimate::of(&values, confidence);
        if censored_count == 0 {
            return estimate;
        }
        let runs = values.len() - censored_count;
        let observed_share = runs as f64 / values.len() as f64;
        let lower_bound = estimate.mean.unwrap_or(f64::NEG_INFINITY);
        let censoring = Some(Censoring { censored_count, observed_fraction: observed_share, lower_bound });
        Estimate { run_count: runs, mean: None, interval: None, censoring }
    }
}

/// Returns the mean of `values`, or NaN if there are none.
pub(crate) fn compute_mean(values: &[f64]) -> f64 {
    // Shifting by one of the values makes the mean of equal values exact.
    let origin = values.iter().copied().find(|value| value.is_finite()).unwrap_or(0.0);
    origin + values.iter().map(|value| value - origin).sum::<f64>() / values.len() as f64
}

impl Interval {
    /// Returns the half-width of the interval.
    pub fn half_width(self) -> f64 {
        (self.high - self.low) / 2.0
    }

    /// Returns whether `value` lies in the closed interval.
    pub fn contains(self, value: f64) -> bool {
        (self.low..=self.high).contains(&value)
    }
}
