//! Describes the palette and the forms of the editor. `page/protocol.d.ts` documents each field.

use serde_json::{Value, json};
use toml_edit::Item;

use super::Editor;
use super::couplings::orient_ports;
use super::document::{ModelDocument, Scope};
use super::items::{format_field, get_child, iter_entries};
use crate::server::target::Target;

const COUNT_HELP: &str = "Makes it an array. Its parameters can then use the index i";

impl Editor {
    /// Returns each type that can be added, with the fields of its form.
    pub(crate) fn describe_palette(&self) -> Result<Value, String> {
        let document = self.parse_document()?;
        let models = document.list_keys(&None, "models");
        let blocks =
            self.catalog.blocks().into_iter().filter(|block| models.iter().all(|name| name != block.name()));
        let types = models.iter().map(|name| (name.as_str(), "A coupled model of this file", ""));
        let describe = |(name, summary, about)| json!({ "name": name, "summary": summary, "about": about, "fields": self.list_fields(&document, name, None) });
        Ok(types
            .chain(blocks.map(|block| (block.name(), block.summary(), block.description())))
            .map(describe)
            .collect())
    }

    /// Returns the state of the editor. If `is_open` is true, it has the forms for the selected `path` or `wire`.
    pub(crate) fn describe(&self, is_open: bool, path: &str, wire: Option<&[Target; 2]>) -> Value {
        let describe_forms = |document: ModelDocument| match wire {
            Some(ports) => describe_wire(&document, ports),
            None => Ok(json!({
                "component": (!path.is_empty()).then(|| self.describe_component(&document, path)).transpose()?,
                "model": document.find_scope(path).ok().map(|scope| describe_model(&document, path, &scope)),
            })),
        };
        let forms = is_open.then(|| {
            self.parse_document()
                .and_then(describe_forms)
                .unwrap_or_else(|message| json!({ "note": message }))
        });
        json!({
            "fileName": self.path.file_name().map(|name| name.to_string_lossy()),
            "exists": self.contents.exists(),
            "revision": self.revision,
            "canUndo": !self.undo_stack.is_empty(),
            "canRedo": !self.redo_stack.is_empty(),
            "forms": forms,
        })
    }

    fn describe_component(&self, document: &ModelDocument, path: &str) -> Result<Value, String> {
        let (scope, name) = document.find_declaration(path)?;
        let type_name = document.get_type(&scope, name).unwrap_or_default();
        let fields = self.list_fields(document, type_name, document.get_component(&scope, name));
        let is_known =
            document.find_local_type(&scope, name).is_some() || self.catalog.block(type_name).is_some();
        Ok(
            json!({ "path": path, "name": name, "type": type_name, "scope": scope, "fields": fields, "hasOtherKeys": !is_known }),
        )
    }

    /// Returns a field for each parameter of the type, for each other key of `component`, and for `count`.
    fn list_fields(&self, document: &ModelDocument, type_name: &str, component: Option<&Item>) -> Vec<Value> {
        let create_field = |key: &str, help: &str, default: &str| {
            let text = component
                .and_then(|component| get_child(component, key))
                .map(format_field)
                .unwrap_or_default();
            json!({ "key": key, "text": text, "help": help, "default": default, "isRequired": false, "choices": [] })
        };
        let mut fields: Vec<_> =
            match (document.get_model(&Some(type_name.into())), self.catalog.block(type_name)) {
                (None, Some(block)) => {
                    let describe = |parameter: &imminent_config::catalog::Parameter| {
                        let default =
                            if parameter.default.is_some() { parameter.describe_default() } else { "" };
                        let mut field = create_field(parameter.name, parameter.about, default);
                        (field["isRequired"], field["choices"]) =
                            (json!(parameter.is_required), json!(parameter.words));
                        field
                    };
                    block.parameters().iter().map(describe).collect()
                }
                (model, _) => {
                    let parameters = iter_entries(model.and_then(|model| get_child(model, "parameters")));
                    parameters.map(|(key, default)| create_field(key, "", &format_field(default))).collect()
                }
            };
        let keys = iter_entries(component).map(|(key, _)| key).filter(|key| !["type", "count"].contains(key));
        for key in keys.chain(["count"]) {
            if fields.iter().all(|field| field["key"] != key) {
                fields.push(create_field(key, if key == "count" { COUNT_HELP } else { "" }, ""));
            }
        }
        fields
    }
}

fn describe_model(document: &ModelDocument, path: &str, scope: &Scope) -> Value {
    let create_field = |key: &str, text: String, help: &str| json!({ "key": key, "text": text, "help": help, "default": "", "isRequired": false, "choices": [] });
    let times = [("until", "The end time of a run"), ("warm_up", "The time at which statistics start")];
    let times = times.into_iter().filter(|_| scope.is_none());
    let times = times.map(|(key, help)| {
        create_field(key, document.get_table(scope, key).map(format_field).unwrap_or_default(), help)
    });
    let ports = ["inputs", "outputs"].map(|key| {
        let names = document.get_table(scope, key).and_then(Item::as_array).into_iter().flatten();
        create_field(
            key,
            Vec::from_iter(names.filter_map(|name| name.as_str())).join(", "),
            "Port names, separated by commas",
        )
    });
    let parameters = iter_entries(document.get_table(scope, "parameters"))
        .map(|(key, item)| create_field(key, format_field(item), ""));
    json!({ "path": path, "scope": scope, "fields": Value::from_iter(times.chain(ports)), "parameters": Value::from_iter(parameters) })
}

/// Returns the couplings that the wire between `ports` stands for.
fn describe_wire(document: &ModelDocument, [a, b]: &[Target; 2]) -> Result<Value, String> {
    let (parent, endpoints) = orient_ports(a, b)?;
    let couplings = document.list_couplings(&document.find_scope(&parent)?).into_iter().enumerate();
    let couplings =
        couplings.filter(|(_, coupling)| coupling.matches(&endpoints)).map(|(index, coupling)| {
            let delay = coupling.delay.map(|delay| format_field(&delay.into())).unwrap_or_default();
            json!({ "parent": parent, "index": index, "texts": [coupling.from, coupling.to, delay] })
        });
    Ok(json!({ "couplings": Value::from_iter(couplings) }))
}
