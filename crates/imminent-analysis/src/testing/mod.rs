//! A test harness that executes one model step by step and asserts its behavior.

mod expect;
mod model_under_test;
mod trajectory;
mod untyped;

use std::cell::Cell;
use std::fmt::Display;

use imminent_core::{Accepts, Message, Model, Ports, Settings, Simulation, Target, Time};

pub use model_under_test::ModelUnderTest;
pub use untyped::{BenchError, UntypedBench};

/// A test harness for one atomic or coupled model.
///
/// Actions, such as [`input`](Self::input) and [`step`](Self::step), advance the simulation. The `expect_*` methods
/// assert the result of the latest action. Any panic while the bench exists prints the trajectory.
///
/// # Panics
/// Every action panics on a model error, and every `expect_*` method panics if its assertion fails.
///
/// ```
/// # extern crate imminent_core as imminent;
/// # use imminent::prelude::*;
/// # use imminent_analysis::testing::Bench;
/// # #[derive(Debug, Ports)]
/// # #[input(request: u32)]
/// # #[output(reply: u32)]
/// # struct Echo { value: Option<u32> }
/// # impl Atomic for Echo {
/// #     fn time_advance(&self) -> Time { if self.value.is_some() { Time::whole(1) } else { Time::INFINITY } }
/// #     fn output(&self, y: &mut Outputs<Self>) { y.reply.send_all(self.value); }
/// #     fn internal(&mut self) { self.value = None; }
/// #     fn external(&mut self, _: Time, x: &Inputs<Self>) { self.value = x.request.iter().copied().max(); }
/// # }
/// let mut bench = Bench::new(Echo { value: None });
/// let echo = bench.ports();
/// bench.input(Time::whole(2), echo.request, 7).expect_time_advance(Time::whole(1));
/// bench.step().expect_output(echo.reply, [7]).expect_state(|echo| echo.value, None);
/// ```
pub struct Bench<M: Model> {
    untyped: UntypedBench,
    ports: <M::Ports as Ports>::Outside,
    has_printed: Cell<bool>,
}

impl<M: Model> Bench<M> {
    /// Builds and initializes `model` with the default settings.
    ///
    /// # Panics
    /// Panics if the model is invalid or fails to initialize.
    #[track_caller]
    pub fn new<Kind>(model: M) -> Self
    where
        M: ModelUnderTest<Kind>,
    {
        Bench::with_settings(model, Settings::default())
    }

    /// Behaves like [`new`](Self::new), including its panics, and uses `settings`.
    #[track_caller]
    pub fn with_settings<Kind>(model: M, settings: Settings) -> Self
    where
        M: ModelUnderTest<Kind>,
    {
        let top = model.into_top();
        let ports = M::Ports::outside(top.self_id());
        let simulation = match Simulation::with_settings(top, settings) {
            Ok(simulation) => simulation,
            Err(error) => panic!("{error}"),
        };
        Bench { untyped: UntypedBench::new(simulation, M::IS_ATOMIC), ports, has_printed: Cell::new(false) }
    }

    /// Returns the model's ports, as a struct with one field per port.
    pub fn ports(&self) -> <M::Ports as Ports>::Outside {
        self.ports
    }

    /// Returns the simulation, which gives access to the states and results of components.
    pub fn simulation(&self) -> &Simulation {
        self.untyped.simulation()
    }

    /// Returns the current model time.
    pub fn now(&self) -> Time {
        self.untyped.now()
    }

    /// Returns the time until the next step.
    pub fn time_advance(&mut self) -> Time {
        self.untyped.time_advance()
    }

    /// Waits for `elapsed` and delivers `message`. If the model is then imminent, the transition is confluent.
    #[track_caller]
    pub fn input<T: Message, U: Accepts<T>>(
        &mut self,
        elapsed: Time,
        port: Target<U>,
        message: T,
    ) -> &mut Self {
        self.act(|bench| bench.input(elapsed, &[(port.id(), &message)]))
    }

    /// Behaves like [`input`](Self::input), with the messages of the test input `name`.
    ///
    /// # Panics
    /// Panics if the model declares no such test input.
    #[track_caller]
    pub fn test_input(&mut self, elapsed: Time, name: &str) -> &mut Self {
        self.act(|bench| bench.test_input(elapsed, name))
    }

    /// Advances the clock by `elapsed`. Steps at exactly the new time stay pending, so input can coincide with them.
    ///
    /// # Panics
    /// Panics if the new time exceeds [`Time::MAX`].
    #[track_caller]
    pub fn wait(&mut self, elapsed: Time) -> &mut Self {
        self.act(|bench| bench.wait(elapsed))
    }

    /// Adds `message` to the input bag of the next [`step`](Self::step), which then occurs at the current time.
    #[track_caller]
    pub fn give<T: Message, U: Accepts<T>>(&mut self, port: Target<U>, message: T) -> &mut Self {
        self.act(|bench| bench.give(port.id(), &message))
    }

    /// Advances the clock to the next step and executes it.
    ///
    /// # Panics
    /// Panics if no event is scheduled.
    #[track_caller]
    pub fn step(&mut self) -> &mut Self {
        self.act(UntypedBench::step)
    }

    /// Executes steps until one produces output.
    ///
    /// # Panics
    /// Panics if the model becomes passive first, or after 100,000 steps without output.
    #[track_caller]
    pub fn next_output(&mut self) -> &mut Self {
        self.act(UntypedBench::next_output)
    }

    /// Executes every step at or before `until`, and advances the clock to `until`.
    #[track_caller]
    pub fn run_until(&mut self, until: Time) -> &mut Self {
        self.act(|bench| bench.run_until(until))
    }

    /// Performs `action`, and fails the test on an error.
    #[track_caller]
    fn act(&mut self, action: impl FnOnce(&mut UntypedBench) -> Result<(), BenchError>) -> &mut Self {
        match action(&mut self.untyped) {
            Ok(()) => self,
            Err(error) => self.fail(error),
        }
    }

    #[track_caller]
    fn fail(&self, message: impl Display) -> ! {
        self.has_printed.set(true);
        panic!("at time {}: {message}\n\n{}\n", self.now(), self.untyped.trajectory())
    }
}

/// Prints the trajectory after a panic from outside the bench, such as a failed `assert!`.
impl<M: Model> Drop for Bench<M> {
    fn drop(&mut self) {
        if std::thread::panicking() && !self.has_printed.get() {
            eprintln!("{}", self.untyped.trajectory());
        }
    }
}
