//! A connection to a broker, maintained by a worker thread.

mod watchdog;
mod worker;

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use rumqttc::{AckMode, Client, PublishOptions, QoS};

use crate::mqtt::broker::Broker;
use crate::realtime::Error;
use crate::realtime::lock;
use worker::ConnectionWorker;

const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);
const MAX_UNACKNOWLEDGED_COUNT: u64 = 1024;
/// The client's request queues must hold an acknowledgment for each of the 65,535 messages that can be in flight.
const REQUEST_QUEUE_CAPACITY: usize = 1 << 17;
/// The most bytes of a PUBLISH packet besides its topic and payload: the fixed header, the topic's length, the packet
/// identifier and the length of the empty properties.
const PUBLISH_OVERHEAD: usize = 5 + 2 + 2 + 1;

/// Which party ensures that each message arrives exactly once.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum DeliveryGuarantee {
    /// The broker, with QoS 2 in a session that outlasts the connection.
    Broker,
    /// The sender and the receiver, with QoS 0, so that the broker need keep no state.
    EndToEnd,
}

impl DeliveryGuarantee {
    fn to_qos(self) -> QoS {
        if self == DeliveryGuarantee::Broker { QoS::ExactlyOnce } else { QoS::AtMostOnce }
    }
}

/// What the worker thread reports to the owner of the connection.
pub(crate) enum ConnectionEvent<'a> {
    Message {
        topic: &'a [u8],
        payload: &'a [u8],
    },
    /// The error that ended the connection. No event follows it.
    Failed(&'a str),
}

#[derive(Default)]
struct ConnectionState {
    /// Whether the first connection has completed its subscriptions.
    is_ready: bool,
    /// Whether the owner waits for round trips, so that probes are sent without delay.
    is_draining: bool,
    is_closing: bool,
    has_worker_exited: bool,
    fatal_error: Option<String>,
    /// The latest error, while there is no connection.
    outage_cause: Option<String>,
    connection_count: u64,
    unacknowledged_count: u64,
    round_trip_count: u64,
    /// The limit that the broker advertises.
    max_packet_size: Option<usize>,
}

#[derive(Default)]
struct SharedState {
    state: Mutex<ConnectionState>,
    changed: Condvar,
}

pub(crate) struct Connection {
    client: Client,
    broker: Broker,
    guarantee: DeliveryGuarantee,
    shared: Arc<SharedState>,
}

