//! The packets that nodes exchange.

use std::time::Duration;

use imminent_core::Time;
use imminent_core::parts::RemoteMessage;
use serde::{Deserialize, Serialize};

/// The prefix of every packet. The protocol version follows it.
const MAGIC: &[u8] = b"imm";
/// Increase it when the encoding of a batch or of a library message, such as a job, changes. That of a [`Status`] must
/// stay the same, so that nodes of different versions can tell each other why they stop.
pub const PROTOCOL_VERSION: u8 = 2;
/// The maximum size in bytes of a message between nodes.
pub const MAX_MESSAGE_SIZE: usize = 16 << 20;

/// The most bytes of an encoded batch besides its messages: the magic number, the version, the variant and three integers.
pub const BATCH_HEADER_SIZE: usize = MAGIC.len() + 2 + 3 * 10;

#[derive(Serialize, Deserialize)]
pub enum Packet {
    /// Broadcast to all nodes.
    Status(Box<Status>),
    /// Sent to one node.
    Batch(MessageBatch),
    /// A status from or for a node with this other protocol version.
    #[serde(skip)]
    ForeignStatus(u8, Box<Status>),
}

/// The complete public state of a node. It is sent with every heartbeat, so losing one is harmless.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Status {
    pub name: String,
    /// Distinguishes this process from an earlier or later node of the same name.
    pub instance_id: u64,
    pub fingerprint: u128,
    /// The sender's system time, since the Unix epoch.
    pub sent_at: Duration,
    pub start: Option<StartAnnouncement>,
    /// The cumulative acknowledgment: the number of consecutive messages received from each node.
    pub received_counts: Vec<u64>,
    /// The model time at which one of the node's components stopped the run.
    pub stop_time: Option<Time>,
    pub idle_state: Option<IdleState>,
    pub final_state: Option<FinalState>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct StartAnnouncement {
    /// The instance ID of each participating node.
    pub member_ids: Vec<u64>,
    /// The start, in the system time of node 0.
    pub system_time: Duration,
}

/// A snapshot of a node when it last became idle. Only a message can make it active again.
#[derive(Clone, Serialize, Deserialize)]
pub struct IdleState {
    pub model_time: Time,
    pub late_count: u64,
    /// Both are indexed by node.
    pub sent_counts: Vec<u64>,
    pub consumed_counts: Vec<u64>,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum FinalState {
    Done(RunResult),
    Failed(String),
}

/// The result of the whole run.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct RunResult {
    /// The time of the latest step on any node.
    pub last_step_time: Time,
    pub stop_time: Option<Time>,
    pub late_count: u64,
}

/// Consecutive messages from one node to another.
#[derive(Serialize, Deserialize)]
pub struct MessageBatch {
    pub instance_id: u64,
    /// The number of messages that precede this batch.
    pub first_sequence_number: u64,
    pub messages: Vec<NodeMessage>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct NodeMessage {
    pub remote_message: RemoteMessage,
    /// The time since the start of the run, on the sender's clock.
    pub sent_at: Duration,
    pub causal_depth: CausalDepth,
}

/// The length of the causal chain of messages between nodes at one model time.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct CausalDepth {
    pub time: Time,
    pub hop_count: u32,
}

impl NodeMessage {
    /// An upper bound on its encoded size in bytes.
    pub fn get_size(&self) -> usize {
        self.remote_message.size() + 96
    }
}

impl Packet {
    /// Wraps a status, and truncates its error message if the packet would exceed `max_size` bytes.
    pub fn from_status(mut status: Status, max_size: usize) -> Packet {
        let get_size = |status: &Status| Packet::Status(Box::new(status.clone())).encode().len();
        if matches!(status.final_state, Some(FinalState::Failed(_)))
            && let excess = get_size(&status).saturating_sub(max_size)
            && let Some(FinalState::Failed(message)) = &mut status.final_state
        {
            message.truncate(message.floor_char_boundary(message.len().saturating_sub(excess)));
        }
        Packet::Status(Box::new(status))
    }

    pub fn encode(&self) -> Vec<u8> {
        if let Packet::ForeignStatus(version, status) = self {
            let mut bytes = Packet::Status(status.clone()).encode();
            bytes[MAGIC.len()] = *version;
            return bytes;
        }
        let mut bytes = [MAGIC, &[PROTOCOL_VERSION]].concat();
        postcard::to_extend(self, &mut bytes).expect("a packet is always serializable");
        bytes
    }

    pub fn decode(bytes: &[u8]) -> Option<Packet> {
        let (&version, body) =
            bytes.strip_prefix(MAGIC).filter(|_| bytes.len() < 2 * MAX_MESSAGE_SIZE)?.split_first()?;
        match postcard::from_bytes(body).ok()? {
            packet if version == PROTOCOL_VERSION => Some(packet),
            Packet::Status(status) => Some(Packet::ForeignStatus(version, status)),
            _ => None,
        }
    }
}
