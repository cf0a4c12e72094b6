//! Renders diagnostics with source snippets.

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use crate::diagnostics::{BuildError, Diagnostic};

/// Formats each diagnostic with its path, line and underlined text. If `color` is true, it uses ANSI escape codes.
pub fn render_diagnostics(error: &BuildError, color: bool) -> String {
    let renderer = if color { Renderer::styled() } else { Renderer::plain() };
    let render = |diagnostic| renderer.render(&[create_group(diagnostic)]);
    error.diagnostics.iter().map(render).collect::<Vec<_>>().join("\n\n")
}

fn create_group(diagnostic: &Diagnostic) -> Group<'_> {
    let snippet = diagnostic.span.as_ref().map(|span| {
        // Pass only the affected lines, since the file may be large.
        let text = &span.source.text;
        let (from, to) =
            (text.floor_char_boundary(span.range.start), text.ceil_char_boundary(span.range.end));
        let start = text[..from].rfind('\n').map_or(0, |newline| newline + 1);
        let end = text[to..].find('\n').map_or(text.len(), |newline| to + newline + 1);
        let label = diagnostic.component.as_ref().map(|path| format!("in `{path}`"));
        Snippet::source(&text[start..end])
            .line_start(span.line())
            .path(span.source.path.to_string_lossy())
            .annotation(AnnotationKind::Primary.span(from - start..to - start).label(label))
    });
    let help = diagnostic.help.iter().map(|help| Level::HELP.message(help));
    Level::ERROR.primary_title(&diagnostic.message).elements(snippet).elements(help)
}
