//! Coordinates the MPI ranks of a command that runs with `--mpi`.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use imminent_core::parts::Cluster;
use imminent_runtime::mpi::World;

use crate::cli::fingerprint::{Peers, compute_fingerprint};
use crate::cli::{CliError, CliResult, ModelOptions, Program, SharedRecipe, interrupt, out_of_memory};

/// The bytes of an input file in one exchange. Rank 0 holds a copy of them for each rank.
const BROADCAST_CHUNK_SIZE: usize = 1 << 20;

/// Loads the model on every rank, with the `--inputs` and the checkpoint that rank 0 reads.
///
/// # Errors
///
/// Fails on every rank if one cannot load the model, or if their models or options differ. The first such rank
/// reports the cause.
pub fn load_recipe(
    world: Option<&World>,
    program: &Program,
    model: &ModelOptions,
) -> CliResult<SharedRecipe> {
    if let Some(world) = world {
        // Every rank takes part, since their options have yet to be compared.
        let read = || model.restore.load_checkpoint().map_or(Ok(Vec::new()), |it| Ok(it?.as_bytes().into()));
        model.restore.set_content(broadcast_bytes(&mut world.cluster(), read));
    }
    // All ranks run the same executable, so `DefaultHasher` gives the same hash on each.
    let hasher = BuildHasherDefault::<DefaultHasher>::new();
    let compute_hash = || hasher.hash_one(compute_fingerprint(model, Peers::Ranks).to_string());
    let recipe = require_consensus(world, model.load_recipe(program).map_err(CliError::from), compute_hash)?;
    if let Some(world) = world {
        for input in &model.inputs {
            input.set_content(broadcast_bytes(&mut world.cluster(), || input.read_bytes()));
        }
    }
    Ok(recipe)
}

/// Calls `read_bytes` on rank 0 only, and returns its result on every rank.
fn broadcast_bytes(
    cluster: &mut dyn Cluster,
    read_bytes: impl FnOnce() -> Result<Vec<u8>, String>,
) -> Result<Vec<u8>, String> {
    let source = if cluster.rank() == 0 { read_bytes() } else { Ok(Vec::new()) };
    let lengths: Vec<Result<usize, String>> = cluster.all_to_all(|_| source.as_ref().map(Vec::len));
    let (length, source) = (lengths[0].clone()?, source?);
    let (mut chunks, mut bytes) = (source.chunks(BROADCAST_CHUNK_SIZE), Vec::with_capacity(length));
    while bytes.len() < length {
        let chunk = chunks.next().unwrap_or_default();
        bytes.append(&mut cluster.exchange(vec![chunk.to_vec(); cluster.size()])[0]);
    }
    Ok(bytes)
}

/// Appends to each buffer whether this rank has received a signal or is short of memory, so that all ranks stop.
pub struct InterruptForwarder<C>(pub C);

/// The bits of the appended byte.
const INTERRUPTED: u8 = 1;
const OUT_OF_MEMORY: u8 = 2;

impl<C: Cluster> Cluster for InterruptForwarder<C> {
    fn rank(&self) -> usize {
        self.0.rank()
    }

    fn size(&self) -> usize {
        self.0.size()
    }

    fn exchange(&mut self, mut buffers: Vec<Vec<u8>>) -> Vec<Vec<u8>> {
        let flag = INTERRUPTED * u8::from(interrupt::is_requested())
            + OUT_OF_MEMORY * u8::from(out_of_memory::get_stop_reason().is_some());
        buffers.iter_mut().for_each(|buffer| buffer.push(flag));
        let mut buffers = self.0.exchange(buffers);
        for (rank, flag) in buffers.iter_mut().map(|buffer| buffer.pop().unwrap_or(0)).enumerate() {
            if flag & OUT_OF_MEMORY != 0 {
                out_of_memory::request_stop(format!("the model does not fit in the memory of rank {rank}"));
            } else if flag & INTERRUPTED != 0 {
                interrupt::request_stop();
            }
        }
        buffers
    }
}

/// Fails on every rank if `result` is an error on any. The first such rank reports it.
pub fn require_success_on_all<T>(world: Option<&World>, result: CliResult<T>) -> CliResult<T> {
    require_consensus(world, result, || 0)
}

/// Returns `result` if it is `Ok` on every rank, and `compute_hash` gives the same value on all of them.
fn require_consensus<T>(
    world: Option<&World>,
    result: CliResult<T>,
    compute_hash: impl FnOnce() -> u64,
) -> CliResult<T> {
    let Some(world) = world else { return result };
    let cluster: &mut dyn Cluster = &mut world.cluster();
    let local_hash = result.is_ok().then(compute_hash);
    let hashes: Vec<Option<u64>> = cluster.all_to_all(|_| local_hash);
    match hashes.iter().position(Option::is_none).or(hashes.iter().position(|other| *other != hashes[0])) {
        None => result,
        Some(rank) if rank != cluster.rank() => Err(CliError::ReportedByOtherRank),
        Some(rank) => result.and(Err(CliError::usage(format!(
            "rank {rank} was given another model or other options than rank 0"
        )))),
    }
}

pub fn is_follower(world: &World) -> bool {
    world.cluster().rank() > 0
}
