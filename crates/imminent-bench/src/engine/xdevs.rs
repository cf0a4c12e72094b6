//! The workloads on the `xdevs` crate.

#![allow(unsafe_code, reason = "xdevs offers no safe way to read or write a port")]

use std::fmt;
use std::str::FromStr;
use std::sync::Mutex;

use xdevs::modeling::{Atomic, Component, Coupled, InPort, OutPort};
use xdevs::simulation::Simulator;

use crate::model::{INFINITY, Message, Model};
use crate::protocol::{Stopwatch, Totals};
use crate::workload::devstone::{self, Echo, Source, Target};
use crate::workload::queue::{Generator, Server, Sink};
use crate::workload::{Workload, heavy, hub, life, phold, pipeline, timeout, tokens, types};

const INPUTS: [&str; 2] = ["in", "in2"];
const OUTPUTS: [&str; 4] = ["out", "out2", "out3", "out4"];

/// Models append their totals here when they stop, since xdevs gives no access to a component after it is added.
static TOTALS: Mutex<Vec<Totals>> = Mutex::new(Vec::new());

pub fn run(workload: Workload, stopwatch: &mut Stopwatch) -> Option<Totals> {
    let (mut top, until) = match workload {
        Workload::Queue { jobs } => (build_queue(jobs), INFINITY),
        Workload::Phold(size) => (build_phold::<u64>(size), size.until),
        Workload::Life(size) => (build_life(size), size.until),
        Workload::Devstone(shape) => (build_devstone(shape), INFINITY),
        Workload::Hub(size) => (build_hub(size), INFINITY),
        Workload::Timeout(size) => (build_timeout(size), INFINITY),
        Workload::Types(size) => (build_types(size), size.until),
        Workload::Large(size) => (build_phold::<tokens::LargeToken>(size), size.until),
        Workload::Heap(size) => (build_phold::<tokens::HeapToken>(size), size.until),
        Workload::Spread(size) => (build_phold::<tokens::WideRangeToken>(size), size.until),
        Workload::Pipeline(size) => (build_pipeline(size), INFINITY),
        Workload::Heavy(size) => (build_heavy(size), size.until),
        Workload::Churn(_) | Workload::Lagged(_) | Workload::Cells(_) => return None,
    };
    // This replaces `RootCoordinator::simulate`, which would include `start` and `stop` and exclude events at `until`.
    let mut now = top.start(0.0);
    stopwatch.simulate(|| {
        while now <= until as f64 {
            top.collection(now);
            now = top.transition(now);
        }
    });
    top.stop(now);
    let mut totals: Totals = TOTALS.lock().expect("no model panics").drain(..).sum();
    if let Workload::Devstone(_) = workload {
        totals.transitions -= 1; // Excludes the transition of the seed.
    }
    Some(totals)
}

fn build_queue(jobs: u64) -> Coupled {
    let mut top = Coupled::new("queue");
    add::<1>(&mut top, "generator", Generator(0..jobs));
    add::<1>(&mut top, "server", Server::default());
    add::<0>(&mut top, "sink", Sink::default());
    connect(&mut top, "generator", "server");
    connect(&mut top, "server", "sink");
    top
}

fn build_phold<T: phold::Token>(size: phold::Size) -> Coupled {
    let mut top = Coupled::new("phold");
    let nodes = add_many::<{ phold::PORTS }, _>(&mut top, "node", size.nodes, phold::Node::<T>::new);
    for (index, node) in nodes.iter().enumerate() {
        for (port, output) in OUTPUTS.iter().enumerate() {
            top.add_ic(node, output, &nodes[size.get_target(index, port)], INPUTS[0]);
        }
    }
    top
}

fn build_life(size: life::Size) -> Coupled {
    let mut top = Coupled::new("life");
    let cells = add_many::<1, _>(&mut top, "cell", size.cell_count(), life::Cell::new);
    for (index, cell) in cells.iter().enumerate() {
        for neighbor in size.neighbors(index) {
            connect(&mut top, cell, &cells[neighbor]);
        }
    }
    top
}

