//! Random processes, which must behave alike on the scheduler's fast paths and on its general ones.

use imminent::observe::Step;
use imminent::prelude::*;
use imminent_blocks::process::*;
use proptest::prelude::*;

use super::{Log, units};

#[derive(Ports, Clone)]
#[input(input: u64)]
#[output(output: u64)]
struct Ends;

#[derive(Clone, Copy)]
struct Objects {
    desk: Resource,
    cpu: Resource,
    tank: Container,
    base_priority: i32,
    buffer: Store<u64>,
    signal: Signal,
    victims: Store<Process>,
    peers: Shared<Vec<ProcessId>>,
    ports: <Ends as Ports>::Inside,
}

/// Executes `script` repeatedly. Each entry is an operation and a duration.
async fn run_script(context: Context, script: Vec<(u8, u64)>, objects: Objects, log: Log, name: usize) {
    let Objects { desk, cpu, tank, base_priority, buffer, signal, victims, peers, ports } = objects;
    for &(operation, length) in script.iter().cycle().take(40) {
        let (duration, other_duration) = (units(length), units(length * 7 % 11));
        let priority = base_priority + [0, 0, -1, 1][length as usize % 4];
        let outcome = match operation {
            0 => context.timeout(duration, buffer.get().priority(priority)).await.unwrap_or(99),
            1 => context.timeout(duration, buffer.put(length)).await.is_ok().into(),
            2 => buffer.try_get().unwrap_or(99) + u64::from(buffer.try_put(length).is_ok()),
            3 => context.interruptible(context.hold(duration)).await.is_ok().into(),
            4 => peers.update(|peers| peers[length as usize % peers.len()]).interrupt(()).into(),
            5 => (first_of(context.hold(duration), context.hold(other_duration)).await == Either::First(()))
                .into(),
            6 => context.timeout(other_duration, context.hold(duration)).await.is_ok().into(),
            7 => (first_of(signal.wait(), context.hold(duration)).await == Either::First(())).into(),
            8 => {
                context.timeout(duration, context.receive(ports.input).priority(priority)).await.unwrap_or(99)
            }
            9 => {
                let _permit = desk.acquire().priority(priority).await;
                context.hold(duration).await;
                desk.queue_length() as u64
            }
            10 => {
                signal.notify_all();
                context.send(ports.output, length);
                0
            }
            11 if length < 3 => victims.try_get().map(Process::cancel).is_some().into(),
            12 => {
                context
                    .spawn("child", async move {
                        context.hold(duration).await;
                        length
                    })
                    .join()
                    .await
            }
            13 | 14 => {
                let work = async {
                    let _permit = cpu.acquire().priority(priority).await;
                    context.hold(duration).await;
                };
                context.interruptible(work).await.is_ok().into()
            }
            15 | 16 => {
                let amount = (length % 5) as f64;
                let transfer = if operation == 15 { tank.get(amount) } else { tank.put(amount) };
                context.timeout(other_duration, transfer.priority(priority)).await.is_ok().into()
            }
            17 | 18 => {
                // The request may be granted while nothing polls it, and another process finishes it.
                let mut request = buffer.get().priority(priority);
                match first_of(&mut request, context.hold(other_duration)).await {
                    Either::First(item) => item,
                    Either::Second(()) => {
                        context.hold(units(1)).await;
                        context
                            .spawn("receiver", context.timeout(duration, request))
                            .join()
                            .await
                            .unwrap_or(99)
                    }
                }
            }
            19 => {
                let mut hold = context.hold(duration);
                if first_of(&mut hold, context.hold(other_duration)).await == Either::Second(()) {
                    context.spawn("receiver", hold).join().await;
                }
                0
            }
            20 | 21 => buffer.try_put(length).is_ok().into(),
            _ => {
                context.hold(duration).await;
                0
            }
        };
        assert_eq!(imminent::Clock::default().now(), context.now());
        log.record(context, format_args!("{name} {operation} {outcome}"));
    }
}

/// Returns the log, and after each of several calls that run the model its state, transitions and results.
fn run_scripts(
    scripts: Vec<Vec<(u8, u64)>>,
    is_observed: bool,
    base_priority: i32,
) -> (Vec<String>, Vec<String>) {
    let log = Log::default();
    let shared_log = log.clone();
    let model = ProcessModel::with_ports(Ends, async move |context, ports| {
        let objects = Objects {
            desk: Resource::new(context, "desk", 2),
            cpu: Resource::preemptive(context, "cpu", 1),
            tank: Container::new(context, "tank", 6.0, 1.0),
            base_priority,
            buffer: Store::bounded(context, "buffer", 3),
            signal: Signal::new(context, "signal"),
            victims: Store::new(context, "victims"),
            peers: Shared::new(context, "peers", Vec::new()),
            ports,
        };
        for (name, script) in scripts.into_iter().enumerate() {
            let process =
                context.spawn("user", run_script(context, script, objects, shared_log.clone(), name));
            objects.peers.update(|peers| peers.push(process.id()));
            objects.victims.put(process).await;
        }
    });
    let mut top = Coupled::with_ports(Ends);
    let (ends, model) = (top.ports(), top.add("model", model));
    top.connect(ends.input, model.input);
    let mut simulation = Simulation::with_settings(top, Settings::default().warm_up(units(9))).unwrap();
    for time in [7, 20, 21, 64] {
        simulation.inject(units(time), ends.input, time).unwrap();
    }
    let snapshots = [13, 14, 90, 2000].map(|until| {
        match is_observed {
            true => simulation.run_until_with(units(until), &mut |_: &Step| {}).unwrap(),
            false => simulation.run_until(units(until)).unwrap(),
        };
        let state = simulation.component(0).unwrap().describe();
        format!(
            "{state} {} {} {:?}",
            simulation.now(),
            simulation.transitions(),
            simulation.results().unwrap()
        )
    });
    (log.take_entries(), snapshots.into())
}

fn generate_scripts() -> impl Strategy<Value = Vec<Vec<(u8, u64)>>> {
    (1..6_usize, 0..10).prop_flat_map(|(count, kind)| {
        // The largest models exceed the sorted part of the event queue.
        let process_count = if kind == 0 { 10 * count } else { count };
        prop::collection::vec(prop::collection::vec((0..30_u8, 0..30_u64), 1..6), process_count)
    })
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, cases: 192, ..Default::default() })]

    /// An observer makes the kernel execute each step.
    #[test]
    fn random_processes_behave_as_they_do_step_by_step(scripts in generate_scripts()) {
        prop_assert_eq!(run_scripts(scripts.clone(), false, 0), run_scripts(scripts, true, 0));
    }

    /// Only a request of the priority 0 can wait outside the queue.
    #[test]
    fn a_common_offset_of_the_priorities_changes_nothing(scripts in generate_scripts()) {
        prop_assert_eq!(run_scripts(scripts.clone(), false, 0), run_scripts(scripts, false, 5));
    }
}
