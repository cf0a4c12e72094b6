//! The names by which the page refers to components and ports.

use serde::{Deserialize, Serialize};

use crate::diagram::join_path;

/// A component or port. A `path` or a `port` that ends in `[*]` denotes every element of an array.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Target {
    pub path: String,
    pub port: Option<String>,
    #[serde(default)]
    pub is_input: bool,
}

impl Target {
    pub fn name(&self) -> String {
        self.port.as_ref().map_or(self.path.clone(), |port| join_path(&self.path, port))
    }
}

/// Splits `path` into the path of the parent and the name of the child.
pub(crate) fn split_path(path: &str) -> (&str, &str) {
    path.rsplit_once('.').unwrap_or(("", path))
}
