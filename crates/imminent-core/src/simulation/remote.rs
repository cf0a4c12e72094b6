//! Runs the components of one node, and exchanges messages with the simulations of other nodes.

use serde::{Deserialize, Serialize};

use super::Simulation;
use super::engine::Engine;
use crate::error::Error;
use crate::index::ComponentId;
use crate::kernel::SuperdenseTime;
use crate::messaging::{EncodedMessage, MessageType, Origin, PackedTarget, TimedEnvelope};
use crate::model::PortId;
use crate::random::PathHash;
use crate::time::Time;

/// A serializable message for a component that another simulation runs.
#[derive(Clone, Serialize, Deserialize)]
pub struct RemoteMessage {
    sender: ComponentId,
    to: PackedTarget,
    send_time: Time,
    delivery_time: Time,
    message: EncodedMessage,
}

impl RemoteMessage {
    /// Returns the depth-first position of the receiving component.
    pub fn receiver(&self) -> usize {
        self.to.component.0 as usize
    }

    /// Returns the size of the encoded message, in bytes.
    pub fn size(&self) -> usize {
        self.message.len()
    }
}

impl Simulation {
    /// Runs only the components whose entry in `assignment`, which is in depth-first order, is `own_node`.
    ///
    /// Other simulations of the same model run the rest. Each passes its [remote messages](Self::take_remote_messages)
    /// to the others, which [deliver](Self::deliver_remote_message) them. Input that is injected before this call must
    /// be given to all of them, and later input to one. Each shows the outputs, transitions and results of its own
    /// components.
    ///
    /// ```
    /// # extern crate imminent_core as imminent;
    /// # use imminent::prelude::*;
    /// #[derive(Debug, Ports)]
    /// #[input(input: ())]
    /// #[output(output: ())]
    /// struct Beacon;
    ///
    /// impl Atomic for Beacon {
    ///     fn time_advance(&self) -> Time { Time::whole(1) }
    ///     fn output(&self, y: &mut Outputs<Self>) { y.output.send(()) }
    /// }
    ///
    /// let [mut near, mut far] = [0, 1].map(|own| {
    ///     let mut model = Coupled::new();
    ///     let (one, other) = (model.add("one", Beacon), model.add("other", Beacon));
    ///     model.connect_delayed(one.output, other.input, Time::new(0.5));
    ///     let mut simulation = Simulation::new(model).unwrap();
    ///     simulation.restrict_to_partition(&[0, 1], own).unwrap();
    ///     simulation
    /// });
    /// near.step()?;
    /// far.step()?;
    /// assert!(far.deliver_remote_message(&near.take_remote_messages()?[0])?);
    /// assert_eq!(far.next_time(), Time::new(1.5));
    /// # Ok::<(), imminent::Error>(())
    /// ```
    ///
    /// # Errors
    /// Returns [`Error::Partition`] if the simulation has run or is partitioned, or if `assignment` splits a cell space.
    ///
    /// # Panics
    /// Panics unless `assignment` has one entry for each component.
    pub fn restrict_to_partition(&mut self, assignment: &[u16], own_node: u16) -> Result<(), Error> {
        assert_eq!(assignment.len(), self.components().len(), "every component needs a node");
        match &mut self.engine {
            Engine::Sequential(kernel)
                if self.thread_controller.is_none()
                    && kernel.time() == SuperdenseTime::default()
                    && kernel.boundary().is_none() =>
            {
                kernel.restrict_to_node(assignment, own_node)
            }
            _ => Err(Error::Partition(
                "a model that has run or is partitioned cannot be assigned to nodes".into(),
            )),
        }
    }

