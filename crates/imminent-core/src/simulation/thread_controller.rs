//! Moves a run between one thread and several, as its timings suggest.

use std::time::Duration;

use super::engine::{Engine, OptionalObserver, run_kernel, run_round, step_kernel};
use crate::error::Error;
use crate::kernel::{Kernel, StopReason};
use crate::partition::{
    Coordinator, PARALLEL_PERIOD, ParallelismProfiler, PartitionReport, Partitioning, Period,
    SEQUENTIAL_PERIOD, Sample, ThreadPolicy,
};
use crate::time::Time;

/// Returns the wall-clock time since a fixed instant.
pub(super) type WallClock = Box<dyn FnMut() -> Duration + Send>;

pub(super) struct ThreadController {
    clock: WallClock,
    policy: ThreadPolicy,
    profiler: ParallelismProfiler,
    /// The measurement that is in progress, and the model time that it covers.
    period: Period,
    period_span: Time,
    sample: Option<Sample>,
    /// The model time of a sequential run between two readings of the clock.
    slice_length: Time,
    /// The coordinator's busy times and round duration at the start of the period.
    initial_load: (Vec<f64>, f64),
    /// That of the partitions which were merged last.
    latest_report: Option<PartitionReport>,
}

enum Outcome {
    Continue,
    Stop(StopReason),
    Split(Partitioning),
    Merge,
}

impl ThreadController {
    pub fn new(kernel: &Kernel, thread_count: usize, clock: WallClock) -> ThreadController {
        ThreadController {
            clock,
            policy: ThreadPolicy::new(kernel.range().len as usize),
            profiler: ParallelismProfiler::new(thread_count),
            period: Period::default(),
            period_span: Time::ZERO,
            sample: None,
            slice_length: Time::ZERO,
            initial_load: Default::default(),
            latest_report: None,
        }
    }

    /// Returns the statistics of the latest partitions, if most of the run has been parallel.
    pub fn get_latest_report(&self) -> Option<PartitionReport> {
        self.latest_report.clone().filter(|_| self.policy.is_mostly_parallel())
    }

    fn read_clock(&mut self) -> f64 {
        (self.clock)().as_secs_f64()
    }

    /// Executes every step at or before `until`.
    pub fn run(
        &mut self,
        engine: &mut Engine,
        until: Time,
        mut observer: OptionalObserver<'_, '_>,
    ) -> Result<StopReason, Error> {
        loop {
            let (start, observer) = (self.read_clock(), observer.as_deref_mut());
            let outcome = match (&mut *engine, self.sample) {
                (Engine::Sequential(kernel), None) => self.run_slice(kernel, until, observer, start)?,
                (Engine::Sequential(kernel), Some(sample)) => {
                    self.sample_step(kernel, until, observer, start, sample)?
                }
                (Engine::Parallel(coordinator), _) => {
                    self.run_timed_round(coordinator, until, observer, start)?
                }
            };
            match outcome {
                Outcome::Continue => {}
                Outcome::Stop(reason) => return Ok(reason),
                Outcome::Split(partitioning) => {
                    let coordinator = engine.split(partitioning);
                    coordinator.refresh()?;
                    self.initial_load = (coordinator.list_busy_times(), 0.0);
                    let duration = self.read_clock() - start;
                    self.policy.record_split(duration);
                }
                Outcome::Merge => engine.merge()?,
            }
        }
    }

    fn run_slice(
        &mut self,
        kernel: &mut Kernel,
        until: Time,
        observer: OptionalObserver<'_, '_>,
        start: f64,
    ) -> Result<Outcome, Error> {
        let (start_time, start_count) = (kernel.time().now, kernel.transition_count());
        let horizon = until.min(kernel.find_next_step().time + self.slice_length);
        let reason = run_kernel(kernel, horizon, observer)?;
        let (duration, now) = (self.read_clock() - start, kernel.time().now);
        self.period.duration += duration;
        self.period.transition_count += kernel.transition_count() - start_count;
        self.period_span += now.since(start_time);
        let is_finished = reason != StopReason::EndTimeReached || horizon == until;
        let target = self.policy.get_slice_duration();
        if duration > 4.0 * target {
            self.slice_length = self.slice_length / 2;
        } else if duration < target && !is_finished {
            let factor: u64 = if duration < target / 8.0 { 8 } else { 2 };
            // The span of a cheap slice can be a gap before the model starts to work.
            let min_length = if duration >= SEQUENTIAL_PERIOD { now.since(start_time) } else { Time::ZERO };
            self.slice_length = (self.slice_length * factor).max(min_length).max(Time::TICK);
        }
        if self.period.duration >= SEQUENTIAL_PERIOD {
            let (period, span) = (std::mem::take(&mut self.period), std::mem::take(&mut self.period_span));
            let duration_per_unit = if span > Time::ZERO { period.duration / span.as_f64() } else { 0.0 };
            let remaining =
                if until <= Time::MAX { duration_per_unit * until.saturating_sub(now).as_f64() } else { 0.0 };
            if self.policy.record_sequential_period(period, remaining) {
                self.profiler.begin_sample();
                self.sample = Some(Sample { duration_per_unit, ..Sample::default() });
            }
        }
        Ok(if is_finished { Outcome::Stop(reason) } else { Outcome::Continue })
    }

    fn sample_step(
        &mut self,
        kernel: &mut Kernel,
        until: Time,
        observer: OptionalObserver<'_, '_>,
        start: f64,
        mut sample: Sample,
    ) -> Result<Outcome, Error> {
        let start_count = kernel.transition_count();
        if let Some(reason) =
            step_kernel(kernel, until, observer, |kernel| self.profiler.record_step(kernel))?
        {
            return Ok(Outcome::Stop(reason));
        }
        sample.duration += self.read_clock() - start;
        sample.step_count += 1;
        sample.transition_count += kernel.transition_count() - start_count;
        self.sample = (!sample.is_complete()).then_some(sample);
        if sample.is_complete()
            && self.policy.record_sample(sample.duration, self.profiler.is_favorable(kernel, sample))
        {
            return Ok(Outcome::Split(self.profiler.plan_partitions(kernel, sample)));
        }
        Ok(Outcome::Continue)
    }

    fn run_timed_round(
        &mut self,
        coordinator: &mut Coordinator,
        until: Time,
        observer: OptionalObserver<'_, '_>,
        start: f64,
    ) -> Result<Outcome, Error> {
        let start_count = coordinator.transition_count;
        let reason = run_round(coordinator, until, observer)?;
        self.period.duration += self.read_clock() - start;
        self.period.transition_count += coordinator.transition_count - start_count;
        if reason.is_some() || self.period.duration < PARALLEL_PERIOD || !coordinator.can_merge() {
            return Ok(reason.map_or(Outcome::Continue, Outcome::Stop));
        }
        let load = (coordinator.list_busy_times(), coordinator.get_round_duration());
        let busy_times =
            Vec::from_iter(load.0.iter().zip(&self.initial_load.0).map(|(total, initial)| total - initial));
        let round_duration = load.1 - self.initial_load.1;
        self.initial_load = load;
        if !self.policy.record_parallel_period(std::mem::take(&mut self.period), &busy_times, round_duration)
        {
            return Ok(Outcome::Continue);
        }
        self.profiler.record_load(coordinator);
        self.latest_report = Some(coordinator.create_report());
        Ok(Outcome::Merge)
    }
}
