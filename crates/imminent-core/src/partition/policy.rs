//! Decides when a run tries threads and when it goes back to one, from timings in seconds. No result depends on that.
//!
//! A trial costs a split and a merge. It starts only in a run that is ten times as long as that, and a failed one is not
//! repeated until the run has continued for twenty times the loss. So threads cost at most about a tenth.

use super::work::find_max;

/// The length of the measurements.
pub(crate) const SEQUENTIAL_PERIOD: f64 = 1e-3;
pub(crate) const PARALLEL_PERIOD: f64 = 4e-3;
/// The time to split and merge a model, for each component, until that has been measured.
const SWITCH_DURATION_PER_COMPONENT: f64 = 50e-9;
const MAX_BACKOFF: f64 = 16.0;

/// A timed part of a run.
#[derive(Clone, Copy, Default)]
pub(crate) struct Period {
    pub duration: f64,
    pub transition_count: u64,
}

impl Period {
    fn get_transition_cost(self) -> f64 {
        self.duration / self.transition_count.max(1) as f64
    }
}

#[derive(Default)]
pub(crate) struct ThreadPolicy {
    /// The duration of the run so far, and of its parallel parts.
    elapsed: f64,
    parallel_elapsed: f64,
    /// The value of `elapsed` from which the next sample is due.
    next_sample: f64,
    sample_interval: f64,
    /// The duration of a transition in the latest sequential period.
    sequential_cost: f64,
    /// The duration of a split and a merge.
    switch_duration: f64,
    was_favorable: bool,
    /// They double with each failed trial, and each new partitioning.
    failure_backoff: f64,
    repartition_backoff: f64,
    trial: Trial,
}

/// The accounts of the current partitioning.
#[derive(Default)]
struct Trial {
    /// The duration of a transition in its first period.
    initial_cost: Option<f64>,
    /// The time that it has saved over one thread.
    total_gain: f64,
    /// How far `total_gain` lies below its maximum.
    recent_loss: f64,
    /// The time that a new partitioning might have saved.
    missed_gain: f64,
}

impl ThreadPolicy {
    pub fn new(component_count: usize) -> ThreadPolicy {
        let switch_duration = SWITCH_DURATION_PER_COMPONENT * component_count as f64;
        ThreadPolicy {
            switch_duration,
            failure_backoff: 1.0,
            repartition_backoff: 1.0,
            ..ThreadPolicy::default()
        }
    }

    /// Returns whether most of the run so far has been parallel.
    pub fn is_mostly_parallel(&self) -> bool {
        2.0 * self.parallel_elapsed > self.elapsed
    }

    /// Returns how long a sequential run should continue between two readings of the clock. Each interrupts the dense path.
    pub fn get_slice_duration(&self) -> f64 {
        SEQUENTIAL_PERIOD.max(self.sample_interval / 2.0)
    }

    fn get_trial_duration(&self) -> f64 {
        self.switch_duration + PARALLEL_PERIOD
    }

    /// Returns whether a sample should follow. `remaining` estimates the duration of the rest of the run.
    pub fn record_sequential_period(&mut self, period: Period, remaining: f64) -> bool {
        (self.elapsed, self.sequential_cost) = (self.elapsed + period.duration, period.get_transition_cost());
        self.elapsed >= self.next_sample && 10.0 * self.get_trial_duration() <= self.elapsed.max(remaining)
    }

    /// Returns whether a trial should start. `is_favorable` is the sample's prediction that threads would be faster.
    pub fn record_sample(&mut self, duration: f64, is_favorable: bool) -> bool {
        self.elapsed += duration;
        self.sample_interval =
            if is_favorable { 0.0 } else { (self.elapsed / 2.0).clamp(20.0 * duration, 200.0 * duration) };
        self.next_sample = self.elapsed + self.sample_interval;
        // One instant can be unlike the rest of the run, as when a message starts every component.
        std::mem::replace(&mut self.was_favorable, is_favorable) && is_favorable
    }

    pub fn record_split(&mut self, duration: f64) {
        (self.elapsed, self.switch_duration) = (self.elapsed + duration, 1.5 * duration);
        self.trial = Trial::default();
    }

