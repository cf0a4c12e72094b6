//! Files, such as SVG and HTML, that are written in one piece at the end of a command.

use std::io::Write;
use std::path::{Path, PathBuf};

use super::{OutputFile, Writer};
use crate::cli::console::print_note;
use crate::cli::{CliResult, ModelOptions};

/// A file that is opened before the run, so that an invalid path is rejected early. Dropping it modifies no file.
pub struct DeferredOutputFile {
    file: OutputFile,
    writer: Writer,
    /// Whether the path is a default, in which case `write` prints it.
    has_default_path: bool,
}

impl DeferredOutputFile {
    /// Opens `path`, if there is one.
    pub fn create(path: Option<&Path>, model: &ModelOptions) -> CliResult<Option<Self>> {
        let output = model.create_optional_output(path)?;
        Ok(output.map(|(file, writer)| Self { file, writer, has_default_path: false }))
    }

    /// Opens `path`, or `MODEL_NAME.suffix` in the current directory if `path` is `None`.
    pub fn create_or_default(path: Option<&Path>, suffix: &str, model: &ModelOptions) -> CliResult<Self> {
        let default = PathBuf::from(format!("{}.{suffix}", model.get_name()));
        let (file, writer) = model.create_output(path.unwrap_or(&default))?;
        Ok(Self { file, writer, has_default_path: path.is_none() })
    }

    pub fn write(self, text: &str) -> CliResult {
        self.write_bytes(text.as_bytes())
    }

    pub fn write_bytes(self, bytes: &[u8]) -> CliResult {
        let Self { file, mut writer, has_default_path } = self;
        let path = file.path.clone();
        let result = writer.write_all(bytes).and_then(|()| writer.flush());
        result.map_err(|error| file.convert_error(&error))?;
        drop(writer);
        file.commit()?;
        if has_default_path {
            print_note(format_args!("wrote `{}`", path.display()));
        }
        Ok(())
    }
}

/// Parses a path, and rejects the extensions of other image formats.
pub fn parse_svg_path(text: &str) -> Result<PathBuf, &'static str> {
    let extension = Path::new(text).extension().unwrap_or_default().to_ascii_lowercase();
    match ["png", "jpg", "jpeg", "gif", "pdf", "eps"].iter().any(|other| extension == *other) {
        true => Err("the output is SVG, so use the extension `.svg`"),
        false => Ok(text.into()),
    }
}
