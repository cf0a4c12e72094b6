//! Updates the component paths in the formulas under `[results]`, and the tracked paths.

use toml_edit::Item;

use super::document::{ModelDocument, Scope, is_word_character};
use super::items::{iter_entries, set_entry};

impl ModelDocument {
    /// Replaces the name of each component of `scope` for which `rename` returns another. It follows paths through the
    /// document, so it must precede the change of the components.
    pub fn rename_in_paths(
        &mut self,
        scope: &Scope,
        rename: impl Fn(&str) -> Option<String>,
    ) -> Result<(), String> {
        // In a formula, a dot follows the path of a component.
        let rewrite_path =
            |path| self.rewrite_paths(&format!("{path}."), scope, &rename).trim_suffix('.').to_owned();
        self.tracked_paths = self.tracked_paths.iter().map(rewrite_path).collect();
        let rewrite = |(key, item): (&str, &Item)| {
            Some((key.to_owned(), self.rewrite_paths(item.as_str()?, scope, &rename)))
        };
        for (key, formula) in
            Vec::from_iter(iter_entries(self.get_table(&None, "results")).filter_map(rewrite))
        {
            set_entry(self.get_or_insert_table(&None, "results")?, &key, formula.into())?;
        }
        Ok(())
    }

    fn rewrite_paths(
        &self,
        formula: &str,
        edited: &Scope,
        rename: &dyn Fn(&str) -> Option<String>,
    ) -> String {
        // `scope` is the model that declares the next word, or `None` inside a block.
        let (mut rewritten, mut rest, mut scope) = (String::new(), formula, Some(None));
        while let Some(start) = rest.find(is_word_character) {
            let (separator, tail) = rest.split_at(start);
            let (name, tail) = tail.split_at(tail.find(|it| !is_word_character(it)).unwrap_or(tail.len()));
            let (index, tail) =
                tail.split_at(tail.find(']').filter(|_| tail.starts_with('[')).map_or(0, |end| end + 1));
            let declaring =
                if separator == "." { scope } else { Some(None) }.filter(|_| tail.starts_with('.'));
            let new_name = declaring.as_ref().filter(|it| *it == edited).and_then(|_| rename(name));
            rewritten.extend([separator, new_name.as_deref().unwrap_or(name), index]);
            (rest, scope) = (tail, declaring.and_then(|scope| self.find_local_type(&scope, name)));
        }
        rewritten + rest
    }
}
