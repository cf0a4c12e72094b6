//! Small cases whose results follow from the documented rules. A job is `[time, work, kind]`.

use imminent_blocks::Attribute;
use imminent_core::prelude::*;

use super::*;

#[track_caller]
fn assert_result(results: &Results, key: &str, expected: f64) {
    let actual = results.number(key).unwrap();
    assert!((actual - expected).abs() < 1e-9, "`{key}` is {actual}, not {expected}");
}

#[test]
fn each_job_of_a_burst_sees_the_queue_that_the_earlier_ones_leave() {
    let components = "door = { type = 'router', ways = 2, inputs.queue = 0, rule = 'queue >= 2' }
        desk = { type = 'server', service = 'job.work' }";
    let couplings = "'jobs.output' = 'door.input'
        'door.output[0]' = 'desk.input'
        'desk.waiting' = 'door.queue'
        'desk.output' = 'done'";
    // The last job arrives as a service ends, and so finds a queue of 1.
    let jobs = [[1, 2, 0], [1, 2, 0], [1, 2, 0], [1, 9, 0], [1, 9, 0], [3, 1, 0]];
    assert_eq!(compute_departure_times(&jobs, components, couplings, 50).0, [3.0, 5.0, 7.0, 8.0]);
}

#[test]
fn a_service_reads_its_inputs_when_it_starts() {
    let components = "desk = { type = 'server', inputs.count = 0, service = '6 / count' }";
    let couplings = "'jobs.output' = 'desk.input'\n'desk.present' = 'desk.count'\n'desk.output' = 'done'";
    assert_eq!(compute_departure_times(&[[0, 0, 0]; 3], components, couplings, 50).0, [2.0, 5.0, 11.0]);
}

#[test]
fn measure_batch_and_join_read_the_final_input_of_an_instant() {
    let components = "plan = { type = 'schedule', events = [[2, 1]] }
        late = { type = 'delay', delay = 0 }
        probe = { type = 'measure', inputs.level = 0, formula = 'level' }
        seen = { type = 'tally' }
        pack = { type = 'batch', size = 2, inputs.level = 0, key = 'level', timeout = '5 + level' }
        pair = { type = 'join', ways = 1, amounts = [2], inputs.level = 0, key = 'level' }";
    let couplings = "'plan.output' = 'late.input'
        'late.output' = ['probe.level', 'pack.level', 'pair.level']
        'jobs.output' = ['probe.input', 'pack.input', 'pair.input[0]']
        'probe.output' = 'seen.input'
        'pack.output' = 'done'";
    let (times, results) = compute_departure_times(&[[1, 0, 0], [2, 0, 0]], components, couplings, 50);
    assert_eq!(times, [6.0, 8.0]);
    assert_result(&results, "seen.mean", 0.5);
    assert_result(&results, "pair.waiting", 2.0);
}

#[test]
fn a_generator_draws_an_infinite_interval_again_when_an_input_changes() {
    let text = "outputs = ['done']
        components.plan = { type = 'schedule', events = [[0, 2], [4, inf], [10, 3], [12, 50]] }
        components.jobs = { type = 'job_generator', inputs.gap = 9, interval = 'gap', attributes.gap = 'gap' }
        couplings = { 'plan.output' = 'jobs.gap', 'jobs.output' = 'done' }";
    let jobs = run_model(text, 20)
        .0
        .into_iter()
        .map(|(time, _, job)| (time.as_f64(), job.get(Attribute::new("gap"))));
    assert_eq!(Vec::from_iter(jobs), [(2.0, Some(2.0)), (4.0, Some(2.0)), (13.0, Some(50.0))]);
}

#[test]
fn merging_lines_are_unblocked_in_the_order_in_which_they_were_blocked() {
    let components = "split = { type = 'router', ways = 2, rule = 'job.kind' }
        feeder = { type = 'server', count = 2, service = 'job.work', hold = true }
        merge = { type = 'server', service = 10, queue_limit = 0, when_full = 'block' }";
    let couplings = "'jobs.output' = 'split.input'
        'split.output[i]' = 'feeder[i].input'
        'feeder[i].output' = 'merge.input'
        'merge.accepted' = 'feeder[i].release'
        'merge.output' = 'done'";
    let jobs = [[0, 1, 0], [0, 4, 0], [0, 3, 1], [0, 1, 1]];
    let (times, results) = compute_departure_times(&jobs, components, couplings, 100);
    assert_eq!(times, [11.0, 31.0, 21.0, 41.0]);
    assert_result(&results, "feeder[0].blocked", (21.0 - 5.0) / 100.0);
    assert_result(&results, "feeder[1].blocked", (11.0 - 3.0 + 31.0 - 12.0) / 100.0);
    assert_result(&results, "merge.queue_length", 0.0);
    assert!(results.warnings().is_empty());
}

