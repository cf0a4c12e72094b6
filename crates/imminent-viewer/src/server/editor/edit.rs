//! The edits that the page can request. `page/protocol.d.ts` documents each.

use std::collections::{BTreeMap, BTreeSet};

use imminent_config::catalog::Catalog;
use serde::Deserialize;
use toml_edit::{Array, InlineTable, Item, Key, Value};

use super::couplings::{Coupling, get_component_name, orient_ports};
use super::document::{ModelDocument, Scope, strip_index};
use super::items::{
    get_child, get_child_mut, insert_entry, iter_entries, parse_field, remove_entry, rename_entry, set_entry,
};
use crate::server::target::Target;

/// Keys with the texts of their form fields. An empty text removes its key.
type Fields = Vec<(String, String)>;

#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub(crate) enum Edit {
    Add { parent: String, name: String, type_name: String, fields: Fields },
    Update { path: String, name: Option<String>, fields: Fields },
    Delete { paths: Vec<String> },
    Group { paths: Vec<String>, name: String },
    Connect { ports: [Target; 2] },
    Disconnect { ports: [Target; 2] },
    SetCoupling { parent: String, index: usize, fields: Option<[String; 3]> },
    Configure { path: String, fields: Fields, parameters: Fields },
    Undo,
    Redo,
}

impl Edit {
    /// Changes `document`. The loader decides whether the result is a valid model.
    pub(super) fn apply(self, document: &mut ModelDocument, catalog: &Catalog) -> Result<(), String> {
        match self {
            Edit::Add { parent, name, type_name, fields } => {
                let values = fields
                    .iter()
                    .filter(|(_, text)| !text.trim().is_empty())
                    .map(|(key, text)| (&**key, parse_field(text)));
                let table = [("type", type_name.into())].into_iter().chain(values).collect();
                document.add_component(&document.find_scope(&parent)?, name.trim(), table)
            }
            Edit::Update { path, name: new_name, fields } => {
                let (scope, name) = document.find_declaration(&path)?;
                document.set_arguments(&scope, name, fields)?;
                new_name.map_or(Ok(()), |new_name| document.rename_component(&scope, name, new_name.trim()))
            }
            Edit::Delete { paths } => {
                let mut names_by_scope = BTreeMap::<_, BTreeSet<_>>::new();
                for path in &paths {
                    let (scope, name) = document.find_declaration(path)?;
                    names_by_scope.entry(scope).or_default().insert(name);
                }
                names_by_scope.iter().try_for_each(|(scope, names)| document.delete_components(scope, names))
            }
            Edit::Group { paths, name } => document.group_components(&paths, name.trim(), catalog),
            Edit::Connect { ports: [a, b] } => {
                let (parent, [from, to]) = orient_ports(&a, &b)?;
                document.add_coupling(&document.find_scope(&parent)?, Coupling { from, to, delay: None })
            }
            Edit::Disconnect { ports: [a, b] } => {
                let (parent, endpoints) = orient_ports(&a, &b)?;
                document.update_couplings(&document.find_scope(&parent)?, false, |from, to| {
                    !Coupling { from: from.into(), to: to.clone(), delay: None }.matches(&endpoints)
                })
            }
            Edit::SetCoupling { parent, index, fields } => {
                document.set_coupling(&document.find_scope(&parent)?, index, fields)
            }
            Edit::Configure { path, fields, parameters } => {
                document.configure_model(&document.find_scope(&path)?, fields, parameters)
            }
            Edit::Undo | Edit::Redo => Ok(()),
        }
    }
}

impl ModelDocument {
    pub fn add_component(
        &mut self,
        scope: &Scope,
        name: &str,
        mut arguments: InlineTable,
    ) -> Result<(), String> {
        let components = self.get_or_insert_table(scope, "components")?;
        // A key would precede all components that have a header of their own.
        let has_headers =
            iter_entries(Some(components)).any(|(_, item)| item.as_table().is_some_and(|it| !it.is_dotted()));
        arguments.fmt();
        let item =
            if has_headers { Item::Table(arguments.into_table()) } else { Item::Value(arguments.into()) };
        insert_entry(components, Key::new(name), item)
    }

