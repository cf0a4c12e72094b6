//! The trait that `#[derive(Ports)]` implements.

use std::sync::Arc;

use super::{BagFactory, ChildId, Elements, SenderFactory};

use crate::checkpoint::Persist;
use crate::messaging::{MessageType, Payload};
use crate::model::DynamicAtomic;

/// The typed ports of a model. Derive it:
///
/// ```
/// # extern crate imminent_core as imminent;
/// # use imminent::prelude::*;
/// #[derive(Ports)]
/// #[input(packet: String, reset: Anything)]
/// #[output(to[self.ways]: String)]
/// struct Switch {
///     ways: usize,
/// }
/// ```
///
/// `name[size]` is a port array. Its size is read once, when the simulation is built. It is a `usize`, or a
/// list of strings that gives each element a name of its own.
///
/// The attribute `#[checkpoint]` lets an atomic model be [saved](crate::checkpoint::Persist).
#[diagnostic::on_unimplemented(message = "`{Self}` has no ports", note = "add `#[derive(Ports)]` to it")]
pub trait Ports: Sized + 'static {
    /// A [`Bag`](crate::Bag) for each input.
    type Bags<'step>;
    /// A [`Sender`](crate::Sender) for each output.
    type Senders<'step>;
    /// The ports as the enclosing model couples them: inputs are targets and outputs are sources.
    type Outside: Copy;
    /// A coupled model's ports as it couples them itself: inputs are sources and outputs are targets.
    type Inside: Copy;

    #[doc(hidden)]
    const INPUTS: &'static [Declaration];
    #[doc(hidden)]
    const OUTPUTS: &'static [Declaration];

    /// Whether `as_dynamic` returns a model.
    #[doc(hidden)]
    const IS_DYNAMIC: bool = false;

    /// Returns the model if it gives its ports at run time, in place of `INPUTS` and `OUTPUTS`.
    #[doc(hidden)]
    #[inline]
    fn as_dynamic(&self) -> Option<&dyn DynamicAtomic> {
        None
    }

    /// Returns the model if it has the attribute `#[checkpoint]`.
    #[doc(hidden)]
    fn as_persistent(&self) -> Option<&dyn Persist> {
        None
    }
    #[doc(hidden)]
    fn as_persistent_mut(&mut self) -> Option<&mut dyn Persist> {
        None
    }
    /// Appends the size of each array, inputs first.
    #[doc(hidden)]
    fn array_sizes(&self, sizes: &mut Vec<Elements>);
    #[doc(hidden)]
    fn bags(factory: BagFactory<'_>) -> Self::Bags<'_>;
    #[doc(hidden)]
    fn senders(factory: SenderFactory<'_>) -> Self::Senders<'_>;
    #[doc(hidden)]
    fn outside(factory: ChildId) -> Self::Outside;
    #[doc(hidden)]
    fn inside(factory: ChildId) -> Self::Inside;
}

/// No ports.
impl Ports for () {
    type Bags<'step> = ();
    type Senders<'step> = ();
    type Outside = ();
    type Inside = ();

    const INPUTS: &'static [Declaration] = &[];
    const OUTPUTS: &'static [Declaration] = &[];

    fn array_sizes(&self, _: &mut Vec<Elements>) {}
    fn bags(_: BagFactory<'_>) {}
    fn senders(_: SenderFactory<'_>) {}
    fn outside(_: ChildId) {}
    fn inside(_: ChildId) {}
}

/// A port as written in an attribute.
pub struct Declaration {
    pub(super) name: &'static str,
    pub(super) message_type: Option<&'static MessageType>,
    pub(super) is_array: bool,
}

#[doc(hidden)]
impl Declaration {
    pub const fn new<T: Payload>(name: &'static str, is_array: bool) -> Declaration {
        Declaration { name, message_type: T::TYPE, is_array }
    }
}

/// What can stand between the brackets of a port array.
#[diagnostic::on_unimplemented(
    message = "the size of a port array is a `usize` or a list of names, not `{Self}`"
)]
#[doc(hidden)]
pub trait ArraySize {
    fn elements(&self) -> Elements;
}

impl ArraySize for usize {
    fn elements(&self) -> Elements {
        Elements::Numbered(*self)
    }
}

impl ArraySize for Arc<[String]> {
    fn elements(&self) -> Elements {
        Elements::Named(self.clone())
    }
}

impl ArraySize for Vec<String> {
    fn elements(&self) -> Elements {
        Elements::Named(self.as_slice().into())
    }
}
