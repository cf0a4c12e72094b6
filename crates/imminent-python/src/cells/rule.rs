//! Calls the methods of an `imminent.cells.Rule`, and gives them access to the cell.

use imminent::cells::{self, CellPosition, Rule};
use imminent::{Random, Time};
use pyo3::exceptions::{PyRuntimeError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::{PyString, PyTuple};
use pyo3::{IntoPyObjectExt, PyTraverseError, PyVisit, intern};

use super::CellState;
use crate::error::{call_model, get_type_name};
use crate::random::wrap_stream;
use crate::time::extract_time;
use crate::tracked::Tracked;

/// Shortens the lifetime of a cell, which is invariant behind `&mut`.
trait CurrentCell {
    fn get(&self) -> &cells::Cell<'_, CellState>;
    fn create_stream(&mut self) -> Random;
}

impl CurrentCell for cells::Cell<'_, CellState> {
    fn get(&self) -> &cells::Cell<'_, CellState> {
        self
    }

    fn create_stream(&mut self) -> Random {
        self.random()
    }
}

scoped_tls_hkt::scoped_thread_local!(static mut CURRENT_CELL: for<'a> &'a mut (dyn CurrentCell + 'a));

fn with_cell<T>(read: impl FnOnce(&mut dyn CurrentCell) -> PyResult<T>) -> PyResult<T> {
    match CURRENT_CELL.is_set() {
        true => CURRENT_CELL.with(|cell| read(cell)),
        false => Err(PyRuntimeError::new_err("a cell can be used only while `next` or `delay` runs")),
    }
}

/// The adapter from a cell's calls to the methods of a Python rule.
pub struct PythonRule {
    rule: Tracked,
    cell: Py<Cell>,
    /// Creating a stream for each cell is slow, so the default is skipped.
    overrides_initialize: bool,
}

impl PythonRule {
    /// Returns the adapter, or raises `TypeError` if `rule` is not a `Rule`.
    pub fn new(rule: &Bound<'_, PyAny>) -> PyResult<PythonRule> {
        let base = rule.py().import("imminent.cells")?.getattr("Rule")?;
        if !rule.is_instance(&base)? {
            return Err(PyTypeError::new_err(format!(
                "expected an instance of `Rule`, not {}",
                get_type_name(rule)
            )));
        }
        let overrides_initialize = !rule.get_type().getattr("initialize")?.is(base.getattr("initialize")?);
        Ok(PythonRule { rule: Tracked::new(rule), cell: Py::new(rule.py(), Cell)?, overrides_initialize })
    }

    fn call<'py>(
        &self,
        name: &Bound<'py, PyString>,
        cell: &mut cells::Cell<'_, CellState>,
    ) -> PyResult<Bound<'py, PyAny>> {
        CURRENT_CELL.set(cell, || self.rule.bind(name.py()).call_method1(name, (&self.cell,)))
    }
}

impl Rule for PythonRule {
    type State = CellState;

    fn next(&self, cell: &mut cells::Cell<'_, CellState>) -> CellState {
        call_model(|py| CellState::new(&self.call(intern!(py, "next"), cell)?))
    }

    fn delay(&self, cell: &mut cells::Cell<'_, CellState>) -> Time {
        call_model(|py| Ok(extract_time(&self.call(intern!(py, "delay"), cell)?)?))
    }

    fn initialize(&self, state: &mut CellState, position: CellPosition<'_>, random: &mut Random) {
        if !self.overrides_initialize {
            return;
        }
        call_model(|py| {
            let stream = wrap_stream(py, random.clone())?;
            let arguments = (state.bind(py), convert_position(py, position)?, &stream);
            *state = CellState::new(&self.rule.bind(py).call_method1(intern!(py, "initialize"), arguments)?)?;
            // The cell derives its later streams from what remains of this one.
            *random = crate::random::unwrap_stream(&stream)?;
            Ok(())
        });
    }
}