    /// Sets the arguments of a component. If it becomes or ceases to be an array, its endpoints gain or lose an index.
    fn set_arguments(&mut self, scope: &Scope, name: &str, fields: Fields) -> Result<(), String> {
        let has_count = |document: &ModelDocument| {
            document.get_component(scope, name).and_then(|it| get_child(it, "count")).is_some()
        };
        let was_array = has_count(self);
        for (key, text) in fields {
            let components = self.get_or_insert_table(scope, "components")?;
            set_field(
                get_child_mut(components, name).ok_or("a component needs a `type`")?,
                &key,
                &text,
                parse_field,
            )?;
            self.flush_removals()?;
        }
        let index = match (was_array, has_count(self)) {
            (false, true) => "[i]",
            (true, false) => "",
            _ => return Ok(()),
        };
        self.rename_endpoints(scope, |component| {
            (strip_index(component) == name).then(|| format!("{name}{index}"))
        })
    }

    fn rename_component(&mut self, scope: &Scope, old: &str, new: &str) -> Result<(), String> {
        if old != new && self.get_component(scope, new).is_some() {
            return Err(format!("`{new}` already exists"));
        }
        self.rename_in_paths(scope, |name| (name == old).then(|| new.into()))?;
        self.rename_endpoints(scope, |component| {
            (strip_index(component) == old).then(|| component.replacen(old, new, 1))
        })?;
        rename_entry(self.get_or_insert_table(scope, "components")?, old, new)
    }

    fn delete_components(&mut self, scope: &Scope, names: &BTreeSet<&str>) -> Result<(), String> {
        self.update_couplings(scope, false, |from, to| {
            [from, to].iter().all(|it| get_component_name(it).is_none_or(|name| !names.contains(name)))
        })?;
        let components = self.get_or_insert_table(scope, "components")?;
        names.iter().for_each(|name| remove_entry(components, name, false));
        self.flush_removals()
    }

    /// Replaces the coupling at `index` with the source, the target and the delay in `fields`, or removes it.
    fn set_coupling(
        &mut self,
        scope: &Scope,
        index: usize,
        fields: Option<[String; 3]>,
    ) -> Result<(), String> {
        let couplings = self.list_couplings(scope);
        let old = couplings.get(index).ok_or_else(|| format!("there is no coupling with index {index}"))?;
        let mut remaining_count = couplings[..index].iter().filter(|other| other.from == old.from).count();
        let is_move = fields.is_some();
        // Adding comes first, so that the entry of the source keeps its position and its comments.
        if let Some([from, to, delay]) = fields.map(|texts| texts.map(|text| text.trim().to_owned())) {
            self.add_coupling(
                scope,
                Coupling { from, to, delay: (!delay.is_empty()).then(|| parse_field(&delay)) },
            )?;
        }
        self.update_couplings(scope, is_move, |from, _| {
            let is_old = from == old.from && remaining_count == 0;
            remaining_count = remaining_count.wrapping_sub(usize::from(from == old.from));
            !is_old
        })
    }

    fn configure_model(&mut self, scope: &Scope, fields: Fields, parameters: Fields) -> Result<(), String> {
        for (key, text) in fields {
            let parse_names = |text: &str| {
                Array::from_iter(text.split(',').map(str::trim).filter(|it| !it.is_empty())).into()
            };
            let parse = match &*key {
                "inputs" | "outputs" => parse_names,
                "until" | "warm_up" => parse_field,
                _ => return Err(format!("`{key}` is not a setting of a model")),
            };
            let model = self.get_model_mut(scope)?;
            let is_first_value = scope.is_none()
                && model.as_table().is_some_and(|it| !it.is_empty() && it.get_values().is_empty());
            set_field(model, &key, &text, parse)?;
            if let Some(Item::Value(value)) = get_child_mut(model, &key).filter(|_| is_first_value) {
                // An empty line separates it from the first header.
                value.decor_mut().set_suffix("\n");
            }
            self.flush_removals()?;
        }
        for (key, text) in parameters {
            set_field(self.get_or_insert_table(scope, "parameters")?, key.trim(), &text, parse_field)?;
            self.flush_removals()?;
        }
        Ok(())
    }
}

fn set_field(table: &mut Item, key: &str, text: &str, parse: fn(&str) -> Value) -> Result<(), String> {
    if text.trim().is_empty() {
        remove_entry(table, key, false);
        return Ok(());
    }
    set_entry(table, key, parse(text))
}
