//! Property tests of simultaneous events in `server` and `resource`.

mod model;
mod network;
mod reference;

use model::Variant;
use network::generate_network;
use proptest::prelude::*;

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, ..Default::default() })]

    #[test]
    fn blocks_agree_with_the_reference(mut network in generate_network(), has_meters: bool, has_inputs: bool) {
        if has_inputs {
            // The reference lets a job from a deferred phase overtake a service that has started in the same instant.
            network.stations.truncate(1);
        }
        let (expected, queue_lengths) = reference::simulate(&network);
        let (actual, results) = model::simulate(&network, &Variant { relay_counts: vec![0], has_meters, partition_count: 1, has_inputs });
        prop_assert_eq!(actual, expected);
        for (index, expected) in queue_lengths.into_iter().enumerate() {
            let actual = results.number(&format!("station_{index}.queue_length")).unwrap();
            prop_assert!((actual - expected).abs() < 1e-7, "station {index}: {actual}, expected {expected}");
        }
    }

    #[test]
    fn zero_time_blocks_and_partitions_change_no_result(
        network in generate_network(),
        relay_counts in prop::collection::vec(0..4_usize, 1..12),
        has_meters: bool,
        has_inputs: bool,
        partition_count in 1..3_usize,
    ) {
        let expected = model::simulate(&network, &Variant { relay_counts: vec![0], has_meters, partition_count: 1, has_inputs });
        prop_assert_eq!(model::simulate(&network, &Variant { relay_counts, has_meters, partition_count, has_inputs }), expected);
    }
}
