//! Random networks that combine all the options, with times in thirds of a unit.

use std::collections::BTreeMap;
use std::fmt::Write;

use imminent_core::parts::Division;
use imminent_core::prelude::*;
use proptest::prelude::*;

use super::{Departures, record_departures, start_model};

const END_TIME: Time = Time::whole(400);
const JOB_COUNT: usize = 8;

const QUEUE_KEYS: [&str; 5] = [
    "priority = '(job.id + job.seen) % 3'",
    "order = '-(job.id % 3) * waited'",
    "patience = '(job.id % 4 + queue) / 3'",
    "queue_limit = 1",
    "shift_overlap = true",
];
const SERVER_KEYS: [&str; 4] = [
    "setup = 'last_key / 3', setup_key = 'job.id % 3'",
    "time_to_failure = 'randint(1, 18) / 3', time_to_repair = 'randint(0, 3) / 3'",
    "when_full = 'block'",
    "hold = true",
];

#[derive(Clone, Debug)]
enum Facility {
    Server { keys: Vec<&'static str>, preempt: &'static str, counts_busy_time: bool },
    SharedProcessor { limit: u8 },
    Resource { is_preemptive: bool },
}

#[derive(Clone, Debug)]
struct Station {
    facility: Facility,
    keys: Vec<&'static str>,
    /// The time and the new capacity of each shift. A last one leaves a capacity of 2.
    shifts: BTreeMap<u8, u8>,
    duration: String,
    /// The queue length at which an arrival leaves at once.
    balking_level: u8,
}

fn generate_station() -> impl Strategy<Value = Station> {
    let preempt = prop::sample::select(&["none", "none", "resume", "restart", "resample"]);
    let facility = prop_oneof![
        4 => (prop::sample::subsequence(&SERVER_KEYS[..], 0..=4), preempt, any::<bool>())
            .prop_map(|(keys, preempt, counts_busy_time)| Facility::Server { keys, preempt, counts_busy_time }),
        1 => (1..6_u8).prop_map(|limit| Facility::SharedProcessor { limit }),
        2 => any::<bool>().prop_map(|is_preemptive| Facility::Resource { is_preemptive }),
    ];
    let duration = (0..4_u8, 0..3_u8, 1..7_u8)
        .prop_map(|(a, b, modulus)| format!("(({a} * job.id + {b} * queue + 1) % {modulus}) / 3"));
    let shifts = prop::collection::btree_map(0..20_u8, 0..4_u8, 0..4);
    (facility, prop::sample::subsequence(&QUEUE_KEYS[..], 0..=4), shifts, duration, 1..12_u8).prop_map(
        |(facility, keys, shifts, duration, balking_level)| Station {
            facility,
            keys,
            shifts,
            duration,
            balking_level,
        },
    )
}

/// Adds the blocks of one station, which jobs enter at `front_N.input` and leave at `exit_N.output`.
fn add_station(index: usize, station: &Station, text: &mut String, couplings: &mut Vec<(String, String)>) {
    let Station { facility, keys, shifts, duration, balking_level } = station;
    let events = String::from_iter(shifts.iter().map(|(time, count)| format!("['{time}/3', {count}], ")));
    let mut keys = keys.clone();
    let (mut links, mut blocks) = (Vec::new(), String::new());
    let own_keys = match facility {
        Facility::Server { keys, preempt, counts_busy_time } => {
            let is_busy = *counts_busy_time && keys.contains(&SERVER_KEYS[1]);
            let keys = String::from_iter(
                keys.iter().chain(is_busy.then_some(&"failure_clock = 'busy'")).map(|key| format!(", {key}")),
            );
            format!("type = 'server', service = '{duration}', preempt = '{preempt}'{keys}")
        }
        Facility::SharedProcessor { limit } => {
            keys.retain(|key| !key.starts_with("shift_overlap"));
            format!(
                "type = 'server', service = '{duration}', discipline = 'processor_sharing', sharing_limit = {limit}"
            )
        }
        Facility::Resource { is_preemptive } => {
            blocks += "work_# = { type = 'server', servers = inf, service = 'job.remaining', interruptible = true }";
            format!("type = 'resource', capacity = 2, amount = '1 + job.id % 2', preempt = {is_preemptive}")
        }
    };
    if let Facility::Resource { .. } = facility {
        links.extend([("shifts_#.output", "main_#.capacity"), ("balk_#.output[0]", "main_#.acquire")]);
        links.extend([("main_#.output", "work_#.input"), ("main_#.preempted", "work_#.interrupt")]);
        links.extend([("work_#.interrupted", "main_#.acquire"), ("work_#.output", "main_#.release")]);
        links.push(("work_#.output", "exit_#.input"));
        links.extend(["front_#.queue", "balk_#.queue", "main_#.queue"].map(|input| ("main_#.level", input)));
    } else {
        links.extend([("shifts_#.output", "main_#.servers"), ("balk_#.output[0]", "main_#.input")]);
        links.push(("main_#.output", "exit_#.input"));
        links
            .extend(["front_#.queue", "balk_#.queue", "main_#.queue"].map(|input| ("main_#.waiting", input)));
    }
    links.extend([("front_#.output", "balk_#.input"), ("balk_#.output[1]", "lost")]);
    links.extend([("main_#.dropped", "lost"), ("main_#.reneged", "lost")]);
    let keys = String::from_iter(keys.iter().map(|key| format!(", {key}")));
    _ = writeln!(
        blocks,
        "
        front_# = {{ type = 'assign', inputs.queue = 0, set = {{ seen = 'queue', remaining = '{duration}' }} }}
        balk_# = {{ type = 'router', inputs.queue = 0, ways = 2, rule = 'queue >= {balking_level}' }}
        shifts_# = {{ type = 'schedule', events = [{events}[7, 2]] }}
        main_# = {{ inputs.queue = 0, {own_keys}{keys} }}
        exit_# = {{ type = 'router', ways = 2, rule = 'job.id % 3 == 0' }}"
    );
    let number = |text: &str| text.replace('#', &index.to_string());
    *text += &number(&blocks);
    couplings.extend(links.into_iter().map(|(from, to)| (number(from), number(to))));
}

