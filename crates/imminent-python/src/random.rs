//! The random streams of components.

use std::collections::HashMap;

use imminent::formula::{Formula, Syntax, sample_exponential};
use imminent::{Prng, Random, RngExt};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyType;

/// Bounds the cache of a model that formats a new formula for each draw.
const MAX_CACHED_FORMULAS: usize = 64;

/// The generator behind `imminent.Random`.
#[pyclass(module = "imminent._native")]
pub struct RandomStream {
    prng: Prng,
    formulas: HashMap<String, Formula>,
}

impl From<Prng> for RandomStream {
    fn from(prng: Prng) -> RandomStream {
        RandomStream { prng, formulas: HashMap::new() }
    }
}

/// Returns `stream` as an `imminent.Random`.
pub fn wrap_stream(py: Python<'_>, stream: Random) -> PyResult<Bound<'_, PyAny>> {
    static CLASS: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    CLASS.import(py, "imminent._random", "Random")?.call1((RandomStream::from(Prng::from(stream)),))
}

/// Returns the current state of an `imminent.Random`.
pub fn unwrap_stream(stream: &Bound<'_, PyAny>) -> PyResult<Random> {
    Ok(stream.getattr("_stream")?.cast::<RandomStream>()?.try_borrow()?.prng.clone().into())
}

#[pymethods]
impl RandomStream {
    #[new]
    fn new(state: [u8; 32]) -> RandomStream {
        <Prng as rand::SeedableRng>::from_seed(state).into()
    }

    fn __getnewargs__(&self) -> ([u8; 32],) {
        (self.prng.state(),)
    }

    /// Replace the stream by one that depends on its state and on `seed`.
    fn reseed(&mut self, seed: u64) {
        let mut stream = Random::from(self.prng.clone());
        stream.reseed(seed);
        self.prng = stream.into();
    }

    /// Return a float in [0, 1).
    fn random(&mut self) -> f64 {
        self.prng.random()
    }

    /// Return 64 random bits.
    fn draw_bits(&mut self) -> u64 {
        self.prng.random()
    }

    /// Return an exponential variate with this mean.
    #[pyo3(signature = (mean, /))]
    fn exponential(&mut self, mean: f64) -> PyResult<f64> {
        if !(mean >= 0.0 && mean.is_finite()) {
            return Err(PyValueError::new_err(format!("`mean` must be finite and not negative, not {mean}")));
        }
        Ok(mean * sample_exponential(&mut self.prng))
    }

    /// Evaluate a formula of model files, such as `"triangular(1, 2, 5)"`.
    #[pyo3(signature = (formula, /))]
    fn draw(&mut self, formula: &str) -> PyResult<f64> {
        if !self.formulas.contains_key(formula) {
            let bound = Syntax::parse(formula).and_then(|syntax| syntax.bind(&mut []));
            let bound = bound.map_err(|error| PyValueError::new_err(format!("in `{formula}`: {error}")))?;
            if self.formulas.len() == MAX_CACHED_FORMULAS {
                self.formulas.clear();
            }
            self.formulas.insert(formula.into(), bound);
        }
        let value = self.formulas[formula].evaluate(&[] as &[f64], &mut self.prng);
        value.map_err(|error| PyValueError::new_err(format!("in `{formula}`: {error}")))
    }
}
