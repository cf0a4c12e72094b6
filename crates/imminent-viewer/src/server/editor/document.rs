//! The TOML document of a model file.

use toml_edit::{DocumentMut, Item};

use super::items::{REMOVAL_MARKER, get_child, get_child_mut, get_or_insert_table, iter_entries};
use crate::server::target::split_path;

/// The name of a model under `[models]`, or `None` for the top model.
pub(super) type Scope = Option<String>;

pub(super) struct ModelDocument {
    /// The comments at the start of the file, which belong to no entry.
    preamble: String,
    document: DocumentMut,
    /// Paths of components that renaming and grouping keep up to date.
    pub tracked_paths: Vec<String>,
}

impl ModelDocument {
    pub fn parse(text: &str) -> Result<ModelDocument, String> {
        let lines = text
            .split_inclusive('\n')
            .take_while(|line| line.trim().is_empty() || line.trim().starts_with('#'));
        let (preamble, body) = text.split_at(lines.map(str::len).sum());
        let document = body.parse().map_err(|error| format!("the file cannot be edited: {error}"))?;
        let newline = if preamble.is_empty() || preamble.ends_with('\n') { "" } else { "\n" };
        Ok(ModelDocument { preamble: format!("{preamble}{newline}"), document, tracked_paths: Vec::new() })
    }

    /// Returns the text, without the lines of removed entries.
    pub fn to_text(&self) -> String {
        let (mut text, mut is_after_removal) = (self.preamble.clone(), false);
        for line in self.document.to_string().split_inclusive('\n') {
            let is_removed = line.trim_end().ends_with(REMOVAL_MARKER);
            let is_extra_gap =
                is_after_removal && line == "\n" && (text.is_empty() || text.ends_with("\n\n"));
            if !is_removed && !is_extra_gap {
                text += line;
            }
            is_after_removal = is_removed;
        }
        if is_after_removal && text.ends_with("\n\n") {
            text.pop();
        }
        text
    }

    /// Deletes the entries that [`remove_entry`](super::items::remove_entry) has marked.
    pub fn flush_removals(&mut self) -> Result<(), String> {
        let tracked_paths = std::mem::take(&mut self.tracked_paths);
        ModelDocument::parse(&self.to_text())
            .map(|document| *self = ModelDocument { tracked_paths, ..document })
    }

    pub fn get_model(&self, scope: &Scope) -> Option<&Item> {
        let root = self.document.as_item();
        scope.as_ref().map_or(Some(root), |name| get_child(get_child(root, "models")?, name))
    }

    pub fn get_model_mut(&mut self, scope: &Scope) -> Result<&mut Item, String> {
        let root = self.document.as_item_mut();
        let Some(name) = scope else { return Ok(root) };
        get_child_mut(root, "models")
            .and_then(|models| get_child_mut(models, name))
            .ok_or_else(|| format!("there is no model `{name}`"))
    }

    /// Returns the entry `key` of a model, such as its `components`.
    pub fn get_table(&self, scope: &Scope, key: &str) -> Option<&Item> {
        get_child(self.get_model(scope)?, key)
    }

    pub fn get_or_insert_table(&mut self, scope: &Scope, key: &str) -> Result<&mut Item, String> {
        get_or_insert_table(self.get_model_mut(scope)?, key)
    }

    pub fn get_component(&self, scope: &Scope, name: &str) -> Option<&Item> {
        get_child(self.get_table(scope, "components")?, name)
    }

    pub fn list_keys(&self, scope: &Scope, table: &str) -> Vec<String> {
        iter_entries(self.get_table(scope, table)).map(|(key, _)| key.into()).collect()
    }

    pub fn get_type(&self, scope: &Scope, name: &str) -> Option<&str> {
        get_child(self.get_component(scope, name)?, "type")?.as_str()
    }

    /// Returns the model under `[models]` that is the type of the component `name`, if any.
    pub fn find_local_type(&self, scope: &Scope, name: &str) -> Option<Scope> {
        Some(Some(self.get_type(scope, name)?.into())).filter(|inner| self.get_model(inner).is_some())
    }

    /// Returns the model that defines the contents of the coupled component at `path`.
    pub fn find_scope(&self, path: &str) -> Result<Scope, String> {
        path.split_terminator('.').map(strip_index).try_fold(None, |scope, name| {
            self.find_local_type(&scope, name).ok_or_else(|| match self.get_type(&scope, name) {
                Some(file) if file.contains(['/', '\\', '.']) => {
                    format!("`{name}` is defined in `{file}`; edit that file")
                }
                Some(block) => format!("`{name}` is a `{block}` block, which has only parameters to edit"),
                None => format!("the file has no component `{name}`"),
            })
        })
    }

    /// Returns the model that declares the component at `path`, and its name there.
    pub fn find_declaration<'a>(&self, path: &'a str) -> Result<(Scope, &'a str), String> {
        let (parent, name) = split_path(path);
        let (scope, name) = (self.find_scope(parent)?, strip_index(name));
        self.get_component(&scope, name).ok_or_else(|| format!("the file has no component `{name}`"))?;
        Ok((scope, name))
    }
}

/// Returns `line` for `line[2]`.
pub(super) fn strip_index(name: &str) -> &str {
    name.split('[').next().unwrap_or(name)
}

/// Returns whether `name` occurs in `formula` as a whole word.
pub(super) fn contains_word(formula: &str, name: &str) -> bool {
    formula.split(|character: char| !is_word_character(character)).any(|word| word == name)
}

pub(super) fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}
