//! The state of a process model as text, and its results and warnings.

use std::collections::{HashMap, HashSet};

use imminent::{Results, Time};

use super::engine::{Engine, ProcessKey, SemaphoreIndex, SemaphoreKind, WaitTarget};
use super::ports::PortBuffers;

/// The maximum number of processes, and of objects, in a state text. It keeps a trace linear in the length of a run.
const MAX_DESCRIBED_COUNT: usize = 16;
/// The maximum number of processes in a warning.
const MAX_LISTED_COUNT: usize = 4;

fn iter_alive(engine: &Engine) -> impl Iterator<Item = ProcessKey> {
    engine.scheduler.processes.iter().filter(|(_, process)| !process.is_finished).map(|(key, _)| key)
}

fn describe_target(engine: &Engine, target: WaitTarget) -> String {
    match target {
        WaitTarget::Hold(time) => format!("hold until {time}"),
        WaitTarget::Timeout(time) => format!("timeout at {time}"),
        WaitTarget::Semaphore(index) => {
            format!("{} {}", engine.semaphores[index].action, engine.semaphores[index].name)
        }
        WaitTarget::Join(key) => {
            engine.scheduler.processes.get(key).map_or("join".into(), |it| format!("join {it}"))
        }
    }
}

/// Describes the oldest `max_count` of the processes `keys`, each with what it waits for.
fn describe_processes(engine: &Engine, mut keys: Vec<ProcessKey>, max_count: usize) -> Vec<String> {
    let (processes, omitted_count) = (&engine.scheduler.processes, keys.len().saturating_sub(max_count));
    if omitted_count > 0 {
        keys.select_nth_unstable_by_key(max_count, |&key| processes[key].serial);
        keys.truncate(max_count);
    }
    keys.sort_unstable_by_key(|&key| processes[key].serial);
    let mut waits = vec![Vec::new(); keys.len()];
    for (process, target) in engine.iter_pending_waits() {
        if let Some(index) = keys.iter().position(|&key| key == process) {
            waits[index].push(describe_target(engine, target));
        }
    }
    let describe = |(&key, mut waits): (&ProcessKey, Vec<String>)| {
        waits.sort_unstable();
        waits.extend((processes[key].interruptible_wait_count > 0).then(|| "interrupt".into()));
        format!("{}: {}", processes[key], if waits.is_empty() { "ready".into() } else { waits.join(" or ") })
    };
    let omitted = (omitted_count > 0).then(|| format!("{omitted_count} more processes"));
    keys.iter().zip(waits).map(describe).chain(omitted).collect()
}

/// Returns what each process waits for, and the state of each shared object.
pub(super) fn describe_state(engine: &Engine) -> String {
    let mut parts = describe_processes(engine, iter_alive(engine).collect(), MAX_DESCRIBED_COUNT);
    let mut objects = engine
        .objects
        .iter_named()
        .filter_map(|(name, object)| Some(format!("{name}: {}", object.describe(engine)?)));
    parts.extend(objects.by_ref().take(MAX_DESCRIBED_COUNT));
    parts.extend(objects.next().map(|_| "more objects".into()));
    if parts.is_empty() { "no processes".into() } else { parts.join("; ") }
}

pub(super) fn get_phase(engine: &Engine) -> &'static str {
    if engine.has_unsent_messages {
        "sending"
    } else if engine.scheduler.has_ready_process() {
        "ready"
    } else if engine.scheduler.get_next_time().is_finite() {
        "holding"
    } else if iter_alive(engine).next().is_some() {
        "waiting"
    } else {
        "finished"
    }
}

