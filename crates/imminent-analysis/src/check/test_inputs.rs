//! The test inputs that a model declares, as messages for the inputs of its top model.

use std::collections::BTreeMap;

use imminent_core::Simulation;
use imminent_core::dynamic::TestInput;

/// Returns one list of simultaneous messages for each name.
///
/// The top model's test inputs come first. An atomic component's test input is included if each of its ports is coupled
/// to an input of the top model, and its name is not yet in use.
pub(super) fn collect_test_inputs(simulation: &Simulation) -> Vec<Vec<TestInput>> {
    let copy = |input: &TestInput, port| TestInput {
        name: input.name.clone(),
        port,
        message: (*input.message).boxed(),
    };
    let mut bags = group_by_name(simulation.test_inputs().iter().map(|input| copy(input, input.port)));

    let mut couplings_by_component = BTreeMap::<_, Vec<_>>::new();
    simulation.visit_input_targets(|top_port, component, port| {
        couplings_by_component.entry(component.index()).or_default().push((top_port, port));
    });
    for (index, couplings) in couplings_by_component {
        let redirect = |input: &TestInput| {
            let (inputs, message_type) = (&simulation.interface().inputs, (*input.message).message_type());
            let is_accepted = |port| inputs.message_type(port).is_none_or(|it| it == message_type);
            let (top_port, _) =
                couplings.iter().find(|&&(from, to)| to == input.port && is_accepted(from))?;
            Some(copy(input, *top_port))
        };
        for bag in group_by_name(simulation.component(index).into_iter().flat_map(|it| it.test_inputs())) {
            if bags.iter().all(|other| other[0].name != bag[0].name) {
                bags.extend(bag.iter().map(redirect).collect::<Option<Vec<_>>>());
            }
        }
    }
    bags
}

fn group_by_name(inputs: impl Iterator<Item = TestInput>) -> Vec<Vec<TestInput>> {
    let mut bags: Vec<Vec<TestInput>> = Vec::new();
    for input in inputs {
        match bags.iter_mut().find(|bag| bag[0].name == input.name) {
            Some(bag) => bag.push(input),
            None => bags.push(vec![input]),
        }
    }
    bags
}
