//! Process models against closed forms, and against the same models made of blocks.

use imminent::parts::Division;
use imminent::prelude::*;
use imminent_blocks::process::{Context, Counter, ProcessModel, Resource, Sampler, Tally};
use imminent_blocks::{Attribute, Draw, Job, JobGenerator, Preempt, QueuePolicy, Server};

use super::{run_until, units};

#[track_caller]
fn assert_close(results: &Results, key: &str, expected: f64, tolerance: f64) {
    let actual = results.number(key).unwrap();
    assert!((actual / expected - 1.0).abs() <= tolerance, "`{key}` is {actual}, but {expected} is expected");
}

/// Returns the stationary distribution of a birth-death process, from the ratios of birth rate to death rate.
fn solve_birth_death(ratios: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut weights = vec![1.0];
    ratios.for_each(|ratio| weights.push(weights[weights.len() - 1] * ratio));
    let total: f64 = weights.iter().sum();
    weights.into_iter().map(|weight| weight / total).collect()
}

#[test]
fn a_queue_with_reneging_agrees_with_erlang_a() {
    let results = run_until(20_000, async |context| {
        let [interval, service, timeout] = [("interval", 0.25), ("service", 1.0), ("timeout", 2.0)]
            .map(|(name, mean)| Sampler::from_formula(context, name, &format!("exponential({mean})")));
        let agents = Resource::new(context, "agents", 3);
        loop {
            context.hold(interval.sample_time()).await;
            context.spawn("call", async move {
                if let Ok(_permit) = context.timeout(timeout.sample_time(), agents.acquire()).await {
                    context.hold(service.sample_time()).await;
                }
            });
        }
    })
    .unwrap();
    let split = |count: usize| (count.min(3) as f64, count.saturating_sub(3) as f64);
    let distribution =
        solve_birth_death((1..80).map(split).map(|(busy, waiting)| 4.0 / (busy + waiting / 2.0)));
    let [busy, waiting] = [|(busy, _)| busy, |(_, waiting)| waiting].map(|select: fn((f64, f64)) -> f64| {
        distribution
            .iter()
            .enumerate()
            .map(|(count, probability)| select(split(count)) * probability)
            .sum::<f64>()
    });
    assert_close(&results, "model.agents.utilization", busy / 3.0, 0.01);
    assert_close(&results, "model.agents.queue_length", waiting, 0.04);
    assert_close(&results, "model.agents.reneged", waiting / 2.0 * 20_000.0, 0.04);
}

/// Serves `work`, and resumes it after each preemption.
async fn serve(context: Context, server: Resource, priority: f64, mut work: Time) {
    loop {
        let _permit = server.acquire().priority(priority).await;
        match context.interruptible(context.hold(work)).await {
            Ok(()) => return,
            Err(preemption) => work -= preemption.elapsed,
        }
    }
}

#[test]
fn preemptive_repairs_agree_with_the_finite_source_queue() {
    let results = run_until(150_000, async |context| {
        let [uptime, repair] = [("uptime", "exponential(10)"), ("repair", "exponential(1)")]
            .map(|(name, formula)| Sampler::from_formula(context, name, formula));
        let (repairer, downtime) =
            (Resource::preemptive(context, "repairer", 1), Tally::new(context, "downtime"));
        for _ in 0..5 {
            context.spawn("machine", async move {
                loop {
                    context.hold(uptime.sample_time()).await;
                    let start = context.now();
                    serve(context, repairer, 0.0, repair.sample_time()).await;
                    downtime.record((context.now() - start).as_f64());
                }
            });
        }
        let chores = Counter::new(context, "chores");
        loop {
            serve(context, repairer, 1.0, units(3)).await;
            chores.increment();
        }
    })
    .unwrap();
    // The chores never delay a repair, and get all the time in which no machine is down.
    let idle = solve_birth_death((1..=5).rev().map(|running| f64::from(running) / 10.0))[0];
    assert_close(&results, "model.downtime.mean", 5.0 / (1.0 - idle) - 10.0, 0.02);
    assert_close(&results, "model.chores", idle * 150_000.0 / 3.0, 0.01);
    assert_close(&results, "model.repairer.utilization", 1.0, 1e-12);
}

#[derive(Ports)]
#[input(input: Job)]
#[output(output: Job)]
struct Station;

fn parse_draw(formula: &str) -> Draw {
    Draw::formula(formula).unwrap()
}

/// Feeds the same jobs to a block and to a process model, and asserts that each job leaves both at the same time. All
/// times are whole, so ties are frequent.
fn run_side_by_side(block: Server, processes: ProcessModel<Station>, seed: u64) -> Results {
    let draw_whole =
        |low: u32, high: u32| Draw::with(move |random, _| random.random_range(low..=high).into());
    let generator = JobGenerator::every(draw_whole(1, 3)).attribute("work", draw_whole(1, 7));
    let generator = generator.attribute("timeout", draw_whole(0, 4)).attribute("class", draw_whole(0, 2));
    let mut top = Coupled::new();
    let (source, block, processes) =
        (top.add("source", generator), top.add("block", block), top.add("processes", processes));
    top.connect(source.output, block.input);
    top.connect(source.output, processes.input);
    let mut departures = [Vec::new(), Vec::new(), Vec::new()];
    let mut simulation =
        Simulation::with_settings(top, Settings::default().seed(seed).warm_up(units(50))).unwrap();
    let mut record = |step: &imminent::observe::Step| {
        for sent in step.sent().filter(|sent| sent.port.position() == 0) {
            departures[sent.sender.index()]
                .push((step.time(), sent.message.downcast_ref::<Job>().unwrap().id));
        }
    };
    simulation.run_until_with(units(2000), &mut record).unwrap();
    departures.iter_mut().for_each(|departures| departures.sort());
    assert!(departures[1].len() > 500 && departures[1] == departures[2]);
    simulation.results().unwrap()
}

