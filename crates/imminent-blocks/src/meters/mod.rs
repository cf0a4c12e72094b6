//! Blocks that report results about a signal.

pub(crate) mod breakdown;
mod display;
mod histogram;
mod tally;
mod time_average;

pub use display::Display;
pub use histogram::Histogram;
pub use tally::Tally;
pub use time_average::TimeAverage;

use imminent::statistics::ABOUT_WARM_UP;
use imminent_config::catalog::BlockType;

/// Adds the parameter and the results that `tally` and `time_average` share.
fn declare_summary(block: BlockType, about_deviation: &'static str) -> BlockType {
    let block = block
        .optional("warm_up", ABOUT_WARM_UP)
        .result("count", "The number of values received")
        .result("mean", "The mean")
        .result("sd", about_deviation)
        .result("min", "The minimum")
        .result("max", "The maximum")
        .result("p50", "The median")
        .result("p95", "The 95th percentile")
        .result("p99", "The 99th percentile");
    breakdown::declare_distribution(block)
}
