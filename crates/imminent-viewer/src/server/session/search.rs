//! Searches the hierarchy for components by path or type.

use std::collections::VecDeque;

use serde::Serialize;

use super::component_index::find_tree;
use super::diagram_state::DiagramState;
use crate::diagram::join_path;

const MAX_MATCHES: usize = 200;
const MAX_VISITED_COMPONENTS: usize = 20_000;
/// Of a longer array, only this many elements are searched, unless the query starts with the path of an element.
const MAX_VISITED_ELEMENTS: usize = 500;

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct SearchResult {
    paths: Vec<String>,
    /// The number of matches that `paths` leaves out.
    omitted_count: usize,
    /// Whether the model is too large for all components to be searched.
    is_partial: bool,
}

impl DiagramState {
    /// Returns the paths that match `text`: an exact match, and then substring matches of path or type, breadth first.
    pub fn search(&self, text: &str) -> SearchResult {
        let mut result = SearchResult {
            paths: Vec::from_iter(self.tree.find(text).map(|_| text.into())),
            ..Default::default()
        };
        let (query, mut remaining_count) = (text.to_lowercase(), MAX_VISITED_COMPONENTS);
        // `job_generator` is `JobGenerator` in Rust and in Python.
        let normalize = |name: &str| name.to_lowercase().replace('_', "");
        let type_query = Some(normalize(text)).filter(|query| !query.is_empty());
        let mut prefixes = text.rmatch_indices('.').map(|(dot, _)| &text[..dot]);
        let start = prefixes.find_map(|prefix| Some((find_tree(&self.tree, prefix)?, prefix.to_owned())));
        let mut queue = VecDeque::from([(self.tree.clone(), String::new())]);
        queue.extend(start.clone());
        queue.rotate_left(queue.len() - 1);
        while let Some((parent, prefix)) = queue.pop_front() {
            for declaration in parent.declarations() {
                let visited_count = declaration.children.len().min(MAX_VISITED_ELEMENTS).min(remaining_count);
                result.is_partial |= visited_count < declaration.children.len();
                remaining_count -= visited_count;
                for child in declaration.children.clone().take(visited_count) {
                    let (inner, path) =
                        (parent.child(child), join_path(&prefix, &parent.get_child_name(child)));
                    let is_match = path.to_lowercase().contains(&query)
                        || type_query.as_ref().is_some_and(|query| {
                            self.find_type_name(&path, &inner)
                                .is_some_and(|name| normalize(&name).contains(query))
                        });
                    match is_match && path != text {
                        true if result.paths.len() < MAX_MATCHES => result.paths.push(path.clone()),
                        is_omitted => result.omitted_count += usize::from(is_omitted),
                    }
                    if start.as_ref().is_none_or(|(_, start)| *start != path) {
                        queue.push_back((inner, path));
                    }
                }
            }
        }
        result
    }
}
