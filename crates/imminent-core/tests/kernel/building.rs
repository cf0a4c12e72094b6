//! Building a simulation: structure errors, depth, size and random streams.

use imminent::dynamic::{Coupling, PortId, UntypedCoupled};
use imminent::prelude::*;

use crate::hashing_model::{HashingModel, HashingState, Timing};
use crate::models::*;

fn get_build_error(model: impl Into<UntypedCoupled>) -> String {
    Simulation::new(model).unwrap_err().to_string()
}

#[test]
fn every_structure_error_is_reported_with_its_path() {
    let foreign = Coupled::new().add("foreign", Relay::default());
    let mut shop = Coupled::new();
    let a = shop.add("a", Relay::default());
    shop.add("a", Relay::default());
    shop.add("b.c", Relay::default());
    let row = shop.add_many("row", 3, |_| HashingModel::<0>(HashingState::new(0, Timing::Tenths, 0, true)));
    shop.add("row[1]", Relay::default());
    shop.add_many("invalid", 2, |i| Ticker(Time::new(0.5 - i as f64), 0));
    shop.connect(a.output, foreign.input);
    shop.connect(row.at(0).several.at(2), row.at(1).one);
    shop.connect_each(0..2, move |_| [(row.at(2).single, row.at(1).many.at(1))]);
    shop.connect_each(2..3, move |i| [(row.at(i).single, row.at(i + 1).one)]);
    let (left, right) = (shop.add("left", create_pipe(0.0)), shop.add("right", create_pipe(1.0)));
    shop.connect(left.output, right.input);
    shop.connect(right.output, left.input);
    let mut top = Coupled::new();
    top.add("shop", shop);

    assert_eq!(
        get_build_error(top).lines().map(|line| line.strip_prefix("in `shop").unwrap()).collect::<Vec<_>>(),
        [
            "`: two components are called `a`",
            "`: `b.c` cannot be a component's name, which is not empty and has no dot",
            "`: two components are called `row[1]`",
            "`: `invalid[1]` could not be created: a time cannot be negative, but this one is -0.5",
            "`: a coupling from `shop.a.output` ends at a handle from another coupled model",
            "`: a coupling to `shop.row[1].one` starts at `row[0].several[2]`, which does not exist",
            "`: a rule for couplings failed: there is no element 3 in an array of 3 components",
            "`: `shop.row[2].single` is coupled to `shop.row[1].many[1]` more than once",
            "`: a loop is made of couplings alone, through `shop.left.input`, `shop.left.output`, \
             `shop.right.input`, `shop.right.output`",
        ]
    );
}

#[test]
fn untyped_couplings_are_checked_when_built() {
    let mut model = UntypedCoupled::from(Coupled::new());
    let (strings, relay) =
        (model.add("strings", send_once(0.0, [String::new()])), model.add("relay", Relay::default()));
    let port = PortId::new(0, 0);
    model.connect(Coupling::new(strings.port(port), relay.port(port), Time::ZERO));
    assert_eq!(
        get_build_error(model),
        "in the top model: `strings.output` sends String, but `relay.input` takes u32"
    );
}

#[test]
fn sizes_over_the_limits_are_rejected_before_allocation() {
    let mut model = Coupled::new();
    model.add_many("array", usize::MAX, |_| Relay::default());
    assert_eq!(
        get_build_error(model),
        "in the top model: `array` takes the model past the limit of 100000000 components"
    );

    let mut model = Coupled::new();
    let relay = model.add("relay", Relay::default());
    model.connect_each(0..usize::MAX, move |_| [(relay.output, relay.input)]);
    assert!(get_build_error(model).contains("limit of 500000000 couplings"));

    #[derive(Ports)]
    #[output(to[1 << 40]: u32)]
    struct OversizedPort;
    assert!(
        get_build_error(Coupled::with_ports(OversizedPort)).contains("`to` has more than 16777215 elements")
    );
}

#[test]
fn paths_that_double_at_each_level_are_rejected() {
    let mut model = create_pipe(0.0);
    for _ in 0..100 {
        let mut outer = Coupled::with_ports(Pipe);
        let (inner, bypass) = (outer.add("inner", model), outer.add("bypass", create_pipe(0.0)));
        outer.connect(outer.ports().input, inner.input);
        outer.connect(outer.ports().input, bypass.input);
        outer.connect(bypass.output, inner.input);
        outer.connect(inner.output, outer.ports().output);
        model = outer;
    }
    assert!(get_build_error(model).contains("would arrive over 200000000 times"));
}

#[test]
fn a_hundred_thousand_levels_build_run_and_drop() {
    let build_nested = || (0..100_000).fold(enclose!(Relay::default()), |inner, _| enclose!(inner));
    drop(build_nested());

    let model = build_nested();
    let ports = model.ports();
    let mut simulation = Simulation::new(model).unwrap();
    simulation.inject(Time::whole(1), ports.input, 7).unwrap();
    let mut output = Recorder::new(ports.output);
    simulation.run_with(&mut output).unwrap();
    assert_eq!(output.rows(), [(Time::whole(1), 7)]);
    let path = simulation.component(0).unwrap().path();
    assert_eq!(path.split('.').count(), 100_001);
    assert!(simulation.find(&path).is_some());
}

