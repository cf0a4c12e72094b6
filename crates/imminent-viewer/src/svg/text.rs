//! Text measurement, truncation and number formatting.

use std::collections::BTreeSet;

use unicode_width::UnicodeWidthStr;

/// Estimates the width of `text` in pixels at font size `size`. It overestimates, since the font is unknown.
pub fn estimate_width(text: &str, size: i32) -> i32 {
    let wide_count = text.chars().filter(|it| it.is_uppercase() || "mw@%".contains(*it)).count();
    (text.width() * 60 + wide_count * 25) as i32 * size / 100
}

/// Truncates `text` to `max_length` characters. If it is truncated, the last character is an ellipsis.
pub fn truncate_text(text: &str, max_length: usize) -> String {
    match text.chars().nth(max_length) {
        Some(_) => text.chars().take(max_length.saturating_sub(1)).chain(['…']).collect(),
        None => text.into(),
    }
}

/// Shortens each of `labels` to about `max_length` characters, so that those that differ still do.
pub fn shorten_labels(labels: &[String], max_length: usize) -> Vec<String> {
    let count_distinct = |labels: &[String]| BTreeSet::from_iter(labels).len();
    let keep_ends = |label: &String| match label.chars().count().checked_sub(max_length) {
        Some(1..) => {
            let tail_start = label.char_indices().nth_back(max_length / 2).map_or(0, |(offset, _)| offset);
            truncate_text(label, max_length.div_ceil(2) - 1) + &label[tail_start..]
        }
        _ => label.clone(),
    };
    let prefix_length = labels.first().map_or(0, |first| {
        let count_shared =
            |label: &String| label.chars().zip(first.chars()).take_while(|(a, b)| a == b).count();
        labels.iter().map(count_shared).min().unwrap_or(0)
    });
    let drop_prefix = |label: &String| {
        truncate_text(
            &String::from_iter(['…'].into_iter().chain(label.chars().skip(prefix_length))),
            max_length,
        )
    };
    let strategies: [&dyn Fn(&String) -> String; 3] =
        [&|label| truncate_text(label, max_length), &keep_ends, &drop_prefix];
    let mut candidates = strategies.into_iter().map(|shorten| Vec::from_iter(labels.iter().map(shorten)));
    candidates.find(|shortened| count_distinct(shortened) == count_distinct(labels)).unwrap_or_else(|| {
        labels.iter().zip(1..).map(|(label, number)| format!("{} ({number})", keep_ends(label))).collect()
    })
}

/// Formats `number` with six significant digits and no trailing zeros.
pub fn format_number(number: f64) -> String {
    let nearest = format!("{number:.5e}").parse().unwrap_or(number);
    match nearest.abs() {
        1e6..1e15 => format!("{number:.0}"),
        0.0 | 1e-5..1e6 => nearest.to_string(),
        _ => format!("{nearest:e}"),
    }
}
