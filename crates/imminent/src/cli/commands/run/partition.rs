//! Partitions a run among threads or MPI ranks.

use imminent_core::parts::Division;
use imminent_core::{Error, Settings, Simulation, Time};
use imminent_runtime::mpi::World;
use imminent_viewer::chart::ChartSet;

use crate::cli::{CliError, CliResult, ModelOptions, Program, SharedRecipe, interrupt, ranks};

#[derive(clap::Args)]
pub struct PartitionOptions {
    /// Use up to this many threads, if that gives a speedup. The results equal those of one thread
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    threads: Option<u16>,

    /// Run as one of the MPI ranks that `mpirun` starts
    #[arg(long, conflicts_with = "threads")]
    mpi: bool,

    /// Start a new partition, for a thread or a rank, at this component; may be repeated
    #[arg(long, value_name = "PATH")]
    cut: Vec<String>,

    /// Split the model into this many equal partitions from the start, even without a speedup
    #[arg(long, value_name = "N", conflicts_with_all = ["cut", "mpi"], value_parser = clap::value_parser!(u16).range(1..=1024))]
    parts: Option<u16>,
}

/// A simulation that is initialized and partitioned.
pub struct PreparedRun {
    pub simulation: Simulation,
    pub until: Time,
    pub recipe: SharedRecipe,
}

impl PartitionOptions {
    pub fn is_parallel(&self) -> bool {
        self.threads.is_some_and(|threads| threads > 1) || self.mpi || self.get_partitioning().is_some()
    }

    fn get_partitioning(&self) -> Option<Division> {
        let explicit = (!self.cut.is_empty()).then(|| Division::At(self.cut.clone()));
        explicit.or(self.parts.map(|count| Division::Even(count.into())))
    }

    /// Builds and partitions the model. A rank other than 0 runs its partition to the end here, and returns `None`.
    pub fn prepare_run(
        &self,
        program: &Program,
        model: &ModelOptions,
        create_settings: &dyn Fn() -> Settings,
    ) -> CliResult<Option<PreparedRun>> {
        let world = self.mpi.then(World::join).transpose()?;
        let recipe = ranks::load_recipe(world.as_ref(), program, model)?;
        program.seed_global_generators(model);
        let scenario = recipe.build(&model.to_overrides()).map_err(CliError::from);
        let scenario = ranks::require_success_on_all(world.as_ref(), scenario)?;
        let (until, settings) = (scenario.until, create_settings());
        let Some(world) = world else {
            let mut simulation = scenario.start(settings)?;
            match (self.get_partitioning(), self.threads) {
                (Some(partitioning), _) => simulation.divide(&partitioning)?,
                (None, threads) => simulation.use_threads(threads.map_or(1, usize::from)),
            }
            return Ok(Some(PreparedRun { simulation, until, recipe }));
        };
        // Rank 0 ends the run, and needs the other ranks to complete its files.
        interrupt::install_handlers();
        let cluster = ranks::InterruptForwarder(world.cluster());
        let rebuild =
            || recipe.build(&model.to_overrides()).map_err(|error| Error::Partition(error.to_string()));
        let simulation = match scenario.start_on(rebuild, cluster, settings, self.get_partitioning().as_ref())
        {
            Err(_) if ranks::is_follower(&world) => None,
            result => result?,
        };
        Ok(simulation.map(|simulation| PreparedRun { simulation, until, recipe }))
    }

    /// Fails if a plot or a cell space runs on a rank other than 0, where its data is inaccessible.
    pub fn validate_drawable(&self, simulation: &Simulation) -> CliResult {
        let Some(path) = self.mpi.then(|| ChartSet::find_remote_plot(simulation)).flatten() else {
            return Ok(());
        };
        Err(CliError::usage(format!(
            "`{path}` cannot be drawn, since it does not run on rank 0. List plots and cell spaces before the \
             first `--cut`, or use `--threads`"
        )))
    }
}
