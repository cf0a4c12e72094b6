//! `Check` on models with one injected error of each kind.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU32, Ordering};

use imminent::Message;
use imminent::dynamic::{Coupling, PortId, UntypedCoupled};
use imminent::prelude::*;
use imminent_analysis::check::{Check, FindingKind, Report};
use serde::{Deserialize, Serialize};

/// Sends a bag at each integer time.
#[derive(Debug, Ports)]
#[output(output: T)]
struct Ticker<T: Message>(fn(u64) -> Vec<T>);

impl<T: Message> Atomic for Ticker<T> {
    fn time_advance(&self) -> Time {
        Time::whole(1)
    }

    fn output(&self, y: &mut Outputs<Self>) {
        let bag = self.0(y.now().whole_units());
        y.output.send_all(bag);
    }
}

/// Selects one number from each bag, and optionally forwards it with no delay.
#[derive(Debug, Ports)]
#[input(input: u32)]
#[output(output: u32)]
struct Selector {
    select: fn(&[u32]) -> u32,
    selected: Option<u32>,
    is_forwarding: bool,
}

impl Atomic for Selector {
    fn time_advance(&self) -> Time {
        if self.is_forwarding && self.selected.is_some() { Time::ZERO } else { Time::INFINITY }
    }

    fn output(&self, y: &mut Outputs<Self>) {
        y.output.send_all(self.selected);
    }

    fn internal(&mut self) {
        self.selected = None;
    }

    fn external(&mut self, _: Time, x: &Inputs<Self>) {
        self.selected = Some((self.select)(&Vec::from_iter(x.input.iter().copied())));
    }
}

fn create_selector(select: fn(&[u32]) -> u32) -> Selector {
    Selector { select, selected: None, is_forwarding: true }
}

fn check_selector(bags: fn(u64) -> Vec<u32>, select: fn(&[u32]) -> u32, is_forwarding: bool) -> Report {
    let model = || {
        let mut model = Coupled::new();
        let ticker = model.add("ticker", Ticker(bags));
        let target = model.add("selector", Selector { is_forwarding, ..create_selector(select) });
        model.connect(ticker.output, target.input);
        model
    };
    Check::new(model).until(Time::whole(9)).run()
}

/// Returns one message before time 4, and three from then on.
fn create_bag(time: u64) -> Vec<u32> {
    if time < 4 { vec![1] } else { vec![1, 2, 3] }
}

fn create_ticker_check<T: Message>(bags: fn(u64) -> Vec<T>) -> Check<'static> {
    Check::new(move || {
        let mut model = Coupled::new();
        model.add("ticker", Ticker(bags));
        model
    })
}

#[track_caller]
fn assert_finding(report: Report, kind: FindingKind, component: &str, time: Option<u64>) {
    let actual = report.findings.iter().map(|it| (it.kind, it.component.as_deref(), it.time));
    assert_eq!(Vec::from_iter(actual), [(kind, Some(component), time.map(Time::whole))], "{report}");
}

#[test]
fn valid_model_passes_and_lists_unconnected_ports() {
    let report = check_selector(create_bag, |bag| bag.iter().sum(), true);
    report.assert_passed();
    assert_eq!(report.unconnected, ["selector.output"]);
}

#[test]
fn detects_bag_order_dependence() {
    let report = check_selector(create_bag, |bag| bag[0], true);
    assert_finding(report, FindingKind::BagOrder, "selector", Some(4));
}

#[test]
fn detects_bag_order_dependence_that_is_symmetric_under_reversal() {
    let report = check_selector(create_bag, |bag| bag[bag.len() / 2], true);
    assert_eq!(report.findings[0].kind, FindingKind::BagOrder);
}

#[test]
fn detects_bag_order_dependence_in_final_state() {
    let report = check_selector(create_bag, |bag| bag[0], false);
    assert_finding(report, FindingKind::BagOrder, "selector", Some(4));
}

#[test]
fn detects_bag_order_dependence_of_model_error() {
    let report = check_selector(create_bag, |bag| if bag[0] == 1 { 1 } else { fail!("not first") }, true);
    assert!(report.to_string().contains("with another order it fails: `selector` failed"), "{report}");
    assert_finding(report, FindingKind::BagOrder, "selector", Some(4));
}

