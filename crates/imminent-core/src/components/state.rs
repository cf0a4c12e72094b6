//! The type-erased state of one component, for all operations outside a step.

use std::any::Any;

use crate::checkpoint::Persist;
use crate::error::catch_model_error;
use crate::model::{Atomic, Deferral, DynamicAtomic, Setup, TestInput, TestInputs};
use crate::results::Results;
use crate::time::Time;

pub(crate) trait State: Any {
    fn initialize(&mut self, setup: &mut Setup);
    fn changes_structure(&self) -> bool;
    fn time_advance(&self) -> Time;
    /// Returns the deferral that is in effect, which is none unless the time advance is zero.
    fn deferral(&self) -> Deferral;
    fn results(&self, end: Time, out: &mut Results);
    /// This and `describe` return the error in angle brackets if the model fails.
    fn phase(&self) -> String;
    fn describe(&self) -> String;
    fn test_inputs(&self) -> Vec<TestInput>;
    fn lookahead(&self) -> Time;
    fn restart_statistics(&mut self, start: Time);
    fn check_savable(&self) -> Result<(), String>;
    fn as_dynamic(&self) -> Option<&dyn DynamicAtomic>;
    fn as_persistent(&self) -> Option<&dyn Persist>;
    fn as_persistent_mut(&mut self) -> Option<&mut dyn Persist>;
}

impl<M: Atomic> State for M {
    fn initialize(&mut self, setup: &mut Setup) {
        Atomic::initialize(self, setup);
    }

    fn changes_structure(&self) -> bool {
        Atomic::changes_structure(self)
    }

    fn time_advance(&self) -> Time {
        Atomic::time_advance(self)
    }

    fn deferral(&self) -> Deferral {
        match Atomic::deferral(self) {
            deferral if deferral != Deferral::None && Atomic::time_advance(self) == Time::ZERO => deferral,
            _ => Deferral::None,
        }
    }

    fn results(&self, end: Time, out: &mut Results) {
        Atomic::results(self, end, out);
    }

    fn phase(&self) -> String {
        catch_model_error(|| Atomic::phase(self)).unwrap_or_else(|error| format!("<{error}>"))
    }

    fn describe(&self) -> String {
        catch_model_error(|| Atomic::describe(self)).unwrap_or_else(|error| format!("<{error}>"))
    }

    fn test_inputs(&self) -> Vec<TestInput> {
        let mut tests = TestInputs::new();
        Atomic::test_inputs(self, &mut tests);
        tests.list
    }

    fn lookahead(&self) -> Time {
        Atomic::lookahead(self)
    }

    fn restart_statistics(&mut self, start: Time) {
        Atomic::restart_statistics(self, start);
    }

    fn check_savable(&self) -> Result<(), String> {
        Atomic::check_savable(self)
    }

    fn as_dynamic(&self) -> Option<&dyn DynamicAtomic> {
        crate::model::Ports::as_dynamic(self)
    }

    fn as_persistent(&self) -> Option<&dyn Persist> {
        crate::model::Ports::as_persistent(self)
    }

    fn as_persistent_mut(&mut self) -> Option<&mut dyn Persist> {
        crate::model::Ports::as_persistent_mut(self)
    }
}
