//! The commands. To add one, write a module with `Options` and `execute`, and add it to `Command` and [`execute`].

mod blocks;
mod check;
mod completions;
mod diagram;
mod export_fmu;
mod licenses;
mod new;
mod report;
mod run;
mod schema;
mod sweep;
mod view;
mod warm_up;

use std::panic;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, ValueHint};

use crate::cli::{CliError, Program};

/// The functions that format what the commands write.
pub mod formats {
    pub use super::sweep::render_plot as render_sweep_plot;
    pub use super::sweep::status::list_caveats as list_sweep_caveats;
    pub use super::sweep::table::write_report as write_sweep_table;
    pub use super::sweep::warnings::describe_warnings as describe_sweep_warnings;
}

/// Parallel DEVS simulation: exact, repeatable and fast
#[derive(clap::Parser)]
#[command(name = "imminent", version)]
enum Command {
    /// Run a model and print its results
    Run(Box<run::Options>),
    /// Replicate a model and vary its parameters, with confidence intervals
    Sweep(Box<sweep::Options>),
    /// Recommend a warm-up period, and draw Welch's plot
    WarmUp(warm_up::Options),
    /// Check a model for common modeling errors
    Check(check::Options),
    /// Open a model in the browser, to step through it or edit it
    View(view::Options),
    /// Run a model and write one self-contained HTML page about it
    Report(report::Options),
    /// Write a model's structure as SVG
    Diagram(diagram::Options),
    /// Pack a model as an FMI 3.0 co-simulation FMU, for Modelica tools and others
    ExportFmu(export_fmu::Options),
    #[command(name = imminent_fmi::export::SERVE_COMMAND, hide = true)]
    ServeFmu,
    /// List the blocks, or describe one
    Blocks(blocks::Options),
    /// Create a project: a model file, a Python script or a Rust crate
    New(new::Options),
    /// Print the JSON Schema of model files, for completion and validation in editors
    Schema,
    /// Print a shell completion script
    Completions(completions::Options),
    /// Print the license notices of Imminent and of the libraries in it
    Licenses,
}

/// Parses the process's arguments, executes the command, and returns the exit code.
pub fn execute(program: &Program) -> ExitCode {
    install_panic_hook();
    let command = match parse_arguments(program) {
        Ok(command) => command,
        Err(error) => {
            // A failed write of the usage cannot be reported.
            let _ = error.print();
            return ExitCode::from(error.exit_code() as u8);
        }
    };
    // A host, such as Python, owns the process.
    if program.host.is_none() {
        super::out_of_memory::install_handlers();
    }
    let result = match command {
        Command::Run(options) => run::execute(program, &options),
        Command::Check(options) => check::execute(program, &options),
        Command::Sweep(options) => sweep::execute(program, &options.restore_as_replications()),
        Command::WarmUp(options) => warm_up::execute(program, &options),
        Command::View(options) => view::execute(program, options),
        Command::Report(options) => report::execute(program, &options),
        Command::Diagram(options) => diagram::execute(program, &options),
        Command::ExportFmu(options) => export_fmu::execute(program, &options),
        Command::ServeFmu => export_fmu::serve(program),
        Command::Blocks(options) => blocks::execute(program, &options),
        Command::New(options) => new::execute(program, &options),
        Command::Licenses => licenses::execute(),
        Command::Schema => schema::execute(program),
        Command::Completions(options) => completions::execute(program, build_parser(program), &options),
    };
    let result = match (result, super::out_of_memory::get_stop_reason()) {
        (Ok(()) | Err(CliError::Interrupted), Some(reason)) => Err(CliError::Runtime(format!(
            "{reason}; the command stopped early, so its output is incomplete"
        ))),
        (result, _) => result,
    };
    result.map_or_else(CliError::report, |()| ExitCode::SUCCESS)
}

fn parse_arguments(program: &Program) -> Result<Command, clap::Error> {
    Command::from_arg_matches(&build_parser(program).try_get_matches_from(crate::cli::host::get_arguments())?)
}

/// Builds the argument parser. `FILE` is required, or hidden if the program has a built-in model.
fn build_parser(program: &Program) -> clap::Command {
    let takes_file = program.recipe.is_none();
    let configure_argument = |argument: clap::Arg| match argument.get_id().as_str() {
        "file" if takes_file => argument.required(true),
        "file" => argument.hide(true).value_hint(ValueHint::Other),
        _ => argument,
    };
    Command::command().mut_subcommands(|command| command.mut_args(configure_argument))
}

/// Suppresses the panic message of model code, which the kernel reports as an error, unless `RUST_BACKTRACE` is set.
fn install_panic_hook() {
    let (default_hook, is_backtrace_enabled) =
        (panic::take_hook(), std::env::var("RUST_BACKTRACE").is_ok_and(|value| value != "0"));
    panic::set_hook(Box::new(move |panic| {
        if is_backtrace_enabled || !imminent_core::is_inside_model() {
            default_hook(panic);
        }
    }));
}
