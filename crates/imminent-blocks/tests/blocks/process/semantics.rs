//! The order of events, and the cancellation of each kind of wait.

use imminent::prelude::*;
use imminent_blocks::process::generic::EventQueue;
use imminent_blocks::process::*;
use imminent_blocks::{Delay, Schedule};
use proptest::prelude::*;

use super::{Log, collect_log, run_until, units};

/// Spawns a process that acquires `resource` after `delay`, and holds it for `duration` unless it is preempted.
fn spawn_user(
    context: Context,
    log: &Log,
    resource: Resource,
    name: &'static str,
    plan: [u32; 3],
) -> Process {
    let (log, [delay, priority, duration]) = (log.clone(), plan);
    context.spawn(name, async move {
        context.hold(units(delay.into())).await;
        let _permit = resource.acquire().priority(priority).await;
        match context.interruptible(context.hold(units(duration.into()))).await {
            Ok(()) => log.record(context, format!("{name} done")),
            Err(interrupt) => log.record(context, format!("{name}: {interrupt}")),
        }
    })
}

#[test]
fn simultaneous_holds_resume_in_order_and_join_returns_the_value() {
    let log = collect_log(async |context, log| {
        let mut children = [("a", 2), ("b", 1), ("c", 2), ("d", 0)].map(|(name, duration)| {
            let log = log.clone();
            context.spawn(name, async move {
                context.hold(units(duration)).await;
                log.record(context, name);
                duration
            })
        });
        log.record(context, "spawned");
        let mut total = 0;
        for child in &mut children {
            total += child.join().await;
        }
        context.hold_until(units(7)).await;
        log.record(context, total);
    });
    assert_eq!(log, ["0 spawned", "0 d", "1 b", "2 a", "2 c", "7 5"]);
}

#[test]
fn interrupts_wait_for_an_interruptible_wait_and_keep_their_order() {
    let log = collect_log(async |context, log| {
        let (main_id, child_log) = (context.current_process(), log.clone());
        let mut child = context.spawn("child", async move {
            context.hold(units(3)).await;
            while let Err(interrupt) = context.interruptible(context.hold(units(10))).await {
                assert_eq!(interrupt.sender, main_id);
                child_log
                    .record(context, format!("{:?} after {}", interrupt.cause::<u32>(), interrupt.elapsed));
            }
        });
        child.interrupt(1_u32);
        child.interrupt(2_u32);
        context.hold(units(7)).await;
        child.interrupt(());
        child.join().await;
        log.record(context, child.interrupt(()));
    });
    assert_eq!(log, ["3 Some(1) after 0", "3 Some(2) after 0", "7 None after 4", "17 false"]);
}

#[test]
fn requests_are_granted_by_priority_and_then_by_arrival() {
    let log = collect_log(async |context, log| {
        let desk = Resource::new(context, "desk", 1);
        for (name, plan) in
            [("a", [0, 9, 5]), ("b", [1, 2, 1]), ("c", [2, 1, 1]), ("d", [3, 2, 1]), ("e", [4, 1, 1])]
        {
            spawn_user(context, &log, desk, name, plan);
        }
    });
    assert_eq!(log, ["5 a done", "6 c done", "7 e done", "8 b done", "9 d done"]);
}

#[test]
fn preemption_selects_the_latest_of_the_least_urgent_holders() {
    let log = collect_log(async |context, log| {
        let pool = Resource::preemptive(context, "pool", 3);
        for (name, plan) in
            [("a", [0, 5, 9]), ("b", [1, 5, 9]), ("c", [2, 3, 9]), ("d", [3, 5, 1]), ("e", [4, 4, 2])]
        {
            spawn_user(context, &log, pool, name, plan);
        }
    });
    let preempted = "4 b: the process was preempted after waiting for 3";
    assert_eq!(log, [preempted, "6 e done", "7 d done", "9 a done", "11 c done"]);
}

