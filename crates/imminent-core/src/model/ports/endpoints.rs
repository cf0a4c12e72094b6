//! The endpoints of couplings.

use std::fmt;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicU32, Ordering};

use serde::{Deserialize, Serialize};

use super::PortId;
use crate::messaging::{Anything, Message, Payload};

/// Identifies a coupled model, to detect a handle that is used in another one. No result depends on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ModelId(pub(crate) u32);

impl ModelId {
    /// The model of a deserialized handle. An identity means nothing in another process, so a dynamic model accepts
    /// this as its own.
    pub const RESTORED: ModelId = ModelId(u32::MAX);

    pub fn generate() -> ModelId {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        ModelId(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

/// A component of a coupled model, or that model itself.
#[derive(Clone, Copy, Eq, Serialize, Deserialize)]
#[serde(from = "Option<u64>", into = "Option<u64>")]
pub struct ChildId {
    pub(crate) model: ModelId,
    /// Each element of an array has an index of its own.
    pub(crate) index: u32,
    /// The higher bits of the position, which only a dynamic model's children reach.
    epoch: u32,
    /// Where a dynamic model probably stores the child, which saves a search. It is no part of the identity.
    pub(crate) node_hint: u32,
}

impl From<ChildId> for Option<u64> {
    fn from(child: ChildId) -> Option<u64> {
        child.get_position()
    }
}

impl From<Option<u64>> for ChildId {
    fn from(position: Option<u64>) -> ChildId {
        position.map_or(ChildId::own(ModelId::RESTORED), |position| ChildId::new(ModelId::RESTORED, position))
    }
}

impl PartialEq for ChildId {
    fn eq(&self, other: &ChildId) -> bool {
        self.get_position() == other.get_position()
            && (self.model == other.model || [self.model, other.model].contains(&ModelId::RESTORED))
    }
}

impl std::hash::Hash for ChildId {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.index.hash(state);
    }
}

/// It omits the model, which differs between two builds, so that a state with a handle is traced the same in each.
impl fmt::Debug for ChildId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.get_position() {
            Some(position) => write!(f, "child {position}"),
            None => f.write_str("self"),
        }
    }
}

impl ChildId {
    pub(crate) const OWN: u32 = u32::MAX;
    const INDEX_BITS: u32 = 31;

    /// Returns the child that `model` created after `position` others.
    #[inline]
    pub(crate) fn new(model: ModelId, position: u64) -> ChildId {
        ChildId {
            model,
            index: position as u32 % (1 << ChildId::INDEX_BITS),
            epoch: (position >> ChildId::INDEX_BITS) as u32,
            node_hint: u32::MAX,
        }
    }

    #[inline]
    pub(crate) fn own(model: ModelId) -> ChildId {
        ChildId { model, index: ChildId::OWN, epoch: 0, node_hint: u32::MAX }
    }

    #[inline]
    pub(crate) fn with_node_hint(self, node_hint: u32) -> ChildId {
        ChildId { node_hint, ..self }
    }

    /// Returns its position, or `None` for the model itself.
    #[inline]
    pub(crate) fn get_position(self) -> Option<u64> {
        (self.index != ChildId::OWN)
            .then(|| u64::from(self.epoch) << ChildId::INDEX_BITS | u64::from(self.index))
    }

    /// Returns whether this can be a handle within `model`.
    pub(crate) fn belongs_to(self, model: ModelId) -> bool {
        self.model == model || self.model == ModelId::RESTORED
    }

    /// Returns the component `offset` after this one, such as an element of the array that this one starts.
    #[inline]
    pub fn nth(self, offset: usize) -> ChildId {
        let index = (self.index as usize).saturating_add(offset).min((1 << ChildId::INDEX_BITS) - 1);
        ChildId { index: index as u32, ..self }
    }

    /// Returns one of its ports. Whether that is an input or an output follows from its role in the coupling.
    #[inline]
    pub fn port(self, port: PortId) -> Endpoint {
        Endpoint { child: self, port }
    }
}

/// A port of a component, without its type.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Endpoint {
    pub(crate) child: ChildId,
    pub(crate) port: PortId,
}

/// The source of a coupling: a component's output, or the coupled model's own input.
pub struct Source<T>(pub(crate) Endpoint, PhantomData<fn() -> T>);

/// The target of a coupling: a component's input, or the coupled model's own output.
pub struct Target<T>(pub(crate) Endpoint, PhantomData<fn() -> T>);

/// An array of [`Source`]s.
pub struct Sources<T>(Endpoint, PhantomData<fn() -> T>);

/// An array of [`Target`]s.
pub struct Targets<T>(Endpoint, PhantomData<fn() -> T>);

macro_rules! typed_endpoints {
    ($($make:ident: $end:ident),*) => {$(
        impl ChildId {
            #[doc(hidden)]
            #[inline]
            pub fn $make<T>(self, position: usize) -> $end<T> {
                $end(self.port(PortId::new(position, 0)), PhantomData)
            }
        }

        impl<T> Copy for $end<T> {}

        impl<T> Clone for $end<T> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<T> Serialize for $end<T> {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                self.0.serialize(serializer)
            }
        }

        impl<'de, T> Deserialize<'de> for $end<T> {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                Endpoint::deserialize(deserializer).map(|endpoint| $end(endpoint, PhantomData))
            }
        }

        impl<T> fmt::Debug for $end<T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_tuple(stringify!($end)).field(&self.0).finish()
            }
        }
    )*};
}

typed_endpoints!(source: Source, sources: Sources, target: Target, targets: Targets);

impl Endpoint {
    #[inline]
    fn element(self, index: usize) -> Endpoint {
        self.child.port(PortId::new(self.port.position(), index))
    }
}

impl<T> Sources<T> {
    /// Returns one element. If it does not exist, building the simulation reports that.
    #[inline]
    pub fn at(self, index: usize) -> Source<T> {
        Source(self.0.element(index), PhantomData)
    }
}

impl<T> Targets<T> {
    /// Returns one element. If it does not exist, building the simulation reports that.
    #[inline]
    pub fn at(self, index: usize) -> Target<T> {
        Target(self.0.element(index), PhantomData)
    }
}

impl<T> Source<T> {
    /// Returns the port's identifier within its model.
    pub fn id(self) -> PortId {
        self.0.port
    }
}

impl<T> Target<T> {
    /// Returns the port's identifier within its model.
    pub fn id(self) -> PortId {
        self.0.port
    }
}

/// A port that carries `Self` can take messages of type `T`.
#[diagnostic::on_unimplemented(
    message = "a port that sends `{T}` cannot be coupled to one that takes `{Self}`",
    label = "this port takes `{Self}`",
    note = "`connect_with` converts messages on the way"
)]
pub trait Accepts<T> {}

#[diagnostic::do_not_recommend]
impl<T: Payload> Accepts<T> for T {}

#[diagnostic::do_not_recommend]
impl<T: Message> Accepts<T> for Anything {}
