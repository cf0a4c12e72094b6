//! The command-line interface, for model files and for models written in Rust. [`commands`] has one module for each
//! command; the other modules are shared by the commands.

mod commands;
mod console;
mod end_time;
mod error;
mod fingerprint;
pub mod host;
mod inputs;
mod interrupt;
mod model_files;
mod model_options;
mod monitor;
mod out_of_memory;
mod output_file;
mod ranks;
mod restore;

use imminent_blocks::StandardCatalog;
use imminent_config::catalog::Catalog;
use imminent_config::factory::Recipe;

pub use commands::{execute, formats};
use error::{CliError, CliResult};
use model_options::ModelOptions;

pub type SharedRecipe = std::sync::Arc<dyn Recipe + Send>;

/// The path and content of each file that `new --rust` copies: a lock file, an example and the library's source.
pub type EmbeddedSource = &'static [(&'static str, &'static [u8])];

/// The configuration that a program's `main` passes to the commands.
pub struct Program {
    /// The block types that model files can use.
    pub catalog: Catalog,
    /// The built-in model. If it is `None`, the commands require a model file.
    pub recipe: Option<SharedRecipe>,
    /// Empty if the build script did not find the source.
    pub source: EmbeddedSource,
    /// The program in another language that embeds the commands, if any.
    pub host: Option<Box<dyn host::Host>>,
}

impl Program {
    /// Seeds the host's global random generators, if there is a host. The model must have been loaded.
    fn seed_global_generators(&self, model: &ModelOptions) {
        self.host.iter().for_each(|host| host.seed_global_generators(model.get_seed()));
    }

    /// Calls `run`, which executes the loaded model, and tells the host unless it `is_parallel`.
    fn run_in_host<T>(&self, is_parallel: bool, run: impl FnOnce() -> T) -> T {
        let (mut run, mut result) = (Some(run), None);
        let mut run_once = || result = run.take().map(|run| run());
        match &self.host {
            Some(host) if !is_parallel => host.run_on_this_thread(&mut run_once),
            _ => run_once(),
        }
        result.expect("the host calls `run` once")
    }
}

fn get_program_path() -> std::path::PathBuf {
    host::get_arguments().into_iter().next().unwrap_or_default().into()
}

/// Returns a shell command that runs this program with `arguments`.
fn format_command_line(arguments: impl IntoIterator<Item = String>) -> String {
    let program = get_program_path().display().to_string();
    let interpreter = program.ends_with(".py").then(|| "python".into());
    shell_words::join(interpreter.into_iter().chain([program]).chain(arguments))
}

/// Returns a catalog of all block types that Imminent provides.
pub fn catalog() -> Catalog {
    imminent_viewer::chart::Plot::register(Catalog::standard())
        .with_block(imminent_continuous::ode::Ode::block_type())
        .with_block(imminent_fmi::Fmu::block_type())
        .with_block(imminent_cells::block_type())
}
