//! The states of a cell space as a table.

use imminent::Simulation;
use imminent::cells::SpaceView;
use pyo3::exceptions::PyKeyError;
use pyo3::prelude::*;

use crate::error::add_suggestion;
use crate::table::{Cell, Columns};

/// Returns a row for each cell of the space at `path`, or of the first space: its name, coordinates and last sent state.
pub fn read_cell_states(simulation: &Simulation, path: Option<&str>) -> PyResult<Columns> {
    let spaces = SpaceView::all(simulation);
    let Some(space) = spaces.iter().find(|space| path.is_none_or(|path| path == space.path())) else {
        let paths = Vec::from_iter(spaces.iter().map(SpaceView::path));
        return Err(PyKeyError::new_err(path.map_or("the model has no cell space".into(), |path| {
            add_suggestion(format!("there is no cell space `{path}`"), path, &paths)
        })));
    };
    let dimension_count = space.grid().map_or(0, |grid| grid.shape().len());
    let get_axis_name = |axis| ["x", "y", "z"].get(axis).map_or(format!("x{axis}"), ToString::to_string);
    let mut names =
        Vec::from_iter(["cell".into()].into_iter().chain((0..dimension_count).map(get_axis_name)));
    for field in space.fields() {
        names.push(if names.contains(field) { format!("state.{field}") } else { field.clone() });
    }
    let examples = [Cell::Text("")]
        .into_iter()
        .chain(vec![Cell::Integer(0); dimension_count])
        .chain(std::iter::repeat(Cell::Null));
    let (table, mut values) =
        (Columns::with_schema(names.iter().map(String::as_str).zip(examples)), Vec::new());
    for (index, component) in
        space.component_indices().filter_map(|index| simulation.component(index)).enumerate()
    {
        values.clear();
        space.push_sent(component, &mut values);
        let (name, mut coordinates) =
            (space.position(index).to_string(), space.position(index).coordinates().to_vec());
        coordinates.resize(dimension_count, 0);
        let cells = coordinates.into_iter().map(Cell::Integer).chain(values.iter().copied().map(Cell::Float));
        table.push_row(&Vec::from_iter([Cell::Text(&name)].into_iter().chain(cells)));
    }
    Ok(table)
}
