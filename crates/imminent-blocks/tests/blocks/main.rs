//! Tests of block behavior that the conformance cases and the examples do not cover.

// The derive macro refers to its types through `imminent`.
extern crate imminent_core as imminent;

mod assembly;
mod job;
mod process;
mod scale;
mod stations;
mod ties;

use imminent_blocks::*;
use imminent_core::observe::Step;
use imminent_core::prelude::*;
use imminent_core::statistics::Quantiles;
use proptest::prelude::*;

/// Runs `model`, and returns every message of type `T` that is sent, with its time.
fn collect_sent<T: Message>(model: Coupled, until: u64) -> Vec<(f64, T)> {
    let mut all = Vec::new();
    let mut record = |step: &Step| {
        all.extend(
            step.sent()
                .filter_map(|it| Some((step.time().as_f64(), it.message.downcast_ref::<T>()?.clone()))),
        );
    };
    Simulation::new(model).unwrap().run_until_with(Time::whole(until), &mut record).unwrap();
    all
}

#[test]
fn rate_change_keeps_progress_and_random_attributes() {
    let jobs = |rates: &[(u64, f64)]| {
        let generator = JobGenerator::every(Time::whole(10)).limit(2);
        let [size, at] = ["uniform(0, 1)", "t"].map(|text| Draw::formula(text).unwrap());
        let mut model = Coupled::new();
        let source = model.add("source", generator.attribute("size", size).attribute("at", at));
        let schedule =
            model.add("plan", Schedule::new(rates.iter().map(|&(time, rate)| (Time::whole(time), rate))));
        model.connect(schedule.output, source.rate);
        collect_sent::<Job>(model, 100)
    };
    let (steady, varied) = (jobs(&[]), jobs(&[(4, 0.0), (20, 2.0)]));
    assert_eq!(varied.iter().map(|(time, _)| *time).collect::<Vec<_>>(), [23.0, 28.0]);
    for ((_, steady), (time, job)) in steady.iter().zip(&varied) {
        assert_eq!((job.created.as_f64(), job.get(Attribute::new("at"))), (*time, Some(*time)));
        assert_eq!(job.get(Attribute::new("size")), steady.get(Attribute::new("size")));
    }
}

#[test]
fn presampling_changes_no_value_and_raises_no_error_early() {
    let sample_until_error = |formula: &str| {
        let (mut draw, mut times) = (Draw::formula(formula).unwrap(), Vec::new());
        let all = || {
            (0..10_000).for_each(|_| times.push(draw.sample_time(&EvaluationContext::new(Time::ZERO, None))))
        };
        assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(all)).is_err());
        times
    };
    // A formula that reads the clock is sampled one value at a time.
    let (presampled, unbuffered) =
        (sample_until_error("uniform(-1, 200)"), sample_until_error("uniform(-1, 200) + t"));
    assert!(
        presampled.len() > 40 && presampled == unbuffered,
        "{} and {}",
        presampled.len(),
        unbuffered.len()
    );
}

#[test]
fn schedule_cycles_can_overlap() {
    let mut model = Coupled::new();
    model.add("plan", Schedule::new([(Time::whole(4), 'b'), (Time::ZERO, 'a')]).repeat(Time::whole(2)));
    let mut events = collect_sent::<char>(model, 6);
    events.sort_by(|a, b| a.partial_cmp(b).unwrap());
    assert_eq!(events, [(0.0, 'a'), (2.0, 'a'), (4.0, 'a'), (4.0, 'b'), (6.0, 'a'), (6.0, 'b')]);
}

#[test]
fn job_takes_40_bytes_and_round_trips_through_json() {
    let mut job = Job::new(JobId { generator: 1, serial: 2 }, Time::new(0.5));
    job.set(Attribute::new("size"), 3.0);
    job.set(Attribute::new("class"), 1.0);
    assert_eq!(serde_json::from_str::<Job>(&serde_json::to_string(&job).unwrap()).unwrap(), job);
    assert_eq!(size_of::<Job>(), 40);
}

#[test]
fn fast_path_and_general_path_give_the_same_sub_tick_time() {
    let compute_time = |sevenths| Period::ratio(1, 7).multiply_rounded(sevenths);
    for has_meter in [false, true] {
        let mut model = Coupled::new();
        let source = model.add("source", Schedule::new([(compute_time(3), Job::default())]));
        let (server, meter) = (model.add("server", Server::new(1.0)), model.add("meter", Tally::new()));
        let delay = model.add("delay", Delay::<Job>::new(Period::ratio(3, 7)));
        model.connect(source.output, server.input);
        model.connect(server.output, delay.input);
        if has_meter {
            model.connect(server.present, meter.input);
        }
        assert_eq!(collect_sent::<Job>(model, 5)[2].0, compute_time(13).as_f64(), "has_meter: {has_meter}");
    }
}

