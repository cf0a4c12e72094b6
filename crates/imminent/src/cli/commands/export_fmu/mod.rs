//! `imminent export-fmu`, and the hidden command with which the FMU runs its copy of this program.

mod resources;

use std::path::PathBuf;

use imminent_config::arguments::Diagnostic;
use imminent_config::factory::Recipe;
use imminent_config::model_file::{ModelFile, render_diagnostics};
use imminent_fmi::export::{self, ExportError, Manifest, Runtime};

use crate::cli::console::print_note;
use crate::cli::output_file::DeferredOutputFile;
use crate::cli::{CliError, CliResult, ModelOptions, Program, interrupt};

/// The number of names that the summary lists in one line.
const MAX_LISTED_NAMES: usize = 20;

#[derive(clap::Args)]
#[command(mut_arg("inputs", |it| it.hide(true)), mut_arg("restore", |it| it.hide(true)))]
#[command(mut_arg("as_replication", |it| it.hide(true)))]
#[command(mut_arg("until", |it| it.help("The stop time that the FMU suggests [default: the model's `until`]")))]
pub struct Options {
    #[command(flatten)]
    model: ModelOptions,

    /// The output file [default: NAME.fmu]
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,

    /// Make these results outputs of the FMU; `*` matches any text
    #[arg(long, value_name = "RESULT,…", value_delimiter = ',')]
    results: Vec<String>,

    /// Also pack this file or directory, which the program's code opens by this relative path; may be repeated
    #[arg(long, value_name = "PATH")]
    include: Vec<PathBuf>,
}

pub fn execute(program: &Program, options: &Options) -> CliResult {
    let model = &options.model;
    if !model.inputs.is_empty() || model.restore.path.is_some() {
        let message = "an FMU starts at time 0 and gets its inputs from its importer, so `--inputs` and `--restore` do not apply";
        return Err(CliError::usage(message));
    }
    let recipe = model.load_recipe(program)?;
    let runtime = match &program.host {
        Some(host) => Runtime::PythonExtension(host.find_fmu_runtime().map_err(CliError::usage)?),
        None => Runtime::Executable(
            std::env::current_exe()
                .map_err(|error| CliError::Runtime(format!("cannot find this program: {error}")))?,
        ),
    };
    let scenario = model.scenario.as_deref().map(|name| recipe.find_scenario(name)).transpose()?;
    let overrides = scenario.unwrap_or_default().merge(&model.to_overrides());
    let patterns = Vec::from_iter(options.results.iter().map(|pattern| pattern.trim().to_owned()));
    let mut manifest = Manifest::new(&*recipe, &overrides, model.get_seed(), &patterns)?;
    let mut files = model.file.as_deref().map_or(Ok(Vec::new()), resources::list_files)?;
    manifest.model_path = files.first().map(|(archive_path, _)| archive_path.into());
    files.extend(resources::list_included_files(&options.include)?);

    interrupt::install_handlers();
    model.protect_inputs(files.iter().map(|(_, path)| path.clone()).collect());
    let output = DeferredOutputFile::create_or_default(options.output.as_deref(), "fmu", model)?;
    let bytes =
        export::pack_fmu(&model.get_name(), manifest.clone(), &files, &runtime, super::licenses::NOTICES)?;
    output.write_bytes(&bytes)?;
    for causality in ["input", "output", "parameter"] {
        print_names(
            &format!("{causality}s"),
            manifest.list_variables(causality).into_iter().map(String::from),
        );
    }
    print_names("files", files.iter().map(|(_, path)| path.display().to_string()));
    if !manifest.is_savable() {
        print_note("the model cannot be saved in a checkpoint, so the FMU cannot get or set its state");
    }
    Ok(())
}

fn print_names(title: &str, names: impl ExactSizeIterator<Item = String>) {
    let (count, listed) = (names.len(), Vec::from_iter(names.take(MAX_LISTED_NAMES)).join(", "));
    match count {
        0 => print_note(format_args!("{title}: none")),
        1..=MAX_LISTED_NAMES => print_note(format_args!("{title}: {listed}")),
        _ => print_note(format_args!("{title}: {listed}, and {} more", count - MAX_LISTED_NAMES)),
    }
}

/// Runs one instance of the FMU whose resources are the working directory.
pub fn serve(program: &Program) -> CliResult {
    let load_model = |manifest: Manifest| {
        let recipe = match (&manifest.model_path, &program.recipe) {
            (Some(path), _) => std::sync::Arc::new(
                ModelFile::load(path, &program.catalog).map_err(|error| render_diagnostics(&error, false))?,
            ),
            (None, recipe) => recipe.clone().ok_or("this program has no built-in model")?,
        };
        Ok((manifest, recipe))
    };
    let model = Manifest::read().and_then(load_model);
    let model = model.as_ref().map(|(manifest, recipe)| (manifest, &**recipe as &dyn Recipe));
    export::serve(model.map_err(String::clone))
        .map_err(|error| CliError::usage(format!("only an exported FMU can use this command: {error}")))
}

impl From<ExportError> for CliError {
    fn from(error: ExportError) -> CliError {
        match error {
            ExportError::Build(error) => error.into(),
            ExportError::Start(error) => error.into(),
            ExportError::Incomplete(_) => Diagnostic::without_span(error.to_string())
                .with_help("pack each file that the program's code opens with `--include PATH`")
                .into(),
            _ => CliError::usage(error.to_string()),
        }
    }
}
