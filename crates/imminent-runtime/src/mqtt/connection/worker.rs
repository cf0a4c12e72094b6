//! The thread that polls a connection, handles its packets and reconnects.

use std::collections::HashSet;
use std::sync::Arc;
use std::thread;
use std::time::Instant;

use rumqttc::{
    Client, ConnAck, ConnectionError, Event, EventLoopDiagnostics, Packet, PubRecReason, Publish, QoS,
    RecvTimeoutError, RetainForwardRule, StateError, SubscribeFilterInput, SubscribeReasonCode,
};

use super::watchdog::{POLL_INTERVAL, Watchdog};
use super::{Connection, ConnectionEvent, ConnectionState, DeliveryGuarantee, SharedState};
use crate::mqtt::broker::Broker;
use crate::realtime::lock;

/// A probe unsubscribes from this topic. MQTT requires an UNSUBACK even if there is no such subscription, and the
/// wildcard keeps the topic distinct from every real subscription.
const PROBE_TOPIC: &str = "imminent/+/probe";

pub struct ConnectionWorker {
    client: Client,
    broker: Broker,
    guarantee: DeliveryGuarantee,
    shared: Arc<SharedState>,
    topics: Vec<String>,
    /// The identifiers of QoS 2 messages that were delivered to the owner, and that the broker may still resend.
    unreleased_packet_ids: HashSet<u16>,
    watchdog: Watchdog,
}

impl ConnectionWorker {
    pub fn new(connection: &Connection, topics: Vec<String>) -> ConnectionWorker {
        ConnectionWorker {
            client: connection.client.clone(),
            broker: connection.broker.clone(),
            guarantee: connection.guarantee,
            shared: connection.shared.clone(),
            topics,
            unreleased_packet_ids: HashSet::new(),
            watchdog: Watchdog::new(connection.broker.timeout, Instant::now()),
        }
    }

