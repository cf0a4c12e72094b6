//! Benchmarks an M/M/1 queue at a load of 0.9, written as processes in two ways.
//!
//! The arguments are the number of jobs and, optionally, the name of one model.

use cpu_time::ThreadTime;
use imminent_blocks::process::{Context, ProcessModel, Resource, Sampler, Shared, Store};
use imminent_core::prelude::*;

fn create_samplers(context: Context) -> [Sampler; 2] {
    [("interval", "exponential(1 / 0.9)"), ("service", "exponential(1)")]
        .map(|(name, formula)| Sampler::from_formula(context, name, formula))
}

/// An arrival process and a server process, with a store between them.
async fn run_with_store(context: Context, job_count: u64) {
    let ([interval, service], queue) = (create_samplers(context), Store::new(context, "queue"));
    context.spawn("arrivals", async move {
        for _ in 0..job_count {
            context.hold(interval.sample_time()).await;
            queue.put(context.now()).await;
        }
    });
    let mut total = Time::ZERO;
    for _ in 0..job_count {
        let arrival = queue.get().await;
        context.hold(service.sample_time()).await;
        total += context.now() - arrival;
    }
    context.report("turnaround", total.as_f64() / job_count as f64);
}

/// A process for each job, which acquires a resource.
async fn run_with_resource(context: Context, job_count: u64) {
    let ([interval, service], server) = (create_samplers(context), Resource::new(context, "server", 1));
    let total = Shared::new(context, "total", Time::ZERO);
    for _ in 0..job_count {
        context.hold(interval.sample_time()).await;
        context.spawn("job", async move {
            let arrival = context.now();
            let _permit = server.acquire().await;
            context.hold(service.sample_time()).await;
            let turnaround = context.now() - arrival;
            total.update(|total| *total += turnaround);
        });
    }
    let _permit = server.acquire().priority(1).await;
    context.report("turnaround", total.get().as_f64() / job_count as f64);
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let job_count = std::env::args().nth(1).map_or(Ok(10_000_000), |count| count.parse())?;
    let selected = std::env::args().nth(2);
    let models = [
        ("store", ProcessModel::new(move |context| run_with_store(context, job_count))),
        ("resource", ProcessModel::new(move |context| run_with_resource(context, job_count))),
    ];
    for (name, queue) in models.into_iter().filter(|(name, _)| selected.as_ref().is_none_or(|it| it == name))
    {
        let start = ThreadTime::now();
        let mut model = Coupled::new();
        model.add("queue", queue);
        let mut simulation = Simulation::new(model)?;
        simulation.run_until(Time::INFINITY)?;
        let turnaround = simulation.results()?.number("queue.turnaround").ok_or("no result")?;
        let nanoseconds = start.elapsed().as_secs_f64() * 1e9 / job_count as f64;
        println!("{name}: {nanoseconds:.1} ns per job, turnaround {turnaround:.3}");
    }
    Ok(())
}
