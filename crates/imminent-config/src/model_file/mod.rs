//! Model files: TOML documents that couple blocks into a hierarchy.
//!
//! Loading parses a file and the files that it includes, and validates everything that does not depend on parameters.
//! The result is a [`Recipe`], which builds the model any number of times, on any thread.
//!
//! ```
//! use imminent_blocks::StandardCatalog;
//! use imminent_config::catalog::Catalog;
//! use imminent_config::factory::{Overrides, Recipe};
//! use imminent_core::prelude::*;
//! use imminent_config::model_file::ModelFile;
//!
//! let text = r#"
//!     parameters = { n = 1 }
//!     components.clock = { type = "pulse_generator", period = "i + 1", count = "n" }
//! "#;
//! let file = ModelFile::parse("clocks.toml", text, &Catalog::standard())?;
//! let simulation = file.build(&Overrides::new().with("n", 3))?.start(Settings::default())?;
//! assert_eq!(simulation.components().len(), 3);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod build;
mod definition;
mod load;
mod render;
mod schema;

use std::path::Path;
use std::sync::Arc;

use crate::catalog::Catalog;
use crate::diagnostics::{BuildError, Diagnostic, Diagnostics, Span};
use crate::factory::{Overrides, Recipe, Scenario};
use definition::Library;
pub use render::render_diagnostics;
pub use schema::build_schema;

/// The maximum nesting depth of models.
pub const MAX_NESTING: usize = 1000;
/// The maximum total number of atomic and coupled components.
pub const MAX_COMPONENTS: usize = 20_000_000;
/// The maximum total number of couplings.
pub const MAX_COUPLINGS: usize = 200_000_000;
/// The maximum total number of cells, equation states and router outputs.
pub const MAX_ELEMENTS: usize = 50_000_000;

/// A parsed and validated model file. Argument values depend on parameters, so they are validated when it is built.
#[derive(Clone)]
pub struct ModelFile {
    library: Arc<Library>,
}

impl ModelFile {
    /// Loads the file at `path` and the files that it includes.
    ///
    /// # Errors
    /// Lists every unreadable file, syntax error, unknown name and type mismatch.
    pub fn load(path: impl AsRef<Path>, catalog: &Catalog) -> Result<ModelFile, BuildError> {
        ModelFile::from_text(Span::read(path.as_ref()).map_err(Diagnostic::without_span)?, catalog)
    }

    /// Loads `text` as if it were the file at `path`.
    ///
    /// # Errors
    /// Fails as [`load`](Self::load) does.
    pub fn parse(path: impl AsRef<Path>, text: &str, catalog: &Catalog) -> Result<ModelFile, BuildError> {
        ModelFile::from_text(Span::from_text(path.as_ref(), text), catalog)
    }

    fn from_text(text: Span, catalog: &Catalog) -> Result<ModelFile, BuildError> {
        let diagnostics = Diagnostics::default();
        let library = load::load_library(text, catalog, &diagnostics).map(Arc::new);
        if let (Ok(library), 1..) = (&library, diagnostics.count()) {
            // The caller cannot build an invalid file, so report its invalid values now.
            let _ = build::build_scenario(library, &Overrides::new(), &diagnostics);
        }
        build::finish_diagnostics(diagnostics, library.map(|library| ModelFile { library }))
    }
}

impl Recipe for ModelFile {
    fn build(&self, overrides: &Overrides) -> Result<Scenario, BuildError> {
        let diagnostics = Diagnostics::default();
        let scenario = build::build_scenario(&self.library, overrides, &diagnostics);
        build::finish_diagnostics(diagnostics, scenario)
    }

    fn list_scenarios(&self) -> Vec<(String, Overrides)> {
        self.library.models[0].study.scenarios.clone()
    }
}
