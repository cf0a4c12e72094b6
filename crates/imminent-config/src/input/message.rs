//! Parses a message from text. Input tables and live input both use this parser.

use imminent_core::dynamic::{AnyMessage, MessageType, PortId, PortList};
use serde::Deserializer;

use super::JsonFloat;
use super::decimal_separator::DecimalSeparator;
use super::error::quote_cell;
use super::events::ParsedValue;
use super::rows::find_port;
use super::word_deserializer::WordDeserializer;

type MessageResult = Result<Box<dyn AnyMessage>, String>;

/// Parses `text` as a message for `port` of `inputs`, in the syntax of a table's `value` column.
///
/// # Errors
/// Returns a description if `text` is ambiguous or does not match the port's message type.
pub fn parse_message(inputs: &PortList, port: PortId, text: &str) -> Result<Box<dyn AnyMessage>, String> {
    let mut separator = DecimalSeparator::default();
    let value = parse_cell(inputs, port, text.trim(), &mut separator, 0)?;
    match (separator.find_ambiguity(text), value) {
        (Some((_, ambiguity)), _) => Err(ambiguity),
        (None, ParsedValue::Number(number)) => Ok(Box::new(number)),
        (None, ParsedValue::Other(message)) => Ok(message),
    }
}

/// Parses a port name and a message, separated by whitespace or a comma. With one input, the name is optional.
///
/// # Errors
/// Returns a description if the port is unknown or the message is invalid.
pub fn parse_input_line(inputs: &PortList, line: &str) -> Result<(PortId, Box<dyn AnyMessage>), String> {
    let line = line.trim();
    let (name, value) = line.split_once([' ', '\t', ',']).unwrap_or((line, ""));
    let mut ids = inputs.ids();
    let (port, value) = match (find_port(inputs, name), ids.next(), ids.next()) {
        (Err(_), Some(only), None) => (only, line),
        (port, ..) => (port?, value),
    };
    Ok((port, parse_message(inputs, port, value)?))
}

/// Parses a cell, which holds a number, JSON or one unquoted word. `offset` is the byte offset of its row.
#[inline]
pub(super) fn parse_cell(
    inputs: &PortList,
    port: PortId,
    cell: &str,
    separator: &mut DecimalSeparator,
    offset: usize,
) -> Result<ParsedValue, String> {
    let Some(message_type) = inputs.message_type(port) else {
        // A port that accepts any type cannot read the value, so only the trace shows it.
        let json = serde_json::from_str(cell).unwrap_or_else(|_| serde_json::Value::from(cell));
        return Ok(ParsedValue::Other(Box::new(json)));
    };
    let result = if message_type == MessageType::of::<f64>() {
        parse_number(&separator.normalize_number(cell, offset)).map(ParsedValue::Number)
    } else if message_type == MessageType::of::<String>() {
        Ok(ParsedValue::Other(Box::new(serde_json::from_str::<String>(cell).unwrap_or_else(|_| cell.into()))))
    } else if message_type == MessageType::of::<[f64; 2]>()
        && let Ok(pair) = serde_json::from_str::<[JsonFloat; 2]>(cell)
    {
        Ok(ParsedValue::Other(Box::new(pair.map(|element| element.0))))
    } else {
        let cell = separator.normalize_number(cell, offset);
        let as_word = || parse_words(message_type, Some(&*cell).filter(|word| !word.is_empty()).as_slice());
        let is_structured = cell.starts_with(['{', '[', '"']);
        // A column of floats writes an integer as `3.0`.
        parse_json(message_type, &cell)
            .or_else(|reason| parse_json(message_type, cell.trim_suffix(".0")).map_err(|_| reason))
            .or_else(|reason| if is_structured { Err(reason) } else { as_word() })
            .map(ParsedValue::Other)
    };
    result.map_err(|reason| describe_mismatch(&inputs.label(port), message_type, cell, &reason))
}

pub(super) fn describe_mismatch(label: &str, message_type: &MessageType, cell: &str, reason: &str) -> String {
    let expected =
        if message_type == MessageType::of::<f64>() { "numbers".into() } else { message_type.name() };
    if cell.is_empty() {
        return format!("the value is missing; `{label}` takes {expected}");
    }
    let colon = if reason.is_empty() { "" } else { ": " };
    format!("`{label}` takes {expected}, not {}{colon}{reason}", quote_cell(cell))
}

/// Rejects NaN, because data frames write it for a missing value.
fn parse_number(cell: &str) -> Result<f64, String> {
    match cell.parse::<f64>() {
        Ok(number) if number.is_infinite() && cell.contains(|c: char| c.is_ascii_digit()) => {
            Err("it is too large".into())
        }
        Ok(number) if !number.is_nan() => Ok(number),
        Err(_) if cell.replace([',', '.', ' ', '\'', '\u{a0}', '\u{202f}'], "").parse::<i128>().is_ok() => {
            Err("write one number, without thousands separators".into())
        }
        _ => Err(String::new()),
    }
}

/// Deserializes a message from JSON text, from words, or from a value of a model file.
pub(crate) fn deserialize_message<'de>(
    of_type: &MessageType,
    source: impl Deserializer<'de>,
) -> MessageResult {
    of_type.deserialize(source).map_err(|error| error.to_string())
}

fn parse_json(message_type: &MessageType, cell: &str) -> MessageResult {
    let mut json = serde_json::Deserializer::from_str(cell);
    // A position in the cell would be mistaken for one in the file.
    let strip_position = |error: String| error.split(" at line ").next().unwrap_or_default().to_owned();
    let message = deserialize_message(message_type, &mut json).map_err(strip_position)?;
    json.end().map(|()| message).map_err(|error| strip_position(error.to_string()))
}

pub(super) fn parse_words(message_type: &MessageType, words: &[&str]) -> MessageResult {
    let mut fields = WordDeserializer::new(words);
    let message = deserialize_message(message_type, &mut fields)?;
    fields.check_end().map(|()| message)
}
