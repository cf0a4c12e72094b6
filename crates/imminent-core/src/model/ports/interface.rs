//! A model's ports as data.

use std::borrow::Cow;
use std::sync::Arc;

use super::{Declaration, Ports};
use crate::messaging::MessageType;

/// One input or output of a model: a declared port and, in an array, an element.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct PortId(pub(crate) u32);

impl PortId {
    /// The maximum number of inputs, and of outputs, that one model declares. An array counts as one.
    pub const MAX_PORTS: usize = 1 << Self::PORT_BITS;
    /// The maximum number of elements in a port array.
    pub const MAX_ELEMENTS: usize = (1 << (32 - Self::PORT_BITS)) - 1;
    const PORT_BITS: u32 = 8;

    /// Returns `element` of the port at `position` among the inputs or the outputs. A single port has only element 0.
    #[inline(always)]
    pub fn new(position: usize, element: usize) -> PortId {
        // An index that is out of range must not wrap around to a port that exists.
        let element = if position < Self::MAX_PORTS { element } else { usize::MAX };
        PortId((element.min(Self::MAX_ELEMENTS) as u32) << Self::PORT_BITS | u32::from(position as u8))
    }

    /// Returns the port's position among the inputs or the outputs.
    #[inline(always)]
    pub fn position(self) -> usize {
        usize::from(self.0 as u8)
    }

    /// Returns the index in the port array.
    #[inline(always)]
    pub fn element(self) -> usize {
        (self.0 >> Self::PORT_BITS) as usize
    }
}

/// The elements of a port array.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Elements {
    /// This many, called `port[0]`, `port[1]`, ….
    Numbered(usize),
    /// One for each name. Users see them as separate ports.
    Named(Arc<[String]>),
}

/// A declared port.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Port {
    /// Its name.
    pub name: Cow<'static, str>,
    /// Its message type, or `None` if it accepts anything.
    pub message_type: Option<&'static MessageType>,
    /// Its elements, if it is an array.
    pub elements: Option<Elements>,
}

impl Port {
    /// Returns the number of elements, which is 1 for a single port.
    #[inline]
    pub fn size(&self) -> usize {
        match &self.elements {
            None => 1,
            Some(Elements::Numbered(count)) => *count,
            Some(Elements::Named(names)) => names.len(),
        }
    }

    /// Returns the name of one element, such as `to[3]`.
    pub fn label(&self, element: usize) -> Cow<'_, str> {
        match &self.elements {
            None => Cow::Borrowed(&self.name),
            Some(Elements::Named(names)) if element < names.len() => Cow::Borrowed(&names[element]),
            Some(_) => format!("{}[{element}]", self.name).into(),
        }
    }

    fn find_element(&self, label: &str) -> Option<usize> {
        match &self.elements {
            None => (label == self.name).then_some(0),
            Some(Elements::Named(names)) => names.iter().position(|name| name == label),
            Some(Elements::Numbered(count)) => {
                let index = label.strip_prefix(&*self.name)?.strip_prefix('[')?.strip_suffix(']')?;
                index.parse().ok().filter(|index| index < count)
            }
        }
    }
}

/// The inputs or the outputs of a model. Their elements are numbered consecutively by *offset*, for the routing table.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PortList {
    ports: Vec<Port>,
    /// The offset of each port's first element, followed by the total.
    pub(crate) offsets: Vec<u32>,
}

impl PortList {
    fn new(ports: Vec<Port>) -> PortList {
        let mut offsets = vec![0_u32];
        for port in &ports {
            let size = port.size().min(PortId::MAX_ELEMENTS) as u32;
            offsets.push(offsets[offsets.len() - 1].saturating_add(size));
        }
        PortList { ports, offsets }
    }

    /// Returns the declared ports, in order.
    pub fn ports(&self) -> &[Port] {
        &self.ports
    }

    /// Returns every single port and every element of an array.
    pub fn ids(&self) -> impl Iterator<Item = PortId> {
        let ports = self.ports.iter().enumerate();
        ports.flat_map(|(position, port)| (0..port.size()).map(move |element| PortId::new(position, element)))
    }

