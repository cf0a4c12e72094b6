//! The state machine of one node: joining, message exchange and termination detection. It does no I/O.
//!
//! Node 0 announces the start time once it has a recent status from every node, and has no other special role. The run
//! has terminated when every node has reported an idle state, and those states count every sent message as consumed.

use std::time::{Duration, Instant, SystemTime};

use imminent_core::Time;

use super::channel::{ReceiveChannel, SendChannel};
use super::protocol::{
    BATCH_HEADER_SIZE, FinalState, IdleState, MessageBatch, NodeMessage, PROTOCOL_VERSION, Packet, RunResult,
    StartAnnouncement, Status,
};
use crate::mqtt::topic::sanitize_text;

/// The time from the announcement to the start.
const START_DELAY: Duration = Duration::from_millis(200);
/// A node with an older status is not included in a run. A longer apparent transit time indicates clock skew.
const MAX_STATUS_AGE: Duration = Duration::from_secs(1);
/// The node executes no step while it has more unacknowledged bytes than this for one peer.
const MAX_BACKLOG_SIZE: usize = 32 << 20;

#[derive(Default)]
pub struct Peer {
    pub name: String,
    last_status: Option<(Instant, Status)>,
    pub send_channel: SendChannel,
    pub receive_channel: ReceiveChannel,
}

pub struct Session {
    own_index: usize,
    pub status: Status,
    /// Indexed by node. This node's own entry holds the broker's echo of its status.
    pub peers: Vec<Peer>,
    pub start: Option<Instant>,
    pub is_status_due: bool,
    /// The number of packets that were malformed, or whose sender is not in this run.
    pub invalid_packet_count: u64,
    /// The pending reply to a node with another protocol version.
    rejection: Option<Packet>,
}

fn get_system_time() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

impl Session {
    pub fn new(nodes: &[String], own_index: usize, fingerprint: u128) -> Session {
        let status = Status {
            name: nodes[own_index].clone(),
            instance_id: crate::mqtt::generate_unique_id(),
            fingerprint,
            ..Status::default()
        };
        let peers = nodes.iter().map(|name| Peer { name: name.clone(), ..Peer::default() }).collect();
        Session {
            own_index,
            status,
            peers,
            start: None,
            is_status_due: true,
            invalid_packet_count: 0,
            rejection: None,
        }
    }

    /// Returns the next packet and the index of its destination, which is `None` for a broadcast. Only a packet that
    /// cannot be split exceeds `max_size` bytes.
    pub fn take_packet(&mut self, now: Instant, max_size: usize) -> Option<(Option<usize>, Packet)> {
        if let Some(packet) = self.rejection.take() {
            return Some((None, packet));
        }
        if std::mem::take(&mut self.is_status_due) {
            self.peers.iter_mut().for_each(|peer| peer.receive_channel.unacknowledged_size = 0);
            let received_counts = self.peers.iter().map(|peer| peer.receive_channel.received_count).collect();
            let status = Status { sent_at: get_system_time(), received_counts, ..self.status.clone() };
            return Some((None, Packet::from_status(status, max_size)));
        }
        self.peers.iter_mut().enumerate().find_map(|(node, peer)| {
            let (first_sequence_number, messages) =
                peer.send_channel.take_batch(now, max_size.saturating_sub(BATCH_HEADER_SIZE))?;
            Some((
                Some(node),
                Packet::Batch(MessageBatch {
                    instance_id: self.status.instance_id,
                    first_sequence_number,
                    messages,
                }),
            ))
        })
    }

    /// Handles a packet, which is `None` if it was malformed, and returns whether to wake the kernel.
    pub fn receive(&mut self, packet: Option<Packet>, now: Instant) -> bool {
        match packet {
            Some(Packet::Status(status)) if self.start.is_none() => {
                self.handle_status_before_start(*status, now)
            }
            Some(Packet::Status(status)) => match self.find_member(status.instance_id) {
                Some(node) if self.has_valid_lengths(&status) => self.handle_status(node, *status, now),
                _ => return self.reject_packet(),
            },
            Some(Packet::Batch(MessageBatch { instance_id, first_sequence_number, messages })) => {
                let Some(node) = self.find_member(instance_id) else { return self.reject_packet() };
                self.peers[node].receive_channel.receive(first_sequence_number, messages);
                self.is_status_due |= self.peers[node].receive_channel.needs_acknowledgment();
            }
            Some(Packet::ForeignStatus(version, status))
                if self.start.is_none() && status.final_state.is_none() =>
            {
                self.reject_version(version, &status);
            }
            Some(Packet::ForeignStatus(..)) | None => return self.reject_packet(),
        }
        true
    }