fn build_devstone(shape: devstone::Shape) -> Coupled {
    let mut top = Coupled::new("devstone");
    let outermost = shape.levels().fold(None, |child, level| Some(build_devstone_level(shape, level, child)));
    top.add_component(Box::new(outermost.expect("the depth is at least 1")));
    add::<1>(&mut top, "seed", Echo::seed());
    for input in &INPUTS[..shape.input_count()] {
        top.add_ic("seed", OUTPUTS[0], "level", input);
    }
    top
}

fn build_devstone_level(shape: devstone::Shape, level: devstone::Level, child: Option<Coupled>) -> Coupled {
    let mut coupled = Coupled::new("level");
    for input in &INPUTS[..shape.input_count()] {
        coupled.add_in_port::<TextMessage<u64>>(input);
    }
    for output in &OUTPUTS[..shape.output_count()] {
        coupled.add_out_port::<TextMessage<u64>>(output);
    }
    if let Some(child) = child {
        coupled.add_component(Box::new(child));
    }
    let atomics = add_many::<1, _>(&mut coupled, "atomic", level.atomic_count, |_| Echo::default());
    for (source, target) in level.couplings {
        let (sender, from) = match source {
            Source::Input(port) => (None, INPUTS[port]),
            Source::Atomic(index) => (Some(atomics[index].as_str()), OUTPUTS[0]),
            Source::Child => (Some("level"), OUTPUTS[0]),
        };
        let (receiver, to) = match target {
            Target::Output(port) => (None, OUTPUTS[port]),
            Target::Atomic(index) => (Some(atomics[index].as_str()), INPUTS[0]),
            Target::Child(port) => (Some("level"), INPUTS[port]),
        };
        match (sender, receiver) {
            (Some(sender), Some(receiver)) => coupled.add_ic(sender, from, receiver, to),
            (None, Some(receiver)) => coupled.add_eic(from, receiver, to),
            (Some(sender), None) => coupled.add_eoc(sender, from, to),
            (None, None) => unreachable!("DEVStone couples no input directly to an output"),
        }
    }
    coupled
}

fn build_heavy(size: phold::Size) -> Coupled {
    let mut top = Coupled::new("ring");
    let nodes = add_many::<1, _>(&mut top, "node", size.nodes, heavy::Node::new);
    for (node, next) in nodes.iter().zip(nodes.iter().cycle().skip(1)) {
        connect(&mut top, node, next);
    }
    top
}

fn build_hub(size: hub::Size) -> Coupled {
    let mut top = Coupled::new("wheel");
    add::<1>(&mut top, "hub", hub::Hub::new(size.rounds));
    for spoke in add_many::<1, _>(&mut top, "spoke", size.spokes, hub::Spoke::new) {
        connect(&mut top, "hub", &spoke);
        connect(&mut top, &spoke, "hub");
    }
    top
}

fn build_timeout(size: timeout::Size) -> Coupled {
    let mut top = Coupled::new("timeout");
    let generators = add_many::<1, _>(&mut top, "generator", size.pairs, |i| size.create_generator(i));
    let watchdogs = add_many::<0, _>(&mut top, "watchdog", size.pairs, |_| timeout::Watchdog::default());
    for (create_generator, watchdog) in generators.iter().zip(&watchdogs) {
        connect(&mut top, create_generator, watchdog);
    }
    top
}

fn build_types(size: types::Size) -> Coupled {
    fn add_station<const K: usize>(top: &mut Coupled, name: &str, index: usize) {
        add::<1>(top, name, types::Station::new(index, types::StaticKind::<K>));
    }
    let constructors = types::for_each_type!(add_station as fn(&mut Coupled, &str, usize));
    let mut top = Coupled::new("ring");
    let stations = create_names("station", size.stations);
    for (index, station) in stations.iter().enumerate() {
        constructors[index % types::TYPE_COUNT](&mut top, station, index);
    }
    for (index, station) in stations.iter().enumerate() {
        connect(&mut top, station, &stations[size.get_successor(index)]);
    }
    top
}

