//! Finds the source lines of the couplings that the kernel rejects. Searching for duplicates and cycles here instead
//! would slow down every load.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use imminent_core::StructureError;

use super::instance::{Instance, ResolvedComponent};
use crate::arguments::{Diagnostics, Span};

/// Sets the source location of each coupling error, and keeps only the first error for each line.
pub fn locate_errors(top: &Rc<Instance>, errors: &mut Vec<StructureError>) {
    let ends = errors.iter().filter_map(|error| Some((error.coupling.clone()?, None)));
    let mut spans: HashMap<_, _> = ends.collect();
    for path in errors.iter().map(|error| &*error.path).collect::<BTreeSet<_>>() {
        if let Some(parent) = find_instance(top, path) {
            find_spans(&parent, path, &mut spans);
        }
    }
    let mut lines = HashMap::new();
    for error in errors.iter_mut() {
        error.source_location = error.coupling.as_ref().and_then(|ends| spans[ends].as_ref()).map(|span| {
            let line = || format!("{}:{}", span.source.path.display(), span.line());
            lines.entry((&span.source.path, span.range.start)).or_insert_with(line).clone()
        });
    }
    let mut seen = HashSet::new();
    errors.retain(|error| error.source_location.clone().is_none_or(|line| seen.insert(line)));
}

fn find_instance(top: &Rc<Instance>, path: &str) -> Option<Rc<Instance>> {
    path.split_terminator('.').try_fold(top.clone(), |outer, step| {
        let (name, index) = step.trim_end_matches(']').split_once('[').unwrap_or((step, "0"));
        let position = outer.definition().components.iter().position(|component| component.name == name)?;
        match outer.resolve_element(position, index.parse().ok()?, &Diagnostics::default()).ok()? {
            ResolvedComponent::Model(inner) => Some(inner),
            ResolvedComponent::Block(_) => None,
        }
    })
}

/// If two couplings have the same endpoints, the span of the later one is stored.
fn find_spans(parent: &Instance, path: &str, spans: &mut HashMap<[String; 2], Option<Span>>) {
    let qualify = |name: String| if path.is_empty() { name } else { format!("{path}.{name}") };
    let resolved_model = parent.get_or_resolve(&Diagnostics::default());
    for (resolved, coupling) in resolved_model.couplings.iter().zip(&parent.definition().couplings) {
        for i in resolved.range.clone().unwrap_or(0..1) {
            if let Some(from) = resolved.from.format_name(&coupling.from, i, parent)
                && let Some(to) = resolved.to.format_name(&coupling.to, i, parent)
                && let Some(span) = spans.get_mut(&[from, to].map(qualify))
            {
                *span = Some(coupling.to.span.clone());
            }
        }
    }
}
