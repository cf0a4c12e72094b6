//! Groups components into a new coupled model.

use std::collections::{HashMap, HashSet};

use imminent_config::catalog::Catalog;
use toml_edit::{Array, InlineTable, Item, Key, Table, Value};

use super::couplings::{Coupling, get_component_name, is_rule, split_endpoint};
use super::document::{ModelDocument, Scope, contains_word, strip_index};
use super::items::{insert_entry, iter_entries, set_entry, take_entry};

/// The couplings inside and outside a new model, and its ports.
#[derive(Default)]
struct Partition {
    inner: Vec<Coupling>,
    outer: Vec<Coupling>,
    /// The name of each input and of each output, with the endpoint inside that it stands for.
    ports: [Vec<(String, String)>; 2],
}

impl ModelDocument {
    /// Moves the components at `paths` into a new model, and adds one component of that type, called `name`.
    pub fn group_components(
        &mut self,
        paths: &[String],
        name: &str,
        catalog: &Catalog,
    ) -> Result<(), String> {
        let declarations =
            paths.iter().map(|path| self.find_declaration(path)).collect::<Result<Vec<_>, _>>()?;
        let scope = declarations.first().ok_or("select the components to group")?.0.clone();
        if declarations.iter().any(|(other, _)| *other != scope) {
            return Err("the components to group must be in the same model".into());
        }
        let mut members = self.list_keys(&scope, "components");
        let member_names = HashSet::<&str>::from_iter(declarations.iter().map(|(_, name)| *name));
        members.retain(|member| member_names.contains(&**member));
        let is_member =
            |endpoint: &str| get_component_name(endpoint).is_some_and(|name| member_names.contains(name));
        let mut partition = Partition::default();
        for coupling in self.list_couplings(&scope) {
            partition.add_coupling([&coupling.from, &coupling.to].map(|it| is_member(it)), coupling, name)?;
        }
        let type_name = choose_name(name, "model", |it| {
            catalog.block(it).is_none() && self.get_model(&Some(it.into())).is_none()
        });
        let parameters = self.list_used_parameters(&scope, &members, &partition.inner);

        self.rename_in_paths(&scope, |member| {
            member_names.contains(member).then(|| format!("{name}.{member}"))
        })?;
        // Adding comes first, so that the entry of a source outside keeps its position. Each addition is last in its entry.
        let mut old_target_counts = HashMap::<_, usize>::new();
        self.list_couplings(&scope)
            .into_iter()
            .for_each(|it| *old_target_counts.entry(it.from).or_default() += 1);
        let (from_group, to_group): (Vec<_>, Vec<_>) =
            partition.outer.into_iter().partition(|it| get_component_name(&it.from) == Some(name));
        to_group.into_iter().try_for_each(|coupling| self.add_coupling(&scope, coupling))?;
        self.update_couplings(&scope, true, |from, to| {
            let Some(remaining_count @ 1..) = old_target_counts.get_mut(from) else { return true };
            *remaining_count -= 1;
            !is_member(from) && !is_member(to)
        })?;
        from_group.into_iter().try_for_each(|coupling| self.add_coupling(&scope, coupling))?;

        let components = self.get_or_insert_table(&scope, "components")?;
        let entries = Vec::from_iter(members.iter().filter_map(|member| take_entry(components, member)));
        let arguments = parameters.iter().map(|(key, _)| (&**key, Value::from(key)));
        self.add_component(
            &scope,
            name,
            [("type", Value::from(&type_name))].into_iter().chain(arguments).collect(),
        )?;

        let (inner, mut model) = (Some(type_name.clone()), Table::new());
        model.set_position(Some(isize::MAX));
        insert_entry(self.get_or_insert_table(&None, "models")?, Key::new(&type_name), Item::Table(model))?;
        for (key, ports) in
            ["inputs", "outputs"].into_iter().zip(&partition.ports).filter(|(_, ports)| !ports.is_empty())
        {
            set_entry(
                self.get_model_mut(&inner)?,
                key,
                Array::from_iter(ports.iter().map(|(name, _)| name)).into(),
            )?;
        }
        if !parameters.is_empty() {
            set_entry(self.get_model_mut(&inner)?, "parameters", InlineTable::from_iter(parameters).into())?;
        }
        for (key, item) in entries {
            let (key, item) = reformat_moved_entry(key, item);
            insert_entry(self.get_or_insert_table(&inner, "components")?, key, item)?;
        }
        partition.inner.into_iter().try_for_each(|coupling| self.add_coupling(&inner, coupling))
    }

