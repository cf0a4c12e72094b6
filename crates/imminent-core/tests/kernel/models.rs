//! Small models that many tests use.

use imminent::prelude::*;

/// Sends all `messages` in one step, at `send_time`.
#[derive(Debug, Ports)]
#[output(output: T)]
pub struct OneShotSource<T> {
    pub send_time: Time,
    pub messages: Vec<T>,
}

pub fn send_once<T>(send_time: f64, messages: impl Into<Vec<T>>) -> OneShotSource<T> {
    OneShotSource { send_time: Time::new(send_time), messages: messages.into() }
}

impl<T: Message> Atomic for OneShotSource<T> {
    fn time_advance(&self) -> Time {
        self.send_time
    }

    fn output(&self, y: &mut Outputs<Self>) {
        y.output.send_all(self.messages.iter().cloned());
    }

    fn internal(&mut self) {
        self.send_time = Time::INFINITY;
    }
}

/// Sends a message after each period.
#[derive(Debug, Ports)]
#[output(output: T)]
pub struct Ticker<T>(pub Time, pub T);

impl<T: Message> Atomic for Ticker<T> {
    fn time_advance(&self) -> Time {
        self.0
    }

    fn output(&self, y: &mut Outputs<Self>) {
        y.output.send(self.1.clone());
    }
}

/// Buffers its input, and sends the whole buffer `delay` after the latest input.
#[derive(Debug, Default, Ports)]
#[input(input: u32)]
#[output(output: u32)]
pub struct Relay {
    pub delay: Time,
    pub buffer: Vec<u32>,
}

impl Atomic for Relay {
    fn time_advance(&self) -> Time {
        if self.buffer.is_empty() { Time::INFINITY } else { self.delay }
    }

    fn output(&self, y: &mut Outputs<Self>) {
        y.output.send_all(self.buffer.iter().copied());
    }

    fn internal(&mut self) {
        self.buffer.clear();
    }

    fn external(&mut self, _elapsed: Time, x: &Inputs<Self>) {
        self.buffer.extend(&x.input);
    }
}

/// Records each input bag with its time.
#[derive(Debug, Ports)]
#[input(input: T)]
pub struct BagLog<T>(pub Vec<(Time, Vec<T>)>);

pub fn create_log<T>() -> BagLog<T> {
    BagLog(Vec::new())
}

impl<T: Message> Atomic for BagLog<T> {
    fn time_advance(&self) -> Time {
        Time::INFINITY
    }

    fn external(&mut self, _elapsed: Time, x: &Inputs<Self>) {
        self.0.push((x.now(), x.input.iter().cloned().collect()));
    }
}

/// Counts messages of any type. If `stops_run` is set, its first input stops the run.
#[derive(Debug, Default, Ports)]
#[input(input: Anything)]
pub struct Counter {
    pub count: usize,
    pub stops_run: bool,
}

impl Atomic for Counter {
    const CAN_STOP_RUN: bool = true;

    fn time_advance(&self) -> Time {
        Time::INFINITY
    }

    fn external(&mut self, _elapsed: Time, x: &Inputs<Self>) {
        self.count += x.input.len();
        if self.stops_run {
            x.stop_run();
        }
    }

    fn results(&self, _end: Time, out: &mut Results) {
        out.report("count", self.count);
    }
}

/// Records the first value of each of two random streams.
#[derive(Debug, Default, Ports)]
pub struct StreamSampler(pub [u64; 2]);

impl Atomic for StreamSampler {
    fn time_advance(&self) -> Time {
        Time::INFINITY
    }

    fn initialize(&mut self, setup: &mut Setup) {
        self.0 = [setup.random().random(), setup.random().random()];
    }
}

#[derive(Ports)]
#[input(input: u32)]
#[output(output: u32)]
pub struct Pipe;

/// Returns a coupled model that passes its input to its output after `delay`.
pub fn create_pipe(delay: f64) -> Coupled<Pipe> {
    let mut pipe = Coupled::with_ports(Pipe);
    pipe.connect_delayed(pipe.ports().input, pipe.ports().output, Time::new(delay));
    pipe
}

/// Returns a coupled model that contains only `$model`, whose ports must be named `input` and `output`.
macro_rules! enclose {
    ($model:expr) => {{
        let mut outer = imminent::Coupled::with_ports($crate::models::Pipe);
        let inner = outer.add("inner", $model);
        outer.connect(outer.ports().input, inner.input);
        outer.connect(inner.output, outer.ports().output);
        outer
    }};
}
pub(crate) use enclose;
