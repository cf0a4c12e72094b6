//! Cadmium's scenario format.

mod entry;
mod json;
mod load;
mod table_reader;
mod validate;
mod viewer;

use std::sync::Arc;

use imminent_config::arguments::{
    ArgumentContext, Diagnostic, ParseResult, Span, Table, Value, ValueKind, collect_all,
};

use crate::layout::{Grid, Layout, Placement};
pub use entry::Entry;
pub(crate) use json::collect_leaves;
use table_reader::{TableReader, read_integer};
pub(crate) use viewer::read_colorings;

pub(crate) struct Scenario {
    pub layout: Arc<Layout>,
    /// The entry of each kind of the layout.
    pub entries: Vec<Entry>,
    pub default: Value,
    pub viewer: Option<Value>,
}

/// The three top-level sections of a scenario, before they are interpreted.
pub(crate) struct Sections {
    pub span: Span,
    pub scenario: Option<Value>,
    pub cells: Option<Value>,
    pub viewer: Option<Value>,
}

impl Scenario {
    pub fn parse(text: &Span, context: ArgumentContext<'_>) -> ParseResult<Scenario> {
        let document = json::parse(text, context.diagnostics)?;
        validate::validate_file(&document, context.diagnostics)?;
        let (span, mut all) = into_table("scenario", document, context)?;
        let [scenario, cells, viewer] = ["scenario", "cells", "viewer"].map(|key| all.remove(key));
        let span = span.with_range(span.range.start..span.range.start + 1);
        Scenario::read(Sections { span, scenario, cells, viewer }, context)
    }

    pub fn read(
        Sections { span, scenario, cells, viewer }: Sections,
        context: ArgumentContext<'_>,
    ) -> ParseResult<Scenario> {
        let grid =
            scenario.map(|scenario| read_grid(TableReader::new("scenario", &scenario, context)?)).transpose();
        let mut cells = cells.map_or(Ok(Table::default()), |all| Ok(into_table("cells", all, context)?.1))?;
        let default = cells.remove("default").map(|default| json::merge(None, default));
        let default =
            default.unwrap_or(Value { kind: ValueKind::Table(Table::default()), span: span.clone() });

        let first = Entry::read("default".into(), default.span.clone(), default.clone(), context)?;
        let others = cells.0.into_iter().map(|named| {
            Entry::read(named.key, named.span, json::merge(Some(&default), named.value), context)
        });
        let (mut entries, placements): (Vec<Entry>, Vec<Placement>) =
            [first].into_iter().chain(collect_all(others)?).unzip();

        // Cadmium's viewer needs a shape, so some graphs have one.
        let (grid, is_graph) = (grid?, entries.iter().any(Entry::has_named_neighbors));
        let layout = match grid {
            Some(grid) if !is_graph => Layout::from_grid(grid, &placements, &|kind, location, message| {
                entries[kind].locate_error(location, message)
            }),
            _ if entries.len() == 1 => {
                let diagnostic = Diagnostic::new(&span, "the space has no cells");
                let help =
                    "give `scenario.shape` for a grid, or an entry in `cells` for each cell of a graph";
                return Err(context.diagnostics.add(diagnostic.with_help(help)));
            }
            display_grid => {
                entries.remove(0);
                let locate = |kind: usize, location, message| entries[kind].locate_error(location, message);
                Layout::from_graph(display_grid, &placements[1..], &locate)
            }
        };
        let layout = layout.map_err(|errors| {
            let reported = errors.into_iter().map(|error| context.diagnostics.add(error));
            reported.reduce(|first, _| first).expect("an invalid layout has a diagnostic")
        })?;
        Ok(Scenario { layout: Arc::new(layout), entries, default, viewer })
    }
}

fn into_table(name: &str, value: Value, context: ArgumentContext<'_>) -> ParseResult<(Span, Table)> {
    TableReader::new(name, &value, context)?;
    let ValueKind::Table(table) = value.kind else { unreachable!("only a table has keys") };
    Ok((value.span, table))
}

fn read_grid(keys: TableReader<'_>) -> ParseResult<Grid> {
    let shape = keys.required("shape")?;
    let is_wrapped = keys.read_or("wrapped", false, |flag| flag.flag());
    let grid = Grid::new(collect_all(shape.list()?.map(|side| side.count(1)))?)
        .map_err(|message| shape.reject(message))?;
    let grid = keys.read_or("origin", grid.clone(), |origin| {
        grid.with_origin(collect_all(origin.list()?.map(read_integer))?)
            .map_err(|message| origin.reject(message))
    })?;
    Ok(grid.wrapped(is_wrapped?))
}
