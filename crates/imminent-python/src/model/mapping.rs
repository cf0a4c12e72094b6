//! The function of a coupling, which converts each message.

use std::sync::Arc;

use imminent::dynamic::{AnyMessage, MessageType, PortId};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;

use super::coupling::ResolvedEndpoint;
use crate::error::{add_note, call_model, get_type_name};
use crate::message::{Payload, convert_message};
use crate::ports::{Direction, Ports};
use crate::tracked::Tracked;

/// A Python function, and the port that takes its results.
pub struct Mapping {
    pub function: Py<PyAny>,
    target: Arc<MappingTarget>,
}

struct MappingTarget {
    ports: Arc<Ports>,
    direction: Direction,
    port: PortId,
    /// The coupling, for error messages.
    description: String,
}

impl Mapping {
    /// # Errors
    /// Raises `TypeError` unless `function` is callable.
    pub fn new(
        function: Bound<'_, PyAny>,
        source: &ResolvedEndpoint,
        &ResolvedEndpoint { endpoint, direction, port }: &ResolvedEndpoint,
    ) -> PyResult<Mapping> {
        if !function.is_callable() {
            return Err(PyTypeError::new_err(format!(
                "`map` must be a function, not {}",
                get_type_name(&function)
            )));
        }
        let description = format!("in the `map` of the coupling from `{}` to `{endpoint}`", source.endpoint);
        let target = MappingTarget { ports: endpoint.owner.ports.clone(), direction, port, description };
        Ok(Mapping { function: function.unbind(), target: Arc::new(target) })
    }

    /// Returns the mapping to the same port with another function.
    pub fn with_function(&self, function: Bound<'_, PyAny>) -> Mapping {
        Mapping { function: function.unbind(), target: self.target.clone() }
    }

    /// Returns the function for the kernel. `message_type` is that of the target, once it has been inferred.
    pub fn create_converter(
        &self,
        py: Python<'_>,
        message_type: Option<&'static MessageType>,
    ) -> impl Fn(&dyn AnyMessage) -> Box<dyn AnyMessage> + Send + Sync + use<> {
        let (function, target) = (Tracked::new(self.function.bind(py)), self.target.clone());
        move |message| {
            let MappingTarget { ports, direction, port, description } = &*target;
            call_model(|py| {
                let result = function.bind(py).call1((convert_message(py, message)?,));
                result
                    .and_then(|result| ports.extract_message_as(*direction, *port, message_type, &result))
                    .map(Payload::into_boxed)
                    .map_err(|error| add_note(py, error, description.clone()))
            })
        }
    }
}
