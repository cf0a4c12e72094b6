//! Resolves the ports of couplings and evaluates their formulas.

use std::cell::OnceCell;
use std::ops::Range;

use imminent_core::Time;
use imminent_core::dynamic::{self, ChildId, Elements, Interface, Port, PortId};

use super::index::Index;
use super::instance::{Instance, ResolvedComponent};
use super::resolved_model::ResolvedChild;
use super::scope::{IndexedScope, Parameters};
use crate::arguments::{ArgumentContext, Diagnostics, ParseResult, Span, Value};
use crate::model_file::definition::{Coupling, Endpoint};
use crate::values::Period;

pub struct ResolvedCoupling {
    pub span: Span,
    pub from: ResolvedEndpoint,
    pub to: ResolvedEndpoint,
    delay: Delay,
    /// The candidate values of `i`, if the coupling is a rule over arrays.
    pub range: Option<Range<usize>>,
}

pub struct ResolvedEndpoint {
    pub component: Option<usize>,
    index: Index,
    position: usize,
    /// The index relative to `first_element`.
    element: Index,
    first_element: usize,
}

enum Delay {
    Fixed(Period),
    OfIndex(Value),
}

/// The indices of a component, its array element, a port and its array element.
type Address = (Option<usize>, usize, usize, usize);

impl ResolvedEndpoint {
    #[inline]
    fn at(&self, first: ChildId, i: usize, parameters: &Parameters) -> Option<dynamic::Endpoint> {
        let child = if self.component.is_some() { first.nth(self.index.at(i, parameters)?) } else { first };
        Some(child.port(PortId::new(self.position, self.first_element + self.element.at(i, parameters)?)))
    }

    fn is_in_bounds(&self, i: usize, parameters: &Parameters) -> bool {
        self.index.at(i, parameters).and(self.element.at(i, parameters)).is_some()
    }

    /// Returns the name of this endpoint for `i`. `end` is its definition.
    pub fn format_name(&self, end: &Endpoint, i: usize, instance: &Instance) -> Option<String> {
        let indexed = |name: &str, expression: &Option<Value>, index: &Index| {
            let index = index.at(i, &instance.parameters)?;
            Some(if expression.is_some() { format!("{name}[{index}]") } else { name.into() })
        };
        let port = indexed(&end.port, &end.element, &self.element)?;
        let Some(component) = end.component else { return Some(port) };
        let owner = indexed(&instance.definition().components[component].name, &end.index, &self.index)?;
        Some(format!("{owner}.{port}"))
    }

    fn get_address(&self) -> Option<Address> {
        let element = self.first_element + self.element.as_fixed()?;
        Some((self.component, self.index.as_fixed()?, self.position, element))
    }
}

impl ResolvedCoupling {
    /// Returns the coupling for `i`, if both endpoints exist. `owners` are the components, or their first elements.
    #[inline]
    pub fn instantiate(
        &self,
        owners: [ChildId; 2],
        i: usize,
        scope: &Parameters,
    ) -> Option<dynamic::Coupling> {
        let (from, to) = (self.from.at(owners[0], i, scope)?, self.to.at(owners[1], i, scope)?);
        let delay = match &self.delay {
            Delay::Fixed(delay) => *delay,
            Delay::OfIndex(value) => evaluate_delay(value, i, scope, &Diagnostics::default()).ok()?,
        };
        let (delay, sub_tick) = delay.to_coupling_delay();
        Some(dynamic::Coupling { from, to, delay, sub_tick })
    }

    /// Returns the key for detecting duplicates, unless the coupling is a rule.
    pub fn get_duplicate_key(&self) -> Option<(Address, Address, Time)> {
        let Delay::Fixed(delay) = self.delay else { return None };
        Some((self.from.get_address()?, self.to.get_address()?, delay.rounded()))
    }

    /// Returns an upper bound on the number of couplings that this expands to.
    pub fn max_count(&self) -> usize {
        self.range.as_ref().map_or(1, Range::len)
    }

    /// Evaluates a delay that depends on `i` for each `i`, up to the first error.
    pub fn validate_delays(&self, parameters: &Parameters, diagnostics: &Diagnostics) -> ParseResult<()> {
        let (Delay::OfIndex(value), Some(range)) = (&self.delay, self.range.clone()) else { return Ok(()) };
        let mut used =
            range.filter(|&i| self.from.is_in_bounds(i, parameters) && self.to.is_in_bounds(i, parameters));
        used.try_for_each(|i| evaluate_delay(value, i, parameters, diagnostics).map(drop))
    }
}