fn build_pipeline(size: pipeline::Size) -> Coupled {
    let mut top = Coupled::new("pipeline");
    add::<1>(&mut top, "generator", Generator(0..size.jobs));
    let stages = add_many::<1, _>(&mut top, "stage", size.stages, pipeline::Stage::new);
    add::<0>(&mut top, "sink", Sink::default());
    let mut previous = "generator";
    for next in stages.iter().map(String::as_str).chain(["sink"]) {
        connect(&mut top, previous, next);
        previous = next;
    }
    top
}

fn connect(parent: &mut Coupled, sender: &str, receiver: &str) {
    parent.add_ic(sender, OUTPUTS[0], receiver, INPUTS[0]);
}

fn create_names(prefix: &str, count: usize) -> Vec<String> {
    (0..count).map(|index| format!("{prefix}{index}")).collect()
}

fn add_many<const PORTS: usize, M: Model>(
    parent: &mut Coupled,
    prefix: &str,
    count: usize,
    create: impl Fn(usize) -> M,
) -> Vec<String> {
    let names = create_names(prefix, count);
    for (index, name) in names.iter().enumerate() {
        add::<PORTS>(parent, name, create(index));
    }
    names
}

/// Adds a model with `PORTS` output ports.
fn add<const PORTS: usize>(parent: &mut Coupled, name: &str, model: impl Model) {
    parent.add_component(Box::new(Adapter::<_, PORTS>::new(name, model)));
}

struct Adapter<M: Model, const PORTS: usize> {
    component: Component,
    input: Option<InPort<TextMessage<M::Message>>>,
    outputs: [OutPort<TextMessage<M::Message>>; PORTS],
    model: M,
    transitions: u64,
}

impl<M: Model, const PORTS: usize> Adapter<M, PORTS> {
    fn new(name: &str, model: M) -> Self {
        let mut component = Component::new(name);
        let input = M::HAS_INPUT.then(|| component.add_in_port(INPUTS[0]));
        let outputs = std::array::from_fn(|port| component.add_out_port(OUTPUTS[port]));
        Self { component, input, outputs, model, transitions: 0 }
    }

    fn receive(&mut self, now: f64, elapsed: f64) {
        let Some(input) = &self.input else { return };
        // SAFETY: the port is this model's own, and is read during a transition.
        let bag = unsafe { input.get_values() };
        // Conversions to signed integers are faster.
        self.model.external(now as i64 as u64, elapsed as i64 as u64, bag.iter().map(|message| &message.0));
        self.transitions += 1;
    }
}

impl<M: Model, const PORTS: usize> Atomic for Adapter<M, PORTS> {
    fn get_component(&self) -> &Component {
        &self.component
    }

    fn get_component_mut(&mut self) -> &mut Component {
        &mut self.component
    }

    fn ta(&self) -> f64 {
        match self.model.time_advance() {
            INFINITY => f64::INFINITY,
            time => time as i64 as f64,
        }
    }

    fn lambda(&self) {
        // SAFETY: the port is this model's own, and is written in its output function.
        self.model.output(|port, message| unsafe { self.outputs[port].add_value(TextMessage(message)) });
    }

    fn delta_int(&mut self) {
        self.model.internal();
        self.transitions += 1;
    }

    fn delta_ext(&mut self, elapsed: f64) {
        self.receive(self.component.get_t_last() + elapsed, elapsed);
    }

    fn delta_conf(&mut self) {
        self.model.internal();
        self.receive(self.component.get_t_next(), 0.0);
    }

    fn stop(&mut self) {
        let totals = Totals { checksum: self.model.checksum(), transitions: self.transitions };
        TOTALS.lock().expect("no model panics").push(totals);
    }
}

/// Implements the `Display` and `FromStr` that xdevs requires of messages. No run calls them.
#[derive(Clone)]
struct TextMessage<T>(T);

impl<T: Message> fmt::Display for TextMessage<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&serde_json::to_string(&self.0).map_err(|_| fmt::Error)?)
    }
}

impl<T: Message> FromStr for TextMessage<T> {
    type Err = serde_json::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        serde_json::from_str(text).map(Self)
    }
}