#[test]
fn a_job_that_is_never_released_gives_a_warning() {
    let (_, results) = run_server(&[[0, 1, 0]], "hold = true", 10);
    assert!(results.warnings()[0].to_string().contains("held its server since its service ended at time 1"));
}

#[test]
fn a_job_prefers_a_server_that_is_set_up_for_it() {
    let jobs = [[0, 1, 0], [2, 1, 1], [4, 1, 1], [6, 1, 0], [8, 1, 2], [20, 1, 0]];
    let (times, results) = run_server(&jobs, "servers = 2, setup = 5, setup_key = 'job.kind'", 50);
    assert_eq!(times, [1.0, 3.0, 5.0, 7.0, 14.0, 21.0]);
    assert_result(&results, "desk.setups", 1.0);
}

#[test]
fn a_preempted_job_gets_a_new_service_time() {
    let components =
        "desk = { type = 'server', service = 'job.work + t', priority = 'job.kind', preempt = 'resample' }";
    let couplings = "'jobs.output' = 'desk.input'\n'desk.output' = 'done'";
    let (times, results) = compute_departure_times(&[[0, 5, 1], [1, 1, 0]], components, couplings, 50);
    assert_eq!(times, [11.0, 3.0]);
    assert_result(&results, "desk.wait", 1.0);
}

/// The same shifts apply to a server, and to a resource whose holders work in a `delay`.
#[test]
fn a_new_shift_starts_while_the_old_one_finishes() {
    let jobs = [[0, 8, 0], [0, 6, 0], [1, 4, 0], [1, 1, 0]];
    let shifts = "shifts = { type = 'schedule', events = [[5, 1]] }";
    // The available time is 2 · 5 + 15, plus the overtime beyond the one remaining server: 1, or with overlap 1 + 3.
    for (overlaps, expected, available) in
        [(false, [8.0, 6.0, 12.0, 13.0], 26.0), (true, [8.0, 6.0, 9.0, 10.0], 29.0)]
    {
        let server = format!(
            "desk = {{ type = 'server', servers = 2, service = 'job.work', shift_overlap = {overlaps} }}"
        );
        let resource = format!(
            "desk = {{ type = 'resource', capacity = 2, shift_overlap = {overlaps} }}
            work = {{ type = 'delay', delay = 'job.work' }}"
        );
        let server_couplings =
            "'jobs.output' = 'desk.input'\n'shifts.output' = 'desk.servers'\n'desk.output' = 'done'";
        let resource_couplings = "'jobs.output' = 'desk.acquire'
            'shifts.output' = 'desk.capacity'
            'desk.output' = 'work.input'
            'work.output' = ['desk.release', 'done']";
        for (desk, couplings) in [(server, server_couplings), (resource, resource_couplings)] {
            let (times, results) =
                compute_departure_times(&jobs, &format!("{shifts}\n{desk}"), couplings, 20);
            assert_eq!(times, expected, "{desk}");
            assert_result(&results, "desk.utilization", 19.0 / available);
        }
    }
}

#[test]
fn a_resource_preempts_for_an_urgent_job_and_for_a_lower_capacity() {
    let components = "shifts = { type = 'schedule', events = [[7, 0], [9, 1]] }
        start = { type = 'assign', set.remaining = 'job.work' }
        nurse = { type = 'resource', capacity = 1, priority = 'job.kind', preempt = true }
        care = { type = 'server', servers = inf, service = 'job.remaining', interruptible = true }";
    let couplings = "'jobs.output' = 'start.input'
        'start.output' = 'nurse.acquire'
        'shifts.output' = 'nurse.capacity'
        'nurse.output' = 'care.input'
        'nurse.preempted' = 'care.interrupt'
        'care.interrupted' = 'nurse.acquire'
        'care.output' = ['nurse.release', 'done']";
    // The last job is as urgent as the holder, so it waits.
    let (times, results) =
        compute_departure_times(&[[0, 6, 1], [2, 2, 0], [3, 1, 0]], components, couplings, 20);
    assert_eq!(times, [11.0, 4.0, 5.0]);
    assert_result(&results, "nurse.preempted", 2.0);
    assert_result(&results, "nurse.utilization", 9.0 / 18.0);
}

