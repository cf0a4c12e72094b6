//! The report of a study: objectives, model, experimental frame, experiments, results and conclusions.

use imminent_analysis::experiment::{DesignPoint, Estimate, Report, Verdict};
use imminent_config::factory::{Overrides, Scenario, StudyNotes};
use imminent_core::Time;
use maud::{Html, html};

use super::MAX_WARNINGS;
use super::page::{render_chart_grid, render_diagram, render_facts, render_page};
use super::sweep_charts::build_result_charts;
use super::sweep_table::SweepTable;
use crate::diagram::Diagram;
use crate::svg::format_number;

const MAX_RESULTS: usize = 40;
const MAX_POINTS: usize = 200;
/// The maximum number of points of a sweep whose differences are all stated in words.
const MAX_FINDINGS: usize = 5;

/// The contents of the report of a sweep.
pub struct StudyReport<'a> {
    /// The name of the model, which is the title unless the notes have one.
    pub name: &'a str,
    /// The command line that reproduces the sweep.
    pub command: &'a str,
    /// The model with its default parameters.
    pub model: &'a StudyModel,
    /// The name and the parameters of each scenario of the model.
    pub scenarios: &'a [(String, Overrides)],
    /// The results of the sweep.
    pub report: &'a Report,
    /// The seed of the sweep.
    pub seed: u64,
    /// Each condition that qualifies the results, such as a warning, failed runs or an interruption.
    pub warnings: &'a [String],
    /// The text of the model file, for the appendix.
    pub source: Option<&'a str>,
}

/// What the report of a study shows of its model.
pub struct StudyModel {
    notes: StudyNotes,
    parameters: Vec<(String, String)>,
    formulas: Vec<(String, String)>,
    frame: Vec<(&'static str, String)>,
    diagram: Option<Diagram>,
}

impl StudyModel {
    /// Describes `scenario`.
    pub fn new(scenario: Scenario) -> Self {
        let format_time = |time: Time| match scenario.time_base.unit {
            Some(unit) => format!("{time} {unit}{}", if time == Time::whole(1) { "" } else { "s" }),
            None => time.to_string(),
        };
        let until =
            if scenario.until.is_finite() { format_time(scenario.until) } else { "the last event".into() };
        let warm_up =
            if scenario.warm_up == Time::ZERO { "none".into() } else { format_time(scenario.warm_up) };
        StudyModel {
            notes: StudyNotes::clone(&scenario.notes),
            formulas: scenario
                .iter_result_formulas()
                .map(|(name, formula)| (name.into(), formula.into()))
                .collect(),
            frame: vec![("End of a run", until), ("Warm-up", warm_up)],
            parameters: scenario.parameters.clone(),
            diagram: Some(Diagram::from_scenario(scenario, Diagram::DEFAULT_MAX_NODES)),
        }
    }

    /// Omits the diagram and the experimental frame, for a function that performs each run itself.
    pub fn without_simulation(self) -> Self {
        StudyModel { frame: Vec::new(), diagram: None, ..self }
    }
}

impl StudyReport<'_> {
    /// Renders the report as HTML with no scripts or external resources. The output is deterministic.
    pub fn render_html(&self) -> String {
        let (notes, findings) = (&self.model.notes, self.list_findings());
        let body = html! {
            @if notes.objectives.is_some() || self.report.goal().is_some() || self.report.baseline().is_some() {
                section { h2 { "Objectives" } (render_prose(notes.objectives.as_deref())) (self.render_questions()) }
            }
            (render_note("The system", notes.system.as_deref()))
            section { h2 { "The model" } (self.render_model()) }
            @if !self.model.frame.is_empty() { section { h2 { "Experimental frame" } (self.render_frame()) } }
            section { h2 { "Experiments" } (self.render_experiments()) }
            section { h2 { "Results" } (self.render_warnings()) (self.render_results()) }
            @if notes.conclusions.is_some() || !findings.is_empty() {
                section {
                    h2 { "Conclusions" }
                    @if !findings.is_empty() { ul.findings { @for finding in &findings { li { (render_code_spans(finding)) } } } }
                    (render_prose(notes.conclusions.as_deref()))
                }
            }
            (render_note("Future work", notes.future_work.as_deref()))
            (render_note("References", notes.references.as_deref()))
            section {
                h2 { "Appendix" }
                h3 { "To repeat the study" }
                pre { (self.command) }
                @if let Some(source) = self.source { h3 { "The model file" } pre.source { (source) } }
            }
        };
        render_page(notes.title.as_deref().unwrap_or(self.name), &body)
    }

