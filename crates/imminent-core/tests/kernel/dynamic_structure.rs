//! Components that add and remove components and couplings.

use imminent::Error;
use imminent::parts::Division;
use imminent::prelude::*;
use proptest::prelude::*;

use crate::cluster::run_on_ranks;
use crate::partitions::{TraceLevel, record_trace};
use crate::properties::{Case, SMALL_LIMITS, create_config, generate_cases};
use crate::reference::Reference;
use crate::scripted::{assert_agrees_with_the_reference, build_model, mark_models, record_script};

proptest! {
    #![proptest_config(create_config(250))]

    #[test]
    fn random_changes_agree_with_the_reference(Case { spec, inputs } in generate_cases(SMALL_LIMITS, true), seed: u64) {
        assert_agrees_with_the_reference(&mark_models(&spec, seed, true, false), &inputs, Settings::default(), 80);
    }
}

proptest! {
    #![proptest_config(create_config(30))]

    /// These create enough components for several compactions.
    #[test]
    fn long_sequences_of_changes_agree_with_the_reference(Case { spec, inputs } in generate_cases(&[(1, 4, 2, 16)], true), seed: u64, is_classic: bool) {
        let settings = if is_classic { Settings::classic() } else { Settings::default() };
        assert_agrees_with_the_reference(&mark_models(&spec, seed & !1, true, is_classic), &inputs, settings, 1000);
    }

    #[test]
    fn partitions_give_the_trace_of_a_sequential_run(Case { spec, inputs } in generate_cases(&[(2, 8, 1, 8)], true), seed: u64) {
        let spec = mark_models(&spec, seed | 1, true, false);
        // The trace injects the second half of its inputs at time 0.45, or later.
        let inputs = Vec::from_iter(inputs.iter().map(|&(time, port, value)| (time + Time::new(0.5), port, value)));
        let script = record_script(&mut Reference::new(&spec), &spec, &inputs, 400).0;
        let create = || Simulation::new(build_model(script)).unwrap();
        let divide = |simulation: &mut Simulation| simulation.divide(&Division::Even(3)).unwrap();
        let expected = record_trace(create(), &inputs, TraceLevel::Everything, |_| {});
        let mut partitioned = create();
        divide(&mut partitioned);
        prop_assert_eq!(&record_trace(partitioned, &inputs, TraceLevel::Everything, |_| {}), &expected);
        prop_assert_eq!(&record_trace(create(), &inputs, TraceLevel::Everything, divide), &expected);
        let mut merged = create();
        divide(&mut merged);
        let merge = |simulation: &mut Simulation| simulation.merge_partitions().unwrap();
        prop_assert_eq!(&record_trace(merged, &inputs, TraceLevel::Everything, merge), &expected);

        let run = |simulation| record_trace(simulation, &inputs, TraceLevel::Nothing, |_| {}).pop();
        match run_on_ranks(2, Settings::default(), |_| build_model(script), run) {
            Ok(results) => prop_assert_eq!(results.as_ref(), expected.last()),
            Err(error) => prop_assert!(error.to_string().contains("leaves 1 partitions for 2 ranks")),
        }
    }
}

proptest! {
    #![proptest_config(create_config(100))]

    #[test]
    fn a_restored_run_continues_with_the_same_structure(
        Case { spec, inputs } in generate_cases(&[(2, 6, 1, 12), (1, 4, 2, 16)], true),
        seed: u64,
        step_count in 0..600,
        partition_counts in [1..3_usize, 1..3_usize],
    ) {
        let spec = mark_models(&spec, seed, true, false);
        let script = record_script(&mut Reference::new(&spec), &spec, &inputs, 500).0;
        let settings = Settings::default().enable_checkpoints();
        let mut runs = [&inputs[..], &[]].map(|inputs| crate::scripted::create_simulation(script, inputs, settings));
        for (run, count) in runs.iter_mut().zip(partition_counts).filter(|(_, count)| *count > 1) {
            run.divide(&Division::Even(count)).unwrap();
        }
        (0..step_count).for_each(|_| _ = runs[0].step().unwrap());
        let checkpoint = runs[0].save().unwrap();
        runs[1].restore(&checkpoint).unwrap();
        let [expected, actual] = runs.map(|run| record_trace(run, &[], TraceLevel::Everything, |_| {}));
        prop_assert_eq!(actual, expected);
    }
}

