//! `imminent check`: runs a model to detect common modeling errors.

use imminent_analysis::check::Check;
use imminent_core::Error;

use crate::cli::console::{print, print_warnings};
use crate::cli::{CliError, CliResult, ModelOptions, Program};

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    model: ModelOptions,

    /// Print the report as one JSON object
    #[arg(long)]
    json: bool,

    /// List where confluent transitions and bags of several senders occur
    #[arg(long)]
    ties: bool,
}

pub fn execute(program: &Program, Options { model, json, ties }: &Options) -> CliResult {
    let (recipe, overrides) = (model.load_recipe(program)?, model.to_overrides());
    let scenario = recipe.build(&overrides)?;
    let until = scenario.until;
    // A model that cannot be built is invalid input (exit code 2), not a failed check.
    if let Err(error @ (Error::Structure(_) | Error::Input(_) | Error::Checkpoint(_))) =
        scenario.start(model.to_settings())
    {
        return Err(error.into());
    }
    let build = |settings| {
        let convert_error = |error| Error::Input(format!("the model cannot be built again: {error}"));
        recipe.build(&overrides).map_err(convert_error)?.start(settings)
    };
    let check = Check::of_simulation(build).settings(model.to_settings()).until(until);
    let report = if *ties { check.list_ties() } else { check }.run();
    let print_result = print(|out| match json {
        true => writeln!(out, "{}", serde_json::to_string(&report)?),
        false => writeln!(out, "{report}"),
    });
    print_warnings(&report.warnings);
    if report.passed() { print_result } else { Err(CliError::CheckFailed) }
}
