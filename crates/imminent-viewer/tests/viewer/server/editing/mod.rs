//! Editing the model file.

mod random;

use std::fs;
use std::path::PathBuf;

use imminent_core::Settings;
use imminent_viewer::server::{Editor, Model, Session};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::server::{Client, FACTORY, create_catalog, target_command};

const QUEUE: &str = r#"#:schema ./imminent.schema.json
# One server.
until = 100

[components]
arrivals = { type = "job_generator", interval = 10 }   # every ten minutes
# The bottleneck.
cpu = { type = "server", service = 5 }
stats = { type = "transducer" }

[couplings]
"arrivals.output" = ["cpu.input", "stats.arrived"]  # both
cpu.output = "stats.solved"

[results]
load = "100 * cpu.utilization"
"#;

struct EditedFile {
    client: Client,
    path: PathBuf,
    directory: TempDir,
}

impl EditedFile {
    fn open(contents: Option<&[u8]>) -> EditedFile {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("model.toml");
        contents.inspect(|contents| fs::write(&path, contents).unwrap());
        EditedFile { client: open_client(&path), path, directory }
    }

    fn from_text(text: &str) -> EditedFile {
        EditedFile::open(Some(text.as_bytes()))
    }

    fn send_edit(&mut self, edit: Value) -> Result<Value, String> {
        let revision = self.client.get_frame()["editor"]["revision"].take();
        self.client.send_command(json!({ "type": "edit", "edit": edit, "revision": revision }))
    }

    /// Applies `edit`, and returns the text of the file.
    #[track_caller]
    fn apply_edit(&mut self, edit: Value) -> String {
        self.send_edit(edit).unwrap_or_else(|message| panic!("{message}"));
        self.read_text()
    }

    fn read_text(&self) -> String {
        fs::read_to_string(&self.path).unwrap()
    }

    fn get_forms(&mut self, selected: Option<&str>, wire: Value) -> Value {
        let request = json!({ "request": "frame", "filter": "", "chartWidth": 400, "isEditing": true, "selected": selected, "wire": wire });
        self.client.send_request(request).unwrap()["editor"]["forms"].take()
    }
}

fn open_client(path: &std::path::Path) -> Client {
    let (editor, factory) = Editor::open(path, create_catalog(), Ok).unwrap();
    let model =
        Model { name: "model".into(), factory, overrides: Default::default(), settings: Settings::default() };
    let mut session = Session::new(model).unwrap();
    session.set_editor(editor);
    Client(session)
}

/// Returns the output `from` and the input `to`, each given as `path.port`.
fn create_ports(from: &str, to: &str) -> Value {
    let create_port = |name: &str, is_input: bool| {
        let (path, port) = name.rsplit_once('.').unwrap_or(("", name));
        json!({ "path": path, "port": port, "isInput": is_input != path.is_empty() })
    };
    json!([create_port(from, false), create_port(to, true)])
}

fn update_edit(path: &str, name: Option<&str>, fields: Value) -> Value {
    json!({ "kind": "update", "path": path, "name": name, "fields": fields })
}

#[test]
fn a_model_is_built_in_a_new_file_and_undone_to_nothing() {
    let mut file = EditedFile::open(None);
    let add = |name, type_name, fields| json!({ "kind": "add", "parent": "", "name": name, "typeName": type_name, "fields": fields });
    let edits = [
        add("jobs", "job_generator", json!([["interval", "2 * 5"], ["limit", ""]])),
        add("cpu", "server", json!([["service", "5"]])),
        json!({ "kind": "connect", "ports": create_ports("jobs.output", "cpu.input") }),
        json!({ "kind": "configure", "path": "", "fields": [["until", "100"], ["outputs", "done, "]], "parameters": [] }),
        json!({ "kind": "connect", "ports": create_ports("cpu.output", "done") }),
    ];
    let expected = r#"until = 100
outputs = ["done"]

[components]
jobs = { type = "job_generator", interval = "2 * 5" }
cpu = { type = "server", service = 5 }

[couplings]
"jobs.output" = "cpu.input"
"cpu.output" = "done"
"#;
    assert_eq!(edits.map(|edit| file.apply_edit(edit))[4], expected);
    assert_eq!(file.client.go_to("inf").get_result("cpu.utilization"), "0.45");
    (0..5).for_each(|_| drop(file.send_edit(json!({ "kind": "undo" })).unwrap()));
    assert_eq!(fs::read_dir(&file.directory).unwrap().count(), 0);
    assert_eq!([(); 5].map(|()| file.apply_edit(json!({ "kind": "redo" })))[4], expected);
}

