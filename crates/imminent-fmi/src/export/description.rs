//! Writes the `modelDescription.xml` of an exported model.

use std::fmt::{self, Write};

use super::manifest::{Manifest, Role, Variable};

/// Writes the description. `identifier` must be a C identifier.
pub fn write_description(manifest: &Manifest, name: &str, identifier: &str, out: &mut String) -> fmt::Result {
    let (name, token, version) = (escape_attribute(name), &manifest.token, env!("CARGO_PKG_VERSION"));
    let is_savable = manifest.is_savable;
    let stop_time = manifest.stop_time.map(|time| format!(r#" stopTime="{time:?}""#)).unwrap_or_default();
    write!(
        out,
        r#"<?xml version="1.0" encoding="UTF-8"?>
<fmiModelDescription fmiVersion="3.0" modelName="{name}" instantiationToken="{token}"
    generationTool="Imminent {version}" variableNamingConvention="flat">
  <CoSimulation modelIdentifier="{identifier}" canHandleVariableCommunicationStepSize="true"
      canGetAndSetFMUState="{is_savable}" canSerializeFMUState="{is_savable}"
      hasEventMode="true" mightReturnEarlyFromDoStep="true"/>
  <LogCategories>
    <Category name="logStatusError"/>
  </LogCategories>
  <DefaultExperiment startTime="0"{stop_time}/>
  <ModelVariables>
"#
    )?;
    for (reference, variable) in manifest.variables.iter().enumerate() {
        write_variable(reference, variable, out)?;
    }
    writeln!(out, "  </ModelVariables>\n  <ModelStructure>")?;
    let list_references = |causality| {
        let variables = manifest.variables.iter().enumerate();
        variables
            .filter(move |(_, it)| it.role.get_causality() == causality)
            .map(|(reference, _)| reference.to_string())
    };
    // An input reaches the model only in a step or an event, so no output depends on one directly.
    for reference in list_references("output") {
        writeln!(out, r#"    <Output valueReference="{reference}" dependencies=""/>"#)?;
    }
    let parameters = Vec::from_iter(list_references("parameter")).join(" ");
    for reference in list_references("output") {
        writeln!(out, r#"    <InitialUnknown valueReference="{reference}" dependencies="{parameters}"/>"#)?;
    }
    writeln!(out, "  </ModelStructure>\n</fmiModelDescription>")
}

fn write_variable(reference: usize, variable: &Variable, out: &mut String) -> fmt::Result {
    let Variable { name, role, source, start } = variable;
    let (variability, description) = match role {
        Role::Time => ("continuous", "The time".into()),
        Role::Seed => ("fixed", "The seed of all random streams".into()),
        Role::Parameter => ("fixed", format!("The parameter {source}")),
        Role::InputValue(_) => ("continuous", format!("Each new value is sent to {source}")),
        Role::InputCount(_) => ("discrete", format!("Each increment sends a job to {source}")),
        Role::OutputValue(_) => ("discrete", format!("The last number from {source}")),
        Role::OutputCount(_) => ("discrete", format!("The number of messages from {source}")),
        Role::Result => ("continuous", format!("The result {source} so far")),
    };
    let (type_name, causality) = (role.get_type_name(), role.get_causality());
    let [name, description] = [name, &description].map(|text| escape_attribute(text));
    write!(out, r#"    <{type_name} name="{name}" valueReference="{reference}" causality="{causality}""#)?;
    write!(out, r#" variability="{variability}" description="{description}""#)?;
    match (causality, type_name) {
        ("independent" | "output", _) => Ok(()),
        (_, "Float64") => {
            write!(out, r#" start="{}""#, format!("{:?}", f64::from_bits(*start)).to_uppercase())
        }
        _ => write!(out, r#" start="{start}""#),
    }?;
    writeln!(out, "/>")
}

fn escape_attribute(text: &str) -> String {
    let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('"', "&quot;");
    text.replace(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'), "\u{fffd}")
}
