//! Model factories, which commands call for each run of a sweep, each rerun of a check and each restart.

mod key_patterns;
mod notes;
mod overrides;
mod parameters;
mod recipe;
mod restoration;
mod result_formula;
mod result_rules;

use std::sync::Arc;

use imminent::dynamic::{MessageType, UntypedCoupled};
use imminent::parts::{Cluster, Division};
use imminent::{Checkpoint, Coupled, Error, Ports, Settings, Simulation, StructureError, Time, Warning};
use imminent_formula::{Binding, Formula};

use crate::arguments::{BlockUsage, BuildError, Diagnostic, TextUsage, Value};
use crate::input::{Events, TableSummary, TimeBase};
use crate::values::Job;

pub use key_patterns::matches_key;
#[doc(hidden)]
pub use key_patterns::{KeyPatterns, list_unmatched_patterns};
pub use notes::StudyNotes;
pub use overrides::Overrides;
pub use parameters::Parameters;
pub use recipe::Recipe;
use restoration::Restoration;
pub use restoration::RestoreMode;
#[cfg(feature = "model-file")]
pub(crate) use result_formula::visit_result_names;
use result_rules::ResultRules;
#[doc(hidden)]
pub use result_rules::{matches_group_result, tolerate_missing_data};

/// A model with its end time, warm-up period and inputs.
#[non_exhaustive]
pub struct Scenario {
    /// The top-level model.
    pub model: UntypedCoupled,
    /// The end time. If it is infinite, the run ends when no event is scheduled.
    pub until: Time,
    /// The time at which statistics start.
    pub warm_up: Time,
    /// The name of each parameter, with its value or its random formula.
    pub parameters: Vec<(String, String)>,
    /// The messages for the input ports of the top-level model.
    pub inputs: Option<Arc<Events>>,
    /// The relation of model time to the timestamps of input files.
    pub time_base: TimeBase,
    /// The texts for the report of a study.
    pub notes: Arc<StudyNotes>,
    pub(crate) rules: ResultRules,
    /// The tables that blocks have read.
    pub(crate) tables: Vec<TableSummary>,
    pub(crate) texts: TextUsage,
    /// Whether the model has the semantics of Classic DEVS.
    pub is_classic: bool,
    /// Returns the `type` that a model file gives the component at a path.
    pub find_type_name: TypeNameLookup,
    /// Whether the model needs [`Settings::track_visits`].
    pub tracks_visits: bool,
    restoration: Option<Restoration>,
    locate: Locator,
    /// The error that the function of a recipe has returned in place of a model.
    error: Option<BuildError>,
}

/// A function from the path of a component to the name of its type, if a model file declares it.
pub type TypeNameLookup = Arc<dyn Fn(&str) -> Option<String> + Send + Sync>;

type Locator = Box<dyn FnOnce(&mut Vec<StructureError>)>;

fn add_source_locations(mut error: Error, locate: Locator) -> Error {
    if let Error::Structure(errors) = &mut error {
        locate(errors);
    }
    error
}

impl Scenario {
    /// Creates a scenario that has no end time, no warm-up period and no inputs.
    pub fn new(model: impl Into<UntypedCoupled>) -> Scenario {
        Scenario {
            model: model.into(),
            until: Time::INFINITY,
            warm_up: Time::ZERO,
            parameters: Vec::new(),
            inputs: None,
            time_base: TimeBase::new(),
            notes: Arc::default(),
            rules: ResultRules::default(),
            tables: Vec::new(),
            texts: TextUsage::default(),
            is_classic: false,
            find_type_name: Arc::new(|_| None),
            tracks_visits: false,
            restoration: None,
            locate: Box::new(|_| {}),
            error: None,
        }
    }

    /// Sets the end time.
    #[must_use]
    pub fn until(self, until: Time) -> Scenario {
        Scenario { until, ..self }
    }

    /// Sets the time at which statistics start.
    #[must_use]
    pub fn warm_up(self, warm_up: Time) -> Scenario {
        Scenario { warm_up, ..self }
    }

    /// Makes every command run the model as [`Settings::classic`] does.
    #[must_use]
    pub fn classic(self) -> Scenario {
        Scenario { is_classic: true, ..self }
    }

