//! The colors and fonts, which style sheets use as CSS variables. Their names appear in generated reports.

const SANS_SERIF: &str = "Inter, system-ui, 'Segoe UI', Helvetica, Arial, sans-serif";
const MONOSPACE: &str = "ui-monospace, 'SF Mono', Menlo, Consolas, 'DejaVu Sans Mono', monospace";

/// Each variable's name, and its values in the light and the dark color scheme.
const PALETTE: &[(&str, [&str; 2])] = &[
    ("sans", [SANS_SERIF, SANS_SERIF]),
    ("mono", [MONOSPACE, MONOSPACE]),
    ("ground", ["#f4f6f9", "#0d1117"]),
    ("panel", ["#ffffff", "#151b24"]),
    ("box", ["#ffffff", "#1d2532"]),
    ("line", ["#e2e6ed", "#273040"]),
    ("border", ["#bcc5d3", "#3d495e"]),
    ("wire", ["#8c98ab", "#66758e"]),
    ("ink", ["#182130", "#e6ebf3"]),
    ("muted", ["#626e82", "#929fb4"]),
    ("accent", ["#2f62e9", "#6f9bff"]),
    ("accent-soft", ["#e7eeff", "#1e2f55"]),
    ("imminent", ["#e07800", "#ffb13d"]),
    ("imminent-soft", ["#fff5e3", "#33291a"]),
    ("fault", ["#cf2b3a", "#ff7b84"]),
    ("fault-soft", ["#fdeef0", "#381c22"]),
    ("series-0", ["#2f62e9", "#6f9bff"]),
    ("series-1", ["#e07800", "#ffb13d"]),
    ("series-2", ["#0b9a77", "#3fd0a8"]),
    ("series-3", ["#d23c77", "#ff7fb0"]),
    ("series-4", ["#8050d8", "#b392f8"]),
    ("series-5", ["#0d93b5", "#4fcbea"]),
    ("series-6", ["#7f8c16", "#bccb4a"]),
    ("series-7", ["#8d5a3b", "#d0a183"]),
];

/// Returns a style sheet that defines every palette variable.
pub fn render_css_variables() -> String {
    render_color_schemes(|scheme| {
        let declarations: String =
            PALETTE.iter().map(|(name, values)| format!("--{name}: {};", values[scheme])).collect();
        format!(":root {{ color-scheme: light dark; {declarations} }}")
    })
}

/// Substitutes the palette's values into `style`, since many SVG editors do not support CSS variables.
pub(crate) fn resolve_variables(style: &str) -> String {
    render_color_schemes(|scheme| {
        let substitute = |style: String, (name, values): &(&str, [&str; 2])| {
            style.replace(&format!("var(--{name})"), values[scheme])
        };
        PALETTE.iter().fold(style.to_owned(), substitute)
    })
}

fn render_color_schemes(style: impl Fn(usize) -> String) -> String {
    format!("{}\n@media screen and (prefers-color-scheme: dark) {{\n{}}}\n", style(0), style(1))
}
