//! Beta and binomial variates, computed with `libm` instead of the platform's math library.

use rand::RngExt;

use super::standard::{sample_exponential, sample_gamma};
use crate::Prng;

/// Up to this number of trials, each is sampled separately.
const MAX_DIRECT_TRIAL_COUNT: f64 = 16.0;

/// Returns X / (X + Y) for gamma variates with these positive shapes.
pub(super) fn sample_beta(alpha: f64, beta: f64, random: &mut Prng) -> f64 {
    if alpha >= 1.0 && beta >= 1.0 {
        let [x, y] = [alpha, beta].map(|shape| sample_gamma(shape, random));
        return 1.0 / (1.0 + y / x);
    }
    // A gamma variate of a small shape underflows, so this uses logarithms, multiplied by the smaller shape.
    let min_shape = alpha.min(beta);
    let [x, y] = [alpha, beta].map(|shape| {
        min_shape * libm::log(sample_gamma(shape + 1.0, random))
            - sample_exponential(random) * (min_shape / shape)
    });
    1.0 / (1.0 + libm::exp((y - x) / min_shape))
}

/// Counts how many of `trial_count` uniform variates are below `p`. Their median is a beta variate, and its side of `p`
/// decides half of the trials, so the cost is logarithmic.
pub(super) fn sample_binomial(mut trial_count: f64, mut p: f64, random: &mut Prng) -> f64 {
    let mut success_count = 0.0;
    while trial_count > MAX_DIRECT_TRIAL_COUNT {
        let rank = (trial_count / 2.0).floor() + 1.0;
        let median = sample_beta(rank, trial_count + 1.0 - rank, random);
        if median < p {
            (success_count, trial_count, p) =
                (success_count + rank, trial_count - rank, (p - median) / (1.0 - median));
        } else {
            (trial_count, p) = (rank - 1.0, p / median);
        }
    }
    success_count + (0..trial_count as u32).filter(|_| random.random::<f64>() < p).count() as f64
}
