//! A workshop as processes. Machines work on orders and break down, and a repair preempts the repairer's chores.

use imminent::prelude::*;
use imminent::process::{Context, Counter, ProcessId, ProcessModel, Resource, Sampler, Tally};

#[derive(Ports)]
#[input(order: Job)]
#[output(done: Job)]
struct Workshop;

type WorkshopPorts = <Workshop as Ports>::Inside;

/// The handles that all processes use.
#[derive(Clone, Copy)]
struct Shop {
    context: Context,
    repairer: Resource,
    work: Sampler,
    uptime: Sampler,
    repair: Sampler,
    downtime: Tally,
}

/// Interrupts `machine` once, after a random time.
async fn cause_breakdown(shop: Shop, machine: ProcessId) {
    shop.context.hold(shop.uptime.sample_time()).await;
    machine.interrupt(());
}

async fn run_machine(shop: Shop, ports: WorkshopPorts) {
    let context = shop.context;
    context.spawn("wear", cause_breakdown(shop, context.current_process()));
    loop {
        // An idle machine is not interruptible, so its breakdown shows when it next starts.
        let order = context.receive(ports.order).await;
        let mut remaining = shop.work.sample_time();
        while let Err(breakdown) = context.interruptible(context.hold(remaining)).await {
            remaining -= breakdown.elapsed;
            let start = context.now();
            let _permit = shop.repairer.acquire().await;
            context.hold(shop.repair.sample_time()).await;
            shop.downtime.record((context.now() - start).as_f64());
            context.spawn("wear", cause_breakdown(shop, context.current_process()));
        }
        context.send(ports.done, order);
    }
}

async fn do_chores(Shop { context, repairer, .. }: Shop) {
    let (chores, mut remaining) = (Counter::new(context, "chores"), Time::whole(30));
    loop {
        let _permit = repairer.acquire().priority(1).await;
        match context.interruptible(context.hold(remaining)).await {
            Err(preemption) => remaining -= preemption.elapsed,
            Ok(()) => {
                chores.increment();
                remaining = Time::whole(30);
            }
        }
    }
}

fn build(parameters: &Parameters) -> Scenario {
    let machine_count = parameters.count("machines", 4);
    let workshop = ProcessModel::with_ports(Workshop, async move |context, ports| {
        let shop = Shop {
            context,
            repairer: Resource::preemptive(context, "repairer", 1),
            work: Sampler::from_formula(context, "work", "uniform(8, 12)"),
            uptime: Sampler::from_formula(context, "uptime", "exponential(300)"),
            repair: Sampler::from_formula(context, "repair", "uniform(10, 30)"),
            downtime: Tally::new(context, "downtime"),
        };
        for _ in 0..machine_count {
            context.spawn("machine", run_machine(shop, ports));
        }
        context.spawn("chores", do_chores(shop));
    });

    let mut model = Coupled::new();
    let intervals = Draw::formula("exponential(4)").expect("the formula is valid");
    let orders = model.add("orders", JobGenerator::every(intervals));
    let workshop = model.add("workshop", workshop);
    let stats = model.add("stats", Transducer::new());
    model.connect(orders.output, workshop.order);
    model.connect(orders.output, stats.arrived);
    model.connect(workshop.done, stats.solved);
    Scenario::new(model).until(Time::whole(10_000))
}

fn main() -> std::process::ExitCode {
    imminent::main(build)
}

#[cfg(test)]
mod tests {
    use imminent::experiment::Sweep;
    use imminent::realtime::{FakeClock, RealTime, Speed};
    use imminent::recipe::{Overrides, Recipe};
    use imminent::testing::Check;

    use super::*;

    fn start_simulation(settings: Settings) -> Result<Simulation, imminent::Error> {
        build.build(&Overrides::new()).unwrap().start(settings)
    }

    #[test]
    fn the_model_passes_check() {
        Check::of_simulation(start_simulation).until(Time::whole(1000)).run().assert_passed();
    }

    #[test]
    fn real_time_gives_the_results_of_an_unpaced_run() {
        let [mut paced, mut unpaced] = [(); 2].map(|()| start_simulation(Settings::default()).unwrap());
        let mut real_time = RealTime::with_clock(Speed::new(1.0).unwrap(), FakeClock::default());
        real_time.run(&mut paced, Time::whole(1000)).unwrap();
        unpaced.run_until(Time::whole(1000)).unwrap();
        assert_eq!(paced.results(), unpaced.results());
    }

    #[test]
    fn a_sweep_shows_that_another_machine_shortens_the_turnaround() {
        let report = Sweep::new().vary("machines", 3..=4).replications(4).run(&build).unwrap();
        let [three, four] = report.points() else { panic!("the sweep has two points") };
        let [slow, fast] =
            [three, four].map(|point| report.estimate(point, "stats.turnaround").mean.unwrap());
        assert!(slow > fast && fast > 10.0, "{slow} and {fast}");
    }
}
