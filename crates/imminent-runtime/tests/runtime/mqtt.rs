//! Tests that need the Rust API. The tests of the command line cover the rest.

use std::collections::HashMap;
use std::io::Write;
use std::process::{Command, Stdio};
use std::thread;

use imminent::prelude::*;
use imminent_runtime::mqtt::{LocalBroker, Node, Placement, Routes, RunName, Topics};
use imminent_runtime::realtime::{Error, RealTime, Speed};
use serde::{Deserialize, Serialize};

/// A format without field names cannot deserialize this type.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind")]
enum TaggedMessage {
    Text { text: String },
    Number { number: f64 },
}

#[derive(Debug, Ports)]
#[input(input_port: M)]
#[output(output_port: M)]
struct Endpoint<M: Message> {
    outgoing: Vec<M>,
    incoming: Vec<M>,
    /// Its iteration order differs between nodes, which must not affect the fingerprint.
    _map: HashMap<u8, u8>,
}

impl<M: Message> Atomic for Endpoint<M> {
    fn time_advance(&self) -> Time {
        if self.outgoing.is_empty() { Time::INFINITY } else { Time::TICK }
    }

    fn output(&self, y: &mut Outputs<Self>) {
        y.output_port.send(self.outgoing[0].clone());
    }

    fn internal(&mut self) {
        self.outgoing.remove(0);
    }

    fn external(&mut self, _: Time, x: &Inputs<Self>) {
        self.incoming.extend(x.input_port.iter().cloned());
    }
}

/// Sends `messages` from one node, and returns what the other received.
fn relay_with_default_broker<M: Message>(messages: &[M]) -> Result<Vec<M>, Error> {
    relay_messages(&LocalBroker::start()?, messages)
}

fn relay_messages<M: Message>(broker: &LocalBroker, messages: &[M]) -> Result<Vec<M>, Error> {
    let run = RunName::unique();
    let run_node = |name| {
        let create_endpoint =
            |outgoing| Endpoint { outgoing, incoming: Vec::new(), _map: (0..20).zip(0..20).collect() };
        let mut model = Coupled::new();
        let (from, to) = (
            model.add("from", create_endpoint(messages.to_vec())),
            model.add("to", create_endpoint(Vec::new())),
        );
        model.connect(from.output_port, to.input_port);
        let mut simulation = Simulation::new(model)?;
        let placement = Placement::new(&simulation, &[("a", "from"), ("b", "to")])?;
        let broker = broker.broker().with_timeout(std::time::Duration::from_secs(30));
        let node = Node::new(&mut simulation, &placement, name, (&broker, &run), Time::INFINITY, "")?;
        node.run(&mut RealTime::new(Speed::ONE), &mut simulation)?;
        Ok(simulation.state(to).incoming.clone())
    };
    thread::scope(|scope| {
        scope.spawn(|| run_node("a"));
        run_node("b")
    })
}

#[test]
fn an_internally_tagged_message_is_delivered() {
    let messages = [TaggedMessage::Text { text: "+/#".into() }, TaggedMessage::Number { number: 0.1 + 0.2 }];
    assert_eq!(relay_with_default_broker(&messages).unwrap(), messages);
}

#[test]
fn a_burst_above_the_backlog_limit_arrives_complete() {
    let texts = Vec::from_iter((0..24).map(|index| format!("{index:02}").repeat(1 << 20)));
    assert!(relay_with_default_broker(&texts).unwrap() == texts);
}

#[test]
fn a_message_above_the_size_limit_is_an_error_on_both_nodes() {
    let error = relay_with_default_broker(&["x".repeat(17 << 20)]).map(drop).unwrap_err().to_string();
    assert_eq!(error, "node `a` has stopped: a message for `to` has more than 16777216 bytes");
}

#[test]
fn a_message_above_the_maximum_packet_size_is_an_error_on_both_nodes() {
    let broker = LocalBroker::with_configuration("allow_anonymous true\nmax_packet_size 1000").unwrap();
    let error = relay_messages(&broker, &["x".repeat(1000)]).unwrap_err().to_string();
    assert!(error.contains("cannot send a message to node `b`") && error.ends_with("is 1000"), "{error}");
}

#[test]
fn a_full_input_queue_fails_the_run_unless_loss_is_allowed() {
    #[derive(Ports)]
    #[input(text: String)]
    struct Top;

    let local_broker = LocalBroker::start_anonymous().unwrap();
    for (broker, expects_error) in
        [(local_broker.broker(), true), (local_broker.broker().allow_input_loss(), false)]
    {
        let mut simulation = Simulation::new(Coupled::with_ports(Top)).unwrap();
        let (mut routes, mut real_time) = (Routes::new(&simulation), RealTime::new(Speed::ONE));
        routes.subscribe(None, "in").unwrap();
        let topics = Topics::open(&broker, routes, &real_time, &simulation).unwrap();

        // 9 MB arrive before the run takes any input.
        let arguments = format!("-h 127.0.0.1 -p {} -q 1 -l -t in/text", local_broker.port());
        let mut publisher =
            Command::new("mosquitto_pub").args(arguments.split(' ')).stdin(Stdio::piped()).spawn().unwrap();
        let line = format!("{}\n", "x".repeat(60_000));
        publisher.stdin.take().unwrap().write_all(line.repeat(150).as_bytes()).unwrap();
        assert!(publisher.wait().unwrap().success());
        topics.finish().unwrap();

        let error = real_time.run(&mut simulation, Time::ZERO).err().map(|error| error.to_string());
        assert!(real_time.report().inputs.dropped > 0);
        assert_eq!(error.is_some_and(|error| error.contains("Input may be lost")), expects_error);
    }
}
