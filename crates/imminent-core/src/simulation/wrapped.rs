//! Closure under coupling: a coupled model as one atomic model.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fmt;

use super::Simulation;
use super::engine::Engine;
use crate::checkpoint::{Checkpoint, Persist, StateError, StateFormat, StateReader, StateWriter};
use crate::coupled::Coupled;
use crate::error::{Error, StructureError};
use crate::fail;
use crate::graph::WrapperInfo;
use crate::kernel::{Kernel, NextStep, SuperdenseTime};
use crate::messaging::RouteTarget;
use crate::model::{Atomic, Deferral, Setup};
use crate::model::{
    BagFactory, ChildId, Declaration, Elements, Inputs, Outputs, PortId, Ports, SenderFactory,
};
use crate::results::Results;
use crate::settings::Limits;
use crate::time::Time;

/// A coupled model that acts as one atomic model with the same ports, from [`Coupled::into_atomic`].
///
/// Each component gets the same bags in the same steps, and the same random stream, as it would unwrapped. Only
/// the order within a bag may differ, since all that comes from beyond the wrapper is outside input.
pub struct Wrapped<P> {
    marker: P,
    /// It is in a cell, because `output` executes the first half of an inner step.
    inner: RefCell<Simulation>,
    /// Whether the outer run has been told that a component stopped the inner one.
    has_forwarded_stop: bool,
}

impl<P: Ports + Send> Coupled<P> {
    /// Wraps this model as one atomic model.
    ///
    /// # Errors
    /// Returns [`Error::Structure`] if the model is invalid, or if a zero-delay path leads from an input directly to an
    /// output, since an atomic model cannot respond in the step of its input.
    pub fn into_atomic(self) -> Result<Wrapped<P>, Error> {
        let kernel = Box::new(Kernel::sequential(self.untyped, &Limits::default())?);
        let inner = Simulation::with_engine(Engine::Sequential(kernel), Vec::new());
        let errors = find_pass_throughs(&inner);
        if !errors.is_empty() {
            return Err(Error::Structure(errors));
        }
        Ok(Wrapped { marker: self.marker, inner: RefCell::new(inner), has_forwarded_stop: false })
    }
}

fn find_pass_throughs(inner: &Simulation) -> Vec<StructureError> {
    let (kernel, ports) = (inner.kernel(), inner.interface());
    let (mut errors, mut visited_lists) = (Vec::new(), BTreeSet::new());
    for input in ports.inputs.ids() {
        let first =
            kernel.hierarchy().get_input_route(input).map(|route| kernel.routes().first[route as usize]);
        kernel.routes().visit_targets(first, true, &mut visited_lists, |target| {
            if let RouteTarget::Outside { port } = target {
                let (from, to) = (ports.inputs.label(input), ports.outputs.label(PortId(port)));
                let message = format!("it cannot be wrapped, because `{from}` leads to `{to}` with no delay");
                errors.push(StructureError::new(String::new(), message));
            }
        });
    }
    errors
}

fn get_kernel(inner: &mut Simulation) -> &mut Kernel {
    match &mut inner.engine {
        Engine::Sequential(kernel) => kernel,
        Engine::Parallel(_) => unreachable!("a wrapped model is never divided"),
    }
}

fn unwrap_or_fail<T>(result: Result<T, Error>) -> T {
    result.unwrap_or_else(|error| {
        let message = format!("inside it, {error}");
        let mut cause = if let Error::Model { cause, .. } = error { cause } else { String::new().into() };
        cause.message = message;
        cause.raise()
    })
}

impl<P: Ports + Send> Wrapped<P> {
    /// Calls `inspect` with the inner simulation.
    pub fn inspect<R>(&self, inspect: impl FnOnce(&Simulation) -> R) -> R {
        inspect(&self.inner.borrow())
    }

    /// Executes the second half of an inner step, with the input `x`.
    fn finish_step(&mut self, x: Option<&Inputs<Self>>) {
        let inner = self.inner.get_mut();
        if let Some(x) = x {
            for (port, message) in x.all().collect::<Vec<_>>().into_iter().rev() {
                let route = unwrap_or_fail(inner.get_input_route(port, message));
                unwrap_or_fail(get_kernel(inner).deliver_now(route, message));
            }
        }
        unwrap_or_fail(get_kernel(inner).finish_step(false));
        unwrap_or_fail(get_kernel(inner).clear_messages());
        unwrap_or_fail(get_kernel(inner).release_changes());
    }

    fn is_stopping(&self) -> bool {
        self.inner.borrow().kernel().flags().is_stopping()
    }
}

impl<P: Ports + Send> Atomic for Wrapped<P> {
    const CAN_STOP_RUN: bool = true;

