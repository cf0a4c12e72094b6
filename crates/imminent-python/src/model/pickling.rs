//! The parts of handles and coupled models that `pickle` stores.

use std::sync::Arc;

use imminent::Time;
use imminent::dynamic::{Elements, Interface, Port, PortId, PortList};
use pyo3::prelude::*;

use super::coupling::PortAddress;
use super::handle::Owner;
use super::{Coupled, Endpoint, Handle};
use crate::error::BuildError;
use crate::ports::{Direction, Ports};

/// The model of an unpickled handle. An identifier means nothing in another process, so every dynamic model accepts it.
const UNPICKLED_MODEL_ID: u64 = u64::MAX;

/// The name of each port, with the size or the element names of an array.
type PickledPorts = Vec<(String, Option<usize>, Option<Vec<String>>)>;

/// The position and the name of a component, its inputs and outputs, and the port of an endpoint.
type PickledHandle = (Option<usize>, String, [PickledPorts; 2], Option<String>);

/// The result of `__reduce__`.
pub type Reduction<'py> = (Bound<'py, PyAny>, (PickledHandle,));

impl Owner {
    /// Returns whether this can be the model `model_id` or one of its components.
    pub(super) fn can_belong_to(&self, model_id: u64) -> bool {
        self.model_id == model_id || [self.model_id, model_id].contains(&UNPICKLED_MODEL_ID)
    }

    /// Implements `__reduce__` for a handle, or for its endpoint `label`. The kernel has the message types.
    pub(super) fn reduce<'py>(&self, py: Python<'py>, label: Option<String>) -> PyResult<Reduction<'py>> {
        let describe_port = |port: &Port| match &port.elements {
            None => (port.name.to_string(), None, None),
            Some(Elements::Numbered(size)) => (port.name.to_string(), Some(*size), None),
            Some(Elements::Named(names)) => (port.name.to_string(), None, Some(names.to_vec())),
        };
        let describe = |list: &PortList| list.ports().iter().map(describe_port).collect();
        let ports = [&self.ports.interface.inputs, &self.ports.interface.outputs].map(describe);
        let function = py.import("imminent._native")?.getattr("unpickle_handle")?;
        Ok((function, ((self.child, self.name.to_string(), ports, label),)))
    }
}

/// Returns the handle or the endpoint that was pickled as `parts`.
#[pyfunction]
pub fn unpickle_handle(py: Python<'_>, parts: PickledHandle) -> PyResult<Bound<'_, PyAny>> {
    let (child, name, ports, label) = parts;
    let is_too_large = |list: &PickledPorts| {
        list.len() > PortId::MAX_PORTS || list.iter().any(|port| port.1 > Some(PortId::MAX_ELEMENTS))
    };
    if ports.iter().any(is_too_large) {
        return Err(BuildError::new_err("a pickled handle has too many ports"));
    }
    let create_port = |(name, size, names): (String, Option<usize>, Option<Vec<String>>)| Port {
        name: name.into(),
        message_type: None,
        elements: size.map(Elements::Numbered).or(names.map(|names| Elements::Named(names.into()))),
    };
    let [inputs, outputs] = ports.map(|list| list.into_iter().map(create_port).collect());
    let interface = Interface::new(inputs, outputs);
    let owner = Owner {
        model_id: UNPICKLED_MODEL_ID,
        child,
        name: name.into(),
        ports: Arc::new(Ports::new(py, interface)),
    };
    match label {
        Some(label) => Bound::new(py, Endpoint { owner, label }).map(Bound::into_any),
        None => Bound::new(py, Handle { owner }).map(Bound::into_any),
    }
}

/// The name of a component or of an array, whether it is an array, and its models.
type PickledDeclaration = (String, bool, Vec<Py<PyAny>>);

/// The index of a component, or `None` for the coupled model, and the name of a port.
type PickledEnd = (Option<usize>, String);

/// The source, the target, the delay in ticks and the function.
type PickledCoupling = (PickledEnd, PickledEnd, u64, Option<Py<PyAny>>);

/// Returns the components and the couplings of `model`.
#[pyfunction]
pub fn get_contents(model: &Bound<'_, Coupled>) -> PyResult<(Vec<PickledDeclaration>, Vec<PickledCoupling>)> {
    let (own_ports, coupled) = (Coupled::get_ports(model)?, model.try_borrow()?);
    let declarations = coupled.declarations.iter().map(|declaration| {
        let models = coupled.children[declaration.children.clone()]
            .iter()
            .map(|child| child.model.clone_ref(model.py()));
        (declaration.name.clone(), declaration.is_array, models.collect())
    });
    let describe_end = |(child, port): PortAddress, is_source: bool| {
        let ports = child.map_or(&own_ports, |index| &coupled.children[index].kind.ports);
        let direction = if is_source == child.is_none() { Direction::Input } else { Direction::Output };
        (child, ports.get_list(direction).label(port).to_string())
    };
    let couplings = coupled.couplings.list.iter().map(|it| {
        let function = it.mapping_index.map(|index| coupled.mappings[index].function.clone_ref(model.py()));
        (describe_end(it.source, true), describe_end(it.target, false), it.delay.ticks(), function)
    });
    Ok((declarations.collect(), couplings.collect()))
}

/// Adds the components and the couplings from `get_contents` to an empty `model`.
#[pyfunction]
pub fn set_contents(
    model: &Bound<'_, Coupled>,
    declarations: Vec<PickledDeclaration>,
    couplings: Vec<PickledCoupling>,
) -> PyResult<()> {
    let (own, mut handles) = (Coupled::ports(model)?, Vec::new());
    for (name, is_array, models) in declarations {
        let models = models.into_iter().map(|child| child.into_bound(model.py())).collect();
        handles.extend(Coupled::declare(model, name, models, is_array)?);
    }
    let create_endpoint = |(child, label): PickledEnd| {
        let handle = child.map_or(Some(&own), |index| handles.get(index));
        let handle =
            handle.ok_or_else(|| BuildError::new_err("a pickled coupling refers to no component"))?;
        PyResult::Ok(Endpoint { owner: handle.owner.clone(), label })
    };
    couplings.into_iter().try_for_each(|(source, target, delay, function)| {
        let function = function.map(|function| function.into_bound(model.py()));
        let delay = crate::time::TimeArgument(Time::from_ticks(delay));
        Coupled::connect(model, &create_endpoint(source)?, &create_endpoint(target)?, delay, function)
    })
}
