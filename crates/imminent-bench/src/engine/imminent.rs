//! The workloads on Imminent, through its public API.

use anyhow::Result;
use imminent::ArrayHandle;
use imminent::prelude::*;

use crate::model::{INFINITY, Model, wrapping_sum};
use crate::protocol::{Stopwatch, Totals};
use crate::workload::devstone::{self, Echo, Source, Target};
use crate::workload::queue::{Generator, Server, Sink};
use crate::workload::{Workload, churn, heavy, hub, life, phold, pipeline, timeout, tokens, types};

pub fn run(workload: Workload, stopwatch: &mut Stopwatch) -> Result<Totals> {
    match workload {
        Workload::Queue { jobs } => run_queue(jobs, stopwatch),
        Workload::Phold(size) => run_phold::<u64>(size, stopwatch),
        Workload::Lagged(size) => run_phold::<tokens::LookaheadToken>(size, stopwatch),
        Workload::Life(size) => run_array(build_life(size), size.until, stopwatch),
        Workload::Devstone(shape) => run_devstone(shape, stopwatch),
        Workload::Hub(size) => run_hub(size, stopwatch),
        Workload::Timeout(size) => run_timeout(size, stopwatch),
        Workload::Types(size) => run_types(size, stopwatch),
        Workload::Large(size) => run_phold::<tokens::LargeToken>(size, stopwatch),
        Workload::Heap(size) => run_phold::<tokens::HeapToken>(size, stopwatch),
        Workload::Spread(size) => run_phold::<tokens::WideRangeToken>(size, stopwatch),
        Workload::Pipeline(size) => run_pipeline(size, stopwatch),
        Workload::Heavy(size) => run_array(build_heavy(size), size.until, stopwatch),
        Workload::Churn(size) => run_churn(size, stopwatch),
        Workload::Cells(size) => super::parallel::run_cells_sequentially(size, stopwatch),
    }
}

/// Runs up to `until`, or until no event is scheduled if that is `None`.
fn simulate(top: Coupled, until: Option<Time>, stopwatch: &mut Stopwatch) -> Result<Simulation> {
    let mut simulation = Simulation::new(top)?;
    stopwatch.simulate(|| match until {
        Some(until) => simulation.run_until(until),
        None => simulation.run(),
    })?;
    Ok(simulation)
}

fn sum_checksums<M: Model>(simulation: &Simulation, models: ArrayHandle<SinglePort<M>>) -> u64 {
    wrapping_sum(0, models.iter().map(|model| simulation.state(model).0.checksum()))
}

fn collect_totals(simulation: &Simulation, checksums: impl IntoIterator<Item = u64>) -> Totals {
    let checksum = wrapping_sum(0, checksums.into_iter());
    Totals { checksum, transitions: simulation.transitions() }
}

fn run_queue(jobs: u64, stopwatch: &mut Stopwatch) -> Result<Totals> {
    let mut top = Coupled::new();
    let generator = top.add("generator", SinglePort(Generator(0..jobs)));
    let server = top.add("server", SinglePort(Server::default()));
    let sink = top.add("sink", SinglePort(Sink::default()));
    top.connect(generator.output, server.input);
    top.connect(server.output, sink.input);
    let simulation = simulate(top, None, stopwatch)?;
    Ok(collect_totals(&simulation, [simulation.state(sink).0.checksum()]))
}

fn run_phold<T: phold::Token>(size: phold::Size, stopwatch: &mut Stopwatch) -> Result<Totals> {
    let (top, nodes) = build_phold::<T>(size);
    let simulation = simulate(top, Some(to_time::<phold::Node<T>>(size.until)), stopwatch)?;
    Ok(collect_totals(&simulation, nodes.iter().map(|node| simulation.state(node).0.checksum())))
}

pub fn build_phold<T: phold::Token>(size: phold::Size) -> (Coupled, ArrayHandle<MultiPort<phold::Node<T>>>) {
    let mut top = Coupled::new();
    let nodes = top.add_many("node", size.nodes, |index| MultiPort(phold::Node::<T>::new(index)));
    top.connect_each_delayed(0..size.nodes, Time::whole(T::DELAY), move |node| {
        (0..phold::PORTS)
            .map(move |port| (nodes.at(node).to.at(port), nodes.at(size.get_target(node, port)).input))
    });
    (top, nodes)
}

/// A top model that consists of one array, and the handle of that array.
type ArrayModel<M> = (Coupled, ArrayHandle<SinglePort<M>>);

fn run_array<M: Model>((top, array): ArrayModel<M>, until: u64, stopwatch: &mut Stopwatch) -> Result<Totals> {
    let simulation = simulate(top, Some(Time::whole(until)), stopwatch)?;
    Ok(collect_totals(&simulation, [sum_checksums(&simulation, array)]))
}