    /// Runs until the connection is closed or fails.
    pub fn run(
        mut self,
        mut event_source: rumqttc::Connection,
        mut on_event: impl FnMut(ConnectionEvent<'_>),
    ) {
        let fatal_error = self.poll_events(&mut event_source, &mut on_event).err();
        if let Some(message) = &fatal_error {
            on_event(ConnectionEvent::Failed(message));
        }
        self.update_state(|state| (state.has_worker_exited, state.fatal_error) = (true, fatal_error));
    }

    fn poll_events(
        &mut self,
        event_source: &mut rumqttc::Connection,
        on_event: &mut impl FnMut(ConnectionEvent<'_>),
    ) -> Result<(), String> {
        loop {
            let event = event_source.recv_timeout(POLL_INTERVAL);
            self.watchdog.advance(Instant::now());
            match event {
                Ok(Ok(Event::Incoming(Packet::UnsubAck(_)))) => {
                    self.watchdog.record_probe_response();
                    self.recount_unacknowledged(event_source);
                    self.update_state(|state| state.round_trip_count += 1);
                }
                Ok(Ok(Event::Incoming(packet))) => self.handle_packet(packet, on_event)?,
                Ok(Ok(_)) | Err(RecvTimeoutError::Timeout { .. }) => {}
                Ok(Err(_)) if lock(&self.shared.state).is_closing => return Ok(()),
                Ok(Err(error)) => {
                    self.handle_disconnect(&error)?;
                    self.recount_unacknowledged(event_source);
                }
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
            }
            self.check_watchdog()?;
        }
    }

    fn update_state<T>(&self, update: impl FnOnce(&mut ConnectionState) -> T) -> T {
        let result = update(&mut lock(&self.shared.state));
        self.shared.changed.notify_all();
        result
    }

    fn check_watchdog(&mut self) -> Result<(), String> {
        let state = lock(&self.shared.state);
        if self.watchdog.has_timed_out() {
            let silence = format!("no response for {:?}", self.broker.timeout);
            return Err(self.describe_failure(&state, state.outage_cause.as_ref().unwrap_or(&silence)));
        }
        if !state.is_closing && self.watchdog.start_probe_if_due(state.is_draining) {
            self.client
                .try_unsubscribe(PROBE_TOPIC)
                .map_err(|error| format!("cannot send a probe: {error}"))?;
        }
        Ok(())
    }

    fn describe_failure(&self, state: &ConnectionState, cause: &str) -> String {
        format!(
            "{} the broker {}: {cause}",
            if state.is_ready { "lost" } else { "cannot connect to" },
            self.broker
        )
    }

    /// Fails if this connection receives input and the user has not accepted its loss. MQTT does not tell a subscriber
    /// that the broker dropped a message, so every situation in which it could have is an error.
    fn check_input_loss(&self, describe_cause: impl FnOnce() -> String) -> Result<(), String> {
        match self.guarantee == DeliveryGuarantee::Broker && !self.topics.is_empty() {
            true => self.broker.check_input_loss(describe_cause),
            false => Ok(()),
        }
    }

    fn handle_packet(
        &mut self,
        packet: Packet,
        on_event: &mut impl FnMut(ConnectionEvent<'_>),
    ) -> Result<(), String> {
        self.watchdog.record_packet();
        let broker = &self.broker;
        match packet {
            Packet::Publish(message) => self.handle_message(&message, on_event)?,
            Packet::ConnAck(response) => self.handle_connect(&response)?,
            Packet::SubAck(response) => {
                let mut results = self.topics.iter().zip(&response.return_codes);
                if let Some((topic, code)) =
                    results.find(|(_, code)| !matches!(code, SubscribeReasonCode::Success(_)))
                {
                    return Err(format!(
                        "the broker {broker} rejected the subscription to `{topic}`: {code:?}"
                    ));
                }
                self.update_state(|state| state.is_ready = true);
            }
            Packet::PubRec(response)
                if !matches!(
                    response.reason,
                    PubRecReason::Success | PubRecReason::NoMatchingSubscribers
                ) =>
            {
                return Err(format!("the broker {broker} rejected an output: {:?}", response.reason));
            }
            Packet::PubRel(release) => _ = self.unreleased_packet_ids.remove(&release.pkid),
            Packet::PubComp(_) => self.update_state(|state| {
                state.unacknowledged_count = state.unacknowledged_count.saturating_sub(1)
            }),
            _ => {}
        }
        Ok(())
    }

    fn handle_message(
        &mut self,
        message: &Publish,
        on_event: &mut impl FnMut(ConnectionEvent<'_>),
    ) -> Result<(), String> {
        let was_delivered =
            message.qos == QoS::ExactlyOnce && !self.unreleased_packet_ids.insert(message.pkid);
        if !(was_delivered && message.dup) {
            on_event(ConnectionEvent::Message { topic: &message.topic, payload: &message.payload });
        }
        if message.qos != QoS::AtMostOnce {
            // If the acknowledgment is lost, the broker resends the message after a reconnection.
            let _ = self.client.try_ack(message);
        }
        self.watchdog.record_message(message.qos, message.topic.len() + message.payload.len());
        if self.watchdog.has_excessive_backlog() {
            self.check_input_loss(|| {
                format!(
                    "the run fell so far behind the broker {} that its queue may have overflowed",
                    self.broker
                )
            })?;
        }
        Ok(())
    }

    fn handle_connect(&mut self, response: &ConnAck) -> Result<(), String> {
        self.watchdog.record_connect();
        let (broker, has_topics, limits) =
            (&self.broker, !self.topics.is_empty(), response.properties.as_ref());
        let (was_ready, has_unacknowledged) = self.update_state(|state| {
            (state.outage_cause, state.connection_count) = (None, state.connection_count + 1);
            state.max_packet_size =
                limits.and_then(|limits| limits.max_packet_size).map(|size| size as usize);
            let was_ready = state.is_ready;
            state.is_ready |= !has_topics;
            (was_ready, state.unacknowledged_count > 0)
        });
        if self.guarantee == DeliveryGuarantee::Broker {
            if has_unacknowledged && !response.session_present {
                return Err(format!(
                    "the broker {broker} restarted without this run's session, so outputs may be lost; \
                     enable its `persistence`"
                ));
            } else if limits.and_then(|limits| limits.max_qos).is_some_and(|max_qos| max_qos < 2) {
                return Err(format!("the broker {broker} does not support QoS 2, which topics require"));
            }
        }
        if has_topics && !(was_ready && response.session_present) {
            // Retained messages are stale, and the model's own outputs are not inputs.
            let filters = self.topics.iter().map(|topic| {
                SubscribeFilterInput::new(topic, self.guarantee.to_qos())
                    .retain_forward_rule(RetainForwardRule::Never)
                    .no_local(self.guarantee == DeliveryGuarantee::Broker)
            });
            self.client.try_subscribe_many(filters).map_err(|error| format!("cannot subscribe: {error}"))?;
        }
        if !response.session_present {
            self.unreleased_packet_ids.clear();
        }
        Ok(())
    }

    /// A disconnect can discard the event for an acknowledgment, which leaves the count too high. The client's own
    /// count bounds it right after a disconnect, and is exact once it reaches 0 during a drain.
    fn recount_unacknowledged(&self, event_source: &rumqttc::Connection) {
        // The event loop is available only between completed polls.
        let Some(event_loop) = event_source.eventloop() else { return };
        self.update_state(|state| {
            let EventLoopDiagnostics { queues, outbound, .. } = event_loop.diagnostics();
            let request_count =
                queues.pending_len + queues.requests_rx_len + outbound.packet_identifiers_in_use;
            if state.outage_cause.is_some() || state.is_draining && request_count == 0 {
                state.unacknowledged_count = state.unacknowledged_count.min(request_count as u64);
            }
        });
    }

    /// Returns an error if the run cannot continue. Otherwise sleeps until the next connection attempt.
    fn handle_disconnect(&mut self, error: &ConnectionError) -> Result<(), String> {
        self.watchdog.record_disconnect();
        let (cause, is_permanent) = match (error, self.broker.tls.describe_error(error)) {
            (_, Some(cause)) => (cause, true),
            (
                ConnectionError::ConnectionRefused(code)
                | ConnectionError::MqttState(StateError::ConnFail { reason: code }),
                _,
            ) => (format!("it refuses the connection: {code:?}"), true),
            (ConnectionError::Tls(_), _) => (error.to_string(), true),
            (ConnectionError::Io(cause) | ConnectionError::MqttState(StateError::Io(cause)), _) => {
                (cause.to_string(), false)
            }
            (ConnectionError::MqttState(StateError::OutgoingPacketTooLarge { pkt_size, max }), _) => {
                return Err(format!(
                    "a packet needs {pkt_size} bytes, and the maximum packet size of the broker {} is {max}",
                    self.broker
                ));
            }
            (ConnectionError::MqttState(cause), _) => (cause.to_string(), false),
            _ => (error.to_string(), false),
        };
        let (message, was_ready) = self.update_state(|state| {
            let message = self.describe_failure(state, &cause);
            state.outage_cause = Some(cause);
            (message, state.is_ready)
        });
        if was_ready {
            self.check_input_loss(|| message)?;
        } else if is_permanent {
            return Err(message);
        }
        thread::sleep(POLL_INTERVAL);
        Ok(())
    }
}
