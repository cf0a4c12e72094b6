//! Running, stepping, stopping, injecting and observing.

use imminent::observe::{Step, TransitionKind};
use imminent::prelude::*;
use imminent::{BagOrder, Error};

use crate::models::*;

#[test]
fn a_bag_is_ordered_by_external_input_then_sender_index_then_send_order() {
    let get_bag = |order| {
        let mut model = Coupled::with_ports(Pipe);
        let (ports, sink) = (model.ports(), model.add("sink", create_log::<u32>()));
        let first = model.add("first", send_once(3.0, [2, 3]));
        let early = model.add("early", send_once(1.0, [4, 5]));
        let last = model.add("last", send_once(3.0, [6]));
        model.connect(last.output, sink.input);
        model.connect_delayed(early.output, sink.input, Time::whole(2));
        model.connect(first.output, sink.input);
        model.connect(ports.input, sink.input);
        let mut simulation = Simulation::with_settings(model, Settings::default().bag_order(order)).unwrap();
        simulation.inject(Time::whole(3), ports.input, 1).unwrap();
        simulation.run().unwrap();
        let [(time, bag)] = &simulation.state(sink).0[..] else { panic!("expected one bag") };
        assert_eq!(*time, Time::whole(3));
        bag.clone()
    };
    assert_eq!(get_bag(BagOrder::Fixed), [1, 2, 3, 4, 5, 6]);
    assert_eq!(get_bag(BagOrder::Reversed), [6, 5, 4, 3, 2, 1]);
    let mut shuffled = get_bag(BagOrder::Shuffled(1));
    assert!(!shuffled.is_sorted());
    shuffled.sort_unstable();
    assert_eq!(shuffled, [1, 2, 3, 4, 5, 6]);
}

#[test]
fn delays_add_up_and_count_as_scheduled_but_not_as_transitions() {
    let mut model = Coupled::with_ports(Pipe);
    let (ports, a, b) = (model.ports(), model.add("a", create_pipe(0.1)), model.add("b", create_pipe(0.2)));
    model.connect(ports.input, a.input);
    model.connect(a.output, b.input);
    model.connect(b.output, ports.output);
    let mut simulation = Simulation::new(model).unwrap();
    simulation.inject(Time::ZERO, ports.input, 1).unwrap();
    let steps: Vec<Time> = std::iter::from_fn(|| simulation.step().unwrap()).collect();
    assert_eq!(steps, [Time::ZERO, Time::new(0.3)]);
    assert_eq!(simulation.transitions(), 0);
}

#[test]
fn input_at_the_current_time_takes_a_new_step_and_input_in_the_past_is_rejected() {
    let mut model = Coupled::with_ports(Pipe);
    let (ports, source) = (model.ports(), model.add("source", send_once(1.0, [1])));
    model.connect(source.output, ports.output);
    model.connect(ports.input, ports.output);
    let mut simulation = Simulation::new(model).unwrap();
    let mut steps = Vec::new();
    let mut observer = |step: &Step| steps.push((step.time(), step.number(), step.outputs().len()));
    for time in [Time::whole(1), Time::whole(2)] {
        simulation.run_until_with(time, &mut observer).unwrap();
        simulation.inject(time, ports.input, 2).unwrap();
    }
    simulation.run_with(&mut observer).unwrap();
    assert_eq!(steps, [(Time::whole(1), 0, 1), (Time::whole(1), 1, 1), (Time::whole(2), 0, 1)]);

    assert!(matches!(simulation.inject(Time::whole(1), ports.input, 3), Err(Error::Input(_))));
    assert!(matches!(simulation.inject(Time::whole(5), source.output, 3), Err(Error::Input(_))));
    let error = simulation.inject_any(Time::whole(5), ports.input.id(), &1.5).unwrap_err();
    assert_eq!(error.to_string(), "`input` takes u32, not f64");
    assert_eq!(simulation.run(), Ok(StopReason::NoPendingEvents));
}

#[test]
fn a_stop_takes_effect_after_the_last_step_of_its_instant() {
    for wraps_coupled in [false, true] {
        let mut frame = Coupled::with_ports(Pipe);
        let stop = frame.add("stop", Counter { count: 0, stops_run: true });
        frame.connect(frame.ports().input, stop.input);

        let mut model = Coupled::new();
        let (clock, relay) =
            (model.add("clock", Ticker(Time::whole(2), 1)), model.add("relay", Relay::default()));
        let sink = model.add("sink", create_log::<u32>());
        let stop = if wraps_coupled {
            model.add("frame", frame.into_atomic().unwrap()).input
        } else {
            model.add("frame", frame).input
        };
        model.connect(clock.output, stop);
        model.connect(clock.output, relay.input);
        model.connect(relay.output, sink.input);
        let mut simulation = Simulation::new(model).unwrap();
        for until in [10, 20] {
            assert_eq!(simulation.run_until(Time::whole(until)), Ok(StopReason::StoppedByModel));
            assert_eq!(simulation.now(), Time::whole(2));
        }
        assert_eq!(simulation.state(sink).0, [(Time::whole(2), vec![1])]);
        assert_eq!(simulation.step(), Ok(None));
    }
}

