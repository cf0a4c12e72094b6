//! Builds variants of the FMU in `plant.c`, and runs model files that use them.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use imminent_blocks::StandardCatalog;
use imminent_config::catalog::Catalog;
use imminent_config::factory::{Overrides, Recipe};
use imminent_config::model_file::{ModelFile, render_diagnostics};
use imminent_core::observe::Step;
use imminent_core::prelude::*;
use imminent_fmi::Fmu;
use rawzip::path::EntryPath;
use tempfile::TempDir;

/// Each line has the name, the type in FMI 3.0, the causality and the start value of the next value reference.
const VARIABLES: &str = "x Float64 output 0
    height Float64 output 1
    ball.speed Float64 local 0
    der(x) Float64 local
    der(height) Float64 local
    der(ball.speed) Float64 local
    bounces Int32 output
    ticks Int32 output
    product Float64 output
    initial_u Float64 local
    resource Float64 local
    label_length Int32 local
    u Float64 input 0
    gear Int32 input 1
    is_on Boolean input true
    rate Float64 parameter 1
    ball.gravity Float64 parameter 0
    period Float64 parameter 1e9
    fail_time Float64 parameter 1e9
    fail_status Int32 parameter 0
    stop_time Float64 parameter 1e9
    fixed_step Float64 parameter 0
    max_instances Int32 parameter 1000000000
    label String parameter none";

const FMI3_ARRAYS: &str = r#"<UInt64 name="size" valueReference="24" causality="structuralParameter" start="2"/>
    <Float32 name="vector" valueReference="25" causality="input" start="0 0"><Dimension valueReference="24"/></Float32>
    <Float32 name="doubled" valueReference="26" causality="output"><Dimension valueReference="24"/></Float32>"#;

static LIBRARY: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let (directory, source) =
        (TempDir::new().unwrap(), concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fmi/plant.c"));
    let path = directory.path().join("plant.so");
    assert!(
        Command::new("cc")
            .args(["-shared", "-fPIC", source, "-lm", "-o"])
            .arg(&path)
            .status()
            .unwrap()
            .success()
    );
    fs::read(path).unwrap()
});

/// Calls `test` with each version of FMI and each interface.
pub fn for_each_variant(test: impl Fn(&Plant, &str)) {
    for plant in [2, 3].map(Plant::new) {
        test(&plant, "co_simulation");
        test(&plant, "model_exchange");
    }
}

