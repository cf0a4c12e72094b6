//! Tests of the kernel through its public API.

extern crate imminent_core as imminent;

mod allocations;
mod building;
mod checkpoints;
mod classic;
mod cluster;
mod dense;
mod dynamic;
mod dynamic_structure;
mod errors;
mod event_list;
mod hashing_model;
mod hierarchy;
mod messages;
mod model_tree;
mod models;
mod neighborhoods;
mod nodes;
mod partitions;
mod properties;
mod quantiles;
mod reference;
mod repetitions;
mod running;
mod scripted;
mod threads;
mod time;
mod warnings;

#[test]
fn modeling_errors_do_not_compile() {
    trybuild::TestCases::new().compile_fail("tests/compile_fail/*.rs");
}
