//! The result of binding a node, and the limits on its size.

use std::hash::{DefaultHasher, Hash, Hasher};

use crate::{Error, Expr, MAX_DEPTH, MAX_SIZE, Number, Span};

pub(crate) enum Value {
    Constant(Number),
    Tree(Tree),
}

#[derive(Clone)]
pub(crate) struct Tree {
    pub expr: Expr,
    pub metrics: TreeMetrics,
}

impl Tree {
    pub fn hash_texts(&self) -> Option<u64> {
        self.metrics.has_text.then(|| {
            let mut hasher = DefaultHasher::new();
            self.expr.visit_texts(&mut Default::default(), &mut |text, _| text.hash(&mut hasher));
            hasher.finish()
        })
    }
}

/// The size and depth of a tree. Shared subtrees count at each use, because an evaluation visits each use.
#[derive(Clone, Copy)]
pub(crate) struct TreeMetrics {
    size: u32,
    depth: u16,
    pub is_random: bool,
    pub has_text: bool,
}

impl TreeMetrics {
    pub const EMPTY: Self = Self { size: 0, depth: 0, is_random: false, has_text: false };
    pub const LEAF: Self = Self { size: 1, depth: 1, ..Self::EMPTY };
    pub const RANDOM: Self = Self { is_random: true, ..Self::LEAF };
    pub const TEXT: Self = Self { has_text: true, ..Self::LEAF };

    /// Adds the metrics of `child` to this node, and returns the child's expression.
    pub fn add_child(&mut self, child: Value) -> Expr {
        let Tree { expr, metrics } = match child {
            Value::Constant(number) => Tree { expr: Expr::Constant(number.to_f64()), metrics: Self::LEAF },
            Value::Tree(tree) => tree,
        };
        self.include(metrics);
        expr
    }

    /// Adds the metrics of a child to this node.
    pub fn include(&mut self, child: TreeMetrics) {
        self.size = self.size.saturating_add(child.size);
        self.depth = self.depth.max(child.depth + 1);
        self.is_random |= child.is_random;
        self.has_text |= child.has_text;
    }

    pub fn validate(self) -> Result<(), String> {
        let excess = if self.size as usize > MAX_SIZE {
            format!("larger than the limit of {MAX_SIZE} terms")
        } else if usize::from(self.depth) > MAX_DEPTH {
            format!("nested deeper than the limit of {MAX_DEPTH} levels")
        } else {
            return Ok(());
        };
        Err(format!("with its parameters written out, the formula is {excess}"))
    }

    pub fn finish(self, expr: Expr, span: &Span) -> Result<Value, Error> {
        self.validate().map_err(|reason| Error::new(span, reason))?;
        Ok(Value::Tree(Tree { expr, metrics: self }))
    }
}

impl Value {
    /// Returns `number` as a constant, or an error if it is NaN.
    #[inline]
    pub fn from_constant(number: Number, span: &Span) -> Result<Self, Error> {
        if number.is_nan() {
            let help = "look for 0 / 0, inf - inf, % 0, or the root or logarithm of a negative number";
            return Err(Error::new(span, "the result is not a number").with_help(help));
        }
        Ok(Self::Constant(number))
    }

    pub fn to_f64(&self) -> Option<f64> {
        match self {
            Self::Constant(number) => Some(number.to_f64()),
            Self::Tree(_) => None,
        }
    }
}