    /// Fails, and tells the node that sent `status` the reason in its own protocol `version`.
    fn reject_version(&mut self, version: u8, status: &Status) {
        let (name, own_name) = (sanitize_text(&status.name), &self.status.name);
        self.fail(&format!(
            "node `{name}` has protocol version {version}, but node `{own_name}` has version {PROTOCOL_VERSION}; run \
             the same release of Imminent on all nodes"
        ));
        // A node reads the final state only of a status that has its fingerprint and its number of nodes.
        let (fingerprint, received_counts) = (status.fingerprint, vec![0; status.received_counts.len()]);
        let reply =
            Status { fingerprint, received_counts, sent_at: get_system_time(), ..self.status.clone() };
        self.rejection = Some(Packet::ForeignStatus(version, Box::new(reply)));
    }

    fn reject_packet(&mut self) -> bool {
        self.invalid_packet_count += 1;
        false
    }

    fn find_member(&self, instance_id: u64) -> Option<usize> {
        self.status.start.as_ref()?.member_ids.iter().position(|&id| id == instance_id)
    }

    /// Returns whether each per-node list in `status` has one entry per node.
    fn has_valid_lengths(&self, status: &Status) -> bool {
        let idle_lists = status
            .idle_state
            .iter()
            .flat_map(|idle_state| [&idle_state.sent_counts, &idle_state.consumed_counts]);
        let mut lists = idle_lists
            .chain(status.start.iter().map(|start| &start.member_ids))
            .chain([&status.received_counts]);
        lists.all(|list| list.len() == self.peers.len())
    }

    /// Validates the sender's identity and model, and takes the start time from node 0.
    fn handle_status_before_start(&mut self, status: Status, now: Instant) {
        let (name, own_id) = (sanitize_text(&status.name), self.status.instance_id);
        let node = self
            .peers
            .iter()
            .position(|peer| peer.name == status.name)
            .filter(|_| self.has_valid_lengths(&status));
        match (&status.start, node) {
            // The final status of an earlier run of the same name is harmless.
            (Some(start), _) if !start.member_ids.contains(&own_id) => {
                if status.final_state.is_none() {
                    self.fail("a run of this name is in progress, and a node cannot join late or rejoin");
                }
            }
            _ if status.fingerprint != self.status.fingerprint => self.fail(&format!(
                "node `{name}` has a different model, or other parameters, inputs, seed, end, speed or placement"
            )),
            (_, None) => _ = self.reject_packet(),
            _ if node == Some(self.own_index) && status.instance_id != own_id => {
                self.fail(&format!("two nodes of this run are called `{name}`"));
            }
            (start, Some(node)) => {
                if let (Some(start), 0) = (start, node) {
                    self.set_start(start.clone(), status.sent_at, now);
                }
                self.handle_status(node, status, now);
                self.announce_start_if_ready(now);
            }
        }
    }

    fn announce_start_if_ready(&mut self, now: Instant) {
        if self.own_index == 0
            && self.status.final_state.is_none()
            && self.find_silent_nodes(now, MAX_STATUS_AGE).is_empty()
        {
            let member_ids =
                self.peers.iter().flat_map(|peer| &peer.last_status).map(|(_, status)| status.instance_id);
            self.set_start(
                StartAnnouncement {
                    member_ids: member_ids.collect(),
                    system_time: get_system_time() + START_DELAY,
                },
                get_system_time(),
                now,
            );
        }
    }

    /// Converts the announced start with the local system time, or with `sent_at` if the two clocks clearly disagree.
    fn set_start(&mut self, start: StartAnnouncement, sent_at: Duration, now: Instant) {
        let local_time = get_system_time();
        let reference_time =
            if local_time.checked_sub(sent_at).is_some_and(|transit| transit < MAX_STATUS_AGE) {
                local_time
            } else {
                sent_at
            };
        let future_start = now + start.system_time.saturating_sub(reference_time).min(START_DELAY);
        self.start = Some(
            future_start
                .checked_sub(reference_time.saturating_sub(start.system_time))
                .unwrap_or(future_start),
        );
        (self.status.start, self.is_status_due) = (Some(start), true);
    }

