//! The summary that a run prints when it ends.

use std::io::{self, Write};

use imminent_core::parts::PartitionReport;
use imminent_core::{Error, Results, Simulation, StopReason, Time};
use imminent_viewer::report::format_value;
use indicatif::HumanCount;
use serde::ser::{SerializeMap, Serializer};

use super::end_condition::EndCause;
use super::real_time::RealTimeReport;
use super::unpaced::RunOutcome;

/// The JSON form omits the speed, so that it is deterministic for unpaced runs.
#[derive(serde::Serialize)]
pub struct Summary {
    time: Time,
    pub transitions: u64,
    /// Those of the run that saved the checkpoint, which do not count toward the speed.
    #[serde(skip)]
    pub restored_transitions: u64,
    #[serde(flatten, serialize_with = "serialize_with_warnings")]
    pub results: Results,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    interrupted: bool,
    #[serde(flatten)]
    pub real_time: Option<RealTimeReport>,
    #[serde(skip)]
    pub run: RunOutcome,
    #[serde(skip)]
    partitions: Option<PartitionReport>,
}

/// Writes the keys `results` and `warnings`.
fn serialize_with_warnings<S: Serializer>(results: &Results, serializer: S) -> Result<S::Ok, S::Error> {
    let mut map = serializer.serialize_map(Some(2))?;
    map.serialize_entry("results", results)?;
    map.serialize_entry("warnings", &Vec::from_iter(results.warnings().iter().map(ToString::to_string)))?;
    map.end()
}

impl Summary {
    pub fn new(simulation: &Simulation, run: RunOutcome) -> Result<Summary, Error> {
        Ok(Summary {
            time: simulation.now(),
            transitions: simulation.transitions(),
            restored_transitions: 0,
            results: simulation.results()?,
            interrupted: run.was_interrupted(),
            real_time: None,
            run,
            partitions: simulation.partition_report(),
        })
    }

    pub fn write(&self, as_json: bool, out: &mut dyn Write) -> io::Result<()> {
        if as_json {
            serde_json::to_writer(&mut *out, self)?;
            return writeln!(out);
        }
        let width =
            self.results.iter().map(|(key, _)| key.chars().count()).fold("transitions".len(), usize::max);
        let seconds = self.run.elapsed.as_secs_f64();
        let speed =
            HumanCount(((self.transitions - self.restored_transitions) as f64 / seconds.max(1e-9)) as u64);
        writeln!(out, "{:width$}  {}{}", "time", self.time, self.describe_stop_reason())?;
        writeln!(out, "{:width$}  {}", "transitions", HumanCount(self.transitions))?;
        writeln!(out, "{:width$}  {speed} a second, for {seconds:.3} s", "speed")?;
        for (label, text) in self.real_time.iter().flat_map(RealTimeReport::format_rows) {
            writeln!(out, "{}{label:width$}  {text}", if label == "node" { "\n" } else { "" })?;
        }
        for (row, (key, value)) in self.results.iter().enumerate() {
            writeln!(out, "{}{key:width$}  {}", if row == 0 { "\n" } else { "" }, format_value(value))?;
        }
        self.partitions.iter().try_for_each(|report| writeln!(out, "\n{report}"))
    }

    fn describe_stop_reason(&self) -> &'static str {
        match self.run.stop_reason {
            StopReason::EndTimeReached => "",
            StopReason::NoPendingEvents => " (nothing more is scheduled)",
            StopReason::StoppedByModel => " (the model stopped the run)",
            StopReason::Paused => match self.run.end_cause {
                None => " (interrupted)",
                Some(EndCause::Steps) => " (after `--steps`)",
                Some(EndCause::Result) => " (`--until-result` is true)",
            },
        }
    }
}
