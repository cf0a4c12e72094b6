extern crate imminent_core as imminent;
use imminent::prelude::*;

struct Job;

#[derive(Ports)]
#[input(job: Job)]
struct NotAMessage;

#[derive(Ports)]
#[input(job: u32)]
#[output(job: u32)]
struct SameName;

#[derive(Ports)]
#[input(job)]
struct NoType;

fn main() {}