    /// Makes every command run the model with [`Settings::track_visits`], so that it can read the waits of jobs.
    #[must_use]
    pub fn track_visits(self) -> Scenario {
        Scenario { tracks_visits: true, ..self }
    }

    /// Returns `settings` with the scenario's warm-up period and semantics.
    fn complete_settings(&self, mut settings: Settings) -> Result<Settings, Error> {
        settings.is_classic |= self.is_classic;
        settings.tracks_visits |= self.tracks_visits;
        let settings = settings.warm_up(self.warm_up);
        self.restoration.as_ref().map_or(Ok(settings), |it| it.adapt_settings(settings, self.until))
    }

    /// Sets the messages for the input ports of the top-level model.
    #[must_use]
    pub fn inputs(self, events: impl Into<Arc<Events>>) -> Scenario {
        Scenario { inputs: Some(events.into()), ..self }
    }

    /// Sets the time base with which commands read the files of `--inputs`.
    #[must_use]
    pub fn time_base(self, time_base: TimeBase) -> Scenario {
        Scenario { time_base, ..self }
    }

    /// Makes the simulation start from a checkpoint. If the scenario has inputs, they replace the saved pending input.
    #[must_use]
    pub fn restore(self, checkpoint: Checkpoint, mode: RestoreMode) -> Scenario {
        Scenario { restoration: Some(Restoration { checkpoint, mode }), ..self }
    }

    /// Returns whether the simulation starts from a checkpoint.
    pub fn is_restored(&self) -> bool {
        self.restoration.is_some()
    }

    /// Adds the result `name`, which each run computes from its other results, as `[results]` in a model file does.
    ///
    /// `formula` can read results such as `desk.wait`, earlier derived results, constant parameters, `t` and `warm_up`.
    /// `sum`, `mean`, `min` and `max` pool over an array, as in `mean(line[*].wait)`. If it is invalid,
    /// [`start`](Self::start) fails.
    #[must_use]
    pub fn with_result(mut self, name: &str, formula: &str) -> Scenario {
        self.rules
            .formulas
            .push((name.into(), Value::with_label(&format!("the formula of `{name}`"), formula)));
        self
    }

    /// Keeps only the results that [match](matches_key) one of `patterns`. If one matches no result,
    /// [`start`](Self::start) fails.
    #[must_use]
    pub fn select_results(mut self, patterns: impl IntoIterator<Item = impl Into<String>>) -> Scenario {
        self.rules.selection = patterns.into_iter().map(Into::into).collect();
        self
    }

    /// Returns the name and the formula of each derived result.
    pub fn iter_result_formulas(&self) -> impl Iterator<Item = (&str, &str)> {
        self.rules.formulas.iter().map(|(name, value)| (name.as_str(), value.get_source_text()))
    }

    /// Sets the texts for the report of a study.
    #[must_use]
    pub fn with_notes(self, notes: impl Into<Arc<StudyNotes>>) -> Scenario {
        Scenario { notes: notes.into(), ..self }
    }

    /// Takes the tables and the texts of the model's blocks out of `usage`, so that they are checked as in a model file.
    #[must_use]
    pub fn with_block_usage(mut self, usage: &BlockUsage) -> Scenario {
        (self.texts, self.tables) = (usage.jobs.take_texts(), usage.tables.take().into_iter().collect());
        // The other components can produce any text.
        self.texts.is_incomplete = true;
        self
    }

    /// Removes the result rules, and completes them with the parameters and the warnings about input files.
    /// Fails if there is no model, or if a comparison misses a spelling of its text.
    fn take_rules(&mut self) -> Result<ResultRules, Error> {
        self.error.take().map_or(Ok(()), |error| Err(Error::Input(error.to_string())))?;
        let mut rules = std::mem::take(&mut self.rules);
        let tables = self.tables.iter().chain(self.inputs.iter().flat_map(|events| events.summaries()));
        rules.warnings = tables.flat_map(|table| table.list_warnings(self.until)).collect();
        rules.warnings.extend(self.validate_texts()?);
        if !rules.formulas.is_empty() {
            let warm_up =
                self.restoration.as_ref().map_or(self.warm_up, |it| it.get_statistics_start(self.warm_up));
            let parse = |(name, text): &(String, String)| {
                Some((name.clone(), text.parse::<Formula>().ok()?.constant()?))
            };
            let constants =
                self.parameters.iter().filter_map(parse).chain([("warm_up".into(), warm_up.as_f64().into())]);
            for (name, number) in constants {
                rules.parameters.entry(name).or_insert(Binding::Constant(number));
            }
        }
        Ok(rules)
    }

