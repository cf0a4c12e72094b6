//! What an observer sees of one step.

use std::borrow::Cow;

use super::Component;
use super::engine::EngineRef;
use crate::index::{ComponentId, LocalIndex};
use crate::kernel::{StepKey, StepRecord, TransitionKind, TransitionRecord};
use crate::messaging::AnyMessage;
use crate::model::{Interface, PortId};
use crate::time::Time;

/// A step whose transitions have been applied, and whose messages can still be read.
pub struct Step<'a> {
    pub(super) engine: EngineRef<'a>,
    pub(super) record: StepRecord<'a>,
}

/// A message as it leaves an atomic component.
#[derive(Clone, Copy, Debug)]
pub struct Sent<'a> {
    /// The component that sent it.
    pub sender: Component<'a>,
    /// The output port of that component.
    pub port: PortId,
    /// The message.
    pub message: &'a dyn AnyMessage,
}

/// A message as it arrives at a component's input, or at an output of the top model.
#[derive(Clone, Copy, Debug)]
pub struct Received<'a> {
    /// The component that sent it, in this step or an earlier one. It is `None` for input from outside, and on
    /// ranks for a component of a dynamic model.
    pub sender: Option<Component<'a>>,
    /// The port at which it arrived.
    pub port: PortId,
    /// The message.
    pub message: &'a dyn AnyMessage,
}

/// The transition of one component in a step.
#[derive(Clone, Copy)]
pub struct Transition<'a> {
    step: &'a Step<'a>,
    record: &'a TransitionRecord,
    following: &'a [TransitionRecord],
}

impl<'a> Step<'a> {
    /// Returns the time of the step.
    #[inline]
    pub fn time(&self) -> Time {
        self.record.time.now
    }

    /// Returns the step's number at its time, from 0.
    ///
    /// If an observer [needs only outputs](super::Observer::needs_only_outputs) and partitions run independently, and
    /// on nodes, the number of a deferred or later step omits the steps that occurred only elsewhere.
    #[inline]
    pub fn number(&self) -> u64 {
        self.record.time.step_count - 1
    }

    /// Returns the step's position in the order of a sequential run.
    #[inline]
    pub fn key(&self) -> StepKey {
        self.record.time.key()
    }

    /// Returns the top model's own ports.
    #[inline]
    pub fn interface(&self) -> &'a Interface {
        self.engine.get_any_kernel().hierarchy().interface()
    }

    /// Returns what the components sent, in depth-first order of the senders and then in order of sending.
    #[inline]
    pub fn sent(&self) -> impl ExactSizeIterator<Item = Sent<'a>> {
        (0..self.record.sent_count).map(|slot| {
            let (arena, origin) = (self.record.messages.arena, self.record.messages.arena.origin(slot));
            let sender = Component::new(self.engine, origin.sender);
            let first_route = match self.engine {
                EngineRef::Sequential(kernel) => {
                    kernel.components().records[LocalIndex(origin.sender.0)].first_route
                }
                EngineRef::Parallel(_) => 0,
            };
            Sent {
                sender,
                port: sender.interface().outputs.id_at(origin.route - first_route),
                message: arena.get_any(slot),
            }
        })
    }

    /// Returns what left through the top model's own outputs, in bag order.
    #[inline]
    pub fn outputs(&self) -> impl ExactSizeIterator<Item = Received<'a>> {
        self.record.outputs.iter().rev().map(|&(slot, port)| self.get_received(slot, port))
    }

    /// Returns the transitions, in depth-first order of their components.
    #[inline]
    pub fn transitions(&self) -> impl ExactSizeIterator<Item = Transition<'_>> {
        let all = self.record.transitions;
        all.iter().enumerate().map(move |(index, record)| Transition {
            step: self,
            record,
            following: &all[index + 1..],
        })
    }

    /// Returns the atomic components that dynamic models added at the end of the step, in order of creation.
    pub fn added(&self) -> impl Iterator<Item = Component<'a>> {
        let graph = self.engine.get_last_kernel().dynamic_graph();
        graph.into_iter().flat_map(|graph| &graph.added).map(|&id| Component::new(self.engine, id))
    }

    /// Returns the atomic components that dynamic models removed at the end of the step, in their final states.
    pub fn removed(&self) -> impl Iterator<Item = Component<'a>> {
        let graph = self.engine.get_last_kernel().dynamic_graph();
        graph.into_iter().flat_map(|graph| graph.iter_removed()).map(|id| Component::new(self.engine, id))
    }

    #[inline]
    fn get_received(&self, slot: u32, port: u32) -> Received<'a> {
        let (arena, sender) = (self.record.messages.arena, self.record.messages.arena.origin(slot).sender);
        let kernel = self.engine.get_last_kernel();
        let is_known = sender.0 < kernel.hierarchy().component_count
            || (sender != ComponentId::OUTSIDE && kernel.dynamic_graph().is_some());
        let sender = is_known.then(|| Component::new(self.engine, sender));
        Received { sender, port: PortId(port), message: arena.get_any(slot) }
    }
}

impl<'a> Sent<'a> {
    /// Returns the name of the output port.
    pub fn port_name(&self) -> Cow<'a, str> {
        self.sender.interface().outputs.label(self.port)
    }
}

impl<'a> Transition<'a> {
    /// Returns the component, in its new state.
    #[inline]
    pub fn component(self) -> Component<'a> {
        let mut component = Component::new(self.step.engine, self.record.component);
        component.following = Some(self.following);
        component
    }

    /// Returns which transition function was applied.
    #[inline]
    pub fn kind(self) -> TransitionKind {
        self.record.kind
    }

    /// Returns the time since the component's previous transition.
    #[inline]
    pub fn elapsed(self) -> Time {
        self.record.elapsed
    }

    /// Returns the component's input on all ports, in bag order.
    #[inline]
    pub fn inputs(self) -> impl Iterator<Item = Received<'a>> {
        self.step
            .record
            .messages
            .iter_bag(self.record.bag)
            .map(|delivery| self.step.get_received(delivery.slot, delivery.port))
    }
}
