//! MQTT 5 for models that run in real time. It is exported as `imminent::mqtt`.
//!
//! [`Topics`] binds the top model's ports to topics. A [`Node`] runs the components that a [`Placement`] assigns to it,
//! while other nodes run the rest.

mod broker;
mod connection;
mod local;
mod node;
mod tls;
mod topic;
mod topics;

pub use broker::Broker;
pub use local::LocalBroker;
pub use node::{Node, NodeReport, Placement, RunName};
pub use topics::{Routes, Topics, TopicsReport};

use std::hash::{BuildHasher, RandomState};

/// Returns a random number, which is unique across processes with high probability.
fn generate_unique_id() -> u64 {
    RandomState::new().hash_one(std::process::id())
}
