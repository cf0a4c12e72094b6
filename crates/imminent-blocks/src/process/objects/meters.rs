//! Results that processes record. They ignore what precedes the warm-up time.

use imminent::statistics::Summary;
use imminent::{Results, Time};

use crate::process::Context;
use crate::process::engine::{Engine, Object, ObjectKey, get_current_time};

/// Reports the results of the [`Tally`](crate::Tally) block for the values that are recorded after the warm-up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tally(ObjectKey<TallyState>);

#[derive(Default)]
struct TallyState {
    count: u64,
    summary: Summary,
}

impl Tally {
    /// Creates a tally. The run fails if the model has another object called `name`.
    pub fn new(context: Context, name: impl Into<String>) -> Tally {
        let name = name.into();
        Tally(context.0.with(|engine| engine.objects.insert(Some(name), TallyState::default())))
    }

    /// Adds a value. The run fails if it is not finite.
    #[inline]
    pub fn record(self, value: f64) {
        self.0.with(|state, scheduler, _| {
            if get_current_time() >= scheduler.warm_up {
                state.count += 1;
                state.summary.add(value, 1);
            }
        });
    }
}

impl Object for TallyState {
    fn report(&self, name: &str, _: Time, _: &Engine, out: &mut Results) {
        out.report_nested(name, |nested| {
            nested.report("count", self.count);
            self.summary.report(true, nested);
        });
    }
}

/// Reports how often something has happened since the warm-up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Counter(ObjectKey<CounterState>);

struct CounterState(u64);

impl Counter {
    /// Creates a counter. The run fails if the model has another object called `name`.
    pub fn new(context: Context, name: impl Into<String>) -> Counter {
        let name = name.into();
        Counter(context.0.with(|engine| engine.objects.insert(Some(name), CounterState(0))))
    }

    /// Adds 1.
    #[inline]
    pub fn increment(self) {
        self.0.with(|state, scheduler, _| state.0 += u64::from(get_current_time() >= scheduler.warm_up));
    }
}

impl Object for CounterState {
    fn report(&self, name: &str, _: Time, _: &Engine, out: &mut Results) {
        out.report(name, self.0);
    }

    fn describe(&self, _: &Engine) -> Option<String> {
        Some(self.0.to_string())
    }
}