    fn initialize(&mut self, setup: &mut Setup) {
        let wrapper = WrapperInfo { path: setup.path(), hash: setup.path_hash(), identity: setup.identity() };
        if setup.settings().is_classic {
            fail!(
                "a wrapped model has the semantics of Parallel DEVS; add the coupled model itself to a Classic run"
            );
        }
        let kernel = get_kernel(self.inner.get_mut());
        kernel.set_time(SuperdenseTime::at(setup.now()));
        unwrap_or_fail(kernel.initialize(setup.settings(), Some(wrapper)));
    }

    fn time_advance(&self) -> Time {
        // A transition without input cannot stop the run, so that takes one more output.
        if self.is_stopping() && !self.has_forwarded_stop {
            return Time::ZERO;
        }
        let mut inner = self.inner.borrow_mut();
        get_kernel(&mut inner).find_next_step().time - inner.now()
    }

    fn deferral(&self) -> Deferral {
        if self.is_stopping() && !self.has_forwarded_stop {
            return Deferral::None;
        }
        get_kernel(&mut self.inner.borrow_mut()).find_next_step().phase
    }

    fn output(&self, y: &mut Outputs<Self>) {
        let phase = self.deferral();
        let mut inner = self.inner.borrow_mut();
        unwrap_or_fail(get_kernel(&mut inner).begin_step(NextStep { time: y.now(), phase }, false));
        let step = inner.kernel().get_current_step();
        for &(slot, port) in step.outputs.iter().rev() {
            y.send_any(PortId(port), step.messages.arena.get_any(slot));
        }
        if step.messages.flags.is_stopping() {
            y.stop_run();
        }
    }

    fn internal(&mut self) {
        self.has_forwarded_stop = self.is_stopping();
        self.finish_step(None);
    }

    fn external(&mut self, _elapsed: Time, x: &Inputs<Self>) {
        unwrap_or_fail(get_kernel(self.inner.get_mut()).begin_step(NextStep::ordinary(x.now()), false));
        self.finish_step(Some(x));
    }

    fn confluent(&mut self, x: &Inputs<Self>) {
        self.has_forwarded_stop = self.is_stopping();
        self.finish_step(Some(x));
    }

    fn results(&self, end: Time, out: &mut Results) {
        let inner = self.inner.borrow();
        unwrap_or_fail(inner.kernel().collect_all_results(end, out));
    }
}

impl<P: Ports> Ports for Wrapped<P> {
    type Bags<'step> = P::Bags<'step>;
    type Senders<'step> = P::Senders<'step>;
    type Outside = P::Outside;
    type Inside = P::Inside;

    const INPUTS: &'static [Declaration] = P::INPUTS;
    const OUTPUTS: &'static [Declaration] = P::OUTPUTS;

    fn as_persistent(&self) -> Option<&dyn Persist> {
        Some(self)
    }

    fn as_persistent_mut(&mut self) -> Option<&mut dyn Persist> {
        Some(self)
    }

    fn array_sizes(&self, sizes: &mut Vec<Elements>) {
        self.marker.array_sizes(sizes);
    }

    fn bags(factory: BagFactory<'_>) -> Self::Bags<'_> {
        P::bags(factory)
    }

    fn senders(factory: SenderFactory<'_>) -> Self::Senders<'_> {
        P::senders(factory)
    }

    fn outside(factory: ChildId) -> Self::Outside {
        P::outside(factory)
    }

    fn inside(factory: ChildId) -> Self::Inside {
        P::inside(factory)
    }
}

/// The state is one byte for `has_forwarded_stop`, followed by a checkpoint of the inner simulation.
impl<P> Persist for Wrapped<P> {
    fn get_format(&self) -> StateFormat {
        StateFormat::new("wrapped", 1)
    }

    fn save(&self, writer: StateWriter<'_>) -> Result<(), StateError> {
        let checkpoint = self.inner.borrow().save().map_err(|error| format!("inside it, {error}"))?;
        writer.write_bytes(&[&[self.has_forwarded_stop.into()], checkpoint.as_bytes()].concat())
    }

    fn restore(&mut self, reader: &mut StateReader<'_>) -> Result<(), StateError> {
        let (&has_forwarded_stop, bytes) = reader.read_bytes()?.split_first().ok_or("its state is empty")?;
        self.has_forwarded_stop = has_forwarded_stop != 0;
        let restored = Checkpoint::from_bytes(bytes.into())
            .map_err(Error::from)
            .and_then(|checkpoint| self.inner.get_mut().restore_with(&checkpoint, reader.options));
        reader.is_rescheduled = restored.map_err(|error| format!("inside it, {error}"))?;
        Ok(())
    }
}

impl<P> fmt::Debug for Wrapped<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.inner.borrow().components()).finish()
    }
}
