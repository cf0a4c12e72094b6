//! Loads a scenario whose rules are written in Rust.

use std::error::Error;
use std::path::Path;

use imminent::Message;
use imminent_config::arguments::{
    ArgumentContext, BuildError, Diagnostic, Diagnostics, ParseResult, Span, collect_all,
};

use super::{Entry, Scenario, collect_leaves, read_colorings};
use crate::cell::{Behavior, Rule, SpaceDefinition, collect_field_names};
use crate::space::CellSpace;

type RuleResult<R> = Result<R, Box<dyn Error>>;

impl<R: Rule<I>, I: Message> CellSpace<R, I> {
    /// Reads a Cadmium scenario from `path`. `rule` is called once for each entry of `cells`.
    ///
    /// Each `state` is deserialized, so `#[serde(default)]` supplies the fields that a scenario omits.
    ///
    /// ```no_run
    /// # use imminent_cells::{Cell, CellSpace, Rule};
    /// #[derive(serde::Deserialize)]
    /// struct Cooling {
    ///     rate: f64,
    /// }
    /// # impl Rule for Cooling {
    /// #     type State = f64;
    /// #     fn next(&self, cell: &mut Cell<f64>) -> f64 { cell.state * self.rate }
    /// # }
    ///
    /// let plate = CellSpace::load("plate.json", |entry| Ok(entry.config::<Cooling>()?))?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// Fails if the file cannot be read, the scenario is invalid, a `state` does not match `R::State`, or `rule` fails.
    pub fn load(
        path: impl AsRef<Path>,
        rule: impl FnMut(&Entry) -> RuleResult<R>,
    ) -> Result<Self, BuildError> {
        Self::from_text(&Span::read(path.as_ref()).map_err(Diagnostic::without_span)?, rule)
    }

    /// Reads a scenario from the text `json`.
    ///
    /// # Errors
    /// Fails if [`load`](Self::load) would fail for a file with this text.
    pub fn parse(json: &str, rule: impl FnMut(&Entry) -> RuleResult<R>) -> Result<Self, BuildError> {
        Self::from_text(&Span::from_text("scenario", json), rule)
    }

    fn from_text(text: &Span, mut rule: impl FnMut(&Entry) -> RuleResult<R>) -> Result<Self, BuildError> {
        let diagnostics = Diagnostics::default();
        let context = ArgumentContext { names: &(), diagnostics: &diagnostics };
        let space = Scenario::parse(text, context).and_then(|scenario| {
            let kinds = collect_all(scenario.entries.iter().map(|entry| {
                let rule = rule(entry).map_err(|error| {
                    let located = error.downcast_ref::<BuildError>().and_then(|it| it.diagnostics.first());
                    let create_diagnostic = || Diagnostic::new(&entry.span, error.to_string());
                    diagnostics.add(located.cloned().unwrap_or_else(create_diagnostic))
                });
                let state = read_state(entry, context);
                Ok(Behavior { rule: rule?, state: state?, delay_type: entry.delay_type })
            }))?;
            let mut space = scenario.create_space(kinds);
            space.metadata.colorings = scenario.read_valid_colorings(&space.metadata.fields);
            Ok(space)
        });
        diagnostics.finish(space)
    }
}

impl Scenario {
    pub fn create_space<R: Rule<I>, I: Message>(&self, kinds: Vec<Behavior<R, R::State>>) -> CellSpace<R, I> {
        let connections = self.entries.iter().map(|entry| entry.connections.clone()).collect();
        CellSpace::new(SpaceDefinition { layout: self.layout.clone(), kinds }, connections)
    }

    /// Reads the scenario's `viewer`. It may have been written for another tool, so invalid entries are skipped.
    pub fn read_valid_colorings(&self, fields: &[String]) -> Vec<crate::Coloring> {
        let context = ArgumentContext { names: &(), diagnostics: &Diagnostics::default() };
        read_colorings(self.viewer.as_ref(), fields, context)
    }
}

fn read_state<S: Message>(entry: &Entry, context: ArgumentContext<'_>) -> ParseResult<S> {
    let mut unknown = Vec::new();
    let state = entry.deserialize("state", context, |name| unknown.push(name))?;
    collect_all(unknown.iter().map(|name| -> ParseResult<()> {
        let written = collect_leaves(entry.get("state")).into_iter().find(|(leaf, _)| leaf == name);
        let span =
            written.map(|(_, value)| value).or(entry.get("state")).map_or(&entry.span, |value| &value.span);
        let diagnostic = Diagnostic::new(span, format!("the cells have no field `{name}`"));
        let fields = collect_field_names(&state);
        Err(context.diagnostics.add(diagnostic.suggest(name, fields.iter().map(String::as_str))))
    }))?;
    Ok(state)
}
