//! A car wash with two bays in a row.

use std::collections::VecDeque;

use imminent::prelude::*;
#[cfg(test)]
use imminent::testing::Bench;

#[derive(Debug, Ports)]
#[input(car: Job)]
#[output(done: Job)]
struct Bay {
    service: Time,
    queue: VecDeque<Job>,
    left: Time,
}

impl Bay {
    fn new(service: Time) -> Bay {
        Bay { service, queue: VecDeque::new(), left: service }
    }
}

impl Atomic for Bay {
    fn time_advance(&self) -> Time {
        if self.queue.is_empty() { Time::INFINITY } else { self.left }
    }

    fn output(&self, y: &mut Outputs<Self>) {
        y.done.send(self.queue[0].clone());
    }

    fn internal(&mut self) {
        self.queue.pop_front();
        self.left = self.service;
    }

    fn external(&mut self, elapsed: Time, x: &Inputs<Self>) {
        if !self.queue.is_empty() {
            self.left -= elapsed;
        }
        // Cars that arrive together come as a bag, which has no order of its own.
        let mut cars: Vec<Job> = x.car.iter().cloned().collect();
        cars.sort_by_key(|car| car.id);
        self.queue.extend(cars);
    }
}

#[test]
fn a_second_car_waits_its_turn() {
    let mut bench = Bench::new(Bay::new(Time::whole(5)));
    let (bay, car) = (bench.ports(), Job::default());

    bench.input(Time::whole(1), bay.car, car.clone()).expect_time_advance(Time::whole(5));
    bench.input(Time::whole(2), bay.car, car.clone()).expect_time_advance(Time::whole(3));
    bench.step().expect_output(bay.done, [car]).expect_state(|bay| bay.queue.len(), 1);
}

#[derive(Ports)]
#[input(car: Job)]
#[output(done: Job)]
struct Station;

fn station(wash: Time, dry: Time) -> Coupled<Station> {
    let mut station = Coupled::with_ports(Station);
    let washer = station.add("washer", Bay::new(wash));
    let dryer = station.add("dryer", Bay::new(dry));
    station.connect(station.ports().car, washer.car);
    station.connect(washer.done, dryer.car);
    station.connect(dryer.done, station.ports().done);
    station
}

#[test]
fn the_slower_bay_sets_the_pace() {
    let mut bench = Bench::new(station(Time::whole(5), Time::whole(2)));
    let station = bench.ports();

    bench.give(station.car, Job::default()).give(station.car, Job::default());
    bench.next_output().expect_time(Time::whole(7));
    bench.next_output().expect_time(Time::whole(12)).expect_passive();
}

fn town(parameters: &Parameters) -> Scenario {
    let gaps = Draw::formula("exponential(8)").expect("the formula is valid");
    let wash = parameters.time("wash", Time::whole(5));

    let mut town = Coupled::new();
    let road = town.add("road", JobGenerator::every(gaps));
    let station = town.add("station", station(wash, Time::whole(2)));
    let stats = town.add("stats", Transducer::new());
    town.connect(road.output, station.car);
    town.connect(road.output, stats.arrived);
    town.connect(station.done, stats.solved);
    Scenario::new(town).until(Time::whole(100_000))
}

fn main() -> std::process::ExitCode {
    imminent::main(town)
}

#[test]
fn the_town_agrees_with_queueing_theory() -> Result<(), Box<dyn std::error::Error>> {
    use imminent::recipe::{Overrides, Recipe};

    let mut simulation = town.build(&Overrides::new())?.start(Settings::default())?;
    simulation.run_until(Time::whole(1_000_000))?;

    let turnaround = simulation.results()?.number("stats.turnaround").expect("cars were washed");
    assert!((turnaround - 11.17).abs() < 0.2, "{turnaround}");
    Ok(())
}
