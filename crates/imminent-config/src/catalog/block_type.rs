//! The metadata and the constructor of a block.

use std::rc::Rc;
use std::sync::Arc;

use imminent::dynamic::{AnyModel, Elements, Interface, MessageType, Port, UntypedCoupled};
use imminent::{Atomic, Message, Ports};

use super::prototype::{BlockFactory, Prototype};
use crate::arguments::{
    ArgumentContext, Arguments, BuildError, Diagnostic, Diagnostics, JobUsage, ParameterScope, ParseResult,
    Span, Table, Value,
};
use crate::values::Job;

type Constructor = dyn Fn(&Arguments<'_>) -> ParseResult<Rc<dyn Prototype>> + Send + Sync;
type TypeInference = fn(&Table, &dyn Fn(&str) -> bool) -> Option<&'static MessageType>;

/// A block's name, description, parameters, ports and constructor. See [`Catalog`](super::Catalog).
///
/// The ports come from the model's `#[derive(Ports)]`. Those that depend on arguments are port arrays.
#[derive(Clone)]
pub struct BlockType {
    name: &'static str,
    about: &'static str,
    parameters: Vec<Parameter>,
    results: Vec<(&'static str, &'static str)>,
    /// A generic block has one variant for each message type. Any other block has exactly one.
    variants: Vec<Variant>,
    type_inference: Option<TypeInference>,
    accepts_other_keys: bool,
    /// The message type of each port that is not declared under its own name.
    #[cfg_attr(not(feature = "model-file"), expect(dead_code, reason = "only model files read it"))]
    pub(crate) element_type: Option<&'static MessageType>,
    /// The attributes that it sets besides those that its arguments record, if they are known.
    attributes: Option<&'static [&'static str]>,
}

#[derive(Clone)]
struct Variant {
    message: Option<&'static MessageType>,
    ports: Interface,
    read: Arc<Constructor>,
}

/// One parameter of a block.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Parameter {
    /// The key in a model file.
    pub name: &'static str,
    /// The description for the manual.
    pub about: &'static str,
    /// Whether the argument is required.
    pub is_required: bool,
    /// The default, which is a formula or a keyword.
    pub default: Option<Value>,
    /// The valid keywords. It is empty if the parameter is not an enumeration.
    pub words: Vec<&'static str>,
}

