//! Builds the syntax tree by precedence climbing.

use super::lexer::{Token, next_token};
use crate::{Binary, Error, MAX_LENGTH, MAX_NESTING, Node, NodeKind, Span, Unary};

/// Operator precedence, from lowest to highest.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Precedence {
    Any,
    Or,
    And,
    Comparison,
    Sum,
    Product,
    Power,
}

impl Precedence {
    fn of(op: Binary) -> Self {
        match op {
            Binary::Or => Self::Or,
            Binary::And => Self::And,
            Binary::Add | Binary::Subtract => Self::Sum,
            Binary::Multiply | Binary::Divide | Binary::Remainder => Self::Product,
            Binary::Power => Self::Power,
            _ => Self::Comparison,
        }
    }
}

pub(crate) fn parse(text: &str) -> Result<Node, Error> {
    if text.len() > MAX_LENGTH {
        let message = format!("the formula is longer than the limit of {MAX_LENGTH} bytes");
        return Err(Error::new(&(0..text.ceil_char_boundary(1)), message));
    }
    let (token, span) = next_token(text, 0)?;
    if token == Token::End {
        return Err(Error::new(&(0..text.len()), "the formula is empty"));
    }
    let mut parser = Parser { text, token, span, consumed: 0, nesting: 0 };
    let root = parser.parse_expression(Precedence::Any)?;
    if parser.token == Token::End { Ok(root) } else { Err(parser.create_expected_error("an operator")) }
}

fn measure_depth(node: &Node) -> usize {
    1 + node.children().map(measure_depth).max().unwrap_or(0)
}

struct Parser<'a> {
    text: &'a str,
    token: Token,
    span: Span,
    /// The byte offset of the end of the previous token.
    consumed: usize,
    nesting: usize,
}

