//! Poisson variates, computed with `libm` instead of the platform's math library.

use std::f64::consts::PI;

use rand::RngExt;
use rand_distr::{Exp1, StandardNormal};

use crate::Prng;

/// From this mean on, the rejection method is faster than multiplying uniform variates.
const MIN_REJECTION_MEAN: f64 = 12.0;

/// A Poisson distribution with a positive mean.
#[derive(Debug)]
pub(super) enum Poisson {
    /// Counts the uniform variates whose product stays above `exp(-mean)`.
    Product { threshold: f64 },
    /// Algorithm PD of Ahrens and Dieter, "Computer generation of Poisson deviates from modified normal
    /// distributions" (1982).
    Rejection { mean: f64, sd: f64 },
}

impl Poisson {
    pub fn new(mean: f64) -> Poisson {
        if mean < MIN_REJECTION_MEAN {
            Poisson::Product { threshold: libm::exp(-mean) }
        } else {
            Poisson::Rejection { mean, sd: mean.sqrt() }
        }
    }

    pub fn sample(&self, random: &mut Prng) -> f64 {
        match *self {
            Poisson::Product { threshold } => {
                let mut product = 1.0;
                let is_above_threshold = |uniform: &f64| {
                    product *= uniform;
                    product > threshold
                };
                random.random_iter().take_while(is_above_threshold).count() as f64
            }
            Poisson::Rejection { mean, sd } => {
                sample_normal_proposal(mean, sd, random).unwrap_or_else(|| sample_residual(mean, sd, random))
            }
        }
    }
}

/// Proposes the floor of a normal variate, and returns it if it is accepted.
fn sample_normal_proposal(mean: f64, sd: f64, random: &mut Prng) -> Option<f64> {
    let count = (mean + sd * random.sample::<f64, _>(StandardNormal)).floor();
    if count < 0.0 {
        return None;
    }
    if count >= (mean - 1.1484).floor() {
        return Some(count);
    }
    let (uniform, deficit) = (random.random::<f64>(), mean - count);
    let passes_squeeze = 6.0 * (mean * mean) * uniform >= deficit * deficit * deficit;
    let passes_quotient = || {
        let (target, proposal) = (compute_poisson_mass(count, mean), compute_normal_mass(count, mean, sd));
        proposal.factor * (1.0 - uniform) <= target.factor * libm::exp(target.exponent - proposal.exponent)
    };
    (passes_squeeze || passes_quotient()).then_some(count)
}

/// Samples the excess of the Poisson mass over the normal mass, by rejection from a Laplace distribution.
fn sample_residual(mean: f64, sd: f64, random: &mut Prng) -> f64 {
    loop {
        let magnitude: f64 = random.sample(Exp1);
        let signed_uniform = 2.0 * random.random::<f64>() - 1.0;
        let deviation = 1.8 + magnitude.copysign(signed_uniform);
        if deviation <= -0.6744 {
            continue;
        }
        let count = (mean + sd * deviation).floor();
        let [target, proposal] = [compute_poisson_mass(count, mean), compute_normal_mass(count, mean, sd)]
            .map(|mass| mass.factor * libm::exp(mass.exponent + magnitude));
        if 0.1069 / mean * signed_uniform.abs() <= target - proposal {
            return count;
        }
    }
}

/// The probability `factor * exp(exponent)`, in a form that does not underflow.
struct Mass {
    factor: f64,
    exponent: f64,
}

fn compute_poisson_mass(count: f64, mean: f64) -> Mass {
    /// The paper's polynomial for `(ln(1 + v) - v) / v²` where `|v| ≤ 0.25`, from the highest degree down.
    const COEFFICIENTS: [f64; 10] = [
        0.105_509_300_6,
        -0.114_265_030_2,
        0.110_168_710_9,
        -0.124_196_312_5,
        0.142_883_328_6,
        -0.166_684_875_3,
        0.199_999_704_9,
        -0.249_999_856_5,
        0.333_333_334_3,
        -0.500_000_000_2,
    ];
    if count < 10.0 {
        let factorial: u32 = (1..=count as u32).product();
        return Mass { factor: libm::pow(mean, count) / f64::from(factorial), exponent: -mean };
    }
    let first_order = 1.0 / (12.0 * count);
    let stirling_correction = first_order - 4.8 * (first_order * first_order * first_order);
    let v = (mean - count) / count;
    let exponent = if v.abs() <= 0.25 {
        count * (v * v) * COEFFICIENTS.iter().fold(0.0, |sum, coefficient| sum * v + coefficient)
    } else {
        count * libm::log(1.0 + v) - (mean - count)
    };
    Mass { factor: 1.0 / (2.0 * PI).sqrt() / count.sqrt(), exponent: exponent - stirling_correction }
}

/// Returns the probability that a normal variate lies from `count` to `count + 1`, by a Hermite series.
fn compute_normal_mass(count: f64, mean: f64, sd: f64) -> Mass {
    let b1 = 1.0 / 24.0 / mean;
    let b2 = 0.3 * b1 * b1;
    let b3 = 1.0 / 7.0 * b1 * b2;
    let coefficients = [b3, b2 - 15.0 * b3, b1 - 6.0 * b2 + 45.0 * b3, 1.0 - b1 + 3.0 * b2 - 15.0 * b3];
    let z = (count - mean + 0.5) / sd;
    let series = coefficients.iter().fold(0.0, |sum, coefficient| sum * z * z + coefficient);
    Mass { factor: 1.0 / (2.0 * PI).sqrt() / sd * series, exponent: -0.5 * z * z }
}
