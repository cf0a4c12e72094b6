//! The normal distribution restricted to an interval.
//!
//! The proposal distribution depends on the interval, so that the acceptance rate is above 20% for every interval.

use rand::RngExt;

use super::standard::{sample_exponential, sample_normal};
use crate::Prng;

/// Requires `sd > 0` and `low < high`.
pub(super) fn sample_truncated_normal([mean, sd, low, high]: [f64; 4], random: &mut Prng) -> f64 {
    let (from, to, width) = ((low - mean) / sd, (high - mean) / sd, (high - low) / sd);
    // Measuring from the nearer bound preserves the precision of a small offset far from the mean.
    let value = if from >= 0.0 {
        low + sd * sample_tail_offset(from, width, random)
    } else if to <= 0.0 {
        high - sd * sample_tail_offset(-to, width, random)
    } else {
        mean + sd * sample_around_zero(from, to, random)
    };
    value.clamp(low, high)
}

fn sample_around_zero(from: f64, to: f64, random: &mut Prng) -> f64 {
    loop {
        if to - from > 2.0 {
            let z = sample_normal(random);
            if (from..=to).contains(&z) {
                return z;
            }
        } else {
            let z = from + (to - from) * random.random::<f64>();
            if sample_exponential(random) >= z * z / 2.0 {
                return z;
            }
        }
    }
}

/// Samples `z - start` for a standard normal `z` conditioned on `0 ≤ start ≤ z ≤ start + width`.
pub(super) fn sample_tail_offset(start: f64, width: f64, random: &mut Prng) -> f64 {
    // The rate of the exponential proposal that is rejected least often.
    let rate = start / 2.0 + libm::hypot(start / 2.0, 1.0);
    if rate.is_infinite() {
        return 0.0;
    }
    loop {
        let (offset, penalty) = if width * rate < 1.0 {
            let offset = width * random.random::<f64>();
            (offset, offset * (start + offset / 2.0))
        } else {
            let offset = sample_exponential(random) / rate;
            let deviation = offset - 1.0 / rate;
            (offset, deviation * deviation / 2.0)
        };
        if offset <= width && sample_exponential(random) >= penalty {
            return offset;
        }
    }
}
