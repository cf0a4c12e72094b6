//! The assignment of components to nodes.

use imminent_core::Simulation;
use wildmatch::WildMatch;

use crate::realtime::Error;

const MAX_NODE_COUNT: usize = 256;

/// The assignment of each atomic component to a node.
#[derive(Clone, Debug)]
pub struct Placement {
    /// Sorted by name, so that the order of the rules does not matter.
    nodes: Vec<String>,
    /// The node index of each component, by component index.
    pub(super) node_assignment: Vec<u16>,
}

struct Rule<'a> {
    node: u16,
    text: &'a str,
    pattern: WildMatch,
    has_matched: bool,
}

impl Placement {
    /// Assigns the components of `simulation` by `rules`. Each rule is a node name and the path of a component, a
    /// coupled model or an array, including all descendants. `*` matches any text and `?` any one character.
    ///
    /// Where rules overlap, the one that matches deeper in the hierarchy wins, and then the one with more literal
    /// characters. So `*` matches all remaining components.
    ///
    /// # Errors
    ///
    /// Returns [`Error::Setup`] if a component has no node or two, a rule matches nothing, a node name does not have 1
    /// to 100 bytes, or there are not 1 to 256 nodes.
    pub fn new(simulation: &Simulation, rules: &[(&str, &str)]) -> Result<Placement, Error> {
        let mut nodes = Vec::from_iter(rules.iter().map(|rule| rule.0.to_owned()));
        nodes.sort();
        nodes.dedup();
        if !(1..=MAX_NODE_COUNT).contains(&nodes.len()) {
            return Err(Error::Setup(format!(
                "a run must have 1 to {MAX_NODE_COUNT} nodes, not {}",
                nodes.len()
            )));
        } else if nodes.iter().any(|name| name.is_empty() || name.len() > 100) {
            return Err(Error::Setup("a node name must have 1 to 100 bytes".into()));
        }
        let mut rules = Vec::from_iter(rules.iter().map(|&(name, text)| {
            let node = nodes.partition_point(|other| other.as_str() < name) as u16;
            Rule { node, text, pattern: WildMatch::new(text), has_matched: false }
        }));
        let node_assignment =
            simulation.components().map(|component| assign_node(&component.path(), &mut rules, &nodes));
        let node_assignment = node_assignment.collect::<Result<Vec<_>, _>>()?;
        if let Some(rule) = rules.iter().find(|rule| !rule.has_matched) {
            let paths = Vec::from_iter(simulation.components().take(4).map(|component| component.path()));
            let paths = paths.join("`, `");
            return Err(Error::Setup(format!(
                "`{}` matches no component; paths look like `{paths}`",
                rule.text
            )));
        } else if let Some(unassigned) =
            simulation.components().find(|component| node_assignment[component.index()].is_none())
        {
            return Err(Error::Setup(format!(
                "`{}` is on no node; the path `*` matches all remaining components",
                unassigned.path()
            )));
        }
        Ok(Placement { nodes, node_assignment: node_assignment.into_iter().flatten().collect() })
    }

    /// Returns the sorted names of the nodes.
    pub fn nodes(&self) -> &[String] {
        &self.nodes
    }

    /// Returns the name of the node that runs the component with `component_index`.
    ///
    /// # Panics
    ///
    /// Panics if the index is out of range.
    pub fn get_node_name(&self, component_index: usize) -> &str {
        &self.nodes[usize::from(self.node_assignment[component_index])]
    }

    /// Returns the index in [`nodes`](Self::nodes) of the node of each component, by component index.
    pub fn get_node_indices(&self) -> &[u16] {
        &self.node_assignment
    }

    /// Returns the index of `node` in [`nodes`](Self::nodes).
    pub fn find_node_index(&self, node: &str) -> Option<usize> {
        self.nodes.iter().position(|name| name == node)
    }
}

fn assign_node(path: &str, rules: &mut [Rule<'_>], nodes: &[String]) -> Result<Option<u16>, Error> {
    let iterate_prefixes = || path.match_indices(['.', '[']).map(|(end, _)| &path[..end]).chain([path]);
    let mut matches = Vec::new();
    for rule in rules {
        if let Some(depth) = iterate_prefixes().position(|prefix| rule.pattern.matches(prefix)) {
            rule.has_matched = true;
            matches.push(((depth, rule.text.len() - rule.text.matches(['*', '?']).count()), rule.node));
        }
    }
    matches.sort_unstable();
    matches.dedup();
    match matches[..] {
        [.., (second_score, one), (best_score, other)] if second_score == best_score => {
            let [one, other] = [one, other].map(|node| &nodes[usize::from(node)]);
            Err(Error::Setup(format!("`{path}` is placed on both `{one}` and `{other}`")))
        }
        _ => Ok(matches.last().map(|entry| entry.1)),
    }
}