/// Returns the model, with `relay_counts` zero-time blocks on successive couplings.
fn format_network(stations: &[Station], intervals: [u8; 2], relay_counts: &[usize]) -> String {
    let (mut text, mut couplings) = ("outputs = ['done', 'lost']\n[components]\n".to_string(), Vec::new());
    let has_key = |index: usize, key| matches!(stations.get(index).map(|it| &it.facility), Some(Facility::Server { keys, .. }) if keys.contains(&key));
    for (index, interval) in intervals.into_iter().enumerate() {
        _ = writeln!(
            text,
            "source_{index} = {{ type = 'job_generator', inputs.queue = 0, limit = {JOB_COUNT}, \
             interval = '(randint(0, {interval}) + queue % 2) / 3', attributes.first_seen = 'queue' }}"
        );
        let level =
            if let Facility::Resource { .. } = stations[index].facility { "level" } else { "present" };
        couplings.push((format!("source_{index}.output"), format!("front_{index}.input")));
        couplings.push((format!("main_{index}.{level}"), format!("source_{index}.queue")));
    }
    for (index, station) in stations.iter().enumerate() {
        add_station(index, station, &mut text, &mut couplings);
        for (way, next) in [index + 1, index + 2].into_iter().enumerate() {
            let exit = format!("exit_{index}.output[{way}]");
            let target = if next < stations.len() { format!("front_{next}.input") } else { "done".into() };
            couplings.push((exit.clone(), target));
            if has_key(index, "hold = true") {
                let acknowledgments = match has_key(next, "when_full = 'block'") {
                    true => vec![format!("main_{next}.accepted"), format!("balk_{next}.output[1]")],
                    false => vec![exit],
                };
                couplings
                    .extend(acknowledgments.into_iter().map(|from| (from, format!("main_{index}.release"))));
            }
        }
    }
    let mut targets = BTreeMap::<String, Vec<String>>::new();
    for (index, (mut from, to)) in couplings.into_iter().enumerate() {
        for relay in 0..relay_counts[index % relay_counts.len()] {
            _ = writeln!(text, "relay_{index}_{relay} = {{ type = 'delay', delay = 0 }}");
            targets.entry(from).or_default().push(format!("relay_{index}_{relay}.input"));
            from = format!("relay_{index}_{relay}.output");
        }
        targets.entry(from).or_default().push(to);
    }
    text + "[couplings]\n"
        + &String::from_iter(targets.iter().map(|(from, to)| format!("'{from}' = {to:?}\n")))
}

/// Runs on `partition_count` partitions, after being saved and restored at each of `saved_steps` further steps.
fn run_network(text: &str, partition_count: usize, saved_steps: &[usize]) -> (Departures, Results) {
    let (mut simulation, mut departures) = (start_model(text), Vec::new());
    for &step_count in saved_steps {
        (0..step_count)
            .for_each(|_| _ = simulation.step_with(&mut record_departures(&mut departures)).unwrap());
        let checkpoint = simulation.save().unwrap();
        simulation = start_model(text);
        simulation.restore(&checkpoint).unwrap();
    }
    if partition_count > 1 {
        simulation.divide(&Division::Even(partition_count)).unwrap();
    }
    simulation.run_until_with(END_TIME, &mut record_departures(&mut departures)).unwrap();
    departures.sort_by_key(|(_, _, job)| job.id);
    (departures, simulation.results().unwrap())
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, cases: 48, ..Default::default() })]

    #[test]
    fn jobs_are_conserved_and_relays_partitions_and_checkpoints_change_no_result(
        stations in prop::collection::vec(generate_station(), 2..5),
        intervals in [0..5_u8, 0..5_u8],
        relay_counts in prop::collection::vec(0..3_usize, 1..8),
        saved_steps in prop::collection::vec(0..80_usize, 2),
    ) {
        let text = format_network(&stations, intervals, &[0]);
        let expected = run_network(&text, 1, &[]);
        let ids = Vec::from_iter(expected.0.iter().map(|(_, _, job)| job.id));
        prop_assert!(ids.len() == 2 * JOB_COUNT && ids.is_sorted_by(|a, b| a < b), "{ids:?}\n{text}");
        prop_assert_eq!(&run_network(&text, 1, &saved_steps), &expected, "{}", text);
        prop_assert_eq!(&run_network(&text, 2, &[]), &expected, "{}", text);
        prop_assert_eq!(&run_network(&format_network(&stations, intervals, &relay_counts), 1, &[]), &expected, "{}", text);
    }
}
