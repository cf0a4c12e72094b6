//! Builds a [`Network`] from the library's blocks, and runs it.

use imminent_blocks::*;
use imminent_core::observe::Step;
use imminent_core::parts::Division;
use imminent_core::prelude::*;
use imminent_core::{Source, Target};

use super::network::{Departures, END_TIME, Facility, JobFunction, Network, Station};

fn convert_time(thirds: u64) -> Time {
    Period::ratio(1, 3).multiply_rounded(thirds)
}

fn parse_formula(text: &str) -> Draw {
    Draw::formula(text).unwrap()
}

fn to_duration(function: JobFunction) -> Draw {
    parse_formula(&format!("{} / 3", function.to_formula()))
}

struct Builder<'a> {
    model: Coupled,
    /// How many zero-time blocks each successive coupling gets. The sequence repeats.
    relay_counts: &'a [usize],
    coupling_count: usize,
}

impl Builder<'_> {
    fn connect<T: Message>(&mut self, mut from: Source<T>, to: Target<T>) {
        self.coupling_count += 1;
        for index in 0..self.relay_counts[self.coupling_count % self.relay_counts.len()] {
            let relay =
                self.model.add(format!("relay_{}_{index}", self.coupling_count), Delay::<T>::new(0.0));
            self.model.connect(from, relay.input);
            from = relay.output;
        }
        self.model.connect(from, to);
    }

    /// Returns the station's input, and its `output`, `dropped` and `reneged`.
    fn add_station(
        &mut self,
        index: usize,
        station: &Station,
        &Variant { has_meters, has_inputs, .. }: &Variant,
    ) -> (Target<Job>, [Source<Job>; 3]) {
        let mut policy = QueuePolicy::new()
            .discipline(station.discipline)
            .queue_limit(station.queue_limit.unwrap_or(usize::MAX));
        policy = station
            .priority
            .into_iter()
            .fold(policy, |policy, it| policy.priority(parse_formula(&it.to_formula())));
        policy = station.timeout.into_iter().fold(policy, |policy, it| policy.patience(to_duration(it)));
        let (name, duration) = (format!("station_{index}"), to_duration(station.duration));
        let inputs = LetBindings::from_inputs(has_inputs.then_some(("unused", 0.0)));
        let meter = self.model.add(format!("meter_{index}"), Tally::new());
        let (input, outputs, level) = match &station.facility {
            Facility::Server { server_count, shifts, preempt } => {
                let server = Server::new(duration).servers(*server_count as usize).preempt(*preempt);
                let server = self.model.add(name, server.queue_policy(policy).inputs(inputs));
                let events = shifts.iter().map(|&(time, count)| (convert_time(time), count as f64));
                let schedule = self.model.add(format!("shifts_{index}"), Schedule::new(events));
                self.connect(schedule.output, server.servers);
                (server.input, [server.output, server.dropped, server.reneged], server.present)
            }
            Facility::Resource { capacity, amount } => {
                let amount = parse_formula(&format!("1 + {}", amount.to_formula()));
                let resource = self.model.add(
                    name,
                    Resource::new(*capacity as f64).amount(amount).queue_policy(policy).inputs(inputs),
                );
                let work = self.model.add(format!("work_{index}"), Delay::<Job>::new(duration));
                self.connect(resource.output, work.input);
                self.connect(work.output, resource.release);
                (resource.acquire, [resource.output, resource.dropped, resource.reneged], resource.level)
            }
        };
        if has_meters {
            self.connect(level, meter.input);
        }
        (input, outputs)
    }
}

/// How a network is built and run. None of this may change the departures.
#[derive(Clone, Debug)]
pub struct Variant {
    pub relay_counts: Vec<usize>,
    /// Whether the level outputs are coupled, which disables a server's fast path.
    pub has_meters: bool,
    pub partition_count: usize,
    /// Whether each block has an unused input, which makes it decide in the grant phase.
    pub has_inputs: bool,
}

fn build_model(network: &Network, variant: &Variant) -> Coupled {
    let mut builder =
        Builder { model: Coupled::new(), relay_counts: &variant.relay_counts, coupling_count: 0 };
    let mut sources = Vec::new();
    for (index, source) in network.sources.iter().enumerate() {
        let generator =
            JobGenerator::every(Period::ratio(source.interval, 3)).first(Period::ratio(source.first, 3));
        let generator = generator.limit(source.job_count).attribute("generator", index as f64);
        sources.push((builder.model.add(format!("source_{index}"), generator).output, source.station));
    }
    let add_station = |(index, station)| builder.add_station(index, station, variant);
    let (inputs, outputs): (Vec<_>, Vec<_>) = network.stations.iter().enumerate().map(add_station).unzip();
    for (index, station) in network.stations.iter().enumerate() {
        for (port, route) in station.routes.iter().enumerate() {
            let router = Router::by(2, parse_formula(&route.to_formula()));
            let router = builder.model.add(format!("router_{index}_{port}"), router);
            builder.connect(outputs[index][port], router.input);
            sources.extend((0..2).map(|skipped| (router.output.at(skipped), index + 1 + skipped)));
        }
    }
    for (source, station) in sources {
        inputs.get(station).into_iter().for_each(|&input| builder.connect(source, input));
    }
    builder.model
}

pub fn simulate(network: &Network, variant: &Variant) -> (Departures, Results) {
    let mut simulation = Simulation::new(build_model(network, variant)).unwrap();
    if variant.partition_count > 1 {
        simulation.divide(&Division::Even(variant.partition_count)).unwrap();
    }
    let mut departures = Vec::new();
    let mut record_departures = |step: &Step| {
        for sent in step.sent() {
            if let (Some(index), Some(job)) =
                (sent.sender.path().strip_prefix("station_"), sent.message.downcast_ref::<Job>())
            {
                let thirds = (step.time().as_f64() * 3.0).round() as u64;
                assert_eq!(
                    step.time(),
                    convert_time(thirds),
                    "{job:?} leaves at a time that is no multiple of 1/3"
                );
                let port = ["output", "dropped", "reneged"]
                    .iter()
                    .position(|name| *name == sent.port_name())
                    .unwrap();
                departures.push((index.parse().unwrap(), port, thirds, (job.id.generator, job.id.serial)));
            }
        }
    };
    simulation.run_until_with(convert_time(END_TIME), &mut record_departures).unwrap();
    departures.sort_unstable();
    (departures, simulation.results().unwrap())
}
