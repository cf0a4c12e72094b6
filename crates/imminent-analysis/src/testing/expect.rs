//! Assertions about the model under test.

use std::fmt::Debug;

use imminent_core::{Atomic, Handle, Message, Model, Source, Time};

use super::Bench;

impl<M: Model> Bench<M> {
    /// Returns the time and value of each message that `port` sent during the latest action.
    pub fn outputs<T: Message>(&self, port: Source<T>) -> Vec<(Time, T)> {
        let outputs = self.untyped.outputs().iter().filter(|output| output.1 == port.id());
        outputs.filter_map(|(time, _, message)| Some((*time, message.downcast_ref::<T>()?.clone()))).collect()
    }

    /// Asserts that `port` sent exactly the `expected` messages, in order, during the latest action.
    #[track_caller]
    pub fn expect_output<T: Message + PartialEq>(
        &mut self,
        port: Source<T>,
        expected: impl IntoIterator<Item = T>,
    ) -> &mut Self {
        let actual = Vec::from_iter(self.outputs(port).into_iter().map(|(_, message)| message));
        let label = self.simulation().interface().outputs.label(port.id());
        self.expect_equal(&format!("the output on `{label}`"), actual, Vec::from_iter(expected))
    }

    /// Works like [`expect_output`](Self::expect_output), but each number may differ by up to `tolerance`.
    #[track_caller]
    pub fn expect_output_near(
        &mut self,
        port: Source<f64>,
        expected: impl IntoIterator<Item = f64>,
        tolerance: f64,
    ) -> &mut Self {
        let actual = Vec::from_iter(self.outputs(port).into_iter().map(|(_, number)| number));
        let expected = Vec::from_iter(expected);
        let is_near = |(a, b): (&f64, &f64)| a == b || (a - b).abs() <= tolerance;
        if actual.len() != expected.len() || !actual.iter().zip(&expected).all(is_near) {
            let label = self.simulation().interface().outputs.label(port.id());
            self.fail(format_args!(
                "expected the output on `{label}` to be {expected:?} ± {tolerance}, but it is {actual:?}"
            ));
        }
        self
    }

    /// Asserts that no port sent a message during the latest action.
    #[track_caller]
    pub fn expect_no_output(&mut self) -> &mut Self {
        if let Some((_, port, message)) = self.untyped.outputs().first() {
            let port = self.simulation().interface().outputs.label(*port);
            self.fail(format_args!("expected no output, but `{port}` sent {message:?}"));
        }
        self
    }

    /// Asserts that the current time is `expected`.
    #[track_caller]
    pub fn expect_time(&mut self, expected: Time) -> &mut Self {
        self.expect_equal("the time", self.now(), expected)
    }

    /// Asserts that the time until the next step is `expected`.
    #[track_caller]
    pub fn expect_time_advance(&mut self, expected: Time) -> &mut Self {
        let actual = self.time_advance();
        self.expect_equal("the time advance", actual, expected)
    }

    /// Asserts that no event is scheduled.
    #[track_caller]
    pub fn expect_passive(&mut self) -> &mut Self {
        self.expect_time_advance(Time::INFINITY)
    }

    /// Asserts that `read` returns `expected` for the state of `component`, which may be nested at any depth.
    #[track_caller]
    pub fn expect_state_of<C: Atomic, T: Debug + PartialEq>(
        &mut self,
        component: Handle<C>,
        read: impl FnOnce(&C) -> T,
        expected: T,
    ) -> &mut Self {
        self.expect_equal("the state", read(self.simulation().state(component)), expected)
    }

    #[track_caller]
    fn expect_equal<T: Debug + PartialEq>(&mut self, name: &str, actual: T, expected: T) -> &mut Self {
        if actual != expected {
            self.fail(format_args!("expected {name} to be {expected:?}, but it is {actual:?}"));
        }
        self
    }
}

impl<M: Atomic> Bench<M> {
    /// Returns the model's state.
    pub fn state(&self) -> &M {
        self.simulation().component(0).and_then(|model| model.state()).expect("component 0 is the model")
    }

    /// Asserts that `read` returns `expected` for the model's state.
    #[track_caller]
    pub fn expect_state<T: Debug + PartialEq>(
        &mut self,
        read: impl FnOnce(&M) -> T,
        expected: T,
    ) -> &mut Self {
        self.expect_equal("the state", read(self.state()), expected)
    }

    /// Asserts that [`Atomic::phase`] returns `expected`.
    #[track_caller]
    pub fn expect_phase(&mut self, expected: &str) -> &mut Self {
        self.expect_equal("the phase", self.state().phase(), expected.into())
    }
}
