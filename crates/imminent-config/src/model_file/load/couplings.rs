//! Parses the table of couplings, and resolves the component of each endpoint.

use std::collections::HashMap;
use std::ops::Range;

use crate::arguments::{ArgumentContext, Diagnostic, Entry, ParseResult, Table, Value, ValueKind};
use crate::model_file::definition::{Component, Coupling, Endpoint};

pub fn parse_couplings(table: &Table, components: &[Component], context: ArgumentContext) -> Vec<Coupling> {
    let by_name = components.iter().map(|component| component.name.as_str()).zip(0..).collect();
    let mut parser = CouplingParser { components, by_name, context, couplings: Vec::new() };
    for entry in &table.0 {
        match &entry.value.kind {
            ValueKind::Table(ports) if parser.is_component(entry, ports) => {
                ports.0.iter().for_each(|it| parser.parse_source(&join_dotted_key(entry, it), &it.value));
            }
            _ => parser.parse_source(&Value::text(&entry.key, entry.span.clone()), &entry.value),
        }
    }
    parser.couplings
}

/// Joins an unquoted key such as `cpu.output`, which TOML parses as nested tables.
fn join_dotted_key(component: &Entry, port: &Entry) -> Value {
    let (text, end) = (format!("{}.{}", component.key, port.key), port.span.range.end);
    let is_verbatim = port.span.source.text[..end].ends_with(&text);
    let span = if is_verbatim { port.span.with_range(end - text.len()..end) } else { port.span.clone() };
    Value::text(text, span)
}

struct CouplingParser<'a> {
    components: &'a [Component],
    by_name: HashMap<&'a str, usize>,
    context: ArgumentContext<'a>,
    couplings: Vec<Coupling>,
}

/// The byte ranges of `name` or `name[index]` in the text of an endpoint.
struct Segment {
    name: Range<usize>,
    index: Option<Range<usize>>,
}

impl CouplingParser<'_> {
    /// Distinguishes `cpu.output = …` from `input = { to = … }`.
    fn is_component(&self, entry: &Entry, inner: &Table) -> bool {
        let is_target = inner.get("to").is_some() || inner.get("delay").is_some();
        !entry.key.contains('.') && (!is_target || self.by_name.contains_key(entry.key.as_str()))
    }

    fn parse_source(&mut self, key: &Value, targets: &Value) {
        let from = self.parse_endpoint(key, true);
        self.parse_targets(&from, targets, None);
    }

    fn parse_targets(&mut self, from: &ParseResult<Endpoint>, targets: &Value, delay: Option<&Value>) {
        match &targets.kind {
            ValueKind::List(items) => items.iter().for_each(|item| self.parse_targets(from, item, delay)),
            ValueKind::Table(table) if delay.is_none() => {
                for Entry { key, span, .. } in table.0.iter().filter(|it| it.key != "to" && it.key != "delay")
                {
                    let diagnostic = Diagnostic::new(span, format!("unknown key `{key}`"));
                    self.context.diagnostics.add(diagnostic.suggest(key, ["to", "delay"]));
                }
                let Some(to) = table.get("to") else {
                    self.context.diagnostics.add(Diagnostic::new(&targets.span, "this target needs `to`"));
                    return;
                };
                self.parse_targets(from, to, table.get("delay"));
            }
            _ => {
                if let (Ok(from), Ok(to)) = (from, self.parse_endpoint(targets, false)) {
                    self.couplings.push(Coupling { from: from.clone(), to, delay: delay.cloned() });
                }
            }
        }
    }

    fn parse_endpoint(&self, value: &Value, is_source: bool) -> ParseResult<Endpoint> {
        let text = self.context.argument("target", value).text()?;
        let (owner, port) = split_endpoint(text).ok_or_else(|| {
            let diagnostic = Diagnostic::new(&value.span, format!("`{text}` is not the name of a port"))
                .with_help("write `component.port`, `array[i].port`, or the model's own `port`");
            self.context.diagnostics.add(diagnostic)
        })?;
        let formula = |range: Range<usize>| Value::text(&text[range.clone()], value.get_subspan(range));
        Ok(Endpoint {
            text: text.into(),
            span: value.get_subspan(0..text.len()),
            is_source,
            component: owner.as_ref().map(|owner| self.find_component(value, text, owner)).transpose()?,
            index: owner.and_then(|owner| owner.index).map(formula),
            port: text[port.name.clone()].into(),
            port_span: value.get_subspan(port.name),
            element: port.index.map(formula),
        })
    }

    fn find_component(&self, value: &Value, text: &str, segment: &Segment) -> ParseResult<usize> {
        let name = &text[segment.name.clone()];
        let error = |message: String| Diagnostic::new(&value.get_subspan(segment.name.clone()), message);
        let found = self.by_name.get(name).map(|&found| (found, self.components[found].count.is_some()));
        match found {
            Some((found, is_array)) if is_array == segment.index.is_some() => Ok(found),
            _ => Err(self.context.diagnostics.add_with(|| match found {
                None => error(format!("there is no component `{name}`"))
                    .suggest(name, self.components.iter().map(|component| component.name.as_str())),
                Some((_, true)) => error(format!("`{name}` is an array"))
                    .with_help(format!("write `{name}[0]`, or `{name}[i]` for each")),
                Some(_) => error(format!("`{name}` is not an array")).with_help("an array has a `count`"),
            })),
        }
    }
}

/// Splits an endpoint into its optional component and its port.
fn split_endpoint(text: &str) -> Option<(Option<Segment>, Segment)> {
    let (first, end) = parse_segment(text, 0)?;
    if end == text.len() {
        return Some((None, first));
    }
    let (port, end) = text[end..].starts_with('.').then(|| parse_segment(text, end + 1))??;
    (end == text.len()).then_some((Some(first), port))
}

/// Returns the segment at the byte offset `start`, and the offset of its end.
fn parse_segment(text: &str, start: usize) -> Option<(Segment, usize)> {
    let end = text[start..].find(['.', '[']).map_or(text.len(), |length| start + length);
    let index = if text[end..].starts_with('[') { Some(end + 1..end + text[end..].find(']')?) } else { None };
    let after = index.as_ref().map_or(end, |index| index.end + 1);
    (end > start).then_some((Segment { name: start..end, index }, after))
}
