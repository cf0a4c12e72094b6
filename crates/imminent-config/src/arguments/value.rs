//! The untyped values of a parsed file, with their spans.

use std::ops::Range;
use std::sync::OnceLock;

use imminent_formula::{Number, Syntax};

use super::{Diagnostic, Span};

/// A parsed value and its source location.
#[derive(Clone, Debug)]
pub struct Value {
    /// The content of the value.
    pub kind: ValueKind,
    /// The span of the value, including any quotes or brackets.
    pub span: Span,
}

/// The kinds of [`Value`].
#[derive(Clone, Debug)]
pub enum ValueKind {
    /// A number, kept exact where possible.
    Number(Number),
    /// A boolean.
    Flag(bool),
    /// A string, which may be a keyword, a path or a formula.
    Text(Box<Text>),
    /// An ordered list of values.
    List(Vec<Value>),
    /// A table of named values.
    Table(Table),
}

/// Named values, in source order.
#[derive(Clone, Debug, Default)]
pub struct Table(pub Vec<Entry>);

/// One named value of a [`Table`].
#[derive(Clone, Debug)]
pub struct Entry {
    /// The key of the entry.
    pub key: String,
    /// The span of the key.
    pub span: Span,
    /// The value of the entry.
    pub value: Value,
}

impl Table {
    /// Returns the value for `key`, if there is one.
    #[inline]
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.0.iter().find(|entry| entry.key == key).map(|entry| &entry.value)
    }

    /// Removes and returns the value for `key`, if there is one.
    pub fn remove(&mut self, key: &str) -> Option<Value> {
        Some(self.0.remove(self.0.iter().position(|entry| entry.key == key)?).value)
    }
}

/// A string that caches its syntax tree, so that it is parsed as a formula at most once.
#[derive(Clone, Debug)]
pub struct Text {
    text: String,
    syntax: OnceLock<Result<Syntax, Box<imminent_formula::Error>>>,
}

impl Text {
    /// Returns the string, without quotes or escapes.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Returns the string parsed as a formula.
    ///
    /// # Errors
    /// Returns the first syntax error.
    #[inline]
    pub fn syntax(&self) -> Result<&Syntax, &imminent_formula::Error> {
        let parsed = self.syntax.get_or_init(|| Syntax::parse(&self.text).map_err(Box::new));
        parsed.as_ref().map_err(Box::as_ref)
    }
}

impl Value {
    /// Creates a string value that is located at `span`.
    pub fn text(text: impl Into<String>, span: Span) -> Value {
        Value { kind: ValueKind::Text(Box::new(Text { text: text.into(), syntax: OnceLock::new() })), span }
    }

    /// Creates a string value that comes from no file. Diagnostics show `label` instead of a path.
    pub fn with_label(label: &str, text: &str) -> Value {
        Value::text(text, Span::from_text(label, text))
    }

    /// Returns a string without its quotes, and any other value as it is written.
    pub fn get_source_text(&self) -> &str {
        match &self.kind {
            ValueKind::Text(text) => text.as_str(),
            _ => self.span.source.text.get(self.span.range.clone()).unwrap_or_default(),
        }
    }

    /// Returns the span of the byte range `range` of a string. For other kinds of value, and for a string with escapes,
    /// it returns the span of the whole value.
    pub fn get_subspan(&self, range: Range<usize>) -> Span {
        let ValueKind::Text(text) = &self.kind else { return self.span.clone() };
        let source_text = self.span.source.text.get(self.span.range.clone()).unwrap_or_default();
        let Some(offset) = source_text.find(text.as_str()) else { return self.span.clone() };
        let start = self.span.range.start + offset;
        self.span.with_range(start + range.start..start + range.end)
    }

    /// Converts an error in this value's formula to a diagnostic with its location in the file.
    pub fn locate_error(&self, error: &imminent_formula::Error) -> Diagnostic {
        let diagnostic = Diagnostic::new(&self.get_subspan(error.span.clone()), &error.message);
        Diagnostic { help: error.help.clone(), ..diagnostic }
    }

    /// Returns the description of this kind of value for error messages, such as "a list".
    pub fn describe_kind(&self) -> &'static str {
        match self.kind {
            ValueKind::Number(_) => "a number",
            ValueKind::Flag(_) => "true or false",
            ValueKind::Text(_) => "text",
            ValueKind::List(_) => "a list",
            ValueKind::Table(_) => "a table",
        }
    }
}
