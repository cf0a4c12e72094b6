//! The probability distributions and the domains of their parameters.

mod beta;
mod exponential_batch;
mod poisson;
mod sampler;
mod standard;

pub use standard::sample_exponential;
mod truncated;

use crate::{EvalError, Number};
pub use sampler::Sampler;
pub(crate) use sampler::sample_randint;

/// A distribution with a fixed number of arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Distribution {
    /// `exponential(mean)`
    Exponential,
    /// `uniform(low, high)`
    Uniform,
    /// `normal(mean, sd)`
    Normal,
    /// `normal(mean, sd, low, high)`
    TruncatedNormal,
    /// `lognormal(mean, sd)`, of the value itself
    Lognormal,
    /// `triangular(low, mode, high)`
    Triangular,
    /// `erlang(k, mean)`
    Erlang,
    /// `gamma(shape, scale)`
    Gamma,
    /// `weibull(shape, scale)`
    Weibull,
    /// `poisson(mean)`
    Poisson,
    /// `bernoulli(p)`
    Bernoulli,
    /// `randint(low, high)`, both included
    Randint,
    /// `beta(alpha, beta)`
    Beta,
    /// `beta(alpha, beta, low, high)`
    ScaledBeta,
    /// `pert(low, mode, high)`
    Pert,
    /// `binomial(n, p)`
    Binomial,
    /// `geometric(p)`, the number of trials up to and including the first success
    Geometric,
}

/// The values that one argument may take.
#[derive(Clone, Copy)]
pub(crate) enum Domain {
    Any,
    Finite,
    Duration,
    NonNegative,
    Positive,
    Probability,
    BoundedNonNegative,
    Integer,
    PositiveInteger,
    Count,
    PositiveProbability,
}

/// Floats represent every integer up to this bound exactly.
const MAX_INTEGER: f64 = 1e15;

impl Domain {
    #[inline]
    fn validate_argument(self, function: &str, parameter: &str, x: f64) -> Result<f64, EvalError> {
        let (is_satisfied, expected) = match self {
            Self::Any => (!x.is_nan(), "a number"),
            Self::Finite => (x.is_finite(), "finite"),
            Self::Duration => (x >= 0.0, "zero or positive"),
            Self::NonNegative => (x >= 0.0 && x.is_finite(), "finite and not negative"),
            Self::Positive => (x > 0.0 && x.is_finite(), "positive and finite"),
            Self::Probability => ((0.0..=1.0).contains(&x), "from 0 to 1"),
            Self::BoundedNonNegative => ((0.0..=MAX_INTEGER).contains(&x), "from 0 to 1e15"),
            Self::Integer => (x.fract() == 0.0 && x.abs() <= MAX_INTEGER, "an integer within ±1e15"),
            Self::Count => {
                (x.fract() == 0.0 && (0.0..=MAX_INTEGER).contains(&x), "an integer from 0 to 1e15")
            }
            Self::PositiveProbability => (x > 0.0 && x <= 1.0, "above 0 and at most 1"),
            Self::PositiveInteger => (x.fract() == 0.0 && x >= 1.0, "an integer from 1"),
        };
        if is_satisfied { Ok(x) } else { Err(create_domain_error(function, parameter, expected, x)) }
    }
}

#[cold]
fn create_domain_error(function: &str, parameter: &str, expected: &str, x: f64) -> EvalError {
    EvalError::new(format!("the {parameter} of `{function}` must be {expected}, but is {}", Number::from(x)))
}

pub(crate) fn check_weight(weight: f64) -> Result<f64, EvalError> {
    Domain::NonNegative.validate_argument("discrete", "weight", weight)
}

pub(crate) fn check_total_weight(total: f64) -> Result<f64, EvalError> {
    Domain::Positive.validate_argument("discrete", "total weight", total)
}

impl Distribution {
    pub(crate) const MAX_ARGUMENTS: usize = 4;

    pub(crate) const ALL: &[Self] = &[
        Self::Exponential,
        Self::Uniform,
        Self::Normal,
        Self::TruncatedNormal,
        Self::Lognormal,
        Self::Triangular,
        Self::Erlang,
        Self::Gamma,
        Self::Weibull,
        Self::Poisson,
        Self::Bernoulli,
        Self::Randint,
        Self::Beta,
        Self::ScaledBeta,
        Self::Pert,
        Self::Binomial,
        Self::Geometric,
    ];

    #[inline]
    fn signature(self) -> (&'static str, &'static [(&'static str, Domain)]) {
        use Domain::*;
        match self {
            Self::Exponential => ("exponential", &[("mean", Duration)]),
            Self::Uniform => ("uniform", &[("low", Finite), ("high", Finite)]),
            Self::Normal => ("normal", &[("mean", Finite), ("sd", NonNegative)]),
            Self::TruncatedNormal => {
                ("normal", &[("mean", Finite), ("sd", NonNegative), ("low", Any), ("high", Any)])
            }
            Self::Lognormal => ("lognormal", &[("mean", Positive), ("sd", NonNegative)]),
            Self::Triangular => ("triangular", &[("low", Finite), ("mode", Finite), ("high", Finite)]),
            Self::Erlang => ("erlang", &[("k", PositiveInteger), ("mean", NonNegative)]),
            Self::Gamma => ("gamma", &[("shape", Positive), ("scale", Positive)]),
            Self::Weibull => ("weibull", &[("shape", Positive), ("scale", Positive)]),
            Self::Poisson => ("poisson", &[("mean", BoundedNonNegative)]),
            Self::Bernoulli => ("bernoulli", &[("p", Probability)]),
            Self::Randint => ("randint", &[("low", Integer), ("high", Integer)]),
            Self::Beta => ("beta", &[("alpha", Positive), ("beta", Positive)]),
            Self::ScaledBeta => {
                ("beta", &[("alpha", Positive), ("beta", Positive), ("low", Finite), ("high", Finite)])
            }
            Self::Pert => ("pert", &[("low", Finite), ("mode", Finite), ("high", Finite)]),
            Self::Binomial => ("binomial", &[("n", Count), ("p", Probability)]),
            Self::Geometric => ("geometric", &[("p", PositiveProbability)]),
        }
    }

    /// Returns the name of the function in formulas.
    #[inline]
    pub fn name(self) -> &'static str {
        self.signature().0
    }

    #[inline]
    pub(crate) fn parameters(self) -> &'static [(&'static str, Domain)] {
        self.signature().1
    }

    /// Validates the argument at `position` against its domain.
    #[inline]
    pub(crate) fn validate_argument(self, position: usize, value: f64) -> Result<f64, EvalError> {
        let (parameter, domain) = self.parameters()[position];
        domain.validate_argument(self.name(), parameter, value)
    }

    /// Returns the error for arguments that are individually valid, but violate a joint constraint.
    #[cold]
    fn create_constraint_error(self, arguments: &[f64], constraint: &str) -> EvalError {
        let written: Vec<_> =
            arguments[..self.parameters().len()].iter().map(|&x| Number::from(x).to_string()).collect();
        EvalError::new(format!("`{}({})` needs {constraint}", self.name(), written.join(", ")))
    }
}
