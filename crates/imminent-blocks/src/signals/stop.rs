use crate::persist::persist_fields;
use imminent::prelude::*;
use imminent_config::catalog::BlockType;

/// Stops the run at its first input.
#[derive(Clone, Debug, Default, Ports)]
#[input(input: Anything)]
#[checkpoint(custom)]
pub struct Stop {
    time: Option<Time>,
}

impl Stop {
    /// Creates a block that has received no input.
    pub fn new() -> Stop {
        Stop::default()
    }

    pub(crate) fn block_type() -> BlockType {
        BlockType::new("stop", |_| Ok(Stop::new()))
            .about("Stops the run at its first input. The remaining steps at that time are still executed.")
            .result("time", "The time at which it stopped the run")
    }
}

impl Atomic for Stop {
    const CAN_STOP_RUN: bool = true;

    fn time_advance(&self) -> Time {
        Time::INFINITY
    }

    fn external(&mut self, _: Time, x: &Inputs<Self>) {
        self.time = Some(x.now());
        x.stop_run();
    }

    fn results(&self, end: Time, out: &mut Results) {
        match self.time {
            Some(time) => out.report("time", time),
            None => out.report_censored("time", end.as_f64()),
        }
    }
}

persist_fields! {
    impl for Stop as "stop", version 1;
    fields { time }
}
