//! The standard blocks, in small models whose results are derived analytically.

use serde_json::{Value, json};

use crate::support::*;

/// The `components` and `couplings` tables of a model with the outputs `a` and `b`.
type Model<'a> = [&'a str; 2];

fn run_tables([components, couplings]: Model<'_>, flags: &[&str]) -> (i32, String, String) {
    let text =
        format!("until = 100\noutputs = ['a', 'b']\n[components]\n{components}\n[couplings]\n{couplings}");
    try_run_model(&create_directory(&[("model.toml", &text)]).path().join("model.toml"), flags)
}

/// Returns the rows on `a` and `b` as `time:value`, where a job's value is its serial number, and the results.
fn simulate(model: Model<'_>) -> ([String; 2], Value) {
    let (code, csv, summary) = run_tables(model, &["--outputs", "-", "--json"]);
    assert_eq!(code, 0, "{summary}");
    let mut ports = [Vec::new(), Vec::new()];
    for row in csv.lines().skip(1) {
        let [time, port, value] = row.splitn(3, ',').collect::<Vec<_>>()[..] else { panic!("{row}") };
        let serial = value.split_once("serial\"\":").and_then(|(_, rest)| rest.split('}').next());
        let [time, value] = [time, serial.unwrap_or(value)].map(|number| number.trim_suffix(".0"));
        ports[usize::from(port == "b")].push(format!("{time}:{value}"));
    }
    let summary: Value = serde_json::from_str(summary.lines().next().unwrap()).unwrap();
    (ports.map(|rows| rows.join(" ")), summary["results"].clone())
}

/// Runs a server with `arguments` on jobs 0 to 3, which arrive at times 1 to 4. Completed jobs go to `a`.
fn run_server(arguments: &str, shifts: &str, port_on_b: &str) -> ([String; 2], Value) {
    let components = format!(
        "jobs = {{ type = 'job_generator', interval = 1, limit = 4 }}
         shifts = {{ type = 'schedule', events = [{shifts}] }}
         cpu = {{ type = 'server', {arguments} }}"
    );
    let couplings = format!(
        "jobs.output = 'cpu.input'\nshifts.output = 'cpu.servers'\ncpu.output = 'a'\ncpu.{port_on_b} = 'b'"
    );
    simulate([&components, &couplings])
}

#[test]
fn a_server_applies_each_queue_policy() {
    let cases = [
        ("", "present", "11:0 21:1 31:2 41:3", "0:0 1:1 2:2 3:3 4:4 11:3 21:2 31:1 41:0"),
        ("discipline = 'lifo'", "waiting", "11:0 21:3 31:2 41:1", "0:0 2:1 3:2 4:3 11:2 21:1 31:0"),
        ("priority = '-(job.id == 2)'", "dropped", "11:0 21:2 31:1 41:3", ""),
        ("queue_limit = 1", "dropped", "11:0 21:1", "3:2 4:3"),
        ("patience = 9", "reneged", "11:0 21:1", "12:2 13:3"),
        ("patience = 0", "reneged", "11:0", "2:1 3:2 4:3"),
        ("priority = '-job.id', preempt = 'resume', queue_limit = 0", "dropped", "14:3 23:2 32:1 41:0", ""),
        ("priority = '-job.id', preempt = 'restart', patience = 1", "reneged", "14:3 24:2 34:1 44:0", ""),
        ("priority = 1, preempt = 'resume'", "dropped", "11:0 21:1 31:2 41:3", ""),
    ];
    for (rule, port, finished, other) in cases {
        assert_eq!(run_server(&format!("service = 10, {rule}"), "", port).0, [finished, other], "{rule}");
    }
}

