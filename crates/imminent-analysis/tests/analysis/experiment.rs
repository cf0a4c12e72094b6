//! Sweeps of small models written in Rust.

use imminent_analysis::experiment::*;
use imminent_blocks::{Draw, JobGenerator, Server};
use imminent_config::factory::{Overrides, Parameters, Recipe, Scenario};
use imminent_core::prelude::*;

/// M/M/1 at a load of 0.5, whose mean wait is 1.
fn create_queue(parameters: &Parameters) -> Scenario {
    let [interval, service] = ["exponential(2)", "exponential(1)"].map(|text| Draw::formula(text).unwrap());
    let mut model = Coupled::new();
    let arrivals = model.add("arrivals", JobGenerator::every(interval));
    let desk = model.add("desk", Server::new(parameters.draw("service", service)));
    model.connect(arrivals.output, desk.input);
    Scenario::new(model).until(parameters.time("until", Time::whole(1000))).warm_up(Time::whole(50))
}

/// Executes each batch in reverse, round-trips the results through JSON, and stops the sweep after this many runs.
struct ReverseExecutor(usize);

impl Executor for ReverseExecutor {
    fn execute(&mut self, plan: &Plan<'_>, batch: &[Run]) -> Vec<RunResult> {
        let execute_run = |run: &Run| {
            if plan.progress().finished_count() == self.0 {
                plan.progress().stop();
            }
            serde_json::from_str(&serde_json::to_string(&plan.execute_run(*run)).unwrap()).unwrap()
        };
        batch.iter().rev().map(execute_run).collect::<Vec<_>>().into_iter().rev().collect()
    }
}

#[test]
fn intervals_match_student_t_quantiles() {
    // From scipy.stats.t.ppf.
    let table =
        [(2, 0.95, 12.706204736), (3, 0.99, 9.924843201), (10, 0.95, 2.262157163), (1001, 0.9, 1.646378817)];
    for (runs, confidence, t) in table {
        let values: Vec<_> = (0..runs).map(f64::from).collect();
        let standard_error = (f64::from(runs + 1) / 12.0).sqrt();
        let margin = Estimate::of(&values, confidence).interval.unwrap().half_width();
        assert!((margin / standard_error - t).abs() < 1e-8, "{runs}: {}", margin / standard_error);
    }
}

#[test]
fn insufficient_data_gives_no_interval() {
    let estimate =
        |values: &[f64]| Some(Estimate::of(values, 0.95)).map(|it| (it.mean, it.interval)).unwrap();
    assert_eq!(estimate(&[]), (None, None));
    assert_eq!(estimate(&[3.0]), (Some(3.0), None));
    assert_eq!(estimate(&[f64::INFINITY, 1.0]), (Some(f64::INFINITY), None));
    assert_eq!(estimate(&[0.1; 7]), (Some(0.1), Some(Interval { low: 0.1, high: 0.1 })));
}

#[test]
fn interval_coverage_matches_confidence_level() {
    let mut covered = [0; 2];
    for seed in 0..400 {
        let report = Sweep::new().settings(Settings::default().seed(seed)).run(&create_queue).unwrap();
        for (count, (key, mean)) in covered.iter_mut().zip([("desk.wait", 1.0), ("desk.utilization", 0.5)]) {
            *count += u32::from(report.estimate(&report.points()[0], key).interval.unwrap().contains(mean));
        }
    }
    // 380 are expected, with a standard deviation of 4.4.
    assert!(covered.iter().all(|count| (367..=393).contains(count)), "{covered:?}");
}

#[test]
fn report_is_independent_of_executor() {
    let sweep = Sweep::new().vary("service", ["1", "uniform(0, 2)"]).vary("until", [200, 400]);
    let sweep = sweep.precision(Precision::relative(0.05).of("desk.wait"));
    let execute = |executor: &mut dyn Executor| Plan::new(&sweep, &create_queue).unwrap().execute(executor);
    let report = execute(&mut ReverseExecutor(usize::MAX));
    for threads in [1, 5] {
        assert_eq!(report, execute(&mut ThreadPoolExecutor::new(threads.try_into().ok()).unwrap()));
    }
    let expected = [("service".into(), "1".into()), ("until".into(), "400".into())];
    assert_eq!(report.points()[1].parameters(), expected);
    for point in report.points() {
        let wait = report.estimate(point, "desk.wait");
        let relative = wait.interval.unwrap().half_width() / wait.mean.unwrap();
        assert!(wait.run_count > 10 && (0.03..=0.05).contains(&relative), "{wait:?}");
    }
}

