//! Connects a simulation to the wall clock, to an MQTT broker and to other MPI ranks.

pub mod mpi;
#[cfg(feature = "mqtt")]
pub mod mqtt;
#[cfg(feature = "real-time")]
pub mod realtime;
