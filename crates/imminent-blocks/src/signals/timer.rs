use imminent::prelude::*;
use imminent_config::catalog::BlockType;
use imminent_config::values::{ExactDuration, ExactTime, RoundingTotals};

use crate::bag::select_max;
use crate::persist::persist_fields;

/// Waits for the duration that it receives on `start`, and then emits that duration.
#[derive(Clone, Default, Ports)]
#[input(stop: Anything, start: f64)]
#[output(output: f64)]
#[checkpoint(custom)]
pub struct Timer {
    /// The duration that it is waiting for.
    waiting: Phase<Option<f64>>,
    rounding: RoundingTotals,
}

impl std::fmt::Debug for Timer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Timer").field("waiting", &self.waiting).finish()
    }
}

impl Timer {
    /// Creates a timer that is not waiting.
    pub fn new() -> Timer {
        Timer::default()
    }

    pub(crate) fn block_type() -> BlockType {
        BlockType::new("timer", |_| Ok(Timer::new())).about(
            "Waits for the duration given on `start`, and then emits it. It ignores `start` while it waits. \
             `stop` cancels the wait.",
        )
    }
}

impl Atomic for Timer {
    fn time_advance(&self) -> Time {
        self.waiting.time_left()
    }

    fn output(&self, y: &mut Outputs<Self>) {
        y.output.send_all(*self.waiting.get());
    }

    fn internal(&mut self) {
        self.waiting.passivate();
    }

    fn external(&mut self, elapsed: Time, x: &Inputs<Self>) {
        self.waiting.elapse(elapsed);
        if !x.stop.is_empty() {
            self.waiting.passivate();
        }
        if self.waiting.get().is_none()
            && let Some(duration) = select_max(&x.start)
        {
            let exact = ExactDuration::try_from_units(duration).unwrap_or_else(|error| fail!("{error}"));
            let wait = (ExactTime::at(x.now()) + exact).tick - x.now();
            self.rounding.add(1, duration, wait, "the durations on `start`");
            self.waiting.hold_in(Some(duration), wait);
        }
    }
}

persist_fields! {
    impl for Timer as "timer", version 1;
    fields { waiting, rounding }
}