#[test]
fn zero_variance_does_not_hide_rare_event() {
    let rarely_busy = |_: &Parameters| {
        let mut model = Coupled::new();
        let first = Draw::formula("if(bernoulli(0.02), 0, 5)").unwrap();
        let arrivals = model.add("arrivals", JobGenerator::every(first).limit(1));
        let desk = model.add("desk", Server::new(2.0));
        model.connect(arrivals.output, desk.input);
        Scenario::new(model).until(Time::whole(1))
    };
    for seed in 0..5 {
        let sweep = Sweep::new().settings(Settings::default().seed(seed));
        let report = sweep.precision("desk.utilization=0.005".parse().unwrap()).run(&rarely_busy).unwrap();
        let busy = report.estimate(&report.points()[0], "desk.utilization");
        assert!((busy.mean.unwrap() - 0.02).abs() < 0.01, "{busy:?}");
    }
}

#[test]
fn unmet_precision_is_reported() {
    let sweep =
        Sweep::new().precision("desk.wait=1e-9".parse().unwrap()).replications(1).max_replications(25);
    let report = sweep.run(&create_queue).unwrap();
    assert_eq!(report.points()[0].rows().len(), 25);
    assert!(report.imprecise(&report.points()[0]).eq(["desk.wait"]));
}

#[test]
fn common_random_numbers_narrow_interval_of_difference() {
    let report =
        Sweep::new().vary("service", ["exponential(1)", "exponential(1.01)"]).run(&create_queue).unwrap();
    let [base, slower] = report.points() else { panic!() };
    let difference = report.difference(slower, base, "desk.wait").interval.unwrap();
    assert!(difference.low > 0.0);
    assert!(
        difference.half_width() < report.estimate(base, "desk.wait").interval.unwrap().half_width() / 10.0
    );
}

#[test]
fn failed_run_is_isolated_and_reproducible() {
    let service = "if(bernoulli(0.001), -1, 1)";
    let report = Sweep::new().vary("service", [service]).replications(20).run(&create_queue).unwrap();
    let (point, failed) = (&report.points()[0], report.failures().count());
    assert!(failed > 0 && failed < 20);
    assert_eq!(report.estimate(point, "desk.wait").run_count, 20 - failed);
    for row in point.rows() {
        let scenario = create_queue.build(&Overrides::new().with("service", service)).unwrap();
        let mut simulation = scenario.start(Settings::default().seed(row.seed)).unwrap();
        let repeated = simulation.run_until(Time::whole(1000)).map(|_| simulation.results().unwrap());
        assert_eq!(repeated.as_ref().err().map(ToString::to_string), row.failure);
        let wait = repeated.ok().and_then(|results| results.number("desk.wait"));
        assert_eq!(wait, report.value(row, "desk.wait"));
    }
}

#[test]
fn stopped_sweep_retains_finished_runs() {
    let sweep = Sweep::new();
    let complete = sweep.run(&create_queue).unwrap();
    let partial = Plan::new(&sweep, &create_queue).unwrap().execute(&mut ReverseExecutor(4));
    assert_eq!(partial.points()[0].rows(), &complete.points()[0].rows()[6..]);
}

