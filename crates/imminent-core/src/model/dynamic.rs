//! Atomic models whose ports are known only at run time, such as those of another language.

use std::any::Any;
use std::fmt::Debug;
use std::sync::Arc;

use super::{
    Atomic, BagFactory, ChildId, Declaration, Deferral, Elements, Inputs, Interface, Outputs, Ports,
    SenderFactory, Setup, Structure, TestInput, TestInputs,
};
use crate::checkpoint::{FixedParameters, Persist, StateError, StateFormat, StateReader, StateWriter};
use crate::results::Results;
use crate::time::Time;

/// The counterpart of [`Atomic`] for a type that declares no ports. The methods have the same meaning.
///
/// It reads its input with [`Inputs::all`] and sends with [`Outputs::send_any`]. Wrap it in a [`DynamicModel`] to add it
/// to a coupled model.
#[allow(unused_variables, missing_docs, reason = "`Atomic` documents each method")]
pub trait DynamicAtomic: Any + Debug + Send {
    /// Returns the ports, which must not change. Models with equal ports are stored together.
    fn interface(&self) -> Arc<Interface>;
    fn time_advance(&self) -> Time;
    fn output(&self, y: &mut Outputs<DynamicModel<Self>>)
    where
        Self: Sized;
    fn internal(&mut self);
    fn external(&mut self, elapsed: Time, x: &Inputs<DynamicModel<Self>>)
    where
        Self: Sized;

    fn confluent(&mut self, x: &Inputs<DynamicModel<Self>>)
    where
        Self: Sized,
    {
        self.internal();
        self.external(Time::ZERO, x);
    }

    fn deferral(&self) -> Deferral {
        Deferral::None
    }

    /// Returns whether `change_structure` is called, which must not change.
    fn changes_structure(&self) -> bool {
        false
    }

    fn change_structure(&mut self, structure: &mut Structure<DynamicModel<Self>>)
    where
        Self: Sized,
    {
    }

    fn initialize(&mut self, setup: &mut Setup) {}

    fn results(&self, end: Time, out: &mut Results) {}

    fn phase(&self) -> String {
        super::atomic::get_default_phase(self.time_advance())
    }

    fn lookahead(&self) -> Time {
        Time::ZERO
    }

    fn restart_statistics(&mut self, start: Time) {}

    /// Returns the name of the model's type in its own language, for diagrams and the viewer.
    fn get_type_name(&self) -> String {
        "DynamicModel".into()
    }

    /// Returns the inputs that [`Atomic::test_inputs`] would declare.
    fn list_test_inputs(&self) -> Vec<TestInput> {
        Vec::new()
    }

    /// Returns why the state cannot be saved in a checkpoint. A model that implements `save` overrides it.
    fn check_savable(&self) -> Result<(), String> {
        Err(NOT_SAVABLE.into())
    }

    /// Returns the state, for a checkpoint.
    fn save(&self) -> Result<Vec<u8>, String> {
        Err(NOT_SAVABLE.into())
    }

    /// Replaces the state of a model that has just been initialized by one from `save`. With a `new_seed`, it must
    /// [reseed](crate::Random::reseed) its random streams.
    fn load(&mut self, state: &[u8], new_seed: Option<u64>) -> Result<(), String> {
        Err(NOT_SAVABLE.into())
    }

    /// Lists the parameters that must equal those of the saved run. It is called before `initialize`. By default they
    /// are one, called `state`: the bytes from `save`.
    fn list_fixed_parameters(&self, parameters: &mut FixedParameters) {
        parameters.add("state", &self.save().ok());
    }
}

const NOT_SAVABLE: &str = "its model does not implement `save` and `load`";

/// Adapts a [`DynamicAtomic`] to [`Atomic`].
#[derive(Debug)]
pub struct DynamicModel<T>(pub T);

impl<T: DynamicAtomic> Ports for DynamicModel<T> {
    type Bags<'step> = ();
    type Senders<'step> = ();
    type Outside = ChildId;
    type Inside = ChildId;

    const INPUTS: &'static [Declaration] = &[];
    const OUTPUTS: &'static [Declaration] = &[];
    const IS_DYNAMIC: bool = true;

    fn as_dynamic(&self) -> Option<&dyn DynamicAtomic> {
        Some(&self.0)
    }

    fn as_persistent(&self) -> Option<&dyn Persist> {
        Some(self)
    }

    fn as_persistent_mut(&mut self) -> Option<&mut dyn Persist> {
        Some(self)
    }

    fn array_sizes(&self, _: &mut Vec<Elements>) {}
    fn bags(_: BagFactory<'_>) {}
    fn senders(_: SenderFactory<'_>) {}

    fn outside(child: ChildId) -> ChildId {
        child
    }

    fn inside(child: ChildId) -> ChildId {
        child
    }
}

macro_rules! delegate {
    ($($name:ident(&$($mutability:ident)? ; $($argument:ident: $type:ty),*) -> $result:ty;)*) => {$(
        #[inline(always)]
        fn $name(&$($mutability)? self, $($argument: $type),*) -> $result {
            self.0.$name($($argument),*)
        }
    )*};
}

impl<T: DynamicAtomic> Atomic for DynamicModel<T> {
    const CAN_STOP_RUN: bool = true;
    const CHANGES_STRUCTURE: bool = true;

    delegate! {
        changes_structure(&;) -> bool;
        change_structure(&mut; structure: &mut Structure<Self>) -> ();
        time_advance(&;) -> Time;
        deferral(&;) -> Deferral;
        output(&; y: &mut Outputs<Self>) -> ();
        internal(&mut;) -> ();
        external(&mut; elapsed: Time, x: &Inputs<Self>) -> ();
        confluent(&mut; x: &Inputs<Self>) -> ();
        initialize(&mut; setup: &mut Setup) -> ();
        results(&; end: Time, out: &mut Results) -> ();
        phase(&;) -> String;
        lookahead(&;) -> Time;
        restart_statistics(&mut; start: Time) -> ();
        check_savable(&;) -> Result<(), String>;
    }

    fn test_inputs(&self, tests: &mut TestInputs<Self>) {
        tests.list.extend(self.0.list_test_inputs());
    }

    fn describe(&self) -> String {
        format!("{:?}", self.0)
    }
}

impl<T: DynamicAtomic> Persist for DynamicModel<T> {
    fn get_format(&self) -> StateFormat {
        StateFormat::new("dynamic", 1)
    }

    fn list_fixed_parameters(&self, parameters: &mut FixedParameters) {
        self.0.list_fixed_parameters(parameters);
    }

    fn save(&self, writer: StateWriter<'_>) -> Result<(), StateError> {
        writer.write_bytes(&self.0.save()?)
    }

    fn restore(&mut self, reader: &mut StateReader<'_>) -> Result<(), StateError> {
        Ok(self.0.load(reader.read_bytes()?, reader.new_seed())?)
    }
}
