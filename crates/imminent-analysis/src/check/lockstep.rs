//! Runs two simulations in lockstep until they differ. Memory use is independent of the length of the run.

use imminent_core::observe::{Component, Step};
use imminent_core::{Error, Simulation, Time};

use super::Finding;
use super::debug_text::{are_equivalent, normalize};

/// The first difference between two runs.
pub(super) struct Difference {
    pub component: Option<String>,
    pub time: Time,
    /// The component's behavior in each run, such as "sends 3 on `done`".
    pub descriptions: [String; 2],
}

/// An externally observable action of a component. Outputs sort first, as they occur first in a step.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum ObservedEvent {
    Output {
        index: usize,
        port: String,
        message: String,
    },
    Schedule {
        index: usize,
        next: Time,
    },
    /// A dynamic model added or removed the component.
    Change {
        index: usize,
        path: String,
        is_added: bool,
    },
}

impl ObservedEvent {
    fn from_schedule(component: Component<'_>) -> ObservedEvent {
        ObservedEvent::Schedule { index: component.index(), next: component.next_time() }
    }

    /// Returns the variant and the component index, which order events as `Ord` does.
    fn sort_key(&self) -> (u8, usize) {
        match *self {
            ObservedEvent::Output { index, .. } => (0, index),
            ObservedEvent::Schedule { index, .. } => (1, index),
            ObservedEvent::Change { index, .. } => (2, index),
        }
    }

    fn describe(&self) -> String {
        match *self {
            ObservedEvent::Output { ref port, ref message, .. } => format!("sends {message} on `{port}`"),
            ObservedEvent::Change { ref path, is_added, .. } => {
                format!("{} `{path}`", if is_added { "adds" } else { "removes" })
            }
            ObservedEvent::Schedule { next: Time::INFINITY, .. } => "becomes passive".into(),
            ObservedEvent::Schedule { next, .. } => format!("is next due at {next}"),
        }
    }
}

pub(super) fn find_first_difference(mut runs: [Simulation; 2], until: Time) -> Option<Difference> {
    // Runs with equal settings must write the same trace, so there a message must print identically.
    let is_exact = runs[0].settings() == runs[1].settings();
    let mut events =
        runs.each_ref().map(|run| Vec::from_iter(run.components().map(ObservedEvent::from_schedule)));
    while events[0] == events[1] {
        if runs.iter_mut().all(|run| run.next_time() > until) {
            return find_final_difference(&mut runs, until);
        }
        for run_index in 0..2 {
            if let Err(error) = record_step(&mut runs[run_index], &mut events[run_index]) {
                return Some(describe_failure(run_index, error));
            }
        }
        if !is_exact && events[0] != events[1] {
            events.iter_mut().for_each(|events| normalize_messages(events));
        }
    }
    let common_length = events[0].iter().zip(&events[1]).take_while(|(a, b)| a == b).count();
    let sort_key = events.iter().filter_map(|events| events.get(common_length)).min()?.sort_key();
    let descriptions = [0, 1].map(|run_index| {
        let matching = events[run_index].iter().filter(|event| event.sort_key() == sort_key);
        let texts = Vec::from_iter(matching.map(|event| event.describe()));
        if texts.is_empty() { "does nothing".into() } else { texts.join(", ") }
    });
    // A difference in the structure is one of the model as a whole.
    let component =
        runs.iter().find_map(|run| run.component(sort_key.1)).filter(|_| sort_key.0 < 2).map(Component::path);
    Some(Difference { component, time: runs[0].now().min(runs[1].now()), descriptions })
}

/// Executes one step and stores its events. Outputs are sorted, since their order only affects bag order.
fn record_step(run: &mut Simulation, events: &mut Vec<ObservedEvent>) -> Result<(), Error> {
    events.clear();
    run.step_with(&mut |step: &Step<'_>| {
        events.extend(step.sent().map(|sent| ObservedEvent::Output {
            index: sent.sender.index(),
            port: sent.port_name().into(),
            message: format!("{:?}", sent.message),
        }));
        events.sort_unstable();
        events.extend(step.transitions().map(|it| ObservedEvent::from_schedule(it.component())));
        for (is_added, component) in
            step.added().map(|it| (true, it)).chain(step.removed().map(|it| (false, it)))
        {
            events.push(ObservedEvent::Change { index: component.index(), path: component.path(), is_added });
        }
    })?;
    Ok(())
}

/// Makes the order of the items in the maps and sets of each message irrelevant.
fn normalize_messages(events: &mut [ObservedEvent]) {
    for event in events.iter_mut() {
        if let ObservedEvent::Output { message, .. } = event {
            *message = normalize(message);
        }
    }
    events.sort_unstable();
}

fn describe_failure(run_index: usize, error: Error) -> Difference {
    let Finding { component, time, message, .. } = error.into();
    let mut descriptions = ["continues".into(), format!("fails: {message}")];
    descriptions.rotate_left(1 - run_index);
    Difference { component, time: time.unwrap_or_default(), descriptions }
}

/// Compares the results and final states, which may differ even if all events are equal.
fn find_final_difference(runs: &mut [Simulation; 2], until: Time) -> Option<Difference> {
    let [Ok(first), Ok(second)] = runs.each_mut().map(|run| run.run_until(until).and_then(|_| run.results()))
    else {
        return None;
    };
    let time = runs[0].now();
    if let Some((a, b)) = first.iter().zip(second.iter()).find(|(a, b)| a != b) {
        let is_owner = |path: &String| a.0.strip_prefix(path).is_some_and(|name| name.starts_with('.'));
        let component = runs[0].components().map(Component::path).find(is_owner);
        let descriptions = [a, b].map(|(key, value)| format!("reports `{key}` as {value}"));
        return Some(Difference { component, time, descriptions });
    }
    runs[0].components().zip(runs[1].components()).find_map(|(a, b)| {
        let states = [a.describe(), b.describe()];
        let is_different = !are_equivalent(&states[0], &states[1]);
        let descriptions = is_different.then(|| states.map(|state| format!("ends as {state}")))?;
        Some(Difference { component: Some(a.path()), time, descriptions })
    })
}

/// Returns the time of the input bag since which the state of the component at `path` has differed between `runs`.
pub(super) fn find_divergence_time(mut runs: [Simulation; 2], path: &str, until: Time) -> Option<Time> {
    let (index, mut divergence_time) = (runs[0].find(path)?.index(), None);
    let have_same_state = |runs: &[Simulation; 2]| {
        let [first, second] = runs.each_ref().map(|run| run.component(index).map(Component::describe));
        are_equivalent(&first.unwrap_or_default(), &second.unwrap_or_default())
    };
    while runs[0].next_time() <= until {
        let mut input_count = None;
        let mut observer = |step: &Step<'_>| {
            let transition = step.transitions().find(|it| it.component().index() == index);
            input_count = transition.map(|it| it.inputs().count());
        };
        let has_failed = runs[0].step_with(&mut observer).is_err() || runs[1].step().is_err();
        if has_failed || runs[0].now() != runs[1].now() {
            break;
        }
        match (input_count, divergence_time) {
            (Some(2..), None) if !have_same_state(&runs) => divergence_time = Some(runs[0].now()),
            // What the component sends at `until` comes from its state before then.
            (Some(_), Some(_)) if runs[0].now() < until && have_same_state(&runs) => divergence_time = None,
            _ => {}
        }
    }
    divergence_time
}