#[test]
fn a_breakdown_preempts_only_if_configured_and_reduces_capacity() {
    let cases = [
        ("none", "11:0 30:1 40:2 50:3", 40.0 / 91.0, 20.25),
        ("resume", "26:0 36:1 46:2 56:3", 40.0 / 85.0, 28.5),
        ("restart", "30:0 40:1 50:2 60:3", 44.0 / 85.0, 31.5),
    ];
    for (preempt, finished, utilization, wait) in cases {
        let ([rows, _], results) =
            run_server(&format!("service = 10, preempt = '{preempt}'"), "[5, 0], [20, 1]", "dropped");
        assert_eq!((&*rows, &results["cpu.wait"]), (finished, &json!(wait)));
        assert!((results["cpu.utilization"].as_f64().unwrap() - utilization).abs() < 1e-12, "{results}");
        assert!((results["cpu.queue_length"].as_f64().unwrap() - 4.0 * wait / 100.0).abs() < 1e-12);
    }
}

#[test]
fn service_times_are_independent_of_drops_and_t_is_the_start_of_service() {
    let service = "service = 'if(job.id == 0, 2.5, uniform(0, 1e-3))'";
    let [parallel, dropping] = ["servers = 4", "queue_limit = 0"]
        .map(|limit| run_server(&format!("{service}, {limit}"), "", "dropped").0);
    assert_eq!((dropping[0].rsplit(' ').next(), &*dropping[1]), (parallel[0].rsplit(' ').next(), "2:1 3:2"));
    assert_eq!(run_server("let.came = 't', service = 't + came'", "", "dropped").0[0], "3:0 8:1 19:2 42:3");
}

#[test]
fn simultaneous_jobs_are_served_in_priority_order() {
    let components =
        "jobs = { type = 'job_generator', interval = 1, limit = 1, count = 3, attributes.n = 'i' }
        cpu = { type = 'server', service = 1, priority = '-job.n', queue_limit = 1 }
        which = { type = 'measure', formula = 'job.n' }";
    let couplings = "'jobs[i].output' = 'cpu.input'\ncpu.output = 'which.input'\nwhich.output = 'a'";
    assert_eq!(simulate([components, couplings]).0[0], "2:2 3:1");
}

#[test]
fn a_resource_grants_in_queue_order_and_releases_the_acquired_amount() {
    let simulate_with = |rule: &str| {
        let components = format!(
            "jobs = {{ type = 'job_generator', interval = 1, limit = 3 }}
             pool = {{ type = 'resource', capacity = 5, amount = 'if(t == 2, 4, 4 - t)', {rule} }}"
        );
        let couplings = "jobs.output = 'pool.acquire'\npool.level = 'b'
            pool.output = ['a', { to = 'pool.release', delay = 10 }]";
        simulate([&components, couplings])
    };
    let (rows, results) = simulate_with("");
    assert_eq!(rows, ["1:0 11:1 11:2", "0:5 1:2 11:0 21:5"]);
    assert!((results["pool.utilization"].as_f64().unwrap() - 0.16).abs() < 1e-12);
    assert_eq!(simulate_with("patience = 3").0[0], "1:0 5:2");
    assert_eq!(simulate_with("discipline = 'lifo'").0[0], "1:0 3:2 11:1");
}

#[test]
fn a_resource_can_be_filled_in_tenths_and_overflows() {
    let components = "jobs = { type = 'job_generator', interval = 1, limit = 1 }
        drip = { type = 'pulse_generator', period = 1, size = 0.1 }
        tank = { type = 'resource', capacity = 2, initial = 0 }";
    let (rows, results) =
        simulate([components, "jobs.output = 'tank.acquire'\ndrip.output = 'tank.add'\ntank.output = 'a'"]);
    assert_eq!(rows[0], "10:0");
    assert!((results["tank.overflow"].as_f64().unwrap() - 7.0).abs() < 1e-9);
}

