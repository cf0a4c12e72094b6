//! Tests of the session and the HTTP server. The browser tests are in `tests/browser`.

mod dynamic_structure;
mod editing;
mod history;
mod http;
mod inspection;
mod plots;
mod probes;
mod real_time;
mod run_control;

use std::sync::Arc;

use imminent_blocks::StandardCatalog;
use imminent_config::catalog::Catalog;
use imminent_config::factory::Recipe;
use imminent_config::model_file::ModelFile;
use imminent_core::Settings;
use imminent_viewer::server::{Model, Session};
use serde_json::{Value, json};

const QUEUE: &str = r#"
    [components]
    arrivals = { type = "job_generator", interval = "exponential(1)" }
    cpu = { type = "server", service = "exponential(0.8)" }
    stats = { type = "transducer" }
    clock = { type = "pulse_generator", period = 2 }
    total = { type = "sum" }
    [couplings]
    "arrivals.output" = ["cpu.input", "stats.arrived"]
    "cpu.output" = "stats.solved"
    "clock.output" = "total.input"
"#;

const ADDER: &str = r#"
    inputs = ["input"]
    components.total = { type = "sum" }
    couplings = { input = "total.input" }
"#;

const FACTORY: &str = include_str!("../../models/factory.toml");
const INJECTION: &str = include_str!("../../models/injection.toml");
const INNER_DELAYS: &str = include_str!("../../models/inner-delays.toml");

fn parse_model(text: &str) -> Arc<ModelFile> {
    Arc::new(ModelFile::parse("model.toml", text, &create_catalog()).unwrap())
}

fn create_catalog() -> Catalog {
    imminent_viewer::chart::Plot::register(Catalog::standard()).with_block(imminent_cells::block_type())
}

/// Sends a session the requests that the page would.
struct Client(Session);

impl Client {
    fn from_toml(text: &str) -> Client {
        Client::from_factory(parse_model(text))
    }

    fn from_factory(recipe: Arc<dyn Recipe + Send>) -> Client {
        let (overrides, settings) = (Default::default(), Settings::default());
        Client(Session::new(Model { name: "model".into(), factory: recipe, overrides, settings }).unwrap())
    }

    fn send_request(&mut self, request: Value) -> Result<Value, String> {
        Ok(serde_json::from_str(&self.0.handle_request(&request.to_string())?).unwrap())
    }

    fn send_command(&mut self, command: Value) -> Result<Value, String> {
        self.send_request(json!({ "request": "command", "command": command }))
    }

    fn run_time_slice(&mut self) {
        std::thread::sleep(self.0.time_until_work());
        self.0.run_time_slice();
    }

    /// Sends `command`, and runs the session until it is idle.
    #[track_caller]
    fn run_command(&mut self, command: Value) -> &mut Client {
        self.send_command(command).unwrap();
        while self.0.is_busy() {
            self.run_time_slice();
        }
        self
    }

    fn step(&mut self, count: u64) -> &mut Client {
        self.run_command(json!({ "type": "step", "count": count }))
    }

    fn step_back(&mut self) -> &mut Client {
        self.run_command(json!({ "type": "stepBack" }))
    }

    fn go_to(&mut self, time: &str) -> &mut Client {
        self.run_command(json!({ "type": "goTo", "time": time }))
    }

    fn get_filtered_frame(&mut self, filter: &str) -> Value {
        self.send_request(json!({ "request": "frame", "filter": filter, "chartWidth": 400 })).unwrap()
    }

    fn get_frame(&mut self) -> Value {
        self.get_filtered_frame("")
    }

    fn inspect(&mut self, path: &str) -> Value {
        self.send_request(json!({ "request": "inspect", "path": path })).unwrap()
    }

    fn get_result(&self, key: &str) -> String {
        self.0.simulation().results().unwrap().get(key).unwrap().to_string()
    }

    /// Returns the rows of the CSV export of the chart with this `key`, without the header and the series.
    fn export_points(&mut self, key: &str, view: Value) -> Vec<String> {
        let csv = self
            .send_request(json!({ "request": "export", "key": key, "view": view, "format": "csv" }))
            .unwrap();
        csv.as_str().unwrap().lines().skip(1).map(|line| line.split_once(',').unwrap().1.into()).collect()
    }

    /// Returns the time, step and value of the logged messages from `port`, oldest first.
    fn list_messages(&mut self, port: &str) -> Vec<String> {
        let frame = self.get_filtered_frame(&format!("message {port}"));
        let row = |row: &Value| format!("{} #{} {}", row["time"], row["step"], row["text"]).replace('"', "");
        frame["events"]["rows"].as_array().unwrap().iter().rev().map(row).collect()
    }
}

fn inject_command(elapsed: &str, value: &str) -> Value {
    json!({ "type": "inject", "elapsed": elapsed, "input": { "port": "input", "value": value } })
}

fn target_command(command_type: &str, path: &str, port: Option<&str>, is_input: bool) -> Value {
    json!({ "type": command_type, "target": { "path": path, "port": port, "isInput": is_input } })
}
