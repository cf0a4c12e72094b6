//! The findings of a check, and their text and JSON formats.

use std::collections::BTreeSet;
use std::fmt;

use imminent_core::{Error, Time, Warning};
use serde::Serialize;

use super::Tie;

/// The maximum number of lines of unconnected ports in the text of a report.
const MAX_PORT_LINES: usize = 20;

/// The result of a [`Check`](super::Check). Its `Display` text is the output of `imminent check`.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The detected modeling errors. The check passes if there are none.
    pub findings: Vec<Finding>,
    /// The ports without a coupling, which are not errors. Names that differ only in indices share one entry.
    pub unconnected: Vec<String>,
    /// The simultaneous events, if the check [lists](super::Check::list_ties) them. They are not errors.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ties: Option<Vec<Tie>>,
    /// The warnings of the components, and of the check itself. They do not make it fail.
    pub warnings: Vec<String>,
    /// The names of the declared test inputs that the model was run with.
    pub test_inputs: Vec<String>,
    /// The latest model time that a run reached.
    pub time: Time,
    /// The number of transitions in the longest run.
    pub transitions: u64,
    /// Whether a run without an end time was stopped by the transition budget.
    #[serde(rename = "is_cut_short")]
    pub is_truncated: bool,
}

/// One modeling error that a check detected.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// The category of the error.
    #[serde(rename = "mistake")]
    pub kind: FindingKind,
    /// The path of the first affected component, if any.
    pub component: Option<String>,
    /// The time of the first occurrence, or `None` if the error was found by static analysis.
    pub time: Option<Time>,
    /// The full description, which may have several lines.
    pub message: String,
}

/// The category of a [`Finding`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FindingKind {
    /// A result depends on the order within a bag, where DEVS defines none.
    BagOrder,
    /// Two runs with the same seed differ.
    NotRepeatable,
    /// A message changes or fails in a serialization round trip.
    Serialization,
    /// Time cannot advance.
    ZeroTimeLoop,
    /// A component can never make a transition.
    Unreachable,
    /// The model could not be built, or failed while it ran.
    #[serde(rename = "fault")]
    ModelError,
    /// A component needs one number, and discards some of the different ones in a bag.
    DiscardedInput,
    /// A component reported a defect of the model, such as a deadlock.
    Defect,
    /// No component made a transition, so nothing was checked.
    NoTransition,
    /// A Python model changes a message, or another object that belongs to a different component.
    SharedMutation,
    /// The output function of a Python model changes its state.
    OutputMutation,
}

impl Report {
    /// Returns whether there are no findings.
    pub fn passed(&self) -> bool {
        self.findings.is_empty()
    }

    /// Adds the warnings of a run that ended at `time`. A defect becomes a finding.
    pub(super) fn add_warnings(&mut self, warnings: &[Warning], time: Time) {
        let earlier_warnings = BTreeSet::from_iter(self.warnings.clone());
        for warning in warnings {
            let (component, message) = (Some(warning.component.clone()), warning.to_string());
            if warning.is_defect {
                let (kind, time) = (FindingKind::Defect, Some(time));
                self.findings.push(Finding { kind, component, time, message });
            } else if !earlier_warnings.contains(&message) {
                self.warnings.push(message);
            }
        }
    }

    /// Asserts that the check passed.
    ///
    /// # Panics
    /// Panics with the text of the report if there are findings.
    #[track_caller]
    pub fn assert_passed(&self) {
        assert!(self.passed(), "{self}");
    }
}

impl From<Error> for Finding {
    fn from(error: Error) -> Finding {
        let message = error.to_string();
        let (kind, component, time) = match error {
            Error::ZeroTimeLoop { time, components } => {
                (FindingKind::ZeroTimeLoop, components.into_iter().next(), Some(time))
            }
            Error::TooManyMessages { time, senders, .. } | Error::MessageGrowth { time, senders, .. } => {
                (FindingKind::ModelError, senders.into_iter().next(), Some(time))
            }
            Error::Model { component, time, .. } | Error::OutOfRange { component, time } => {
                (FindingKind::ModelError, Some(component), Some(time))
            }
            _ => (FindingKind::ModelError, None, None),
        };
        Finding { kind, component, time, message }
    }
}

impl fmt::Display for FindingKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            FindingKind::BagOrder => "bag order",
            FindingKind::NotRepeatable => "not repeatable",
            FindingKind::Serialization => "serialization",
            FindingKind::ZeroTimeLoop => "zero-time loop",
            FindingKind::Unreachable => "unreachable",
            FindingKind::ModelError => "model error",
            FindingKind::DiscardedInput => "discarded input",
            FindingKind::Defect => "defect",
            FindingKind::NoTransition => "no transition",
            FindingKind::SharedMutation => "shared mutation",
            FindingKind::OutputMutation => "output mutation",
        })
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.kind, self.message.replace('\n', "\n  "))
    }
}

/// Splits an entry of [`Report::unconnected`] before its last dot.
fn split_owner(port: &str) -> (&str, &str) {
    port.split_at(port.rfind('.').unwrap_or(0))
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.unconnected.is_empty() {
            writeln!(f, "unconnected ports (not a mistake):")?;
            let mut groups = self.unconnected.chunk_by(|a, b| split_owner(a).0 == split_owner(b).0);
            for group in groups.by_ref().take(MAX_PORT_LINES) {
                write!(f, "  {}", group[0])?;
                group[1..].iter().try_for_each(|port| write!(f, ", {}", split_owner(port).1))?;
                writeln!(f)?;
            }
            if let omitted_count @ 1.. = groups.flatten().count() {
                writeln!(f, "  and {omitted_count} more")?;
            }
        }
        if let Some(ties) = &self.ties {
            writeln!(f, "{}", if ties.is_empty() { "ties: none" } else { "ties (not a mistake):" })?;
            ties.iter().try_for_each(|tie| writeln!(f, "  {tie}"))?;
        }
        if !self.test_inputs.is_empty() {
            writeln!(f, "test inputs: `{}`", self.test_inputs.join("`, `"))?;
        }
        self.findings.iter().try_for_each(|finding| writeln!(f, "{finding}"))?;
        match self.findings.len() {
            0 => f.write_str("passed: no mistakes"),
            1 => f.write_str("failed: 1 mistake"),
            count => write!(f, "failed: {count} mistakes"),
        }?;
        write!(f, " in {} transitions, up to time {}", self.transitions, self.time)?;
        f.write_str(if self.is_truncated { "; give an end time to look further" } else { "" })
    }
}
