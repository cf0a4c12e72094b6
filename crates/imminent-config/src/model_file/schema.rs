//! Generates the JSON Schema of model files.

use serde_json::{Map, Value, json};

use super::load::study::NOTE_KEYS;
use crate::catalog::{BlockType, Catalog, Parameter};
use crate::input::{DateOrder, TimeUnit};

/// Returns a JSON Schema (draft 7) for model files that use `catalog`. It accepts every file that the loader accepts.
///
/// Editors take suggestions from `anyOf`, but give clear errors only for `if`. So a component refers to the blocks
/// twice: once to suggest them, and once to check the one that its `type` names.
pub fn build_schema(catalog: &Catalog) -> Value {
    let blocks = catalog.blocks();
    let mut definitions = json!({
        "component": build_component_schema(&blocks),
        "model": build_table_schema(build_model_keys()),
        "targets": build_targets_schema(),
    });
    for block in &blocks {
        definitions[format!("block.{}", block.name())] = build_block_schema(block, catalog);
    }

    let mut keys = build_model_keys();
    // JSON Schema has no type for a TOML date, so the invalid types are listed.
    let build_time_schema =
        |about: &str| json!({ "description": about, "not": { "type": ["array", "object"] } });
    keys["until"] = build_time_schema("The end time. Without it the run ends when nothing is scheduled");
    keys["warm_up"] = build_time_schema("When statistics start");
    keys["start"] = build_time_schema("The date-time or the number in input tables that is model time 0");
    keys["time_unit"] = json!({
        "description": "The duration of one unit of model time, for input tables with dates, clock times or units",
        "type": "string",
        "examples": TimeUnit::NAMES.map(|(name, _)| name),
    });
    keys["date_order"] = json!({
        "description": "The order of a date such as 03/04/2024 in input tables",
        "enum": DateOrder::NAMES.map(|(name, _)| name),
    });
    keys["results"] = json!({
        "description": "Formulas over other results and parameters, computed for each run",
        "type": "object",
        "additionalProperties": build_formula_schema("A formula such as `20 * servers + 3 * desk.wait`"),
    });
    keys["scenarios"] = json!({
        "description": "Named sets of parameters, for `run --scenario` and `sweep --scenarios`",
        "type": "object",
        "additionalProperties": { "type": "object" },
    });
    let notes = NOTE_KEYS.map(|key| (key, json!({ "type": "string" })));
    keys["study"] = build_table_schema(notes.into_iter().collect());
    keys["study"]["description"] = "The texts of `sweep --report`".into();
    keys["models"] = json!({
        "description": "Coupled models that a `type` in this file can name",
        "type": "object",
        "additionalProperties": build_reference("model"),
    });

    // A model in the file shadows a block, and a schema cannot look up the keys of `models`.
    let mut rules: Vec<_> = blocks.iter().map(|block| validate_unless_shadowed(block.name())).collect();
    let known = json!({ "if": { "pattern": "[./\\\\]" }, "else": { "enum": list_block_names(&blocks) } });
    rules.push(json!({
        "if": { "required": ["models"] },
        "else": apply_to_components(&json!({ "properties": { "type": known } })),
    }));
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "A model file of Imminent",
        "type": "object",
        "properties": keys,
        "additionalProperties": false,
        // This keeps `allOf` out of the way of Taplo's completion.
        "if": true,
        "then": { "allOf": rules },
        "definitions": definitions,
    })
}

fn build_model_keys() -> Value {
    json!({
        "inputs": build_ports_schema("The names of the model's own input ports"),
        "outputs": build_ports_schema("The names of the model's own output ports"),
        "parameters": {
            "description": "Named numbers, formulas, lists, or tables such as `{ file = \"routes.csv\" }`. Each can use those above it",
            "type": "object",
            "propertyNames": { "not": { "enum": ["i", "until", "warm_up"] } },
        },
        "components": {
            "description": "The model's components, by name",
            "type": "object",
            "additionalProperties": build_reference("component"),
        },
        "couplings": {
            "description": "For each source, such as `\"cpu.output\"`, one target or a list",
            "type": "object",
            // In `cpu.output = …` without quotes, the component's ports are a table.
            "additionalProperties": { "anyOf": [
                build_reference("targets"),
                { "type": "object", "additionalProperties": build_reference("targets") },
            ] },
        },
    })
}

