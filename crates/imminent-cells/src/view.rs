//! Inspects the cell spaces of a simulation, whatever their rule types.

use std::ops::Range;
use std::sync::Arc;

use imminent::Simulation;
use imminent::observe::Component;

use crate::cell::{CellStateBuffer, Coloring, DisplayMetadata};
use crate::layout::{CellPosition, Grid, Layout};

/// A view of one cell space. It borrows nothing, so it can be kept while the simulation runs.
///
/// ```
/// # use imminent_cells::{Cell, CellKind, CellSpace, Grid, Rule, SpaceView};
/// # use imminent_core::prelude::*;
/// # struct Still;
/// # impl Rule for Still {
/// #     type State = u8;
/// #     fn next(&self, cell: &mut Cell<u8>) -> u8 { *cell.state }
/// # }
/// # let simulation = Simulation::new(CellSpace::grid(Grid::new([3, 2])?, CellKind::new(Still, 7), [])?)?;
/// let space = &SpaceView::all(&simulation)[0];
/// assert_eq!(space.grid().unwrap().shape(), [3, 2]);
/// assert_eq!(space.fields(), ["state"]);
///
/// let mut values = Vec::new();
/// simulation.components().for_each(|cell| space.push_state(cell, &mut values));
/// assert_eq!(values, [7.0; 6]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct SpaceView {
    path: String,
    first_index: usize,
    layout: Arc<Layout>,
    metadata: Arc<DisplayMetadata>,
}

impl SpaceView {
    /// Returns a view of every space, in order of component index.
    pub fn all(simulation: &Simulation) -> Vec<SpaceView> {
        let (mut spaces, mut index) = (Vec::new(), 0);
        while let Some(component) = simulation.component(index) {
            let space = SpaceView::of(component);
            index = space.as_ref().map_or(index + 1, |space| space.component_indices().end);
            spaces.extend(space);
        }
        spaces
    }

    /// Returns the space that contains `component`, or `None` if that is not a cell in this process.
    pub fn of(component: Component<'_>) -> Option<SpaceView> {
        let (buffer, cell) = component.neighborhood_buffer::<CellStateBuffer>()?;
        Some(SpaceView {
            path: component.path().rsplit_once('.').map_or("", |(space, _)| space).into(),
            first_index: component.index() - cell,
            layout: buffer.layout.clone(),
            metadata: buffer.metadata.clone(),
        })
    }

    /// Returns whether `component` is a cell that runs in another process, which no view can inspect.
    pub fn is_remote_cell(component: Component<'_>) -> bool {
        component.neighborhood_buffer::<CellStateBuffer>().is_none()
            && matches!(component.type_name().split_once('<'), Some(("InteriorCell" | "PortedCell", _)))
    }

    /// Returns the path of the space, which is empty if it is the top model.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// Returns the [component indices](Component::index) of the cells, in order of cell index.
    pub fn component_indices(&self) -> Range<usize> {
        self.first_index..self.first_index + self.layout.count
    }

    /// Returns the grid. A graph has none, unless its cells are named after the coordinates of a grid.
    pub fn grid(&self) -> Option<&Grid> {
        self.layout.grid.as_ref()
    }

    /// Returns the position of the cell with the index `cell`.
    pub fn position(&self, cell: usize) -> CellPosition<'_> {
        CellPosition { layout: &self.layout, index: cell }
    }

    /// Returns the names of the fields of a state.
    pub fn fields(&self) -> &[String] {
        &self.metadata.fields
    }

    /// Returns the entries of the scenario's `viewer`.
    pub fn colorings(&self) -> &[Coloring] {
        &self.metadata.colorings
    }

    /// Appends a number for each field of the current state of `cell`, which may not have been sent yet.
    ///
    /// A Boolean is 0 or 1, an enum is the index of its variant, and any other non-numeric value is NaN.
    pub fn push_state(&self, cell: Component<'_>, values: &mut Vec<f64>) {
        self.push(cell, values, |buffer, _, values| buffer.states.push_state(cell, values));
    }

    /// Like [`push_state`](Self::push_state), but appends the last sent state. At time *t*, that is
    /// generation *t* of a cellular automaton.
    pub fn push_sent(&self, cell: Component<'_>, values: &mut Vec<f64>) {
        self.push(cell, values, |buffer, index, values| {
            if !buffer.states.push_sent(index, values) {
                buffer.states.push_state(cell, values);
            }
        });
    }

    fn push(
        &self,
        cell: Component,
        values: &mut Vec<f64>,
        read: impl Fn(&CellStateBuffer, usize, &mut Vec<f64>),
    ) {
        let end = values.len() + self.fields().len();
        if let Some((buffer, index)) = cell.neighborhood_buffer() {
            read(buffer, index, values);
        }
        values.resize(end, f64::NAN);
    }
}
