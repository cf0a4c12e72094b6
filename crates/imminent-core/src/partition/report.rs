//! The load balance and the traffic of a parallel run.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Coordinator;
use super::commands::Command;
use crate::index::LocalIndex;
use crate::time::Time;

#[derive(Clone, Copy, Default)]
pub(super) struct RoundStatistics {
    pub step_count: u64,
    pub window_count: u64,
    pub duration: Duration,
}

/// The load balance and the traffic of a parallel run. It is displayed as a table, followed by the bottleneck.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PartitionReport {
    /// The partitions, in order of their first components.
    pub partitions: Vec<PartitionStatistics>,
    /// The number of synchronous steps.
    pub step_count: u64,
    /// The number of lookahead windows.
    pub window_count: u64,
    /// The wall-clock time of all steps and windows.
    pub duration: Duration,
}

/// One partition of a [`PartitionReport`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PartitionStatistics {
    /// The path of its first component.
    pub first_component: String,
    /// The number of its atomic components.
    pub component_count: usize,
    /// The number of its transitions. The first partition includes those from before the model was partitioned.
    pub transition_count: u64,
    /// The number of messages that it sent to other partitions.
    pub sent_message_count: u64,
    /// The wall-clock time of its work.
    pub busy_time: Duration,
    /// Its lookahead toward the other partitions, and the path of the component that limits it.
    pub lookahead_bound: Option<(Time, String)>,
}

impl Coordinator {
    pub fn create_report(&self) -> PartitionReport {
        self.broadcast(Command::CreateReport);
        let mut partitions = Vec::from_iter(self.iter_local().map(|process| {
            let (kernel, path) = (&process.kernel, |id| process.kernel.get_path(id));
            PartitionStatistics {
                first_component: if kernel.range().len > 0 {
                    path(kernel.get_id(LocalIndex(0)))
                } else {
                    "nothing".into()
                },
                component_count: kernel.range().iter().filter(|&index| kernel.exists(index)).count(),
                transition_count: kernel.transition_count(),
                sent_message_count: kernel.boundary().map_or(0, |boundary| boundary.sent_count),
                busy_time: process.busy_time,
                lookahead_bound: process
                    .bounds
                    .as_ref()
                    .and_then(|bounds| Some((bounds.lookahead, path(bounds.limiting_component?)))),
            }
        }));
        if let Some(communicator) = &self.communicator {
            partitions = communicator.gather(&partitions).concat();
        }
        let RoundStatistics { step_count, window_count, duration } = self.statistics;
        PartitionReport { partitions, step_count, window_count, duration }
    }
}

impl PartitionReport {
    /// Returns a phrase that names what limited the speedup.
    pub fn describe_bottleneck(&self) -> String {
        let busy_times = || self.partitions.iter().map(|partition| partition.busy_time.as_secs_f64());
        let (max, mean) =
            (busy_times().fold(0.0, f64::max), busy_times().sum::<f64>() / self.partitions.len() as f64);
        let duration = self.duration.as_secs_f64();
        if mean >= 0.85 * duration {
            return "the number of partitions: all were busy".into();
        }
        if max - mean > duration - max {
            return format!("load balance: the busiest partition did {:.1} times the mean work", max / mean);
        }
        let round_work = Duration::from_secs_f64(mean / (self.step_count + self.window_count).max(1) as f64);
        let synchronization = format!("synchronization after every {round_work:.1?} of work");
        match self.partitions.iter().filter_map(|partition| partition.lookahead_bound.as_ref()).min() {
            Some((lookahead, path)) => {
                format!("{synchronization}; the lookahead is {lookahead}, at `{path}`")
            }
            None => synchronization,
        }
    }
}

impl fmt::Display for PartitionReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "partition  components   transitions   sent across  busy  starts at")?;
        for (index, partition) in self.partitions.iter().enumerate() {
            let PartitionStatistics {
                first_component: first, component_count: size, transition_count, ..
            } = partition;
            let (sent, busy) = (
                partition.sent_message_count,
                100.0 * partition.busy_time.as_secs_f64() / self.duration.as_secs_f64().max(1e-9),
            );
            writeln!(f, "{index:>9}  {size:>10}  {transition_count:>12}  {sent:>12}  {busy:>3.0}%  {first}")?;
        }
        writeln!(f, "{} synchronous steps and {} lookahead windows", self.step_count, self.window_count)?;
        write!(f, "limited by {}", self.describe_bottleneck())
    }
}
