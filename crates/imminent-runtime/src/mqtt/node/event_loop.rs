//! The loops of a node: it waits for the start, and then runs its instants and exchanges messages.

use std::time::{Duration, Instant};

use imminent_core::observe::Observer;
use imminent_core::parts::RemoteMessage;
use imminent_core::{Simulation, Time};

use super::protocol::{CausalDepth, FinalState, MAX_MESSAGE_SIZE, NodeMessage, RunResult};
use super::session::Session;
use super::transport::Transport;
use super::{Node, NodeReport};
use crate::realtime::{Error, RealTime, TimeMapping, Turn};

/// No single kernel can detect a zero-time loop through several nodes, so a causal chain of this length counts as one.
const MAX_CAUSAL_DEPTH: u32 = 1000;

impl Node<'_> {
    /// Returns the start time, or `None` after a pause request.
    pub(super) fn wait_for_start(
        &self,
        transport: &Transport,
        real_time: &mut RealTime,
    ) -> Result<Option<Instant>, Error> {
        let deadline = real_time.now().saturating_add(self.join_timeout);
        while !real_time.take_pause_request()? {
            if let Some(start) =
                transport.update_session(|session| get_run_result(session).map(|_| session.start))?
            {
                return Ok(Some(start));
            } else if real_time.now() >= deadline {
                let missing_nodes = transport.update_session(|session| {
                    session.find_silent_nodes(Instant::now(), self.broker.timeout).join("` or `")
                });
                let (run, timeout) = (&self.run.0, self.join_timeout);
                return Err(Error::Link(format!(
                    "node `{missing_nodes}` did not join the run `{run}` within {timeout:?}"
                )));
            }
            real_time.wait(deadline);
        }
        Ok(None)
    }

    /// Returns the result of the whole run, or `None` after a pause request.
    pub(super) fn run_until_termination(
        &mut self,
        transport: &Transport,
        start: Instant,
        real_time: &mut RealTime,
        simulation: &mut Simulation,
        observer: &mut dyn Observer,
        report: &mut NodeReport,
    ) -> Result<Option<RunResult>, Error> {
        let (clock_time, now) = (real_time.now(), Instant::now());
        let clock_time = (clock_time + start.duration_since(now)).saturating_sub(now.duration_since(start));
        real_time.set_time_mapping(TimeMapping { time: Time::ZERO, clock_time, speed: real_time.speed() });
        let (mut received_messages, mut max_depth) = (Vec::new(), CausalDepth::default());
        while !real_time.take_pause_request()? {
            let (run_result, stop, is_congested) = transport.update_session(|session| {
                session.take_messages(&mut received_messages);
                (get_run_result(session), session.get_stop_time(), session.is_congested())
            });
            if let Some(run_result) = run_result? {
                return Ok(Some(run_result));
            }
            for NodeMessage { remote_message, sent_at, causal_depth } in received_messages.drain(..) {
                if causal_depth.time >= simulation.now() {
                    max_depth = max_depth.max(causal_depth);
                }
                report.late += u64::from(!simulation.deliver_remote_message(&remote_message)?);
                report.received += 1;
                report.latency.add(start.elapsed().saturating_sub(sent_at));
            }
            let until = stop.map_or(self.until, |stop| stop.min(self.until));
            let turn = if is_congested {
                Turn::Wait(Duration::MAX)
            } else {
                real_time.turn(simulation, until, observer)?
            };
            self.send_messages(transport, start, max_depth, simulation)?;
            (self.on_progress)(simulation.next_time());
            match turn {
                Turn::Ran => {}
                Turn::Wait(deadline) => real_time.wait(deadline),
                Turn::Paused => break,
                Turn::Stopped | Turn::Over => {
                    transport.update_session(|session| {
                        session.set_idle(simulation.now(), report.late, turn == Turn::Stopped)
                    });
                    // The echo of each heartbeat ends this wait.
                    real_time.wait(Duration::MAX);
                }
            }
        }
        Ok(None)
    }

    fn send_messages(
        &self,
        transport: &Transport,
        start: Instant,
        input_depth: CausalDepth,
        simulation: &mut Simulation,
    ) -> Result<(), Error> {
        let remote_messages = simulation.take_remote_messages()?;
        let time = simulation.now();
        let causal_depth = CausalDepth {
            time,
            hop_count: if input_depth.time == time { input_depth.hop_count + 1 } else { 1 },
        };
        let get_receiver_path = |remote_message: &RemoteMessage| {
            simulation.component(remote_message.receiver()).map(|it| it.path())
        };
        if causal_depth.hop_count > MAX_CAUSAL_DEPTH && !remote_messages.is_empty() {
            let components = remote_messages.iter().filter_map(get_receiver_path).collect();
            return Err(imminent_core::Error::ZeroTimeLoop { time, components }.into());
        } else if let Some(oversized) =
            remote_messages.iter().find(|remote_message| remote_message.size() > MAX_MESSAGE_SIZE)
        {
            let receiver = get_receiver_path(oversized).unwrap_or_default();
            return Err(Error::Link(format!(
                "a message for `{receiver}` has more than {MAX_MESSAGE_SIZE} bytes"
            )));
        } else if !remote_messages.is_empty() {
            let sent_at = start.elapsed();
            transport.update_session(|session| {
                for remote_message in remote_messages {
                    let node = usize::from(self.placement.node_assignment[remote_message.receiver()]);
                    session.peers[node].send_channel.push(NodeMessage {
                        remote_message,
                        sent_at,
                        causal_depth,
                    });
                }
            });
        }
        Ok(())
    }
}

fn get_run_result(session: &Session) -> Result<Option<RunResult>, Error> {
    match &session.status.final_state {
        Some(FinalState::Failed(reason)) => Err(Error::Link(reason.clone())),
        Some(FinalState::Done(run_result)) => Ok(Some(*run_result)),
        None => Ok(None),
    }
}