#[test]
fn components_are_found_by_handle_and_by_path_at_any_depth() {
    let mut inner = Coupled::new();
    let row = inner.add_many("row", 3, |i| Counter { count: i, stops_run: false });
    let mut top = Coupled::new();
    top.add_many("none", 0, |_| Relay::default());
    top.add_many("line", 2, |_| enclose!(Relay::default()));
    top.add("inner", inner);
    let simulation = Simulation::new(top).unwrap();

    let paths: Vec<String> = simulation.components().map(|each| each.path()).collect();
    assert_eq!(paths, ["line[0].inner", "line[1].inner", "inner.row[0]", "inner.row[1]", "inner.row[2]"]);
    assert_eq!(simulation.state(row.at(2)).count, 2);
    assert_eq!(simulation.find("line[1].inner").unwrap().type_name(), "Relay");
    assert!(["line[2].inner", "inner", "inner.row", ""].iter().all(|path| simulation.find(path).is_none()));
    assert_eq!(simulation.results().unwrap().number("inner.row[1].count"), Some(1.0));
}

fn get_samples(model: Coupled, seed: u64, path: &str) -> [u64; 2] {
    let simulation = Simulation::with_settings(model, Settings::default().seed(seed)).unwrap();
    simulation.find(path).unwrap().state::<StreamSampler>().unwrap().0
}

#[test]
fn a_stream_depends_on_the_seed_and_the_path_only() {
    let build_array = |size| {
        let mut model = Coupled::new();
        model.add_many("dice", size, |_| StreamSampler::default());
        model
    };
    let mut by_name = Coupled::new();
    by_name.add("other", StreamSampler::default());
    by_name.add("dice[3]", StreamSampler::default());

    let first = get_samples(build_array(4), 1, "dice[3]");
    assert_eq!(get_samples(build_array(9), 1, "dice[3]"), first);
    assert_eq!(get_samples(by_name, 1, "dice[3]"), first);
    assert_ne!(first[0], first[1]);
    assert_ne!(get_samples(build_array(4), 2, "dice[3]"), first);
    assert_ne!(get_samples(build_array(4), 1, "dice[2]"), first);
    // Computed from the definitions of FNV-1a, SplitMix64 and xoshiro256++. Users' results change if this does.
    assert_eq!(first, [1861315861904207399, 2915438447856014753]);
}

#[test]
fn the_streams_of_neighbors_are_unrelated() {
    let mut model = Coupled::new();
    let samplers = model.add_many("dice", 10_000, |_| StreamSampler::default());
    let simulation = Simulation::new(model).unwrap();
    let samples: Vec<u64> = samplers.iter().map(|each| simulation.state(each).0[0]).collect();
    for bit in 0..64 {
        let change_count = samples.windows(2).filter(|pair| (pair[0] ^ pair[1]) >> bit & 1 == 1).count();
        assert!(
            change_count.abs_diff(5000) < 250,
            "bit {bit} changes {change_count} times, over 5 sd from half"
        );
    }
}

#[test]
fn wrapping_keeps_streams_and_results_and_rejects_a_pass_through() {
    let build_inner = || {
        let mut inner = Coupled::new();
        inner.add("dice", StreamSampler::default());
        inner.add("counter", Counter::default());
        inner
    };
    let (mut flat, mut top) = (Coupled::new(), Coupled::new());
    flat.add("box", build_inner());
    let wrapped = top.add("box", build_inner().into_atomic().unwrap());
    let simulation = Simulation::new(top).unwrap();
    let inside = simulation
        .state(wrapped)
        .inspect(|inside| inside.component(0).unwrap().state::<StreamSampler>().unwrap().0);
    assert_eq!(inside, get_samples(flat, 1, "box.dice"));
    assert_eq!(simulation.results().unwrap().number("box.counter.count"), Some(0.0));

    let error = enclose!(create_pipe(0.0)).into_atomic().unwrap_err().to_string();
    assert!(error.ends_with("it cannot be wrapped, because `input` leads to `output` with no delay"));
    assert!(create_pipe(1.0).into_atomic().is_ok());
}

#[test]
fn a_path_is_found_among_many_names() {
    #[derive(Debug, Ports)]
    struct Idle;

    impl Atomic for Idle {
        fn time_advance(&self) -> Time {
            Time::INFINITY
        }
    }

    let mut model = Coupled::new();
    for group in ["a", "b"] {
        let mut inner = Coupled::new();
        (0..100).for_each(|index| _ = inner.add(format!("{group}{index}"), Idle));
        inner.add_many("array", 3, |_| Idle);
        model.add(group, inner);
    }
    let simulation = Simulation::new(model).unwrap();
    let find = |path: &str| simulation.find(path).map(|component| component.index());
    let paths = ["a.a0", "a.a99", "a.array[2]", "b.b7", "b.array[0]", "b.a7", "a.array"];
    assert_eq!(paths.map(find), [Some(0), Some(99), Some(102), Some(110), Some(203), None, None]);
}