#[test]
fn invalid_sweep_is_rejected_before_any_run() {
    let cases = [
        (Sweep::new().vary("service", [1]).vary("service", [2]), "varied twice"),
        (Sweep::new().vary("servise", [1]), "did you mean `service`"),
        (Sweep::new().vary("service", ["1", "exponential(-1)"]), "at service=exponential(-1)"),
        (Sweep::new().vary("service", 0..), "at most"),
        (Sweep::new().replications(0), "not 0"),
        (Sweep::new().confidence(95.0), "confidence"),
        (Sweep::new().precision(Precision::absolute(0.0)), "positive"),
        (Sweep::new().results(["desk.weit"]), "did you mean `desk.wait`"),
    ];
    for (sweep, expected) in cases {
        let error = sweep.run(&create_queue).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn ranges_are_exact_and_bounded() {
    let values = |text: &str| text.parse::<Factor>().map(|factor| factor.values.join(" "));
    assert_eq!(values("x=1..0:-0.25").unwrap(), "1 0.75 0.5 0.25 0");
    assert_eq!(values("x=-1..4:2,7..7").unwrap(), "-1 1 3 7");
    for invalid in
        ["x", "x=", "x=1,,2", "x=3..1", "x=0.1..0.9", "x=1..2:0", "x=1..inf", "x=1..1e12", "x=1:5", "x=a..b"]
    {
        assert!(values(invalid).is_err(), "{invalid}");
    }
}

/// The run stops at an exponential time with mean 100.
fn create_failure_model(parameters: &Parameters) -> Scenario {
    let mut model = Coupled::new();
    let failure =
        model.add("failure", JobGenerator::every(Draw::formula("exponential(100)").unwrap()).limit(1));
    let end = model.add("end", imminent_blocks::Stop::new());
    model.connect(failure.output, end.input);
    Scenario::new(model).until(parameters.time("until", Time::INFINITY))
}

#[test]
fn censored_result_has_a_lower_bound_and_no_mean() {
    let sweep = Sweep::new().vary("until", ["100", "inf"]).replications(4000);
    let report = sweep.precision("end.time=50%".parse().unwrap()).run(&create_failure_model).unwrap();
    let [censored, complete] = report.points() else { panic!() };
    let estimate = report.estimate(censored, "end.time");
    let censoring = estimate.censoring.unwrap();
    assert_eq!((estimate.mean, estimate.interval), (None, None));
    assert_eq!(estimate.run_count + censoring.censored_count, 4000);
    // P(T <= 100) = 1 - 1/e, and E[min(T, 100)] is 100 times that. The tolerances are 4 standard errors.
    let fraction = 1.0 - (-1_f64).exp();
    assert!((censoring.observed_fraction - fraction).abs() < 0.03, "{censoring:?}");
    assert!((censoring.lower_bound - 100.0 * fraction).abs() < 2.3, "{censoring:?}");
    assert!(report.imprecise(censored).eq(["end.time"]));
    assert_eq!(report.difference(complete, censored, "end.time").mean, None);

    assert!((report.estimate(complete, "end.time").mean.unwrap() - 100.0).abs() < 6.4);
    assert_eq!(report.imprecise(complete).count(), 0);
}

#[test]
fn warnings_that_differ_in_numbers_are_counted_together() {
    #[derive(Debug, Ports)]
    struct Reporter(usize, f64);
    impl Atomic for Reporter {
        fn initialize(&mut self, setup: &mut Setup) {
            self.1 = setup.random().random();
        }

        fn time_advance(&self) -> Time {
            Time::INFINITY
        }

        fn results(&self, _: Time, out: &mut Results) {
            out.report("level", self.1);
            (0..self.0).filter(|_| self.1 > 0.5).for_each(|_| out.warn(format!("the level is {:e}", self.1)));
        }
    }
    let build = |parameters: &Parameters| {
        let mut model = Coupled::new();
        model.add("reporter", Reporter(parameters.count("repeats", 0), 0.0));
        model
    };
    let sweep = Sweep::new().vary("repeats", 0..3).replications(40);
    let report = Plan::new(&sweep, &build).unwrap().execute(&mut ReverseExecutor(usize::MAX));
    let is_high = |row: &&RunRecord| report.value(row, "reporter.level").unwrap() > 0.5;
    let high_rows = Vec::from_iter(report.points()[0].rows().iter().filter(is_high));
    let [summary] = report.warnings() else { panic!("{:?}", report.warnings()) };
    assert_eq!(summary.run_counts, [(1, high_rows.len()), (2, high_rows.len())].into());
    assert_eq!((summary.example_point, summary.example_seed), (1, high_rows[0].seed));
}
