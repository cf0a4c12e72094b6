//! Formats the state of a component for display.

use imminent_cells::SpaceView;
use imminent_core::observe::Component;

use crate::chart::describe_cell;
use crate::svg::truncate_text;

const MAX_STATE_LENGTH: usize = 20_000;

/// Returns the state of `component`, with one line for each field or process.
pub(crate) fn format_state(component: Component<'_>) -> String {
    if let Some(space) = SpaceView::of(component) {
        return describe_cell(&space, component);
    }
    let (text, type_name) = (component.describe(), component.type_name());
    let struct_name = type_name.split('<').next().unwrap_or_default();
    let lines = match text.strip_prefix(struct_name).map(|rest| (rest, rest.strip_circumfix(" { ", " }"))) {
        Some(("", _)) => Vec::new(),
        Some((_, Some(fields))) => split_top_level(fields.trim_suffix(", .."), ", "),
        _ if is_process_model(component) => text.split("; ").collect(),
        _ => vec![&*text],
    };
    truncate_text(&lines.join("\n"), MAX_STATE_LENGTH)
}

/// Returns whether `component` hosts processes, and describes them separated by semicolons.
pub(crate) fn is_process_model(component: Component<'_>) -> bool {
    // The second is the host of Python's processes.
    matches!(component.type_name().split('<').next(), Some("ProcessModel" | "EnvironmentModel"))
}

/// Splits `text` at each `separator` that is outside brackets and quotes.
fn split_top_level<'a>(text: &'a str, separator: &str) -> Vec<&'a str> {
    let (mut pieces, mut start, mut depth) = (Vec::new(), 0, 0_usize);
    let (mut is_quoted, mut is_escaped) = (false, false);
    for (offset, character) in text.char_indices() {
        match character {
            _ if std::mem::take(&mut is_escaped) => {}
            '\\' => is_escaped = true,
            '"' => is_quoted = !is_quoted,
            _ if is_quoted => {}
            '(' | '[' | '{' => depth += 1,
            ')' | ']' | '}' => depth = depth.saturating_sub(1),
            _ if depth == 0 && text[offset..].starts_with(separator) => {
                pieces.push(&text[start..offset]);
                start = offset + separator.len();
            }
            _ => {}
        }
    }
    pieces.push(&text[start..]);
    pieces
}
