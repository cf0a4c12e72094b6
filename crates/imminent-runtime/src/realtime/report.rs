//! Statistics of a real-time run.

use std::fmt;
use std::time::Duration;

use imminent_core::statistics::Quantiles;
use serde::Serialize;

/// The lateness and the input counts of a real-time run.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Report {
    /// The time from each instant's deadline to its start.
    pub lateness: LatencyHistogram,
    /// The number of live inputs, by outcome.
    pub inputs: InputCounts,
}

/// The number of live inputs, by outcome.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct InputCounts {
    /// Inputs that were delivered to the model.
    pub delivered: u64,
    /// Inputs that were not valid messages for their port.
    pub malformed: u64,
    /// Inputs that were longer than [`MAX_INPUT_SIZE`](crate::realtime::MAX_INPUT_SIZE).
    pub oversized: u64,
    /// Inputs from a non-blocking source that arrived while the queue was full.
    pub dropped: u64,
    /// Inputs that were still in the queue when the run ended.
    pub unused: u64,
}

impl fmt::Display for InputCounts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} delivered", self.delivered)?;
        let others = [
            (self.malformed, "malformed"),
            (self.oversized, "oversized"),
            (self.dropped, "dropped on overflow"),
            (self.unused, "left at the end"),
        ];
        others
            .iter()
            .filter(|(count, _)| *count > 0)
            .try_for_each(|(count, label)| write!(f, ", {count} {label}"))
    }
}

/// A histogram of durations, with a relative error of at most 0.4% and bounded memory. It serializes as the median, the
/// 99th percentile and the maximum, in seconds.
#[derive(Clone, Debug, Default)]
pub struct LatencyHistogram {
    seconds: Quantiles,
    worst: Option<Duration>,
}

impl LatencyHistogram {
    /// Records `delay`.
    pub fn add(&mut self, delay: Duration) {
        self.seconds.add(delay.as_secs_f64(), 1);
        self.worst = self.worst.max(Some(delay));
    }

    /// Returns the `fraction` quantile, or `None` if the histogram is empty.
    pub fn quantile(&self, fraction: f64) -> Option<Duration> {
        Duration::try_from_secs_f64(self.seconds.at(fraction)?).ok()
    }

    /// Returns the exact maximum, or `None` if the histogram is empty.
    pub fn worst(&self) -> Option<Duration> {
        self.worst
    }

    fn get_summary(&self) -> [Option<Duration>; 3] {
        [self.quantile(0.5), self.quantile(0.99), self.worst]
    }
}

impl fmt::Display for LatencyHistogram {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [Some(median), Some(p99), Some(worst)] = self.get_summary() else {
            return f.write_str("no data");
        };
        write!(f, "median {median:.1?}, 99th percentile {p99:.1?}, worst {worst:.1?}")
    }
}

impl Serialize for LatencyHistogram {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let seconds = self.get_summary().map(|delay| delay.map(|delay| delay.as_secs_f64()));
        serializer.collect_map(["median", "p99", "worst"].into_iter().zip(seconds))
    }
}
