//! State texts, warnings and errors.

use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task;

use imminent::prelude::*;
use imminent_blocks::PulseGenerator;
use imminent_blocks::process::*;

use super::{Log, create_simulation, run_until, units};

fn list_warnings(results: &Results) -> Vec<(bool, &str)> {
    results.warnings().iter().map(|warning| (warning.is_defect, warning.message.as_str())).collect()
}

fn poll_once(hold: &mut Hold) -> task::Poll<()> {
    Pin::new(hold).poll(&mut task::Context::from_waker(task::Waker::noop()))
}

#[track_caller]
fn assert_fails<F>(expected: &str, main: impl FnOnce(Context) -> F + Clone + Send + 'static)
where
    F: Future<Output = ()> + Send + 'static,
{
    let mut top = Coupled::new();
    top.add("model", ProcessModel::new(main));
    let mut settings = Settings::default();
    settings.limits.work_per_instant = 1000;
    let message = Simulation::with_settings(top, settings).unwrap().run().unwrap_err().to_string();
    assert!(message.contains(expected), "{message}");
}

#[test]
fn the_state_names_each_process_and_its_wait() {
    let mut simulation = create_simulation(async |context| {
        let desk = Resource::new(context, "desk", 1);
        Shared::new(context, "mode", "open");
        let [mut first, _] = [0, 1].map(|_| {
            context.spawn("customer", async move {
                let _permit = context.timeout(units(7), desk.acquire()).await;
                _ = context.interruptible(context.hold(units(5))).await;
            })
        });
        first.join().await;
        (0..20).for_each(|_| _ = context.spawn("visitor", context.hold(units(9))));
    });
    let mut describe_at = |time| {
        simulation.run_until(units(time)).unwrap();
        let model = simulation.find("model").unwrap();
        (model.phase(), model.describe())
    };
    let expected = "main: join customer#1; customer#1: hold until 5 or interrupt; \
                    customer#2: acquire desk or timeout at 7; desk: 1 of 1 busy, 1 waiting; mode: \"open\"";
    assert_eq!(describe_at(1), ("holding".into(), expected.into()));
    assert!(describe_at(6).1.contains("visitor#17: hold until 14; 5 more processes; desk"));
    assert_eq!(describe_at(20).0, "finished");
}

#[test]
fn a_run_warns_of_processes_that_nothing_can_resume() {
    let results = run_until(10, async |context| Store::new(context, "orders").get().await).unwrap();
    let expected =
        "1 process is still blocked, and no event or input can resume any of them (main: get from orders)";
    assert_eq!(list_warnings(&results).last(), Some(&(false, expected)));
    assert_eq!(results.number("model.blocked"), Some(1.0));
}

#[test]
fn a_deadlock_is_a_defect_even_while_other_processes_run() {
    for (second_order, expected_count) in [([1, 0], 1), ([0, 1], 0)] {
        let results = run_until(5, async move |context| {
            let forks = ["left", "right"].map(|name| Resource::new(context, name, 1));
            for [first, second] in [[0, 1], second_order] {
                context.spawn("diner", async move {
                    let _first = forks[first].acquire().await;
                    context.hold(units(1)).await;
                    let _second = forks[second].acquire().await;
                    context.hold(units(10)).await;
                });
            }
            context.hold(units(100)).await;
        })
        .unwrap();
        let warnings = list_warnings(&results);
        let is_deadlock = |&&(is_defect, message): &&(bool, &str)| {
            is_defect && message.contains("(diner#1: acquire right; diner#2: acquire left)")
        };
        assert_eq!(warnings.iter().filter(is_deadlock).count(), expected_count);
        assert_eq!(warnings.iter().filter(|(is_defect, _)| *is_defect).count(), expected_count);
    }
}

#[derive(Ports)]
#[input(input: f64)]
struct Sink;

#[test]
fn a_run_warns_of_ignored_input_and_interrupts() {
    let sink = ProcessModel::with_ports(Sink, async |context, _| {
        context.spawn("sleeper", context.hold(units(1))).interrupt(());
    });
    let mut top = Coupled::new();
    let (clock, sink) = (top.add("clock", PulseGenerator::every(units(1))), top.add("sink", sink));
    top.connect(clock.output, sink.input);
    let mut simulation = Simulation::new(top).unwrap();
    simulation.run_until(units(3)).unwrap();
    let expected = [
        (false, "no process has received from `input`, on which 3 arrived"),
        (
            false,
            "process `sleeper#1` was interrupted, but none of its waits was wrapped in `context.interruptible`",
        ),
    ];
    assert_eq!(list_warnings(&simulation.results().unwrap()), expected);
}

#[test]
fn the_work_of_different_instants_is_not_a_zero_time_loop() {
    let mut settings = Settings::default();
    settings.limits.work_per_instant = 1000;
    let model = ProcessModel::new(async |context| {
        let desk = Resource::new(context, "desk", 1);
        for _ in 0..50 {
            (0..990).for_each(|_| drop(desk.try_acquire()));
            context.hold(units(1)).await;
        }
        context.report("end", context.now());
    });
    let mut simulation = Simulation::with_settings(model, settings).unwrap();
    simulation.run().unwrap();
    assert_eq!(simulation.results().unwrap().number("model.end"), Some(50.0));
}

#[test]
fn misuse_fails_the_run_with_its_cause() {
    assert_fails("process `main` is in a zero-time loop", async |context| {
        let store = Store::new(context, "store");
        loop {
            store.try_put(()).unwrap();
            store.try_get().unwrap();
        }
    });
    assert_fails("process `main` is in a zero-time loop", async |context| {
        let store = Store::new(context, "store");
        loop {
            let mut get = store.get();
            first_of(&mut get, store.put(())).await;
            get.await;
        }
    });
    assert_fails("process `main` is in a zero-time loop", async |context| {
        loop {
            context.hold(Time::ZERO).await;
        }
    });
    assert_fails("process `main` is in a zero-time loop", async |context| {
        let desk = Resource::new(context, "desk", 1);
        loop {
            drop(desk.acquire().await);
        }
    });
    assert_fails(
        "process `main` was preempted from `cpu` in a wait that is not interruptible",
        async |context| {
            let cpu = Resource::preemptive(context, "cpu", 1);
            let _permit = cpu.acquire().priority(1).await;
            context.spawn("urgent", async move { drop(cpu.acquire().await) });
            context.hold(units(1)).await;
        },
    );
    assert_fails("awaits a future that is not from `imminent::process`", async |_| {
        std::future::pending().await
    });
    assert_fails("awaited a hold that had ended already", async |context| {
        let mut hold = context.hold(units(1));
        loop {
            (&mut hold).await;
        }
    });
    assert_fails("two objects called `x`", async |context| _ = [(); 2].map(|()| Signal::new(context, "x")));
    assert_fails("capacity of `tank`, 2, but it is 3", async |context| {
        Container::new(context, "tank", 2.0, 0.0).get(3.0).await;
    });
    assert_fails("`priority` must be a number", async |context| {
        Store::new(context, "store").get().priority(f64::NAN).await
    });
    assert_fails("process `child#1` was joined twice", async |context| {
        let mut child = context.spawn("child", async {});
        child.join().await;
        child.join().await;
    });
    assert_fails("`value` was used inside its own `update`", async |context| {
        let value = Shared::new(context, "value", 1);
        value.update(|_| value.set(2));
    });
    assert_fails("it panicked: out of stock", async |context| {
        let desk = Resource::new(context, "desk", 1);
        let _permit = desk.acquire().await;
        panic!("out of stock");
    });
}

#[test]
fn a_store_counts_the_work_of_each_instant() {
    let fill = |put_count: usize, warm_up: u64| {
        let mut settings = Settings::default().warm_up(units(warm_up));
        settings.limits.work_per_instant = 1000;
        let model = ProcessModel::new(async move |context| {
            let store = Store::bounded(context, "store", usize::MAX);
            for _ in 0..50 {
                (0..put_count).for_each(|_| store.try_put(()).unwrap());
                context.hold(units(1)).await;
            }
        });
        Simulation::with_settings(model, settings).unwrap().run().is_ok()
    };
    assert_eq!([fill(990, 0), fill(990, 20), fill(2500, 0)], [true, true, false]);
}

#[test]
fn a_wait_outside_a_process_is_an_error() {
    let model = ProcessModel::new(|context| {
        let mut hold = context.hold(units(1));
        _ = poll_once(&mut hold);
        hold
    });
    let message = Simulation::new(model).unwrap_err().to_string();
    assert!(message.contains("a wait was polled outside a process"), "{message}");
}

#[test]
fn a_destructor_sees_the_time_at_which_the_run_failed() {
    struct Probe(Context, Log);
    impl Drop for Probe {
        fn drop(&mut self) {
            self.1.record(self.0, "dropped");
            assert!(poll_once(&mut self.0.hold(units(1))).is_pending());
        }
    }
    let log = Log::default();
    let shared_log = log.clone();
    let outcome = run_until(100, async move |context| {
        let (_probe, cpu) = (Probe(context, shared_log), Resource::preemptive(context, "cpu", 1));
        let _permit = cpu.acquire().priority(1).await;
        context.spawn("urgent", async move {
            context.hold(units(7)).await;
            drop(cpu.acquire().await);
        });
        context.hold(units(1)).await;
        context.hold(units(6)).await;
        // The run fails while this hold is in no queue.
        context.hold(units(1)).await;
    });
    assert!(outcome.is_err());
    assert_eq!(log.take_entries(), ["7 dropped"]);
}

#[test]
fn a_handle_of_another_model_is_an_error() {
    let slot = Arc::new(Mutex::new(None));
    let shared_slot = slot.clone();
    run_until(1, async move |context| *shared_slot.lock().unwrap() = Some(context)).unwrap();
    let foreign: Context = slot.lock().unwrap().unwrap();
    assert_fails("used outside the processes of that model", async move |_| foreign.hold(units(1)).await);

    let slot = Arc::new(Mutex::new(None));
    let shared_slot = slot.clone();
    run_until(1, async move |context| {
        let mut hold = context.hold(units(5));
        first_of(&mut hold, async {}).await;
        *shared_slot.lock().unwrap() = Some(hold);
    })
    .unwrap();
    assert_fails("used outside the processes of that model", async move |context| {
        context.hold(units(9)).await;
        let started = slot.lock().unwrap().take().unwrap();
        started.await;
    });
}

#[test]
fn a_checkpoint_is_rejected_with_the_reason() {
    let mut top = Coupled::new();
    top.add("model", ProcessModel::new(async |context| context.hold(units(1)).await));
    let error =
        Simulation::with_settings(top, Settings::default().enable_checkpoints()).map(drop).unwrap_err();
    assert!(error.to_string().contains("it hosts processes"), "{error}");
}
