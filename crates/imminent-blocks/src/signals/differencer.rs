use imminent::prelude::*;
use imminent_config::catalog::BlockType;

use crate::bag::select_max;
use crate::persist::persist_fields;
use crate::time_advance::zero_if;

/// Emits each input minus the previous one.
#[derive(Clone, Debug, Default, Ports)]
#[input(input: f64)]
#[output(output: f64)]
#[checkpoint(custom)]
pub struct Differencer {
    previous: f64,
    difference: Option<f64>,
}

impl Differencer {
    /// Creates a differencer that subtracts `initial` from its first input.
    pub fn new(initial: f64) -> Differencer {
        Differencer { previous: initial, difference: None }
    }

    pub(crate) fn block_type() -> BlockType {
        BlockType::new("differencer", |arguments| Ok(Differencer::new(arguments.get("initial").number()?)))
            .about("Emits each input minus the previous one, in zero time.")
            .default("initial", "0", "The value that is subtracted from the first input")
    }
}

impl Atomic for Differencer {
    fn time_advance(&self) -> Time {
        zero_if(self.difference.is_some())
    }

    fn output(&self, y: &mut Outputs<Self>) {
        y.output.send_all(self.difference);
    }

    fn internal(&mut self) {
        self.difference = None;
    }

    fn external(&mut self, _: Time, x: &Inputs<Self>) {
        if let Some(input) = select_max(&x.input) {
            // In Classic DEVS, an input can arrive before the previous difference has been sent.
            let change = input - self.previous;
            self.difference = Some(self.difference.map_or(change, |unsent| unsent + change));
            self.previous = input;
        }
    }
}

persist_fields! {
    impl for Differencer as "differencer", version 1;
    fixed |block| { "initial" => block.previous }
    fields { previous, difference }
}
