//! Replications and parameter sweeps, with confidence intervals.
//!
//! ```
//! use imminent_config::factory::{Parameters, Scenario};
//! use imminent_blocks::{Draw, JobGenerator, Server};
//! use imminent_core::prelude::*;
//! use imminent_analysis::experiment::Sweep;
//!
//! fn shop(parameters: &Parameters) -> Scenario {
//!     let [interval, service] = ["exponential(1)", "exponential(1.5)"].map(|it| Draw::formula(it).unwrap());
//!     let mut shop = Coupled::new();
//!     let arrivals = shop.add("arrivals", JobGenerator::every(interval));
//!     let desk = shop.add("desk", Server::new(service).servers(parameters.count("servers", 2)));
//!     shop.connect(arrivals.output, desk.input);
//!     Scenario::new(shop).until(Time::whole(2000))
//! }
//!
//! let report = Sweep::new().vary("servers", 2..=4).replications(20).run(&shop)?;
//! let has_short_wait = |point: &_| report.estimate(point, "desk.wait").interval.unwrap().high < 0.5;
//! let point = report.points().iter().find(|&point| has_short_wait(point)).unwrap();
//! assert_eq!(point.parameter("servers"), Some("3"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Results are independent of the [`Executor`], which only decides where each run executes. A [`Plan`] selects the
//! runs, [`Plan::execute_run`] returns a [`RunResult`] for each, and a [`Report`] aggregates them in a fixed order.

mod baseline;
mod distributed;
mod estimate;
mod executor;
mod factor;
mod goal;
mod plan;
mod precision;
mod progress;
mod report;
mod run;
mod selection;
mod sequential_test;
mod student_t;
mod sweep;
mod truncation;
mod warm_up;
mod warnings;

pub use baseline::Baseline;
pub use distributed::DistributedExecutor;
pub use estimate::{Censoring, Estimate, Interval};
pub use executor::{Executor, ThreadPoolExecutor};
pub use factor::Factor;
pub use goal::{Constraint, Goal};
pub use plan::Plan;
pub use precision::Precision;
pub use progress::Progress;
pub use report::{DesignPoint, Report, RunRecord};
pub use run::{Observation, Run, RunResult};
pub use selection::{Selection, Verdict};
pub use sweep::Sweep;
pub use truncation::Transient;
pub use warm_up::{WarmUpAnalysis, WarmUpError, WarmUpPlan, WarmUpReport, WarmUpRunResult};
pub use warnings::WarningSummary;

/// The maximum number of design points in a sweep.
pub const MAX_POINT_COUNT: usize = 1_000_000;
/// The maximum number of replications of one design point.
pub const MAX_REPLICATION_COUNT: usize = 1_000_000;
/// The maximum number of runs in a sweep. The results of all runs are held in memory.
pub const MAX_RUN_COUNT: usize = 10_000_000;