    fn render_questions(&self) -> Html {
        let goal = self.report.goal().map(|goal| format!("The study seeks the alternative that has {goal}."));
        let baseline = self.report.baseline().map(|it| format!("Each alternative is compared with `{it}`."));
        html! { p { (render_code_spans(&Vec::from_iter(goal.into_iter().chain(baseline)).join(" "))) } }
    }

    fn render_model(&self) -> Html {
        let first_point = &self.report.points()[0];
        let describe = |(name, value): &(String, String)| {
            let mut scenarios = self.iter_scenarios();
            match first_point.parameter(name) {
                Some(_) => (name.clone(), "varied".into()),
                None if scenarios.any(|(_, it)| it.get(name).is_some()) => {
                    (name.clone(), format!("{value}, or by scenario"))
                }
                None => (name.clone(), value.clone()),
            }
        };
        html! {
            @if let Some(diagram) = &self.model.diagram { (render_diagram(diagram)) }
            @if !self.model.parameters.is_empty() {
                h3 { "Parameters" }
                (render_facts(&Vec::from_iter(self.model.parameters.iter().map(describe))))
            }
        }
    }

    fn render_frame(&self) -> Html {
        html! {
            (render_facts(&self.model.frame))
            @if !self.model.formulas.is_empty() {
                h3 { "Derived results" }
                table.data.definitions { @for (name, formula) in &self.model.formulas { tr { th { (name) } td { code { (formula) } } } } }
            }
        }
    }

    /// Returns the scenarios that the sweep has run.
    fn iter_scenarios(&self) -> impl Iterator<Item = &(String, Overrides)> {
        self.scenarios
            .iter()
            .filter(|(name, _)| self.report.points().iter().any(|it| it.scenario() == Some(name)))
    }

    fn render_experiments(&self) -> Html {
        let points = self.report.points();
        let run_counts = || points.iter().map(|point| point.rows().len());
        let replications = match [run_counts().min(), run_counts().max()].map(Option::unwrap_or_default) {
            [min, max] if min == max => min.to_string(),
            [min, max] => format!("{min} to {max}"),
        };
        let level = format!("{}%", format_number(100.0 * self.report.confidence()));
        let facts = [
            ("Alternatives", points.len().to_string()),
            ("Runs of each", replications),
            ("Confidence level", level.clone()),
            ("Seed", self.seed.to_string()),
        ];
        let describe_scenario = |(name, overrides): &(String, Overrides)| {
            let assignments =
                Vec::from_iter(overrides.iter().map(|(name, value)| format!("{name} = {value}")));
            (
                name.clone(),
                if assignments.is_empty() { "the parameters above".into() } else { assignments.join(", ") },
            )
        };
        let describe_factor = |(name, _): &(String, String)| {
            let mut seen = std::collections::HashSet::new();
            let values =
                points.iter().filter_map(|point| point.parameter(name)).filter(|value| seen.insert(*value));
            (name.clone(), Vec::from_iter(values.take(MAX_POINTS)).join(", "))
        };
        let scenarios = Vec::from_iter(self.iter_scenarios().map(describe_scenario));
        let factors = Vec::from_iter(points[0].get_assignments().iter().map(describe_factor));
        html! {
            (render_facts(&facts))
            @for (title, rows) in [("Scenarios", scenarios), ("Varied parameters", factors)].iter().filter(|it| !it.1.is_empty()) {
                h3 { (title) }
                table.data.definitions { @for (name, text) in rows { tr { th { (name) } td { (text) } } } }
            }
            p.ending {
                "Each mean is over independent runs. Its interval contains the model's true mean with " (level)
                " confidence; it does not cover errors in the model or its data."
                @if self.report.baseline().is_some() {
                    " The alternatives use the same random numbers, so a difference can be clear even where their \
                     own intervals overlap."
                }
            }
        }
    }

    fn render_warnings(&self) -> Html {
        html! {
            @if !self.warnings.is_empty() {
                ul.warnings {
                    @for warning in self.warnings.iter().take(MAX_WARNINGS) { li { (render_code_spans(warning)) } }
                    @if let omitted @ 1.. = self.warnings.len().saturating_sub(MAX_WARNINGS) { li { "and " (omitted) " more" } }
                }
            }
        }
    }

    /// Returns the keys of the goal first, then the other derived results, and then the rest.
    fn sort_keys(&self) -> Vec<&str> {
        let mut keys = Vec::from_iter(self.report.keys().iter().map(String::as_str));
        keys.sort_by_key(|&key| {
            let goal_position =
                self.report.goal().and_then(|goal| goal.iter_keys().position(|other| other == key));
            (goal_position.unwrap_or(usize::MAX), self.model.formulas.iter().all(|(name, _)| name != key))
        });
        keys
    }

