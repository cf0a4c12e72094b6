//! The results of a resource that an environment monitors.

use imminent::process::generic::{LevelStatistics, UsageStatistics, WaitStatistics};
use imminent::{Results, Time, Value};
use pyo3::prelude::*;

use super::base::{BaseResource, Side, convert_time};
use super::policy::Policy;
use super::request::ResourceEvent;
use crate::cpython::BoxedResult;
use crate::process::event::Event;

/// The key of each result, its value as a count or as a number, and whether it is a snapshot. The warnings follow.
pub type ReportedResults = (Vec<(String, Option<u64>, Option<f64>, bool)>, Vec<String>);

#[derive(Clone, Copy)]
pub struct Statistics {
    /// Those of the `put` queue and of the `get` queue.
    queues: [WaitStatistics; 2],
    usage: UsageStatistics,
    level: LevelStatistics,
}

#[inline(always)]
fn is_monitored(resource: &Bound<'_, BaseResource>) -> bool {
    resource.get().is_monitored.get(resource.py()).get()
}

/// Calls `record`, which must not run Python code, with the statistics of `resource` and the current time.
fn update(resource: &Bound<'_, BaseResource>, record: impl FnOnce(&mut Statistics, Time)) -> BoxedResult<()> {
    let py = resource.py();
    let now = convert_time(resource.get().get_environment(py)?.get().schedule.get_time(py));
    if let Some(statistics) = &mut *resource.get().statistics.get(py).borrow_mut() {
        record(statistics, now);
    }
    Ok(())
}

fn get_arrival(request: &Bound<'_, PyAny>) -> PyResult<Time> {
    Ok(convert_time(request.cast::<ResourceEvent>()?.get().flags.get(request.py()).arrival.get()))
}

fn get_capacity(resource: &Bound<'_, BaseResource>) -> PyResult<f64> {
    resource.get().capacity.require(resource.py(), "capacity")?.extract()
}

impl Statistics {
    pub fn since(start: Time) -> Statistics {
        let (usage, level) = (UsageStatistics::since(start), LevelStatistics::since(start));
        Statistics { queues: [WaitStatistics::since(start); 2], usage, level }
    }

    #[inline(always)]
    pub fn record_grant(
        resource: &Bound<'_, BaseResource>,
        request: &Bound<'_, Event>,
        side: Side,
    ) -> BoxedResult<()> {
        if is_monitored(resource) { Statistics::measure_wait(resource, request, side) } else { Ok(()) }
    }

    #[inline(never)]
    fn measure_wait(
        resource: &Bound<'_, BaseResource>,
        request: &Bound<'_, Event>,
        side: Side,
    ) -> BoxedResult<()> {
        let arrival = get_arrival(request)?;
        update(resource, |statistics, now| {
            statistics.queues[side as usize].record_wait(now, now.saturating_sub(arrival))
        })
    }

    pub fn record_cancellation(resource: &Bound<'_, BaseResource>, side: Side) -> BoxedResult<()> {
        if is_monitored(resource) {
            update(resource, |statistics, now| statistics.queues[side as usize].record_reneged(now))?;
        }
        Statistics::record_state(resource)
    }

    /// Records the lengths of the queues, and the number of users or the level.
    #[inline(always)]
    pub fn record_state(resource: &Bound<'_, BaseResource>) -> BoxedResult<()> {
        if is_monitored(resource) { Statistics::measure_state(resource) } else { Ok(()) }
    }

    #[inline(never)]
    fn measure_state(resource: &Bound<'_, BaseResource>) -> BoxedResult<()> {
        let (py, state) = (resource.py(), resource.get());
        let lengths = [state.get_queue(py, Side::Put)?.len()?, state.get_queue(py, Side::Get)?.len()?];
        let level = match state.policy {
            Policy::Abstract => 0.0,
            Policy::Container => state.content.require(py, "_content")?.extract()?,
            _ => state.content.require(py, "_content")?.len()? as f64,
        };
        let capacity = get_capacity(resource)?;
        update(resource, |statistics, now| {
            statistics
                .queues
                .iter_mut()
                .zip(lengths)
                .for_each(|(queue, length)| queue.record_length(now, length));
            statistics.level.record(now, level);
            if matches!(state.policy, Policy::Usage | Policy::PreemptiveUsage) {
                statistics.usage.record(now, level as usize, capacity as usize);
            }
        })
    }

    /// Returns the results that the same object has in Rust.
    pub fn report(resource: &Bound<'_, BaseResource>, name: &str, end: Time) -> PyResult<ReportedResults> {
        let (py, state, mut out) = (resource.py(), resource.get(), Results::default());
        let Some(statistics) = state.statistics.get(py).borrow().as_deref().copied() else {
            return Ok(Default::default());
        };
        let report_queue = |side: Side, name: &str, out: &mut Results| {
            let arrivals = state.get_queue(py, side)?.try_iter()?.map(|request| get_arrival(&request?));
            statistics.queues[side as usize].report(
                name,
                end,
                arrivals.collect::<PyResult<Vec<_>>>()?.into_iter(),
                out,
            );
            PyResult::Ok(())
        };
        let capacity = get_capacity(resource)?;
        match state.policy {
            Policy::Usage | Policy::PreemptiveUsage => statistics.usage.report(name, end, &mut out),
            Policy::Container => statistics.level.report(name, end, Some(capacity), &mut out),
            Policy::Store => statistics.level.report(name, end, None, &mut out),
            Policy::Abstract => {}
        }
        if matches!(state.policy, Policy::Usage | Policy::PreemptiveUsage) {
            report_queue(Side::Put, name, &mut out)?;
        } else {
            report_queue(Side::Get, name, &mut out)?;
            if capacity.is_finite() {
                report_queue(Side::Put, &format!("{name}.put"), &mut out)?;
            }
        }
        let results = out.iter().map(|(key, value)| {
            let count = if let Value::Count(count) = value { Some(*count) } else { None };
            (key.into(), count, value.as_f64(), out.iter_snapshot_keys().any(|snapshot| snapshot == key))
        });
        Ok((results.collect(), out.warnings().iter().map(ToString::to_string).collect()))
    }
}
