//! Messages, their storage during and between steps, and the routes that they follow.

mod arena;
mod batch;
mod buffer;
mod codec;
mod control_flags;
mod delayed_queue;
mod delivery_queue;
mod message;
mod neighborhood;
mod pool;
mod routing_table;
mod subscriber_set;

pub(crate) use arena::{Arena, Entries, Origin, Outbox};
pub(crate) use batch::{Envelope, MessageBatch, PendingMessage, TimedEnvelope};
pub(crate) use buffer::{BagHead, Delivery, MessageBuffer, MessageBufferView};
pub(crate) use codec::{EncodedBatch, EncodedMessage};
pub(crate) use control_flags::ControlFlags;
pub(crate) use delayed_queue::DelayedMessageQueue;
pub(crate) use message::short_name;
pub use message::{AnyMessage, Anything, Message, MessageType, Payload};
pub use neighborhood::NeighborhoodBuffer;
pub(crate) use neighborhood::Neighborhoods;
pub use routing_table::SubTickDelay;
pub(crate) use routing_table::{CouplingTransform, Map, PackedTarget, RouteTarget, RoutingTable};
pub use subscriber_set::SubscriberSet;
