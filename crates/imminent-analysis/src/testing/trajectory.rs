//! The recorded trajectory of the model under test, for assertions and failure messages.

use std::collections::VecDeque;
use std::fmt;
use std::ops::ControlFlow;

use imminent_core::dynamic::{AnyMessage, PortId};
use imminent_core::observe::{Component, Observer, Step, TransitionKind};
use imminent_core::{Simulation, Time};

/// The maximum number of lines to retain. The oldest are dropped first.
const MAX_LINES: usize = 200;

#[derive(Default)]
pub(super) struct Trajectory {
    lines: VecDeque<String>,
    dropped_count: usize,
    /// The outputs of the model during the latest action.
    pub outputs: Vec<(Time, PortId, Box<dyn AnyMessage>)>,
}

impl Trajectory {
    pub fn new(simulation: &Simulation) -> Trajectory {
        let mut trajectory = Trajectory::default();
        simulation.components().for_each(|component| trajectory.push_state(Time::ZERO, None, component));
        trajectory
    }

    fn push_state(&mut self, time: Time, kind: Option<TransitionKind>, component: Component<'_>) {
        let (next, event) = (component.next_time(), crate::get_event_name(kind));
        let until = if next.is_finite() { format!(" until {next}") } else { String::new() };
        let (path, phase, state) = (component.path(), component.phase(), component.describe());
        self.push_line(time, format_args!("{path} {event}: {phase}{until}, {state}"));
    }

    fn push_line(&mut self, time: Time, text: fmt::Arguments<'_>) {
        if self.lines.len() == MAX_LINES {
            self.lines.pop_front();
            self.dropped_count += 1;
        }
        self.lines.push_back(format!("{time:>10}  {text}"));
    }
}

impl Observer for Trajectory {
    fn observe(&mut self, step: &Step<'_>) -> ControlFlow<()> {
        let time = step.time();
        for sent in step.sent() {
            let (path, port) = (sent.sender.path(), sent.port_name());
            self.push_line(time, format_args!("{path}.{port} -> {:?}", sent.message));
        }
        for transition in step.transitions() {
            let component = transition.component();
            for input in transition.inputs() {
                let port = component.interface().inputs.label(input.port);
                self.push_line(time, format_args!("{}.{port} <- {:?}", component.path(), input.message));
            }
            self.push_state(time, Some(transition.kind()), component);
        }
        self.outputs.extend(step.outputs().map(|output| (time, output.port, output.message.boxed())));
        ControlFlow::Continue(())
    }
}

impl fmt::Display for Trajectory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("trajectory:")?;
        if self.dropped_count > 0 {
            write!(f, "\n{:>10}  {} earlier lines", "…", self.dropped_count)?;
        }
        self.lines.iter().try_for_each(|line| write!(f, "\n{line}"))
    }
}
