use imminent::prelude::*;
use imminent_analysis::trace::{Format, OutputWriter, escape_formula};
use imminent_config::input::Events;
use proptest::prelude::*;

use crate::trace::models::{create_chain, trace_text};

/// A time that no `f64` represents exactly.
const LARGE_TIME: &str = "17000000000.000000001";

fn trace_one_input(format: Format) -> String {
    trace_text(create_chain("e", 1, &[("1", 3.0)]), format, &[])
}

#[test]
fn text_trace_matches_expected_text() {
    let expected = "\
0 #0            e[0] initial: passive, Echo(None)
1 #0            e[0].request <- 3
1 #0            e[0] external: active until 1.5, Echo(Some(3.0))
1.5 #0          e[0].reply -> 3
1.5 #0          result -> 3
1.5 #0          e[0] internal: passive, Echo(None)
";
    assert_eq!(trace_one_input(Format::Text), expected);
}

#[test]
fn csv_trace_matches_expected_text() {
    let expected = r#"time,step,component,event,port,value,phase,next,state
0.0,0,e[0],initial,,,passive,inf,"""Echo(None)"""
1.0,0,e[0],input,request,3.0,,,
1.0,0,e[0],external,,,active,1.5,"""Echo(Some(3.0))"""
1.5,0,e[0],output,reply,3.0,,,
1.5,0,,output,result,3.0,,,
1.5,0,e[0],internal,,,passive,inf,"""Echo(None)"""
"#;
    assert_eq!(trace_one_input(Format::Csv), expected);
}

#[test]
fn cadmium_trace_matches_expected_text() {
    let expected = "sep=;\ntime;model_id;model_name;port_name;data\n0;1;e[0];;Echo(None)\n\
        1;1;e[0];;Echo(Some(3.0))\n1.5;1;e[0];reply;3\n1.5;1;e[0];;Echo(None)\n1.5;1;e[0];;Echo(None)\n";
    assert_eq!(trace_one_input(Format::Cadmium), expected);
}

