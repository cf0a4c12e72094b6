//! Tests of timestamps, column layouts and tables of jobs.

use imminent::dynamic::{Interface, MessageType, Port};
use imminent::prelude::*;
use imminent_config::input::{DateOrder, Events, TimeBase, TimeUnit};
use imminent_config::values::{Attribute, Job};

fn create_time_base(start: &str) -> TimeBase {
    TimeBase::new().with_unit(TimeUnit::Minute).with_start(start.parse().unwrap())
}

fn parse_table<T: Message>(
    file: &str,
    ports: &[&'static str],
    time_base: TimeBase,
) -> Result<Events, String> {
    let create_port = |&name: &&'static str| Port {
        name: name.into(),
        message_type: Some(MessageType::of::<T>()),
        elements: None,
    };
    let inputs = Interface::new(ports.iter().map(create_port).collect(), Vec::new()).inputs;
    Events::parse_with(file.as_bytes(), &inputs, None, &time_base).map_err(|error| error.to_string())
}

/// Returns the times of a file for one port, separated by spaces.
fn parse_times(file: &str, time_base: TimeBase) -> Result<String, String> {
    let events = parse_table::<f64>(file, &["level"], time_base)?;
    Ok(Vec::from_iter(events.iter().map(|(time, ..)| time.to_string())).join(" "))
}

fn list_warnings(events: &Events) -> Vec<String> {
    events.summaries()[0].list_warnings(Time::INFINITY).into_iter().map(|warning| warning.message).collect()
}

#[track_caller]
fn assert_rejected<T: std::fmt::Debug>(result: Result<T, String>, expected: &str) {
    let error = result.unwrap_err();
    assert!(error.contains(expected), "{error}");
}

/// From 2024-02-28 to 2024-03-13T14:30 are 14 days, with a leap day, and 870 minutes.
#[test]
fn each_spelling_of_a_date_gives_the_same_time() {
    let spellings = [
        "2024-03-13T14:30",
        "2024-03-13 14:30:00.000",
        "2024-03-13T14:30:00Z",
        "2024-03-13 14:30:00 UTC",
        "2024-03-13T20:00:00+05:30",
        "2024-03-13T10:30:00-0400",
        "2024-03-13 15:30:00+01",
        "20240313T143000Z",
        "2024/03/13 14:30",
        "13/03/2024 14:30",
        "3/13/2024 2:30:00 PM",
        "3/13/24 2:30\u{202f}pm",
        "13-03-2024 14:30",
        "13.03.2024 14:30:00",
        "13 Mar 2024 14:30",
        "13-Mar-24 14:30",
        "March 13, 2024, 2:30 p.m.",
        "Wednesday, March 13, 2024 2:30 PM",
        "Wed 13/03/2024 14:30",
        "1710340200",
        "1710340200000",
        "1.7103402e15",
        "45364.604167",
        "45364.6041666667",
    ];
    for spelling in spellings {
        let times = parse_times(
            &format!("timestamp,value\n\"{spelling}\",1"),
            create_time_base("2024-02-28T00:00:00Z"),
        );
        assert_eq!(times.as_deref(), Ok("21030"), "{spelling}");
    }
    for file in [
        "date,time,value\n13/03/2024,2:30 PM,1",
        "value;Hour;Date\n1;14,5;20240313",
        "Datum;Uhrzeit;Wert\n13.03.2024;14:30;1,5",
        "day,time,value\n2024-03-13,14:30,1",
    ] {
        assert_eq!(parse_times(file, create_time_base("2024-02-28")).as_deref(), Ok("21030"), "{file}");
    }
}

#[test]
fn the_order_of_day_and_month_is_never_guessed() {
    let (time_base, rows) = (create_time_base("2024-01-01"), "01/02/2024,1\n");
    assert_rejected(
        parse_times(&format!("date,value\n{rows}"), time_base),
        "line 2: `01/02/2024` may have its day",
    );
    for (file, time_base, expected) in [
        (format!("date,value\n{rows}01/13/2024,1"), time_base, "1440 17280"),
        (format!("date,value\n{rows}13/01/2024,1"), time_base, "17280 44640"),
        (format!("date (mm/dd/yyyy),value\n{rows}"), time_base, "1440"),
        (format!("date,value\n{rows}"), time_base.with_date_order(DateOrder::DayFirst), "44640"),
        ("date,value\n01/01/2024,1".into(), time_base, "0"),
    ] {
        assert_eq!(parse_times(&file, time_base).as_deref(), Ok(expected), "{file}");
    }
    assert_rejected(
        parse_times("date,value\n13/01/2024,1\n01/13/2024,1", time_base),
        "line 3: the time `01/13/2024` has",
    );
}

