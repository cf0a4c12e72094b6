//! Finds, during `check`, the mutations that Rust's compiler would reject. It compares descriptions of the objects.

use imminent::Time;
use imminent::testing::{FindingKind, excerpt_difference, report_finding};
use pyo3::prelude::*;

use super::PythonAtomic;
use crate::cpython::BoxedResult;
use crate::error::suppress_exception;
use crate::message::{PythonObject, describe_state, describe_value};

/// A component may describe this much text, and `BYTES_PER_CALL` more for each call. Beyond that, its calls are sampled,
/// so that a growing state does not make a check take quadratic time.
const INITIAL_BYTES: isize = 1 << 18;
const BYTES_PER_CALL: isize = 128;

/// A message with its port's name and its description.
pub type MessageSnapshot = (String, Py<PyAny>, String);

/// The snapshots of one component.
#[derive(Default)]
pub struct Probe {
    /// The path of the component.
    pub path: String,
    /// The time of the latest call.
    now: Time,
    /// The bytes described so far, less the allowance of each call.
    spent_bytes: isize,
    /// The description of the state after the latest transition.
    state: Option<String>,
    /// The objects that were sent or received in this step.
    messages: Vec<MessageSnapshot>,
}

/// Returns `None` for an object whose `repr` fails, which then is not checked.
fn try_describe(
    describe: fn(&Bound<'_, PyAny>) -> PyResult<String>,
    value: &Bound<'_, PyAny>,
) -> Option<String> {
    describe(value).map_err(|error| suppress_exception(value.py(), error)).ok()
}

impl Probe {
    fn describe_model(&mut self, model: &Bound<'_, PyAny>) -> Option<String> {
        let text = (self.spent_bytes < INITIAL_BYTES).then(|| try_describe(describe_state, model))??;
        self.spent_bytes += text.len().cast_signed();
        Some(text)
    }

    fn report(&self, kind: FindingKind, summary: &str, [before, after]: [&str; 2], help: &str) {
        let [before, after] = excerpt_difference(before, after);
        let message = format!("`{}` {summary}\nbefore: {before}\nafter:  {after}\n{help}", self.path);
        report_finding(kind, &self.path, self.now, message);
    }

    /// Checks that the state has not changed since the latest transition, and returns its description.
    pub fn begin_call(&mut self, model: &Bound<'_, PyAny>, now: Time) -> Option<String> {
        (self.now, self.spent_bytes) = (now, self.spent_bytes - BYTES_PER_CALL);
        let before = self.state.take()?;
        let after = try_describe(describe_state, model)?;
        if before != after {
            let summary = format!("had its state changed by another component, at or before time {now}");
            let help = "the two share a mutable object, such as a message; send or keep a copy";
            self.report(FindingKind::SharedMutation, &summary, [&before, &after], help);
        }
        Some(after)
    }

    /// Begins a call of `output`, and returns the description for [`end_output`](Self::end_output).
    pub fn begin_output(&mut self, model: &Bound<'_, PyAny>, now: Time) -> Option<String> {
        self.begin_call(model, now).or_else(|| self.describe_model(model))
    }

    /// Checks that `output` has left the state as it was.
    pub fn end_output(&mut self, model: &Bound<'_, PyAny>, before: Option<String>) {
        if let Some((before, after)) =
            before.and_then(|before| Some((before, try_describe(describe_state, model)?)))
            && before != after
        {
            let summary = format!("changes its state in `output` at time {}", self.now);
            self.report(
                FindingKind::OutputMutation,
                &summary,
                [&before, &after],
                "make the change in `internal`",
            );
        }
    }

    /// Remembers a message that the current step must not change. `action` is such as "sent on `done`".
    pub fn watch_message(&mut self, action: impl FnOnce() -> String, message: &Bound<'_, PyAny>) {
        if self.spent_bytes < INITIAL_BYTES
            && let Some(text) = try_describe(describe_value, message)
        {
            self.spent_bytes += text.len().cast_signed();
            self.messages.push((action(), message.clone().unbind(), text));
        }
    }

    /// Checks the messages of this step, and remembers the new state.
    pub fn end_transition(&mut self, model: &Bound<'_, PyAny>) {
        for (action, message, before) in std::mem::take(&mut self.messages) {
            if let Some(after) = try_describe(describe_value, message.bind(model.py()))
                && before != after
            {
                let summary = format!("changes a message that it {action} at time {}", self.now);
                let help = "the sender and all receivers share a message; change a copy";
                self.report(FindingKind::SharedMutation, &summary, [&before, &after], help);
            }
        }
        self.state = self.describe_model(model);
    }
}

impl PythonAtomic {
    #[cold]
    pub(super) fn begin_probed_input(&mut self, py: Python<'_>, x: &imminent::Inputs<impl imminent::Atomic>) {
        let probe = self.probe.get_mut();
        probe.begin_call(self.model.bind(py), x.now());
        for (port, message) in
            x.all().filter_map(|(port, it)| Some((port, it.downcast_ref::<PythonObject>()?)))
        {
            probe.watch_message(
                || format!("received on `{}`", self.ports.interface.inputs.label(port)),
                message.bind(py),
            );
        }
    }

    #[cold]
    pub(super) fn call_probed_output(&self, py: Python<'_>, now: Time) -> BoxedResult<()> {
        let (model, mut probe) = (self.model.bind(py), self.probe.borrow_mut());
        let state = probe.begin_output(model, now);
        self.call_output(py)?;
        probe.end_output(model, state);
        for (port, message) in self.outbox.list_objects(py) {
            probe.watch_message(|| format!("sent on `{port}`"), &message);
        }
        Ok(())
    }
}
