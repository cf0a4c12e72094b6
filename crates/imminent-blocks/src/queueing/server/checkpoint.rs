//! The saved state of a server. That of an unused one is the state of a basic server.

use imminent::checkpoint::{FixedParameters, Persist, StateError, StateFormat, StateReader, StateWriter};

use super::{Server, State};

const UNINITIALIZED: &str = "the server is not initialized";

impl Persist for Server {
    fn get_format(&self) -> StateFormat {
        StateFormat::new("server", 1).with_added_ports(3, 2)
    }

    fn list_fixed_parameters(&self, parameters: &mut FixedParameters) {
        let own = &self.parameters;
        parameters.add("preempt", &own.preempt);
        parameters.add("warm_up", &own.warm_up);
        own.lets.list_fixed_parameters(parameters);
        own.policy.list_fixed_parameters(parameters);
        own.options.iter().for_each(|options| options.list_fixed_parameters(parameters));
    }

    fn save(&self, writer: StateWriter<'_>) -> Result<(), StateError> {
        match &*self.get_expanded_state() {
            State::Basic(basic) => basic.save(self.parameters.server_count, writer),
            State::Station(station) => station.save(self.parameters.server_count, writer),
            State::Unused(_) | State::Uninitialized => Err(UNINITIALIZED.into()),
        }
    }

    fn restore(&mut self, reader: &mut StateReader<'_>) -> Result<(), StateError> {
        let server_count = self.parameters.server_count;
        match self.expand_state() {
            State::Basic(basic) => basic.restore(server_count, reader),
            State::Station(station) => station.restore(server_count, reader),
            State::Unused(_) | State::Uninitialized => Err(UNINITIALIZED.into()),
        }
    }
}

pub(super) fn to_saved_count(count: usize) -> u64 {
    if count == usize::MAX { u64::MAX } else { count as u64 }
}

/// Returns the saved current number of servers, or `None` if the parameter `servers` has changed to `parameter`. That
/// change acts as the number on the input `servers` would, at the time of the checkpoint.
pub(super) fn resolve_server_count(
    parameter: usize,
    (initial, current): (u64, u64),
    is_imminent: bool,
) -> Result<Option<usize>, StateError> {
    if initial == to_saved_count(parameter) {
        Ok(Some(current.try_into().unwrap_or(usize::MAX)))
    } else if initial != current {
        Err("`servers` cannot change, since the input of that name has replaced it".into())
    } else if is_imminent {
        Err("`servers` cannot change, since the checkpoint was saved within the instant of its next event"
            .into())
    } else {
        Ok(None)
    }
}
