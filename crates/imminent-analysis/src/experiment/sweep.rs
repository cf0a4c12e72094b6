//! The specification of a sweep.

use imminent_config::arguments::{BuildError, Diagnostic};
use imminent_config::factory::{KeyPatterns, Overrides, Recipe};
use imminent_core::Settings;

use super::{
    Baseline, Factor, Goal, MAX_POINT_COUNT, MAX_REPLICATION_COUNT, MAX_RUN_COUNT, Plan, Precision, Report,
    ThreadPoolExecutor,
};

/// The name of the factor whose values are the names of scenarios.
pub(crate) const SCENARIO_FACTOR: &str = "scenario";

/// Specifies replications of a model at every combination of parameter values. The [module](super) has an example.
#[derive(Clone, Debug)]
#[must_use]
pub struct Sweep {
    fixed: Overrides,
    /// If there are scenarios, the first factor lists their names.
    pub(crate) factors: Vec<Factor>,
    pub(crate) scenarios: Vec<Overrides>,
    pub(crate) baseline: Option<Baseline>,
    pub(crate) goal: Option<Goal>,
    pub(crate) replications: usize,
    pub(crate) max_replications: usize,
    pub(crate) precisions: Vec<Precision>,
    pub(crate) confidence: f64,
    pub(crate) results: Vec<String>,
    pub(crate) settings: Settings,
}

impl Default for Sweep {
    fn default() -> Sweep {
        Sweep {
            fixed: Overrides::new(),
            factors: Vec::new(),
            scenarios: Vec::new(),
            baseline: None,
            goal: None,
            replications: Sweep::DEFAULT_REPLICATIONS,
            max_replications: Sweep::DEFAULT_MAX_REPLICATIONS,
            precisions: Vec::new(),
            confidence: 0.95,
            results: Vec::new(),
            settings: Settings::default(),
        }
    }
}

impl Sweep {
    /// The default of [`replications`](Self::replications).
    pub const DEFAULT_REPLICATIONS: usize = 10;
    /// The default of [`max_replications`](Self::max_replications).
    pub const DEFAULT_MAX_REPLICATIONS: usize = 10_000;

    /// Creates a sweep of ten replications with no varied parameter and 95% confidence intervals.
    pub fn new() -> Sweep {
        Sweep::default()
    }

    /// Sets the parameters that have the same value at every design point.
    pub fn with_overrides(self, fixed: Overrides) -> Sweep {
        Sweep { fixed, ..self }
    }

    /// Varies `name` over `values`. Several parameters form a full factorial design, and the last changes fastest.
    pub fn vary(mut self, name: &str, values: impl IntoIterator<Item = impl ToString>) -> Sweep {
        let values = values.into_iter().take(MAX_POINT_COUNT + 1).map(|value| value.to_string()).collect();
        self.factors.push(Factor { name: name.into(), values });
        self
    }

    /// Adds named sets of parameters, such as those of [`Recipe::list_scenarios`]. They form the first factor, `scenario`.
    pub fn scenarios(mut self, scenarios: impl IntoIterator<Item = (impl Into<String>, Overrides)>) -> Sweep {
        for (name, overrides) in scenarios.into_iter().take(MAX_POINT_COUNT + 1) {
            if self.scenarios.is_empty() {
                self.factors.insert(0, Factor { name: SCENARIO_FACTOR.into(), values: Vec::new() });
            }
            self.factors[0].values.push(name.into());
            self.scenarios.push(overrides);
        }
        self
    }

    /// Sets the points from which [`Report::estimate_baseline_difference`] subtracts.
    pub fn baseline(self, baseline: Baseline) -> Sweep {
        Sweep { baseline: Some(baseline), ..self }
    }

    /// Replicates the points that may be the best for `goal`, until [`Report::select_best`] is confirmed at the
    /// confidence level, or they reach [`max_replications`](Self::max_replications).
    pub fn goal(self, goal: Goal) -> Sweep {
        Sweep { goal: Some(goal), ..self }
    }

    /// Sets the number of replications of each point. With a target precision or a goal, this is the initial number.
    pub fn replications(self, replications: usize) -> Sweep {
        Sweep { replications, ..self }
    }

    /// Adds a target precision. Each point is replicated until it meets all of them.
    pub fn precision(mut self, precision: Precision) -> Sweep {
        self.precisions.push(precision);
        self
    }

    /// Sets the maximum number of replications of a point that does not meet its target precision, or may be the best.
    pub fn max_replications(self, max_replications: usize) -> Sweep {
        Sweep { max_replications, ..self }
    }

    /// Sets the confidence level of the intervals, such as 0.99.
    pub fn confidence(self, confidence: f64) -> Sweep {
        Sweep { confidence, ..self }
    }

    /// Keeps only the results with these keys, or of these components, and those that a precision or the goal names.
    /// In a name, `*` is any text and `?` any one character.
    pub fn results(self, names: impl IntoIterator<Item = impl Into<String>>) -> Sweep {
        Sweep { results: names.into_iter().map(Into::into).collect(), ..self }
    }

