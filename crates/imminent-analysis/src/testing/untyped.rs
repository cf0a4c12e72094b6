//! The actions of the test bench, for a model whose types are known only at run time.

use std::fmt::Display;

use imminent_core::dynamic::{AnyMessage, PortId, TestInput};
use imminent_core::{Error, Simulation, Time};

use super::trajectory::Trajectory;

/// The maximum number of steps that [`UntypedBench::next_output`] executes.
const MAX_STEPS_WITHOUT_OUTPUT: usize = 100_000;

/// Why an action of an [`UntypedBench`] failed.
#[derive(Debug, thiserror::Error)]
pub enum BenchError {
    /// The model failed, or rejected an input.
    #[error(transparent)]
    Simulation(#[from] Error),
    /// The model's behavior does not allow the action, such as a step of a passive model.
    #[error("{0}")]
    Expectation(String),
}

type ActionResult = Result<(), BenchError>;

/// The counterpart of [`Bench`](super::Bench) that returns errors where that panics.
pub struct UntypedBench {
    simulation: Simulation,
    is_atomic: bool,
    /// The bench's clock. After `wait` it is ahead of the simulation's, since the steps at that time are pending.
    now: Time,
    trajectory: Trajectory,
}

#[allow(missing_docs, reason = "`Bench` documents each method")]
impl UntypedBench {
    /// Creates a bench for `simulation`. If `is_atomic`, its only component is the model under test.
    pub fn new(simulation: Simulation, is_atomic: bool) -> UntypedBench {
        UntypedBench { trajectory: Trajectory::new(&simulation), simulation, is_atomic, now: Time::ZERO }
    }

    pub fn simulation(&self) -> &Simulation {
        &self.simulation
    }

    pub fn now(&self) -> Time {
        self.now.max(self.simulation.now())
    }

    pub fn time_advance(&mut self) -> Time {
        self.simulation.next_time() - self.now()
    }

    /// Returns the outputs of the model during the latest action.
    pub fn outputs(&self) -> &[(Time, PortId, Box<dyn AnyMessage>)] {
        &self.trajectory.outputs
    }

    /// Returns the latest messages and states, one on each line.
    pub fn trajectory(&self) -> impl Display {
        &self.trajectory
    }

    pub fn input(&mut self, elapsed: Time, bag: &[(PortId, &dyn AnyMessage)]) -> ActionResult {
        self.wait(elapsed)?;
        bag.iter().try_for_each(|&(port, message)| self.give(port, message))?;
        self.execute_step()
    }

    pub fn test_input(&mut self, elapsed: Time, name: &str) -> ActionResult {
        let own_inputs = self.simulation.component(0).filter(|_| self.is_atomic).map(|it| it.test_inputs());
        let declared: &[TestInput] = own_inputs.as_deref().unwrap_or(self.simulation.test_inputs());
        let named = declared.iter().filter(|input| input.name == name);
        let bag: Vec<_> = named.map(|input| (input.port, (*input.message).boxed())).collect();
        if bag.is_empty() {
            let names = Vec::from_iter(declared.iter().map(|input| &input.name));
            return fail(format_args!("the model has no test input {name:?}; it has {names:?}"));
        }
        self.input(elapsed, &Vec::from_iter(bag.iter().map(|(port, message)| (*port, &**message))))
    }

    pub fn wait(&mut self, elapsed: Time) -> ActionResult {
        let end = self.now() + elapsed;
        self.trajectory.outputs.clear();
        if end > Time::MAX {
            return fail(format_args!("cannot wait for {elapsed}: the time would exceed `Time::MAX`"));
        } else if end > self.now() {
            self.run_until(end - Time::TICK)?;
        }
        self.now = end;
        Ok(())
    }

    pub fn give(&mut self, port: PortId, message: &dyn AnyMessage) -> ActionResult {
        Ok(self.simulation.inject_any(self.now(), port, message)?)
    }

    pub fn step(&mut self) -> ActionResult {
        self.trajectory.outputs.clear();
        self.execute_step()
    }

    pub fn next_output(&mut self) -> ActionResult {
        for _ in 0..MAX_STEPS_WITHOUT_OUTPUT {
            self.step()?;
            if !self.outputs().is_empty() {
                return Ok(());
            }
        }
        fail(format_args!("expected output, but {MAX_STEPS_WITHOUT_OUTPUT} steps had none"))
    }

    pub fn run_until(&mut self, until: Time) -> ActionResult {
        self.trajectory.outputs.clear();
        self.simulation.run_until_with(until, &mut self.trajectory)?;
        Ok(())
    }

    fn execute_step(&mut self) -> ActionResult {
        let time = self.simulation.step_with(&mut self.trajectory)?;
        time.map_or_else(|| fail("expected a step, but nothing is scheduled"), |_| Ok(()))
    }
}

fn fail(message: impl Display) -> ActionResult {
    Err(BenchError::Expectation(message.to_string()))
}