impl Parser<'_> {
    fn advance(&mut self) -> Result<(), Error> {
        self.consumed = self.span.end;
        (self.token, self.span) = next_token(self.text, self.consumed)?;
        Ok(())
    }

    fn create_expected_error(&self, expected: &str) -> Error {
        let error = |found| Error::new(&self.span, format!("expected {expected}, found {found}"));
        match &self.text[self.span.clone()] {
            "" => error("the end of the formula"),
            "and" => error("`and`").with_help("write `&&`"),
            "or" => error("`or`").with_help("write `||`"),
            found => error(&format!("`{found}`")),
        }
    }

    fn create_nesting_error(&self) -> Error {
        Error::new(&self.span, format!("the formula is nested deeper than the limit of {MAX_NESTING} levels"))
    }

    /// Parses operators of higher precedence than `outer`. All recursion passes through here, so it limits nesting.
    fn parse_expression(&mut self, outer: Precedence) -> Result<Node, Error> {
        if self.nesting > MAX_NESTING {
            return Err(self.create_nesting_error());
        }
        self.nesting += 1;
        let start = self.span.start;
        let first = self.parse_operand()?;
        let mut steps = Vec::new();
        while let Token::Operator(op) = self.token
            && Precedence::of(op) > outer
        {
            self.reject_chained_comparison(steps.last().map(|&(previous, _)| previous), op)?;
            self.advance()?;
            // Exponentiation is right-associative.
            let inner = if op == Binary::Power { Precedence::Product } else { Precedence::of(op) };
            steps.push((op, self.parse_expression(inner)?));
        }
        self.nesting -= 1;
        Ok(if steps.is_empty() {
            first
        } else {
            self.create_node(start, NodeKind::Chain(Box::new(first), steps))
        })
    }

    fn reject_chained_comparison(&self, previous: Option<Binary>, op: Binary) -> Result<(), Error> {
        let compares = |op| Precedence::of(op) == Precedence::Comparison;
        if compares(op) && previous.is_some_and(compares) {
            let error = Error::new(&self.span, "comparisons cannot be chained");
            return Err(error.with_help("write `a < b && b < c`"));
        }
        Ok(())
    }

    fn create_node(&self, start: usize, kind: NodeKind) -> Node {
        Node { kind, span: start..self.consumed }
    }

    fn parse_operand(&mut self) -> Result<Node, Error> {
        let start = self.span.start;
        let kind = match self.token {
            Token::Number(number) => self.advance().map(|()| NodeKind::Number(number)),
            Token::Text(symbol) => self.advance().map(|()| NodeKind::Text(symbol)),
            Token::Name => self.parse_name(),
            Token::Punctuation('[') => self.parse_items(']').map(NodeKind::List),
            Token::Punctuation('(') => return self.parse_enclosed(')'),
            Token::Operator(Binary::Add) => return self.parse_prefixed(),
            Token::Operator(Binary::Subtract) => self.parse_unary(Unary::Negate),
            Token::Punctuation('!') => self.parse_unary(Unary::Not),
            _ => Err(self.create_expected_error("a number, a name or `(`")),
        }?;
        self.parse_indices(self.create_node(start, kind))
    }

    /// Parses the indices that follow a list or an element. Each counts as a level of nesting.
    fn parse_indices(&mut self, mut node: Node) -> Result<Node, Error> {
        let is_indexable = matches!(node.kind, NodeKind::List(_) | NodeKind::Element(..));
        let mut depth =
            if is_indexable && self.token == Token::Punctuation('[') { measure_depth(&node) } else { 0 };
        while is_indexable && self.token == Token::Punctuation('[') {
            let (start, index) = (node.span.start, self.parse_enclosed(']')?);
            depth = 1 + depth.max(measure_depth(&index));
            if self.nesting + depth > MAX_NESTING {
                return Err(self.create_nesting_error());
            }
            node = self.create_node(start, NodeKind::Index(Box::new([node, index])));
        }
        Ok(node)
    }

    fn parse_unary(&mut self, op: Unary) -> Result<NodeKind, Error> {
        Ok(NodeKind::Unary(op, Box::new(self.parse_prefixed()?)))
    }

    /// Parses the operand of a prefix operator. Only `^` has higher precedence, so `-2^2` is −4.
    fn parse_prefixed(&mut self) -> Result<Node, Error> {
        self.advance()?;
        self.parse_expression(Precedence::Product)
    }

    fn parse_name(&mut self) -> Result<NodeKind, Error> {
        let name = self.text[self.span.clone()].into();
        self.advance()?;
        Ok(match self.token {
            Token::Punctuation('(') => NodeKind::Call(name, self.parse_items(')')?),
            Token::Punctuation('[') => NodeKind::Element(name, Box::new(self.parse_enclosed(']')?)),
            _ => NodeKind::Name(name),
        })
    }

    fn parse_enclosed(&mut self, closer: char) -> Result<Node, Error> {
        let opener = self.span.clone();
        self.advance()?;
        let inner = self.parse_expression(Precedence::Any)?;
        self.consume_closer(&opener, closer).map(|()| inner)
    }

    fn parse_items(&mut self, closer: char) -> Result<Vec<Node>, Error> {
        let opener = self.span.clone();
        let mut arguments = Vec::new();
        self.advance()?;
        while self.token != Token::Punctuation(closer) && self.token != Token::End {
            arguments.push(self.parse_expression(Precedence::Any)?);
            if self.token != Token::Punctuation(',') {
                break;
            }
            self.advance()?;
        }
        self.consume_closer(&opener, closer).map(|()| arguments)
    }

    fn consume_closer(&mut self, opener: &Span, closer: char) -> Result<(), Error> {
        match self.token {
            Token::Punctuation(mark) if mark == closer => self.advance(),
            Token::End => {
                Err(Error::new(opener, format!("this `{}` is never closed", &self.text[opener.clone()]))
                    .with_help(format!("add `{closer}`")))
            }
            _ => Err(self.create_expected_error(&format!("an operator or `{closer}`"))),
        }
    }
}
