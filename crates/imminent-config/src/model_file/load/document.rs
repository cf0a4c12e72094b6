//! Converts TOML to format-independent values. No other module depends on TOML.

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::arguments::{
    Diagnostic, Diagnostics, Entry, ParseResult, Span, Table, Value, ValueKind, collect_all,
};

/// The top-level keys whose value may be a date. It is converted to text.
const DATE_KEYS: [&str; 3] = ["start", "until", "warm_up"];

pub fn parse_document(text: &Span, diagnostics: &Diagnostics) -> ParseResult<Table> {
    let (document, mut errors) = DeTable::parse_recoverable(&text.source.text);
    errors.sort_by_key(|error| error.span().map(|span| span.start));
    let mut last_line = None;
    collect_all(errors.iter().map(|error| -> ParseResult<()> {
        // Later errors on a line mostly result from the first, which is repeated so that they are dropped.
        Err(diagnostics.add_with(|| {
            let diagnostic =
                Diagnostic::new(&text.with_range(error.span().unwrap_or_default()), error.message());
            let line = diagnostic.span.as_ref().map(Span::line);
            let kept = last_line.take().filter(|(last, _)| *last == line).unwrap_or((line, diagnostic));
            last_line.insert(kept).1.clone()
        }))
    }))?;
    Converter { text, diagnostics }.convert_table(document.into_inner(), &DATE_KEYS)
}

/// The parser limits nesting, so recursion is safe.
struct Converter<'a> {
    text: &'a Span,
    diagnostics: &'a Diagnostics,
}

impl Converter<'_> {
    fn convert_table(&self, table: DeTable<'_>, date_keys: &[&str]) -> ParseResult<Table> {
        let mut entries = collect_all(table.into_iter().map(|(key, value)| {
            let span = self.text.with_range(key.span());
            let value = match value.get_ref() {
                DeValue::Datetime(date) if date_keys.contains(&&**key.get_ref()) => {
                    Value::text(date.to_string(), self.text.with_range(value.span()))
                }
                _ => self.convert_value(value)?,
            };
            Ok(Entry { span, key: key.into_inner().into(), value })
        }))?;
        entries.sort_by_key(|entry| entry.span.range.start);
        Ok(Table(entries))
    }

    fn convert_value(&self, value: Spanned<DeValue<'_>>) -> ParseResult<Value> {
        let span = self.text.with_range(value.span());
        let reject = |message: String| self.diagnostics.add(Diagnostic::new(&span, message));
        let number =
            |digits: &str| digits.parse().map_err(|error: imminent_formula::Error| reject(error.message));
        let kind = match value.into_inner() {
            DeValue::String(text) => return Ok(Value::text(text, span)),
            DeValue::Integer(integer) => ValueKind::Number(number(&integer.to_string())?),
            DeValue::Float(float) => ValueKind::Number(number(float.as_str())?),
            DeValue::Boolean(flag) => ValueKind::Flag(flag),
            DeValue::Array(items) => {
                ValueKind::List(collect_all(items.into_iter().map(|item| self.convert_value(item)))?)
            }
            DeValue::Table(table) => ValueKind::Table(self.convert_table(table, &[])?),
            DeValue::Datetime(_) => return Err(reject("expected a number of time units, not a date".into())),
        };
        Ok(Value { kind, span })
    }
}
