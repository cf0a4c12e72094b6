//! The second pass: describes a model to the kernel. Arrays and their couplings are passed as functions of the index.

use std::rc::Rc;

use imminent_core::Model;
use imminent_core::dynamic::{AnyModel, ChildId, UntypedCoupled};

use super::grow_stack;
use super::instance::{Instance, ResolvedComponent};
use super::resolved_model::ResolvedChild;
use crate::arguments::Diagnostics;

/// The first pass validated the same values, so an error here means that a referenced file has changed since.
const CHANGED_FILE_MESSAGE: &str = "its arguments are no longer valid";

pub fn assemble_model(instance: &Rc<Instance>) -> UntypedCoupled {
    let resolved_model = instance.get_or_resolve(&Diagnostics::default());
    let mut structure = UntypedCoupled::new(resolved_model.interface.clone());
    let mut child_ids = Vec::with_capacity(resolved_model.children.len());
    for (position, child) in resolved_model.children.iter().enumerate() {
        child_ids.push(add_component(&mut structure, instance, position, child.as_ref().ok()));
    }
    for coupling in &resolved_model.couplings {
        let owners = [&coupling.from, &coupling.to]
            .map(|end| end.component.map_or(structure.self_id(), |it| child_ids[it]));
        if let Some(range) = coupling.range.clone() {
            let (coupling, parameters) = (coupling.clone(), instance.parameters.clone());
            structure
                .connect_each(range, move |i, out| out.extend(coupling.instantiate(owners, i, &parameters)));
        } else if let Some(coupling) = coupling.instantiate(owners, 0, &instance.parameters) {
            structure.connect(coupling);
        }
    }
    structure
}

fn add_component(
    structure: &mut UntypedCoupled,
    instance: &Rc<Instance>,
    position: usize,
    child: Option<&ResolvedChild>,
) -> ChildId {
    let name = instance.definition().components[position].name.clone();
    let Some(child) = child else { return structure.add(name, create_component(None)) };
    match (child.count, child.first.clone()) {
        (None, only) => structure.add(name, create_component(only.as_ref())),
        (Some(count), _) if child.uses_index => {
            let instance = instance.clone();
            let element = move |i| {
                create_component(instance.resolve_element(position, i, &Diagnostics::default()).ok().as_ref())
            };
            structure.add_many(name, count, element)
        }
        (Some(count), Some(ResolvedComponent::Block(block))) => block.add_many(structure, name, count),
        (Some(count), each) => structure.add_many(name, count, move |_| create_component(each.as_ref())),
    }
}

fn create_component(component: Option<&ResolvedComponent>) -> AnyModel {
    match component {
        Some(ResolvedComponent::Block(block)) => block.create_model(),
        Some(ResolvedComponent::Model(inner)) => grow_stack(|| assemble_model(inner)).into_any(),
        None => AnyModel::invalid(CHANGED_FILE_MESSAGE),
    }
}