#[test]
fn clock_times_and_units_are_converted() {
    let minutes = TimeBase::new().with_unit(TimeUnit::Minute);
    for (file, time_base, expected) in [
        ("time,value\n12:15 AM,1\n12 PM,1\n25:00:30,1", minutes, "15 720 1500.5"),
        ("time,value\n8:30,1", create_time_base("2024-03-01T08:00:00"), "30"),
        ("time (mm:ss),value\n8:30,1", minutes, "8.5"),
        ("00:00:00:60 1\n01:00:00 1", create_time_base("2024-03-01T08:00:00"), "0.001 60"),
        ("time_ms,level\n20,1", minutes, "0.000333333"),
        ("hour,rate\n1.5,1", minutes, "90"),
        ("id,hour,rate\n7,1.5,1", minutes, "90"),
        ("t\tlevel\n[d]\t[m]\n1\t1", minutes, "1440"),
        ("time   level\n 5   1", minutes, "5"),
        ("time (s),value\n1700000030,1", create_time_base("1700000000"), "0.5"),
        ("date,time,value\n2024-03-01,5,1\n2024-03-01,7,1", TimeBase::new(), "5 7"),
    ] {
        assert_eq!(parse_times(file, time_base).as_deref(), Ok(expected), "{file}");
    }
}

#[test]
fn output_files_keep_their_times_whatever_the_start() {
    for start in ["100", "1700000000", "2024-03-01T08:00:00"] {
        let times =
            parse_times("time,port,value\n45352.0,level,1.0\n45353.5,level,1.0\n", create_time_base(start));
        assert_eq!(times.as_deref(), Ok("45352 45353.5"), "{start}");
    }
    let epoch_file = "time,port,value\n1700000002.5,level,1\n";
    assert_eq!(parse_times(epoch_file, create_time_base("1700000000")).as_deref(), Ok("2.5"));
}

#[test]
fn invalid_timestamps_name_their_cause() {
    for (file, expected) in [
        ("time,value\n2024-02-29 23:59,1", "is before the model's `start`"),
        ("time,value\n2024-04-31,1", "is not a number, a date or a clock time"),
        ("time,value\n8:61,1", "is not a number, a date or a clock time"),
        ("time,value\n2024-03-01T08:00+01:00,1", "`start` needs one too"),
        ("time,value\n45352.5,1", "may be a model time or a spreadsheet's number"),
        ("time (months),value\n1,1", "the unit `months` cannot be converted"),
        ("time (h),value\n1e30,1", "exceeds the maximum"),
        ("date,time,value\n2024-03-01,1500,1", "must lie within one day"),
        ("time,value\n2024-03-01,1\n45353,1", "both dates and plain numbers"),
        ("day,hour,value\n0,8,1", "split across the columns `day` and `hour`"),
        ("day,time,value\n0,8:00,1", "split across the columns `time` and `day`"),
        ("day,time,value\n0,8,1\n1,8,1", "differ in the column `day`"),
        ("date,time,value\n,8:00,1", "the date is missing"),
    ] {
        assert_rejected(parse_times(file, create_time_base("2024-03-01")), expected);
    }
    assert_rejected(parse_times("time,value\n8:30,1", TimeBase::new()), "needs a `time_unit`");
    assert_rejected(
        parse_times("date,time,value\n2024-03-01,8,1\n2024-03-02,8,1", TimeBase::new()),
        "as `start`",
    );
}

#[test]
fn each_layout_gives_the_same_events() {
    for file in [
        "time,port,value\n0,a,1\n1,b,2\n1,a,3",
        "Plant 4\n\nT,A (m),B (m)\n0,1,\n1,3,2",
        ",time,b,a\n0,0,,1\n1,1,2,3",
        "time,sensor,reading\n0,a,1\n1,b,2\n1,a,3",
    ] {
        let events = parse_table::<f64>(file, &["a", "b"], TimeBase::new()).unwrap();
        let rows = events.iter().map(|(time, port, value)| format!("{time} {} {value:?}", port.position()));
        assert_eq!(Vec::from_iter(rows), ["0 0 1.0", "1 0 3.0", "1 1 2.0"], "{file}");
        assert_eq!(list_warnings(&events), [""; 0]);
    }
}

#[test]
fn nothing_is_dropped_or_merged_without_a_message() {
    for (file, expected) in [
        ("1,5\ntime,rate\n3,7", "line 1: this row of data is above the header on line 2"),
        (",5\n3,7", "line 1"),
        ("time,low,high\n0,1,2", "any of `low`, `high` may be the column of values"),
        ("time,tag,value\n0,x,1\n1,y,2", "the column `tag` separates the series `x` and `y`"),
        ("time,pump,value\n0,1,1\n1,1,2\n0,2,3\n1,2,4", "the column `pump` separates the series `1` and `2`"),
    ] {
        assert_rejected(parse_times(file, TimeBase::new()), expected);
    }
    for (file, expected) in [
        ("time,level,levle\n0,1,2", "no input port is named like `levle`"),
        ("time,pump,value\n0,x,1\n1,y,2\n2,x,3\n3,y,4", "the column `pump` is ignored"),
        ("time,value\n", "no events"),
    ] {
        let warnings = list_warnings(&parse_table::<f64>(file, &["level"], create_time_base("0")).unwrap());
        assert!(warnings.len() == 1 && warnings[0].contains(expected), "{file}: {warnings:?}");
    }
    let overnight = parse_times("time,value\n23:50,1\n00:10,2", create_time_base("0"));
    assert_rejected(overnight, "line 3: the clock times pass midnight");
}

