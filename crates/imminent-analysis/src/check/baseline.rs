//! The observer of the baseline run. It limits the run's length, and tests each message for a serialization round trip.

use std::ops::ControlFlow;

use imminent_core::Time;
use imminent_core::dynamic::{AnyMessage, MessageType, PortId, PortList};
use imminent_core::observe::{Component, Observer, Step};

use super::debug_text::{are_equivalent, excerpt_difference};
use super::ties::TieRecorder;
use super::{Finding, FindingKind};

/// Bounds the round trips in a zero-time loop, which sends millions of messages before it is detected.
const MAX_MESSAGES_PER_INSTANT: usize = 100_000;

#[derive(Default)]
pub(super) struct BaselineRun {
    /// The number of transitions until the run is paused, or `None` for no limit.
    budget: Option<usize>,
    instant: Time,
    message_count: usize,
    sent_types: Vec<&'static MessageType>,
    /// The types that failed the round trip. Each is reported once.
    reported_types: Vec<&'static MessageType>,
    pub findings: Vec<Finding>,
    pub ties: Option<TieRecorder>,
    /// Whether a component has received a message from outside the model.
    pub has_external_input: bool,
}

impl BaselineRun {
    pub fn new(budget: Option<usize>) -> BaselineRun {
        BaselineRun { budget, ..BaselineRun::default() }
    }

    fn check_message(
        &mut self,
        owner: Component<'_>,
        ports: &PortList,
        id: PortId,
        message: &dyn AnyMessage,
    ) {
        let message_type = message.message_type();
        self.message_count += 1;
        if self.message_count > MAX_MESSAGES_PER_INSTANT || self.reported_types.contains(&message_type) {
            return;
        }
        if let Err(reason) = check_round_trip(message) {
            self.reported_types.push(message_type);
            let (path, port, time) = (owner.path(), ports.label(id), self.instant);
            self.findings.push(Finding {
                kind: FindingKind::Serialization,
                message: format!("the `{message_type:?}` at `{path}.{port}` at time {time} fails a serialization round trip: {reason}"),
                component: Some(path),
                time: Some(time),
            });
        }
    }
}

impl Observer for BaselineRun {
    fn observe(&mut self, step: &Step<'_>) -> ControlFlow<()> {
        if step.time() > self.instant {
            (self.instant, self.message_count) = (step.time(), 0);
        }
        self.ties.iter_mut().for_each(|ties| ties.record(step));
        for sent in step.sent() {
            if !self.sent_types.contains(&sent.message.message_type()) {
                self.sent_types.push(sent.message.message_type());
            }
            self.check_message(sent.sender, &sent.sender.interface().outputs, sent.port, sent.message);
        }
        // A type that no component sends originates from external input, or from a coupling's mapping function.
        for transition in step.transitions() {
            let receiver = transition.component();
            for input in transition.inputs() {
                self.has_external_input |= input.sender.is_none();
                if !self.sent_types.contains(&input.message.message_type()) {
                    self.check_message(receiver, &receiver.interface().inputs, input.port, input.message);
                }
            }
        }
        self.budget = self.budget.map(|remaining| remaining.saturating_sub(step.transitions().len()));
        if self.budget != Some(0) {
            return ControlFlow::Continue(());
        }
        self.budget = None;
        ControlFlow::Break(())
    }
}

fn check_round_trip(message: &dyn AnyMessage) -> Result<(), String> {
    const HINT: &str =
        "serde's `tag`, `untagged`, `flatten` and `skip_serializing_if` do not work in a binary format";
    if message.downcast_ref::<f64>().is_some() {
        return Ok(());
    }
    let mut bytes = Vec::new();
    message.encode(&mut bytes).map_err(|error| match error.to_string() {
        error if error.contains("pickle") => format!("serialization failed ({error})"),
        error => format!("serialization failed ({error})\n{HINT}"),
    })?;
    let copy = message.message_type().decode(&bytes);
    let copy = copy.map_err(|_| format!("deserialization failed\n{HINT}"))?;
    let (before, after) = (format!("{message:?}"), format!("{copy:?}"));
    if are_equivalent(&before, &after) {
        return Ok(());
    }
    let [before, after] = excerpt_difference(&before, &after);
    Err(format!("the value changed\nbefore: {before}\nafter:  {after}"))
}
