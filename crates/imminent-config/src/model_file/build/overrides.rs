//! Rejects an override of an unused parameter, and reports what shadows the parameter.

use std::collections::BTreeSet;

use super::usage::{ParameterId, Reader, Usage};
use crate::arguments::{Diagnostic, Diagnostics, Entry, Span, Table, Value, ValueKind};
use crate::factory::Overrides;
use crate::model_file::definition::{Component, ComponentKind, Definition, Library};

pub fn validate_overrides(library: &Library, usage: &Usage, overrides: &Overrides, errors: &Diagnostics) {
    let top = &library.models[0];
    let find_unread = || {
        let effective = usage.find_effective();
        let ids = overrides.iter_required_names().filter_map(|name| Some((0, *top.positions.get(name)?)));
        Vec::from_iter(ids.filter(|id| !effective.contains(id)))
    };
    if find_unread().is_empty() {
        return;
    }
    record_skipped_reads(library, usage);
    for id in find_unread().into_iter().take_while(|_| !errors.is_full()) {
        let Entry { key, span, .. } = get_entry(library, id);
        let reason = find_cause(library, usage, overrides, id);
        let (span, reason) = reason.unwrap_or((span, "no formula uses it".into()));
        let message = format!("setting `{key}` has no effect, since nothing reads it: {reason}");
        errors.add(Diagnostic::new(span, message));
    }
}

/// Counts a parameter as read if it occurs in an empty array, or in a coupling rule, which may match no index.
/// Otherwise a sweep over a `count` would be rejected at 0.
fn record_skipped_reads(library: &Library, usage: &Usage) {
    let record_mentions = |model: usize, value: &Value| {
        let file = library.models[model].file;
        visit_names(value, &mut |name| {
            let find_in = |owner: usize| Some((owner, *library.models[owner].positions.get(name)?));
            find_in(model).or_else(|| find_in(file)).into_iter().for_each(|id| usage.record_read(id));
        });
    };
    for (model, definition) in library.models.iter().enumerate() {
        for coupling in &definition.couplings {
            let values = [&coupling.delay, &coupling.from.element, &coupling.to.element];
            values.into_iter().flatten().for_each(|value| record_mentions(model, value));
        }
    }
    let (mut pending, mut visited_models) = (Vec::from_iter(usage.get_empty_arrays()), BTreeSet::new());
    while let Some((model, index)) = pending.pop() {
        let Component { kind, arguments, count, .. } = &library.models[model].components[index];
        let values = arguments.0.iter().map(|entry| &entry.value);
        values.chain(count).for_each(|value| record_mentions(model, value));
        if let &Ok(ComponentKind::Model(inner)) = kind
            && visited_models.insert(inner)
        {
            let Definition { parameters, components, couplings, .. } = &library.models[inner];
            let indices = couplings.iter().flat_map(|it| [&it.from.index, &it.to.index]).flatten();
            let defaults = parameters.0.iter().map(|entry| &entry.value);
            defaults.chain(indices).for_each(|value| record_mentions(inner, value));
            pending.extend((0..components.len()).map(|index| (inner, index)));
        }
    }
}

/// Visits each name in each formula inside `value`. The parser limits nesting, so recursion is safe.
fn visit_names(value: &Value, visit: &mut dyn FnMut(&str)) {
    match &value.kind {
        ValueKind::Text(text) if let Ok(syntax) = text.syntax() => {
            syntax.root().for_each_name(&mut |name, _| visit(name))
        }
        ValueKind::List(items) => items.iter().for_each(|item| visit_names(item, visit)),
        ValueKind::Table(table) => table.0.iter().for_each(|entry| visit_names(&entry.value, visit)),
        _ => {}
    }
}

fn get_entry(library: &Library, (model, position): ParameterId) -> &Entry {
    &library.models[model].parameters.0[position]
}

/// Returns the span and the description of what shadows an unused parameter of the top-level model.
fn find_cause<'a>(
    library: &'a Library,
    usage: &Usage,
    overrides: &Overrides,
    id: ParameterId,
) -> Option<(&'a Span, String)> {
    let (top, name) = (&library.models[0], &get_entry(library, id).key);
    let readers = usage.find_readers(id);
    if let Some(until) = top.until.as_ref().filter(|_| readers.contains(&Reader::ReplacedUntil)) {
        return Some((&until.span, "`--until` replaces the `until` that uses it".into()));
    }
    let find_replaced_default = || {
        let mentions_name = |entry: &&Entry| {
            let mut is_mentioned = false;
            visit_names(&entry.value, &mut |other| is_mentioned |= other == name);
            is_mentioned
        };
        let entry =
            top.parameters.0.iter().filter(|it| overrides.get(&it.key).is_some()).find(mentions_name)?;
        Some((&entry.value.span, format!("`{}`, whose default uses it, is set too", entry.key)))
    };
    let find_unread_reader = || {
        let &Reader::Parameter(reader) = readers.first()? else { return None };
        let Entry { key, span, .. } = get_entry(library, reader);
        let owner =
            if reader.0 == 0 { String::new() } else { format!(" of `{}`", library.models[reader.0].name) };
        Some((span, format!("it only sets the parameter `{key}`{owner}, which has no effect either")))
    };
    let find_inner_parameter = || {
        library.models.iter().enumerate().skip(1).find_map(|(index, model)| {
            let inner_id = (index, *model.positions.get(name)?);
            let is_passed_on = readers.contains(&Reader::Parameter(inner_id));
            let span = (!is_passed_on).then_some(&get_entry(library, inner_id).span)?;
            let help = format!("pass it on with `{name} = \"{name}\"` in each component of that type");
            Some((span, format!("the parameter `{name}` of `{}` hides it; {help}", model.name)))
        })
    };
    let find_block_name = || {
        library.models.iter().flat_map(|model| &model.components).find_map(|component| {
            let span = find_key(&component.arguments, name)?;
            Some((span, format!("the component `{}` has its own `{name}`, which hides it", component.name)))
        })
    };
    find_replaced_default().or_else(find_inner_parameter).or_else(find_block_name).or_else(find_unread_reader)
}

/// Finds where a component defines `name`, as a key at any depth or as an item in a list of names.
fn find_key<'a>(table: &'a Table, name: &str) -> Option<&'a Span> {
    let is_name = |item: &&Value| matches!(&item.kind, ValueKind::Text(text) if text.as_str() == name);
    table.0.iter().find_map(|entry| match &entry.value.kind {
        _ if entry.key == name => Some(&entry.span),
        ValueKind::Table(inner) => find_key(inner, name),
        ValueKind::List(items) => items.iter().find(is_name).map(|item| &item.span),
        _ => None,
    })
}
