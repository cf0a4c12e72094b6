//! Static analysis of the coupling graph.

use std::collections::HashMap;

use imminent_core::Simulation;

use super::{Finding, FindingKind};

pub(super) fn find_unreachable(simulation: &Simulation) -> Vec<Finding> {
    let mut groups = NameGroups::default();
    simulation.find_unreachable().into_iter().for_each(|component| groups.add(component.path()));
    let finding = |group: NameGroup| Finding {
        kind: FindingKind::Unreachable,
        message: format!(
            "nothing can reach `{}`{}: it is passive, and no coupling leads to it from an input or from an active component",
            group.first_name,
            group.format_suffix()
        ),
        component: Some(group.first_name),
        time: None,
    };
    groups.list.into_iter().map(finding).collect()
}

pub(super) fn list_uncoupled_ports(simulation: &Simulation) -> Vec<String> {
    let mut groups = NameGroups::default();
    simulation.visit_uncoupled_ports(|owner, port| {
        groups.add(owner.map_or_else(|| port.into(), |owner| format!("{}.{port}", owner.path())));
    });
    groups.list.iter().map(|group| format!("{}{}", group.first_name, group.format_suffix())).collect()
}

/// The maximum number of distinct groups. All further names share one overflow group.
const MAX_GROUPS: usize = 200;

/// Groups the names that differ only in their indices, so that an array takes one line of the report.
#[derive(Default)]
struct NameGroups {
    list: Vec<NameGroup>,
    index_by_pattern: HashMap<String, usize>,
}

struct NameGroup {
    first_name: String,
    size: usize,
}

/// Returns the same text for the elements of an array, or the cells of a space.
pub(super) fn remove_indices(name: &str) -> String {
    let is_index = |c: char| c.is_ascii_digit() || matches!(c, ',' | '-');
    name.split_inclusive(['[', '(']).map(|piece| piece.trim_start_matches(is_index)).collect()
}

impl NameGroups {
    fn add(&mut self, name: String) {
        let mut pattern = remove_indices(&name);
        if self.list.len() >= MAX_GROUPS && !self.index_by_pattern.contains_key(&pattern) {
            pattern.clear();
        }
        let index = *self.index_by_pattern.entry(pattern).or_insert_with(|| {
            self.list.push(NameGroup { first_name: name, size: 0 });
            self.list.len() - 1
        });
        self.list[index].size += 1;
    }
}

impl NameGroup {
    fn format_suffix(&self) -> String {
        if self.size > 1 { format!(" and {} more like it", self.size - 1) } else { String::new() }
    }
}
