//! Reads the files of `--inputs`, and adds their events to each scenario.

use std::convert::Infallible;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::{Arc, OnceLock};

use imminent_config::arguments::{BuildError, Diagnostic};
use imminent_config::factory::{Overrides, Recipe, Scenario};
use imminent_config::input::{Events, TimeBase};
use imminent_core::dynamic::PortList;

use crate::cli::SharedRecipe;

/// An argument of `--inputs`: `PATH` or `PORT=PATH`.
#[derive(Clone)]
pub struct InputFile {
    port: Option<String>,
    pub path: PathBuf,
    /// The bytes, or the read error, of a source that this process cannot read again: a pipe, or a file on rank 0.
    cached_content: Arc<OnceLock<Result<Vec<u8>, String>>>,
}

/// More than the largest input file, so that the parser reports that limit.
const MAX_READ_SIZE: u64 = 1 << 31;

impl InputFile {
    /// Reads the whole file, or standard input for `-`.
    pub fn read_bytes(&self) -> Result<Vec<u8>, String> {
        let mut bytes = Vec::new();
        let result = match self.is_standard_input() {
            true => io::stdin().take(MAX_READ_SIZE).read_to_end(&mut bytes),
            false => File::open(&self.path).and_then(|file| file.take(MAX_READ_SIZE).read_to_end(&mut bytes)),
        };
        result.map(|_| bytes).map_err(|error| format!("cannot read `{}`: {error}", self.path.display()))
    }

    /// Uses `content` instead of the file at this path.
    pub fn set_content(&self, content: Result<Vec<u8>, String>) {
        self.cached_content.get_or_init(|| content);
    }

    pub fn is_standard_input(&self) -> bool {
        self.path == Path::new("-")
    }

    fn read_events(&self, inputs: &PortList, time_base: &TimeBase) -> Result<Events, String> {
        let (path, port) = (&self.path, self.port.as_deref());
        let is_stream = self.is_standard_input() || path.exists() && !path.is_file();
        if !is_stream && self.cached_content.get().is_none() {
            return Events::read_with(path, inputs, port, time_base).map_err(|error| error.to_string());
        }
        let bytes = self.cached_content.get_or_init(|| self.read_bytes()).as_deref()?;
        let events = Events::parse_with(bytes, inputs, port, time_base);
        match self.is_standard_input() {
            true => events,
            false => events.map(|events| events.with_path(path)).map_err(|error| error.in_file(path)),
        }
        .map_err(|error| error.to_string())
    }
}

impl FromStr for InputFile {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<InputFile, Infallible> {
        let (port, path) = match text.split_once('=').filter(|_| !Path::new(text).exists()) {
            Some((port, path)) => (Some(port.into()), path),
            None => (None, text),
        };
        Ok(InputFile { port, path: path.into(), cached_content: Arc::default() })
    }
}

/// A recipe that adds the events of input files to each scenario that it builds.
pub struct RecipeWithInputs {
    recipe: SharedRecipe,
    files: Vec<InputFile>,
    /// The input ports and the time base of the first build, and the events parsed for them.
    cache: OnceLock<(PortList, TimeBase, Result<Arc<Events>, BuildError>)>,
}

impl RecipeWithInputs {
    pub fn new(recipe: SharedRecipe, files: &[InputFile]) -> Self {
        RecipeWithInputs { recipe, files: files.into(), cache: OnceLock::new() }
    }

    fn read_all(&self, inputs: &PortList, time_base: &TimeBase) -> Result<Arc<Events>, BuildError> {
        let (mut events, mut diagnostics) = (Events::default(), Vec::new());
        for file in &self.files {
            match file.read_events(inputs, time_base) {
                Ok(file_events) => events.merge(file_events),
                Err(message) => diagnostics.push(Diagnostic::without_span(message)),
            }
        }
        if diagnostics.is_empty() { Ok(Arc::new(events)) } else { Err(BuildError { diagnostics }) }
    }
}

impl Recipe for RecipeWithInputs {
    fn build(&self, overrides: &Overrides) -> Result<Scenario, BuildError> {
        let scenario = self.recipe.build(overrides)?;
        let (inputs, time_base) = (&scenario.model.interface().inputs, scenario.time_base);
        let read_all = || self.read_all(inputs, &time_base);
        let (cached_inputs, cached_time_base, events) =
            self.cache.get_or_init(|| (inputs.clone(), time_base, read_all()));
        // A parameter can change the ports.
        let is_cached = cached_inputs == inputs && *cached_time_base == time_base;
        let events = if is_cached { events.clone() } else { read_all() }?;
        Ok(scenario.inputs(events))
    }

    fn list_scenarios(&self) -> Vec<(String, Overrides)> {
        self.recipe.list_scenarios()
    }
}

/// Formats the argument as `--inputs` accepts it.
impl std::fmt::Display for InputFile {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.port.iter().try_for_each(|port| write!(f, "{port}="))?;
        write!(f, "{}", self.path.display())
    }
}