#[test]
fn json_lines_are_valid_and_have_exact_times() {
    let text = trace_text(create_chain("e", 1, &[(LARGE_TIME, f64::NEG_INFINITY)]), Format::JsonLines, &[]);
    let rows: Vec<serde_json::Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!((&rows[0]["next"], &rows[1]["message"]), (&serde_json::Value::Null, &"-inf".into()));
    assert!(text.lines().nth(1).unwrap().starts_with(&format!(r#"{{"time":{LARGE_TIME},"#)), "{text}");
}

#[test]
fn vcd_has_scopes_values_and_counts() {
    use vcd::Command::{ChangeReal, ChangeVector, Timestamp};
    let text = trace_text(create_chain("e", 2, &[("1", 3.5), ("2", 3.5)]), Format::Vcd, &["e[1].reply"]);
    let mut parser = vcd::Parser::new(text.as_bytes());
    let header = parser.parse_header().unwrap();
    let [reply, count] =
        ["reply", "reply@count"].map(|name| header.find_var(&["model", "e(1)", name]).unwrap().code);
    let (one, zero) = (vcd::Value::V1, vcd::Value::V0);
    let expected = [
        Timestamp(2_000_000_000),
        ChangeReal(reply, 3.5),
        ChangeVector(count, [one].into()),
        Timestamp(3_000_000_000),
        ChangeReal(reply, 3.5),
        ChangeVector(count, [one, zero].into()),
    ];
    assert_eq!(Vec::from_iter(parser.map(Result::unwrap)), expected);
}

#[cfg(feature = "parquet")]
#[test]
fn parquet_keeps_ticks_and_large_integers_exact() {
    use parquet::record::RowAccessor;
    let rows = read_parquet_rows(create_chain("e", 1, &[(LARGE_TIME, u64::MAX)]), &[]);
    assert_eq!(rows.len(), 6);
    assert_eq!(rows[1].get_ulong(1).unwrap(), 17_000_000_000_000_000_001);
    assert_eq!(
        [3, 4, 5, 7].map(|column| &**rows[1].get_string(column).unwrap()),
        ["e[0]", "input", "request", "18446744073709551615"]
    );
    assert_eq!(rows[0].get_string(8).unwrap(), "passive");
}

#[cfg(feature = "parquet")]
#[test]
fn parquet_spans_row_groups() {
    use parquet::record::RowAccessor;
    let rows = read_parquet_rows(create_chain("e", 70_000, &[("0", 2.5)]), &["e[*].*"]);
    assert_eq!(rows.len(), 140_000);
    let last = &rows[139_999];
    assert_eq!((last.get_double(0).unwrap(), last.get_double(6).unwrap()), (35_000.0, 2.5));
    assert_eq!(last.get_string(3).unwrap(), "e[69999]");
}

#[cfg(feature = "parquet")]
fn read_parquet_rows(simulation: Simulation, patterns: &[&str]) -> Vec<parquet::record::Row> {
    let file = super::models::trace_bytes(simulation, Format::Parquet, patterns);
    let reader = parquet::file::reader::SerializedFileReader::new(bytes::Bytes::from(file)).unwrap();
    parquet::record::reader::RowIter::from_file_into(Box::new(reader)).map(Result::unwrap).collect()
}

#[test]
fn csv_quotes_text_that_a_spreadsheet_would_convert() {
    for name in ["=1+1", "+x", "-x", "@x", "007", "1e5", "a;=1", "a,b", "a\nb", "\t=1", "(1)"] {
        let text = trace_text(create_chain(name, 1, &[("1", name.to_owned())]), Format::Csv, &["*.reply"]);
        let row = csv::Reader::from_reader(text.as_bytes()).records().next().unwrap().unwrap();
        let unquote = |cell| serde_json::from_str::<String>(cell).unwrap();
        assert_eq!((unquote(&row[2]), unquote(&row[8])), (format!("{name}[0]"), name.into()));
    }
}

#[test]
fn cadmium_log_has_no_spreadsheet_formula() {
    let get_row = |name: &str, text: &str| {
        let log = trace_text(create_chain(name, 1, &[("1", text.to_owned())]), Format::Cadmium, &["*.reply"]);
        log.lines().nth(2).unwrap().to_owned()
    };
    for trigger in ["=", "+", "-", "@", " ="] {
        let formula = format!("{trigger}SUM(A1)");
        assert_eq!(get_row(&formula, &formula), format!("1.5;1;'{formula}[0];reply;'\"{formula}\""));
        assert_eq!(get_row("e", &format!("a;{formula}")), format!("1.5;1;e[0];reply;\"a;'{formula}\""));
    }
    assert_eq!(get_row("a;=1", "<1,-2;-3;a=b>"), "1.5;1;a,'=1[0];reply;\"<1,-2;-3;a=b>\"");
    let log = trace_text(create_chain("e", 1, &[("1", -2.5)]), Format::Cadmium, &["*.reply"]);
    assert!(log.ends_with(";reply;-2.5\n"), "{log}");
}

#[test]
fn escape_formula_prefixes_only_formulas() {
    let cells = ["=1", "-x", "\tx", "-1.5", "a=1", ""].map(|cell| escape_formula(cell.into()));
    assert_eq!(cells, ["'=1", "'-x", "'\tx", "-1.5", "a=1", ""]);
}

#[test]
fn message_without_json_form_is_written_as_debug_text() {
    let map = std::collections::BTreeMap::from([((1, 2), 3)]);
    let text = trace_text(create_chain("e", 1, &[("0", map)]), Format::Text, &["result"]);
    assert!(text.ends_with("\"{(1, 2): 3}\"\n"));
}

fn assert_round_trip<T: Message + PartialEq>(ticks: u64, message: T) {
    let time = Time::from_ticks(ticks);
    let (mut simulation, mut file) =
        (create_chain("e", 1, &[(&time.to_string(), message.clone())]), Vec::new());
    let mut outputs = OutputWriter::new(&mut file);
    simulation.run_with(&mut outputs).unwrap();
    outputs.finish().unwrap();
    let events = Events::parse(&file, &simulation.interface().outputs, None).unwrap();
    let read = Vec::from_iter(events.iter().map(|(time, _, message)| (time, message.downcast_ref::<T>())));
    assert_eq!(read, [(time + Time::new(0.5), Some(&message))]);
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, ..Default::default() })]

    #[test]
    fn outputs_round_trip_as_inputs(ticks in 0..u64::MAX / 2, number: f64, integer: i64, text in "(?s).*") {
        prop_assume!(!number.is_nan());
        assert_round_trip(ticks, number);
        assert_round_trip(ticks, integer);
        assert_round_trip(ticks, (text.clone(), integer));
        assert_round_trip(ticks, text);
    }
}
