//! `diagram`, `report`, `--plot`, and the startup errors of `view`.

use std::fs;
use std::path::Path;

use crate::support::*;

const MODEL: &str = r#"
    until = 50
    parameters.mean = 2
    [components]
    arrivals = { type = "job_generator", interval = "exponential(mean)" }
    stats = { type = "transducer" }
    clock = { type = "pulse_generator", period = 5 }
    chart = { type = "plot", kind = "pulse", title = "<b>Ticks & tocks" }
    [couplings]
    "arrivals.output" = ["stats.arrived", "stats.solved"]
    "clock.output" = "chart.input"
"#;

fn get_stdout(directory: impl AsRef<Path>, line: &str) -> String {
    let (code, stdout, stderr) = run_cli(directory, line);
    assert_eq!(code, 0, "{line}: {stderr}");
    stdout
}

/// Returns the arguments of the repeat command in a report on a model file.
pub fn extract_command(page: &str) -> String {
    page[page.find(" run m").unwrap() + 1..page.find("</pre>").unwrap()].replace('\'', "")
}

/// Asserts that `svg` is well-formed, and has a `text` element for each expected string.
#[track_caller]
fn assert_texts(svg: &str, expected: &[&str]) {
    let document = roxmltree::Document::parse(svg).unwrap();
    let elements = document.descendants().filter(|node| node.has_tag_name("text"));
    let texts = Vec::from_iter(elements.filter_map(|node| node.text()));
    assert!(expected.iter().all(|text| texts.contains(text)), "{texts:?}");
}

#[test]
fn a_diagram_expands_models_up_to_the_box_limit() {
    let svg = get_stdout(EXAMPLES, "diagram gpt_framed.toml -o -");
    assert_texts(&svg, &["frame", "arrivals", "cpu", "solved"]);
    assert!(!get_stdout(EXAMPLES, "diagram gpt_framed.toml -o - --boxes 0").contains("arrivals"));
}

#[test]
fn plot_draws_plots_or_outputs_and_does_not_change_the_trace() {
    let directory = create_directory(&[("model.toml", MODEL)]);
    let trace = get_stdout(&directory, "run model.toml --trace - --plot plot.svg");
    assert_eq!(trace, get_stdout(&directory, "run model.toml --trace -"));
    assert_texts(&read_file(&directory, "plot.svg"), &["<b>Ticks & tocks"]);

    assert_texts(&get_stdout(EXAMPLES, "run scuba_plan.toml --plot -"), &["time", "60"]);
    let svg = get_stdout(EXAMPLES, "run cells/rule30.toml --plot -");
    assert_texts(&svg, &["line: alive", "line: transitions per cell"]);
}

#[test]
fn a_sweep_is_drawn_with_its_intervals() {
    let directory = create_directory(&[("model.toml", MODEL)]);
    get_stdout(&directory, "sweep model.toml --vary mean=1,2,3 --replications 4 --plot plot.svg");
    let svg = read_file(&directory, "plot.svg");
    assert_texts(&svg, &["stats.arrived", "mean", "mean, 95% interval"]);
}

#[test]
fn a_report_is_self_contained_and_its_command_repeats_it() {
    let directory = create_directory(&[("model.toml", MODEL)]);
    get_stdout(&directory, "report model.toml --seed 7 --set mean=0.5");
    let page = read_file(&directory, "model.report.html");
    assert_eq!(page, get_stdout(&directory, "report model.toml --seed 7 --set mean=0.5 -o -"));
    assert!(page.contains("&lt;b&gt;Ticks &amp; tocks") && page.contains("<dt>mean</dt><dd>0.5</dd>"));
    assert!(["<b>", "<script", "<link", " src="].iter().all(|markup| !page.contains(markup)));

    let command = extract_command(&page);
    let summary: serde_json::Value =
        serde_json::from_str(&get_stdout(&directory, &format!("{command} --json"))).unwrap();
    assert!(page.contains(&format!("<th>arrived</th><td>{}</td>", summary["results"]["stats.arrived"])));
}

#[test]
fn bad_usage_is_rejected_and_writes_nothing() {
    let directory = create_directory(&[("model.toml", MODEL)]);
    fs::write(directory.path().join("bare.toml"), "").unwrap();
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let view_on_used_port =
        format!("view model.toml --no-open --port {}", listener.local_addr().unwrap().port());
    for (line, expected) in [
        ("run bare.toml --plot plot.svg", "nothing to draw"),
        ("run model.toml --plot plot.png", "is SVG"),
        ("diagram model.toml -o model.toml", "is the model file"),
        ("report model.toml --set men=1", "no parameter `men`"),
        ("view missing/model.toml --no-open", "missing/model.toml"),
        ("view model.toml --no-open --real-time 0", "positive"),
        (&view_on_used_port, "cannot listen"),
    ] {
        assert_exit(run_cli(&directory, line), 2, expected);
    }
    assert_eq!(fs::read_dir(directory.path()).unwrap().count(), 2);
}
