//! The sections `deliveries` and `inputs`: the messages on delayed couplings, and the input that has yet to arrive.

use std::collections::BTreeMap;

use serde::Serialize;

use super::CheckpointResult;
use crate::checkpoint::{Checkpoint, CheckpointError, Decoder, Encoder, StateError, section};
use crate::index::ComponentId;
use crate::kernel::{Kernel, KernelState};
use crate::messaging::{
    AnyMessage, MessageBatch, MessageType, Origin, PackedTarget, PendingMessage, RouteTarget,
};
use crate::model::{PortId, PortList};

/// A port that accepts any type can get these, although no port of the model has them.
const BASIC_TYPES: [&MessageType; 8] = [
    MessageType::of::<()>(),
    MessageType::of::<bool>(),
    MessageType::of::<f64>(),
    MessageType::of::<i32>(),
    MessageType::of::<i64>(),
    MessageType::of::<u32>(),
    MessageType::of::<u64>(),
    MessageType::of::<String>(),
];

/// Writes messages, and computes the name of each type once.
#[derive(Default)]
struct MessageEncoder {
    encoder: Encoder,
    type_names: Vec<(&'static MessageType, String)>,
}

impl MessageEncoder {
    fn write_message(&mut self, message: &dyn AnyMessage) -> CheckpointResult {
        let message_type = message.message_type();
        let index =
            self.type_names.iter().position(|(known, _)| *known == message_type).unwrap_or_else(|| {
                self.type_names.push((message_type, message_type.name()));
                self.type_names.len() - 1
            });
        self.encoder.write_name(&self.type_names[index].1);
        self.encoder.write_block(|encoder| message.serialize(encoder)).map_err(|error| {
            CheckpointError::InvalidOperation(format!(
                "a message of type {message_type:?} cannot be saved: {error}"
            ))
        })
    }
}

/// A sender or a receiver is 0 for the outside, and otherwise the identity plus 1. A receiver that has been removed is
/// `REMOVED`, and the input of a dynamic model is the index of its saved node after that.
const REMOVED: u64 = 1 << 32;

fn encode_party(id: ComponentId) -> u64 {
    id.0.wrapping_add(1).into()
}

/// Returns `None` for a component of a dynamic model in another partition.
fn decode_party(number: u64, kernel: &KernelState) -> Result<Option<ComponentId>, StateError> {
    let (id, range) = (ComponentId((number as u32).wrapping_sub(1)), kernel.range());
    match kernel.dynamic_graph() {
        _ if number <= kernel.hierarchy.component_count.into() => Ok(Some(id)),
        None if kernel.hierarchy.has_dynamic_models() => Ok(None),
        Some(_) if number < REMOVED && range.contains(id.unpermuted()) => Ok(Some(id)),
        _ => Err("a message names a component that does not exist".into()),
    }
}

/// The inputs of each dynamic model, as the index of its saved node, its first route and its ports.
fn list_dynamic_inputs(kernel: &KernelState) -> Vec<(u64, u32, PortList)> {
    let Some(graph) = kernel.dynamic_graph() else { return Vec::new() };
    let get_inputs = |(node, index)| {
        graph.get_dynamic_inputs(node).map(|(route, ports)| (index, route, ports.inputs.clone()))
    };
    graph.list_nodes().into_iter().zip(0..).filter_map(get_inputs).collect()
}

fn read_port(decoder: &mut Decoder<'_>, ports: &PortList) -> Result<PortId, StateError> {
    let port = PortId(decoder.read_index()?);
    ports.offset(port).map(|_| port).ok_or_else(|| "a message names a port that does not exist".into())
}

pub(super) fn save(kernel: &KernelState, incoming: &[MessageBatch], file: &mut Vec<u8>) -> CheckpointResult {
    let (mut deliveries, mut inputs) = (MessageEncoder::default(), MessageEncoder::default());
    let mut dynamic_inputs = BTreeMap::new();
    for (index, first_route, ports) in list_dynamic_inputs(kernel) {
        dynamic_inputs.extend((first_route..).zip(ports.ids().map(|port| (REMOVED + 1 + index, port.0))));
    }
    let in_transit = incoming.iter().flat_map(MessageBatch::iter_pending);
    for pending in kernel.router.delayed.iter_pending().chain(in_transit) {
        let PendingMessage { origin, to, send_time, delivery_time, message } = pending;
        if pending.is_unrouted_input() {
            // Every partition holds all the input.
            if kernel.is_first_partition() {
                // The routes from the inputs of the top model come first.
                inputs.encoder.write_varint(delivery_time.ticks());
                inputs.encoder.write_varint(kernel.hierarchy.interface().inputs.id_at(origin.route).0.into());
                inputs.write_message(message)?;
            }
            continue;
        }
        let (receiver, port) = match to.unpack() {
            RouteTarget::Input { component, port }
                if kernel.dynamic_graph().is_none_or(|graph| graph.exists(component.unpermuted())) =>
            {
                (encode_party(kernel.hierarchy.get_id(component)), port)
            }
            RouteTarget::Outside { port } => (0, port),
            // The partition with the dynamic models saves what leads to those.
            _ if kernel.dynamic_graph().is_none() => continue,
            RouteTarget::DynamicInput(route) if let Some(&receiver) = dynamic_inputs.get(&(route as u32)) => {
                receiver
            }
            _ => (REMOVED, 0),
        };
        let encoder = &mut deliveries.encoder;
        [delivery_time, send_time].into_iter().for_each(|time| encoder.write_varint(time.ticks()));
        [encode_party(origin.sender), receiver].into_iter().for_each(|party| encoder.write_varint(party));
        encoder.write_varint(port.into());
        deliveries.write_message(message)?;
        deliveries.encoder.append_full_section(section::DELIVERIES, file);
    }
    deliveries.encoder.append_section(section::DELIVERIES, file);
    inputs.encoder.append_section(section::INPUTS, file);
    Ok(())
}

/// A message that has not been deserialized, with the name of its type.
struct SavedMessage<'a>(&'a str, Decoder<'a>);

impl<'a> SavedMessage<'a> {
    fn read(decoder: &mut Decoder<'a>) -> Result<SavedMessage<'a>, StateError> {
        Ok(SavedMessage(decoder.read_name()?, decoder.read_block()?))
    }

    /// A port that accepts any type cannot read its messages, so there a message of an unknown type becomes `()`.
    fn decode(
        self,
        port_type: Option<&'static MessageType>,
        known_types: &[(String, &'static MessageType)],
    ) -> CheckpointResult<Box<dyn AnyMessage>> {
        let SavedMessage(name, mut decoder) = self;
        let Some(port_type) = port_type else {
            let known = known_types.iter().find(|(known, _)| known == name);
            let message = known.and_then(|(_, message_type)| message_type.deserialize(&mut decoder).ok());
            return Ok(message.unwrap_or_else(|| Box::new(())));
        };
        port_type.deserialize(&mut decoder).map_err(|error| {
            CheckpointError::Mismatch(format!("a pending message is not a valid {port_type:?}: {error}"))
        })
    }
}

pub(super) fn restore(kernel: &mut Kernel, checkpoint: &Checkpoint) -> CheckpointResult {
    let types = kernel.hierarchy.collect_message_types().into_iter().chain(BASIC_TYPES);
    let known_types = Vec::from_iter(types.map(|message_type| (message_type.name(), message_type)));
    let (hierarchy, clock) = (kernel.hierarchy.clone(), checkpoint.run.clock);
    let invalid_time = || Err(CheckpointError::Corrupt("a pending message has an invalid time".into()));

    // Input that was injected before restoring replaces the saved input. The saved run is past its earlier part.
    let injected = kernel.state.router.delayed.drain_all();
    let is_ahead = |time| time > clock.time || (time == clock.time && clock.step_count == 0);
    for input in injected.iter_pending().filter(|input| is_ahead(input.delivery_time)) {
        kernel.inject(input.delivery_time, input.origin.route, input.message);
    }
    if injected.entries.is_empty() {
        checkpoint.visit_records(section::INPUTS, &mut |decoder| {
            let ports = &hierarchy.interface().inputs;
            let (time, port) = (decoder.read_time()?, read_port(decoder, ports)?);
            let message = SavedMessage::read(decoder)?.decode(ports.message_type(port), &known_types)?;
            match hierarchy.get_input_route(port) {
                Some(route) if time >= clock.time && time.is_finite() => {
                    kernel.inject(time, route, &*message)
                }
                _ => return invalid_time(),
            }
            Ok(())
        })?;
    }

    let dynamic_inputs = list_dynamic_inputs(kernel);
    checkpoint.visit_records(section::DELIVERIES, &mut |decoder| {
        let (delivery_time, send_time) = (decoder.read_time()?, decoder.read_time()?);
        if !(send_time < delivery_time && clock.time <= delivery_time && delivery_time.is_finite()) {
            return invalid_time();
        }
        let (sender, receiver) = (decode_party(decoder.read_varint()?, kernel)?, decoder.read_varint()?);
        let (port, message) = (PortId(decoder.read_index()?), SavedMessage::read(decoder)?);
        let Some(sender) = sender else { return Ok(()) };
        let Some((to, ports)) = find_receiver(kernel, sender, (receiver, port), &dynamic_inputs)? else {
            return Ok(());
        };
        if ports.is_some_and(|ports| ports.offset(port).is_none()) {
            return Err(StateError::from("a message names a port that does not exist").into());
        }
        let message = message.decode(ports.and_then(|ports| ports.message_type(port)), &known_types)?;
        kernel.schedule_delivery(&*message, Origin { sender, route: 0 }, to, [send_time, delivery_time]);
        Ok(())
    })
}

/// Returns the target of a saved delivery and the list that has its port, if this kernel holds the delivery.
fn find_receiver<'a>(
    kernel: &'a KernelState,
    sender: ComponentId,
    (receiver, port): (u64, PortId),
    dynamic_inputs: &'a [(u64, u32, PortList)],
) -> Result<Option<(PackedTarget, Option<&'a PortList>)>, StateError> {
    let (hierarchy, range) = (kernel.hierarchy(), kernel.range());
    if receiver >= REMOVED && hierarchy.has_dynamic_models() {
        let model = dynamic_inputs
            .binary_search_by_key(&receiver, |model| REMOVED + 1 + model.0)
            .ok()
            .map(|it| &dynamic_inputs[it]);
        let target = model.map_or((PackedTarget::NOWHERE, None), |(_, first_route, ports)| {
            (
                RouteTarget::DynamicInput((first_route + ports.offset(port).unwrap_or(0)) as usize).into(),
                Some(ports),
            )
        });
        return Ok(kernel.dynamic_graph().map(|_| target));
    }
    Ok(match decode_party(receiver, kernel)? {
        // The partition of its sender holds a message for the outside.
        Some(ComponentId::OUTSIDE) => {
            let is_local = if sender == ComponentId::OUTSIDE {
                kernel.is_first_partition()
            } else {
                range.contains(hierarchy.get_storage_index(sender))
            };
            is_local
                .then(|| (RouteTarget::Outside { port: port.0 }.into(), Some(&hierarchy.interface().outputs)))
        }
        id => id.map(|id| hierarchy.get_storage_index(id)).and_then(|component| {
            let ports = &kernel.components.interface(range.to_local(component)?).inputs;
            Some((PackedTarget { component, port: port.0 }, Some(ports)))
        }),
    })
}
