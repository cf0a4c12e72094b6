//! Scenarios, paired differences, the selection of the best point and the warm-up, each over many seeds.

use imminent_analysis::experiment::*;
use imminent_blocks::{Draw, JobGenerator, Server};
use imminent_config::factory::{Overrides, Parameters, Recipe, Scenario};
use imminent_core::prelude::*;
use rand_distr::{Distribution, Exp1, StandardNormal};

/// Reports `cost` and `wait`, whose means are parameters. `cost` is normal, and `wait` is skewed.
#[derive(Debug, Ports)]
struct Noise {
    /// Selects a stream of its own for each design point. The other stream is common to all.
    stream: String,
    cost: f64,
    wait: f64,
}

impl Atomic for Noise {
    fn initialize(&mut self, setup: &mut Setup) {
        let (mut common, mut own) = (setup.random(), setup.random_for(&self.stream));
        let [shared, separate]: [f64; 2] = [&mut common, &mut own].map(|it| StandardNormal.sample(&mut **it));
        self.cost += 5.0 * shared + separate;
        self.wait *= Exp1.sample_iter(&mut *own).take(10).map(|it: f64| it / 10.0).sum::<f64>();
    }

    fn time_advance(&self) -> Time {
        Time::INFINITY
    }

    fn results(&self, _: Time, out: &mut Results) {
        out.report("cost", self.cost);
        out.report("wait", self.wait);
    }
}

fn create_noise(parameters: &Parameters) -> Scenario {
    let (cost, wait) = (parameters.number("cost", 0.0), parameters.number("wait", 1.0));
    let mut model = Coupled::new();
    model.add("m", Noise { stream: format!("{cost} {wait}"), cost, wait });
    Scenario::new(model)
}

/// An M/M/1 queue with a mean service time of 1.
fn create_queue(parameters: &Parameters) -> Scenario {
    let interval = format!("exponential(1 / {})", parameters.number("load", 0.8));
    let mut model = Coupled::new();
    let arrivals = model.add("arrivals", JobGenerator::every(Draw::formula(&interval).unwrap()));
    let desk = model.add("desk", Server::new(Draw::formula("exponential(1)").unwrap()));
    model.connect(arrivals.output, desk.input);
    Scenario::new(model).until(Time::whole(600)).warm_up(Time::whole(30))
}

fn run_with_each_seed(sweep: &Sweep, recipe: &dyn Recipe, seed_count: u64) -> Vec<Report> {
    let mut threads = ThreadPoolExecutor::new(Some(1.try_into().unwrap())).unwrap();
    let run = |seed| {
        let sweep = sweep.clone().settings(Settings::default().seed(seed));
        Plan::new(&sweep, recipe).unwrap().execute(&mut threads)
    };
    (1..=seed_count).map(run).collect()
}

/// Returns a sweep with a scenario for each mean cost and mean wait.
fn create_alternatives(means: &[(f64, f64)]) -> Sweep {
    let to_scenario =
        |&(cost, wait)| (format!("{cost}/{wait}"), Overrides::new().with("cost", cost).with("wait", wait));
    Sweep::new().scenarios(means.iter().map(to_scenario))
}

fn count_covering(reports: &[Report], key: &str, expected: f64) -> usize {
    let estimate = |report: &Report| report.estimate_baseline_difference(&report.points()[1], key).unwrap();
    reports.iter().filter(|report| estimate(report).interval.unwrap().contains(expected)).count()
}

/// The ranges are three standard deviations of the binomial distribution.
#[test]
fn paired_intervals_cover_the_true_difference() {
    let sweep = Sweep::new().vary("cost", [0, 2]).baseline("cost=0".parse().unwrap());
    let reports = run_with_each_seed(&sweep, &create_noise, 600);
    assert!((554..=586).contains(&count_covering(&reports, "m.cost", 2.0)));
    // The common noise cancels, so the interval is narrower than that of one point.
    let (report, point) = (&reports[0], &reports[0].points()[1]);
    let intervals =
        [report.estimate_baseline_difference(point, "m.cost").unwrap(), report.estimate(point, "m.cost")];
    assert!(2.0 * intervals[0].interval.unwrap().half_width() < intervals[1].interval.unwrap().half_width());

    let sweep = Sweep::new().vary("load", [0.2, 0.4]).baseline("load=0.2".parse().unwrap());
    let count =
        count_covering(&run_with_each_seed(&sweep, &create_queue, 100), "desk.wait", 0.4 / 0.6 - 0.2 / 0.8);
    assert!(count >= 88, "{count}");
}

