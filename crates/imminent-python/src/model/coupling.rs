//! Validates couplings as they are added, and infers the message types of generic blocks.

use std::collections::{HashMap, HashSet};

use imminent::Time;
use imminent::dynamic::{MessageType, PortId};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyType;

use super::Endpoint;
use crate::error::BuildError;
use crate::message::{OBJECT, get_message_type_name};
use crate::ports::Direction;

/// A child's index, or `None` for the coupled model itself, and one of its ports.
pub type PortAddress = (Option<usize>, PortId);

/// A coupling whose ends exist and have the right directions.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Coupling {
    pub source: PortAddress,
    pub target: PortAddress,
    pub delay: Time,
    /// The index of its function among those of the coupled model.
    pub mapping_index: Option<usize>,
}

/// An endpoint in the role of a source or a target.
pub struct ResolvedEndpoint<'a> {
    pub endpoint: &'a Endpoint,
    pub direction: Direction,
    pub port: PortId,
}

impl<'a> ResolvedEndpoint<'a> {
    /// Finds the port of `endpoint`.
    ///
    /// # Errors
    /// Raises `BuildError` if the port is an array, or has the wrong direction.
    pub fn new(endpoint: &'a Endpoint, is_source: bool) -> PyResult<Self> {
        let is_own = endpoint.owner.child.is_none();
        let (direction, opposite) = match is_source == is_own {
            true => (Direction::Input, Direction::Output),
            false => (Direction::Output, Direction::Input),
        };
        let message = match endpoint.find_port(direction) {
            Some(port) => return Ok(ResolvedEndpoint { endpoint, direction, port }),
            None if endpoint.find_port(opposite).is_none() && endpoint.find_array_size().is_some() => {
                format!("`{endpoint}` is a port array; select an element, such as `{endpoint}[0]`")
            }
            None => format!(
                "`{endpoint}` is an {}, so a coupling cannot {} there; the order is `connect(source, target)`",
                opposite.get_name(),
                if is_source { "start" } else { "end" }
            ),
        };
        Err(BuildError::new_err(message))
    }

    fn get_address(&self) -> PortAddress {
        (self.endpoint.owner.child, self.port)
    }

    /// Raises `TypeError` if both ports are declared with classes, and those are incompatible.
    pub fn validate_classes(&self, py: Python<'_>, target: &Self) -> PyResult<()> {
        let classes =
            [self, target].map(|end| end.endpoint.owner.ports.get_class(py, end.direction, end.port));
        // A protocol with data members does not support `issubclass`.
        if let [Some(sent), Some(taken)] = classes
            && !sent.cast::<PyType>()?.is_subclass(&taken).unwrap_or(true)
        {
            return Err(self.create_type_error(target, [self, target].map(|end| end.get_type_name(py))));
        }
        Ok(())
    }

    pub fn get_type_name(&self, py: Python<'_>) -> String {
        self.endpoint.owner.ports.get_type_name(py, self.direction, self.port)
    }

    pub fn create_type_error(&self, target: &Self, [sent, taken]: [String; 2]) -> PyErr {
        PyTypeError::new_err(format!(
            "`{}` sends {sent}, but `{}` takes {taken}",
            self.endpoint, target.endpoint
        ))
    }
}

/// The message type of a port, as far as the couplings determine it.
#[derive(Clone, Copy)]
enum PortType {
    Anything,
    Fixed(&'static MessageType),
    /// The same as that of the generic child with this index.
    Variable(usize),
}

/// The couplings of one coupled model.
#[derive(Clone, Default)]
pub struct Couplings {
    /// In order of addition.
    pub list: Vec<Coupling>,
    set: HashSet<Coupling>,
    /// What is known of the message type of each generic child. It is a union-find structure.
    bindings: HashMap<usize, PortType>,
    /// The generic children that take the results of a function.
    mapped_children: Vec<usize>,
}

impl Couplings {
    /// Adds a coupling. One with a function relates no message types, and is never a duplicate.
    ///
    /// # Errors
    /// Raises `TypeError` if the message types differ, and `BuildError` for a duplicate.
    pub fn insert(
        &mut self,
        py: Python<'_>,
        source: &ResolvedEndpoint,
        target: &ResolvedEndpoint,
        delay: Time,
        mapping_index: Option<usize>,
    ) -> PyResult<()> {
        let coupling =
            Coupling { source: source.get_address(), target: target.get_address(), delay, mapping_index };
        if self.set.contains(&coupling) {
            let message = format!("`{}` is already coupled to `{}`", source.endpoint, target.endpoint);
            return Err(BuildError::new_err(message));
        }
        match (self.get_port_type(source), self.get_port_type(target)) {
            (_, PortType::Variable(child)) if mapping_index.is_some() => self.mapped_children.push(child),
            _ if mapping_index.is_some() => {}
            (PortType::Fixed(sent), PortType::Fixed(taken)) if sent != taken => {
                let get_name = |end: &ResolvedEndpoint, message_type| match message_type == OBJECT {
                    true if !end.endpoint.owner.ports.is_generic(end.direction, end.port) => {
                        end.get_type_name(py)
                    }
                    _ => get_message_type_name(Some(message_type)),
                };
                return Err(
                    source.create_type_error(target, [get_name(source, sent), get_name(target, taken)])
                );
            }
            (PortType::Variable(first), PortType::Variable(second)) if first == second => {}
            // A later child is bound to an earlier one, so that a chain of couplings gives paths of length 1.
            (PortType::Variable(first), PortType::Variable(second)) => {
                self.bindings.insert(first.max(second), PortType::Variable(first.min(second)));
            }
            (PortType::Variable(child), fixed @ PortType::Fixed(_))
            | (fixed @ PortType::Fixed(_), PortType::Variable(child)) => {
                self.bindings.insert(child, fixed);
            }
            _ => {}
        }
        self.set.insert(coupling);
        self.list.push(coupling);
        Ok(())
    }

    fn get_port_type(&self, end: &ResolvedEndpoint) -> PortType {
        let (owner, ports) = (&end.endpoint.owner, &end.endpoint.owner.ports);
        match owner.child.filter(|_| ports.is_generic(end.direction, end.port)) {
            Some(child) => self.resolve(child),
            None => ports
                .get_list(end.direction)
                .message_type(end.port)
                .map_or(PortType::Anything, PortType::Fixed),
        }
    }

    fn resolve(&self, mut child: usize) -> PortType {
        loop {
            match self.bindings.get(&child) {
                Some(&PortType::Variable(parent)) => child = parent,
                binding => return binding.copied().unwrap_or(PortType::Variable(child)),
            }
        }
    }

    /// Returns the message type of each child's generic ports. Children that are coupled only to each other get the
    /// first of their `implied_types`, or else any object if they take the results of a function.
    pub fn infer_types(
        &self,
        implied_types: &[Option<&'static MessageType>],
    ) -> Vec<Option<&'static MessageType>> {
        let resolved = Vec::from_iter((0..implied_types.len()).map(|child| self.resolve(child)));
        let mut defaults = vec![None; implied_types.len()];
        for (port_type, &implied) in resolved.iter().zip(implied_types) {
            if let &PortType::Variable(root) = port_type {
                defaults[root] = defaults[root].or(implied);
            }
        }
        for &child in &self.mapped_children {
            if let PortType::Variable(root) = resolved[child] {
                defaults[root].get_or_insert(OBJECT);
            }
        }
        let get_type = |port_type| match port_type {
            PortType::Fixed(message_type) => Some(message_type),
            PortType::Variable(root) => defaults[root],
            PortType::Anything => None,
        };
        resolved.into_iter().map(get_type).collect()
    }
}
