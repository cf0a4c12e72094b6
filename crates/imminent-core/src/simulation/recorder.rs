//! Records the outputs of the top model.

use std::ops::ControlFlow;

use super::{Observer, Step};
use crate::messaging::Message;
use crate::model::Target;
use crate::time::Time;

/// An observer that records the messages on one of the top model's own outputs.
///
/// ```
/// # extern crate imminent_core as imminent;
/// # use imminent::prelude::*;
/// #[derive(Ports)]
/// #[input(near: char)]
/// #[output(far: char)]
/// struct Cable;
///
/// let mut cable = Coupled::with_ports(Cable);
/// let ports = cable.ports();
/// cable.connect_delayed(ports.near, ports.far, Time::whole(2));
///
/// let mut simulation = Simulation::new(cable)?;
/// simulation.inject(Time::whole(1), ports.near, 'a')?;
/// let mut far = Recorder::new(ports.far);
/// simulation.run_with(&mut far)?;
/// assert_eq!(far.rows(), [(Time::whole(3), 'a')]);
/// # Ok::<(), imminent::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Recorder<T> {
    port: Target<T>,
    rows: Vec<(Time, T)>,
}

impl<T: Message> Recorder<T> {
    /// Returns a recorder for `port`. Observing panics unless that is one of the top model's own `ports()`.
    pub fn new(port: Target<T>) -> Self {
        Recorder { port, rows: Vec::new() }
    }

    /// Returns each message so far, with its time.
    pub fn rows(&self) -> &[(Time, T)] {
        &self.rows
    }
}

impl<T: Message> Observer for Recorder<T> {
    fn observe(&mut self, step: &Step<'_>) -> ControlFlow<()> {
        assert!(
            step.engine.get_any_kernel().hierarchy().is_top(self.port.0.child),
            "a recorder takes one of the top model's own `ports()`"
        );
        let on_port = step.outputs().filter(|output| output.port == self.port.id());
        let messages = on_port.filter_map(|output| output.message.downcast_ref::<T>());
        self.rows.extend(messages.map(|message| (step.time(), message.clone())));
        ControlFlow::Continue(())
    }

    fn needs_only_outputs(&self) -> bool {
        true
    }
}
