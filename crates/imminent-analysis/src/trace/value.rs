//! Formats messages, times and text for trace files.

use std::any::{Any, TypeId};

use imminent_config::input::JsonFloat;
use imminent_config::values::Job;
use imminent_core::Time;
use imminent_core::dynamic::{AnyMessage, MessageType};

/// A serialized message. Floats are a separate variant since they are frequent, and JSON has no non-finite numbers.
#[derive(Clone, Copy)]
pub(crate) enum Value<'a> {
    Float(f64),
    Json(&'a [u8]),
}

/// Serializes messages, and keeps the latest result, since a step has a row for each receiver of a message.
#[derive(Default)]
pub(crate) struct MessageSerializer {
    json: Vec<u8>,
    /// The address and the type of the message in `json`, if it is of the current step.
    source: Option<(usize, TypeId)>,
    /// The number of messages that `json` has held.
    count: u64,
}

impl MessageSerializer {
    /// Must be called before each step, whose messages reuse the addresses of earlier ones.
    pub fn begin_step(&mut self) {
        self.source = None;
    }

    /// Serializes `message`. If JSON cannot represent it, as for a map with tuple keys, its `Debug` text is used.
    /// The number is the same in two calls only if their JSON is.
    #[inline]
    pub fn serialize(&mut self, message: &dyn AnyMessage) -> (Value<'_>, u64) {
        if let Some(number) = message.downcast_ref::<f64>().copied().or_else(|| message.non_finite()) {
            return (Value::Float(number), 0);
        }
        let source = Some((std::ptr::from_ref(message).addr(), (message as &dyn Any).type_id()));
        if std::mem::replace(&mut self.source, source) != source {
            self.count += 1;
            serialize_to_json(message, &mut self.json);
        }
        (Value::Json(&self.json), self.count)
    }
}

fn serialize_to_json(message: &dyn AnyMessage, json: &mut Vec<u8>) {
    json.clear();
    let result = if let Some(job) = message.downcast_ref::<Job>() {
        // With a static type, the serializer makes no virtual calls.
        serde_json::to_writer(&mut *json, job)
    } else if let Some(pair) = message.downcast_ref::<[f64; 2]>() {
        serde_json::to_writer(&mut *json, &pair.map(JsonFloat))
    } else {
        serde_json::to_writer(&mut *json, message)
    };
    if result.is_err() {
        json.clear();
        push_json_string(json, &format!("{message:?}"));
    }
}

impl<'a> Value<'a> {
    /// Returns the nearest `f64`, or `None` if the value is not a number.
    #[inline]
    pub fn as_f64(self) -> Option<f64> {
        match self {
            Value::Float(number) => Some(number),
            Value::Json(json) if self.is_number() => str::from_utf8(json).ok()?.parse().ok(),
            Value::Json(_) => None,
        }
    }

    /// Returns the JSON of a value that its `number`, from [`as_f64`](Self::as_f64), does not represent exactly.
    #[inline]
    pub fn get_inexact_json(self, number: Option<f64>) -> Option<&'a [u8]> {
        const MAX_EXACT_INTEGER: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
        match self {
            Value::Json(json) if number.is_none_or(|number| number.abs() >= MAX_EXACT_INTEGER) => Some(json),
            _ => None,
        }
    }

    /// Whether the value is a float or a JSON number.
    #[inline]
    pub fn is_number(self) -> bool {
        matches!(self, Value::Float(_) | Value::Json([b'-' | b'0'..=b'9', ..]))
    }

    /// Appends the shortest exact decimal of a number, or else compact JSON. A float keeps its `.0`.
    #[inline]
    pub fn push_json(self, out: &mut Vec<u8>) {
        match self {
            Value::Float(number) => out.extend_from_slice(zmij::Buffer::new().format(number).as_bytes()),
            Value::Json(json) => out.extend_from_slice(json),
        }
    }

    /// Like [`push_json`](Self::push_json), and appends `.0` to an integer, so that readers infer a float column.
    #[inline]
    pub fn push_as_float(self, out: &mut Vec<u8>) {
        self.push_json(out);
        if matches!(self, Value::Json(json) if json.iter().all(|byte| matches!(byte, b'-' | b'0'..=b'9'))) {
            out.extend_from_slice(b".0");
        }
    }

    /// Like [`push_json`](Self::push_json), without the `.0` of a whole float.
    #[inline]
    pub fn push_compact(self, out: &mut Vec<u8>) {
        self.push_json(out);
        out.truncate(out.trim_suffix(b".0").len());
    }
}

