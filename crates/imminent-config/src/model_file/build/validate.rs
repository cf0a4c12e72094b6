//! The first pass: evaluates every value, and checks the size limits before the model is allocated.

use std::collections::HashMap;

use imminent_core::dynamic::MessageType;

use super::grow_stack;
use super::instance::{Instance, ResolvedComponent};
use super::resolved_model::{ResolvedChild, ResolvedModel};
use super::scope::{Fingerprint, Parameters};
use crate::arguments::{Diagnostic, Diagnostics, ParseResult, Span};
use crate::model_file::{MAX_COMPONENTS, MAX_COUPLINGS, MAX_ELEMENTS};

/// The capacity of the cache of model sizes, which avoids evaluating equal instances again.
const MAX_CACHED_SIZES: usize = 10_000;

/// Fails only if a size limit is exceeded. Other errors are recorded in `diagnostics`.
pub fn validate_model(top: &Instance, diagnostics: &Diagnostics) -> ParseResult<()> {
    let (total, size_cache, file_ids, file_count) = Default::default();
    let mut pass = ValidationPass { diagnostics, total, size_cache, file_ids, file_count };
    pass.validate_level(top, top.get_or_resolve(diagnostics))
}

#[derive(Clone, Copy, Default)]
struct Size {
    components: usize,
    couplings: usize,
    elements: usize,
}

/// The parameters of an instance, the ID of those of its file, and its message types.
type Key = (Fingerprint, Option<usize>, Vec<&'static MessageType>);

struct ValidationPass<'a> {
    diagnostics: &'a Diagnostics,
    total: Size,
    size_cache: HashMap<Key, Size>,
    /// An ID stands for the parameters of a file, which all its models share.
    file_ids: HashMap<Fingerprint, usize>,
    file_count: usize,
}

impl ValidationPass<'_> {
    fn validate_level(&mut self, instance: &Instance, resolved_model: &ResolvedModel) -> ParseResult<()> {
        for (position, child) in resolved_model.children.iter().enumerate() {
            child.iter().try_for_each(|child| self.validate_child(instance, position, child))?;
        }
        for coupling in &resolved_model.couplings {
            let size = Size { couplings: coupling.max_count(), ..Size::default() };
            self.add_size(size, 1, "this coupling", &coupling.span)?;
            let _ = coupling.validate_delays(&instance.parameters, self.diagnostics);
        }
        Ok(())
    }

    fn validate_child(
        &mut self,
        parent: &Instance,
        position: usize,
        child: &ResolvedChild,
    ) -> ParseResult<()> {
        let component = &parent.definition().components[position];
        let count_subject = component.count.as_ref().map(|count| ("this `count`", &count.span));
        let (subject, span) = count_subject.unwrap_or(("this component", &component.span));
        let count = child.count.unwrap_or(1);
        self.add_size(Size { components: 1, ..Size::default() }, count, subject, span)?;

        let Some(first) = &child.first else {
            parent.parameters.usage.record_empty_array(parent.model, position);
            return Ok(());
        };
        let (distinct_count, copy_count) = if child.uses_index { (count, 1) } else { (1, count) };
        for index in 0..distinct_count {
            let before = self.diagnostics.count();
            let resolved = match index {
                0 => Ok(first.clone()),
                _ => parent.resolve_element(position, index, self.diagnostics),
            };
            let size = match &resolved {
                Ok(ResolvedComponent::Model(inner)) => self.compute_size(inner),
                Ok(ResolvedComponent::Block(block)) => {
                    Ok(Size { elements: block.element_count(), ..Size::default() })
                }
                Err(_) => Ok(Size::default()),
            };
            self.diagnostics.prefix_component(before, || match child.count {
                Some(_) => format!("{}[{index}]", component.name),
                None => component.name.clone(),
            });
            self.add_size(size?, copy_count, subject, span)?;
            if resolved.is_err() || self.diagnostics.count() > before {
                break;
            }
        }
        Ok(())
    }

    /// Returns the size of a model's contents. They count toward the total meanwhile, so that a limit fails early.
    fn compute_size(&mut self, instance: &Instance) -> ParseResult<Size> {
        let file_id = instance.parameters.file.as_ref().map(|file| self.get_file_id(file));
        let key = (instance.parameters.compute_fingerprint(), file_id, instance.types.clone());
        if let Some(&size) = self.size_cache.get(&key) {
            return Ok(size);
        }
        let before = self.total;
        grow_stack(|| self.validate_level(instance, &ResolvedModel::new(instance, self.diagnostics)))?;
        let after = std::mem::replace(&mut self.total, before);
        let size = Size {
            components: after.components - before.components,
            couplings: after.couplings - before.couplings,
            elements: after.elements - before.elements,
        };
        if self.size_cache.len() == MAX_CACHED_SIZES {
            self.size_cache.clear();
        }
        self.size_cache.insert(key, size);
        Ok(size)
    }

    fn get_file_id(&mut self, file: &Parameters) -> usize {
        *file.fingerprint_id.get_or_init(|| {
            if self.file_ids.len() == MAX_CACHED_SIZES {
                self.file_ids.clear();
            }
            self.file_count += 1;
            *self.file_ids.entry(file.compute_fingerprint()).or_insert(self.file_count)
        })
    }

    fn add_size(&mut self, size: Size, copy_count: usize, subject: &str, span: &Span) -> ParseResult<()> {
        let sums = [
            (&mut self.total.components, size.components, MAX_COMPONENTS, "components"),
            (&mut self.total.couplings, size.couplings, MAX_COUPLINGS, "couplings"),
            (&mut self.total.elements, size.elements, MAX_ELEMENTS, "cells, states and ways"),
        ];
        for (total, each, limit, noun) in sums {
            *total = total.saturating_add(each.saturating_mul(copy_count));
            if *total > limit {
                let message = format!("{subject} takes the model past the limit of {limit} {noun}");
                return Err(self.diagnostics.add(Diagnostic::new(span, message)));
            }
        }
        Ok(())
    }
}
