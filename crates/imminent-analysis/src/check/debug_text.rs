//! Compares states and messages by their `Debug` text, since they need not implement `PartialEq`.

use std::mem::take;

/// Returns whether two `Debug` texts are equal, ignoring the order of the items of each map and set.
pub(super) fn are_equivalent(first: &str, second: &str) -> bool {
    first == second || (first.len() == second.len() && normalize(first) == normalize(second))
}

/// Sorts the items between each pair of braces. Lists, tuples and string literals keep their order.
pub(super) fn normalize(text: &str) -> String {
    // For each open bracket: the text up to it, and the completed items inside it.
    let (mut open_groups, mut item) = (Vec::<(String, Vec<String>)>::new(), String::new());
    let mut rest = text;
    while !rest.is_empty() {
        let token;
        (token, rest) = rest.split_at(measure_token(rest));
        match (token, open_groups.last_mut()) {
            ("(" | "[" | "{", _) => open_groups.push((take(&mut item) + token, Vec::new())),
            (",", Some((_, items))) => items.push(take(&mut item)),
            (")" | "]" | "}", Some(_)) => item = close_group(open_groups.pop(), item) + token,
            _ => item.push_str(token),
        }
    }
    // `describe` may return any text, so brackets need not be balanced.
    open_groups.into_iter().rfold(item, |item, group| close_group(Some(group), item))
}

fn close_group(group: Option<(String, Vec<String>)>, last_item: String) -> String {
    let (prefix, items) = group.unwrap_or_default();
    let mut items = Vec::from_iter(items.iter().chain([&last_item]).map(|item| item.trim()));
    if prefix.ends_with('{') {
        items.sort_unstable();
    }
    prefix + &items.join(", ")
}

/// Returns the length of the string literal, character literal or other character at the start of `text`.
fn measure_token(text: &str) -> usize {
    match text.as_bytes() {
        [b'"', contents @ ..] => {
            let mut is_escaped = false;
            let is_end = |&byte: &u8| {
                let is_end = byte == b'"' && !is_escaped;
                is_escaped = byte == b'\\' && !is_escaped;
                is_end
            };
            contents.iter().position(is_end).map_or(1, |length| length + 2)
        }
        [b'\'', b'\\', _, b'\'', ..] => 4,
        [b'\'', _, b'\'', ..] => 3,
        _ => text.ceil_char_boundary(1),
    }
}

/// Truncates both texts to the region around their first difference.
pub fn excerpt_difference(first: &str, second: &str) -> [String; 2] {
    const WIDTH: usize = 120;
    let common_length = first.chars().zip(second.chars()).take_while(|(a, b)| a == b).count();
    let start = if common_length < WIDTH * 3 / 4 { 0 } else { common_length - WIDTH / 2 };
    [first, second].map(|text| {
        let ellipsis = |is_truncated| if is_truncated { "…" } else { "" };
        let excerpt: String = text.chars().skip(start).take(WIDTH).collect();
        format!("{}{excerpt}{}", ellipsis(start > 0), ellipsis(text.chars().nth(start + WIDTH).is_some()))
    })
}

#[cfg(test)]
mod tests {
    use super::are_equivalent;

    #[test]
    fn order_matters_only_outside_maps_and_sets() {
        for (first, second) in [
            ("{1, 2}", "{2, 1}"),
            ("S { a: [{1: (2, 3), 4: (5, 6)}] }", "S { a: [{4: (5, 6), 1: (2, 3)}] }"),
            ("{{1, 2}, {3}}", "{{3}, {2, 1}}"),
            (r#"{"a\", }", 'é', '"', '}', '\''}"#, r#"{'\'', '}', '"', 'é', "a\", }"}"#),
            ("{\n    1,\n    2,\n}", "{\n    2,\n    1,\n}"),
            (":-) [{1, 2}", ":-) [{2, 1}"),
        ] {
            assert!(are_equivalent(first, second), "{first} and {second}");
        }
        for (first, second) in [
            ("[1, 2]", "[2, 1]"),
            ("(1, 2)", "(2, 1)"),
            ("[[1], [2, 3]]", "[[1, 2], [3]]"),
            ("{1: 2, 3: 4}", "{1: 4, 3: 2}"),
            ("S { a: 1, b: 2 }", "S { a: 2, b: 1 }"),
            ("{[1, 2]}", "{[2, 1]}"),
            (r#""{a, b}""#, r#""{b, a}""#),
            ("a b", "b a"),
        ] {
            assert!(!are_equivalent(first, second), "{first} and {second}");
        }
    }
}
