//! Standard variates whose bits do not depend on the platform or on Cargo features.
//!
//! `rand_distr` switches from `libm` to the platform's math library if any crate in a build enables `num-traits/std`,
//! so its logarithms and powers must not affect a result. The bodies of its ziggurats only multiply, and are used
//! unchanged. Their tails are resampled here.

use rand::{Rng, RngExt};
use rand_distr::{Exp1, Open01, StandardNormal};

use super::truncated::sample_tail_offset;
use crate::Prng;

/// Thresholds slightly below the start of each ziggurat's tail.
pub(super) const EXPONENTIAL_TAIL: f64 = 7.69;
const NORMAL_TAIL: f64 = 3.65;

/// Returns an exponential variate with a mean of 1, as the formula `exponential(1)` does.
#[inline]
pub fn sample_exponential(random: &mut impl Rng) -> f64 {
    // Unlike `RngExt::sample`, this call is inlined.
    let x: f64 = rand_distr::Distribution::sample(&Exp1, random);
    if x < EXPONENTIAL_TAIL { x } else { sample_exponential_tail(random) }
}

/// The distribution is memoryless, so its tail is a shifted copy of it.
#[cold]
fn sample_exponential_tail(random: &mut impl Rng) -> f64 {
    EXPONENTIAL_TAIL - libm::log(random.sample::<f64, _>(Open01))
}

#[inline]
pub(super) fn sample_normal(random: &mut Prng) -> f64 {
    let z: f64 = random.sample(StandardNormal);
    if z.abs() < NORMAL_TAIL {
        z
    } else {
        (NORMAL_TAIL + sample_tail_offset(NORMAL_TAIL, f64::INFINITY, random)).copysign(z)
    }
}

/// Marsaglia and Tsang's method, on the normal variate above.
pub(super) fn sample_gamma(shape: f64, random: &mut Prng) -> f64 {
    if shape < 1.0 {
        return sample_gamma(shape + 1.0, random) * libm::exp(-sample_exponential(random) / shape);
    }
    let d = shape - 1.0 / 3.0;
    let c = 1.0 / (3.0 * d.sqrt());
    loop {
        let z = sample_normal(random);
        let (root, square) = (1.0 + c * z, z * z);
        let v = root * root * root;
        let u: f64 = random.sample(Open01);
        if v > 0.0
            && (u < 1.0 - 0.0331 * square * square
                || libm::log(u) < square / 2.0 + d * (1.0 - v + libm::log(v)))
        {
            return d * v;
        }
    }
}
