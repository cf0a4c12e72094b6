//! Finds the simultaneous events at which a model's behavior depends on the semantics of Parallel DEVS.

use std::collections::HashMap;
use std::fmt;

use imminent_core::Time;
use imminent_core::observe::{Step, TransitionKind};
use serde::Serialize;

use super::couplings::remove_indices;

/// The number of ties that a report lists. Further ones are omitted.
const MAX_TIES: usize = 200;

/// Simultaneous events at one component, or at the elements of one array. They are no error, but a model that was written
/// for Classic DEVS behaves differently there.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Tie {
    /// What coincides.
    pub kind: TieKind,
    /// The path of the component at which it first occurred.
    pub component: String,
    /// The time of that occurrence.
    pub time: Time,
    /// The paths of the senders in that occurrence, with an empty one for input from outside.
    pub senders: Vec<String>,
    /// The number of occurrences.
    pub count: u64,
}

/// The category of a [`Tie`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum TieKind {
    /// Input arrived in the step of the component's own event.
    Confluent,
    /// One bag held messages of several senders.
    SeveralSenders,
}

#[derive(Default)]
pub(super) struct TieRecorder {
    pub ties: Vec<Tie>,
    index_by_pattern: HashMap<(TieKind, String), usize>,
}

impl TieRecorder {
    pub fn record(&mut self, step: &Step<'_>) {
        for transition in step.transitions() {
            let mut senders = Vec::from_iter(transition.inputs().map(|input| input.sender));
            senders.sort_by_key(|sender| sender.map(|it| it.index()));
            senders.dedup_by_key(|sender| sender.map(|it| it.index()));
            let confluent = (transition.kind() == TransitionKind::Confluent).then_some(TieKind::Confluent);
            for kind in confluent.into_iter().chain((senders.len() > 1).then_some(TieKind::SeveralSenders)) {
                let component = transition.component().path();
                let key = (kind, remove_indices(&component));
                if let Some(&index) = self.index_by_pattern.get(&key) {
                    self.ties[index].count += 1;
                } else if self.ties.len() < MAX_TIES {
                    self.index_by_pattern.insert(key, self.ties.len());
                    let senders =
                        senders.iter().map(|sender| sender.map(|it| it.path()).unwrap_or_default()).collect();
                    self.ties.push(Tie { kind, component, time: step.time(), senders, count: 1 });
                }
            }
        }
    }
}

impl fmt::Display for Tie {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MAX_NAMED: usize = 4;
        let Tie { kind, component, time, senders, count } = self;
        let noun = match kind {
            TieKind::Confluent => "confluent transition",
            TieKind::SeveralSenders => "bag of several senders",
        };
        write!(f, "`{component}`: {noun} at time {time}")?;
        for (index, sender) in senders.iter().enumerate().take(MAX_NAMED) {
            f.write_str(if index == 0 { ", from " } else { ", " })?;
            if sender.is_empty() { f.write_str("outside") } else { write!(f, "`{sender}`") }?;
        }
        if senders.len() > MAX_NAMED {
            write!(f, " and {} more", senders.len() - MAX_NAMED)?;
        }
        if *count > 1 { write!(f, "; {count} like it in all") } else { Ok(()) }
    }
}
