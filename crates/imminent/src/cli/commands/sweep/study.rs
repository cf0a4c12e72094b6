//! The options of a sweep that compare its points: scenarios, a baseline, a goal and the report.

use std::path::PathBuf;

use imminent_analysis::experiment::{Baseline, Constraint, Goal, Precision, Report, Sweep};
use imminent_config::arguments::Span;
use imminent_config::factory::Recipe;
use imminent_viewer::report::{StudyModel, StudyReport};

use crate::cli::{CliError, CliResult, ModelOptions, format_command_line};

#[derive(clap::Args)]
#[command(next_help_heading = "Comparing alternatives")]
pub struct StudyOptions {
    /// Run each of the model's `[scenarios]`, or only these
    #[arg(long, value_name = "NAME,…", num_args = 0..=1, require_equals = true, value_delimiter = ',', conflicts_with = "scenario")]
    scenarios: Option<Vec<String>>,

    /// Give each point's paired difference from this scenario, or from the point with NAME=VALUE
    #[arg(long, value_name = "NAME[=VALUE]")]
    baseline: Option<Baseline>,

    /// Find the point with the lowest mean of this result or varied parameter, with more runs where the choice is close
    #[arg(long, value_name = "RESULT", groups = ["goal", "adaptive"])]
    minimize: Option<String>,

    /// Find the point with the highest mean of this result
    #[arg(long, value_name = "RESULT", groups = ["goal", "adaptive"])]
    maximize: Option<String>,

    /// Admit only points whose mean meets this bound, such as 'desk.wait < 2'; may be repeated
    #[arg(long, value_name = "CONDITION", requires = "goal")]
    subject_to: Vec<Constraint>,

    /// Accept any point within this margin of the best, such as 0.5 or 1%
    #[arg(long, value_name = "MARGIN", requires = "goal")]
    indifference: Option<Precision>,

    /// Write a report of the study as one self-contained HTML page
    #[arg(long, value_name = "PATH")]
    pub report: Option<PathBuf>,
}

impl StudyOptions {
    /// Returns the scenarios that the sweep compares, if it compares any. An empty list stands for all.
    pub fn list_scenario_names(&self) -> Option<&[String]> {
        self.scenarios.as_deref().or(self
            .baseline
            .as_ref()
            .is_some_and(Baseline::has_scenario)
            .then_some(&[]))
    }

    pub fn apply_to(&self, mut sweep: Sweep, recipe: &dyn Recipe) -> CliResult<Sweep> {
        match self.list_scenario_names() {
            Some([]) if recipe.list_scenarios().is_empty() => {
                let help = if self.scenarios.is_none() {
                    "; for a varied parameter, write `--baseline NAME=VALUE`"
                } else {
                    ""
                };
                return Err(CliError::usage(format!("the model has no `[scenarios]`{help}")));
            }
            Some([]) => sweep = sweep.scenarios(recipe.list_scenarios()),
            Some(names) => {
                for name in names.iter().map(|name| name.trim()) {
                    sweep = sweep.scenarios([(name, recipe.find_scenario(name)?)]);
                }
            }
            None => {}
        }
        let goal =
            self.minimize.as_deref().map(Goal::minimize).or(self.maximize.as_deref().map(Goal::maximize));
        let goal = goal.map(|goal| self.subject_to.iter().cloned().fold(goal, Goal::subject_to));
        let goal = goal.map(|goal| self.indifference.iter().cloned().fold(goal, Goal::indifference));
        Ok(goal.into_iter().fold(self.baseline.iter().cloned().fold(sweep, Sweep::baseline), Sweep::goal))
    }
}

/// Renders the HTML report. `warnings` qualify its results.
pub fn render_report(
    report: &Report,
    recipe: &dyn Recipe,
    model: &ModelOptions,
    warnings: &[String],
) -> CliResult<String> {
    // A model may be valid only with the varied parameters, so it is built with their first values.
    let assignments = report.points()[0].get_assignments().iter();
    let overrides = assignments.fold(model.to_overrides(), |all, (name, value)| all.with(name, value));
    let source = model.file.as_deref().filter(|path| path.is_file()).and_then(|path| Span::read(path).ok());
    let arguments =
        crate::cli::host::get_arguments().into_iter().skip(1).map(|argument| argument.display().to_string());
    let study = StudyReport {
        name: &model.get_name(),
        command: &format_command_line(arguments),
        model: &StudyModel::new(recipe.build(&overrides)?),
        scenarios: &recipe.list_scenarios(),
        report,
        seed: model.get_seed(),
        warnings,
        source: source.as_ref().map(|span| span.source.text.as_str()),
    };
    Ok(study.render_html())
}