    /// Returns what has been sent to the components of other nodes since the last call, in order of sending.
    ///
    /// # Errors
    /// Returns [`Error::Partition`] if a message cannot be serialized.
    pub fn take_remote_messages(&mut self) -> Result<Vec<RemoteMessage>, Error> {
        let Engine::Sequential(kernel) = &mut self.engine else { return Ok(Vec::new()) };
        let Some(boundary) = kernel.boundary().filter(|boundary| !boundary.outgoing[1].entries.is_empty())
        else {
            return Ok(Vec::new());
        };
        let arena = &boundary.outgoing[1].arena;
        let encode = |&TimedEnvelope { envelope, send_time, delivery_time }: &TimedEnvelope| {
            let to = envelope.to.map_component(|index| boundary.map.decode_for_node(index));
            // A port that accepts any type cannot read its messages, so they are replaced by `()`.
            let is_read = kernel
                .hierarchy()
                .get_interface(to.component.unpermuted())
                .inputs
                .message_type(PortId(to.port))
                .is_some();
            let message = EncodedMessage::new(if is_read { arena.get_any(envelope.slot) } else { &() })?;
            Ok(RemoteMessage {
                sender: arena.origin(envelope.slot).sender,
                to,
                send_time,
                delivery_time,
                message,
            })
        };
        let messages = boundary.outgoing[1].entries.iter().map(encode).collect();
        kernel.boundary_mut().into_iter().for_each(|boundary| boundary.outgoing[1].clear());
        messages
    }

    /// Schedules a message from another node, and returns whether it is on time.
    ///
    /// It is on time if its couplings have a delay and the clock has not reached its delivery time. It then arrives in
    /// the same step and bag position as in a sequential run. Otherwise it arrives in the earliest step that is possible.
    ///
    /// # Errors
    /// Returns [`Error::Partition`] if this node does not run the receiver, or cannot decode the message.
    pub fn deliver_remote_message(&mut self, message: &RemoteMessage) -> Result<bool, Error> {
        let (&RemoteMessage { sender, to, send_time, delivery_time, .. }, kernel, now) =
            (message, self.kernel(), self.now());
        let is_sender_valid = sender.0 < kernel.hierarchy().component_count || sender == ComponentId::OUTSIDE;
        let receiver = kernel
            .range()
            .to_local(to.component)
            .filter(|&index| kernel.boundary().is_some() && !kernel.is_remote(index));
        let inputs = receiver.map(|index| &kernel.components().interface(index).inputs);
        let Some(inputs) =
            inputs.filter(|inputs| is_sender_valid && inputs.offset(PortId(to.port)).is_some())
        else {
            return Err(Error::Partition(format!(
                "invalid remote message from component {}: target {}, port {} is not in this partition",
                sender.0, to.component.0, to.port
            )));
        };
        let message = message
            .message
            .decode(inputs.message_type(PortId(to.port)).unwrap_or(MessageType::of::<()>()))?;
        if let Engine::Sequential(kernel) = &mut self.engine {
            kernel.schedule_delivery(
                &*message,
                Origin { sender, route: Origin::PRIVATE },
                to,
                [send_time, delivery_time.max(now)],
            );
        }
        Ok(delivery_time > now.max(send_time))
    }

    /// Returns a hash of `context`, and of the model's names, types, couplings, seed, warm-up, states and event times.
    ///
    /// It is the same on every platform. Call it before [`restrict_to_partition`](Self::restrict_to_partition).
    pub fn fingerprint(&self, context: impl std::fmt::Display) -> u128 {
        let (settings, routes) = (self.settings(), self.kernel().routes());
        let hash = self
            .kernel()
            .hierarchy()
            .compute_fingerprint(format_args!("{context} {} {}", settings.seed, settings.warm_up));
        let direct = routes.first.iter().chain(&routes.lists).map(|&target| (target, Time::ZERO));
        let targets = direct.chain(routes.transforms.iter().map(|transform| (transform.to, transform.delay)));
        let hash = targets.fold(hash, |hash, (to, delay)| {
            hash.then(format_args!(" {} {} {delay}", to.component.0, to.port))
        });
        let add_state = |hash: PathHash, component: super::Component<'_>| {
            hash.then(format_args!(" {} {}", hash_state(&component.describe()), component.next_time()))
        };
        self.components().fold(hash, add_state).value()
    }
}

/// Ignores what differs between processes: addresses, and the order of a hash map's entries.
fn hash_state(description: &str) -> u128 {
    let pieces = description.split([',', '{', '}']).filter(|piece| !piece.contains("0x"));
    pieces.fold(0, |sum, piece| sum.wrapping_add(PathHash::EMPTY.then(piece.trim()).value()))
}