pub fn build_life(size: life::Size) -> ArrayModel<life::Cell> {
    let mut top = Coupled::new();
    let cells = top.add_many("cell", size.cell_count(), |index| SinglePort(life::Cell::new(index)));
    top.connect_each(0..size.cell_count(), move |cell| {
        size.neighbors(cell).map(|neighbor| (cells.at(cell).output, cells.at(neighbor).input))
    });
    (top, cells)
}

pub fn build_heavy(size: phold::Size) -> ArrayModel<heavy::Node> {
    let mut top = Coupled::new();
    let nodes = top.add_many("node", size.nodes, |index| SinglePort(heavy::Node::new(index)));
    top.connect_each(0..size.nodes, move |node| {
        [(nodes.at(node).output, nodes.at((node + 1) % size.nodes).input)]
    });
    (top, nodes)
}

#[derive(Ports)]
#[input(inputs[self.0.input_count()]: u64)]
#[output(outputs[self.0.output_count()]: u64)]
struct Level(devstone::Shape);

fn run_devstone(shape: devstone::Shape, stopwatch: &mut Stopwatch) -> Result<Totals> {
    let mut level_atomics = Vec::new();
    let outermost = shape.levels().fold(None, |child, level| {
        let (coupled, atomics) = build_devstone_level(shape, level, child);
        level_atomics.push(atomics);
        Some(coupled)
    });
    let mut top = Coupled::new();
    let seed = top.add("seed", SinglePort(Echo::seed()));
    let outermost = top.add("level", outermost.expect("the depth is at least 1"));
    for port in 0..shape.input_count() {
        top.connect(seed.output, outermost.inputs.at(port));
    }
    let simulation = simulate(top, None, stopwatch)?;
    let checksums = level_atomics.into_iter().map(|atomics| sum_checksums(&simulation, atomics));
    let mut totals = collect_totals(&simulation, checksums);
    totals.transitions -= 1; // Excludes the transition of the seed.
    Ok(totals)
}

fn build_devstone_level(
    shape: devstone::Shape,
    level: devstone::Level,
    child: Option<Coupled<Level>>,
) -> (Coupled<Level>, ArrayHandle<SinglePort<Echo>>) {
    let mut coupled = Coupled::with_ports(Level(shape));
    let ports = coupled.ports();
    let child = child.map(|child| coupled.add("level", child));
    let child = || child.expect("only a level that has a child couples it");
    let atomics = coupled.add_many("atomic", level.atomic_count, |_| SinglePort(Echo::default()));
    for (source, target) in level.couplings {
        let from = match source {
            Source::Input(port) => ports.inputs.at(port),
            Source::Atomic(index) => atomics.at(index).output,
            Source::Child => child().outputs.at(0),
        };
        let to = match target {
            Target::Output(port) => ports.outputs.at(port),
            Target::Atomic(index) => atomics.at(index).input,
            Target::Child(port) => child().inputs.at(port),
        };
        coupled.connect(from, to);
    }
    (coupled, atomics)
}

fn run_hub(size: hub::Size, stopwatch: &mut Stopwatch) -> Result<Totals> {
    let mut top = Coupled::new();
    let hub = top.add("hub", SinglePort(hub::Hub::new(size.rounds)));
    let spokes = top.add_many("spoke", size.spokes, |index| SinglePort(hub::Spoke::new(index)));
    top.connect_each(0..size.spokes, move |index| {
        [(hub.output, spokes.at(index).input), (spokes.at(index).output, hub.input)]
    });
    let simulation = simulate(top, None, stopwatch)?;
    Ok(collect_totals(&simulation, [simulation.state(hub).0.checksum()]))
}

fn run_timeout(size: timeout::Size, stopwatch: &mut Stopwatch) -> Result<Totals> {
    let mut top = Coupled::new();
    let generators = top.add_many("generator", size.pairs, move |i| SinglePort(size.create_generator(i)));
    let watchdogs = top.add_many("watchdog", size.pairs, |_| SinglePort(timeout::Watchdog::default()));
    top.connect_each(0..size.pairs, move |pair| [(generators.at(pair).output, watchdogs.at(pair).input)]);
    let simulation = simulate(top, None, stopwatch)?;
    Ok(collect_totals(&simulation, [sum_checksums(&simulation, watchdogs)]))
}

/// A type-erased handle of a station.
struct Station {
    input: imminent::Target<u64>,
    output: imminent::Source<u64>,
    checksum: Box<dyn Fn(&Simulation) -> u64>,
}

