//! Random values with a stream of their own.

#![expect(unsafe_code, reason = "locking the engine would add two stores to each sample")]

use imminent::Time;
use imminent_config::values::{Draw, EvaluationContext};

use crate::process::Context;
use crate::process::engine::{Object, ObjectKey, get_current_time};

/// A [`Draw`] whose random stream depends only on the seed, the model's path and its own name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sampler(ObjectKey<SamplerState>);

struct SamplerState {
    /// The next durations, in reverse order. Reading them from `draw` would delay the choice of the next event.
    times: Vec<Time>,
    /// A copy of the last of `times`, which avoids a dependent load.
    next_time: Time,
    draw: Draw,
}

impl SamplerState {
    /// Removes the next duration, if another one follows it.
    #[inline(always)]
    fn try_pop_time(&mut self) -> Option<Time> {
        let [.., following, _] = self.times[..] else {
            std::hint::cold_path();
            return None;
        };
        self.times.pop();
        Some(std::mem::replace(&mut self.next_time, following))
    }
}

impl Object for SamplerState {}

impl Sampler {
    /// Creates a sampler. The run fails if the model has another object called `name`.
    pub fn new(context: Context, name: impl Into<String>, draw: impl Into<Draw>) -> Sampler {
        let (name, mut draw) = (name.into(), draw.into());
        context.0.with(|engine| {
            draw.prng_mut().into_iter().for_each(|prng| *prng = engine.streams.create_for(&name).into());
            Sampler(
                engine
                    .objects
                    .insert(Some(name), SamplerState { times: Vec::new(), next_time: Time::ZERO, draw }),
            )
        })
    }

    /// Creates a sampler of a formula such as `exponential(3)`. The run fails if `formula` is invalid.
    pub fn from_formula(context: Context, name: impl Into<String>, formula: &str) -> Sampler {
        let draw = Draw::formula(formula).unwrap_or_else(|error| imminent::fail!("in `{formula}`, {error}"));
        Sampler::new(context, name, draw)
    }

    /// Calls [`Draw::sample_time`].
    #[inline(always)]
    pub fn sample_time(self) -> Time {
        // SAFETY: The function only reads and writes fields.
        unsafe { self.0.with_unlocked(SamplerState::try_pop_time) }.unwrap_or_else(|| self.evaluate_time())
    }

    #[cold]
    #[inline(never)]
    fn evaluate_time(self) -> Time {
        self.0.with(|SamplerState { times, next_time, draw }, _, _| {
            let time = times.pop().unwrap_or_else(|| {
                draw.sample_times(&EvaluationContext::new(get_current_time(), None), times)
            });
            *next_time = times.last().copied().unwrap_or_default();
            time
        })
    }

    /// Calls [`Draw::sample_number`].
    #[inline]
    pub fn sample_number(self) -> f64 {
        self.0.with(|state, _, _| state.draw.sample_number(&EvaluationContext::new(get_current_time(), None)))
    }
}
