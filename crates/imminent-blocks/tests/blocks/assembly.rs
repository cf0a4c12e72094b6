//! `batch`, `unbatch`, `join` and `gate`, against direct computations on whole times, where most events coincide.

use std::collections::BTreeMap;

use imminent::parts::Division;
use imminent_blocks::*;
use imminent_core::observe::Step;
use imminent_core::prelude::*;
use proptest::prelude::*;

/// The time, the key, and the number of zero-time blocks on the path of each job. Its index is its serial number.
type Arrivals = Vec<(u64, u8, usize)>;

const PATH_COUNT: usize = 3;

#[derive(Ports)]
#[output(output: Job)]
struct Top;

fn generate_arrivals() -> impl Strategy<Value = Arrivals> {
    prop::collection::vec((0..12_u64, 0..2_u8, 0..PATH_COUNT), 0..30).prop_map(|mut arrivals| {
        arrivals.sort_by_key(|&(time, ..)| time);
        arrivals
    })
}

/// Adds the sources of `arrivals`, and returns the last block of each path. Jobs have the generator `stream`.
fn add_sources(model: &mut Coupled<Top>, arrivals: &Arrivals, stream: u64) -> Vec<imminent::Handle<Assign>> {
    let add_path = |length: usize| {
        let jobs = arrivals.iter().zip(0..).filter(|((.., other), _)| *other == length).map(
            |(&(time, key, _), serial)| {
                let mut job = Job::new(JobId { generator: stream, serial }, Time::whole(time));
                job.set(Attribute::new("key"), key.into());
                job.set(Attribute::new(&format!("serial_{stream}")), serial as f64);
                (job.created, job)
            },
        );
        let source = model.add(format!("source_{stream}_{length}"), Schedule::new(jobs));
        let path = Vec::from_iter(
            (0..=length).map(|it| model.add(format!("relay_{stream}_{length}_{it}"), Assign::new())),
        );
        model.connect(source.output, path[0].input);
        path.windows(2).for_each(|pair| model.connect(pair[0].output, pair[1].input));
        path[length]
    };
    (0..PATH_COUNT).map(add_path).collect()
}

/// Returns the outputs by time and identity. They must be the same on two partitions, in Classic DEVS, and when
/// restored after any step.
fn collect_outputs(build: impl Fn() -> Coupled<Top>, step_count: usize) -> Vec<(u64, Job)> {
    let run = |settings: Settings, divides: bool, saved_step: Option<usize>| {
        let start = || Simulation::with_settings(build(), settings.enable_checkpoints()).unwrap();
        let (mut simulation, mut outputs) = (start(), Vec::new());
        let mut record = |step: &Step| {
            let jobs = step.outputs().map(|output| output.message.downcast_ref::<Job>().unwrap().clone());
            outputs.extend(jobs.map(|job| (step.time().whole_units(), job)));
        };
        if divides {
            simulation.divide(&Division::Even(2)).unwrap();
        }
        if let Some(step_count) = saved_step {
            (0..step_count).for_each(|_| _ = simulation.step_with(&mut record).unwrap());
            let checkpoint = simulation.save().unwrap();
            simulation = start();
            simulation.restore(&checkpoint).unwrap();
        }
        simulation.run_until_with(Time::whole(100), &mut record).unwrap();
        (outputs, simulation.results().unwrap())
    };
    let (mut outputs, results) = run(Settings::default(), false, None);
    assert_eq!(run(Settings::default(), true, None), (outputs.clone(), results.clone()));
    assert_eq!(run(Settings::default(), false, Some(step_count)), (outputs.clone(), results.clone()));
    outputs.sort_by_key(|(time, job)| (*time, job.id));
    let (mut classic_outputs, classic_results) = run(Settings::classic(), false, None);
    classic_outputs.sort_by_key(|(time, job)| (*time, job.id));
    assert_eq!((&classic_outputs, classic_results), (&outputs, results));
    outputs
}

