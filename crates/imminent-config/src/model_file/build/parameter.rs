//! Evaluates the value of a parameter: a number, a formula, a list, or a table in a file.

use imminent_formula::{Binding, List};

use crate::arguments::{Argument, ArgumentContext, ParseResult, ValueKind, collect_all};
use crate::input::read_lookup_table;
use crate::model_file::definition::Library;

/// The parser limits nesting, so recursion is safe.
pub fn bind_parameter(
    argument: Argument<'_>,
    context: ArgumentContext<'_>,
    library: &Library,
) -> ParseResult<Binding> {
    match argument.value()?.kind {
        ValueKind::List(_) => {
            let items = collect_all(argument.list()?.map(|item| bind_parameter(item, context, library)))?;
            List::new(items).map(Binding::List).map_err(|reason| argument.reject(reason))
        }
        ValueKind::Table(_) => read_table(argument, library).map(Binding::List),
        _ => argument.with_syntax(|syntax| syntax.bind_value(&mut { context })),
    }
}

fn read_table(argument: Argument<'_>, library: &Library) -> ParseResult<List> {
    let find = |key| argument.table().ok()?.find(|entry| entry.name() == key);
    let (file, column) = (find("file"), find("column"));
    let has_other_keys = argument.table()?.len() > 1 + usize::from(column.is_some());
    let Some(file) = file.filter(|_| !has_other_keys) else {
        return Err(
            argument.reject("a look-up table is written `{ file = \"…\" }`, with an optional `column`")
        );
    };
    let (path, column) = (file.path()?, column.map(Argument::text).transpose()?);
    let mut tables = library.tables.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
    let table = tables
        .entry((path, column.map(String::from)))
        .or_insert_with_key(|(path, _)| read_lookup_table(path, column, &library.models[0].time_base));
    table.clone().map_err(|error| file.reject(error))
}
