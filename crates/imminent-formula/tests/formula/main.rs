//! The formula language, through its public API.

mod binding;
mod distributions;
mod exactness;
mod grammar;
mod limits;
mod lists;
mod properties;

use imminent_formula::{Binding, Error, EvalError, Formula, Prng, Syntax};
use rand::SeedableRng;

fn create_prng() -> Prng {
    Prng::seed_from_u64(1)
}

/// Binds with the variables `x` and `job.size` and the constant `load`.
fn bind(text: &str) -> Result<Formula, Error> {
    let load = Binding::Constant("0.8".parse()?);
    Syntax::parse(text)?.bind(&mut [
        ("x", Binding::Variable(0)),
        ("job.size", Binding::Variable(1)),
        ("load", load),
    ])
}

fn evaluate(text: &str, x: f64) -> Result<f64, EvalError> {
    bind(text).unwrap().evaluate(&[x, 10.0], &mut create_prng())
}

#[track_caller]
fn assert_error(text: &str, underlined: &str, expected: &str) {
    let error = bind(text).unwrap_err();
    assert_eq!(&text[error.span.clone()], underlined, "{text}: {error}");
    assert!(error.to_string().contains(expected), "{text}: {error}");
}
