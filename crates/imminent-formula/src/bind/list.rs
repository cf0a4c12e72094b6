//! Binds lists, their elements, `len` and `empirical`.

use std::sync::Arc;

use super::{Binder, TreeMetrics, Value, convert_binding};
use crate::list::{Item, ListPath, Operation, validate_sample};
use crate::{Binding, Error, Expr, List, ListAccess, Node, NodeKind, Span};

/// The result of binding a node that may be a list.
pub(crate) enum Operand {
    Scalar(Value),
    /// A list, with the metrics of the indices that select it at run time.
    List(ListPath, TreeMetrics),
}

impl Binder<'_> {
    pub(crate) fn bind_operand(&mut self, node: &Node) -> Result<Operand, Error> {
        let span = &node.span;
        match &node.kind {
            NodeKind::Name(name) => match self.lookup(name, span)? {
                Binding::List(list) => Ok(create_operand(name, list)),
                binding => convert_binding(binding, name, span).map(Operand::Scalar),
            },
            NodeKind::Element(name, index) => match self.lookup(name, span)? {
                Binding::List(list) => self.bind_index(create_operand(name, list), index, span),
                binding => self.bind_array_element(binding, name, index, span).map(Operand::Scalar),
            },
            NodeKind::Index(operands) => {
                let list = self.bind_operand(&operands[0])?;
                self.bind_index(list, &operands[1], span)
            }
            NodeKind::List(nodes) => {
                let items = nodes.iter().map(|node| self.bind_item(node)).collect::<Result<_, _>>()?;
                let list = List::from_items(items).map_err(|reason| Error::new(span, reason))?;
                Ok(create_operand(self.get_text(span), list))
            }
            _ => self.bind(node).map(Operand::Scalar),
        }
    }

    /// Binds a number, or a list that no run-time index selects.
    pub(crate) fn bind_item(&mut self, node: &Node) -> Result<Item, Error> {
        match self.bind_operand(node)? {
            Operand::Scalar(value) => Ok(value.into()),
            Operand::List(path, _) if path.indices.is_empty() => Ok(Item::List(path.list)),
            Operand::List(..) => {
                Err(Error::new(&node.span, "the index that selects this list must be a constant"))
            }
        }
    }

    /// Binds a node that involves a list or an array, and must be a number.
    pub(super) fn bind_scalar(&mut self, node: &Node) -> Result<Value, Error> {
        match self.bind_operand(node)? {
            Operand::Scalar(value) => Ok(value),
            Operand::List(..) => Err(create_list_error(self.get_text(&node.span), &node.span)),
        }
    }

    fn bind_index(&mut self, operand: Operand, index: &Node, span: &Span) -> Result<Operand, Error> {
        let Operand::List(mut path, mut metrics) = operand else {
            return Err(Error::new(span, format!("`{}` has too many indices", self.get_text(span))));
        };
        match self.bind(index)? {
            Value::Constant(number) if path.indices.is_empty() => {
                let item =
                    path.list.get_item(&path.name, number.to_f64()).map_err(|error| error.at(&index.span))?;
                return Ok(match item.clone() {
                    Item::Constant(number, _) => Operand::Scalar(Value::Constant(number)),
                    Item::Tree(tree) => Operand::Scalar(Value::Tree(tree)),
                    Item::List(list) => create_operand(self.get_text(span), list),
                });
            }
            value => path.indices.push(metrics.add_child(value)),
        }
        match path.indices.len() < path.list.rank() {
            true => Ok(Operand::List(path, metrics)),
            false => finish_access(path, Operation::Element, metrics, span).map(Operand::Scalar),
        }
    }

    pub(super) fn bind_length(&mut self, list: &Node, span: &Span) -> Result<Value, Error> {
        match self.bind_list(list, "len")? {
            (path, _) if path.indices.is_empty() => Ok(Value::Constant(path.list.items().len().into())),
            (path, metrics) => finish_access(path, Operation::Length, metrics, span),
        }
    }

    pub(super) fn bind_empirical(
        &mut self,
        values: &Node,
        weights: Option<&Node>,
        span: &Span,
    ) -> Result<Value, Error> {
        let mut metrics = TreeMetrics::RANDOM;
        let mut bind_numbers = |node: &Node| {
            let (path, index_metrics) = self.bind_list(node, "empirical")?;
            metrics.include(index_metrics);
            let is_flat = path.indices.len() + 1 == path.list.rank();
            is_flat
                .then_some(path)
                .ok_or_else(|| Error::new(&node.span, "`empirical` takes a list of numbers, not of lists"))
        };
        let (values, weights) = (bind_numbers(values)?, weights.map(&mut bind_numbers).transpose()?);
        if values.indices.is_empty() && weights.iter().all(|path| path.indices.is_empty()) {
            validate_sample(&values.list, weights.as_ref().map(|path| &path.list))
                .map_err(|error| error.at(span))?;
        }
        weights.iter().for_each(|path| metrics.include(path.list.metrics()));
        finish_access(values, Operation::Sample { weights }, metrics, span)
    }

    fn bind_list(&mut self, node: &Node, function: &str) -> Result<(ListPath, TreeMetrics), Error> {
        match self.bind_operand(node)? {
            Operand::List(path, metrics) => Ok((path, metrics)),
            Operand::Scalar(_) => {
                Err(Error::new(&node.span, format!("`{function}` takes a list, such as `[1, 2, 3]`")))
            }
        }
    }

    fn get_text(&self, span: &Span) -> &str {
        &self.syntax.text()[span.clone()]
    }
}

fn create_operand(name: &str, list: List) -> Operand {
    Operand::List(ListPath { name: name.into(), list, indices: Vec::new() }, TreeMetrics::LEAF)
}

fn finish_access(
    path: ListPath,
    operation: Operation,
    mut metrics: TreeMetrics,
    span: &Span,
) -> Result<Value, Error> {
    metrics.include(path.list.metrics());
    metrics.finish(Expr::List(Arc::new(ListAccess { path, operation })), span)
}

pub(super) fn create_list_error(text: &str, span: &Span) -> Error {
    Error::new(span, format!("`{text}` is a list, but a number is needed here"))
        .with_help(format!("write `{text}[index]`"))
}
