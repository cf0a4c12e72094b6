//! The hierarchy stores the equal elements of an array once, which changes no path, handle or route.

use imminent::dynamic::{Coupling, Interface, PortId, UntypedCoupled};
use imminent::parts::Division;
use imminent::prelude::*;
use proptest::prelude::*;

/// Passes on a count, and keeps it together with a number from its path's random stream.
#[derive(Debug, Default, Ports)]
#[input(input: u32)]
#[output(output: u32)]
struct Relay {
    count: Option<u32>,
    is_sending: bool,
    sample: u64,
}

impl Atomic for Relay {
    fn time_advance(&self) -> Time {
        if self.is_sending { Time::whole(1) } else { Time::INFINITY }
    }

    fn output(&self, y: &mut Outputs<Self>) {
        y.output.send_all(self.count);
    }

    fn internal(&mut self) {
        self.is_sending = false;
    }

    fn external(&mut self, _elapsed: Time, x: &Inputs<Self>) {
        (self.count, self.is_sending) = (x.input.iter().next().map(|count| count + 1), true);
    }

    fn initialize(&mut self, setup: &mut Setup) {
        self.sample = setup.random().random();
    }
}

/// A line of relays and of arrays of lines. An array has a length and the shapes between which its elements switch.
#[derive(Clone, Debug)]
enum Item {
    Relay,
    Array(usize, Vec<Vec<Item>>),
}

/// Builds the line with arrays, or with single components that have the names of the arrays' elements.
fn build_line(items: &[Item], uses_arrays: bool) -> UntypedCoupled {
    let (mut line, mut children) = (UntypedCoupled::new(Interface::of(&Relay::default())), Vec::new());
    for (position, item) in items.iter().enumerate() {
        let name = format!("item{position}");
        let Item::Array(count, shapes) = item.clone() else {
            children.push(line.add(name, Relay::default()));
            continue;
        };
        let create = move |index: usize| build_line(&shapes[index / 7 % shapes.len()], uses_arrays);
        if uses_arrays {
            let first = line.add_many(name, count, create);
            children.extend((0..count).map(|index| first.nth(index)));
        } else {
            children.extend((0..count).map(|index| line.add(format!("{name}[{index}]"), create(index))));
        }
    }
    let ends = Vec::from_iter([line.self_id()].into_iter().chain(children).chain([line.self_id()]));
    for pair in ends.windows(2) {
        line.connect(Coupling::new(
            pair[0].port(PortId::new(0, 0)),
            pair[1].port(PortId::new(0, 0)),
            Time::ZERO,
        ));
    }
    line
}

fn describe_run(items: &[Item], uses_arrays: bool) -> Vec<String> {
    let mut simulation = Simulation::new(build_line(items, uses_arrays)).unwrap();
    simulation.inject_any(Time::ZERO, PortId::new(0, 0), &0_u32).unwrap();
    simulation.run().unwrap();
    if simulation.components().len() > 1 {
        simulation.divide(&Division::Even(2)).unwrap();
    }
    let describe = |component: imminent::observe::Component| {
        let relay = component.state::<Relay>().unwrap();
        assert_eq!(relay.count, Some(component.index() as u32 + 1));
        assert_eq!(simulation.find(&component.path()).unwrap().index(), component.index());
        format!("{} {}", component.path(), relay.sample)
    };
    simulation.components().map(describe).collect()
}

fn generate_line(item: impl Strategy<Value = Item>) -> impl Strategy<Value = Vec<Item>> {
    prop::collection::vec(prop_oneof![Just(Item::Relay), item], 0..3)
}

fn generate_array(shape: impl Strategy<Value = Vec<Item>>) -> impl Strategy<Value = Item> {
    (prop_oneof![0..3_usize, 32..35_usize], prop::collection::vec(shape, 1..3))
        .prop_map(|(count, shapes)| Item::Array(count, shapes))
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 60, failure_persistence: None, ..Default::default() })]

    #[test]
    fn an_array_of_coupled_models_equals_single_ones(
        items in prop::collection::vec(generate_array(generate_line(generate_array(generate_line(Just(Item::Relay))))), 1..3),
    ) {
        prop_assert_eq!(describe_run(&items, true), describe_run(&items, false));
    }
}
