//! The binary encoding of messages, for ranks, nodes and `check`.

use serde::{Deserialize, Serialize};

use super::{AnyMessage, MessageBatch, MessageType, Origin};
use crate::error::Error;

fn serialization_error(message_type: &MessageType, cause: impl std::fmt::Display) -> Error {
    Error::Partition(format!("a message of type {message_type:?} cannot travel between processes: {cause}"))
}

impl dyn AnyMessage {
    /// Appends the binary encoding of this message to `bytes`.
    ///
    /// # Errors
    /// Returns the serializer's message if the type needs a self-describing format.
    pub fn encode(&self, bytes: &mut Vec<u8>) -> Result<(), String> {
        postcard::to_extend(self, bytes).map_err(|error| error.to_string())
    }
}

impl MessageType {
    /// Decodes the message that [`encode`](trait.AnyMessage.html#method.encode) wrote to `bytes`.
    ///
    /// # Errors
    /// Returns the deserializer's message if `bytes` is invalid, or if the type needs a self-describing format.
    pub fn decode(&self, bytes: &[u8]) -> Result<Box<dyn AnyMessage>, String> {
        self.deserialize(&mut postcard::Deserializer::from_bytes(bytes)).map_err(|error| error.to_string())
    }
}

/// One message whose receiver knows its type.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum EncodedMessage {
    Binary(Vec<u8>),
    /// For the types that only a self-describing format can read back, such as those with serde's `tag`.
    Json(Vec<u8>),
}

impl EncodedMessage {
    pub fn new(message: &dyn AnyMessage) -> Result<EncodedMessage, Error> {
        let (message_type, mut bytes) = (message.message_type(), Vec::new());
        if message.encode(&mut bytes).is_ok() && message_type.decode(&bytes).is_ok() {
            return Ok(EncodedMessage::Binary(bytes));
        }
        serde_json::to_vec(message)
            .map(EncodedMessage::Json)
            .map_err(|error| serialization_error(message_type, error))
    }

    pub fn decode(&self, message_type: &MessageType) -> Result<Box<dyn AnyMessage>, Error> {
        match self {
            EncodedMessage::Binary(bytes) => message_type.decode(bytes),
            EncodedMessage::Json(bytes) => message_type
                .deserialize(&mut serde_json::Deserializer::from_slice(bytes))
                .map_err(|error| error.to_string()),
        }
        .map_err(|error| serialization_error(message_type, error))
    }

    pub fn len(&self) -> usize {
        let (EncodedMessage::Binary(bytes) | EncodedMessage::Json(bytes)) = self;
        bytes.len()
    }
}

/// A [`MessageBatch`] that can be serialized. Sender and receiver share a list of message types.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct EncodedBatch<Entry> {
    entries: Vec<Entry>,
    /// The origin, the index of the type and the encoded length of each message.
    headers: Vec<(Origin, u32, usize)>,
    bytes: Vec<u8>,
}

impl<Entry> Default for EncodedBatch<Entry> {
    fn default() -> Self {
        EncodedBatch { entries: Vec::new(), headers: Vec::new(), bytes: Vec::new() }
    }
}

impl<Entry> EncodedBatch<Entry> {
    /// Encodes `batch`, and leaves it empty.
    pub fn take_from(batch: &mut MessageBatch<Entry>, types: &[&MessageType]) -> Result<Self, Error> {
        let (mut headers, mut bytes) = (Vec::with_capacity(batch.arena.len()), Vec::new());
        for slot in 0..batch.arena.len() as u32 {
            let (message, start) = (batch.arena.get_any(slot), bytes.len());
            let type_index = types.iter().position(|known| *known == message.message_type());
            let encoded = type_index
                .ok_or("no port has that type".into())
                .and_then(|index| message.encode(&mut bytes).map(|()| index));
            let type_index = encoded.map_err(|error| serialization_error(message.message_type(), error))?;
            headers.push((batch.arena.origin(slot), type_index as u32, bytes.len() - start));
        }
        batch.arena.clear();
        Ok(EncodedBatch { entries: std::mem::take(&mut batch.entries), headers, bytes })
    }

    /// Decodes into `batch`, which must be empty.
    pub fn decode_into(self, batch: &mut MessageBatch<Entry>, types: &[&MessageType]) -> Result<(), Error> {
        let mut rest = self.bytes.as_slice();
        for (origin, type_index, length) in self.headers {
            let (message_type, bytes) =
                (types[type_index as usize], rest.split_off(..length).unwrap_or_default());
            let message =
                message_type.decode(bytes).map_err(|error| serialization_error(message_type, error))?;
            batch.arena.push_clone(origin, &*message);
        }
        batch.entries = self.entries;
        Ok(())
    }
}