#[test]
fn a_router_follows_its_rule() {
    let cases = [
        ("", ["1:0 1:2", "1:1 1:3"]),
        ("rule = 'shortest'", ["1:2", "1:0 1:1 1:3"]),
        ("rule = 'job.id < 1'", ["1:1 1:2 1:3", "1:0"]),
        ("rule = 'random', weights = [0, 2]", ["", "1:0 1:1 1:2 1:3"]),
    ];
    for (rule, expected_rows) in cases {
        let components = format!(
            "jobs = {{ type = 'job_generator', interval = 0, limit = 4 }}
             load = {{ type = 'schedule', events = [[0, 2], [0, 1]] }}
             idle = {{ type = 'schedule', events = [[0, 0]] }}
             fork = {{ type = 'router', ways = 2, {rule} }}"
        );
        let couplings = "jobs.output = { to = 'fork.input', delay = 1 }\nload.output = 'fork.load[0]'
            idle.output = 'fork.load[1]'
            'fork.output[0]' = 'a'\n'fork.output[1]' = 'b'";
        assert_eq!(simulate([&components, couplings]).0, expected_rows, "{rule}");
    }
}

#[test]
fn a_function_stores_inputs_and_applies_its_trigger_and_condition() {
    let components = "x = { type = 'schedule', events = [[1, 1], [3, 2], [3, 5], [4, -1]] }
        k = { type = 'schedule', events = [[2, 100]] }
        f = { type = 'function', inputs = { x = 0, k = 10 }, let.y = 'k * x', formula = 'y + t', trigger = ['x'], when = 'y > 0' }";
    assert_eq!(
        simulate([components, "x.output = 'f.x'\nk.output = 'f.k'\nf.output = 'a'"]).0[0],
        "1:11 3:203 3:503"
    );
}

#[test]
fn a_rate_generator_keeps_its_accumulator_and_does_not_drift() {
    let components = "plan = { type = 'schedule', events = [[1, 0], [5, 0.5], [7, -1], [12, 0]] }
        slow = { type = 'rate_generator', quantum = 4, rate = 3, gain = 2 }
        thirds = { type = 'rate_generator', quantum = 1, rate = 3 }";
    let ([slow, thirds], _) =
        simulate([components, "plan.output = 'slow.rate'\nslow.output = 'a'\nthirds.output = 'b'"]);
    assert_eq!(slow, "6:4 9.5:-4 11.5:-4");
    assert!(thirds.ends_with("99.333333333:1 99.666666667:1 100:1"), "{thirds}");
}

#[test]
fn a_rate_estimator_resets_after_each_estimate() {
    let components =
        "events = { type = 'schedule', events = [[1, 'x'], [2, 'x'], [50, 'x'], [52, 'x'], [60, 'x']] }
        timed = { type = 'rate_estimator', window = 50 }
        counted = { type = 'rate_estimator', events = 2 }";
    let couplings =
        "events.output = ['timed.input', 'counted.input']\ntimed.output = 'a'\ncounted.output = 'b'";
    assert_eq!(simulate([components, couplings]).0, ["50:0.04 100:0.06", "2:1 52:0.04"]);
}

#[test]
fn meters_weight_by_count_or_time_and_report_null_without_data() {
    let components =
        "signal = { type = 'schedule', events = [[0, 99], [10, -2], [30, 2], [40, 6], [60, 10]] }
        each = { type = 'tally', warm_up = 20 }
        held = { type = 'time_average', warm_up = 20 }
        late = { type = 'tally', warm_up = 99 }";
    let (_, results) = simulate([components, "signal.output = ['each.input', 'held.input', 'late.input']"]);
    let get_statistics = |block| {
        ["count", "mean", "sd", "min", "max", "p50"].map(|name| results[format!("{block}.{name}")].as_f64())
    };
    assert_eq!(get_statistics("each"), [3.0, 6.0, 4.0, 2.0, 10.0, 6.0].map(Some));
    for (actual, expected) in
        get_statistics("held").into_iter().zip([3.0, 6.5, 17.75_f64.sqrt(), -2.0, 10.0, 6.0])
    {
        assert!((actual.unwrap() - expected).abs() < 1e-12, "{results}");
    }
    assert_eq!(get_statistics("late"), [Some(0.0), None, None, None, None, None]);
}

