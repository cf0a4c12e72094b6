//! Lists the files of a model, with their paths inside an FMU.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use imminent_fmi::export::ExportError;

use crate::cli::{CliError, CliResult, model_files};

/// Returns the path in the FMU's resources, and the path on disk, of `model` and then of each file that it references.
pub fn list_files(model: &Path) -> CliResult<Vec<(String, PathBuf)>> {
    if !model.is_file() {
        return Err(CliError::usage(format!("`{}` must be a regular file, to be exported", model.display())));
    }
    let mut files: Vec<(PathBuf, PathBuf)> = Vec::new();
    let references = model_files::find_all(Some(&model.into())).into_iter().filter(|path| path.is_file());
    for path in [model.into()].into_iter().chain(references) {
        if let Some(absolute) = model_files::find_absolute_reference(&path, path == model) {
            let [path, absolute] = [&path, &absolute].map(|path| path.display());
            return Err(CliError::usage(format!(
                "`{path}` names `{absolute}`, which an FMU cannot find on another machine; use a relative path"
            )));
        }
        let normalized = normalize_path(&path)?;
        if files.iter().all(|(other, _)| *other != normalized) {
            files.push((normalized, path));
        }
    }
    // A reference such as `../b/part.toml` needs the directories that it passes through, even if it returns to them.
    let is_root = |root: &&Path| files.iter().all(|(path, _)| path.starts_with(root));
    let climbed = files.iter().map(|(_, path)| count_climbs(path, model)).max().unwrap_or(0);
    let root = files[0].0.ancestors().skip(1 + climbed).find(is_root).unwrap_or(Path::new("/"));
    let name_entry = |path: &Path| Path::new("model").join(path.strip_prefix(root).unwrap_or(path));
    Ok(files
        .iter()
        .map(|(normalized, path)| (name_entry(normalized).display().to_string(), path.clone()))
        .collect())
}

/// Returns the path in the FMU's resources, and the path on disk, of each file in or under `paths`. The two are equal,
/// since the resources are the working directory of the FMU's simulator.
pub fn list_included_files(paths: &[PathBuf]) -> CliResult<BTreeMap<String, PathBuf>> {
    let (mut pending, mut files) = (paths.to_vec(), BTreeMap::new());
    while let Some(path) = pending.pop() {
        let relative = PathBuf::from_iter(path.components().filter(|it| *it != Component::CurDir));
        if !relative.components().all(|it| matches!(it, Component::Normal(_))) {
            let path = path.display();
            return Err(CliError::usage(format!(
                "`--include` takes a relative path without `..`, not `{path}`; the program's code must open it so too"
            )));
        }
        let convert_error = |error| ExportError::File(path.clone(), error);
        let metadata = path.metadata().map_err(convert_error)?;
        if metadata.is_file() {
            files.insert(relative.display().to_string(), path);
        } else if !metadata.is_dir() {
            return Err(convert_error(io::Error::other("it is not a regular file")).into());
        } else {
            // The system's limit on links in a path ends a cycle of them with an error.
            for entry in fs::read_dir(&path).map_err(convert_error)? {
                pending.push(entry.map_err(convert_error)?.path());
            }
        }
    }
    Ok(files)
}

/// Returns how many levels above the directory of `model` the path of one of its references goes.
fn count_climbs(reference: &Path, model: &Path) -> usize {
    let relative = reference.strip_prefix(model.parent().unwrap_or(Path::new(""))).unwrap_or(reference);
    let mut height = 0_isize;
    let heights = relative.components().map(|component| {
        height += isize::from(component == Component::ParentDir)
            - isize::from(matches!(component, Component::Normal(_)));
        height.max(0).unsigned_abs()
    });
    heights.max().unwrap_or(0)
}

/// Returns `path` as an absolute path without `..`. It does not follow links, since the FMU will have none.
fn normalize_path(path: &Path) -> CliResult<PathBuf> {
    let absolute = std::path::absolute(path).map_err(|error| ExportError::File(path.into(), error))?;
    let mut normalized = PathBuf::new();
    for component in absolute.components() {
        if component == Component::ParentDir {
            normalized.pop();
        } else {
            normalized.push(component);
        }
    }
    Ok(normalized)
}
