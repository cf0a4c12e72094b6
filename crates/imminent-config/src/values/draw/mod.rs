//! Value sources, which a block samples repeatedly, for example for its service times.

mod checkpoint;
mod conversion;
mod lets;
mod presample;
mod rounding;
mod scope;

use std::fmt;
use std::sync::Arc;

use imminent::{Prng, Setup, Time, fail};
use imminent_formula::{EvalError, Expr, Formula, Number, Syntax};
use rand::SeedableRng;

use crate::values::{Attribute, DetachedSetup, ExactDuration, Job, Period, Scalar};
pub use checkpoint::{SavedDraw, SavedLets};
pub use lets::LetBindings;
use presample::{BATCH_LENGTH, LONG_BATCH_LENGTH};
pub use rounding::RoundingTotals;
pub(crate) use scope::JobScope;
use scope::{JobEnvironment, Property, Slot};

/// A value source: a constant, or a formula or closure with its own random stream.
///
/// ```
/// use imminent_blocks::{Draw, Server};
/// use imminent_core::prelude::*;
///
/// Server::new(Time::new(2.5));
/// Server::new(Draw::formula("job.size * exponential(2)")?);
/// Server::new(Draw::with(|random, _| random.random_range(1.0..2.0)));
/// # Ok::<(), imminent_formula::Error>(())
/// ```
///
/// A block that contains one must call [`Draw::initialize`] from its own `initialize`.
#[derive(Clone)]
pub struct Draw(Kind);

#[derive(Clone)]
enum Kind {
    /// The value, and the exact duration if the value is a valid time.
    Constant(f64, Option<ExactDuration>),
    Dynamic(Box<Dynamic>),
}

#[derive(Clone)]
struct Dynamic {
    evaluator: Evaluator,
    random: Prng,
    /// The next durations, in reverse order. Only a formula without variables is presampled.
    presampled: Vec<Time>,
    /// The stream before that batch, and the length that the batch had.
    batch_start: Prng,
    batch_length: usize,
    rounding: RoundingTotals,
}

type Closure = dyn Fn(&mut Prng, &EvaluationContext<'_>) -> f64 + Send + Sync;

#[derive(Clone)]
enum Evaluator {
    Formula(Arc<(Formula, Vec<Slot>)>),
    Closure(Arc<Closure>),
}

/// The variables that a [`Draw`] can read.
#[derive(Clone, Copy, Debug)]
pub struct EvaluationContext<'a> {
    /// The current simulation time.
    pub now: Time,
    /// The job that the value is for, if any.
    pub job: Option<&'a Job>,
    lets: &'a [f64],
}

impl<'a> EvaluationContext<'a> {
    /// Creates a context without `let` values.
    #[inline]
    pub fn new(now: Time, job: Option<&'a Job>) -> Self {
        EvaluationContext { now, job, lets: &[] }
    }

    /// Returns the `let` values, which can be saved and restored with [`with_lets`](Self::with_lets).
    pub fn lets(&self) -> &'a [f64] {
        self.lets
    }

    /// Replaces the `let` values.
    pub fn with_lets(self, lets: &'a [f64]) -> Self {
        EvaluationContext { lets, ..self }
    }
}

impl Draw {
    /// Parses a formula, which may be random and may read `t` and a job, as in `job.created` or `job.size`.
    ///
    /// # Errors
    /// Returns the first syntax error, unknown name or invalid constant.
    pub fn formula(text: &str) -> Result<Draw, imminent_formula::Error> {
        Draw::formula_with(text, &LetBindings::default())
    }

    /// Parses a formula as [`formula`](Self::formula) does, which may also read the names in `bindings`. The block that
    /// samples it must have the same bindings.
    ///
    /// # Errors
    /// Returns the first syntax error, unknown name or invalid constant.
    pub fn formula_with(text: &str, bindings: &LetBindings) -> Result<Draw, imminent_formula::Error> {
        let mut empty_scope = [];
        let mut scope = JobScope::new(&mut empty_scope, bindings);
        let formula = Syntax::parse(text)?.bind(&mut scope)?;
        Ok(scope.finish(formula))
    }

