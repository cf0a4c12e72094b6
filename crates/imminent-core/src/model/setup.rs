//! The context in which a model is initialized.

use std::any::TypeId;

use crate::fail;
use crate::model::{Clock, Interface, PortId};
use crate::random::{PathHash, Random, StreamFactory};
use crate::settings::Settings;
use crate::time::Time;

/// What a component can learn about the model around it.
pub(crate) trait Environment {
    fn path(&self) -> String;
    fn path_hash(&self) -> PathHash;
    fn identity(&self) -> u64;
    fn interface(&self) -> &Interface;
    fn is_output_coupled(&self, offset: u32) -> bool;
    fn is_input_coupled(&self, input: PortId) -> bool;
    fn search_downstream(&self, classify: &dyn Fn(TypeId, &str) -> Traversal) -> bool;
}

/// Tells [`Setup::search_downstream`] how to proceed at an input port.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Traversal {
    /// The input is one that the search looks for.
    Accept,
    /// The search continues from all outputs of the input's component.
    Continue,
    /// The search does not continue along this path.
    Stop,
}

/// Gives [`Atomic::initialize`](crate::Atomic::initialize) its random streams, and information on the component and the
/// run.
pub struct Setup<'a> {
    environment: &'a dyn Environment,
    settings: &'a Settings,
    stream_count: u32,
    pub(crate) now: Time,
    pub(crate) elapsed: Time,
}

impl<'a> Setup<'a> {
    pub(crate) fn new(environment: &'a dyn Environment, settings: &'a Settings) -> Self {
        Setup { environment, settings, stream_count: 0, now: Time::ZERO, elapsed: Time::ZERO }
    }

    /// Returns the time at which the component starts. It is zero unless a dynamic model adds the component later.
    pub fn now(&self) -> Time {
        self.now
    }

    /// Returns a clock for the component to keep in its state, so that `internal` and `time_advance` can read the time.
    pub fn clock(&self) -> Clock {
        Clock
    }

    /// Makes the component start as if it had entered its initial state `elapsed` ago. That shortens its first time
    /// advance, and adds to the `elapsed` of a first external transition. The run fails if it exceeds the time advance.
    pub fn set_elapsed(&mut self, elapsed: Time) {
        self.elapsed = elapsed;
    }

    /// Returns a random stream for the component to keep in its state. It depends only on the seed and the component's
    /// path. Each further call returns another, independent stream.
    pub fn random(&mut self) -> Random {
        let mut streams = self.create_stream_factory();
        self.stream_count += 1;
        streams.create_next()
    }

    /// Returns a stream for one `purpose`, such as `"service"`. It does not change when the component gains other
    /// streams.
    pub fn random_for(&self, purpose: &str) -> Random {
        self.create_stream_factory().create_for(purpose)
    }

    /// Returns an owned source of the component's streams, for a model in another language.
    pub fn create_stream_factory(&self) -> StreamFactory {
        StreamFactory {
            path_hash: self.path_hash(),
            seed: self.settings.seed,
            stream_count: self.stream_count,
        }
    }

    /// Returns the component's path, such as `line[2].cpu`.
    pub fn path(&self) -> String {
        self.environment.path()
    }

    /// Returns the component's [index](crate::observe::Component::index). Inside a [`Wrapped`](crate::Wrapped)
    /// model, the high 32 bits identify the wrapper.
    pub fn identity(&self) -> u64 {
        self.environment.identity()
    }

    pub(crate) fn path_hash(&self) -> PathHash {
        self.environment.path_hash()
    }

    pub(crate) fn settings(&self) -> Settings {
        *self.settings
    }

    /// Returns the time at which the component's statistics start, which is not before [`now`](Self::now).
    pub fn warm_up(&self) -> Time {
        self.settings.warm_up.max(self.now)
    }

    /// Returns the limits on the run's size and activity.
    pub fn limits(&self) -> crate::Limits {
        self.settings.limits
    }

    /// Returns whether the run can be saved and restored. If not, a model need not keep data that only those need.
    pub fn checkpoints_enabled(&self) -> bool {
        self.settings.checkpoints_enabled
    }

    /// Returns whether jobs record their waits and their visits to blocks.
    pub fn tracks_visits(&self) -> bool {
        self.settings.tracks_visits
    }

    /// Returns whether the run's plots will be rendered. If not, a model need not record data for them.
    pub fn records_plots(&self) -> bool {
        self.settings.records_plots
    }

    /// Returns whether the output port called `output` reaches a component or an output of the top model. If not, a
    /// model need not send on it. In a dynamic model every port counts as coupled, since it can be coupled later. The
    /// run fails if there is no such port.
    pub fn is_coupled(&self, output: &str) -> bool {
        match self.environment.interface().outputs.find(output) {
            Some(port) => self.is_coupled_at(port),
            None => fail!("it has no output called `{output}`"),
        }
    }

    /// Returns the same as [`is_coupled`](Self::is_coupled) without searching for a name, which is slow in a large port
    /// array.
    pub fn is_coupled_at(&self, output: PortId) -> bool {
        let offset = self.environment.interface().outputs.offset(output);
        offset.is_some_and(|offset| self.environment.is_output_coupled(offset))
    }

    /// Returns whether a component or an input of the top model is coupled to `element` of the input port called
    /// `input`. `element` is 0 unless the port is an array.
    ///
    /// The run fails if there is no such port, or if the model does not set
    /// [`Atomic::INSPECTS_COUPLINGS`](crate::Atomic::INSPECTS_COUPLINGS).
    pub fn is_input_coupled(&self, input: &str, element: usize) -> bool {
        match self.environment.interface().inputs.ports().iter().position(|port| port.name == input) {
            Some(position) => self.environment.is_input_coupled(PortId::new(position, element)),
            None => fail!("it has no input called `{input}`"),
        }
    }

    /// Follows the couplings from this component's outputs, and returns whether `classify` accepts an input that they
    /// reach. `classify` receives the type of the input's model and the name of the port.
    ///
    /// The run fails if the model does not set [`Atomic::INSPECTS_COUPLINGS`](crate::Atomic::INSPECTS_COUPLINGS).
    pub fn search_downstream(&self, classify: impl Fn(TypeId, &str) -> Traversal) -> bool {
        self.environment.search_downstream(&classify)
    }
}
