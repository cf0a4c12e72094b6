//! `imminent diagram`: writes the structure of a model as SVG.

use std::path::PathBuf;

use imminent_viewer::diagram::Diagram;

use crate::cli::output_file::{DeferredOutputFile, parse_svg_path};
use crate::cli::{CliResult, ModelOptions, Program, interrupt};

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    model: ModelOptions,

    /// The output file; `-` is standard output [default: NAME.diagram.svg]
    #[arg(short, long, value_name = "PATH", value_parser = parse_svg_path)]
    output: Option<PathBuf>,

    /// Expand coupled models, outermost first, up to this many boxes; 0 expands none
    #[arg(long, value_name = "N", default_value_t = Diagram::DEFAULT_MAX_NODES as u16, value_parser = clap::value_parser!(u16).range(..=5000))]
    boxes: u16,
}

pub fn execute(program: &Program, options: &Options) -> CliResult {
    let (recipe, overrides) = (options.model.load_recipe(program)?, options.model.to_overrides());
    // The structure is validated only when a simulation starts.
    recipe.build(&overrides)?.start(options.model.to_settings())?;
    let diagram = Diagram::from_scenario(recipe.build(&overrides)?, options.boxes.into());
    interrupt::install_handlers();
    DeferredOutputFile::create_or_default(options.output.as_deref(), "diagram.svg", &options.model)?
        .write(&diagram.to_svg_file())
}
