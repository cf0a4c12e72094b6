//! Resolves names and folds constants.

mod builtin;
mod call;
mod list;
mod scope;
mod value;

use std::sync::Arc;

use crate::{Binary, Error, Expr, Node, NodeKind, Number, Span, Syntax, Unary};
use builtin::{Builtin, CONSTANTS};
pub use scope::{Binding, HostFunction, Scope};
pub(crate) use value::{Tree, TreeMetrics, Value};

pub(crate) struct Binder<'a> {
    pub syntax: &'a Syntax,
    pub scope: &'a mut dyn Scope,
}

impl Binder<'_> {
    #[inline(always)]
    pub fn bind(&mut self, node: &Node) -> Result<Value, Error> {
        let span = &node.span;
        match &node.kind {
            NodeKind::Number(number) => Value::from_constant(*number, span),
            NodeKind::Text(symbol) => TreeMetrics::TEXT.finish(Expr::Constant(symbol.to_f64()), span),
            NodeKind::Name(name) => self.bind_name(name, span),
            NodeKind::Element(..) | NodeKind::Index(_) | NodeKind::List(_) => self.bind_scalar(node),
            NodeKind::Call(name, arguments) => self.bind_call(name, arguments, span),
            NodeKind::Unary(op, operand) => self.bind_unary(*op, operand, span),
            NodeKind::Chain(first, steps) => {
                self.bind_chain(first, steps.iter().map(|(op, node)| (*op, node)), span)
            }
        }
    }

    /// Binds a whole formula, and rejects text unless the scope allows it.
    #[inline(always)]
    pub fn bind_root(&mut self, node: &Node) -> Result<Value, Error> {
        match self.bind(node)? {
            Value::Tree(tree) if tree.metrics.has_text && !self.scope.allows_text() => {
                Err(Error::new(&node.span, "only the formulas of blocks that handle jobs can use text"))
            }
            value => Ok(value),
        }
    }

    pub fn bind_constant(&mut self, node: &Node) -> Result<Number, Error> {
        let cause = match self.bind(node)? {
            Value::Constant(number) => return Ok(number),
            Value::Tree(tree) if tree.metrics.is_random => "is random",
            Value::Tree(tree) if tree.metrics.has_text => "uses text",
            Value::Tree(_) => "changes while the model runs",
        };
        let text = &self.syntax.text()[node.span.clone()];
        Err(Error::new(&node.span, format!("a constant is needed here, but `{text}` {cause}")))
    }

    #[inline(always)]
    fn bind_name(&mut self, name: &str, span: &Span) -> Result<Value, Error> {
        match self.scope.lookup(name) {
            Some(Binding::Constant(number)) => Value::from_constant(number, span),
            Some(binding) => convert_binding(binding, name, span),
            None => self.lookup_builtin_constant(name, span).map(Value::Constant),
        }
    }

    fn lookup(&mut self, name: &str, span: &Span) -> Result<Binding, Error> {
        self.scope
            .lookup(name)
            .map_or_else(|| self.lookup_builtin_constant(name, span).map(Binding::Constant), Ok)
    }

    fn lookup_builtin_constant(&self, name: &str, span: &Span) -> Result<Number, Error> {
        if let Some(&(_, value)) = CONSTANTS.iter().find(|(other, _)| *other == name) {
            return Ok(value.into());
        }
        let names = self.scope.names();
        let valid = names.iter().map(String::as_str).chain(CONSTANTS.map(|(name, _)| name));
        let error = Error::new(&(span.start..span.start + name.len()), format!("unknown name `{name}`"));
        Err(match Builtin::format_usage(name) {
            Some(usage) => error.with_help(usage),
            None => error.with_suggestion(name, valid),
        })
    }

    fn bind_array_element(
        &mut self,
        array: Binding,
        name: &str,
        index: &Node,
        span: &Span,
    ) -> Result<Value, Error> {
        let length = match array {
            Binding::Array(length) => length,
            Binding::Rejected(reason) => return Err(Error::new(span, reason)),
            _ => return Err(Error::new(span, format!("`{name}` is not an array or a list"))),
        };
        let number = self.bind_constant(index)?;
        let position =
            number.to_integer().and_then(|whole| usize::try_from(whole).ok()).filter(|&at| at < length);
        let binding = position.and_then(|at| self.scope.element(name, at)).ok_or_else(|| {
            Error::new(&index.span, format!("`{name}` has no element {number}"))
                .with_help(format!("its length is {length}, and indices are integers from 0"))
        })?;
        convert_binding(binding, name, span)
    }

    fn bind_unary(&mut self, op: Unary, operand: &Node, span: &Span) -> Result<Value, Error> {
        let operand = self.bind(operand)?;
        if let Value::Constant(number) = operand {
            return Value::from_constant(number.apply_unary(op), span);
        }
        let mut metrics = TreeMetrics::LEAF;
        let operand = metrics.add_child(operand);
        metrics.finish(Expr::Unary(op, Arc::new(operand)), span)
    }

    /// Folds the constant prefix of a chain. Folding more would reorder floating-point operations.
    fn bind_chain<'n>(
        &mut self,
        first: &Node,
        mut steps: impl Iterator<Item = (Binary, &'n Node)>,
        span: &Span,
    ) -> Result<Value, Error> {
        let mut left = match self.bind(first)? {
            Value::Constant(number) => number,
            tree => return self.bind_variable_chain(tree, None, steps, span),
        };
        while let Some((op, node)) = steps.next() {
            if op.is_short_circuited_by(left.is_true()) {
                self.validate_names(node)?;
                left = left.apply_binary(op, left);
                continue;
            }
            match self.bind(node)? {
                Value::Constant(right) => left = left.apply_binary(op, right),
                tree => {
                    return self.bind_variable_chain(
                        Value::from_constant(left, span)?,
                        Some((op, tree)),
                        steps,
                        span,
                    );
                }
            }
            if left.is_nan() {
                break;
            }
        }
        Value::from_constant(left, span)
    }

    #[inline(never)]
    fn bind_variable_chain<'n>(
        &mut self,
        first: Value,
        second: Option<(Binary, Value)>,
        rest: impl Iterator<Item = (Binary, &'n Node)>,
        span: &Span,
    ) -> Result<Value, Error> {
        let mut metrics = TreeMetrics::LEAF;
        let first = metrics.add_child(first);
        let mut steps = Vec::from_iter(second.map(|(op, value)| (op, metrics.add_child(value))));
        for (op, node) in rest {
            steps.push((op, metrics.add_child(self.bind(node)?)));
        }
        metrics.finish(Expr::Chain(Arc::new(first), steps.into()), span)
    }

    /// Validates a branch that a constant condition excludes. An unknown name is an error, but `x[-1]` or `0 / 0` is
    /// not.
    fn validate_names(&mut self, node: &Node) -> Result<(), Error> {
        match &node.kind {
            NodeKind::Name(name) | NodeKind::Element(name, _) => drop(self.lookup(name, &node.span)?),
            // Only the host can resolve names in the arguments of its functions.
            NodeKind::Call(name, _) if self.scope.host_functions().contains(&&**name) => return Ok(()),
            NodeKind::Call(name, arguments) => drop(self.find_function(name, arguments, &node.span)?),
            _ => {}
        }
        node.children().try_for_each(|child| self.validate_names(child))
    }
}

fn convert_binding(binding: Binding, name: &str, span: &Span) -> Result<Value, Error> {
    match binding {
        Binding::Constant(number) => Value::from_constant(number, span),
        Binding::Variable(slot) => TreeMetrics::LEAF.finish(Expr::Variable(slot), span),
        Binding::Formula(formula) => Ok(formula.into_value()),
        Binding::HostFunction { id, random: false } => TreeMetrics::LEAF.finish(Expr::HostFunction(id), span),
        Binding::HostFunction { id, random: true } => {
            TreeMetrics::RANDOM.finish(Expr::HostFunction(id), span)
        }
        Binding::List(_) => Err(list::create_list_error(name, span)),
        Binding::Array(_) => {
            Err(Error::new(span, format!("`{name}` is an array")).with_help(format!("write `{name}[index]`")))
        }
        Binding::Rejected(reason) => Err(Error::new(span, reason)),
    }
}
