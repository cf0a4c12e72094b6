//! The scope and the environment of formulas that read a job.

use std::sync::Arc;

use imminent::fail;
use imminent_formula::{Binding, Environment, Formula, Scope};

use super::{Draw, EvaluationContext, Evaluator, LetBindings};
use crate::values::{Attribute, Job};

/// A variable that a name was bound to.
#[derive(Clone, Copy)]
pub(super) enum Slot {
    Now,
    Id,
    Created,
    Attribute(Attribute),
    /// An attribute of the same name takes precedence, since models that set one are older than the property.
    Property(Attribute, Property),
    Let(usize),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Property {
    Generator,
    Uid,
    LastWait,
    TotalWait,
    /// A wait, in a run that does not track visits.
    UntrackedWait,
}

const PROPERTIES: [(&str, Property); 4] = [
    ("job.generator", Property::Generator),
    ("job.uid", Property::Uid),
    ("job.last_wait", Property::LastWait),
    ("job.total_wait", Property::TotalWait),
];

impl Slot {
    pub fn is_wait(&self) -> bool {
        matches!(self, Slot::Property(_, Property::LastWait | Property::TotalWait))
    }
}

#[inline(never)]
fn read_property(job: &Job, attribute: Attribute, property: Property) -> f64 {
    match (job.get_scalar(attribute), property) {
        (Some(value), _) => value.to_formula_value(),
        (None, Property::Generator) => job.id.generator as f64,
        (None, Property::Uid) => job.id.to_unique_number().unwrap_or_else(|| {
            fail!("`job.uid` cannot represent {job:?} exactly; use both `job.generator` and `job.id`")
        }),
        (None, Property::LastWait) => job.last_wait().as_f64(),
        (None, Property::TotalWait) => job.total_wait().as_f64(),
        (None, Property::UntrackedWait) => fail!(
            "a formula reads `job.{attribute:?}`, but waits are not tracked; call `track_visits` on the `Settings` or \
             the `Scenario`"
        ),
    }
}

/// Extends an outer scope with `t`, `job.…` and a block's `let` names, for one formula.
pub(crate) struct JobScope<'a> {
    outer: &'a mut dyn Scope,
    lets: &'a LetBindings,
    slots: Vec<Slot>,
}

impl<'a> JobScope<'a> {
    pub fn new(outer: &'a mut dyn Scope, lets: &'a LetBindings) -> Self {
        JobScope { outer, lets, slots: Vec::new() }
    }

    /// Creates the value source for `formula`, which must have been bound in this scope.
    pub fn finish(self, formula: Formula) -> Draw {
        match formula.constant() {
            Some(number) => number.into(),
            None => Draw::from_evaluator(Evaluator::Formula(Arc::new((formula, self.slots)))),
        }
    }

    fn add_variable(&mut self, slot: Slot) -> Option<Binding> {
        self.slots.push(slot);
        Some(Binding::Variable(self.slots.len() - 1))
    }
}

impl Scope for JobScope<'_> {
    fn lookup(&mut self, name: &str) -> Option<Binding> {
        match self.lets.lookup(name) {
            Some(Binding::Variable(index)) => return self.add_variable(Slot::Let(index)),
            Some(constant) => return Some(constant),
            None => {}
        }
        self.outer.lookup(name).or_else(|| match name {
            "t" => self.add_variable(Slot::Now),
            "job.id" => self.add_variable(Slot::Id),
            "job.created" => self.add_variable(Slot::Created),
            _ => match Attribute::try_new(name.strip_prefix("job.")?) {
                Ok(attribute) => self.add_variable(match PROPERTIES.iter().find(|(own, _)| *own == name) {
                    Some(&(_, property)) => Slot::Property(attribute, property),
                    None => Slot::Attribute(attribute),
                }),
                Err(cause) => Some(Binding::Rejected(cause)),
            },
        })
    }

    fn allows_text(&self) -> bool {
        true
    }

    fn names(&self) -> Vec<String> {
        let own = ["t", "job.id", "job.created"]
            .into_iter()
            .chain(PROPERTIES.map(|(name, _)| name))
            .chain(self.lets.names());
        own.map(String::from).chain(self.outer.names()).collect()
    }
}

pub(super) struct JobEnvironment<'a> {
    pub slots: &'a [Slot],
    pub context: &'a EvaluationContext<'a>,
}

impl Environment for JobEnvironment<'_> {
    #[inline(always)]
    fn allows_text(&self) -> bool {
        true
    }

    #[inline]
    fn variable(&self, slot: usize) -> f64 {
        match (self.slots.get(slot), self.context.job) {
            (Some(&Slot::Attribute(attribute)), Some(job)) if let Some(value) = job.get_direct(attribute) => {
                value.to_formula_value()
            }
            (Some(Slot::Now), _) => self.context.now.as_f64(),
            _ => self.read_in_general(slot),
        }
    }
}

impl JobEnvironment<'_> {
    #[inline(never)]
    fn read_in_general(&self, slot: usize) -> f64 {
        let job = || self.context.job.unwrap_or_else(|| fail!("a formula reads a job, but there is none"));
        match self.slots[slot] {
            Slot::Now => self.context.now.as_f64(),
            Slot::Id => job().id.serial as f64,
            Slot::Created => job().created.as_f64(),
            Slot::Attribute(attribute) => job()
                .get_scalar(attribute)
                .unwrap_or_else(|| fail!("a formula reads `job.{attribute:?}`, which {:?} lacks", job()))
                .to_formula_value(),
            Slot::Property(attribute, property) => read_property(job(), attribute, property),
            Slot::Let(index) => self.context.lets[index],
        }
    }
}
