//! The collective operations between the ranks of a cluster.

use std::cell::RefCell;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::Error;
use crate::messaging::MessageType;

/// The transport between processes that all run the same program. `imminent::mpi` implements it with MPI.
pub trait Cluster: Send {
    /// Returns the number of this process, from 0.
    fn rank(&self) -> usize;

    /// Returns the number of processes.
    fn size(&self) -> usize;

    /// Sends `buffers[r]` to each rank `r`, including this one, and returns what each rank sent to this one.
    ///
    /// Every process calls it the same number of times. If a process is lost, the implementation must end all of them.
    fn exchange(&mut self, buffers: Vec<Vec<u8>>) -> Vec<Vec<u8>>;
}

impl dyn Cluster + '_ {
    /// Sends `get_value(r)` to each rank `r`, and returns what each rank sent to this one.
    ///
    /// # Panics
    /// Panics if a value does not survive a binary serde format.
    pub fn all_to_all<T: Serialize, U: DeserializeOwned>(
        &mut self,
        get_value: impl FnMut(usize) -> T,
    ) -> Vec<U> {
        let encode = |value| postcard::to_vec(&value).expect("a value for another rank can be serialized");
        let received = self.exchange((0..self.size()).map(get_value).map(encode).collect());
        received
            .iter()
            .map(|bytes| postcard::from_bytes(bytes).expect("every rank runs the same program"))
            .collect()
    }
}

pub(super) struct Communicator {
    /// It is in a cell, because inspecting a remote component communicates.
    cluster: RefCell<Box<dyn Cluster>>,
    pub rank: usize,
    pub size: usize,
    /// The message types of the model, in the same order on every rank.
    pub types: Vec<&'static MessageType>,
}

impl Communicator {
    pub fn new(cluster: Box<dyn Cluster>) -> Communicator {
        Communicator {
            rank: cluster.rank(),
            size: cluster.size(),
            cluster: RefCell::new(cluster),
            types: Vec::new(),
        }
    }

    pub fn all_to_all<T: Serialize, U: DeserializeOwned>(&self, get_value: impl FnMut(usize) -> T) -> Vec<U> {
        self.cluster.borrow_mut().all_to_all(get_value)
    }

    /// Returns the value of every rank.
    pub fn all_gather<T: Serialize + DeserializeOwned>(&self, value: &T) -> Vec<T> {
        self.all_to_all(|_| value)
    }

    /// Returns the value of every rank on rank 0, and nothing elsewhere.
    pub fn gather<T: Serialize + DeserializeOwned>(&self, value: &T) -> Vec<T> {
        self.all_to_all::<_, Option<T>>(|rank| (rank == 0).then_some(value)).into_iter().flatten().collect()
    }

    /// Returns the first error of any rank, or else `own`.
    pub fn propagate_error<T>(&self, own: Result<T, Error>) -> Result<T, Error> {
        self.all_gather(&own.as_ref().err().cloned()).into_iter().flatten().next().map_or(own, Err)
    }
}
