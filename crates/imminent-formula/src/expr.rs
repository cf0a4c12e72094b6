//! The expression tree of a bound formula.

use std::sync::Arc;

use crate::{Binary, Distribution, ListAccess, Sampler, Unary};

/// A bound, folded formula. Cloning shares the children.
///
/// Recursion over it is safe: it is at most [`MAX_DEPTH`](crate::MAX_DEPTH) deep, and a full walk meets at
/// most [`MAX_SIZE`](crate::MAX_SIZE) nodes.
#[derive(Clone, Debug)]
pub enum Expr {
    /// A folded constant.
    Constant(f64),
    /// A slot of the environment.
    Variable(usize),
    /// A call of a host function, by its identifier.
    HostFunction(usize),
    /// An operator or function of one number.
    Unary(Unary, Arc<Expr>),
    /// A first operand and the steps applied to it, strictly from left to right. `&&` and `||` are lazy.
    Chain(Arc<Expr>, Arc<[(Binary, Expr)]>),
    /// A condition, the value if it holds, and the value if not. Only one of those is evaluated.
    If(Arc<[Expr; 3]>),
    /// A sample from a distribution with constant arguments.
    SampleConstant(Sampler),
    /// A sample from a distribution whose arguments are evaluated and validated each time.
    SampleVariable(Distribution, Arc<[Expr]>),
    /// `discrete` with constant weights: each value with its cumulative weight.
    DiscreteConstant(Arc<[(Expr, f64)]>),
    /// `discrete` with weights that vary: each value with its weight.
    DiscreteVariable(Arc<[(Expr, Expr)]>),
    /// A read of a list that depends on a variable or a sample.
    List(Arc<ListAccess>),
}

impl Expr {
    /// Visits this node and its descendants in pre-order.
    ///
    /// ```
    /// use imminent_formula::{Binding, Expr, Syntax};
    ///
    /// let formula = Syntax::parse("-2 * v")?.bind(&mut [("v", Binding::Variable(7))])?;
    /// let mut slots = Vec::new();
    /// formula.tree().walk(&mut |expr| if let Expr::Variable(slot) = expr { slots.push(*slot) });
    /// assert_eq!(slots, [7]);
    /// # Ok::<(), imminent_formula::Error>(())
    /// ```
    pub fn walk(&self, visit: &mut impl FnMut(&Expr)) {
        visit(self);
        self.visit_children(&mut |child| child.walk(visit));
    }

    pub(crate) fn visit_children(&self, descend: &mut dyn FnMut(&Expr)) {
        match self {
            Self::Constant(_) | Self::Variable(_) | Self::HostFunction(_) | Self::SampleConstant(_) => {}
            Self::Unary(_, operand) => descend(operand),
            Self::Chain(first, steps) => {
                descend(first);
                steps.iter().for_each(|(_, operand)| descend(operand));
            }
            Self::List(access) => access.visit_children(descend),
            Self::If(parts) => parts.iter().for_each(descend),
            Self::SampleVariable(_, arguments) => arguments.iter().for_each(descend),
            Self::DiscreteConstant(rows) => rows.iter().for_each(|(value, _)| descend(value)),
            Self::DiscreteVariable(rows) => {
                rows.iter().flat_map(|(value, weight)| [value, weight]).for_each(descend)
            }
        }
    }
}
