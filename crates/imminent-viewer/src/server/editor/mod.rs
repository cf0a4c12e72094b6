//! Edits a model file, and keeps its comments and layout.
//!
//! An edit has two phases. [`Editor::prepare`] computes the new contents and loads them, and [`Editor::commit`] writes
//! them once the session has started that model. So the file always loads as the model that the page shows.

mod couplings;
mod document;
mod edit;
mod file;
mod form;
mod group;
mod items;
mod result_paths;

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use imminent_config::arguments::{BuildError, Diagnostic};
use imminent_config::catalog::Catalog;
use imminent_config::factory::Recipe;
use imminent_config::model_file::{ModelFile, render_diagnostics};

use document::ModelDocument;
pub(crate) use edit::Edit;
use file::Contents;

type SharedRecipe = Arc<dyn Recipe + Send>;
type Configure = dyn Fn(SharedRecipe) -> Result<SharedRecipe, BuildError>;

/// Each edit parses and writes the whole file.
const MAX_FILE_SIZE: u64 = 1 << 20;
/// Beyond this total size in bytes, the oldest versions cannot be restored.
const MAX_UNDO_SIZE: usize = 64 << 20;

/// A model file that a [`Session`](super::Session) can edit. It never writes any other file.
pub struct Editor {
    path: PathBuf,
    catalog: Catalog,
    configure: Box<Configure>,
    /// The contents of the file from which the session's model was loaded.
    contents: Contents,
    undo_stack: VecDeque<Version>,
    redo_stack: Vec<Version>,
    /// How many changes by other programs have been loaded.
    revision: u64,
}

/// Contents of the file, with the old and the new path of each tracked component that a change to them renames.
#[derive(Clone)]
pub(crate) struct Version {
    contents: Contents,
    pub renames: Vec<(String, String)>,
}

/// New contents for the file, which have been loaded but not written.
pub(crate) struct PendingChange {
    pub recipe: SharedRecipe,
    pub version: Version,
    kind: ChangeKind,
}

enum ChangeKind {
    Edit,
    Undo,
    Redo,
}

impl Editor {
    /// Returns whether `path` is a regular file of up to 1 MiB, or a `.toml` file that can be created.
    pub fn supports(path: &Path) -> bool {
        match path.metadata() {
            Ok(metadata) => metadata.is_file() && metadata.len() <= MAX_FILE_SIZE,
            Err(_) => {
                path.extension().is_some_and(|it| it == "toml")
                    && !path.is_symlink()
                    && file::get_directory(path).is_dir()
            }
        }
    }

    /// Reads the file at `path`, and returns its editor and its model. A file that does not exist is an empty model,
    /// and the first edit creates it. `configure` is applied to each model that is loaded.
    ///
    /// # Errors
    /// Fails if the file cannot be read or is not a valid model.
    pub fn open(
        path: &Path,
        catalog: Catalog,
        configure: impl Fn(SharedRecipe) -> Result<SharedRecipe, BuildError> + 'static,
    ) -> Result<(Editor, SharedRecipe), BuildError> {
        let contents = Contents::read(path).map_err(Diagnostic::without_span)?;
        let (configure, undo_stack, redo_stack) = (Box::new(configure), VecDeque::new(), Vec::new());
        let editor =
            Editor { path: path.into(), catalog, configure, contents, undo_stack, redo_stack, revision: 0 };
        let recipe = editor.load(&editor.contents)?;
        Ok((editor, recipe))
    }

    fn load(&self, contents: &Contents) -> Result<SharedRecipe, BuildError> {
        let text = contents.decode(&self.path).map_err(Diagnostic::without_span)?;
        (self.configure)(Arc::new(ModelFile::parse(&self.path, &text, &self.catalog)?))
    }

    fn parse_document(&self) -> Result<ModelDocument, String> {
        ModelDocument::parse(&self.contents.decode(&self.path)?)
    }

    /// Returns whether the file has the contents of the session's model.
    pub(crate) fn is_current(&self) -> bool {
        Contents::read(&self.path).is_ok_and(|contents| contents == self.contents)
    }

    /// Reads the file again, and returns its contents and its model.
    pub(crate) fn read_again(&self) -> Result<(Contents, SharedRecipe), BuildError> {
        let contents = Contents::read(&self.path).map_err(Diagnostic::without_span)?;
        if !contents.exists() && self.contents.exists() {
            return Err(
                Diagnostic::without_span(format!("`{}` no longer exists", self.path.display())).into()
            );
        }
        let recipe = self.load(&contents)?;
        Ok((contents, recipe))
    }

    /// Records that the session has loaded `contents`. An undo would discard a change by another program, so that
    /// clears the undo history.
    pub(crate) fn set_loaded(&mut self, contents: Contents) {
        if contents != self.contents {
            (self.contents, self.revision) = (contents, self.revision + 1);
            (self.undo_stack, self.redo_stack) = Default::default();
        }
    }

    /// Fails if another program has changed the file since the client saw `revision`.
    pub(crate) fn check_revision(&self, revision: u64) -> Result<(), String> {
        (revision == self.revision && self.is_current()).ok_or_else(|| file::describe_conflict(&self.path))
    }

    /// Applies `edit` to a copy of the file's contents, and loads the result. It tracks the components at `paths`.
    pub(crate) fn prepare(&self, edit: Edit, paths: Vec<String>) -> Result<PendingChange, String> {
        let (version, kind) = match edit {
            Edit::Undo => {
                (self.undo_stack.back().ok_or("there is nothing to undo")?.clone(), ChangeKind::Undo)
            }
            Edit::Redo => {
                (self.redo_stack.last().ok_or("there is nothing to redo")?.clone(), ChangeKind::Redo)
            }
            edit => {
                let mut document = self.parse_document()?;
                document.tracked_paths = paths.clone();
                edit.apply(&mut document, &self.catalog)?;
                let contents = self.contents.encode_like(&document.to_text());
                let renames = paths.into_iter().zip(document.tracked_paths).filter(|(old, new)| old != new);
                (Version { contents, renames: renames.collect() }, ChangeKind::Edit)
            }
        };
        let recipe = self.load(&version.contents).map_err(|error| render_diagnostics(&error, false))?;
        Ok(PendingChange { recipe, version, kind })
    }

    /// Writes `change`, unless another program has changed the file.
    pub(crate) fn commit(
        &mut self,
        PendingChange { version: Version { contents, renames }, kind, .. }: PendingChange,
    ) -> Result<(), String> {
        if contents == self.contents {
            return Ok(());
        }
        contents.replace_file(&self.path, &self.contents)?;
        let renames = renames.into_iter().map(|(old, new)| (new, old)).collect();
        let previous = Version { contents: std::mem::replace(&mut self.contents, contents), renames };
        match kind {
            ChangeKind::Edit => self.redo_stack.clear(),
            ChangeKind::Redo => drop(self.redo_stack.pop()),
            ChangeKind::Undo => {
                self.undo_stack.pop_back();
                self.redo_stack.push(previous);
                return Ok(());
            }
        }
        self.undo_stack.push_back(previous);
        while self.undo_stack.iter().map(|version| version.contents.size()).sum::<usize>() > MAX_UNDO_SIZE {
            self.undo_stack.pop_front();
        }
        Ok(())
    }
}
