//! All-to-all exchange of byte buffers between MPI ranks.

use std::sync::{Arc, Mutex, PoisonError};

use imminent_core::Error;
use imminent_core::parts::Cluster;
use mpi::Threading;
use mpi::environment::Universe;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives, Destination, Source};

/// Most buffers hold only a status. Each buffer's length and first bytes travel in a slot of this size in one
/// all-to-all. The rest of a longer buffer follows point to point.
const SLOT_SIZE: usize = 96;
const LENGTH_PREFIX_SIZE: usize = size_of::<u64>();
/// MPI counts are 32-bit integers.
const MAX_SEND_SIZE: usize = 1 << 30;

/// The MPI environment of this process. MPI is finalized when it and all its [`MpiCommunicator`]s are dropped.
pub struct World(Arc<Mutex<MpiGuard>>);

/// The communicator of all ranks in a [`World`].
pub struct MpiCommunicator {
    /// Locked for each call, as `MPI_THREAD_SERIALIZED` requires.
    guard: Arc<Mutex<MpiGuard>>,
    rank: usize,
    size: usize,
}

struct MpiGuard {
    _universe: Universe,
}

impl World {
    /// Initializes MPI. Without `mpirun` the world has one rank.
    ///
    /// # Errors
    ///
    /// Returns [`Error::Partition`] if this process has already initialized MPI, or if the library does not support
    /// `MPI_THREAD_SERIALIZED`.
    pub fn join() -> Result<World, Error> {
        match mpi::initialize_with_threading(Threading::Serialized) {
            Some((universe, Threading::Serialized | Threading::Multiple)) => {
                Ok(World(Arc::new(Mutex::new(MpiGuard { _universe: universe }))))
            }
            Some(_) => Err(Error::Partition("this MPI does not support MPI_THREAD_SERIALIZED".into())),
            None => Err(Error::Partition("MPI was already initialized in this process".into())),
        }
    }

    /// Returns a communicator of all ranks.
    pub fn cluster(&self) -> MpiCommunicator {
        let (_lock, world) = (self.0.lock(), SimpleCommunicator::world());
        MpiCommunicator { guard: self.0.clone(), rank: world.rank() as usize, size: world.size() as usize }
    }
}

/// Aborts the job after a panic. Finalizing would deadlock with ranks that wait for this one.
impl Drop for MpiGuard {
    fn drop(&mut self) {
        if std::thread::panicking() {
            SimpleCommunicator::world().abort(1);
        }
    }
}

impl Cluster for MpiCommunicator {
    fn rank(&self) -> usize {
        self.rank
    }

    fn size(&self) -> usize {
        self.size
    }

    fn exchange(&mut self, buffers: Vec<Vec<u8>>) -> Vec<Vec<u8>> {
        let _lock = self.guard.lock().unwrap_or_else(PoisonError::into_inner);
        let world = SimpleCommunicator::world();
        let get_inline_length = |length: usize| length.min(SLOT_SIZE - LENGTH_PREFIX_SIZE);

        let (mut send_slots, mut receive_slots) =
            (vec![0_u8; SLOT_SIZE * self.size], vec![0_u8; SLOT_SIZE * self.size]);
        for (slot, buffer) in send_slots.as_chunks_mut::<SLOT_SIZE>().0.iter_mut().zip(&buffers) {
            slot[..LENGTH_PREFIX_SIZE].copy_from_slice(&(buffer.len() as u64).to_le_bytes());
            slot[LENGTH_PREFIX_SIZE..][..get_inline_length(buffer.len())]
                .copy_from_slice(&buffer[..get_inline_length(buffer.len())]);
        }
        world.all_to_all_into(&send_slots[..], &mut receive_slots[..]);

        mpi::request::scope(|scope| {
            let mut requests = Vec::new();
            for (rank, buffer) in (0..).zip(&buffers) {
                let chunks = buffer[get_inline_length(buffer.len())..].chunks(MAX_SEND_SIZE);
                requests.extend(chunks.map(|chunk| world.process_at_rank(rank).immediate_send(scope, chunk)));
            }
            let receive_buffer = |(rank, slot): (i32, &[u8; SLOT_SIZE])| {
                let (length, inline_bytes) = slot
                    .split_first_chunk::<LENGTH_PREFIX_SIZE>()
                    .expect("a slot starts with a length prefix");
                let mut buffer = vec![0; u64::from_le_bytes(*length) as usize];
                let inline_length = get_inline_length(buffer.len());
                buffer[..inline_length].copy_from_slice(&inline_bytes[..inline_length]);
                for chunk in buffer[inline_length..].chunks_mut(MAX_SEND_SIZE) {
                    world.process_at_rank(rank).receive_into(chunk);
                }
                buffer
            };
            let received = (0..).zip(receive_slots.as_chunks::<SLOT_SIZE>().0).map(receive_buffer).collect();
            requests.into_iter().for_each(|request| request.wait_without_status());
            received
        })
    }
}