#[test]
fn global_counter_is_not_repeatable() {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    let ids = |time| Vec::from_iter((time > 2).then(|| NEXT.fetch_add(1, Ordering::Relaxed)));
    let report = create_ticker_check(ids).until(Time::whole(5)).run();
    assert_finding(report, FindingKind::NotRepeatable, "ticker", Some(3));
}

#[test]
fn detects_failed_serialization_round_trip() {
    #[derive(Clone, Debug, Serialize, Deserialize)]
    #[expect(dead_code, reason = "only `Debug` reads the skipped field")]
    struct WithSkippedField(#[serde(skip)] u64, u64);
    #[derive(Clone, Debug, Serialize, Deserialize)]
    #[serde(tag = "kind")]
    enum Tagged {
        Only { id: u64 },
    }
    let skipped = create_ticker_check(|time| vec![WithSkippedField(time / 3, 1)]).until(Time::whole(5));
    assert_finding(skipped.run(), FindingKind::Serialization, "ticker", Some(3));
    let tagged = create_ticker_check(|id| vec![Tagged::Only { id }]).until(Time::whole(5));
    assert_finding(tagged.run(), FindingKind::Serialization, "ticker", Some(1));
}

#[test]
fn hash_map_round_trips_but_is_not_repeatable() {
    let maps = create_ticker_check(|_| vec![HashMap::<u32, u32>::from_iter((0..30).zip(30..))])
        .until(Time::whole(5));
    assert_finding(maps.run(), FindingKind::NotRepeatable, "ticker", Some(1));
}

/// Collects its input, and never sends.
#[derive(Debug, Default, Ports)]
#[input(input: u32)]
struct Collector<C>(C);

impl<C: Extend<u32> + std::fmt::Debug + Send + 'static> Atomic for Collector<C> {
    fn time_advance(&self) -> Time {
        Time::INFINITY
    }

    fn external(&mut self, _: Time, x: &Inputs<Self>) {
        self.0.extend(x.input.iter().copied());
    }

    fn test_inputs(&self, tests: &mut TestInputs<Self>) {
        tests.add("single", tests.ports().input, 1);
        (0..20).for_each(|number| tests.add("burst", tests.ports().input, number));
    }
}

#[derive(Ports)]
#[input(unused: u32, numbers: u32)]
struct TwoInputs;

fn check_with_top_input<M: Atomic>(create: fn() -> M, declare: fn(&mut Coupled<TwoInputs>)) -> Report {
    let build = || {
        let mut model = Coupled::with_ports(TwoInputs);
        declare(&mut model);
        let mut top = UntypedCoupled::from(model);
        let [from, to] = [(top.self_id(), 1), (top.add("inner", create()), 0)]
            .map(|(child, position)| child.port(PortId::new(position, 0)));
        top.connect(Coupling::new(from, to, Time::ZERO));
        top
    };
    Check::new(build).run()
}

#[test]
fn list_in_a_state_is_compared_in_order() {
    let report = check_with_top_input(Collector::<Vec<u32>>::default, |_| {});
    assert!(report.to_string().contains("the test input was `burst`"), "{report}");
    assert_finding(report, FindingKind::BagOrder, "inner", Some(0));
}

#[test]
fn set_in_a_state_is_compared_as_a_set() {
    let report = check_with_top_input(Collector::<std::collections::HashSet<u32>>::default, |_| {});
    report.assert_passed();
    assert_eq!((report.test_inputs, report.transitions), (vec!["single".into(), "burst".into()], 1));
}

#[test]
fn model_without_a_transition_fails_until_it_declares_a_test_input() {
    let report = check_with_top_input(|| create_selector(|bag| bag[0]), |_| {});
    assert_eq!(Vec::from_iter(report.findings.iter().map(|it| it.kind)), [FindingKind::NoTransition]);
    assert!(report.to_string().contains("`--inputs`"), "{report}");

    let declare = |model: &mut Coupled<TwoInputs>| model.test_input("seven", model.ports().numbers, 7);
    let report = check_with_top_input(|| create_selector(|bag| bag[0]), declare);
    report.assert_passed();
    assert_eq!(report.transitions, 2);
}

