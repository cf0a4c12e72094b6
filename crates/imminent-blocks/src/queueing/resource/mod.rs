//! A resource whose units jobs acquire and release.

mod arbiter;
mod builder;
mod checkpoint;
mod grants;
mod ledger;
mod level;
mod registration;

use std::fmt;

use imminent::prelude::*;
use imminent_config::values::{
    Attribute, DetachedSetup, Draw, EvaluationContext, Job, LetBindings, Remainder,
};

use super::level_output::LevelOutput;
use super::waiting::Queue;
use crate::bag::{select_max, visit_sorted};
use arbiter::Arbiter;
use ledger::Ledger;
use level::ResourceLevel;
pub(crate) use level::get_required_level;

/// Queues each job until its amount is available, subtracts that amount, and forwards the job.
///
/// ```
/// use imminent_blocks::{Draw, Resource};
///
/// let pumps = Resource::new(2.0);
/// let tank = Resource::new(200.0).initial(50.0).amount(Draw::formula("job.liters")?);
/// # Ok::<(), imminent_formula::Error>(())
/// ```
#[derive(Clone, Ports)]
#[input(add: f64, release: Job, acquire: Job, capacity: f64, inputs[self.lets.inputs()]: f64)]
#[output(output: Job, dropped: Job, reneged: Job, level: f64, preempted: Job)]
#[checkpoint(custom)]
pub struct Resource {
    amount: Draw,
    lets: LetBindings,
    warm_up: Option<Time>,
    /// If amounts vary, the attribute `held.PATH`, in which formulas can read a job's amount.
    amount_attribute: Option<Attribute>,
    /// It is `None` if `release` is uncoupled, since no grant could ever be removed.
    ledger: Option<Ledger>,
    is_add_coupled: bool,
    is_capacity_coupled: bool,
    is_preemptive: bool,
    overlaps_shifts: bool,
    /// It is `None` unless there are inputs, an order or preemption.
    arbiter: Option<Box<Arbiter>>,
    level: ResourceLevel,
    queue: Queue<f64>,
    level_output: LevelOutput,
    /// The time of the latest transition.
    now: Time,
    /// The largest remainder of the events at `now` that can unblock a waiting job.
    release_remainder: Remainder,
    advance: Time,
    deferral: Deferral,
}

impl Resource {
    /// Returns the available amount.
    pub fn level(&self) -> f64 {
        self.level.get_level()
    }

    /// Without a ledger nothing is in use, so the available amount is a stock that only the capacity limits.
    #[cold]
    fn set_capacity(&mut self, capacity: f64) {
        self.level.set_capacity(capacity, self.ledger.is_some());
        if self.overlaps_shifts {
            self.level.available = capacity;
            self.arbiter.iter_mut().for_each(|arbiter| arbiter.clear_holders());
            if let Some(ledger) = &mut self.ledger {
                ledger.start_shift();
                self.level.set_overtime(ledger.sum_overtime());
            }
        }
    }

    /// Calls `apply` with the arbiter and the rest of the state.
    #[inline(never)]
    fn update_arbiter(&mut self, apply: impl FnOnce(&mut Arbiter, &mut Resource)) {
        if let Some(mut arbiter) = self.arbiter.take() {
            apply(&mut arbiter, self);
            self.arbiter = Some(arbiter);
        }
    }

    fn enqueue(&mut self, job: &Job) {
        let arrival = self.lets.evaluate_and_extend(EvaluationContext::new(self.now, Some(job)));
        let capacity = if self.is_capacity_coupled { f64::INFINITY } else { self.level.capacity };
        let amount = validate_amount(self.amount.sample_number(&arrival), capacity);
        let entry =
            self.queue.create_entry(job, &arrival, amount.unwrap_or_else(|message| fail!("{message}")));
        self.queue.insert(entry, self.now);
    }

    fn advance_clock(&mut self, now: Time) {
        if now > self.now {
            self.queue.end_instant();
            (self.now, self.release_remainder) = (now, Remainder::default());
        }
    }

    /// Updates the statistics and schedules the next event.
    fn end_transition(&mut self) {
        self.level.record_level(self.now);
        self.queue.statistics.record_length(self.now, self.queue.len());
        let level = self.level();
        (self.advance, self.deferral) = if self.level_output.is_initial() {
            (Time::ZERO, Deferral::None)
        } else if let Some(deferral) = match &self.arbiter {
            Some(arbiter) => arbiter.find_next_phase(),
            None => (self.iter_grants().next().is_some()
                || level > self.level.capacity
                || self.level_output.is_stale(level))
            .then_some(Deferral::Grant),
        } {
            (Time::ZERO, deferral)
        } else if self.queue.has_departures(self.now) {
            (Time::ZERO, Deferral::Expire)
        } else {
            (self.queue.get_next_deadline() - self.now, Deferral::None)
        };
    }
}

