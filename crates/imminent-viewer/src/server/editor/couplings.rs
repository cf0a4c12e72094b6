//! Lists, adds, renames and removes the couplings of one model, in any of the forms that a file can give them.

use toml_edit::{Array, InlineTable, Item, Key, Value};

use super::document::{ModelDocument, Scope, contains_word, strip_index};
use super::items::{
    get_child, get_child_mut, insert_entry, iter_entries, push_element, remove_element, remove_entry,
    rename_entry, replace_value,
};
use crate::server::target::{Target, split_path};

/// A coupling, or a rule for couplings, as the file spells it.
#[derive(Clone)]
pub(super) struct Coupling {
    pub from: String,
    pub to: String,
    pub delay: Option<Value>,
}

/// The key of a source: `["cpu.output"]`, or `["cpu", "output"]` if it is written without quotes.
type SourceKey = Vec<String>;

/// Splits an endpoint into its component, if it has one, and its port. Both keep their indices.
pub(super) fn split_endpoint(endpoint: &str) -> (Option<&str>, &str) {
    let is_outside_index =
        |dot: &usize| endpoint[..*dot].matches('[').count() == endpoint[..*dot].matches(']').count();
    match endpoint.match_indices('.').map(|(dot, _)| dot).find(is_outside_index) {
        Some(dot) => (Some(&endpoint[..dot]), &endpoint[dot + 1..]),
        None => (None, endpoint),
    }
}

pub(super) fn get_component_name(endpoint: &str) -> Option<&str> {
    split_endpoint(endpoint).0.map(strip_index)
}

/// Returns whether an index of `endpoint` depends on `i`.
pub(super) fn is_rule(endpoint: &str) -> bool {
    endpoint.split('[').skip(1).any(|rest| contains_word(rest.split(']').next().unwrap_or(rest), "i"))
}

/// Returns the path of the model in which the ports `a` and `b` can be coupled, and the source and the target there.
pub(super) fn orient_ports(a: &Target, b: &Target) -> Result<(String, [String; 2]), String> {
    // A source is an input of the model or an output of a component. For a target it is the reverse.
    let locate = |target: &Target, is_source: bool| {
        let (port, (parent, name)) = (target.port.as_deref()?, split_path(&target.path));
        let (model, endpoint) = match target.is_input == is_source {
            true => (&*target.path, port.into()),
            false => ((!name.is_empty()).then_some(parent)?, format!("{name}.{port}")),
        };
        Some((model.to_owned(), endpoint.replace("[*]", "[i]")))
    };
    let orient = |from, to| {
        let ((model, from), (other_model, to)) = (locate(from, true)?, locate(to, false)?);
        (model == other_model).then_some((model, [from, to]))
    };
    let candidates = [orient(a, b), orient(b, a)];
    // Both ports of one coupled component are coupled outside it.
    candidates.into_iter().flatten().min_by_key(|(model, _)| model.len()).ok_or_else(|| {
        format!(
            "`{}` cannot be coupled to `{}`: a coupling leads from an output to an input, within one model",
            a.name(),
            b.name()
        )
    })
}

impl Coupling {
    /// Returns whether it can connect `endpoints`. An index that is not a literal matches any other.
    pub fn matches(&self, endpoints: &[String; 2]) -> bool {
        let get_literal =
            |name: &str| name.split_once('[')?.1.trim_end_matches(']').trim().parse::<u64>().ok();
        let is_match = |a: &str, b: &str| {
            strip_index(a) == strip_index(b) && get_literal(a).zip(get_literal(b)).is_none_or(|(a, b)| a == b)
        };
        [&self.from, &self.to].into_iter().zip(endpoints).all(|(own, other)| {
            let ((own_component, own_port), (component, port)) = (split_endpoint(own), split_endpoint(other));
            is_match(own_component.unwrap_or_default(), component.unwrap_or_default())
                && is_match(own_port, port)
        })
    }
}

impl ModelDocument {
    fn list_sources(&self, scope: &Scope) -> Vec<(SourceKey, Value)> {
        let mut sources = Vec::new();
        for (key, item) in iter_entries(self.get_table(scope, "couplings")) {
            let is_target = get_child(item, "to").is_some() && self.get_component(scope, key).is_none();
            let entries = match item.is_table_like() && !key.contains('.') && !is_target {
                true => iter_entries(Some(item))
                    .map(|(port, item)| (vec![key.into(), port.into()], item))
                    .collect(),
                false => vec![(vec![key.into()], item)],
            };
            sources.extend(
                entries.into_iter().filter_map(|(key, item)| Some((key, item.clone().into_value().ok()?))),
            );
        }
        sources
    }

