//! The partitions that one process holds, and what it knows of the others.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use super::communicator::{Cluster, Communicator};
use super::conservative::RoundError;
use super::logical_process::{LogicalProcess, Status};
use super::report::RoundStatistics;
use super::threads::WorkerPool;
use super::{ComponentSnapshot, Division, Partitioning};
use crate::coupled::UntypedCoupled;
use crate::error::Error;
use crate::graph::FlatModel;
use crate::index::{ComponentId, LocalIndex, StorageIndex};
use crate::kernel::{Kernel, KernelState, PartitionMap, SuperdenseTime};
use crate::messaging::ControlFlags;
use crate::settings::Settings;
use crate::time::Time;

pub(crate) struct Coordinator {
    /// An entry is `None` only while a worker thread has that partition.
    pub(super) processes: Vec<Option<Box<LogicalProcess>>>,
    map: PartitionMap,
    pub(super) workers: WorkerPool,
    pub(super) communicator: Option<Communicator>,
    /// The status of every partition, local or not. It is empty if the statuses are out of date.
    pub(super) statuses: Vec<Status>,
    pub time: SuperdenseTime,
    pub transition_count: u64,
    /// The user's requests to pause. A kernel's own flags only record that one of its models has stopped the run.
    pub flags: Arc<ControlFlags>,
    /// It bounds the latency of a pause and the size of the event logs.
    pub(super) max_window_length: Time,
    /// The current states of some components on other ranks.
    pub(super) snapshots: RefCell<HashMap<ComponentId, ComponentSnapshot>>,
    pub(super) statistics: RoundStatistics,
}

impl Coordinator {
    fn new(mut kernels: Vec<Kernel>, map: PartitionMap, communicator: Option<Communicator>) -> Coordinator {
        Coordinator {
            flags: kernels[0].detach_flags(),
            time: kernels[0].time(),
            transition_count: kernels[0].transition_count(),
            workers: WorkerPool::new(kernels.len()),
            processes: kernels
                .into_iter()
                .map(|kernel| Some(Box::new(LogicalProcess::new(kernel, &map))))
                .collect(),
            map,
            communicator,
            statuses: Vec::new(),
            max_window_length: Time::TICK,
            snapshots: RefCell::default(),
            statistics: RoundStatistics::default(),
        }
    }

    /// Distributes the components of `kernel` over threads, and leaves it empty.
    pub fn on_threads(kernel: &mut Kernel, Partitioning { map, permutation }: Partitioning) -> Coordinator {
        Coordinator::new(kernel.split(&map, permutation), map, None)
    }

    /// Returns whether [`merge`](Self::merge) can be called.
    pub fn can_merge(&self) -> bool {
        self.communicator.is_none() && self.get_any_kernel().neighborhoods().is_savable()
    }

    /// Moves the components of all threads to one kernel, and leaves this empty.
    pub fn merge(&mut self) -> Result<Kernel, Error> {
        self.refresh()?;
        let kernels = self.processes.drain(..).flatten().map(|process| process.kernel).collect();
        Ok(Kernel::merge(kernels, self.time, self.flags.clone()))
    }

    /// Lets every partition import its messages.
    pub fn refresh(&mut self) -> Result<(), Error> {
        // Each exchange moves a request to pause from the flags to the statuses.
        let was_pause_requested = self.take_pause_request();
        self.statuses.clear();
        self.find_next_step().map_err(|RoundError(_, error)| error)?;
        if self.take_pause_request() | was_pause_requested {
            self.flags.pause();
        }
        Ok(())
    }

