//! The readout, zoom and export of plots.

use serde_json::{Value, json};

use crate::server::{Client, target_command};

const LEVELS: &str = r#"
    components.level = { type = "schedule", events = [[0, 1], [2, 3], [8, 1], [9, 4]] }
    components.chart = { type = "plot", label = "=1+1" }
    couplings.level.output = "chart.input"
"#;

fn read_values(client: &mut Client, key: &str, view: Value, x: f64) -> Value {
    let request =
        json!({ "request": "readout", "key": key, "view": view, "position": [x, 0], "pixelSize": [1, 1] });
    client.send_request(request).unwrap()["lines"].take()
}

#[test]
fn a_readout_gives_the_value_that_holds_at_a_time() {
    let mut client = Client::from_toml(LEVELS);
    client.go_to("10");
    assert_eq!(read_values(&mut client, "0", json!({}), 7.9), json!(["3 since time 2"]));
    assert_eq!(read_values(&mut client, "0", json!({}), 10.5), json!([]));
}

#[test]
fn a_plotted_port_has_histograms_by_count_and_by_time() {
    let (mut client, key) = (Client::from_toml(LEVELS), "output level.output");
    client.run_command(target_command("plot", "level", Some("output"), false)).go_to("10");
    assert_eq!(
        client.export_points(key, json!({ "histogram": "count" })),
        ["0.5,1.5,2", "2.5,3.5,1", "3.5,4.5,1"]
    );
    assert_eq!(
        client.export_points(key, json!({ "histogram": "time" })),
        ["0.5,1.5,0.3", "2.5,3.5,0.6", "3.5,4.5,0.1"]
    );
    assert_eq!(read_values(&mut client, key, json!({ "histogram": "time" }), 3.2), json!(["0.6 at 3"]));
}

#[test]
fn a_zoom_shows_the_points_that_the_whole_chart_decimates() {
    let mut client = Client::from_toml(
        "components = { clock = { type = 'pulse_generator', period = 1 }, total.type = 'sum', chart.type = 'plot' }
        couplings = { clock.output = 'total.input', total.output = 'chart.input' }",
    );
    let view = json!({ "x": [5000, 5010] });
    let request = json!({ "request": "frame", "filter": "", "chartWidth": 400, "chartViews": { "0": view }, "enlarged": { "key": "0", "size": [900, 600] } });
    let chart = client.go_to("10000").send_request(request).unwrap()["enlargedChart"].take();
    assert_eq!(chart["bounds"]["ranges"], json!([[5000.0, 5010.0], [4999.0, 5011.0]]));
    assert_eq!(chart["svg"].as_str().unwrap().matches("h0").count(), 13);
    assert_eq!(client.export_points("0", view).len(), 11);
    assert_eq!(
        read_values(client.go_to("20000"), "0", json!({}), 20000.0),
        json!(["20000 since time 20000 (decimated)"])
    );
}

#[test]
fn exports_are_standalone_and_keep_text_as_text() {
    let mut client = Client::from_toml(LEVELS);
    let mut export = |format| {
        let request = json!({ "request": "export", "key": "0", "view": {}, "format": format });
        client.go_to("3").send_request(request).unwrap().as_str().unwrap().to_owned()
    };
    assert_eq!(export("csv"), "series,time,value\n'=1+1,0,1\n'=1+1,2,3\n");
    assert!(
        roxmltree::Document::parse(&export("svg")).unwrap().descendants().any(|it| it.has_tag_name("style"))
    );
}
