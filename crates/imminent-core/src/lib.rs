//! The Parallel DEVS kernel of Imminent. Users reach it through the `imminent` crate.
//!
//! Each group of modules depends only on the groups before it.

// The derive macro refers to its types through `imminent`.
extern crate self as imminent;

mod cycles;
mod error;
mod index;
mod memory;
pub mod memory_limit;
mod random;
mod results;
mod settings;
mod time;

pub mod checkpoint;
mod event_list;
pub mod statistics;

mod messaging;

mod model;

mod components;

mod coupled;

mod graph;

mod scheduler;

mod kernel;

mod partition;

mod simulation;

pub use checkpoint::Checkpoint;
pub use coupled::{ArrayHandle, Candidate, Coupled, Handle, Model, Template};
pub use error::{Error, ModelFunction, StructureError};
pub use error::{ModelError, fail_with, is_inside_model};
pub use event_list::{EventId, EventList};
pub use imminent_macros::Ports;
pub use kernel::StopReason;
pub use messaging::{Anything, Message, Payload};
pub use model::{
    Accepts, Bag, Bags, Inputs, Messages, Outputs, Ports, Sender, Senders, Source, Sources, Summable, Target,
    Targets,
};
pub use model::{Atomic, Clock, Deferral, Phase, Setup, Structure, TestInputs, Traversal};
pub use random::{Prng, Random, RngExt};
pub use results::{BlockedRequest, BlockedResource, GrantId};
pub use results::{ResultDefaults, Results, Value, Warning};
pub use settings::{BagOrder, Limits, Settings};
pub use simulation::{PauseHandle, Recorder, Simulation, Wrapped};
pub use time::{Time, TimeError};

/// The items that almost every model needs.
pub mod prelude {
    pub use crate::{
        Anything, Atomic, Clock, Coupled, Deferral, Handle, Inputs, Message, Outputs, Phase, Ports, Random,
        Recorder, Results, RngExt, Settings, Setup, Simulation, StopReason, Structure, TestInputs, Time,
        fail,
    };
}

/// Observing a run step by step, and inspecting its components.
pub mod observe {
    pub use crate::kernel::{StepKey, TransitionKind};
    pub use crate::model::{Discarded, detect_discarded, report_discarded};
    pub use crate::simulation::{Component, Observer, Received, Sent, Step, Transition};
}

/// Running one model in partitions, on threads, ranks or nodes.
pub mod parts {
    pub use crate::partition::{Cluster, Division, PartitionReport, PartitionStatistics};
    pub use crate::simulation::RemoteMessage;
}

/// Models and messages whose types are known only at run time, as in a model file.
pub mod dynamic {
    pub use crate::coupled::{
        AnyModel, ChildCoupling, ChildDeclaration, Coupling, ElementLabels, ModelTree, UntypedCoupled,
    };
    pub use crate::messaging::{AnyMessage, MessageType, NeighborhoodBuffer, SubTickDelay};
    pub use crate::model::{ChildId, Elements, Endpoint, Interface, Port, PortId, PortList};
    pub use crate::model::{DynamicAtomic, DynamicModel, SilentSteps, TestInput};
    pub use crate::random::StreamFactory;
    pub use crate::simulation::{Children, UntypedStructure};
}

/// The items that generated code uses. They are not part of the API.
#[doc(hidden)]
pub mod derive {
    pub use crate::error::fail;
    /// The bounds of a model with `#[checkpoint]`.
    pub trait WholeState: serde::Serialize + serde::de::DeserializeOwned {}
    impl<T: serde::Serialize + serde::de::DeserializeOwned> WholeState for T {}
    pub use crate::model::{ArraySize, BagFactory, Declaration, SenderFactory};
}

/// The interface through which cell spaces handle many cells in one call. It is not part of the API.
#[doc(hidden)]
pub mod sweep {
    pub use crate::components::{ElementTransition, OutputSweep, SweepFunctions, TransitionSweep};
    pub use crate::messaging::SubscriberSet;
}

/// Hints about memory, for blocks with large tables of their own.
#[doc(hidden)]
pub mod hints {
    pub use crate::memory::{prefetch, resize};
}
