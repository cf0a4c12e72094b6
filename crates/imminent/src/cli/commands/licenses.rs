//! `imminent licenses`: prints the license notices that must accompany a copy of this program.

use crate::cli::CliResult;
use crate::cli::console::print;

/// The build script collects them.
pub const NOTICES: &str = include_str!(concat!(env!("OUT_DIR"), "/notices.txt"));

pub fn execute() -> CliResult {
    print(|out| out.write_all(NOTICES.as_bytes()))
}
