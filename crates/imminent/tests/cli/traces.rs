//! `--trace`, `--inputs` and a schedule's `file`.

use std::fs;

use tempfile::TempDir;

use crate::support::*;

const ADDER: &str = r#"
inputs = ["x"]
outputs = ["total"]
components.adder = { type = "sum" }
couplings = { "x" = "adder.input", "adder.output" = "total" }
"#;

const TOTALS: &str = "time,port,value\n0.0,total,0.0\n1.5,total,2.0\n3.0,total,2.25\n";

fn create_adder_project() -> TempDir {
    let table = "Readings\r\n\r\nValue;Time;Port\r\n0,25;3;x\r\n2;1,5;x\r\n";
    create_directory(&[("m.toml", ADDER), ("in.csv", table), ("a.txt", "1.5 2\n"), ("b.txt", "3 0.25\n")])
}

#[test]
fn tables_and_event_files_provide_inputs() {
    for inputs in ["--inputs in.csv", "--inputs b.txt --inputs x=a.txt"] {
        assert_eq!(run_cli(create_adder_project(), &format!("run m.toml --outputs - {inputs}")).1, TOTALS);
    }
}

#[test]
fn a_schedule_reads_a_file_beside_the_model() {
    let model = ADDER.replace("\"x\" =", "\"plan.output\" =")
        + "components.plan = { type = \"schedule\", file = \"in.csv\" }";
    let directory = create_adder_project();
    fs::write(directory.path().join("m.toml"), model).unwrap();
    assert_eq!(run_model(&directory.path().join("m.toml"), &["--outputs", "-"]), TOTALS);

    fs::write(directory.path().join("in.csv"), "time,value\n1,one\n").unwrap();
    assert_exit(run_cli(&directory, "run m.toml"), 2, "in.csv, line 2: `value` takes numbers, not `one`");
}

#[test]
fn the_format_follows_the_extension_or_the_flag() {
    let directory = create_adder_project();
    for (flags, expected_prefix) in [
        ("t.txt", "0 #0 "),
        ("t.CSV", "time,step,"),
        ("t.jsonl", "{\"time\":0.0,"),
        #[cfg(feature = "parquet")]
        ("t.parquet", "PAR1"),
        ("t.vcd", "$timescale"),
        ("t.csv --trace-format cadmium", "sep=;"),
    ] {
        assert_eq!(run_cli(&directory, &format!("run m.toml --inputs in.csv --trace {flags}")).0, 0);
        let content = fs::read(directory.path().join(flags.split(' ').next().unwrap())).unwrap();
        assert!(content.starts_with(expected_prefix.as_bytes()), "{flags}");
    }
}

#[test]
fn a_trace_on_standard_output_is_not_mixed_with_the_summary() {
    let (_, stdout, _) =
        run_cli(create_adder_project(), "run m.toml --inputs in.csv --trace - --trace-only adder.input");
    assert_eq!(stdout, "1.5 #0          adder.input <- 2\n3 #0            adder.input <- 0.25\n");
}

#[test]
fn no_output_replaces_a_file_that_the_model_names() {
    let files = [
        ("m.toml", "components.part.type = 'part.toml'"),
        ("part.toml", "components.demand = { type = 'schedule', file = 'demand.csv' }"),
        ("demand.csv", "time,value\n1,2\n"),
    ];
    let directory = create_directory(&files);
    for (name, content) in &files[1..] {
        let result = run_cli(&directory, &format!("run m.toml --outputs {name}"));
        assert_exit(result, 2, "is named in the model file");
        assert_eq!(read_file(&directory, name), *content);
    }
}

#[test]
fn a_rejected_run_modifies_no_file() {
    for (flags, expected) in [
        ("--trace a.txt --inputs m.toml", "m.toml, line 2: a table needs a header"),
        ("--outputs a.txt --trace b.txt --trace-only ader", "`ader` matches no component or port"),
        ("--outputs a.txt --trace t.xlsx", "`.xlsx` is not a trace format"),
        ("--inputs a.txt --trace a.txt", "`a.txt` is an input file"),
        ("--outputs a.txt --trace ./a.txt", "two options write to `./a.txt`"),
        ("--outputs - --trace -", "two options write to `-`"),
    ] {
        let directory = create_adder_project();
        assert_exit(run_cli(&directory, &format!("run m.toml {flags}")), 2, expected);
        assert_eq!(read_file(&directory, "a.txt"), "1.5 2\n");
        assert_eq!(fs::read_dir(&directory).unwrap().count(), 4, "{flags}");
    }
}
