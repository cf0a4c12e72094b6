//! Rejects misspelled and repeated keys in a scenario. Keys for other tools are ignored, with all that they contain.

use std::collections::HashMap;

use imminent_config::arguments::{
    Diagnostic, Diagnostics, Entry, ErrorReported, ParseResult, Value, ValueKind,
};
use imminent_formula::did_you_mean;

use super::Sections;

/// The keys of a table, or of each table in a list.
enum Schema {
    /// These keys are read. Any other key may belong to another tool.
    Fixed(&'static [(&'static str, &'static Schema)]),
    /// Every key is a name that the user chooses.
    Names(&'static Schema),
    /// A list of `NEIGHBORHOOD` tables in a grid, or a table of vicinities in a graph.
    Neighborhoods,
    /// Only another tool requires the contents to be valid.
    Ignored,
}

static DATA: Schema = Schema::Names(&DATA);
static FILE: Schema = Schema::Fixed(&[("scenario", &GRID), ("cells", &CELLS), ("viewer", &Schema::Ignored)]);
static GRID: Schema = Schema::Fixed(&[("shape", &DATA), ("origin", &DATA), ("wrapped", &DATA)]);
static CELLS: Schema = Schema::Names(&ENTRY);
static ENTRY: Schema = Schema::Fixed(&[
    ("model", &DATA),
    ("cell_type", &DATA),
    ("delay", &DATA),
    ("state", &DATA),
    ("config", &DATA),
    ("neighborhood", &Schema::Neighborhoods),
    ("cell_map", &DATA),
    ("eic", &DATA),
    ("eoc", &DATA),
]);
static NEIGHBORHOOD: Schema = Schema::Fixed(&[
    ("type", &DATA),
    ("vicinity", &DATA),
    ("range", &DATA),
    ("neighbors", &DATA),
    ("p", &DATA),
]);

/// Validates the keys of a JSON file.
pub(super) fn validate_file(document: &Value, diagnostics: &Diagnostics) -> ParseResult<()> {
    let mut validator = Validator { diagnostics, is_misspelling: is_near_miss, error: None };
    validator.validate(document, &FILE);
    validator.error.map_or(Ok(()), Err)
}

impl Sections {
    /// Validates the keys of a scenario in a model file. No other tool reads one, so more distant misspellings count.
    pub fn validate_keys(&self, diagnostics: &Diagnostics) {
        let is_misspelling =
            |key: &str, known: &str| is_near_miss(key, known) || did_you_mean(key, [known]).is_some();
        let mut validator = Validator { diagnostics, is_misspelling, error: None };
        self.scenario.iter().for_each(|grid| validator.validate(grid, &GRID));
        self.cells.iter().for_each(|cells| validator.validate(cells, &CELLS));
    }
}

struct Validator<'a> {
    diagnostics: &'a Diagnostics,
    /// Whether an unknown key is a misspelling of a known one.
    is_misspelling: fn(&str, &str) -> bool,
    error: Option<ErrorReported>,
}

impl Validator<'_> {
    /// The parsers limit nesting, so recursion is safe.
    fn validate(&mut self, value: &Value, schema: &Schema) {
        match (&value.kind, schema) {
            (ValueKind::List(items), Schema::Neighborhoods) => {
                items.iter().for_each(|item| self.validate(item, &NEIGHBORHOOD));
            }
            (ValueKind::List(items), _) => items.iter().for_each(|item| self.validate(item, schema)),
            (ValueKind::Table(table), _) => {
                self.validate_table(&table.0, schema);
                if std::ptr::eq(schema, &CELLS) {
                    self.validate_default_entry(&table.0);
                }
            }
            _ => {}
        }
    }

    fn validate_table(&mut self, entries: &[Entry], schema: &Schema) {
        let mut first_spans = HashMap::new();
        for entry in entries {
            let inner_schema = match schema {
                Schema::Fixed(known) => match known.iter().find(|(key, _)| *key == entry.key) {
                    Some((_, inner_schema)) => inner_schema,
                    None => {
                        self.validate_spelling(entry, known.iter().map(|(key, _)| *key));
                        continue;
                    }
                },
                Schema::Names(inner_schema) => inner_schema,
                Schema::Neighborhoods => &DATA,
                Schema::Ignored => return,
            };
            if let Some(first) = first_spans.insert(&entry.key, &entry.span) {
                self.error = Some(self.diagnostics.add_with(|| {
                    Diagnostic::new(&entry.span, format!("the key `{}` is repeated", entry.key)).with_help(
                        format!("it replaces the one on line {}; rename or remove one of them", first.line()),
                    )
                }));
            }
            self.validate(&entry.value, inner_schema);
        }
    }

    /// Entry names are arbitrary, so one counts as a misspelled `default` only if that is absent and it has no cells.
    fn validate_default_entry(&mut self, entries: &[Entry]) {
        let has_cell_map =
            |entry: &Entry| matches!(&entry.value.kind, ValueKind::Table(it) if it.get("cell_map").is_some());
        if entries.iter().all(|entry| entry.key != "default") {
            for entry in
                entries.iter().filter(|entry| is_near_miss(&entry.key, "default") && !has_cell_map(entry))
            {
                self.validate_spelling(entry, ["default"].into_iter());
            }
        }
    }

    fn validate_spelling<'k>(&mut self, entry: &Entry, known_keys: impl Iterator<Item = &'k str>) {
        let candidates = known_keys.filter(|known| (self.is_misspelling)(&entry.key, known));
        if let Some(nearest) = candidates.min_by_key(|known| strsim::osa_distance(&entry.key, known)) {
            let diagnostic = Diagnostic::new(&entry.span, format!("unknown key `{}`", entry.key));
            self.error =
                Some(self.diagnostics.add(diagnostic.with_help(format!("did you mean `{nearest}`?"))));
        }
    }
}

/// Returns whether `key` is `known` with a typo, in another case, with other separators, or truncated.
///
/// The allowed edit distance is small, because `name` and `style` are not misspellings of `range` and `state`.
fn is_near_miss(key: &str, known: &str) -> bool {
    let [key, known] = [key, known].map(|text| text.to_lowercase().replace(['_', '-', ' '], ""));
    let max_distance = match known.len() {
        ..4 => usize::from(key.len() == 3 && key.chars().all(|letter| known.contains(letter))),
        4..8 => 1,
        8..12 => 2,
        _ => 4,
    };
    let is_truncated = key.len() >= 4 && known.starts_with(&key);
    is_truncated
        || (key.len().abs_diff(known.len()) <= max_distance
            && strsim::osa_distance(&key, &known) <= max_distance)
}