fn evaluate_delay(value: &Value, i: usize, scope: &Parameters, errors: &Diagnostics) -> ParseResult<Period> {
    let names = &IndexedScope::new(scope, Some(i));
    ArgumentContext { names, diagnostics: errors }.argument("delay", value).exact_time()
}

/// Resolves the couplings of one model.
pub struct CouplingResolver<'a> {
    instance: &'a Instance,
    children: &'a [ParseResult<ResolvedChild>],
    /// The ports of each component that is a block, computed on first use.
    interfaces: Vec<OnceCell<Interface>>,
    diagnostics: &'a Diagnostics,
}

impl<'a> CouplingResolver<'a> {
    pub fn new(
        instance: &'a Instance,
        children: &'a [ParseResult<ResolvedChild>],
        diagnostics: &'a Diagnostics,
    ) -> Self {
        let interfaces = vec![OnceCell::new(); children.len()];
        CouplingResolver { instance, children, interfaces, diagnostics }
    }

    pub fn resolve_coupling(&self, coupling: &Coupling) -> ParseResult<ResolvedCoupling> {
        let (from, to) = (self.resolve_endpoint(&coupling.from), self.resolve_endpoint(&coupling.to));
        let (from, to) = (from?, to?);
        let range = Index::range([&from.index, &from.element, &to.index, &to.element]);
        let delay = coupling.delay.as_ref().map_or(Ok(Delay::Fixed(Time::ZERO.into())), |value| {
            let context =
                ArgumentContext { names: &*self.instance.parameters, diagnostics: self.diagnostics };
            let argument = context.argument("delay", value);
            if range.is_some() && argument.with_syntax(|syntax| Ok(syntax.uses_name("i")))? {
                Ok(Delay::OfIndex(value.clone()))
            } else {
                argument.exact_time().map(Delay::Fixed)
            }
        })?;
        Ok(ResolvedCoupling { span: coupling.from.span.clone(), from, to, delay, range })
    }

    fn resolve_endpoint(&self, end: &Endpoint) -> ParseResult<ResolvedEndpoint> {
        let definition = self.instance.definition();
        let Some(component) = end.component else {
            return self.resolve_port(end, &definition.ports, Index::Fixed(0));
        };
        let child = self.children[component].as_ref().map_err(|&reported| reported)?;
        let index = match (&end.index, child.count) {
            (Some(value), Some(count)) => {
                self.parse_index(value, &definition.components[component].name, count)?
            }
            _ => Index::Fixed(0),
        };
        match &child.first {
            Some(ResolvedComponent::Block(block)) => {
                self.resolve_port(end, self.interfaces[component].get_or_init(|| block.interface()), index)
            }
            Some(ResolvedComponent::Model(inner)) => self.resolve_port(end, &inner.definition().ports, index),
            // The array is empty, so the port is never accessed.
            None => {
                let (component, element) = (end.component, Index::Fixed(0));
                Ok(ResolvedEndpoint { component, index, position: 0, element, first_element: 0 })
            }
        }
    }

    fn resolve_port(&self, end: &Endpoint, ports: &Interface, index: Index) -> ParseResult<ResolvedEndpoint> {
        let (side, missing) =
            (end.get_port_list(ports), || self.diagnostics.add(end.create_missing_error(ports)));
        let (position, first_element, element) = match &end.element {
            None => {
                let id = side.find(&end.port).ok_or_else(missing)?;
                (id.position(), id.element(), Index::Fixed(0))
            }
            Some(value) => {
                let mut ports = side.ports().iter().enumerate();
                let array =
                    ports.find_map(|(position, port)| Some((position, find_element_range(port, &end.port)?)));
                let (position, elements) = array.ok_or_else(missing)?;
                (position, elements.start, self.parse_index(value, &end.port, elements.len())?)
            }
        };
        Ok(ResolvedEndpoint { component: end.component, index, position, element, first_element })
    }

    fn parse_index(&self, value: &Value, array: &str, length: usize) -> ParseResult<Index> {
        Index::parse(value, array, length, &self.instance.parameters, self.diagnostics)
    }
}

/// Returns the elements of `port` that are called `name[0]`, `name[1]`, …. A named array may contain several such
/// ranges.
fn find_element_range(port: &Port, name: &str) -> Option<Range<usize>> {
    match port.elements.as_ref()? {
        Elements::Numbered(length) => (port.name == name).then_some(0..*length),
        Elements::Named(labels) => {
            let is_element =
                |label: &String| label.strip_prefix(name).is_some_and(|rest| rest.starts_with('['));
            Some(labels.iter().position(is_element)?..labels.iter().rposition(is_element)? + 1)
        }
    }
}
