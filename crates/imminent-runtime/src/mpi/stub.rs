//! The stub for builds without MPI, so that callers need no feature flag of their own.

use std::convert::Infallible;

use imminent_core::Error;
use imminent_core::parts::Cluster;

/// The MPI environment of this process. Without the feature `mpi` it cannot be constructed.
pub struct World(Infallible);

/// The communicator of all ranks in a [`World`].
pub struct MpiCommunicator(Infallible);

impl World {
    /// Would initialize MPI.
    ///
    /// # Errors
    ///
    /// Always returns [`Error::Partition`], with instructions for building with MPI.
    pub fn join() -> Result<World, Error> {
        Err(Error::Partition(
            "this program was built without MPI. Install MPI and libclang (on Debian: `apt install libopenmpi-dev \
             openmpi-bin libclang-dev`), then build with the feature `mpi` of the crate `imminent`, as in \
             `cargo install --path crates/imminent --features mpi`"
                .into(),
        ))
    }

    /// Returns a communicator of all ranks.
    pub fn cluster(&self) -> MpiCommunicator {
        match self.0 {}
    }
}

impl Cluster for MpiCommunicator {
    fn rank(&self) -> usize {
        match self.0 {}
    }

    fn size(&self) -> usize {
        match self.0 {}
    }

    fn exchange(&mut self, _buffers: Vec<Vec<u8>>) -> Vec<Vec<u8>> {
        match self.0 {}
    }
}