    /// Builds this rank's partition of a model. Every rank returns the same error, or none does.
    pub fn on_cluster(
        mut build: impl FnMut() -> Result<UntypedCoupled, Error>,
        identity: &str,
        settings: Settings,
        division: Option<&Division>,
        cluster: Box<dyn Cluster>,
    ) -> Result<Coordinator, Error> {
        let mut communicator = Communicator::new(cluster);
        let (rank, size, limits) = (communicator.rank, communicator.size, &settings.limits);
        // The first pass keeps no component, and gives only the hierarchy.
        let FlatModel { hierarchy, components, .. } = communicator
            .propagate_error(build().and_then(|model| FlatModel::new(model, 0..0, false, limits)))?;
        let fingerprint = hierarchy.compute_fingerprint(format_args!("{identity} {settings:?} {division:?}"));
        let fingerprints = communicator.all_gather(&fingerprint.value());
        if let Some(rank) = fingerprints.iter().position(|other| *other != fingerprints[0]) {
            return Err(Error::Partition(format!(
                "rank {rank} was given another model or other settings than rank 0"
            )));
        }
        if settings.is_classic {
            return Err(Error::Partition(
                "Classic DEVS selects one component at a time, so it runs on one rank".into(),
            ));
        }
        let mut last_cut = None;
        if hierarchy.has_dynamic_models() {
            // This pass keeps all routes, and still no component.
            let routed =
                build().and_then(|model| FlatModel::new(model, u32::MAX - 2..u32::MAX - 1, true, limits));
            last_cut = Some(hierarchy.find_last_cut(&communicator.propagate_error(routed)?.routes));
        }
        let mut starts = division.unwrap_or(&Division::Even(size)).find_starts(&hierarchy, last_cut)?;
        if last_cut.is_some() && starts.len() < size {
            return Err(Error::Partition(format!(
                "the dynamic models and the components coupled to them stay together, which leaves {} partitions for {size} ranks",
                starts.len()
            )));
        }
        if starts.len() > size {
            return Err(Error::Partition(format!(
                "the cuts make {} partitions for {size} ranks",
                starts.len()
            )));
        }
        // Surplus ranks get empty partitions.
        starts.resize(size, hierarchy.component_count);
        let kept = starts[rank]..starts.get(rank + 1).copied().unwrap_or(u32::MAX);
        let keeps_all_routes =
            components.arrays.iter_model_types().any(|model_type| model_type.inspects_couplings);
        communicator.types = hierarchy.collect_message_types();
        drop(hierarchy);

        let model = build().and_then(|model| FlatModel::new(model, kept.clone(), keeps_all_routes, limits));
        let (mut kernel, map) = (
            Kernel::new(communicator.propagate_error(model)?, StorageIndex(kept.start)),
            PartitionMap::new(starts),
        );
        communicator.propagate_error(kernel.initialize(settings, None))?;
        kernel.attach_boundary(map.clone(), rank == 0);
        Ok(Coordinator::new(vec![kernel], map, Some(communicator)))
    }

    pub(super) fn iter_local(&self) -> impl Iterator<Item = &LogicalProcess> {
        self.processes.iter().flatten().map(|process| &**process)
    }

    pub(super) fn iter_kernels_mut(&mut self) -> impl Iterator<Item = &mut Kernel> {
        self.processes.iter_mut().flatten().map(|process| &mut process.kernel)
    }

    /// Returns a local kernel, for the data that all kernels share.
    pub fn get_any_kernel(&self) -> &KernelState {
        &self.iter_local().next().expect("a coordinator has a partition").kernel
    }

    /// Returns the kernel that runs a component and its index there, if that kernel is in this process.
    pub fn locate(&self, id: ComponentId) -> Option<(&KernelState, LocalIndex)> {
        let index = self.get_any_kernel().hierarchy().get_storage_index(id);
        let kernel =
            &self.processes.get(self.map.get_partition(index).checked_sub(self.rank())?)?.as_ref()?.kernel;
        Some((kernel, kernel.range().offset(index)))
    }

    pub(super) fn get_partition(&self, id: ComponentId) -> usize {
        self.map.get_partition(self.get_any_kernel().hierarchy().get_storage_index(id))
    }

    /// Returns the seconds that each local partition has worked.
    pub fn list_busy_times(&self) -> Vec<f64> {
        self.iter_local().map(|process| process.busy_time.as_secs_f64()).collect()
    }

    /// Returns the seconds that all synchronization rounds have taken.
    pub fn get_round_duration(&self) -> f64 {
        self.statistics.duration.as_secs_f64()
    }

    /// Returns the kernel that holds the dynamic models, if it is in this process, and otherwise any.
    pub fn get_last_kernel(&self) -> &KernelState {
        &self.iter_local().last().expect("a coordinator has a partition").kernel
    }

    /// Returns the rank of this process, which is 0 on threads.
    pub fn rank(&self) -> usize {
        self.communicator.as_ref().map_or(0, |communicator| communicator.rank)
    }
}
