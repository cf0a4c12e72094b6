//! The viewer and diagrams.

use std::ops::ControlFlow;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use imminent::Settings;
use imminent::recipe::Overrides;
use imminent_viewer::diagram::Diagram;
use imminent_viewer::server::{Model, Server, Session, StartError};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

use super::recipe::Recipe;
use crate::cpython::detach;
use crate::error::{convert_build_error, convert_error, lock};
use crate::model::build_scenario;
use crate::model::create_overrides;

/// Return the diagram of `model` as SVG, with at most `box_count` boxes.
#[pyfunction]
pub fn draw_diagram(model: &Bound<'_, PyAny>, box_count: usize) -> PyResult<String> {
    Ok(Diagram::from_scenario(build_scenario(model, &Overrides::new())?.0, box_count).to_svg_file())
}

/// The HTTP server of one viewer.
#[pyclass(frozen, module = "imminent._native")]
pub struct ViewerServer {
    /// The server, until `serve` takes it.
    server: Mutex<Option<Server>>,
    /// The address of the page, including its access token.
    #[pyo3(get)]
    url: String,
    is_closed: AtomicBool,
}

#[pymethods]
impl ViewerServer {
    #[new]
    fn new(port: u16, is_embeddable: bool) -> PyResult<ViewerServer> {
        let server = Server::bind(port)?;
        let server = if is_embeddable { server.allow_embedding() } else { server };
        Ok(ViewerServer { url: server.url(), server: Mutex::new(Some(server)), is_closed: false.into() })
    }

    /// Build the model, call `on_ready`, and serve until `close`.
    fn serve(
        &self,
        py: Python<'_>,
        recipe: &Recipe,
        name: String,
        parameters: Vec<(String, String)>,
        seed: u64,
        on_ready: Py<PyAny>,
    ) -> PyResult<()> {
        let server =
            lock(&self.server).take().ok_or_else(|| PyRuntimeError::new_err("the server has been used"))?;
        let (overrides, settings) = (create_overrides(&parameters), Settings::default().seed(seed));
        recipe.0.set_global_seed(seed);
        let model = Model { name, factory: recipe.0.clone(), overrides, settings };
        detach(py, || {
            let session = Session::new(model).map_err(|error| {
                Python::attach(|py| match error {
                    StartError::Build(error) => convert_build_error(py, &error),
                    StartError::Initialization(error) => convert_error(py, error),
                })
            })?;
            Python::attach(|py| on_ready.call0(py))?;
            server.serve(session, |_| match self.is_closed.load(Ordering::Relaxed) {
                true => ControlFlow::Break(()),
                false => ControlFlow::Continue(()),
            });
            Ok(())
        })
    }

    /// Make `serve` return.
    fn close(&self) {
        self.is_closed.store(true, Ordering::Relaxed);
    }
}