#[test]
fn the_columns_of_a_job_table_are_attributes() {
    let file = "Case,Registered,Service Time (s),Stay,Due,Urgent,Ward\n\
                9,2024-03-01 08:00,90,1:30,2024-03-02,TRUE,north\n\
                7,2024-03-01 08:00,30,NA,,no,south";
    let events = parse_table::<Job>(file, &["jobs"], create_time_base("2024-03-01")).unwrap();
    let expected = [
        "Job { id: 4000000000:0, created: 480, case: 9.0, due: 1440.0, service_time: 1.5, stay: 90.0, urgent: 1.0, ward: \"north\" }",
        "Job { id: 4000000000:1, created: 480, case: 7.0, service_time: 0.5, urgent: 0.0, ward: \"south\" }",
    ];
    assert_eq!(Vec::from_iter(events.iter().map(|(.., job)| format!("{job:?}"))), expected);
    // No column has the name of a time, so the reader says which of the two with dates it has chosen.
    assert!(matches!(&list_warnings(&events)[..], [warning] if warning.contains("`Registered`, but `Due`")));

    let arrivals = parse_table::<Job>("arrival\n8:00\n8:05", &["jobs"], create_time_base("0")).unwrap();
    assert_eq!(Vec::from_iter(arrivals.iter().map(|(time, ..)| time.whole_units())), [480, 485]);
    let mixed = parse_table::<Job>("time,size\n0,1\n1,big", &["jobs"], TimeBase::new());
    assert_rejected(mixed, "line 3: the attribute `size` takes numbers, not `big`");
}

#[test]
fn units_of_time_in_cells_and_in_full_width_brackets_are_converted() {
    let events =
        parse_table::<Job>("time,Stay （h）,work\n0,2,1.5 h\n1,3,20 min", &["jobs"], create_time_base("0"))
            .unwrap();
    let jobs = Vec::from_iter(events.iter().map(|(.., job)| format!("{job:?}")));
    assert!(jobs[0].ends_with("stay: 120.0, work: 90.0 }") && jobs[1].ends_with("work: 20.0 }"), "{jobs:?}");
}

#[test]
fn a_column_of_text_is_text_in_every_row() {
    let note = "x".repeat(300);
    let file = format!(
        "time,id,ward,isolation,note\n0,7,3,yes,short\n1,P-2,ICU,none,{note}\n2,P-3,A,contact,\n3,P-4,,no,"
    );
    let events = parse_table::<Job>(&file, &["jobs"], TimeBase::new()).unwrap();
    let to_json = |(.., job): (_, _, &dyn imminent_core::dynamic::AnyMessage)| {
        serde_json::to_value(job).unwrap()["attributes"].to_string()
    };
    let expected = [
        r#"{"id_text":"7","isolation":"yes","ward":"3"}"#,
        r#"{"id_text":"P-2","isolation":"none","ward":"ICU"}"#,
        r#"{"id_text":"P-3","isolation":"contact","ward":"A"}"#,
        r#"{"id_text":"P-4","isolation":"no"}"#,
    ];
    assert_eq!(Vec::from_iter(events.iter().map(to_json)), expected);
    assert_eq!(
        list_warnings(&events),
        ["the column `note` is ignored, because a text has 300 bytes, and the limit is 256"]
    );
}

#[test]
fn infinite_numbers_inside_json_are_read_back() {
    let mut job = Job::default();
    job.set(Attribute::new("patience"), f64::INFINITY);
    ["inf", "12", "a \"b\""].iter().for_each(|text| job.set_scalar(Attribute::new(text), *text));
    let file = format!("time;value\n0;{}", serde_json::to_string(&job).unwrap());
    let events = parse_table::<Job>(&file, &["jobs"], TimeBase::new()).unwrap();
    assert_eq!(events.iter().next().unwrap().2.downcast_ref::<Job>(), Some(&job));

    let events = parse_table::<[f64; 2]>("time;value\n0;[\"-inf\",1.0]", &["pair"], TimeBase::new()).unwrap();
    assert_eq!(events.iter().next().unwrap().2.downcast_ref(), Some(&[f64::NEG_INFINITY, 1.0]));
}