    /// Rejects the comparisons that miss a spelling, and returns the warnings about texts that nothing produces.
    fn validate_texts(&mut self) -> Result<Vec<Warning>, Error> {
        if !self.texts.has_comparisons() {
            return Ok(Vec::new());
        }
        let mut ports = self.model.interface().inputs.ports().iter();
        let has_job_input = ports.any(|port| port.message_type == Some(MessageType::of::<Job>()));
        self.texts.is_incomplete |= self.is_restored() || (has_job_input && self.inputs.is_none());
        let messages = self.inputs.iter().flat_map(|events| events.iter()).map(|(.., message)| message);
        messages.filter_map(|message| message.downcast_ref()).for_each(|job| self.texts.record_job(job));
        let errors = self.texts.list_errors();
        if errors.is_empty() { Ok(self.texts.list_warnings()) } else { Err(Error::Structure(errors)) }
    }

    /// Sets the function that adds source locations to the structure errors that the kernel finds.
    #[must_use]
    #[cfg(feature = "model-file")]
    pub(crate) fn with_locator(self, locate: impl FnOnce(&mut Vec<StructureError>) + 'static) -> Scenario {
        Scenario { locate: Box::new(locate), ..self }
    }

    /// Builds the simulation with `settings` and the scenario's warm-up period, and schedules the inputs.
    ///
    /// # Errors
    /// Fails if the model's structure or a derived result is invalid, its initialization fails, an input cannot be
    /// injected, or the checkpoint does not fit.
    pub fn start(mut self, settings: Settings) -> Result<Simulation, Error> {
        let (rules, settings) = (self.take_rules()?, self.complete_settings(settings)?);
        let mut simulation = Simulation::with_settings(self.model, settings)
            .map_err(|error| add_source_locations(error, self.locate))?;
        rules.attach(&mut simulation)?;
        self.inputs.map_or(Ok(()), |events| events.inject(&mut simulation))?;
        self.restoration.map_or(Ok(()), |restoration| restoration.apply(&mut simulation))?;
        Ok(simulation)
    }

    /// Starts a distributed simulation with [`Simulation::on_cluster`]. `rebuild` must return the same scenario.
    ///
    /// # Errors
    /// Fails as [`start`](Self::start) and [`Simulation::on_cluster`] do.
    pub fn start_on(
        mut self,
        mut rebuild: impl FnMut() -> Result<Scenario, Error>,
        cluster: impl Cluster + 'static,
        settings: Settings,
        division: Option<&Division>,
    ) -> Result<Option<Simulation>, Error> {
        let (rules, settings) = (self.take_rules()?, self.complete_settings(settings)?);
        let (identity, mut first) = (format!("{:?}", self.parameters), Some(self.model));
        let build = || first.take().map_or_else(|| Ok(rebuild()?.model), Ok);
        let mut started = Simulation::on_cluster(cluster, build, &identity, settings, division)
            .map_err(|error| add_source_locations(error, self.locate))?;
        if let Some(simulation) = &mut started {
            rules.attach(simulation)?;
            self.inputs.map_or(Ok(()), |events| events.inject(simulation))?;
            self.restoration.map_or(Ok(()), |restoration| restoration.apply(simulation))?;
        }
        Ok(started)
    }
}

impl<P: Ports> From<Coupled<P>> for Scenario {
    fn from(model: Coupled<P>) -> Scenario {
        Scenario::new(model)
    }
}

/// Lets the function of a [`Recipe`] use `?`. Its error becomes that of [`Recipe::build`].
impl<M: Into<Scenario>, E: Into<Box<dyn std::error::Error>>> From<Result<M, E>> for Scenario {
    fn from(result: Result<M, E>) -> Scenario {
        result.map(Into::into).unwrap_or_else(|error| {
            let error = Diagnostic::without_span(error.into().to_string()).into();
            Scenario { error: Some(error), ..Scenario::new(Coupled::new()) }
        })
    }
}
