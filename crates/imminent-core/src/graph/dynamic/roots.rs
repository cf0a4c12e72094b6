//! The outermost dynamic models, as the static hierarchy sees them.

use crate::graph::Hierarchy;
use crate::graph::hierarchy::SpanContent;
use crate::index::ComponentId;
use crate::messaging::{PackedTarget, RouteTarget, RoutingTable};

impl Hierarchy {
    pub fn has_dynamic_models(&self) -> bool {
        !self.dynamic_instances.is_empty()
    }

    /// Returns the route on which a message leaves an instance, by the offset of the output.
    pub(super) fn get_output_route(&self, instance: u32, offset: u32) -> usize {
        let instance = self.get_instance(instance);
        (instance.first_route + instance.interface.inputs.element_count() + offset) as usize
    }

    /// Returns the first of the routes that start inside the inputs of a dynamic instance. They follow its outputs.
    pub(super) fn get_dynamic_input_route(&self, instance: u32) -> u32 {
        self.get_output_route(instance, self.get_instance(instance).interface.outputs.element_count()) as u32
    }

    /// Returns the targets of the outputs of all outermost dynamic models.
    pub fn iter_dynamic_outputs<'a>(
        &'a self,
        routes: &'a RoutingTable,
    ) -> impl Iterator<Item = PackedTarget> {
        self.dynamic_instances.iter().flat_map(|&instance| {
            routes.first[self.get_output_route(instance, 0)..self.get_dynamic_input_route(instance) as usize]
                .iter()
                .copied()
        })
    }

    /// Splits `path` into an outermost dynamic model and the path within that.
    pub(super) fn find_dynamic_prefix<'a>(&self, path: &'a str) -> Option<(u32, &'a str)> {
        let is_dynamic = |instance: &u32| self.dynamic_instances.binary_search(instance).is_ok();
        let nested = path.match_indices('.').map_while(|(dot, _)| match self.resolve(&path[..dot])? {
            (SpanContent::Coupled(instance), _) => Some((instance, &path[dot + 1..])),
            _ => None,
        });
        std::iter::once((0, path)).chain(nested).find(|(instance, _)| is_dynamic(instance))
    }

    /// Returns the last position at which a partition can start. The last partition holds the dynamic models and every
    /// component that is coupled to one, so that no route that can change crosses a boundary.
    pub fn find_last_cut(&self, routes: &RoutingTable) -> u32 {
        let (mut last_cut, mut visited) = (self.component_count, Default::default());
        routes.visit_targets(self.iter_dynamic_outputs(routes), false, &mut visited, |target| {
            if let RouteTarget::Input { component, .. } = target {
                last_cut = last_cut.min(component.0);
            }
        });
        // The lists that earlier components share lead to no dynamic model, so none is traversed twice.
        let (mut visited, first_input) =
            (std::collections::BTreeSet::new(), RouteTarget::DynamicInput(0).into());
        let inputs = first_input..=PackedTarget::from(RouteTarget::DynamicInput(u32::MAX as usize));
        let is_sender = |&position: &u32| {
            let targets = &routes.first[self.get_output_routes(ComponentId(position))];
            routes.visit_targets(targets.iter().copied(), false, &mut visited, |_| {});
            visited.range(inputs.clone()).next().is_some()
        };
        (0..last_cut).find(is_sender).unwrap_or(last_cut)
    }
}