type EditFunction = dyn FnMut(u32, &mut Structure<Editor>) + Send;

/// Calls a function with the number of its transition, once in each unit of time.
#[derive(Ports)]
#[input(heard: u32)]
#[output(said: u32)]
struct Editor {
    step: u32,
    edit: Box<EditFunction>,
}

impl std::fmt::Debug for Editor {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Editor")
    }
}

impl Atomic for Editor {
    const CHANGES_STRUCTURE: bool = true;

    fn time_advance(&self) -> Time {
        Time::whole(1)
    }

    fn change_structure(&mut self, structure: &mut Structure<Self>) {
        self.step += 1;
        (self.edit)(self.step, structure);
    }
}

/// Draws one number when it starts, and reports that and its start time.
#[derive(Debug, Default, Ports)]
#[input(heard: u32)]
#[output(said: u32)]
struct Sampler {
    sample: f64,
    start: Time,
}

impl Atomic for Sampler {
    fn time_advance(&self) -> Time {
        Time::INFINITY
    }

    fn initialize(&mut self, setup: &mut Setup) {
        (self.sample, self.start) = (setup.random().random(), setup.now());
    }

    fn results(&self, _end: Time, out: &mut Results) {
        out.report("start", self.start);
    }
}

#[derive(Ports)]
#[input(near: u32)]
#[output(far: u32)]
struct Cable;

fn create_simulation(edit: impl FnMut(u32, &mut Structure<Editor>) + Send + 'static) -> Simulation {
    let mut pool = Coupled::with_ports(Cable).dynamic();
    pool.add("editor", Editor { step: 0, edit: Box::new(edit) });
    pool.add_many("sampler", 2, |_| Sampler::default());
    let mut top = Coupled::new();
    top.add("pool", pool);
    Simulation::new(top).unwrap()
}

/// Replaces one sampler in each step.
fn create_churn() -> Simulation {
    let mut latest = None;
    create_simulation(move |_, structure| {
        if let Some(previous) = latest.replace(structure.add("sampler", Sampler::default())) {
            structure.remove(previous);
        }
        let own = structure.own();
        structure.connect_delayed(own.said, latest.unwrap().heard, Time::TICK);
    })
}

#[test]
fn an_added_component_has_the_stream_of_a_static_one_with_its_path() {
    let mut dynamic = create_churn();
    dynamic.run_until(Time::whole(3)).unwrap();
    let (mut pool, mut top) = (Coupled::new(), Coupled::new());
    let samplers = pool.add_many("sampler", 5, |_| Sampler::default());
    top.add("pool", pool);
    let expected = Simulation::new(top).unwrap().state(samplers.at(4)).sample;
    let added = dynamic.find("pool.sampler[4]").unwrap().state::<Sampler>().unwrap();
    assert_eq!((added.sample, added.start), (expected, Time::whole(3)));
}

#[test]
fn the_results_of_added_components_are_aggregated() {
    let mut simulation = create_churn();
    simulation.run_until(Time::whole(1000)).unwrap();
    let results = simulation.results().unwrap();
    let actual = Vec::from_iter(results.iter().map(|(key, value)| format!("{key} {value}")));
    let expected = [
        "pool.sampler[0].start 0",
        "pool.sampler[1].start 0",
        "pool.sampler[*].count 1000",
        "pool.sampler[*].start.sum 500500",
        "pool.sampler[*].start.mean 500.5",
        "pool.sampler[*].start.min 1",
        "pool.sampler[*].start.max 1000",
    ];
    assert_eq!(actual, expected);
}

