//! The workloads that are timed on threads and on MPI ranks.

use anyhow::Result;
use imminent::cells::{Cell, CellKind, CellSpace, Grid, Neighborhood, Rule};
use imminent::dynamic::UntypedCoupled;
use imminent::prelude::*;
use imminent::{Error, Value};
use imminent_runtime::mpi::World;

use super::imminent::{build_heavy, build_life, build_phold};
use super::{Parallelism, RunStatus};
use crate::model::{mix, wrapping_sum};
use crate::protocol::{ANNOUNCE_VARIABLE, Stopwatch, Totals};
use crate::workload::{Workload, life, tokens};

type Build = Box<dyn Fn() -> Result<UntypedCoupled, Error>>;

pub fn run(workload: Workload, parallelism: Parallelism, mut stopwatch: Stopwatch) -> Result<RunStatus> {
    let (build, until): (Build, u64) = match workload {
        Workload::Life(size) => (Box::new(move || Ok(build_life(size).0.into())), size.until),
        Workload::Heavy(size) => (Box::new(move || Ok(build_heavy(size).0.into())), size.until),
        Workload::Phold(size) => (Box::new(move || Ok(build_phold::<u64>(size).0.into())), size.until),
        Workload::Lagged(size) => {
            (Box::new(move || Ok(build_phold::<tokens::LookaheadToken>(size).0.into())), size.until)
        }
        Workload::Cells(size) => (Box::new(move || build_cells(size)), size.until),
        _ => return Ok(RunStatus::Unsupported),
    };
    let root_simulation = match parallelism {
        Parallelism::Threads(threads) => {
            let mut simulation = Simulation::new(build()?)?;
            simulation.use_threads(threads);
            Some(simulation)
        }
        Parallelism::Ranks => {
            Simulation::on_cluster(World::join()?.cluster(), build, "", Settings::default(), None)?
        }
    };
    let Some(mut simulation) = root_simulation else { return Ok(RunStatus::NonRootRank) };
    let totals = simulate(&mut simulation, workload, until, &mut stopwatch)?;
    let is_standalone = std::env::var_os(ANNOUNCE_VARIABLE).is_none();
    if let Some(report) = simulation.partition_report().filter(|_| is_standalone) {
        eprintln!("{report}");
    }
    Ok(RunStatus::Finished(stopwatch.report(totals)))
}

pub fn run_cells_sequentially(size: life::Size, stopwatch: &mut Stopwatch) -> Result<Totals> {
    simulate(&mut Simulation::new(build_cells(size)?)?, Workload::Cells(size), size.until, stopwatch)
}

/// Computes the checksum from results and descriptions, since the states may be in other processes.
fn simulate(
    simulation: &mut Simulation,
    workload: Workload,
    until: u64,
    stopwatch: &mut Stopwatch,
) -> Result<Totals> {
    stopwatch.simulate(|| simulation.run_until(Time::whole(until)))?;
    let checksum = if let Workload::Cells(_) = workload {
        let alive = simulation.components().filter(|cell| cell.describe() == "<1>");
        wrapping_sum(0, alive.map(|cell| mix(cell.index() as u64)))
    } else {
        let get_count = |value: &Value| if let Value::Count(count) = value { *count } else { 0 };
        wrapping_sum(0, simulation.results()?.iter().map(|(_, value)| get_count(value)))
    };
    Ok(Totals { checksum, transitions: simulation.transitions() })
}

#[derive(Clone)]
struct Conway;

impl Rule for Conway {
    type State = bool;

    fn next(&self, cell: &mut Cell<bool>) -> bool {
        let live_count = cell.neighbors().filter(|neighbor| *neighbor.state).count();
        live_count == 3 || (live_count == 4 && *cell.state)
    }
}

fn build_cells(size: life::Size) -> Result<UntypedCoupled, Error> {
    let side = size.side as i64;
    let dead = CellKind::new(Conway, false).neighbors(Neighborhood::moore(1));
    let initial_cells =
        (0..side * side).filter(|&cell| mix(cell as u64) % 100 < 35).map(|cell| [cell % side, cell / side]);
    let alive = dead.clone().state(true).at(initial_cells);
    let space =
        Grid::new([side as _, side as _]).and_then(|grid| CellSpace::grid(grid.wrapped(true), dead, [alive]));
    Ok(space.map_err(|error| Error::Input(error.to_string()))?.into())
}
