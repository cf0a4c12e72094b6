//! Sends packets to each node of a run, before and after its start, and delivers their messages to its kernel.
//!
//! The session state machine is private to its crate and does no I/O, so its source files are included by path.

#![no_main]
#![allow(dead_code, reason = "the target uses only part of the included modules")]

#[path = "../../crates/imminent-runtime/src/mqtt/node/channel.rs"]
mod channel;
#[path = "../../crates/imminent-runtime/src/mqtt/node/protocol.rs"]
mod protocol;
#[path = "../../crates/imminent-runtime/src/mqtt/node/session.rs"]
mod session;
#[path = "../../crates/imminent-runtime/src/mqtt/topic.rs"]
mod topic;

use std::time::Instant;

use imminent_blocks::{JobGenerator, Server};
use imminent_core::prelude::*;
use imminent_runtime::realtime;
use protocol::{Packet, StartAnnouncement};
use session::Session;

/// The items of `imminent_runtime::mqtt` that the included modules use.
mod mqtt {
    pub(crate) use crate::topic;

    pub fn generate_unique_id() -> u64 {
        1
    }
}

fn create_kernel() -> Simulation {
    let mut model = Coupled::new();
    let arrivals = model.add("arrivals", JobGenerator::every(Time::whole(1)));
    let desk = model.add("desk", Server::new(1.0));
    model.connect(arrivals.output, desk.input);
    let mut simulation = Simulation::new(model).unwrap();
    simulation.restrict_to_partition(&[0, 1], 1).unwrap();
    simulation
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for (own_index, has_started) in [(0, false), (1, false), (1, true)] {
        let (mut session, now) = (Session::new(&["a".into(), "b".into()], own_index, 0), Instant::now());
        if has_started {
            session.start = Some(now);
            session.status.start =
                Some(StartAnnouncement { member_ids: vec![0, 1], system_time: Default::default() });
        }
        let mut messages = Vec::new();
        for packet in bytes.split(|&byte| byte == b'\n') {
            session.receive(Packet::decode(packet), now);
            session.take_messages(&mut messages);
            session.set_idle(Time::ZERO, 0, false);
            while let Some((_, reply)) = session.take_packet(now, 1 << 16) {
                assert!(Packet::decode(&reply.encode()).is_some());
            }
        }
        if !messages.is_empty() {
            let mut kernel = create_kernel();
            let _ = messages.iter().try_for_each(|message| {
                kernel.deliver_remote_message(&message.remote_message)?;
                kernel.step().map(drop)
            });
        }
    }
});