fn run_types(size: types::Size, stopwatch: &mut Stopwatch) -> Result<Totals> {
    fn add_station<const K: usize>(top: &mut Coupled, name: String, index: usize) -> Station {
        let station = top.add(name, SinglePort(types::Station::new(index, types::StaticKind::<K>)));
        let checksum = Box::new(move |simulation: &Simulation| simulation.state(station).0.checksum());
        Station { input: station.input, output: station.output, checksum }
    }
    let constructors = types::for_each_type!(add_station as fn(&mut Coupled, String, usize) -> Station);
    let mut top = Coupled::new();
    let stations: Vec<_> = (0..size.stations)
        .map(|index| constructors[index % types::TYPE_COUNT](&mut top, format!("station{index}"), index))
        .collect();
    for (index, station) in stations.iter().enumerate() {
        top.connect(station.output, stations[size.get_successor(index)].input);
    }
    let simulation = simulate(top, Some(Time::whole(size.until)), stopwatch)?;
    Ok(collect_totals(&simulation, stations.iter().map(|station| (station.checksum)(&simulation))))
}

fn run_pipeline(size: pipeline::Size, stopwatch: &mut Stopwatch) -> Result<Totals> {
    let mut top = Coupled::new();
    let generator = top.add("generator", SinglePort(Generator(0..size.jobs)));
    let stages = top.add_many("stage", size.stages, |index| SinglePort(pipeline::Stage::new(index)));
    let sink = top.add("sink", SinglePort(Sink::default()));
    top.connect(generator.output, stages.at(0).input);
    top.connect_each(1..size.stages, move |index| [(stages.at(index - 1).output, stages.at(index).input)]);
    top.connect(stages.at(size.stages - 1).output, sink.input);
    let simulation = simulate(top, None, stopwatch)?;
    Ok(collect_totals(&simulation, [simulation.state(sink).0.checksum()]))
}

fn run_churn(size: churn::Size, stopwatch: &mut Stopwatch) -> Result<Totals> {
    let mut top = Coupled::new().dynamic();
    let sink = top.add("sink", SinglePort(Sink::default()));
    let create_agent = move |index| ReplacedAgent(churn::Agent::new(index as u64), sink.input);
    let agents = top.add_many("first", size.agents, create_agent);
    top.connect_each(0..size.agents, move |index| [(agents.at(index).output, sink.input)]);
    let simulation = simulate(top, Some(Time::whole(size.until)), stopwatch)?;
    Ok(collect_totals(&simulation, [simulation.state(sink).0.checksum()]))
}

/// An agent of `churn`, and the input of the sink.
#[derive(Debug, Ports)]
#[output(output: u64)]
struct ReplacedAgent(churn::Agent, imminent::Target<u64>);

impl Atomic for ReplacedAgent {
    const CHANGES_STRUCTURE: bool = true;

    #[inline(always)]
    fn time_advance(&self) -> Time {
        to_time::<churn::Agent>(self.0.time_advance())
    }

    #[inline(always)]
    fn output(&self, y: &mut Outputs<Self>) {
        self.0.output(|_, message| y.output.send(message));
    }

    #[inline(always)]
    fn internal(&mut self) {
        self.0.internal();
    }

    fn change_structure(&mut self, structure: &mut Structure<Self>) {
        let successor = structure.add("agent", ReplacedAgent(self.0.create_successor(), self.1));
        structure.connect(successor.output, self.1);
        structure.remove_self();
    }
}

#[inline(always)]
fn to_time<M: Model>(count: u64) -> Time {
    match count {
        INFINITY => Time::INFINITY,
        _ if M::USES_TICKS => Time::from_ticks(count),
        _ => Time::whole(count),
    }
}

#[inline(always)]
fn from_time<M: Model>(time: Time) -> u64 {
    if M::USES_TICKS { time.ticks() } else { time.whole_units() }
}

/// The functions of `Atomic` that do not depend on the output ports.
macro_rules! impl_transitions {
    () => {
        #[inline(always)]
        fn time_advance(&self) -> Time {
            to_time::<M>(self.0.time_advance())
        }

        #[inline(always)]
        fn internal(&mut self) {
            self.0.internal();
        }

        #[inline(always)]
        fn external(&mut self, elapsed: Time, x: &Inputs<Self>) {
            self.0.external(from_time::<M>(x.now()), from_time::<M>(elapsed), x.input.iter());
        }

        fn results(&self, _end: Time, out: &mut Results) {
            out.report("checksum", self.0.checksum());
        }
    };
}

#[derive(Debug, Ports)]
#[input(input: M::Message)]
#[output(output: M::Message)]
pub struct SinglePort<M: Model>(M);

impl<M: Model> Atomic for SinglePort<M> {
    impl_transitions!();

    #[inline(always)]
    fn output(&self, y: &mut Outputs<Self>) {
        self.0.output(|_, message| y.output.send(message));
    }
}

#[derive(Debug, Ports)]
#[input(input: M::Message)]
#[output(to[phold::PORTS]: M::Message)]
pub struct MultiPort<M: Model>(M);

impl<M: Model> Atomic for MultiPort<M> {
    impl_transitions!();

    #[inline(always)]
    fn output(&self, y: &mut Outputs<Self>) {
        // A call of the closure would copy a large message once more.
        self.0.output(
            #[inline(always)]
            |port, message| y.to.send_to(port, message),
        );
    }
}
