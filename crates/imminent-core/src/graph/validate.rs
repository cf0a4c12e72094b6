//! Finds and collects the errors in a model's structure.

use std::collections::HashMap;

use super::hierarchy::{ChildName, Hierarchy, validate_name};
use crate::error::{Error, StructureError};
use crate::messaging::{MessageType, PackedTarget, RouteTarget, RoutingTable};
use crate::time::Time;

/// A coupling rule can repeat one mistake a million times, so errors beyond this number are only counted.
const MAX_LISTED_ERRORS: usize = 1000;

#[derive(Default)]
pub(super) struct StructureErrors {
    listed: Vec<StructureError>,
    unlisted_count: usize,
}

impl StructureErrors {
    #[cold]
    pub fn add(&mut self, hierarchy: &Hierarchy, instance: u32, message: impl FnOnce() -> String) {
        self.add_with(|| StructureError::new(hierarchy.get_instance_path(instance), message()));
    }

    #[cold]
    pub fn add_with(&mut self, error: impl FnOnce() -> StructureError) {
        if self.listed.len() < MAX_LISTED_ERRORS {
            self.listed.push(error());
        } else {
            self.unlisted_count += 1;
        }
    }

    pub fn into_result(mut self) -> Result<(), Error> {
        if self.unlisted_count > 0 {
            let message = format!("{} more errors are not listed", self.unlisted_count);
            self.listed.push(StructureError::new(String::new(), message));
        }
        if self.listed.is_empty() { Ok(()) } else { Err(Error::Structure(self.listed)) }
    }
}

/// Reports couplings that have the same endpoints and delay. Those with functions can differ, and are accepted.
pub(super) fn reject_duplicates(routes: &RoutingTable, hierarchy: &Hierarchy, errors: &mut StructureErrors) {
    let mut ends = Vec::new();
    for (route, first) in routes.first.iter().enumerate() {
        let RouteTarget::List(targets) = first.unpack() else { continue };
        if are_plainly_distinct(&routes.lists[targets.clone()]) {
            continue;
        }
        ends.clear();
        ends.extend(routes.lists[targets].iter().filter_map(|&target| match target.unpack() {
            RouteTarget::Transform(index) => {
                let transform = &routes.transforms[index];
                transform.map.is_none().then_some((transform.to, transform.delay))
            }
            _ => Some((target, Time::ZERO)),
        }));
        ends.sort_unstable();
        for same in ends.chunk_by(|a, b| a == b).filter(|same| same.len() > 1) {
            errors.add_with(|| {
                let ((instance, from), to) =
                    (hierarchy.describe_route(route as u32), hierarchy.describe_target(same[0].0));
                let message = format!("`{from}` is coupled to `{to}` more than once");
                StructureError::new(hierarchy.get_instance_path(instance), message).with_coupling([from, to])
            });
        }
    }
}

/// Recognizes the usual lists without duplicates: those with no transform whose targets ascend, apart from the first.
fn are_plainly_distinct(targets: &[PackedTarget]) -> bool {
    let [first, rest @ ..] = targets else { return true };
    rest.is_sorted_by(|a, b| a < b)
        && rest.binary_search(first).is_err()
        && !targets.iter().any(|target| matches!(target.unpack(), RouteTarget::Transform(_)))
}

/// Returns a message for each name that would make a path ambiguous.
pub(super) fn validate_names(names: &[ChildName]) -> Vec<String> {
    let mut errors = Vec::new();
    let mut counts = HashMap::with_capacity(names.len());
    for ChildName { text, count, .. } in names {
        if let Err(message) = validate_name(text) {
            errors.push(message);
        } else if counts.insert(&**text, *count).is_some() {
            errors.push(format!("two components are called `{text}`"));
        }
    }
    for ChildName { text, .. } in names {
        if let Some((array, index)) = text.strip_suffix(']').and_then(|text| text.rsplit_once('['))
            && let (Some(&Some(count)), Ok(index)) = (counts.get(array), index.parse::<u32>())
            && index < count
        {
            errors.push(format!("two components are called `{text}`"));
        }
    }
    errors
}

pub(super) fn describe_type_mismatch([from, to]: [String; 2], types: [Option<&MessageType>; 2]) -> String {
    let [sent, taken] = types.map(|message_type| message_type.map_or("anything".into(), MessageType::name));
    format!("`{from}` sends {sent}, but `{to}` takes {taken}")
}
