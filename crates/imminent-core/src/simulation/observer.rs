//! The interface through which traces, checks and the viewer observe a run.

use std::ops::ControlFlow;

use super::Step;

/// Receives each step after its transitions have been applied. A run without an observer has no cost for this.
///
/// A closure that takes a [`Step`] is an observer, and so are pairs, `Option`s and `Vec`s of observers.
///
/// ```
/// # use imminent_core::{observe::Step, prelude::*};
/// # let mut simulation = Simulation::new(Coupled::new())?;
/// simulation.run_with(&mut |step: &Step| {
///     for sent in step.sent() {
///         println!("{} {}.{}: {:?}", step.time(), sent.sender.path(), sent.port_name(), sent.message);
///     }
/// })?;
/// # Ok::<(), imminent_core::Error>(())
/// ```
pub trait Observer {
    /// Inspects a step. Returning `Break` pauses the run after it.
    fn observe(&mut self, step: &Step<'_>) -> ControlFlow<()>;

    /// Returns whether the observer reads only a step's time, number and outputs. It may then miss the steps that have
    /// no output and receive the others late, which lets partitions run in lookahead windows.
    fn needs_only_outputs(&self) -> bool {
        false
    }
}

impl<F: FnMut(&Step<'_>)> Observer for F {
    fn observe(&mut self, step: &Step<'_>) -> ControlFlow<()> {
        self(step);
        ControlFlow::Continue(())
    }
}

impl<O: Observer> Observer for Option<O> {
    fn observe(&mut self, step: &Step<'_>) -> ControlFlow<()> {
        observe_all(self.as_mut_slice(), step)
    }

    fn needs_only_outputs(&self) -> bool {
        self.iter().all(O::needs_only_outputs)
    }
}

impl<O: Observer> Observer for Vec<O> {
    fn observe(&mut self, step: &Step<'_>) -> ControlFlow<()> {
        observe_all(self, step)
    }

    fn needs_only_outputs(&self) -> bool {
        self.iter().all(O::needs_only_outputs)
    }
}

impl<A: Observer, B: Observer> Observer for (A, B) {
    fn observe(&mut self, step: &Step<'_>) -> ControlFlow<()> {
        observe_all(&mut [&mut self.0 as &mut dyn Observer, &mut self.1], step)
    }

    fn needs_only_outputs(&self) -> bool {
        self.0.needs_only_outputs() && self.1.needs_only_outputs()
    }
}

impl Observer for &mut (dyn Observer + '_) {
    fn observe(&mut self, step: &Step<'_>) -> ControlFlow<()> {
        (**self).observe(step)
    }

    fn needs_only_outputs(&self) -> bool {
        (**self).needs_only_outputs()
    }
}

/// Every observer receives the step, even if an earlier one requests a pause.
fn observe_all(observers: &mut [impl Observer], step: &Step<'_>) -> ControlFlow<()> {
    let pause = observers.iter_mut().fold(false, |pause, observer| observer.observe(step).is_break() | pause);
    if pause { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
}
