//! Atomic and coupled models as components.

use super::UntypedCoupled;
use crate::components::{ComponentArrays, StateIndex};
use crate::model::Atomic;
use crate::model::Ports;

/// An atomic or a coupled model.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a model",
    note = "a model implements `Atomic`, or is a `Coupled`"
)]
pub trait Model: Sized + 'static {
    /// The type that declares its ports.
    type Ports: Ports;

    /// Erases the model's type.
    fn into_any(self) -> AnyModel;

    /// Creates the component. An array of atomic models needs no box for each element with this.
    #[doc(hidden)]
    fn instantiate(self, arrays: &mut ComponentArrays) -> Instantiated {
        match self.into_any().0 {
            AnyModelKind::Atomic(insert_state) => Instantiated::Atomic(insert_state(arrays)),
            AnyModelKind::Other(instantiated) => instantiated,
        }
    }

    /// Creates the component as an element of an array.
    #[doc(hidden)]
    fn instantiate_element(self, arrays: &mut ComponentArrays) -> Instantiated {
        self.instantiate(arrays)
    }
}

impl<M: Atomic> Model for M {
    type Ports = M;

    fn into_any(self) -> AnyModel {
        AnyModel(AnyModelKind::Atomic(Box::new(|arrays| arrays.insert(self))))
    }

    #[inline]
    fn instantiate(self, arrays: &mut ComponentArrays) -> Instantiated {
        Instantiated::Atomic(arrays.insert(self))
    }

    #[inline]
    fn instantiate_element(self, arrays: &mut ComponentArrays) -> Instantiated {
        Instantiated::Atomic(arrays.insert_element(self))
    }
}

/// A model of any type, from [`Model::into_any`].
pub struct AnyModel(AnyModelKind);

enum AnyModelKind {
    Atomic(Box<dyn FnOnce(&mut ComponentArrays) -> StateIndex>),
    Other(Instantiated),
}

/// An instantiated component. The state of an atomic one is in its component array.
pub enum Instantiated {
    Atomic(StateIndex),
    Coupled(Box<UntypedCoupled>),
    Invalid(String),
}

impl AnyModel {
    /// Returns a placeholder for a component that could not be created. Building the simulation reports `message`.
    pub fn invalid(message: impl Into<String>) -> AnyModel {
        AnyModel(AnyModelKind::Other(Instantiated::Invalid(message.into())))
    }

    pub(super) fn into_coupled(self) -> Option<Box<UntypedCoupled>> {
        match self.0 {
            AnyModelKind::Other(Instantiated::Coupled(untyped)) => Some(untyped),
            _ => None,
        }
    }
}

impl Model for AnyModel {
    type Ports = ();

    fn into_any(self) -> AnyModel {
        self
    }
}

impl Model for UntypedCoupled {
    type Ports = ();

    fn into_any(self) -> AnyModel {
        AnyModel(AnyModelKind::Other(Instantiated::Coupled(Box::new(self))))
    }
}
