//! `imminent schema`: prints the JSON Schema of model files.

use crate::cli::console::print;
use crate::cli::{CliResult, Program};

pub fn execute(program: &Program) -> CliResult {
    print(|out| out.write_all(format_schema(program).as_bytes()))
}

pub fn format_schema(program: &Program) -> String {
    format!("{:#}\n", imminent_config::model_file::build_schema(&program.catalog))
}
