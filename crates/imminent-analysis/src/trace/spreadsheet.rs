//! Escapes text so that a spreadsheet does not interpret it as a formula, number or date.

use crate::trace::value::{Value, needs_json_escape, push_json_string, push_with_prefixes};

/// Prefixes `cell` with `'` if a spreadsheet would evaluate it as a formula. Numbers, such as `-1`, are unchanged.
pub fn escape_formula(cell: String) -> String {
    if is_formula(cell.bytes().next(), cell.as_bytes()) { format!("'{cell}") } else { cell }
}

/// Returns whether `cell` is a formula. `first_byte` is its first byte that the spreadsheet does not strip.
pub(crate) fn is_formula(first_byte: Option<u8>, cell: &[u8]) -> bool {
    matches!(first_byte, Some(b'=' | b'+' | b'-' | b'@' | b'\t' | b'\r'))
        && !str::from_utf8(cell).is_ok_and(|text| text.parse::<f64>().is_ok())
}

/// Appends `name` unquoted if a spreadsheet would not convert it, and otherwise as a JSON string.
#[inline]
pub(crate) fn push_name(out: &mut Vec<u8>, name: &str) {
    if is_safe_unquoted(name.as_bytes()) {
        out.extend_from_slice(name.as_bytes());
    } else {
        push_text(out, name);
    }
}

/// Appends text as a JSON string.
pub(crate) fn push_text(out: &mut Vec<u8>, text: &str) {
    if !needs_json_escape(text) {
        out.extend_from_slice(br#"""""#);
        out.extend_from_slice(text.as_bytes());
        return out.extend_from_slice(br#"""""#);
    }
    let mut json = Vec::with_capacity(text.len() + 2);
    push_json_string(&mut json, text);
    push_value(out, Value::Json(&json));
}

#[inline]
pub(crate) fn push_value(out: &mut Vec<u8>, value: Value<'_>) {
    match value {
        Value::Json(json) if json.iter().any(|byte| matches!(byte, b'"' | b',')) => {
            out.push(b'"');
            push_with_prefixes(out, json, b'"', |byte| byte == b'"');
            out.push(b'"');
        }
        _ => value.push_json(out),
    }
}

#[inline]
fn is_safe_unquoted(name: &[u8]) -> bool {
    const IS_SAFE_BYTE: [bool; 256] = {
        let (mut table, mut byte) = ([true; 256], 0_u8);
        while byte < 128 {
            table[byte as usize] =
                byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'[' | b']' | b'-');
            byte += 1;
        }
        table
    };
    let Some(first) = name.first() else { return true };
    (first.is_ascii_alphabetic() || *first == b'_')
        && name.iter().all(|&byte| IS_SAFE_BYTE[usize::from(byte)])
        && !(matches!(first, b't' | b'T') && name.eq_ignore_ascii_case(b"true"))
        && !(matches!(first, b'f' | b'F') && name.eq_ignore_ascii_case(b"false"))
        && !(name[name.len() - 1].is_ascii_digit() && is_date(name))
}

/// A spreadsheet reads `mar1` and `dec-2` as dates.
fn is_date(name: &[u8]) -> bool {
    const MONTHS: &str =
        "january february march april may june july august september october november december";
    let (word, rest) = name.split_at(name.iter().take_while(|byte| byte.is_ascii_alphabetic()).count());
    let is_prefix_of = |month: &str| {
        month.as_bytes().get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word))
    };
    word.len() >= 3 && !rest.iter().any(u8::is_ascii_alphabetic) && MONTHS.split(' ').any(is_prefix_of)
}
