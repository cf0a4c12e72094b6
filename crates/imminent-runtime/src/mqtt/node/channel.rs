//! Delivers the messages from one node to another exactly once and in order, although the broker may drop or duplicate
//! packets.
//!
//! The protocol is go-back-N: messages have sequence numbers, the receiver acknowledges them cumulatively, and the
//! sender retransmits all unacknowledged messages after a timeout.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::protocol::NodeMessage;

/// The maximum bytes in flight, and in one batch.
const WINDOW_SIZE: usize = 1 << 20;
const MAX_BATCH_SIZE: usize = 64 << 10;
const INITIAL_RETRY_TIMEOUT: Duration = Duration::from_millis(200);
const MAX_RETRY_TIMEOUT: Duration = Duration::from_millis(1600);

#[derive(Default)]
pub struct SendChannel {
    unacknowledged: VecDeque<NodeMessage>,
    acknowledged_count: u64,
    /// The total size of `unacknowledged`.
    pub backlog_size: usize,
    /// The number and the total size of the unacknowledged messages that have been transmitted.
    in_flight_count: usize,
    in_flight_size: usize,
    /// The retransmission deadline, and the timeout that it was computed from.
    retry: Option<(Instant, Duration)>,
    /// The start of the current period with messages in flight and no acknowledgment.
    stalled_since: Option<Instant>,
    /// How often the batch size was divided by 8 after repeated retransmission, down to 1/512. A broker can drop large
    /// packets without advertising a limit, as mosquitto does with `message_size_limit`.
    batch_reduction_count: u32,
    pub resent_count: u64,
}

impl SendChannel {
    pub fn push(&mut self, message: NodeMessage) {
        self.backlog_size += message.get_size();
        self.unacknowledged.push_back(message);
    }

    pub fn get_sent_count(&self) -> u64 {
        self.acknowledged_count + self.unacknowledged.len() as u64
    }

    /// Returns the next batch and the sequence number of its first message. The batch exceeds `max_size` bytes only if
    /// it is a single message.
    pub fn take_batch(&mut self, now: Instant, max_size: usize) -> Option<(u64, Vec<NodeMessage>)> {
        let first_sequence_number = self.acknowledged_count + self.in_flight_count as u64;
        let size_limit =
            self.in_flight_size + max_size.min(MAX_BATCH_SIZE >> (3 * self.batch_reduction_count));
        let mut messages = Vec::new();
        while let Some(message) = self.unacknowledged.get(self.in_flight_count)
            && self.in_flight_size < WINDOW_SIZE
            && (messages.is_empty() || self.in_flight_size + message.get_size() <= size_limit)
        {
            (self.in_flight_count, self.in_flight_size) =
                (self.in_flight_count + 1, self.in_flight_size + message.get_size());
            messages.push(message.clone());
            self.retry.get_or_insert((now + INITIAL_RETRY_TIMEOUT, INITIAL_RETRY_TIMEOUT));
            self.stalled_since.get_or_insert(now);
        }
        (!messages.is_empty()).then_some((first_sequence_number, messages))
    }

    /// Returns whether no message was acknowledged for `timeout`, nor in the retransmissions that follow such an
    /// outage.
    pub fn is_stalled(&self, now: Instant, timeout: Duration) -> bool {
        self.stalled_since.is_some_and(|since| now.duration_since(since) > timeout + 2 * MAX_RETRY_TIMEOUT)
    }

    /// Handles an acknowledgment of the first `count` messages. Only an acknowledgment triggers a retransmission, so no
    /// packets accumulate for an unreachable node.
    pub fn acknowledge(&mut self, count: u64, now: Instant) {
        if count > self.acknowledged_count {
            let new_count = (count.min(self.get_sent_count()) - self.acknowledged_count) as usize;
            let size: usize = self.unacknowledged.drain(..new_count).map(|message| message.get_size()).sum();
            (self.acknowledged_count, self.backlog_size) =
                (self.acknowledged_count + new_count as u64, self.backlog_size - size);
            (self.in_flight_count, self.in_flight_size) =
                (self.in_flight_count.saturating_sub(new_count), self.in_flight_size.saturating_sub(size));
            self.stalled_since = (self.in_flight_count > 0).then_some(now);
            self.retry =
                (self.in_flight_count > 0).then_some((now + INITIAL_RETRY_TIMEOUT, INITIAL_RETRY_TIMEOUT));
        } else if let Some((_, retry_timeout)) = self.retry.filter(|&(deadline, _)| now >= deadline) {
            self.resent_count += self.in_flight_count as u64;
            if retry_timeout > INITIAL_RETRY_TIMEOUT {
                self.batch_reduction_count = (self.batch_reduction_count + 1).min(3);
            }
            let retry_timeout = MAX_RETRY_TIMEOUT.min(2 * retry_timeout);
            (self.in_flight_count, self.in_flight_size, self.retry) =
                (0, 0, Some((now + retry_timeout, retry_timeout)));
        }
    }
}

#[derive(Default)]
pub struct ReceiveChannel {
    pub received_count: u64,
    /// The received messages that the kernel has not consumed, and their total size.
    buffer: Vec<NodeMessage>,
    buffer_size: usize,
    /// The total size of the messages received since the last acknowledgment.
    pub unacknowledged_size: usize,
}

impl ReceiveChannel {
    /// Buffers the messages that continue the sequence, unless the buffer is full. The sender retransmits the others.
    pub fn receive(&mut self, first_sequence_number: u64, messages: Vec<NodeMessage>) {
        let Some(duplicate_count) = self
            .received_count
            .checked_sub(first_sequence_number)
            .filter(|_| self.buffer_size < 32 * WINDOW_SIZE)
        else {
            return;
        };
        for message in messages.into_iter().skip(duplicate_count.try_into().unwrap_or(usize::MAX)) {
            (self.buffer_size, self.unacknowledged_size) =
                (self.buffer_size + message.get_size(), self.unacknowledged_size + message.get_size());
            self.received_count += 1;
            self.buffer.push(message);
        }
    }

    /// Returns whether to acknowledge before the next heartbeat, so that the sender's window stays open.
    pub fn needs_acknowledgment(&self) -> bool {
        self.unacknowledged_size >= WINDOW_SIZE / 8
    }

    pub fn take_messages(&mut self, destination: &mut Vec<NodeMessage>) {
        self.buffer_size = 0;
        destination.append(&mut self.buffer);
    }

    pub fn get_consumed_count(&self) -> u64 {
        self.received_count - self.buffer.len() as u64
    }
}
