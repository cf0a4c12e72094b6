//! Tests of the `fmu` block, on an FMU that they compile from `plant.c`. Those of the export need the `imminent` binary,
//! and are in its crate.

#![cfg(target_os = "linux")]

mod archives;
mod native;
mod plant;
mod settings;
