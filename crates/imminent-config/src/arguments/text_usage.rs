//! The texts that a model produces and those that it compares with, to find a comparison that can never hold, or
//! that misses another spelling.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use imminent::{StructureError, Warning};
use imminent_formula::{Formula, NodeKind, Symbol, TextUse};

use super::{Span, Value, ValueKind};
use crate::input::fold_spelling;
use crate::values::{Attribute, Job};

/// A model with more misspelled texts gets the other warnings once these are fixed.
const MAX_WARNING_COUNT: usize = 20;
/// The number of other spellings that an error lists.
const MAX_VARIANT_COUNT: usize = 5;

#[derive(Clone, Default)]
pub(crate) struct TextUsage {
    produced: HashSet<Symbol>,
    /// The texts in the jobs of tables and lists, each with its attribute.
    data: HashSet<(Attribute, Symbol)>,
    /// Whether jobs can have texts that are not recorded here.
    pub is_incomplete: bool,
    /// The location of the first comparison with each text.
    compared: BTreeMap<&'static str, (Symbol, Span)>,
    /// The fingerprints of the lists whose texts have been recorded.
    visited_lists: HashSet<u64>,
}

impl TextUsage {
    /// Records the texts in `formula`, which was bound from `value`.
    pub fn record_formula(&mut self, formula: &Formula, value: &Value) {
        let root = if let ValueKind::Text(text) = &value.kind { text.syntax().ok() } else { None };
        let Some(root) = root.filter(|syntax| formula.has_text() || syntax.text().contains(['\'', '"']))
        else {
            return;
        };
        // A branch that a parameter has excluded counts too, so that a sweep over that parameter gives no warning.
        root.root().visit_uncompared_texts(&mut |text| _ = self.produced.insert(text));
        let locate = |text| {
            let literal =
                root.root().find(&|node| matches!(node.kind, NodeKind::Text(other) if other == text));
            literal.map_or_else(|| value.span.clone(), |node| value.get_subspan(node.span.clone()))
        };
        formula.tree().visit_texts(&mut self.visited_lists, &mut |text, text_use| match text_use {
            TextUse::Value => _ = self.produced.insert(text),
            TextUse::Comparison => {
                _ = self.compared.entry(text.as_str()).or_insert_with(|| (text, locate(text)))
            }
        });
    }

    /// Records the texts in the attributes of `job`, and in those of its members.
    pub fn record_job(&mut self, job: &Job) {
        job.visit_attributes(|attribute, value| {
            self.produced.extend(value.as_symbol().filter(|&text| self.data.insert((attribute, text))));
        });
        job.members().iter().for_each(|member| self.record_job(member));
    }

    pub fn has_comparisons(&self) -> bool {
        !self.compared.is_empty()
    }

    /// Returns an error for each compared text that misses a spelling of itself, as 'high' misses 'High'. A spelling
    /// with a comparison of its own is a different value.
    pub fn list_errors(&self) -> Vec<StructureError> {
        let mut by_spelling = HashMap::<_, Vec<_>>::new();
        for (text, _) in self.compared.values() {
            by_spelling.entry(fold_spelling(text.as_str())).or_default().push(*text);
        }
        let data = self.data.iter().map(|&(attribute, text)| (Some(attribute), text));
        let literals = self.produced.iter().filter(|_| !self.is_incomplete).map(|&text| (None, text));
        let mut missed = BTreeMap::<_, BTreeSet<_>>::new();
        for (attribute, variant) in
            data.chain(literals).filter(|(_, it)| !self.compared.contains_key(it.as_str()))
        {
            for &text in by_spelling.get(&fold_spelling(variant.as_str())).into_iter().flatten() {
                // If `text` occurs only in another attribute or in a formula, `variant` is an unrelated value.
                if !self.produced.contains(&text)
                    || attribute.is_some_and(|it| self.data.contains(&(it, text)))
                {
                    missed.entry(text.as_str()).or_default().insert(variant.as_str());
                }
            }
        }
        let create_error = |(text, variants): (&str, BTreeSet<&str>)| {
            let variants =
                variants.iter().take(MAX_VARIANT_COUNT).map(|it| format!("'{}'", it.escape_debug()));
            let ((text, span), variants) = (&self.compared[text], Vec::from_iter(variants).join(", "));
            let message = format!(
                "the comparison with {text:?} does not match the value {variants}, since letter case and spacing \
                 count; use one spelling in the formula and the data, or compare with each"
            );
            StructureError {
                path: String::new(),
                message,
                coupling: None,
                source_location: Some(format_location(span)),
            }
        };
        missed.into_iter().take(MAX_WARNING_COUNT).map(create_error).collect()
    }

    /// Returns a warning for each text that a formula compares with and that nothing produces.
    pub fn list_warnings(&self) -> Vec<Warning> {
        let create_warning = |(text, span): &(Symbol, Span)| {
            let nearest =
                imminent_formula::find_closest(text.as_str(), self.produced.iter().map(|it| it.as_str()));
            let help = nearest.map(|nearest| format!("; did you mean '{}'?", nearest.escape_debug()));
            Warning {
                component: format_location(span),
                message: format!(
                    "no value ever equals {text:?}, since nothing in the model or its input files produces that text{}",
                    help.unwrap_or_default()
                ),
                is_defect: false,
            }
        };
        let unproduced =
            self.compared.values().filter(|(text, _)| !self.is_incomplete && !self.produced.contains(text));
        unproduced.take(MAX_WARNING_COUNT).map(create_warning).collect()
    }
}

/// Returns the file and the line of `span`, or its formula if that is in no file.
fn format_location(span: &Span) -> String {
    match span.source.path.as_os_str().is_empty() {
        true => span.source.text.clone(),
        false => format!("{}:{}", span.source.path.display(), span.line()),
    }
}
