//! The workloads. Each module specifies its workloads, and implements their models for all engines.
//!
//! Arithmetic wraps at 64 bits, `^` is exclusive or, and times are whole units unless a module says
//! otherwise. Events at `UNTIL` are executed. A confluent transition counts once.

pub mod churn;
pub mod devstone;
pub mod heavy;
pub mod hub;
pub mod life;
pub mod phold;
pub mod pipeline;
pub mod queue;
pub mod timeout;
pub mod tokens;
pub mod types;

use clap::Subcommand;
use clap::builder::RangedU64ValueParser;

/// A workload and its sizes.
#[derive(Clone, Copy, Debug, Subcommand)]
pub enum Workload {
    /// A generator, a FIFO server and a sink
    Queue { jobs: u64 },
    /// PHOLD: tokens that move between nodes after random delays
    Phold(phold::Size),
    /// Conway's Game of Life on a torus
    Life(life::Size),
    /// The standard benchmark of nested couplings
    Devstone(devstone::Shape),
    /// A hub that broadcasts to its spokes, which reply at different times
    Hub(hub::Size),
    /// Timeouts that are reset repeatedly
    Timeout(timeout::Size),
    /// A ring of 200 model types, interleaved
    Types(types::Size),
    /// phold with 4 kB messages
    Large(phold::Size),
    /// phold with messages that own heap memory
    Heap(phold::Size),
    /// phold with times over twelve orders of magnitude; UNTIL is in ticks
    Spread(phold::Size),
    /// A chain of zero delays
    Pipeline(pipeline::Size),
    /// A ring whose transitions take about 10 µs
    Heavy(phold::Size),
    /// Agents that replace themselves, in a model with dynamic structure; Imminent only
    Churn(churn::Size),
    /// phold with its lookahead as delays on the couplings; Imminent only
    Lagged(phold::Size),
    /// life as a cell space, from the cells that life flips first; Imminent only
    Cells(life::Size),
}

/// Parses a number of components.
fn parse_count(min: u64) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(min..=100_000_000)
}

/// Parses an end time that an `f64` holds exactly, with a margin for later events.
fn parse_end_time() -> RangedU64ValueParser<u64> {
    RangedU64ValueParser::new().range(..=1 << 52)
}
