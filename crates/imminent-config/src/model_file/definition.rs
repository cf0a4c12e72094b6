//! Model definitions, whose parameters have no values yet.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use imminent_core::dynamic::{Elements, Interface, MessageType, PortList};
use imminent_formula::{Binding, List};

use crate::arguments::{BuildError, Diagnostic, ParseResult, Span, Table, Value};
use crate::catalog::BlockType;
use crate::factory::{Overrides, StudyNotes};
use crate::input::TimeBase;

/// The models of a file and of the files that it includes. The first is the top-level model.
pub struct Library {
    pub models: Vec<Definition>,
    /// The look-up table for each path and column. Each is read at its first use, and all builds share it.
    pub tables: Mutex<BTreeMap<TableKey, Result<List, BuildError>>>,
}

impl Library {
    /// Returns the `type` of the component at `path`. Array indices are ignored.
    pub fn find_type_name(&self, path: &str) -> Option<String> {
        let (mut model, mut type_name) = (Some(0), "");
        for name in path.split('.').filter_map(|segment| segment.split('[').next()) {
            let component = self.models[model?].components.iter().find(|component| component.name == name)?;
            (model, type_name) = match component.kind.as_ref().ok()? {
                ComponentKind::Block(block) => (None, block.name()),
                &ComponentKind::Model(index) => (Some(index), self.models[index].name.as_str()),
            };
        }
        Some(type_name.rsplit(['/', '\\']).next()?.into())
    }
}

pub type Positions = BTreeMap<String, usize>;

type TableKey = (PathBuf, Option<String>);

pub struct Definition {
    pub name: String,
    /// Whether it is the top-level model of a file, whose parameters the file's other models can use.
    pub is_file: bool,
    /// The index of the top-level model of its file.
    pub file: usize,
    pub until: Option<Value>,
    pub warm_up: Option<Value>,
    pub time_base: TimeBase,
    pub study: Study,
    /// The ports, without their message types.
    pub ports: Interface,
    pub parameters: Table,
    /// The index of each parameter.
    pub positions: Positions,
    /// The value of each default that is the same in every instance.
    pub constant_defaults: Vec<Option<Binding>>,
    /// The positions of the other parameters, in ascending order.
    pub computed_positions: Vec<usize>,
    pub components: Vec<Component>,
    pub couplings: Vec<Coupling>,
    pub signature: Signature,
}

/// The tables of a file that describe a study. Only those of the top-level file take effect.
#[derive(Default)]
pub struct Study {
    /// The name and the formula of each derived result.
    pub results: Vec<(String, Value)>,
    pub scenarios: Vec<(String, Overrides)>,
    pub notes: Arc<StudyNotes>,
}

pub struct Component {
    pub name: String,
    pub span: Span,
    pub kind: ParseResult<ComponentKind>,
    /// The span of the `type` value.
    pub type_span: Span,
    pub count: Option<Value>,
    pub arguments: Table,
    /// The type arguments: one for each variable of a model's signature, or one for a block.
    pub types: Vec<PortType>,
}

#[derive(Clone)]
pub enum ComponentKind {
    Block(Arc<BlockType>),
    /// An index into the library.
    Model(usize),
}

/// The message types of a model's ports. Type variables are resolved for each instance.
#[derive(Default)]
pub struct Signature {
    pub inputs: Vec<PortType>,
    pub outputs: Vec<PortType>,
    /// The default type of each variable.
    pub variables: Vec<Option<&'static MessageType>>,
}

#[derive(Clone, Copy)]
pub enum PortType {
    Anything,
    Fixed(&'static MessageType),
    Variable(usize),
}

pub struct Coupling {
    pub from: Endpoint,
    pub to: Endpoint,
    pub delay: Option<Value>,
}

/// An endpoint of a coupling: `port`, `component.port` or `component[index].port[element]`.
#[derive(Clone)]
pub struct Endpoint {
    pub text: String,
    pub span: Span,
    pub is_source: bool,
    /// `None` for the model itself.
    pub component: Option<usize>,
    pub index: Option<Value>,
    pub port: String,
    pub port_span: Span,
    pub element: Option<Value>,
}

pub const NUMBER: &MessageType = MessageType::of::<f64>();

impl Endpoint {
    pub fn is_input(&self) -> bool {
        self.is_source == self.component.is_none()
    }

    /// Returns the list in `ports` that must contain this endpoint: the inputs or the outputs.
    pub fn get_port_list<'a>(&self, ports: &'a Interface) -> &'a PortList {
        if self.is_input() { &ports.inputs } else { &ports.outputs }
    }

    /// Returns the diagnostic for an endpoint that is not in `ports`.
    pub fn create_missing_error(&self, ports: &Interface) -> Diagnostic {
        let Endpoint { text, port, .. } = self;
        let (expected, other, opposite) = if self.is_input() {
            ("input", "output", &ports.outputs)
        } else {
            ("output", "input", &ports.inputs)
        };
        let owner =
            text.rsplit_once(&format!(".{port}")).map_or("the model".into(), |(it, _)| format!("`{it}`"));
        if opposite.find(port).is_some() {
            let verb = if self.is_source { "start" } else { "end" };
            let message = format!("`{text}` is an {other} of {owner}, so a coupling cannot {verb} there");
            return Diagnostic::new(&self.span, message).with_help("a coupling is written `source = target`");
        }
        let own = self.get_port_list(ports).ports().iter().find(|own| own.name == *port);
        let error = |message: String| Diagnostic::new(&self.port_span, message);
        match (own.map(|own| &own.elements), list_port_names(self.get_port_list(ports))) {
            (Some(None), _) => error(format!("the {expected} `{port}` is not an array")),
            (Some(Some(Elements::Numbered(_))), _) => error(format!("`{port}` is an array of ports"))
                .with_help(format!("write `{port}[0]`, or `{port}[i]` for each")),
            (_, names) if names.is_empty() && self.component.is_none() => {
                let help = "a component's port is written `component.port`; the model's own are listed in";
                error(format!("{owner} has no {expected} `{port}`"))
                    .with_help(format!("{help} `{expected}s`"))
            }
            (_, names) => error(format!("{owner} has no {expected} `{port}`")).suggest(port, names),
        }
    }
}

fn list_port_names(side: &PortList) -> Vec<&str> {
    let names = side.ports().iter().flat_map(|port| match &port.elements {
        Some(Elements::Named(names)) => names.iter().map(String::as_str).collect(),
        _ => vec![&*port.name],
    });
    names.collect()
}
