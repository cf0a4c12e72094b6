//! `imminent blocks`: lists the block types, or describes one.

use std::io::{self, Write};

use imminent_config::arguments::Diagnostic;
use imminent_config::catalog::{BlockType, Catalog};

use crate::cli::console::print;
use crate::cli::{CliError, CliResult, Program};

const LINE_WIDTH: usize = 100;

#[derive(clap::Args)]
pub struct Options {
    /// The block to describe in full
    name: Option<String>,
}

pub fn execute(Program { catalog, .. }: &Program, options: &Options) -> CliResult {
    let Some(name) = &options.name else { return print(|out| write_list(catalog, out)) };
    let Some(block) = catalog.block(name) else {
        let diagnostic = Diagnostic::without_span(format!("there is no block `{name}`"));
        let names = catalog.blocks().into_iter().map(BlockType::name);
        let diagnostic = diagnostic.with_help("`imminent blocks` lists them").suggest(name, names);
        return Err(CliError::InvalidInput(diagnostic.into()));
    };
    print(|out| write_description(catalog, block, out))
}

fn write_list(catalog: &Catalog, out: &mut dyn Write) -> io::Result<()> {
    for block in catalog.blocks() {
        let [inputs, outputs] =
            catalog.describe_ports(block).map(|ports| ports.into_iter().map(|(name, _)| name).collect());
        let parameters = Vec::<String>::from_iter(block.parameters().iter().map(|entry| entry.name.into()));
        let rows = [("parameters", parameters), ("inputs", inputs), ("outputs", outputs)];
        let rows = rows.into_iter().filter(|(_, names)| !names.is_empty());
        let rows: Vec<_> = rows.map(|(title, names)| (title.into(), names.join(", "))).collect();
        writeln!(out, "{}: {}", block.name(), block.summary())?;
        write_table(&rows, out)?;
        writeln!(out)?;
    }
    writeln!(out, "`imminent blocks NAME` describes one in full.")
}

fn write_description(catalog: &Catalog, block: &BlockType, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "{}\n\n{}", block.name(), textwrap::fill(block.description(), LINE_WIDTH))?;
    let [inputs, outputs] = catalog.describe_ports(block);
    let parameters = block.parameters().iter().map(|parameter| match parameter.default {
        Some(_) => (format!("{} = {}", parameter.name, parameter.describe_default()), parameter.about.into()),
        None => (format!("{} ({})", parameter.name, parameter.describe_default()), parameter.about.into()),
    });
    let results = block.results().iter().map(|&(name, text)| (name.into(), text.into())).collect();
    let sections = [parameters.collect(), inputs, outputs, results];
    let titles = ["Parameters", "Inputs", "Outputs", "Results"];
    for (title, rows) in titles.iter().zip(&sections).filter(|(_, rows)| !rows.is_empty()) {
        writeln!(out, "\n{title}")?;
        write_table(rows, out)?;
    }
    Ok(())
}

fn write_table(rows: &[(String, String)], out: &mut dyn Write) -> io::Result<()> {
    let width = rows.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0).max(10);
    rows.iter().try_for_each(|(name, text)| {
        let (label, indent) = (format!("  {name:width$}  "), " ".repeat(width + 4));
        let layout = textwrap::Options::new(LINE_WIDTH).initial_indent(&label).subsequent_indent(&indent);
        writeln!(out, "{}", textwrap::fill(text, layout))
    })
}
