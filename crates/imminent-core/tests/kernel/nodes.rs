//! Nodes that each simulate some of the components and exchange remote messages.

use imminent::observe::Step;
use imminent::prelude::*;
use proptest::collection::vec;
use proptest::prelude::*;

use crate::properties::{
    Case, SMALL_LIMITS, collect_states, create_config, create_simulation, generate_cases,
};
use crate::reference::{self, RunRecord};

const NODE_COUNT: u16 = 3;

/// Assigns components to nodes by repeating `pattern`, and always steps the node with the earliest next event.
/// Returns the merged record, or `None` if a remote message arrived late.
fn run_on_nodes(Case { spec, inputs }: &Case, pattern: &[u16]) -> Option<RunRecord> {
    // The input at the last time is injected into only one node.
    let (shared_inputs, local_inputs) =
        inputs.split_at(inputs.partition_point(|input| input.0 < inputs[inputs.len() - 1].0));
    let mut nodes = Vec::from_iter((0..NODE_COUNT).map(|_| create_simulation(spec, shared_inputs, false)));
    let assignment = Vec::from_iter(pattern.iter().copied().cycle().take(nodes[0].components().len()));
    (0..)
        .zip(&mut nodes)
        .for_each(|(node_index, node)| node.restrict_to_partition(&assignment, node_index).unwrap());
    for &(time, port, value) in local_inputs {
        let port = nodes[1].interface().inputs.ids().nth(port).unwrap();
        nodes[1].inject_any(time, port, &value).unwrap();
    }

    let mut rows = Vec::new();
    let mut observer = |step: &Step| {
        for output in step.outputs() {
            let port = output.port.position() + output.port.element();
            rows.push((step.time(), step.key(), port, *output.message.downcast_ref::<u64>().unwrap()));
        }
    };
    loop {
        let earliest = (0..nodes.len()).min_by_key(|&index| nodes[index].next_time()).unwrap();
        if nodes[earliest].step_with(&mut observer).unwrap().is_none() {
            break;
        }
        for message in nodes[earliest].take_remote_messages().unwrap() {
            let receiver = &mut nodes[usize::from(assignment[message.receiver()])];
            receiver.deliver_remote_message(&message).unwrap().then_some(())?;
        }
    }
    let states_by_node = Vec::from_iter(nodes.iter().map(collect_states));
    let states = assignment
        .iter()
        .enumerate()
        .map(|(index, &node_index)| states_by_node[usize::from(node_index)][index].clone());
    Some(RunRecord { rows: renumber_steps(rows), states: states.collect() })
}

/// Sorts rows, and numbers the steps that have output consecutively.
fn renumber_steps<Key: Ord>(mut rows: Vec<(Time, Key, usize, u64)>) -> Vec<(Time, u64, usize, u64)> {
    rows.sort_unstable();
    let steps = (0..).zip(rows.chunk_by(|a, b| a.0 == b.0 && a.1 == b.1));
    steps.flat_map(|(number, rows)| rows.iter().map(move |row| (row.0, number, row.2, row.3))).collect()
}

proptest! {
    #![proptest_config(create_config(400))]

    #[test]
    fn nodes_match_a_sequential_run_if_no_remote_message_is_late(case in generate_cases(SMALL_LIMITS, true), pattern in vec(0..NODE_COUNT, 1..40)) {
        let mut expected = reference::simulate(&case.spec, &case.inputs);
        expected.rows = renumber_steps(expected.rows);
        if let Some(record) = run_on_nodes(&case, &pattern) {
            assert_eq!(record, expected);
        }
    }

    #[test]
    fn no_remote_message_is_late_if_every_coupling_has_a_delay(mut case in generate_cases(&[(0, 8, 3, 10)], true), pattern in vec(0..NODE_COUNT, 1..40)) {
        for coupling in case.spec.couplings.iter_mut().filter(|coupling| coupling.to.0.is_some()) {
            (coupling.delay, coupling.is_mapped) = (coupling.delay + Time::new(0.1), false);
        }
        let mut expected = reference::simulate(&case.spec, &case.inputs);
        expected.rows = renumber_steps(expected.rows);
        assert_eq!(run_on_nodes(&case, &pattern), Some(expected));
    }
}
