//! Generates the reference documentation of a catalog.

use std::fmt::{self, Write};

use imminent::dynamic::{Port, PortList};

use super::{BlockType, Catalog, Parameter};

/// The name and the message type description of each port.
pub type PortDescriptions = Vec<(String, String)>;

impl BlockType {
    /// Returns the first sentence of the description.
    pub fn summary(&self) -> &'static str {
        let about = self.description();
        about.split_once(". ").map_or(about, |(first, _)| first).trim_end_matches('.')
    }
}

impl Parameter {
    /// Returns the text of the default, or else "required" or "optional".
    pub fn describe_default(&self) -> &str {
        match &self.default {
            Some(default) => &default.span.source.text,
            None if self.is_required => "required",
            None => "optional",
        }
    }
}

impl Catalog {
    /// Returns the descriptions of the input ports and of the output ports of `block`.
    pub fn describe_ports(&self, block: &BlockType) -> [PortDescriptions; 2] {
        let describe = |port: &Port| {
            let message_type = match port.message_type {
                None => "anything".into(),
                Some(_) if block.is_generic_port(&port.name) => "any one type".into(),
                Some(message) => self.get_message_name(message),
            };
            (format!("{}{}", port.name, if port.elements.is_some() { "[…]" } else { "" }), message_type)
        };
        [&block.ports().inputs, &block.ports().outputs]
            .map(|side: &PortList| side.ports().iter().map(describe).collect())
    }

    /// Returns a Markdown section for each block.
    pub fn manual(&self) -> String {
        let mut text = String::new();
        for block in self.blocks() {
            self.write_section(block, &mut text).expect("writing to a `String` cannot fail");
        }
        text
    }

    fn write_section(&self, block: &BlockType, out: &mut String) -> fmt::Result {
        writeln!(out, "\n## `{}`\n\n{}\n", block.name(), block.description())?;
        for (title, ports) in ["Inputs", "Outputs"].into_iter().zip(self.describe_ports(block)) {
            let ports: Vec<_> = ports.iter().map(|(name, message)| format!("`{name}` ({message})")).collect();
            writeln!(out, "- {title}: {}", if ports.is_empty() { "none".into() } else { ports.join(", ") })?;
        }
        if !block.parameters().is_empty() {
            writeln!(out, "\n| Parameter | Default | Meaning |\n|---|---|---|")?;
        }
        for parameter in block.parameters() {
            let Parameter { name, about, .. } = parameter;
            let quote = if parameter.default.is_some() { "`" } else { "" };
            writeln!(out, "| `{name}` | {quote}{}{quote} | {about} |", parameter.describe_default())?;
        }
        if !block.results().is_empty() {
            writeln!(out, "\n| Result | Meaning |\n|---|---|")?;
        }
        block.results().iter().try_for_each(|(name, about)| writeln!(out, "| `{name}` | {about} |"))
    }
}