#[test]
fn short_lived_components_keep_memory_flat() {
    let mut simulation = create_churn();
    // By then the interval between compactions has stopped growing.
    simulation.run_until(Time::whole(20_000)).unwrap();
    let usage = allocation_counter::measure(|| _ = simulation.run_until(Time::whole(60_000)).unwrap());
    assert!(usage.bytes_current < 10_000, "{usage:?}");
}

#[test]
fn invalid_changes_name_the_requester_and_the_cause() {
    type Edit = fn(&mut Structure<Editor>);
    let cases: [(Edit, &str); 8] = [
        (
            |structure| {
                let sampler = structure.add("sampler", Sampler::default());
                structure.remove(sampler);
                structure.remove(sampler);
            },
            "it tried to remove a component that has been removed",
        ),
        (
            |structure| structure.remove(Coupled::new().add("other", Sampler::default())),
            "a handle from another coupled model",
        ),
        (|structure| _ = structure.add("a.b", Sampler::default()), "`a.b` cannot be a component's name"),
        (|structure| _ = structure.ports::<Sampler>(), "the dynamic model does not have the ports of"),
        (
            |structure| {
                let own = structure.own();
                structure.disconnect(own.said, own.heard);
            },
            "`pool.editor.said` is not coupled to `pool.editor.heard`",
        ),
        (
            |structure| {
                let (own, ports) = (structure.own(), structure.ports::<Cable>());
                (0..2).for_each(|_| structure.connect(own.said, ports.far));
            },
            "`pool.editor.said` is coupled to `pool.far` more than once",
        ),
        (
            |structure| {
                let mut cable = Coupled::with_ports(Cable);
                cable.connect(cable.ports().near, cable.ports().far);
                let cable = structure.add("cable", cable);
                structure.connect(cable.far, cable.near);
            },
            "makes a loop of couplings",
        ),
        (
            |structure| (0..2000).for_each(|it| _ = structure.add(format!("job{it}"), Sampler::default())),
            "the limit of 1000 names",
        ),
    ];
    for (edit, expected) in cases {
        let mut simulation = create_simulation(move |_, structure| edit(structure));
        let message = simulation.run().unwrap_err().to_string();
        assert!(message.starts_with("`pool.editor` failed in `change_structure` at time 1: "), "{message}");
        assert!(message.contains(expected), "{message}");
        assert_eq!(simulation.find("pool.editor").unwrap().describe(), "Editor");
    }
}

#[test]
fn a_stale_handle_never_refers_to_the_component_that_reuses_its_memory() {
    let mut first = None;
    let mut simulation = create_simulation(move |step, structure| {
        let sampler = structure.add("sampler", Sampler::default());
        assert_eq!(structure.contains(*first.get_or_insert(sampler)), step == 1);
        structure.remove(sampler);
    });
    assert_eq!(simulation.run_until(Time::whole(600)), Ok(StopReason::EndTimeReached));
}

#[test]
fn a_requester_must_be_inside_a_dynamic_model() {
    let error = Simulation::new(Editor { step: 0, edit: Box::new(|_, _| {}) }).unwrap_err();
    assert!(error.to_string().contains("must be declared `dynamic`"), "{error}");
}

/// Replaces itself at once.
#[derive(Debug, Ports)]
struct Replicator;

impl Atomic for Replicator {
    const CHANGES_STRUCTURE: bool = true;

    fn time_advance(&self) -> Time {
        Time::ZERO
    }

    fn change_structure(&mut self, structure: &mut Structure<Self>) {
        structure.add("copy", Replicator);
        structure.remove_self();
    }
}

#[test]
fn endless_creation_at_one_time_is_a_zero_time_loop() {
    let (mut model, mut settings) = (Coupled::new().dynamic(), Settings::default());
    model.add("first", Replicator);
    settings.limits.work_per_instant = 20_000;
    let error = Simulation::with_settings(model, settings).unwrap().run().unwrap_err();
    assert!(
        matches!(&error, Error::ZeroTimeLoop { components, .. } if components[0].starts_with("copy[")),
        "{error}"
    );
}