    /// Wraps a closure, which must take all its randomness from the generator that it receives.
    pub fn with(draw: impl Fn(&mut Prng, &EvaluationContext<'_>) -> f64 + Send + Sync + 'static) -> Draw {
        Draw::from_evaluator(Evaluator::Closure(Arc::new(draw)))
    }

    fn from_evaluator(evaluator: Evaluator) -> Draw {
        let (random, rounding) = (Prng::seed_from_u64(0), RoundingTotals::default());
        let (presampled, batch_start) = (Vec::new(), random.clone());
        Draw(Kind::Dynamic(Box::new(Dynamic {
            evaluator,
            random,
            presampled,
            batch_start,
            batch_length: 0,
            rounding,
        })))
    }

    /// Assigns the component's random stream with the key `purpose`, which is independent of all other streams.
    #[inline]
    pub fn initialize(&mut self, setup: &Setup, purpose: &str) {
        if matches!(self.0, Kind::Dynamic(_)) {
            self.initialize_from(&DetachedSetup::new(setup), purpose);
        }
    }

    /// Has the effect of [`initialize`](Self::initialize), at any later time before the first sample.
    pub fn initialize_from(&mut self, setup: &DetachedSetup, purpose: &str) {
        if let Kind::Dynamic(dynamic) = &mut self.0 {
            dynamic.random = setup.create_stream(purpose);
            dynamic.presampled.clear();
            if let Evaluator::Formula(bound) = &mut dynamic.evaluator
                && !setup.tracker.is_enabled()
                && bound.1.iter().any(Slot::is_wait)
            {
                for slot in Arc::make_mut(bound).1.iter_mut().filter(|slot| slot.is_wait()) {
                    if let Slot::Property(_, property) = slot {
                        *property = Property::UntrackedWait;
                    }
                }
            }
        }
    }

    /// Returns the next value. If the formula fails, or the value is NaN or text, the run fails as by [`fail!`].
    #[inline]
    pub fn sample_number(&mut self, context: &EvaluationContext<'_>) -> f64 {
        self.sample::<false>(context)
    }

    /// Returns the next value as [`sample_number`](Self::sample_number) does, but it may be text.
    #[inline]
    pub fn sample_scalar(&mut self, context: &EvaluationContext<'_>) -> Scalar {
        self.sample::<true>(context).into()
    }

    #[inline(always)]
    fn sample<const ALLOWS_TEXT: bool>(&mut self, context: &EvaluationContext<'_>) -> f64 {
        let Dynamic { evaluator, random, .. } = match &mut self.0 {
            Kind::Constant(number, _) => return *number,
            Kind::Dynamic(dynamic) => &mut **dynamic,
        };
        let value = match evaluator {
            Evaluator::Closure(draw) => Ok(draw(random, context)),
            Evaluator::Formula(bound) => {
                bound.0.evaluate(&JobEnvironment { slots: &bound.1, context }, random)
            }
        };
        match value {
            Ok(number) if !number.is_nan() => number,
            other => self.validate_text(other, ALLOWS_TEXT),
        }
    }

    /// Returns a `value` that is not a number if it is text and `allows_text`, and otherwise fails the run.
    #[inline(never)]
    fn validate_text(&self, value: Result<f64, EvalError>, allows_text: bool) -> f64 {
        let value = value.unwrap_or_else(|error| fail!("in `{self:?}`, {error}"));
        match Scalar::from(value).as_symbol() {
            Some(_) if allows_text => value,
            Some(text) => fail!("`{self:?}` is the text {text:?}, but a number is needed"),
            None => fail!("`{self:?}` is not a number"),
        }
    }

    /// Returns the next value as a duration. A positive duration is at least one tick.
    ///
    /// The run fails if the value is negative, or if rounding to ticks has changed the total of all values by over 0.1%.
    #[inline(always)]
    pub fn sample_time(&mut self, context: &EvaluationContext<'_>) -> Time {
        self.sample_duration(context).round()
    }

    /// Returns the next value of [`sample_time`](Self::sample_time), and may put later ones in `times`, in reverse order.
    /// `times` must be empty. Its batches are longer, since it is not meant for each of a million components.
    #[doc(hidden)]
    pub fn sample_times(&mut self, context: &EvaluationContext<'_>, times: &mut Vec<Time>) -> Time {
        if let Some(time) = self.constant_time() {
            return time;
        }
        let time = self.evaluate_duration::<LONG_BATCH_LENGTH>(context).round();
        if let Kind::Dynamic(dynamic) = &mut self.0 {
            std::mem::swap(&mut dynamic.presampled, times);
        }
        time
    }

    /// Returns the next duration without rounding away the sub-tick part of a constant or of a simple fraction.
    #[inline(always)]
    pub fn sample_duration(&mut self, context: &EvaluationContext<'_>) -> ExactDuration {
        let ready = match &mut self.0 {
            Kind::Constant(_, duration) => *duration,
            Kind::Dynamic(dynamic) => dynamic.presampled.pop().map(Into::into),
        };
        // With a copy, the caller stores no context unless it is needed.
        match ready {
            Some(duration) => duration,
            None => self.evaluate_duration::<BATCH_LENGTH>(&{ *context }),
        }
    }

    #[inline(never)]
    fn evaluate_duration<const MAX_BATCH_LENGTH: usize>(
        &mut self,
        context: &EvaluationContext<'_>,
    ) -> ExactDuration {
        let units = self.sample_number(context);
        let duration =
            ExactDuration::try_from_units(units).unwrap_or_else(|error| fail!("in `{self:?}`, {error}"));
        if let Kind::Dynamic(dynamic) = &mut self.0 {
            dynamic.rounding.add(1, units, duration.round(), format_args!("`{:?}`", dynamic.evaluator));
            dynamic.presample_durations::<MAX_BATCH_LENGTH>();
        }
        duration
    }

    /// Returns the duration rounded to ticks, if the source is a constant that is a valid time.
    #[inline]
    pub fn constant_time(&self) -> Option<Time> {
        self.get_constant_duration().map(ExactDuration::round)
    }

    /// Returns the exact duration, if the source is a constant that is a valid time.
    #[inline]
    pub fn get_constant_duration(&self) -> Option<ExactDuration> {
        if let Kind::Constant(_, duration) = self.0 { duration } else { None }
    }

    /// Returns the value, if the source is a constant.
    #[inline]
    pub fn constant(&self) -> Option<f64> {
        if let Kind::Constant(number, _) = self.0 { Some(number) } else { None }
    }

    /// Returns whether the source is a closure, or a formula that reads `t`.
    pub fn may_read_clock(&self) -> bool {
        matches!(&self.0, Kind::Dynamic(dynamic) if matches!(dynamic.evaluator, Evaluator::Closure(_)))
            || self.reads_clock()
    }

    /// Returns whether it is a formula that reads `t`.
    pub fn reads_clock(&self) -> bool {
        self.get_slots().iter().any(|slot| matches!(slot, Slot::Now))
    }

    /// Returns the indices of the inputs and `let` values that it reads.
    fn iter_let_indices(&self) -> impl Iterator<Item = usize> {
        self.get_slots().iter().filter_map(|it| if let Slot::Let(index) = it { Some(*index) } else { None })
    }

    /// Returns whether the source is a formula that reads a job.
    pub fn reads_job(&self) -> bool {
        self.get_slots()
            .iter()
            .any(|slot| matches!(slot, Slot::Id | Slot::Created | Slot::Attribute(_) | Slot::Property(..)))
    }

    /// Returns whether the source is a formula that reads `job.last_wait` or `job.total_wait`.
    pub(crate) fn reads_wait(&self) -> bool {
        self.get_slots().iter().any(Slot::is_wait)
    }

    /// Calls `visit` for each attribute that the formula reads, except in a branch that a constant condition excludes.
    pub(crate) fn visit_reachable_attributes(&self, mut visit: impl FnMut(Attribute)) {
        if let Kind::Dynamic(dynamic) = &self.0
            && let Evaluator::Formula(bound) = &dynamic.evaluator
            && self.attributes().next().is_some()
        {
            bound.0.tree().walk(&mut |expr| match *expr {
                Expr::Variable(slot) if let Slot::Attribute(attribute) = bound.1[slot] => visit(attribute),
                _ => {}
            });
        }
    }

    /// Returns the job attributes that the formula reads. It is empty for a constant or a closure.
    pub fn attributes(&self) -> impl Iterator<Item = Attribute> {
        self.get_slots()
            .iter()
            .filter_map(|it| if let Slot::Attribute(name) = it { Some(*name) } else { None })
    }

    fn get_slots(&self) -> &[Slot] {
        match &self.0 {
            Kind::Dynamic(dynamic) if let Evaluator::Formula(bound) = &dynamic.evaluator => &bound.1,
            _ => &[],
        }
    }

    /// Returns the generator, so that a block can save and restore its state. A constant has none.
    pub fn prng_mut(&mut self) -> Option<&mut Prng> {
        if let Kind::Dynamic(dynamic) = &mut self.0 { Some(&mut dynamic.random) } else { None }
    }
}

impl From<Time> for Draw {
    fn from(time: Time) -> Draw {
        Draw(Kind::Constant(time.as_f64(), Some(time.into())))
    }
}

impl From<Period> for Draw {
    fn from(period: Period) -> Draw {
        let duration = ExactDuration::from(period);
        Draw(Kind::Constant(duration.to_units(), Some(duration)))
    }
}

impl From<f64> for Draw {
    fn from(number: f64) -> Draw {
        Draw(Kind::Constant(number, ExactDuration::try_from_units(number).ok()))
    }
}

impl From<Scalar> for Draw {
    fn from(value: Scalar) -> Draw {
        value.as_number().map_or_else(|| Draw::with(move |_, _| value.to_formula_value()), Draw::from)
    }
}

impl From<Number> for Draw {
    fn from(number: Number) -> Draw {
        Draw(Kind::Constant(number.to_f64(), Period::try_from(number).ok().map(Into::into)))
    }
}

impl fmt::Debug for Draw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Kind::Constant(number, _) => fmt::Display::fmt(number, f),
            Kind::Dynamic(dynamic) => dynamic.evaluator.fmt(f),
        }
    }
}

impl fmt::Debug for Evaluator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Evaluator::Formula(bound) => bound.0.fmt(f),
            Evaluator::Closure(_) => f.pad("a closure"),
        }
    }
}
