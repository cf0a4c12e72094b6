//! Runs one simulation, which is the whole model or one node, with its clock, live input and topics.

use std::time::Duration;
use std::{io, thread};

use imminent_core::observe::Observer;
use imminent_core::{Simulation, StopReason, Time};
use imminent_runtime::mqtt::{Broker, Node, Topics};
use imminent_runtime::realtime::{Error, RealTime, Speed};
use imminent_viewer::server::{LiveFeed, LiveView};

use super::super::save::Saver;
use super::RealTimeOptions;
use super::report::RunnerReport;
use crate::cli::console::print_note;
use crate::cli::output_file::{OutputFile, Writer};
use crate::cli::{CliError, CliResult, interrupt, monitor};

pub struct Runner<'a> {
    pub simulation: Simulation,
    pub real_time: RealTime,
    pub node: Option<Node<'a>>,
    topics: Option<Topics>,
    live_feed: Option<LiveFeed>,
}

impl<'a> Runner<'a> {
    /// Connects the output topics, and the sources of live input if `receives_input` is true.
    pub fn new(
        options: &RealTimeOptions,
        simulation: Simulation,
        node: Option<Node<'a>>,
        broker: Option<&Broker>,
        receives_input: bool,
    ) -> CliResult<Runner<'a>> {
        let mut real_time = RealTime::new(options.get_speed().unwrap_or(Speed::ONE));
        real_time.fail_beyond(options.max_lateness.unwrap_or(Duration::MAX));
        real_time.on_rejection(|error| print_note(format_args!("live input was skipped: {error}")));
        let routes = options.build_routes(&simulation, receives_input)?;
        if options.stdin && receives_input {
            let (input, control_handle) = (real_time.input(&simulation), real_time.remote());
            if input.ports().ids().next().is_none() {
                return Err(CliError::usage("`--stdin` needs an input port, but the model has no `inputs`"));
            }
            thread::spawn(move || {
                if let Err(error) = input.send_lines(io::stdin().lock()) {
                    control_handle.fail(Error::Link(format!("cannot read standard input: {error}")));
                }
            });
        }
        let broker = broker.filter(|_| !routes.is_empty());
        let topics =
            broker.map(|broker| Topics::open(broker, routes, &real_time, &simulation)).transpose()?;
        Ok(Runner { simulation, real_time, node, topics, live_feed: None })
    }

    /// Shows the simulation in `view`, as the node with index `node_index`.
    pub fn attach_view(&mut self, view: &LiveView, node_index: usize) {
        let control_handle = self.real_time.remote();
        let feed = self
            .live_feed
            .insert(view.attach(&self.simulation, node_index, move || control_handle.wake()))
            .clone();
        self.real_time.on_turn(move |simulation| feed.answer_queries(simulation));
    }

    /// Writes the live input to the file of `--record`, if there is one, and returns that file.
    pub fn start_recording(&mut self, output: Option<(OutputFile, Writer)>) -> CliResult<Option<OutputFile>> {
        let Some((file, writer)) = output else { return Ok(None) };
        self.real_time.record(writer)?;
        Ok(Some(file))
    }

    /// Runs until `until`, a signal or an error.
    pub fn run(
        &mut self,
        until: Time,
        observer: &mut dyn Observer,
        saver: Option<&Saver<'_>>,
    ) -> Result<(StopReason, RunnerReport), Error> {
        let (control_handle, mut has_interrupted) = (self.real_time.remote(), false);
        let poll = move || {
            let is_new_interrupt =
                interrupt::is_requested() && !std::mem::replace(&mut has_interrupted, true);
            if is_new_interrupt || saver.is_some_and(Saver::poll_timer) {
                control_handle.pause();
            }
        };
        let mut observers = (self.live_feed.clone(), observer);
        let result = monitor::run_with_monitor(poll, || self.run_until_paused(until, &mut observers, saver));
        if let Some(feed) = &self.live_feed {
            feed.finish(&self.simulation, result.as_ref().map(drop).map_err(Error::to_string));
        }
        result
    }

    fn run_until_paused(
        &mut self,
        until: Time,
        observer: &mut dyn Observer,
        saver: Option<&Saver<'_>>,
    ) -> Result<(StopReason, RunnerReport), Error> {
        let Runner { simulation, real_time, node, topics, .. } = self;
        let mut observers = (topics.take(), observer);
        let (stop_reason, node) =
            match node.take().map(|node| node.run_with(real_time, simulation, &mut observers)) {
                None => loop {
                    let stop_reason = real_time.run_with(simulation, until, &mut observers)?;
                    let can_continue = stop_reason == StopReason::Paused && !interrupt::is_requested();
                    if !(can_continue && saver.is_some_and(|saver| saver.save_if_requested(simulation))) {
                        break (stop_reason, None);
                    }
                },
                // Another node received the same signal first, and has disconnected.
                Some(Err(Error::Link(_))) if interrupt::is_requested() => (StopReason::Paused, None),
                Some(result) => result.map(|(stop_reason, report)| (stop_reason, Some(report)))?,
            };
        let topics = observers.0.map(Topics::finish).transpose()?;
        Ok((stop_reason, RunnerReport { clock: real_time.report(), topics, node }))
    }
}
