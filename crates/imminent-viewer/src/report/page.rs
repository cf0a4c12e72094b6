//! The parts that the reports of a run and of a study share.

use maud::{DOCTYPE, Html, html};

use super::build_style_sheet;
use crate::chart::Chart;
use crate::diagram::Diagram;
use crate::svg::SvgDocument;

const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:";
/// The maximum width of a diagram that is legible at the width of the page.
const MAX_DIAGRAM_WIDTH: i32 = 1200;
/// The width of the strips in which a wider diagram is printed, and their overlap.
const STRIP_WIDTH: i32 = 1000;
const STRIP_OVERLAP: i32 = 60;

/// Renders an HTML document with no scripts or external resources.
pub(super) fn render_page(title: &str, body: &Html) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(CONTENT_SECURITY_POLICY);
                title { (title) " · Imminent report" }
                style { (Html::from_already_escaped(build_style_sheet())) (Html::from_already_escaped_const(include_str!("report.css"))) }
            }
            body {
                header { p { "Imminent " (env!("CARGO_PKG_VERSION")) " report" } h1 { (title) } }
                (body)
            }
        }
    };
    page.into_string() + "\n"
}

pub(super) fn render_facts(facts: &[(impl AsRef<str>, String)]) -> Html {
    html! { dl.facts { @for (name, value) in facts { div { dt { (name.as_ref()) } dd { (value) } } } } }
}

pub(super) fn render_chart_grid(charts: &[Chart]) -> Html {
    let width = if charts.len() == 1 { 760 } else { 490 };
    html! { div.plots { @for chart in charts { figure { (chart.render(width).to_element()) } } } }
}

/// Renders `diagram` at a legible scale. A wide one scrolls on a screen, and is printed in strips.
pub(super) fn render_diagram(diagram: &Diagram) -> Html {
    let document = diagram.render();
    let [width, height] = document.size;
    if width <= MAX_DIAGRAM_WIDTH {
        return html! { figure { (document.to_element()) } };
    }
    let content = html! { g.diagram #structure { (document.content) } };
    html! {
        figure.wide { (SvgDocument { content, ..document }.to_element()) }
        p.ending.scroll-hint { "The diagram continues to the right." }
        @for left in (0..width - STRIP_OVERLAP).step_by((STRIP_WIDTH - STRIP_OVERLAP) as usize) {
            figure.strip { svg viewBox={ (left) " 0 " (STRIP_WIDTH) " " (height) } { use href="#structure" {} } }
        }
    }
}