#[test]
fn a_hold_that_ends_at_its_preemption_completes() {
    let log = collect_log(async |context, log| {
        let server = Resource::preemptive(context, "server", 1);
        spawn_user(context, &log, server, "urgent", [5, 0, 1]);
        spawn_user(context, &log, server, "routine", [0, 1, 5]);
    });
    assert_eq!(log, ["5 routine done", "6 urgent done"]);
}

#[test]
fn a_grant_that_has_not_been_polled_is_preempted_too() {
    let log = collect_log(async |context, log| {
        let server = Resource::preemptive(context, "server", 1);
        let permit = server.acquire().await;
        spawn_user(context, &log, server, "routine", [1, 1, 5]);
        context.hold(units(2)).await;
        drop(permit);
        let _permit = server.acquire().await;
        log.record(context, "main granted");
    });
    assert_eq!(log, ["2 routine: the process was preempted after waiting for 0", "2 main granted"]);
}

#[test]
fn canceling_a_process_releases_its_permit_and_capacity_can_change() {
    let log = collect_log(async |context, log| {
        let desk = Resource::new(context, "desk", 1);
        let [first, second, _, _] =
            ["a", "b", "c", "d"].map(|name| spawn_user(context, &log, desk, name, [0, 0, 10]));
        context.hold(units(1)).await;
        assert!(desk.try_acquire().is_none());
        second.cancel();
        first.cancel();
        context.hold(units(1)).await;
        desk.set_capacity(3);
        log.record(context, format!("{} busy, {} waiting", desk.busy_count(), desk.queue_length()));
    });
    assert_eq!(log, ["2 2 busy, 0 waiting", "11 c done", "12 d done"]);
}

