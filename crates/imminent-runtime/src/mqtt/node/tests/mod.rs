//! Tests of the state machines, with a simulated network and clock.

mod channel;
mod session;

use std::time::Duration;

use super::protocol::{CausalDepth, NodeMessage};

/// Creates a message that [`get_ids`] identifies by `id`.
fn create_message(id: u64) -> NodeMessage {
    // Zeros decode as an empty message from component 0 to component 0.
    let remote_message = postcard::from_bytes(&[0; 64]).unwrap();
    NodeMessage { remote_message, sent_at: Duration::from_secs(id), causal_depth: CausalDepth::default() }
}

fn get_ids(messages: &[NodeMessage]) -> Vec<u64> {
    messages.iter().map(|message| message.sent_at.as_secs()).collect()
}
