//! Computes a few results, cheaply enough to do so after each instant.

use std::sync::Arc;

use super::{Component, Simulation};
use crate::error::Error;
use crate::results::Results;

impl Simulation {
    /// Returns the atomic component whose path is `key` or a prefix of it, and so would report that result.
    pub fn find_reporter(&self, key: &str) -> Option<Component<'_>> {
        let prefixes = key.match_indices('.').map(|(end, _)| &key[..end]);
        prefixes.chain([key]).find_map(|path| self.find(path))
    }

    /// Returns at least those of the [`results`](Self::results) that have these keys. It asks only the components that
    /// report them, unless one is on another rank or a result is derived from others.
    ///
    /// # Errors
    /// As for `results`.
    pub fn select_results(&self, keys: &Arc<[String]>) -> Result<Results, Error> {
        let mut results = Results::for_keys(keys.clone());
        for key in keys.iter() {
            let Some((kernel, index)) = self.find_reporter(key).and_then(Component::locate) else {
                return self.results();
            };
            kernel.collect_results([index], self.now(), &mut results)?;
        }
        Ok(results)
    }
}
