//! The atomic model of Parallel DEVS.

use std::fmt::Debug;

use super::{Deferral, Setup, SilentSteps, Structure, TestInputs};
use crate::messaging::ControlFlags;
use crate::model::{Inputs, Outputs, Ports};
use crate::results::Results;
use crate::time::Time;

/// An atomic Parallel DEVS model: a state, and the functions that change it. Only `time_advance` is required.
///
/// ```
/// # extern crate imminent_core as imminent;
/// use imminent::prelude::*;
///
/// /// Repeats the last number that it heard, one unit later.
/// #[derive(Debug, Ports)]
/// #[input(heard: u32)]
/// #[output(said: u32)]
/// struct Echo {
///     word: Option<u32>,
/// }
///
/// impl Atomic for Echo {
///     fn time_advance(&self) -> Time {
///         if self.word.is_some() { Time::whole(1) } else { Time::INFINITY }
///     }
///
///     fn output(&self, y: &mut Outputs<Self>) {
///         y.said.send_all(self.word);
///     }
///
///     fn internal(&mut self) {
///         self.word = None;
///     }
///
///     fn external(&mut self, _elapsed: Time, x: &Inputs<Self>) {
///         self.word = x.heard.iter().copied().max();
///     }
/// }
/// ```
#[allow(unused_variables)]
pub trait Atomic: Ports + Debug + Send {
    /// Whether the model may call `stop_run`. A parallel run needs this, so as not to run past the stop.
    const CAN_STOP_RUN: bool = false;

    /// Whether `initialize` calls [`Setup::is_input_coupled`] or [`Setup::search_downstream`]. If so, every rank of a
    /// cluster keeps the routes of the whole model.
    const INSPECTS_COUPLINGS: bool = false;

    /// Whether the model implements [`change_structure`](Self::change_structure). It must then be inside a dynamic model.
    const CHANGES_STRUCTURE: bool = false;

    /// The functions that handle a sequence of elements of a neighborhood array in one call.
    #[doc(hidden)]
    const SWEEP_FUNCTIONS: Option<crate::sweep::SweepFunctions<Self>> = None;

    /// The time advance function ta. Returns how long the model stays in this state if no input arrives. It is called
    /// after every transition, and counts from that transition.
    fn time_advance(&self) -> Time;

    /// Returns which steps of the current instant a time advance of zero waits for. It has no effect on any other
    /// time advance.
    #[inline]
    fn deferral(&self) -> Deferral {
        Deferral::None
    }

    /// The output function λ. It is called when the time advance has elapsed, just before the transition.
    #[inline]
    fn output(&self, y: &mut Outputs<Self>) {}

    /// The internal transition δint. It is applied when the time advance has elapsed and there is no input.
    #[inline]
    fn internal(&mut self) {}

    /// The external transition δext. It is applied when input arrives earlier, `elapsed` after the previous transition.
    #[inline]
    fn external(&mut self, elapsed: Time, x: &Inputs<Self>) {}

    /// The confluent transition δcon. It is applied when input arrives just as the time advance has elapsed.
    #[inline]
    fn confluent(&mut self, x: &Inputs<Self>) {
        self.internal();
        self.external(Time::ZERO, x);
    }

    /// Changes the [dynamic](crate::Coupled::dynamic) coupled model that contains this component. It is called at the end
    /// of each step in which the component made a transition, and `time_advance` is called again after it. The model
    /// must set [`CHANGES_STRUCTURE`](Self::CHANGES_STRUCTURE).
    #[inline]
    fn change_structure(&mut self, structure: &mut Structure<Self>) {}

    /// Returns `CHANGES_STRUCTURE`, unless that is known only at run time.
    #[doc(hidden)]
    #[inline(always)]
    fn changes_structure(&self) -> bool {
        Self::CHANGES_STRUCTURE
    }

    /// Initializes the state. It is called once, before the component's first step.
    #[inline]
    fn initialize(&mut self, setup: &mut Setup) {}

    /// Reports the results of a run that ends at `end`.
    fn results(&self, end: Time, out: &mut Results) {}

    /// Discards the statistics so far, and counts from `start` on, which is not in the past. It is called on a state
    /// that has been restored for a sweep, or with another warm-up.
    fn restart_statistics(&mut self, start: Time) {}

    /// Returns why this state cannot be saved in a checkpoint, for a model whose answer depends on the state. It is
    /// called after `initialize` and before each save. A model must also [opt in](crate::checkpoint::Persist).
    ///
    /// # Errors
    /// The error completes the sentence "… cannot be saved in a checkpoint: ".
    fn check_savable(&self) -> Result<(), String> {
        Ok(())
    }

    /// Returns one word for the state, for traces and the viewer.
    fn phase(&self) -> String {
        get_default_phase(self.time_advance())
    }

    /// Returns the state as text, for traces and the viewer.
    fn describe(&self) -> String {
        format!("{self:?}")
    }

    /// Declares named inputs, which the viewer offers and which `check` and the test bench can inject.
    fn test_inputs(&self, tests: &mut TestInputs<Self>) {}

    /// Returns a lower bound on the time from an input to any output that the input causes. A parallel run reads it
    /// once, to let its partitions run independently, and fails if the model violates it.
    fn lookahead(&self) -> Time {
        Time::ZERO
    }

    /// A model most of whose events send nothing, such as one that hosts processes, returns its [`SilentSteps`].
    #[doc(hidden)]
    #[inline(always)]
    fn get_silent_steps(&mut self) -> Option<&mut SilentSteps> {
        None
    }
}

pub(super) fn get_default_phase(time_advance: Time) -> String {
    if time_advance.is_finite() { "active" } else { "passive" }.into()
}

impl<M: Atomic> Inputs<'_, M> {
    /// Ends the run once the steps at this time are done. The model must set [`Atomic::CAN_STOP_RUN`].
    pub fn stop_run(&self) {
        stop_run::<M>(self.flags());
    }
}

impl<M: Atomic> Outputs<'_, M> {
    /// Ends the run once the steps at this time are done. The model must set [`Atomic::CAN_STOP_RUN`].
    pub fn stop_run(&self) {
        stop_run::<M>(self.flags());
    }
}

fn stop_run<M: Atomic>(flags: &ControlFlags) {
    const { assert!(M::CAN_STOP_RUN, "a model that calls `stop_run` needs `const CAN_STOP_RUN: bool = true;`") };
    flags.stop();
}
