use std::iter;
use std::time::{Duration, Instant};

use imminent_core::Time;
use proptest::prelude::*;

use super::create_message;
use crate::mqtt::node::protocol::{FinalState, Packet, RunResult};
use crate::mqtt::node::session::Session;

const MAX_PACKET_SIZE: usize = 300;
const FINGERPRINT: u128 = u128::MAX;

fn create_session(index: usize, fingerprint: u128) -> Session {
    Session::new(&["a", "b", "c"].map(String::from), index, fingerprint)
}

/// Three sessions, and the encoded packets in transit to each.
struct Network {
    sessions: [Session; 3],
    packets: Vec<(usize, Vec<u8>)>,
    now: Instant,
}

impl Network {
    fn new() -> Network {
        let sessions = [0, 1, 2].map(|index| create_session(index, FINGERPRINT));
        Network { sessions, packets: Vec::new(), now: Instant::now() }
    }

    fn start() -> Network {
        let mut network = Network::new();
        network.exchange_heartbeats();
        assert!(network.sessions.iter().all(|session| session.start.is_some()));
        network
    }

    fn send_heartbeat(&mut self, sender: usize) {
        self.sessions[sender].is_status_due = true;
        while let Some((destination, packet)) = self.sessions[sender].take_packet(self.now, MAX_PACKET_SIZE) {
            let bytes = packet.encode();
            assert!(bytes.len() <= MAX_PACKET_SIZE);
            let receivers = destination.map_or(0..3, |index| index..index + 1);
            self.packets.extend(receivers.map(|receiver| (receiver, bytes.clone())));
        }
    }

    fn deliver_packet(&mut self, index: usize) {
        let (receiver, bytes) = self.packets.remove(index);
        self.sessions[receiver].receive(Packet::decode(&bytes), self.now);
    }

    /// Runs enough lossless rounds for the sessions to converge.
    fn exchange_heartbeats(&mut self) {
        for sender in (0..3).cycle().take(9) {
            self.send_heartbeat(sender);
            (0..self.packets.len()).for_each(|_| self.deliver_packet(0));
        }
    }

    fn consume_messages(&mut self, node: usize) -> usize {
        let mut messages = Vec::new();
        self.sessions[node].take_messages(&mut messages);
        messages.len()
    }

    fn get_result(&self, node: usize) -> Option<RunResult> {
        match self.sessions[node].status.final_state {
            Some(FinalState::Done(result)) => Some(result),
            _ => None,
        }
    }

    fn get_error(&self, node: usize) -> &str {
        match &self.sessions[node].status.final_state {
            Some(FinalState::Failed(message)) => message,
            _ => "",
        }
    }
}

#[test]
fn no_node_starts_before_all_have_joined() {
    let mut network = Network::new();
    for sender in [0, 1, 0, 1] {
        network.send_heartbeat(sender);
        (0..3).for_each(|_| network.deliver_packet(0));
    }
    assert!(network.sessions.iter().all(|session| session.start.is_none()));
    assert_eq!(network.sessions[0].find_silent_nodes(network.now, Duration::ZERO), ["c"]);
    network.exchange_heartbeats();
    assert!(network.sessions.iter().all(|session| session.start.is_some()));
}

#[test]
fn a_different_model_or_a_duplicate_name_prevents_the_start() {
    for (index, fingerprint, expected) in [(2, 1, "has a different model"), (1, FINGERPRINT, "two nodes")] {
        let mut network = Network::new();
        network.sessions[2] = create_session(index, fingerprint);
        network.exchange_heartbeats();
        assert!((0..3).all(|node| network.get_error(node).contains(expected)), "{}", network.get_error(0));
        assert!(network.sessions[0].start.is_none());
    }
}

#[test]
fn a_restarted_node_cannot_rejoin_and_does_not_disturb_the_run() {
    let mut network = Network::start();
    network.sessions[2] = create_session(2, FINGERPRINT);
    network.exchange_heartbeats();
    assert!(network.get_error(2).contains("in progress"));
    assert!(network.sessions[0].status.final_state.is_none() && network.sessions[0].invalid_packet_count > 0);
}

