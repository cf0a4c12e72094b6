//! Samplers, which are distributions with validated and precomputed arguments.

use std::sync::Arc;

use rand::RngExt;
use rand_distr::Triangular;

use super::beta::{sample_beta, sample_binomial};
use super::exponential_batch::fill_exponential;
use super::poisson::Poisson;
use super::standard::{sample_exponential, sample_gamma, sample_normal};
use super::truncated::sample_truncated_normal;
use crate::{Distribution, EvalError, Prng};

/// A distribution with valid, constant arguments.
#[derive(Clone, Debug)]
pub struct Sampler(Prepared);

#[derive(Clone, Debug)]
enum Prepared {
    /// The most common distribution is stored inline, to avoid an indirection.
    Exponential(f64),
    Other(Arc<Method>),
}

impl Sampler {
    /// Returns one sample.
    #[inline]
    pub fn sample(&self, random: &mut Prng) -> f64 {
        match &self.0 {
            Prepared::Exponential(mean) => mean * sample_exponential(random),
            Prepared::Other(method) => method.sample(random),
        }
    }

    /// Fills `samples` with consecutive samples.
    pub fn fill(&self, samples: &mut [f64], random: &mut Prng) {
        match &self.0 {
            Prepared::Exponential(mean) => fill_exponential(samples, *mean, random),
            Prepared::Other(method) => samples.fill_with(|| method.sample(random)),
        }
    }
}

#[derive(Debug)]
enum Method {
    Constant(f64),
    Exponential { mean: f64 },
    Uniform { low: f64, width: f64 },
    Normal { mean: f64, sd: f64 },
    TruncatedNormal([f64; 4]),
    Lognormal { mu: f64, sigma: f64 },
    Triangular { low: f64, width: f64, unit: Triangular<f64> },
    Gamma { shape: f64, scale: f64 },
    Weibull { exponent: f64, scale: f64 },
    Poisson(Poisson),
    Bernoulli { p: f64 },
    Randint { low: i64, high: i64 },
    Beta { alpha: f64, beta: f64, low: f64, width: f64 },
    Binomial { trial_count: f64, p: f64 },
    Geometric { rate: f64 },
}

impl Method {
    fn sample(&self, random: &mut Prng) -> f64 {
        match *self {
            Self::Constant(value) => value,
            Self::Exponential { mean } => mean * sample_exponential(random),
            Self::Uniform { low, width } => low + width * random.random::<f64>(),
            Self::Normal { mean, sd } => mean + sd * sample_normal(random),
            Self::TruncatedNormal(arguments) => sample_truncated_normal(arguments, random),
            Self::Lognormal { mu, sigma } => libm::exp(mu + sigma * sample_normal(random)),
            Self::Triangular { low, width, unit } => low + width * random.sample(unit),
            Self::Gamma { shape, scale } => scale * sample_gamma(shape, random),
            Self::Weibull { exponent, scale } => scale * libm::pow(sample_exponential(random), exponent),
            Self::Poisson(ref poisson) => poisson.sample(random),
            Self::Bernoulli { p } => f64::from(random.random::<f64>() < p),
            Self::Randint { low, high } => sample_randint(low, high, random) as f64,
            Self::Beta { alpha, beta, low, width } => low + width * sample_beta(alpha, beta, random),
            Self::Binomial { trial_count, p } => sample_binomial(trial_count, p, random),
            Self::Geometric { rate } => 1.0 + (sample_exponential(random) / rate).floor(),
        }
    }
}

/// Unlike `random_range`, `Uniform` gives the same samples with every feature set of `rand`.
pub(crate) fn sample_randint(low: i64, high: i64, random: &mut Prng) -> i64 {
    random.sample(rand_distr::Uniform::new_inclusive(low, high).expect("the bounds were checked"))
}

type Arguments = [f64; Distribution::MAX_ARGUMENTS];

impl Distribution {
    pub(crate) fn create_sampler(self, arguments: Arguments) -> Result<Sampler, EvalError> {
        Ok(Sampler(
            match self
                .select_method(arguments)
                .map_err(|constraint| self.create_constraint_error(&arguments, constraint))?
            {
                Method::Exponential { mean } => Prepared::Exponential(mean),
                method => Prepared::Other(Arc::new(method)),
            },
        ))
    }