    /// Returns the parameters of `scope` that a new model needs, with their defaults. It can read those of the file.
    fn list_used_parameters(
        &self,
        scope: &Scope,
        members: &[String],
        couplings: &[Coupling],
    ) -> Vec<(String, Value)> {
        let arguments = members.iter().filter_map(|member| {
            Some(self.get_component(scope, member)?.clone().into_value().ok()?.to_string())
        });
        let endpoints = couplings
            .iter()
            .map(|it| format!("{} {} {}", it.from, it.to, it.delay.clone().unwrap_or(0.into())));
        let (mut text, mut used) =
            (String::from_iter(arguments.chain(endpoints).map(|text| text + " ")), Vec::new());
        // A default can use the parameters above it.
        for (name, item) in
            Vec::from_iter(iter_entries(self.get_table(scope, "parameters").filter(|_| scope.is_some())))
                .into_iter()
                .rev()
        {
            if let (true, Ok(mut default)) = (contains_word(&text, name), item.clone().into_value()) {
                default.decor_mut().clear();
                text += &format!("{default} ");
                used.insert(0, (name.to_owned(), default));
            }
        }
        used
    }
}

impl Partition {
    /// Adds `coupling` to the new model, or splits it at a port if only one end is inside the component `group`.
    fn add_coupling(&mut self, is_inside: [bool; 2], coupling: Coupling, group: &str) -> Result<(), String> {
        let Coupling { from, to, delay } = coupling.clone();
        let (side, inner_end, outer_end) = match is_inside {
            [false, false] => return Ok(()),
            [true, true] => {
                self.inner.push(coupling);
                return Ok(());
            }
            [false, true] => (0, &to, &from),
            [true, false] => (1, &from, &to),
        };
        let is_delay_indexed =
            delay.as_ref().and_then(Value::as_str).is_some_and(|it| contains_word(it, "i"));
        if is_rule(inner_end) && (is_rule(outer_end) || is_delay_indexed) {
            return Err(format!(
                "the rule from `{from}` to `{to}` cannot pass through one port; group both of its ends, or neither"
            ));
        }
        let create_coupling = |inside: &str, outside: &str, delay| {
            let [from, to] = if side == 0 { [outside, inside] } else { [inside, outside] }.map(String::from);
            Coupling { from, to, delay }
        };
        let existing =
            self.ports[side].iter().find(|(_, end)| end == inner_end).map(|(name, _)| name.clone());
        let port = existing.unwrap_or_else(|| {
            let (component, port) = split_endpoint(inner_end);
            let is_free = |name: &str| self.ports.iter().flatten().all(|(other, _)| other != name);
            let name = choose_name(strip_index(port), strip_index(component.unwrap_or_default()), is_free);
            self.inner.push(create_coupling(inner_end, &name, None));
            self.ports[side].push((name.clone(), inner_end.clone()));
            name
        });
        self.outer.push(create_coupling(&format!("{group}.{port}"), outer_end, delay));
        Ok(())
    }
}

/// Returns the first of `name`, `name_qualifier`, `name_qualifier_2` and so on that is free.
fn choose_name(name: &str, qualifier: &str, is_free: impl Fn(&str) -> bool) -> String {
    let mut candidates = [name.into(), format!("{name}_{qualifier}")]
        .into_iter()
        .chain((2..).map(|it| format!("{name}_{qualifier}_{it}")));
    candidates.find(|candidate| is_free(candidate)).expect("the candidates do not end")
}

/// Prepares a component for the end of the file. It keeps its comments, but not its position or indentation.
fn reformat_moved_entry(mut key: Key, mut item: Item) -> (Key, Item) {
    fn clear_positions(item: &mut Item) {
        let tables = match item {
            Item::Table(table) => vec![table],
            Item::ArrayOfTables(tables) => tables.iter_mut().collect(),
            _ => Vec::new(),
        };
        for table in tables {
            table.set_position(None);
            table.iter_mut().for_each(|(_, item)| clear_positions(item));
        }
    }
    clear_positions(&mut item);
    if let Item::Value(value) = &mut item {
        let trim = |text: Option<&toml_edit::RawString>| {
            text.and_then(|it| it.as_str()).filter(|it| it.contains('#')).unwrap_or_default().to_owned()
        };
        let (prefix, suffix) = (trim(key.leaf_decor().prefix()), trim(value.decor().suffix()));
        key.leaf_decor_mut().set_prefix(prefix.trim_start_matches('\n'));
        value.decor_mut().set_suffix(suffix);
    }
    (key, item)
}
