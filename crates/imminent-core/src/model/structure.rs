//! The argument of [`Atomic::change_structure`](crate::Atomic::change_structure). `simulation/structure.rs` has its methods.

use std::any::Any;
use std::marker::PhantomData;

/// Adds and removes the components and the couplings of a [dynamic](crate::Coupled::dynamic) coupled model, for a
/// component of type `M`. That model is the innermost dynamic one that contains the component.
///
/// Each change takes effect at once, and no component makes a transition until all requesters of the step have been
/// called. An invalid change ends the run with an error that names the requester.
pub struct Structure<'a, M> {
    /// The kernel, whose type this module cannot name.
    pub(crate) kernel: &'a mut dyn Any,
    pub(crate) requester: PhantomData<fn() -> M>,
}
