//! Saves checkpoints: periodically, and when a run ends or is interrupted.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use imminent_config::factory::Recipe;
use imminent_core::{Checkpoint, Settings, Simulation};

use crate::cli::console::{print_note, print_warnings};
use crate::cli::out_of_memory::ExitNote;
use crate::cli::output_file::{Completion, is_standard_output};
use crate::cli::restore::SavedArguments;
use crate::cli::{CliError, CliResult, ModelOptions, interrupt};

#[derive(clap::Args)]
pub struct SaveOptions {
    /// Save a checkpoint when the run ends, also by Ctrl-C or SIGTERM
    #[arg(long, value_name = "PATH", conflicts_with = "place")]
    save: Option<PathBuf>,

    /// Also save it after each such wall-clock time, such as 30s, 10m or 2h
    #[arg(long, value_name = "DURATION", requires = "save", value_parser = parse_interval)]
    save_every: Option<Duration>,
}

fn parse_interval(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse::<jiff::SignedDuration>().ok().and_then(|duration| duration.try_into().ok());
    duration
        .filter(|duration: &Duration| !duration.is_zero())
        .ok_or("expected a duration, such as 30s, 10m or 2h")
}

impl SaveOptions {
    /// Plots record their input and jobs their visits, since the run that restores the checkpoint may write them.
    /// `restored` is the checkpoint from which this run starts.
    pub fn apply_to(&self, settings: Settings, restored: Option<&Checkpoint>) -> Settings {
        if self.save.is_none() {
            return settings;
        }
        let settings = settings.enable_checkpoints().record_plots();
        if restored.is_none_or(Checkpoint::tracks_visits) { settings.track_visits() } else { settings }
    }

    /// Verifies that the file can be written, without changing it.
    pub fn create_saver(&self, model: &ModelOptions, recipe: &dyn Recipe) -> CliResult<Saver<'_>> {
        if let Some(path) = &self.save {
            if is_standard_output(path) || (path.exists() && !path.is_file()) {
                return Err(CliError::usage(format!(
                    "`--save` needs a regular file, which `{}` is not",
                    path.display()
                )));
            }
            model.reserve_checkpoint_output(path)?;
        }
        let timer = Mutex::new(Timer::Started(Instant::now()));
        let arguments = model.collect_saved_arguments(recipe)?;
        let describe =
            |path: &PathBuf| format!("`{}` is unchanged since its last save, if any", path.display());
        let _note = self.save.as_ref().map(|path| ExitNote::new(&describe(path)));
        Ok(Saver { path: self.save.as_deref(), interval: self.save_every, timer, arguments, _note })
    }
}

enum Timer {
    Started(Instant),
    /// A save has been requested.
    Expired,
}

/// The monitor thread polls its timer, and the thread that runs the simulation saves.
pub struct Saver<'a> {
    path: Option<&'a Path>,
    interval: Option<Duration>,
    timer: Mutex<Timer>,
    arguments: SavedArguments,
    _note: Option<ExitNote>,
}

impl Saver<'_> {
    /// Returns `true` once after each interval. The caller must then pause the run.
    pub fn poll_timer(&self) -> bool {
        let mut timer = self.timer.lock().unwrap_or_else(PoisonError::into_inner);
        let has_expired = matches!((&*timer, self.interval), (Timer::Started(start), Some(interval)) if start.elapsed() >= interval);
        if has_expired {
            *timer = Timer::Expired;
        }
        has_expired
    }

    /// Saves if the timer has expired, and returns whether it had. A failure is a warning, so that the run is not lost.
    pub fn save_if_requested(&self, simulation: &Simulation) -> bool {
        let mut timer = self.timer.lock().unwrap_or_else(PoisonError::into_inner);
        let is_requested = matches!(*timer, Timer::Expired);
        if is_requested {
            print_warnings(self.save(simulation).err().as_slice());
            *timer = Timer::Started(Instant::now());
        }
        is_requested
    }

    /// Saves the end of a run, unless it failed or never started.
    pub fn save_at_end(&self, completion: Completion, simulation: &Simulation) -> CliResult {
        let Some(path) = self.path.filter(|_| completion == Completion::Complete) else { return Ok(()) };
        self.save(simulation).map_err(CliError::Runtime)?;
        if interrupt::is_requested() {
            print_note(format_args!(
                "saved at time {}; `--restore {}` continues",
                simulation.now(),
                path.display()
            ));
        }
        Ok(())
    }

    fn save(&self, simulation: &Simulation) -> Result<(), String> {
        let Some(path) = self.path else { return Ok(()) };
        let checkpoint = simulation.save().and_then(|it| Ok(it.with_metadata(&self.arguments)?));
        let checkpoint = checkpoint.map_err(|error| error.to_string());
        let written = checkpoint
            .and_then(|it| crate::checkpoint::write_file(path, &it).map_err(|error| error.to_string()));
        written.map_err(|error| {
            format!("cannot save `{}` at time {}: {error}", path.display(), simulation.now())
        })
    }
}
