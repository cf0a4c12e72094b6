//! Blocks that generate, transform and delay signals.

mod delay;
mod differencer;
mod fire_once_neuron;
mod function;
mod pulse_generator;
mod rate_estimator;
mod rate_generator;
mod schedule;
mod stop;
mod stopwatch;
mod sum;
mod threshold;
mod timer;

pub use delay::Delay;
pub use differencer::Differencer;
pub use fire_once_neuron::FireOnceNeuron;
pub use function::Function;
pub use pulse_generator::PulseGenerator;
pub use rate_estimator::RateEstimator;
pub use rate_generator::RateGenerator;
pub use schedule::Schedule;
pub use stop::Stop;
pub use stopwatch::Stopwatch;
pub use sum::Sum;
pub use threshold::{Direction, Threshold};
pub use timer::Timer;
