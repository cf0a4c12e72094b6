//! One model on several machines.

mod channel;
mod event_loop;
mod placement;
mod protocol;
mod session;
#[cfg(test)]
mod tests;
mod transport;

use std::fmt::Display;
use std::str::FromStr;
use std::time::Duration;

use imminent_core::observe::Observer;
use imminent_core::{Simulation, StopReason, Time};
use serde::Serialize;

use crate::mqtt::broker::Broker;
use crate::realtime::{Error, LatencyHistogram, RealTime};
pub use placement::Placement;
use protocol::RunResult;
use session::Session;
use transport::Transport;

/// How long a failed node keeps broadcasting its error to the other nodes.
const FAILURE_LINGER_TIMEOUT: Duration = Duration::from_millis(500);

/// The name that the nodes of one run share. It must be unique among the concurrent runs on a broker. Parsing fails
/// unless it has 1 to 100 bytes.
#[derive(Clone, Debug)]
pub struct RunName(String);

impl RunName {
    /// Generates a random name.
    pub fn unique() -> RunName {
        RunName(format!("{:016x}", crate::mqtt::generate_unique_id()))
    }
}

impl FromStr for RunName {
    type Err = Error;

    fn from_str(text: &str) -> Result<RunName, Error> {
        match text.len() {
            1..=100 => Ok(RunName(text.into())),
            _ => Err(Error::Setup("a run name must have 1 to 100 bytes".into())),
        }
    }
}

/// Runs the components that a [`Placement`] assigns to one node. Every node builds the whole model.
///
/// ```no_run
/// # use imminent_core::prelude::*;
/// # use imminent_runtime::mqtt::{Broker, Node, Placement};
/// # use imminent_runtime::realtime::{RealTime, Speed};
/// # let mut simulation = Simulation::new(Coupled::new())?;
/// let placement = Placement::new(&simulation, &[("field", "sensors"), ("office", "*")])?;
/// let (broker, run) = (Broker::new("mqtts://broker.example")?, "trial".parse()?);
///
/// // The other machine does the same as `office`.
/// let node = Node::new(&mut simulation, &placement, "field", (&broker, &run), Time::whole(60), "")?;
/// let (_, report) = node.run(&mut RealTime::new(Speed::ONE), &mut simulation)?;
/// println!("{} messages came late", report.late);
/// # Ok::<(), imminent_runtime::realtime::Error>(())
/// ```
pub struct Node<'a> {
    placement: &'a Placement,
    own_index: usize,
    broker: Broker,
    run: RunName,
    fingerprint: u128,
    until: Time,
    join_timeout: Duration,
    on_progress: Box<dyn FnMut(Time) + Send + 'a>,
}

/// The statistics of a run on one node.
#[derive(Clone, Debug, Default, Serialize)]
pub struct NodeReport {
    /// Whether the nodes together produced exactly the events of a single process.
    pub exact: bool,
    /// The number of messages, on all nodes, that arrived after their delivery time or over a coupling with no delay.
    pub late: u64,
    /// Whether a node ran past the time at which a component of another stopped the run.
    pub overran: bool,
    /// The number of messages that this node sent to other nodes.
    pub sent: u64,
    /// The number of messages that this node received from other nodes.
    pub received: u64,
    /// The kernel-to-kernel latency of the received messages, including clock skew.
    pub latency: LatencyHistogram,
    /// The number of retransmitted messages.
    pub resent: u64,
    /// The number of reconnections.
    pub reconnections: u64,
    /// The number of packets that were malformed, or whose sender is not in this run.
    pub stray: u64,
}

