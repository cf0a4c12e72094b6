//! Self-contained HTML reports of one run and of a study, and the tables and charts of a sweep.

mod page;
#[cfg(feature = "study")]
mod study;
#[cfg(feature = "study")]
mod sweep_charts;
#[cfg(feature = "study")]
mod sweep_table;

use imminent_core::{Results, Simulation, Value};
use maud::{Html, html};

use crate::chart::{self, Chart};
use crate::diagram::{self, Diagram};
use crate::svg;
use page::{render_chart_grid, render_diagram, render_facts, render_page};
#[cfg(feature = "study")]
pub use {
    study::{StudyModel, StudyReport},
    sweep_charts::{build_result_charts, build_welch_chart},
    sweep_table::SweepTable,
};

/// The contents of a report: a finished run, and the command that reproduces it.
pub struct Report<'a> {
    /// The name of the model.
    pub name: &'a str,
    /// The command line that reproduces the run.
    pub command: &'a str,
    /// The name and value of each parameter.
    pub parameters: &'a [(String, String)],
    /// The simulation in its final state.
    pub simulation: &'a Simulation,
    /// A sentence that states why the run stopped.
    pub stop_reason: &'a str,
    /// The results that the components reported.
    pub results: &'a Results,
    /// The diagram of the model.
    pub diagram: &'a Diagram,
    /// The charts of the run.
    pub charts: &'a [Chart],
    /// The number of plots that `charts` leaves out.
    pub omitted_plot_count: usize,
}

const MAX_RESULTS: usize = 2000;
const MAX_WARNINGS: usize = 100;

/// Formats a result for display. A number is rounded to six significant digits.
pub fn format_value(value: &Value) -> String {
    if let Value::Number(number) = value { svg::format_number(*number) } else { value.to_string() }
}

/// Returns the palette variables, and the style sheets of diagrams and charts.
pub(crate) fn build_style_sheet() -> String {
    svg::render_css_variables() + diagram::STYLE + chart::STYLE
}

impl Report<'_> {
    /// Renders the report as HTML with no scripts or external resources. The output is deterministic.
    pub fn render_html(&self) -> String {
        let body = html! {
            (self.render_summary())
            (self.render_warnings())
            section { h2 { "Structure" } (render_diagram(self.diagram)) }
            @if !self.charts.is_empty() {
                section {
                    h2 { "Plots" }
                    (render_chart_grid(self.charts))
                    @if self.omitted_plot_count > 0 { p.ending { (self.omitted_plot_count) " more plots are left out." } }
                }
            }
            (self.render_results())
            section { h2 { "To repeat it" } pre { (self.command) } }
        };
        render_page(self.name, &body)
    }

    fn render_summary(&self) -> Html {
        let settings = self.simulation.settings();
        let summary = [
            ("End time", self.simulation.now().to_string()),
            ("Warm-up", settings.warm_up.to_string()),
            ("Seed", settings.seed.to_string()),
            ("Atomic components", self.simulation.components().len().to_string()),
            ("Transitions", self.simulation.transitions().to_string()),
        ];
        html! {
            (render_facts(&summary))
            p.ending {
                (self.stop_reason) " This is one run: whatever is random in the model would differ with another seed. "
                code { "imminent sweep --report" } " gives means with confidence intervals."
            }
            @if !self.parameters.is_empty() { section { h2 { "Parameters" } (render_facts(self.parameters)) } }
        }
    }

    fn render_warnings(&self) -> Html {
        let warnings = self.results.warnings();
        html! {
            @if !warnings.is_empty() {
                section {
                    h2 { "Warnings" }
                    ul { @for warning in warnings.iter().take(MAX_WARNINGS) { li { code { (warning.component) } ": " (warning.message) } } }
                    @if let omitted @ 1.. = warnings.len().saturating_sub(MAX_WARNINGS) {
                        p.ending { (omitted) " more are left out; the command below lists them all with --json." }
                    }
                }
            }
        }
    }

    /// Renders one table per component.
    fn render_results(&self) -> Html {
        let split =
            self.results.iter().map(|(key, value)| (key.rsplit_once('.').unwrap_or(("", key)), value));
        let rows: Vec<_> = split.take(MAX_RESULTS).collect();
        html! {
            @if !rows.is_empty() {
                section {
                    h2 { "Results" }
                    div.tables {
                        @for group in rows.chunk_by(|a, b| a.0.0 == b.0.0) {
                            table {
                                caption { (group[0].0.0) }
                                @for ((_, name), value) in group { tr { th { (name) } td { (format_value(value)) } } }
                            }
                        }
                    }
                    @if let omitted @ 1.. = self.results.iter().len() - rows.len() {
                        p.ending { (omitted) " more are left out; the command below prints them all." }
                    }
                }
            }
        }
    }
}
