//! Formats the paths of many components without allocating.

use std::fmt::Write;

use super::Hierarchy;
use crate::index::ComponentId;

/// Keeps the path of the latest parent, which consecutive components mostly share.
#[derive(Default)]
pub(crate) struct PathBuffer {
    text: String,
    /// That parent, and the length of its path with the following dot.
    parent: Option<(u32, usize)>,
}

impl PathBuffer {
    /// Returns the same as [`Hierarchy::path`].
    pub fn format(&mut self, hierarchy: &Hierarchy, id: ComponentId) -> &str {
        let (instance, child) = hierarchy.get_parent(id);
        match self.parent {
            Some((parent, length)) if parent == instance => self.text.truncate(length),
            _ => {
                self.text = hierarchy.get_instance_path(instance);
                self.text.extend((instance > 0).then_some('.'));
                self.parent = Some((instance, self.text.len()));
            }
        }
        let name = hierarchy.get_instance(instance).get_child_name(child);
        write!(self.text, "{name}").expect("writing to a string cannot fail");
        &self.text
    }
}
