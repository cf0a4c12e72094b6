extern crate imminent_core as imminent;
use imminent::prelude::*;

#[derive(Debug, Ports)]
#[input(job: String)]
#[output(done: u32)]
struct Processor;

impl Atomic for Processor {
    fn time_advance(&self) -> Time {
        Time::INFINITY
    }
}

fn main() {
    let mut shop = Coupled::new();
    let (a, b) = (shop.add("a", Processor), shop.add("b", Processor));
    shop.connect(a.job, b.job);
    shop.connect(a.done, b.done);
}
