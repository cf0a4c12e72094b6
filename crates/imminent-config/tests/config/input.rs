//! Tests of input files in the formats that spreadsheets and other tools write.

use imminent::dynamic::Interface;
use imminent::prelude::*;
use imminent_config::input::{Events, read_series};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Size {
    Small,
    Large,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Package {
    id: u32,
    at: (f64, f64),
    fragile: bool,
    size: Size,
}

#[derive(Ports)]
#[input(level: f64, note: String, package: Package, count[2]: u8, open: bool, start: Anything)]
struct Depot;

fn parse_events(file: impl AsRef<[u8]>, port: Option<&str>) -> Result<Vec<String>, String> {
    let inputs = Interface::of(&Depot).inputs;
    let events = Events::parse(file.as_ref(), &inputs, port).map_err(|error| error.to_string())?;
    Ok(events
        .iter()
        .map(|(time, port, message)| format!("{time} {} {message:?}", inputs.label(port)))
        .collect())
}

#[test]
fn format_variants_parse_to_the_same_events() {
    let clean = "time,port,value\n0.5,level,1.25\n2,level,-3\n2,level,10\n2,note,\"a, b\"\n";
    let utf16 = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        clean.into(),
        format!("\u{feff}{clean}"),
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        clean.replace('\n', "\n\n,,\n  \n# remark\n"),
        clean.replace("time,port,value", " Time ,PORT,\"Value\""),
        clean.trim_end().into(),
        clean.replace('-', "\u{2212}"),
        format!("why,{}", clean.trim_end().replace('\n', "\n# 1,")),
        format!("2026 readings: time, by \"port\n,,\n\n{clean}"),
        "sep=;\ntime;port;value\n0,5;level;1,25\n2;level;-3\n2;level;10\n2;note;a, b\n".into(),
        "time;port;value\n0.5;level;1.25\n2;level;-3\n2;level;10\n2;note;a, b\n".into(),
        "time\tport\tvalue\n0,5\tlevel\t1,25\n2\tlevel\t-3\n2\tlevel\t1E+01\n2\tnote\ta, b\n".into(),
        "value,why,port,time,\n\"a, b\",\"two\nlines\",note,2\n10,,level,2\n-3,,level,2.0\n1.25,,level,5e-1\n".into(),
    ];
    for file in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        let expected = ["0.5 level 1.25", "2 level -3.0", "2 level 10.0", "2 note \"a, b\""];
        let text = String::from_utf8_lossy(&file);
        assert_eq!(parse_events(&file, None), Ok(expected.map(String::from).into()), "{text}");
    }
}

#[test]
fn values_take_the_type_of_their_port() {
    let file = r#"time;port;value
1;note;007
2;count[1];3,0
3;open;TRUE
4;start;
5;package;{"id":1,"at":[0.5,2],"fragile":false,"size":"Large"}
"#;
    let expected = [
        r#"1 note "007""#,
        "2 count[1] 3",
        "3 open true",
        r#"4 start String("")"#,
        "5 package Package { id: 1, at: (0.5, 2.0), fragile: false, size: Large }",
    ];
    assert_eq!(parse_events(file, None).unwrap(), expected);
}

#[test]
fn a_cadmium_event_file_fills_the_fields_in_order() {
    let expected = "2.5 package Package { id: 7, at: (1.5, -2.0), fragile: true, size: Small }";
    assert_eq!(parse_events("\n 2.5  7 1.5\t-2 1 Small\r\n", Some("package")).unwrap(), [expected]);
    assert_eq!(parse_events("10 2.5\n5 1\n", Some("level")).unwrap(), ["5 level 1.0", "10 level 2.5"]);
    assert!(
        parse_events("1 7 1.5\n", Some("package"))
            .unwrap_err()
            .starts_with("line 1: `package` takes Package")
    );
    assert!(parse_events("1 2 3\n", Some("level")).unwrap_err().ends_with("`3` is left over"));
}

#[test]
fn invalid_rows_report_their_line_and_message() {
    for (rows, expected) in [
        ("\r\n\r\nsoon,level,1", "line 4: the time `soon` is not a number"),
        ("#N/A,level,1", "line 2: the time `#N/A` is not a number"),
        ("-1,level,1", "line 2: a time cannot be negative"),
        ("inf,level,1", "line 2: the time `inf` exceeds the maximum"),
        (",level,1", "line 2: the time is missing"),
        ("1,lvl,1", "line 2: there is no input `lvl`; the model has `level`, `note`"),
        ("1,level", "line 2: the value is missing"),
        ("1,level,NaN", "line 2: `level` takes numbers, not `NaN`"),
        ("1,level,1e999", "line 2: `level` takes numbers, not `1e999`: it is too large"),
        ("1,count[0],256", "line 2: `count[0]` takes u8, not `256`"),
        ("1,level,1,5", "line 2: `5` is after the last column"),
        ("1,level,\"1,234\"", "line 2: `1,234` is ambiguous"),
        ("0.5,level,1\n1,level,\"1,5\"", "line 3: `1,5` and `0.5` on line 2 have different decimal marks"),
        ("1,note,\"open\n2,note,b\n", "line 2: a quotation mark is not closed"),
        ("1,package,{}", "line 2: `package` takes Package, not `{}`: missing field `id`"),
    ] {
        let error = parse_events(format!("time,port,value\n{rows}"), None).unwrap_err();
        assert!(error.starts_with(expected), "{rows:?} gave {error}");
    }
    for (file, expected) in [
        (&b"time;port;value\n1;level;1.234"[..], "line 2: `1.234` is ambiguous"),
        (b"time,port,value\n1,note,caf\xe9", "line 2: this is not UTF-8"),
        (b"time,port,value,Time\n", "line 1: the header has two columns called `time`"),
        (b"1,level,2\n", "line 1: a table needs a header"),
        (b"time,value\n1,2\n", "line 1: the file names no port"),
        (b"\n", "the file is empty"),
    ] {
        let error = parse_events(file, None).unwrap_err();
        assert!(error.starts_with(expected), "{error}");
    }
}

#[test]
fn errors_are_listed_up_to_a_limit() {
    let error = parse_events(format!("time,value\n{}", "x,1\n".repeat(1000)), Some("level")).unwrap_err();
    assert_eq!(error.lines().count(), 21);
    assert!(error.ends_with(
        "line 21: the time `x` is not a number, a date or a clock time\nthe rest of the file was not read"
    ));
}

#[test]
fn a_series_has_one_port_of_any_name() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "time,port,value\n2,x,-10\n2,x,9\n2,x,-2\n1,x,0\n").unwrap();
    let expected = [(1, 0), (2, -10), (2, -2), (2, 9)].map(|(time, value)| (Time::whole(time), value));
    assert_eq!(read_series::<i32>(&file).unwrap(), expected);
    std::fs::write(&file, "time,port,value\n1,x,0\n2,y,0\n").unwrap();
    let error = read_series::<i32>(&file).unwrap_err().to_string();
    assert!(error.ends_with(", line 3: the file must hold one series, but has `x` and `y`"), "{error}");
}