    fn handle_status(&mut self, node: usize, status: Status, now: Instant) {
        match &status.final_state {
            Some(FinalState::Failed(reason)) => {
                self.fail(&format!(
                    "node `{}` has stopped: {}",
                    self.peers[node].name,
                    sanitize_text(reason)
                ));
            }
            Some(done) => self.set_final_state(done.clone()),
            None => {}
        }
        self.peers[node].send_channel.acknowledge(status.received_counts[self.own_index], now);
        self.peers[node].last_status = Some((now, status));
        self.detect_termination();
    }

    /// Has no effect if the node already has a final state.
    fn set_final_state(&mut self, final_state: FinalState) {
        if self.status.final_state.is_none() {
            (self.status.final_state, self.is_status_due) = (Some(final_state), true);
        }
    }

    pub fn fail(&mut self, reason: &str) {
        self.set_final_state(FinalState::Failed(reason.into()));
    }

    /// Returns the latest status of each node.
    fn get_statuses(&self) -> impl Iterator<Item = Option<&Status>> {
        self.peers.iter().enumerate().map(|(node, peer)| match node == self.own_index {
            true => Some(&self.status),
            false => peer.last_status.as_ref().map(|(_, status)| status),
        })
    }

    /// Returns the nodes whose latest status is older than `limit`. That includes this node if the broker does not echo
    /// its status.
    pub fn find_silent_nodes(&self, now: Instant, limit: Duration) -> Vec<&str> {
        let is_silent =
            |peer: &&Peer| peer.last_status.as_ref().is_none_or(|(at, _)| now.duration_since(*at) > limit);
        self.peers.iter().filter(is_silent).map(|peer| peer.name.as_str()).collect()
    }

    /// Returns whether every node has reported a final state.
    pub fn have_all_ended(&self) -> bool {
        self.peers
            .iter()
            .all(|peer| peer.last_status.as_ref().is_some_and(|(_, status)| status.final_state.is_some()))
    }

    /// Returns the earliest known time at which a component stopped the run.
    pub fn get_stop_time(&self) -> Option<Time> {
        self.get_statuses().filter_map(|status| status?.stop_time).min()
    }

    pub fn is_congested(&self) -> bool {
        self.peers.iter().any(|peer| peer.send_channel.backlog_size > MAX_BACKLOG_SIZE)
    }

    pub fn take_messages(&mut self, destination: &mut Vec<NodeMessage>) {
        self.peers.iter_mut().for_each(|peer| peer.receive_channel.take_messages(destination));
    }

    /// Records that the kernel has processed every consumed message and has no step left.
    pub fn set_idle(&mut self, now: Time, late_count: u64, has_stopped: bool) {
        let (sent_counts, consumed_counts) = self
            .peers
            .iter()
            .map(|peer| (peer.send_channel.get_sent_count(), peer.receive_channel.get_consumed_count()))
            .unzip();
        self.status.idle_state =
            Some(IdleState { model_time: now, late_count, sent_counts, consumed_counts });
        if has_stopped && self.status.stop_time.is_none() {
            (self.status.stop_time, self.is_status_due) = (Some(now), true);
        }
        self.detect_termination();
    }

    /// A node becomes active again only for a message that its idle state does not count. The first node to do so
    /// received that message from a sender that was not yet idle. The sender's idle state then counts the message, so
    /// the counts differ.
    fn detect_termination(&mut self) {
        let idle_states: Option<Vec<&IdleState>> =
            self.get_statuses().map(|status| status?.idle_state.as_ref()).collect();
        let Some(idle_states) = idle_states else { return };
        let is_fully_consumed = |from: usize| {
            idle_states
                .iter()
                .zip(&idle_states[from].sent_counts)
                .all(|(to, &sent_count)| to.consumed_counts[from] == sent_count)
        };
        if (0..idle_states.len()).all(is_fully_consumed) {
            let last_step_time =
                idle_states.iter().map(|idle_state| idle_state.model_time).max().unwrap_or_default();
            let late_count =
                idle_states.iter().fold(0, |sum, idle_state| idle_state.late_count.saturating_add(sum));
            self.set_final_state(FinalState::Done(RunResult {
                last_step_time,
                stop_time: self.get_stop_time(),
                late_count,
            }));
        }
    }
}
