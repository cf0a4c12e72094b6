//! Inputs that a model declares for testing it.

use std::marker::PhantomData;

use crate::messaging::{AnyMessage, Message};
use crate::model::{Accepts, ChildId, ModelId, PortId, Ports, Target};

/// A message that a model declares for one of its input ports. Messages with the same name arrive together.
#[derive(Debug)]
pub struct TestInput {
    /// The name that the viewer and the test bench use.
    pub name: String,
    /// The input port.
    pub port: PortId,
    /// The message.
    pub message: Box<dyn AnyMessage>,
}

/// The list that [`Atomic::test_inputs`](crate::Atomic::test_inputs) fills.
///
/// ```
/// # extern crate imminent_core as imminent;
/// # use imminent::prelude::*;
/// # #[derive(Debug, Ports)]
/// # #[input(level: f64)]
/// # struct Alarm;
/// impl Atomic for Alarm {
/// #   fn time_advance(&self) -> Time { Time::INFINITY }
///     fn test_inputs(&self, tests: &mut TestInputs<Self>) {
///         tests.add("flood", tests.ports().level, 9.5);
///     }
/// }
/// ```
pub struct TestInputs<P> {
    pub(crate) list: Vec<TestInput>,
    model: PhantomData<P>,
}

impl<P: Ports> TestInputs<P> {
    pub(crate) fn new() -> Self {
        TestInputs { list: Vec::new(), model: PhantomData }
    }

    /// Returns the model's ports.
    pub fn ports(&self) -> P::Outside {
        P::outside(ChildId::new(ModelId::generate(), 0))
    }

    /// Declares a message for a port.
    pub fn add<T: Message, U: Accepts<T>>(&mut self, name: impl Into<String>, port: Target<U>, message: T) {
        self.list.push(TestInput { name: name.into(), port: port.id(), message: Box::new(message) });
    }
}