fn read_attribute(job: &Job, name: &str) -> f64 {
    job.get(Attribute::new(name)).unwrap()
}

#[test]
fn reneging_gives_the_departures_and_results_of_the_server_block() {
    for seed in 0..5 {
        let policy = QueuePolicy::new().patience(parse_draw("job.timeout"));
        let block = Server::new(parse_draw("job.work")).servers(2).queue_policy(policy);
        let processes = ProcessModel::with_ports(Station, async |context, ports| {
            let desk = Resource::new(context, "desk", 2);
            loop {
                let job = context.receive(ports.input).await;
                context.spawn("job", async move {
                    let [timeout, work] =
                        ["timeout", "work"].map(|name| Time::new(read_attribute(&job, name)));
                    if let Ok(_permit) = context.timeout(timeout, desk.acquire()).await {
                        context.hold(work).await;
                        context.send(ports.output, job);
                    }
                });
            }
        });
        let results = run_side_by_side(block, processes, seed);
        assert!(results.number("block.reneged").unwrap() > 50.0);
        for name in ["utilization", "queue_length", "wait", "reneged", "waiting", "oldest_wait"] {
            let keys = [format!("block.{name}"), format!("processes.desk.{name}")];
            assert_eq!(results.get(&keys[0]), results.get(&keys[1]), "{name}");
        }
    }
}

#[test]
fn preemption_gives_the_departures_of_the_server_block() {
    for seed in 0..5 {
        let policy = QueuePolicy::new().priority(parse_draw("job.class * 10000 + job.created"));
        let block =
            Server::new(parse_draw("job.work")).servers(2).queue_policy(policy).preempt(Preempt::Resume);
        let processes = ProcessModel::with_ports(Station, async |context, ports| {
            let pool = Resource::preemptive(context, "pool", 2);
            loop {
                let job = context.receive(ports.input).await;
                context.spawn("job", async move {
                    let priority = read_attribute(&job, "class") * 10000.0 + job.created.as_f64();
                    serve(context, pool, priority, Time::new(read_attribute(&job, "work"))).await;
                    context.send(ports.output, job);
                });
            }
        });
        let results = run_side_by_side(block, processes, seed);
        assert_eq!(results.get("block.utilization"), results.get("processes.pool.utilization"));
    }
}

#[derive(Ports)]
#[input(input: u64)]
#[output(output: u64)]
struct Endpoint;

/// A stop-and-wait protocol. Each direction takes 1 unit and loses 20% of the packets, and the timeout is 5.
fn create_protocol() -> Simulation {
    let is_lost = |context: Context| context.sample(|random| random.random_bool(0.2));
    let sender = ProcessModel::with_ports(Endpoint, async move |context, ports| {
        let (latency, mut sequence, mut start) = (Tally::new(context, "latency"), 0, Time::ZERO);
        loop {
            if !is_lost(context) {
                context.send(ports.output, sequence);
            }
            if context.timeout(units(5), context.receive(ports.input)).await == Ok(sequence) {
                latency.record((context.now() - start).as_f64());
                (sequence, start) = (sequence + 1, context.now());
            }
        }
    });
    let receiver = ProcessModel::with_ports(Endpoint, async move |context, ports| {
        loop {
            let sequence = context.receive(ports.input).await;
            if !is_lost(context) {
                context.send(ports.output, sequence);
            }
        }
    });
    let mut top = Coupled::new();
    let (sender, receiver) = (top.add("sender", sender), top.add("receiver", receiver));
    top.connect_delayed(sender.output, receiver.input, units(1));
    top.connect_delayed(receiver.output, sender.input, units(1));
    Simulation::new(top).unwrap()
}

#[test]
fn a_protocol_with_timeouts_has_a_geometric_number_of_attempts() {
    let mut simulation = create_protocol();
    simulation.run_until(units(150_000)).unwrap();
    let results = simulation.results().unwrap();
    assert_close(&results, "sender.latency.mean", 2.0 + 5.0 * (1.0 / 0.64 - 1.0), 0.02);
    assert_eq!(results.warnings(), []);
}

#[test]
fn threads_give_the_results_of_a_sequential_run() {
    let [mut sequential, mut parallel] = [create_protocol(), create_protocol()];
    for simulation in [&mut sequential, &mut parallel] {
        simulation.run_until(units(20)).unwrap();
    }
    // Suspended processes move to another thread.
    parallel.divide(&Division::Even(2)).unwrap();
    let [expected, actual] = [&mut sequential, &mut parallel].map(|simulation| {
        simulation.run_until(units(300)).unwrap();
        simulation.results().unwrap()
    });
    assert!(parallel.partition_report().is_some());
    assert_eq!(actual, expected);
}