fn validate_amount(amount: f64, capacity: f64) -> Result<f64, String> {
    match amount {
        0.0..f64::INFINITY if amount <= capacity => Ok(amount),
        _ => Err(format!("`amount` must lie between 0 and the capacity, {capacity}, but it is {amount}")),
    }
}

impl Atomic for Resource {
    const INSPECTS_COUPLINGS: bool = true;

    fn initialize(&mut self, setup: &mut Setup) {
        self.now = setup.now();
        let start = self.warm_up.unwrap_or(setup.warm_up()).max(self.now);
        self.amount.initialize(setup, "amount");
        self.lets.initialize(setup);
        self.level.initialize(start);
        let needs_arbiter = self.is_preemptive || self.lets.has_inputs() || self.queue.policy.has_order();
        self.arbiter = needs_arbiter.then(Box::default);
        self.queue.initialize(&DetachedSetup::new(setup), start, needs_arbiter);
        self.level_output = LevelOutput::new(setup, "level");
        self.ledger = setup.is_input_coupled("release", 0).then(|| Ledger::new(setup.identity()));
        self.is_add_coupled = setup.is_input_coupled("add", 0);
        self.is_capacity_coupled = setup.is_input_coupled("capacity", 0);
        if self.is_preemptive && self.ledger.is_none() {
            fail!("`preempt` revokes grants, but none is recorded, since nothing is coupled to `release`");
        }
        self.amount_attribute =
            self.amount.constant().is_none().then(|| Attribute::new(&format!("held.{}", setup.path())));
        self.end_transition();
    }

    fn time_advance(&self) -> Time {
        self.advance
    }

    fn deferral(&self) -> Deferral {
        self.deferral
    }

    fn output(&self, y: &mut Outputs<Self>) {
        if let Some(arbiter) = &self.arbiter
            && self.deferral != Deferral::Expire
            && !self.level_output.is_initial()
        {
            return arbiter.send(y);
        }
        let y = &mut **y;
        match self.deferral {
            Deferral::Grant => self.send_grants(&mut y.output, &mut y.level),
            Deferral::Expire => _ = self.queue.send_departures(self.now, &mut y.dropped, &mut y.reneged),
            _ => self.level_output.send(self.level(), &mut y.level),
        }
    }

    fn internal(&mut self) {
        self.advance_clock(self.now + self.advance);
        let has_arbiter = self.arbiter.is_some();
        if has_arbiter {
            self.update_arbiter(Arbiter::handle_internal_event);
        }
        match self.deferral {
            Deferral::Grant | Deferral::None if has_arbiter && !self.level_output.is_initial() => {}
            Deferral::Grant => self.apply_grants(),
            Deferral::Expire => {
                self.release_remainder = self.release_remainder.max(self.queue.remove_departures(self.now));
            }
            _ => self.level_output.record_sent(self.level()),
        }
        self.end_transition();
    }

    fn external(&mut self, _: Time, x: &Inputs<Self>) {
        self.advance_clock(x.now());
        visit_sorted(&x.add, |&amount| self.level.add(amount));
        visit_sorted(&x.release, |job| self.release(job));
        if self.is_capacity_coupled
            && let Some(capacity) = select_max(&x.capacity)
        {
            self.set_capacity(capacity);
        }
        if self.arbiter.is_some() {
            self.update_arbiter(|arbiter, resource| arbiter.collect_input(resource, x));
        } else {
            visit_sorted(&x.acquire, |job| self.enqueue(job));
        }
        self.end_transition();
    }

    fn restart_statistics(&mut self, start: Time) {
        let start = self.warm_up.map_or(start, |own| own.max(start));
        self.level.restart_statistics(start);
        self.queue.statistics.restart(start);
        self.arbiter.iter_mut().for_each(|arbiter| arbiter.restart_statistics());
    }

    fn results(&self, end: Time, out: &mut Results) {
        self.level.report(end, out);
        if let Some(arbiter) = self.arbiter.as_ref().filter(|_| self.is_preemptive) {
            out.report("preempted", arbiter.get_preemption_count());
        }
        self.queue.statistics.report(end, self.queue.iter().map(|(_, arrival, ..)| end - arrival), out);
        self.describe_blocked().into_iter().for_each(|blocked| out.report_blocked(blocked));
    }

    fn phase(&self) -> String {
        if self.queue.len() == self.iter_grants().count() { "available" } else { "short" }.into()
    }
}

impl fmt::Debug for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Resource").field("level", &self.level()).field("waiting", &self.queue.len()).finish()
    }
}
