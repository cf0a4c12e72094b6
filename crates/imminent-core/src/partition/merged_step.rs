//! Merges the event logs of all partitions into the steps of a sequential run.

use crate::index::{ComponentId, OrderKey};
use crate::kernel::{LogEntry, LogEvent, StepRecord, SuperdenseTime, TransitionRecord};
use crate::messaging::{Arena, BagHead, Delivery, MessageBatch, MessageBuffer};

/// A log entry, the arena of its log, and its position within its step.
type SortedEntry<'a> = (&'a LogEntry, &'a Arena, (u8, OrderKey));

/// Calls `observe` with each step in `logs` that precedes `end`.
pub(super) fn replay_logs<'a>(
    logs: &'a [MessageBatch<LogEntry>],
    end: Option<SuperdenseTime>,
    mut observe: impl FnMut(StepRecord<'_>),
) {
    let mut receiver = ComponentId::default();
    let add_position = |(entry, arena): (&'a LogEntry, &'a Arena)| {
        let (stage, component) = match entry.event {
            LogEvent::Step => (0, ComponentId::OUTSIDE),
            LogEvent::Sent { slot } => (1, arena.origin(slot).sender),
            LogEvent::Output { slot, .. } => (2, arena.origin(slot).sender),
            LogEvent::Transition { component, .. } => {
                receiver = component;
                (3, component)
            }
            LogEvent::Received { .. } => (3, receiver),
        };
        (entry, arena, (stage, component.order_key()))
    };
    let entries = logs.iter().flat_map(|log| log.entries.iter().map(|entry| (entry, &log.arena)));
    let entries = entries.filter(|(entry, _)| end.is_none_or(|end| entry.time.key() < end.key()));
    let mut entries = Vec::from_iter(entries.map(add_position));
    // The entries of one component are in order, which a stable sort preserves.
    entries.sort_by_key(|&(entry, _, position)| (entry.time.key(), position));
    let mut merged = MergedStep::default();
    for step in entries.chunk_by(|a, b| a.0.time.key() == b.0.time.key()) {
        observe(merged.fill(step));
    }
}

/// The storage for one step, in the layout of a sequential kernel.
#[derive(Default)]
struct MergedStep {
    messages: MessageBuffer,
    outputs: Vec<(u32, u32)>,
    transitions: Vec<TransitionRecord>,
}

impl MergedStep {
    fn fill(&mut self, entries: &[SortedEntry<'_>]) -> StepRecord<'_> {
        let MergedStep { messages, outputs, transitions } = self;
        let (arena, deliveries, mut sent_count) = (&mut messages.arena, &mut messages.deliveries, 0);
        arena.clear();
        deliveries.clear();
        outputs.clear();
        transitions.clear();
        for &(entry, source, _) in entries {
            match entry.event {
                LogEvent::Step => {}
                LogEvent::Sent { slot } => sent_count = arena.copy_from(source, slot) + 1,
                LogEvent::Output { slot, port } => outputs.push((arena.copy_from(source, slot), port)),
                LogEvent::Transition { component, kind, elapsed } => {
                    transitions.push(TransitionRecord { component, kind, elapsed, bag: BagHead::IDLE });
                }
                LogEvent::Received { slot, port } => {
                    let appended = BagHead(deliveries.len() as u32);
                    let bag = &mut transitions.last_mut().expect("a transition precedes its input").bag;
                    *deliveries
                        .last_mut()
                        .filter(|_| *bag != BagHead::IDLE)
                        .map_or(bag, |last| &mut last.next) = appended;
                    deliveries.push(Delivery {
                        slot: arena.copy_from(source, slot),
                        port,
                        next: BagHead::IDLE,
                    });
                }
            }
        }
        outputs.reverse();
        StepRecord { time: entries[0].0.time, messages: messages.view(), sent_count, outputs, transitions }
    }
}
