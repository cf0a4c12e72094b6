//! Reads a scenario's `viewer`.

use imminent_config::arguments::{
    Argument, ArgumentContext, Diagnostic, ParseResult, Value, ValueKind, collect_all,
};

use super::table_reader::TableReader;
use crate::cell::Coloring;

/// Returns the valid entries of `viewer`, and reports the errors of the others to `context`.
pub(crate) fn read_colorings(
    viewer: Option<&Value>,
    fields: &[String],
    context: ArgumentContext<'_>,
) -> Vec<Coloring> {
    let entries =
        viewer.and_then(|viewer| context.argument("viewer", viewer).list().ok()).into_iter().flatten();
    let tables = entries.filter_map(|entry| TableReader::new("viewer", entry.value().ok()?, context).ok());
    tables.filter_map(|keys| read_coloring(keys, fields).ok()).collect()
}

fn read_coloring(keys: TableReader<'_>, fields: &[String]) -> ParseResult<Coloring> {
    let field = keys.read_or("field", 0, |field| read_field_index(field, fields, keys.context));
    let breaks = keys.required("breaks").and_then(|all| collect_all(all.list()?.map(Argument::number)));
    let colors = keys.required("colors").and_then(|all| collect_all(all.list()?.map(read_color)));
    Ok(Coloring { field: field?, breaks: breaks?, colors: colors? })
}

/// Returns the index of a field that is given by name or by index.
fn read_field_index(field: Argument, fields: &[String], context: ArgumentContext) -> ParseResult<usize> {
    let value = field.value()?;
    let name =
        if let ValueKind::Number(number) = value.kind { number.to_string() } else { field.text()?.into() };
    let found = fields.iter().position(|other| *other == name).or(name.parse().ok());
    found.filter(|&index| index < fields.len()).ok_or_else(|| {
        let diagnostic = Diagnostic::new(&value.span, format!("the cells have no field `{name}`"));
        context.diagnostics.add(diagnostic.suggest(&name, fields.iter().map(String::as_str)))
    })
}

fn read_color(color: Argument<'_>) -> ParseResult<[u8; 3]> {
    let [red, green, blue] =
        color.tuple(["red", "green", "blue"])?.map(|part| part.number().map(|level| level as u8));
    Ok([red?, green?, blue?])
}
