//! Reads the file of `--restore`, and starts each scenario from it.

use std::path::PathBuf;
use std::sync::OnceLock;

use imminent_config::arguments::{BuildError, Diagnostic};
use imminent_config::factory::{Overrides, Recipe, RestoreMode, Scenario};
use imminent_core::Checkpoint;

use crate::cli::SharedRecipe;

/// The arguments `--scenario` and `--set` of a run, which are the metadata of its checkpoints.
#[derive(Default, serde::Serialize, serde::Deserialize)]
pub struct SavedArguments {
    pub scenario: Option<String>,
    /// The name and the value of each assignment.
    pub set: Vec<(String, String)>,
}

#[derive(clap::Args)]
pub struct RestoreOptions {
    /// Start from this checkpoint. The saved run's `--seed`, `--set` and `--scenario` apply unless they are given
    #[arg(id = "restore", long = "restore", value_name = "PATH")]
    pub path: Option<PathBuf>,

    /// Restore as a sweep does for each run: with new random streams, and statistics that restart
    #[arg(long, requires = "restore")]
    pub as_replication: bool,

    #[arg(skip)]
    loaded: OnceLock<Result<Checkpoint, String>>,
}

impl RestoreOptions {
    /// Returns the checkpoint, if there is one. The file is read once.
    pub fn load_checkpoint(&self) -> Option<Result<&Checkpoint, String>> {
        let path = self.path.as_ref()?;
        let read = || {
            crate::checkpoint::read_file(path)
                .map_err(|error| format!("cannot restore `{}`: {error}", path.display()))
        };
        Some(self.loaded.get_or_init(read).as_ref().map_err(String::clone))
    }

    /// Uses `content`, which rank 0 has read, instead of the file.
    pub fn set_content(&self, content: Result<Vec<u8>, String>) {
        self.loaded.get_or_init(|| Checkpoint::from_bytes(content?).map_err(|error| error.to_string()));
    }

    /// Returns the checkpoint, if a valid one has been read.
    pub fn get_loaded(&self) -> Option<&Checkpoint> {
        self.loaded.get()?.as_ref().ok()
    }

    /// Returns a recipe whose scenarios start from the checkpoint, or `recipe` if there is none.
    pub fn apply_to(&self, recipe: SharedRecipe, has_seed: bool) -> Result<SharedRecipe, BuildError> {
        let Some(checkpoint) = self.load_checkpoint() else { return Ok(recipe) };
        let mode = match (self.as_replication, has_seed) {
            (true, _) => RestoreMode::Replication,
            (false, true) => RestoreMode::GivenSeed,
            (false, false) => RestoreMode::SavedSeed,
        };
        let checkpoint = checkpoint.map_err(Diagnostic::without_span)?.clone();
        Ok(std::sync::Arc::new(RestoredRecipe { recipe, checkpoint, mode }))
    }

    /// Returns the arguments of the saved run, or none if there is no checkpoint or a command did not save it.
    pub fn read_saved_arguments(&self) -> Result<SavedArguments, BuildError> {
        let checkpoint = self.load_checkpoint().transpose().map_err(Diagnostic::without_span)?;
        // The checksum has been verified, so metadata that cannot be read is that of another program.
        Ok(checkpoint.and_then(|it| it.read_metadata().ok()?).unwrap_or_default())
    }

    /// Returns the arguments that give another command these options.
    pub fn format_arguments(&self) -> impl Iterator<Item = String> {
        let path = self.path.iter().flat_map(|path| ["--restore".into(), path.display().to_string()]);
        path.chain(self.as_replication.then(|| "--as-replication".into()))
    }
}

struct RestoredRecipe {
    recipe: SharedRecipe,
    checkpoint: Checkpoint,
    mode: RestoreMode,
}

impl Recipe for RestoredRecipe {
    fn build(&self, overrides: &Overrides) -> Result<Scenario, BuildError> {
        Ok(self.recipe.build(overrides)?.restore(self.checkpoint.clone(), self.mode))
    }

    fn list_scenarios(&self) -> Vec<(String, Overrides)> {
        self.recipe.list_scenarios()
    }
}
