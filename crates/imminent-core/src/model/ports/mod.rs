//! Ports: how they are declared, coupled, read and written.

mod declare;
mod endpoints;
mod inputs;
mod interface;
mod outputs;
mod sum;

pub use declare::{ArraySize, Declaration, Ports};
pub(crate) use endpoints::ModelId;
pub use endpoints::{Accepts, ChildId, Endpoint, Source, Sources, Target, Targets};
pub use inputs::{Bag, BagFactory, Bags, Inputs, Messages};
pub use interface::{Elements, Interface, Port, PortId, PortList};
pub use outputs::{Outputs, Sender, SenderFactory, Senders};
pub use sum::Summable;
