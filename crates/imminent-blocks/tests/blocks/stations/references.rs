//! Property tests against direct computations in whole times, where most events coincide.

use proptest::prelude::*;

use super::{compute_departure_times, run_server};

const END_TIME: u64 = 600;

fn generate_jobs(min_work: u64) -> impl Strategy<Value = Vec<[u64; 3]>> {
    prop::collection::vec([0..25_u64, min_work..5, 0..3], 1..16).prop_map(|mut jobs| {
        jobs.sort_by_key(|job| job[0]);
        jobs
    })
}

#[derive(Clone, Debug)]
struct Machine {
    time_to_failure: u64,
    time_to_repair: u64,
    counts_busy_time: bool,
    restarts: bool,
    has_order: bool,
}

/// Advances one server by one unit at a time. Returns the departure times, and the units of service, setup and repair.
fn simulate_machine(jobs: &[[u64; 3]], machine: &Machine) -> (Vec<f64>, [u64; 3]) {
    let (mut departures, mut totals, mut queue) = (vec![0.0; jobs.len()], [0; 3], Vec::new());
    let (mut current, mut setup_left, mut work_left, mut last_key) = (None, 0, 0, 0);
    let (mut uptime_left, mut repair_left) = (machine.time_to_failure, 0);
    for now in 0..END_TIME {
        queue.extend((0..jobs.len()).filter(|&index| jobs[index][0] == now));
        let get_rank = |&position: &usize| {
            let [arrival, _, kind] = jobs[queue[position]];
            machine.has_order.then(|| 4 * i64::from(kind != last_key) - ((kind + 1) * (now - arrival)) as i64)
        };
        if current.is_none()
            && repair_left == 0
            && let Some(position) = (0..queue.len()).min_by_key(get_rank)
        {
            let index = queue.remove(position);
            let [_, work, kind] = jobs[index];
            (current, work_left) = (Some(index), work);
            (setup_left, last_key) = (if kind == last_key { 0 } else { last_key + 1 }, kind);
        }
        if repair_left > 0 {
            (repair_left, totals[2]) = (repair_left - 1, totals[2] + 1);
            continue;
        }
        let is_serving = current.is_some() && setup_left == 0;
        if is_serving {
            (work_left, totals[0]) = (work_left - 1, totals[0] + 1);
            current
                .take_if(|_| work_left == 0)
                .into_iter()
                .for_each(|index| departures[index] = (now + 1) as f64);
        } else if current.is_some() {
            (setup_left, totals[1]) = (setup_left - 1, totals[1] + 1);
        }
        uptime_left -= u64::from(is_serving || !machine.counts_busy_time);
        if uptime_left == 0 {
            (uptime_left, repair_left) = (machine.time_to_failure, machine.time_to_repair);
            work_left = current.filter(|_| machine.restarts).map_or(work_left, |index| jobs[index][1]);
        }
    }
    (departures, totals)
}

