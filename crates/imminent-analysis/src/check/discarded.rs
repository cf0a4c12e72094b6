//! Detects a component that expects one number and receives several different ones in a bag.

use imminent_core::observe::{Discarded, detect_discarded};
use imminent_core::{Error, ModelFunction, Simulation, Time};

use super::{Finding, FindingKind};

/// Runs `simulation` up to `until`, and reports the first number that a component discards.
pub(super) fn find_discarded(mut simulation: Simulation, until: Time) -> Option<Finding> {
    let detected = detect_discarded(|| simulation.run_until(until).and_then(|_| simulation.results()))?;
    let Discarded { error: Error::Model { component, function, time, cause }, port, .. } = detected else {
        return None;
    };
    let label = simulation.find(&component).zip(port).map(|(it, port)| it.interface().inputs.label(port));
    let target = label.map_or_else(|| component.clone(), |label| format!("{component}.{label}"));
    let when =
        if function == ModelFunction::Results { "in its last bag".into() } else { format!("at time {time}") };
    let message = format!(
        "`{target}` needs one number, but gets different ones together {when}: {cause}\n\
         combine them first, as with a `sum`, or send them at different times"
    );
    Some(Finding { kind: FindingKind::DiscardedInput, component: Some(component), time: Some(time), message })
}
