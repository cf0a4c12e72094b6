//! Finds the components and the ports that the couplings do not reach. These queries must precede the first step.

use std::collections::BTreeSet;

use super::{Component, Simulation};
use crate::index::StorageIndex;
use crate::messaging::{PackedTarget, RouteTarget};
use crate::model::{PortId, PortList};

impl Simulation {
    /// Returns the components that can never make a transition: they are passive, and no chain of couplings leads to
    /// them from a scheduled component or from an input of the top model.
    pub fn find_unreachable(&self) -> Vec<Component<'_>> {
        let (mut is_reachable, mut visited_lists) =
            (vec![false; self.components().last().map_or(0, |last| last.id.0 as usize + 1)], BTreeSet::new());
        let mut follow = |targets: &[PackedTarget], pending: &mut Vec<StorageIndex>| {
            self.kernel().routes().visit_targets(
                targets.iter().copied(),
                false,
                &mut visited_lists,
                |target| {
                    if let RouteTarget::Input { component, .. } = target {
                        pending.push(component);
                    }
                },
            );
        };
        // A dynamic model can couple its components and its outputs later.
        let is_dynamic =
            |component: &Component<'_>| component.id.0 >= self.kernel().hierarchy().component_count;
        let scheduled =
            self.components().filter(|component| component.next_time().is_finite() || is_dynamic(component));
        let mut pending = Vec::from_iter(scheduled.map(|component| component.id.unpermuted()));
        follow(self.kernel().get_top_input_targets(), &mut pending);
        follow(
            &Vec::from_iter(self.kernel().hierarchy().iter_dynamic_outputs(self.kernel().routes())),
            &mut pending,
        );
        while let Some(index) = pending.pop() {
            if !std::mem::replace(&mut is_reachable[index.0 as usize], true) {
                follow(
                    get_output_targets(Component::new(self.engine.borrow(), index.unpermuted())),
                    &mut pending,
                );
                pending.extend(self.kernel().neighborhoods().list_subscribers(index));
            }
        }
        self.components().filter(|component| !is_reachable[component.id.0 as usize]).collect()
    }

    /// Calls `visit` with each port at which no route starts or ends, and its component, or `None` for the top model.
    /// It skips the components of dynamic models, which can be coupled later.
    pub fn visit_uncoupled_ports(&self, mut visit: impl FnMut(Option<Component<'_>>, &str)) {
        let top_inputs = self.kernel().get_top_input_targets();
        let sources = self.components().flat_map(get_output_targets).chain(top_inputs);
        let final_targets = self.kernel().routes().collect_final_targets(
            sources.copied().chain(self.kernel().hierarchy().iter_dynamic_outputs(self.kernel().routes())),
        );
        let is_reached = |target: RouteTarget| final_targets.binary_search(&target.into()).is_ok();
        let mut visit_list = |owner, ports: &PortList, is_coupled: &dyn Fn(usize, u32) -> bool| {
            let uncoupled = ports.ids().enumerate().filter(|&(offset, port)| !is_coupled(offset, port.0));
            uncoupled.for_each(|(_, port)| visit(owner, &ports.label(port)));
        };
        visit_list(None, &self.interface().inputs, &|offset, _| top_inputs[offset] != PackedTarget::NOWHERE);
        visit_list(None, &self.interface().outputs, &|_, port| is_reached(RouteTarget::Outside { port }));
        for owner in self.components().take(self.kernel().hierarchy().component_count as usize) {
            let (component, targets) = (owner.id.unpermuted(), get_output_targets(owner));
            visit_list(Some(owner), &owner.interface().inputs, &|_, port| {
                is_reached(RouteTarget::Input { component, port })
            });
            visit_list(Some(owner), &owner.interface().outputs, &|offset, _| {
                targets.get(offset) != Some(&PackedTarget::NOWHERE)
            });
        }
    }

    /// Calls `visit` with each input of the top model, and each component and input port that it is coupled to.
    pub fn visit_input_targets<'a>(&'a self, mut visit: impl FnMut(PortId, Component<'a>, PortId)) {
        for (input, &target) in self.interface().inputs.ids().zip(self.kernel().get_top_input_targets()) {
            self.kernel().routes().visit_targets([target], false, &mut BTreeSet::new(), |target| {
                if let RouteTarget::Input { component, port } = target {
                    visit(input, Component::new(self.engine.borrow(), component.unpermuted()), PortId(port));
                }
            });
        }
    }
}

impl Component<'_> {
    /// Returns whether a route starts at its output `port`. It is `false` for a component on another rank.
    pub fn is_output_coupled(self, port: PortId) -> bool {
        let target =
            self.interface().outputs.offset(port).and_then(|it| get_output_targets(self).get(it as usize));
        target.is_some_and(|&target| target != PackedTarget::NOWHERE)
    }
}

fn get_output_targets(component: Component<'_>) -> &[PackedTarget] {
    component.locate().map_or(&[], |(kernel, index)| kernel.get_output_targets(index))
}
