//! Converts an atomic or coupled model to a top model.

use imminent_core::dynamic::UntypedCoupled;
use imminent_core::{Atomic, Coupled, Model, Ports};

/// An atomic or coupled model that a [`Bench`](super::Bench) can test. `Kind` only disambiguates the two impls.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a model",
    note = "a model implements `Atomic`, or is a `Coupled`"
)]
pub trait ModelUnderTest<Kind>: Model {
    #[doc(hidden)]
    const IS_ATOMIC: bool;

    /// Returns a top model with the same ports.
    #[doc(hidden)]
    fn into_top(self) -> UntypedCoupled;
}

pub enum IsAtomic {}
pub enum IsCoupled {}

impl<M: Atomic> ModelUnderTest<IsAtomic> for M {
    const IS_ATOMIC: bool = true;

    fn into_top(self) -> UntypedCoupled {
        self.into()
    }
}

impl<P: Ports> ModelUnderTest<IsCoupled> for Coupled<P> {
    const IS_ATOMIC: bool = false;

    fn into_top(self) -> UntypedCoupled {
        self.into()
    }
}
