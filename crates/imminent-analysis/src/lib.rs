//! The test bench, automatic checks, traces and parameter sweeps of Imminent.

pub mod check;
#[cfg(feature = "experiment")]
pub mod experiment;
pub mod testing;
#[cfg(feature = "trace")]
pub mod trace;

use imminent_core::observe::TransitionKind;

/// Returns the event name of a transition in traces and trajectories. `None` denotes the initial state.
fn get_event_name(kind: Option<TransitionKind>) -> &'static str {
    match kind {
        None => "initial",
        Some(TransitionKind::Internal) => "internal",
        Some(TransitionKind::External) => "external",
        Some(TransitionKind::Confluent) => "confluent",
    }
}

/// Yields the path of each coupled model or array that contains `path`, and then `path` itself.
#[cfg(feature = "trace")]
fn iter_path_prefixes(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices(['.', '[']).map(|(end, _)| &path[..end]).chain([path])
}