    /// Sets the settings of each run. Replication `r` gets the seed `seed × 1,000,000 + r` at every point.
    pub fn settings(self, settings: Settings) -> Sweep {
        Sweep { settings, ..self }
    }

    /// Executes all runs, with one thread per core. A failed run is recorded in the report.
    ///
    /// # Errors
    /// Returns the errors of [`Plan::new`], or an error if the threads cannot be started.
    pub fn run(&self, recipe: &dyn Recipe) -> Result<Report, BuildError> {
        Ok(Plan::new(self, recipe)?.execute(&mut ThreadPoolExecutor::new(None)?))
    }

    pub(crate) fn count_points(&self) -> usize {
        self.factors.iter().fold(1, |points, factor| points.saturating_mul(factor.values.len()))
    }

    /// Returns the name and value of each varied parameter at the design point with index `point`.
    pub(crate) fn get_parameters(&self, point: usize) -> Vec<(String, String)> {
        let mut stride = self.count_points();
        let value = |Factor { name, values }: &Factor| {
            stride /= values.len();
            (name.clone(), values[point / stride % values.len()].clone())
        };
        self.factors.iter().map(value).collect()
    }

    /// Returns the name and the value at `point` of the varied parameter that is the goal's objective, if it is a number.
    pub(crate) fn get_objective_parameter(&self, point: usize) -> Option<(String, f64)> {
        let objective = self.goal.as_ref()?.objective();
        let (name, value) = self.get_parameters(point).into_iter().find(|(name, _)| name == objective)?;
        Some((name, value.parse().ok()?))
    }

    pub(crate) fn create_overrides(&self, point: usize) -> Overrides {
        let (fixed, factor_count) = match self.scenarios.len() {
            0 => (self.fixed.clone(), 0),
            count => (self.fixed.clone().merge(&self.scenarios[point / (self.count_points() / count)]), 1),
        };
        self.get_parameters(point)[factor_count..]
            .iter()
            .fold(fixed, |all, (name, value)| all.with(name, value))
    }

    /// Sweeps with different seeds share no run, and a seed stays short enough for a spreadsheet.
    pub(crate) fn get_seed(&self, replication: usize) -> u64 {
        self.settings.seed.wrapping_mul(MAX_REPLICATION_COUNT as u64).wrapping_add(replication as u64)
    }

    pub(crate) fn iter_result_patterns(&self) -> impl Iterator<Item = &str> {
        let names = self.results.iter().chain(self.precisions.iter().flat_map(|it| &it.result));
        names.map(String::as_str).chain(self.goal.iter().flat_map(Goal::iter_keys))
    }

    /// Returns the patterns of the results that a report keeps, or `None` if it keeps all.
    pub(crate) fn compile_selection(&self) -> Option<KeyPatterns> {
        (!self.results.is_empty()).then(|| KeyPatterns::new(self.iter_result_patterns()))
    }

    /// Checks the constraints that do not depend on the model.
    pub(crate) fn validate(&self) -> Result<(), Diagnostic> {
        let require =
            |is_valid: bool, message: String| is_valid.ok_or_else(|| Diagnostic::without_span(message));
        for (index, Factor { name, values }) in self.factors.iter().enumerate() {
            require(!values.is_empty(), format!("`{name}` is varied over no values"))?;
            require(self.fixed.get(name).is_none(), format!("`{name}` is both set and varied"))?;
            let is_new = self.factors[..index].iter().all(|earlier| earlier.name != *name);
            require(is_new, format!("`{name}` is varied twice; give its values in one list"))?;
        }
        for (scenario, overrides) in
            self.factors.iter().take(1).flat_map(|it| &it.values).zip(&self.scenarios)
        {
            for (name, _) in overrides.iter() {
                let is_free =
                    self.fixed.get(name).is_none() && self.factors[1..].iter().all(|it| it.name != name);
                require(
                    is_free,
                    format!("`{name}` is set or varied, but the scenario `{scenario}` sets it too"),
                )?;
            }
        }
        if let Some(margin) = self.goal.as_ref().and_then(|goal| goal.indifference.as_ref()) {
            let is_valid = margin.result.is_none() && (0.0..f64::INFINITY).contains(&margin.half_width);
            require(
                is_valid,
                format!("the indifference `{margin}` must be a number or a percentage, from 0"),
            )?;
        }
        for count in [self.replications, self.max_replications] {
            let message = format!("replications must be from 1 to {MAX_REPLICATION_COUNT}, not {count}");
            require((1..=MAX_REPLICATION_COUNT).contains(&count), message)?;
        }
        for precision in &self.precisions {
            require(precision.half_width > 0.0, format!("the precision `{precision}` must be positive"))?;
        }
        let message = "the confidence must lie between 0% and 100%".into();
        require(self.confidence > 0.0 && self.confidence < 1.0, message)?;
        let message = format!("a sweep has at most {MAX_POINT_COUNT} points and {MAX_RUN_COUNT} runs");
        require(self.count_points() <= MAX_POINT_COUNT.min(MAX_RUN_COUNT / self.replications), message)?;
        self.baseline.iter().try_for_each(|baseline| baseline.resolve(&self.factors).map(drop))
    }
}
