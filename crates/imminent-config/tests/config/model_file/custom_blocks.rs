//! Tests of a user-defined message type, a block whose ports depend on its arguments, and a coupled block.

use imminent::prelude::*;
use imminent_blocks::StandardCatalog;
use imminent_config::arguments::collect_all;
use imminent_config::catalog::{BlockType, Catalog};

use crate::model_file::{build, collect_outputs_with};

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
struct Packet {
    index: usize,
}

#[derive(Clone, Debug, Ports)]
#[input(inputs[self.names]: Packet)]
#[output(to[self.ways]: Packet)]
struct Switch {
    names: Vec<String>,
    ways: usize,
    pending: Vec<Packet>,
}

impl Atomic for Switch {
    fn time_advance(&self) -> Time {
        if self.pending.is_empty() { Time::INFINITY } else { Time::ZERO }
    }

    fn output(&self, y: &mut Outputs<Self>) {
        self.pending.iter().for_each(|packet| y.to.send_to(packet.index, packet.clone()));
    }

    fn internal(&mut self) {
        self.pending.clear();
    }

    fn external(&mut self, _: Time, x: &Inputs<Self>) {
        self.pending.extend(x.inputs.iter().map(|(_, packet)| packet.clone()));
    }
}

#[derive(Ports)]
#[input(near: Packet)]
#[output(far: Packet)]
struct Cable;

fn catalog() -> Catalog {
    let switch = BlockType::new("switch", |arguments| {
        let names = collect_all(arguments.get("inputs").list()?.map(|name| name.text().map(String::from)))?;
        Ok(Switch { names, ways: arguments.get("ways").count(1)?, pending: Vec::new() })
    });
    let cable = BlockType::coupled::<Cable, _, _>("cable", |arguments| {
        let length = arguments.get("length").time()?;
        Ok(move || {
            let mut cable = Coupled::with_ports(Cable);
            cable.connect_delayed(cable.ports().near, cable.ports().far, length);
            cable
        })
    });
    Catalog::standard()
        .with_message::<Packet>("packet")
        .with_block(switch.required("inputs", "Their names").default("ways", "2", "How many outputs"))
        .with_block(cable.required("length", "Its delay"))
}

const NETWORK: &str = "
    outputs = ['out']
    [components]
    plan = { type = 'schedule', events = [[0, { index = 1 }]] }
    line = { type = 'delay', delay = 1 }
    hub = { type = 'switch', inputs = ['north', 'south'] }
    link = { type = 'cable', count = 2, length = '10 * (i + 1)' }
    [couplings]
    'plan.output' = 'line.input'
    'line.output' = 'hub.south'
    'hub.to[i]' = 'link[i].near'
    'link[i].far' = 'out'";

#[test]
fn custom_blocks_work_with_generic_blocks() {
    assert_eq!(collect_outputs_with(NETWORK, &catalog()), ["21 out Packet { index: 1 }"]);
}

#[test]
fn ports_of_custom_blocks_are_validated() {
    for (valid, invalid, message) in
        [("hub.south", "hub.sout", "did you mean `south`"), ("to[i]", "to[2]", "no element 2")]
    {
        let error = build(&NETWORK.replace(valid, invalid), &catalog()).err().unwrap().to_string();
        assert!(error.contains(message), "{error}");
    }
}
