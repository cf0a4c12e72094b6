//! Bound formulas.

use std::fmt;
use std::sync::Arc;

use crate::bind::{Tree, Value};
use crate::{
    Batch, BatchEnvironment, Environment, EvalError, Expr, Lanes, Number, Prng, Register, Symbol, Syntax,
};

/// A bound formula. It is cheap to clone, and prints as its text.
///
/// ```
/// use imminent_formula::Formula;
///
/// let service: Formula = "exponential(2)".parse()?;
/// assert!(service.is_random());
/// assert!("2 + 3".parse::<Formula>()?.is_constant());
/// # Ok::<(), imminent_formula::Error>(())
/// ```
#[derive(Clone)]
pub struct Formula {
    text: Arc<str>,
    body: Body,
}

#[derive(Clone)]
enum Body {
    Constant(Number, f64),
    Tree(Tree),
}

impl Formula {
    #[inline]
    pub(crate) fn new(text: Arc<str>, value: Value) -> Self {
        let body = match value {
            Value::Constant(number) => Body::Constant(number, number.to_f64()),
            Value::Tree(tree) => Body::Tree(tree),
        };
        Self { text, body }
    }

    pub(crate) fn into_value(self) -> Value {
        match self.body {
            Body::Constant(number, _) => Value::Constant(number),
            Body::Tree(tree) => Value::Tree(tree),
        }
    }

    /// Returns the value, if the formula was folded to a constant.
    #[inline]
    pub fn constant(&self) -> Option<Number> {
        match self.body {
            Body::Constant(number, _) => Some(number),
            Body::Tree(_) => None,
        }
    }

    /// Returns whether the formula was folded to a constant.
    pub fn is_constant(&self) -> bool {
        self.constant().is_some()
    }

    /// Returns the text, if the formula is nothing but text in quotes.
    pub fn get_symbol(&self) -> Option<Symbol> {
        match self.body {
            Body::Tree(Tree { expr: Expr::Constant(value), .. }) => Symbol::from_f64(value),
            _ => None,
        }
    }

    /// Returns whether an evaluation may consume random numbers.
    pub fn is_random(&self) -> bool {
        matches!(&self.body, Body::Tree(tree) if tree.metrics.is_random)
    }

    /// Returns whether the formula contains text.
    pub fn has_text(&self) -> bool {
        matches!(&self.body, Body::Tree(tree) if tree.metrics.has_text)
    }

    /// Returns a hash of the texts in the formula, which is valid within one process. It is `None` if there are none.
    pub fn hash_texts(&self) -> Option<u64> {
        if let Body::Tree(tree) = &self.body { tree.hash_texts() } else { None }
    }

    /// Returns the folded tree, whose nodes are shared with this formula.
    pub fn tree(&self) -> Expr {
        match &self.body {
            Body::Constant(_, value) => Expr::Constant(*value),
            Body::Tree(tree) => tree.expr.clone(),
        }
    }

    /// Evaluates the formula. The result may be infinite or NaN, so the caller must validate it.
    ///
    /// # Errors
    /// Fails if a distribution gets an invalid argument, or if a host function fails.
    ///
    /// # Panics
    /// Panics if `environment` lacks a slot that the scope assigned.
    #[inline(always)]
    pub fn evaluate<E: Environment + ?Sized>(
        &self,
        environment: &E,
        random: &mut Prng,
    ) -> Result<f64, EvalError> {
        match &self.body {
            Body::Constant(_, value) => Ok(*value),
            Body::Tree(Tree { expr: Expr::SampleConstant(sampler), .. }) => Ok(sampler.sample(random)),
            Body::Tree(tree) => tree.expr.evaluate(environment, random),
        }
    }

    /// Evaluates the formula in `lanes` of `batch`.
    ///
    /// # Errors
    /// Fails as [`Batch::evaluate`] does.
    #[inline]
    pub fn evaluate_batch(
        &self,
        batch: &mut Batch,
        environment: &mut dyn BatchEnvironment,
        lanes: Lanes,
    ) -> Result<Register, EvalError> {
        match &self.body {
            Body::Constant(_, value) => Ok(batch.push_constant(*value)),
            Body::Tree(tree) => batch.evaluate(&tree.expr, environment, lanes),
        }
    }
}

/// Parses a formula and binds it in an empty scope.
impl std::str::FromStr for Formula {
    type Err = crate::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Syntax::parse(text)?.bind(&mut [])
    }
}

impl From<Number> for Formula {
    fn from(number: Number) -> Self {
        Self::new(number.to_string().into(), Value::Constant(number))
    }
}

impl fmt::Display for Formula {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}

impl fmt::Debug for Formula {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