impl<'a> Node<'a> {
    /// Restricts `simulation`, which must not have run, to the components of the node `name`. It does not connect.
    ///
    /// Nodes reject each other if they differ in simulation, placement, speed, `until` or `extra_fingerprint`. The last
    /// should describe anything else that determines the run, such as inputs that are already scheduled.
    ///
    /// # Errors
    ///
    /// Returns [`Error::Setup`] if `placement` has no node `name`, or if the simulation cannot be partitioned that way.
    pub fn new(
        simulation: &mut Simulation,
        placement: &'a Placement,
        name: &str,
        (broker, run): (&Broker, &RunName),
        until: Time,
        extra_fingerprint: impl Display,
    ) -> Result<Node<'a>, Error> {
        let nodes = placement.nodes();
        let create_name_error =
            || Error::Setup(format!("there is no node `{name}`; the run has `{}`", nodes.join("`, `")));
        let own_index = placement.find_node_index(name).ok_or_else(create_name_error)?;
        let fingerprint = simulation.fingerprint(format_args!("{placement:?} {until} {extra_fingerprint}"));
        simulation
            .restrict_to_partition(&placement.node_assignment, own_index as u16)
            .map_err(|error| Error::Setup(error.to_string()))?;
        let (broker, run, join_timeout) = (broker.clone(), run.clone(), Duration::from_secs(60));
        Ok(Node {
            placement,
            own_index,
            broker,
            run,
            fingerprint,
            until,
            join_timeout,
            on_progress: Box::new(drop),
        })
    }

    /// Sets how long to wait for the other nodes to join. The default is 60 seconds.
    #[must_use]
    pub fn with_join_timeout(self, join_timeout: Duration) -> Self {
        Node { join_timeout, ..self }
    }

    /// Calls `listener` with the time of this node's next step, whenever that time may have changed.
    #[must_use]
    pub fn on_progress(self, listener: impl FnMut(Time) + Send + 'a) -> Self {
        Node { on_progress: Box::new(listener), ..self }
    }

    /// Waits for the other nodes, starts together with them, and runs until all have terminated.
    ///
    /// A pause ends the run permanently, and is an error on the other nodes.
    ///
    /// # Errors
    ///
    /// Returns [`Error::Link`] if the broker or a node is unreachable, a node has failed or has another model, or a
    /// message is too large. It also returns the errors of [`RealTime::turn`] and [`Broker::validate`].
    pub fn run(
        self,
        real_time: &mut RealTime,
        simulation: &mut Simulation,
    ) -> Result<(StopReason, NodeReport), Error> {
        self.run_with(real_time, simulation, &mut None::<&mut dyn Observer>)
    }

    /// Works like [`run`](Self::run), and passes each of this node's steps to `observer`.
    ///
    /// # Errors
    ///
    /// Returns the errors of [`run`](Self::run).
    pub fn run_with(
        mut self,
        real_time: &mut RealTime,
        simulation: &mut Simulation,
        observer: &mut dyn Observer,
    ) -> Result<(StopReason, NodeReport), Error> {
        let speed = u128::from(real_time.speed().units_per_second().to_bits());
        let session = Session::new(self.placement.nodes(), self.own_index, self.fingerprint ^ speed);
        let (transport, mut report) =
            (Transport::open(&self.broker, &self.run, session, real_time.remote())?, NodeReport::default());
        let result = self.wait_for_start(&transport, real_time).and_then(|start| match start {
            Some(start) => {
                self.run_until_termination(&transport, start, real_time, simulation, observer, &mut report)
            }
            None => Ok(None),
        });
        match &result {
            Ok(Some(_)) => {}
            Ok(None) => transport.update_session(|session| session.fail("it was interrupted")),
            Err(error) => transport.update_session(|session| session.fail(&error.to_string())),
        }
        transport.linger(if matches!(result, Ok(Some(_))) {
            self.broker.timeout
        } else {
            FAILURE_LINGER_TIMEOUT
        });

        report.reconnections = transport.get_reconnection_count();
        transport.update_session(|session| {
            report.sent = session.peers.iter().map(|peer| peer.send_channel.get_sent_count()).sum();
            report.resent = session.peers.iter().map(|peer| peer.send_channel.resent_count).sum();
            report.stray = session.invalid_packet_count;
        });
        let Some(RunResult { last_step_time, stop_time: stop, late_count: late }) = result? else {
            return Ok((StopReason::Paused, report));
        };
        (report.late, report.overran) = (late, stop.is_some_and(|stop| last_step_time > stop));
        report.exact = late == 0 && !report.overran;
        let (ended, time) = match stop {
            Some(stop) => (StopReason::StoppedByModel, stop),
            None if self.until <= Time::MAX => (StopReason::EndTimeReached, self.until),
            None => (StopReason::NoPendingEvents, last_step_time),
        };
        // No step is left. This sets the time at which the results are computed.
        simulation.run_until(time)?;
        Ok((ended, report))
    }
}
