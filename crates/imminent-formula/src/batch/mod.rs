//! Evaluates a formula in many environments at once, with one pass over its tree.
//!
//! Each lane gets the same bits, and draws the same random numbers, as from the scalar interpreter.

mod lanes;
mod registers;

use std::hint::select_unpredictable;

use crate::{Binary, Distribution, EvalError, Expr, Prng};
pub use lanes::Lanes;
pub use registers::{Batch, Register};

type Result<T = Register> = std::result::Result<T, EvalError>;

/// An operand of up to this many nodes is evaluated in every lane, which is faster than finding those that need it.
const MAX_EAGER_SIZE: usize = 16;

/// The environments of all lanes of a [`Batch`]. They hold no text.
///
/// A method that returns a register either allocates it or returns one that was in use before. It need only be valid in
/// `lanes`.
pub trait BatchEnvironment {
    /// Returns the values of a [`Binding::Variable`](crate::Binding::Variable).
    fn load_variable(&mut self, slot: usize, batch: &mut Batch, lanes: Lanes) -> Register;

    /// Evaluates the host function `id`.
    ///
    /// # Errors
    /// Fails if the evaluation fails in one of `lanes`.
    fn call_host_function(&mut self, id: usize, batch: &mut Batch, lanes: Lanes) -> Result;

    /// Returns the random stream of `lane`.
    fn get_random(&mut self, lane: usize) -> &mut Prng;

    /// Evaluates `expr` in one lane with [`Expr::evaluate`].
    ///
    /// # Errors
    /// Fails if that fails.
    fn evaluate_lane(&mut self, expr: &Expr, batch: &Batch, lane: usize) -> Result<f64>;
}

impl Batch {
    /// Evaluates `expr` in `lanes`. The registers that are in use keep their contents.
    ///
    /// # Errors
    /// Fails if [`Expr::evaluate`] fails in one of `lanes`, not necessarily with the error of the first such lane.
    pub fn evaluate(&mut self, expr: &Expr, environment: &mut dyn BatchEnvironment, lanes: Lanes) -> Result {
        let result = self.get_top();
        match expr {
            Expr::Constant(value) => return Ok(self.push_constant(*value)),
            Expr::Variable(slot) => return Ok(environment.load_variable(*slot, self, lanes)),
            Expr::HostFunction(id) => return environment.call_host_function(*id, self, lanes),
            Expr::Unary(op, operand) => {
                let operand = self.evaluate(operand, environment, lanes)?;
                self.retain(result);
                self.apply_unary(*op, result, operand, lanes);
            }
            Expr::Chain(first, steps) => {
                let mut left = self.evaluate(first, environment, lanes)?;
                for (op, operand) in steps.iter() {
                    let right = match op {
                        Binary::And | Binary::Or => {
                            self.evaluate_branch(operand, (left, *op == Binary::And), environment, lanes)?
                        }
                        _ => self.evaluate(operand, environment, lanes)?,
                    };
                    self.retain(result);
                    self.apply_binary(*op, result, [left, right], lanes);
                    left = result;
                }
                return Ok(left);
            }
            Expr::If(parts) => {
                let condition = self.evaluate(&parts[0], environment, lanes)?;
                let then = self.evaluate_branch(&parts[1], (condition, true), environment, lanes)?;
                let otherwise = self.evaluate_branch(&parts[2], (condition, false), environment, lanes)?;
                self.retain(result);
                self.compute(result, [condition, then, otherwise], |[condition, then, otherwise]| {
                    select_unpredictable(condition != 0.0, then, otherwise)
                });
            }
            _ => return self.evaluate_by_lane(expr, environment, lanes),
        }
        Ok(result)
    }

    /// Evaluates `expr` in those of `lanes` in which `condition` has the truth value `expected`.
    fn evaluate_branch(
        &mut self,
        expr: &Expr,
        (condition, expected): (Register, bool),
        environment: &mut dyn BatchEnvironment,
        mut lanes: Lanes,
    ) -> Result {
        if count_eager_nodes(expr, MAX_EAGER_SIZE).is_none() {
            let true_lanes = self.find_true(condition, lanes);
            lanes = if expected { true_lanes } else { lanes - true_lanes };
        }
        if lanes.is_empty() { Ok(condition) } else { self.evaluate(expr, environment, lanes) }
    }

    /// Evaluates a node that samples or reads a list.
    #[inline(never)]
    fn evaluate_by_lane(
        &mut self,
        expr: &Expr,
        environment: &mut dyn BatchEnvironment,
        lanes: Lanes,
    ) -> Result {
        let result = self.allocate();
        let mut arguments = [result; Distribution::MAX_ARGUMENTS];
        if let Expr::SampleVariable(_, exprs) = expr {
            for (argument, expr) in arguments.iter_mut().zip(exprs.iter()) {
                *argument = self.evaluate(expr, environment, lanes)?;
            }
        }
        for lane in lanes.iter() {
            self.get_mut(result)[lane] = match expr {
                Expr::SampleConstant(sampler) => sampler.sample(environment.get_random(lane)),
                Expr::SampleVariable(kind, exprs) => {
                    let mut values = [0.0; Distribution::MAX_ARGUMENTS];
                    for position in 0..exprs.len() {
                        values[position] =
                            kind.validate_argument(position, self.get(arguments[position])[lane])?;
                    }
                    kind.sample_once(values, environment.get_random(lane))?
                }
                _ => environment.evaluate_lane(expr, self, lane)?,
            };
        }
        Ok(self.retain(result))
    }
}

/// Returns the number of nodes of `expr`, if that is at most `max_count` and none of them samples, fails or is a call.
fn count_eager_nodes(expr: &Expr, max_count: usize) -> Option<usize> {
    let add_child = |count: usize, child: &Expr| Some(count + count_eager_nodes(child, max_count - count)?);
    match expr {
        _ if max_count == 0 => None,
        Expr::Constant(_) | Expr::Variable(_) => Some(1),
        Expr::Unary(_, operand) => add_child(1, operand),
        Expr::Chain(first, steps) => {
            steps.iter().map(|step| &step.1).try_fold(add_child(1, first)?, add_child)
        }
        Expr::If(parts) => parts.iter().try_fold(1, add_child),
        _ => None,
    }
}
