//! The source of jobs.

mod attributes;
mod checkpoint;
mod countdown;
mod inputs;
mod registration;

use std::fmt;

use imminent::prelude::*;
use imminent_config::values::{
    Attribute, DebugText, Draw, EvaluationContext, ExactDuration, ExactTime, Job, LetBindings, Period,
    Scalar, StructText,
};

use crate::bag::select_max;
use crate::time_advance::compute_time_left;
use attributes::AttributeDraw;
use countdown::Countdown;
use inputs::WaitStart;

/// Emits a job after each interval.
///
/// ```
/// use imminent_blocks::{Draw, JobGenerator};
///
/// JobGenerator::every(Draw::formula("exponential(3)")?).attribute("size", Draw::formula("randint(1, 6)")?);
/// # Ok::<(), imminent_formula::Error>(())
/// ```
#[derive(Clone, Ports)]
#[input(rate: f64, start: Anything, stop: Anything, inputs[self.lets.inputs()]: f64)]
#[output(output: Job)]
#[checkpoint(custom)]
pub struct JobGenerator {
    interval: Draw,
    first: Option<Period>,
    limit: u64,
    attributes: Vec<AttributeDraw>,
    lets: LetBindings,
    running: bool,
    countdown: Countdown,
    /// The time from the latest transition to the end of the wait.
    advance: Time,
    /// Whether `start` has had input, and so can end an infinite wait.
    was_restarted: bool,
    /// The job that is sent when the wait ends.
    next_job: Job,
    /// It is `None` unless there are inputs.
    wait_start: Option<Box<WaitStart>>,
    /// A job with a lower serial number needs only a sample of `interval`. It is 0 after input.
    fast_path_limit: u64,
}

impl JobGenerator {
    /// Creates a running generator with no limit. It emits its first job after the first `interval`.
    pub fn every(interval: impl Into<Draw>) -> JobGenerator {
        let interval: Draw = interval.into();
        let is_constant = interval.constant().is_some();
        JobGenerator {
            interval,
            first: None,
            limit: u64::MAX,
            attributes: Vec::new(),
            lets: LetBindings::default(),
            running: true,
            countdown: Countdown::new(is_constant),
            advance: Time::INFINITY,
            was_restarted: false,
            next_job: Job::default(),
            wait_start: None,
            fast_path_limit: 0,
        }
    }

    /// Sets the time until the first job: a [`Time`], or a [`Period`] for an exact fraction.
    #[must_use]
    pub fn first(self, first: impl Into<Period>) -> JobGenerator {
        JobGenerator { first: Some(first.into()), ..self }
    }

    /// Sets the maximum number of jobs.
    #[must_use]
    pub fn limit(self, limit: u64) -> JobGenerator {
        JobGenerator { limit, ..self }
    }

    /// Adds the attribute `name` to each job. `value` can read the attributes that are added before it.
    #[must_use]
    pub fn attribute(mut self, name: &str, value: impl Into<Draw>) -> JobGenerator {
        self.attributes.push(AttributeDraw::new(Attribute::new(name), value.into()));
        self
    }

    /// Sets whether it runs without waiting for `start`.
    #[must_use]
    pub fn running(self, running: bool) -> JobGenerator {
        JobGenerator { running, ..self }
    }

    /// Sets the elements of the port array `inputs`, which [formulas](Draw::formula_with) can read.
    #[must_use]
    pub fn inputs(self, inputs: LetBindings) -> JobGenerator {
        JobGenerator { lets: inputs, ..self }
    }

    #[inline]
    fn is_active(&self) -> bool {
        self.running && self.next_job.id.serial < self.limit
    }

    #[inline(never)]
    fn start_next_wait(&mut self) {
        self.attributes.iter_mut().for_each(AttributeDraw::commit);
        self.start_wait(self.next_job.get_exact_time(self.next_job.created));
        let is_simple = self.attributes.is_empty() && self.lets.values().is_empty();
        if is_simple && self.running && self.countdown.get_rate() == 1.0 {
            self.fast_path_limit = self.limit;
        }
    }

