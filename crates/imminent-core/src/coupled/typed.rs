//! The coupled model that users write.

use std::marker::PhantomData;
use std::ops::Range;

use super::{AnyModel, ArrayHandle, Candidate, Coupling, Handle, Model, UntypedCoupled};
use crate::messaging::Message;
use crate::model::TestInput;
use crate::model::{Accepts, Interface, Ports, Source, Target};
use crate::time::Time;

/// Components and the couplings between them. It can be run, or be a component of another.
///
/// ```
/// # extern crate imminent_core as imminent;
/// # use imminent::prelude::*;
/// # #[derive(Debug, Ports)]
/// # #[input(job: u32)]
/// # #[output(done: u32)]
/// # struct Machine;
/// # impl Atomic for Machine {
/// #     fn time_advance(&self) -> Time { Time::INFINITY }
/// # }
/// #[derive(Ports)]
/// #[input(job: u32)]
/// #[output(done: u32)]
/// struct Line;
///
/// let mut line = Coupled::with_ports(Line);
/// let machines = line.add_many("machine", 10, |_| Machine);
/// line.connect(line.ports().job, machines.at(0).job);
/// line.connect_each(0..9, move |i| [(machines.at(i).done, machines.at(i + 1).job)]);
/// line.connect_delayed(machines.at(9).done, line.ports().done, Time::whole(5));
/// # Simulation::new(line).unwrap();
/// ```
///
/// A coupling of the wrong type or direction does not compile. Other mistakes, such as a name used twice, are all
/// reported by [`Simulation::new`](crate::Simulation::new).
pub struct Coupled<P: Ports = ()> {
    pub(crate) untyped: UntypedCoupled,
    pub(crate) marker: P,
}

impl Coupled {
    /// Returns an empty model with no ports of its own.
    pub fn new() -> Coupled {
        Coupled::with_ports(())
    }
}

impl Default for Coupled {
    fn default() -> Coupled {
        Coupled::new()
    }
}

impl<P: Ports> Coupled<P> {
    /// Returns an empty model with the ports that `marker` derives.
    pub fn with_ports(marker: P) -> Self {
        Coupled { untyped: UntypedCoupled::new(Interface::of(&marker)), marker }
    }

    /// Declares that its components can add and remove components and couplings during a run, in
    /// [`Atomic::change_structure`](crate::Atomic::change_structure).
    #[must_use]
    pub fn dynamic(mut self) -> Self {
        self.untyped.set_dynamic();
        self
    }

    /// Sets the tie-breaking function of Classic DEVS, which needs [`Settings::classic`](crate::Settings::classic).
    ///
    /// `select` receives the two or more children that are imminent, in order of `add`, and returns the index of the one
    /// that makes its transition. The default is the first.
    pub fn select(&mut self, select: impl Fn(&[Candidate]) -> usize + Send + Sync + 'static) {
        self.untyped.select(select);
    }

    /// Returns the model's own ports, for its couplings and, if it is the top model, for input and output.
    pub fn ports(&self) -> P::Inside {
        P::inside(self.untyped.self_id())
    }

    /// Adds a component, and returns its handle. `name` must be unique and not empty, and must contain no dot.
    pub fn add<M: Model>(&mut self, name: impl Into<String>, model: M) -> Handle<M> {
        Handle::new(self.untyped.add(name.into(), model))
    }

    /// Adds `name[0]` to `name[count - 1]`. `create` is called with each index when the simulation is built.
    pub fn add_many<M: Model>(
        &mut self,
        name: impl Into<String>,
        count: usize,
        create: impl Fn(usize) -> M + 'static,
    ) -> ArrayHandle<M> {
        ArrayHandle { first: self.untyped.add_many(name.into(), count, create), count, model: PhantomData }
    }

    /// Declares a named test message for one of its own inputs. It is used when this is the top model.
    pub fn test_input<T: Message, U: Accepts<T>>(
        &mut self,
        name: impl Into<String>,
        port: Source<U>,
        message: T,
    ) {
        self.untyped.test_inputs.push(TestInput {
            name: name.into(),
            port: port.id(),
            message: Box::new(message),
        });
    }

    /// Couples two ports.
    pub fn connect<T, U: Accepts<T>>(&mut self, from: Source<T>, to: Target<U>) {
        self.connect_delayed(from, to, Time::ZERO);
    }

    /// Couples two ports with a delay. A message arrives in the first step of its time.
    pub fn connect_delayed<T, U: Accepts<T>>(&mut self, from: Source<T>, to: Target<U>, delay: Time) {
        self.untyped.connect(Coupling::new(from.0, to.0, delay));
    }

    /// Couples two ports through a pure function.
    pub fn connect_with<T: Message, U: Message>(
        &mut self,
        from: Source<T>,
        to: Target<U>,
        map: impl Fn(&T) -> U + Send + Sync + 'static,
    ) {
        self.untyped.connect_with(from.0, to.0, map);
    }

    /// Couples the pairs of ports that `rule` gives for each index: an array, an `Option` or any iterator.
    ///
    /// The rule is called when the simulation is built, so a million couplings take no memory until then.
    pub fn connect_each<T, U: Accepts<T>, Pairs: IntoIterator<Item = (Source<T>, Target<U>)>>(
        &mut self,
        indices: Range<usize>,
        rule: impl Fn(usize) -> Pairs + 'static,
    ) {
        self.connect_each_delayed(indices, Time::ZERO, rule);
    }

    /// Adds couplings like [`connect_each`](Self::connect_each), each with `delay`.
    pub fn connect_each_delayed<T, U: Accepts<T>, Pairs: IntoIterator<Item = (Source<T>, Target<U>)>>(
        &mut self,
        indices: Range<usize>,
        delay: Time,
        rule: impl Fn(usize) -> Pairs + 'static,
    ) {
        self.untyped.connect_each(indices, move |index, couplings| {
            couplings.extend(rule(index).into_iter().map(|(from, to)| Coupling::new(from.0, to.0, delay)));
        });
    }
}

impl<P: Ports> Model for Coupled<P> {
    type Ports = P;

    fn into_any(self) -> AnyModel {
        self.untyped.into_any()
    }
}

impl<P: Ports> From<Coupled<P>> for UntypedCoupled {
    fn from(model: Coupled<P>) -> UntypedCoupled {
        model.untyped
    }
}