#[test]
fn a_resource_evaluates_its_order_at_each_grant() {
    let components = "desk = { type = 'resource', capacity = 1, order = '-job.kind * waited' }
        work = { type = 'delay', delay = 'job.work' }";
    let couplings = "'jobs.output' = 'desk.acquire'\n'desk.output' = 'work.input'\n'work.output' = ['desk.release', 'done']";
    // At time 10 the values are −9, −12 and −3, and at time 15 they are −14 and −18.
    let jobs = [[0, 10, 1], [1, 1, 1], [6, 5, 3], [9, 1, 3]];
    assert_eq!(compute_departure_times(&jobs, components, couplings, 50).0, [10.0, 17.0, 15.0, 16.0]);
}

#[test]
fn the_capacity_of_a_stock_only_limits_it() {
    let text = "components.plan = { type = 'schedule', events = [[1, 20], [2, 4]] }
        components.tank = { type = 'resource', capacity = 10 }
        couplings.'plan.output' = 'tank.capacity'";
    let results = run_model(text, 4).1;
    assert_result(&results, "tank.level", 7.0);
    assert_result(&results, "tank.overflow", 6.0);
}

#[test]
fn invalid_options_are_rejected() {
    let cases = [
        ("setup = 1", "desk.input", "invalid `setup`: it needs `setup_key`"),
        ("time_to_failure = 0, time_to_repair = 1", "desk.input", "it must be positive"),
        ("time_to_failure = 'job.work', time_to_repair = 1", "desk.input", "it cannot read a job"),
        ("sharing_limit = 2", "desk.input", "it needs `discipline = \"processor_sharing\"`"),
        ("discipline = 'processor_sharing', preempt = 'resume'", "desk.input", "cannot be combined"),
        ("inputs.servers = 0", "desk.input", "`server` already has a port of that name"),
        ("inputs.queue = 0", "desk.queue", "sends the type `job`, but `desk.queue` takes `number`"),
        ("inputs.queue = 0", "desk.inptu", "has no input `inptu`"),
        ("servers = 1", "desk.release", "needs `hold = true`"),
        ("servers = 1", "desk.interrupt", "needs `interruptible = true`"),
        ("servers = inf, time_to_failure = 1, time_to_repair = 1", "desk.input", "at most 1000000 servers"),
    ];
    for (keys, input, expected) in cases {
        let server = format!("desk = {{ type = 'server', service = 1, {keys} }}");
        let text = format_model(
            &[[1, 1, 0]],
            &server,
            &format!("'jobs.output' = '{input}'\n'desk.output' = 'done'"),
        );
        let run = |mut simulation: Simulation| {
            simulation.run_until(Time::whole(5)).map_err(|error| error.to_string())
        };
        let message = try_start_model(&text).and_then(run).unwrap_err();
        assert!(message.contains(expected), "{keys}: {message}");
    }
}

#[test]
fn setup_keys_can_be_text_and_a_wait_excludes_setups_repairs_and_blocking() {
    let components = r#"press = { type = "server", service = "job.work", hold = true, setup = "if(last_key == 'red', 3, 1)", setup_key = "if(job.kind, 'red', 'blue')", initial_key = "'red'", time_to_failure = 4, time_to_repair = 1 }
        oven = { type = "server", service = 6, queue_limit = 0, when_full = "block" }
        waits = { type = "tally", value = "job.total_wait" }"#;
    let couplings = "'jobs.output' = 'press.input'
        'press.output' = 'oven.input'
        'oven.accepted' = 'press.release'
        'oven.output' = ['waits.job', 'done']";
    // The press gets the jobs at 0, 6 and 12. The second is blocked from 8 to 12, and the third from 14 to 18.
    let (times, results) =
        compute_departure_times(&[[0, 2, 0], [0, 2, 0], [0, 1, 1]], components, couplings, 50);
    assert_eq!(times, [12.0, 18.0, 24.0]);
    assert_result(&results, "press.setups", 2.0);
    assert_result(&results, "waits.mean", 6.0);
}
