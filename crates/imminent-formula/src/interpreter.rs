//! The tree-walking interpreter of bound formulas.

use rand::RngExt;

use crate::distribution::{check_total_weight, check_weight};
use crate::{Binary, Distribution, EvalError, Expr, Prng, Symbol};

type Result<T> = std::result::Result<T, EvalError>;

/// The variables that a formula reads during evaluation. A slice, array or vector of floats is indexed by slot.
pub trait Environment {
    /// Returns the value of a [`Binding::Variable`](crate::Binding::Variable).
    fn variable(&self, slot: usize) -> f64;

    /// Returns whether a value may be a [`Symbol`]. Operators then compare text, and reject it as a number.
    #[inline(always)]
    fn allows_text(&self) -> bool {
        false
    }

    /// Evaluates the host function `id`.
    ///
    /// # Errors
    /// The default implementation always fails.
    fn call_host_function(&self, id: usize, _random: &mut Prng) -> Result<f64> {
        Err(EvalError::new(format!("host function {id} is not defined in this environment")))
    }
}

impl<T: AsRef<[f64]> + ?Sized> Environment for T {
    #[inline]
    fn variable(&self, slot: usize) -> f64 {
        self.as_ref()[slot]
    }
}

impl Expr {
    /// Evaluates the tree.
    ///
    /// # Errors
    /// Fails as [`Formula::evaluate`](crate::Formula::evaluate) does.
    // Half of all nodes are leaves, and inlining avoids a call for them.
    #[inline(always)]
    pub fn evaluate<E: Environment + ?Sized>(&self, environment: &E, random: &mut Prng) -> Result<f64> {
        match self {
            Self::Constant(value) => Ok(*value),
            Self::Variable(slot) => Ok(environment.variable(*slot)),
            _ => self.evaluate_branch(environment, random),
        }
    }

    /// Evaluates the tree, and fails if the value is text.
    #[inline(always)]
    pub(crate) fn evaluate_number<E: Environment + ?Sized>(
        &self,
        environment: &E,
        random: &mut Prng,
    ) -> Result<f64> {
        let value = self.evaluate(environment, random)?;
        if environment.allows_text() && value.is_nan() { reject_text(value) } else { Ok(value) }
    }

    fn evaluate_branch<E: Environment + ?Sized>(&self, environment: &E, random: &mut Prng) -> Result<f64> {
        match self {
            Self::Constant(value) => Ok(*value),
            Self::Variable(slot) => Ok(environment.variable(*slot)),
            Self::HostFunction(id) => environment.call_host_function(*id, random),
            Self::Unary(op, operand) => Ok(op.apply(operand.evaluate_number(environment, random)?)),
            Self::Chain(first, steps) => {
                let mut left = first.evaluate(environment, random)?;
                for (op, operand) in steps.iter() {
                    let is_skipped = op.is_short_circuited_by(left != 0.0);
                    let right = if is_skipped { left } else { operand.evaluate(environment, random)? };
                    left = match environment.allows_text() && (left.is_nan() || right.is_nan()) {
                        true => apply_to_text(*op, left, right)?,
                        false => op.apply(left, right),
                    };
                }
                Ok(left)
            }
            Self::If(parts) => {
                let [condition, then, otherwise] = &**parts;
                let taken =
                    if condition.evaluate_number(environment, random)? != 0.0 { then } else { otherwise };
                taken.evaluate(environment, random)
            }
            Self::SampleConstant(sampler) => Ok(sampler.sample(random)),
            Self::SampleVariable(kind, arguments) => {
                sample_distribution(*kind, arguments, environment, random)
            }
            Self::DiscreteConstant(rows) => select_constant_row(rows, random).evaluate(environment, random),
            Self::List(access) => access.evaluate(environment, random),
            Self::DiscreteVariable(rows) => sample_variable_rows(rows, environment, random),
        }
    }
}

#[cold]
fn reject_text(value: f64) -> Result<f64> {
    match Symbol::from_f64(value) {
        Some(text) => Err(EvalError::new(format!(
            "the text {text:?} is used as a number; text can only be compared with other text, by `==` and `!=`"
        ))),
        None => Ok(value),
    }
}

/// Applies `op` to operands of which at least one is NaN, and so may be text.
#[inline(never)]
fn apply_to_text(op: Binary, left: f64, right: f64) -> Result<f64> {
    match (op, Symbol::from_f64(left).zip(Symbol::from_f64(right))) {
        (Binary::Equal, Some((left, right))) => Ok(f64::from(left == right)),
        (Binary::NotEqual, Some((left, right))) => Ok(f64::from(left != right)),
        // Infinity stands for no value, such as the key of a server that has had no job.
        (Binary::Equal | Binary::NotEqual, _) if left.is_infinite() || right.is_infinite() => {
            Ok(op.apply(left, right))
        }
        _ => Ok(op.apply(reject_text(left)?, reject_text(right)?)),
    }
}

#[inline(never)]
fn sample_distribution<E: Environment + ?Sized>(
    kind: Distribution,
    arguments: &[Expr],
    environment: &E,
    random: &mut Prng,
) -> Result<f64> {
    let mut values = [0.0; Distribution::MAX_ARGUMENTS];
    for (position, argument) in arguments.iter().enumerate() {
        values[position] =
            kind.validate_argument(position, argument.evaluate_number(environment, random)?)?;
    }
    kind.sample_once(values, random)
}

fn select_constant_row<'a>(rows: &'a [(Expr, f64)], random: &mut Prng) -> &'a Expr {
    let total = rows[rows.len() - 1].1;
    let point = random.random::<f64>() * total;
    // If `point` was rounded up to the total, the second condition selects the last row with a positive weight.
    &rows[rows.partition_point(|&(_, cumulative)| cumulative <= point && cumulative < total)].0
}

/// Uses weighted reservoir sampling, so that no weight is stored.
#[inline(never)]
fn sample_variable_rows<E: Environment + ?Sized>(
    rows: &[(Expr, Expr)],
    environment: &E,
    random: &mut Prng,
) -> Result<f64> {
    let (mut chosen, mut total) = (0, 0.0);
    for (row, (_, weight)) in rows.iter().enumerate() {
        let weight = check_weight(weight.evaluate_number(environment, random)?)?;
        total += weight;
        if random.random::<f64>() < weight / total {
            chosen = row;
        }
    }
    check_total_weight(total)?;
    rows[chosen].0.evaluate(environment, random)
}
