//! Index expressions in the endpoints of couplings.

use std::ops::Range;

use imminent_formula::{Binary, Node, NodeKind, Number, Syntax, Unary};

use super::scope::{IndexedScope, Parameters};
use crate::arguments::{ArgumentContext, Diagnostic, Diagnostics, ParseResult, Value};

/// An index into an array of components or of ports. `Linear` is `slope * i + offset`, which covers most couplings and
/// avoids evaluating a formula for each `i`.
pub enum Index {
    Fixed(usize),
    Linear { slope: i64, offset: i64, length: usize },
    Formula { syntax: Syntax, length: usize },
}

impl Index {
    /// Parses an index into the array called `array`, which has `length` elements.
    pub fn parse(
        value: &Value,
        array: &str,
        length: usize,
        parameters: &Parameters,
        diagnostics: &Diagnostics,
    ) -> ParseResult<Index> {
        let names = IndexedScope::new(parameters, Some(0));
        let argument = ArgumentContext { names: &names, diagnostics }.argument("index", value);
        let first = argument.exact()?;
        if !names.uses_index.get() {
            return check_bounds(first, length).map(Index::Fixed).ok_or_else(|| {
                let diagnostic = Diagnostic::new(&value.span, format!("`{array}` has no element {first}"));
                let help = format!("its length is {length}, and indices are integers from 0");
                diagnostics.add(diagnostic.with_help(help))
            });
        }
        let syntax = argument.with_syntax(|syntax| Ok(syntax.clone()))?;
        let to_linear = || {
            let offset = first.to_integer().filter(|_| compute_degree(syntax.root()) == 1)?;
            let slope = evaluate_index(&syntax, parameters, 1)?.to_integer()?.checked_sub(offset)?;
            (slope != 0).then_some(Index::Linear { slope, offset, length })
        };
        Ok(to_linear().unwrap_or(Index::Formula { syntax, length }))
    }

    /// Returns the index for `i`, or `None` if it is out of bounds. `i` must be within [`Index::range`].
    #[inline]
    pub fn at(&self, i: usize, parameters: &Parameters) -> Option<usize> {
        match self {
            Index::Fixed(index) => Some(*index),
            Index::Linear { slope, offset, .. } => {
                Some(slope.wrapping_mul(i as i64).wrapping_add(*offset) as usize)
            }
            Self::Formula { syntax, length } => check_bounds(evaluate_index(syntax, parameters, i)?, *length),
        }
    }

    pub fn as_fixed(&self) -> Option<usize> {
        if let Index::Fixed(index) = self { Some(*index) } else { None }
    }

    /// Returns the candidate values of `i`, or `None` if all `indices` are fixed. Linear indices give exact bounds. If
    /// there is none, the range covers the longest array.
    pub fn range(indices: [&Index; 4]) -> Option<Range<usize>> {
        let exact = indices.iter().filter_map(|index| index.compute_bounds());
        let lengths = indices.iter().filter_map(|index| match index {
            Index::Formula { length, .. } => Some(*length),
            _ => None,
        });
        exact.reduce(|a, b| a.start.max(b.start)..a.end.min(b.end)).or(lengths.max().map(|length| 0..length))
    }

    fn compute_bounds(&self) -> Option<Range<usize>> {
        let &Index::Linear { slope, offset, length } = self else { return None };
        let (step, offset, last) = (i128::from(slope).abs(), i128::from(offset), length as i128 - 1);
        let (low, high) = if slope > 0 { (-offset, last - offset) } else { (offset - last, offset) };
        let clamp = |i: i128| i.clamp(0, usize::MAX as i128) as usize;
        Some(clamp((low + step - 1).div_euclid(step))..clamp(high.div_euclid(step) + 1))
    }
}

fn check_bounds(index: Number, length: usize) -> Option<usize> {
    usize::try_from(index.to_integer()?).ok().filter(|&index| index < length)
}

/// Returns `None` if the formula is undefined at `i`, as `1 % i` is at 0.
fn evaluate_index(syntax: &Syntax, parameters: &Parameters, i: usize) -> Option<Number> {
    let names = IndexedScope::new(parameters, Some(i));
    syntax.bind_constant(&mut ArgumentContext { names: &names, diagnostics: &Diagnostics::default() }).ok()
}

/// Returns 0 if `node` does not use `i`, 1 if it is linear in `i`, and otherwise 2.
fn compute_degree(node: &Node) -> u8 {
    match &node.kind {
        NodeKind::Name(name) => u8::from(&**name == "i"),
        NodeKind::Unary(Unary::Negate, operand) => compute_degree(operand),
        NodeKind::Chain(first, steps) => {
            steps.iter().fold(compute_degree(first), |left, (operator, right)| {
                match (operator, compute_degree(right)) {
                    (Binary::Add | Binary::Subtract, right) => left.max(right),
                    (Binary::Multiply, right) => (left + right).min(2),
                    (_, right) => 2 * u8::from(left + right > 0),
                }
            })
        }
        _ => 2 * u8::from(node.children().any(|child| compute_degree(child) > 0)),
    }
}
