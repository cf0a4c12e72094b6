//! Typed references to components.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Model;
use crate::fail;
use crate::model::{ChildId, Ports};

/// A component of a coupled model. Each of its ports is a field, and
/// [`Simulation::state`](crate::Simulation::state) takes it to read the state.
pub struct Handle<M: Model> {
    pub(crate) child: ChildId,
    ports: <M::Ports as Ports>::Outside,
}

impl<M: Model> Handle<M> {
    #[inline]
    pub(crate) fn new(child: ChildId) -> Self {
        Handle { child, ports: M::Ports::outside(child) }
    }
}

impl<M: Model> Deref for Handle<M> {
    type Target = <M::Ports as Ports>::Outside;

    #[inline]
    fn deref(&self) -> &Self::Target {
        &self.ports
    }
}

/// An array of components, from [`Coupled::add_many`](crate::Coupled::add_many).
pub struct ArrayHandle<M> {
    pub(super) first: ChildId,
    pub(super) count: usize,
    pub(super) model: PhantomData<fn() -> M>,
}

impl<M: Model> ArrayHandle<M> {
    /// Returns one element.
    ///
    /// # Panics
    /// Panics if `index` is out of range. While a simulation is being built, that becomes an error.
    #[inline]
    #[track_caller]
    pub fn at(self, index: usize) -> Handle<M> {
        let count = self.count;
        if index >= count {
            fail!("there is no element {index} in an array of {count} components");
        }
        Handle::new(self.first.nth(index))
    }

    /// Returns the number of elements.
    pub fn len(self) -> usize {
        self.count
    }

    /// Returns whether the array has no elements.
    pub fn is_empty(self) -> bool {
        self.count == 0
    }

    /// Returns every element.
    pub fn iter(self) -> impl ExactSizeIterator<Item = Handle<M>> + DoubleEndedIterator {
        (0..self.count).map(move |index| self.at(index))
    }
}

impl<M: Model> Copy for Handle<M> {}

impl<M: Model> Clone for Handle<M> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<M> Copy for ArrayHandle<M> {}

impl<M> Clone for ArrayHandle<M> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<M: Model> PartialEq for Handle<M> {
    fn eq(&self, other: &Self) -> bool {
        self.child == other.child
    }
}

impl<M: Model> Eq for Handle<M> {}

/// A component of a dynamic model can save the handles of its siblings in a checkpoint.
impl<M: Model> Serialize for Handle<M> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.child.serialize(serializer)
    }
}

impl<'de, M: Model> Deserialize<'de> for Handle<M> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        ChildId::deserialize(deserializer).map(Handle::new)
    }
}

impl<M: Model> fmt::Debug for Handle<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Handle").field(&self.child).finish()
    }
}

impl<M> fmt::Debug for ArrayHandle<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ArrayHandle").field("first", &self.first).field("count", &self.count).finish()
    }
}
