//! Infers the message type of each port from the couplings.
//!
//! Each model is inferred once. An undetermined type becomes a type variable of the model's signature, so that one
//! instance can carry jobs and another numbers.

mod unifier;

use std::mem::take;

use imminent_core::dynamic::{Elements, Interface, Port};

use crate::arguments::{Diagnostic, Diagnostics, ParseResult, Table, ValueKind};
use crate::catalog::{BlockType, Catalog};
use crate::model_file::definition::{
    Component, ComponentKind, Coupling, Definition, Endpoint, NUMBER, PortType, Signature,
};
use unifier::TypeUnifier;

/// Infers the types in `models[model]`, whose submodels must have their signatures. It removes invalid couplings.
pub fn infer_types(models: &mut [Definition], model: usize, catalog: &Catalog, diagnostics: &Diagnostics) {
    let mut couplings = take(&mut models[model].couplings);
    let mut inference = Inference::new(models, model, diagnostics);
    couplings.retain(|coupling| inference.unify_coupling(coupling, catalog).is_ok());
    let (signature, types) = inference.finish();

    let definition = &mut models[model];
    (definition.signature, definition.couplings) = (signature, couplings);
    definition.components.iter_mut().zip(types).for_each(|(component, types)| component.types = types);
}

struct Inference<'a> {
    models: &'a [Definition],
    definition: &'a Definition,
    diagnostics: &'a Diagnostics,
    unifier: TypeUnifier,
    /// The class of each input of the model. An input that reaches no typed port has none, and accepts any type.
    inputs: Vec<Option<usize>>,
    outputs: Vec<usize>,
    /// The classes of each component's type variables.
    variables: Vec<Vec<usize>>,
}

impl<'a> Inference<'a> {
    fn new(models: &'a [Definition], model: usize, diagnostics: &'a Diagnostics) -> Self {
        let (definition, mut unifier) = (&models[model], TypeUnifier::default());
        let file = &models[definition.file];
        let is_name = |name: &str| {
            ["i", "pi", "inf"].contains(&name)
                || [definition, file].iter().any(|it| it.positions.contains_key(name))
        };
        let variables_of = |Component { kind, arguments, .. }: &Component| match kind {
            Ok(ComponentKind::Block(block)) => {
                vec![unifier.add(None, block.infer_message_type(arguments, &is_name))]
            }
            Ok(ComponentKind::Model(inner)) => {
                models[*inner].signature.variables.iter().map(|&default| unifier.add(None, default)).collect()
            }
            Err(_) => Vec::new(),
        };
        let variables = definition.components.iter().map(variables_of).collect();
        let outputs = definition.ports.outputs.ids().map(|_| unifier.add(None, None)).collect();
        let inputs = vec![None; definition.ports.inputs.ports().len()];
        Inference { models, definition, diagnostics, unifier, inputs, outputs, variables }
    }

    fn unify_coupling(&mut self, Coupling { from, to, .. }: &Coupling, catalog: &Catalog) -> ParseResult<()> {
        let target = self.get_class(to, false);
        let source = self.get_class(from, matches!(target, Ok(Some(_))));
        let (Some(source), Some(target)) = (source?, target?) else { return Ok(()) };
        self.unifier.unify(source, target).map_err(|types| {
            let [sent, taken] = types.map(|message| catalog.get_message_name(message));
            let message =
                format!("`{}` sends the type `{sent}`, but `{}` takes `{taken}`", from.text, to.text);
            self.diagnostics.add(Diagnostic::new(&to.span, message))
        })
    }

    /// Returns `None` if the port accepts any type. An input of the model gets a class once `needs_type` is true.
    fn get_class(&mut self, end: &Endpoint, needs_type: bool) -> ParseResult<Option<usize>> {
        let Some(component) = end.component else {
            let position = self.find_port_index(end, &self.definition.ports)?;
            return Ok(match (end.is_input(), needs_type) {
                (false, _) => Some(self.outputs[position]),
                (true, true) => {
                    Some(*self.inputs[position].get_or_insert_with(|| self.unifier.add(None, None)))
                }
                (true, false) => None,
            });
        };
        let Component { kind, arguments, .. } = &self.definition.components[component];
        let kind = kind.as_ref().map_err(|&reported| reported)?;
        let port_type = match kind {
            ComponentKind::Block(block) => self.get_block_port_type(end, block, arguments)?,
            ComponentKind::Model(inner) => {
                let Definition { ports, signature, .. } = &self.models[*inner];
                let side = if end.is_input() { &signature.inputs } else { &signature.outputs };
                side[self.find_port_index(end, ports)?]
            }
        };
        Ok(match port_type {
            PortType::Anything => None,
            PortType::Fixed(message) => Some(self.unifier.add(Some(message), None)),
            PortType::Variable(variable) => Some(self.variables[component][variable]),
        })
    }

