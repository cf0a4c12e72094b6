//! Sorts models topologically, without recursion.

use crate::arguments::{Diagnostic, Diagnostics};
use crate::model_file::MAX_NESTING;
use crate::model_file::definition::{ComponentKind, Definition};

#[derive(Clone, Copy, PartialEq)]
enum VisitState {
    New,
    Open,
    /// Holds the nesting depth of the model's submodels.
    Done(usize),
}

/// Returns an order in which each model follows its submodels. A component that closes a cycle or exceeds `MAX_NESTING`
/// is marked as invalid.
pub fn sort_inner_first(models: &mut [Definition], diagnostics: &Diagnostics) -> Vec<usize> {
    let (mut states, mut order) = (vec![VisitState::New; models.len()], Vec::new());
    // The search stack: each open model, the index of its next component, and its depth so far.
    let mut path: Vec<(usize, usize, usize)> = Vec::new();
    let mut roots = 0..models.len();
    while let Some((model, next, depth)) =
        path.pop().or_else(|| roots.find(|&root| states[root] == VisitState::New).map(|root| (root, 0, 0)))
    {
        states[model] = VisitState::Open;
        let Some(component) = models[model].components.get(next) else {
            states[model] = VisitState::Done(depth);
            order.push(model);
            continue;
        };
        let Ok(ComponentKind::Model(inner)) = component.kind else {
            path.push((model, next + 1, depth));
            continue;
        };
        let message = match states[inner] {
            VisitState::New => {
                path.extend([(model, next, depth), (inner, 0, 0)]);
                continue;
            }
            VisitState::Done(below) if below < MAX_NESTING => {
                path.push((model, next + 1, depth.max(below + 1)));
                continue;
            }
            VisitState::Done(_) => format!("models nest past the limit of {MAX_NESTING} levels here"),
            VisitState::Open if inner == model => format!("`{}` contains itself", models[inner].name),
            VisitState::Open => {
                format!("`{}` contains itself, through `{}`", models[inner].name, models[model].name)
            }
        };
        let reported = diagnostics.add(Diagnostic::new(&component.type_span, message));
        models[model].components[next].kind = Err(reported);
        path.push((model, next + 1, depth));
    }
    order
}
