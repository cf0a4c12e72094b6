//! Cell spaces whose rules are written in Python.

mod rule;
mod state;

use imminent::cells::{CellKind, CellSpace, DelayType, Grid, Neighborhood};
use imminent::dynamic::UntypedCoupled;
use imminent_config::arguments;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::error::{call_model, convert_build_error, defer_exception};
use crate::message::convert_from_json;
use crate::tracked::Tracked;
use rule::PythonRule;
pub use rule::{Cell, Neighbor};
use state::CellState;

/// Returns whether `model` is an `imminent.cells.CellSpace`, without importing that module.
pub fn is_cell_space(model: &Bound<'_, PyAny>) -> PyResult<bool> {
    model.get_type().hasattr(pyo3::intern!(model.py(), "_imminent_cell_space"))
}

/// The fields of `imminent.cells.Neighborhood`.
#[derive(FromPyObject)]
struct NeighborhoodDescription<'py> {
    shape: String,
    argument: Bound<'py, PyAny>,
    vicinity: f64,
    details: Vec<(String, f64)>,
}

impl NeighborhoodDescription<'_> {
    fn build(self) -> PyResult<Neighborhood> {
        let argument = &self.argument;
        let neighborhood = match &*self.shape {
            "moore" => Neighborhood::moore(argument.extract()?),
            "von_neumann" => Neighborhood::von_neumann(argument.extract()?),
            "euclidean" => Neighborhood::euclidean(argument.extract()?),
            "minkowski" => argument.extract().map(|(p, range)| Neighborhood::minkowski(p, range))?,
            "relative" => Neighborhood::relative(argument.extract::<Vec<Vec<i64>>>()?),
            "absolute" => Neighborhood::absolute(argument.extract::<Vec<Vec<i64>>>()?),
            "named" => Neighborhood::named(argument.extract::<String>()?),
            other => return Err(PyValueError::new_err(format!("there is no neighborhood `{other}`"))),
        };
        Ok(self
            .details
            .into_iter()
            .fold(neighborhood.vicinity(self.vicinity), |all, (name, value)| all.detail(name, value)))
    }
}

/// The fields of `imminent.cells.CellKind`.
#[derive(FromPyObject)]
struct KindDescription<'py> {
    rule: Bound<'py, PyAny>,
    state: Bound<'py, PyAny>,
    neighbors: Vec<NeighborhoodDescription<'py>>,
    delay: String,
    at: Vec<Vec<i64>>,
    inputs: Vec<String>,
    outputs: Vec<String>,
}

fn build_kind(kind: &Bound<'_, PyAny>) -> PyResult<CellKind<PythonRule>> {
    let KindDescription { rule, state, neighbors, delay, at, inputs, outputs } = kind.extract()?;
    let delay_type = match &*delay {
        "inertial" => DelayType::Inertial,
        "transport" => DelayType::Transport,
        "hybrid" => DelayType::Hybrid,
        other => {
            let message =
                format!("`delay` must be \"inertial\", \"transport\" or \"hybrid\", not \"{other}\"");
            return Err(PyValueError::new_err(message));
        }
    };
    let mut kind = CellKind::new(PythonRule::new(&rule)?, CellState::new(&state)?).delay(delay_type).at(at);
    for neighborhood in neighbors {
        kind = kind.neighbors(neighborhood.build()?);
    }
    let kind = inputs.iter().fold(kind, |kind, name| kind.input(name));
    Ok(outputs.iter().fold(kind, |kind, name| kind.output(name)))
}

/// The shape, the origin, whether it wraps, the default kind and the other kinds.
#[derive(FromPyObject)]
struct GridDescription<'py>(Vec<usize>, Option<Vec<i32>>, bool, Bound<'py, PyAny>, Vec<Bound<'py, PyAny>>);

/// Describes an `imminent.cells.CellSpace` to the kernel.
pub fn build_space(space: &Bound<'_, PyAny>) -> PyResult<UntypedCoupled> {
    let py = space.py();
    let (form, arguments): (String, Bound<'_, PyAny>) = space.getattr("_layout")?.extract()?;
    let layout = match &*form {
        "grid" => {
            let GridDescription(shape, origin, is_wrapped, default, others) = arguments.extract()?;
            let (default, others) =
                (build_kind(&default)?, others.iter().map(build_kind).collect::<PyResult<Vec<_>>>()?);
            let origin = origin.unwrap_or_else(|| vec![0; shape.len()]);
            let grid = Grid::new(shape).and_then(|grid| grid.with_origin(origin));
            grid.and_then(|grid| CellSpace::grid(grid.wrapped(is_wrapped), default, others))
        }
        "graph" => {
            let cells = arguments.extract::<Vec<(String, Bound<'_, PyAny>)>>()?.into_iter();
            CellSpace::graph(
                cells.map(|(name, kind)| Ok((name, build_kind(&kind)?))).collect::<PyResult<Vec<_>>>()?,
            )
        }
        _ => arguments.extract().map(|(path, create_rule)| load_scenario(path, &create_rule))?,
    };
    let mut cells = layout.map_err(|error| convert_build_error(py, &error))?;
    for (name, measure) in space.getattr("_totals")?.cast::<PyDict>()?.copy()? {
        let measure = Tracked::new(&measure);
        cells = cells.total(name.extract::<String>()?, move |state| {
            call_model(|py| measure.bind(py).call1((state.bind(py),))?.extract())
        });
    }
    Ok(cells.into())
}

fn load_scenario(
    path: std::path::PathBuf,
    create_rule: &Bound<'_, PyAny>,
) -> Result<CellSpace<PythonRule>, arguments::BuildError> {
    let py = create_rule.py();
    CellSpace::load(path, |entry| {
        let config = entry.config::<serde_json::Value>()?;
        let rule =
            convert_from_json(py, &config).and_then(|config| create_rule.call1((entry.cell_type(), config)));
        Ok(rule.and_then(|rule| PythonRule::new(&rule)).map_err(|error| defer_exception(py, error))?)
    })
}
