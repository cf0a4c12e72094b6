//! `imminent.sweep`.

use std::fmt::Display;
use std::num::NonZero;
use std::str::FromStr;

use imminent::embedding::{
    describe_sweep_warnings, list_sweep_caveats, render_sweep_plot, write_sweep_table,
};
use imminent::experiment::{DesignPoint, Estimate, Goal, Plan, Report, Sweep, ThreadPoolExecutor};
use imminent::recipe::Recipe as _;
use imminent::trace::VisitTable;
use imminent::{Settings, recipe};
use imminent_viewer::report::{StudyModel, StudyReport};
use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;

use super::executor::ProcessExecutor;
use super::recipe::Recipe;
use crate::error::{BuildError, convert_build_error, take_exit_request};
use crate::model::create_overrides;
use crate::simulation::run_on_thread;
use crate::table::Columns;

/// The name and the text of each value.
type Parameters = Vec<(String, String)>;
type Scenarios = Vec<(String, recipe::Overrides)>;

/// The keyword arguments of `run_sweep`.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct SweepOptions {
    parameters: Parameters,
    factors: Vec<(String, Vec<String>)>,
    /// Each scenario's parameters, or `None` for those of the model file's scenario of that name.
    scenarios: Vec<(String, Option<Parameters>)>,
    has_all_scenarios: bool,
    baseline: Option<String>,
    /// The result to optimize, and whether it is maximized.
    objective: Option<(String, bool)>,
    constraints: Vec<String>,
    indifference: Option<String>,
    replications: usize,
    precisions: Vec<String>,
    max_replications: usize,
    confidence: f64,
    results: Vec<String>,
    seed: u64,
    records_visits: bool,
}

impl SweepOptions {
    /// Returns the name and the parameters of each scenario to run.
    fn list_scenarios(&self, py: Python<'_>, recipe: &dyn recipe::Recipe) -> PyResult<Scenarios> {
        if self.has_all_scenarios {
            let error = || BuildError::new_err("the model has no `[scenarios]`; pass a dictionary of them");
            return Some(recipe.list_scenarios()).filter(|all| !all.is_empty()).ok_or_else(error);
        }
        let resolve = |(name, parameters): &(String, Option<Parameters>)| match parameters {
            Some(parameters) => Ok((name.clone(), create_overrides(parameters))),
            None => Ok((
                name.clone(),
                recipe.find_scenario(name).map_err(|error| convert_build_error(py, &error))?,
            )),
        };
        self.scenarios.iter().map(resolve).collect()
    }

    fn build(self, scenarios: &Scenarios) -> PyResult<Sweep> {
        let mut sweep = Sweep::new()
            .with_overrides(create_overrides(&self.parameters))
            .settings(Settings::default().seed(self.seed))
            .replications(self.replications)
            .max_replications(self.max_replications)
            .confidence(self.confidence)
            .results(self.results);
        for text in self.precisions {
            sweep = sweep.precision(parse_option("precision", &text)?);
        }
        for scenario in scenarios {
            sweep = sweep.scenarios([scenario.clone()]);
        }
        if let Some(text) = self.baseline {
            sweep = sweep.baseline(parse_option("baseline", &text)?);
        }
        if let Some((key, is_maximum)) = self.objective {
            let mut goal = if is_maximum { Goal::maximize(&key) } else { Goal::minimize(&key) };
            for text in self.constraints {
                goal = goal.subject_to(parse_option("subject_to", &text)?);
            }
            let margin = self.indifference.map(|text| parse_option("indifference", &text)).transpose()?;
            sweep = sweep.goal(margin.into_iter().fold(goal, Goal::indifference));
        }
        Ok(self.factors.iter().fold(sweep, |sweep, (name, values)| sweep.vary(name, values)))
    }
}

fn parse_option<T: FromStr<Err: Display>>(name: &str, text: &str) -> PyResult<T> {
    text.parse().map_err(|error| BuildError::new_err(format!("invalid `{name}` \"{text}\": {error}")))
}

/// Execute a sweep with `worker_count` threads or processes, or with one per core.
#[pyfunction]
pub fn run_sweep(
    py: Python<'_>,
    recipe: &Recipe,
    options: SweepOptions,
    worker_count: Option<NonZero<usize>>,
) -> PyResult<SweepData> {
    let (records_visits, seed, parameters) =
        (options.records_visits, options.seed, options.parameters.clone());
    let (recipe, scenarios) = (&*recipe.0, options.list_scenarios(py, &*recipe.0)?);
    let sweep = options.build(&scenarios)?;
    drop(take_exit_request());
    let plan = Plan::new(&sweep, recipe).map_err(|error| convert_build_error(py, &error))?;
    let report = if recipe.calls_python() {
        let mut executor =
            ProcessExecutor::new(worker_count, recipe.get_factory().map(|it| it.clone_ref(py)));
        let report = crate::shutdown::guard_thread(|| plan.execute(&mut executor));
        executor.exception.take().map_or(Ok(report), Err)?
    } else {
        let mut executor =
            ThreadPoolExecutor::new(worker_count).map_err(|error| convert_build_error(py, &error))?;
        run_on_thread(py, || plan.execute(&mut executor), || plan.progress().stop())?
    };
    let collect_visits = || {
        let mut table = VisitTable::new();
        table
            .add_sweep(&plan, &report)
            .map_err(|error| error.to_string())
            .map(|()| Columns::from_visits(&table))
    };
    let visits =
        records_visits.then(|| run_on_thread(py, collect_visits, || plan.progress().stop())).transpose()?;
    let convert_error =
        |error| BuildError::new_err(format!("a run failed when it was repeated for `visits`: {error}"));
    let visits = visits.transpose().map_err(convert_error)?;
    Ok(SweepData { caveats: list_sweep_caveats(&report, &plan), report, visits, parameters, scenarios, seed })
}