impl Connection {
    /// Connects, and returns once the broker has acknowledged the subscriptions to `topics`.
    pub fn open(
        broker: &Broker,
        guarantee: DeliveryGuarantee,
        topics: Vec<String>,
        on_event: impl FnMut(ConnectionEvent<'_>) + Send + 'static,
    ) -> Result<Connection, Error> {
        let mut options = broker.build_options()?;
        options.set_receive_maximum(Some(u16::MAX)).set_max_request_batch(64);
        if guarantee == DeliveryGuarantee::Broker {
            options
                .set_clean_start(false)
                .set_session_expiry_interval(Some(broker.timeout.as_secs() as u32 + 30));
            // After a disconnect the client discards undelivered events, so it must not acknowledge them itself.
            options.set_ack_mode(AckMode::Manual);
        }
        // A broker silently discards a packet above the client's limit, which then could not be counted. This call
        // comes last, since other setters reset the limit.
        options.set_unlimited_incoming_packet_size();
        let (client, event_source) = Client::builder(options).capacity(REQUEST_QUEUE_CAPACITY).build();
        let connection = Connection { client, broker: broker.clone(), guarantee, shared: Arc::default() };
        let worker = ConnectionWorker::new(&connection, topics);
        thread::spawn(move || worker.run(event_source, on_event));
        drop(connection.wait_until(3 * broker.timeout, |state| state.is_ready)?);
        Ok(connection)
    }

    /// Sends a message, or drops it if the request queue is full or there is no connection.
    pub fn try_publish(&self, topic: &str, payload: Vec<u8>) {
        if self.get_outage_cause().is_none() {
            let _ = self.client.try_publish(topic, payload, PublishOptions::new(self.guarantee.to_qos()));
        }
    }

    /// Sends a message that the broker must acknowledge. It blocks while too many are unacknowledged.
    pub fn publish(&self, topic: &str, payload: Vec<u8>) -> Result<(), Error> {
        let to_error = |cause| Error::Link(format!("cannot publish to `{topic}`: {cause}"));
        self.check_payload_size(topic, payload.len()).map_err(to_error)?;
        // The lock keeps the count consistent with the request queue.
        let mut state =
            self.wait_for_broker(|state| state.unacknowledged_count < MAX_UNACKNOWLEDGED_COUNT)?;
        state.unacknowledged_count += 1;
        let result = self.client.try_publish(topic, payload, PublishOptions::new(self.guarantee.to_qos()));
        result.map_err(|error| to_error(error.to_string()))
    }

    /// Returns the largest payload that the broker accepts on `topic`.
    pub fn get_max_payload_size(&self, topic: &str) -> usize {
        let max_packet_size = lock(&self.shared.state).max_packet_size.unwrap_or(usize::MAX);
        max_packet_size.saturating_sub(topic.len() + PUBLISH_OVERHEAD)
    }

    /// Returns an error message if the broker would reject a payload of `size` bytes on `topic`.
    pub fn check_payload_size(&self, topic: &str, size: usize) -> Result<(), String> {
        let packet_size = size + topic.len() + PUBLISH_OVERHEAD;
        match lock(&self.shared.state).max_packet_size {
            Some(limit) if packet_size > limit => Err(format!(
                "the packet needs {packet_size} bytes, and the maximum packet size of the broker {} is {limit}",
                self.broker
            )),
            _ => Ok(()),
        }
    }

    /// Waits until the broker has acknowledged every message, and has answered a probe sent after this call. The
    /// probe detects a broker that froze less than one timeout ago.
    pub fn drain(&self) -> Result<(), Error> {
        // The first response may belong to an earlier probe.
        let required_round_trip_count = {
            let mut state = lock(&self.shared.state);
            state.is_draining = true;
            state.round_trip_count + 2
        };
        let mut state = self.wait_for_broker(|state| {
            state.unacknowledged_count == 0 && state.round_trip_count >= required_round_trip_count
        })?;
        state.is_draining = false;
        Ok(())
    }

    /// Returns the latest error while there is no connection.
    pub fn get_outage_cause(&self) -> Option<String> {
        lock(&self.shared.state).outage_cause.clone()
    }

    pub fn get_reconnection_count(&self) -> u64 {
        lock(&self.shared.state).connection_count.saturating_sub(1)
    }

    /// The worker detects an unreachable broker first. This timeout is for one that answers only probes.
    fn wait_for_broker(
        &self,
        condition: impl Fn(&ConnectionState) -> bool,
    ) -> Result<MutexGuard<'_, ConnectionState>, Error> {
        self.wait_until(2 * self.broker.timeout + CLOSE_TIMEOUT, condition)
    }

    fn wait_until(
        &self,
        timeout: Duration,
        condition: impl Fn(&ConnectionState) -> bool,
    ) -> Result<MutexGuard<'_, ConnectionState>, Error> {
        let must_wait = |state: &mut ConnectionState| !condition(state) && !state.has_worker_exited;
        let result = self.shared.changed.wait_timeout_while(lock(&self.shared.state), timeout, must_wait);
        let state = result.unwrap_or_else(PoisonError::into_inner).0;
        match &state.fatal_error {
            Some(message) => Err(Error::Link(message.clone())),
            None if condition(&state) => Ok(state),
            None => {
                Err(Error::Link(format!("the broker {} did not respond within {timeout:?}", self.broker)))
            }
        }
    }
}

/// Sends the queued messages before it disconnects.
impl Drop for Connection {
    fn drop(&mut self) {
        lock(&self.shared.state).is_closing = true;
        let _ = self.client.try_disconnect_with_timeout(CLOSE_TIMEOUT);
        drop(self.wait_until(CLOSE_TIMEOUT, |state| state.has_worker_exited));
    }
}
