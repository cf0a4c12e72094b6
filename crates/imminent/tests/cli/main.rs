//! End-to-end tests of the `imminent` binary.

mod added_blocks;
mod blocks;
mod cases;
mod cells;
mod check;
mod checkpoints;
mod classic_blocks;
mod commands;
mod conformance;
mod editor_support;
mod examples;
mod fmu;
mod graphics;
mod jobs;
mod manual;
#[cfg(target_os = "linux")]
mod memory;
mod meters;
mod new;
mod output_files;
mod partitions;
mod queues;
mod real_time;
mod study;
mod support;
mod sweep;
mod traces;
mod warnings;
