//! Tests of the whole workspace, which need files that are in no published package.

/// Compiles and runs the Rust code in the manual as doctests.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../../../docs/testing.md")]
    struct Testing;
    #[doc = include_str!("../../../docs/rust.md")]
    struct Rust;
    #[doc = include_str!("../../../docs/limits.md")]
    struct Limits;
    #[doc = include_str!("../../../docs/checkpoints.md")]
    struct Checkpoints;
    #[doc = include_str!("../../../docs/traces.md")]
    struct Traces;
    #[doc = include_str!("../../../docs/real-time.md")]
    struct RealTime;
    #[doc = include_str!("../../../docs/nodes.md")]
    struct Nodes;
    #[doc = include_str!("../../../docs/parallel.md")]
    struct Parallel;
    #[doc = include_str!("../../../docs/cells.md")]
    struct Cells;
    #[doc = include_str!("../../../docs/equations.md")]
    struct Equations;
    #[doc = include_str!("../../../docs/fmu.md")]
    struct Fmu;
    #[doc = include_str!("../../../docs/experiments.md")]
    struct Experiments;
    #[doc = include_str!("../../../docs/processes.md")]
    struct Processes;
    #[doc = include_str!("../../../docs/dynamic-structure.md")]
    struct DynamicStructure;
    #[doc = include_str!("../../../docs/stations.md")]
    struct Stations;
    #[doc = include_str!("../../../docs/classic.md")]
    struct Classic;
}
