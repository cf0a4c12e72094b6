use std::iter;
use std::time::{Duration, Instant};

use proptest::prelude::*;

use super::{create_message, get_ids};
use crate::mqtt::node::channel::{ReceiveChannel, SendChannel};
use crate::mqtt::node::protocol::NodeMessage;

fn create_sender(message_count: u64) -> SendChannel {
    let mut sender = SendChannel::default();
    (0..message_count).for_each(|id| sender.push(create_message(id)));
    sender
}

fn take_batches(sender: &mut SendChannel, now: Instant, max_size: usize) -> Vec<(u64, Vec<NodeMessage>)> {
    iter::from_fn(|| sender.take_batch(now, max_size)).collect()
}

fn consume_ids(receiver: &mut ReceiveChannel) -> Vec<u64> {
    let mut messages = Vec::new();
    receiver.take_messages(&mut messages);
    get_ids(&messages)
}

#[test]
fn a_batch_exceeds_the_size_limit_only_with_a_single_message() {
    let message_size = create_message(0).get_size();
    for (max_size, expected_lengths) in
        [(3 * message_size, &[3, 2][..]), (3 * message_size - 1, &[2, 2, 1]), (0, &[1; 5])]
    {
        let batches = take_batches(&mut create_sender(5), Instant::now(), max_size);
        assert_eq!(Vec::from_iter(batches.iter().map(|(_, messages)| messages.len())), expected_lengths);
    }
}

#[test]
fn the_window_opens_by_the_acknowledged_amount() {
    let (mut sender, now) = (create_sender(20_000), Instant::now());
    let count_sent = |sender: &mut SendChannel| -> usize {
        take_batches(sender, now, usize::MAX).iter().map(|(_, messages)| messages.len()).sum()
    };
    assert_eq!(count_sent(&mut sender), (1_usize << 20).div_ceil(create_message(0).get_size()));
    sender.acknowledge(100, now);
    assert_eq!(count_sent(&mut sender), 100);
}

#[test]
fn retransmission_starts_at_the_acknowledged_count_and_backs_off() {
    let (mut sender, start) = (create_sender(3), Instant::now());
    take_batches(&mut sender, start, usize::MAX);
    sender.acknowledge(1, start);
    let retransmission_times = Vec::from_iter((1..=5000).filter(|&milliseconds| {
        let now = start + Duration::from_millis(milliseconds);
        sender.acknowledge(1, now);
        let batches = take_batches(&mut sender, now, usize::MAX);
        let ids = Vec::from_iter(batches.iter().flat_map(|(_, messages)| get_ids(messages)));
        batches.first().inspect(|(first, _)| assert_eq!((*first, ids), (1, vec![1, 2]))).is_some()
    }));
    assert_eq!((retransmission_times, sender.resent_count), (vec![200, 600, 1400, 3000, 4600], 10));
}

#[test]
fn repeated_retransmission_reduces_the_batch_size() {
    let (mut sender, mut now) = (create_sender(1000), Instant::now());
    let first_batch_lengths = [(); 6].map(|()| {
        let length = take_batches(&mut sender, now, usize::MAX)[0].1.len();
        now += Duration::from_secs(2);
        sender.acknowledge(0, now);
        length
    });
    assert_eq!(first_batch_lengths, [682, 682, 85, 10, 1, 1]);
}

#[test]
fn a_sender_is_stalled_only_while_messages_are_unacknowledged() {
    let (mut sender, start, timeout) = (create_sender(1), Instant::now(), Duration::from_secs(5));
    take_batches(&mut sender, start, usize::MAX);
    assert!(!sender.is_stalled(start + timeout, timeout) && sender.is_stalled(start + 2 * timeout, timeout));
    // A count above the number sent must not underflow.
    sender.acknowledge(u64::MAX, start);
    assert!(!sender.is_stalled(start + 2 * timeout, timeout));
    assert_eq!((sender.get_sent_count(), sender.backlog_size), (1, 0));
}

#[test]
fn the_receiver_skips_duplicates_and_ignores_a_gap() {
    let mut receiver = ReceiveChannel::default();
    for ids in [0..2, 3..5, 1..3, 0..1] {
        receiver.receive(ids.start, ids.map(create_message).collect());
    }
    assert_eq!((receiver.received_count, receiver.get_consumed_count()), (3, 0));
    assert_eq!((consume_ids(&mut receiver), receiver.get_consumed_count()), (vec![0, 1, 2], 3));
}

#[test]
fn a_full_receiver_accepts_nothing_until_the_kernel_consumes() {
    let (mut receiver, count) = (ReceiveChannel::default(), 400_000);
    receiver.receive(0, vec![create_message(0); count as usize]);
    receiver.receive(count, vec![create_message(1)]);
    assert!(receiver.received_count == count && receiver.needs_acknowledgment());
    consume_ids(&mut receiver);
    receiver.receive(count, vec![create_message(1)]);
    assert_eq!(consume_ids(&mut receiver), [1]);
}

proptest! {
    /// Each fault gives the number of copies of one batch, and how far they overtake earlier batches.
    #[test]
    fn messages_arrive_once_and_in_order_despite_loss_duplication_and_reordering(
        faults in prop::collection::vec((0..3_usize, 0..4_usize), 0..100),
        max_size in 0..1000_usize,
    ) {
        let (mut sender, mut receiver, mut now) = (create_sender(40), ReceiveChannel::default(), Instant::now());
        let (mut faults, mut ids) = (faults.into_iter(), Vec::new());
        for _ in 0..110 {
            let mut network = Vec::new();
            for batch in take_batches(&mut sender, now, max_size) {
                let (copy_count, distance) = faults.next().unwrap_or((1, 0));
                let index = network.len().saturating_sub(distance);
                network.splice(index..index, vec![batch; copy_count]);
            }
            network.into_iter().for_each(|(first, messages)| receiver.receive(first, messages));
            ids.extend(consume_ids(&mut receiver));
            now += Duration::from_secs(2);
            sender.acknowledge(receiver.received_count, now);
        }
        prop_assert_eq!((ids, sender.backlog_size), (Vec::from_iter(0..40), 0));
    }
}
