//! The options that select and configure a model.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use imminent_config::arguments::{BuildError, Diagnostic};
use imminent_config::factory::{Overrides, Recipe, Scenario};
use imminent_config::model_file::ModelFile;
use imminent_core::{Settings, Time};

use crate::cli::end_time::EndTime;
use crate::cli::inputs::{InputFile, RecipeWithInputs};
use crate::cli::output_file::{FileId, OutputFile, OutputRegistry, Writer, is_same_file, is_standard_output};
use crate::cli::restore::{RestoreOptions, SavedArguments};
use crate::cli::{
    CliError, CliResult, Program, SharedRecipe, format_command_line, get_program_path, model_files,
};

/// The options of every command that works on a model.
#[derive(clap::Args)]
pub struct ModelOptions {
    /// The model file
    pub file: Option<PathBuf>,

    /// End the run at this time or date; overrides the model's `until`
    #[arg(long, value_name = "T", allow_negative_numbers = true)]
    until: Option<EndTime>,

    /// Use the parameters of one of the model's `[scenarios]`
    #[arg(long, value_name = "NAME")]
    pub scenario: Option<String>,

    /// Override a parameter with a number or a formula; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_assignment)]
    pub set: Vec<(String, String)>,

    /// The seed of all random streams [default: 1]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,

    /// Read top-level inputs from a table, such as a CSV export, or a Cadmium event file; may be repeated
    #[arg(long, value_name = "[PORT=]PATH")]
    pub inputs: Vec<InputFile>,

    #[command(flatten)]
    pub restore: RestoreOptions,

    /// Whether a sweep selects scenarios, so that the one of a saved run does not apply.
    #[arg(skip)]
    pub varies_scenario: bool,

    #[arg(skip)]
    pub output_registry: OutputRegistry,

    /// The patterns of `--results`, for the commands that make a single run.
    #[arg(skip)]
    result_patterns: OnceLock<Vec<String>>,

    /// Further files that the command reads, and so must not overwrite.
    #[arg(skip)]
    protected_paths: OnceLock<Vec<PathBuf>>,
}

fn parse_assignment(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE, such as load=0.9")?;
    Ok((name.trim().into(), value.trim().into()))
}

fn collect_overrides(assignments: &[(String, String)]) -> Overrides {
    assignments.iter().fold(Overrides::new(), |overrides, (name, value)| overrides.with(name, value))
}

impl ModelOptions {
    /// Makes the recipe of [`load_recipe`](Self::load_recipe) keep only the results that match `patterns`, if there are any.
    pub fn select_results(&self, patterns: &[String]) {
        self.result_patterns.get_or_init(|| patterns.iter().map(|pattern| pattern.trim().into()).collect());
    }

    /// Makes [`create_output`](Self::create_output) reject `paths`.
    pub fn protect_inputs(&self, paths: Vec<PathBuf>) {
        self.protected_paths.get_or_init(|| paths);
    }

    /// Loads the model. The recipe applies `--scenario`, `--inputs`, `--until` and `--restore` to each scenario.
    pub fn load_recipe(&self, program: &Program) -> Result<SharedRecipe, BuildError> {
        let recipe = match (&program.recipe, &self.file) {
            (Some(recipe), None) => recipe.clone(),
            (None, Some(path)) if path.is_dir() => {
                let message = format!(
                    "`{}` is a directory; name a model file, such as `{}`",
                    path.display(),
                    path.join("model.toml").display()
                );
                Err(Diagnostic::without_span(message))?
            }
            (None, Some(path)) => Arc::new(ModelFile::load(path, &program.catalog)?),
            _ => Err(Diagnostic::without_span("this program has a built-in model, so it takes no file"))?,
        };
        self.configure_recipe(recipe)
    }

    /// Applies the options of [`load_recipe`](Self::load_recipe) to a model that has been loaded.
    pub fn configure_recipe(&self, mut recipe: SharedRecipe) -> Result<SharedRecipe, BuildError> {
        if !self.inputs.is_empty() {
            recipe = Arc::new(RecipeWithInputs::new(recipe, &self.inputs));
        }
        let overrides = self.resolve_base_overrides(&*recipe)?;
        let recipe = self.restore.apply_to(recipe, self.seed.is_some())?;
        Ok(Arc::new(ConfiguredRecipe {
            recipe,
            overrides: if self.until.is_some() { overrides.with_replaced_until() } else { overrides },
            until: self.until.clone(),
            result_patterns: self.result_patterns.get().cloned().unwrap_or_default(),
        }))
    }

    /// Returns the parameters of a saved run and of `--scenario`, over which `--set` applies.
    fn resolve_base_overrides(&self, recipe: &dyn Recipe) -> Result<Overrides, BuildError> {
        let saved = self.restore.read_saved_arguments()?;
        let saved_scenario = saved.scenario.filter(|_| self.scenario.is_none() && !self.varies_scenario);
        let inherited = saved_scenario.map_or(Ok(Overrides::new()), |name| {
            recipe.find_scenario(&name).map_err(|_| {
                let message =
                    format!("the checkpoint was saved with the scenario `{name}`, which the model lacks");
                Diagnostic::without_span(message).with_help("choose another with `--scenario`")
            })
        })?;
        let given = self.scenario.as_deref().map(|name| recipe.find_scenario(name)).transpose()?;
        Ok(inherited.merge(&collect_overrides(&saved.set)).into_optional().merge(&given.unwrap_or_default()))
    }