    /// Returns the port whose name is `label`, such as `job` or `to[3]`.
    pub fn find(&self, label: &str) -> Option<PortId> {
        let mut ports = self.ports.iter().enumerate();
        ports.find_map(|(position, port)| Some(PortId::new(position, port.find_element(label)?)))
    }

    /// Returns the name of a port.
    pub fn label(&self, id: PortId) -> Cow<'_, str> {
        match self.ports.get(id.position()) {
            Some(port) => port.label(id.element()),
            None => format!("port {}", id.position()).into(),
        }
    }

    /// Returns the message type of a port, or `None` if it accepts any type.
    ///
    /// # Panics
    /// Panics if there is no such port.
    #[inline]
    pub fn message_type(&self, id: PortId) -> Option<&'static MessageType> {
        self.ports[id.position()].message_type
    }

    #[inline]
    pub(crate) fn element_count(&self) -> u32 {
        self.offsets[self.ports.len()]
    }

    /// Returns the offset of a port, if the port exists.
    #[inline]
    pub(crate) fn offset(&self, id: PortId) -> Option<u32> {
        let &[start, end] = self.offsets.get(id.position()..)?.first_chunk()?;
        (id.element() < (end - start) as usize).then(|| start + id.element() as u32)
    }

    pub(crate) fn id_at(&self, offset: u32) -> PortId {
        let position = self.offsets.partition_point(|&start| start <= offset) - 1;
        PortId::new(position, (offset - self.offsets[position]) as usize)
    }
}

/// The ports of a model.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Interface {
    /// Its inputs.
    pub inputs: PortList,
    /// Its outputs.
    pub outputs: PortList,
}

impl Interface {
    /// Returns an interface with these ports.
    pub fn new(inputs: Vec<Port>, outputs: Vec<Port>) -> Interface {
        Interface { inputs: PortList::new(inputs), outputs: PortList::new(outputs) }
    }

    /// Returns the ports of `model`.
    pub fn of<P: Ports>(model: &P) -> Interface {
        if let Some(model) = model.as_dynamic() {
            return Arc::unwrap_or_clone(model.interface());
        }
        let mut sizes = Vec::new();
        model.array_sizes(&mut sizes);
        Interface::with_sizes::<P>(sizes.into_iter())
    }

    /// Returns the ports that every `P` declares. Each array is empty, since only a value knows its size.
    pub fn declared<P: Ports>() -> Interface {
        Interface::with_sizes::<P>(std::iter::repeat(Elements::Numbered(0)))
    }

    /// Returns whether these ports have the names and the message types that `P` declares.
    pub(crate) fn is_declared_by<P: Ports>(&self) -> bool {
        let are_equal = |ports: &PortList, declared: &[Declaration]| {
            let actual = ports.ports.iter().map(|port| (&*port.name, port.message_type));
            actual.eq(declared.iter().map(|port| (port.name, port.message_type)))
        };
        are_equal(&self.inputs, P::INPUTS) && are_equal(&self.outputs, P::OUTPUTS)
    }

    fn with_sizes<P: Ports>(mut sizes: impl Iterator<Item = Elements>) -> Interface {
        let mut port = |declared: &Declaration| Port {
            name: declared.name.into(),
            message_type: declared.message_type,
            elements: if declared.is_array { sizes.next() } else { None },
        };
        let inputs = P::INPUTS.iter().map(&mut port).collect();
        Interface::new(inputs, P::OUTPUTS.iter().map(port).collect())
    }

    /// Returns an error message if these ports exceed the kernel's limits.
    pub(crate) fn check_limits(&self) -> Option<String> {
        let lists = [self.inputs.ports(), self.outputs.ports()];
        if lists.iter().any(|ports| ports.len() > PortId::MAX_PORTS) {
            return Some(format!("a model has at most {} inputs and as many outputs", PortId::MAX_PORTS));
        }
        let port = lists.into_iter().flatten().find(|port| port.size() > PortId::MAX_ELEMENTS)?;
        Some(format!("the port array `{}` has more than {} elements", port.name, PortId::MAX_ELEMENTS))
    }
}
