//! Selects components and ports by pattern.

use std::collections::HashMap;

use imminent_core::Simulation;
use imminent_core::dynamic::{PortId, PortList};
use imminent_core::observe::Component;
use wildmatch::WildMatch;

use crate::trace::row::Direction;

/// The components and ports that a trace includes.
///
/// A pattern matches a component (`line[2].cpu`), a coupled model or array with all its components (`line`), or a port
/// (`cpu.done`), which selects messages but no states. `*` matches any text and `?` any one character.
///
/// ```
/// # use imminent_core::prelude::*;
/// # use imminent_analysis::trace::Selection;
/// let simulation = Simulation::new(Coupled::new())?;
/// let error = Selection::only(&simulation, &["line[*].cpu"]).unwrap_err();
/// assert_eq!(error.to_string(), "`line[*].cpu` matches no component or port");
/// # Ok::<(), imminent_core::Error>(())
/// ```
#[derive(Debug)]
pub struct Selection {
    /// The components outside dynamic models, by index.
    components: Vec<Option<Box<SelectedComponent>>>,
    /// The other components that exist, by index. It is `None` if the model has no dynamic structure.
    dynamic: Option<HashMap<usize, Option<SelectedComponent>>>,
    top: Option<SelectedComponent>,
    matcher: Matcher,
}

/// The error for a pattern that matches no component or port.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("`{pattern}` matches no component or port{}", format_examples(.examples))]
pub struct NoMatchError {
    pattern: String,
    examples: Vec<String>,
}

fn format_examples(paths: &[String]) -> String {
    if paths.is_empty() { String::new() } else { format!("; paths look like `{}`", paths.join("`, `")) }
}

#[derive(Debug)]
pub(crate) struct SelectedComponent {
    pub path: String,
    /// The sorted keys of the selected ports, or `None` for all ports and the state.
    ports: Option<Box<[PortKey]>>,
}

type PortKey = (bool, u8, u32);

#[inline]
fn get_port_key(direction: Direction, port: PortId) -> PortKey {
    (direction == Direction::Output, port.position() as u8, port.element() as u32)
}

impl SelectedComponent {
    #[inline]
    pub fn includes_state(&self) -> bool {
        self.ports.is_none()
    }

    #[inline]
    pub fn includes_port(&self, direction: Direction, port: PortId) -> bool {
        self.ports.as_ref().is_none_or(|ports| ports.binary_search(&get_port_key(direction, port)).is_ok())
    }
}

impl Selection {
    /// Selects every component and the outputs of the top model.
    pub fn all(simulation: &Simulation) -> Selection {
        Selection::new(simulation, Matcher(Vec::new()))
    }

    /// Selects whatever matches one of `patterns`, or everything if `patterns` is empty.
    ///
    /// # Errors
    /// Returns an error for the first pattern that matches nothing, unless dynamic structure can add a match later.
    pub fn only(simulation: &Simulation, patterns: &[impl AsRef<str>]) -> Result<Selection, NoMatchError> {
        let matcher = Matcher(patterns.iter().map(|text| (WildMatch::new(text.as_ref()), false)).collect());
        let selection = Selection::new(simulation, matcher);
        match selection.matcher.0.iter().position(|&(_, has_matched)| !has_matched) {
            Some(unused) if !selection.is_dynamic() => {
                let sample =
                    simulation.components().step_by(simulation.components().len().div_ceil(4).max(1));
                let examples = sample.map(|component| component.path()).collect();
                Err(NoMatchError { pattern: patterns[unused].as_ref().into(), examples })
            }
            _ => Ok(selection),
        }
    }

    fn new(simulation: &Simulation, mut matcher: Matcher) -> Selection {
        let mut all = simulation.components();
        let fixed = all.by_ref().take(simulation.static_component_count());
        let components = fixed.map(|component| matcher.match_component(component).map(Box::new)).collect();
        let top = match matcher.0.is_empty() {
            true => Some(SelectedComponent { path: String::new(), ports: None }),
            false => select_ports(
                String::new(),
                matcher.match_ports("", Direction::Output, &simulation.interface().outputs),
            ),
        };
        let dynamic = simulation.has_dynamic_structure().then(HashMap::new);
        let mut selection = Selection { components, dynamic, top, matcher };
        all.for_each(|component| selection.insert(component));
        selection
    }

    #[inline]
    pub(crate) fn is_dynamic(&self) -> bool {
        self.dynamic.is_some()
    }

    /// Matches a component of a dynamic model, unless it is known.
    pub(crate) fn insert(&mut self, component: Component<'_>) {
        if let Some(dynamic) = self.dynamic.as_mut().filter(|_| component.index() >= self.components.len()) {
            dynamic.entry(component.index()).or_insert_with(|| self.matcher.match_component(component));
        }
    }

    pub(crate) fn remove(&mut self, component: Component<'_>) {
        self.dynamic.iter_mut().for_each(|dynamic| _ = dynamic.remove(&component.index()));
    }

    #[inline]
    pub(crate) fn component(&self, index: usize) -> Option<&SelectedComponent> {
        match self.components.get(index) {
            Some(selected) => selected.as_deref(),
            None => self.dynamic.as_ref()?.get(&index)?.as_ref(),
        }
    }

    #[inline]
    pub(crate) fn top(&self) -> Option<&SelectedComponent> {
        self.top.as_ref()
    }
}

fn select_ports(path: String, ports: Vec<PortKey>) -> Option<SelectedComponent> {
    (!ports.is_empty()).then(|| SelectedComponent { path, ports: Some(ports.into()) })
}

/// Each pattern, and whether it has matched. Without patterns, everything matches.
#[derive(Debug)]
struct Matcher(Vec<(WildMatch, bool)>);

impl Matcher {
    fn match_component(&mut self, component: Component<'_>) -> Option<SelectedComponent> {
        let (path, interface) = (component.path(), component.interface());
        if self.0.is_empty() {
            return Some(SelectedComponent { path, ports: None });
        }
        let is_selected = crate::iter_path_prefixes(&path).fold(false, |any, name| self.matches(name) | any);
        let prefix = format!("{path}.");
        let mut ports = self.match_ports(&prefix, Direction::Input, &interface.inputs);
        ports.append(&mut self.match_ports(&prefix, Direction::Output, &interface.outputs));
        if is_selected { Some(SelectedComponent { path, ports: None }) } else { select_ports(path, ports) }
    }

    fn match_ports(&mut self, prefix: &str, direction: Direction, port_list: &PortList) -> Vec<PortKey> {
        let mut name = String::from(prefix);
        let mut is_match = |&port: &PortId| {
            name.replace_range(prefix.len().., &port_list.label(port));
            let array = name[prefix.len()..].find('[').map(|end| &name[..prefix.len() + end]);
            self.matches(&name) | array.is_some_and(|array| self.matches(array))
        };
        port_list.ids().filter(|port| is_match(port)).map(|port| get_port_key(direction, port)).collect()
    }

    fn matches(&mut self, name: &str) -> bool {
        self.0.iter_mut().fold(false, |any, (pattern, has_matched)| {
            let is_match = pattern.matches(name);
            *has_matched |= is_match;
            any | is_match
        })
    }
}