    /// Returns whether the partitions should be merged. `busy_times` has the work of each, which took `round_duration`.
    pub fn record_parallel_period(
        &mut self,
        period: Period,
        busy_times: &[f64],
        round_duration: f64,
    ) -> bool {
        (self.elapsed, self.parallel_elapsed) =
            (self.elapsed + period.duration, self.parallel_elapsed + period.duration);
        let (cost, work, trial_duration) =
            (period.get_transition_cost(), busy_times.iter().sum::<f64>(), self.get_trial_duration());
        // Either figure alone can be too high: transitions may have become cheaper, and work includes communication.
        let speedup = (self.sequential_cost / cost).min(work / round_duration);
        let (trial, gain) = (&mut self.trial, period.duration * (speedup - 1.0));
        (trial.total_gain, trial.recent_loss) =
            (trial.total_gain + gain, (trial.recent_loss - gain).max(0.0));

        let (max, mean) = (find_max(busy_times), work / busy_times.len() as f64);
        let is_unbalanced = max > 1.15 * mean;
        // The sequential cost may have changed too.
        let is_stale = !(0.67..1.5).contains(&(cost / *trial.initial_cost.get_or_insert(cost)));
        trial.missed_gain += if is_unbalanced { max - mean } else { 0.0 };
        trial.missed_gain += if is_stale { period.duration / 20.0 } else { 0.0 };

        // A short loss is usually another process on one of the cores.
        let is_losing = trial.recent_loss > (self.switch_duration / 2.0).max(trial.total_gain / 20.0);
        if is_losing {
            // A trial that has paid for itself is no failure.
            let has_failed = trial.total_gain < trial_duration;
            let loss = self.switch_duration + trial.recent_loss;
            self.next_sample =
                self.elapsed + if has_failed { 20.0 * self.failure_backoff * loss } else { 0.0 };
            self.failure_backoff =
                if has_failed { (2.0 * self.failure_backoff).min(MAX_BACKOFF) } else { 1.0 };
            return true;
        }
        let needs_new_partitions = trial.missed_gain > 2.0 * self.repartition_backoff * trial_duration;
        if needs_new_partitions {
            self.repartition_backoff = (2.0 * self.repartition_backoff).min(MAX_BACKOFF);
        }
        needs_new_partitions
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SPLIT_DURATION: f64 = 2e-3;
    const TRANSITION_COST: f64 = 100e-9;

    /// Returns the duration of a run that takes `sequential_duration` on one thread, and in which every sample is
    /// favorable. `get_speedup` takes the share of the work that is done. The first of two threads has `first_share`.
    fn simulate_run(sequential_duration: f64, first_share: f64, get_speedup: impl Fn(f64) -> f64) -> f64 {
        let (mut policy, mut is_parallel, mut done, mut elapsed) = (ThreadPolicy::new(1000), false, 0.0, 0.0);
        while done < sequential_duration {
            let speedup = if is_parallel { get_speedup(done / sequential_duration) } else { 1.0 };
            let duration = if is_parallel { PARALLEL_PERIOD } else { SEQUENTIAL_PERIOD };
            let period = Period { duration, transition_count: (duration * speedup / TRANSITION_COST) as u64 };
            (done, elapsed) = (done + duration * speedup, elapsed + duration);
            if is_parallel {
                let busy_times = [duration, duration * (1.0 - first_share) / first_share];
                is_parallel = !policy.record_parallel_period(period, &busy_times, duration);
                elapsed += if is_parallel { 0.0 } else { SPLIT_DURATION / 2.0 };
            } else if policy.record_sequential_period(period, sequential_duration - done)
                && policy.record_sample(0.0, true)
            {
                policy.record_split(SPLIT_DURATION);
                (is_parallel, elapsed) = (true, elapsed + SPLIT_DURATION);
            }
        }
        elapsed
    }

    #[test]
    fn threads_that_are_slower_cost_at_most_a_tenth() {
        for duration in [0.01, 0.1, 1.0, 100.0] {
            for (speedup, first_share) in [(0.2, 0.5), (0.9, 0.5), (0.97, 0.99), (0.5, 0.99)] {
                let ratio = simulate_run(duration, first_share, |_| speedup) / duration;
                assert!(ratio <= 1.1, "{ratio} for {duration} s at a speedup of {speedup}");
            }
        }
    }

    #[test]
    fn threads_that_are_faster_are_kept() {
        assert!(simulate_run(1.0, 0.5, |_| 2.0) < 0.51);
        // An imbalance that no partitioning removes is soon accepted.
        assert!(simulate_run(10.0, 0.7, |_| 1.4) < 1.03 * 10.0 / 1.4);
    }

    #[test]
    fn a_run_follows_the_phases_of_its_model() {
        let get_speedup = |progress: f64| if (0.3..0.6).contains(&progress) { 0.2 } else { 2.0 };
        // The ideal is 70 / 2 + 30.
        assert!(simulate_run(100.0, 0.5, get_speedup) < 1.1 * 65.0);
    }
}