#[test]
fn each_edit_changes_only_its_own_text() {
    let set_delay = json!({ "kind": "setCoupling", "parent": "", "index": 2, "fields": ["cpu.output", "stats.solved", "1.5"] });
    let edits: [(Value, &[(&str, &str)]); 7] = [
        (
            update_edit("arrivals", None, json!([["interval", "exponential(9)"], ["limit", "4"]])),
            &[("interval = 10", r#"interval = "exponential(9)", limit = 4"#)],
        ),
        (update_edit("cpu", Some("desk"), json!([])), &[("cpu", "desk")]),
        (
            update_edit("stats", None, json!([["count", "2"]])),
            &[("stats.", "stats[i]."), (r#""transducer""#, r#""transducer", count = 2"#)],
        ),
        (
            json!({ "kind": "connect", "ports": create_ports("cpu.output", "arrivals.stop") }),
            &[(r#""stats.solved""#, r#"["stats.solved", "arrivals.stop"]"#)],
        ),
        (
            json!({ "kind": "disconnect", "ports": create_ports("arrivals.output", "cpu.input") }),
            &[(r#"["cpu.input", "stats.arrived"]"#, r#""stats.arrived""#)],
        ),
        (set_delay, &[(r#""stats.solved""#, r#"{ to = "stats.solved", delay = 1.5 }"#)]),
        (
            json!({ "kind": "delete", "paths": ["stats"] }),
            &[
                ("stats = { type = \"transducer\" }\n", ""),
                (r#"["cpu.input", "stats.arrived"]"#, r#""cpu.input""#),
                ("cpu.output = \"stats.solved\"\n", ""),
            ],
        ),
    ];
    for (edit, replacements) in edits {
        let expected = replacements.iter().fold(QUEUE.to_owned(), |text, (old, new)| text.replace(old, new));
        assert_eq!(EditedFile::from_text(QUEUE).apply_edit(edit.clone()), expected, "{edit}");
    }
}

#[test]
fn a_table_with_lines_of_its_own_keeps_them() {
    let text = "[components.tag] # first\ntype = 'assign'\n\n[components.tag.set]\n# In kilograms.\nsize = 1 # small\ncost = 2\n";
    let mut file = EditedFile::from_text(text);
    assert_eq!(
        file.get_forms(Some("tag"), json!(null))["component"]["fields"][0]["text"],
        "{ size = 1, cost = 2 }"
    );
    let edit = update_edit("tag", Some("label"), json!([["set", "{ size = 3, age = 't' }"]]));
    assert_eq!(
        file.apply_edit(edit),
        text.replace("tag", "label").replace("= 1", "= 3").replace("cost = 2", "age = 't'")
    );
}

#[test]
fn a_list_with_one_target_on_each_line_keeps_that_layout() {
    let targets = "[\n  \"cpu.input\",  # work\n  \"stats.arrived\",  # count\n]";
    let text = QUEUE.replace(r#"["cpu.input", "stats.arrived"]"#, targets);
    let mut file = EditedFile::from_text(&text);
    let added = text.replace("# count\n", "# count\n  \"arrivals.stop\",\n");
    assert_eq!(
        file.apply_edit(
            json!({ "kind": "connect", "ports": create_ports("arrivals.output", "arrivals.stop") })
        ),
        added
    );
    let disconnect =
        json!({ "kind": "disconnect", "ports": create_ports("arrivals.output", "stats.arrived") });
    assert_eq!(file.apply_edit(disconnect), added.replace("  \"stats.arrived\",  # count\n", ""));
}

#[test]
fn a_group_has_the_same_behavior_under_new_paths() {
    let mut file = EditedFile::from_text(QUEUE);
    let load = file.client.go_to("inf").get_result("load");
    let expected = r#"#:schema ./imminent.schema.json
# One server.
until = 100

[components]
arrivals = { type = "job_generator", interval = 10 }   # every ten minutes
stats = { type = "transducer" }
office = { type = "office" }

[couplings]
"arrivals.output" = ["stats.arrived", "office.input"]  # both
"office.output" = "stats.solved"

[results]
load = "100 * office.cpu.utilization"

[models.office]
inputs = ["input"]
outputs = ["output"]

[models.office.components]
# The bottleneck.
cpu = { type = "server", service = 5 }

[models.office.couplings]
input = "cpu.input"
"cpu.output" = "output"
"#;
    assert_eq!(file.apply_edit(json!({ "kind": "group", "paths": ["cpu"], "name": "office" })), expected);
    assert_eq!(file.client.go_to("inf").get_result("load"), load);
}

#[test]
fn a_plot_with_a_header_of_its_own_can_be_grouped() {
    let mut file = EditedFile::from_text(
        "couplings.clock.output = 'chart.input'\n[components.clock]\ntype = 'pulse_generator'\nperiod = 2\n[components.chart]\ntype = 'plot'\n",
    );
    let text = file.apply_edit(json!({ "kind": "group", "paths": ["chart"], "name": "panel" }));
    assert!(
        text.contains("[models.panel.components.chart]") && !text.contains("[models.panel.components]"),
        "{text}"
    );
    assert_eq!(file.client.go_to("5").export_points("0", json!({})), ["2,1", "4,1"]);
}

#[test]
fn a_group_inside_a_model_receives_its_parameters() {
    let mut file = EditedFile::from_text(
        "components.line = { type = 'stage', gap = 3 }
        [models.stage]
        parameters = { gap = 1, unused = 2 }
        components.clock = { type = 'pulse_generator', period = '2 * gap' }",
    );
    file.apply_edit(json!({ "kind": "group", "paths": ["line.clock"], "name": "timer" }));
    assert_eq!(file.client.step(1).list_messages("line.timer.clock"), ["6 #0 1"]);
}

#[test]
fn a_rejected_edit_names_its_cause_and_changes_nothing() {
    let mut file = EditedFile::from_text(FACTORY);
    file.client.step(5);
    let time = file.client.get_frame()["time"].take();
    for (edit, expected) in [
        (update_edit("orders", None, json!([["interval", "soon"]])), "soon"),
        (update_edit("orders", Some("stats"), json!([])), "`stats` already exists"),
        (update_edit("orders", Some("a.b"), json!([])), "cannot be a name"),
        (
            json!({ "kind": "add", "parent": "orders", "name": "x", "typeName": "sum", "fields": [] }),
            "`job_generator` block",
        ),
        (
            json!({ "kind": "connect", "ports": create_ports("orders.output", "shipping.machine.input") }),
            "within one model",
        ),
        (json!({ "kind": "connect", "ports": create_ports("orders.output", "orders.rate") }), "number"),
        (
            json!({ "kind": "connect", "ports": create_ports("orders.output", "stats.arrived") }),
            "stats.arrived",
        ),
        (json!({ "kind": "group", "paths": ["plant[0]"], "name": "site" }), "cannot pass through one port"),
        (
            json!({ "kind": "group", "paths": ["orders", "shipping.machine"], "name": "site" }),
            "in the same model",
        ),
        (json!({ "kind": "undo" }), "nothing to undo"),
    ] {
        let message = file.send_edit(edit).unwrap_err();
        assert!(message.contains(expected), "{message}");
    }
    assert_eq!((file.read_text(), file.client.get_frame()["time"].take()), (FACTORY.into(), time));
}

#[test]
fn a_change_by_another_program_is_never_overwritten() {
    let (mut file, set_service) =
        (EditedFile::from_text(QUEUE), update_edit("cpu", None, json!([["service", "6"]])));
    let changed = file.apply_edit(set_service.clone()).replace("service = 6", "service = 7");
    fs::write(&file.path, &changed).unwrap();
    assert!(file.send_edit(json!({ "kind": "undo" })).unwrap_err().contains("another program"));
    assert!(file.send_edit(json!({ "kind": "undo" })).unwrap_err().contains("nothing to undo"));
    let stale = json!({ "type": "edit", "edit": set_service, "revision": 0 });
    assert!(file.client.send_command(stale).unwrap_err().contains("another program"));
    assert_eq!(file.read_text(), changed);

    fs::write(&file.path, "unfinished = ").unwrap();
    for _ in 0..2 {
        assert!(file.send_edit(set_service.clone()).unwrap_err().contains("another program"));
    }
    assert!(file.read_text() == "unfinished = " && file.client.get_frame()["error"].is_string());
}

#[test]
fn the_editors_own_write_does_not_restart_the_run() {
    let mut file = EditedFile::from_text(QUEUE);
    file.apply_edit(update_edit("cpu", None, json!([["service", "6"]])));
    file.client.step(2).0.reload_file(false);
    assert_eq!(file.client.get_frame()["time"], "16");
    file.client.0.reload_file(true);
    let frame = file.client.get_frame();
    assert_eq!((&frame["time"], &frame["editor"]["canUndo"]), (&json!("0"), &json!(true)));
}

#[test]
fn the_encoding_and_the_line_endings_stay() {
    let encoders: [fn(String) -> Vec<u8>; 2] =
        [String::into_bytes, |text| text.encode_utf16().flat_map(u16::to_le_bytes).collect()];
    for encode in encoders {
        let encode = |text: &str| encode(format!("\u{feff}{}", text.replace('\n', "\r\n")));
        let mut file = EditedFile::open(Some(&encode(QUEUE)));
        file.send_edit(update_edit("cpu", Some("bureau_é"), json!([]))).unwrap();
        let expected = QUEUE.replace("\ncpu", "\n\"bureau_é\"").replace("cpu", "bureau_é");
        assert_eq!(fs::read(&file.path).unwrap(), encode(&expected));
    }
}

#[cfg(unix)]
#[test]
fn a_link_and_permissions_stay_and_other_files_are_not_written() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let mut file = EditedFile::from_text(QUEUE);
    let [outer, link] = ["outer.toml", "link.toml"].map(|name| file.directory.path().join(name));
    fs::write(&outer, "components.inner.type = './model.toml'").unwrap();
    file.client = open_client(&outer);
    assert!(
        file.send_edit(update_edit("inner.cpu", Some("desk"), json!([])))
            .unwrap_err()
            .contains("edit that file")
    );

    symlink(&file.path, &link).unwrap();
    file.client = open_client(&link);
    for (mode, is_writable) in [(0o640, true), (0o440, false)] {
        fs::set_permissions(&file.path, fs::Permissions::from_mode(mode)).unwrap();
        assert_eq!(
            file.send_edit(update_edit("cpu", None, json!([["service", mode.to_string()]]))).is_ok(),
            is_writable
        );
        assert_eq!(file.path.metadata().unwrap().permissions().mode() & 0o777, mode);
    }
    assert!(link.is_symlink() && file.read_text().contains("service = 416"));
}

#[test]
fn forms_come_from_the_catalog_and_the_file() {
    let mut file = EditedFile::from_text(FACTORY);
    let form = file.get_forms(Some("plant[1].paint.inspection"), json!(null))["component"].take();
    let describe_field = |key: &str| {
        let field = form["fields"].as_array().unwrap().iter().find(|field| field["key"] == key).unwrap();
        json!([field["text"], field["isRequired"]])
    };
    let expected = json!([["2", true], ["random", false], ["[0.9, 0.1]", false], ["", false]]);
    assert_eq!(json!(["ways", "rule", "weights", "count"].map(describe_field)), expected);
    assert_eq!(form["scope"], "cell");

    let forms = file.get_forms(None, create_ports("dispatch.output[1]", "plant[*].input"));
    assert_eq!(
        forms["couplings"],
        json!([{ "parent": "", "index": 2, "texts": ["dispatch.output[i]", "plant[i].input", ""] }])
    );
    assert_eq!(file.client.send_request(json!({ "request": "palette" })).unwrap()[0]["name"], "plant");
    assert_eq!(Client::from_toml(FACTORY).get_frame()["editor"], json!(null));
}

#[test]
fn plots_and_breakpoints_follow_renaming_grouping_and_undo() {
    let mut file = EditedFile::from_text(QUEUE);
    file.client.run_command(target_command("plot", "cpu", Some("waiting"), false));
    file.client.run_command(target_command("breakpoint", "cpu", None, false));
    for (edit, expected) in [
        (update_edit("cpu", Some("desk"), json!([])), "desk"),
        (json!({ "kind": "group", "paths": ["desk"], "name": "shop" }), "shop.desk"),
        (json!({ "kind": "undo" }), "desk"),
        (json!({ "kind": "undo" }), "cpu"),
        (json!({ "kind": "redo" }), "desk"),
    ] {
        file.apply_edit(edit);
        let frame = file.client.get_frame();
        assert_eq!([&frame["plotted"][0]["path"], &frame["breakpoints"][0]["path"]], [expected; 2]);
    }
}

#[test]
fn uncoupled_ports_are_drawn_on_request_and_while_editing() {
    let mut file = EditedFile::from_text(QUEUE);
    let find_labels = |file: &mut EditedFile| {
        let svg = file.client.get_frame()["diagram"]["svg"].to_string();
        ["reneged", "waiting"].map(|label| svg.contains(&format!(">{label}</text>")))
    };
    assert_eq!(find_labels(&mut file), [false, true]);
    for expected in [true, false] {
        file.client.run_command(json!({ "type": "togglePorts", "key": "cpu" }));
        assert_eq!(find_labels(&mut file), [expected, true]);
    }
    file.get_forms(None, Value::Null);
    assert_eq!(find_labels(&mut file), [true, true]);
    file.client.run_command(json!({ "type": "hidePorts" }));
    assert_eq!(find_labels(&mut file), [false, true]);
}
