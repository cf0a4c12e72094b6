//! Validates a hierarchy of coupled models and flattens it into tables, without recursion.

mod couplings;
mod dynamic;
mod flatten;
mod hierarchy;
mod instantiate;
mod path_buffer;
mod permutation;
mod ranges;
mod repetitions;
mod topology;
mod validate;

use std::ops::Range;

pub(crate) use dynamic::{DynamicGraph, NodeIndex, SavedStructure, Tables};
pub(crate) use hierarchy::{Hierarchy, WrapperInfo};
pub(crate) use path_buffer::PathBuffer;
pub(crate) use permutation::IndexPermutation;
pub(crate) use topology::{ComponentEnvironment, Topology};

use crate::components::ComponentTable;
use crate::coupled::UntypedCoupled;
use crate::error::Error;
use crate::messaging::{Neighborhoods, RoutingTable};
use crate::settings::Limits;

/// A model whose routes lead directly from atomic component to atomic component.
pub(crate) struct FlatModel {
    pub hierarchy: Hierarchy,
    pub components: ComponentTable,
    pub routes: RoutingTable,
    pub neighborhoods: Neighborhoods,
    pub dynamic: Option<DynamicGraph>,
}

impl FlatModel {
    /// Flattens `top`, and keeps the components at the depth-first positions `kept`. The others are created and dropped
    /// one at a time, and so are their routes unless `keeps_all_routes` is set. The contents of dynamic models follow
    /// all other components, so they are kept if the range has no end.
    pub fn new(
        top: UntypedCoupled,
        kept: Range<u32>,
        keeps_all_routes: bool,
        limits: &Limits,
    ) -> Result<FlatModel, Error> {
        let keeps_dynamic_models = kept.end == u32::MAX;
        let instantiate::UnflattenedModel {
            hierarchy,
            mut components,
            couplings,
            dynamic_models,
            mut errors,
        } = instantiate::instantiate(top, kept, keeps_all_routes, limits);
        let (mut routes, neighborhoods) = couplings.finish();
        validate::reject_duplicates(&routes, &hierarchy, &mut errors);
        flatten::resolve_coupled_ports(&mut routes, &hierarchy, limits, &mut errors);
        errors.into_result()?;
        let mut tables =
            Tables { components: &mut components, routes: &mut routes, hierarchy: &hierarchy, limits };
        let dynamic = (keeps_dynamic_models && !dynamic_models.is_empty())
            .then(|| DynamicGraph::new(dynamic_models, &mut tables));
        let dynamic = dynamic.transpose().map_err(|error| Error::Structure(vec![error]))?;
        Ok(FlatModel { hierarchy, components, routes, neighborhoods, dynamic })
    }
}