#[test]
fn a_wait_that_is_dropped_after_its_grant_loses_nothing() {
    let log = collect_log(async |context, log| {
        let [left, right] = ["left", "right"].map(|name| Store::new(context, name));
        let tank = Container::new(context, "tank", 10.0, 0.0);
        context.spawn("producer", async move {
            tank.put(4.0).await;
            right.put("r").await;
            left.put("l").await;
        });
        let winner = first_of(first_of_all([left.get(), right.get()]), tank.get(3.0)).await;
        log.record(context, format!("{winner:?}, {:?}, {}", right.try_get(), tank.level()));
    });
    assert_eq!(log, [r#"0 First((0, "l")), Some("r"), 4"#]);
}

#[test]
fn a_bounded_store_blocks_its_producer() {
    let results = run_until(6, async |context| {
        let belt = Store::bounded(context, "belt", 2);
        context.spawn("producer", async move {
            for item in 0..4 {
                belt.put(item).await;
            }
            assert_eq!((context.now(), belt.try_put(4)), (units(4), Err(4)));
        });
        for expected in 0..3 {
            context.hold(units(2)).await;
            assert_eq!(belt.get().await, expected);
        }
    });
    // The puts wait for 0, 0, 2 and 2.
    let numbers = ["level", "put.wait", "wait"]
        .map(|key| results.as_ref().unwrap().number(&format!("model.belt.{key}")));
    assert_eq!(numbers, [Some(2.0), Some(1.0), Some(0.0)]);
}

#[test]
fn a_container_request_is_not_overtaken_until_it_times_out() {
    let log = collect_log(async |context, log| {
        let tank = Container::new(context, "tank", 1.0, 0.3);
        for (name, amount) in [("large", 0.9), ("small", 0.1)] {
            let log = log.clone();
            context.spawn(name, async move {
                let outcome = context.timeout(units(5), tank.get(amount)).await;
                log.record(context, format!("{name} {outcome:?}"));
            });
        }
        // The tenths fill the container exactly, despite their rounding errors.
        context.hold(units(6)).await;
        for _ in 0..8 {
            tank.put(0.1).await;
        }
        log.record(context, format!("{:?}", context.timeout(units(1), tank.put(0.1)).await));
    });
    assert_eq!(log, ["5 large Err(TimedOut)", "5 small Ok(())", "7 Err(TimedOut)"]);
}

#[test]
fn a_signal_wakes_only_its_current_waiters() {
    let log = collect_log(async |context, log| {
        let (signal, count) = (Signal::new(context, "signal"), Shared::new(context, "count", 0));
        signal.notify_all();
        for delay in 0..4 {
            context.spawn("waiter", async move {
                context.hold(units(2 * delay)).await;
                signal.wait().await;
                count.update(|count| *count += 1);
            });
        }
        context.hold(units(3)).await;
        signal.notify_all();
        context.hold(units(10)).await;
        log.record(context, count.get());
    });
    assert_eq!(log, ["13 2"]);
}

#[derive(Ports)]
#[input(early: f64, reply: f64, reset: Anything)]
#[output(echo[2]: f64)]
struct Listener;

#[test]
fn input_is_queued_and_wins_against_a_simultaneous_timeout() {
    let log = Log::default();
    let process_log = log.clone();
    let listener = ProcessModel::with_ports(Listener, async move |context, ports| {
        let reply = context.timeout(units(5), context.receive(ports.reply)).await;
        context.send(ports.echo.at(1), reply.unwrap() + context.receive(ports.early).await);
        context.receive_anything(ports.reset).await;
        process_log
            .record(context, format!("{:?}", context.timeout(units(1), context.receive(ports.reply)).await));
    });
    let mut top = Coupled::new();
    let listener = top.add("listener", listener);
    let [early, late] = [(1, 0.5), (5, 2.0)]
        .map(|(time, value)| top.add(format!("at{time}"), Schedule::new([(units(time), value)])));
    let relay = top.add("relay", Delay::<f64>::new(Time::ZERO));
    top.connect(early.output, listener.early);
    top.connect(late.output, relay.input);
    top.connect(relay.output, listener.reply);
    top.connect_delayed(listener.echo.at(1), listener.reset, units(2));
    assert_eq!(crate::collect_sent::<f64>(top, 100), [(1.0, 0.5), (5.0, 2.0), (5.0, 2.0), (5.0, 2.5)]);
    assert_eq!(log.take_entries(), ["8 Err(TimedOut)"]);
}

#[test]
fn a_process_can_run_a_simulation_of_its_own() {
    let log = collect_log(async |context, log| {
        context.hold(units(1)).await;
        let inner = collect_log(async |context, log| {
            context.hold(units(7)).await;
            log.record(context, "inner");
        });
        log.record(context, inner.concat());
    });
    assert_eq!(log, ["1 7 inner"]);
}

proptest! {
    #[test]
    fn the_event_queue_is_a_stable_sort(operations in prop::collection::vec((0..9_u8, 0..12_u8), 0..400)) {
        let (mut queue, mut expected, mut sequence) = (EventQueue::default(), Vec::<(u8, u64, usize)>::new(), 0);
        for (index, (operation, key)) in operations.into_iter().enumerate() {
            match operation {
                0..3 => prop_assert_eq!(queue.push(key, index), sequence + 1),
                3 => prop_assert_eq!(queue.push_largest(key, || index), sequence + 1),
                4 | 5 => queue.push_unordered(key, index),
                6 => prop_assert_eq!(queue.pop(), (!expected.is_empty()).then(|| expected.remove(0))),
                7 if expected.first().is_some_and(|first| first.0 <= key) => {
                    sequence += 1;
                    expected.insert(expected.partition_point(|entry| entry.0 <= key), (key, sequence, index));
                    prop_assert_eq!(queue.replace_first(key, index), expected.remove(0));
                }
                8 if index % 4 == 1 => queue.pop().into_iter().for_each(|it| queue.restore_first(it.0, it.1, it.2)),
                _ if index % 4 > 0 => {}
                _ => expected.extract_if(.., |entry| entry.0 >= key).for_each(|it| queue.cancel(it.0, it.1)),
            }
            if operation <= 5 {
                sequence += 1;
                expected.insert(expected.partition_point(|entry| entry.0 <= key), (key, sequence, index));
            }
            prop_assert_eq!([queue.len(), queue.iter().count()], [expected.len(); 2]);
        }
    }
}
