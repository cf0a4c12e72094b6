//! Orders the rows of a CSV file so that readers infer the right type for each column from the first rows.

use imminent_analysis::trace::INFERENCE_ROW_COUNT;

/// The column type that a reader infers from a cell. Later variants are more general.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum CellKind {
    #[default]
    Empty,
    /// DuckDB parses `inf` as a date.
    NonFinite,
    Number,
    Text,
    /// DuckDB detects quoting only if it samples a quoted cell, and likewise escaped quotes.
    Quoted,
    Escaped,
}

fn classify_cell(cell: &str) -> CellKind {
    match cell.parse::<f64>() {
        _ if cell.is_empty() => CellKind::Empty,
        Ok(number) if number.is_finite() => CellKind::Number,
        Ok(_) => CellKind::NonFinite,
        Err(_) if cell.contains('"') => CellKind::Escaped,
        Err(_) if cell.contains([',', '\n', '\r']) => CellKind::Quoted,
        Err(_) => CellKind::Text,
    }
}

/// Returns the row indices in ascending order, unless the first rows would then misrepresent a column. In that case
/// a representative row for each column comes first.
pub fn order_rows(row_count: usize, get_cells: impl Fn(usize) -> Vec<String>) -> impl Iterator<Item = usize> {
    // For each column, its most general kind, and the last row that has it. One late row tends to serve many columns.
    let (mut representatives, mut is_misrepresented) = (Vec::<(CellKind, usize)>::new(), false);
    for row in (0..row_count).filter(|_| row_count > INFERENCE_ROW_COUNT) {
        let cells = get_cells(row);
        representatives.resize(cells.len(), Default::default());
        let kinds = cells.iter().map(|cell| classify_cell(cell));
        for (representative, kind) in representatives.iter_mut().zip(kinds) {
            is_misrepresented |= row >= INFERENCE_ROW_COUNT && kind > representative.0;
            *representative = (*representative).max((kind, row));
        }
    }
    let mut leading_rows =
        Vec::from_iter(representatives.iter().filter(|_| is_misrepresented).map(|&(_, row)| row));
    leading_rows.sort_unstable();
    leading_rows.dedup();
    let excluded_rows = leading_rows.clone();
    let other_rows = (0..row_count).filter(move |row| excluded_rows.binary_search(row).is_err());
    leading_rows.into_iter().chain(other_rows)
}