    fn render_results(&self) -> Html {
        let (keys, table, points) = (self.sort_keys(), SweepTable::new(self.report), self.report.points());
        let shown_keys = &keys[..keys.len().min(MAX_RESULTS)];
        html! {
            @if let [_] = points {
                table.data {
                    @let header = table.format_header("");
                    tr { th { "result" } @for cell in &header { th { (cell) } } }
                    @for key in shown_keys {
                        tr { td { (key) } @for cell in &table.format_row(key, 0)[..header.len()] { td { (cell) } } }
                    }
                }
            } @else {
                @for key in shown_keys {
                    div.result { h3 { (key) } (self.render_table(&table, key)) (render_chart_grid(&build_result_charts(self.report, key))) }
                }
            }
            @if keys.len() > MAX_RESULTS || points.len() > MAX_POINTS {
                p.ending {
                    "This report shows the first " (shown_keys.len()) " results, and lists the first " (points.len().min(MAX_POINTS))
                    " alternatives. The command in the appendix prints them all."
                }
            }
        }
    }

    fn render_table(&self, table: &SweepTable<'_>, key: &str) -> Html {
        let is_best =
            |index: usize| table.get_selection(key).is_some_and(|it| it.verdicts[index] == Verdict::Best);
        html! {
            table.data {
                tr { @for cell in table.format_header(key) { th { (cell) } } }
                @for index in (0..self.report.points().len()).filter(|&index| index < MAX_POINTS || is_best(index)) {
                    tr.best[is_best(index)] { @for cell in table.format_row(key, index) { td { (cell) } } }
                }
            }
        }
    }

    /// Returns the choice of the best point, and how each point differs from its baseline in the leading results.
    fn list_findings(&self) -> Vec<String> {
        const MAX_KEYS: usize = 4;
        let (report, keys) = (self.report, self.sort_keys());
        let describe_point = |point: &DesignPoint| {
            let baseline =
                report.get_baseline_point(point).filter(|&baseline| !std::ptr::eq(baseline, point))?;
            let describe = |key: &&str| {
                Some(format!("`{key}` {}", describe_difference(report.difference(point, baseline, key))?))
            };
            let differences = Vec::from_iter(keys.iter().filter_map(describe).take(MAX_KEYS)).join("; ");
            (!differences.is_empty()).then(|| {
                format!("{} against {}: {differences}.", point.format_label(), baseline.format_label())
            })
        };
        let (selection, points) = (report.select_best(), report.points());
        let best = selection.as_ref().and_then(|selection| selection.best);
        let stated = (0..points.len()).filter(|&index| points.len() <= MAX_FINDINGS || best == Some(index));
        let differences = stated.filter_map(|index| describe_point(&points[index]));
        selection.iter().map(|selection| selection.describe(report)).chain(differences).collect()
    }
}

/// Returns a predicate such as `is lower by 2.5 (2.1 to 2.9)`, or `None` if `difference` has no interval.
fn describe_difference(difference: Estimate) -> Option<String> {
    let (mean, interval) = (difference.mean?, difference.interval?);
    let round = |number: f64| difference.format_rounded(number).unwrap_or_else(|| format_number(number));
    let direction = if mean > 0.0 { "higher" } else { "lower" };
    let [low, high] =
        if mean > 0.0 { [interval.low, interval.high] } else { [-interval.high, -interval.low] };
    Some(match (interval.contains(0.0), low == high) {
        (true, true) => "is the same".into(),
        (true, false) => {
            format!("shows no clear difference ({} to {})", round(interval.low), round(interval.high))
        }
        (false, true) => format!("is {direction} by {}", round(mean.abs())),
        (false, false) => {
            format!("is {direction} by {} ({} to {})", round(mean.abs()), round(low), round(high))
        }
    })
}

fn render_note(title: &str, text: Option<&str>) -> Html {
    html! { @if text.is_some() { section { h2 { (title) } (render_prose(text)) } } }
}

/// Renders plain text, in which an empty line separates paragraphs.
fn render_prose(text: Option<&str>) -> Html {
    let lines = Vec::from_iter(text.unwrap_or_default().lines().map(str::trim));
    let paragraphs = lines.split(|line| line.is_empty()).filter(|lines| !lines.is_empty());
    html! { @for lines in paragraphs { p { (render_code_spans(&lines.join(" "))) } } }
}

/// Renders the text between backticks as code.
fn render_code_spans(text: &str) -> Html {
    html! { @for (index, piece) in text.split('`').enumerate() { @if index % 2 == 1 { code { (piece) } } @else { (piece) } } }
}