    #[inline]
    fn start_wait(&mut self, now: ExactTime) {
        let mut wait = ExactDuration::from(Time::INFINITY);
        if self.is_active() {
            self.next_job.reset(now.tick);
            if !self.lets.values().is_empty() {
                self.evaluate_lets(now);
            }
            let context = EvaluationContext::new(now.tick, Some(&self.next_job));
            wait = match self.first {
                None => self.interval.sample_duration(&self.lets.extend_context(context)),
                Some(first) => first.into(),
            };
            self.first = None;
        }
        self.countdown.start(now, wait);
        self.prepare_job(now.tick);
    }

    #[inline(always)]
    fn prepare_job(&mut self, now: Time) {
        let end = self.countdown.get_end();
        (self.next_job.created, self.next_job.remainder, self.advance) =
            (end.tick, end.remainder, end.tick - now);
        if !self.attributes.is_empty() {
            self.draw_attributes();
        }
    }

    #[inline(never)]
    fn draw_attributes(&mut self) {
        if self.next_job.created.is_finite() {
            self.attributes.iter_mut().for_each(|attribute| attribute.apply(&mut self.next_job, &self.lets));
        }
    }
}

impl DebugText for JobGenerator {
    fn push_debug(&self, text: &mut String) {
        StructText::new(text, "JobGenerator")
            .add_field("interval", &format_args!("{:?}", self.interval))
            .add_field("running", &self.running)
            .add_field("rate", &Scalar::from(self.countdown.get_rate()))
            .add_field("next_job", &self.next_job)
            .finish();
    }
}

impl fmt::Debug for JobGenerator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.describe())
    }
}

impl Atomic for JobGenerator {
    fn initialize(&mut self, setup: &mut Setup) {
        self.interval.initialize(setup, "interval");
        self.lets.initialize(setup);
        self.attributes.iter_mut().for_each(|attribute| attribute.initialize(setup));
        self.next_job.id.generator = setup.identity();
        self.start_wait(ExactTime::at(setup.now()));
    }

    #[inline(always)]
    fn time_advance(&self) -> Time {
        self.advance
    }

    #[inline(always)]
    fn deferral(&self) -> Deferral {
        if self.is_job_provisional() { Deferral::Dispatch } else { Deferral::None }
    }

    #[inline(always)]
    fn output(&self, y: &mut Outputs<Self>) {
        y.output.send(self.next_job.clone());
    }

    #[inline(always)]
    fn internal(&mut self) {
        self.next_job.id.serial += 1;
        if self.next_job.id.serial >= self.fast_path_limit {
            return self.start_next_wait();
        }
        let start = self.next_job.get_exact_time(self.next_job.created);
        let wait = self.interval.sample_duration(&EvaluationContext::new(start.tick, Some(&self.next_job)));
        let end = self.countdown.start_unscaled(start, wait);
        (self.next_job.created, self.next_job.remainder) = (end.tick, end.remainder);
        self.advance = compute_time_left(end.tick, start.tick);
    }

    fn external(&mut self, _: Time, x: &Inputs<Self>) {
        (self.advance, self.fast_path_limit) = (self.next_job.created - x.now(), 0);
        if let Some(rate) = select_max(&x.rate) {
            self.countdown.set_rate(x.now(), rate);
            self.prepare_job(x.now());
        }
        let revised_start = if self.lets.has_inputs() { self.apply_inputs(x) } else { None };
        if !(x.start.is_empty() && x.stop.is_empty()) {
            self.running = x.stop.is_empty();
            self.was_restarted |= !x.start.is_empty();
            self.start_wait(ExactTime::at(x.now()));
        } else if let Some(start) = revised_start {
            self.start_wait(start);
        }
    }

    fn describe(&self) -> String {
        self.to_debug_text()
    }

    fn results(&self, _end: Time, out: &mut Results) {
        if let Some(start) = self.countdown.find_infinite_wait_start()
            && self.is_active()
            && !self.was_restarted
            && !self.lets.has_inputs()
            && self.lets.depends_on_clock(&self.interval)
        {
            out.warn(format!(
                "`interval` was infinite at time {start}, so it was never drawn again and no more jobs were generated. \
                 To vary arrivals over time, couple a `schedule` to the input `rate`"
            ));
        }
    }
}