/// Returns the coordinates on a grid, and the name in a graph.
fn convert_position<'py>(py: Python<'py>, position: CellPosition<'_>) -> PyResult<Bound<'py, PyAny>> {
    match &position.coordinates()[..] {
        [] => position.to_string().into_bound_py_any(py),
        coordinates => PyTuple::new(py, coordinates).map(Bound::into_any),
    }
}

/// The cell that a rule is applied to. It can be used only while `next` or `delay` runs.
#[pyclass(frozen, module = "imminent.cells")]
pub struct Cell;

#[pymethods]
impl Cell {
    /// The current state, which may not have been sent yet.
    #[getter]
    fn state<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        with_cell(|cell| Ok(cell.get().state.bind(py).clone()))
    }

    /// The coordinates on a grid, or the name in a graph.
    #[getter]
    fn position<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        with_cell(|cell| convert_position(py, cell.get().position))
    }

    /// The current time.
    #[getter]
    fn now(&self) -> PyResult<f64> {
        with_cell(|cell| Ok(cell.get().now.as_f64()))
    }

    /// The last sent state of each neighbor. A range includes the cell itself.
    #[getter]
    fn neighbor_states<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        with_cell(|cell| PyTuple::new(py, cell.get().neighbors().map(|neighbor| neighbor.state.bind(py))))
    }

    /// The neighbors, in the order of `neighbor_states`.
    #[getter]
    fn neighbors(&self, py: Python<'_>) -> PyResult<Vec<Neighbor>> {
        with_cell(|cell| {
            let convert = |(index, neighbor): (usize, cells::Neighbor<'_, CellState>)| {
                Ok(Neighbor {
                    state: neighbor.state.bind(py).clone().unbind(),
                    vicinity: neighbor.vicinity,
                    position: convert_position(py, neighbor.position)?.unbind(),
                    offset: neighbor
                        .offset()
                        .map(|offset| PyTuple::new(py, offset))
                        .transpose()?
                        .map(Bound::unbind),
                    address: (cell.get().position.index(), index),
                })
            };
            cell.get().neighbors().enumerate().map(convert).collect()
        })
    }

    /// Return the state of the neighbor at an offset, or `None` past an edge or outside the neighborhood.
    #[pyo3(signature = (*offset))]
    fn at<'py>(&self, py: Python<'py>, offset: Vec<i64>) -> PyResult<Option<Bound<'py, PyAny>>> {
        with_cell(|cell| Ok(cell.get().at(&offset).map(|state| state.bind(py).clone())))
    }

    /// Return the numbers that have just arrived on one of the cell's inputs.
    fn inputs(&self, port: &str) -> PyResult<Vec<f64>> {
        with_cell(|cell| Ok(cell.get().inputs(port).copied().collect()))
    }

    /// Return a new random stream, which depends only on the seed, the cell's path and its own history.
    fn random<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        wrap_stream(py, with_cell(|cell| Ok(cell.create_stream()))?)
    }
}

/// One neighbor of a cell.
#[pyclass(frozen, module = "imminent.cells")]
pub struct Neighbor {
    /// The neighbor's last sent state.
    #[pyo3(get)]
    state: Py<PyAny>,
    /// The neighbor's weight.
    #[pyo3(get)]
    vicinity: f64,
    /// The coordinates on a grid, or the name in a graph.
    #[pyo3(get)]
    position: Py<PyAny>,
    /// The offset from the cell, or `None` for an absolute or named neighbor.
    #[pyo3(get)]
    offset: Option<Py<PyTuple>>,
    /// The index of the cell, and that of this neighbor among its neighbors.
    address: (usize, usize),
}

#[pymethods]
impl Neighbor {
    /// Return a named value of the vicinity, or `None` if it has none.
    fn detail(&self, name: &str) -> PyResult<Option<f64>> {
        with_cell(|cell| match cell.get().neighbors().nth(self.address.1) {
            Some(neighbor) if cell.get().position.index() == self.address.0 => Ok(neighbor.detail(name)),
            _ => Err(PyRuntimeError::new_err("this is a neighbor of another cell")),
        })
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.state)
    }
}