/// Subtracts the service of each interval between two events from every job in service.
fn simulate_sharing(jobs: &[[u64; 3]], server_count: usize, limit: usize) -> Vec<f64> {
    let mut remaining = Vec::from_iter(jobs.iter().map(|job| job[1] as f64));
    let (mut departures, mut now) = (vec![f64::NAN; jobs.len()], 0.0);
    while departures.iter().any(|time| time.is_nan()) {
        let present =
            (0..jobs.len()).filter(|&index| jobs[index][0] as f64 <= now && departures[index].is_nan());
        let served = Vec::from_iter(present.take(limit));
        let rate = (server_count as f64 / served.len() as f64).min(1.0);
        let arrivals = jobs.iter().map(|job| job[0] as f64).filter(|&time| time > now);
        let next = served
            .iter()
            .map(|&index| now + remaining[index] / rate)
            .chain(arrivals)
            .fold(f64::MAX, f64::min);
        for index in served {
            remaining[index] -= (next - now) * rate;
            if remaining[index] < 1e-11 {
                departures[index] = next;
            }
        }
        now = next;
    }
    departures
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, cases: 96, ..Default::default() })]

    #[test]
    fn setups_failures_and_an_order_match_a_simulation_in_unit_steps(
        jobs in generate_jobs(1),
        (time_to_failure, time_to_repair) in (4..12_u64, 0..4_u64),
        [counts_busy_time, restarts, has_order] in any::<[bool; 3]>(),
    ) {
        let keys = format!(
            "setup = 'last_key + 1', setup_key = 'job.kind', initial_key = 0, time_to_failure = {time_to_failure}, \
             time_to_repair = {time_to_repair}, failure_clock = '{}', on_failure = '{}'{}",
            if counts_busy_time { "busy" } else { "elapsed" },
            if restarts { "restart" } else { "resume" },
            if has_order { ", order = '4 * (job.kind != last_key) - (job.kind + 1) * waited'" } else { "" },
        );
        let (actual, results) = run_server(&jobs, &keys, END_TIME);
        let machine = Machine { time_to_failure, time_to_repair, counts_busy_time, restarts, has_order };
        let (expected, totals) = simulate_machine(&jobs, &machine);
        prop_assert_eq!(actual, expected);
        for (key, total) in ["desk.utilization", "desk.setup", "desk.down"].into_iter().zip(totals) {
            prop_assert!((results.number(key).unwrap() * END_TIME as f64 - total as f64).abs() < 1e-6, "{key}: {total}");
        }
    }

    #[test]
    fn processor_sharing_matches_a_direct_computation(
        jobs in generate_jobs(0),
        server_count in 1..4_usize,
        limit in prop_oneof![1..5_usize, Just(100)],
    ) {
        let keys = format!("discipline = 'processor_sharing', servers = {server_count}, sharing_limit = {limit}");
        let (actual, results) = run_server(&jobs, &keys, END_TIME);
        let expected = simulate_sharing(&jobs, server_count, limit);
        prop_assert!(actual.len() == expected.len());
        prop_assert!(actual.iter().zip(&expected).all(|(a, b)| (a - b).abs() < 2e-9), "{actual:?}, not {expected:?}");
        let work = results.number("desk.utilization").unwrap() * (END_TIME * server_count as u64) as f64;
        prop_assert!((work - jobs.iter().map(|job| job[1] as f64).sum::<f64>()).abs() < 1e-6);
    }

    /// Job n leaves a station once it is served and job n − `buffer` − 1 has left the next one.
    #[test]
    fn a_line_with_blocking_matches_its_recurrence(jobs in generate_jobs(0), buffer in 0..3_usize) {
        let components = format!(
            "line = {{ type = 'server', count = 3, service = '(job.work + i * job.kind) % 5', hold = 'i < 2', \
             when_full = 'block', queue_limit = 'if(i == 0, inf, {buffer})' }}"
        );
        let couplings = "'jobs.output' = 'line[0].input'
            'line[i].output' = 'line[i + 1].input'
            'line[i + 1].accepted' = 'line[i].release'
            'line[2].output' = 'done'";
        let (actual, results) = compute_departure_times(&jobs, &components, couplings, END_TIME);
        let (mut departures, mut blocked) = (Vec::<[u64; 3]>::new(), [0; 3]);
        for (n, &[mut time, work, kind]) in jobs.iter().enumerate() {
            let row = std::array::from_fn(|station| {
                let end = time.max(departures.last().map_or(0, |row| row[station])) + (work + station as u64 * kind) % 5;
                let earlier = n.checked_sub(buffer + 1).and_then(|earlier| departures[earlier].get(station + 1));
                time = end.max(earlier.copied().unwrap_or(0));
                blocked[station] += time - end;
                time
            });
            departures.push(row);
        }
        prop_assert_eq!(actual, Vec::from_iter(departures.iter().map(|row| row[2] as f64)));
        for (station, total) in blocked.into_iter().enumerate().take(2) {
            let share = results.number(&format!("line[{station}].blocked")).unwrap();
            prop_assert!((share * END_TIME as f64 - total as f64).abs() < 1e-6);
        }
    }
}
