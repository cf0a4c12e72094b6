//! A bounded log of the latest events.

use std::collections::VecDeque;

use imminent_core::dynamic::{AnyMessage, PortId};
use imminent_core::observe::{Component, Received, Sent, Step};
use serde::Serialize;

use super::superdense_time::SuperdenseTime;
use crate::diagram::join_path;
use crate::svg::truncate_text;

const MAX_ENTRIES: usize = 5000;
/// The maximum number of transitions, and of messages, that are logged per step.
const MAX_PER_STEP: usize = 100;
const MAX_TEXT_LENGTH: usize = 300;

#[derive(Default)]
pub(super) struct EventLog {
    entries: VecDeque<LogEntry>,
    /// The entries after the current step, oldest first, from a run that had gone further.
    future: VecDeque<LogEntry>,
    /// The messages of the latest step.
    pub animations: Vec<MessageAnimation>,
    /// The paths of the components that had a transition or were added in the latest step.
    pub changed: Vec<String>,
}

#[derive(Clone, Serialize)]
pub(super) struct LogEntry {
    #[serde(flatten)]
    pub instant: SuperdenseTime,
    /// `message`, the name of a transition function, `added`, `removed` or `gap`.
    kind: String,
    subject: String,
    text: String,
}

/// A message to animate. An empty path denotes the environment.
#[derive(Clone)]
pub(super) struct MessageAnimation {
    /// The sender's path and port. The port is unknown if the message was delayed or converted.
    pub from: (String, Option<PortId>),
    /// The receiver's path and port, or `None` if the message is not delivered in this step.
    pub to: Option<(String, PortId)>,
    pub text: String,
}

impl EventLog {
    pub fn record(&mut self, step: &Step<'_>) {
        let instant = SuperdenseTime { time: step.time(), step: step.number() };
        self.animations.clear();
        self.changed.clear();
        self.record_messages(step, instant);
        for transition in step.transitions().take(MAX_PER_STEP) {
            let (path, phase) = (transition.component().path(), transition.component().phase());
            self.push(instant, &format!("{:?}", transition.kind()).to_lowercase(), path.clone(), &phase);
            self.changed.push(path);
        }
        if let omitted @ 1.. = step.transitions().len().saturating_sub(MAX_PER_STEP) {
            self.push(instant, "gap", format!("{omitted} more transitions in this step"), "");
        }
        let mut changes =
            step.added().map(|it| ("added", it)).chain(step.removed().map(|it| ("removed", it)));
        for (kind, component) in changes.by_ref().take(MAX_PER_STEP) {
            self.push(instant, kind, component.path(), &component.phase());
            self.changed.extend((kind == "added").then(|| component.path()));
        }
        for (omitted, noun) in
            [(step.sent().len().saturating_sub(MAX_PER_STEP), "messages"), (changes.count(), "changes")]
        {
            if omitted > 0 {
                self.push(instant, "gap", format!("{omitted} more {noun} in this step"), "");
            }
        }
    }

    fn record_messages(&mut self, step: &Step<'_>, instant: SuperdenseTime) {
        let inputs = step.transitions().take(MAX_PER_STEP);
        let inputs = inputs.flat_map(|it| it.inputs().map(move |input| (Some(it.component()), input)));
        let deliveries: Vec<_> =
            step.outputs().map(|it| (None, it)).chain(inputs).take(MAX_PER_STEP).collect();
        let sent: Vec<_> = step.sent().take(MAX_PER_STEP).collect();
        let is_same = |sent: &Sent<'_>, received: &Received<'_>| {
            std::ptr::addr_eq(sent.message, received.message)
                && received.sender.is_some_and(|sender| sender.index() == sent.sender.index())
        };
        for sent in sent.iter().filter(|sent| !deliveries.iter().any(|(_, it)| is_same(sent, it))) {
            let subject = format!("{}.{}", sent.sender.path(), sent.port_name());
            let (from, text) = ((sent.sender.path(), Some(sent.port)), format_message(sent.message));
            self.push(instant, "message", subject, &text);
            self.animations.push(MessageAnimation { from, to: None, text });
        }
        for (receiver, received) in &deliveries {
            let source = sent.iter().find(|sent| is_same(sent, received));
            let [from, to] =
                [received.sender, *receiver].map(|it| it.map(Component::path).unwrap_or_default());
            let start = match source {
                Some(source) => format!("{from}.{}", source.port_name()),
                None if from.is_empty() => "outside".into(),
                None => from.clone(),
            };
            let port_list =
                receiver.map_or(&step.interface().outputs, |receiver| &receiver.interface().inputs);
            let end = join_path(&to, &port_list.label(received.port));
            let (from, text) = ((from, source.map(|it| it.port)), format_message(received.message));
            self.push(instant, "message", format!("{start} → {end}"), &text);
            self.animations.push(MessageAnimation { from, to: Some((to, received.port)), text });
        }
    }

    /// Records that the steps up to `instant` were not logged.
    pub fn record_gap(&mut self, instant: SuperdenseTime) {
        self.animations.clear();
        self.changed.clear();
        self.entries.pop_back_if(|last| last.kind == "gap" && !last.instant.has_step_number());
        let subject = "steps not logged; go back to list them".into();
        self.push(SuperdenseTime::end_of(instant.time), "gap", subject, "");
    }

    fn push(&mut self, instant: SuperdenseTime, kind: &str, subject: String, text: &str) {
        while self.future.pop_front_if(|entry| entry.instant <= instant).is_some() {}
        if self.entries.len() + self.future.len() >= MAX_ENTRIES {
            self.entries.pop_front();
        }
        let text = truncate_text(text, MAX_TEXT_LENGTH);
        self.entries.push_back(LogEntry { instant, kind: kind.into(), subject, text });
    }

    /// Takes over the entries of `other`, which logged the same run, so that going to `position` moves no row.
    pub fn inherit(&mut self, other: EventLog, position: SuperdenseTime) {
        let mut entries = other.entries;
        entries.extend(other.future);
        self.future = entries.split_off(entries.partition_point(|entry| entry.instant <= position));
        if entries.back().is_some_and(|last| last.instant == position && position.has_step_number()) {
            self.entries = entries;
        }
        self.future.truncate(MAX_ENTRIES.saturating_sub(self.entries.len()));
    }

    pub fn has_future(&self) -> bool {
        !self.future.is_empty()
    }

    pub fn clear_future(&mut self) {
        self.future.clear();
    }

    /// Returns the entries that contain every word of `filter`, newest first, and how many of them are in the future.
    pub fn filter_entries(&self, filter: &str) -> (Vec<&LogEntry>, usize) {
        let words: Vec<_> = filter.split_whitespace().map(str::to_lowercase).collect();
        let is_match = |LogEntry { kind, subject, text, .. }: &&LogEntry| {
            words.iter().all(|word| [kind, subject, text].iter().any(|it| it.to_lowercase().contains(word)))
        };
        let mut entries = Vec::from_iter(self.future.iter().rev().filter(is_match));
        let future_count = entries.len();
        entries.extend(self.entries.iter().rev().filter(is_match));
        (entries, future_count)
    }
}

/// Formats `message` with `Debug`, omitting the `.0` of a float as trace files do.
pub(super) fn format_message(message: &dyn AnyMessage) -> String {
    let text = format!("{message:?}");
    truncate_text(text.strip_suffix(".0").unwrap_or(&text), MAX_TEXT_LENGTH)
}
