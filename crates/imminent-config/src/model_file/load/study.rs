//! Parses the tables that describe a study: `[results]`, `[scenarios]` and `[study]`.

use std::sync::Arc;

use super::model::{into_table, is_word, take_table};
use crate::arguments::{ArgumentContext, Diagnostic, Entry, Table};
use crate::factory::{Overrides, StudyNotes};
use crate::model_file::definition::{Positions, Study};

pub const NOTE_KEYS: [&str; 6] =
    ["title", "objectives", "system", "conclusions", "future_work", "references"];

pub fn take_study(table: &mut Table, parameters: &Positions, context: ArgumentContext<'_>) -> Study {
    let [results, scenarios, notes] =
        ["results", "scenarios", "study"].map(|key| take_table(table, key, context.diagnostics));
    results.0.iter().for_each(|entry| validate_result(entry, parameters, context));
    Study {
        results: results.0.into_iter().map(|entry| (entry.key, entry.value)).collect(),
        scenarios: scenarios.0.into_iter().map(|entry| parse_scenario(entry, parameters, context)).collect(),
        notes: Arc::new(parse_notes(notes, context)),
    }
}

fn validate_result(Entry { key, span, value }: &Entry, parameters: &Positions, context: ArgumentContext<'_>) {
    let _ = context.argument(key, value).with_syntax(|_| Ok(()));
    let help = match key.as_str() {
        _ if !is_word(key) => "formulas need a name of letters, digits and `_`",
        _ if parameters.contains_key(key) => "a parameter has this name",
        "t" | "warm_up" => "formulas read this as a time of the run",
        "replication" | "seed" | "error" | "command" | "scenario" => {
            "the CSV of a sweep has a column of this name"
        }
        _ => return,
    };
    context
        .diagnostics
        .add(Diagnostic::new(span, format!("`{key}` cannot be a result's name")).with_help(help));
}

fn parse_scenario(entry: Entry, parameters: &Positions, context: ArgumentContext<'_>) -> (String, Overrides) {
    if entry.key.trim().is_empty() || entry.key.contains([',', '=']) {
        let diagnostic = Diagnostic::new(&entry.span, format!("`{}` cannot be a scenario's name", entry.key));
        context.diagnostics.add(diagnostic.with_help("a name is not empty, and has no `,` and no `=`"));
    }
    let mut values = Vec::new();
    for Entry { key, span, value } in into_table(&entry.key, entry.value, context.diagnostics).0 {
        if !parameters.contains_key(&key) {
            let diagnostic = Diagnostic::new(&span, format!("the model has no parameter `{key}` to set"));
            context.diagnostics.add_with(|| diagnostic.suggest(&key, list_names(parameters)));
        }
        values.push((key, value));
    }
    (entry.key, Overrides::from_distinct(values))
}

/// Returns the names in order of declaration.
fn list_names(parameters: &Positions) -> impl Iterator<Item = &str> {
    let mut entries = Vec::from_iter(parameters);
    entries.sort_by_key(|&(_, position)| position);
    entries.into_iter().map(|(name, _)| name.as_str())
}

fn parse_notes(mut table: Table, context: ArgumentContext<'_>) -> StudyNotes {
    let [title, objectives, system, conclusions, future_work, references] =
        NOTE_KEYS.map(|key| Some(context.argument(key, &table.remove(key)?).text().ok()?.to_owned()));
    for Entry { key, span, .. } in &table.0 {
        context
            .diagnostics
            .add(Diagnostic::new(span, format!("unknown key `{key}`")).suggest(key, NOTE_KEYS));
    }
    StudyNotes { title, objectives, system, conclusions, future_work, references }
}
