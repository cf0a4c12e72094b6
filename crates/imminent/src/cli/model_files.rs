//! Finds and reads the files that a model depends on.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use imminent_config::arguments::Span;

/// Returns `model` and every file that it references in a quoted string, transitively. This scans the text instead of
/// parsing it, so it also works for an invalid model.
pub fn find_all(model: Option<&PathBuf>) -> BTreeSet<PathBuf> {
    let mut pending = Vec::from_iter(model.cloned());
    let (mut paths, mut visited) = (BTreeSet::new(), BTreeSet::new());
    while let Some(path) = pending.pop() {
        let is_model = has_model_extension(&path) || Some(&path) == model;
        if is_model && path.is_file() && visited.insert(path.canonicalize().ok()) {
            let directory = path.parent().unwrap_or(Path::new(""));
            pending.extend(find_references(&path).iter().map(|reference| directory.join(reference)));
        }
        paths.insert(path);
    }
    paths
}

/// Returns the concatenated text of the files of [`find_all`], except pipes, which cannot be read twice.
pub fn read_all(model: Option<&PathBuf>) -> String {
    let references = find_all(model).into_iter().filter(|path| Some(path) != model);
    let files = model.cloned().into_iter().chain(references).filter(|path| path.is_file());
    files.map(|path| read_text(&path) + "\n").collect()
}

/// Returns the text as the loader decodes it, or as lossy UTF-8 if the loader rejects the file.
fn read_text(path: &Path) -> String {
    let read_lossy = |_| String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned();
    Span::read(path).map_or_else(read_lossy, |span| span.source.text.clone())
}

/// Returns an existing file that `file` references by an absolute path, if `file` is a model and has such a reference.
pub fn find_absolute_reference(file: &Path, is_top_model: bool) -> Option<PathBuf> {
    let references = (is_top_model || has_model_extension(file)).then(|| find_references(file))?;
    references.into_iter().find(|path| path.is_absolute() && path.is_file())
}

fn has_model_extension(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "toml")
}

/// Returns the paths that `file` references, as they are written. A missing model file is included, so that `view`
/// detects its creation.
fn find_references(file: &Path) -> BTreeSet<PathBuf> {
    let (text, directory) = (read_text(file), file.parent().unwrap_or(Path::new("")));
    let segments = Vec::from_iter(text.split(['"', '\'']));
    // A name without a dot is a path only after a key that takes one.
    let is_path_key = |prefix: &str| {
        let key = prefix.trim_end().strip_suffix('=').unwrap_or_default().trim_end();
        key.ends_with("file") || key.ends_with("scenario")
    };
    (segments.array_windows())
        .filter(|[prefix, name]| (name.contains('.') || is_path_key(prefix)) && !name.contains('\n'))
        .map(|[_, name]| PathBuf::from(name.rfind(".py:").map_or(*name, |at| &name[..at + ".py".len()])))
        .filter(|path| directory.join(path).is_file() || has_model_extension(path))
        .collect()
}
