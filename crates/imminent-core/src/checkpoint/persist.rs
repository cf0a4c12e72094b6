//! The trait through which a model saves and restores its state.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Decoder, Encoder, FixedParameters, StateError};
use crate::time::Time;

/// Saves and restores the state of an atomic model.
///
/// Most models need not implement it. The attribute `#[checkpoint]` of `#[derive(Ports)]` does so through the model's
/// `Serialize` and `Deserialize`. It restores the model whole, and treats every field of its initial state as a
/// [fixed parameter](FixedParameters).
///
/// With `#[checkpoint(custom)]`, a model implements it, to save only what changes in a run. Its other fields then keep
/// the values of the model that is restored into, so they can hold closures, and changed values take effect.
///
/// ```
/// # extern crate imminent_core as imminent;
/// use imminent::checkpoint::{FixedParameters, Persist, StateError, StateFormat, StateReader, StateWriter};
/// use imminent::prelude::*;
///
/// #[derive(Debug, Ports)]
/// #[checkpoint(custom)]
/// struct Account {
///     interest_rate: f64,
///     balance: f64,
/// }
///
/// impl Persist for Account {
///     fn get_format(&self) -> StateFormat {
///         StateFormat::new("account", 1)
///     }
///
///     fn list_fixed_parameters(&self, parameters: &mut FixedParameters) {
///         parameters.add("balance", &self.balance);
///     }
///
///     fn save(&self, writer: StateWriter<'_>) -> Result<(), StateError> {
///         writer.write(&self.balance)
///     }
///
///     fn restore(&mut self, reader: &mut StateReader<'_>) -> Result<(), StateError> {
///         self.balance = reader.read()?;
///         Ok(())
///     }
/// }
/// ```
pub trait Persist {
    /// Returns the name and the version of the state that `save` writes.
    fn get_format(&self) -> StateFormat;

    /// Lists the parameters whose change `restore` would ignore. It is called before `initialize`.
    fn list_fixed_parameters(&self, _parameters: &mut FixedParameters) {}

    /// Writes the state.
    ///
    /// # Errors
    /// Returns an error if the state cannot be serialized.
    fn save(&self, writer: StateWriter<'_>) -> Result<(), StateError>;

    /// Reads the state into a model that has just been initialized. The time of its next event is restored too, unless
    /// it calls [`StateReader::reschedule`].
    ///
    /// # Errors
    /// Returns an error if the state cannot be deserialized, or does not fit the model's parameters.
    fn restore(&mut self, reader: &mut StateReader<'_>) -> Result<(), StateError>;
}

/// Identifies the state of one type of model. A state with another name or a later version is rejected.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StateFormat {
    pub(crate) name: &'static str,
    pub(crate) version: u32,
    /// The numbers of trailing inputs and outputs that earlier checkpoints lack.
    pub(crate) added_port_counts: [usize; 2],
}

impl StateFormat {
    /// Returns a format. Increase `version` when the state changes in a way that earlier code would misread.
    pub const fn new(name: &'static str, version: u32) -> StateFormat {
        StateFormat { name, version, added_port_counts: [0, 0] }
    }

    /// Declares that the model has gained its last `input_count` inputs and `output_count` outputs since its first
    /// checkpoints were written. Those still match a model in which nothing is coupled to the new ports.
    #[must_use]
    pub const fn with_added_ports(self, input_count: usize, output_count: usize) -> StateFormat {
        StateFormat { added_port_counts: [input_count, output_count], ..self }
    }
}

/// Takes the state of one component.
pub struct StateWriter<'a>(pub(crate) &'a mut Encoder);

impl StateWriter<'_> {
    /// Writes the state. Field names are stored, so a later version can add a field with `#[serde(default)]`.
    ///
    /// # Errors
    /// Returns the error of `state`'s `Serialize`, or an error if values are nested more than 256 deep.
    pub fn write<T: Serialize + ?Sized>(self, state: &T) -> Result<(), StateError> {
        state.serialize(self.0)
    }

    /// Writes a state that the model has encoded itself.
    ///
    /// # Errors
    /// This never fails, and returns a result so that `save` can end with it.
    pub fn write_bytes(self, bytes: &[u8]) -> Result<(), StateError> {
        serde::Serializer::serialize_bytes(self.0, bytes)
    }
}

/// How a checkpoint is restored.
#[derive(Clone, Copy, Serialize, serde::Deserialize)]
pub(crate) struct RestoreOptions {
    /// The time of the outermost checkpoint. The clock of a wrapped model can be earlier.
    pub now: Time,
    /// The seed of the new random streams, unless the saved ones continue.
    pub seed: Option<u64>,
    /// The time at which the statistics restart, if they do.
    pub statistics_start: Option<Time>,
}

/// Provides the saved state of one component.
pub struct StateReader<'a> {
    pub(crate) decoder: Decoder<'a>,
    pub(crate) version: u32,
    pub(crate) options: RestoreOptions,
    pub(crate) is_rescheduled: bool,
}

impl<'a> StateReader<'a> {
    /// Reads what [`StateWriter::write`] wrote. If the run gets new random streams, each `Random` and `Prng` in the
    /// state is replaced by one that depends on its saved state and the new seed.
    ///
    /// # Errors
    /// Returns an error if the saved state is not a `T`.
    pub fn read<T: DeserializeOwned>(&mut self) -> Result<T, StateError> {
        T::deserialize(&mut self.decoder)
    }

    /// Reads what [`StateWriter::write_bytes`] wrote.
    ///
    /// # Errors
    /// Returns an error if the saved state is something else.
    pub fn read_bytes(&mut self) -> Result<&'a [u8], StateError> {
        serde::Deserialize::deserialize(&mut self.decoder)
    }

    /// Returns the version of the saved state, which is at most that of the model's [`StateFormat`].
    pub fn version(&self) -> u32 {
        self.version
    }

    /// Returns the time of the checkpoint.
    pub fn now(&self) -> Time {
        self.options.now
    }

    /// Returns the new seed if the run gets new random streams, for a model that keeps random state in another form.
    pub fn new_seed(&self) -> Option<u64> {
        self.options.seed
    }

    /// Declares that the model has advanced its state to [`now`](Self::now), as a transition does, for example to
    /// apply a changed parameter. Its time advance is read again, and counts from then.
    pub fn reschedule(&mut self) {
        self.is_rescheduled = true;
    }
}

/// Returns whether `value` is its type's default. A field with `#[serde(default, skip_serializing_if = "is_default")]`
/// then takes no space and no time.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