#[test]
fn another_thread_can_pause_an_endless_run_and_resume_it() {
    let mut model = Coupled::new();
    model.add("clock", Ticker(Time::TICK, ()));
    let mut simulation = Simulation::new(model).unwrap();
    let pause_handle = simulation.pause_handle();
    let worker = std::thread::spawn(move || (simulation.run(), simulation));
    pause_handle.pause();
    let (stop_reason, mut simulation) = worker.join().unwrap();
    assert_eq!(stop_reason, Ok(StopReason::Paused));
    let until = simulation.now() + Time::TICK;
    assert_eq!(simulation.run_until(until), Ok(StopReason::EndTimeReached));
    assert_eq!(simulation.transitions(), until.ticks());
}

#[test]
fn an_observer_sees_each_message_and_transition() {
    let mut model = Coupled::new();
    let relay = model.add("relay", Relay { delay: Time::whole(2), buffer: Vec::new() });
    let clock = model.add("clock", Ticker(Time::whole(2), 5));
    model.connect(clock.output, relay.input);
    let mut lines = Vec::new();
    let mut observer = |step: &Step| {
        lines.extend(
            step.sent().map(|sent| format!("{}.{} {:?}", sent.sender.path(), sent.port_name(), sent.message)),
        );
        for transition in step.transitions().filter(|each| each.kind() != TransitionKind::Internal) {
            let senders: Vec<String> =
                transition.inputs().map(|input| input.sender.unwrap().path()).collect();
            let (kind, elapsed) = (transition.kind(), transition.elapsed());
            lines.push(format!(
                "{kind:?} after {elapsed} from {senders:?}: {}",
                transition.component().describe()
            ));
        }
    };
    Simulation::new(model).unwrap().run_until_with(Time::whole(4), &mut observer).unwrap();
    assert_eq!(
        lines,
        [
            "clock.output 5",
            r#"External after 2 from ["clock"]: Relay { delay: 2, buffer: [5] }"#,
            "relay.output 5",
            "clock.output 5",
            r#"Confluent after 2 from ["clock"]: Relay { delay: 2, buffer: [5] }"#,
        ]
    );
}

/// Rings at each multiple of 10, and records the times of its transitions and the elapsed times of its input.
#[derive(Debug, Default, Ports)]
#[input(poke: ())]
#[output(ring: ())]
struct Bell {
    clock: Clock,
    initial_elapsed: Time,
    transitions: Vec<(Time, Option<Time>)>,
}

impl Atomic for Bell {
    fn initialize(&mut self, setup: &mut Setup) {
        self.clock = setup.clock();
        setup.set_elapsed(self.initial_elapsed);
    }

    fn time_advance(&self) -> Time {
        Time::whole(self.clock.now().whole_units() / 10 * 10 + 10) - self.clock.now()
    }

    fn output(&self, y: &mut Outputs<Self>) {
        y.ring.send(());
    }

    fn internal(&mut self) {
        self.transitions.push((self.clock.now(), None));
    }

    fn external(&mut self, elapsed: Time, _: &Inputs<Self>) {
        self.transitions.push((self.clock.now(), Some(elapsed)));
    }
}

#[test]
fn an_atomic_top_model_reads_the_clock_and_starts_with_elapsed_time() {
    let create = |elapsed| Simulation::new(Bell { initial_elapsed: Time::whole(elapsed), ..Bell::default() });
    assert_eq!(create(4).unwrap().next_time(), Time::whole(6));
    assert!(
        create(11)
            .unwrap_err()
            .to_string()
            .contains("its initial elapsed time, 11, exceeds its time advance, 10")
    );

    let mut simulation = create(4).unwrap();
    assert_eq!(simulation.find("model").unwrap().last_time(), Time::ZERO);
    let ports = simulation.ports::<Bell>();
    simulation.inject(Time::whole(3), ports.poke, ()).unwrap();
    let mut rings = Recorder::new(ports.ring);
    simulation.run_until_with(Time::whole(25), &mut rings).unwrap();
    assert_eq!(rings.rows(), [(Time::whole(10), ()), (Time::whole(20), ())]);
    let expected = [(3, Some(7)), (10, None), (20, None)]
        .map(|(time, elapsed)| (Time::whole(time), elapsed.map(Time::whole)));
    assert_eq!(simulation.find("model").unwrap().state::<Bell>().unwrap().transitions, expected);
}
