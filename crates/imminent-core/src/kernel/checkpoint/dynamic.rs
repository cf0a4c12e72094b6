//! The section `structure`, which has the contents of dynamic models.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::CheckpointResult;
use crate::checkpoint::{Checkpoint, CheckpointError, Encoder, RestoreOptions, section};
use crate::error::catch_model_error;
use crate::graph::{SavedStructure, Tables};
use crate::kernel::KernelState;
use crate::model::Clock;

pub(super) fn save(kernel: &KernelState, file: &mut Vec<u8>) -> CheckpointResult {
    if let Some(graph) = kernel.dynamic_graph() {
        let mut encoder = Encoder::default();
        graph
            .save(&kernel.components.arrays.interfaces, kernel.routes(), &kernel.hierarchy)?
            .serialize(&mut encoder)?;
        encoder.append_section(section::STRUCTURE, file);
    }
    Ok(())
}

/// Gives the dynamic models their saved components and couplings, and initializes the added components.
pub(super) fn restore(
    kernel: &mut KernelState,
    checkpoint: &Checkpoint,
    options: RestoreOptions,
) -> CheckpointResult {
    let mut saved = None;
    checkpoint.visit_records(section::STRUCTURE, &mut |decoder| {
        saved = Some(SavedStructure::deserialize(decoder)?);
        Ok(())
    })?;
    if saved.is_some() != kernel.hierarchy.has_dynamic_models() {
        return Err(CheckpointError::Mismatch("only one of them has dynamic structure".into()));
    }
    let restore = || {
        let KernelState { dynamic, components, context, hierarchy, settings, .. } = &mut *kernel;
        let (Some(saved), Some(dynamic)) = (saved, dynamic) else { return Ok(()) };
        let mut tables = Tables {
            components,
            routes: Arc::make_mut(&mut context.routes),
            hierarchy,
            limits: &settings.limits,
        };
        let result = dynamic.graph.restore(saved, &mut tables, context.range);
        context.range.len = components.records.len() as u32;
        let first_added = hierarchy.component_count - context.range.first.0
            + result.map_err(CheckpointError::Mismatch)? as u32;
        if options.statistics_start.is_some() {
            dynamic.graph.results = Default::default();
        }
        kernel.record_dynamic_parameters(first_added)?;
        kernel.initialize_components(first_added);
        Ok(())
    };
    Clock::scope(checkpoint.time(), || catch_model_error(restore)).unwrap_or_else(|error| {
        Err(CheckpointError::Mismatch(format!("an added component cannot be created again: {error}")))
    })
}