/// The data of an `imminent.SweepReport`. A design point is given by its index.
#[pyclass(frozen, module = "imminent._native")]
pub struct SweepData {
    report: Report,
    visits: Option<Columns>,
    /// The conditions that the HTML report states beside the warnings.
    caveats: Vec<String>,
    /// The fixed parameters.
    parameters: Parameters,
    scenarios: Scenarios,
    seed: u64,
}

/// The mean, the bounds of its interval, and the number of runs with data.
type EstimateTuple = (Option<f64>, Option<f64>, Option<f64>, usize);

fn convert_estimate(Estimate { mean, interval, run_count, .. }: Estimate) -> EstimateTuple {
    (mean, interval.map(|it| it.low), interval.map(|it| it.high), run_count)
}

impl SweepData {
    fn get_point(&self, index: usize) -> PyResult<&DesignPoint> {
        self.report
            .points()
            .get(index)
            .ok_or_else(|| PyIndexError::new_err(format!("there is no design point {index}")))
    }
}

#[pymethods]
impl SweepData {
    fn get_visits(&self) -> Option<Columns> {
        self.visits.clone()
    }

    fn list_keys(&self) -> &[String] {
        self.report.keys()
    }

    fn list_points(&self) -> Vec<&[(String, String)]> {
        self.report.points().iter().map(DesignPoint::parameters).collect()
    }

    /// Return the design point, the replication, the seed and the error message of each run.
    fn list_runs(&self) -> Vec<(usize, usize, u64, Option<&str>)> {
        let points = self.report.points().iter().enumerate();
        let runs = points.flat_map(|(index, point)| point.rows().iter().map(move |row| (index, row)));
        runs.map(|(index, row)| (index, row.replication, row.seed, row.failure.as_deref())).collect()
    }

    /// Return one result of each run, in the order of `list_runs`.
    fn list_values(&self, key: &str) -> Vec<Option<f64>> {
        self.report
            .points()
            .iter()
            .flat_map(DesignPoint::rows)
            .map(|row| self.report.value(row, key))
            .collect()
    }

    fn estimate(&self, point: usize, key: &str) -> PyResult<EstimateTuple> {
        Ok(convert_estimate(self.report.estimate(self.get_point(point)?, key)))
    }

    fn estimate_difference(&self, point: usize, baseline: usize, key: &str) -> PyResult<EstimateTuple> {
        Ok(convert_estimate(self.report.difference(self.get_point(point)?, self.get_point(baseline)?, key)))
    }

    /// Return the point with which the sweep's baseline pairs `point`, unless there is none or it is `point` itself.
    fn find_baseline(&self, point: usize) -> PyResult<Option<usize>> {
        let baseline = self.report.get_baseline_point(self.get_point(point)?);
        Ok(baseline.and_then(|it| self.report.points().element_offset(it)).filter(|&index| index != point))
    }

    /// Return the best point, the confidence in that choice, and whether that reaches the sweep's level.
    fn select_best(&self) -> Option<(usize, f64, bool)> {
        let selection = self.report.select_best()?;
        Some((selection.best?, selection.confidence, selection.is_confirmed))
    }

    fn list_warnings(&self) -> Vec<String> {
        let imprecise = self
            .report
            .points()
            .iter()
            .filter_map(|point| Some((point, self.report.imprecise(point).next()?)));
        let imprecise = imprecise.take(1).map(|(point, key)| {
            let values =
                String::from_iter(point.parameters().iter().map(|(name, value)| format!(", {name}={value}")));
            format!("`{key}` did not reach the target precision in {} runs{values}", point.rows().len())
        });
        describe_sweep_warnings(&self.report).into_iter().chain(imprecise).collect()
    }

    fn format_table(&self) -> PyResult<String> {
        let mut text = Vec::new();
        write_sweep_table(&self.report, &mut text)?;
        Ok(String::from_utf8_lossy(&text).trim_end().into())
    }

    fn render_plot(&self) -> String {
        render_sweep_plot(&self.report)
    }

    /// Return the HTML report on the model of `recipe`. `source` is the text of its file.
    fn render_html(
        &self,
        py: Python<'_>,
        recipe: &Recipe,
        name: &str,
        command: &str,
        source: Option<&str>,
    ) -> PyResult<String> {
        // A model may be valid only with the varied parameters, so it is built with their first values.
        let overrides = create_overrides(&[&self.parameters, self.get_point(0)?.get_assignments()].concat());
        let scenario = recipe.0.build(&overrides).map_err(|error| convert_build_error(py, &error))?;
        let model = match recipe.0.get_factory() {
            Some(factory) if factory.getattr(py, "performs_runs")?.is_truthy(py)? => {
                StudyModel::new(scenario).without_simulation()
            }
            _ => StudyModel::new(scenario),
        };
        let study = StudyReport {
            name,
            command,
            model: &model,
            scenarios: &self.scenarios,
            report: &self.report,
            seed: self.seed,
            warnings: &[self.caveats.clone(), describe_sweep_warnings(&self.report)].concat(),
            source,
        };
        Ok(study.render_html())
    }
}
