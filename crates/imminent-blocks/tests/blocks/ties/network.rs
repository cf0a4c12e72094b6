//! Random queueing networks with many simultaneous events. All times are counted in thirds of a unit.

use imminent_blocks::{Discipline, Preempt};
use proptest::prelude::*;

pub const END_TIME: u64 = 60;

/// A function of a job's generator and serial number.
#[derive(Clone, Copy, Debug)]
pub struct JobFunction {
    pub factors: [u64; 3],
    pub modulus: u64,
}

impl JobFunction {
    pub fn evaluate(self, (generator, serial): (u64, u64)) -> u64 {
        (self.factors[0] * serial + self.factors[1] * generator + self.factors[2]) % self.modulus
    }

    pub fn to_formula(self) -> String {
        let [a, b, c] = self.factors;
        format!("(({a} * job.id + {b} * job.generator + {c}) % {})", self.modulus)
    }
}

#[derive(Clone, Debug)]
pub enum Facility {
    Server {
        server_count: u64,
        shifts: Vec<(u64, u64)>,
        preempt: Preempt,
    },
    /// A job takes `1 + amount` units, and releases them after its duration.
    Resource {
        capacity: u64,
        amount: JobFunction,
    },
}

#[derive(Clone, Debug)]
pub struct Station {
    pub facility: Facility,
    pub duration: JobFunction,
    pub priority: Option<JobFunction>,
    pub timeout: Option<JobFunction>,
    pub queue_limit: Option<usize>,
    pub discipline: Discipline,
    /// For `output`, `dropped` and `reneged`: how many of the following stations a job skips.
    pub routes: [JobFunction; 3],
}

#[derive(Clone, Debug)]
pub struct Source {
    pub first: u64,
    pub interval: u64,
    pub job_count: u64,
    pub station: usize,
}

#[derive(Clone, Debug)]
pub struct Network {
    pub sources: Vec<Source>,
    pub stations: Vec<Station>,
}

/// The station, port index, time and job of each message that a station sends, in ascending order.
pub type Departures = Vec<(usize, usize, u64, (u64, u64))>;

fn generate_function(max_modulus: u64) -> impl Strategy<Value = JobFunction> {
    ([0..4_u64, 0..4_u64, 0..6_u64], 1..=max_modulus)
        .prop_map(|(factors, modulus)| JobFunction { factors, modulus })
}

fn generate_station() -> impl Strategy<Value = Station> {
    let shifts = prop::collection::btree_map(0..30_u64, 0..4_u64, 0..5).prop_map(Vec::from_iter);
    let preempt = prop::sample::select(&[Preempt::None, Preempt::None, Preempt::Resume, Preempt::Restart]);
    let facility = prop_oneof![
        2 => (0..4_u64, shifts, preempt).prop_map(|(server_count, shifts, preempt)| Facility::Server { server_count, shifts, preempt }),
        1 => (3..6_u64, generate_function(3)).prop_map(|(capacity, amount)| Facility::Resource { capacity, amount }),
    ];
    let optional = |max_modulus| prop::option::weighted(0.35, generate_function(max_modulus));
    let discipline =
        prop::sample::select(&[Discipline::Fifo, Discipline::Fifo, Discipline::Fifo, Discipline::Lifo]);
    let routes = [generate_function(2), generate_function(2), generate_function(2)];
    (
        facility,
        generate_function(7),
        optional(3),
        optional(6),
        prop::option::of(0..3_usize),
        discipline,
        routes,
    )
        .prop_map(|(facility, duration, priority, timeout, queue_limit, discipline, routes)| Station {
            facility,
            duration,
            priority,
            timeout,
            queue_limit,
            discipline,
            routes,
        })
}

pub fn generate_network() -> impl Strategy<Value = Network> {
    let source = (0..4_u64, 0..5_u64, 1..14_u64, 0..2_usize)
        .prop_map(|(first, interval, job_count, station)| Source { first, interval, job_count, station });
    (prop::collection::vec(source, 1..4), prop::collection::vec(generate_station(), 2..5))
        .prop_map(|(sources, stations)| Network { sources, stations })
}
