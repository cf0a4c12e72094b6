//! Records steps for observers. A partition keeps a log of them, since its observer is on another thread or rank.

use serde::{Deserialize, Serialize};

use super::SuperdenseTime;
use super::router::Router;
use crate::components::{ComponentTable, StepContext};
use crate::graph::Hierarchy;
use crate::index::{ComponentId, LocalIndex};
use crate::messaging::{BagHead, MessageBatch, MessageBufferView, Origin};
use crate::time::Time;

/// The transition function that a component applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum TransitionKind {
    /// δint: it was imminent and had no input.
    Internal,
    /// δext: it had input and was not imminent.
    External,
    /// δcon: it was imminent and had input.
    Confluent,
}

/// A transition, recorded just before it is applied.
#[derive(Clone, Copy)]
pub(crate) struct TransitionRecord {
    pub component: ComponentId,
    pub kind: TransitionKind,
    pub elapsed: Time,
    pub bag: BagHead,
}

/// All that an observer can read of a step.
#[derive(Clone, Copy)]
pub(crate) struct StepRecord<'a> {
    pub time: SuperdenseTime,
    pub messages: MessageBufferView<'a>,
    /// The number of messages that components sent. They come first in the arena.
    pub sent_count: u32,
    /// The slot and the port of each output of the top model, last first.
    pub outputs: &'a [(u32, u32)],
    /// In order of identity.
    pub transitions: &'a [TransitionRecord],
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) enum LogLevel {
    #[default]
    Nothing,
    Outputs,
    Everything,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct LogEntry {
    pub time: SuperdenseTime,
    pub event: LogEvent,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum LogEvent {
    Step,
    /// A component sent a message. The `route` of its origin is relative to the sender's first route.
    Sent {
        slot: u32,
    },
    /// A message left the top model.
    Output {
        slot: u32,
        port: u32,
    },
    Transition {
        component: ComponentId,
        kind: TransitionKind,
        elapsed: Time,
    },
    /// The component of the preceding `Transition` received a message.
    Received {
        slot: u32,
        port: u32,
    },
}

#[derive(Default)]
pub(super) struct EventLog {
    pub level: LogLevel,
    /// Those of the current step, if it is observed.
    transitions: Vec<TransitionRecord>,
    entries: MessageBatch<LogEntry>,
}

impl EventLog {
    #[inline]
    pub fn transitions(&self) -> &[TransitionRecord] {
        &self.transitions
    }

    pub fn take_entries(&mut self) -> MessageBatch<LogEntry> {
        std::mem::take(&mut self.entries)
    }

    #[inline]
    pub fn record_transitions(
        &mut self,
        active: &[LocalIndex],
        components: &ComponentTable,
        context: &StepContext,
        hierarchy: &Hierarchy,
    ) {
        self.transitions.clear();
        self.transitions.extend(active.iter().map(|&index| {
            let record = &components.records[index];
            let kind = match (record.next_time == context.now, record.bag.is_empty()) {
                (true, true) => TransitionKind::Internal,
                (true, false) => TransitionKind::Confluent,
                (false, _) => TransitionKind::External,
            };
            let component = hierarchy.get_id(context.range.to_storage(index));
            TransitionRecord {
                component,
                kind,
                elapsed: context.now.since(record.last_time),
                bag: record.bag,
            }
        }));
        self.transitions.sort_unstable_by_key(|transition| transition.component);
    }

    #[inline(always)]
    pub fn needs_step(&self, router: &Router) -> bool {
        self.level != LogLevel::Nothing
            && (self.level == LogLevel::Everything || !router.outputs().is_empty())
    }

    /// Appends a step whose transitions have been applied.
    pub fn append_step(
        &mut self,
        time: SuperdenseTime,
        router: &Router,
        context: &StepContext,
        components: &ComponentTable,
        hierarchy: &Hierarchy,
    ) {
        let (messages, MessageBatch { arena, entries }) = (context.messages.view(), &mut self.entries);
        let mut append = |event| entries.push(LogEntry { time, event });
        append(LogEvent::Step);
        for &(slot, port) in router.outputs().iter().rev() {
            append(LogEvent::Output { slot: arena.copy_from(&context.messages.arena, slot), port });
        }
        if self.level != LogLevel::Everything {
            return;
        }
        for slot in 0..router.sent_count() {
            let Origin { sender, route } = messages.arena.origin(slot);
            let route = route
                - components.records[context.range.offset(hierarchy.get_storage_index(sender))].first_route;
            append(LogEvent::Sent {
                slot: arena.push_clone(Origin { sender, route }, messages.arena.get_any(slot)),
            });
        }
        for &TransitionRecord { component, kind, elapsed, bag } in &self.transitions {
            append(LogEvent::Transition { component, kind, elapsed });
            for delivery in messages.iter_bag(bag) {
                append(LogEvent::Received {
                    slot: arena.copy_from(&context.messages.arena, delivery.slot),
                    port: delivery.port,
                });
            }
        }
    }
}
