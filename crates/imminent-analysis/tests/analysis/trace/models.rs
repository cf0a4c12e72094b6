//! A model whose trace is short enough to state literally.

use imminent::Message;
use imminent::prelude::*;
use imminent_analysis::trace::{Format, Selection, Trace};

/// Forwards its input after half a time unit. It fails on a bag with several messages.
#[derive(Debug, Ports)]
#[input(request: T)]
#[output(reply: T)]
pub struct Echo<T: Message>(pub Option<T>);

impl<T: Message> Atomic for Echo<T> {
    fn time_advance(&self) -> Time {
        if self.0.is_some() { Time::new(0.5) } else { Time::INFINITY }
    }

    fn output(&self, y: &mut Outputs<Self>) {
        y.reply.send_all(self.0.clone());
    }

    fn internal(&mut self) {
        self.0 = None;
    }

    fn external(&mut self, _: Time, x: &Inputs<Self>) {
        if x.request.len() > 1 {
            fail!("more than one message in the bag");
        }
        self.0 = x.request.iter().next().cloned();
    }
}

#[derive(Ports)]
#[input(input: T)]
#[output(result: T)]
pub struct Chain<T: Message>(std::marker::PhantomData<T>);

/// Creates a chain of `length` echoes named `name`, and injects each message of `inputs` at its time.
pub fn create_chain<T: Message>(name: &str, length: usize, inputs: &[(&str, T)]) -> Simulation {
    let mut model = Coupled::with_ports(Chain::<T>(Default::default()));
    let (ports, echoes) = (model.ports(), model.add_many(name, length, |_| Echo::<T>(None)));
    model.connect(ports.input, echoes.at(0).request);
    model.connect_each(1..length, move |i| [(echoes.at(i - 1).reply, echoes.at(i).request)]);
    model.connect(echoes.at(length - 1).reply, ports.result);
    let mut simulation = Simulation::new(model).unwrap();
    for (time, message) in inputs {
        simulation.inject(time.parse().unwrap(), ports.input, message.clone()).unwrap();
    }
    simulation
}

pub fn trace_bytes(mut simulation: Simulation, format: Format, patterns: &[&str]) -> Vec<u8> {
    let mut file = Vec::new();
    let selection = Selection::only(&simulation, patterns).unwrap();
    let mut trace = Trace::new(&mut file, format, selection, &simulation).unwrap();
    simulation.run_with(&mut trace).unwrap();
    trace.finish(&simulation).unwrap();
    file
}

pub fn trace_text(simulation: Simulation, format: Format, patterns: &[&str]) -> String {
    String::from_utf8(trace_bytes(simulation, format, patterns)).unwrap()
}
