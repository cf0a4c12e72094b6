//! Reads `modelDescription.xml`. Elements and attributes that the block does not need are ignored.

use std::collections::{BTreeSet, HashMap};
use std::str::FromStr;

use roxmltree::{Document, Node};

use super::{
    Capabilities, Causality, Dimension, Experiment, ModelDescription, NumberType, ValueType, Variable,
    Version,
};

type Result<T> = std::result::Result<T, String>;

/// # Errors
/// Fails if `xml` is malformed, is for another version of FMI, or has a missing or invalid attribute.
pub fn parse_description(xml: &str) -> Result<ModelDescription> {
    let document = Document::parse(xml).map_err(|error| error.to_string())?;
    let root = document.root_element();
    if !root.has_tag_name("fmiModelDescription") {
        return Err(format!("its root element is `{}`, not `fmiModelDescription`", root.tag_name().name()));
    }
    let (version, token_attribute) = match require_attribute::<String>(root, "fmiVersion")? {
        text if text.starts_with("2.") => (Version::Fmi2, "guid"),
        text if text.starts_with("3.") => (Version::Fmi3, "instantiationToken"),
        text => return Err(format!("it is for FMI {text}, and only FMI 2.0 and 3.0 are supported")),
    };
    let parse_interface = |name| find_child(root, name).map(parse_capabilities).transpose();
    let experiment = find_child(root, "DefaultExperiment");
    let parse_setting = |name| experiment.map_or(Ok(None), |node| parse_attribute::<f64>(node, name));
    let variables = list_items(root, "ModelVariables").map(|node| parse_variable(node, version));
    let variables: Vec<_> = variables.collect::<Result<_>>()?;
    Ok(ModelDescription {
        version,
        token: root.attribute(token_attribute).ok_or(format!("it has no `{token_attribute}`"))?.into(),
        interfaces: [parse_interface("CoSimulation")?, parse_interface("ModelExchange")?],
        log_categories: (list_items(root, "LogCategories"))
            .filter_map(|node| Some(node.attribute("name")?.into()))
            .collect(),
        experiment: Experiment {
            start_time: parse_setting("startTime")?,
            stop_time: parse_setting("stopTime")?,
            step_size: parse_setting("stepSize")?,
            tolerance: parse_setting("tolerance")?,
        },
        derivatives: parse_derivatives(root, version, &variables),
        variables,
        indicator_count: parse_attribute(root, "numberOfEventIndicators")?.unwrap_or(0),
    })
}

/// The dependencies only make the Jacobian sparse, so incomplete ones count as absent.
fn parse_derivatives(root: Node, version: Version, variables: &[Variable]) -> Vec<Option<Vec<usize>>> {
    let (nodes, key_attribute): (Vec<_>, _) = match (version, find_child(root, "ModelStructure")) {
        (_, None) => return Vec::new(),
        (Version::Fmi2, Some(structure)) => (list_items(structure, "Derivatives").collect(), "index"),
        (Version::Fmi3, Some(structure)) => {
            let nodes = structure.children().filter(|node| node.has_tag_name("ContinuousStateDerivative"));
            (nodes.collect(), "valueReference")
        }
    };
    let get_key =
        |index, variable: &Variable| if version == Version::Fmi2 { index } else { variable.reference };
    let variables: HashMap<u32, _> =
        variables.iter().zip(1..).map(|(it, index)| (get_key(index, it), it)).collect();
    let find_state =
        |node: &Node| variables.get(&parse_attribute(*node, key_attribute).ok()??)?.derivative_of;
    let positions: Option<HashMap<_, _>> =
        nodes.iter().zip(0..).map(|(node, position)| Some((find_state(node)?, position))).collect();
    let parse_dependencies = |node: &Node| {
        let (positions, keys) = (positions.as_ref()?, node.attribute("dependencies")?.split_whitespace());
        let keys: BTreeSet<u32> = keys.map(|key| key.parse().ok()).collect::<Option<_>>()?;
        Some(keys.iter().filter_map(|key| positions.get(key).copied()).collect())
    };
    nodes.iter().map(parse_dependencies).collect()
}

