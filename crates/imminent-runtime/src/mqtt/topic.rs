//! Encoding and validation of topic names.

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use crate::realtime::Error;

const RESERVED_CHARACTERS: &AsciiSet = &CONTROLS.add(b'+').add(b'#').add(b'/').add(b'$').add(b'%');

/// Percent-encodes `name` as one topic level. The encoding is injective and produces no wildcard.
pub(crate) fn encode_topic_level(name: &str) -> String {
    utf8_percent_encode(name, RESERVED_CHARACTERS).to_string()
}

/// Rejects anything but a single, literal topic.
pub(crate) fn validate_topic(topic: String) -> Result<String, Error> {
    let problem = match topic.len() {
        0 => "is empty",
        1025.. => "has more than 1,024 bytes",
        _ if topic.contains(['+', '#']) => "has a wildcard; name each topic",
        _ if topic.contains(char::is_control) => "has a control character",
        _ if topic.split('/').next() == Some("$share") => {
            "is a shared subscription, which would give this run only some of the messages; name the topic itself"
        }
        _ => return Ok(topic),
    };
    Err(Error::Setup(format!("the topic `{}` {problem}", sanitize_text(&topic))))
}

/// Truncates untrusted text and replaces its control characters, so that it is safe to print.
pub(crate) fn sanitize_text(text: &str) -> String {
    text.chars().take(500).map(|c| if c.is_control() { char::REPLACEMENT_CHARACTER } else { c }).collect()
}
