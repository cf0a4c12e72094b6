//! What the components of a model read of jobs, and what they set.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};

use super::{Diagnostic, Diagnostics, Span, TextUsage};
use crate::values::{Attribute, Job};

/// Collects the attributes that the blocks of one model read and set, to report those that nothing sets.
#[derive(Default)]
pub struct JobUsage {
    /// The location of the first read of each attribute.
    reads: RefCell<BTreeMap<&'static str, Span>>,
    /// The names that are set. One that ends in `.` stands for all that begin with it.
    assignments: RefCell<BTreeSet<&'static str>>,
    has_unknown_source: Cell<bool>,
    pub(crate) texts: RefCell<TextUsage>,
    tracks_visits: Cell<bool>,
}

impl JobUsage {
    pub(crate) fn record_read(&self, attribute: Attribute, locate: impl FnOnce() -> Span) {
        self.reads.borrow_mut().entry(attribute.name()).or_insert_with(locate);
    }

    /// Records that a block sets the attribute `name`.
    pub fn record_assignment(&self, name: &'static str) {
        self.assignments.borrow_mut().insert(name);
    }

    /// Records that a block emits `jobs`, and so sets their attributes and those of their members.
    pub fn record_jobs<'a>(&self, jobs: impl IntoIterator<Item = &'a Job>) {
        // A table has millions of jobs with the same few attributes.
        let mut seen = Job::default();
        for job in jobs {
            seen.inherit_attributes(job);
            self.texts.borrow_mut().record_job(job);
            if !job.members().is_empty() {
                self.record_jobs(job.members().iter().collect::<Vec<_>>());
            }
        }
        seen.visit_attributes(|attribute, _| self.record_assignment(attribute.name()));
    }

    /// Records that jobs with any attributes can enter the model.
    pub fn record_unknown_source(&self) {
        self.has_unknown_source.set(true);
    }

    /// Records that a component reads the waits of jobs.
    pub fn require_visit_tracking(&self) {
        self.tracks_visits.set(true);
    }

    /// Returns whether a component reads the waits of jobs.
    pub fn tracks_visits(&self) -> bool {
        self.tracks_visits.get()
    }

    /// Removes and returns the record of texts.
    pub(crate) fn take_texts(&self) -> TextUsage {
        let mut texts = self.texts.take();
        texts.is_incomplete = self.has_unknown_source.get();
        texts
    }

    /// Records a diagnostic for each attribute that is read and never set, unless jobs have an unknown source.
    pub fn validate(&self, diagnostics: &Diagnostics) {
        let assignments = self.assignments.borrow();
        let is_set = |name: &str| {
            assignments.contains(name)
                || name.find('.').is_some_and(|dot| assignments.contains(&name[..=dot]))
        };
        let reads = self.reads.borrow();
        for (name, span) in reads.iter().filter(|(name, _)| !self.has_unknown_source.get() && !is_set(name)) {
            let properties = ["id", "created", "generator", "uid", "last_wait", "total_wait"];
            let names = assignments.iter().copied().filter(|name| !name.ends_with('.')).chain(properties);
            let help = imminent_formula::did_you_mean(name, names).unwrap_or_else(|| {
                "set it in the `attributes` of a `job_generator`, or with an `assign`".into()
            });
            diagnostics
                .add(Diagnostic::new(span, format!("nothing sets the attribute `{name}`")).with_help(help));
        }
    }
}
