//! Decides when to probe the broker, and when it has been unreachable for too long. It does no I/O.
//!
//! MQTT's own keep-alive counts in whole seconds and can be overridden by the broker, so it cannot implement the
//! timeout. A probe is a request that the broker must answer and that has no effect.

use std::time::{Duration, Instant};

use rumqttc::QoS;

/// The longest time between two calls of [`Watchdog::advance`] in a process that is not suspended.
pub const POLL_INTERVAL: Duration = Duration::from_millis(50);
const MAX_PROBE_INTERVAL: Duration = Duration::from_secs(1);
/// A connection that breaks sooner than this does not end an outage.
const MIN_STABLE_UPTIME: Duration = Duration::from_millis(250);
/// A probe is also due after this many messages, to measure the backlog.
const MESSAGES_PER_PROBE: u32 = 100;
/// A broker sends at most 65,535 unacknowledged messages, and then queues or drops the rest. The margin covers those
/// that arrive before the probe is sent.
const MAX_BACKLOG: u32 = 60_000;
/// mosquitto drops QoS 0 messages once the socket's buffers are full and 1,000 more are queued. Both limits must be
/// reached.
const MAX_QOS_0_BACKLOG: (u32, usize) = (900, 1 << 20);

pub struct Watchdog {
    timeout: Duration,
    now: Instant,
    connected_since: Option<Instant>,
    last_probe_time: Instant,
    is_probe_pending: bool,
    messages_since_probe: u32,
    qos_0_bytes_since_probe: usize,
    /// Time spent waiting for the broker since its last packet.
    silence: Duration,
    /// Time without a connection since the last stable one.
    outage: Duration,
}

impl Watchdog {
    pub fn new(timeout: Duration, now: Instant) -> Watchdog {
        Watchdog {
            timeout,
            now,
            connected_since: None,
            last_probe_time: now,
            is_probe_pending: false,
            messages_since_probe: 0,
            qos_0_bytes_since_probe: 0,
            silence: Duration::ZERO,
            outage: Duration::ZERO,
        }
    }

    /// Sets the current time. Time during which this process was suspended does not count against the broker.
    pub fn advance(&mut self, now: Instant) {
        let elapsed = now.duration_since(self.now).min(2 * POLL_INTERVAL);
        self.now = now;
        if self.connected_since.is_none() {
            self.outage += elapsed;
        }
        if self.connected_since.is_none() || self.is_probe_pending {
            self.silence += elapsed;
        }
    }

    pub fn record_connect(&mut self) {
        self.connected_since = Some(self.now);
    }

    pub fn record_disconnect(&mut self) {
        (self.connected_since, self.is_probe_pending) = (None, false);
    }

    /// Records any packet from the broker.
    pub fn record_packet(&mut self) {
        self.silence = Duration::ZERO;
        if self.connected_since.is_some_and(|since| self.now - since >= MIN_STABLE_UPTIME) {
            self.outage = Duration::ZERO;
        }
    }

    pub fn record_message(&mut self, qos: QoS, size: usize) {
        self.messages_since_probe += 1;
        self.qos_0_bytes_since_probe += if qos == QoS::AtMostOnce { size } else { 0 };
    }

    pub fn record_probe_response(&mut self) {
        self.record_packet();
        self.is_probe_pending = false;
    }

    /// Returns whether the caller must send a probe now. `is_urgent` skips the interval between probes.
    pub fn start_probe_if_due(&mut self, is_urgent: bool) -> bool {
        let is_due = is_urgent
            || self.messages_since_probe >= MESSAGES_PER_PROBE
            || self.now - self.last_probe_time >= MAX_PROBE_INTERVAL.min(self.timeout / 4);
        if !is_due || self.is_probe_pending || self.connected_since.is_none() {
            return false;
        }
        (self.is_probe_pending, self.last_probe_time) = (true, self.now);
        (self.messages_since_probe, self.qos_0_bytes_since_probe) = (0, 0);
        true
    }

    pub fn has_timed_out(&self) -> bool {
        self.silence.max(self.outage) > self.timeout
    }

    /// Whether so many messages preceded the response to a probe that the broker may have dropped others.
    pub fn has_excessive_backlog(&self) -> bool {
        let (max_count, max_size) = MAX_QOS_0_BACKLOG;
        self.is_probe_pending
            && (self.messages_since_probe >= MAX_BACKLOG
                || self.messages_since_probe >= max_count && self.qos_0_bytes_since_probe >= max_size)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TIMEOUT: Duration = Duration::from_secs(2);

    fn create_connected_watchdog() -> Watchdog {
        let mut watchdog = Watchdog::new(TIMEOUT, Instant::now());
        watchdog.record_connect();
        watchdog
    }

    /// Polls for up to a minute, and returns the time until the timeout.
    fn poll_until_timeout(
        watchdog: &mut Watchdog,
        mut on_poll: impl FnMut(&mut Watchdog),
    ) -> Option<Duration> {
        (1..1200).map(|count| POLL_INTERVAL * count).find(|_| {
            watchdog.advance(watchdog.now + POLL_INTERVAL);
            on_poll(watchdog);
            watchdog.has_timed_out()
        })
    }

    fn answer_probe(watchdog: &mut Watchdog) {
        if watchdog.start_probe_if_due(false) {
            watchdog.record_probe_response();
        }
    }

    #[test]
    fn an_idle_broker_that_answers_never_times_out() {
        assert_eq!(poll_until_timeout(&mut create_connected_watchdog(), answer_probe), None);
    }

    #[test]
    fn a_frozen_broker_times_out_one_timeout_after_the_first_probe() {
        let elapsed =
            poll_until_timeout(&mut create_connected_watchdog(), |it| _ = it.start_probe_if_due(false));
        assert_eq!(elapsed, Some(TIMEOUT / 4 + TIMEOUT + POLL_INTERVAL));
    }

    #[test]
    fn a_suspension_of_the_client_is_not_a_timeout() {
        let mut watchdog = create_connected_watchdog();
        assert!(watchdog.start_probe_if_due(true));
        watchdog.advance(watchdog.now + 10 * TIMEOUT);
        assert!(!watchdog.has_timed_out());
    }

    #[test]
    fn only_a_stable_connection_ends_an_outage() {
        for (connected_poll_count, expected_timeout) in [(2, true), (15, false)] {
            let mut phases = (0..connected_poll_count + 2).cycle();
            let elapsed =
                poll_until_timeout(&mut create_connected_watchdog(), |watchdog| match phases.next() {
                    Some(0) => watchdog.record_disconnect(),
                    Some(1) => watchdog.record_connect(),
                    _ => answer_probe(watchdog),
                });
            assert_eq!(elapsed.is_some(), expected_timeout);
        }
    }

    #[test]
    fn the_backlog_is_the_messages_ahead_of_a_probe_response() {
        for (qos, size, expected_count) in [
            (QoS::ExactlyOnce, 10_000, MAX_BACKLOG),
            (QoS::AtMostOnce, 10_000, 900),
            (QoS::AtMostOnce, 512, 2048),
        ] {
            let mut watchdog = create_connected_watchdog();
            for _ in 0..2 * MAX_BACKLOG {
                watchdog.record_message(qos, size);
                assert!(!watchdog.has_excessive_backlog());
                answer_probe(&mut watchdog);
            }
            assert!(watchdog.start_probe_if_due(true));
            let count = (1..=MAX_BACKLOG).find(|_| {
                watchdog.record_message(qos, size);
                watchdog.has_excessive_backlog()
            });
            assert_eq!(count, Some(expected_count));
        }
    }
}