/// Returns the departure time and the serial numbers of each batch.
fn compute_batches(arrivals: &Arrivals, size: usize, timeout: u64) -> Vec<(u64, Vec<u64>)> {
    let mut batches = Vec::new();
    for key in 0..2 {
        let jobs = Vec::from_iter(
            arrivals.iter().zip(0..).filter(|(it, _)| it.1 == key).map(|(it, serial)| (it.0, serial)),
        );
        let mut rest = &jobs[..];
        while let Some(&(first_time, _)) = rest.first() {
            let count = rest.iter().take(size).take_while(|(time, _)| *time <= first_time + timeout).count();
            let time = if count == size { rest[count - 1].0 } else { first_time + timeout };
            batches.push((time, rest[..count].iter().map(|&(_, serial)| serial).collect()));
            rest = &rest[count..];
        }
    }
    batches.sort();
    batches
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(48))]

    #[test]
    fn batches_match_a_direct_computation_and_unbatch_conserves_jobs(
        arrivals in generate_arrivals(), size in 1..6_usize, timeout in 0..4_u64, step_count in 0..80_usize,
    ) {
        let build = |unbatches: bool| {
            let mut model = Coupled::with_ports(Top);
            let sources = add_sources(&mut model, &arrivals, 0);
            let batch = Batch::new(size).timeout(Time::whole(timeout)).key(Draw::formula("job.key").unwrap());
            let (batch, unbatch) = (model.add("batch", batch), model.add("unbatch", Unbatch::new()));
            sources.iter().for_each(|source| model.connect(source.output, batch.input));
            model.connect(batch.output, unbatch.input);
            model.connect(if unbatches { unbatch.output } else { batch.output }, model.ports().output);
            model
        };
        let expected = compute_batches(&arrivals, size, timeout);
        let mut actual = Vec::from_iter(collect_outputs(|| build(false), step_count).into_iter().map(|(time, batch)| {
            assert_eq!(batch.get(Attribute::new("batch_size")), Some(batch.members().len() as f64));
            assert_eq!(batch.created, batch.members()[0].created);
            (time, Vec::from_iter(batch.members().iter().map(|job| job.id.serial)))
        }));
        actual.sort();
        prop_assert_eq!(&actual, &expected);

        let mut departures = Vec::from_iter(expected.iter().flat_map(|(time, all)| all.iter().map(|&it| (*time, it))));
        departures.sort_unstable();
        let members = collect_outputs(|| build(true), step_count).into_iter().map(|(time, job)| (time, job.id.serial));
        prop_assert_eq!(Vec::from_iter(members), departures);
    }

    #[test]
    fn a_join_matches_jobs_of_equal_key_in_order_of_arrival(
        streams in [generate_arrivals(), generate_arrivals()], amount in 1..4_usize, step_count in 0..80_usize,
    ) {
        let build = || {
            let mut model = Coupled::with_ports(Top);
            let sources = [0, 1].map(|stream| add_sources(&mut model, &streams[stream], stream as u64));
            let join = model.add("join", Join::new([1, amount]).key(Draw::formula("job.key").unwrap()));
            for (input, paths) in sources.iter().enumerate() {
                paths.iter().for_each(|source| model.connect(source.output, join.input.at(input)));
            }
            model.connect(join.output, model.ports().output);
            model
        };
        let mut expected = Vec::new();
        for key in 0..2 {
            let [frames, parts] = streams.each_ref().map(|it| Vec::from_iter(it.iter().zip(0..).filter(|(it, _)| it.1 == key)));
            for ((frame, serial), parts) in frames.into_iter().zip(parts.chunks_exact(amount)) {
                expected.push((frame.0.max(parts[amount - 1].0.0), serial, Some(parts[0].1 as f64)));
            }
        }
        expected.sort_by_key(|&(time, serial, _)| (time, serial));
        let describe = |(time, job): (u64, Job)| (time, job.id.serial, job.get(Attribute::new("serial_1")));
        prop_assert_eq!(Vec::from_iter(collect_outputs(build, step_count).into_iter().map(describe)), expected);
    }

    #[test]
    fn a_gate_applies_the_signals_of_an_instant_to_all_its_arrivals(
        arrivals in generate_arrivals(),
        levels in prop::collection::btree_map(0..14_u64, any::<bool>(), 0..6),
        releases in prop::collection::btree_map(0..14_u64, 0..4_u8, 0..6),
        step_count in 0..80_usize,
    ) {
        let build = || {
            let mut model = Coupled::with_ports(Top);
            let sources = add_sources(&mut model, &arrivals, 0);
            let open = model.add("open", Schedule::new(levels.iter().map(|(&time, &it)| (Time::whole(time), f64::from(it)))));
            let release = model.add("release", Schedule::new(releases.iter().map(|(&time, &it)| (Time::whole(time), f64::from(it)))));
            let (relay, gate) = (model.add("relay", Delay::<f64>::new(0.0)), model.add("gate", Gate::new(false)));
            sources.iter().for_each(|source| model.connect(source.output, gate.input));
            model.connect(open.output, relay.input);
            model.connect(relay.output, gate.open);
            model.connect(release.output, gate.release);
            model.connect(gate.output, model.ports().output);
            model
        };
        let actual = collect_outputs(build, step_count).into_iter().map(|(time, job)| (time, job.id.serial));
        prop_assert_eq!(Vec::from_iter(actual), compute_gate_departures(&arrivals, &levels, &releases));
    }
}

fn compute_gate_departures(
    arrivals: &Arrivals,
    levels: &BTreeMap<u64, bool>,
    releases: &BTreeMap<u64, u8>,
) -> Vec<(u64, u64)> {
    let mut departures = Vec::new();
    for time in 0..14 {
        let arrived_count = arrivals.iter().filter(|arrival| arrival.0 <= time).count();
        let is_open = levels.range(..=time).next_back().is_some_and(|(_, &level)| level);
        let released_count = departures.len() + usize::from(releases.get(&time).copied().unwrap_or(0));
        let total = if is_open { arrived_count } else { arrived_count.min(released_count) };
        departures.extend((departures.len()..total).map(|serial| (time, serial as u64)));
    }
    departures
}

#[test]
fn a_batch_round_trips_through_json_and_its_nesting_is_limited() {
    let mut job = Job::default();
    let depth = (1..).find(|&serial| {
        assert_eq!(serde_json::from_str::<Job>(&serde_json::to_string(&job).unwrap()).unwrap(), job);
        let members = vec![std::mem::replace(&mut job, Job::new(JobId { generator: 0, serial }, Time::ZERO))];
        job.set_members(members).is_err()
    });
    assert_eq!(depth, Some(33));
}