/// This is inlined at each use, because Taplo's completion overflows its stack on a reference inside `allOf`.
fn build_ports_schema(about: &str) -> Value {
    let name = json!({ "type": "string", "pattern": "^[^.\\[\\]]+$" });
    json!({ "description": about, "type": "array", "uniqueItems": true, "items": name })
}

fn build_targets_schema() -> Value {
    json!({
        "type": ["string", "array", "object"],
        "items": build_reference("targets"),
        "properties": {
            "to": { "description": "One target or a list", "type": ["string", "array"] },
            "delay": build_formula_schema("The delay between sending and delivering a message"),
        },
        "required": ["to"],
        "additionalProperties": false,
    })
}

fn build_component_schema(blocks: &[&BlockType]) -> Value {
    let other = json!({ "properties": {
        "type": { "description": "A block, a model under `[models]`, or the path of a model file" },
        "count": build_count_schema(),
    } });
    let schemas: Vec<_> =
        blocks.iter().map(|block| build_block_reference(block.name())).chain([other]).collect();
    json!({ "type": "object", "required": ["type"], "properties": { "type": { "type": "string" } }, "anyOf": schemas })
}

fn validate_unless_shadowed(name: &str) -> Value {
    let is_named = json!({ "required": ["type"], "properties": { "type": { "const": name } } });
    let check = apply_to_components(&json!({ "if": is_named, "then": build_block_reference(name) }));
    let mut everywhere = check.clone();
    everywhere["properties"]["models"] = json!({ "additionalProperties": check });
    json!({ "if": { "required": ["models"], "properties": { "models": { "required": [name] } } }, "else": everywhere })
}

fn build_block_schema(block: &BlockType, catalog: &Catalog) -> Value {
    let mut about = block.description().to_owned();
    for (title, ports) in ["Inputs", "Outputs"].into_iter().zip(catalog.describe_ports(block)) {
        let ports: Vec<_> = ports.iter().map(|(name, message)| format!("`{name}` ({message})")).collect();
        if !ports.is_empty() {
            about += &format!("\n\n{title}: {}", ports.join(", "));
        }
    }
    let mut keys: Map<_, _> =
        block.parameters().iter().map(|it| (it.name.into(), build_parameter_schema(it))).collect();
    keys.insert("type".into(), json!({ "description": about, "const": block.name() }));
    keys.insert("count".into(), build_count_schema());
    let mut schema = build_table_schema(keys.into());
    schema["required"] = block.parameters().iter().filter(|it| it.is_required).map(|it| it.name).collect();
    schema
}

fn build_parameter_schema(parameter: &Parameter) -> Value {
    let mut schema = json!({ "description": parameter.about });
    if parameter.default.is_some() {
        let text = parameter.describe_default();
        let literal = text.parse::<Value>().ok().filter(|value| value.is_number() || value.is_boolean());
        schema["default"] = literal.unwrap_or_else(|| text.into());
    }
    if !parameter.words.is_empty() {
        schema["enum"] = json!(parameter.words);
    }
    schema
}

fn build_count_schema() -> Value {
    build_formula_schema("Makes an array of this many, whose arguments can use the index `i`")
}

fn apply_to_components(rule: &Value) -> Value {
    json!({ "properties": { "components": { "additionalProperties": rule } } })
}

fn build_table_schema(keys: Value) -> Value {
    json!({ "type": "object", "properties": keys, "additionalProperties": false })
}

fn build_formula_schema(about: &str) -> Value {
    json!({ "description": about, "type": ["number", "string", "boolean"] })
}

fn list_block_names(blocks: &[&BlockType]) -> Vec<&'static str> {
    blocks.iter().map(|block| block.name()).collect()
}

fn build_block_reference(block: &str) -> Value {
    build_reference(&format!("block.{block}"))
}

fn build_reference(definition: &str) -> Value {
    json!({ "$ref": format!("#/definitions/{definition}") })
}
