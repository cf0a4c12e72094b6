//! The entry points that give a program the command-line interface.

use std::process::ExitCode;
use std::sync::Arc;

use crate::cli::host::Host;
use crate::cli::{EmbeddedSource, Program, SharedRecipe, catalog, execute};
use imminent_config::catalog::Catalog;
use imminent_config::factory::{Parameters, Recipe, Scenario};

const SOURCE: EmbeddedSource = include!(concat!(env!("OUT_DIR"), "/source.rs"));

/// Runs the command in the process's arguments on a model written in Rust, and returns the exit code. `build` must
/// return the same model for the same parameters, and may return it in a `Result`. Its error, or an invalid argument,
/// gives the code 2.
pub fn main<M: Into<Scenario>>(build: impl Fn(&Parameters<'_>) -> M + Send + Sync + 'static) -> ExitCode {
    main_with_recipe(build)
}

/// Behaves like [`main`], but accepts any [`Recipe`].
pub fn main_with_recipe(recipe: impl Recipe + Send + 'static) -> ExitCode {
    execute(&Program { catalog: catalog(), recipe: Some(Arc::new(recipe)), source: SOURCE, host: None })
}

/// Behaves like [`main`] for model files that use the block types in `catalog`. [`catalog()`] returns the standard
/// ones.
pub fn main_with_blocks(catalog: Catalog) -> ExitCode {
    execute(&Program { catalog, recipe: None, source: SOURCE, host: None })
}

/// Runs the command line of `host` on `recipe`, or else on model files that use `catalog`.
#[doc(hidden)]
pub fn main_with_host(host: impl Host + 'static, catalog: Catalog, recipe: Option<SharedRecipe>) -> ExitCode {
    crate::cli::host::set_arguments(host.get_arguments());
    execute(&Program { catalog, recipe, source: SOURCE, host: Some(Box::new(host)) })
}

/// Runs one instance of an exported FMU with the standard blocks, whatever the process's arguments are.
#[doc(hidden)]
pub fn serve_fmu() -> ExitCode {
    crate::cli::host::set_arguments(["imminent", imminent_fmi::export::SERVE_COMMAND].map(Into::into).into());
    main_with_blocks(catalog())
}
