//! The allocations and the size of processes.

use imminent::prelude::*;
use imminent_blocks::process::*;

use super::{collect_log, create_simulation, units};

#[derive(Ports)]
#[input(input: u64)]
#[output(output: u64)]
struct Loopback;

#[test]
fn warm_waits_allocate_nothing() {
    let model = ProcessModel::with_ports(Loopback, async |context, ports| {
        let (server, tank) =
            (Resource::preemptive(context, "server", 2), Container::new(context, "tank", 4.0, 0.0));
        let (store, signal) = (Store::bounded(context, "store", 2), Signal::new(context, "signal"));
        let workers = [0, 1, 2, 3, 4].map(|index: u32| {
            let work = async move || {
                let _permit = context.timeout(units(2), server.acquire().priority(index)).await;
                first_of(context.hold(units(1000)), signal.wait()).await;
                first_of(tank.put(1.0), context.hold(units(1))).await;
                _ = context.timeout(units(3), store.put(index)).await;
            };
            context.spawn("worker", async move {
                loop {
                    _ = context.interruptible(work()).await;
                    while context.interruptible(context.hold(units(index.into()))).await.is_err() {}
                }
            })
        });
        for round in 0.. {
            context.send(ports.output, round);
            assert_eq!(context.receive(ports.input).await, round);
            workers[round as usize % 5].interrupt(());
            signal.notify_all();
            _ = context.timeout(units(1), first_of(store.get(), tank.get(3.0))).await;
        }
    });
    let mut top = Coupled::new();
    let model = top.add("model", model);
    top.connect_delayed(model.output, model.input, units(4));
    let mut simulation = Simulation::new(top).unwrap();
    simulation.run_until(units(6000)).unwrap();
    let allocations = allocation_counter::measure(|| _ = simulation.run_until(units(9000)).unwrap());
    assert_eq!(allocations.count_total, 0);
    assert!(simulation.results().unwrap().number("model.server.reneged").unwrap() > 0.0);
}

#[test]
fn a_waiting_process_takes_under_300_bytes() {
    // The tables double in size, so the bytes per process are the same as for 1,000,000, which is 16 times as many.
    const PROCESS_COUNT: u64 = 62_500;
    let mut simulation = create_simulation(async |context| {
        let desk = Resource::new(context, "desk", 0);
        for index in 0..PROCESS_COUNT {
            context.spawn("customer", async move {
                match index % 2 {
                    0 => drop(desk.acquire().await),
                    _ => context.hold(units(2 + index % 1000)).await,
                }
            });
        }
    });
    let allocations = allocation_counter::measure(|| _ = simulation.run_until(units(1)).unwrap());
    assert_eq!(simulation.results().unwrap().number("model.processes"), Some(PROCESS_COUNT as f64));
    let bytes = allocations.bytes_current as u64 / PROCESS_COUNT;
    assert!(bytes < 300, "{bytes} bytes per process, including its future");
}

#[test]
fn a_future_is_dropped_once_however_its_process_ends() {
    let token = std::sync::Arc::new(());
    let shared_token = token.clone();
    let log = collect_log(async move |context, log| {
        let handles = Store::<Process>::new(context, "handles");
        for name in ["returns", "is canceled", "cancels itself", "is running"] {
            let (token, log) = (shared_token.clone(), log.clone());
            let process = context.spawn(name, async move {
                let _token = token;
                // This timer outlives its process.
                let mut leaked = std::mem::ManuallyDrop::new(context.hold(units(5)));
                first_of(&mut *leaked, context.hold(units(1))).await;
                if name == "cancels itself" {
                    handles.get().await.cancel();
                }
                log.record(context, name);
                if name != "returns" {
                    context.hold(units(1000)).await;
                }
            });
            match name {
                "is canceled" => drop(context.spawn("killer", async move {
                    context.hold(units(2)).await;
                    process.cancel();
                })),
                "cancels itself" => handles.put(process).await,
                _ => drop(process),
            }
        }
        context.hold(units(10)).await;
        // Only this process and the last one still have a token, beside the test.
        log.record(context, std::sync::Arc::strong_count(&shared_token));
    });
    assert_eq!(log, ["1 returns", "1 is canceled", "1 cancels itself", "1 is running", "10 3"]);
    assert_eq!(std::sync::Arc::strong_count(&token), 1);
}

#[test]
fn each_item_of_a_store_is_dropped_once() {
    let token = std::sync::Arc::new(());
    let shared_token = token.clone();
    let mut simulation = create_simulation(async move |context| {
        let (store, sampler) =
            (Store::new(context, "store"), Sampler::from_formula(context, "delay", "exponential(1)"));
        context.spawn("consumer", async move {
            for _ in 0..600 {
                drop(store.get().await);
                context.hold(sampler.sample_time()).await;
            }
        });
        for _ in 0..1000 {
            context.hold(sampler.sample_time()).await;
            store.put(shared_token.clone()).await;
        }
    });
    simulation.run().unwrap();
    assert_eq!(std::sync::Arc::strong_count(&token), 1 + 400);
    drop(simulation);
    assert_eq!(std::sync::Arc::strong_count(&token), 1);
}
