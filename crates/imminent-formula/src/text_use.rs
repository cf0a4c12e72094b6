//! Finds the texts in a formula, and tells those that it only compares with from those that it can give.

use std::collections::HashSet;

use crate::list::Item;
use crate::{Binary, Expr, List, Node, NodeKind, Symbol};

/// The role of a constant text in a formula.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TextUse {
    /// It is an operand of `==` or `!=`, and the other operand varies.
    Comparison,
    /// The formula, or a part of it, can have this value.
    Value,
}

/// Returns, for each operand of a chain, whether it is a direct operand of `==` or `!=`.
fn mark_compared<'a, T>(first: &'a T, steps: &'a [(Binary, T)]) -> impl Iterator<Item = (&'a T, bool)> {
    let is_comparison = |op: &Binary| matches!(op, Binary::Equal | Binary::NotEqual);
    let is_first_compared = steps.first().is_some_and(|(op, _)| is_comparison(op));
    [(first, is_first_compared)]
        .into_iter()
        .chain(steps.iter().map(move |(op, operand)| (operand, is_comparison(op))))
}

impl Expr {
    /// Calls `visit` with each constant text. It skips the lists whose [fingerprints](List::fingerprint) are in
    /// `visited_lists`, and adds those of the others.
    pub fn visit_texts(&self, visited_lists: &mut HashSet<u64>, visit: &mut dyn FnMut(Symbol, TextUse)) {
        match self {
            Expr::Constant(value) => {
                Symbol::from_f64(*value).into_iter().for_each(|text| visit(text, TextUse::Value))
            }
            Expr::Chain(first, steps) => {
                // Two constants are a parameter and one of its options, and comparing those is no mistake.
                let is_constant =
                    mark_compared(&**first, steps).take(2).all(|(it, _)| matches!(it, Expr::Constant(_)));
                for (operand, is_compared) in mark_compared(&**first, steps) {
                    match operand {
                        Expr::Constant(value) if is_compared => {
                            let text = Symbol::from_f64(*value).filter(|_| !is_constant);
                            text.into_iter().for_each(|text| visit(text, TextUse::Comparison));
                        }
                        _ => operand.visit_texts(visited_lists, visit),
                    }
                }
            }
            Expr::List(access) => {
                access.path.indices.iter().for_each(|index| index.visit_texts(visited_lists, visit));
                access.path.list.visit_texts(visited_lists, visit);
            }
            _ => self.visit_children(&mut |child| child.visit_texts(visited_lists, visit)),
        }
    }
}

impl List {
    fn visit_texts(&self, visited_lists: &mut HashSet<u64>, visit: &mut dyn FnMut(Symbol, TextUse)) {
        if self.metrics().has_text && visited_lists.insert(self.fingerprint()) {
            for item in self.items() {
                match item {
                    Item::Constant(..) => {}
                    Item::Tree(tree) => tree.expr.visit_texts(visited_lists, visit),
                    Item::List(list) => list.visit_texts(visited_lists, visit),
                }
            }
        }
    }
}

impl Node {
    /// Calls `visit` with each text in quotes that is no direct operand of `==` or `!=`.
    pub fn visit_uncompared_texts(&self, visit: &mut dyn FnMut(Symbol)) {
        match &self.kind {
            NodeKind::Text(text) => visit(*text),
            NodeKind::Chain(first, steps) => mark_compared(&**first, steps)
                .filter(|(operand, is_compared)| !(*is_compared && matches!(operand.kind, NodeKind::Text(_))))
                .for_each(|(operand, _)| operand.visit_uncompared_texts(visit)),
            _ => self.children().for_each(|child| child.visit_uncompared_texts(visit)),
        }
    }
}