#[test]
fn without_data_a_count_is_0_and_every_other_statistic_is_null() {
    let components = "cpu = { type = 'server', service = 1, warm_up = 100 }
        pool = { type = 'resource', capacity = 1, warm_up = 200 }
        stats = { type = 'transducer', warm_up = 100 }
        held = { type = 'time_average' }
        screen = { type = 'display' }
        end = { type = 'stop' }";
    let (_, results) = simulate([components, "cpu.output = 'screen.input'"]);
    let counts = ["waiting", "oldest_wait", "dropped", "reneged", "overflow", "arrived", "solved", "count"];
    assert!(results.as_object().unwrap().len() > 25);
    for (key, value) in results.as_object().unwrap() {
        let is_count = counts.iter().any(|count| key.ends_with(count));
        assert!(if is_count { value.as_f64() == Some(0.0) } else { value.is_null() }, "{key} is {value}");
    }
}

#[test]
fn strings_and_pairs_are_valid_messages() {
    for (literal, expected) in [("'hello world'", json!("hello world")), ("[1.5, 2]", json!([1.5, 2.0]))] {
        let components = format!(
            "plan = {{ type = 'schedule', events = [[1, {literal}]] }}
             wire = {{ type = 'delay', delay = 1 }}
             screen = {{ type = 'display' }}"
        );
        let (_, results) =
            simulate([&components, "plan.output = 'wire.input'\nwire.output = 'screen.input'"]);
        assert_eq!(results, json!({ "screen.last": expected, "screen.count": 1 }));
    }
}

#[test]
fn a_job_frame_ends_the_run() {
    let components = "frame = { type = 'job_frame', interval = 10, attributes.size = 5, observe = 50 }
        cpu = { type = 'server', service = 'job.size' }";
    let (_, results) = simulate([components, "frame.output = 'cpu.input'\ncpu.output = 'frame.input'"]);
    assert_eq!(
        [&results["frame.end.time"], &results["frame.stats.turnaround"]].map(Value::as_f64),
        [50.0, 5.0].map(Some)
    );
}

#[test]
fn invalid_parameters_are_rejected_with_their_source_location() {
    let cases = [
        ("'server', service = 'exponential(-1)'", "-1"),
        ("'server', service = 1, servers = 0.5", "`servers`"),
        ("'server', service = 1, patience = -1", "`patience`"),
        ("'server', service = 1, preempt = 'resum'", "`resume`"),
        ("'rate_generator', quantum = 0", "`quantum`"),
        ("'rate_generator', quantum = 1, rate = inf", "`rate`"),
        ("'rate_estimator', window = 1, events = 2", "either"),
        ("'resource', capacity = 0", "`capacity`"),
        ("'resource', capacity = 0.5", "`amount` must lie between"),
        ("'resource', capacity = 2, initial = 3", "`initial`"),
        ("'resource', capacity = inf", "`initial`"),
        ("'router', ways = 0", "`ways`"),
        ("'router', ways = 1e12", "at most"),
        ("'router', ways = 2, rule = 2", "from 0 to 1"),
        ("'router', ways = 2, rule = 'shortes'", "`shortest`"),
        ("'router', ways = 2, weights = [1, 1]", "random"),
        ("'router', ways = 2, rule = 'random', weights = [1]", "2 outputs"),
        ("'router', ways = 2, rule = 'random', weights = [2, -1]", "negative"),
        ("'function', formula = 'job.size'", "`measure`"),
        ("'function', formula = 1, trigger = ['imput']", "`input`"),
        ("'assign', set = { id = 1 }", "`id`"),
    ];
    for (arguments, expected) in cases {
        let (code, _, stderr) = run_tables([&format!("it = {{ type = {arguments} }}"), ""], &[]);
        let message: String = stderr.replace(arguments, "");
        assert!(code == 2 && stderr.contains("model.toml:4") && message.contains(expected), "{stderr}");
    }
}
