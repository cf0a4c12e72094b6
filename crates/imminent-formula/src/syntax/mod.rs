//! The syntax tree of a formula.

mod lexer;
mod parser;

use std::fmt;
use std::sync::Arc;

use crate::bind::{Binder, Value};
use crate::list::Item;
use crate::{Binary, Binding, Error, Formula, Number, Scope, Span, Symbol, Unary};

/// A parsed formula, to be bound any number of times.
///
/// ```
/// use imminent_formula::{Binding, Syntax};
///
/// let mean = Syntax::parse("0.5 + i / 10")?;
/// assert!(mean.uses_name("i"));
/// assert_eq!(mean.bind_constant(&mut [("i", Binding::Constant(2.into()))])?.ratio(), Some((7, 10)));
/// # Ok::<(), imminent_formula::Error>(())
/// ```
#[derive(Clone)]
pub struct Syntax {
    text: Arc<str>,
    root: Arc<Node>,
}

/// A node of a syntax tree.
#[derive(Clone, Debug)]
pub struct Node {
    /// The kind of the node, with its children.
    pub kind: NodeKind,
    /// The span of the node, excluding any enclosing parentheses.
    pub span: Span,
}

/// The kinds of [`Node`].
#[derive(Clone, Debug)]
pub enum NodeKind {
    /// A literal.
    Number(Number),
    /// Text in quotes.
    Text(Symbol),
    /// A name with its dots, such as `job.size`.
    Name(Box<str>),
    /// `name[index]`
    Element(Box<str>, Box<Node>),
    /// `list[index]`, where the list is not a name.
    Index(Box<[Node; 2]>),
    /// `[items]`
    List(Vec<Node>),
    /// `name(arguments)`
    Call(Box<str>, Vec<Node>),
    /// `-x` or `!x`
    Unary(Unary, Box<Node>),
    /// A first operand and the operations applied to it from left to right. A long sum therefore adds no depth.
    Chain(Box<Node>, Vec<(Binary, Node)>),
}

impl Syntax {
    /// Parses a formula.
    ///
    /// # Errors
    /// Returns the first syntax error, or an error if `text` exceeds the limit on length or nesting.
    pub fn parse(text: &str) -> Result<Self, Error> {
        Ok(Self { root: Arc::new(parser::parse(text)?), text: text.into() })
    }

    /// Returns the text that spans refer to.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Returns the root node.
    pub fn root(&self) -> &Node {
        &self.root
    }

    /// Returns whether the formula refers to the value or array `name`.
    pub fn uses_name(&self, name: &str) -> bool {
        let mut found = false;
        self.root.for_each_name(&mut |other, _| found |= other == name);
        found
    }

    /// Resolves names in `scope`, folds constants and creates samplers. A constant result does not allocate.
    ///
    /// # Errors
    /// Returns the first unknown name, invalid call or invalid constant, or an error if the tree exceeds a limit.
    pub fn bind(&self, scope: &mut impl Scope) -> Result<Formula, Error> {
        Ok(Formula::new(self.text.clone(), Binder { syntax: self, scope }.bind_root(&self.root)?))
    }

    /// Binds a formula that may also be a list, and returns a constant, a formula or a list that a scope can name.
    ///
    /// # Errors
    /// Fails as [`bind`](Self::bind) does.
    pub fn bind_value(&self, scope: &mut impl Scope) -> Result<Binding, Error> {
        Ok(match (Binder { syntax: self, scope }).bind_item(&self.root)? {
            Item::Constant(number, _) => Binding::Constant(number),
            Item::Tree(tree) => Binding::Formula(Formula::new(self.text.clone(), Value::Tree(tree))),
            Item::List(list) => Binding::List(list),
        })
    }

    /// Binds the formula and returns its constant value.
    ///
    /// # Errors
    /// Fails as [`bind`](Self::bind) does, or if the formula is random or reads a variable.
    pub fn bind_constant(&self, scope: &mut impl Scope) -> Result<Number, Error> {
        Binder { syntax: self, scope }.bind_constant(&self.root)
    }
}

/// Converts a number to a formula, for keys that accept either.
impl From<Number> for Syntax {
    fn from(number: Number) -> Self {
        let text = number.to_string();
        Self {
            root: Arc::new(Node { kind: NodeKind::Number(number), span: 0..text.len() }),
            text: text.into(),
        }
    }
}

impl fmt::Debug for Syntax {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl Node {
    /// Calls `visit` for each reference to a value or an array, in source order.
    pub fn for_each_name<'a>(&'a self, visit: &mut impl FnMut(&'a str, Span)) {
        if let NodeKind::Name(name) | NodeKind::Element(name, _) = &self.kind {
            visit(name, self.span.start..self.span.start + name.len());
        }
        self.children().for_each(|child| child.for_each_name(visit));
    }

    /// Returns the first node in pre-order that satisfies `predicate`.
    pub fn find(&self, predicate: &dyn Fn(&Node) -> bool) -> Option<&Node> {
        if predicate(self) { Some(self) } else { self.children().find_map(|child| child.find(predicate)) }
    }

    /// Returns the direct children, in source order.
    pub fn children(&self) -> impl Iterator<Item = &Node> {
        let (nodes, steps): (&[Node], &[(Binary, Node)]) = match &self.kind {
            NodeKind::Number(_) | NodeKind::Text(_) | NodeKind::Name(_) => (&[], &[]),
            NodeKind::Element(_, inner) | NodeKind::Unary(_, inner) => (std::slice::from_ref(inner), &[]),
            NodeKind::Call(_, nodes) | NodeKind::List(nodes) => (nodes, &[]),
            NodeKind::Index(operands) => (&**operands, &[]),
            NodeKind::Chain(first, steps) => (std::slice::from_ref(first), steps),
        };
        nodes.iter().chain(steps.iter().map(|(_, node)| node))
    }
}
