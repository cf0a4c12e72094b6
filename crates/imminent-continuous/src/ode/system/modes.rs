//! Removes the jumps from a derivative, which a classic method must not step across.
//!
//! Each comparison, sign and rounding of a continuous value becomes a *mode*: a hidden discrete variable, which a hidden
//! event updates at each root. The derivative is then continuous between events.

use std::mem::take;
use std::sync::Arc;

use imminent_formula::{Binary, Expr, Unary};

/// The formula of each mode. One may read the modes before it.
pub(super) struct ModeExtractor<'a> {
    pub is_continuous: &'a dyn Fn(usize) -> bool,
    /// The variable of the first entry of `formulas`.
    pub first_variable: usize,
    pub formulas: &'a mut Vec<Expr>,
}

impl ModeExtractor<'_> {
    /// Returns the formula with modes in place of its jumps, and whether it reads a continuous value.
    pub fn extract_modes(&mut self, expr: &Expr) -> (Expr, bool) {
        match expr {
            Expr::Variable(slot) => (expr.clone(), (self.is_continuous)(*slot)),
            Expr::Unary(op, operand) => {
                use Unary::*;
                let (operand, is_continuous) = self.extract_modes(operand);
                let result = Expr::Unary(*op, Arc::new(operand));
                let is_jump = is_continuous && matches!(op, Not | Sign | Floor | Ceil | Round | Trunc);
                if is_jump { (self.add_mode(result), false) } else { (result, is_continuous) }
            }
            Expr::If(parts) => {
                let [(mut condition, is_jump), then, otherwise] =
                    parts.each_ref().map(|part| self.extract_modes(part));
                if is_jump {
                    condition = self.add_mode(combine(condition, Binary::NotEqual, Expr::Constant(0.0)));
                }
                (Expr::If(Arc::new([condition, then.0, otherwise.0])), then.1 || otherwise.1)
            }
            Expr::Chain(first, steps) => self.extract_from_chain(first, steps),
            _ => (expr.clone(), false),
        }
    }

    fn extract_from_chain(&mut self, first: &Expr, steps: &[(Binary, Expr)]) -> (Expr, bool) {
        use Binary::*;
        let ((mut head, mut is_continuous), mut tail) = (self.extract_modes(first), Vec::new());
        for &(op, ref operand) in steps {
            let (operand, is_operand_continuous) = self.extract_modes(operand);
            is_continuous |= is_operand_continuous;
            if is_continuous && op == Remainder {
                let quotient = combine(create_chain(head.clone(), tail.clone()), Divide, operand.clone());
                let count = self.add_mode(Expr::Unary(Unary::Floor, Arc::new(quotient)));
                tail.push((Subtract, combine(count, Multiply, operand)));
                continue;
            }
            tail.push((op, operand));
            if is_continuous
                && matches!(op, Less | LessOrEqual | Greater | GreaterOrEqual | Equal | NotEqual | And | Or)
            {
                (head, is_continuous) = (self.add_mode(create_chain(head, take(&mut tail))), false);
            }
        }
        (create_chain(head, tail), is_continuous)
    }

    fn add_mode(&mut self, formula: Expr) -> Expr {
        self.formulas.push(formula);
        Expr::Variable(self.first_variable + self.formulas.len() - 1)
    }
}

/// Returns the condition that the mode in `variable` differs from its `formula`. Two NaNs do not differ. The condition's
/// tape starts with that of the formula, so both have the same registers.
pub(super) fn create_mode_condition(formula: &Expr, variable: usize) -> Expr {
    let [formula_is_number, mode_is_number] =
        [formula.clone(), Expr::Variable(variable)].map(|value| combine(value.clone(), Binary::Equal, value));
    let differs = combine(formula.clone(), Binary::NotEqual, Expr::Variable(variable));
    combine(differs, Binary::And, combine(formula_is_number, Binary::Or, mode_is_number))
}

pub(super) fn create_chain(head: Expr, tail: Vec<(Binary, Expr)>) -> Expr {
    if tail.is_empty() { head } else { Expr::Chain(Arc::new(head), tail.into()) }
}

fn combine(left: Expr, op: Binary, right: Expr) -> Expr {
    create_chain(left, vec![(op, right)])
}