pub fn format_description(version: u32) -> String {
    let format_variable = |(reference, line): (usize, &str)| {
        let fields = Vec::from_iter(line.split_whitespace());
        let mut values = fields.get(3).map(|start| format!(r#"start="{start}""#)).unwrap_or_default();
        if fields[0].starts_with("der(") {
            values = format!(r#"derivative="{}""#, reference - 3 + usize::from(version == 2));
        }
        let common =
            format!(r#"name="{}" valueReference="{reference}" causality="{}""#, fields[0], fields[2]);
        let fmi2_type = fields[1].replace("Float64", "Real").replace("Int32", "Integer");
        match version {
            2 => format!("<ScalarVariable {common}><{fmi2_type} {values}/></ScalarVariable>\n"),
            _ => format!("<{} {common} {values}/>\n", fields[1]),
        }
    };
    let variables = String::from_iter(VARIABLES.lines().enumerate().map(format_variable));
    let (token, state, arrays, structure) = if version == 2 {
        let rows = r#"<Derivatives><Unknown index="4" dependencies="1 13"/><Unknown index="5" dependencies="3"/>
            <Unknown index="6" dependencies=""/></Derivatives>"#;
        (r#"numberOfEventIndicators="1" guid"#, "state", "", rows.into())
    } else {
        let format_row = |reference| format!(r#"<ContinuousStateDerivative valueReference="{reference}"/>"#);
        ("instantiationToken", "State", FMI3_ARRAYS, String::from_iter((3..6).map(format_row)))
    };
    let common =
        format!(r#"modelIdentifier="plant" canGetAndSetFMU{state}="true" canSerializeFMU{state}="true""#);
    format!(
        r#"<fmiModelDescription fmiVersion="{version}.0" modelName="plant" {token}="plant-token">
        <ModelExchange {common}/><CoSimulation {common} canHandleVariableCommunicationStepSize="true"/>
        <DefaultExperiment stepSize="0.5"/>
        <ModelVariables>{variables}{arrays}</ModelVariables><ModelStructure>{structure}</ModelStructure>
        </fmiModelDescription>"#
    )
}

pub fn get_library_path() -> String {
    format!("binaries/{}-linux/plant.so", std::env::consts::ARCH)
}

pub fn create_archive(entries: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = rawzip::ZipArchiveWriter::new(Vec::new());
    for (name, bytes) in entries {
        let (mut entry, configuration) =
            archive.new_file(EntryPath::verbatim(name.as_bytes())).start().unwrap();
        let mut writer = configuration.wrap(&mut entry);
        writer.write_all(bytes).unwrap();
        let (_, descriptor) = writer.finish().unwrap();
        entry.finish(descriptor).unwrap();
    }
    archive.finish().unwrap()
}

/// A directory with the file `plant.fmu`.
pub struct Plant {
    directory: TempDir,
}

/// The time and the value of each message on one port.
pub type Rows = Vec<(f64, f64)>;

impl Plant {
    pub fn new(version: u32) -> Plant {
        Plant::with_description(&format_description(version))
    }

    pub fn with_description(xml: &str) -> Plant {
        let library = get_library_path();
        let library = if xml.contains("guid") { library.replace("x86_64-linux", "linux64") } else { library };
        let entries =
            [("modelDescription.xml", xml.as_bytes()), (&library, &LIBRARY), ("resources/number.txt", b"42")];
        Plant::from_bytes(&create_archive(&entries))
    }

    pub fn from_bytes(bytes: &[u8]) -> Plant {
        let plant = Plant { directory: TempDir::new().unwrap() };
        fs::write(plant.get_path(), bytes).unwrap();
        plant
    }

    pub fn get_directory(&self) -> &Path {
        self.directory.path()
    }

    pub fn get_path(&self) -> PathBuf {
        self.get_directory().join("plant.fmu")
    }

    /// Starts the model file `text`, or returns its rendered diagnostics.
    pub fn start_model(&self, text: &str, settings: Settings) -> Result<Simulation, String> {
        let catalog = Catalog::standard().with_block(Fmu::block_type());
        let file = ModelFile::parse(self.get_directory().join("model.toml"), text, &catalog);
        let scenario = file.and_then(|file| file.build(&Overrides::new()));
        scenario
            .map_err(|error| render_diagnostics(&error, false))?
            .start(settings)
            .map_err(|error| error.to_string())
    }

    /// Runs the model of [`format_model`] to `until`, and returns the messages from the port `output`.
    pub fn run(
        &self,
        interface: &str,
        arguments: &str,
        inputs: &str,
        output: &str,
        until: f64,
    ) -> Result<Rows, String> {
        let text = format_model(interface, arguments, inputs, output);
        record_outputs(&mut self.start_model(&text, Settings::default())?, until)
    }
}

/// Returns a model whose component `plant` has `arguments`. `inputs` is empty, or a port and its `schedule`.
pub fn format_model(interface: &str, arguments: &str, inputs: &str, output: &str) -> String {
    let (port, events) = inputs.split_once(' ').unwrap_or(("u", "[]"));
    format!(
        "outputs = ['y']
        components.source = {{ type = 'schedule', events = {events} }}
        couplings = {{ 'source.output' = 'plant.{port}', 'plant.{output}' = 'y' }}
        [components.plant]
        type = 'fmu'
        file = 'plant.fmu'
        interface = '{interface}'
        {arguments}"
    )
}

pub fn record_outputs(simulation: &mut Simulation, until: f64) -> Result<Rows, String> {
    let mut rows = Rows::new();
    let mut record = |step: &Step<'_>| {
        rows.extend(
            step.outputs().map(|it| (step.time().as_f64(), *it.message.downcast_ref::<f64>().unwrap())),
        );
    };
    simulation.run_until_with(Time::new(until), &mut record).map_err(|error| error.to_string())?;
    Ok(rows)
}

#[track_caller]
pub fn assert_rows(actual: Result<Rows, String>, expected: &[(f64, f64)], tolerance: f64) {
    let actual = actual.unwrap();
    let is_near = |(a, b): (&(f64, f64), &(f64, f64))| (a.0 - b.0).abs().max((a.1 - b.1).abs()) <= tolerance;
    assert!(
        actual.len() == expected.len() && actual.iter().zip(expected).all(is_near),
        "{actual:?}, not {expected:?}"
    );
}

#[track_caller]
pub fn assert_error<T>(result: Result<T, String>, fragments: &[&str]) {
    let Err(message) = result else { panic!("expected an error with {fragments:?}") };
    assert!(
        fragments.iter().all(|fragment| message.contains(fragment)),
        "expected {fragments:?} in: {message}"
    );
}
