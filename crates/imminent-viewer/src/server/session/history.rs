//! Snapshots of a session's runs, from which a replay starts.

use std::rc::Rc;
use std::time::{Duration, Instant};

use imminent_core::{Checkpoint, Time};

use super::injection::Injection;
use super::plotted_port::PlottedPort;
use super::probe::Probe;
use super::run::Run;
use super::superdense_time::SuperdenseTime;
use crate::chart::ChartSet;

/// The execution time between two snapshots. A step back replays at most twice from the nearest one.
const MIN_INTERVAL: Duration = Duration::from_millis(40);
/// The interval is at least this many times as long as taking a snapshot, which bounds the slowdown of a run.
const MIN_INTERVAL_PER_SAVE: u32 = 25;
/// The total size of the snapshots, in bytes. For a large model the limit is the size of `MIN_COUNT` snapshots.
const MAX_TOTAL_SIZE: usize = 16 << 20;
const MIN_COUNT: usize = 8;
const MAX_COUNT: usize = 2000;
/// With a larger snapshot than this, none is taken.
const MAX_SNAPSHOT_SIZE: usize = 32 << 20;

/// All that a [`Run`] holds, except its event log.
pub(super) struct Snapshot {
    pub checkpoint: Checkpoint,
    pub transition_count: u64,
    /// A replay from here reaches any later instant.
    pub position: SuperdenseTime,
    pub last_step: Option<SuperdenseTime>,
    pub previous_step: Option<SuperdenseTime>,
    pub is_step_number_unknown: bool,
    pub chart_set: ChartSet,
    /// The plotted ports that have been recorded from the start.
    pub plots: Vec<PlottedPort>,
    pub pending_injections: Vec<Rc<Injection>>,
    /// How many injections the session had.
    pub injection_count: usize,
}

impl Snapshot {
    fn estimate_size(&self) -> usize {
        let plots: usize = self.plots.iter().map(PlottedPort::estimate_size).sum();
        self.checkpoint.as_bytes().len() + self.chart_set.estimate_size() + plots
    }

    fn has_plots(&self, probes: &[Probe]) -> bool {
        probes.iter().all(|probe| self.plots.iter().any(|port| port.probe.target == probe.target))
    }
}

#[derive(Default)]
pub(super) struct History {
    /// In order of position.
    snapshots: Vec<Snapshot>,
    /// How long the latest two took. The shorter one counts, since the thread may have been preempted.
    save_durations: [Duration; 2],
    is_disabled: bool,
}

impl History {
    /// Takes a snapshot of `run`, if it has executed for long enough since its latest.
    pub fn record(&mut self, run: &mut Run, injection_count: usize) {
        let [latest, earlier] = self.save_durations;
        if self.is_disabled
            || run.unsaved_duration < MIN_INTERVAL.max(latest.min(earlier) * MIN_INTERVAL_PER_SAVE)
        {
            return;
        }
        run.unsaved_duration = Duration::ZERO;
        let start = Instant::now();
        let Some(snapshot) = run.take_snapshot(injection_count) else { return };
        let duration = start.elapsed();
        self.save_durations = [duration, if latest.is_zero() { duration } else { latest }];
        self.is_disabled = snapshot.estimate_size() > MAX_SNAPSHOT_SIZE;
        if !self.is_disabled {
            self.insert(snapshot);
        }
    }

    fn insert(&mut self, snapshot: Snapshot) {
        let (focus, max_size) =
            (snapshot.transition_count, MAX_TOTAL_SIZE.max(MIN_COUNT * snapshot.estimate_size()));
        self.snapshots.retain(|other| other.position != snapshot.position);
        self.snapshots
            .insert(self.snapshots.partition_point(|other| other.position < snapshot.position), snapshot);
        let mut total_size: usize = self.snapshots.iter().map(Snapshot::estimate_size).sum();
        while total_size > max_size || self.snapshots.len() > MAX_COUNT {
            let counts = Vec::from_iter(self.snapshots.iter().map(|snapshot| snapshot.transition_count));
            total_size -= self.snapshots.remove(choose_eviction(&counts, focus)).estimate_size();
        }
    }

    /// Returns the latest snapshot before `time` that has the past of each of the `plotted` ports.
    pub fn find_before(&self, time: Time, plotted: &[Probe]) -> Option<&Snapshot> {
        self.snapshots.iter().rfind(|snapshot| snapshot.position.time < time && snapshot.has_plots(plotted))
    }

    /// Removes the snapshots that an input at `instant` would have changed.
    pub fn discard_from(&mut self, instant: SuperdenseTime) {
        self.snapshots.retain(|snapshot| snapshot.position < instant);
    }

    pub fn clear(&mut self) {
        self.snapshots.clear();
    }
}

/// Returns the index of the snapshot whose removal leaves the smallest gap, given the transition count of each. A gap
/// counts less the farther it is from `focus`, by the square root, so that both step backs and long jumps stay fast.
fn choose_eviction(counts: &[u64], focus: u64) -> usize {
    let compute_cost = |index: usize| {
        let previous = index.checked_sub(1).map_or(0, |previous| counts[previous]);
        // Beyond the last snapshot, the run may go on for as long again as the gap before it.
        let next = counts.get(index + 1).copied().unwrap_or(counts[index] + counts[index].abs_diff(previous));
        next.abs_diff(previous) as f64 / (counts[index].abs_diff(focus) as f64).sqrt().max(f64::MIN_POSITIVE)
    };
    (0..counts.len()).min_by(|&a, &b| compute_cost(a).total_cmp(&compute_cost(b))).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn eviction_keeps_recent_snapshots_dense_and_leaves_no_large_gap() {
        let mut counts = Vec::new();
        for count in (1..=2000).map(|index| index * 1000) {
            counts.push(count);
            if counts.len() > 100 {
                counts.remove(choose_eviction(&counts, count));
            }
        }
        assert_eq!(counts[97..], [1_998_000, 1_999_000, 2_000_000]);
        let max_gap = counts.array_windows().map(|[a, b]| b - a).fold(counts[0], u64::max);
        assert!(max_gap < 4 * 2_000_000 / 100, "{max_gap}");
    }
}
