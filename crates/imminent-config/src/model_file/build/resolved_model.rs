//! One level of a model, with its values evaluated.

use std::collections::HashSet;
use std::rc::Rc;
use std::sync::Arc;

use imminent_core::dynamic::Interface;

use super::coupling::{CouplingResolver, ResolvedCoupling};
use super::instance::{Instance, ResolvedComponent};
use super::scope::IndexedScope;
use crate::arguments::{ArgumentContext, Diagnostic, Diagnostics, ParseResult};
use crate::model_file::definition::{Component, Coupling};

/// The evaluated components and couplings of an instance. Invalid couplings are omitted.
pub struct ResolvedModel {
    pub interface: Arc<Interface>,
    /// One for each component of the definition.
    pub children: Vec<ParseResult<ResolvedChild>>,
    pub couplings: Vec<Rc<ResolvedCoupling>>,
}

pub struct ResolvedChild {
    /// The number of elements, if it is an array.
    pub count: Option<usize>,
    /// The component, or the first element. An empty array has none.
    pub first: Option<ResolvedComponent>,
    /// Whether the arguments use `i`, so that the elements may differ.
    pub uses_index: bool,
}

impl ResolvedModel {
    pub fn new(instance: &Instance, diagnostics: &Diagnostics) -> ResolvedModel {
        let definition = instance.definition();
        let children: Vec<_> =
            definition.components.iter().map(|it| ResolvedChild::new(instance, it, diagnostics)).collect();
        let (resolver, mut seen) = (CouplingResolver::new(instance, &children, diagnostics), HashSet::new());
        let resolve = |coupling: &Coupling| {
            let resolved = resolver.resolve_coupling(coupling).ok()?;
            if resolved.get_duplicate_key().is_some_and(|key| !seen.insert(key)) {
                let Coupling { from, to, .. } = coupling;
                let message = format!("`{}` is coupled to `{}` twice", from.text, to.text);
                diagnostics.add(Diagnostic::new(&to.span, message));
            }
            Some(Rc::new(resolved))
        };
        let couplings = definition.couplings.iter().filter_map(resolve).collect();
        ResolvedModel { interface: Arc::new(instance.build_interface()), children, couplings }
    }
}

impl ResolvedChild {
    fn new(instance: &Instance, component: &Component, diagnostics: &Diagnostics) -> ParseResult<Self> {
        let context = ArgumentContext { names: &*instance.parameters, diagnostics };
        let count =
            component.count.as_ref().map(|count| context.argument("count", count).count(0)).transpose();
        if let Ok(Some(0)) = count {
            return Ok(ResolvedChild { count: Some(0), first: None, uses_index: false });
        }
        let names = IndexedScope::new(&instance.parameters, component.count.as_ref().map(|_| 0));
        let before = diagnostics.count();
        let first = instance.resolve_component(component, &names, diagnostics);
        let uses_index = names.uses_index.get();
        if uses_index {
            diagnostics.prefix_component(before, || format!("{}[0]", component.name));
        }
        Ok(ResolvedChild { count: count?, first: Some(first?), uses_index })
    }
}
