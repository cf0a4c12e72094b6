//! Binds calls of built-in functions, distributions and host functions.

use std::sync::Arc;

use super::builtin::Builtin;
use super::{Binder, TreeMetrics, Value, convert_binding};
use crate::distribution::{check_total_weight, check_weight};
use crate::{Binary, Distribution, Error, Expr, HostFunction, Node, Span};

impl Binder<'_> {
    pub(super) fn find_function(
        &self,
        name: &str,
        arguments: &[Node],
        span: &Span,
    ) -> Result<Builtin, Error> {
        let count = arguments.len();
        Builtin::find(name, count)
            .ok_or_else(|| Builtin::create_call_error(name, count, span, self.scope.host_functions()))
    }

    pub(super) fn bind_call(&mut self, name: &str, arguments: &[Node], span: &Span) -> Result<Value, Error> {
        if self.scope.host_functions().contains(&name) {
            let form = HostFunction { name, arguments, span: span.clone(), syntax: self.syntax };
            return convert_binding(self.scope.bind_host_function(&form)?, name, span);
        }
        let function = self.find_function(name, arguments, span)?;
        let (first, rest) = (&arguments[0], &arguments[1..]);
        match function {
            Builtin::If => self.bind_conditional(first, &rest[0], &rest[1], span),
            Builtin::Unary(op) => self.bind_unary(op, first, span),
            Builtin::Binary(op) | Builtin::Repeated(op) => {
                self.bind_chain(first, rest.iter().map(|node| (op, node)), span)
            }
            Builtin::Clamp => self.bind_chain(first, [Binary::Max, Binary::Min].into_iter().zip(rest), span),
            Builtin::Distribution(kind) => self.bind_distribution(kind, arguments, span),
            Builtin::Length => self.bind_length(first, span),
            Builtin::Empirical => self.bind_empirical(first, rest.first(), span),
            Builtin::Discrete => self.bind_discrete(arguments, span),
        }
    }

    fn bind_conditional(
        &mut self,
        condition: &Node,
        then: &Node,
        otherwise: &Node,
        span: &Span,
    ) -> Result<Value, Error> {
        let condition = self.bind(condition)?;
        if let Value::Constant(number) = condition {
            let (taken, skipped) = if number.is_true() { (then, otherwise) } else { (otherwise, then) };
            self.validate_names(skipped)?;
            return self.bind(taken);
        }
        let mut metrics = TreeMetrics::LEAF;
        let parts = [
            metrics.add_child(condition),
            metrics.add_child(self.bind(then)?),
            metrics.add_child(self.bind(otherwise)?),
        ];
        metrics.finish(Expr::If(Arc::new(parts)), span)
    }

    fn bind_distribution(
        &mut self,
        kind: Distribution,
        arguments: &[Node],
        span: &Span,
    ) -> Result<Value, Error> {
        let mut metrics = TreeMetrics::RANDOM;
        let mut exprs = Vec::with_capacity(arguments.len());
        let mut constants = Some([0.0; Distribution::MAX_ARGUMENTS]);
        for (position, node) in arguments.iter().enumerate() {
            let value = self.bind(node)?;
            if let Some(constant) = value.to_f64() {
                kind.validate_argument(position, constant).map_err(|error| error.at(&node.span))?;
                constants.iter_mut().for_each(|constants| constants[position] = constant);
            } else {
                constants = None;
            }
            exprs.push(metrics.add_child(value));
        }
        let expr = match constants {
            Some(constants) => {
                Expr::SampleConstant(kind.create_sampler(constants).map_err(|error| error.at(span))?)
            }
            None => Expr::SampleVariable(kind, exprs.into()),
        };
        metrics.finish(expr, span)
    }

    fn bind_discrete(&mut self, arguments: &[Node], span: &Span) -> Result<Value, Error> {
        let mut metrics = TreeMetrics::RANDOM;
        let (mut rows, mut table, mut total) = (Vec::new(), Vec::new(), 0.0);
        for [value, weight_node] in arguments.as_chunks().0 {
            let value = metrics.add_child(self.bind(value)?);
            let weight = self.bind(weight_node)?;
            if let Some(weight) = weight.to_f64() {
                total += check_weight(weight).map_err(|error| error.at(&weight_node.span))?;
                table.push((value.clone(), total));
            }
            rows.push((value, metrics.add_child(weight)));
        }
        if table.len() < rows.len() {
            return metrics.finish(Expr::DiscreteVariable(rows.into()), span);
        }
        check_total_weight(total).map_err(|error| error.at(span))?;
        metrics.finish(Expr::DiscreteConstant(table.into()), span)
    }
}