#[test]
fn nodes_of_different_protocol_versions_both_report_the_versions() {
    // The version follows the three bytes of the magic number. Changing it imitates a node that has version 1.
    let take_packet = |session: &mut Session, version| {
        let mut bytes = session.take_packet(Instant::now(), 1000).unwrap().1.encode();
        (std::mem::replace(&mut bytes[3], version), Packet::decode(&bytes))
    };
    let (mut old, mut new) = (create_session(0, 1), create_session(1, FINGERPRINT));
    new.receive(take_packet(&mut old, 1).1, Instant::now());
    let (reply_version, reply) = take_packet(&mut new, 2);
    assert_eq!(reply_version, 1);
    old.receive(reply, Instant::now());
    for session in [old, new] {
        let expected = "node `a` has protocol version 1, but node `b` has version 2";
        assert!(
            matches!(session.status.final_state, Some(FinalState::Failed(reason)) if reason.contains(expected))
        );
    }
}

#[test]
fn a_malformed_packet_or_status_is_counted_and_ignored() {
    let mut network = Network::start();
    // Its list of acknowledgments is empty.
    let status = Packet::Status(Box::new(network.sessions[1].status.clone()));
    for packet in [Packet::decode(b"noise"), Some(status)] {
        assert!(!network.sessions[0].receive(packet, network.now));
    }
    assert_eq!(network.sessions[0].invalid_packet_count, 2);
}

#[test]
fn the_first_error_reaches_all_nodes_even_if_it_exceeds_a_packet() {
    let mut network = Network::start();
    network.sessions[1].fail(&String::from_iter(iter::once("first ").chain(["é"; 400])));
    network.sessions[1].fail("second");
    network.exchange_heartbeats();
    assert!([0, 2].iter().all(|&node| network.get_error(node).starts_with("node `b` has stopped: first éé")));
    assert!(network.sessions.iter().all(Session::have_all_ended));
}

#[test]
fn a_run_terminates_only_after_every_message_is_consumed() {
    let mut network = Network::start();
    (0..10).for_each(|id| network.sessions[0].peers[1].send_channel.push(create_message(id)));
    network.sessions.iter_mut().for_each(|session| session.set_idle(Time::whole(1), 2, false));
    network.exchange_heartbeats();
    assert_eq!(network.consume_messages(1), 10);
    network.exchange_heartbeats();
    assert!((0..3).all(|node| network.get_result(node).is_none()));

    network.sessions[1].set_idle(Time::whole(7), 3, true);
    network.exchange_heartbeats();
    for node in 0..3 {
        let RunResult { last_step_time, stop_time, late_count } = network.get_result(node).unwrap();
        assert_eq!((last_step_time, stop_time, late_count), (Time::whole(7), Some(Time::whole(7)), 7));
    }
}

proptest! {
    /// One message is forwarded `hop_count` times, while kernels, heartbeats, deliveries and losses interleave at
    /// random. Statuses can be stale or overtake each other.
    #[test]
    fn termination_is_detected_and_never_early(
        hop_count in 1..6_u64,
        actions in prop::collection::vec((0..8, 0..3_usize, any::<prop::sample::Index>()), 0..400),
    ) {
        let (mut network, mut remaining_hop_count) = (Network::start(), hop_count);
        network.sessions[0].peers[1].send_channel.push(create_message(0));
        let mut run_kernel = |network: &mut Network, node: usize, offset: usize| {
            for _ in 0..network.consume_messages(node) {
                remaining_hop_count -= 1;
                if remaining_hop_count > 0 {
                    network.sessions[node].peers[(node + 1 + offset) % 3].send_channel.push(create_message(0));
                }
            }
            network.sessions[node].set_idle(Time::ZERO, 0, false);
            assert!(remaining_hop_count == 0 || (0..3).all(|node| network.get_result(node).is_none()));
        };
        for (action, node, index) in actions {
            network.now += Duration::from_millis(10);
            match (action, network.packets.len()) {
                (0, _) => run_kernel(&mut network, node, index.index(2)),
                (1, _) | (_, 0) => network.send_heartbeat(node),
                (2, count) => _ = network.packets.remove(index.index(count)),
                (_, count) => network.deliver_packet(index.index(count)),
            }
        }
        for _ in 0..hop_count + 2 {
            network.now += Duration::from_secs(2);
            (0..3).for_each(|node| run_kernel(&mut network, node, 0));
            network.exchange_heartbeats();
        }
        prop_assert!(remaining_hop_count == 0 && (0..3).all(|node| network.get_result(node).is_some()));
    }
}
