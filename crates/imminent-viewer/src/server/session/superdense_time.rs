//! Identifies a step within a run.

use imminent_core::Time;
use serde::Serialize;

/// A model time and a step number at that time, as in a trace. A run has reached it once that step is complete.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(super) struct SuperdenseTime {
    #[serde(serialize_with = "serialize_as_text")]
    pub time: Time,
    pub step: u64,
}

impl SuperdenseTime {
    /// Returns the instant after all steps at `time`.
    pub const fn end_of(time: Time) -> SuperdenseTime {
        SuperdenseTime { time, step: u64::MAX }
    }

    pub fn has_step_number(self) -> bool {
        self.step != u64::MAX
    }
}

/// Serializes `time` as a string, since a JavaScript number would lose digits.
fn serialize_as_text<S: serde::Serializer>(time: &Time, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(time)
}