    /// Returns the arguments that give the parameters of this run, including those that a checkpoint has supplied.
    pub fn collect_saved_arguments(&self, recipe: &dyn Recipe) -> Result<SavedArguments, BuildError> {
        let SavedArguments { scenario, mut set } = self.restore.read_saved_arguments()?;
        let given = self.scenario.as_deref().map(|name| recipe.find_scenario(name)).transpose()?;
        let given = given.unwrap_or_default().merge(&self.to_overrides());
        set.retain(|(name, _)| given.get(name).is_none());
        set.extend_from_slice(&self.set);
        Ok(SavedArguments { scenario: self.scenario.clone().or(scenario), set })
    }

    pub fn to_overrides(&self) -> Overrides {
        collect_overrides(&self.set)
    }

    pub fn to_settings(&self) -> Settings {
        Settings::default().seed(self.get_seed())
    }

    /// Returns the seed of a run. That of a continued run is the saved one.
    pub fn get_seed(&self) -> u64 {
        let get_saved = || Some(self.restore.get_loaded().filter(|_| !self.restore.as_replication)?.seed());
        self.seed.or_else(get_saved).unwrap_or(Settings::default().seed)
    }

    /// Returns the file stem of the model file, or of the program if it has a built-in model.
    pub fn get_name(&self) -> String {
        let path = self.file.clone().unwrap_or_else(get_program_path);
        path.file_stem().unwrap_or_default().display().to_string()
    }

    /// Returns a `run` command line with these assignments instead of `--set`. `until` overrides `--until`.
    pub fn format_run_command<'a>(
        &self,
        assignments: impl Iterator<Item = &'a (String, String)>,
        seed: u64,
        until: Option<Time>,
    ) -> String {
        let mut arguments = vec!["run".into()];
        let until = until.map(EndTime::Time).or_else(|| self.until.clone());
        arguments.extend(self.file.iter().map(|file| file.display().to_string()));
        arguments.extend(until.iter().flat_map(|until| ["--until".into(), until.to_string()]));
        arguments.extend(self.inputs.iter().flat_map(|input| ["--inputs".into(), input.to_string()]));
        arguments.extend(self.scenario.iter().flat_map(|name| ["--scenario".into(), name.clone()]));
        arguments.extend(assignments.flat_map(|(name, value)| ["--set".into(), format!("{name}={value}")]));
        arguments.extend(self.restore.format_arguments());
        arguments.extend(["--seed".into(), seed.to_string()]);
        format_command_line(arguments)
    }

    /// Opens an output file. Fails if it is not writable, or if it is an input or another output of the command.
    pub fn create_output(&self, path: &Path) -> CliResult<(OutputFile, Writer)> {
        self.validate_not_input(path, self.restore.path.as_ref())?;
        self.output_registry.create_output(path)
    }

    /// Verifies the path of `--save` as [`create_output`](Self::create_output) does. It can be that of `--restore`.
    pub fn reserve_checkpoint_output(&self, path: &Path) -> CliResult {
        self.validate_not_input(path, None)?;
        self.output_registry.create_output(path).map(drop)
    }

    pub fn create_optional_output(&self, path: Option<&Path>) -> CliResult<Option<(OutputFile, Writer)>> {
        path.map(|path| self.create_output(path)).transpose()
    }

    /// Rejects an output that would overwrite a regular file that the command reads.
    fn validate_not_input(&self, output: &Path, checkpoint: Option<&PathBuf>) -> CliResult {
        let output_id = match is_standard_output(output) {
            true => FileId::from_stream(io::stdout()),
            false if output.is_file() => FileId::from_path(output),
            false => return Ok(()),
        };
        let referenced_paths = model_files::find_all(self.file.as_ref());
        let mut inputs = (self.file.iter().map(|path| (path, "the model file")))
            .chain(self.inputs.iter().map(|input| (&input.path, "an input file")))
            .chain(checkpoint.map(|path| (path, "the checkpoint to restore")))
            .chain(referenced_paths.iter().map(|path| (path, "named in the model file")))
            .chain(self.protected_paths.get().into_iter().flatten().map(|path| (path, "an input file")));
        let role = match inputs.find(|(path, _)| path.is_file() && is_same_file(path, output_id.clone())) {
            Some((_, role)) => role,
            None if output.is_file() && is_same_file(output, FileId::from_stream(io::stdin())) => {
                "redirected to standard input"
            }
            None => return Ok(()),
        };
        Err(CliError::usage(format!("`{}` is {role}; choose another output path", output.display())))
    }
}

/// A recipe with the options `--scenario`, `--until` and `--results`.
struct ConfiguredRecipe {
    recipe: SharedRecipe,
    /// The parameters of the saved run and of the scenario, which the overrides of each build replace.
    overrides: Overrides,
    until: Option<EndTime>,
    result_patterns: Vec<String>,
}

impl Recipe for ConfiguredRecipe {
    fn build(&self, overrides: &Overrides) -> Result<Scenario, BuildError> {
        let mut scenario = self.recipe.build(&self.overrides.clone().merge(overrides))?;
        if let Some(until) = &self.until {
            scenario.until = until.resolve(&scenario.time_base)?;
        }
        Ok(if self.result_patterns.is_empty() {
            scenario
        } else {
            scenario.select_results(&self.result_patterns)
        })
    }

    fn list_scenarios(&self) -> Vec<(String, Overrides)> {
        self.recipe.list_scenarios()
    }
}
