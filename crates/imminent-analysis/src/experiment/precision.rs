//! The stopping criterion for replications.

use std::fmt;
use std::str::FromStr;

use super::Estimate;

/// The maximum half-width of the confidence interval of a result.
///
/// ```
/// use imminent_analysis::experiment::Precision;
///
/// assert_eq!("desk.wait=2%".parse(), Ok(Precision::relative(0.02).of("desk.wait")));
/// assert_eq!("0.5".parse(), Ok(Precision::absolute(0.5)));
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Precision {
    pub(crate) result: Option<String>,
    pub(crate) half_width: f64,
    is_relative: bool,
}

impl Precision {
    /// Limits the half-width of every result to `half_width`, in the units of the result.
    pub fn absolute(half_width: f64) -> Precision {
        Precision { result: None, half_width, is_relative: false }
    }

    /// Limits the half-width of every result to `fraction` of the magnitude of its mean.
    pub fn relative(fraction: f64) -> Precision {
        Precision { result: None, half_width: fraction, is_relative: true }
    }

    /// Restricts the limit to `result`, which is the key of a result or the path of a component.
    #[must_use]
    pub fn of(self, result: &str) -> Precision {
        Precision { result: Some(result.into()), ..self }
    }

    /// Returns the limit in the units of a result whose mean is `mean`.
    pub(crate) fn get_limit(&self, mean: f64) -> f64 {
        self.half_width * if self.is_relative { mean.abs() } else { 1.0 }
    }

    /// Returns the ratio of the actual to the maximum half-width, or `None` if `estimate` has no interval.
    pub(crate) fn get_width_ratio(&self, estimate: Estimate) -> Option<f64> {
        let max_half_width = self.get_limit(estimate.mean?);
        let half_width = estimate.interval?.half_width();
        Some(if half_width == 0.0 { 0.0 } else { half_width / max_half_width })
    }
}

impl FromStr for Precision {
    type Err = String;

    fn from_str(text: &str) -> Result<Precision, String> {
        let (result, limit) = text.rsplit_once('=').map_or((None, text), |(key, rest)| (Some(key), rest));
        let precision = match limit.trim().strip_suffix('%') {
            Some(percent) => percent.trim().parse().map(|percent: f64| Precision::relative(percent / 100.0)),
            None => limit.trim().parse().map(Precision::absolute),
        };
        let precision = precision.map_err(|_| "expected a margin, such as desk.wait=0.05 or desk.wait=2%")?;
        Ok(Precision { result: result.map(|key| key.trim().into()), ..precision })
    }
}

impl fmt::Display for Precision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.result.iter().try_for_each(|result| write!(f, "{result}="))?;
        let percent = (self.half_width * 100.0) as f32;
        if self.is_relative { write!(f, "{percent}%") } else { self.half_width.fmt(f) }
    }
}
