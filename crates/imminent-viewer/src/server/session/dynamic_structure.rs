//! Keeps the diagram in step with a model whose structure changes.

use super::Session;
use super::diagram_state::DiagramState;

/// Each update of the diagram visits all components of the dynamic models.
const MAX_DYNAMIC_COMPONENTS: usize = 10_000;

impl Session {
    /// Lays out the current structure, if the run has advanced.
    pub(super) fn update_structure(&mut self) {
        let simulation = &self.run.simulation;
        if !simulation.has_dynamic_structure()
            || self.structure_version.replace(self.version) == Some(self.version)
            || self.describe_outdated_structure().is_some()
        {
            return;
        }
        let DiagramState { tree, type_names, expansion, .. } = &self.diagram;
        let (mut tree, previous) = (tree.clone(), self.diagram.to_json());
        simulation.update_tree(&mut tree);
        self.diagram = DiagramState::new(tree, type_names.clone(), Some(expansion.clone()), simulation);
        if self.diagram.to_json() != previous {
            self.version += 1;
            (self.diagram_version, self.structure_version) = (self.version, Some(self.version));
        }
    }

    /// Returns a notice if the model is too large for the diagram to follow it.
    pub(super) fn describe_outdated_structure(&self) -> Option<String> {
        let count = self.run.simulation.components().len() - self.run.simulation.static_component_count();
        (count > MAX_DYNAMIC_COMPONENTS).then(|| {
            format!("The dynamic models have {count} components. The diagram does not follow them above {MAX_DYNAMIC_COMPONENTS}.")
        })
    }
}