    fn find_port_index(&self, end: &Endpoint, ports: &Interface) -> ParseResult<usize> {
        let port = end.get_port_list(ports).find(&end.port).filter(|_| end.element.is_none());
        port.map(|port| port.position()).ok_or_else(|| self.diagnostics.add(end.create_missing_error(ports)))
    }

    /// An undeclared name may be an element of a named port array, which is known only after the arguments are read.
    fn get_block_port_type(
        &self,
        end: &Endpoint,
        block: &BlockType,
        arguments: &Table,
    ) -> ParseResult<PortType> {
        if end.is_input()
            && let Some(interface) = resolve_formula_inputs(block, arguments)
        {
            return match interface
                .inputs
                .ports()
                .iter()
                .find(|port| port.name == end.port && port.name != "inputs")
            {
                Some(port) if block.is_generic_port(&port.name) => Ok(PortType::Variable(0)),
                Some(port) => Ok(port.message_type.map_or(PortType::Anything, PortType::Fixed)),
                None if interface.inputs.find(&end.port).is_some() => Ok(PortType::Fixed(NUMBER)),
                None => Err(self.diagnostics.add(end.create_missing_error(&interface))),
            };
        }
        let ports = end.get_port_list(block.ports()).ports();
        let mut arrays = ports.iter().filter(|port| port.elements.is_some());
        let port_type = |port: &Port| match port.message_type {
            None => PortType::Anything,
            Some(_) if block.is_generic_port(&port.name) => PortType::Variable(0),
            Some(message) => PortType::Fixed(message),
        };
        match (ports.iter().find(|port| port.name == end.port), arrays.next()) {
            (Some(port), _) => Ok(port_type(port)),
            (None, Some(first)) if arrays.all(|other| other.message_type == first.message_type) => {
                Ok(port_type(first))
            }
            (None, Some(_)) => Ok(block.element_type.map_or(PortType::Anything, PortType::Fixed)),
            (None, None) => Err(self.diagnostics.add(end.create_missing_error(block.ports()))),
        }
    }

    /// Returns the model's signature, and the type arguments of each component.
    fn finish(mut self) -> (Signature, Vec<Vec<PortType>>) {
        let (mut free_roots, mut variables) = (Vec::new(), Vec::new());
        let mut resolve = |member: usize, is_own_port: bool| {
            let (root, class) = self.unifier.find(member);
            match (class.fixed, free_roots.iter().position(|&other| other == root)) {
                (Some(message), _) => PortType::Fixed(message),
                (None, Some(variable)) => PortType::Variable(variable),
                (None, None) if is_own_port => {
                    free_roots.push(root);
                    variables.push(class.default_type);
                    PortType::Variable(free_roots.len() - 1)
                }
                (None, None) => PortType::Fixed(class.default_type.unwrap_or(NUMBER)),
            }
        };
        let resolve_input = |input: &Option<_>| input.map_or(PortType::Anything, |it| resolve(it, true));
        let inputs = self.inputs.iter().map(resolve_input).collect();
        let outputs = self.outputs.iter().map(|&output| resolve(output, true)).collect();
        let types = self.variables.iter().map(|all| all.iter().map(|&it| resolve(it, false)).collect());
        let types = types.collect();
        (Signature { inputs, outputs, variables }, types)
    }
}

/// If the last input of `block` is the array `inputs`, returns its ports with the keys of that argument as the elements.
fn resolve_formula_inputs(block: &BlockType, arguments: &Table) -> Option<Interface> {
    let Interface { inputs, outputs } = block.ports();
    let (array, others) = inputs.ports().split_last()?;
    let names = match arguments.get("inputs").map(|value| &value.kind) {
        _ if array.name != "inputs" || array.message_type != Some(NUMBER) || others.is_empty() => {
            return None;
        }
        Some(ValueKind::Table(table)) => table.0.iter().map(|entry| entry.key.to_string()).collect(),
        Some(_) => return None,
        None if block.parameters().iter().any(|parameter| parameter.name == "inputs") => Default::default(),
        None => return None,
    };
    let array = Port { elements: Some(Elements::Named(names)), ..array.clone() };
    Some(Interface::new([others, &[array]].concat(), outputs.ports().to_vec()))
}
