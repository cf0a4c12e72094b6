use crate::persist::persist_fields;
use imminent::prelude::*;
use imminent_config::catalog::BlockType;
use imminent_config::values::{ExactDuration, ExactTime, Period};

/// Emits 1 once, a delay after its first input.
#[derive(Clone, Debug, Ports)]
#[input(input: Anything)]
#[output(output: f64)]
#[checkpoint(custom)]
pub struct FireOnceNeuron {
    delay: Period,
    phase: Phase<NeuronPhase>,
}

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
enum NeuronPhase {
    Receptive,
    Firing,
    Spent,
}

impl FireOnceNeuron {
    /// Creates a neuron that fires `delay` after its first input.
    pub fn new(delay: Time) -> FireOnceNeuron {
        FireOnceNeuron { delay: delay.into(), phase: Phase::passive_in(NeuronPhase::Receptive) }
    }

    pub(crate) fn block_type() -> BlockType {
        BlockType::new("fire_once_neuron", |arguments| {
            let delay = arguments.get("delay").exact_time()?;
            Ok(FireOnceNeuron { delay, ..FireOnceNeuron::new(Time::ZERO) })
        })
        .about("Emits 1 once, a delay after its first input.")
        .required("delay", "The time from the first input to the output")
    }
}

impl Atomic for FireOnceNeuron {
    fn time_advance(&self) -> Time {
        self.phase.time_left()
    }

    fn output(&self, y: &mut Outputs<Self>) {
        y.output.send(1.0);
    }

    fn internal(&mut self) {
        self.phase.passivate_in(NeuronPhase::Spent);
    }

    fn external(&mut self, elapsed: Time, x: &Inputs<Self>) {
        self.phase.elapse(elapsed);
        if self.phase.is(NeuronPhase::Receptive) {
            self.phase
                .hold_in(NeuronPhase::Firing, (ExactTime::at(x.now()) + self.delay.into()).tick - x.now());
        }
    }

    fn phase(&self) -> String {
        format!("{:?}", self.phase.get()).to_lowercase()
    }

    fn lookahead(&self) -> Time {
        ExactDuration::from(self.delay).whole
    }
}

persist_fields! {
    impl for FireOnceNeuron as "fire_once_neuron", version 1;
    fields { phase }
}
