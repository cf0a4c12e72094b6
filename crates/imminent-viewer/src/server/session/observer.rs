//! The viewer's observer.

use std::ops::ControlFlow;

use imminent_core::Time;
use imminent_core::observe::{Observer, Step};

use super::event_log::EventLog;
use super::plotted_port::PlottedPort;
use super::probe::Probe;
use super::superdense_time::SuperdenseTime;
use crate::chart::ChartSet;

/// Records everything that the viewer needs from the steps of one run.
pub(super) struct ViewerObserver {
    /// The latest step, or `None` in the initial state.
    pub last_step: Option<SuperdenseTime>,
    /// The step before `last_step`.
    pub previous_step: Option<SuperdenseTime>,
    pub log: EventLog,
    /// Whether steps are written to `log`, which dominates the cost of observing.
    pub is_logging: bool,
    pub chart_set: ChartSet,
    pub plotted: Vec<PlottedPort>,
    pub breakpoints: Vec<Probe>,
    /// Whether breakpoints only track the messages in flight, and do not stop the run.
    pub is_replaying: bool,
    /// The name of the breakpoint that the latest step triggered.
    pub hit_breakpoint: Option<String>,
}

impl ViewerObserver {
    pub fn new(chart_set: ChartSet) -> ViewerObserver {
        ViewerObserver {
            last_step: None,
            previous_step: None,
            log: EventLog::default(),
            is_logging: true,
            chart_set,
            plotted: Vec::new(),
            breakpoints: Vec::new(),
            is_replaying: false,
            hit_breakpoint: None,
        }
    }

    /// Returns whether a plot or breakpoint needs every step. If none does, the kernel can run unobserved.
    pub fn needs_every_step(&self) -> bool {
        !self.plotted.is_empty() || !self.breakpoints.is_empty() || self.chart_set.needs_steps()
    }

    /// Updates the plotted ports to match `probes`. Existing ones keep their data, and new ones begin at `late_start`.
    pub fn sync_plots(&mut self, probes: &[Probe], late_start: Option<Time>) {
        let take_plot = |probe: &Probe| {
            let existing = self.plotted.extract_if(.., |port| port.probe.target == probe.target).next();
            existing.unwrap_or_else(|| PlottedPort::new(probe.clone(), late_start))
        };
        self.plotted = probes.iter().map(take_plot).collect();
    }

    /// Returns when a message in flight next reaches a breakpoint, or infinity. No step need occur at that time.
    pub fn get_next_breakpoint_time(&self) -> Time {
        let arrivals = self.breakpoints.iter().filter(|_| !self.is_replaying).map(Probe::get_next_arrival);
        arrivals.min().unwrap_or(Time::INFINITY)
    }

    /// Takes the messages in flight that have reached a breakpoint by `now`, and returns the name of one such breakpoint.
    pub fn deliver_to_breakpoints(&mut self, now: Time) -> Option<String> {
        let name = self.breakpoints.iter().find(|it| it.get_next_arrival() <= now).map(|it| it.target.name());
        self.breakpoints.iter_mut().for_each(|probe| probe.deliver_until(now, |_, _| {}));
        name
    }
}

impl Observer for ViewerObserver {
    fn observe(&mut self, step: &Step<'_>) -> ControlFlow<()> {
        let (time, number) = (step.time(), step.number());
        self.previous_step =
            number.checked_sub(1).map(|step| SuperdenseTime { time, step }).or(self.last_step);
        self.last_step = Some(SuperdenseTime { time, step: number });
        self.chart_set.observe(step)?;
        self.plotted.iter_mut().for_each(|port| port.observe(step));
        let (mut hit, breakpoint_time) = (None, self.get_next_breakpoint_time());
        for probe in &mut self.breakpoints {
            let mut arrival = None;
            probe.observe(step, |time, _| arrival = Some(time));
            hit = hit.or(arrival.map(|arrival| match arrival == time {
                true => probe.target.name(),
                false => format!("{}, passed at time {arrival}", probe.target.name()),
            }));
        }
        self.hit_breakpoint = hit.filter(|_| !self.is_replaying);
        let is_hit = self.hit_breakpoint.is_some();
        if let (false, true, Some(previous)) = (self.is_logging, is_hit, self.previous_step) {
            self.log.record_gap(previous);
        }
        if self.is_logging || is_hit {
            self.log.record(step);
        }
        // An unpaced slice must end before the new arrival time.
        let has_new_limit = !self.is_logging && self.get_next_breakpoint_time() < breakpoint_time;
        if is_hit || has_new_limit { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}
