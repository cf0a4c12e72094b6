//! Keeps the model of a session and its file in agreement.

use super::{Model, Session};
use crate::server::editor::{Edit, Editor};

impl Session {
    /// Lets the page edit the file of `editor`, from which the session's model must have been loaded.
    pub fn set_editor(&mut self, editor: Editor) {
        self.editor = Some(editor);
    }

    /// Loads the file of the [editor](Self::set_editor) again, as [`reload`](Self::reload) does. It does nothing if that
    /// file is as the session last read or wrote it, unless `has_other_changes` says that a file it names has changed.
    pub fn reload_file(&mut self, has_other_changes: bool) {
        let is_outdated =
            |editor: &&Editor| has_other_changes || self.file_error.is_some() || !editor.is_current();
        match self.editor.as_ref().filter(is_outdated).map(Editor::read_again) {
            Some(Ok((contents, recipe))) => {
                self.reload(Ok(recipe));
                if let (Some(editor), None) = (&mut self.editor, &self.file_error) {
                    editor.set_loaded(contents);
                }
            }
            Some(Err(error)) => self.reload(Err(error)),
            None => {}
        }
    }

    pub(super) fn get_editor(&self) -> Result<&Editor, String> {
        match &self.editor {
            Some(_) if self.outer.is_some() => Err("an isolated component cannot be edited".into()),
            editor => editor.as_ref().ok_or("this model is read-only".into()),
        }
    }

    /// Applies `edit` to the file and restarts with the new model, or else changes neither. `revision` is that of the
    /// client's frame.
    pub(super) fn edit_file(&mut self, edit: Edit, revision: u64) -> Result<(), String> {
        if let Err(message) = self.get_editor()?.check_revision(revision) {
            self.reload_file(false);
            return Err(message);
        }
        let paths = self.breakpoints.iter().chain(&self.plotted).map(|probe| probe.target.path.clone());
        let change = self.get_editor()?.prepare(edit, paths.collect())?;
        let model = Model { factory: change.recipe.clone(), ..self.selection.model.clone() };
        let next = self.rebuild(&model, &change.version.renames).map_err(|error| error.to_string())?;
        self.editor.as_mut().map_or(Ok(()), |editor| editor.commit(change))?;
        self.replace_with(next);
        self.file_error = None;
        Ok(())
    }
}