    pub(crate) fn sample_once(self, arguments: Arguments, random: &mut Prng) -> Result<f64, EvalError> {
        Ok(self
            .select_method(arguments)
            .map_err(|constraint| self.create_constraint_error(&arguments, constraint))?
            .sample(random))
    }

    /// Takes individually validated arguments. The error is the joint constraint that they violate.
    #[inline]
    fn select_method(self, arguments: Arguments) -> Result<Method, &'static str> {
        let [a, b, c, d] = arguments;
        Ok(match self {
            Self::Exponential if a.is_infinite() => Method::Constant(a),
            Self::Exponential => Method::Exponential { mean: a },
            Self::Uniform => Method::Uniform { low: a, width: compute_width(a, b)? },
            Self::Normal => Method::Normal { mean: a, sd: b },
            Self::TruncatedNormal => prepare_truncated_normal(arguments)?,
            Self::Lognormal => prepare_lognormal(a, b)?,
            Self::Triangular => prepare_triangular(a, b, c)?,
            Self::Erlang => Method::Gamma { shape: a, scale: b / a },
            Self::Gamma => Method::Gamma { shape: a, scale: b },
            Self::Weibull => Method::Weibull { exponent: 1.0 / a, scale: b },
            Self::Poisson if a == 0.0 => Method::Constant(0.0),
            Self::Poisson => Method::Poisson(Poisson::new(a)),
            Self::Bernoulli => Method::Bernoulli { p: a },
            Self::Beta => Method::Beta { alpha: a, beta: b, low: 0.0, width: 1.0 },
            Self::ScaledBeta => Method::Beta { alpha: a, beta: b, low: c, width: compute_width(c, d)? },
            Self::Pert => prepare_pert(a, b, c)?,
            Self::Binomial if b == 1.0 => Method::Constant(a),
            Self::Binomial => Method::Binomial { trial_count: a, p: b },
            Self::Geometric => Method::Geometric { rate: -libm::log1p(-a) },
            Self::Randint => {
                compute_width(a, b).map(|_| Method::Randint { low: a as i64, high: b as i64 })?
            }
        })
    }
}

fn compute_width(low: f64, high: f64) -> Result<f64, &'static str> {
    match high - low {
        ..0.0 => Err("low <= high"),
        f64::INFINITY => Err("a finite distance from low to high"),
        width => Ok(width),
    }
}

fn prepare_truncated_normal(arguments @ [mean, sd, low, high]: Arguments) -> Result<Method, &'static str> {
    if low > high {
        Err("low <= high")
    } else if low == f64::INFINITY || high == f64::NEG_INFINITY {
        Err("a finite number from low to high")
    } else if sd == 0.0 && !(low..=high).contains(&mean) {
        Err("low <= mean <= high when sd is 0")
    } else if sd == 0.0 || low == high {
        Ok(Method::Constant(mean.clamp(low, high)))
    } else {
        Ok(Method::TruncatedNormal(arguments))
    }
}

fn prepare_lognormal(mean: f64, sd: f64) -> Result<Method, &'static str> {
    match libm::log1p((sd / mean) * (sd / mean)) {
        0.0 => Ok(Method::Constant(mean)),
        f64::INFINITY => Err("a smaller sd"),
        variance => Ok(Method::Lognormal { mu: libm::log(mean) - variance / 2.0, sigma: variance.sqrt() }),
    }
}

const MODE_ORDER: &str = "low <= mode <= high";

/// Returns the distance from `low` to `high`, and the fraction of it at which `mode` lies.
fn locate_mode(low: f64, mode: f64, high: f64) -> Result<(f64, f64), &'static str> {
    if !(low..=high).contains(&mode) {
        return Err(MODE_ORDER);
    }
    let width = compute_width(low, high)?;
    Ok((width, if width == 0.0 { 0.0 } else { (mode - low) / width }))
}

fn prepare_triangular(low: f64, mode: f64, high: f64) -> Result<Method, &'static str> {
    let (width, peak) = locate_mode(low, mode, high)?;
    Ok(Method::Triangular { low, width, unit: Triangular::new(0.0, 1.0, peak).map_err(|_| MODE_ORDER)? })
}

fn prepare_pert(low: f64, mode: f64, high: f64) -> Result<Method, &'static str> {
    let (width, peak) = locate_mode(low, mode, high)?;
    Ok(Method::Beta { alpha: 1.0 + 4.0 * peak, beta: 1.0 + 4.0 * (1.0 - peak), low, width })
}