/// Builder methods.
impl BlockType {
    /// Creates an atomic block type. An array whose arguments do not use `i` calls `read` once and clones the result.
    pub fn new<M: Atomic + Clone>(
        name: &'static str,
        read: impl Fn(&Arguments<'_>) -> ParseResult<M> + Send + Sync + 'static,
    ) -> BlockType {
        BlockType::with_ports::<M>(name, move |arguments| {
            let (source, element_count) = (read(arguments)?, arguments.element_count.get());
            Ok(Rc::new(BlockFactory { source, element_count, make: M::clone, interface: Interface::of }))
        })
    }

    /// Creates a coupled block type with the ports of `P`. `read` returns a closure that builds the model.
    pub fn coupled<P: Ports, M: Into<UntypedCoupled>, F: Fn() -> M + 'static>(
        name: &'static str,
        read: impl Fn(&Arguments<'_>) -> ParseResult<F> + Send + Sync + 'static,
    ) -> BlockType {
        BlockType::with_ports::<P>(name, move |arguments| {
            let interface = |build: &F| build().into().interface().clone();
            let (source, element_count) = (read(arguments)?, arguments.element_count.get());
            Ok(Rc::new(BlockFactory { source, element_count, make: |build: &F| build().into(), interface }))
        })
    }

    /// Creates a block type whose ports depend on its arguments. `read` returns them, with a closure that creates the
    /// model. The message types of `known_ports` take part in type inference, and any other port is checked later.
    pub fn dynamic<F: Fn() -> AnyModel + 'static>(
        name: &'static str,
        known_ports: &Interface,
        read: impl Fn(&Arguments<'_>) -> ParseResult<(Interface, F)> + Send + Sync + 'static,
    ) -> BlockType {
        let mut block = BlockType::with_ports::<()>(name, move |arguments| {
            let (make, interface) =
                (|(_, create): &(_, F)| create(), |(ports, _): &(Interface, F)| ports.clone());
            Ok(Rc::new(BlockFactory { source: read(arguments)?, element_count: 0, make, interface }))
        });
        // The loader takes an unknown name for an element of a port array.
        let others = [Port { name: "".into(), message_type: None, elements: Some(Elements::Numbered(0)) }];
        let [inputs, outputs] =
            [&known_ports.inputs, &known_ports.outputs].map(|list| [list.ports(), &others].concat());
        block.variants[0].ports = Interface::new(inputs, outputs);
        block
    }

    fn with_ports<P: Ports>(
        name: &'static str,
        read: impl Fn(&Arguments<'_>) -> ParseResult<Rc<dyn Prototype>> + Send + Sync + 'static,
    ) -> BlockType {
        let variants =
            vec![Variant { message: None, ports: Interface::declared::<P>(), read: Arc::new(read) }];
        BlockType {
            name,
            about: "",
            parameters: Vec::new(),
            results: Vec::new(),
            variants,
            type_inference: None,
            accepts_other_keys: false,
            element_type: None,
            attributes: None,
        }
    }

    /// Sets the description. Its first sentence is the summary.
    #[must_use]
    pub fn about(self, about: &'static str) -> BlockType {
        BlockType { about, ..self }
    }

    /// Declares a required parameter.
    #[must_use]
    pub fn required(mut self, name: &'static str, about: &'static str) -> BlockType {
        self.parameters.push(Parameter { name, about, is_required: true, default: None, words: Vec::new() });
        self
    }

    /// Declares an optional parameter that has no default.
    #[must_use]
    pub fn optional(mut self, name: &'static str, about: &'static str) -> BlockType {
        self.parameters.push(Parameter { name, about, is_required: false, default: None, words: Vec::new() });
        self
    }

    /// Declares a parameter with a default, which is a formula or a keyword.
    #[must_use]
    pub fn default(mut self, name: &'static str, default: &str, about: &'static str) -> BlockType {
        let default = Some(Value::with_label(&format!("the default of `{name}`"), default));
        self.parameters.push(Parameter { name, about, is_required: false, default, words: Vec::new() });
        self
    }

    /// Declares the valid keywords of the most recently declared parameter, for the JSON Schema. Pass the same
    /// `choices` to [`Argument::word`](crate::arguments::Argument::word).
    #[must_use]
    pub fn one_of<T>(mut self, choices: &[(&'static str, T)]) -> BlockType {
        if let Some(parameter) = self.parameters.last_mut() {
            parameter.words = choices.iter().map(|&(word, _)| word).collect();
        }
        self
    }

    /// Makes the block accept arguments that are not declared. [`Arguments::iter`] returns them too.
    #[must_use]
    pub fn with_other_keys(self) -> BlockType {
        BlockType { accepts_other_keys: true, ..self }
    }

    /// Declares that a port whose name comes from the arguments carries `T`. A block needs this only if its port arrays
    /// differ in type, so that a model file cannot infer that.
    #[must_use]
    pub fn with_element_type<T: Message>(self) -> BlockType {
        BlockType { element_type: Some(MessageType::of::<T>()), ..self }
    }

    /// Declares that the block sets no attribute of a job but `names`, and those that it records in the model's
    /// [`JobUsage`](crate::arguments::JobUsage). A name that ends in `.` is a prefix. Otherwise a block that emits jobs
    /// may set any attribute, so a model that has it cannot report a misspelled one when it is loaded.
    #[must_use]
    pub fn sets_attributes(self, names: &'static [&'static str]) -> BlockType {
        BlockType { attributes: Some(names), ..self }
    }

    /// Documents a result that the block reports.
    #[must_use]
    pub fn result(mut self, name: &'static str, about: &'static str) -> BlockType {
        self.results.push((name, about));
        self
    }

    /// Marks this as the variant of a generic block for messages of type `T`.
    #[must_use]
    pub fn for_message_type<T: Message>(mut self) -> BlockType {
        self.variants[0].message = Some(MessageType::of::<T>());
        self
    }

    /// Sets the function that infers a generic block's message type if no coupling determines it. The function receives
    /// the unconverted arguments, and a predicate for whether a name is in scope.
    #[must_use]
    pub fn with_type_inference(self, type_inference: TypeInference) -> BlockType {
        BlockType { type_inference: Some(type_inference), ..self }
    }

    /// Adds the variants of the same generic block for other message types.
    pub(super) fn merge(&mut self, other: BlockType) {
        self.variants.extend(other.variants);
    }
}

/// Accessors, validation and construction.
impl BlockType {
    /// Returns the name that a component's `type` refers to.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// Returns the description.
    pub fn description(&self) -> &'static str {
        self.about
    }

    /// Returns the parameters, in order of declaration.
    pub fn parameters(&self) -> &[Parameter] {
        &self.parameters
    }

    /// Returns the name and the description of each result.
    pub fn results(&self) -> &[(&'static str, &'static str)] {
        &self.results
    }

    /// Returns the ports, with empty port arrays. For a generic block they are those of the first variant.
    pub fn ports(&self) -> &Interface {
        &self.variants[0].ports
    }

    /// Returns whether the message type of the port `name` is inferred from the couplings.
    pub fn is_generic_port(&self, name: &str) -> bool {
        self.variants.iter().all(|Variant { message, ports, .. }| {
            let mut all = ports.inputs.ports().iter().chain(ports.outputs.ports());
            message.is_some() && all.any(|port| port.name == name && port.message_type == *message)
        })
    }

    /// Returns the message type that the arguments in `table` imply, if any.
    pub fn infer_message_type(
        &self,
        table: &Table,
        is_name: &dyn Fn(&str) -> bool,
    ) -> Option<&'static MessageType> {
        self.type_inference?(table, is_name)
    }

    /// Records a diagnostic for each unknown key in `table`, and for each missing required one at `span`.
    pub fn validate_keys(&self, table: &Table, span: &Span, diagnostics: &Diagnostics) {
        let names = || self.parameters.iter().map(|parameter| parameter.name);
        for entry in
            table.0.iter().filter(|entry| !self.accepts_other_keys && names().all(|name| name != entry.key))
        {
            let diagnostic =
                Diagnostic::new(&entry.span, format!("`{}` has no parameter `{}`", self.name, entry.key));
            diagnostics.add(diagnostic.suggest(&entry.key, names().chain(["count"])));
        }
        for parameter in self.parameters.iter().filter(|parameter| parameter.is_required) {
            if table.get(parameter.name).is_none() {
                diagnostics.add(self.create_missing_error(parameter.name, span));
            }
        }
    }

    /// Creates one component outside a model file, and returns it with its ports. `message` selects the variant of a
    /// generic block.
    ///
    /// # Errors
    /// Lists each unknown, missing or invalid argument in `table`. A missing one is reported at `span`.
    pub fn instantiate(
        &self,
        message: &MessageType,
        table: &Table,
        span: &Span,
    ) -> Result<(Interface, AnyModel), BuildError> {
        self.instantiate_in(&(), message, table, span)
    }

    /// Behaves as [`instantiate`](Self::instantiate) does, with the arguments evaluated in `names`.
    ///
    /// # Errors
    /// As for `instantiate`.
    pub fn instantiate_in(
        &self,
        names: &dyn ParameterScope,
        message: &MessageType,
        table: &Table,
        span: &Span,
    ) -> Result<(Interface, AnyModel), BuildError> {
        let diagnostics = Diagnostics::default();
        self.validate_keys(table, span, &diagnostics);
        let prototype =
            self.configure(message, table, span, ArgumentContext { names, diagnostics: &diagnostics });
        diagnostics.finish(prototype).map(|prototype| (prototype.interface(), prototype.create_model()))
    }

    /// Converts the arguments of the component at `span`. `message` selects the variant of a generic block.
    pub(crate) fn configure(
        &self,
        message: &MessageType,
        table: &Table,
        span: &Span,
        context: ArgumentContext<'_>,
    ) -> ParseResult<Rc<dyn Prototype>> {
        let arguments = Arguments { block: self, table, span, context, element_count: 0.into() };
        match self.variants.iter().find(|variant| variant.message.is_none_or(|own| own == message)) {
            Some(variant) => {
                context.names.get_job_usage().inspect(|usage| self.record_attributes(variant, usage));
                (variant.read)(&arguments)
            }
            None => {
                let diagnostic = Diagnostic::new(span, format!("`{}` cannot carry {message:?}", self.name))
                    .with_help("register the type with `Catalog::with_message`");
                Err(context.diagnostics.add(diagnostic))
            }
        }
    }

    fn record_attributes(&self, variant: &Variant, usage: &JobUsage) {
        let may_carry_jobs = |port: &Port| port.message_type.is_none_or(|it| it == MessageType::of::<Job>());
        match self.attributes {
            Some(names) => names.iter().for_each(|name| usage.record_assignment(name)),
            None if variant.ports.outputs.ports().iter().any(may_carry_jobs) => usage.record_unknown_source(),
            None => {}
        }
    }

    fn find_parameter(&self, name: &str) -> Option<&Parameter> {
        self.parameters.iter().find(|parameter| parameter.name == name)
    }

    pub(crate) fn get_default(&self, name: &str) -> Option<&Value> {
        self.find_parameter(name)?.default.as_ref()
    }

    pub(crate) fn create_missing_error(&self, name: &str, span: &Span) -> Diagnostic {
        let help = self.find_parameter(name).map(|parameter| format!("`{name}`: {}", parameter.about));
        Diagnostic { help, ..Diagnostic::new(span, format!("`{}` needs `{name}`", self.name)) }
    }
}