#[test]
fn a_baseline_keeps_the_other_factors() {
    let scenarios = [("a", Overrides::new()), ("b", Overrides::new().with("wait", 2))];
    let sweep = Sweep::new().vary("cost", [1, 2]).scenarios(scenarios).replications(2);
    for (baseline, expected) in [
        ("b", ["b cost=1", "b cost=2", "b cost=1", "b cost=2"]),
        ("cost=2.0", ["a cost=2", "a cost=2", "b cost=2", "b cost=2"]),
        ("a,cost=2", ["a cost=2"; 4]),
    ] {
        let report = sweep.clone().baseline(baseline.parse().unwrap()).run(&create_noise).unwrap();
        let labels =
            report.points().iter().map(|point| report.get_baseline_point(point).unwrap().format_label());
        assert_eq!(Vec::from_iter(labels), expected);
    }
    for (invalid, expected) in [
        (sweep.clone().baseline("c".parse().unwrap()), "no point with scenario=c"),
        (sweep.clone().baseline("wait=1".parse().unwrap()), "`wait`, which is not varied"),
        (sweep.clone().vary("wait", [1]), "the scenario `b` sets it too"),
        (sweep.clone().goal(Goal::minimize("m")), "no result `m`"),
    ] {
        let error = invalid.run(&create_noise).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

/// The cheapest point barely violates the constraint, and the best is barely cheaper than the next.
#[test]
fn the_best_point_is_chosen_as_often_as_claimed() {
    let goal = Goal::minimize("m.cost").subject_to("m.wait < 1".parse().unwrap());
    let sweep =
        create_alternatives(&[(-1.0, 1.15), (0.0, 0.85), (0.7, 0.5), (9.0, 0.5), (-5.0, 3.0)]).goal(goal);
    for (confidence, max_replications) in [(0.95, 1000), (0.6, 1000), (0.95, 20)] {
        let sweep = sweep.clone().confidence(confidence).max_replications(max_replications);
        let reports = run_with_each_seed(&sweep, &create_noise, 60);
        let selections = Vec::from_iter(reports.iter().map(|report| report.select_best().unwrap()));
        let claimed_count: f64 = selections.iter().map(|selection| selection.confidence).sum();
        let correct_count = selections.iter().filter(|selection| selection.best == Some(1)).count();
        assert!(correct_count as f64 >= claimed_count, "{correct_count} of {claimed_count}");
        assert_eq!(selections.iter().all(|selection| selection.is_confirmed), max_replications == 1000);

        let count_runs =
            |index: usize| reports.iter().map(|it| it.points()[index].rows().len()).sum::<usize>();
        assert!(2 * count_runs(3).max(count_runs(4)) < count_runs(1) + count_runs(2));
    }
}

/// Repeated tests at a fixed level would eventually confirm one of two equal points.
#[test]
fn an_exact_tie_is_rarely_confirmed_unless_it_is_accepted() {
    let sweep = create_alternatives(&[(0.0, 1.0), (0.0, 2.0)]).max_replications(150);
    let count_confirmed = |goal: Goal, seed_count| {
        let reports = run_with_each_seed(&sweep.clone().goal(goal), &create_noise, seed_count);
        reports.iter().filter(|report| report.select_best().unwrap().is_confirmed).count()
    };
    assert!(count_confirmed(Goal::maximize("m.cost"), 80) <= 4);
    assert_eq!(count_confirmed(Goal::maximize("m.cost").indifference(Precision::absolute(1.0)), 10), 10);
}

#[test]
fn a_selection_reports_that_no_point_is_feasible() {
    let goal = Goal::minimize("m.cost").subject_to("m.wait >= 10".parse().unwrap());
    let report = create_alternatives(&[(0.0, 1.0), (1.0, 2.0)]).goal(goal).run(&create_noise).unwrap();
    let selection = report.select_best().unwrap();
    assert_eq!((selection.best, &selection.verdicts[..]), (None, &[Verdict::Infeasible; 2][..]));
    assert_eq!(selection.describe(&report), "No point meets the constraints, with at least 95% confidence.");
    for invalid in ["m.wait", "< 2", "m.wait = 2", "m.wait < x", "1 < m.wait < 2", "m.wait < 2 && 1"] {
        assert!(invalid.parse::<Constraint>().is_err(), "{invalid}");
    }
}

/// Integrates the forward equations of the queue at a load of 0.8, and returns the bias of the mean queue length from
/// `start` to 600. The steady mean is 3.2.
fn compute_exact_bias(start: f64) -> f64 {
    const STEP: f64 = 0.1;
    let (mut probabilities, mut total) = ([0.0; 80], 0.0);
    probabilities[0] = 1.0;
    for step in 0..6000 {
        let previous = probabilities;
        for count in 1..previous.len() {
            let flow = STEP * (0.8 * previous[count - 1] - previous[count]);
            probabilities[count - 1] -= flow;
            probabilities[count] += flow;
            total += if f64::from(step) * STEP >= start {
                STEP * (count - 1) as f64 * previous[count]
            } else {
                0.0
            };
        }
    }
    total / (600.0 - start) - 3.2
}

#[test]
fn the_recommended_warm_up_removes_most_of_the_bias() {
    let initial_bias = compute_exact_bias(0.0);
    let compute_remaining_fraction = |seed| {
        let report =
            WarmUpAnalysis::new().settings(Settings::default().seed(seed)).run(&create_queue).unwrap();
        compute_exact_bias(report.warm_up.as_f64()) / initial_bias
    };
    let fractions = Vec::from_iter((1..=3).map(compute_remaining_fraction));
    assert!(initial_bias < -0.1 && fractions.iter().sum::<f64>() / 3.0 < 0.35, "{fractions:?}");
}

#[test]
fn an_overloaded_queue_has_no_steady_state() {
    let analysis = WarmUpAnalysis::new().replications(5).with_overrides(Overrides::new().with("load", 1.5));
    let report = analysis.results(["desk.queue_length", "desk.waiting"]).run(&create_queue).unwrap();
    assert_eq!(Vec::from_iter(report.transients.iter().map(|it| it.is_steady)), [false, false]);
    assert!(WarmUpAnalysis::new().run(&create_noise).unwrap_err().to_string().contains("finite end time"));
}
