//! A naive simulator of a [`Network`] in integer time. It sorts all of a station's jobs whenever it decides.

use imminent_blocks::{Discipline, Preempt};

use super::network::{Departures, END_TIME, Facility, Network, Station};

#[derive(Clone, Copy)]
struct JobRecord {
    created: u64,
    id: (u64, u64),
    arrival: u64,
    remaining: u64,
    deadline: Option<u64>,
    /// The completion time, if the job was in service when the instant began.
    end: Option<u64>,
}

#[derive(Default)]
struct State {
    /// The number of servers, or the available amount.
    available: u64,
    jobs: Vec<JobRecord>,
    /// The time and the amount of each future release.
    releases: Vec<(u64, u64)>,
    /// The sum of the queue length over time.
    queue_area: u64,
}

/// Sorts the jobs in order of service, and returns how many of them get a server or their amount.
fn select_jobs(station: &Station, state: &mut State) -> usize {
    let is_preemptive =
        matches!(station.facility, Facility::Server { preempt, .. } if preempt != Preempt::None);
    state.jobs.sort_by_key(|job| (job.arrival, job.created, job.id));
    if station.discipline == Discipline::Lifo {
        state.jobs.reverse();
    }
    let get_priority = |job: &JobRecord| station.priority.map(|priority| priority.evaluate(job.id));
    state.jobs.sort_by_key(|job| (is_preemptive || job.end.is_none(), get_priority(job), job.end.is_none()));
    match station.facility {
        Facility::Server { .. } => {
            let unpreemptible_count =
                state.jobs.iter().filter(|job| !is_preemptive && job.end.is_some()).count();
            (state.available as usize).min(state.jobs.len()).max(unpreemptible_count)
        }
        Facility::Resource { amount, .. } => {
            let fits = |count: &usize| {
                state.jobs[..*count].iter().map(|job| 1 + amount.evaluate(job.id)).sum::<u64>()
                    <= state.available
            };
            (1..=state.jobs.len()).take_while(fits).count()
        }
    }
}

fn preempt(station: &Station, job: &mut JobRecord, now: u64) {
    if let (Some(end), Facility::Server { preempt: Preempt::Resume, .. }) =
        (job.end.take(), &station.facility)
    {
        job.remaining = end - now;
    }
}

/// Makes the grants and completes the services of zero length. Returns the jobs that leave, with their port indices.
fn grant(station: &Station, state: &mut State, now: u64) -> Vec<(usize, JobRecord)> {
    let selected_count = select_jobs(station, state);
    let Facility::Resource { amount, .. } = station.facility else {
        let completed = Vec::from_iter(state.jobs.extract_if(..selected_count, |job| job.remaining == 0));
        let displaced =
            state.jobs[selected_count - completed.len()..].iter_mut().rev().filter(|job| job.end.is_some());
        displaced.take(completed.len()).for_each(|job| preempt(station, job, now));
        return completed.into_iter().map(|job| (0, job)).collect();
    };
    for job in &state.jobs[..selected_count] {
        state.available -= 1 + amount.evaluate(job.id);
        state.releases.push((now + job.remaining, 1 + amount.evaluate(job.id)));
    }
    state.jobs.drain(..selected_count).map(|job| (0, job)).collect()
}

/// Removes the overdue jobs, and then the last arrivals beyond the limit.
fn expire(station: &Station, state: &mut State, now: u64) -> Vec<(usize, JobRecord)> {
    let selected_count = select_jobs(station, state);
    let mut waiting = state.jobs.split_off(selected_count);
    let mut leaving =
        Vec::from_iter(waiting.extract_if(.., |job| job.deadline == Some(now)).map(|job| (2, job)));
    let get_priority = |job: &JobRecord| station.priority.map(|priority| priority.evaluate(job.id));
    waiting.sort_by_key(|job| (job.arrival == now, get_priority(job), job.created, job.id));
    while station.queue_limit.is_some_and(|limit| waiting.len() > limit)
        && let Some(job) = waiting.pop_if(|job| job.arrival == now)
    {
        leaving.push((1, job));
    }
    state.jobs.append(&mut waiting);
    leaving
}

fn end_instant(station: &Station, state: &mut State, now: u64) {
    let selected_count = select_jobs(station, state);
    let (selected, waiting) = state.jobs.split_at_mut(selected_count);
    for job in selected {
        (job.end, job.deadline) = (job.end.or(Some(now + job.remaining)), None);
    }
    waiting.iter_mut().for_each(|job| preempt(station, job, now));
    state.queue_area += if now < END_TIME { waiting.len() as u64 } else { 0 };
}

/// Returns the departures, and the mean queue length of each station.
pub fn simulate(Network { sources, stations }: &Network) -> (Departures, Vec<f64>) {
    let mut states = Vec::from_iter(stations.iter().map(|station| {
        let (Facility::Server { server_count: available, .. }
        | Facility::Resource { capacity: available, .. }) = station.facility;
        State { available, ..State::default() }
    }));
    let mut departures = Vec::new();
    for now in 0..=END_TIME {
        let (mut arrivals, mut leaving) = (Vec::new(), Vec::new());
        for (generator, source) in (0..).zip(sources) {
            let serials =
                (0..source.job_count).filter(|serial| source.first + serial * source.interval == now);
            arrivals.extend(serials.map(|serial| (source.station, now, (generator, serial))));
        }
        for (index, (station, state)) in stations.iter().zip(&mut states).enumerate() {
            leaving
                .extend(state.jobs.extract_if(.., |job| job.end == Some(now)).map(|job| (index, (0, job))));
            if let Facility::Server { shifts, .. } = &station.facility {
                state.available =
                    shifts.iter().find(|(time, _)| *time == now).map_or(state.available, |&(_, count)| count);
            }
        }
        loop {
            for (index, (port, job)) in leaving.drain(..) {
                departures.push((index, port, now, job.id));
                arrivals.push((
                    index + 1 + stations[index].routes[port].evaluate(job.id) as usize,
                    job.created,
                    job.id,
                ));
            }
            for (index, created, id) in arrivals.drain(..).filter(|(index, ..)| *index < stations.len()) {
                let (remaining, timeout) = (stations[index].duration.evaluate(id), stations[index].timeout);
                let deadline = timeout.map(|timeout| now + timeout.evaluate(id));
                states[index].jobs.push(JobRecord {
                    created,
                    id,
                    arrival: now,
                    remaining,
                    deadline,
                    end: None,
                });
            }
            for state in &mut states {
                state.available += state
                    .releases
                    .extract_if(.., |(time, _)| *time == now)
                    .map(|(_, amount)| amount)
                    .sum::<u64>();
            }
            for phase in [grant, expire] {
                if leaving.is_empty() {
                    for (index, (station, state)) in stations.iter().zip(&mut states).enumerate() {
                        leaving.extend(
                            phase(station, state, now).into_iter().map(|departure| (index, departure)),
                        );
                    }
                }
            }
            if leaving.is_empty() {
                break;
            }
        }
        stations.iter().zip(&mut states).for_each(|(station, state)| end_instant(station, state, now));
    }
    departures.sort_unstable();
    (departures, states.iter().map(|state| state.queue_area as f64 / END_TIME as f64).collect())
}
