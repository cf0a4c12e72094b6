//! Parses JSON into values with source locations, and applies merge patches to them.

use imminent_config::arguments::{
    Diagnostic, Diagnostics, Entry, ParseResult, Span, Table, Value, ValueKind, collect_all,
};
use indexmap::IndexMap;
use jsonc_parser::ast;
use jsonc_parser::common::{Range, Ranged};

pub(super) fn parse(text: &Span, diagnostics: &Diagnostics) -> ParseResult<Value> {
    let options = jsonc_parser::ParseOptions { allow_missing_commas: false, ..Default::default() };
    match jsonc_parser::parse_to_ast(&text.source.text, &Default::default(), &options).map(|all| all.value) {
        Ok(Some(value)) => convert(value, text, diagnostics),
        Ok(None) => Err(diagnostics.add(Diagnostic::new(text, "the scenario is empty"))),
        Err(error) => {
            let message = format!("invalid JSON: {}", error.kind());
            Err(diagnostics.add(Diagnostic::new(&get_span(text, error.range()), message)))
        }
    }
}

fn get_span(text: &Span, range: Range) -> Span {
    text.with_range(range.start..range.end)
}

/// The parser limits nesting, so recursion is safe.
fn convert(value: ast::Value<'_>, text: &Span, diagnostics: &Diagnostics) -> ParseResult<Value> {
    let span = get_span(text, value.range());
    let kind = match value {
        ast::Value::StringLit(string) => return Ok(Value::text(string.value, span)),
        ast::Value::NumberLit(number) => {
            let reject =
                |error: imminent_formula::Error| diagnostics.add(Diagnostic::new(&span, error.message));
            ValueKind::Number(number.value.parse().map_err(reject)?)
        }
        ast::Value::BooleanLit(flag) => ValueKind::Flag(flag.value),
        ast::Value::NullKeyword(_) => ValueKind::List(Vec::new()),
        ast::Value::Array(array) => ValueKind::List(collect_all(
            array.elements.into_iter().map(|item| convert(item, text, diagnostics)),
        )?),
        ast::Value::Object(object) => {
            // Repeated keys are kept, so that validation can report them.
            let entries = object.properties.into_iter().map(|ast::ObjectProp { name, value, .. }| {
                let (span, value) = (get_span(text, name.range()), convert(value, text, diagnostics)?);
                Ok(Entry { span, key: name.into_string(), value })
            });
            ValueKind::Table(Table(collect_all(entries)?))
        }
    };
    Ok(Value { kind, span })
}

/// `ValueKind` has no null, so `null` is represented as an empty list with the source text `null`.
fn is_null(Value { kind, span }: &Value) -> bool {
    matches!(kind, ValueKind::List(_)) && span.source.text.get(span.range.clone()) == Some("null")
}

/// Applies a merge patch (RFC 7396): tables merge key by key, `null` removes a key, and any other value replaces.
pub(super) fn merge(base: Option<&Value>, patch: Value) -> Value {
    let ValueKind::Table(changes) = patch.kind else { return patch };
    let mut merged = IndexMap::new();
    if let Some(Value { kind: ValueKind::Table(table), .. }) = base {
        merged.extend(table.0.iter().map(|entry| (entry.key.clone(), entry.clone())));
    }
    for change in changes.0 {
        if is_null(&change.value) {
            merged.shift_remove(&change.key);
        } else {
            let value = merge(merged.get(&change.key).map(|entry| &entry.value), change.value);
            merged.insert(change.key.clone(), Entry { value, ..change });
        }
    }
    Value { kind: ValueKind::Table(Table(merged.into_values().collect())), span: patch.span }
}

/// Returns the scalars in `value`, with names such as `wind.x` and `ages[2]`.
pub(crate) fn collect_leaves(value: Option<&Value>) -> Vec<(String, &Value)> {
    fn descend<'a>(name: String, value: &'a Value, collect_leaves: &mut Vec<(String, &'a Value)>) {
        match &value.kind {
            ValueKind::Table(table) => {
                let dot = if name.is_empty() { "" } else { "." };
                for entry in &table.0 {
                    descend(format!("{name}{dot}{}", entry.key), &entry.value, collect_leaves);
                }
            }
            ValueKind::List(items) => {
                let name = if name.is_empty() { "state" } else { &name };
                for (index, item) in items.iter().enumerate() {
                    descend(format!("{name}[{index}]"), item, collect_leaves);
                }
            }
            _ => collect_leaves.push((if name.is_empty() { "state".into() } else { name }, value)),
        }
    }
    let mut all = Vec::new();
    value.into_iter().for_each(|value| descend(String::new(), value, &mut all));
    all
}
