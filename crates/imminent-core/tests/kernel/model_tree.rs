//! `ModelTree`, the hierarchy before flattening.

use imminent::dynamic::{ModelTree, UntypedCoupled};
use imminent::prelude::*;

#[derive(Debug, Ports)]
#[input(input: u32)]
#[output(output: u32)]
struct Adder {
    total: u32,
}

impl Atomic for Adder {
    fn time_advance(&self) -> Time {
        Time::INFINITY
    }

    fn external(&mut self, _: Time, x: &Inputs<Self>) {
        self.total += x.input.iter().sum::<u32>();
    }
}

fn build_plant(length: usize) -> UntypedCoupled {
    let mut line = Coupled::new();
    let adders = line.add_many("adder", length, |index| Adder { total: index as u32 });
    line.connect_each_delayed(0..length - 1, Time::whole(2), move |i| {
        [(adders.at(i).output, adders.at(i + 1).input)]
    });
    let mut plant = Coupled::new();
    plant.add("spare", Adder { total: 100 });
    plant.add("line", line);
    plant.into()
}

#[test]
fn a_large_coupling_rule_is_sampled_including_its_first_and_last_coupling() {
    for (length, expected) in [(5, 4..=4), (6001, 6000..=6000), (50_000_000, 5000..=6000)] {
        let line = ModelTree::new(build_plant(length)).find("line").unwrap();
        let couplings = line.couplings();
        assert!(expected.contains(&couplings.len()));
        assert_eq!((couplings[0].from.0, couplings[0].delay), (Some(0), Time::whole(2)));
        assert_eq!(
            line.get_child_name(couplings[couplings.len() - 1].to.0.unwrap()),
            format!("adder[{}]", length - 1)
        );
    }
}

#[test]
fn find_resolves_only_existing_paths() {
    let tree = ModelTree::new(build_plant(5));
    assert_eq!(tree.find("line.adder[4]").unwrap().type_name(), Some("Adder"));
    assert_eq!(tree.find("line").unwrap().type_name(), None);
    for path in ["", "line.adder", "line.adder[5]", "spare[0]", "spare.inner"] {
        assert!(tree.find(path).is_none(), "{path}");
    }
}

#[test]
fn an_extracted_component_keeps_its_name_state_and_ports() {
    let tree = ModelTree::new(build_plant(5));
    for (path, name, total) in [("line.adder[3]", "adder[3]", 13), ("spare", "spare", 110)] {
        let mut simulation = Simulation::new(tree.extract_submodel(build_plant(5), path).unwrap()).unwrap();
        simulation
            .inject_any(Time::ZERO, simulation.interface().inputs.find("input").unwrap(), &10_u32)
            .unwrap();
        simulation.run().unwrap();
        assert_eq!(simulation.find(name).unwrap().state::<Adder>().unwrap().total, total);
    }
    assert_eq!(
        Simulation::new(tree.extract_submodel(build_plant(5), "line").unwrap()).unwrap().components().len(),
        5
    );
}
