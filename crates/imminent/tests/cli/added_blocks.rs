//! A block that a dynamic model adds during a run behaves as it does from time 0, shifted.

use imminent::dynamic::UntypedCoupled;
use imminent::file::ModelFile;
use imminent::observe::Step;
use imminent::prelude::*;
use imminent::process::{ProcessModel, Resource};
use imminent::recipe::{Overrides, Recipe};

const BLOCKS: &str = r#"
[components]
source = { type = "job_generator", interval = "exponential(0.5)", attributes.size = "randint(1, 3)" }
label = { type = "assign", set.class = "bernoulli(0.5)" }
split = { type = "router", ways = 2, rule = "shortest" }
plain = { type = "server", service = "exponential(1)", queue_limit = 5, warm_up = 0 }
urgent = { type = "server", service = "uniform(0.5, 1.5)", priority = "job.class", preempt = "resume", patience = 2 }
tools = { type = "resource", capacity = 4, amount = "job.size", patience = 3 }
hold = { type = "delay", delay = "job.size / 3" }
stats = { type = "transducer", observe = 20, warm_up = 0 }
age = { type = "measure", formula = "job.size + (t < job.created)" }
ages = { type = "tally" }
length = { type = "time_average", warm_up = 0 }
pulses = { type = "pulse_generator", period = "1/3" }
shifts = { type = "schedule", events = [[3, 2], [7, 1]], repeat = 10 }
sum = { type = "sum" }
change = { type = "differencer" }
noisy = { type = "function", formula = "input + normal(0, 0.1)" }
level = { type = "threshold", level = 1, refractory = 2 }
neuron = { type = "fire_once_neuron", delay = 3 }
timer = { type = "timer" }
watch = { type = "stopwatch" }
rate = { type = "rate_estimator", window = 4 }
flow = { type = "rate_generator", quantum = 0.5, rate = 0.7 }
last = { type = "display" }
end = { type = "stop" }
curve = { type = "plot" }
group = { type = "batch", size = 3, timeout = 1, warm_up = 0 }
door = { type = "gate" }
ungroup = { type = "unbatch" }
pair = { type = "join" }
jobs = { type = "job_frame", interval = 2, observe = 29 }
levels = { type = "level_frame", level = 1000 }

[components.room]
type = "ode"
inputs = { power = 0 }
states = { heat = 1, alarms = 0 }
derivatives = { heat = "power - heat / 2 + sin(t)" }
events.hot = { when = "heat > 2", set = { alarms = "alarms + 1" } }
tolerance = 1e-3
output_tolerance = 0.1

[couplings]
"source.output" = ["label.input", "stats.arrived", "rate.input", "group.input", "pair.input[0]"]
"group.output" = "door.input"
"door.output" = "ungroup.input"
"ungroup.output" = "pair.input[1]"
"label.output" = "split.input"
"split.output[0]" = "plain.input"
"split.output[1]" = "urgent.input"
"plain.present" = ["split.load[0]", "length.input"]
"urgent.present" = "split.load[1]"
"shifts.output" = "plain.servers"
"plain.output" = { to = "tools.acquire", delay = "7/3" }
"tools.output" = "hold.input"
"hold.output" = ["tools.release", "stats.solved", "age.input"]
"age.output" = ["ages.input", "timer.start"]
"timer.output" = "watch.read"
"watch.output" = "last.input"
"pulses.output" = ["sum.input", "door.release"]
"flow.output" = "sum.input"
"sum.output" = "change.input"
"change.output" = "noisy.input"
"noisy.output" = ["level.input", "room.power"]
"level.output" = ["neuron.input", "watch.start"]
"room.heat" = "curve.input"
"#;

const DURATION: Time = Time::whole(25);

fn create_blocks() -> UntypedCoupled {
    let file = ModelFile::parse("blocks.toml", BLOCKS, &imminent::catalog())
        .unwrap_or_else(|error| panic!("{error}"));
    let mut model = file.build(&Overrides::new()).unwrap_or_else(|error| panic!("{error}")).model;
    let processes = ProcessModel::new(async |context| {
        let desk = Resource::new(context, "desk", 1);
        loop {
            context.hold(Time::new(1.5)).await;
            let _permit = desk.acquire().await;
            context.hold(Time::new(0.7)).await;
        }
    });
    model.add("processes", processes);
    model
}

/// Adds the blocks after its time advance.
#[derive(Debug, Ports)]
struct Launcher(Time);

impl Atomic for Launcher {
    const CHANGES_STRUCTURE: bool = true;

    fn time_advance(&self) -> Time {
        self.0
    }

    fn change_structure(&mut self, structure: &mut Structure<Self>) {
        structure.add("blocks", create_blocks());
        structure.remove_self();
    }
}

/// Returns each transition and each number that is sent, with its time since `start`, and the results.
fn run_from(start: Time) -> (Vec<String>, Results) {
    let mut model = Coupled::new().dynamic();
    model.add("launcher", Launcher(start));
    let (mut simulation, mut events) = (Simulation::new(model).unwrap(), Vec::new());
    let mut record = |step: &Step<'_>| {
        let time = step.time() - start;
        events
            .extend(step.transitions().map(|it| format!("{time} {} {:?}", it.component().path(), it.kind())));
        let numbers = step.sent().filter_map(|sent| sent.message.downcast_ref::<f64>());
        events.extend(numbers.map(|number| format!("{time} {number}")));
    };
    simulation.run_until_with(start + DURATION, &mut record).unwrap();
    (events, simulation.results().unwrap())
}

#[test]
fn every_block_starts_when_it_is_added() {
    // A cell space cannot be added, and an FMU needs a file.
    for block in
        imminent::catalog().blocks().iter().filter(|block| !["cell_space", "fmu"].contains(&block.name()))
    {
        assert!(
            BLOCKS.contains(&format!("type = \"{}\"", block.name())),
            "add a `{}` to `BLOCKS`",
            block.name()
        );
    }
    let [(expected_events, expected), (actual_events, actual)] = [0.0, 1000.37].map(Time::new).map(run_from);
    assert!(expected_events.len() > 1000 && expected.number("blocks[*].stats.throughput.mean") > Some(0.0));
    expected_events.iter().zip(&actual_events).for_each(|(expected, actual)| assert_eq!(actual, expected));
    assert_eq!((actual_events.len(), actual.iter().len()), (expected_events.len(), expected.iter().len()));
    expected.iter().zip(actual.iter()).for_each(|(expected, actual)| assert_eq!(actual, expected));
}
