//! Applies the requests of one call of `change_structure` to the kernel.

use std::collections::HashMap;

use imminent::Time;
use imminent::dynamic::{ChildId, Coupling, MessageType, PortId, UntypedStructure};
use pyo3::prelude::*;

use super::{Addition, DynamicScope, GENERIC_TYPES};
use crate::message::{OBJECT, PythonObject};
use crate::model::Block;
use crate::model::component::ModelKind;
use crate::model::coupling::ResolvedEndpoint;
use crate::model::mapping::Mapping;
use crate::ports::Direction;

pub enum Request {
    Add { name: String, position: u64, model: Py<PyAny>, kind: ModelKind },
    Remove(ChildId),
    RemoveSelf,
    Connect([RequestedEnd; 2], Time, Option<Mapping>),
    Disconnect([RequestedEnd; 2]),
}

/// One end of a coupling.
#[derive(Clone, Copy)]
pub struct RequestedEnd {
    child: ChildId,
    direction: Direction,
    port: PortId,
    is_generic: bool,
    /// It is `None` if the port is generic or accepts anything, or if its handle comes from a checkpoint.
    pub declared_type: Option<&'static MessageType>,
}

impl RequestedEnd {
    pub fn new(&ResolvedEndpoint { endpoint, direction, port }: &ResolvedEndpoint) -> RequestedEnd {
        let (owner, is_generic) = (&endpoint.owner, endpoint.owner.ports.is_generic(direction, port));
        let declared_type = owner.ports.get_list(direction).message_type(port).filter(|_| !is_generic);
        RequestedEnd {
            child: owner.child.map(|index| index as u64).into(),
            direction,
            port,
            is_generic,
            declared_type,
        }
    }

    /// Returns the message type of a port of an existing component, or else the declared one.
    fn find_type(&self, kernel: &UntypedStructure<'_>) -> Option<&'static MessageType> {
        let Some(interface) = kernel.get_interface(self.child) else { return self.declared_type };
        let ports = if self.direction == Direction::Input { &interface.inputs } else { &interface.outputs };
        ports.ports().get(self.port.position())?.message_type
    }
}

pub fn apply_requests(
    py: Python<'_>,
    kernel: &mut UntypedStructure<'_>,
    scope: &DynamicScope,
    requests: Vec<Request>,
) {
    let generic_types = infer_generic_types(py, kernel, &requests);
    let get_endpoints = |ends: [RequestedEnd; 2]| ends.map(|end| end.child.port(end.port));
    for request in requests {
        match request {
            Request::Add { name, position, model, kind } => {
                let message_type = generic_types.get(&ChildId::from(Some(position)));
                let generic_type = GENERIC_TYPES.iter().position(|known| Some(known) == message_type);
                let addition =
                    Addition { model: PythonObject::new(model.bind(py)), generic_type, kind: Some(kind) };
                kernel.add_from(*scope.template.wait(), Some(name), addition);
            }
            Request::Remove(child) => kernel.remove(child),
            Request::RemoveSelf => kernel.remove_self(),
            Request::Connect(ends, delay, mapping) => {
                let [from, to] = get_endpoints(ends);
                let coupling = Coupling::new(from, to, delay);
                match mapping.map(|mapping| mapping.create_converter(py, ends[1].find_type(kernel))) {
                    Some(converter) => kernel.connect_with_any(coupling, converter),
                    None => kernel.connect(coupling),
                }
            }
            Request::Disconnect(ends) => {
                let [from, to] = get_endpoints(ends);
                kernel.disconnect(from, to);
            }
        }
    }
}

/// Returns the message type of each generic block that `requests` add, as far as their couplings determine it.
fn infer_generic_types(
    py: Python<'_>,
    kernel: &UntypedStructure<'_>,
    requests: &[Request],
) -> HashMap<ChildId, &'static MessageType> {
    let is_unknown = |end: &RequestedEnd| end.is_generic && kernel.get_interface(end.child).is_none();
    let (mut neighbors, mut from_couplings, mut from_arguments) =
        (HashMap::<_, Vec<_>>::new(), Vec::new(), Vec::new());
    let mut from_mappings = Vec::new();
    for request in requests {
        match request {
            Request::Connect([_, target], _, Some(_)) if is_unknown(target) => {
                from_mappings.push((target.child, OBJECT))
            }
            &Request::Connect([source, target], _, None) => {
                for (end, other) in
                    [(source, target), (target, source)].into_iter().filter(|it| is_unknown(&it.0))
                {
                    match is_unknown(&other) {
                        true => neighbors.entry(end.child).or_default().push(other.child),
                        false => from_couplings.extend(other.find_type(kernel).map(|it| (end.child, it))),
                    }
                }
            }
            Request::Add { position, model, .. } if let Ok(block) = model.bind(py).cast::<Block>() => {
                from_arguments
                    .extend(block.get().implied_type.map(|it| (ChildId::from(Some(*position)), it)));
            }
            _ => {}
        }
    }
    let mut types = HashMap::new();
    for (first, message_type) in from_couplings.into_iter().chain(from_arguments).chain(from_mappings) {
        let mut pending = vec![first];
        while let Some(child) = pending.pop() {
            types.entry(child).or_insert(message_type);
            pending.extend(neighbors.remove(&child).unwrap_or_default());
        }
    }
    types
}