#[test]
fn shortest_treats_a_load_of_negative_zero_as_zero() {
    let mut model = Coupled::new();
    let source = model.add("source", JobGenerator::every(1.0).limit(1));
    let (router, sink) = (model.add("router", Router::shortest(2)), model.add("sink", Transducer::new()));
    for (index, load) in [0.0, -0.0].into_iter().enumerate() {
        let schedule = model.add(format!("load_{index}"), Schedule::new([(Time::ZERO, load)]));
        model.connect(schedule.output, router.load.at(index));
    }
    model.connect(source.output, router.input);
    model.connect(router.output.at(0), sink.solved);
    let mut simulation = Simulation::new(model).unwrap();
    simulation.run().unwrap();
    assert_eq!(simulation.results().unwrap().number("sink.solved"), Some(1.0));
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_multiple_of_a_period_is_rounded_once(numerator in 1..1000_u64, denominator in 1..1000_u64, count in 0..10_000_000_u64) {
        let twice = 2 * u128::from(numerator * count) * 1_000_000_000 / u128::from(denominator);
        prop_assert_eq!(u128::from(Period::ratio(numerator, denominator).multiply_rounded(count).ticks()), twice.div_ceil(2));
    }

    #[test]
    fn an_event_list_is_a_stable_sort(
        rounds in prop::collection::vec(prop::collection::vec(0..12_u64, 0..25), 0..8),
    ) {
        let (mut list, mut expected, mut items) = (EventList::new(), Vec::new(), 0..);
        let mut rounds = rounds.into_iter();
        while rounds.len() > 0 || !expected.is_empty() {
            for (delay, item) in rounds.next().into_iter().flatten().map(Time::whole).zip(&mut items) {
                list.add(delay, item);
                expected.push((list.now() + delay, item));
            }
            expected.sort();
            let (time, mut taken) = (list.now() + list.time_left(), Vec::new());
            let imminent: Vec<_> = list.due().map(|&item| (time, item)).collect();
            list.take_due(|item| taken.push((time, item)));
            let count = expected.partition_point(|&(due, _)| due == expected[0].0);
            prop_assert_eq!(&imminent, &taken);
            prop_assert_eq!(taken, Vec::from_iter(expected.drain(..count)));
            prop_assert_eq!(list.len(), expected.len());
        }
    }

    /// Coupling `present` disables the fast path.
    #[test]
    fn fast_path_and_general_path_give_the_same_results(
        seed in 0..1000_u64,
        queue_limit in 0..6_usize,
        shifts in prop::collection::vec((0..60_u64, 0..4_u8), 0..5),
    ) {
        let run = |has_meter: bool| {
            let [interval, service] = ["randint(0, 2)", "randint(0, 4)"].map(|it| Draw::formula(it).unwrap());
            let mut model = Coupled::new();
            let jobs = model.add("jobs", JobGenerator::every(interval));
            let schedule = shifts.iter().map(|&(time, servers)| (Time::whole(time), f64::from(servers)));
            let schedule = model.add("plan", Schedule::new(schedule));
            let server = model.add("desk", Server::new(service).servers(2).queue_limit(queue_limit));
            let (stats, meter) = (model.add("stats", Transducer::new()), model.add("watcher", Sum::new(0.0)));
            model.connect(jobs.output, server.input);
            model.connect(schedule.output, server.servers);
            model.connect(server.output, stats.solved);
            if has_meter {
                model.connect(server.present, meter.input);
            }
            let settings = Settings::default().seed(seed).warm_up(Time::whole(7));
            let mut simulation = Simulation::with_settings(model, settings).unwrap();
            simulation.run_until(Time::whole(80)).unwrap();
            simulation.results().unwrap()
        };
        prop_assert_eq!(run(false), run(true));
    }

    #[test]
    fn quantiles_are_within_their_bound(draws in prop::collection::vec((0..u64::MAX, 1..64_u32), 1..50), at in 0.01..1_f64) {
        let mut times: Vec<_> = draws.iter().map(|(ticks, shift)| Time::from_ticks(ticks >> shift)).collect();
        let mut quantiles = Quantiles::default();
        times.iter().for_each(|&time| quantiles.add(time.as_f64(), 1));
        times.sort();
        let exact = times[(at * times.len() as f64).ceil() as usize - 1].as_f64();
        prop_assert!((quantiles.at(at).unwrap() - exact).abs() <= 0.002 * exact);
    }
}
