//! Connects a session to a broker. Its threads keep sending heartbeats while the kernel is busy.

use std::sync::{Arc, Mutex, OnceLock, Weak, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use super::RunName;
use super::protocol::Packet;
use super::session::Session;
use crate::mqtt::broker::Broker;
use crate::mqtt::connection::{Connection, ConnectionEvent, DeliveryGuarantee};
use crate::mqtt::topic::encode_topic_level;
use crate::realtime::lock;
use crate::realtime::{ControlHandle, Error};

const HEARTBEAT_INTERVAL: Duration = Duration::from_millis(50);

pub struct Transport {
    shared: Arc<SharedState>,
    connection: Arc<Connection>,
    heartbeat_thread: Option<(mpsc::Sender<()>, thread::JoinHandle<()>)>,
}

struct SharedState {
    session: Mutex<Session>,
    connection: OnceLock<Weak<Connection>>,
    broadcast_topic: String,
    node_topics: Vec<String>,
    max_length_topic: String,
    control: ControlHandle,
}

impl SharedState {
    /// Applies `update`, and sends the resulting packets under the same lock, which keeps them in order.
    fn update_session<T>(&self, update: impl FnOnce(&mut Session) -> T) -> T {
        let connection = self.connection.get().and_then(Weak::upgrade);
        let mut session = lock(&self.session);
        let (result, now) = (update(&mut session), Instant::now());
        let Some(connection) = connection else { return result };
        let max_payload_size = connection.get_max_payload_size(&self.max_length_topic);
        while let Some((node, packet)) = session.take_packet(now, max_payload_size) {
            let (topic, payload) =
                (node.map_or(&self.broadcast_topic, |node| &self.node_topics[node]), packet.encode());
            match connection.check_payload_size(topic, payload.len()) {
                Ok(()) => connection.try_publish(topic, payload),
                Err(reason) => {
                    let subject = node.map_or("this node's status".into(), |node| {
                        format!("a message to node `{}`", session.peers[node].name)
                    });
                    session.fail(&format!("cannot send {subject}: {reason}"));
                    self.control.wake();
                }
            }
        }
        result
    }

    fn handle_event(&self, event: ConnectionEvent<'_>) {
        let must_wake = match event {
            ConnectionEvent::Message { payload, .. } => {
                let packet = Packet::decode(payload);
                self.update_session(|session| session.receive(packet, Instant::now()))
            }
            ConnectionEvent::Failed(reason) => {
                self.update_session(|session| session.fail(reason));
                true
            }
        };
        if must_wake {
            self.control.wake();
        }
    }

    fn send_heartbeat(&self, broker: &Broker, connection: &Connection) {
        self.update_session(|session| {
            session.is_status_due = true;
            if let Some(reason) = session.start.and_then(|_| find_timeout_error(session, broker, connection))
            {
                session.fail(&reason);
                self.control.wake();
            }
        });
    }
}

/// Returns an error message if the broker or a node has been unreachable for longer than the timeout.
fn find_timeout_error(session: &Session, broker: &Broker, connection: &Connection) -> Option<String> {
    let (now, timeout) = (Instant::now(), broker.timeout);
    let silent = session.find_silent_nodes(now, timeout).join("` or `");
    if silent.is_empty() {
        let name = &session.peers.iter().find(|peer| peer.send_channel.is_stalled(now, timeout))?.name;
        Some(format!(
            "messages do not reach node `{name}`: it is stalled, or the access rules or the message size limit of the \
             broker {broker} block them"
        ))
    } else if session.find_silent_nodes(now, timeout / 2).contains(&session.status.name.as_str()) {
        // The echo of this node's own status is missing too, so the broker is at fault.
        Some(format!(
            "lost the broker {broker}: {}",
            connection.get_outage_cause().as_deref().unwrap_or("it does not respond")
        ))
    } else {
        Some(format!(
            "no heartbeat from node `{silent}` for {timeout:?}: it has crashed or lost its connection"
        ))
    }
}

impl Transport {
    pub fn open(
        broker: &Broker,
        run: &RunName,
        session: Session,
        control: ControlHandle,
    ) -> Result<Transport, Error> {
        let root = format!("imminent/{}", encode_topic_level(&run.0));
        let get_node_topic = |name: &str| format!("{root}/to/{}", encode_topic_level(name));
        let (broadcast_topic, node_topics): (_, Vec<_>) =
            (format!("{root}/all"), session.peers.iter().map(|peer| get_node_topic(&peer.name)).collect());
        let topics = vec![broadcast_topic.clone(), get_node_topic(&session.status.name)];
        let shared = Arc::new(SharedState {
            session: Mutex::new(session),
            connection: OnceLock::new(),
            max_length_topic: node_topics.iter().max_by_key(|topic| topic.len()).cloned().unwrap_or_default(),
            broadcast_topic,
            node_topics,
            control,
        });

        let listener = shared.clone();
        let connection =
            Arc::new(Connection::open(broker, DeliveryGuarantee::EndToEnd, topics, move |event| {
                listener.handle_event(event)
            })?);
        shared.connection.get_or_init(|| Arc::downgrade(&connection));

        let (stop_sender, stop_receiver) = mpsc::channel();
        let (heartbeat_shared, broker, heartbeat_connection) =
            (shared.clone(), broker.clone(), connection.clone());
        let heartbeat_thread = thread::spawn(move || {
            while stop_receiver.recv_timeout(HEARTBEAT_INTERVAL) == Err(mpsc::RecvTimeoutError::Timeout) {
                heartbeat_shared.send_heartbeat(&broker, &heartbeat_connection);
            }
        });
        Ok(Transport { shared, connection, heartbeat_thread: Some((stop_sender, heartbeat_thread)) })
    }

    pub fn update_session<T>(&self, update: impl FnOnce(&mut Session) -> T) -> T {
        self.shared.update_session(update)
    }

    pub fn get_reconnection_count(&self) -> u64 {
        self.connection.get_reconnection_count()
    }

    /// Waits until every node has reported a final state, or until `timeout` elapses.
    pub fn linger(&self, timeout: Duration) {
        let start = Instant::now();
        while start.elapsed() < timeout && !self.update_session(|session| session.have_all_ended()) {
            thread::sleep(HEARTBEAT_INTERVAL / 10);
        }
    }
}

impl Drop for Transport {
    fn drop(&mut self) {
        if let Some((stop_sender, heartbeat_thread)) = self.heartbeat_thread.take() {
            drop(stop_sender);
            let _ = heartbeat_thread.join();
        }
    }
}