pub(super) fn report_results(engine: &Engine, end: Time, out: &mut Results) {
    engine.results.iter().for_each(|(name, value)| out.report(name, value.clone()));
    engine.objects.iter_named().for_each(|(name, object)| object.report(name, end, engine, out));
    let is_timer =
        |target| matches!(target, WaitTarget::Hold(time) | WaitTarget::Timeout(time) if time.is_finite());
    let timed: HashSet<_> = engine
        .iter_pending_waits()
        .filter_map(|(process, target)| is_timer(target).then_some(process))
        .collect();
    let has_started = !engine.scheduler.has_ready_process();
    let blocked = Vec::from_iter(iter_alive(engine).filter(|key| has_started && !timed.contains(key)));
    out.report_snapshot("processes", iter_alive(engine).count());
    out.report_snapshot("blocked", blocked.len());

    let is_input = |target| matches!(target, WaitTarget::Semaphore(index) if engine.semaphores[index].kind == SemaphoreKind::Input);
    let deadlocked = find_deadlocked(engine, &blocked);
    if !deadlocked.is_empty() {
        let processes = describe_processes(engine, deadlocked, MAX_LISTED_COUNT).join("; ");
        out.report_defect(format!(
            "deadlock: these processes wait for each other ({processes}); acquire resources in one order, or use a timeout"
        ));
    } else if !blocked.is_empty()
        && timed.is_empty()
        && !engine.iter_pending_waits().any(|(_, it)| is_input(it))
    {
        let subject = if blocked.len() == 1 {
            "1 process is".into()
        } else {
            format!("{} processes are", blocked.len())
        };
        let processes = describe_processes(engine, blocked, MAX_LISTED_COUNT).join("; ");
        out.warn(format!(
            "{subject} still blocked, and no event or input can resume any of them ({processes})"
        ));
    }
    PortBuffers::of(engine).report_unread(out);
    report_ignored_interrupt(engine, out);
}

fn report_ignored_interrupt(engine: &Engine, out: &mut Results) {
    let mut processes = engine.scheduler.processes.values();
    let pending = processes.find(|process| process.ignores_interrupts());
    if let Some(process) = engine.scheduler.ignored_interrupt.clone().or(pending.map(ToString::to_string)) {
        out.warn(format!(
            "process `{process}` was interrupted, but none of its waits was wrapped in `context.interruptible`"
        ));
    }
}

/// A node of the wait-for graph.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Node {
    Process(ProcessKey),
    Resource(SemaphoreIndex),
}

/// Returns those of the processes `blocked` that wait only for each other, through resources and joins.
fn find_deadlocked(engine: &Engine, blocked: &[ProcessKey]) -> Vec<ProcessKey> {
    // A node is deadlocked if all the nodes that it waits for are. `dependents` has those edges in reverse.
    let candidates =
        blocked.iter().filter(|&&key| engine.scheduler.processes[key].interruptible_wait_count == 0);
    let mut deadlocked: HashSet<_> = candidates.map(|&key| Node::Process(key)).collect();
    let mut dependents = HashMap::<Node, Vec<Node>>::new();
    for (semaphore, holders) in engine.objects.iter_named().filter_map(|(_, object)| object.list_holders()) {
        for holder in holders {
            deadlocked.insert(Node::Resource(semaphore));
            dependents.entry(Node::Process(holder)).or_default().push(Node::Resource(semaphore));
        }
    }
    for (process, target) in engine.iter_pending_waits() {
        let node = match target {
            WaitTarget::Semaphore(index) => Node::Resource(index),
            WaitTarget::Join(key) => Node::Process(key),
            // The null key is never deadlocked.
            WaitTarget::Hold(_) | WaitTarget::Timeout(_) => Node::Process(ProcessKey::default()),
        };
        dependents.entry(node).or_default().push(Node::Process(process));
    }
    let mut pending = Vec::from_iter(dependents.keys().copied().filter(|node| !deadlocked.contains(node)));
    while let Some(node) = pending.pop() {
        pending.extend(dependents.get(&node).into_iter().flatten().filter(|&node| deadlocked.remove(node)));
    }
    blocked.iter().copied().filter(|&key| deadlocked.contains(&Node::Process(key))).collect()
}