    /// Returns the table that holds the source `key`, and the last part of that key.
    fn get_source_table<'a>(
        &mut self,
        scope: &Scope,
        key: &'a SourceKey,
    ) -> Result<(&mut Item, &'a str), String> {
        let table = self.get_or_insert_table(scope, "couplings")?;
        Ok(match &key[..] {
            [component, port] => (get_child_mut(table, component).ok_or("the source does not exist")?, port),
            _ => (table, &key[0]),
        })
    }

    fn set_targets(&mut self, scope: &Scope, key: &SourceKey, targets: Value) -> Result<(), String> {
        let (table, name) = self.get_source_table(scope, key)?;
        let item = get_child_mut(table, name).ok_or("the source does not exist")?;
        item.make_value();
        item.as_value_mut().into_iter().for_each(|value| replace_value(value, targets.clone()));
        Ok(())
    }

    /// Returns the couplings in the order of the file.
    pub fn list_couplings(&self, scope: &Scope) -> Vec<Coupling> {
        let mut couplings = Vec::new();
        for (key, mut targets) in self.list_sources(scope) {
            retain_targets(&mut targets, None, &mut |to, delay| {
                let delay = delay.map(|delay| delay.clone().decorated(" ", " "));
                couplings.push(Coupling { from: key.join("."), to: to.clone(), delay });
                true
            });
        }
        couplings
    }

    /// Adds `coupling` to the targets of its source, or else as a new entry.
    pub fn add_coupling(
        &mut self,
        scope: &Scope,
        Coupling { from, to, delay }: Coupling,
    ) -> Result<(), String> {
        let target = match delay {
            Some(delay) => {
                let mut table = InlineTable::from_iter([("to", Value::from(to)), ("delay", delay)]);
                table.fmt();
                table.into()
            }
            None => Value::from(to),
        };
        let Some((key, targets)) =
            self.list_sources(scope).into_iter().find(|(key, _)| key.join(".") == from)
        else {
            return insert_entry(
                self.get_or_insert_table(scope, "couplings")?,
                Key::new(from),
                target.into(),
            );
        };
        let mut array = if let Value::Array(array) = targets {
            array
        } else {
            Array::from_iter([targets.decorated("", "")])
        };
        array.decor_mut().clear();
        push_element(&mut array, target);
        self.set_targets(scope, &key, array.into())
    }

    /// Calls `update` with the source and the target of each coupling, in order. It can change the target, and returns
    /// whether to keep the coupling. If `is_move` is true, the comment after a removed one stays.
    pub fn update_couplings(
        &mut self,
        scope: &Scope,
        is_move: bool,
        mut update: impl FnMut(&str, &mut String) -> bool,
    ) -> Result<(), String> {
        for (key, mut targets) in self.list_sources(scope) {
            let (from, old_text) = (key.join("."), targets.to_string());
            if !retain_targets(&mut targets, None, &mut |to, _| update(&from, to)) {
                let (table, name) = self.get_source_table(scope, &key)?;
                remove_entry(table, name, is_move);
                // An empty table would remain as the source of a component that may no longer exist.
                if key.len() == 2 && table.as_table_like().is_some_and(|it| it.is_empty()) {
                    remove_entry(self.get_or_insert_table(scope, "couplings")?, &key[0], is_move);
                }
            } else if targets.to_string() != old_text {
                self.set_targets(scope, &key, targets)?;
            }
        }
        self.flush_removals()
    }

    /// Replaces the component, with its index, in each endpoint for which `rename` returns another.
    pub fn rename_endpoints(
        &mut self,
        scope: &Scope,
        rename: impl Fn(&str) -> Option<String>,
    ) -> Result<(), String> {
        let rename_endpoint = |endpoint: &str| {
            let (component, port) = split_endpoint(endpoint);
            Some(format!("{}.{port}", rename(component?)?))
        };
        self.update_couplings(scope, false, |_, to| {
            *to = rename_endpoint(to).unwrap_or(to.clone());
            true
        })?;
        let mut keys = Vec::from_iter(self.list_sources(scope).into_iter().map(|(key, _)| key));
        keys.dedup_by_key(|key| key[0].clone());
        for key in keys {
            if let Some(new) = if key.len() == 2 { rename(&key[0]) } else { rename_endpoint(&key[0]) } {
                rename_entry(self.get_or_insert_table(scope, "couplings")?, &key[0], &new)?;
            }
        }
        Ok(())
    }
}

/// Calls `update` with each target in `targets` and its delay, and removes those for which it returns false. Returns
/// false if that removes the last one.
fn retain_targets(
    targets: &mut Value,
    delay: Option<&Value>,
    update: &mut dyn FnMut(&mut String, Option<&Value>) -> bool,
) -> bool {
    match targets {
        Value::String(old) => {
            let mut text = old.value().clone();
            let is_kept = update(&mut text, delay);
            if text != *old.value() {
                replace_value(targets, text.into());
            }
            is_kept
        }
        Value::InlineTable(table) => {
            let delay = table.get("delay").cloned();
            table.get_mut("to").is_none_or(|to| retain_targets(to, delay.as_ref(), update))
        }
        Value::Array(array) => {
            let (old_length, mut index) = (array.len(), 0);
            while let Some(element) = array.get_mut(index) {
                if retain_targets(element, delay, update) { index += 1 } else { remove_element(array, index) }
            }
            let has_comments = Value::from(array.clone()).decorated("", "").to_string().contains('#');
            match array.len() {
                0 => return old_length == 0,
                1 if old_length > 1 && !has_comments => {
                    let only = array.remove(0);
                    replace_value(targets, only);
                }
                _ => {}
            }
            true
        }
        _ => true,
    }
}
