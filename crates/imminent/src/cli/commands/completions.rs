//! `imminent completions`: prints a shell completion script.

use clap::builder::PossibleValue;
use clap_complete::Shell;

use crate::cli::console::print;
use crate::cli::{CliResult, Program, get_program_path};

#[derive(clap::Args)]
pub struct Options {
    /// The shell to generate the script for
    shell: Shell,
}

pub fn execute(program: &Program, parser: clap::Command, options: &Options) -> CliResult {
    let blocks = program.catalog.blocks().into_iter();
    let blocks: Vec<_> = blocks.map(|block| PossibleValue::new(block.name()).help(block.summary())).collect();
    let mut parser =
        parser.mut_subcommand("blocks", |command| command.mut_arg("name", |name| name.value_parser(blocks)));
    let file_name =
        get_program_path().file_name().map_or("imminent".into(), |name| name.display().to_string());
    let name = file_name.trim_suffix(".exe");
    // `clap_complete` generates an invalid bash script for a name with a hyphen. Generate it with underscores, and
    // restore the name in the final `complete` lines.
    let escaped_name = if options.shell == Shell::Bash { name.replace('-', "_") } else { name.into() };
    let mut script = Vec::new();
    clap_complete::generate(options.shell, &mut parser, &escaped_name, &mut script);
    let [from, to] = [&*escaped_name, name].map(|name| format!("-o default {name}\n"));
    print(|out| out.write_all(String::from_utf8_lossy(&script).replace(&from, &to).as_bytes()))
}
