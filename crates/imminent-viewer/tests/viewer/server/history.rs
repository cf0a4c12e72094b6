//! A replay starts from a snapshot if the model can be saved, and shows the same as one from the start.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use imminent_config::factory::Parameters;
use imminent_core::prelude::*;

use super::*;

/// Emits its total after each unit of time. Its transitions take long enough for a short run to have snapshots.
#[derive(Debug, Default, Ports, serde::Serialize, serde::Deserialize)]
#[input(input: f64)]
#[output(output: f64)]
#[checkpoint]
struct SlowCounter {
    total: f64,
    is_savable: bool,
    /// The index of its element of `TRANSITION_COUNTS`.
    test_index: usize,
}

static TRANSITION_COUNTS: [AtomicU64; 3] = [const { AtomicU64::new(0) }; 3];

impl Atomic for SlowCounter {
    fn time_advance(&self) -> Time {
        Time::whole(1)
    }

    fn output(&self, y: &mut Outputs<Self>) {
        y.output.send(self.total);
    }

    fn internal(&mut self) {
        self.total += 1.0;
        if TRANSITION_COUNTS[self.test_index].fetch_add(1, Ordering::Relaxed).is_multiple_of(50) {
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    fn external(&mut self, _: Time, x: &Inputs<Self>) {
        self.total += x.input.sum();
    }

    fn check_savable(&self) -> Result<(), String> {
        self.is_savable.ok_or("the test forbids it".into())
    }
}

#[derive(Ports)]
#[input(input: f64)]
#[output(output: f64)]
struct CounterPorts;

fn create_client(is_savable: bool, test_index: usize) -> Client {
    Client::from_factory(Arc::new(move |_: &Parameters<'_>| {
        let mut model = Coupled::with_ports(CounterPorts);
        let counter = model.add("counter", SlowCounter { total: 0.0, is_savable, test_index });
        model.connect(model.ports().input, counter.input);
        model.connect(counter.output, model.ports().output);
        model
    }))
}

#[test]
fn a_step_back_or_a_jump_repeats_only_a_small_part_of_a_long_run() {
    let mut client = create_client(true, 0);
    client.go_to("40000");
    for (command, time) in [
        (json!({ "type": "stepBack" }), "39999"),
        (json!({ "type": "goTo", "time": "20000" }), "20000"),
        (json!({ "type": "goTo", "time": "39000" }), "39000"),
    ] {
        TRANSITION_COUNTS[0].store(0, Ordering::Relaxed);
        assert_eq!(client.run_command(command).get_frame()["time"], time);
        assert!(TRANSITION_COUNTS[0].load(Ordering::Relaxed) < 12_000);
    }
}

#[test]
fn snapshots_change_nothing_that_the_page_shows() {
    let plot = json!({ "type": "plot", "target": { "path": "counter", "port": "output" } });
    let go_to = |time| json!({ "type": "goTo", "time": time });
    let commands = [
        go_to("4000"),
        inject_command("0.5", "100000"),
        go_to("8000"),
        json!({ "type": "stepBack" }),
        go_to("3900"),
        // The later snapshots lack this input, and then the plot.
        inject_command("0", "7000"),
        go_to("7500"),
        plot,
        go_to("6000"),
        json!({ "type": "restart", "clearInjections": true }),
        go_to("6000"),
    ];
    let [mut with, mut without] = [create_client(true, 1), create_client(false, 2)];
    for command in commands {
        let [actual, expected] =
            [&mut with, &mut without].map(|client| client.run_command(command.clone()).get_frame());
        for key in ["time", "step", "transitions", "charts", "error", "inputs"] {
            assert!(actual[key] == expected[key], "`{key}` differs after {command}");
        }
        assert_eq!(actual["events"]["rows"][0], expected["events"]["rows"][0], "after {command}");
    }
}
