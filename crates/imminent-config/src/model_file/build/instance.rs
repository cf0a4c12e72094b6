//! Model instances, whose parameter values and message types are known.

use std::cell::OnceCell;
use std::rc::Rc;
use std::sync::Arc;

use imminent_core::dynamic::{Interface, MessageType, Port, PortList};

use super::resolved_model::ResolvedModel;
use super::scope::{IndexedScope, Parameters};
use super::usage::Usage;
use crate::arguments::{ArgumentContext, Diagnostics, ParseResult};
use crate::catalog::Prototype;
use crate::factory::Overrides;
use crate::model_file::definition::{Component, ComponentKind, Definition, Library, NUMBER, PortType};

pub struct Instance {
    pub library: Arc<Library>,
    pub model: usize,
    pub parameters: Rc<Parameters>,
    /// The message type of each variable of the model's signature.
    pub types: Vec<&'static MessageType>,
    resolved_model: OnceCell<ResolvedModel>,
}

/// A component whose arguments have been evaluated.
#[derive(Clone)]
pub enum ResolvedComponent {
    Block(Rc<dyn Prototype>),
    Model(Rc<Instance>),
}

impl Instance {
    pub fn new_top_level(library: &Arc<Library>, overrides: &Overrides, diagnostics: &Diagnostics) -> Self {
        let Definition { parameters, signature, .. } = &library.models[0];
        let names: Vec<_> = parameters.0.iter().map(|entry| entry.key.as_str()).collect();
        overrides.validate_names(&names, diagnostics);
        let usage = Rc::new(Usage::default());
        usage.set_recording(overrides.iter().next().is_some());
        let parameters =
            Parameters::bind(library, (0, None), &usage, diagnostics, overrides.iter_values(), None);
        let types = signature.variables.iter().map(|default_type| default_type.unwrap_or(NUMBER)).collect();
        Instance::new(parameters, types)
    }

    fn new(parameters: Parameters, types: Vec<&'static MessageType>) -> Self {
        let (library, model) = (parameters.library.clone(), parameters.model);
        Instance { library, model, parameters: parameters.into(), types, resolved_model: OnceCell::new() }
    }

    /// Returns the evaluated components and couplings. Only the first call records diagnostics.
    pub fn get_or_resolve(&self, diagnostics: &Diagnostics) -> &ResolvedModel {
        self.resolved_model.get_or_init(|| ResolvedModel::new(self, diagnostics))
    }

    pub fn definition(&self) -> &Definition {
        &self.library.models[self.model]
    }

    fn resolve_type(&self, port_type: PortType) -> Option<&'static MessageType> {
        match port_type {
            // An input of the top-level model needs a concrete type, so that input files can be parsed.
            PortType::Anything => (self.model == 0).then_some(NUMBER),
            PortType::Fixed(message) => Some(message),
            PortType::Variable(variable) => Some(self.types[variable]),
        }
    }

    pub fn build_interface(&self) -> Interface {
        let Definition { ports, signature, .. } = self.definition();
        let typed = |side: &PortList, types: &[PortType]| {
            let ports = side.ports().iter().zip(types);
            ports.map(|(port, &it)| Port { message_type: self.resolve_type(it), ..port.clone() }).collect()
        };
        Interface::new(typed(&ports.inputs, &signature.inputs), typed(&ports.outputs, &signature.outputs))
    }

    /// Evaluates the arguments of `component`.
    pub fn resolve_component(
        &self,
        component: &Component,
        names: &IndexedScope<'_>,
        diagnostics: &Diagnostics,
    ) -> ParseResult<ResolvedComponent> {
        let Component { kind, arguments, span, .. } = component;
        let context = ArgumentContext { names, diagnostics };
        let mut types = component.types.iter().filter_map(|&port_type| self.resolve_type(port_type));
        match kind.as_ref().map_err(|&reported| reported)? {
            ComponentKind::Block(block) => block
                .configure(types.next().unwrap_or(NUMBER), arguments, span, context)
                .map(ResolvedComponent::Block),
            &ComponentKind::Model(model) => {
                let own_file = self.parameters.file.as_ref().unwrap_or(&self.parameters);
                let file = (!self.library.models[model].is_file).then(|| own_file.clone());
                let (library, usage) = (&self.library, &self.parameters.usage);
                let given = arguments.0.iter().map(|entry| (entry.key.as_str(), &entry.value));
                let parameters =
                    Parameters::bind(library, (model, file), usage, diagnostics, given, Some(names));
                Ok(ResolvedComponent::Model(Rc::new(Instance::new(parameters, types.collect()))))
            }
        }
    }

    /// Evaluates the arguments of the element `index` of an array.
    pub fn resolve_element(
        &self,
        component: usize,
        index: usize,
        diagnostics: &Diagnostics,
    ) -> ParseResult<ResolvedComponent> {
        let names = IndexedScope::new(&self.parameters, Some(index));
        self.resolve_component(&self.definition().components[component], &names, diagnostics)
    }
}