/// Whether every message of this type is a primitive integer.
pub(crate) fn is_integer_type(message_type: &MessageType) -> bool {
    macro_rules! types {
        ($($integer:ty),*) => { [$(MessageType::of::<$integer>()),*] };
    }
    types!(u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize).contains(&message_type)
}

/// Whether every message of this type is a primitive integer or float.
pub(crate) fn is_numeric_type(message_type: &MessageType) -> bool {
    is_integer_type(message_type)
        || [MessageType::of::<f64>(), MessageType::of::<f32>()].contains(&message_type)
}

pub(crate) fn push_json_string(out: &mut Vec<u8>, text: &str) {
    if needs_json_escape(text) {
        return serde_json::to_writer(out, text).expect("writing a string to a `Vec` cannot fail");
    }
    out.push(b'"');
    out.extend_from_slice(text.as_bytes());
    out.push(b'"');
}

pub(crate) fn needs_json_escape(text: &str) -> bool {
    contains_byte(text.as_bytes(), |byte| (byte < b' ') | (byte == b'"') | (byte == b'\\'))
}

/// Returns whether any byte matches. It tests whole blocks, which compiles to vector instructions.
#[inline(always)]
pub(crate) fn contains_byte(bytes: &[u8], is_match: impl Fn(u8) -> bool) -> bool {
    let test_block =
        |block: &[u8; 16]| block.iter().fold(0, |found, &byte| found | u8::from(is_match(byte))) != 0;
    match bytes.last_chunk() {
        Some(last) => bytes.as_chunks().0.iter().any(test_block) || test_block(last),
        None => bytes.iter().any(|&byte| is_match(byte)),
    }
}

/// Appends `bytes`, with `prefix` before each one that matches.
#[inline(always)]
pub(crate) fn push_with_prefixes(out: &mut Vec<u8>, bytes: &[u8], prefix: u8, is_match: impl Fn(u8) -> bool) {
    for chunk in bytes.chunks(128) {
        // An index of one byte needs no bounds check.
        let (mut escaped, mut last) = ([prefix; 256], u8::MAX);
        for &byte in chunk {
            last = last.wrapping_add(1 + u8::from(is_match(byte)));
            escaped[usize::from(last)] = byte;
        }
        out.extend_from_slice(&escaped[..=usize::from(last)]);
    }
}

#[inline]
pub(crate) fn push_integer(out: &mut Vec<u8>, count: u64) {
    out.extend_from_slice(count.format_into(&mut core::fmt::NumBuffer::new()).as_bytes());
}

/// Appends what `Display` gives for a time.
pub(crate) fn push_time(out: &mut Vec<u8>, time: Time) {
    time.push_decimal(
        #[inline(always)]
        |piece| out.extend_from_slice(piece.as_bytes()),
    );
}

/// Like [`push_time`], and appends `.0` to a whole time, so that readers infer a float column.
#[inline]
pub(crate) fn push_time_as_float(out: &mut Vec<u8>, time: Time) {
    push_time(out, time);
    if time.is_finite() && time.ticks().is_multiple_of(Time::TICKS_PER_UNIT) {
        out.extend_from_slice(b".0");
    }
}

/// Appends text with its line breaks and other control characters escaped.
pub(crate) fn push_escaped_line(out: &mut Vec<u8>, text: &str) {
    if !contains_byte(text.as_bytes(), |byte| !matches!(byte, b' '..=b'~')) {
        return out.extend_from_slice(text.as_bytes());
    }
    for piece in text.split_inclusive(char::is_control) {
        let printable = piece.strip_suffix(char::is_control).unwrap_or(piece);
        out.extend_from_slice(printable.as_bytes());
        out.extend(piece[printable.len()..].escape_default().map(|character| character as u8));
    }
}
