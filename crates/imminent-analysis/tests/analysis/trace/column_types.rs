//! Each column of a CSV or JSON Lines file has one type, which its first 100 rows show.

use std::collections::BTreeMap;

use imminent::prelude::*;
use imminent_analysis::trace::{Format, OutputWriter};
use imminent_config::input::Events;
use serde_json::{Map, Value};

use crate::trace::models::{Echo, create_chain, trace_text};

type Row = Map<String, Value>;

fn parse_rows(format: Format, text: &str) -> Vec<Row> {
    if format == Format::JsonLines {
        return text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    }
    let mut reader = csv::Reader::from_reader(text.as_bytes());
    let header = reader.headers().unwrap().clone();
    let parse_cell = |cell: &str| match cell {
        "" | "inf" => Value::Null,
        _ => cell.parse().map_or_else(|_| cell.into(), Value::Number),
    };
    let parse_row =
        |row: csv::StringRecord| header.iter().map(String::from).zip(row.iter().map(parse_cell)).collect();
    reader.records().map(Result::unwrap).map(parse_row).collect()
}

/// Returns the type of each column that is not null in all of `rows`. It panics if a column has two.
fn infer_types(rows: &[Row]) -> BTreeMap<&str, &str> {
    let mut types = BTreeMap::new();
    for (key, value) in rows.iter().flatten().filter(|(_, value)| !value.is_null()) {
        let type_name = match value {
            Value::Number(number) if number.is_f64() => "float",
            Value::Number(_) => "integer",
            Value::String(_) => "string",
            other => panic!("`{key}` is {other}"),
        };
        assert_eq!(*types.entry(key.as_str()).or_insert(type_name), type_name, "{key}");
    }
    types
}

/// Traces a chain of `component_count` components, checks the types, and returns the number of schema rows.
fn count_schema_rows<T: Message>(component_count: usize, messages: [T; 2], patterns: &[&str]) -> usize {
    let inputs = Vec::from_iter(["0", "1000"].into_iter().zip(messages));
    let [in_csv, in_json] = [Format::Csv, Format::JsonLines].map(|format| {
        let text = trace_text(create_chain("e", component_count, &inputs), format, patterns);
        let rows = parse_rows(format, &text);
        let inferred = infer_types(&rows[..rows.len().min(100)]);
        for (key, type_name) in infer_types(&rows) {
            // An empty CSV column is read as strings.
            let fallback = (format == Format::Csv).then_some("string");
            assert_eq!(inferred.get(key).copied().or(fallback), Some(type_name), "{key} in {format:?}");
        }
        rows.iter().filter(|row| row["event"] == "schema").count()
    });
    assert_eq!(in_csv, in_json);
    in_csv
}

#[test]
fn schema_row_precedes_late_columns() {
    for component_count in [99, 100, 120] {
        assert_eq!(count_schema_rows(component_count, [1.0, 0.5], &[]), 1);
    }
    assert_eq!(count_schema_rows(120, [None, Some(0.5)], &["*.reply"]), 1);
    assert_eq!(count_schema_rows(120, [f64::INFINITY, 0.5], &["*.reply"]), 1);
    assert_eq!(count_schema_rows(120, [Value::from(1), Value::from("text")], &["*.reply"]), 1);
}

#[test]
fn schema_row_is_absent_if_first_rows_fill_all_columns() {
    assert_eq!(count_schema_rows(98, [1.0, 0.5], &[]), 0);
    assert_eq!(count_schema_rows(120, [1.0, f64::INFINITY], &["*.reply"]), 0);
    assert_eq!(count_schema_rows(120, [1, u64::MAX], &["*.reply"]), 0);
    assert_eq!(count_schema_rows(120, [1_f32, 0.5], &["*.reply"]), 0);
    assert_eq!(count_schema_rows(120, ["a", "b"].map(String::from), &["*.reply"]), 0);
}

#[test]
fn json_lines_message_parses_as_json() {
    let message = ("a \"quoted\" \\ line\n".to_string(), 7);
    let text = trace_text(create_chain("e", 1, &[("1", message.clone())]), Format::JsonLines, &["result"]);
    let rows = parse_rows(Format::JsonLines, &text);
    assert_eq!(serde_json::from_str::<(String, i32)>(rows[0]["message"].as_str().unwrap()).unwrap(), message);
}

#[test]
fn integer_output_is_a_float_only_beside_other_types() {
    #[derive(Ports)]
    #[output(count: u64, level: f64)]
    struct MixedOutputs;

    let write_outputs = |simulation: &mut Simulation| {
        let mut file = Vec::new();
        let mut writer = OutputWriter::new(&mut file);
        simulation.run_with(&mut writer).unwrap();
        writer.finish().unwrap();
        String::from_utf8(file).unwrap()
    };
    assert_eq!(write_outputs(&mut create_chain("e", 1, &[("0.5", 3)])), "time,port,value\n1.0,result,3\n");

    let mut model = Coupled::with_ports(MixedOutputs);
    let source = model.add("source", Echo(Some(u64::MAX)));
    model.connect(source.reply, model.ports().count);
    let mut simulation = Simulation::new(model).unwrap();
    let file = write_outputs(&mut simulation);
    assert_eq!(file, "time,port,value\n0.5,count,18446744073709551615.0\n");
    let events = Events::parse(file.as_bytes(), &simulation.interface().outputs, None).unwrap();
    assert_eq!(events.iter().next().unwrap().2.downcast_ref(), Some(&u64::MAX));
}