#[test]
fn detects_list_reordered_by_serialization() {
    #[derive(Clone, Debug, Serialize, Deserialize)]
    #[serde(from = "[u8; 2]")]
    struct Swapped([u8; 2]);
    impl From<[u8; 2]> for Swapped {
        fn from([first, second]: [u8; 2]) -> Swapped {
            Swapped([second, first])
        }
    }
    let report = create_ticker_check(|_| vec![Swapped([1, 2])]).until(Time::whole(2)).run();
    assert_finding(report, FindingKind::Serialization, "ticker", Some(1));
}

#[test]
fn defect_fails_and_warning_does_not() {
    #[derive(Debug, Ports)]
    struct Reporter(bool);
    impl Atomic for Reporter {
        fn time_advance(&self) -> Time {
            Time::whole(1)
        }

        fn results(&self, _: Time, out: &mut Results) {
            if self.0 { out.report_defect("deadlock") } else { out.warn("queue overflow") }
        }
    }
    let check = |is_defect| {
        let build = || {
            let (mut model, mut inner) = (Coupled::new(), Coupled::new());
            inner.add("reporter", Reporter(is_defect));
            model.add("wrapped", inner.into_atomic().unwrap());
            model
        };
        Check::new(build).until(Time::whole(3)).run()
    };
    assert_finding(check(true), FindingKind::Defect, "wrapped.reporter", Some(3));
    check(false).assert_passed();
    assert_eq!(check(false).warnings, ["`wrapped.reporter`: queue overflow"]);
}

#[test]
fn detects_zero_time_loop() {
    let model = || {
        let mut model = Coupled::new();
        let ticker = model.add("ticker", Ticker(|time| Vec::from_iter((time == 2).then_some(1))));
        let [ping, pong] = ["ping", "pong"].map(|name| model.add(name, create_selector(|bag| bag[0])));
        model.connect(ticker.output, ping.input);
        model.connect(ping.output, pong.input);
        model.connect(pong.output, ping.input);
        model
    };
    let mut settings = Settings::default();
    settings.limits.work_per_instant = 1000;
    assert_finding(Check::new(model).settings(settings).run(), FindingKind::ZeroTimeLoop, "ping", Some(2));
}

#[test]
fn passive_ring_is_one_unreachable_finding() {
    let report = Check::new(|| {
        let mut model = Coupled::new();
        let ring = model.add_many("ring", 1000, |_| create_selector(|bag| bag[0]));
        model.connect_each(0..1000, move |i| [(ring.at(i).output, ring.at((i + 1) % 1000).input)]);
        model
    })
    .run();
    assert!(report.to_string().contains("`ring[0]` and 999 more like it"), "{report}");
    assert_finding(report, FindingKind::Unreachable, "ring[0]", None);
}

#[test]
fn unreachable_finding_count_is_bounded() {
    let report = Check::new(|| {
        let mut model = Coupled::new();
        for index in 0..1000 {
            model.add(format!("passive{index}"), create_selector(|bag| bag[0]));
        }
        model
    })
    .run();
    assert_eq!(report.findings.len(), 201);
    assert!(report.to_string().contains("`passive200` and 799 more like it"), "{report}");
}

#[test]
fn shared_fan_out_is_traversed_once() {
    #[derive(Ports)]
    #[input(input: u32)]
    struct FanOut;
    const COUNT: usize = 50_000;
    let mut fan_out = Coupled::with_ports(FanOut);
    let (input, receivers) =
        (fan_out.ports().input, fan_out.add_many("receiver", COUNT, |_| create_selector(|bag| bag[0])));
    fan_out.connect_each(0..COUNT, move |i| [(input, receivers.at(i).input)]);
    let mut model = Coupled::new();
    let (fan_out, senders) =
        (model.add("fan_out", fan_out), model.add_many("sender", COUNT, |_| Ticker::<u32>(|_| vec![])));
    model.connect_each_delayed(0..COUNT, Time::TICK, move |i| [(senders.at(i).output, fan_out.input)]);
    let (simulation, mut uncoupled_count) = (Simulation::new(model).unwrap(), 0);
    simulation.visit_uncoupled_ports(|_, _| uncoupled_count += 1);
    assert_eq!((simulation.find_unreachable().len(), uncoupled_count), (0, COUNT));
}

#[test]
fn nonterminating_run_is_truncated() {
    let report = create_ticker_check(|_| Vec::<u32>::new()).run();
    assert!(report.passed() && report.is_truncated, "{report}");
}
