use imminent::prelude::*;
use imminent_config::catalog::BlockType;

use crate::bag::select_max;
use crate::persist::persist_fields;
use crate::time_advance::zero_if;

/// Keeps a running total, and emits it at time 0 and after each input.
#[derive(Clone, Debug, Ports)]
#[input(reset: Anything, scale: f64, input: f64)]
#[output(output: f64)]
#[checkpoint(custom)]
pub struct Sum {
    total: f64,
    has_output: bool,
}

impl Sum {
    /// Creates a total that starts at `initial`.
    pub fn new(initial: f64) -> Sum {
        Sum { total: initial, has_output: true }
    }

    /// Returns the current total.
    pub fn total(&self) -> f64 {
        self.total
    }

    pub(crate) fn block_type() -> BlockType {
        BlockType::new("sum", |arguments| Ok(Sum::new(arguments.get("initial").number()?)))
            .about(
                "Keeps a running total. It emits the total at time 0, and in zero time after any input. `reset` sets \
                 it to 0, `scale` multiplies it, and `input` adds every number in the bag.",
            )
            .default("initial", "0", "The initial total")
    }
}

impl Atomic for Sum {
    fn time_advance(&self) -> Time {
        zero_if(self.has_output)
    }

    fn output(&self, y: &mut Outputs<Self>) {
        y.output.send(self.total);
    }

    fn internal(&mut self) {
        self.has_output = false;
    }

    fn external(&mut self, _: Time, x: &Inputs<Self>) {
        if !x.reset.is_empty() {
            self.total = 0.0;
        }
        self.total = self.total * select_max(&x.scale).unwrap_or(1.0) + x.input.sum();
        self.has_output = true;
    }
}

persist_fields! {
    impl for Sum as "sum", version 1;
    fixed |block| { "initial" => block.total }
    fields { total, has_output }
}