fn parse_capabilities(node: Node) -> Result<Capabilities> {
    let identifier: String = require_attribute(node, "modelIdentifier")?;
    if identifier.is_empty() || identifier.contains(['/', '\\', ':']) {
        return Err(describe_error(node, format!("has the invalid `modelIdentifier` `{identifier}`")));
    }
    let is_true = |name| matches!(node.attribute(name).map(str::trim), Some("true" | "1"));
    Ok(Capabilities {
        identifier,
        is_once_per_process: is_true("canBeInstantiatedOnlyOncePerProcess"),
        can_serialize_state: is_true("canGetAndSetFMUstate") && is_true("canSerializeFMUstate")
            || is_true("canGetAndSetFMUState") && is_true("canSerializeFMUState"),
        has_variable_step: is_true("canHandleVariableCommunicationStepSize"),
        fixed_internal_step: parse_attribute(node, "fixedInternalStepSize")?,
    })
}

fn parse_variable(node: Node, version: Version) -> Result<Variable> {
    let (type_node, value_type) = match version {
        Version::Fmi2 => node.children().find_map(|child| Some((child, parse_type(child, version)?))),
        Version::Fmi3 => parse_type(node, version).map(|value_type| (node, value_type)),
    }
    .ok_or_else(|| describe_error(node, "has no known type".into()))?;
    let is_float = matches!(value_type, ValueType::Number(NumberType::Float32 | NumberType::Float64));
    let variability = node.attribute("variability").unwrap_or("continuous");
    let causality = match node.attribute("causality") {
        Some("input") => Causality::Input,
        Some("output") => Causality::Output,
        Some("structuralParameter") => Causality::StructuralParameter,
        _ => Causality::Other,
    };
    let has_start = type_node.has_attribute("start") || find_child(node, "Start").is_some();
    let filter_children = |name| node.children().filter(move |child| child.has_tag_name(name));
    let parse_dimension = |node| match parse_attribute(node, "start")? {
        Some(size) => Ok(Dimension::Fixed(size)),
        None => require_attribute(node, "valueReference").map(Dimension::Variable),
    };
    Ok(Variable {
        name: require_attribute(node, "name")?,
        aliases: filter_children("Alias")
            .map(|alias| require_attribute(alias, "name"))
            .collect::<Result<_>>()?,
        reference: require_attribute(node, "valueReference")?,
        value_type,
        causality,
        is_continuous: is_float && variability == "continuous",
        is_settable: has_start && variability != "constant" || causality == Causality::Input,
        is_clocked: node.attribute("clocks").is_some_and(|clocks| !clocks.trim().is_empty()),
        start_size: type_node.attribute("start").and_then(|start| start.trim().parse().ok()),
        derivative_of: parse_attribute(type_node, "derivative")?,
        dimensions: (filter_children("Dimension").filter(|_| version == Version::Fmi3))
            .map(parse_dimension)
            .collect::<Result<_>>()?,
    })
}

fn parse_type(node: Node, version: Version) -> Option<ValueType> {
    Some(match (version, node.tag_name().name()) {
        (_, "String") => ValueType::String,
        (Version::Fmi2, "Real") => ValueType::Number(NumberType::Float64),
        (Version::Fmi2, "Integer" | "Enumeration") => ValueType::Number(NumberType::Int32),
        (Version::Fmi2, "Boolean") => ValueType::Number(NumberType::Boolean),
        (Version::Fmi2, _) => return None,
        (Version::Fmi3, "Enumeration") => ValueType::Number(NumberType::Int64),
        (Version::Fmi3, "Binary") => ValueType::Binary,
        (Version::Fmi3, "Clock") => ValueType::Clock,
        (Version::Fmi3, name) => ValueType::Number(NumberType::NAMES.iter().find(|it| it.0 == name)?.1),
    })
}

fn find_child<'a, 'input>(node: Node<'a, 'input>, name: &str) -> Option<Node<'a, 'input>> {
    node.children().find(|child| child.has_tag_name(name))
}

/// Returns the elements inside the child `name` of `node`.
fn list_items<'a, 'input>(node: Node<'a, 'input>, name: &str) -> impl Iterator<Item = Node<'a, 'input>> {
    find_child(node, name).into_iter().flat_map(|list| list.children()).filter(Node::is_element)
}

fn parse_attribute<T: FromStr>(node: Node, name: &str) -> Result<Option<T>> {
    let parse = |text: &str| {
        text.trim().parse().map_err(|_| describe_error(node, format!("has the invalid `{name}` `{text}`")))
    };
    node.attribute(name).map(parse).transpose()
}

fn require_attribute<T: FromStr>(node: Node, name: &str) -> Result<T> {
    parse_attribute(node, name)?.ok_or_else(|| describe_error(node, format!("has no `{name}`")))
}

fn describe_error(node: Node, problem: String) -> String {
    let line = node.document().text_pos_at(node.range().start).row;
    format!("`{}` at line {line} {problem}", node.tag_name().name())
}
